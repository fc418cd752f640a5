//! How a setup command ends: each node's health is judged, and then the working test is run.

use super::{network_pods, node_ready};
use crate::cluster::Cluster;
use crate::failure::Result;
use crate::fleet::{self, QUICK_WORK};
use crate::health::dns;
use crate::health::nodes::{JudgedNode, on_host, recorded_network, require};
use crate::health::working_test::{self, Broken, TestPods};
use crate::node::faults::Fix;
use crate::node::{Marker, SurveyedHost, adoption};
use crate::report;
use crate::spec::KubeadmAddon;
use crate::survey::Survey;
use std::time::Duration;

pub struct LastCheck<'a> {
    cluster: &'a Cluster<'a>,
    survey: &'a Survey,
    /// With their facts from before the run.
    nodes: Vec<JudgedNode>,
    pods: TestPods<'a>,
}

impl<'a> LastCheck<'a> {
    /// Creates the test pods, which then start while the run does its last work. `None` if the run does not wait.
    pub fn begin(cluster: &'a Cluster<'a>, survey: &'a Survey) -> Result<Option<LastCheck<'a>>> {
        let mut nodes = Vec::from_iter(
            survey
                .nodes
                .iter()
                .map(|node| JudgedNode::surveyed(&survey.spec, node)),
        );
        nodes.retain(|node| !cluster.run.has_failed(node));
        if !node_ready::is_awaited(cluster, survey)
            || cluster.master.is_dry_run()
            || nodes.is_empty()
        {
            return Ok(None);
        }
        nodes.extend(working_test::peer_for(
            cluster,
            &cluster.state.nodes,
            &nodes,
        ));
        Ok(Some(LastCheck {
            pods: create_pods(cluster, survey, &nodes)?,
            cluster,
            survey,
            nodes,
        }))
    }

    /// Each node that does not work fails in the run's results.
    pub fn finish(self) -> Result<()> {
        let LastCheck {
            cluster, survey, ..
        } = self;
        let run = cluster.run;
        self.judge_health()?;
        let expects_dns =
            survey.spec.has_addon(KubeadmAddon::CoreDns) && !cluster.state.was_built_without_dns();
        let has_changed_a_member = survey
            .nodes
            .iter()
            .any(|node| node.machine.is_member() && node.host.was_changed());
        if expects_dns && (has_changed_a_member || !cluster.state.system.has_dns()) {
            run.on_host(survey.lead(), || dns::wait_for_pod(cluster))?;
        }
        // CoreDNS may well be on the master, and every other node would then fail for its fault.
        if run.has_failed(survey.lead()) {
            return Ok(());
        }

        let patience = self.patience();
        let mut broken = self.test(&self.pods, expects_dns, patience)?;
        let before = broken.clone();
        let suspects = self.worth_a_restart(&broken);
        // The two ends of a link go first. If that cures neither, the cause lies elsewhere, and the rest are spared.
        let (first, rest) = suspects.split_at(suspects.len().min(2));
        for batch in [first, rest] {
            if batch.is_empty() {
                break;
            }
            self.restart_network_pods(batch)?;
            broken = self.test(
                &create_pods(cluster, survey, &self.nodes)?,
                expects_dns,
                patience,
            )?;
            let is_broken =
                |node: &&SurveyedHost| broken.iter().any(|one| *one.node == *node.machine.name);
            if broken.is_empty() || batch.iter().all(is_broken) {
                break;
            }
        }
        if broken.is_empty() {
            for Broken { host, failure, .. } in before {
                report::note(Some(&host.label), &format!("repaired: {}", failure.message));
            }
        }
        working_test::fail(cluster, &broken)?;
        if run.is_going_well() {
            let what = match (self.pods.exist, expects_dns) {
                (false, _) => "the hosts' links",
                (true, false) => "pods and Services",
                (true, true) => "pods, Services and DNS",
            };
            cluster.master.announce(&format!("{what} work"));
        }
        Ok(())
    }

    fn patience(&self) -> Duration {
        let mut masters = self.set_up().filter(|node| node.machine.is_master());
        if masters.any(|master| master.machine.is_member() && master.host.was_changed()) {
            working_test::PATIENCE_AFTER_OUTAGE
        } else if self.cluster.run.has_changed_a_host() {
            working_test::PATIENCE_AFTER_CHANGE
        } else {
            working_test::PATIENCE
        }
    }

    fn test(&self, pods: &TestPods, expects_dns: bool, patience: Duration) -> Result<Vec<Broken>> {
        let started = pods.started(&self.nodes, expects_dns)?;
        let cni = &self.survey.spec.cni;
        working_test::try_links(self.cluster, cni, &self.nodes, &started, patience)
    }

    /// A new node's pods have only just made their rules and files, and an adoption restarts nothing.
    fn worth_a_restart(&self, broken: &[Broken]) -> Vec<&'a SurveyedHost> {
        let mut nodes = Vec::from_iter(self.set_up());
        nodes.retain(|SurveyedHost { machine, .. }| {
            machine.is_member()
                && !adoption::is_due(machine)
                && broken
                    .iter()
                    .any(|one| one.restart_may_help && *one.node == *machine.name)
        });
        nodes
    }

    fn restart_network_pods(&self, nodes: &[&SurveyedHost]) -> Result<()> {
        let cluster = self.cluster;
        cluster.run.each(nodes, 1, |node| {
            network_pods::restart_pods(cluster, node)?;
            cluster.waits.network_pods(&node.host, &node.machine.name)?;
            cluster
                .waits
                .ready(&node.host, &node.machine.name, node.kubelet_started())
        })?;
        Ok(())
    }

    /// The nodes that this run has set up. A master that it only works through is not among them.
    fn set_up(&self) -> impl Iterator<Item = &'a SurveyedHost> {
        let survey = self.survey;
        let nodes = if survey.sets_up_masters {
            &survey.nodes
        } else {
            survey.workers()
        };
        nodes
            .iter()
            .filter(|node| !self.cluster.run.has_failed(node))
    }

    /// Says what the run has repaired, and fails each node that is still not healthy.
    fn judge_health(&self) -> Result<()> {
        let LastCheck {
            cluster, survey, ..
        } = *self;
        let run = cluster.run;
        let subjects = fleet::parallel_map(&Vec::from_iter(self.set_up()), QUICK_WORK, |node| {
            let mut subject = JudgedNode::surveyed(&survey.spec, node);
            if node.host.was_changed() {
                subject.login = subject.look_again();
            }
            subject
        });
        let nodes = if run.has_changed_a_host() {
            cluster.waits.nodes_now()?
        } else {
            cluster.state.nodes.clone()
        };
        require(
            cluster,
            &survey.spec.cni,
            nodes,
            subjects,
            |subject, fault| {
                let is_ours = subject
                    .login
                    .as_ref()
                    .is_some_and(|(_, facts)| facts.has_marker(Marker::NodeName));
                if fault.fix == Fix::Up && is_ours {
                    return format!(
                        "this run could not repair it; for the logs, run: k8s-cluster diagnose{}",
                        run.masters().flag()
                    );
                }
                subject.fix(cluster, fault)
            },
        )?;

        for SurveyedHost { host, machine, .. } in self.set_up() {
            if machine.is_member() && host.was_changed() {
                let login = Some((host.clone(), machine.facts.clone()));
                let before = JudgedNode::as_recorded(cluster, host.clone(), &machine.name, login);
                let cni = recorded_network(cluster);
                for fault in on_host(cluster, &cni, &cluster.state.nodes, &before) {
                    report::note(Some(&host.label), &format!("repaired: {}", fault.message));
                }
            }
        }
        Ok(())
    }
}

fn create_pods<'a>(
    cluster: &'a Cluster<'a>,
    survey: &Survey,
    nodes: &[JudgedNode],
) -> Result<TestPods<'a>> {
    let spec = &survey.spec;
    TestPods::of_pause_image(
        cluster,
        nodes,
        Some(&spec.image("pause", &spec.defaults.pause)),
    )
}

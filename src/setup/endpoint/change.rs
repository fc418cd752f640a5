//! The steps of a change, in their order.

use super::due::{has_moved_with_its_master, has_other_server, is_moving, server};
use super::kube_proxy;
use crate::cluster::{Cluster, master};
use crate::config::Endpoint;
use crate::failure::{Failure, Result};
use crate::fleet::{ALL_AT_ONCE, Listed, QUICK_WORK, Run};
use crate::kube::{self, EndpointChange, Record};
use crate::node::facts::probe;
use crate::node::install::{self, balancer, firewall, programs, vip};
use crate::node::kubeadm::{certificates, endpoint};
use crate::node::{Machine, SurveyedHost};
use crate::report;
use crate::setup::{masters, node_ready, peers};
use crate::survey::Survey;
use crate::survey::members::{self, Absent};

/// The seconds that a new endpoint gets to answer. keepalived alone takes four.
const PATIENCE: u64 = 20;

/// Works on every node, whether the survey has it or not.
pub fn change(run: &Run, survey: &Survey) -> Result<()> {
    let cluster = masters::existing(run, survey)?;
    let others = members::others(&cluster, survey)?;
    let mut nodes = Vec::from_iter(survey.nodes.iter().chain(&others.reached));
    nodes.retain(|node| node.machine.is_member());
    nodes.sort_by_key(|node| !node.machine.is_master());
    let has_no_balancer = |node: &mut &SurveyedHost| {
        survey.spec.has_balancers()
            && node.machine.is_managed_elsewhere()
            && !balancer::is_on(&node.machine.facts)
    };
    let unadopted = nodes.extract_if(.., has_no_balancer).collect();
    let change = Change {
        cluster: &cluster,
        survey,
        server: server(survey)
            .ok_or_else(|| Failure::failed("the master's API server has no known address"))?,
        is_moving: is_moving(survey),
        nodes,
        unadopted,
        absent: &others.absent,
    };

    change.require_masters()?;
    change.start_services()?;
    change.try_out()?;
    change.certify()?;
    let record = change.store()?;
    change.follow()?;
    let is_complete = change.name_those_left()?;
    run.on_master(survey.lead(), || {
        kube_proxy::switch(
            &cluster,
            change.masters(),
            &change.server,
            change.is_moving,
            is_complete,
        )
    })?;
    if survey.spec.has_new_endpoint
        && kube_proxy::is_left_to_the_pod_network(&cluster, &change.server)
    {
        return change.wait_for(&others.reached);
    }
    change.remove_former(is_complete)?;
    if is_complete && let Some(stored) = record {
        let finished = Record {
            endpoint_change: None,
            ..stored.clone()
        };
        run.on_master(survey.lead(), || finished.save(&cluster.api, Some(&stored)))?;
    }
    change.wait_for(&others.reached)
}

struct Change<'a> {
    cluster: &'a Cluster<'a>,
    survey: &'a Survey,
    server: Endpoint,
    is_moving: bool,
    /// The members that were reached, with the masters first.
    nodes: Vec<&'a SurveyedHost>,
    /// The members that cannot get their balancers, because another tool set them up.
    unadopted: Vec<&'a SurveyedHost>,
    absent: &'a [Absent],
}

impl Change<'_> {
    fn masters(&self) -> &[&SurveyedHost] {
        &self.nodes[..self.nodes.partition_point(|node| node.machine.is_master())]
    }

    fn absent_master(&self) -> Option<&Absent> {
        self.absent.iter().find(|absent| absent.node.master)
    }

    /// A master that is left out would come back with a certificate that lacks the new name, or with the VIP to itself.
    fn require_masters(&self) -> Result<()> {
        let spec = &self.survey.spec;
        let Some(Absent { node, why, .. }) = self.absent_master() else {
            return Ok(());
        };
        let differs = |master: &&SurveyedHost| vip::speaks_differently(spec, &master.machine.facts);
        if !spec.has_new_endpoint && !self.masters().iter().any(differs) {
            return Ok(());
        }
        let message = format!(
            "the masters must all change their endpoint or their keepalived at once, and {} cannot be reached: {}",
            node.name, why.message
        );
        let fix =
            "bring that master back and name it with --master, or take it out with remove-node";
        let adds_a_master = self
            .survey
            .masters()
            .iter()
            .any(|master| !master.machine.is_member());
        if spec.has_new_endpoint || adds_a_master {
            return Err(Failure::refused(format!("{message}; nothing was changed")).hint(fix));
        }
        report::warn(None, &format!("{message}; {fix}"));
        Ok(())
    }

    /// Starts the balancers or keepalived. The latter restarts on all masters together, which must agree with each other.
    fn start_services(&self) -> Result<()> {
        let Change {
            cluster, survey, ..
        } = *self;
        let (run, spec) = (cluster.run, &survey.spec);
        let has_vip = spec.settings.vip().is_some();
        let mut nodes = self.nodes.clone();
        nodes.retain(|SurveyedHost { machine, .. }| {
            (spec.has_balancers() || (has_vip && machine.is_master()))
                && !machine.is_managed_elsewhere()
        });
        if nodes.is_empty() {
            return Ok(());
        }
        run.on_master(survey.lead(), || peers::allow_listing(&cluster.api))?;
        let known = peers::known(survey);
        run.gather(
            &nodes,
            run.config.options.parallel,
            |SurveyedHost { host, machine, .. }| {
                host.run_if(programs::packages(spec, machine))?;
                host.run_if(install::peers::keep(spec, machine, &known))
            },
        )?;
        if self.absent_master().is_none() && !run.any_has_failed(self.masters()) {
            run.gather(self.masters(), ALL_AT_ONCE, |master| {
                master.host.run_if(vip::keep(spec, &master.machine))
            })?;
        }
        Ok(())
    }

    fn is_to_follow(&self, node: &SurveyedHost) -> bool {
        self.is_moving || has_other_server(self.survey, &node.machine.facts)
    }

    /// No node is pointed at an endpoint that does not lead it to this cluster.
    fn try_out(&self) -> Result<()> {
        let Change {
            cluster, server, ..
        } = self;
        let spec = &self.survey.spec;
        let mut nodes = self.nodes.clone();
        nodes.retain(|node| self.is_to_follow(node));
        let is_new_service = spec.has_balancers() || spec.settings.vip().is_some();
        if is_new_service && cluster.master.is_dry_run() {
            return Ok(());
        }
        let kind = if is_new_service || !spec.has_new_endpoint {
            Failure::failed
        } else {
            Failure::refused
        };
        cluster.run.gather(&nodes, QUICK_WORK, |node| {
            let found = node.host.run(endpoint::try_out(server, PATIENCE))?;
            if let Some(trouble) = found.get("trouble") {
                return Err(kind(format!("{server} does not lead it to the cluster: {trouble}"))
                    .hint(format!("let it reach that address, which must pass TCP on to port {} of the masters", spec.api_port())));
            }
            let mut addresses = found.text("addresses").split_whitespace().filter_map(|word| word.parse().ok());
            if let Some(vip) = addresses.find(|address| spec.former_vips.contains(address)) {
                return Err(kind(format!("{server} leads to the VIP {vip}, which the masters would give up"))
                    .hint("keep the VIP; to use a name for it, add that to apiServer.certSANs with --kubeadm-config"));
            }
            Ok(())
        })?;
        self.stop_unless_all_are_ready()
    }

    fn certify(&self) -> Result<()> {
        if !self.survey.spec.has_new_endpoint {
            return Ok(());
        }
        let config = &self.cluster.state.config;
        self.cluster.run.gather(
            self.masters(),
            ALL_AT_ONCE,
            |SurveyedHost { host, machine, .. }| {
                let found = host.run(certificates::read())?;
                host.run_if(endpoint::certify(machine, config, &found, &self.server))
            },
        )?;
        self.stop_unless_all_are_ready()
    }

    /// Until the record names the new endpoint, the cluster is as it was. Afterwards, no node holds up the others.
    fn stop_unless_all_are_ready(&self) -> Result<()> {
        if self.survey.spec.has_new_endpoint && self.cluster.run.any_has_failed(&self.nodes) {
            return Err(Failure::skipped(
                "the cluster keeps its endpoint, because not every node can have the new one",
            ));
        }
        Ok(())
    }

    /// Makes the new endpoint the cluster's. Returns the record, which then has the change as unfinished.
    fn store(&self) -> Result<Option<Record>> {
        let Change {
            cluster,
            survey,
            server,
            ..
        } = self;
        let spec = &survey.spec;
        if !self.is_moving {
            return Ok(None);
        }
        let stored = cluster.state.record.as_ref();
        let mut record = stored.cloned().unwrap_or_default();
        if spec.has_new_endpoint || has_moved_with_its_master(survey) {
            record
                .settings
                .set_endpoint(spec.settings.vip(), spec.settings.endpoint().cloned());
            record.endpoint_change = Some(EndpointChange {
                since: survey.lead().machine.facts.fingerprint().since,
                former_vips: spec.former_vips.clone(),
            });
        }
        if let Some(kubeadm) = &mut record.settings.kubeadm_config
            && spec.has_new_endpoint
        {
            kubeadm.forget_endpoint();
        }
        cluster.run.on_master(survey.lead(), || {
            record.save(&cluster.api, stored)?;
            cluster
                .master
                .run_if(kube::endpoint::for_new_nodes(&cluster.api, server)?)?;
            cluster.master.run_if(kube::endpoint::for_kubeadm(
                &cluster.state,
                spec.endpoint.as_ref(),
            ))
        })?;
        if spec.has_new_endpoint && cluster.state.endpoint().is_some() {
            let flag = cluster.run.masters().flag();
            report::note(
                None,
                &format!(
                    "a kubeconfig or a join string that names the former endpoint stops working; for a new kubeconfig, run: k8s-cluster kubeconfig{flag}"
                ),
            );
        }
        Ok(Some(record))
    }

    /// One node at a time, for the sake of its Services, unless the nodes are cut off anyway.
    fn follow(&self) -> Result<()> {
        let mut nodes = self.nodes.clone();
        nodes.retain(|node| self.is_to_follow(node));
        let limit = if has_moved_with_its_master(self.survey) {
            QUICK_WORK
        } else {
            1
        };
        self.cluster.run.gather(&nodes, limit, |node| {
            let SurveyedHost { host, machine, .. } = node;
            if let Some(step) = endpoint::follow(machine, &self.server) {
                node.set_kubelet_started(probe::kubelet_started(&host.run(step)?));
            }
            master::refresh_kubeconfig(host, &machine.facts)
        })?;
        Ok(())
    }

    /// Says which nodes still use the former endpoint. Returns whether none does.
    fn name_those_left(&self) -> Result<bool> {
        let Change {
            cluster,
            survey,
            server,
            ..
        } = self;
        let run = cluster.run;
        if !self.is_moving {
            return Ok(true);
        }
        let is_cut_off = has_moved_with_its_master(survey);
        let goes_on = !survey.spec.has_new_endpoint && !is_cut_off;
        let mut is_complete = !run.any_has_failed(&self.nodes);
        for SurveyedHost { host, .. } in &self.unadopted {
            is_complete = false;
            let flag = run.masters().flag();
            let warning = format!(
                "it still uses the former endpoint, and another tool set it up; run: k8s-cluster adopt{flag}"
            );
            report::warn(Some(&host.label), &warning);
        }
        for Absent { node, host, why } in self.absent {
            let is_younger = cluster
                .state
                .endpoint_change()
                .is_some_and(|change| node.machine.since > change.since);
            if (goes_on && is_younger) || node.annotations[endpoint::FOLLOWED] == server.to_string()
            {
                continue;
            }
            is_complete = false;
            let message = format!(
                "the node {} still uses the former endpoint: {}",
                node.name, why.message
            );
            let fix = format!(
                "once it can be reached, run `k8s-cluster up{} HOST`, or on that host `k8s-cluster join` with a new join string; \
                 if it is gone, use remove-node",
                run.masters().flag()
            );
            if is_cut_off {
                run.list(std::slice::from_ref(host), Listed::ForChange);
                run.on_host(host, || {
                    Err(Failure {
                        message,
                        ..why.clone()
                    }
                    .hint(fix))
                })?;
            } else {
                report::warn(None, &format!("{message}; {fix}"));
            }
        }
        Ok(is_complete)
    }

    /// A node's balancer serves only that node. A VIP stays until no node is left that may use it.
    fn remove_former(&self, is_complete: bool) -> Result<()> {
        let spec = &self.survey.spec;
        self.cluster.run.gather(
            &self.nodes,
            QUICK_WORK,
            |SurveyedHost { host, machine, .. }| {
                let facts = &machine.facts;
                let mut steps = Vec::new();
                if !spec.has_balancers() {
                    steps.extend(balancer::remove(facts));
                }
                let mut has_keepalived = vip::is_ours(facts);
                if is_complete && let Some(step) = vip::remove(spec, facts) {
                    steps.push(step);
                    has_keepalived = false;
                } else if is_complete && has_keepalived && !spec.former_vips.is_empty() {
                    let now = Machine {
                        facts: probe::now(host)?,
                        ..machine.clone()
                    };
                    steps.extend(vip::keep_with(spec, &now, &[]));
                }
                if !install::peers::is_needed(spec, machine)
                    && !has_keepalived
                    && !firewall::has_our_rules(facts)
                {
                    steps.extend(install::peers::remove(facts));
                }
                steps
                    .into_iter()
                    .try_for_each(|step| host.run(step).map(drop))
            },
        )?;
        Ok(())
    }

    /// The rest of the run waits only for the nodes that it names.
    fn wait_for(&self, others: &[SurveyedHost]) -> Result<()> {
        let cluster = self.cluster;
        cluster.run.each(others, ALL_AT_ONCE, |node| {
            let SurveyedHost { host, machine, .. } = node;
            if let Some(old) = machine.former_address() {
                let message = format!(
                    "this node's address has changed, from {old} to {}",
                    machine.address
                );
                let fix = format!(
                    "name its host: k8s-cluster up{} HOST",
                    cluster.run.masters().flag()
                );
                return Err(Failure::failed(message).hint(fix));
            }
            if host.was_changed() && node_ready::is_awaited(cluster, self.survey) {
                cluster
                    .waits
                    .ready(host, &machine.name, node.kubelet_started())?;
                cluster.waits.network_pods(host, &machine.name)?;
            }
            Ok(())
        })?;
        Ok(())
    }
}

//! The health check that ends a setup command.

use super::node_ready;
use crate::cluster::Cluster;
use crate::config::NodeSettings;
use crate::failure::Result;
use crate::fleet::{self, QUICK_WORK};
use crate::health::nodes::{JudgedNode, on_host, recorded_network, require};
use crate::node::faults::Fix;
use crate::node::{Marker, SurveyedHost};
use crate::report;
use crate::survey::Survey;

/// The end of a setup command. It says what the run has repaired, and fails each node that is still not healthy.
pub fn run(cluster: &Cluster, survey: &Survey) -> Result<()> {
    let run = cluster.run;
    if !node_ready::is_awaited(cluster, survey) || cluster.master.is_dry_run() {
        return Ok(());
    }
    let cni = &survey.spec.cni;
    let set_up = if survey.sets_up_masters {
        &survey.nodes
    } else {
        survey.workers()
    };
    let set_up: Vec<&SurveyedHost> = set_up.iter().filter(|node| !run.has_failed(node)).collect();
    let subjects = fleet::parallel_map(
        &set_up,
        QUICK_WORK,
        |SurveyedHost { host, machine, .. }| {
            let mut subject = JudgedNode {
                host: host.clone(),
                name: machine.name.to_string(),
                login: Some((host.clone(), machine.facts.clone())),
                settings: machine.wanted.clone(),
            };
            if machine.is_managed_elsewhere() {
                subject.settings = NodeSettings::default();
            }
            if host.was_changed() {
                subject.login = subject.look_again();
            }
            subject
        },
    );
    let nodes = if run.has_changed_a_host() {
        cluster.waits.nodes_now()?
    } else {
        cluster.state.nodes.clone()
    };
    require(cluster, cni, nodes, subjects, |subject, fault| {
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
    })?;

    for node @ SurveyedHost { host, machine, .. } in set_up {
        if machine.is_member() && host.was_changed() && !run.has_failed(node) {
            let login = Some((host.clone(), machine.facts.clone()));
            let before = JudgedNode::as_recorded(cluster, host.clone(), &machine.name, login);
            for fault in on_host(
                cluster,
                &recorded_network(cluster),
                &cluster.state.nodes,
                &before,
            ) {
                report::note(Some(&host.label), &format!("repaired: {}", fault.message));
            }
        }
    }
    Ok(())
}

//! Following hosts to new addresses. A worker is followed by any setup command, and the master by `up --readdress`.

use super::network_pods;
use crate::cluster::identity::{self, Occupant};
use crate::cluster::{Cluster, master, node_hosts};
use crate::config::Check;
use crate::failure::{Context, Failure, Result};
use crate::fleet::{self, Listed, QUICK_WORK, Run};
use crate::kube::{KUBELET_PORT, NodeView};
use crate::node::facts::probe;
use crate::node::kubeadm::{certificates, new_address};
use crate::node::{Machine, Marker, Operation, SurveyedHost, faults, paths};
use crate::remote::{Step, script};
use crate::report;
use crate::spec::KubeadmAddon;
use crate::survey::Survey;
use std::slice;

/// Moves the master's control plane, if its host has a new address. Returns whether it had.
/// It comes before the survey, which needs the API server.
pub fn move_master(run: &Run) -> Result<bool> {
    let host = run.host(&master::choose_lead(run)?);
    run.list(slice::from_ref(&host), Listed::ForChange);
    run.through_master(&host, || {
        let facts = probe::at_rest(&host)?;
        master::refuse_if_unfinished(run, &host, &facts)?;
        let Some(moved) = new_address::of_master(&host, &facts, &run.config.settings)? else {
            return Ok(false);
        };
        let from = moved.from[0];
        if run.masters().with_spares().len() > 1 || facts.file(paths::KEEPALIVED).is_some() {
            return Err(Failure::refused(format!(
                "{} has moved from {from} to {}, but --readdress moves only a cluster with one master and no VIP",
                host.label, moved.to
            ))
            .hint("give the masters their old addresses again, or build them anew with: k8s-cluster restore FILE"));
        }
        if let Some(path) = facts.live.manifest_copies.first() {
            let message = format!("the kubelet would go on running the static pod {path}, which has the old address");
            return Err(Failure::refused(message).hint(format!("move {path} out of its folder")));
        }
        if let Some((message, fix)) = faults::edited_drop_in(&facts)
            && !moved.has_begun
            && !run.config.options.skip_checks.contains(&Check::Edits)
        {
            return Err(Failure::refused(message).hint(format!("{fix} (or: --skip-check edits)")));
        }
        let name = Machine::node_name(&host.spec, &facts).or_fail("the node's name")?;
        let occupant = identity::occupant(&host, &name, from, KUBELET_PORT)?;
        if occupant == Occupant::Unknown {
            let message = format!("{} may be a copy of the master {name}, since something answers on the kubelet's port at {from}; nothing was changed", host.label);
            return Err(Failure::refused(message).hint("if that is another machine, stop its kubelet until the move is finished"));
        }
        if occupant == Occupant::Node {
            let message = format!("{} is a copy of the master {name}, which still answers at {from}; nothing was changed", host.label);
            let fix = format!("name the real master; wipe only the copy with: k8s-cluster reset {}", host.spec.as_argument());
            return Err(Failure::refused(message).hint(fix));
        }
        host.set_node_name(&name);
        let found = host.run(certificates::read())?;
        host.run(new_address::readdress(&facts, &name, &moved, &found))?;
        Ok(true)
    })
}

/// Points a member at a master that has moved. If its own address is new, its network's pods start again with that.
pub fn follow(cluster: &Cluster, survey: &Survey, node: &SurveyedHost) -> Result<()> {
    let SurveyedHost { host, machine, .. } = node;
    if !machine.is_member() {
        return Ok(());
    }
    if let Some(step) = new_address::follow_master(&machine.facts, &survey.lead().machine.facts) {
        node.set_kubelet_started(probe::kubelet_started(&host.run(step)?));
    }
    if !machine.has_moved() {
        return Ok(());
    }
    let address = machine.address;
    cluster.waits.node_has(
        host,
        &machine.name,
        &format!("the address {address}"),
        |node| (node.address == Some(address)).then_some(()),
    )?;
    network_pods::restart_pods(cluster, node)?;
    host.run(Marker::NewAddress.clear(&format!("finish its move to {address}")))
        .map(drop)
}

/// The end of a master's move: the workers that were not named follow it, and DNS starts again.
pub fn finish(cluster: &Cluster, survey: &Survey) -> Result<()> {
    let run = cluster.run;
    let lead = survey.lead();
    if !lead.machine.facts.is_in_the_middle_of(Operation::Readdress) {
        return Ok(());
    }
    let is_named = |name: &str| survey.nodes.iter().any(|node| *node.machine.name == *name);
    let others: Vec<&NodeView> = cluster
        .state
        .nodes
        .iter()
        .filter(|node| !is_named(&node.name))
        .collect();
    let visits = node_hosts::reach_all(cluster, &others, QUICK_WORK, Listed::ForChange);
    let visits = Vec::from_iter(visits.into_iter().zip(others));
    run.each(&visits, fleet::ALL_AT_ONCE, |((host, facts), node)| {
        let fix = format!(
            "run the command again with that host's present address: k8s-cluster up{} HOST",
            run.masters().flag()
        );
        let facts = facts.clone().map_err(|failure| {
            let message = format!(
                "the node {} cannot be given the master's new address: {}",
                node.name, failure.message
            );
            Failure { message, ..failure }.hint(&fix)
        })?;
        let followed = host.run_if(new_address::follow_master(&facts, &lead.machine.facts))?;
        if let Some(old) = node.address.filter(|address| !facts.answers_at(*address)) {
            let message = format!(
                "this node's address has changed too, from {old} to {}",
                facts.describe_addresses()
            );
            return Err(Failure::failed(message).hint(fix));
        }
        if !run.config.options.no_wait {
            let started = probe::kubelet_started(&followed).or(facts.kubelet_started);
            cluster.waits.ready(host, &node.name, started)?;
            cluster.waits.network_pods(host, &node.name)?;
        }
        Ok(())
    })?;
    run.on_host(lead, || {
        if survey.spec.has_addon(KubeadmAddon::CoreDns) {
            lead.host.run(Step::changes(
                "restart CoreDNS",
                script!("setup/restart-dns"),
            ))?;
        }
        lead.host
            .run(Marker::Unfinished(Operation::Readdress).clear("finish the cluster's move"))?;
        report::note(
            None,
            "kubeconfigs that name the old address no longer work; fetch them again",
        );
        Ok(())
    })?;
    Ok(())
}

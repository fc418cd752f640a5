//! Renewing the masters' certificates, also after they have expired.

use super::control_plane;
use crate::cluster::{Cluster, Master, master, node_hosts, quorum};
use crate::failure::{Context, Result};
use crate::fleet::{self, ALL_AT_ONCE, Listed, Run, diagnosis};
use crate::kube::etcd::Members;
use crate::kube::{Api, NodeView};
use crate::node::facts::probe;
use crate::node::kubeadm::certificates;
use crate::node::{Facts, Machine, Operation, paths, unfinished};
use crate::remote::Host;

/// After expiry the cluster cannot say who its masters are, so the named ones go first, with no wait for an API server.
/// Returns their node names.
pub fn revive(run: &Run) -> Result<Vec<String>> {
    let hosts = run.hosts(&run.masters().to_set_up());
    run.list(&hosts, Listed::ForChange);
    let mut masters = Vec::new();
    for host in hosts {
        let facts = probe::at_rest(&Master::at(run, host.clone())?.host)?;
        // With certificates that have expired, no other command could be finished first.
        let found = host.run(certificates::read())?;
        if !certificates::have_expired(&found, facts.now()) {
            unfinished::require_none(&host, &facts, Some(Operation::RenewCerts))?;
        }
        masters.push((host, facts));
    }
    for (host, facts) in &masters {
        // An API server can be down for other reasons, and an etcd that still has its quorum must keep it.
        let members = Members::read(host)
            .ok()
            .filter(|members| members.0.len() > 1);
        let name = Machine::node_name(&host.spec, facts).or_fail("the node's name")?;
        if let Some(members) = &members {
            quorum::require_among(run, members, &name)?;
        }
        renew(host, facts, false)?;
        if members.is_some() {
            control_plane::wait_for_member(host, &name, run.config.options.timeout)?;
        }
    }
    for (host, facts) in &masters {
        let hint = "if the cluster has more masters, name them all: --master m1,m2,m3";
        host.read_back(Api::wait_step(run.config.options.timeout))
            .map_err(|failure| diagnosis::on_host(host, failure.hint(hint)))?;
        run.on_master(host, || finish(host, facts))?;
    }
    Ok(masters
        .iter()
        .filter_map(|(host, _)| host.node_name())
        .collect())
}

pub fn renew_the_rest(cluster: &Cluster, renewed: &[String]) -> Result<()> {
    let run = cluster.run;
    let members = quorum::members(cluster, &cluster.master)?;
    let mut left: Vec<&NodeView> = cluster.state.nodes.iter().collect();
    left.retain(|node| node.master && !renewed.contains(&node.name));
    // A sick member goes first: if it stays sick, the healthy ones are not restarted.
    left.sort_by_key(|node| members.is_healthy(&node.name));

    let visits = node_hosts::reach_all(cluster, &left, ALL_AT_ONCE, Listed::ForChange);
    let masters = run.gather(&visits, 1, |(_, facts)| facts.clone())?;
    // Restarting one master while another is down could cost the quorum.
    if let Some((down, _)) = visits.iter().find(|visit| run.has_failed(visit)) {
        return Err(fleet::held_back_by(&down.label)
            .hint("bring that master back, or remove it with remove-node"));
    }
    for ((host, _), facts) in &masters {
        unfinished::require_none(host, facts, Some(Operation::RenewCerts))?;
    }
    run.in_turn(&[(&masters, 1)], |((host, _), facts)| {
        renew(host, facts, true)?;
        finish(host, facts)
    })?;
    Ok(())
}

fn renew(host: &Host, facts: &Facts, waits_for_health: bool) -> Result<()> {
    let name = Machine::node_name(&host.spec, facts).or_fail("the node's name")?;
    host.set_node_name(&name);
    let found = host.run(certificates::read())?;
    let ca = facts.file(paths::CA_CERT).unwrap_or_default();
    host.run(unfinished::begin(Operation::RenewCerts, &name, ca))?;
    host.run_if(certificates::rescue_kubelet(&found, &name, facts.now()))?;
    host.run(certificates::renew(waits_for_health)).map(drop)
}

fn finish(host: &Host, facts: &Facts) -> Result<()> {
    master::refresh_kubeconfig(host, facts)?;
    host.run(unfinished::end(Operation::RenewCerts)).map(drop)
}

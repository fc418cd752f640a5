//! `renew-certs`: new certificates for every master, one at a time.

use crate::cli::{Flags, Group};
use crate::cluster::{Cluster, Master, master, node_hosts};
use crate::failure::{Context, Result};
use crate::fleet::{self, ALL_AT_ONCE, Listed, Run, diagnosis};
use crate::kube::etcd::Members;
use crate::kube::{Api, NodeView};
use crate::node::facts::probe;
use crate::node::kubeadm::certificates;
use crate::node::{Facts, Machine, Operation, paths, unfinished};
use crate::remote::Host;
use crate::report::Summary;
use argh::{ArgsInfo, FromArgs};
use std::time::Duration;

/// Renew the masters' certificates, one master at a time, also after they have expired.
#[derive(FromArgs, ArgsInfo)]
#[argh(
    subcommand,
    name = "renew-certs",
    example = "{command_name} --master m1"
)]
pub struct Args {}

pub const FLAGS: &[Group] = &[Group::Ssh, Group::DryRun, Group::Timeout];

pub fn run(_: Args, flags: Flags) -> Result<Summary> {
    Run::scope(flags.resolve_for_master()?, |run| {
        if let Err(failure) = renew_all(run) {
            // If the cluster never said who its masters are, the summary shows those that were named.
            if !run.has_listed_a_host() {
                run.list(&run.hosts(&run.masters().to_set_up()), Listed::ForChange);
            }
            return Err(failure);
        }
        let command = format!(
            "k8s-cluster kubeconfig{} --output FILE",
            run.masters().flag()
        );
        let next =
            format!("kubeconfig files elsewhere keep their old expiry; for a new one: {command}");
        Ok(Summary {
            next: vec![next],
            ..Default::default()
        })
    })
}

fn renew_all(run: &Run) -> Result<()> {
    let master = Master::connect(run)?;
    let mut renewed = Vec::new();
    if master.host.run(Api::wait_step(Duration::ZERO)).is_err() {
        renewed = revive(run)?;
        // After a dry run the cluster is still down, and cannot name its other masters.
        if run.config.options.dry_run {
            return Ok(());
        }
    }
    let cluster = Cluster::read(run, master, run.config.options.timeout)?;
    renew_the_rest(&cluster, &renewed)
}

/// After expiry the cluster cannot say who its masters are, so the named ones go first, with no wait between them.
/// Returns their node names.
fn revive(run: &Run) -> Result<Vec<String>> {
    let hosts = run.hosts(&run.masters().to_set_up());
    run.list(&hosts, Listed::ForChange);
    let mut masters = Vec::new();
    for host in hosts {
        let facts = probe::at_rest(&Master::at(run, host.clone())?.host)?;
        masters.push((host, facts));
    }
    for (host, facts) in &masters {
        renew(host, facts, false)?;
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

fn renew_the_rest(cluster: &Cluster, renewed: &[String]) -> Result<()> {
    let run = cluster.run;
    let members = Members::read(&cluster.master)?;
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
    run.in_turn(&masters, |((host, _), facts)| {
        renew(host, facts, true)?;
        finish(host, facts)
    })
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

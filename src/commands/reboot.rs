//! `reboot`: for each node in turn, drain, reboot, wait until it is healthy, and uncordon.

use crate::cli::{Flags, Group, Hooks, values};
use crate::cluster::{Cluster, node_hosts, selection, wait};
use crate::config::Selection;
use crate::config::resolve::Takes;
use crate::failure::{Failure, Kind, Result};
use crate::fleet::{self, Listed, QUICK_WORK, Run};
use crate::kube::etcd::Members;
use crate::kube::{NodeView, Verdict};
use crate::maintain::reboot::{self, Target};
use crate::node::{Facts, Marker, unfinished};
use crate::report::{self, Summary};
use argh::{ArgsInfo, FromArgs};
use std::time::Duration;

/// Reboot nodes one after another: drain, reboot, wait until healthy, uncordon.
#[derive(FromArgs, ArgsInfo)]
#[argh(
    subcommand,
    name = "reboot",
    example = "{command_name} --master m1\n{command_name} --master m1 workers --max-unavailable 3"
)]
pub struct Args {
    /// the nodes, or `masters` or `workers` (default: all nodes)
    #[argh(positional, arg_name = "HOST")]
    hosts: Vec<String>,
    /// how many workers may be out of service at once (default: 1)
    #[argh(option, arg_name = "N", default = "1", from_str_fn(values::count))]
    max_unavailable: usize,
    /// leave the pods on a node while it reboots
    #[argh(switch)]
    no_drain: bool,
    /// how long a node's pods may take to leave (default: 5m)
    #[argh(
        option,
        arg_name = "TIME",
        default = "Duration::from_secs(300)",
        from_str_fn(values::duration)
    )]
    drain_timeout: Duration,
}

pub const FLAGS: &[Group] = &[Group::Yes, Group::Ssh, Group::Timeout];

pub fn run(args: Args, flags: Flags) -> Result<Summary> {
    let selection = Selection::parse(&args.hosts).map_err(Failure::usage)?;
    let config = flags.resolve(selection.hosts.clone(), Takes::Workers, Hooks::Unused)?;
    let drain_timeout = (!args.no_drain).then_some(args.drain_timeout);
    Run::scope(config, |run| {
        let cluster = Cluster::connect(run)?;
        let mut targets = examine(&cluster, &selection::of(&cluster, &selection)?)?;
        let progress = reboot::progress_so_far(&targets);
        put_in_order(&cluster, &mut targets)?;
        confirm(run, &targets)?;

        let (masters, workers) = targets.split_at(targets.partition_point(|one| one.node.master));
        run.in_batches(&[(masters, 1), (workers, args.max_unavailable)], |target| {
            reboot::reboot_node(&cluster, target, drain_timeout, &progress)
        })?;
        Ok(Summary::default())
    })
}

/// Logs in to each node. It changes nothing, and fails unless all of them can be rebooted.
fn examine<'a>(cluster: &Cluster, nodes: &[&'a NodeView]) -> Result<Vec<Target<'a>>> {
    let run = cluster.run;
    let visits = fleet::parallel_map(nodes, QUICK_WORK, |node| {
        let (host, facts) = reach_while_booting(cluster, node);
        (host, (*node, facts))
    });
    let hosts = Vec::from_iter(visits.iter().map(|(host, _)| host.clone()));
    run.list(&hosts, Listed::ForChange);
    let fit = run.gather(&visits, 1, |(host, (node, facts))| {
        let facts = facts
            .clone()
            .map_err(|failure| failure.with_kind(Kind::Refused))?;
        if host.spec.address.is_none() || facts.system.is_this_machine() {
            return Err(Failure::refused(
                "this host is the machine that runs the command, so its reboot would end the run",
            )
            .hint("run the command elsewhere with --master HOST, or name `workers`"));
        }
        let unfinished = unfinished::describe_all_but_reboot(&facts, &host.spec.as_argument());
        if let Some((message, fix)) = unfinished.into_iter().next() {
            return Err(Failure::refused(message).hint(fix));
        }
        Ok(Target {
            host: host.clone(),
            node,
            facts,
        })
    })?;
    if fit.len() < nodes.len() {
        return Err(Failure::refused(
            "not every node can be rebooted; nothing was changed",
        ));
    }
    Ok(Vec::from_iter(fit.into_iter().map(|(_, target)| target)))
}

/// A run that was cut short may have left this node in the middle of its boot.
fn reach_while_booting(cluster: &Cluster, node: &NodeView) -> node_hosts::Visit<Facts> {
    let mut visit = node_hosts::reach(cluster, node);
    if visit.1.is_err() {
        report::step(&visit.0.label, "wait for the host");
        let patience = cluster.run.config.ssh.connect_timeout;
        // The last visit's own failure says more than a time-out would.
        let _ = wait::poll(patience, Duration::from_secs(1), || {
            visit = node_hosts::reach(cluster, node);
            Ok(match &visit.1 {
                Ok(_) => Verdict::Done(()),
                Err(failure) => Verdict::NotYet(failure.message.clone()),
            })
        });
    }
    visit
}

/// Masters go before workers. In each group, the nodes that are out of service already go first.
fn put_in_order(cluster: &Cluster, targets: &mut [Target]) -> Result<()> {
    let mut members = Members::default();
    if targets.iter().any(|one| one.node.master) {
        members = Members::read(&cluster.master)?;
    }
    targets.sort_by_key(|Target { node, facts, .. }| {
        let has_begun = facts.has_marker(Marker::Rebooting);
        (
            !node.master,
            !has_begun,
            members.is_healthy(&node.name),
            node.ready,
        )
    });
    Ok(())
}

fn confirm(run: &Run, targets: &[Target]) -> Result<()> {
    if !report::is_interactive() {
        return Ok(());
    }
    let names = Vec::from_iter(targets.iter().map(|one| one.node.name.as_str()));
    run.confirm(&format!("Reboot {}?", names.join(", ")))
}

//! `reboot`: for each node in turn, drain, reboot, wait until it is healthy, and uncordon.

use crate::cli::{Flags, Group, Hooks, values};
use crate::cluster::{Cluster, selection};
use crate::config::Selection;
use crate::config::file_hosts::Takes;
use crate::failure::{Failure, Result};
use crate::fleet::Run;
use crate::health::ending;
use crate::health::nodes::JudgedNode;
use crate::maintain::drain::DrainOptions;
use crate::maintain::reboot::{self, NodeToReboot};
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
    /// let a drain delete pods that have no controller to start them again
    #[argh(switch)]
    delete_bare_pods: bool,
    /// how long a node's pods may take to leave (default: 5m)
    #[argh(
        option,
        arg_name = "TIME",
        default = "Duration::from_secs(300)",
        from_str_fn(values::duration)
    )]
    drain_timeout: Duration,
    /// leave out the working test at the end
    #[argh(switch)]
    no_wait: bool,
}

pub const FLAGS: &[Group] = &[Group::Yes, Group::Ssh, Group::Timeout];

pub fn run(args: Args, flags: Flags) -> Result<Summary> {
    let selection = Selection::parse(&args.hosts).map_err(Failure::usage)?;
    let config = flags.resolve(selection.hosts.clone(), Takes::Workers, Hooks::Unused)?;
    let draining = (!args.no_drain).then_some(DrainOptions {
        limit: args.drain_timeout,
        deletes_bare_pods: args.delete_bare_pods,
    });
    Run::scope(config, |run| {
        let cluster = Cluster::connect(run)?;
        let mut targets = reboot::examine(&cluster, &selection::of(&cluster, &selection)?)?;
        let progress = reboot::progress_so_far(&targets);
        reboot::put_in_order(&cluster, &mut targets)?;
        if let Some(options) = draining {
            options.check(&cluster.api, progress.left_to_drain(&targets))?;
        }
        confirm(run, &targets)?;

        let (masters, workers) = targets.split_at(targets.partition_point(|one| one.node.master));
        run.in_turn(&[(masters, 1), (workers, args.max_unavailable)], |target| {
            reboot::reboot_node(&cluster, target, draining, &progress)
        })?;
        let rebooted = targets.iter().map(|NodeToReboot { host, node, facts }| {
            JudgedNode::as_recorded(
                &cluster,
                host.clone(),
                &node.name,
                Some((host.clone(), facts.clone())),
            )
        });
        if !args.no_wait {
            ending::run(&cluster, rebooted.collect())?;
        }
        Ok(Summary::default())
    })
}

fn confirm(run: &Run, targets: &[NodeToReboot]) -> Result<()> {
    if !report::is_interactive() {
        return Ok(());
    }
    let names = Vec::from_iter(targets.iter().map(|one| one.node.name.as_str()));
    run.confirm(&format!("Reboot {}?", names.join(", ")))
}

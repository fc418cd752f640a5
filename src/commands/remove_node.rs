//! `remove-node`: drains nodes, wipes them if they can be reached, and deletes their Nodes and etcd members.

use crate::cli::{Flags, Group, Hooks, values};
use crate::cluster::Cluster;
use crate::config::file_hosts::Takes;
use crate::config::{HostSpec, NodeName};
use crate::failure::{Context, Failure, Result};
use crate::fleet::{Listed, Run, Turns};
use crate::maintain::removal;
use crate::report::Summary;
use argh::{ArgsInfo, FromArgs};

/// Drain nodes, wipe them if they can be reached, and take them out of the cluster.
#[derive(FromArgs, ArgsInfo)]
#[argh(
    subcommand,
    name = "remove-node",
    example = "{command_name} --master m1 w3"
)]
pub struct Args {
    /// the workers or masters, by host or by node name; node/NAME is never taken for a host
    #[argh(positional, arg_name = "HOST")]
    hosts: Vec<String>,
}

pub const FLAGS: &[Group] = &[Group::Yes, Group::Parallel, Group::Ssh, Group::Timeout];

/// What a Node's name has before it, as in kubectl.
const NODE: &str = "node/";

pub fn run(args: Args, flags: Flags) -> Result<Summary> {
    let (nodes, hosts): (Vec<String>, Vec<String>) = args
        .hosts
        .into_iter()
        .partition(|word| word.starts_with(NODE));
    let nodes = nodes
        .iter()
        .map(|word| word[NODE.len()..].parse().or_usage(word));
    let nodes: Vec<NodeName> = nodes.collect::<Result<_>>()?;
    let config = flags.resolve(values::hosts(&hosts)?, Takes::MasterOnly, Hooks::Run)?;
    if config.hosts.is_empty() && nodes.is_empty() {
        return Err(
            Failure::usage("no hosts were named, so nothing was done").hint("name the hosts")
        );
    }
    values::require_consent(&config.options, "remove-node destroys data")?;
    Run::scope(config, |run| {
        let cluster = Cluster::connect(run)?;
        let hosts: Vec<_> = run
            .config
            .hosts
            .iter()
            .map(|spec| run.doubtful_host(spec.clone()))
            .collect();
        let nodes = Vec::from_iter(
            nodes
                .iter()
                .map(|name| run.doubtful_host(HostSpec::labelled(name))),
        );
        run.list(&[&hosts[..], &nodes].concat(), Listed::ForChange);
        let removal = removal::of_nodes(&cluster, &hosts, &nodes)?; // the guards; changes nothing
        removal::confirm(run, std::slice::from_ref(&removal), "Remove")?;

        // One at a time, so that evicted pods have somewhere to go.
        // The plan for etcd holds only while each member leaves as planned, so such a failure stops the rest.
        let etcd = Turns::default();
        run.each(&removal.leavers, 1, |leaver| {
            let remove = || {
                removal.take_out(run, leaver)?;
                removal.prepare(run, leaver)?;
                removal.wipe(run, leaver)?;
                removal.forget(leaver)
            };
            if leaver.leave_etcd.is_some() {
                return etcd.take(&leaver.name, remove);
            }
            etcd.require_no_failure()?;
            remove()
        })?;
        removal.finish(run)?;
        Ok(Summary::default())
    })
}

//! `wait-ready`: the wait alone, for the hosts named or else for every node.

use crate::cli::{Flags, Group, Hooks, values};
use crate::cluster::{Cluster, node_hosts};
use crate::config::file_hosts::Takes;
use crate::failure::{Failure, Result};
use crate::fleet::{ALL_AT_ONCE, Listed, Run};
use crate::health::nodes::{self, JudgedNode};
use crate::health::{system_pods, working_test};
use crate::kube::NodeView;
use crate::remote::Host;
use crate::report::Summary;
use argh::{ArgsInfo, FromArgs};
use std::sync::Arc;
use std::time::SystemTime;

/// Wait until nodes, and their network's pods, are Ready and healthy.
#[derive(FromArgs, ArgsInfo)]
#[argh(
    subcommand,
    name = "wait-ready",
    example = "{command_name} --master m1 --timeout 2m w1 w2"
)]
pub struct Args {
    /// the hosts to wait for (default: every node)
    #[argh(positional, arg_name = "HOST")]
    hosts: Vec<String>,
}

pub const FLAGS: &[Group] = &[Group::Timeout, Group::Ssh];

pub fn run(args: Args, flags: Flags) -> Result<Summary> {
    let config = flags.resolve(values::hosts(&args.hosts)?, Takes::AllHosts, Hooks::Unused)?;
    Run::scope(config.despite_unfinished_work(), |run| {
        let cluster = Cluster::connect(run)?;
        system_pods::require_of_cluster(&cluster)?;
        let subjects = if run.config.hosts.is_empty() {
            wait_for_every_node(&cluster)?
        } else {
            wait_for_named_hosts(&cluster)?
        };
        let cni = nodes::recorded_network(&cluster);
        let now = cluster.waits.nodes_now()?;
        let system = cluster.waits.system_pods_now()?;
        run.each(&subjects, 1, |subject| {
            let node = now.iter().find(|node| node.name == subject.name);
            node.and_then(|node| system_pods::lacking(&cluster, &system, node))
                .map_or(Ok(()), Err)
        })?;
        nodes::require(&cluster, &cni, now, subjects.clone(), |subject, fault| {
            subject.fix(&cluster, fault)
        })?;
        // The cluster may only just have booted.
        let broken =
            working_test::without_pods(&cluster, &subjects, working_test::PATIENCE_AFTER_CHANGE)?;
        working_test::fail(&cluster, &broken)?;
        run.each(&subjects, 1, |subject| {
            subject.host.announce("Ready");
            Ok(())
        })?;
        Ok(Summary::default())
    })
}

/// Calico makes a node Ready before its own pod works, so Ready alone is not enough.
fn wait(
    cluster: &Cluster,
    host: &Host,
    name: &str,
    kubelet_started: Option<SystemTime>,
) -> Result<()> {
    cluster.waits.ready(host, name, kubelet_started)?;
    cluster.waits.network_pods(host, name)
}

/// Gives every node a row in the summary, with a host that only stands for it.
fn list_every_node<'a>(cluster: &'a Cluster) -> Result<Vec<(Arc<Host>, &'a NodeView)>> {
    let run = cluster.run;
    let nodes = &cluster.state.nodes;
    if nodes.is_empty() {
        return Err(Failure::failed("the cluster has no nodes").hint("name the hosts to wait for"));
    }
    let hosts = Vec::from_iter(nodes.iter().map(|node| node_hosts::stand_in(run, node)));
    run.list(&hosts, Listed::ForVerdict);
    Ok(hosts.into_iter().zip(nodes).collect())
}

fn wait_for_every_node(cluster: &Cluster) -> Result<Vec<JudgedNode>> {
    let nodes = list_every_node(cluster)?;
    let ready = cluster.run.gather(&nodes, ALL_AT_ONCE, |(host, node)| {
        wait(cluster, host, &node.name, None)?;
        Ok(JudgedNode::visit(cluster, host.clone(), node))
    })?;
    Ok(ready.into_iter().map(|(_, subject)| subject).collect())
}

fn wait_for_named_hosts(cluster: &Cluster) -> Result<Vec<JudgedNode>> {
    let run = cluster.run;
    let hosts: Vec<_> = run
        .config
        .hosts
        .iter()
        .map(|spec| run.doubtful_host(spec.clone()))
        .collect();
    run.list(&hosts, Listed::ForVerdict);
    let ready = run.gather(&hosts, ALL_AT_ONCE, |host| {
        let (name, facts) = node_hosts::identify(host, &cluster.state);
        host.set_node_name(&name);
        let kubelet_started = facts
            .as_ref()
            .filter(|facts| facts.is_node())
            .and_then(|facts| facts.kubelet_started);
        wait(cluster, host, &name, kubelet_started)?;
        // Facts from before the wait may be out of date. If they show a fault, the judgement looks again.
        let login = facts.map(|facts| (host.clone(), facts));
        Ok(JudgedNode::as_recorded(cluster, host.clone(), &name, login))
    })?;
    Ok(ready.into_iter().map(|(_, subject)| subject).collect())
}

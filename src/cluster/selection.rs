//! The nodes that a user's choice stands for, and the ways to them.

use super::connect::Cluster;
use super::master::Master;
use super::node_hosts;
use crate::config::{HostSpec, Selection};
use crate::failure::{Failure, Result};
use crate::fleet::{self, QUICK_WORK, Run};
use crate::kube::{Api, ClusterState, NodeView};
use crate::remote::Host;
use crate::report;
use std::sync::Arc;

/// In the cluster's order. A host that is no node is refused.
pub fn of<'a>(cluster: &'a Cluster, selection: &Selection) -> Result<Vec<&'a NodeView>> {
    // The run's hosts are the selection's, with what the cluster file says of them.
    let mut named = Vec::new();
    if !selection.hosts.is_empty() {
        let hosts = &cluster.run.config.hosts;
        for name in fleet::parallel_map(hosts, QUICK_WORK, |host| node_name(cluster, host)) {
            named.push(name?);
        }
    }
    let is_chosen = |node: &&NodeView| {
        let by_role = if node.master {
            selection.masters
        } else {
            selection.workers
        };
        by_role || named.contains(&node.name)
    };
    let chosen = Vec::from_iter(cluster.state.nodes.iter().filter(is_chosen));
    if chosen.is_empty() {
        return Err(Failure::refused("the cluster has no such nodes").hint(list_nodes(cluster)));
    }
    Ok(chosen)
}

fn node_name(cluster: &Cluster, host: &HostSpec) -> Result<String> {
    let given = host.address.as_ref().map(|address| &address.name);
    if let Some(node) = given.and_then(|name| cluster.state.node(name)) {
        return Ok(node.name.clone());
    }
    let connection = cluster.run.doubtful_host(host.clone());
    let (name, facts) = node_hosts::identify(&connection, &cluster.state);
    let is_foreign = facts
        .as_ref()
        .is_some_and(|facts| !facts.cluster.is_same(&cluster.id));
    if is_foreign || cluster.state.node(&name).is_none() {
        let message = format!("{} is not a node of this cluster", host.label());
        return Err(Failure::refused(message).hint(list_nodes(cluster)));
    }
    if let (Some(facts), Some(node)) = (&facts, cluster.state.node(&name)) {
        node_hosts::require_machine(cluster, &connection, facts, node)?;
    }
    Ok(name)
}

fn list_nodes(cluster: &Cluster) -> String {
    let names = Vec::from_iter(cluster.state.nodes.iter().map(|node| node.name.as_str()));
    format!("choose from: {}", names.join(" "))
}

/// The chosen nodes' hosts, each with whether it answered as its node.
///
/// People log in most when something is broken. So while the cluster cannot be read, named hosts are taken as they are.
pub fn for_login(run: &Run, selection: &Selection) -> Result<Vec<(Arc<Host>, Result<()>)>> {
    let connect = || {
        let master = Master::connect(run)?;
        let state = ClusterState::read(&Api::of(&master.host))?;
        Ok(Cluster::new(run, master, state))
    };
    let cluster: Cluster = match connect() {
        Ok(cluster) => cluster,
        Err(failure) => return without_cluster(run, selection, failure),
    };
    let nodes = of(&cluster, selection)?;
    Ok(fleet::parallel_map(&nodes, QUICK_WORK, |node| {
        let (host, facts) = node_hosts::reach(&cluster, node);
        host.rest();
        (host, facts.map(drop))
    }))
}

fn without_cluster(
    run: &Run,
    selection: &Selection,
    failure: Failure,
) -> Result<Vec<(Arc<Host>, Result<()>)>> {
    if failure.is_interruption() {
        return Err(failure);
    }
    if !selection.names_only_hosts() {
        return Err(failure.hint(
            "name a master that works with --master HOST, or name the hosts themselves with --on HOSTS",
        ));
    }
    let warning = format!(
        "the API server does not answer, so only the hosts that you named are used: {}",
        failure.last_line()
    );
    report::warn(None, &warning);
    let hosts = run.config.hosts.iter();
    Ok(Vec::from_iter(
        hosts.map(|host| (run.doubtful_host(host.clone()), Ok(()))),
    ))
}

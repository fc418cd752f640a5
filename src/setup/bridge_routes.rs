//! The `bridge` network in a running cluster: each node's pod range, and the routes between the nodes.

use crate::artifacts::sha256_of;
use crate::cluster::wait::nodes::NodeWaits;
use crate::cluster::{Cluster, node_hosts};
use crate::config::Cni;
use crate::failure::{Failure, Result};
use crate::fleet::{self, Listed, QUICK_WORK};
use crate::kube::NodeView;
use crate::node::SurveyedHost;
use crate::node::install::bridge::{self, PodRoute};
use crate::report;
use crate::spec::ClusterSpec;
use crate::survey::Survey;

/// Gives a node its bridge. That needs its pod range, which the cluster assigns once the node has joined.
pub fn attach_bridge(waits: &NodeWaits, spec: &ClusterSpec, node: &SurveyedHost) -> Result<()> {
    let SurveyedHost { host, machine, .. } = node;
    if spec.cni != Cni::Bridge {
        return Ok(());
    }
    let mut range = machine
        .registered()
        .and_then(|registered| registered.pod_range.clone());
    if range.is_none() {
        range = waits.node_has(host, &machine.name, "pod range", |node| {
            node.pod_range.clone()
        })?;
    }
    // Only a dry run can still lack it.
    let range = range
        .or_else(|| bridge::configured_range(machine).map(String::from))
        .unwrap_or_else(|| future_range(&machine.name));
    host.run_if(bridge::prepare(spec, machine))?;
    host.run_if(bridge::plugin(machine, &range)).map(drop)
}

/// What a dry run shows for a range that is not assigned yet.
fn future_range(node: &str) -> String {
    format!("<pod range of {node}>")
}

/// Gives every node, named in this run or not, a route to every other.
pub fn spread(cluster: &Cluster, survey: &Survey) -> Result<()> {
    if survey.spec.cni != Cni::Bridge {
        return Ok(());
    }
    let run = cluster.run;
    // The survey may have seen a Node in the moment before the cluster gave it a pod range.
    let is_survey_outdated = survey.nodes.iter().any(|SurveyedHost { machine, .. }| {
        machine.registered().and_then(route_to).is_none() || machine.has_moved()
    });
    let nodes = if is_survey_outdated && !cluster.master.is_dry_run() {
        cluster.waits.nodes_now()?
    } else {
        cluster.state.nodes.clone()
    };
    let routes = table(cluster, survey, &nodes);
    let lines = routes
        .iter()
        .map(|route| format!("{} {}\n", route.range, route.address));
    let digest = sha256_of(&lines.collect::<String>());

    // The record's digest spares visiting the nodes that were not named.
    let mut others: Vec<&NodeView> = Vec::new();
    if cluster.network.lock().unwrap().applied != digest {
        others.extend(nodes.iter().filter(|node| !survey.has_node(&node.name)));
    }
    let (others_routed, named_routed) = fleet::side_by_side(
        || {
            fleet::parallel_map(&others, QUICK_WORK, |node| {
                route_other_node(cluster, node, &routes)
            })
        },
        || {
            run.gather(
                &survey.nodes,
                QUICK_WORK,
                |SurveyedHost { host, machine, .. }| {
                    let facts = machine.is_member().then_some(&machine.facts);
                    host.run_if(bridge::routes(facts, &machine.name, &routes))
                },
            )
        },
    );
    let mut reached_all = named_routed?.len() == survey.nodes.len();
    let mut visited = Vec::new();
    for outcome in others_routed {
        reached_all &= matches!(outcome, Some((_, Ok(()))));
        visited.extend(outcome);
    }
    let hosts: Vec<_> = visited.iter().map(|(host, _)| host.clone()).collect();
    run.list(&hosts, Listed::ForChange);
    run.each(&visited, QUICK_WORK, |(_, result)| result.clone())?;
    if reached_all {
        cluster.network.lock().unwrap().applied = digest;
    }
    Ok(())
}

fn route_to(node: &NodeView) -> Option<PodRoute> {
    Some(PodRoute {
        node: node.name.clone(),
        range: node.pod_range.clone()?,
        address: node.address?,
    })
}

/// Sorted by node, so that every run makes the same table.
fn table(cluster: &Cluster, survey: &Survey, nodes: &[NodeView]) -> Vec<PodRoute> {
    let mut routes: Vec<PodRoute> = nodes.iter().filter_map(route_to).collect();
    for node @ SurveyedHost { machine, .. } in &survey.nodes {
        if !cluster.run.has_failed(node) && routes.iter().all(|route| route.node != *machine.name) {
            routes.push(PodRoute {
                node: machine.name.to_string(),
                range: future_range(&machine.name),
                address: machine.address,
            });
        }
    }
    routes.sort_by(|a, b| a.node.cmp(&b.node));
    routes
}

/// `None` for a node that is down, which deserves only a warning.
fn route_other_node(
    cluster: &Cluster,
    node: &NodeView,
    routes: &[PodRoute],
) -> Option<node_hosts::Visit<()>> {
    let (host, facts) = node_hosts::reach(cluster, node);
    let routed =
        facts.and_then(|facts| host.run_if(bridge::routes(Some(&facts), &node.name, routes)));
    host.rest();
    let Err(failure) = routed else {
        return Some((host, Ok(())));
    };
    let message = format!(
        "the node {} did not get the new routes: {}",
        node.name, failure.message
    );
    let master = cluster.run.masters().flag();
    let fix = format!(
        "once it can be reached, run: k8s-cluster setup-workers{master} {}",
        host.label
    );
    if !node.ready || cluster.waits.is_silent(&node.name) {
        report::warn(None, &format!("{message}; {fix}"));
        return None;
    }
    Some((host, Err(Failure { message, ..failure }.hint(fix))))
}

//! The working test: a new pod on each node, and real packets from it. It knows no causes, so it finds new ones.
//!
//! The pods run the pause image, which every node has. Each host's root enters its pod's network to try the links.

mod blame;
mod broken;
mod links;
mod patience;
mod plan;
mod pods;

pub use broken::Broken;
pub use patience::{PATIENCE, PATIENCE_AFTER_CHANGE, PATIENCE_AFTER_OUTAGE};
pub use pods::{StartedPods, TestPods};

use super::nodes::{JudgedNode, recorded_network};
use crate::cluster::{Cluster, node_hosts};
use crate::config::Cni;
use crate::failure::Result;
use crate::kube::{Api, NodeView};
use crate::report;
use links::Round;
use plan::Surroundings;
use std::time::Duration;

/// A lone node needs another to exchange packets with. A master is preferred.
///
/// A node that has failed in this run is passed over. It may read Ready for a while yet, and start no pod.
pub fn peer_for(cluster: &Cluster, all: &[NodeView], tested: &[JudgedNode]) -> Option<JudgedNode> {
    let [only] = tested else {
        return None;
    };
    let others = all.iter().filter(|node| {
        node.ready && node.name != only.name && !cluster.run.node_has_failed(&node.name)
    });
    let node = others.min_by_key(|node| !node.master)?;
    let peer = JudgedNode::visit(cluster, node_hosts::stand_in(cluster.run, node), node);
    peer.login.is_some().then_some(peer)
}

/// Tries the links of these pods. The nodes that have none are tried from their hosts.
pub fn try_links(
    cluster: &Cluster,
    cni: &Cni,
    nodes: &[JudgedNode],
    pods: &StartedPods,
    patience: Duration,
) -> Result<Vec<Broken>> {
    if !pods.broken.is_empty() {
        return Ok(pods.broken.clone());
    }
    let nodes = Vec::from_iter(nodes.iter().filter(|node| !cluster.run.has_failed(node)));
    let broken = links::start_servers(&nodes, pods)?;
    if !broken.is_empty() {
        return Ok(broken);
    }
    // The nodes' clocks date the system's pods too, and this machine's may differ.
    let tested_at = pods
        .on_node
        .values()
        .filter_map(|pod| pod.running_since)
        .min();
    links::try_all(&nodes, cni, |is_retry| {
        let mut around = Surroundings::read(cluster)?;
        if is_retry {
            around.heed_the_networks_policies(cluster, cni);
        }
        let mut patience = patience;
        if tested_at.is_some_and(|time| patience::follows_an_outage(&around.system_pods, time)) {
            patience = PATIENCE_AFTER_OUTAGE;
        }
        Ok(Round {
            plans: plan::for_nodes(&nodes, cni, pods, &around),
            patience: patience.min(cluster.timeout()),
        })
    })
}

/// What can be tried without a new pod. It changes nothing.
pub fn without_pods(
    cluster: &Cluster,
    nodes: &[JudgedNode],
    patience: Duration,
) -> Result<Vec<Broken>> {
    let cni = recorded_network(cluster);
    try_links(cluster, &cni, nodes, &StartedPods::default(), patience)
}

/// What a node's own credentials allow: the links from its host to the cluster's Services.
pub fn as_node(api: &Api, node: &JudgedNode, cni: &Cni, patience: Duration) -> Result<()> {
    let broken = links::try_all(&[node], cni, |_| {
        let around = Surroundings::read_as_node(api, cni)?;
        let plans = plan::for_nodes(&[node], cni, &Default::default(), &around);
        Ok(Round { plans, patience })
    })?;
    broken.into_iter().try_for_each(|one| Err(one.failure))
}

/// Fails each node that the test has blamed.
pub fn fail(cluster: &Cluster, broken: &[Broken]) -> Result<()> {
    cluster
        .run
        .each(broken, 1, |one| Err(one.failure.clone()))?;
    report::host_idle(&cluster.master.label);
    Ok(())
}

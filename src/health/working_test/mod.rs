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
use crate::cluster::Cluster;
use crate::config::Cni;
use crate::failure::Result;
use crate::kube::Api;
use crate::report;
use plan::Surroundings;
use std::time::Duration;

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
    links::try_all(&nodes, cni, patience.min(cluster.timeout()), || {
        let around = Surroundings::read(cluster)?;
        Ok(plan::for_nodes(&nodes, cni, pods, &around))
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
    let broken = links::try_all(&[node], cni, patience, || {
        let around = Surroundings::read_as_node(api, cni)?;
        Ok(plan::for_nodes(&[node], cni, &Default::default(), &around))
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

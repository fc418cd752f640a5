//! What `status` and `wait-ready` can tell without a new pod: whether one could be made, and whether each node has
//! the pods that it would need.

use super::dns;
use super::nodes::recorded_network;
use crate::cluster::Cluster;
use crate::cluster::wait::admission::{self, Obstacle};
use crate::config::Cni;
use crate::failure::{Failure, Result};
use crate::kube::{KUBE_PROXY, NodeView, SystemPods};

const NAMESPACES: [&str; 2] = ["default", "kube-system"];

/// What keeps any new pod from working, on whichever node.
pub fn of_cluster(cluster: &Cluster) -> Vec<Failure> {
    let mut faults = lost_daemon_sets(cluster);
    if dns::is_expected(cluster) && cluster.state.has_lost_dns() {
        faults.push(Failure::failed("CoreDNS has no pod").hint(run_up(cluster)));
    }
    faults.extend(Obstacle::find(&cluster.api, &NAMESPACES).map(|obstacle| obstacle.failure));
    faults
}

/// Fails at the first of those faults that waiting does not cure. A new cluster's CoreDNS has no pod yet, so that is none.
pub fn require_of_cluster(cluster: &Cluster) -> Result<()> {
    lost_daemon_sets(cluster).into_iter().try_for_each(Err)?;
    admission::patiently(cluster.timeout(), || {
        Obstacle::find(&cluster.api, &NAMESPACES).map_or(Ok(()), |obstacle| Err(obstacle.failure))
    })
}

fn lost_daemon_sets(cluster: &Cluster) -> Vec<Failure> {
    let state = &cluster.state;
    let mut expected = state.network_daemon_sets();
    if state.has_lost_kube_proxy() {
        expected.push(KUBE_PROXY.to_owned());
    }
    let mut faults = Vec::new();
    for set in expected
        .iter()
        .filter(|set| !state.system.daemon_sets.contains(set))
    {
        let mut fix = run_up(cluster);
        if state.has_owners_network() && set != KUBE_PROXY {
            let master = cluster.run.masters().flag();
            fix = format!(
                "apply your pod network again; if you have replaced it, run: k8s-cluster adopt{master}"
            );
        }
        faults.push(Failure::failed(format!("the DaemonSet {set} is gone")).hint(fix));
    }
    faults
}

fn run_up(cluster: &Cluster) -> String {
    format!("run: k8s-cluster up{}", cluster.run.masters().flag())
}

/// The first DaemonSet of the network's, or kube-proxy's, that exists and has no pod on this node.
pub fn lacking(cluster: &Cluster, system: &SystemPods, node: &NodeView) -> Option<Failure> {
    let mut sets = cluster.state.network_daemon_sets();
    sets.retain(|set| system.daemon_sets.contains(set));
    let cni = recorded_network(cluster);
    let set = if cni.is_own_manifest() || cni == Cni::None || cluster.state.has_owners_network() {
        // The user's own network may mean each of its DaemonSets for some nodes only.
        system.unplaced(&node.name, &sets)?
    } else {
        sets.iter().find(|set| {
            let mut pods = system
                .pods
                .iter()
                .filter(|pod| pod.daemon_set.as_ref() == Some(set))
                .peekable();
            // kube-proxy is turned off by giving it no node at all.
            let is_turned_off = *set == KUBE_PROXY && cni != Cni::Bridge && pods.peek().is_none();
            !is_turned_off && !pods.any(|pod| pod.node == node.name)
        })?
    };
    let (namespace, name) = set.split_once('/')?;
    let fix = format!("see why with: kubectl -n {namespace} describe daemonset {name}");
    Some(Failure::failed(format!("it has no pod of {set}")).hint(fix))
}

//! Waiting for the cluster's DNS.

use crate::cluster::Cluster;
use crate::failure::Result;
use crate::kube::{SystemPods, Verdict};
use crate::spec::KubeadmAddon;

/// Whether the cluster is meant to have CoreDNS.
pub fn is_expected(cluster: &Cluster) -> bool {
    KubeadmAddon::CoreDns.is_in(&cluster.state.whole_kubeadm())
        && !cluster.state.was_built_without_dns()
}

/// Returns once a CoreDNS pod is ready.
pub fn wait_for_pod(cluster: &Cluster) -> Result<()> {
    let judge = |system: &SystemPods| {
        if system.has_dns() {
            return Verdict::Done(());
        }
        let first = system.pods.iter().find(|pod| pod.is_dns);
        Verdict::NotYet(first.map_or("it has no pod".into(), |pod| {
            let node = if pod.node.is_empty() {
                "no node"
            } else {
                &pod.node
            };
            format!("{} on {node}", pod.describe())
        }))
    };
    cluster
        .waits
        .for_pods(&cluster.master, "wait for CoreDNS", judge, &|pod| {
            pod.is_dns
        })
}

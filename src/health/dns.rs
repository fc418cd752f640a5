//! Waiting for the cluster's DNS.

use crate::cluster::Cluster;
use crate::failure::Result;
use crate::kube::{PodView, SystemPods, Verdict};
use crate::spec::KubeadmAddon;
use std::time::{Duration, Instant};

const STEP: &str = "wait for CoreDNS";
/// How often the kubelet probes CoreDNS by itself.
const KUBELET_PROBE_PERIOD: Duration = Duration::from_secs(10);
/// How many times a running CoreDNS is probed out of turn.
const EARLY_PROBES: u32 = 8;
const BETWEEN_PROBES: Duration = Duration::from_millis(500);

/// Whether the cluster is meant to have CoreDNS.
pub fn is_expected(cluster: &Cluster) -> bool {
    KubeadmAddon::CoreDns.is_in(&cluster.state.whole_kubeadm())
        && !cluster.state.was_built_without_dns()
}

/// Returns once a CoreDNS pod is ready.
pub fn wait_for_pod(cluster: &Cluster) -> Result<()> {
    let mut probes_left = EARLY_PROBES;
    let mut next_probe = Instant::now();
    let judge = |system: &SystemPods| {
        if system.has_dns() {
            return Verdict::Done(());
        }
        let pods: Vec<&PodView> = system.pods.iter().filter(|pod| pod.is_dns).collect();
        if let Some(running) = pods.iter().find(|pod| pod.status == "Running")
            && probes_left > 0
            && Instant::now() >= next_probe
        {
            let asked = Instant::now();
            // If this fails, the wait is only longer.
            let _ = cluster.api.hasten_probe(running);
            probes_left = probes_left_after(probes_left, asked.elapsed());
            next_probe = Instant::now() + BETWEEN_PROBES;
        }
        Verdict::NotYet(pods.first().map_or("it has no pod".into(), |pod| {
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
        .for_pods(&cluster.master, STEP, judge, &|pod| pod.is_dns)
}

/// Where asking for a probe takes longer than waiting for one, asking again would only load a slow master.
fn probes_left_after(probes_left: u32, asking_took: Duration) -> u32 {
    if asking_took > KUBELET_PROBE_PERIOD {
        return 0;
    }
    probes_left - 1
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slow_master_is_asked_for_one_probe_only() {
        assert_eq!(probes_left_after(8, Duration::from_secs(1)), 7);
        assert_eq!(probes_left_after(8, Duration::from_secs(11)), 0);
    }
}

//! Waiting for the cluster's DNS.

use super::node_ready;
use crate::cluster::Cluster;
use crate::failure::Result;
use crate::kube::{PodView, SystemPods, Verdict};
use crate::spec::KubeadmAddon;
use crate::survey::Survey;
use crate::{fleet, report};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

const STEP: &str = "wait for CoreDNS";
/// How often the kubelet probes CoreDNS by itself.
const KUBELET_PROBE_PERIOD: Duration = Duration::from_secs(10);
/// How many times a running CoreDNS is probed out of turn.
const EARLY_PROBES: u32 = 8;
const BETWEEN_PROBES: Duration = Duration::from_millis(500);

/// Waits for DNS while other work is done.
pub fn wait_beside(
    cluster: &Cluster,
    survey: &Survey,
    work: impl FnOnce() -> Result<()> + Send,
) -> Result<()> {
    let is_waiting = AtomicBool::new(false);
    let (dns, worked) = fleet::side_by_side(
        || {
            cluster
                .run
                .on_host(survey.lead(), || wait(cluster, survey, &is_waiting))
        },
        || -> Result<()> {
            work()?;
            // A host shows one step at a time, and the rest of the wait must not count as the work's last step.
            if is_waiting.load(Ordering::Relaxed) {
                report::step(&cluster.master.label, STEP);
            }
            Ok(())
        },
    );
    worked?;
    Ok(dns?)
}

/// Returns once a CoreDNS pod is ready. A cluster without CoreDNS, or without a pod network, has nothing to wait for.
fn wait(cluster: &Cluster, survey: &Survey, is_waiting: &AtomicBool) -> Result<()> {
    if !node_ready::is_awaited(cluster, survey) || !survey.spec.has_addon(KubeadmAddon::CoreDns) {
        return Ok(());
    }
    let has_changed_a_member = survey
        .nodes
        .iter()
        .any(|node| node.machine.is_member() && node.host.was_changed());
    if has_changed_a_member || !cluster.state.system.has_dns() {
        is_waiting.store(!cluster.master.is_dry_run(), Ordering::Relaxed);
        let waited = wait_for_pod(cluster);
        is_waiting.store(false, Ordering::Relaxed);
        waited?;
    }
    cluster.master.announce("DNS is up");
    Ok(())
}

fn wait_for_pod(cluster: &Cluster) -> Result<()> {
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

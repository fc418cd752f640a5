//! kube-proxy sets the kernel's limit on tracked connections as it starts, and exits on a host where it may not.
//!
//! `conntrack.maxPerCore: 0` makes it leave the limit alone. All nodes share one configuration,
//! so one such host decides for the whole cluster.

use crate::config::{KubeadmOverrides, merge_json, yaml};
use crate::kube::{Api, ClusterState, KUBE_PROXY, PodView};
use crate::node::{Facts, Machine};
use crate::remote::Step;
use crate::spec::ClusterSpec;
use serde_json::{Value, json};

const MAX_PER_CORE: &str = "/conntrack/maxPerCore";

/// The `maxPerCore` in the user's kubeadm file, which always wins.
pub fn users_value(overrides: &KubeadmOverrides) -> Option<i64> {
    overrides
        .get("KubeProxyConfiguration", MAX_PER_CORE)?
        .as_i64()
}

fn leaves_limit(config: &Value) -> bool {
    config.pointer(MAX_PER_CORE).and_then(Value::as_i64) == Some(0)
}

/// Whether a kube-proxy configuration that this run writes needs `maxPerCore: 0`.
pub fn must_leave_limit<'a>(
    mut hosts: impl Iterator<Item = &'a Facts>,
    cluster: Option<&ClusterState>,
) -> bool {
    if hosts.any(|facts| !facts.can_set_conntrack_limit) {
        return true;
    }
    let Some(cluster) = cluster else {
        return false;
    };
    // A zero that the user's file did not ask for is there for a node that this run does not name.
    let record = cluster.record.as_ref();
    let overrides = record.and_then(|record| record.settings.kubeadm_config.as_ref());
    overrides.and_then(users_value).is_none()
        && cluster.proxy_config().as_ref().is_some_and(leaves_limit)
}

fn proxy_pod<'a>(cluster: &'a ClusterState, machine: &Machine) -> Option<&'a PodView> {
    let node = machine.registered()?;
    let mut pods = cluster.system.pods.iter();
    pods.find(|pod| pod.node == node.name && pod.daemon_set.as_deref() == Some(KUBE_PROXY))
}

/// Whether the running cluster's kube-proxy exits on this host, or would.
/// A member's may work all the same, when the outer machine has the very limit that it wants.
pub fn stops_kube_proxy(cluster: &ClusterState, machine: &Machine) -> bool {
    if machine.facts.can_set_conntrack_limit {
        return false;
    }
    let config = cluster.proxy_config();
    config.is_some_and(|config| !leaves_limit(&config))
        && !proxy_pod(cluster, machine).is_some_and(|pod| pod.ready)
}

/// The steps that let kube-proxy start on these hosts, of which the lead master is the first.
/// A kube-proxy that works is not restarted.
pub fn steps(spec: &ClusterSpec, cluster: &ClusterState, machines: &[&Machine]) -> Vec<Step> {
    let mut stopped = machines.to_vec();
    stopped.retain(|machine| stops_kube_proxy(cluster, machine));
    let is_users_choice = users_value(&spec.kubeadm).is_some_and(|value| value != 0);
    if stopped.is_empty() || is_users_choice || machines[0].is_managed_elsewhere() {
        return Vec::new();
    }

    let mut config = cluster.proxy_config().unwrap_or_default();
    merge_json(&mut config, &json!({"conntrack": {"maxPerCore": 0}}));
    let patch = json!({"data": {"config.conf": yaml::to_text(&config)}});
    let mut steps = vec![Api::change_step(
        "make kube-proxy leave the conntrack limit alone",
        &[
            "patch",
            "-n",
            "kube-system",
            "configmap",
            "kube-proxy",
            "--type=merge",
            "--patch-file=/dev/stdin",
        ],
        &patch.to_string(),
    )];
    // The kubelet would wait up to five minutes before it tried a crashed one again.
    let crashed = stopped
        .iter()
        .filter_map(|machine| proxy_pod(cluster, machine));
    for pod in crashed {
        steps.push(Api::change_step(
            &format!("restart kube-proxy on {}", pod.node),
            &[
                "delete",
                "-n",
                "kube-system",
                "pod",
                "--ignore-not-found",
                "--wait=false",
                &pod.name,
            ],
            "",
        ));
    }
    steps
}

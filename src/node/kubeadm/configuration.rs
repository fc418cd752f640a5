//! The configuration that kubeadm is given. It is built as JSON, so no value needs quoting.

use super::labels;
use crate::artifacts::Component;
use crate::config::{Check, NodeName, merge_json, yaml};
use crate::kube::{array, token::Token};
use crate::node::Machine;
use crate::node::install::programs;
use crate::node::paths::CRI_SOCKET;
use crate::spec::ClusterSpec;
use serde_json::{Value, json};
use std::net::IpAddr;

/// Where a step puts its patches.
const PATCHES_FOLDER: &str = "/run/k8s-cluster.private/patches";

/// At its default of 20 requests a second, the controller manager needs 5 s to start, and no node can join until then.
/// These are OpenShift's values. The API server's own priority and fairness still protect it.
const REQUEST_LIMITS: [(&str, &str); 2] = [("kube-api-qps", "150"), ("kube-api-burst", "300")];

/// The name of each patch's file, followed by its text.
pub type Patches = Vec<String>;

pub fn cluster_config(spec: &ClusterSpec, master: Option<&Machine>) -> Value {
    if let Some(mut config) = spec.running_config.clone() {
        config["kubernetesVersion"] = format!("v{}", spec.version).into();
        return config;
    }
    // The ssh address may be a NAT address or a public name: never advertised, but good in a kubeconfig.
    let is_certifiable =
        |name: &String| name.parse::<IpAddr>().is_ok() || name.parse::<NodeName>().is_ok();
    let names: Vec<String> = master
        .iter()
        .flat_map(|master| &master.ssh_hostname)
        .map(|name| name.to_lowercase())
        .filter(is_certifiable)
        .collect();
    let mut generated = json!({
        "kubernetesVersion": format!("v{}", spec.version),
        "networking": {"podSubnet": spec.pod_cidr, "serviceSubnet": spec.service_cidr},
        "apiServer": {"certSANs": names},
    });
    if let Some(endpoint) = &spec.endpoint {
        generated["controlPlaneEndpoint"] = json!(endpoint);
    }
    let mut config = spec.kubeadm.over("ClusterConfiguration", generated);
    // The user's file may name only a minor version.
    config["kubernetesVersion"] = format!("v{}", spec.version).into();
    add_request_limits(&mut config, None);
    config
}

/// Raises the controller manager's limits, unless `config` sets them. A `running` cluster only keeps those that it has.
pub fn add_request_limits(config: &mut Value, running: Option<&Value>) {
    let flags_in =
        |config: &Value| Vec::from_iter(array(&config["controllerManager"]["extraArgs"]).cloned());
    for (name, value) in REQUEST_LIMITS {
        let flag = json!({"name": name, "value": value});
        let is_wanted = running.is_none_or(|running| flags_in(running).contains(&flag));
        if is_wanted && flags_in(config).iter().all(|own| own["name"] != name) {
            merge_json(config, &json!({"controllerManager": {"extraArgs": [flag]}}));
        }
    }
}

/// Has a new cluster's CoreDNS probed every second, unless the user has patches of their own.
/// At kubeadm's ten seconds, each new pod would work for that long before it got any question.
/// The threshold keeps the 30 s for which a pod must fail before it gets no more.
pub fn first_patches(spec: &ClusterSpec) -> Patches {
    if spec.kubeadm.get("InitConfiguration", "/patches").is_some() {
        return Patches::new();
    }
    let probe = json!({"periodSeconds": 1, "failureThreshold": 30});
    let pod = json!({"containers": [{"name": "coredns", "readinessProbe": probe}]});
    let patch = json!({"spec": {"template": {"spec": pod}}});
    vec!["corednsdeployment+strategic.json".into(), patch.to_string()]
}

fn kubelet_config(spec: &ClusterSpec, master: &Machine) -> Value {
    let mut generated = json!({"cgroupDriver": "systemd"});
    if (spec.allows_cgroup_v1() || !master.facts.has_cgroup_v2) && spec.version.at_least(1, 35) {
        generated["failCgroupV1"] = false.into();
    }
    spec.kubeadm.over("KubeletConfiguration", generated)
}

fn proxy_config(spec: &ClusterSpec) -> Value {
    let mut generated = json!({});
    if spec.leaves_conntrack_limit {
        generated["conntrack"] = json!({"maxPerCore": 0});
    }
    spec.kubeadm.over("KubeProxyConfiguration", generated)
}

fn registration(spec: &ClusterSpec, machine: &Machine) -> Value {
    // A check that the user skipped would otherwise stop kubeadm a moment later.
    let equivalents = [
        (Check::Cpus, "NumCPU"),
        (Check::Memory, "Mem"),
        (Check::Cgroups, "SystemVerification"),
    ];
    let may_use_cgroup_v1 =
        !machine.facts.has_cgroup_v2 && spec.version.at_least(1, 35) && spec.allows_cgroup_v1();
    let mut ignored: Vec<&str> = equivalents
        .iter()
        .filter(|(ours, _)| spec.skips(*ours) || (*ours == Check::Cgroups && may_use_cgroup_v1))
        .map(|(_, theirs)| *theirs)
        .collect();
    if !spec.version.at_least(1, 32)
        && programs::planned(spec, machine, Component::Crictl).is_none()
    {
        ignored.push("FileExisting-crictl");
    }
    json!({"name": machine.name, "criSocket": CRI_SOCKET, "ignorePreflightErrors": ignored, "taints": labels::first_taints(spec, machine)})
}

pub fn init_config(
    spec: &ClusterSpec,
    master: &Machine,
    cluster: Value,
    token: Option<&Token>,
) -> String {
    init_config_with(spec, master, cluster, token, &json!({}))
}

/// As `init_config`, with `last` over the InitConfiguration, and so over the user's own values.
pub fn init_config_with(
    spec: &ClusterSpec,
    master: &Machine,
    cluster: Value,
    token: Option<&Token>,
    last: &Value,
) -> String {
    let mut init = json!({"localAPIEndpoint": {"advertiseAddress": master.address}, "nodeRegistration": registration(spec, master)});
    if let Some(token) = token {
        init["bootstrapTokens"] = json!([{"token": token.reveal(), "ttl": "1s"}]);
    }
    let mut init = spec.kubeadm.over("InitConfiguration", init);
    merge_json(&mut init, last);
    stream(&[
        init,
        cluster,
        kubelet_config(spec, master),
        proxy_config(spec),
    ])
}

/// What makes kubeadm use a step's patches. They hold whatever the user's own patches have made of the files.
pub fn using(patches: &Patches) -> Value {
    if patches.is_empty() {
        return json!({});
    }
    json!({"patches": {"directory": PATCHES_FOLDER}})
}

/// The configuration for `kubeadm config images list` on this machine.
/// It names a dummy address, since kubeadm would otherwise need a default route.
pub fn listing_config(spec: &ClusterSpec) -> String {
    let init = json!({"localAPIEndpoint": {"advertiseAddress": "192.0.2.1"}, "nodeRegistration": {"name": "any", "criSocket": CRI_SOCKET}});
    stream(&[
        spec.kubeadm.over("InitConfiguration", init),
        cluster_config(spec, None),
    ])
}

/// Discovery from a file needs no signature from the cluster, and so none of kubeadm's 5 s retries.
pub fn join_config(
    spec: &ClusterSpec,
    machine: &Machine,
    token: &str,
    patches: &Patches,
) -> String {
    let mut generated = json!({
        "discovery": {"file": {"kubeConfigPath": "/run/k8s-cluster.private/discovery.conf"}, "tlsBootstrapToken": token},
        "nodeRegistration": registration(spec, machine),
    });
    if machine.is_master() {
        let local = json!({"advertiseAddress": machine.address, "bindPort": spec.api_port()});
        generated["controlPlane"] = json!({"localAPIEndpoint": local});
    }
    merge_json(&mut generated, &using(patches));
    stream(&[spec.kubeadm.over("JoinConfiguration", generated)])
}

pub fn stream(documents: &[Value]) -> String {
    documents
        .iter()
        .map(yaml::to_text)
        .collect::<Vec<_>>()
        .join("---\n")
}

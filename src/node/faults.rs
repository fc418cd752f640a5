//! What is wrong with a node, judged by what its host is really doing. `health/nodes.rs` adds what the cluster sees.

use super::facts::{Alarm, Facts, kubelet_flags};
use super::install::{balancer, bridge, registries};
use super::kubeadm::reconfigure;
use super::live_config::LiveConfig;
use super::marker::Marker;
use super::{differences, paths};
use crate::config::{Cni, KubeadmOverrides, NodeSettings, pattern};
use crate::kube::{NodeView, SystemPods, array};
use crate::network;
use crate::remote::Service;
use serde_json::Value;
use std::time::Duration;

/// Enough for the bridge's routes, which return by themselves within seconds.
const GRACE: Duration = Duration::from_secs(8);
/// After a reboot, the scheduler and the controller manager may crash until the API server is up, and then back off.
const RESTART_GRACE: Duration = Duration::from_secs(90);
/// The peers service may be between two watches, and then has to list the masters.
const BALANCER_GRACE: Duration = Duration::from_secs(30);

#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    pub message: String,
    pub fix: Fix,
    /// How long it gets to pass by itself.
    pub grace: Duration,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Fix {
    /// `up` repairs it.
    Up,
    ByHand(String),
}

impl Fault {
    pub fn for_up(message: impl Into<String>) -> Fault {
        Fault {
            message: message.into(),
            fix: Fix::Up,
            grace: GRACE,
        }
    }

    pub fn by_hand(message: impl Into<String>, fix: impl Into<String>) -> Fault {
        Fault {
            message: message.into(),
            fix: Fix::ByHand(fix.into()),
            grace: GRACE,
        }
    }
}

/// What a host is held to.
pub struct Expected<'a> {
    pub node: &'a NodeView,
    pub settings: &'a NodeSettings,
    pub cni: &'a Cni,
    pub kubeadm: &'a KubeadmOverrides,
    /// The kubelets' configuration, as the cluster keeps it.
    pub stored_kubelet: Option<Value>,
    pub all_nodes: &'a [NodeView],
    pub system: &'a SystemPods,
}

pub fn faults(facts: &Facts, expected: &Expected) -> Vec<Fault> {
    let mut faults = Vec::new();
    faults.extend(address(facts, expected.node));
    faults.extend(services(facts, expected.settings));
    faults.extend(own_balancer(facts, expected.all_nodes));
    faults.extend(containerd_settings(facts));
    faults.extend(forwarding(facts, expected.cni));
    faults.extend(cni_file(facts, expected));
    faults.extend(lost_cni_file(
        facts,
        expected.node,
        expected.system,
        expected.cni,
    ));
    faults.extend(cni_programs(facts));
    if *expected.cni == Cni::Bridge {
        faults.extend(bridge_network(facts, expected));
    }
    faults.extend(etcd(facts));
    faults.extend(control_plane(facts, expected.kubeadm));
    for difference in
        differences::of_node(facts, expected.kubeadm, expected.stored_kubelet.as_ref())
    {
        faults.push(Fault::for_up(difference.message));
    }
    faults
}

fn address(facts: &Facts, node: &NodeView) -> Option<Fault> {
    let registered = node.address?;
    if facts.answers_at(registered) {
        return None;
    }
    Some(Fault::for_up(format!(
        "the node's address is {registered}, but the host now has {}",
        facts.describe_addresses()
    )))
}

fn services(facts: &Facts, settings: &NodeSettings) -> Vec<Fault> {
    if facts.live.kubelet_command.is_empty() {
        return vec![Fault::for_up("its kubelet is not running")];
    }
    let mut faults = Vec::new();
    let containerd = facts.unit(Service::Containerd);
    if containerd.is_enabled && !containerd.is_running {
        faults.push(Fault::for_up("its containerd is not running"));
    }
    for flag in kubelet_flags::not_in_force(facts, settings) {
        let message = format!("its kubelet runs without --{}={}", flag.name, flag.value);
        faults.push(match kubelet_flags::defeated_by(facts, &flag) {
            Some(path) => Fault::by_hand(
                format!("{message}, which {path} overrides"),
                format!("take the override out of {path}, then run `up` for this host"),
            ),
            None => Fault::for_up(message),
        });
    }
    faults
}

/// A balancer that lacks a master works until the others are lost.
fn own_balancer(facts: &Facts, all_nodes: &[NodeView]) -> Option<Fault> {
    if !balancer::is_on(facts) {
        return None;
    }
    let is_lacking = |node: &&NodeView| {
        node.master
            && node
                .address
                .is_some_and(|own| !balancer::leads_to(facts, own))
    };
    let message = if !balancer::is_running(facts) {
        "its balancer is not running".to_owned()
    } else if !facts.unit(Service::Peers).is_running {
        "k8s-cluster-peers is not running, so its balancer does not follow the masters".to_owned()
    } else {
        let master = all_nodes.iter().find(is_lacking)?;
        format!("its balancer does not lead to the master {}", master.name)
    };
    Some(Fault {
        grace: BALANCER_GRACE,
        ..Fault::for_up(message)
    })
}

/// A file that containerd imports can undo what this tool has configured.
fn containerd_settings(facts: &Facts) -> Option<Fault> {
    let live = LiveConfig::of(facts).containerd?;
    let is_ours = |path: &str| {
        facts
            .file(path)
            .is_some_and(|text| text.starts_with(paths::HEADER))
    };
    let has_registries = facts
        .files()
        .any(|path| path.starts_with(registries::FOLDER) && is_ours(path));
    let message = if !live.uses_systemd_cgroups && is_ours(paths::CONTAINERD_CONFIG) {
        "its containerd does not use the systemd cgroup driver".to_owned()
    } else if has_registries
        && !live
            .registry_folders
            .iter()
            .any(|own| own == registries::FOLDER)
    {
        format!(
            "its containerd does not read {}, so the mirror and the registries are not in force",
            registries::FOLDER
        )
    } else {
        return None;
    };
    Some(Fault::by_hand(
        message,
        "take the override out of the files in /etc/containerd/conf.d, and restart containerd",
    ))
}

fn forwarding(facts: &Facts, cni: &Cni) -> Option<Fault> {
    let is_off = |name: &str| facts.file(&format!("/proc/sys/{name}")) == Some("0");
    if is_off("net/ipv4/ip_forward") {
        return Some(Fault::for_up(
            "net.ipv4.ip_forward is off, so no packet reaches its pods",
        ));
    }
    if matches!(cni, Cni::Bridge | Cni::Flannel) && is_off("net/bridge/bridge-nf-call-iptables") {
        return Some(Fault::for_up(
            "net.bridge.bridge-nf-call-iptables is off, so Services fail between its pods",
        ));
    }
    None
}

/// The plugins that the runtime's CNI file names and the host lacks. Another tool may keep them in another folder.
pub fn cni_programs(facts: &Facts) -> Option<Fault> {
    if !facts.has_marker(Marker::NodeName) || facts.has_marker(Marker::Adopted) {
        return None;
    }
    let config: Value = serde_json::from_str(facts.file(facts.cni_files.first()?)?).ok()?;
    let plugins = array(&config["plugins"]).chain([&config]);
    let names = plugins.flat_map(|plugin| [&plugin["type"], &plugin["ipam"]["type"]]);
    let is_missing = |name: &&str| {
        let path = format!("/opt/cni/bin/{name}");
        !facts.live.cni_programs.contains(&path)
    };
    let missing: Vec<&str> = names.filter_map(Value::as_str).filter(is_missing).collect();
    if missing.is_empty() {
        return None;
    }
    Some(Fault::for_up(format!(
        "/opt/cni/bin lacks {}, so no new pod can start",
        missing.join(", ")
    )))
}

/// A network's pod writes its file only as it starts.
pub fn lost_cni_file(
    facts: &Facts,
    node: &NodeView,
    system: &SystemPods,
    cni: &Cni,
) -> Option<Fault> {
    let sets = Vec::from_iter(
        network::describe(cni)
            .daemon_sets
            .iter()
            .map(ToString::to_string),
    );
    let is_lost = facts.cni_files.is_empty()
        && node
            .problems
            .iter()
            .any(|problem| problem.contains("cni plugin not initialized"))
        && system.on_node(&node.name, &sets).any(|pod| pod.ready);
    is_lost.then(|| Fault::for_up(format!("the file of {cni} is gone from /etc/cni/net.d")))
}

/// What to say of a kubelet's drop-in that was edited by hand, and how to keep the edit.
pub fn edited_drop_in(facts: &Facts) -> Option<(String, &'static str)> {
    facts.found.get("edited-drop-in")?;
    Some((
        format!(
            "{} was edited by hand, and would be written anew",
            paths::KUBELET_DROP_IN
        ),
        "move the edit to KUBELET_EXTRA_ARGS in /etc/default/kubelet, or to a drop-in of your own, and take it out of that file",
    ))
}

/// Whether the runtime would take this file of /etc/cni/net.d in place of the network `cni`.
/// Multus, which comes first on purpose, passes pods on to the next file.
pub fn displaces_network(path: &str, cni: &Cni) -> bool {
    let own = network::describe(cni).leftovers.config_files;
    !own.is_empty() && !own.contains(&path) && !path.contains("multus")
}

fn cni_file(facts: &Facts, expected: &Expected) -> Option<Fault> {
    let first = facts.cni_files.first()?;
    if !displaces_network(first, expected.cni) {
        return None;
    }
    // A network that the user runs on top, such as Cilium in its chaining mode, has a pod of its name here.
    if let Some(name) = pattern!("/[0-9]+-([a-z]+)[^/]*$").captures(first) {
        let mut pods = expected.system.pods.iter();
        if pods.any(|pod| pod.node == expected.node.name && pod.name.contains(&name[1])) {
            return None;
        }
    }
    Some(Fault::by_hand(
        format!(
            "new pods would use {first}, and not the network {}",
            expected.cni
        ),
        format!(
            "on that host, move {first} out of its folder; then delete the pods that have started since"
        ),
    ))
}

fn bridge_network(facts: &Facts, expected: &Expected) -> Vec<Fault> {
    let Expected {
        node, all_nodes, ..
    } = expected;
    let mut faults = Vec::new();
    if let Some(range) = &node.pod_range
        && let Some(old) = bridge::stale_range(facts, range)
    {
        let message = format!("its bridge is set up for {old}, but its pod range is {range}");
        faults.push(Fault::for_up(message));
    }
    let is_unrouted = |other: &&NodeView| {
        let route = other.pod_range.clone().zip(other.address);
        other.name != node.name
            && route.is_some_and(|route| !facts.live.pod_routes.contains(&route))
    };
    let unrouted = all_nodes.iter().filter(is_unrouted);
    let unrouted: Vec<&str> = unrouted.map(|other| other.name.as_str()).collect();
    if !unrouted.is_empty() {
        let message = format!("it has no route to the pods on {}", unrouted.join(", "));
        faults.push(Fault::for_up(message));
    }
    if facts.live.lacks_bridge_rules {
        faults.push(Fault::for_up(
            "it lacks the iptables rules that let pods out of the cluster",
        ));
    }
    faults
}

pub fn etcd(facts: &Facts) -> Option<Fault> {
    Some(match facts.live.etcd_alarm? {
        Alarm::NoSpace => {
            Fault::for_up("etcd is over its quota (alarm NOSPACE), and refuses every change")
        }
        Alarm::Corrupt => Fault::by_hand(
            "etcd's database is damaged (alarm CORRUPT)",
            "bring a backup back with: k8s-cluster restore FILE",
        ),
    })
}

fn control_plane(facts: &Facts, kubeadm: &KubeadmOverrides) -> Vec<Fault> {
    let mut faults = Vec::new();
    for component in reconfigure::lost_manifests(facts, kubeadm) {
        faults.push(Fault::for_up(format!("its {component} has no manifest")));
    }
    for path in &facts.live.rival_manifests {
        faults.push(Fault::by_hand(
            format!("the kubelet may run {path} in place of the real manifest"),
            format!("on that host, move {path} out of its folder, and restart the kubelet"),
        ));
    }
    for component in &facts.live.stopped_components {
        let message = format!("its {component} is not running");
        let fix = format!("on that host, see why in /var/log/pods/kube-system_{component}-*");
        faults.push(Fault {
            grace: RESTART_GRACE,
            ..Fault::by_hand(message, fix)
        });
    }
    faults
}

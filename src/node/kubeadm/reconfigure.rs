//! Changes to the user's kubeadm configuration, on a cluster that is running.
//!
//! A host keeps each part that it has applied as a file, so a part counts as applied only once it worked.

use super::configuration::init_config;
use crate::config::{KubeadmOverrides, merge_json, yaml};
use crate::kube::{ClusterState, array};
use crate::node::{Facts, Machine, Marker};
use crate::remote::{FileChange, Service, Step, script};
use crate::spec::{ClusterSpec, KubeadmAddon};
use serde_json::Value;

const CLUSTER: &str = "ClusterConfiguration";

/// A part of the configuration: its file's name, its document's kind, and where in the document it is.
type Part = (&'static str, &'static str, &'static str);

const KUBELET: Part = ("kubelet", "KubeletConfiguration", "");
const PROXY: Part = ("kube-proxy", "KubeProxyConfiguration", "");
const DNS: Part = ("coredns", CLUSTER, "/dns");
const ETCD: Part = ("etcd", CLUSTER, "/etcd/local/extraArgs");
const WHOLE: Part = ("cluster", CLUSTER, "");
/// Each with the phase of `kubeadm init` that writes its manifest.
const CONTROL_PLANE: [(Part, [&str; 2]); 4] = [
    (ETCD, ["etcd", "local"]),
    (
        ("kube-apiserver", CLUSTER, "/apiServer"),
        ["control-plane", "apiserver"],
    ),
    (
        ("kube-controller-manager", CLUSTER, "/controllerManager"),
        ["control-plane", "controller-manager"],
    ),
    (
        ("kube-scheduler", CLUSTER, "/scheduler"),
        ["control-plane", "scheduler"],
    ),
];

fn parts() -> impl Iterator<Item = Part> {
    [KUBELET, PROXY, DNS, WHOLE]
        .into_iter()
        .chain(CONTROL_PLANE.map(|(part, _)| part))
}

fn changeable() -> impl Iterator<Item = &'static str> {
    parts()
        .map(|(_, _, pointer)| pointer)
        .filter(|pointer| !pointer.is_empty())
}

fn path((name, ..): Part) -> String {
    format!("/var/lib/k8s-cluster/applied/{name}.yaml")
}

pub fn paths() -> impl Iterator<Item = String> {
    parts().map(path)
}

fn text(spec: &ClusterSpec, (_, kind, pointer): Part) -> Option<String> {
    let mut value = spec.kubeadm.get(kind, pointer)?.clone();
    value.sort_all_objects();
    Some(yaml::to_text(&value))
}

fn change(
    spec: &ClusterSpec,
    machine: &Machine,
    part: Part,
    service: Option<Service>,
) -> Option<FileChange> {
    if !machine.is_member() || machine.is_managed_elsewhere() {
        return None;
    }
    machine.facts.change(&path(part), text(spec, part), service)
}

/// What init or join leaves on a new node.
pub fn first_files(spec: &ClusterSpec, machine: &Machine) -> Vec<FileChange> {
    let own = parts().filter(|part| machine.is_master() || *part == KUBELET);
    own.filter_map(|part| Some(FileChange::create(&path(part), &text(spec, part)?, None)))
        .collect()
}

/// Set when a member must fetch the cluster's kubelet configuration again.
pub fn kubelet_change(spec: &ClusterSpec, machine: &Machine) -> Option<FileChange> {
    change(spec, machine, KUBELET, Some(Service::Kubelet))
}

/// Comes before any node fetches it.
pub fn publish_kubelet_config(
    spec: &ClusterSpec,
    master: &Machine,
    cluster: &ClusterState,
) -> Option<Step> {
    kubelet_change(spec, master)?;
    let step = phase(
        "store the kubelets' new configuration",
        &["upload-config", "kubelet"],
        &config(spec, master, cluster),
    );
    Some(step.files(Vec::new()))
}

/// The components whose manifests are gone from a master that this tool set up, and were not left out on purpose.
pub fn lost_manifests<'a>(facts: &'a Facts, kubeadm: &KubeadmOverrides) -> Vec<&'a str> {
    if !facts.has_marker(Marker::NodeName) {
        return Vec::new();
    }
    let lost = facts.live.lost_manifests.iter().map(String::as_str);
    lost.filter(|component| {
        let phase = component.trim_start_matches("kube-");
        !kubeadm.skips_phase(&format!("control-plane/{phase}"))
    })
    .collect()
}

/// Whether this run would write one of the master's manifests.
pub fn changes_a_manifest(spec: &ClusterSpec, master: &Machine) -> bool {
    let mut parts = CONTROL_PLANE.into_iter();
    parts.any(|(part, _)| change(spec, master, part, None).is_some())
}

pub fn restarts_etcd(spec: &ClusterSpec, master: &Machine) -> bool {
    change(spec, master, ETCD, None).is_some()
}

/// One step for each component whose part has changed, or whose manifest is gone.
pub fn control_plane(spec: &ClusterSpec, master: &Machine, cluster: &ClusterState) -> Vec<Step> {
    let config = config(spec, master, cluster);
    let changed = |part: Part| change(spec, master, part, None).map(|file| vec![file]);
    let known =
        |name: &Value| array(&cluster.config["apiServer"]["certSANs"]).any(|known| known == name);
    let has_new_names = spec
        .kubeadm
        .get(CLUSTER, "/apiServer/certSANs")
        .into_iter()
        .flat_map(array)
        .any(|name| !known(name));
    let lost = lost_manifests(&master.facts, &spec.kubeadm);
    let mut steps = Vec::new();
    for (part @ (component, ..), phase) in CONTROL_PLANE {
        let mut files = changed(part);
        if lost.contains(&component) {
            files.get_or_insert_default();
        }
        steps.extend(files.map(|files| {
            Step::changes(
                format!("reconfigure {component}"),
                script!("node/kubeadm/control-plane"),
            )
            .using(script!("kube/components"))
            .text("COMPONENT", component)
            .list("PHASE", phase)
            .text("CONFIG", &config)
            .flag("NEW_NAMES", has_new_names && component == "kube-apiserver")
            .files(files)
            .within(420)
        }));
    }
    if !master.is_lead() {
        // The leading master has applied what belongs to the whole cluster.
        let files: Vec<FileChange> = [DNS, PROXY, WHOLE]
            .into_iter()
            .filter_map(changed)
            .flatten()
            .collect();
        if !files.is_empty() {
            steps.push(
                Step::changes("note the new settings", script!("session/write-files")).files(files),
            );
        }
        return steps;
    }
    for (addon, part, roll_out) in [
        (KubeadmAddon::CoreDns, DNS, ""),
        (KubeadmAddon::KubeProxy, PROXY, "daemonset/kube-proxy"),
    ] {
        if let Some(files) = changed(part)
            && spec.has_addon(addon)
        {
            let step = phase(
                &format!("reconfigure {}", addon.name()),
                &["addon", addon.name()],
                &config,
            );
            steps.push(step.text("ROLL_OUT", roll_out).files(files));
        }
    }
    let store = phase(
        "store kubeadm's new configuration",
        &["upload-config", "kubeadm"],
        &config,
    );
    steps.extend(changed(WHOLE).map(|files| store.files(files)));
    steps
}

fn phase(name: &str, phase: &[&str], config: &str) -> Step {
    Step::changes(name, script!("node/kubeadm/phase"))
        .list("PHASE", phase)
        .text("CONFIG", config)
        .text("ROLL_OUT", "")
}

/// The cluster's own configuration, with the parts that may change replaced.
fn config(spec: &ClusterSpec, master: &Machine, cluster: &ClusterState) -> String {
    let mut current = cluster.config.clone();
    let names = current["apiServer"]["certSANs"].clone();
    for pointer in changeable() {
        let keys = pointer[1..].split('/');
        match spec.kubeadm.get(CLUSTER, pointer) {
            Some(value) => *keys.fold(&mut current, |parent, key| &mut parent[key]) = value.clone(),
            None => remove(&mut current, pointer),
        }
    }
    // Kubeconfigs in use depend on the names that the certificate has.
    merge_json(
        &mut current,
        &serde_json::json!({"apiServer": {"certSANs": array(&names).collect::<Vec<_>>()}}),
    );
    init_config(spec, master, current, None)
}

/// The first setting of kubeadm's that differs and that no running cluster can take.
pub fn fixed_difference(before: &KubeadmOverrides, now: &KubeadmOverrides) -> Option<String> {
    let fixed_part = |overrides: &KubeadmOverrides| {
        let mut rest = overrides.over(CLUSTER, serde_json::json!({}));
        // The version and the ranges are settings of their own, with their own messages.
        changeable()
            .chain([
                "/kubernetesVersion",
                "/networking/podSubnet",
                "/networking/serviceSubnet",
            ])
            .for_each(|pointer| remove(&mut rest, pointer));
        rest
    };
    difference(&fixed_part(before), &fixed_part(now))
        .map(|path| path.trim_start_matches('.').to_owned())
}

fn difference(a: &Value, b: &Value) -> Option<String> {
    if !a.is_object() && !b.is_object() {
        return (a != b).then(String::new);
    }
    let mut keys = [a, b]
        .into_iter()
        .filter_map(Value::as_object)
        .flat_map(|map| map.keys());
    keys.find_map(|key| Some(format!(".{key}{}", difference(&a[key], &b[key])?)))
}

fn remove(document: &mut Value, pointer: &str) {
    let (parent, key) = pointer.rsplit_once('/').expect("a JSON pointer");
    document
        .pointer_mut(parent)
        .and_then(Value::as_object_mut)
        .and_then(|map| map.remove(key));
}

//! Changes to the user's kubeadm configuration, on a cluster that is running.
//!
//! A part is applied if what runs differs from it, or if it is not the one that the host last applied. Only the host's
//! copy of that shows a setting that was taken out.

use super::configuration::{self, Patches, init_config, init_config_with};
use crate::config::{KubeadmOverrides, merge_json, yaml};
use crate::kube::{ClusterState, array};
use crate::node::{Facts, Machine, Marker, differences, live_config};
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
    let facts = &machine.facts;
    facts
        .change(&path(part), text(spec, part), service)
        .or_else(|| {
            let live = differences::of_node(
                facts,
                &spec.asked_kubeadm,
                spec.running_kubelet_config.as_ref(),
            );
            live.iter()
                .any(|difference| difference.part == part.0)
                .then(|| unchanged(spec, part, service))?
        })
}

/// The host's copy of a part, for a step that applies the part again.
fn unchanged(spec: &ClusterSpec, part: Part, service: Option<Service>) -> Option<FileChange> {
    let file = FileChange::create(&path(part), &text(spec, part)?, service);
    Some(FileChange {
        before: file.after.clone(),
        ..file
    })
}

fn applied(facts: &Facts, part: Part) -> Option<Value> {
    yaml::documents(facts.file(&path(part))?).ok()?.pop()
}

/// The settings that this tool last gave a node's kubelet.
pub fn applied_kubelet_config(facts: &Facts) -> Value {
    facts
        .file(&path(KUBELET))
        .and_then(live_config::document)
        .unwrap_or_default()
}

/// The ClusterConfiguration that a master's manifests were written from. The stored one may have moved on since.
pub fn as_applied(facts: &Facts, stored: &Value) -> Value {
    if !facts.has_marker(Marker::NodeName) {
        return stored.clone();
    }
    let parts = CONTROL_PLANE.map(|(part @ (.., pointer), _)| (pointer, applied(facts, part)));
    with_parts(stored, parts)
}

/// The stored ClusterConfiguration with the user's parts in place of its own. What this tool added to those stays.
fn with_parts(
    stored: &Value,
    parts: impl IntoIterator<Item = (&'static str, Option<Value>)>,
) -> Value {
    let mut config = stored.clone();
    for (pointer, value) in parts {
        replace(&mut config, pointer, value);
    }
    configuration::add_request_limits(&mut config, Some(stored));
    config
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
        &init_config(spec, master, wanted_config(spec, cluster), None),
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
    !changed_components(spec, master).is_empty()
}

pub fn changed_components(spec: &ClusterSpec, master: &Machine) -> Vec<&'static str> {
    let changed = CONTROL_PLANE
        .into_iter()
        .filter(|(part, _)| change(spec, master, *part, None).is_some());
    changed.map(|((component, ..), _)| component).collect()
}

pub fn restarts_etcd(spec: &ClusterSpec, master: &Machine) -> bool {
    change(spec, master, ETCD, None).is_some()
}

/// One step for each component whose part has changed, or whose manifest is gone.
pub fn control_plane(
    spec: &ClusterSpec,
    master: &Machine,
    cluster: &ClusterState,
    patches: &Patches,
) -> Vec<Step> {
    let wanted = wanted_config(spec, cluster);
    let patched = init_config_with(
        spec,
        master,
        wanted.clone(),
        None,
        &configuration::using(patches),
    );
    let config = init_config(spec, master, wanted, None);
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
            .text("CONFIG", &patched)
            .list("PATCHES", patches)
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
    let is_ours = master.is_member() && !master.is_managed_elsewhere();
    let stored = differences::of_cluster(cluster, &spec.asked_kubeadm);
    let differs = |(name, ..): Part| stored.iter().any(|difference| difference.part == name);
    let due = |part: Part, is_lost: bool| {
        changed(part).or((is_ours && (is_lost || differs(part))).then(Vec::new))
    };
    for (addon, part, is_lost, roll_out) in [
        (KubeadmAddon::CoreDns, DNS, cluster.has_lost_dns(), ""),
        (
            KubeadmAddon::KubeProxy,
            PROXY,
            cluster.has_lost_kube_proxy(),
            "daemonset/kube-proxy",
        ),
    ] {
        if let Some(files) = due(part, is_lost)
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
    steps.extend(due(WHOLE, false).map(|files| store.files(files)));
    steps
}

fn phase(name: &str, phase: &[&str], config: &str) -> Step {
    Step::changes(name, script!("node/kubeadm/phase"))
        .list("PHASE", phase)
        .text("CONFIG", config)
        .text("ROLL_OUT", "")
}

/// The cluster's own configuration, with the parts that may change replaced.
pub fn wanted_config(spec: &ClusterSpec, cluster: &ClusterState) -> Value {
    let parts = changeable().map(|pointer| (pointer, spec.kubeadm.get(CLUSTER, pointer).cloned()));
    let mut current = with_parts(&cluster.config, parts);
    let names = &cluster.config["apiServer"]["certSANs"];
    // Kubeconfigs in use depend on the names that the certificate has.
    merge_json(
        &mut current,
        &serde_json::json!({"apiServer": {"certSANs": array(names).collect::<Vec<_>>()}}),
    );
    current
}

/// The first setting of kubeadm's that differs and that no running cluster can take.
pub fn fixed_difference(before: &KubeadmOverrides, now: &KubeadmOverrides) -> Option<String> {
    let fixed_part = |overrides: &KubeadmOverrides| {
        let mut rest = overrides.over(CLUSTER, serde_json::json!({}));
        // The version, the endpoint and the ranges are settings of their own.
        changeable()
            .chain([
                "/kubernetesVersion",
                "/controlPlaneEndpoint",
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

fn replace(document: &mut Value, pointer: &str, value: Option<Value>) {
    let keys = pointer[1..].split('/');
    match value {
        Some(value) => *keys.fold(document, |parent, key| &mut parent[key]) = value,
        None => remove(document, pointer),
    }
}

fn remove(document: &mut Value, pointer: &str) {
    let (parent, key) = pointer.rsplit_once('/').expect("a JSON pointer");
    document
        .pointer_mut(parent)
        .and_then(Value::as_object_mut)
        .and_then(|map| map.remove(key));
}

//! A Node's labels and taints. Only those that this tool set are ever removed.

use crate::config::Taint;
use crate::kube::{Api, CONTROL_PLANE, NodeView};
use crate::node::Machine;
use crate::remote::Step;
use crate::spec::ClusterSpec;
use serde_json::{Value, json};

/// Marks the Nodes on which Ceph's daemons may run.
pub const CEPH: &str = "k8s-cluster/ceph";

/// Gives a Node Ceph's label, or takes it away. `node` is `None` for one that has only just joined.
pub fn for_ceph(name: &str, node: Option<&NodeView>, holds_ceph: bool) -> Option<Step> {
    let is_labelled = node.is_some_and(|node| !node.labels[CEPH].is_null());
    let change = format!("{CEPH}{}", if holds_ceph { "=true" } else { "-" });
    let arguments = ["label", "node", name, "--overwrite", &change];
    (is_labelled != holds_ceph)
        .then(|| Api::change_step(&format!("label {change}"), &arguments, ""))
}

/// A node that has just joined came with its taints, and needs only its labels.
pub fn steps(spec: &ClusterSpec, machine: &Machine) -> Vec<Step> {
    let node = machine.registered();
    let kubectl = |verb: &str, changes: Vec<String>| {
        let arguments = [verb, "node", &machine.name, "--overwrite"]
            .into_iter()
            .chain(changes.iter().map(String::as_str));
        let step = Api::change_step(
            &format!("{verb} {}", changes.join(" ")),
            &arguments.collect::<Vec<_>>(),
            "",
        );
        (!changes.is_empty()).then_some(step)
    };
    let taints = node
        .map(|node| taint_changes(spec, machine, node))
        .unwrap_or_default();
    [
        kubectl("label", label_changes(machine, node)),
        kubectl("taint", taints),
    ]
    .into_iter()
    .flatten()
    .collect()
}

fn label_changes(machine: &Machine, node: Option<&NodeView>) -> Vec<String> {
    let present = |key: &str| node.and_then(|node| node.labels[key].as_str());
    let wanted = &machine.wanted.labels;
    let set = wanted
        .iter()
        .filter(|(key, value)| present(key) != Some(value))
        .map(|(key, value)| format!("{key}={value}"));
    let dropped = machine
        .recorded
        .labels
        .keys()
        .filter(|key| !wanted.contains_key(key) && present(key).is_some());
    set.chain(dropped.map(|key| format!("{key}-"))).collect()
}

fn taint_changes(spec: &ClusterSpec, machine: &Machine, node: &NodeView) -> Vec<String> {
    let present = |taint: &Taint| {
        let found = node
            .taints
            .iter()
            .find(|old| old["key"] == *taint.key && old["effect"] == taint.effect)?;
        Some(found["value"].as_str().unwrap_or_default())
    };
    let mut wanted = machine.wanted.taints.clone();
    let mut unwanted = machine.recorded.taints.clone();
    if machine.is_master() {
        match spec.settings.single_node {
            _ if machine.is_also_worker => unwanted.push(master_taint()),
            Some(true) => unwanted.push(master_taint()),
            Some(false) => wanted.push(master_taint()),
            None => {}
        }
    }
    unwanted.retain(|old| present(old).is_some() && wanted.iter().all(|new| !new.replaces(old)));
    let set = wanted
        .iter()
        .filter(|taint| present(taint) != Some(&taint.value))
        .map(Taint::to_string);
    set.chain(
        unwanted
            .iter()
            .map(|taint| format!("{}:{}-", taint.key, taint.effect)),
    )
    .collect()
}

/// The taints to register with, so that no pod lands before they are there.
pub fn first_taints(spec: &ClusterSpec, machine: &Machine) -> Value {
    let mut taints = machine.wanted.taints.clone();
    if machine.is_master() && !machine.is_also_worker && spec.settings.single_node != Some(true) {
        taints.push(master_taint());
    }
    taints
        .iter()
        .map(|taint| json!({"key": taint.key, "value": taint.value, "effect": taint.effect}))
        .collect()
}

fn master_taint() -> Taint {
    format!("{CONTROL_PLANE}:NoSchedule")
        .parse()
        .expect("a valid taint")
}

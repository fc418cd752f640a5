//! A Node's labels and taints. Only those that this tool set are ever removed.

use crate::config::Taint;
use crate::kube::{Api, CONTROL_PLANE, NodeView};
use crate::node::Machine;
use crate::remote::Step;
use crate::spec::ClusterSpec;
use serde_json::{Value, json};

/// Marks the Nodes on which Ceph's daemons may run.
pub const CEPH: &str = "k8s-cluster/ceph";

pub fn has_ceph(node: &NodeView) -> bool {
    !node.labels[CEPH].is_null()
}

/// Gives a Node Ceph's label, or takes it away. `node` is `None` for one that has only just joined.
pub fn for_ceph(name: &str, node: Option<&NodeView>, holds_ceph: bool) -> Option<Step> {
    let change = format!("{CEPH}{}", if holds_ceph { "=true" } else { "-" });
    if node.is_some_and(has_ceph) == holds_ceph {
        return None;
    }
    step("label", name, &[change])
}

/// A node that has just joined came with its taints, and needs only its labels.
pub fn steps(spec: &ClusterSpec, machine: &Machine) -> Vec<Step> {
    let node = machine.registered();
    let taints = node
        .map(|node| taint_changes(spec, machine, node))
        .unwrap_or_default();
    [
        step("label", &machine.name, &label_changes(machine, node)),
        step("taint", &machine.name, &taints),
    ]
    .into_iter()
    .flatten()
    .collect()
}

fn step(verb: &str, name: &str, changes: &[String]) -> Option<Step> {
    if changes.is_empty() {
        return None;
    }
    let mut arguments = vec![verb, "node", name, "--overwrite"];
    arguments.extend(changes.iter().map(String::as_str));
    let title = format!("{verb} {}", changes.join(" "));
    Some(Api::change_step(&title, &arguments, ""))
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

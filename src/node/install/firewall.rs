//! The ports that a node needs, and whether its firewall has rules of ours. `peers.rs` adds and removes those.

use crate::node::{Facts, Machine};
use crate::spec::ClusterSpec;

/// The ports at which users reach this node. A firewall opens them to everyone.
/// On an adopted host there are none, since its owner has decided who may come.
pub fn public_ports(spec: &ClusterSpec, machine: &Machine) -> Vec<String> {
    if machine.is_adopted() {
        return Vec::new();
    }
    let mut ports = vec!["30000-32767/tcp".to_owned(), "30000-32767/udp".to_owned()];
    if machine.is_master() {
        ports.push(format!("{}/tcp", spec.api_port()));
    }
    ports
}

/// The ports at which other nodes and users reach this node.
pub fn ports(spec: &ClusterSpec, machine: &Machine) -> Vec<String> {
    let mut ports = vec!["10250/tcp".to_owned(), "10256/tcp".to_owned()];
    ports.extend(public_ports(spec, machine));
    if machine.is_master() && spec.endpoint.is_some() {
        ports.push("2379-2380/tcp".into());
    }
    ports.extend(spec.network().ports.iter().map(|port| port.to_string()));
    ports
}

/// Whether the host has a list of rules that this tool gave its firewall, in this release or an earlier one.
pub fn has_our_rules(facts: &Facts) -> bool {
    let mut state = facts.found.text("flags").split(' ');
    state.any(|name| name.starts_with("firewall"))
}

//! The steps that point one node at the cluster's endpoint.

use super::certificates;
use crate::config::Endpoint;
use crate::kube::Api;
use crate::kube::endpoint::server_in;
use crate::node::{Facts, Machine, Marker, paths};
use crate::remote::{Results, Service, Step, script};
use serde_json::Value;

/// The annotation in which a node says which endpoint it has followed. Its host may be out of this tool's reach.
pub const FOLLOWED: &str = "k8s-cluster/endpoint";

/// Whether the node's kubeconfigs lead to `server`. A master's kubelet may also use its own API server.
pub fn is_in_use(facts: &Facts, server: &Endpoint) -> bool {
    let is_right = |own: &Endpoint| own == server || Some(own) == facts.live.api_server.as_ref();
    let admin = facts.file(paths::ADMIN).and_then(server_in);
    facts.live.kubelet_server.as_ref().is_none_or(is_right)
        && admin.is_none_or(|own| own == *server)
}

/// Returns `trouble` unless `server` leads this node to its own cluster, and else the `addresses` of its name.
pub fn try_out(server: &Endpoint, seconds: u64) -> Step {
    Step::reads("try the endpoint", script!("node/kubeadm/try-endpoint"))
        .text("SERVER", server)
        .text("PATIENCE", seconds)
        .within(seconds + 30)
}

/// Adds the endpoint to the names of a master's API server. `found` holds its certificates, and `config` is the cluster's.
pub fn certify(
    machine: &Machine,
    config: &Value,
    found: &Results,
    server: &Endpoint,
) -> Option<Step> {
    let mut names = certificates::names(found, "pki/apiserver.crt");
    let name = &server.0.name;
    if names.contains(name) {
        return None;
    }
    names.push(name.clone());
    let mut config = config.clone();
    config["apiServer"]["certSANs"] = names.into();
    let step = Step::changes(
        format!("add {name} to its certificate"),
        script!("node/kubeadm/certify"),
    );
    Some(certificates::making(step, &machine.name, machine.address, config).text("NAME", name))
}

pub fn follow(machine: &Machine, server: &Endpoint) -> Option<Step> {
    let facts = &machine.facts;
    if is_in_use(facts, server) && !facts.has_marker(Marker::Restart(Service::Kubelet)) {
        return None;
    }
    let step = Step::changes(
        format!("follow the endpoint to {server}"),
        script!("node/kubeadm/follow-endpoint"),
    )
    .text("SERVER", server)
    .text("NODE_NAME", &machine.name)
    .text("ANNOTATION", FOLLOWED);
    Some(step.involving_services())
}

/// For a node that has nothing to follow, as when a change was undone. `up` may still be waiting for its word.
pub fn note_followed(machine: &Machine, server: &Endpoint) -> Step {
    let server = server.to_string();
    let step = Api::annotate_step(
        "note which endpoint it uses",
        &machine.name,
        FOLLOWED,
        &server,
    );
    step.text("IDENTITY", "kubelet").housekeeping()
}

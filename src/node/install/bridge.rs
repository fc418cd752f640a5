//! The network without images: a bridge on each node, and a route to every other node's pod range.

use crate::config::pattern;
use crate::node::paths::{self, HEADER};
use crate::node::{Facts, Machine, Marker};
use crate::remote::{FileChange, Service, Step, script};
use crate::spec::{ClusterSpec, KubeadmAddon};
use serde_json::json;
use std::net::Ipv4Addr;

const SERVICE: Option<Service> = Some(Service::Routes);

/// Where a node's pods are: their range, and the node's address.
#[derive(Clone, Debug, PartialEq)]
pub struct PodRoute {
    pub node: String,
    pub range: String,
    pub address: Ipv4Addr,
}

/// Writing the plugin's file is what makes the node Ready. It comes after `prepare`.
pub fn plugin(machine: &Machine, range: &str) -> Option<Step> {
    let ipam = json!({"type": "host-local", "ranges": [[{"subnet": range}]]});
    let mut bridge = json!({"type": "bridge", "bridge": "cni0", "isDefaultGateway": true, "hairpinMode": true, "ipam": ipam});
    if let Some(mtu) = machine.link().and_then(|own| own.mtu) {
        bridge["mtu"] = mtu.into();
    }
    let portmap = json!({"type": "portmap", "capabilities": {"portMappings": true}});
    let config =
        json!({"cniVersion": "1.0.0", "name": "k8s-cluster", "plugins": [bridge, portmap]});
    let file = file(machine, paths::BRIDGE, format!("{config:#}"), None);
    if machine.is_member() && stale_range(&machine.facts, range).is_some() {
        let name = format!("move the bridge and its pods to {range}");
        return Some(
            Step::changes(name, script!("node/install/replace-bridge")).files(Vec::from_iter(file)),
        );
    }
    Some(
        Step::changes("let pods use the bridge", script!("session/write-files")).files(vec![file?]),
    )
}

/// The range of the bridge in the kernel, or else in its file, if that is not the node's `range`.
pub fn stale_range(facts: &Facts, range: &str) -> Option<String> {
    let on_bridge = facts
        .internal_addresses
        .iter()
        .filter(|own| own.interface == "cni0");
    let mut ranges = Vec::from_iter(on_bridge.map(|own| own.network.trunc().to_string()));
    ranges.extend(range_in_file(facts).map(String::from));
    ranges.into_iter().find(|own| own != range)
}

fn range_in_file(facts: &Facts) -> Option<&str> {
    facts.in_file(paths::BRIDGE, pattern!(r#""subnet": "([^"]+)""#))
}

/// The pod range that an earlier run gave a member's bridge.
pub fn configured_range(machine: &Machine) -> Option<&str> {
    if !machine.is_member() {
        return None;
    }
    range_in_file(&machine.facts)
}

/// All that needs no pod range. On a new node it ends once kube-proxy works.
pub fn prepare(spec: &ClusterSpec, machine: &Machine) -> Option<Step> {
    let facts = &machine.facts;
    let unit = format!(
        "{HEADER}[Unit]
Description=Routes to the pods on the cluster's other nodes
Wants=network-online.target
After=network-online.target
StartLimitIntervalSec=0

[Service]
ExecStartPre=/bin/bash {script} {pods}
ExecStart=/bin/bash {script} {pods} watch
Restart=always
RestartSec=2

[Install]
WantedBy=multi-user.target",
        script = paths::ROUTES_SCRIPT,
        pods = spec.pod_cidr
    );
    let files = [
        file(
            machine,
            paths::ROUTES_SCRIPT,
            script!("node/install/routes").to_owned(),
            SERVICE,
        ),
        file(machine, paths::ROUTES_UNIT, unit, SERVICE),
    ];
    let files: Vec<FileChange> = files.into_iter().flatten().collect();
    let is_applied = facts.unit(Service::Routes).is_running
        && !facts.live.lacks_bridge_rules
        && !facts.has_marker(Marker::Restart(Service::Routes));
    let step = Step::changes("set up the pod bridge", script!("node/install/bridge"))
        .flag("HAS_CURRENT_TABLE", false);
    let is_new = !machine.is_member() || facts.file(paths::BRIDGE).is_none();
    let mut awaited = String::new();
    if is_new && spec.has_addon(KubeadmAddon::KubeProxy) {
        awaited = spec.service_cidr.first_host().to_string();
    }
    let step = step.text("AWAITED_SERVICE", awaited);
    (is_new || !files.is_empty() || !is_applied).then(|| step.files(files))
}

/// A host that joins anew is wiped first, so what the probe saw there is gone.
fn file(
    machine: &Machine,
    path: &str,
    text: String,
    service: Option<Service>,
) -> Option<FileChange> {
    if machine.is_member() {
        machine.facts.change(path, Some(text), service)
    } else {
        Some(FileChange::create(path, &text, service))
    }
}

/// `facts` is `None` for a node that joined in this run, and so has no routes yet.
pub fn routes(facts: Option<&Facts>, node: &str, routes: &[PodRoute]) -> Option<Step> {
    let mut others = routes.iter().filter(|route| route.node != node);
    let table = HEADER.to_owned()
        + &others
            .clone()
            .map(|route| format!("{} {}\n", route.range, route.address))
            .collect::<String>();
    let file = match facts {
        Some(facts) => facts.change(paths::ROUTES, Some(table), SERVICE),
        None => Some(FileChange::create(paths::ROUTES, &table, SERVICE)),
    };
    let is_pending = facts.is_some_and(|facts| {
        let is_in_kernel = |route: &PodRoute| {
            facts
                .live
                .pod_routes
                .contains(&(route.range.clone(), route.address))
        };
        facts.has_marker(Marker::Restart(Service::Routes)) || !others.all(is_in_kernel)
    });
    let step = Step::changes(
        "route to the other nodes' pods",
        script!("node/install/bridge"),
    )
    .flag("HAS_CURRENT_TABLE", true)
    .text("AWAITED_SERVICE", "");
    (file.is_some() || is_pending).then(|| step.files(file.into_iter().collect()))
}

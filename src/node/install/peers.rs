//! The peers service, which keeps a host's firewall, its keepalived and its balancer told of the other nodes.
//!
//! It follows the Nodes by itself, so a join, a move or a removal needs no visit to the other hosts.

use super::{balancer, firewall, vip};
use crate::kube::{Api, NodeView, text};
use crate::node::paths::{self, HEADER};
use crate::node::{Facts, Machine, Marker, SurveyedHost, machine::Membership};
use crate::remote::{Service, Step, script};
use crate::spec::ClusterSpec;
use std::net::Ipv4Addr;

const SERVICE: Service = Service::Peers;

/// The annotation with a Node's further addresses, from which its packets may come too, as on a storage network.
const OTHER_ADDRESSES: &str = "k8s-cluster/other-addresses";
/// The annotation, on a master's Node, with the addresses of a master that needs etcd before it has a Node.
pub const JOINING_MASTER: &str = "k8s-cluster/joining-master";

/// A node as the run knows it. The service starts from these, and keeps them until it has listed the Nodes.
pub struct Peer {
    name: String,
    is_master: bool,
    is_member: bool,
    address: Ipv4Addr,
    /// That and any further ones, separated by commas.
    addresses: String,
}

impl Peer {
    /// A master of which nothing else is known.
    pub fn master_at(address: Ipv4Addr) -> Peer {
        Peer {
            name: address.to_string(),
            is_master: true,
            is_member: true,
            address,
            addresses: address.to_string(),
        }
    }
}

/// The run's own hosts, and the cluster's other nodes.
pub fn known(spec: &ClusterSpec, hosts: &[SurveyedHost], nodes: &[NodeView]) -> Vec<Peer> {
    let mut peers = Vec::new();
    for SurveyedHost { machine, .. } in hosts {
        peers.push(Peer {
            name: machine.name.to_string(),
            is_master: machine.is_master(),
            is_member: machine.is_member(),
            address: machine.address,
            addresses: addresses(spec, machine),
        });
    }
    for node in nodes {
        if let Some(address) = node.address
            && !peers.iter().any(|peer| peer.name == node.name)
        {
            peers.push(Peer {
                name: node.name.clone(),
                is_master: node.master,
                is_member: true,
                address,
                addresses: joined(address, &text(&node.annotations[OTHER_ADDRESSES])),
            });
        }
    }
    peers
}

pub fn is_needed(spec: &ClusterSpec, machine: &Machine) -> bool {
    let has_vip = machine.is_master() && spec.settings.vip().is_some();
    (machine.facts.firewall.is_some() || has_vip || spec.has_balancers())
        && !machine.is_managed_elsewhere()
}

/// Opens the firewall, and starts the balancer and the service. `None` if the host has all that it needs.
pub fn keep(spec: &ClusterSpec, machine: &Machine, known: &[Peer]) -> Option<Step> {
    if !is_needed(spec, machine) {
        return None;
    }
    let facts = &machine.facts;
    let firewall = facts.firewall.map_or("", |firewall| firewall.name());
    let ports = firewall::public_ports(spec, machine);
    let interface = machine.link().map_or("", |link| &link.interface);
    let vrrp_source = match spec.settings.vip().and_then(|vip| vip::link(machine, vip)) {
        Some(link) if machine.is_master() => link.network.to_string(),
        _ => String::new(),
    };
    let mut api_port = String::new();
    let mut own_api = String::new();
    if spec.has_balancers() {
        api_port = spec.api_port().to_string();
    }
    if spec.has_balancers() && machine.is_master() {
        own_api = machine.address.to_string();
    }
    // The comment makes the unit differ, and so this step run, when the fixed rules must change.
    let unit = format!(
        "{HEADER}# A firewall is also opened for {pods}, and on {interface} for {ports}.
[Unit]
Description=Tells the firewall, keepalived and the balancer of Kubernetes' other nodes
After=firewalld.service ufw.service
StartLimitIntervalSec=0

[Service]
Environment=NODE_NAME={name} FIREWALL={firewall} VRRP_SOURCE={vrrp_source} STATE=/var/lib/k8s-cluster
Environment=API_PORT={api_port} OWN_API={own_api}
ExecStart=/bin/bash {script}
RuntimeDirectory=k8s-cluster-peers
KillMode=mixed
Restart=always
RestartSec=5

[Install]
WantedBy=multi-user.target",
        pods = spec.pod_cidr,
        ports = ports.join(" "),
        name = machine.name,
        script = paths::PEERS_SCRIPT,
    );
    let program = [
        HEADER,
        script!("node/install/firewall"),
        script!("node/install/peers"),
        script!("node/install/follow-nodes"),
    ];
    let files = [
        facts.change(paths::PEERS_UNIT, Some(unit), Some(SERVICE)),
        facts.change(paths::PEERS_SCRIPT, Some(program.concat()), Some(SERVICE)),
    ];
    let mut files = Vec::from_iter(files.into_iter().flatten());
    let state = facts.unit(SERVICE);
    let mut is_in_force =
        state.is_enabled && state.is_running && !facts.has_marker(Marker::Restart(SERVICE));
    let all_masters = Vec::from_iter(known.iter().filter(|peer| peer.is_master));
    if spec.has_balancers() {
        files.extend(balancer::unit(facts));
        let is_known =
            |master: &&Peer| !master.is_member || balancer::leads_to(facts, master.address);
        is_in_force &= balancer::is_running(facts) && all_masters.iter().all(is_known);
    }
    if files.is_empty() && is_in_force && machine.is_member() {
        return None;
    }

    // A host that is about to join will find the run's masters there before it. The first master finds nobody.
    let is_joining = !machine.is_member() && !machine.is_lead();
    let mut others = Vec::from_iter(known);
    others.retain(|peer| peer.name != *machine.name);
    others.retain(|peer| peer.is_member || (peer.is_master && is_joining));
    let nodes = Vec::from_iter(others.iter().map(|peer| peer.addresses.as_str()));
    others.retain(|peer| peer.is_master && (machine.is_member() || is_joining));
    let masters = Vec::from_iter(others.iter().map(|peer| peer.addresses.as_str()));

    let name = match facts.firewall {
        Some(_) if spec.has_balancers() => {
            format!("open ports in {firewall} and start its balancer")
        }
        Some(_) => format!("open ports in {firewall}"),
        None if spec.has_balancers() => "start its balancer".to_owned(),
        None => "follow the other masters".to_owned(),
    };
    let step = with_rules(
        Step::changes(name, script!("node/install/start-peers")),
        facts,
    );
    Some(
        step.using(script!("node/install/peers"))
            .text("FIREWALL", firewall)
            .text("VRRP_SOURCE", vrrp_source)
            .text("INTERFACE", interface)
            .text("POD_CIDR", spec.pod_cidr)
            .list("PORTS", ports)
            .text("NODES", nodes.join(","))
            .text("MASTERS", masters.join(","))
            .text("API_PORT", api_port)
            .text("OWN_API", own_api)
            .list(
                "API_SERVERS",
                all_masters.iter().map(|master| master.address),
            )
            .flag("IS_FOREIGN", machine.membership == Membership::Foreign)
            .flag("SELINUX", facts.is_selinux_enforcing)
            .files(files),
    )
}

/// Removes the service and our firewall rules. `None` if the host has neither.
pub fn remove(facts: &Facts) -> Option<Step> {
    let name = if firewall::has_our_rules(facts) {
        "close its ports"
    } else if facts.file(paths::PEERS_UNIT).is_some() {
        "stop following the other nodes"
    } else {
        return None;
    };
    let step = Step::changes(name, script!("node/install/remove-peers"));
    Some(with_rules(step, facts))
}

/// ufw takes a good part of a second for each node.
fn with_rules(step: Step, facts: &Facts) -> Step {
    step.using(script!("node/install/firewall"))
        .using(script!("node/install/fixed-rules"))
        .flag("HAS_VIP", vip::is_ours(facts))
        .within(900)
}

/// For a host that has joined by token, whose service had no nodes to start from.
pub fn await_list() -> Step {
    Step::reads(
        "let the other nodes in",
        script!("node/install/await-peers"),
    )
    .within(300)
}

/// All of a host's addresses, separated by commas.
pub fn addresses(spec: &ClusterSpec, machine: &Machine) -> String {
    let others = other_addresses(spec, &machine.facts, Some(machine.address));
    joined(machine.address, &others)
}

fn joined(main: Ipv4Addr, others: &str) -> String {
    format!("{main},{others}").trim_end_matches(',').to_owned()
}

fn other_addresses(spec: &ClusterSpec, facts: &Facts, main: Option<Ipv4Addr>) -> String {
    let all = facts.addresses.iter().filter(|own| !own.is_for_guests());
    let all = all.map(|own| own.network.addr());
    let others = all.filter(|own| Some(*own) != main && !spec.is_vip(*own));
    Vec::from_iter(others.map(|own| own.to_string())).join(",")
}

/// Gives a Node its host's further addresses, unless it has them. `node` is `None` for one that is new.
pub fn publish_addresses(
    spec: &ClusterSpec,
    facts: &Facts,
    name: &str,
    address: Option<Ipv4Addr>,
    node: Option<&NodeView>,
) -> Option<Step> {
    let others = other_addresses(spec, facts, address);
    let published = node.map(|node| text(&node.annotations[OTHER_ADDRESSES]));
    if published.unwrap_or_default() == others {
        return None;
    }
    let step = "tell the other nodes its addresses";
    Some(Api::annotate_step(step, name, OTHER_ADDRESSES, &others))
}

/// Says on a master's Node which addresses a coming master has. With none, it takes that back.
pub fn announce_master(node: &str, addresses: &str) -> Step {
    Api::annotate_step("annotate its Node", node, JOINING_MASTER, addresses)
}

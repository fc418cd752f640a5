//! The ports that a node needs, and opening them in ufw or firewalld.

use crate::node::facts::Firewall;
use crate::node::paths::{self, HEADER};
use crate::node::{Facts, Machine};
use crate::remote::{Step, script};
use crate::spec::ClusterSpec;
use std::net::Ipv4Addr;

pub fn node_ports(spec: &ClusterSpec, machine: &Machine) -> Option<Step> {
    let ports = ports(spec, machine);
    let step = open_ports(
        spec,
        &machine.facts,
        Some(machine.address),
        &ports,
        paths::FIREWALL,
    )?;
    Some(step.flag("VRRP", machine.is_master() && spec.settings.vip.is_some()))
}

/// MetalLB's speakers tell each other on this port which nodes are alive.
pub fn load_balancer_ports(
    spec: &ClusterSpec,
    facts: &Facts,
    address: Option<Ipv4Addr>,
) -> Option<Step> {
    spec.load_balancer?;
    let ports = ["7946/tcp", "7946/udp"].map(Into::into);
    let step = open_ports(spec, facts, address, &ports, paths::LOAD_BALANCER_FIREWALL)?;
    Some(step.named("open ports for the load balancer"))
}

/// The ports at which other nodes and users reach this node.
pub fn ports(spec: &ClusterSpec, machine: &Machine) -> Vec<String> {
    let mut ports: Vec<String> = [
        "10250/tcp",
        "10256/tcp",
        "30000-32767/tcp",
        "30000-32767/udp",
    ]
    .map(Into::into)
    .into();
    if machine.is_master() {
        ports.push(format!("{}/tcp", spec.api_port()));
    }
    if machine.is_master() && spec.endpoint().is_some() {
        ports.push("2379-2380/tcp".into());
    }
    ports.extend(spec.network().ports.iter().map(|port| port.to_string()));
    ports
}

/// What was opened is noted in the file `record`, so that a rule which the user removes stays removed.
pub fn open_ports(
    spec: &ClusterSpec,
    facts: &Facts,
    node_address: Option<Ipv4Addr>,
    ports: &[String],
    record: &str,
) -> Option<Step> {
    let firewall = facts.firewall?.name();
    let link = facts
        .addresses
        .iter()
        .find(|own| Some(own.network.addr()) == node_address);
    let interface = link.map_or("", |link| &link.interface);
    let mut opened = format!(
        "{HEADER}{firewall}: {} and all traffic of {}",
        ports.join(" "),
        spec.pod_cidr
    );
    if facts.firewall == Some(Firewall::Firewalld) {
        opened += &format!(", in the zone of {interface}");
    }
    let record = facts.change(record, Some(opened), None)?;
    let step = Step::changes(
        format!("open ports in {firewall}"),
        script!("node/install/firewall"),
    )
    .text("INTERFACE", interface)
    .text("FIREWALL", firewall);
    Some(
        step.flag("VRRP", false)
            .text("POD_CIDR", spec.pod_cidr)
            .list("PORTS", ports)
            .files(vec![record]),
    )
}

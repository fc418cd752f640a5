//! Choosing each node's address. On a host with several NICs the default route is often the wrong guide.

use super::{Address, kubelet_flags};
use crate::config::{HostSpec, Settings, pattern};
use crate::node::Facts;
use std::collections::HashMap;
use std::net::Ipv4Addr;

/// What VirtualBox and QEMU give every guest behind their NAT, so it is suspect even on a lone host.
pub const GUEST_NAT: Ipv4Addr = Ipv4Addr::new(10, 0, 2, 15);

impl Address {
    /// Whether it is on a bridge for the host's own containers or VMs. Other machines may have the same address.
    pub fn is_for_guests(&self) -> bool {
        pattern!("^(docker|br-|virbr|podman|lxdbr)").is_match(&self.interface)
    }
}

pub struct Candidate<'a> {
    pub spec: &'a HostSpec,
    pub facts: &'a Facts,
    pub is_lead: bool,
    /// Where the ssh connection arrived.
    pub ssh_address: Option<Ipv4Addr>,
    /// The address of a member, which keeps it.
    pub joined_at: Option<Ipv4Addr>,
}

/// An address, or the reason for none, for each host. A master comes first; without one, `api_address` is its address.
pub fn choose(
    hosts: &[Candidate],
    api_address: Option<Ipv4Addr>,
    settings: &Settings,
) -> Vec<Result<Ipv4Addr, String>> {
    let mut holders: HashMap<Ipv4Addr, usize> = HashMap::new();
    for address in hosts.iter().flat_map(|host| &host.facts.addresses) {
        *holders.entry(address.network.addr()).or_default() += 1;
    }
    let is_own =
        |address: &Address| holders[&address.network.addr()] == 1 && !address.is_for_guests();
    let workers = hosts
        .iter()
        .filter(|host| !host.is_lead)
        .flat_map(|host| &host.facts.addresses);
    let workers: Vec<Ipv4Addr> = workers
        .filter(|address| is_own(address))
        .map(|address| address.network.addr())
        .collect();
    let mut master = api_address;
    let mut chosen = Vec::new();
    for host in hosts {
        let peers = if host.is_lead {
            &workers[..]
        } else {
            master.as_slice()
        };
        let address = choose_one(host, settings, peers, &is_own);
        if host.is_lead {
            master = address.clone().ok().or(master);
        }
        chosen.push(address);
    }
    chosen
}

/// `peers` are the addresses to be reached: the workers' for the master, and the master's for a worker.
fn choose_one(
    host: &Candidate,
    settings: &Settings,
    peers: &[Ipv4Addr],
    is_own: &dyn Fn(&Address) -> bool,
) -> Result<Ipv4Addr, String> {
    let facts = host.facts;
    if let Some(address) = host.joined_at {
        return Ok(address);
    }
    let allowed = |address: &&Address| match host.spec.node_address {
        Some(wanted) => address.network.addr() == wanted,
        None => {
            Some(address.network.addr()) != settings.vip()
                && settings
                    .node_network
                    .is_none_or(|range| range.0.contains(&address.network.addr()))
                && settings
                    .node_interface
                    .as_ref()
                    .is_none_or(|name| **name == address.interface)
        }
    };
    let towards_peer = peers.first().and_then(|peer| {
        facts
            .routes
            .iter()
            .rev()
            .filter(|route| route.to.contains(peer))
            .max_by_key(|route| route.to.prefix_len())
    });
    let default_route = facts.routes.iter().find(|route| route.to.prefix_len() == 0);
    let merit = |address: &&Address| {
        let ip = address.network.addr();
        (
            // The kubelet would register this one whatever was chosen.
            kubelet_flags::hosts_own_address(facts) == Some(ip),
            is_own(address),
            peers
                .iter()
                .filter(|peer| address.network.contains(*peer))
                .count(),
            ip != GUEST_NAT,
            towards_peer.is_some_and(|route| {
                route.to.prefix_len() > 0 && route.interface == address.interface
            }),
            host.ssh_address == Some(ip),
            default_route.is_some_and(|route| route.interface == address.interface),
        )
    };
    facts
        .addresses
        .iter()
        .rev()
        .filter(allowed)
        .max_by_key(merit)
        .map(|address| address.network.addr())
        .ok_or_else(|| {
            let wanted = match (
                host.spec.node_address,
                &settings.node_network,
                &settings.node_interface,
            ) {
                (Some(address), _, _) => format!("address {address}"),
                (_, Some(range), _) => format!("address in {range}"),
                (_, _, Some(name)) => format!("IPv4 address on {name}"),
                _ => "IPv4 address".to_owned(),
            };
            let has: Vec<String> = facts
                .addresses
                .iter()
                .map(|has| format!("{} on {}", has.network, has.interface))
                .collect();
            format!(
                "it has no {wanted} (it has: {})",
                if has.is_empty() {
                    "none".into()
                } else {
                    has.join(", ")
                }
            )
        })
}

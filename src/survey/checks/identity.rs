//! Checks that each host is a machine of its own, with a name and an address of its own.

use super::finding::Findings;
use super::scope::Purpose;
use crate::config::{Check, NodeName};
use crate::node::facts::SystemId;
use crate::node::{Machine, paths};
use std::collections::HashMap;
use std::net::Ipv4Addr;

const RENAME: &str =
    "give each its own hostname (hostnamectl set-hostname), or a node-name in the cluster file";

/// Something that should belong to one host alone.
#[derive(PartialEq, Eq, Hash)]
enum Unique<'a> {
    System(&'a SystemId),
    Name(&'a NodeName),
    Address(Ipv4Addr),
    MachineId(&'a str),
}

fn uniques(machine: &Machine) -> [Unique<'_>; 4] {
    [
        Unique::System(&machine.facts.system),
        Unique::Name(&machine.name),
        Unique::Address(machine.address),
        Unique::MachineId(machine.facts.file(paths::MACHINE_ID).unwrap_or_default()),
    ]
}

/// The hosts that hold each such thing.
pub struct Duplicates<'a>(HashMap<Unique<'a>, Vec<&'a Machine>>);

impl<'a> Duplicates<'a> {
    pub fn of(machines: &[&'a Machine]) -> Duplicates<'a> {
        let mut holders: HashMap<_, Vec<_>> = HashMap::new();
        for machine in machines {
            for unique in uniques(machine) {
                holders.entry(unique).or_default().push(*machine);
            }
        }
        Duplicates(holders)
    }

    /// Reports only the first thing that the host shares, since the rest often follows from it.
    pub fn check(&self, findings: &mut Findings<'a>) {
        let machine = findings.machine;
        let shared = uniques(machine).into_iter().find_map(|unique| {
            let other = self.0[&unique]
                .iter()
                .find(|other| !std::ptr::eq(**other, machine))?;
            Some((
                unique,
                format!("{} and {}", machine.spec.label(), other.spec.label()),
            ))
        });
        let Some((unique, both)) = shared else {
            return;
        };
        match unique {
            Unique::System(_) => {
                findings.refuse(
                    Check::Identity,
                    format!("{both} are the same machine"),
                    "list it once",
                );
            }
            // A member has its name and address already. The newcomer is refused.
            _ if machine.is_member() => {}
            Unique::Name(name) => {
                findings.refuse(
                    Check::Identity,
                    format!("{both} would both be the node {name}"),
                    RENAME,
                );
            }
            Unique::Address(address) => findings.refuse(
                Check::Identity,
                format!("{both} would both use the address {address}"),
                "give each an address that the others can reach, and name it with --node-network",
            ),
            Unique::MachineId("") => {}
            Unique::MachineId(_) => findings.warn(
                Check::Identity,
                format!("{both} share a machine id, as clones do"),
                "empty /etc/machine-id and reboot, or DHCP may give both one address",
            ),
        }
    }
}

/// What needs no look at the cluster's Node of the host's name. `live::identities` does the rest.
pub fn own_place(purpose: Purpose, findings: &mut Findings) {
    let machine = findings.machine;
    let name = &machine.name;
    if !machine.is_master()
        && !machine.is_member()
        && machine.node.as_ref().is_some_and(|node| node.master)
    {
        findings.refuse(
            Check::Identity,
            format!("the cluster has a master named {name}"),
            format!("{RENAME}; if that master is gone for good, use remove-node"),
        );
    }
    if let (Purpose::Join(_), Some(old)) = (purpose, machine.former_address()) {
        let host = machine.spec.as_argument();
        let new = machine.address;
        findings.refuse(
            Check::Identity,
            format!("it is set up as the node {name} at {old}, which is not its address, so it has moved or is a copy"),
            format!("`k8s-cluster setup-workers --master MASTER {new}` can tell, and follows a move; a copy needs `k8s-cluster reset {host}`"),
        );
    }
}

//! Turning probed hosts into nodes: whose each one is, and its name and address.

use super::checks::{Finding, Purpose};
use crate::artifacts::backup::Manifest;
use crate::config::{Check, NodeName};
use crate::kube::{ClusterId, ClusterState};
use crate::node::facts::addresses::{self, Candidate};
use crate::node::machine::Membership;
use crate::node::{Facts, Machine, Marker, Role, SurveyedHost};
use crate::remote::Host;
use crate::spec::ClusterSpec;
use std::net::Ipv4Addr;
use std::sync::Arc;

pub struct Probed {
    pub host: Arc<Host>,
    pub role: Role,
    pub facts: Facts,
}

/// The cluster in which hosts are placed.
pub struct TargetCluster<'a> {
    pub purpose: Purpose<'a>,
    pub spec: &'a ClusterSpec,
    pub id: ClusterId,
    pub state: Option<&'a ClusterState>,
}

/// A host that can have no name or no address is left out, and gets a finding.
pub fn place(
    probed: Vec<Probed>,
    target: &TargetCluster,
    findings: &mut Vec<Finding>,
) -> Vec<SurveyedHost> {
    let addresses = choose_addresses(&probed, target);
    let mut nodes = Vec::new();
    for (probed, address) in probed.into_iter().zip(addresses) {
        let name = name(&probed, target);
        let label = &probed.host.label;
        if let Err(reason) = &name {
            let fix = "give it a valid hostname: hostnamectl set-hostname NAME";
            findings.push(Finding::refusal(label, Check::Identity, reason, fix));
        }
        if let Err(reason) = &address {
            findings.push(no_address(&probed, reason));
        }
        if let (Ok(name), Ok(address)) = (name, address) {
            let host = probed.host.clone();
            nodes.push(SurveyedHost::new(
                host,
                machine(probed, name, address, target),
            ));
        }
    }
    nodes
}

fn membership(facts: &Facts, target: &TargetCluster) -> Membership {
    if !facts.is_node() {
        Membership::Newcomer
    } else if !facts.cluster.is_same(&target.id) {
        Membership::Foreign
    } else if matches!(target.purpose, Purpose::Restore(_)) {
        // A restore builds even the cluster's own masters anew.
        Membership::Newcomer
    } else {
        Membership::Member
    }
}

fn name(probed: &Probed, target: &TargetCluster) -> Result<NodeName, String> {
    if membership(&probed.facts, target) == Membership::Member {
        Machine::node_name(&probed.host.spec, &probed.facts)
    } else {
        Machine::new_node_name(&probed.host.spec, &probed.facts)
    }
}

fn choose_addresses(probed: &[Probed], target: &TargetCluster) -> Vec<Result<Ipv4Addr, String>> {
    let joined_at = |probed: &Probed| {
        let facts = &probed.facts;
        if membership(facts, target) != Membership::Member {
            return None;
        }
        let registered = || target.state?.node(&name(probed, target).ok()?)?.address;
        let address = facts.pinned_address().or_else(registered)?;
        // A setup command follows a worker of its own to a new address. A master needs more, and is moved first.
        let may_move = probed.role == Role::Worker
            && facts.has_marker(Marker::NodeName)
            && !matches!(target.purpose, Purpose::Upgrade);
        if may_move && !facts.answers_at(address) {
            return None;
        }
        Some(address)
    };
    let candidates: Vec<Candidate> = probed
        .iter()
        .map(|probed| Candidate {
            spec: &probed.host.spec,
            facts: &probed.facts,
            is_lead: probed.role == Role::LeadMaster,
            ssh_address: probed
                .host
                .ssh_server_address()
                .and_then(|address| address.parse().ok()),
            joined_at: joined_at(probed),
        })
        .collect();
    let join_string = target.purpose.join_string();
    let api_address = join_string.and_then(|cluster| cluster.endpoint.name.parse().ok());
    addresses::choose(&candidates, api_address, &target.spec.settings)
}

fn no_address(probed: &Probed, reason: &str) -> Finding {
    let label = &probed.host.label;
    if !probed.facts.has_tool("ip") {
        let message = "it has no `ip` command to list its addresses";
        return Finding::refusal(label, Check::Address, message, "install iproute2");
    }
    let fix = "name a network that it is on with --node-network or --node-interface";
    Finding::refusal(label, Check::Address, reason, fix)
}

fn machine(
    probed: Probed,
    mut name: NodeName,
    mut address: Ipv4Addr,
    target: &TargetCluster,
) -> Machine {
    let Probed { host, role, facts } = probed;
    let mut is_declared = host.spec.is_declared;
    if let Purpose::Restore(backup) = target.purpose {
        // The backup says what the cluster is. A file may only add to that.
        is_declared = false;
        (name, address) = former_master(backup, &facts).unwrap_or((name, address));
    }
    let record = target.state.and_then(|state| state.record.as_ref());
    let recorded = record.and_then(|record| record.nodes.get(&*name));
    let recorded = recorded
        .map(|node| node.settings.clone())
        .unwrap_or_default();
    Machine {
        spec: host.spec.clone(),
        role,
        membership: membership(&facts, target),
        wanted: if is_declared {
            host.spec.node.clone()
        } else {
            host.spec.node.over(&recorded)
        },
        recorded,
        is_also_worker: false,
        node: target.state.and_then(|state| state.node(&name)).cloned(),
        ssh_hostname: host.ssh_hostname(),
        facts,
        name,
        address,
    }
}

/// A host at the address of one of the backup's masters is that master again.
fn former_master(backup: &Manifest, facts: &Facts) -> Option<(NodeName, Ipv4Addr)> {
    let (name, address) = backup
        .masters
        .iter()
        .find(|(_, address)| facts.has_address(**address))?;
    Some((name.clone(), *address))
}

//! Whether a host is the machine behind a Node. Everything that moves, drains, deletes or replaces a node asks here.
//!
//! A name proves nothing: a copy of a node's disk has its name and its credentials, and so has a machine that was
//! replaced. Their kubelets even overwrite the Node's status. So the machine in the cluster's record counts first.

use super::wait;
use crate::failure::{Failure, Kind, Result};
use crate::kube::{Api, ClusterState, Fingerprint, NodeView, Verdict};
use crate::node::Facts;
use crate::remote::{Host, Step, script};
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

const ANNOTATION: &str = "k8s-cluster/machine";
/// A kubelet puts its Node's status right every ten seconds.
const STATUS_PERIOD: Duration = Duration::from_secs(12);
/// A Node that is this much younger than the host's join was made anew, perhaps by another machine.
const TIME_TO_REGISTER: Duration = Duration::from_secs(300);

/// The last three hold what was seen, in words that follow the host's name.
#[derive(Debug, PartialEq)]
pub enum Identity {
    /// The node itself, at its old address or a new one.
    Same,
    /// The node's machine, or the one that has its place, since wiped or reinstalled.
    Wiped,
    /// It holds the node's credentials, but was set up at the node's address, which is not its own.
    Copy(String),
    /// It has only the name in common with the node, which it may once have been.
    Namesake(String),
    Unknown(String),
}

/// What a host says of itself.
pub struct Claim<'a> {
    pub facts: &'a Facts,
    /// It holds this cluster's credentials under the node's name.
    pub is_member: bool,
    /// The Node is about to be deleted, which is worth some seconds to rule out a rival.
    pub is_leaving: bool,
}

/// Who answers on the kubelet's port at an address.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Occupant {
    Node,
    AnotherNode,
    /// A machine that refuses the connection.
    SomeHost,
    Nobody,
    Unknown,
}

/// `master` looks at the node's old address, if the host does not have it.
pub fn of(
    master: &Arc<Host>,
    cluster: &ClusterState,
    node: &NodeView,
    claim: &Claim,
) -> Result<Identity> {
    let recorded = recorded_machine(cluster, node);
    let recorded = recorded.as_ref();
    let known = recorded.unwrap_or(&node.machine);
    let look = |address| occupant(master, &node.name, address, node.kubelet_port);
    let identity = judge(&node.name, known, recorded.is_some(), claim, look)?;
    if identity == Identity::Same
        && recorded.is_none()
        && node.ready
        && may_have_rival(node, claim)
        && let Some(rival) = watch_for_rival(master, node, claim.facts)?
    {
        return Ok(Identity::Unknown(format!(
            "reports as the node {}, and so does {rival}",
            node.name
        )));
    }
    // Someone may have joined another machine under this name, with kubeadm alone.
    if identity == Identity::Same
        && claim.is_leaving
        && let Some(address) = node
            .address
            .filter(|address| !claim.facts.answers_at(*address))
        && node.address != known.address
        && occupant(master, &node.name, address, node.kubelet_port)? == Occupant::Node
    {
        return Ok(Identity::Unknown(format!(
            "reports as the node {}, and so does {}",
            node.name, node.machine
        )));
    }
    Ok(identity)
}

/// The machine that was last known to be this node: by the cluster's record, or by the note of a `join`.
/// An entry from before the Node was made may be about its predecessor.
pub fn recorded_machine(cluster: &ClusterState, node: &NodeView) -> Option<Fingerprint> {
    let entry = cluster
        .record
        .as_ref()
        .and_then(|record| record.nodes.get(&node.name));
    let in_record = entry.and_then(|entry| entry.machine.clone());
    let in_record = in_record.filter(|machine| machine.since() >= node.machine.since());
    let noted = node.annotations[ANNOTATION]
        .as_str()
        .and_then(|json| serde_json::from_str(json).ok());
    noted
        .into_iter()
        .chain(in_record)
        .max_by_key(Fingerprint::since)
}

/// The step by which a node that has joined by token says which machine it is. It cannot write the cluster's record.
pub fn note_on_own_node(name: &str, machine: &Fingerprint) -> Step {
    let machine = serde_json::json!(machine).to_string();
    Api::annotate_step("note which machine it is", name, ANNOTATION, &machine)
        .text("IDENTITY", "kubelet")
}

/// `asker` must have admin credentials, and needs no API server.
pub fn occupant(asker: &Host, node: &str, address: Ipv4Addr, port: u64) -> Result<Occupant> {
    let step = Step::reads(
        "see who has the node's address",
        script!("cluster/who-answers"),
    )
    .text("NODE", node)
    .text("ADDRESS", address)
    .text("PORT", port);
    Ok(match asker.run(step)?.text("who") {
        "node" => Occupant::Node,
        "another" => Occupant::AnotherNode,
        "host" => Occupant::SomeHost,
        "nobody" => Occupant::Nobody,
        _ => Occupant::Unknown,
    })
}

fn judge(
    name: &str,
    known: &Fingerprint,
    is_recorded: bool,
    claim: &Claim,
    look: impl FnOnce(Ipv4Addr) -> Result<Occupant>,
) -> Result<Identity> {
    let Claim {
        facts, is_member, ..
    } = *claim;
    let itself = if is_member {
        Identity::Same
    } else {
        Identity::Wiped
    };
    let Some(address) = known.address else {
        if facts.fingerprint().is_same_machine(known) {
            return Ok(itself);
        }
        return Ok(Identity::Unknown(format!(
            "is named like the node {name}, which has no address and another machine id"
        )));
    };
    if facts.answers_at(address) || (is_member && has_joined_since(facts, known)) {
        return Ok(itself);
    }

    // Not `Unknown`, which lets `reset` wipe it: this may be a master whose etcd the others need.
    if facts.addresses.is_empty() {
        let message =
            format!("a host that shows no IPv4 address may or may not be the node {name}");
        return Err(Failure::refused(message).hint("see what this prints on it: ip -4 -j address"));
    }

    let own = facts.fingerprint();
    let other = |seen: String| {
        if !is_member {
            Identity::Namesake(format!(
                "has the name {name}, but the cluster's node of that name is a different machine: {seen}"
            ))
        } else if facts
            .pinned_address()
            .is_some_and(|pinned| facts.answers_at(pinned))
        {
            Identity::Namesake(format!(
                "was once the node {name}, which is now a different machine: {seen}"
            ))
        } else {
            Identity::Copy(format!("is a copy of the node {name}: {seen}"))
        }
    };
    let unknown = |seen: &str| {
        let has = facts.describe_addresses();
        Identity::Unknown(format!(
            "may or may not be the node {name}: it has {has} in place of {address}, and {seen}"
        ))
    };
    if !own.is_same_machine(known) {
        return Ok(other(format!(
            "the node is {known}, and this host is {own}"
        )));
    }

    // Hosts from one image share their machine id. Only a hardware UUID tells them apart.
    let has_same_hardware = own.has_hardware_of(known);
    // A copy's kubelet may have put its own ids into the Node.
    let is_well_known = is_recorded && own.machine_id == known.machine_id;
    Ok(match look(address)? {
        Occupant::Node => other(format!("the node still answers at {address}")),
        Occupant::Unknown => unknown("something answers there on the kubelet's port"),
        Occupant::SomeHost if !has_same_hardware => unknown("some machine still answers there"),
        _ if is_member && !is_well_known && !facts.hostname.eq_ignore_ascii_case(name) => {
            unknown(&format!("its hostname is {}", facts.hostname))
        }
        _ if !is_member && !has_same_hardware && !claim.is_leaving => {
            unknown("hosts from one image share their machine id")
        }
        _ => itself,
    })
}

/// A machine that joins by token under the name of a dead node takes that Node over.
fn has_joined_since(facts: &Facts, known: &Fingerprint) -> bool {
    let is_at_home = facts
        .pinned_address()
        .is_some_and(|pinned| facts.answers_at(pinned));
    is_at_home
        && facts
            .joined
            .zip(known.since())
            .is_some_and(|(joined, since)| joined > since)
}

fn may_have_rival(node: &NodeView, claim: &Claim) -> bool {
    let times = claim.facts.joined.zip(node.machine.since());
    let is_made_anew = times.is_some_and(|(joined, made)| made > joined + TIME_TO_REGISTER);
    // Without a fixed address, a copy's kubelet reports its own.
    is_made_anew || (claim.is_leaving && claim.facts.pinned_address().is_none())
}

/// Another machine that reports as this node. Two that do so take turns in its status.
fn watch_for_rival(
    master: &Arc<Host>,
    node: &NodeView,
    facts: &Facts,
) -> Result<Option<Fingerprint>> {
    let seen = wait::poll(STATUS_PERIOD, Duration::from_secs(1), || {
        let mut nodes = Api::of(master).nodes()?.into_iter();
        let now = nodes
            .find(|now| now.name == node.name)
            .map(|now| now.machine);
        Ok(match now {
            Some(now)
                if now
                    .address
                    .is_some_and(|address| !facts.answers_at(address))
                    && now.address != node.address =>
            {
                Verdict::Done(now)
            }
            _ => Verdict::NotYet(String::new()),
        })
    });
    match seen {
        Err(failure) if failure.kind == Kind::TimedOut && failure.step.is_none() => Ok(None),
        seen => seen.map(Some),
    }
}

impl Identity {
    /// For a host that is not the node's machine, or may not be: why, and what to do.
    /// `host` is the host as the user names it.
    pub fn refusal(&self, host: &str, node: &NodeView) -> Option<Failure> {
        let node = &node.name;
        let gone = format!(
            "if the node is gone for good, delete it with: k8s-cluster remove-node node/{node}"
        );
        let (seen, fix) = match self {
            Identity::Same | Identity::Wiped => return None,
            Identity::Copy(seen) => (
                seen,
                format!("wipe only the copy, with: k8s-cluster reset {host}"),
            ),
            Identity::Namesake(seen) => (
                seen,
                format!(
                    "give this host its own hostname (hostnamectl set-hostname), after `k8s-cluster reset {host}` if it was a node; or, {gone}"
                ),
            ),
            Identity::Unknown(seen) => (
                seen,
                format!("wipe only this host, with `k8s-cluster reset {host}`; and {gone}"),
            ),
        };
        Some(Failure::refused(format!("{host} {seen}")).hint(fix))
    }
}

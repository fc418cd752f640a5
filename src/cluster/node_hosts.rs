//! Finding a Node's host, and a host's Node, when only one of the two was named.

use super::connect::Cluster;
use super::identity::{self, Claim};
use crate::config::{HostAddress, HostSpec};
use crate::failure::{Failure, Result};
use crate::fleet::{self, Listed, Run};
use crate::kube::{ClusterState, NodeView};
use crate::node::facts::probe;
use crate::node::{Facts, Machine, Operation, unfinished};
use crate::remote::Host;
use std::net::UdpSocket;
use std::sync::Arc;

/// A node's host, and what came of reaching it.
pub type Visit<T> = (Arc<Host>, Result<T>);

/// Logs in to a node. Whoever answers must be that node, of this cluster. A failure is that of the first target tried.
pub fn reach(cluster: &Cluster, node: &NodeView) -> Visit<Facts> {
    let run = cluster.run;
    let mut first_failure = None;
    for target in targets(cluster, node) {
        let host = run
            .connected_host(&target)
            .unwrap_or_else(|| run.doubtful_host(target.clone()));
        match probe_as(cluster, &host, node) {
            Ok(facts) => {
                host.set_node_name(&node.name);
                return (host, Ok(facts));
            }
            Err(failure) => {
                first_failure.get_or_insert((target, failure));
            }
        }
    }
    let (target, failure) = first_failure.unwrap_or_else(|| {
        (
            HostSpec::labelled(&node.name),
            Failure::failed("it has no known address"),
        )
    });
    let host = run.doubtful_host(target);
    host.set_node_name(&node.name);
    (host, Err(failure))
}

/// Whether there is more than the node's own address to go by: a host that was named, or a recorded ssh target.
pub fn is_known(cluster: &Cluster, node: &NodeView) -> bool {
    let record = cluster.state.record.as_ref();
    let entry = record.and_then(|record| record.nodes.get(&node.name));
    let masters = cluster.run.masters().with_spares();
    let is_named =
        |target: &HostSpec| masters.contains(target) || cluster.run.config.hosts.contains(target);
    entry.is_some_and(|entry| entry.ssh.is_some()) || targets(cluster, node).iter().any(is_named)
}

/// Reaches these nodes at once, and gives each a row in the summary.
pub fn reach_all(
    cluster: &Cluster,
    nodes: &[&NodeView],
    limit: usize,
    listed: Listed,
) -> Vec<Visit<Facts>> {
    let visits = fleet::parallel_map(nodes, limit, |node| {
        let visit = reach(cluster, node);
        visit.0.rest();
        visit
    });
    let hosts: Vec<Arc<Host>> = visits.iter().map(|(host, _)| host.clone()).collect();
    cluster.run.list(&hosts, listed);
    visits
}

fn probe_as(cluster: &Cluster, host: &Host, node: &NodeView) -> Result<Facts> {
    let facts = probe::now(host)?;
    let has_its_name = Machine::node_name(&host.spec, &facts).is_ok_and(|name| *name == node.name);
    let is_leaving = unfinished::find(&facts, Operation::RemoveNode)
        .is_some_and(|removal| removal.is_about(&cluster.id));
    if !has_its_name || !(facts.cluster.is_same(&cluster.id) || is_leaving) {
        return Err(Failure::failed(format!(
            "the host at this address is not the cluster's node {} any more: it was wiped, renamed or replaced",
            node.name
        )));
    }
    require_machine(cluster, host, &facts, node)?;
    Ok(facts)
}

/// Refuses a host that has this node's name, and is not its machine.
pub fn require_machine(
    cluster: &Cluster,
    host: &Host,
    facts: &Facts,
    node: &NodeView,
) -> Result<()> {
    let is_member = facts.is_node() && facts.cluster.is_same(&cluster.id);
    let claim = Claim {
        facts,
        is_member,
        is_leaving: false,
    };
    let identity = identity::of(&cluster.master, &cluster.state, node, &claim)?;
    match identity.refusal(&host.spec.as_argument(), node) {
        Some(refusal) => Err(refusal),
        None => Ok(()),
    }
}

/// In order: the host that the user or the file describes for it; the recorded ssh target, which may be another
/// operator's alias; the node's bare name, if the user gave that; the node's own address.
fn targets(cluster: &Cluster, node: &NodeView) -> Vec<HostSpec> {
    let record = cluster.state.record.as_ref();
    let entry = record
        .and_then(|record| record.nodes.get(&node.name))
        .cloned()
        .unwrap_or_default();
    // A node that has no entry is most likely reached as the master is.
    let known = entry.ssh.as_ref().or(cluster.master.spec.address.as_ref());
    let user = known.and_then(|target| target.user.clone());
    let own = node.address.map(|address| {
        HostSpec::at(HostAddress {
            user,
            name: address.to_string(),
            port: None,
        })
    });
    let recorded = entry.ssh.map(|target| HostSpec {
        jump: entry.jump,
        ..HostSpec::at(target)
    });
    let is_it = |spec: &HostSpec| match &spec.address {
        Some(address) => {
            address.name.eq_ignore_ascii_case(&node.name)
                || spec.node_name.as_deref() == Some(&node.name)
                || recorded
                    .iter()
                    .chain(&own)
                    .any(|known| known.same_place(spec))
        }
        // Only this machine's own addresses can be bound.
        None => node
            .address
            .is_some_and(|address| UdpSocket::bind((address, 0)).is_ok()),
    };
    let run = cluster.run;
    let masters = run.masters().with_spares();
    let is_only_a_name = |spec: &&HostSpec| {
        spec.as_argument() == node.name
            && !spec.is_declared
            && run.config.ssh.user.is_none()
            && run.connected_host(spec).is_none()
    };
    let (names, described): (Vec<_>, Vec<_>) = run.config.hosts.iter().partition(is_only_a_name);
    let mut described = masters
        .iter()
        .chain(described)
        .chain(&run.config.files_workers);
    let mut targets: Vec<HostSpec> = described
        .find(|spec| is_it(spec))
        .into_iter()
        .chain(&recorded)
        .chain(names)
        .chain(&own)
        .cloned()
        .collect();
    targets
        .dedup_by(|later, earlier| later.address == earlier.address && later.jump == earlier.jump);
    targets
}

/// The host's exact node name: from the host itself, or if it cannot be reached, from the cluster.
pub fn identify(host: &Host, cluster: &ClusterState) -> (String, Option<Facts>) {
    let facts = probe::now(host);
    host.rest();
    if let Ok(facts) = facts
        && let Ok(name) = Machine::node_name(&host.spec, &facts)
    {
        // A wiped host may have lost the name that it joined under.
        let at_its_address = cluster.nodes.iter().find(|node| {
            node.address
                .is_some_and(|address| facts.has_address(address))
        });
        return match at_its_address {
            Some(node) if !facts.is_node() && cluster.node(&name).is_none() => {
                (node.name.clone(), Some(facts))
            }
            _ => (name.to_string(), Some(facts)),
        };
    }
    (name_in_cluster(&host.spec, cluster), None)
}

/// The node that the cluster knows by this ssh target or address. Any other word is taken for a node's name.
pub fn name_in_cluster(host: &HostSpec, cluster: &ClusterState) -> String {
    let given = host
        .address
        .as_ref()
        .map_or_else(String::new, |address| address.name.to_lowercase());
    if cluster.node(&given).is_some() {
        return given;
    }
    for (name, entry) in cluster.record.iter().flat_map(|record| &record.nodes) {
        if entry
            .ssh
            .clone()
            .is_some_and(|ssh| host.same_place(&HostSpec::at(ssh)))
        {
            return name.clone();
        }
    }
    let mut nodes = cluster.nodes.iter();
    let at_address = nodes.find(|node| {
        node.address
            .is_some_and(|address| address.to_string() == given)
    });
    at_address.map_or(given, |node| node.name.clone())
}

/// Stands for a node in the output, for a command that never logs in to it.
pub fn stand_in(run: &Run, node: &NodeView) -> Arc<Host> {
    let host = run.doubtful_host(HostSpec::labelled(&node.name));
    host.set_node_name(&node.name);
    host
}

//! A host that is to leave its cluster: which machine is wiped, and which Node goes with it.

use crate::cluster::{Cluster, node_hosts};
use crate::config::NodeName;
use crate::failure::{Failure, Result};
use crate::fleet::OnHost;
use crate::kube::NodeView;
use crate::node::{Facts, Machine, Marker, Operation, State, paths, unfinished};
use crate::remote::{Host, Step};
use std::sync::Arc;

pub struct Leaver {
    /// As the user named it.
    pub host: Arc<Host>,
    /// Empty for a host that has no valid name.
    pub name: String,
    /// The CA certificate of the cluster that it leaves. Empty if it is in none.
    pub ca: String,
    /// The machine to wipe, and the connection that leads to it.
    pub machine: Option<(Arc<Host>, Facts)>,
    /// The Node to delete.
    pub node: Option<NodeView>,
    pub needs_drain: bool,
    pub leave_etcd: Option<Step>,
}

impl Leaver {
    /// For `reset`, which wipes the host whatever it is.
    pub fn of_host(host: &Arc<Host>, facts: Facts) -> Leaver {
        let (name, ca) = membership(host, &facts).unwrap_or_default();
        if facts.is_node() && !name.is_empty() {
            host.set_node_name(&name);
        }
        Leaver {
            host: host.clone(),
            name,
            ca,
            machine: Some((host.clone(), facts)),
            node: None,
            needs_drain: false,
            leave_etcd: None,
        }
    }

    /// For `remove-node`, which wipes only a host of this very cluster.
    pub fn of_node(cluster: &Cluster, host: &Arc<Host>) -> Result<Leaver> {
        let (name, facts) = node_hosts::identify(host, &cluster.state);
        let node = cluster.state.node(&name);
        host.set_node_name(&name);
        let mut machine = facts.map(|facts| (host.clone(), facts));
        // A node's name need not be a name that ssh knows.
        if machine.is_none()
            && let Some(node) = node
            && let (found, Ok(facts)) = node_hosts::reach(cluster, node)
        {
            machine = Some((found, facts));
        }

        let facts = machine.as_ref().map(|(_, facts)| facts);
        let address = node.and_then(|node| node.address);
        let is_namesake = facts
            .zip(address)
            .is_some_and(|(facts, address)| !facts.has_address(address));
        let needs_drain = node.is_some_and(|node| node.ready) && facts.is_none_or(Facts::is_node);
        let machine = machine.filter(|(_, facts)| is_to_be_wiped(cluster, facts));
        if is_namesake && machine.is_none() {
            let label = &host.label;
            let message = format!(
                "the host {label} has the hostname {name}, but the cluster's node of that name is a different machine; nothing was changed"
            );
            return Err(Failure::refused(message).hint(
                "to remove that node, name it by the address that `k8s-cluster status` shows",
            ));
        }
        Ok(Leaver {
            host: host.clone(),
            name,
            ca: cluster.credentials.ca(),
            machine,
            node: node.cloned(),
            needs_drain,
            leave_etcd: None,
        })
    }

    pub fn facts(&self) -> Option<&Facts> {
        self.machine.as_ref().map(|(_, facts)| facts)
    }

    pub fn state(&self) -> Option<State> {
        self.facts().map(|facts| facts.state)
    }

    pub fn has_ceph_volumes(&self) -> bool {
        self.facts().is_some_and(|facts| facts.has_ceph_volumes)
    }

    pub fn is_master(&self) -> bool {
        self.node.as_ref().is_some_and(|node| node.master) || self.state() == Some(State::Master)
    }
}

impl OnHost for Leaver {
    fn host(&self) -> &Arc<Host> {
        &self.host
    }
}

/// The host's node name and its cluster's CA. After a wipe, its markers still have them.
fn membership(host: &Host, facts: &Facts) -> Option<(String, String)> {
    if facts.is_node() {
        let name = Machine::node_name(&host.spec, facts).map(|name| name.to_string());
        let ca = facts.file(paths::CA_CERT).unwrap_or_default();
        return Some((name.unwrap_or_default(), ca.to_owned()));
    }
    if let Some(removal) = unfinished::find(facts, Operation::RemoveNode) {
        return Some((removal.node?.to_string(), removal.ca.to_owned()));
    }
    let (name, ca) = facts.marker(Marker::FormerNode)?.split_once('\n')?;
    Some((name.parse::<NodeName>().ok()?.to_string(), ca.to_owned()))
}

/// A wipe erases the host's CA early, so a host that is half wiped is known by its markers.
fn is_to_be_wiped(cluster: &Cluster, facts: &Facts) -> bool {
    if facts.state != State::Fresh && facts.cluster.is_same(&cluster.id) {
        return true;
    }
    match unfinished::find(facts, Operation::RemoveNode) {
        Some(removal) => removal.is_about(&cluster.id) && !facts.is_node(),
        None => facts.has_marker(Marker::Resetting) && facts.file(paths::CA_CERT).is_none(),
    }
}

//! A host that is to leave its cluster: which machine is wiped, and which Node goes with it.

use crate::cluster::identity::{self, Claim, Identity};
use crate::cluster::{Cluster, master, node_hosts};
use crate::config::NodeName;
use crate::failure::{Failure, Result};
use crate::fleet::OnHost;
use crate::kube::{ClusterId, NodeView};
use crate::node::{Facts, Machine, Marker, Operation, State, paths, unfinished};
use crate::remote::{Host, Step};
use std::sync::Arc;

const BY_NAME: &str = "name the node that you mean as node/NAME";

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
    /// Why the cluster's node of its name is left alone.
    pub is_not_the_node: Option<String>,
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
            is_not_the_node: None,
            needs_drain: false,
            leave_etcd: None,
        }
    }

    /// For `remove-node`, which wipes only a host of this very cluster.
    pub fn of_node(cluster: &Cluster, host: &Arc<Host>) -> Result<Leaver> {
        let (name, facts) = node_hosts::identify(host, &cluster.state);
        let node = cluster.state.node(&name);
        let meant = node_hosts::name_in_cluster(&host.spec, &cluster.state);
        if node.is_some() && meant != name && cluster.state.node(&meant).is_some() {
            let message = format!(
                "the cluster knows {} as the node {meant}, but the host that answers there is named {name}; nothing was changed",
                host.label
            );
            return Err(Failure::refused(message).hint(BY_NAME));
        }
        let is_given = |node: &&NodeView| {
            node.address
                .zip(host.spec.address.as_ref())
                .is_some_and(|(own, given)| own.to_string() == given.name)
        };
        let sharing = Vec::from_iter(
            cluster
                .state
                .nodes
                .iter()
                .filter(is_given)
                .map(|node| node.name.as_str()),
        );
        if sharing.len() > 1 {
            let message = format!(
                "the nodes {} both have the address {}; nothing was changed",
                sharing.join(" and "),
                host.label
            );
            return Err(Failure::refused(message).hint(BY_NAME));
        }
        let machine = facts.map(|facts| (host.clone(), facts));
        Leaver::of_name(cluster, host, name, machine)
    }

    /// Without a `machine`, it looks for the node's own.
    pub fn of_name(
        cluster: &Cluster,
        host: &Arc<Host>,
        name: String,
        mut machine: Option<(Arc<Host>, Facts)>,
    ) -> Result<Leaver> {
        let node = cluster.state.node(&name);
        // A node's name need not be a name that ssh knows.
        if machine.is_none()
            && let Some(node) = node
            && let (found, Ok(facts)) = node_hosts::reach(cluster, node)
        {
            machine = Some((found, facts));
        }

        let mut leaver = Leaver {
            host: host.clone(),
            name,
            ca: cluster.credentials.ca(),
            machine,
            node: None,
            is_not_the_node: None,
            needs_drain: false,
            leave_etcd: None,
        };
        let identity = leaver.find_node(cluster)?;
        let is_node = leaver.facts().is_none_or(Facts::is_node);
        leaver.needs_drain = is_node && leaver.node.as_ref().is_some_and(|node| node.ready);
        leaver
            .machine
            .take_if(|(_, facts)| !is_to_be_wiped(cluster, facts));

        // A machine that the cluster has replaced is only wiped. Of any other stranger, the user may have meant the node.
        let was_replaced =
            matches!(identity, Some(Identity::Namesake(_))) && leaver.machine.is_some();
        let refusal = identity
            .zip(node)
            .and_then(|(identity, node)| identity.refusal(&host.spec.as_argument(), node));
        if let Some(refusal) = refusal
            && !was_replaced
        {
            return Err(Failure {
                message: format!("{}; nothing was changed", refusal.message),
                ..refusal
            });
        }
        if leaver.is_not_the_node.is_none() {
            host.set_node_name(&leaver.name);
        }
        Ok(leaver)
    }

    /// Takes the cluster's Node of its name for its own, unless that is another machine's, or may be.
    pub fn find_node(&mut self, cluster: &Cluster) -> Result<Option<Identity>> {
        let Some(node) = cluster.state.node(&self.name) else {
            return Ok(None);
        };
        let mut identity = None;
        if let Some(facts) = self.facts() {
            let is_member = facts.is_node() && facts.cluster.is_same(&cluster.id);
            let was_marked = membership(&self.host, facts)
                .is_some_and(|(_, ca)| ClusterId::of(&ca).is_same(&cluster.id));
            let claim = Claim {
                facts,
                is_member,
                is_leaving: was_marked,
            };
            identity = Some(identity::of(&cluster.master, &cluster.state, node, &claim)?);
        }
        match &identity {
            Some(Identity::Copy(seen) | Identity::Namesake(seen) | Identity::Unknown(seen)) => {
                self.is_not_the_node = Some(seen.clone())
            }
            _ => self.node = Some(node.clone()),
        }
        Ok(identity)
    }

    /// How another machine would name it.
    pub fn remote_name(&self) -> String {
        match self.facts().and_then(Facts::pinned_address) {
            Some(address) if self.host.spec.address.is_none() => address.to_string(),
            _ if self.host.spec.address.is_none() => self.name.clone(),
            _ => self.host.spec.as_argument(),
        }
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

    /// Whether the cluster counts it among its masters.
    pub fn is_master(&self) -> bool {
        let was_joining = |facts: &Facts| {
            facts.has_marker(Marker::Joining) && facts.has_marker(Marker::Initialising)
        };
        let is_master = self.node.as_ref().is_some_and(|node| node.master)
            || self
                .facts()
                .is_some_and(|facts| facts.state == State::Master || was_joining(facts));
        is_master && self.is_not_the_node.is_none()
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
    let (name, ca) = match facts.marker(Marker::FormerNode) {
        Some(text) => text.split_once('\n')?,
        // A join that was cut short may have made its Node, or its etcd member.
        None if facts.has_marker(Marker::Joining) => {
            (facts.marker(Marker::NodeName)?, facts.file(paths::CA_CERT)?)
        }
        None => return None,
    };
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

/// Whether the master's own kubeconfig points at some address other than its own.
pub fn has_shared_endpoint(facts: &Facts) -> bool {
    let server = master::probed_credentials(facts).map(|admin| admin.endpoint().0);
    server.is_ok_and(|server| {
        facts
            .pinned_address()
            .is_some_and(|own| own.to_string() != server)
    })
}

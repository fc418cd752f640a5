//! A host with everything decided: its role, its node name and its node address.

use super::facts::{Address, Facts, kubelet_flags};
use super::marker::Marker;
use super::{paths, unfinished};
use crate::config::{HostSpec, NodeName, NodeSettings, pattern};
use crate::fleet::OnHost;
use crate::kube::NodeView;
use crate::remote::Host;
use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

/// What a host is meant to be.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// The master through which the run reaches the cluster, or that creates it.
    LeadMaster,
    OtherMaster,
    Worker,
}

/// What a host is to this run's cluster, as the probe found it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Membership {
    /// It has yet to join, though it may have tried.
    Newcomer,
    Member,
    /// It is a node of another cluster.
    Foreign,
}

/// All that planning needs to know of a host. It holds no connection.
#[derive(Clone, Debug)]
pub struct Machine {
    pub spec: HostSpec,
    pub facts: Facts,
    pub role: Role,
    pub membership: Membership,
    pub name: NodeName,
    pub address: Ipv4Addr,
    /// Its labels, taints and kubelet arguments as they should be.
    pub wanted: NodeSettings,
    /// The same as this tool last set them.
    pub recorded: NodeSettings,
    /// It is one of several masters, and is listed among the workers too.
    pub is_also_worker: bool,
    /// The cluster's Node of this name before the run. For a newcomer, it is left from before a wipe.
    pub node: Option<NodeView>,
    /// What ssh really connects to, behind any alias.
    pub ssh_hostname: Option<String>,
}

impl Machine {
    /// A node keeps the name it joined under, also while it is wiped. Any other host gets the name that it would join under.
    pub fn node_name(spec: &HostSpec, facts: &Facts) -> Result<NodeName, String> {
        if !facts.is_node() {
            if let Some(name) = unfinished::all(facts).find_map(|found| found.node) {
                return Ok(name);
            }
            if let Some(name) = facts.marker(Marker::NodeName)
                && facts.has_marker(Marker::Resetting)
            {
                return valid_name(name);
            }
            return Self::new_node_name(spec, facts);
        }
        let flag = pattern!(r#"--hostname-override=([^\s"]+)"#);
        let pinned = facts.marker(Marker::NodeName);
        let running = kubelet_flags::running(facts, "hostname-override");
        let pinned = pinned
            .or(running.as_deref())
            .or_else(|| facts.in_file(paths::KUBEADM_FLAGS, flag));
        valid_name(pinned.unwrap_or(&facts.hostname))
    }

    /// The name that was asked for, or else the hostname.
    pub fn new_node_name(spec: &HostSpec, facts: &Facts) -> Result<NodeName, String> {
        valid_name(spec.node_name.as_deref().unwrap_or(&facts.hostname))
    }

    /// The node address, with its interface. `None` if the host no longer has it.
    pub fn link(&self) -> Option<&Address> {
        let mut addresses = self.facts.addresses.iter();
        addresses.find(|own| own.network.addr() == self.address)
    }

    pub fn is_master(&self) -> bool {
        self.role != Role::Worker
    }

    pub fn is_lead(&self) -> bool {
        self.role == Role::LeadMaster
    }

    pub fn is_member(&self) -> bool {
        self.membership == Membership::Member
    }

    /// The address that a member's kubelet was given, if this run gives it another.
    pub fn former_address(&self) -> Option<Ipv4Addr> {
        let pinned = self.facts.pinned_address()?;
        (self.is_member() && pinned != self.address).then_some(pinned)
    }

    /// Whether its address changes in this run, or did in one that was not finished.
    pub fn has_moved(&self) -> bool {
        self.former_address().is_some()
            || (self.is_member() && self.facts.has_marker(Marker::NewAddress))
    }

    /// A member that another tool set up keeps its programs and configuration.
    pub fn is_managed_elsewhere(&self) -> bool {
        self.is_member() && !self.facts.has_marker(Marker::NodeName)
    }

    pub fn is_adopted(&self) -> bool {
        self.facts.has_marker(Marker::Adopted)
    }

    /// A member's own Node, as it was before this run.
    pub fn registered(&self) -> Option<&NodeView> {
        if self.is_member() {
            self.node.as_ref()
        } else {
            None
        }
    }
}

fn valid_name(text: &str) -> Result<NodeName, String> {
    let name: NodeName = text.trim().to_lowercase().parse()?;
    if !name.fits_label() {
        return Err(format!("the node name {name} is longer than 63 characters"));
    }
    Ok(name)
}

/// A surveyed host, with its connection.
pub struct SurveyedHost {
    pub host: Arc<Host>,
    pub machine: Machine,
    kubelet_started: Mutex<Option<SystemTime>>,
}

impl SurveyedHost {
    pub fn new(host: Arc<Host>, machine: Machine) -> SurveyedHost {
        host.set_node_name(&machine.name);
        SurveyedHost {
            kubelet_started: Mutex::new(machine.facts.kubelet_started),
            host,
            machine,
        }
    }

    /// When the running kubelet started, if that is known. Only a Ready reported since then counts.
    pub fn kubelet_started(&self) -> Option<SystemTime> {
        *self.kubelet_started.lock().unwrap()
    }

    pub fn set_kubelet_started(&self, time: Option<SystemTime>) {
        *self.kubelet_started.lock().unwrap() = time;
    }
}

impl OnHost for SurveyedHost {
    fn host(&self) -> &Arc<Host> {
        &self.host
    }
}

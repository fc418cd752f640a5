//! Gathers a file's hosts: each once, in the file's order, and within the limits.

use super::values::{as_node_name, listed};
use super::{Format, Groups, Inventory};
use crate::config::yaml::{Mistake, Place};
use crate::config::{HostAddress, HostSpec, NodeName, pattern, ranges};
use indexmap::{IndexMap, IndexSet};
use serde::Serialize;
use std::collections::BTreeMap;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Master,
    Worker,
    Both,
}

impl Role {
    /// The role of a group or an output, if it has one of the usual names: Kubespray's, k3s', and so on.
    pub fn usually_named(name: &str) -> Option<Role> {
        let name = name.to_lowercase().replace('-', "_");
        let name = ["kube_", "k8s_", "kubernetes_"]
            .iter()
            .find_map(|start| name.strip_prefix(start))
            .unwrap_or(&name);
        let name = name.strip_suffix('s').unwrap_or(name);
        match name.strip_suffix("_node").unwrap_or(name) {
            "master" | "control_plane" | "controlplane" | "controller" => Some(Role::Master),
            "worker" | "node" | "minion" => Some(Role::Worker),
            _ => None,
        }
    }

    /// The role of a name that other installers' playbooks use, such as `k3s_server`, `rke2_agents` or `kubemaster`.
    pub fn named_by_an_installer(name: &str) -> Option<Role> {
        let name = name.to_lowercase();
        let parts =
            pattern!(r"^(k3s|rke2?|k0s|microk8s|kubeadm|kube|k8s)[_-]?(.+)$").captures(&name)?;
        let has_servers = matches!(&parts[1], "k3s" | "rke2");
        match parts[2].trim_end_matches('s') {
            "server" if has_servers => Some(Role::Master),
            "agent" if has_servers => Some(Role::Worker),
            _ => Role::usually_named(&parts[2]),
        }
    }

    pub fn flag(self) -> &'static str {
        if self == Role::Master {
            "--master-group"
        } else {
            "--worker-group"
        }
    }
}

/// Bounds the work that a small file can ask for by repeating ranges, groups and their details.
#[derive(Default)]
pub struct Effort(usize);

impl Effort {
    /// The cost of naming a host once. A label or a variable costs 1.
    pub const HOST: usize = 10;

    pub fn spend(&mut self, amount: usize) -> Result<(), String> {
        self.0 += amount;
        if self.0 > 200 * ranges::MAX_HOSTS {
            return Err(
                "hosts or their details are repeated too often; check the ranges and groups".into(),
            );
        }
        Ok(())
    }
}

/// What `HostSpec::same_place` compares, as a key.
type Location = Option<(String, Option<u16>, Option<HostAddress>)>;

fn location(host: &HostSpec) -> Location {
    host.address
        .as_ref()
        .map(|address| (address.name.clone(), address.port, host.jump.clone()))
}

#[derive(Default)]
pub struct Roster {
    /// For the cluster file, where each entry is certainly a host, and a number is an alias in ssh_config.
    pub takes_numbers: bool,
    hosts: IndexMap<Location, (Role, HostSpec, Place)>,
    /// What was not carried over: for each reason, the names that it concerns.
    notes: IndexMap<String, IndexSet<String>>,
    pub effort: Effort,
    /// The file does not say which hosts are masters.
    pub names_no_roles: bool,
    /// See [`Inventory::lost_routes`].
    pub lost_routes: IndexSet<String>,
    /// See [`Inventory::may_have_lost_master`].
    pub may_have_lost_master: bool,
}

impl Roster {
    /// A host that is named again gains the new role and details, unless they disagree.
    pub fn add(&mut self, role: Role, host: HostSpec, place: Place) -> Result<(), Mistake> {
        self.effort
            .spend(Effort::HOST + weight(&host))
            .map_err(|cause| place.mistake(cause))?;
        if !self.takes_numbers {
            for address in host.address.iter().chain(&host.jump) {
                address
                    .refuse_number()
                    .map_err(|cause| place.mistake(cause))?;
            }
        }
        if let Some((known_role, known, first)) = self.hosts.get_mut(&location(&host)) {
            if *known_role != role {
                *known_role = Role::Both;
            }
            return merge(known, &host).map_err(|what| {
                let cause = format!(
                    "{} is also on line {}, with another {what}",
                    host.label(),
                    first.line
                );
                place.mistake(cause).suggest("make the two agree")
            });
        }
        if self.hosts.len() == ranges::MAX_HOSTS {
            return Err(place.mistake(ranges::too_many_hosts()));
        }
        self.hosts.insert(location(&host), (role, host, place));
        Ok(())
    }

    pub fn has(&self, host: &HostSpec) -> bool {
        self.hosts.contains_key(&location(host))
    }

    /// The node name for a host that the file calls `name`. One that cannot be a node name gets a note.
    pub fn node_name(&mut self, name: &str) -> Option<NodeName> {
        if name.parse::<std::net::IpAddr>().is_ok() {
            return None;
        }
        let node_name = as_node_name(name);
        if node_name.is_none() {
            self.note(
                "not valid as node names, so these nodes take their hostnames",
                name,
            );
        }
        node_name
    }

    pub fn hosts_mut(&mut self) -> impl Iterator<Item = &mut HostSpec> {
        self.hosts.values_mut().map(|(_, host, _)| host)
    }

    /// Notes something that was not carried over. Notes with the same reason become one line.
    pub fn note(&mut self, reason: &str, name: &str) {
        self.notes
            .entry(reason.to_owned())
            .or_default()
            .insert(name.to_owned());
    }

    pub fn finish(self, format: Format) -> Inventory {
        let without = |other: Role| {
            self.hosts
                .values()
                .filter(|(role, ..)| *role != other)
                .map(|(_, host, _)| host.clone())
                .collect()
        };
        Inventory {
            format,
            names_no_roles: self.names_no_roles,
            lost_routes: self.lost_routes.iter().cloned().collect(),
            may_have_lost_master: self.may_have_lost_master,
            masters: without(Role::Worker),
            workers: without(Role::Master),
            notes: self
                .notes
                .iter()
                .map(|(reason, names)| format!("{reason}: {}", listed(names)))
                .collect(),
            ..Default::default()
        }
    }
}

impl Groups {
    pub fn of(&self, role: Role) -> &[String] {
        if role == Role::Master {
            &self.master
        } else {
            &self.worker
        }
    }

    pub fn is_empty(&self) -> bool {
        self.master.is_empty() && self.worker.is_empty()
    }

    pub fn has(&self, name: &str) -> bool {
        self.master
            .iter()
            .chain(&self.worker)
            .any(|chosen| chosen == name)
    }
}

impl Inventory {
    /// Each host once, masters first.
    pub fn hosts(&self) -> Vec<(Role, &HostSpec)> {
        let mut hosts: IndexMap<_, _> = self
            .masters
            .iter()
            .map(|host| (location(host), (Role::Master, host)))
            .collect();
        for host in &self.workers {
            hosts
                .entry(location(host))
                .and_modify(|(role, _)| *role = Role::Both)
                .or_insert((Role::Worker, host));
        }
        hosts.into_values().collect()
    }
}

/// What a host's details cost in [`Effort`].
pub fn weight(host: &HostSpec) -> usize {
    let arguments = host
        .node
        .kubelet_args
        .iter()
        .map(|(flag, value)| 1 + (flag.len() + value.len()) / 64);
    let key = host
        .identity
        .as_ref()
        .map_or(0, |path| path.as_os_str().len() / 64);
    host.node.labels.len() + host.node.taints.len() + arguments.sum::<usize>() + key
}

/// Adds the details of `new` to `known`. The error names the detail that they disagree on.
fn merge(known: &mut HostSpec, new: &HostSpec) -> Result<(), String> {
    if let (Some(known), Some(new)) = (&mut known.address, &new.address) {
        agree(&mut known.user, &new.user, "user")?;
    }
    agree(&mut known.identity, &new.identity, "key")?;
    agree(&mut known.node_name, &new.node_name, "node name")?;
    agree(&mut known.node_address, &new.node_address, "node address")?;
    agree_on_each(&mut known.node.labels, &new.node.labels)?;
    agree_on_each(&mut known.node.kubelet_args, &new.node.kubelet_args)?;
    for taint in &new.node.taints {
        match known.node.taints.iter().find(|old| taint.replaces(old)) {
            Some(old) if old != taint => return Err(format!("value of the taint {}", taint.key)),
            Some(_) => {}
            None => known.node.taints.push(taint.clone()),
        }
    }
    Ok(())
}

/// Fills a gap, or fails with `what` if both are given and differ.
pub fn agree<T: Clone + PartialEq>(
    known: &mut Option<T>,
    new: &Option<T>,
    what: &str,
) -> Result<(), String> {
    match new {
        Some(new) if known.get_or_insert_with(|| new.clone()) != new => Err(what.to_owned()),
        _ => Ok(()),
    }
}

fn agree_on_each<K: Clone + Ord + std::fmt::Display, V: Clone + PartialEq>(
    known: &mut BTreeMap<K, V>,
    new: &BTreeMap<K, V>,
) -> Result<(), String> {
    for (key, value) in new {
        if known.entry(key.clone()).or_insert_with(|| value.clone()) != value {
            return Err(format!("value of {key}"));
        }
    }
    Ok(())
}

//! The nodes that are to hold Ceph's data: found, checked, and made known to each other.

use super::manifests;
use crate::cluster::{Cluster, node_hosts};
use crate::config::{Ceph, Check, Device, HostSpec};
use crate::failure::{Failure, Kind, Result};
use crate::fleet::{self, Listed, OnHost, QUICK_WORK};
use crate::kube::{Api, NodeView, array, text};
use crate::node::install::peers;
use crate::node::kubeadm::labels;
use crate::node::{Facts, paths};
use crate::process::interrupt;
use crate::remote::{Results, Step};
use crate::report;
use crate::spec::ClusterSpec;
use crate::survey::admission;
use crate::survey::checks::{Finding, disks};
use serde_json::Value;
use std::collections::BTreeSet;
use std::net::Ipv4Addr;

const PURGE_ITS_OSDS: &str = "Ceph counts its OSDs as down until each is purged, with: kubectl rook-ceph rook purge-osd ID --force";

pub struct StorageNodes {
    /// Their hostname labels, by which Rook knows them.
    pub labels: Vec<String>,
    /// Those of the nodes that Ceph once had, and that have left the cluster.
    pub departed: Vec<String>,
    /// One for each node, up to three. A node that leaves never lowers it.
    pub copies: usize,
    pub have_loop_devices: bool,
}

struct Examined<'a> {
    node: &'a NodeView,
    facts: Facts,
    disks: Results,
    /// Those of its disks that are Ceph's already.
    claimed: Vec<Device>,
    has_lost_data: bool,
}

impl<'a> Examined<'a> {
    /// A Node without Ceph's label may be another machine under an old name, so there the CephCluster's list is not
    /// enough to make a disk Ceph's.
    fn new(node: &'a NodeView, facts: Facts, disks: Results, listed: &[(String, Device)]) -> Self {
        let (claimed, lost): (Vec<_>, Vec<_>) = devices_on(listed, node)
            .into_iter()
            .partition(|device| labels::has_ceph(node) || disks::holds_cephs_data(&disks, device));
        Examined {
            node,
            facts,
            disks,
            claimed,
            has_lost_data: !lost.is_empty(),
        }
    }

    fn has_new_disks(&self, wanted: &Ceph) -> bool {
        let is_new = |device| !self.claimed.contains(device);
        wanted.devices.iter().any(is_new)
    }

    /// Prints its warnings, and returns what the checks found.
    fn check(&self, label: &str, wanted: &Ceph, ceph_exists: bool) -> Vec<Finding> {
        if self.has_lost_data {
            let warning = format!("Ceph's data is no longer on all its disks; {PURGE_ITS_OSDS}");
            report::warn(Some(label), &warning);
        }
        let claimed = ceph_exists.then_some(self.claimed.as_slice());
        let mut findings = disks::node(label, wanted, &self.facts, &self.disks, claimed);
        if self.facts.firewall.is_some() && self.facts.file(paths::PEERS_UNIT).is_none() {
            let ports = manifests::PORTS.join(" ");
            let warning = format!(
                "its firewall does not follow the cluster's nodes; run `k8s-cluster up` for it, or `k8s-cluster adopt` if another tool set it up, or let them reach {ports}"
            );
            report::warn(Some(label), &warning);
        }
        if !self.node.ready {
            let message = format!("it is not Ready: {}", self.node.why_not_ready());
            findings.push(Finding::refusal(
                label,
                Check::Health,
                message,
                "fix it first",
            ));
        }
        findings
    }
}

/// Refuses unless every named node and disk is fit for Ceph. Then it asks, publishes their addresses and labels them.
pub fn prepare(cluster: &Cluster, spec: &ClusterSpec, wanted: &Ceph) -> Result<StorageNodes> {
    let run = cluster.run;
    let existing = own_ceph_cluster(&cluster.api)?;
    if existing
        .as_ref()
        .is_some_and(manifests::has_unreadable_disk)
    {
        let message = "the CephCluster lists a disk by a name that k8s-cluster cannot read, and would drop; nothing was changed";
        return Err(Failure::refused(message).hint(
            "name it like sdb or /dev/disk/by-id/ID, with: kubectl -n rook-ceph edit cephcluster",
        ));
    }
    let departed = existing
        .as_ref()
        .map(|ceph| departed_nodes(cluster, ceph))
        .unwrap_or_default();
    let listed = existing.iter().flat_map(manifests::disks_of);
    let (lost, listed): (Vec<_>, Vec<_>) = listed.partition(|(node, _)| departed.contains(node));
    let nodes = find_all(cluster, &departed)?;
    let labels: Vec<String> = nodes
        .iter()
        .map(|node| node.hostname_label().to_owned())
        .collect();
    for (node, device) in &listed {
        if !labels.contains(node) || !wanted.devices.contains(device) {
            let message = format!(
                "Ceph already uses {device} on {node}, which was not named; nothing was changed"
            );
            return Err(Failure::refused(message)
                .hint("name that disk too: this command adds disks, and never takes one away"));
        }
    }

    for node in BTreeSet::from_iter(lost.iter().map(|(node, _)| node)) {
        let warning = format!("Ceph has lost {node}; {PURGE_ITS_OSDS}");
        report::warn(None, &warning);
    }

    let visits = node_hosts::reach_all(cluster, &nodes, QUICK_WORK, Listed::ForChange);
    let hosts: Vec<_> = visits.iter().map(|(host, _)| host.clone()).collect();
    let visits: Vec<_> = visits.into_iter().zip(nodes).collect();
    let examined = run.gather(&visits, QUICK_WORK, |((host, facts), node)| {
        let refusal = |failure: Failure| failure.with_kind(Kind::Refused);
        let facts = facts.clone().map_err(refusal)?;
        let disks = host.run(disks::look(wanted)).map_err(refusal)?;
        Ok(Examined::new(node, facts, disks, &listed))
    })?;
    let mut findings = Vec::new();
    for (visit, node) in &examined {
        findings.extend(node.check(&visit.host().label, wanted, existing.is_some()));
    }
    admission::admit(run, &hosts, hosts.len(), &findings)?;

    let has_new_disks = examined.iter().any(|(_, node)| node.has_new_disks(wanted));
    if has_new_disks && report::is_interactive() {
        let devices: Vec<String> = wanted.devices.iter().map(Device::to_string).collect();
        run.confirm(&format!(
            "Give {} on {} to Ceph?",
            devices.join(", "),
            labels.join(", ")
        ))?;
    }
    let has_firewalls = examined
        .iter()
        .any(|(_, node)| node.facts.firewall.is_some());
    run.each(
        &examined,
        QUICK_WORK,
        |(visit, Examined { node, facts, .. })| {
            if has_firewalls
                && let Some(step) =
                    peers::publish_addresses(spec, facts, &node.name, node.address, Some(node))
            {
                visit.host().run_on(&cluster.master, step)?;
            }
            if let Some(step) = monitor_address(node, facts, wanted) {
                visit.host().run_on(&cluster.master, step)?;
            }
            Ok(())
        },
    )?;
    if run.any_has_failed(&hosts) {
        return Err(Failure::failed(
            "not every node's addresses could be published",
        ));
    }
    mark(
        cluster,
        &Vec::from_iter(examined.iter().map(|(_, node)| node)),
    )?;
    let former_copies = existing.as_ref().map_or(0, manifests::copies_of);
    Ok(StorageNodes {
        copies: labels.len().min(manifests::COPIES).max(former_copies),
        labels,
        departed,
        have_loop_devices: examined.iter().any(|(_, node)| node.disks.has("loop")),
    })
}

/// Leaves Ceph's label on exactly these nodes, and records which machines they are.
fn mark(cluster: &Cluster, chosen: &[&Examined]) -> Result<()> {
    let stored = cluster.state.record.as_ref();
    let mut record = stored.cloned().unwrap_or_default();
    for node in &cluster.state.nodes {
        let examined = chosen.iter().find(|one| one.node.name == node.name);
        if let Some(examined) = examined {
            let actual = examined.facts.fingerprint();
            let known = &mut record
                .nodes
                .entry(node.name.clone())
                .or_default()
                .ceph_machine;
            if !known
                .as_ref()
                .is_some_and(|known| known.is_same_but_for_time(&actual))
            {
                *known = Some(actual);
            }
        } else if let Some(entry) = record.nodes.get_mut(&node.name) {
            entry.ceph_machine = None;
        }
        cluster
            .master
            .run_if(labels::for_ceph(&node.name, Some(node), examined.is_some()))?;
    }
    record.save(&cluster.api, stored)
}

/// A monitor listens on its node's own address, whatever the public network is, unless the Node names another.
fn monitor_address(node: &NodeView, facts: &Facts, wanted: &Ceph) -> Option<Step> {
    let is_public = |address: &Ipv4Addr| wanted.public_net.0.contains(address);
    if node.address.as_ref().is_some_and(is_public) {
        return None;
    }
    let address = facts
        .addresses
        .iter()
        .map(|own| own.network.addr())
        .find(is_public)?;
    if node.annotations[manifests::MONITOR_ADDRESS] == address.to_string() {
        return None;
    }
    Some(Api::annotate_step(
        "name its monitor's address",
        &node.name,
        manifests::MONITOR_ADDRESS,
        &address.to_string(),
    ))
}

fn devices_on(claimed: &[(String, Device)], node: &NodeView) -> Vec<Device> {
    let own = claimed
        .iter()
        .filter(|(label, _)| label == node.hostname_label());
    own.map(|(_, device)| device.clone()).collect()
}

/// The nodes that Ceph was given and that the cluster no longer has.
fn departed_nodes(cluster: &Cluster, ceph: &Value) -> Vec<String> {
    let listed = manifests::disks_of(ceph).into_iter().map(|(node, _)| node);
    let mut departed = BTreeSet::from_iter(listed.chain(manifests::departed_from(ceph)));
    for node in &cluster.state.nodes {
        departed.remove(node.hostname_label());
    }
    departed.into_iter().collect()
}

/// The named hosts' Nodes, each once, without the `departed`.
fn find_all<'a>(cluster: &'a Cluster, departed: &[String]) -> Result<Vec<&'a NodeView>> {
    let mut nodes: Vec<&NodeView> = Vec::new();
    for found in fleet::parallel_map(&cluster.run.config.hosts, QUICK_WORK, |host| {
        find(cluster, host, departed)
    }) {
        nodes.extend(found?);
    }
    if nodes.is_empty() {
        return Err(Failure::refused(
            "every node that was named has left the cluster; nothing was changed",
        )
        .hint("name the nodes that are to hold Ceph's data"));
    }
    nodes.sort_by_key(|node| &node.name);
    nodes.dedup_by_key(|node| &node.name);
    Ok(nodes)
}

/// `None` for a host that is among the `departed`.
fn find<'a>(
    cluster: &'a Cluster,
    spec: &HostSpec,
    departed: &[String],
) -> Result<Option<&'a NodeView>> {
    let run = cluster.run;
    let host = run
        .connected_host(spec)
        .unwrap_or_else(|| run.doubtful_host(spec.clone()));
    let (name, facts) = node_hosts::identify(&host, &cluster.state);
    interrupt::check()?;
    if let (Some(facts), Some(node)) = (&facts, cluster.state.node(&name)) {
        node_hosts::require_machine(cluster, &host, facts, node)?;
    }
    if departed.contains(&name) {
        report::warn(
            None,
            &format!("{name} has left the cluster, and is skipped"),
        );
        return Ok(None);
    }
    cluster.state.node(&name).map(Some).ok_or_else(|| {
        Failure::refused(format!(
            "{} is not a node of this cluster; nothing was changed",
            spec.label()
        ))
        .hint("add it first, with setup-workers")
    })
}

/// Warns of each of these nodes, which are about to leave, that holds Ceph's data.
pub fn warn_of_leaving(api: &Api, leaving: &[&NodeView]) -> Result<()> {
    let claimed: Vec<_> = ceph_clusters(api)?
        .iter()
        .flat_map(manifests::disks_of)
        .collect();
    for node in leaving {
        let devices: Vec<String> = devices_on(&claimed, node)
            .iter()
            .map(Device::to_string)
            .collect();
        if !devices.is_empty() {
            let warning = format!(
                "it holds Ceph's data on {}, and any data without a copy on another node will be lost; {PURGE_ITS_OSDS}",
                devices.join(", ")
            );
            report::warn(Some(&node.name), &warning);
        }
    }
    Ok(())
}

fn ceph_clusters(api: &Api) -> Result<Vec<Value>> {
    let kind = "cephclusters.ceph.rook.io";
    let definition = api.read(&["get", "crd", kind, "--ignore-not-found", "-o", "name"])?;
    if definition.is_empty() {
        return Ok(Vec::new());
    }
    let clusters = api.get(&[kind, "--all-namespaces"])?;
    Ok(array(&clusters["items"]).cloned().collect())
}

/// `None` if there is no Ceph cluster yet. One that this tool did not make is refused.
fn own_ceph_cluster(api: &Api) -> Result<Option<Value>> {
    let clusters = ceph_clusters(api)?;
    for metadata in clusters.iter().map(|cluster| &cluster["metadata"]) {
        if metadata["labels"][manifests::MANAGED_BY] != "k8s-cluster" {
            let message = format!(
                "the CephCluster {}/{} was not made by k8s-cluster; nothing was changed",
                text(&metadata["namespace"]),
                text(&metadata["name"])
            );
            return Err(Failure::refused(message).hint("manage it with the tool that made it"));
        }
    }
    Ok(clusters.into_iter().next())
}

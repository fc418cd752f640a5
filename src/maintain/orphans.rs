//! The Nodes of wiped workers whose master lives on. Left alone, they would linger as NotReady.

use crate::cluster::{Cluster, Master, master};
use crate::config::NodeName;
use crate::failure::Result;
use crate::fleet::Run;
use crate::kube::{Api, ClusterId};
use crate::node::{Facts, Machine, Marker, Operation, State, paths, unfinished};
use crate::process::interrupt;
use crate::remote::Host;
use crate::report;
use std::time::Duration;

pub struct Orphan<'a> {
    pub host: &'a Host,
    name: NodeName,
    /// Its cluster's CA certificate.
    ca: &'a str,
}

impl<'a> Orphan<'a> {
    /// `None` for a host that was no worker, or whose cluster is one of those that are `ending`.
    pub fn of(host: &'a Host, facts: &'a Facts, ending: &[&ClusterId]) -> Option<Orphan<'a>> {
        let (name, ca) = if facts.state == State::Worker {
            (
                Machine::node_name(&host.spec, facts).ok()?,
                facts.file(paths::CA_CERT)?,
            )
        } else if let Some(removal) = unfinished::find(facts, Operation::RemoveNode) {
            (removal.node?, removal.ca)
        } else {
            let (name, ca) = facts.marker(Marker::FormerNode)?.split_once('\n')?;
            (name.parse().ok()?, ca)
        };
        let cluster = ClusterId::of(ca);
        if ending.iter().any(|ending| ending.is_same(&cluster)) {
            return None;
        }
        Some(Orphan { host, name, ca })
    }

    /// The wipe erases who the host was, which a run that is interrupted and repeated still needs to know.
    pub fn remember(&self) -> Result<()> {
        let text = format!("{}\n{}", self.name, self.ca);
        self.host
            .run(Marker::FormerNode.set("remember the node", &text))
            .map(drop)
    }
}

/// Deletes the Nodes through the run's master, or else says how to.
pub fn forget(run: &Run, orphans: &[Orphan]) -> Result<()> {
    if orphans.is_empty() {
        return Ok(());
    }
    let master = run.doubtful_host(master::choose_lead(run)?);
    let is_named = !run.masters().named.is_empty();
    let mut left: Vec<&Orphan> = orphans.iter().collect();
    let deleted = Master::at(run, master.clone())
        .and_then(|master| Cluster::read(run, master, Duration::from_secs(5)))
        .and_then(|cluster| delete_nodes(&cluster, &mut left));
    report::host_idle(&master.label);
    interrupt::check()?;
    if let Err(failure) = deleted
        && is_named
    {
        report::warn(Some(&master.label), &failure.message);
    }
    if !left.is_empty() {
        let names: Vec<&str> = left.iter().map(|orphan| &*orphan.name).collect();
        let master = if is_named { &master.label } else { "MASTER" };
        let command = format!(
            "k8s-cluster remove-node --master {master} {}",
            names.join(" ")
        );
        let warning = format!(
            "the master could not be reached, so the cluster still lists the wiped workers; to finish, run: {command}"
        );
        report::warn(None, &warning);
    }
    for Orphan { host, .. } in orphans {
        host.run(Marker::FormerNode.clear("forget the node").housekeeping())?;
        host.rest();
    }
    Ok(())
}

/// Takes the orphans whose Nodes it has deleted out of `left`.
fn delete_nodes(cluster: &Cluster, left: &mut Vec<&Orphan>) -> Result<()> {
    let stored = cluster.state.record.as_ref();
    let mut record = stored.cloned().unwrap_or_default();
    while let Some(index) = left
        .iter()
        .position(|orphan| ClusterId::of(orphan.ca).is_same(&cluster.id))
    {
        let Orphan { host, name, .. } = left[index];
        host.run_on(&cluster.master, Api::delete_node(name))?;
        report::host_idle(&host.label);
        record.nodes.remove(&**name);
        left.remove(index);
    }
    if stored.is_some() {
        record.save(&cluster.api, stored)?;
    }
    Ok(())
}

//! The steps of a removal, in their order. Each can be repeated.

use super::leaver::Leaver;
use super::plan::{Remainder, Removal};
use crate::failure::{Failure, Result};
use crate::fleet::Run;
use crate::kube::Api;
use crate::kube::etcd::Members;
use crate::maintain::drain::Drain;
use crate::node::{Marker, Operation, unfinished, wipe};
use crate::process::interrupt;
use crate::remote::Host;
use crate::report;
use std::sync::Arc;

impl Removal {
    /// Takes the host out of service: marks it, drains it if need be, and removes its etcd member.
    pub fn take_out(&self, run: &Run, leaver: &Leaver) -> Result<()> {
        interrupt::check()?;
        self.mark(leaver);
        if let (Some(node), Some(master)) = (&leaver.node, self.master())
            && leaver.needs_drain
        {
            // If the host has only just died, its evicted pods are never reported gone.
            let seconds = if leaver.machine.is_some() { 0 } else { 15 };
            let patience = format!("--skip-wait-for-delete-timeout={seconds}");
            let drain = Drain {
                node: &node.name,
                was_cordoned: node.unschedulable,
                limit: run.config.options.timeout,
                flags: &["--force", &patience],
            };
            drain
                .run(master, &leaver.host)
                .inspect_err(|_| self.take_mark_back(leaver))?;
        }
        if let Some(step) = leaver.leave_etcd.clone() {
            // With no other master in reach, it takes itself out.
            let master = self.master().unwrap_or(&leaver.host);
            leaver.host.run_on(master, step).inspect_err(|_| {
                let is_member =
                    Members::read(master).is_ok_and(|members| members.is_healthy(&leaver.name));
                if is_member && !leaver.needs_drain {
                    self.take_mark_back(leaver);
                }
            })?;
        }
        Ok(())
    }

    /// What comes before the wipe, and may need the rest of the cluster.
    pub fn prepare(&self, run: &Run, leaver: &Leaver) -> Result<()> {
        match &leaver.machine {
            Some((place, facts)) => wipe::prepare(run, &leaver.host, place, facts),
            None => Ok(()),
        }
    }

    pub fn wipe(&self, run: &Run, leaver: &Leaver) -> Result<()> {
        let Some((place, facts)) = &leaver.machine else {
            return Ok(());
        };
        wipe::wipe(run, &leaver.host, place, facts)
    }

    /// Deletes the Node, and then the markers by which a repeated run would have found it.
    pub fn forget(&self, leaver: &Leaver) -> Result<()> {
        let host = &leaver.host;
        if let (Some(node), Some(master)) = (&leaver.node, self.master()) {
            host.run_on(master, Api::delete_node(&node.name))?;
        }
        let Some((place, facts)) = &leaver.machine else {
            return Ok(());
        };
        for marker in self.markers(leaver) {
            host.run_on(place, marker.clear("note that it has left").housekeeping())?;
        }
        // The wipe has cleared those of the operations that only a node can be in.
        for operation in [Operation::Restore, Operation::RemoveNode] {
            if self.operation == Operation::Reset && facts.is_in_the_middle_of(operation) {
                host.run_on(place, unfinished::end(operation))?;
            }
        }
        Ok(())
    }

    /// Takes the hosts that have left out of the cluster's record, or else says how to.
    pub fn finish(&self, run: &Run) -> Result<()> {
        let gone = self
            .leavers
            .iter()
            .filter(|leaver| !run.has_failed(leaver) && leaver.is_not_the_node.is_none());
        match &self.remainder {
            Remainder::Reached {
                master,
                record: Some(stored),
            } => {
                let mut record = stored.clone();
                for leaver in gone {
                    record.nodes.remove(&leaver.name);
                }
                record.save(&Api::of(master), Some(stored))?;
            }
            Remainder::OutOfReach => {
                warn_of_nodes_left(run, &Vec::from_iter(gone.map(Leaver::remote_name)))
            }
            _ => {}
        }
        Ok(())
    }

    fn master(&self) -> Option<&Arc<Host>> {
        match &self.remainder {
            Remainder::Reached { master, .. } => Some(master),
            _ => None,
        }
    }

    /// The wipe erases who the host was, which a run that is interrupted and repeated still needs to know.
    /// Other commands are refused only for a host that would otherwise pass for a working node.
    fn markers(&self, leaver: &Leaver) -> Vec<Marker> {
        if self.operation == Operation::RemoveNode || leaver.leave_etcd.is_some() {
            let mut markers = vec![Marker::Unfinished(self.operation)];
            if self.operation == Operation::Reset {
                markers.push(Marker::FormerNode);
            }
            return markers;
        }
        let was_marked = leaver
            .facts()
            .is_some_and(|facts| facts.has_marker(Marker::FormerNode));
        if matches!(self.remainder, Remainder::Nothing) && !was_marked {
            return Vec::new();
        }
        vec![Marker::FormerNode]
    }

    /// A full disk is a good reason to remove a node, so a marker that cannot be written does not stop the removal.
    fn mark(&self, leaver: &Leaver) {
        let Some((place, _)) = &leaver.machine else {
            return;
        };
        let text = format!("{}\n{}", leaver.name, leaver.ca);
        for marker in self.markers(leaver) {
            if let Err(failure) = leaver
                .host
                .run_on(place, marker.set("note that it is leaving", &text))
            {
                let warning = format!(
                    "the host could not be marked as being removed: {}",
                    failure.last_line()
                );
                report::warn(Some(&leaver.host.label), &warning);
            }
        }
    }

    /// For a node that is as it was. If a marker stays, the next command names it.
    fn take_mark_back(&self, leaver: &Leaver) {
        if let Some((place, _)) = &leaver.machine {
            for marker in self.markers(leaver) {
                let _ = place.run(marker.clear("note that it stays").housekeeping());
            }
        }
    }
}

/// Has every host unmap its Ceph volumes before any is wiped: once Ceph is gone, unmounting one hangs until a reboot.
pub fn unmap_ceph_volumes(run: &Run, leavers: &[(&Leaver, &Removal)]) -> Result<()> {
    let mut clients = leavers.to_vec();
    clients.retain(|(leaver, _)| leaver.has_ceph_volumes());
    run.each(
        &clients,
        run.config.options.parallel,
        |(leaver, removal)| removal.prepare(run, leaver),
    )?;
    if run.any_has_failed(&clients) {
        return Err(Failure::failed(
            "not every host has unmapped its Ceph volumes, so none was wiped",
        ));
    }
    Ok(())
}

/// The advice names the hosts, and not their nodes, so that it removes no other machine of such a name.
fn warn_of_nodes_left(run: &Run, hosts: &[String]) {
    if hosts.is_empty() {
        return;
    }
    let mut master = run.masters().flag();
    if master.is_empty() {
        master = " --master MASTER".into();
    }
    let command = format!("k8s-cluster remove-node{master} {}", hosts.join(" "));
    let warning = format!(
        "the master could not be reached, so the cluster still lists the wiped hosts; to finish, run: {command}"
    );
    report::warn(None, &warning);
}

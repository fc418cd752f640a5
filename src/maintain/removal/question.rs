//! The question before a removal, which says what each host will lose.

use super::leaver::Leaver;
use super::plan::{Remainder, Removal};
use crate::addons::ceph::storage_nodes;
use crate::cluster::master;
use crate::failure::Result;
use crate::fleet::Run;
use crate::kube::Api;
use crate::node::{Facts, Operation, State};
use crate::report;

pub fn confirm(run: &Run, removals: &[Removal], question: &str) -> Result<()> {
    for removal in removals {
        for leaver in &removal.leavers {
            let fate = if removal.operation == Operation::Reset {
                fate_of_host(leaver)
            } else {
                fate_of_node(leaver)
            };
            report::note(Some(&leaver.host.label), fate);
        }
        if let Remainder::Reached { master, .. } = &removal.remainder {
            let nodes = Vec::from_iter(
                removal
                    .leavers
                    .iter()
                    .filter_map(|leaver| leaver.node.as_ref()),
            );
            storage_nodes::warn_of_leaving(&Api::of(master), &nodes)?;
        }
    }
    let mut leavers = removals.iter().flat_map(|removal| &removal.leavers);
    if leavers.all(|leaver| leaver.state() == Some(State::Fresh) && leaver.node.is_none()) {
        return Ok(());
    }
    run.confirm(question)
}

fn fate_of_host(leaver: &Leaver) -> &'static str {
    match leaver.state() {
        Some(State::Master) if leaver.leave_etcd.is_some() => {
            "one of several masters: it will leave etcd, and its copy of the data will be deleted"
        }
        Some(State::Master) if leaver.facts().is_some_and(has_shared_endpoint) => {
            "a master: its etcd data will be deleted, which ends the cluster unless it has other masters; \
             if it has, use remove-node"
        }
        Some(State::Master) => {
            "a master: its etcd data, and with it the whole cluster, will be deleted"
        }
        Some(State::Worker) => "a worker: its pods and their local data will be deleted",
        Some(State::Partial) => "half set up: what is there will be deleted",
        Some(State::Fresh) | None => "not a node: there is nothing to wipe",
    }
}

fn fate_of_node(leaver: &Leaver) -> &'static str {
    match (&leaver.node, &leaver.machine, &leaver.leave_etcd) {
        (None, None, None) => "not a node of this cluster: there is nothing to remove",
        (_, Some(_), Some(_)) => "will be drained and wiped, and its etcd member and Node deleted",
        (_, Some(_), None) => "will be drained and wiped, and its Node deleted",
        (_, None, Some(_)) => {
            "cannot be reached, or is wiped already: its etcd member and Node will be deleted"
        }
        (_, None, _) if leaver.needs_drain => {
            "cannot be reached, so it will be drained and its Node deleted, but not wiped"
        }
        (_, None, _) => "is down or wiped already: its Node will be deleted",
    }
}

/// Whether the master's own kubeconfig points at some address other than its own.
fn has_shared_endpoint(facts: &Facts) -> bool {
    let server = master::probed_credentials(facts).map(|admin| admin.endpoint().0);
    server.is_ok_and(|server| {
        facts
            .pinned_address()
            .is_some_and(|own| own.to_string() != server)
    })
}

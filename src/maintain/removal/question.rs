//! The question before a removal, which says what each host will lose.

use super::leaver::Leaver;
use super::plan::{Remainder, Removal};
use crate::addons::ceph::storage_nodes;
use crate::failure::Result;
use crate::fleet::Run;
use crate::kube::{Api, NodeView, VolumeView};
use crate::maintain::drain;
use crate::node::{Operation, State};
use crate::report;

/// `verb` begins the question.
pub fn confirm(run: &Run, removals: &[Removal], verb: &str) -> Result<()> {
    let mut named = Vec::new();
    for removal in removals {
        for leaver in &removal.leavers {
            report::note(Some(&leaver.host.label), &fate(removal, leaver));
            if leaver.node.is_some()
                || leaver.leave_etcd.is_some()
                || has_cluster_copies(leaver)
                || leaver.state().is_some_and(|state| state != State::Fresh)
            {
                named.push(describe(leaver));
            }
        }
        if let Remainder::Reached { master, .. } = &removal.remainder {
            let api = Api::of(master);
            let nodes = Vec::from_iter(
                removal
                    .leavers
                    .iter()
                    .filter_map(|leaver| leaver.node.as_ref()),
            );
            warn_of_volumes(&api, &nodes)?;
            if removal.operation == Operation::RemoveNode {
                drain::warn_of_bare_pods(&api, nodes.iter().map(|node| node.name.as_str()))?;
            }
            storage_nodes::warn_of_leaving(&api, &nodes)?;
        }
    }
    if named.is_empty() {
        return Ok(());
    }
    run.confirm(&format!("{verb} {}?", named.join(", ")))
}

fn describe(leaver: &Leaver) -> String {
    let label = &leaver.host.label;
    match node_and_address(leaver) {
        Some(node) => format!("{label} ({node})"),
        None => label.clone(),
    }
}

/// Without a cluster to ask, it goes by what the host says.
fn node_and_address(leaver: &Leaver) -> Option<String> {
    let address = match (&leaver.node, leaver.facts()) {
        (Some(node), _) => node.address,
        (None, Some(facts)) if facts.is_node() && leaver.is_not_the_node.is_none() => {
            facts.pinned_address()
        }
        _ => return None,
    };
    let at = address
        .map(|address| format!(" at {address}"))
        .unwrap_or_default();
    Some(format!("the node {}{at}", leaver.name))
}

fn fate(removal: &Removal, leaver: &Leaver) -> String {
    if let Some(seen) = &leaver.is_not_the_node {
        return format!(
            "it {seen}; so only this host will be wiped, and the node {} stays",
            leaver.name
        );
    }
    let fate = if removal.operation == Operation::Reset {
        fate_of_host(removal, leaver)
    } else {
        fate_of_node(leaver)
    };
    match node_and_address(leaver) {
        Some(node) => format!("{node}: {fate}"),
        None => fate.to_owned(),
    }
}

/// Names the claims whose volumes are bound to one of these nodes, as `local` ones and the `storage` add-on's are.
fn warn_of_volumes(api: &Api, leaving: &[&NodeView]) -> Result<()> {
    if leaving.is_empty() {
        return Ok(());
    }
    let volumes = VolumeView::all(api)?;
    for node in leaving {
        for volume in volumes.iter().filter(|volume| volume.is_only_on(node)) {
            let mut what = format!("the volume {}", volume.name);
            if let Some(claim) = &volume.claim {
                what += &format!(" of the claim {claim}");
            }
            let mut warning =
                format!("it holds the only copy of {what}, which no pod can use afterwards");
            if let Some(path) = &volume.path {
                warning += &format!("; the files stay in {path}");
            }
            report::warn(Some(&node.name), &warning);
        }
    }
    Ok(())
}

fn fate_of_host(removal: &Removal, leaver: &Leaver) -> &'static str {
    match leaver.state() {
        Some(State::Master) if leaver.leave_etcd.is_some() => {
            "one of several masters: it will leave etcd, and its copy of the data will be deleted"
        }
        Some(State::Master) if !matches!(removal.remainder, Remainder::Nothing) => {
            "one of several masters: what it holds of the cluster will be deleted"
        }
        Some(State::Master) => {
            "a master: its etcd data, and with it the whole cluster, will be deleted"
        }
        Some(State::Worker) => "a worker: its pods and their local data will be deleted",
        Some(State::Partial) => "half set up: what is there will be deleted",
        Some(State::Fresh) if has_cluster_copies(leaver) => {
            "not a node: the data and keys of earlier clusters in /var/lib/k8s-cluster/backup will be deleted"
        }
        _ if leaver.node.is_some() => "wiped already: its Node will be deleted",
        Some(State::Fresh) | None => "not a node: there is nothing to wipe",
    }
}

fn has_cluster_copies(leaver: &Leaver) -> bool {
    leaver.facts().is_some_and(|facts| facts.has_cluster_copies)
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

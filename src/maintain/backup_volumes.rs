//! Which volumes a backup holds, and reading them from their nodes.

use crate::artifacts::backup::Volume;
use crate::cluster::{Cluster, node_hosts};
use crate::failure::{Failure, Result};
use crate::fleet::{self, QUICK_WORK};
use crate::kube::{NodeView, VolumeView};
use crate::node::volumes;
use crate::remote::{Host, Results};
use crate::report;
use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;

#[derive(Default)]
pub struct Sources {
    pub volumes: Vec<Volume>,
    /// By their nodes' names.
    hosts: BTreeMap<String, Arc<Host>>,
    /// The labels of the cluster's other volumes.
    pub left_out: Vec<String>,
    /// The names of those among them that are folders on a node.
    pub missed: Vec<String>,
}

impl Sources {
    /// For a backup without volumes, which names those that it leaves out.
    pub fn none(cluster: &Cluster) -> Result<Sources> {
        let all = VolumeView::all(&cluster.api)?;
        let (folders, others): (Vec<_>, Vec<_>) =
            all.iter().partition(|volume| volume.is_own_folder);
        let mut sources = Sources::default();
        sources.leave_out(
            folders.into_iter().map(VolumeView::label),
            "--volumes would add them",
        );
        sources.leave_out(others.into_iter().map(VolumeView::label), NO_FOLDERS);
        Ok(sources)
    }

    /// Fails unless each volume that is a folder on a node can be read, or is among the `skipped`.
    pub fn find(cluster: &Cluster, skipped: &[String]) -> Result<Sources> {
        let all = VolumeView::all(&cluster.api)?;
        let mut sources = Sources::default();
        let mut others = Vec::new();
        let mut homeless = Vec::new();
        let mut placed = Vec::new();
        for view in &all {
            let node = cluster
                .state
                .nodes
                .iter()
                .find(|node| view.is_only_on(node));
            match node.and_then(|node| as_volume(view, node)) {
                _ if !view.is_own_folder => others.push(view.label()),
                None => homeless.push(view),
                Some(volume) => placed.push(volume),
            }
        }
        let unwanted = Vec::from_iter(placed.iter().filter(|volume| volume.is_among(skipped)));
        sources
            .missed
            .extend(homeless.iter().map(|view| view.name.clone()));
        sources
            .missed
            .extend(unwanted.iter().map(|volume| volume.name.clone()));
        sources.leave_out(others, NO_FOLDERS);
        sources.leave_out(
            homeless.iter().map(|view| view.label()),
            "no one node of the cluster is named as theirs",
        );
        sources.leave_out(
            unwanted.iter().map(|volume| volume.label()),
            "--skip-volume names them",
        );
        sources.reach(cluster, &placed, skipped)?;
        Ok(sources)
    }

    fn leave_out<'a>(&mut self, labels: impl IntoIterator<Item = &'a str>, why: &str) {
        let labels = Vec::from_iter(labels.into_iter().map(String::from));
        if !labels.is_empty() {
            let names = labels.join(", ");
            report::warn(
                None,
                &format!("the backup leaves out the data of these volumes: {names}; {why}"),
            );
        }
        self.left_out.extend(labels);
    }

    fn reach(&mut self, cluster: &Cluster, all: &[Volume], skipped: &[String]) -> Result<()> {
        let on = |node: &NodeView| {
            Vec::from_iter(all.iter().filter(|volume| *volume.node == *node.name))
        };
        let mut nodes = Vec::from_iter(&cluster.state.nodes);
        nodes.retain(|node| on(node).iter().any(|volume| !volume.is_among(skipped)));
        let visits = fleet::parallel_map(&nodes, QUICK_WORK, |node| {
            let (host, facts) = node_hosts::reach(cluster, node);
            let found = facts.and_then(|_| host.run(volumes::inspect(&on(node), |_| 0)));
            host.rest();
            (host, found)
        });
        for (node, (host, found)) in nodes.iter().zip(visits) {
            let name = &node.name;
            let found = found.map_err(|failure| {
                unreadable(&format!("the volumes on {name}"), &failure.message, name)
            })?;
            self.take(&on(node), &found, skipped)?;
            self.hosts.insert(name.clone(), host);
        }
        Ok(())
    }

    /// Takes the volumes of one node, whose host has `found` how they are.
    fn take(&mut self, all: &[&Volume], found: &Results, skipped: &[String]) -> Result<()> {
        let about = |what: &str, volume: &Volume| found.get(&format!("{what}:{}", volume.path));
        let folder = |volume: &Volume| PathBuf::from(about("real", volume).unwrap_or(&volume.path));
        let mut kept: Vec<Volume> = Vec::new();
        for &volume in all.iter().filter(|volume| !volume.is_among(skipped)) {
            let label = volume.label();
            let fail = |why: &str| {
                Err(unreadable(
                    &format!("the volume {label} on {}", volume.node),
                    why,
                    label,
                ))
            };
            if about("device", volume).is_some() {
                self.leave_out([label], NO_FOLDERS);
                continue;
            }
            if let Some(trouble) = about("trouble", volume) {
                return fail(trouble);
            }
            if about("missing", volume).is_some() {
                if volume.claim.is_some() {
                    return fail(&format!("{} does not exist", volume.path));
                }
                continue;
            }
            // A restore would move the inner one's folder from under its pods, or replace data that was to be spared.
            let own = folder(volume);
            let is_inside = |other: &&&Volume| {
                folder(other).starts_with(&own) && (folder(other) != own || other.is_among(skipped))
            };
            if let Some(inner) = all.iter().find(is_inside) {
                return fail(&format!("the volume {} lies in its folder", inner.label()));
            }
            match kept.iter_mut().find(|first| folder(first) == own) {
                Some(first) => first.twins.push(volume.clone()),
                None => kept.push(volume.clone()),
            }
        }
        self.volumes.extend(kept);
        Ok(())
    }

    /// Returns whether the volume changed meanwhile. The outer error is that of `to`.
    pub fn read(&self, volume: &Volume, to: &mut dyn Write) -> io::Result<Result<bool>> {
        let host = &self.hosts[&*volume.node];
        let step = volumes::read(volume);
        report::step(&host.label, &step.name);
        let found = host.fetch(step, to)?;
        report::host_idle(&host.label);
        Ok(found
            .map(|found| found.has("changed"))
            .map_err(|failure| Failure {
                message: format!("{}: {}", volume.node, failure.message),
                ..failure
            }))
    }
}

const NO_FOLDERS: &str =
    "they are neither local folders nor the storage add-on's, so back them up where they are kept";

fn as_volume(view: &VolumeView, node: &NodeView) -> Option<Volume> {
    Some(Volume {
        name: view.name.clone(),
        claim: view.claim.clone(),
        node: node.name.parse().ok()?,
        address: node.address,
        path: view.path.clone()?,
        twins: Vec::new(),
    })
}

fn unreadable(what: &str, why: &str, name: &str) -> Failure {
    Failure::failed(format!("cannot copy {what}: {why}; no backup was written"))
        .hint(format!("fix that, or do without it: --skip-volume {name}"))
}

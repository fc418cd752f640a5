//! Which volumes a backup holds, and reading them from their nodes.

use crate::artifacts::backup::Volume;
use crate::cluster::{Cluster, node_hosts};
use crate::failure::{Failure, Result};
use crate::fleet::{self, QUICK_WORK};
use crate::kube::{NodeView, VolumeView};
use crate::node::volumes;
use crate::remote::Host;
use crate::report;
use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

#[derive(Default)]
pub struct Sources {
    pub volumes: Vec<Volume>,
    /// By their nodes' names.
    hosts: BTreeMap<String, Arc<Host>>,
    /// The labels of the cluster's other volumes.
    pub left_out: Vec<String>,
}

impl Sources {
    /// For a backup without volumes, which names those that it leaves out.
    pub fn none(cluster: &Cluster) -> Result<Sources> {
        let all = VolumeView::all(&cluster.api)?;
        let (folders, others): (Vec<_>, Vec<_>) =
            all.iter().partition(|volume| volume.is_own_folder);
        let mut sources = Sources::default();
        sources.leave_out(&folders, "--volumes would add them");
        sources.leave_out(&others, NO_FOLDERS);
        Ok(sources)
    }

    /// Fails unless each volume that is a folder on a node can be read, or is among the `skipped`.
    pub fn find(cluster: &Cluster, skipped: &[String]) -> Result<Sources> {
        let all = VolumeView::all(&cluster.api)?;
        let mut sources = Sources::default();
        let (mut others, mut homeless, mut unwanted) = (Vec::new(), Vec::new(), Vec::new());
        for view in &all {
            let node = cluster
                .state
                .nodes
                .iter()
                .find(|node| view.is_only_on(node));
            match node.and_then(|node| as_volume(view, node)) {
                _ if !view.is_own_folder => others.push(view),
                None => homeless.push(view),
                Some(volume) if volume.is_among(skipped) => unwanted.push(view),
                Some(volume) => sources.volumes.push(volume),
            }
        }
        sources.leave_out(&others, NO_FOLDERS);
        sources.leave_out(&homeless, "no one node of the cluster is named as theirs");
        sources.leave_out(&unwanted, "--skip-volume names them");
        sources.reach(cluster)?;
        sources.drop_nested();
        Ok(sources)
    }

    fn leave_out(&mut self, volumes: &[&VolumeView], why: &str) {
        let labels = Vec::from_iter(volumes.iter().map(|volume| volume.label().to_owned()));
        if !labels.is_empty() {
            report::warn(
                None,
                &format!(
                    "the backup leaves out the data of these volumes: {}; {why}",
                    labels.join(", ")
                ),
            );
        }
        self.left_out.extend(labels);
    }

    fn reach(&mut self, cluster: &Cluster) -> Result<()> {
        let on = |node: &NodeView| {
            Vec::from_iter(
                self.volumes
                    .iter()
                    .filter(|volume| *volume.node == *node.name),
            )
        };
        let nodes = Vec::from_iter(
            cluster
                .state
                .nodes
                .iter()
                .filter(|node| !on(node).is_empty()),
        );
        let visits = fleet::parallel_map(&nodes, QUICK_WORK, |node| {
            let (host, facts) = node_hosts::reach(cluster, node);
            let found = facts.and_then(|_| host.run(volumes::inspect(&on(node), |_| 0)));
            host.rest();
            (host, found)
        });
        let mut kept = Vec::new();
        for (node, (host, found)) in nodes.iter().zip(visits) {
            let name = &node.name;
            let found = found.map_err(|failure| {
                unreadable(&format!("the volumes on {name}"), &failure.message, name)
            })?;
            for volume in on(node) {
                let Volume { path, claim, .. } = volume;
                let what = format!("the volume {} on {name}", volume.label());
                if let Some(trouble) = found.get(&format!("trouble:{path}")) {
                    return Err(unreadable(&what, trouble, volume.label()));
                }
                if !found.has(&format!("missing:{path}")) {
                    kept.push(volume.clone());
                } else if claim.is_some() {
                    return Err(unreadable(
                        &what,
                        &format!("{path} does not exist"),
                        volume.label(),
                    ));
                }
            }
            self.hosts.insert(name.clone(), host);
        }
        self.volumes = kept;
        Ok(())
    }

    /// A folder that lies in another volume's is copied with that.
    fn drop_nested(&mut self) {
        self.volumes
            .sort_by(|a, b| (&a.node, Path::new(&a.path)).cmp(&(&b.node, Path::new(&b.path))));
        self.volumes.dedup_by(|inner, outer| {
            inner.node == outer.node && Path::new(&inner.path).starts_with(&outer.path)
        });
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
    })
}

fn unreadable(what: &str, why: &str, name: &str) -> Failure {
    Failure::failed(format!("cannot copy {what}: {why}; no backup was written"))
        .hint(format!("fix that, or do without it: --skip-volume {name}"))
}

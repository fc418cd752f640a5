//! Putting a backup's volumes back, on their nodes or on the hosts that replace those.

use crate::artifacts::backup::encryption::PrivateKeys;
use crate::artifacts::backup::{Archive, Volume};
use crate::cluster::identity::{self, Occupant};
use crate::config::{HostAddress, HostSpec};
use crate::failure::{Failure, Result};
use crate::fleet::{Listed, OnHost, QUICK_WORK, Run};
use crate::kube::{Api, ClusterId, KUBELET_PORT};
use crate::node::facts::probe;
use crate::node::{Facts, Machine, volumes};
use crate::remote::{Host, Results};
use crate::report;
use crate::survey::Survey;
use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex};

/// A host that gets the volumes of one node.
struct Target<'a> {
    host: Arc<Host>,
    facts: Facts,
    /// A master of the restore is a node by the time that it matters.
    is_node: bool,
    volumes: Vec<&'a Volume>,
    /// The folders that hold the backup's data until it is in place.
    staged: Mutex<Vec<String>>,
}

impl<'a> Target<'a> {
    fn new(host: Arc<Host>, facts: Facts, volumes: Vec<&'a Volume>) -> Target<'a> {
        Target {
            host,
            is_node: facts.is_node(),
            facts,
            volumes,
            staged: Mutex::default(),
        }
    }
}

impl Drop for Target<'_> {
    fn drop(&mut self) {
        for folder in self.staged.lock().unwrap().iter() {
            let warning = format!(
                "the backup's data may be left in {folder}; the same restore clears that, or you can delete it"
            );
            report::warn(Some(&self.host.label), &warning);
        }
    }
}

impl OnHost for Target<'_> {
    fn host(&self) -> &Arc<Host> {
        &self.host
    }
}

pub struct Volumes<'a> {
    run: &'a Run,
    archive: &'a Archive,
    path: &'a Path,
    keys: &'a PrivateKeys,
    targets: Vec<Target<'a>>,
}

impl<'a> Volumes<'a> {
    /// Finds each volume's host among the masters, the `named` hosts and those on record. It changes nothing.
    pub fn find(
        run: &'a Run,
        survey: &Survey,
        (archive, path, keys): (&'a Archive, &'a Path, &'a PrivateKeys),
        named: &[HostSpec],
    ) -> Result<Volumes<'a>> {
        let mut left = Vec::from_iter(&archive.manifest.volumes);
        let mut take =
            |node: &str| Vec::from_iter(left.extract_if(.., |volume| *volume.node == *node));
        let id = ClusterId::of(&archive.manifest.authority);
        let mut targets = Vec::new();
        for master in &survey.nodes {
            let facts = master.machine.facts.clone();
            let mut target = Target::new(master.host.clone(), facts, take(&master.machine.name));
            target.is_node = true;
            targets.push(target);
        }
        targets.retain(|target| !target.volumes.is_empty());
        for host in run.hosts(named) {
            let (name, facts) = identify(&host, &id).map_err(|failure| {
                refusal(
                    &host.label,
                    &failure.message,
                    failure.hint.as_deref().unwrap_or("leave it out"),
                )
            })?;
            let volumes = take(&name);
            if volumes.is_empty() {
                let fix = "leave it out, or give it the name of the node that it replaces, as its hostname or in the cluster file";
                return Err(refusal(
                    &host.label,
                    &format!(
                        "it is named {name}, and no other volume of the backup is that node's"
                    ),
                    fix,
                ));
            }
            targets.push(Target::new(host, facts, volumes));
        }
        while let Some(first) = left.first().copied() {
            let (host, facts) = find_on_record(run, survey, first, &id)?;
            let volumes = left
                .extract_if(.., |volume| volume.node == first.node)
                .collect();
            targets.push(Target::new(host, facts, volumes));
        }

        for Target { host, volumes, .. } in &targets {
            host.set_node_name(&volumes[0].node);
            let found = host.run(volumes::inspect(volumes, |volume| {
                archive.data[&volume.name].bytes
            }))?;
            for volume in volumes {
                if let Some(trouble) = found.get(&format!("trouble:{}", volume.path)) {
                    let label = volume.label();
                    let fix = format!("fix that, or do without it: --skip-volume {label}");
                    return Err(refusal(
                        &host.label,
                        &format!("cannot put the volume {label} back: {trouble}"),
                        &fix,
                    ));
                }
            }
        }
        run.list(
            &Vec::from_iter(targets.iter().map(|target| target.host.clone())),
            Listed::ForChange,
        );
        Ok(Volumes {
            run,
            archive,
            path,
            keys,
            targets,
        })
    }

    /// What the question before a restore says of them.
    pub fn announce(&self) {
        for Target { host, volumes, .. } in &self.targets {
            let labels = Vec::from_iter(volumes.iter().map(|volume| volume.label())).join(", ");
            report::note(
                Some(&host.label),
                &format!(
                    "will get the backup's data of {labels}; the present files are kept beside each volume"
                ),
            );
            for volume in volumes
                .iter()
                .filter(|volume| self.archive.data[&volume.name].changed)
            {
                let warning = format!(
                    "the volume {} changed while it was copied, so its files are from different moments",
                    volume.label()
                );
                report::warn(Some(&host.label), &warning);
            }
        }
    }

    /// Brings the data to the hosts, and replaces nothing yet.
    pub fn stage(&self) -> Result<()> {
        let run = self.run;
        if run.config.options.dry_run || self.targets.is_empty() {
            return Ok(());
        }
        let read = self
            .archive
            .read_volumes(self.path, self.keys, &mut |volume, from| {
                let mut targets = self.targets.iter();
                let Target { host, staged, .. } = targets
                    .find(|target| target.volumes[0].node == volume.node)
                    .expect("each has its host");
                let fed = host.feed(
                    volumes::stage(volume),
                    from,
                    self.archive.data[&volume.name].bytes,
                );
                report::host_idle(&host.label);
                let note =
                    |found: Results| staged.lock().unwrap().push(found.text("folder").into());
                fed.map(note).map_err(|failure| {
                    let _ = run.on_host(host, || Err(failure));
                    io::Error::other("a host has failed")
                })
            });
        self.stop_if_one_failed()?;
        read.map_err(|error| {
            Failure::failed(format!(
                "cannot read {} again: {error}; nothing was replaced",
                self.path.display()
            ))
        })
    }

    /// Comes once `lead` runs the backup's cluster.
    pub fn replace(&self, lead: &Host) -> Result<()> {
        self.run.each(&self.targets, QUICK_WORK, |target| {
            target.host.run(volumes::replace(&target.volumes))?;
            target.staged.lock().unwrap().clear();
            // A host at another address could not join while the Node of the machine that it replaces is there.
            let Volume { node, address, .. } = target.volumes[0];
            if let Some(old) =
                address.filter(|old| !target.is_node && !target.facts.answers_at(*old))
                && !lead.is_dry_run()
                && ![Occupant::Node, Occupant::Unknown].contains(&identity::occupant(
                    lead,
                    node,
                    old,
                    KUBELET_PORT,
                )?)
            {
                target.host.run_on(lead, Api::delete_node(node))?;
            }
            Ok(())
        })?;
        self.stop_if_one_failed()
    }

    fn stop_if_one_failed(&self) -> Result<()> {
        if self.run.any_has_failed(&self.targets) {
            return Err(Failure::skipped(
                "the restore stopped, because a volume could not be put back",
            ));
        }
        Ok(())
    }

    /// The advice for the hosts that have their data, and are no nodes yet.
    pub fn next(&self) -> Option<String> {
        let fresh = self.targets.iter().filter(|target| !target.is_node);
        let hosts = Vec::from_iter(fresh.map(|target| target.host.spec.as_argument())).join(" ");
        let master = self.run.masters().flag();
        (!hosts.is_empty()).then(|| {
            format!("next, add the hosts that have the volumes: k8s-cluster up{master} {hosts}")
        })
    }
}

/// The node that the host is, or would become. A node of another cluster is none.
fn identify(host: &Host, id: &ClusterId) -> Result<(String, Facts)> {
    let facts = probe::at_rest(host)?;
    if facts.is_node() && !facts.cluster.is_same(id) {
        return Err(Failure::refused(
            "it belongs to another cluster than the one in the backup",
        ));
    }
    let name = Machine::node_name(&host.spec, &facts).map_err(Failure::refused)?;
    Ok((name.to_string(), facts))
}

/// Tries the cluster file's host for the volume's node, or else the way by which the node was reached before.
fn find_on_record(
    run: &Run,
    survey: &Survey,
    volume: &Volume,
    id: &ClusterId,
) -> Result<(Arc<Host>, Facts)> {
    let node = &volume.node;
    let record = survey
        .state
        .as_ref()
        .and_then(|state| state.record.as_ref());
    let entry = record
        .and_then(|record| record.nodes.get(&**node))
        .cloned()
        .unwrap_or_default();
    let user = survey
        .lead()
        .host
        .spec
        .address
        .as_ref()
        .and_then(|own| own.user.clone());
    let name = volume
        .address
        .map_or(node.to_string(), |own| own.to_string());
    let target = entry.ssh.unwrap_or(HostAddress {
        user,
        name,
        port: None,
    });
    let recorded = HostSpec {
        jump: entry.jump,
        ..HostSpec::at(target)
    };
    let is_it = |worker: &&HostSpec| {
        worker.node_name.as_ref() == Some(node) || worker.same_place(&recorded)
    };
    let host = match run.config.files_workers.iter().find(is_it) {
        Some(worker) => run.host(worker),
        None => run.doubtful_host(recorded),
    };
    let why = match identify(&host, id) {
        Ok((name, facts)) if name == **node => return Ok((host, facts)),
        Ok((name, _)) => format!("{} is named {name}", host.label),
        Err(failure) => format!("{}: {}", host.label, failure.message),
    };
    let fix = format!(
        "name its host, or the one that replaces it, after the backup's file; or do without them: --skip-volume {node}"
    );
    Err(refusal(
        node,
        &format!("the backup has volumes of this node, and it was not found ({why})"),
        &fix,
    ))
}

fn refusal(who: &str, why: &str, fix: &str) -> Failure {
    Failure::refused(format!("{who}: {why}; nothing was changed")).hint(fix)
}

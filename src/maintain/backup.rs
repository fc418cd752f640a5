//! Taking a backup: etcd, the keys, the configuration and any volumes, in one verified archive on this machine.

use super::backup_volumes::Sources;
use crate::artifacts::backup::encryption::PublicKeys;
use crate::artifacts::backup::{Archive, FILES, Manifest, SNAPSHOT};
use crate::cluster::Cluster;
use crate::failure::{Failure, Result};
use crate::kube::Record;
use crate::remote::{Host, Step, script};
use crate::report;
use flate2::write::GzDecoder;
use std::fs::File;
use std::io;
use std::path::Path;
use std::time::SystemTime;

/// The backup with which a command begins. Returns its path, which a dry run only announces.
pub fn take_first(cluster: &Cluster, path: &Path) -> Result<Option<String>> {
    take(cluster, path, &Sources::default(), &PublicKeys::default())?;
    let shown = path.display().to_string();
    if cluster.master.is_dry_run() {
        report::note(None, &format!("the backup would be {shown}"));
        return Ok(None);
    }
    report::note(None, &format!("the backup is {shown}"));
    Ok(Some(shown))
}

/// A dry run only checks that a backup could be taken.
pub fn take(
    cluster: &Cluster,
    path: &Path,
    sources: &Sources,
    keys: &PublicKeys,
) -> Result<Archive> {
    let Cluster { master, state, .. } = cluster;
    if !state.has_own_etcd() {
        return Err(Failure::refused("the cluster's etcd is not on its masters")
            .hint("back it up where it runs, with: etcdctl snapshot save"));
    }
    let masters = state.nodes.iter().filter(|node| node.master);
    let mut archive = Archive::new(Manifest {
        created: humantime::format_rfc3339_seconds(SystemTime::now()).to_string(),
        authority: cluster.credentials.ca(),
        config: state.config.clone(),
        record: state
            .record
            .as_ref()
            .map(Record::manifest)
            .unwrap_or_default(),
        masters: masters
            .filter_map(|node| Some((node.name.parse().ok()?, node.address?)))
            .collect(),
        volumes: sources.volumes.clone(),
    })?;
    archive.missed = sources.missed.clone();
    if master.is_dry_run() {
        return Ok(archive);
    }
    report::step(&master.label, "take a backup");
    let snapshot =
        Step::reads("take a backup", script!("maintain/backup")).using(script!("kube/components"));
    fetch(master, snapshot, &archive.part(SNAPSHOT))?;
    fetch(
        master,
        Step::reads("copy its keys", script!("maintain/backup-files")),
        &archive.part(FILES),
    )?;
    report::host_idle(&master.label);

    let mut failure = None;
    let saved = archive.save(path, keys, &mut |volume, to| {
        let read = sources.read(volume, to)?;
        read.map_err(|own| io::Error::other(failure.insert(own).message.clone()))
    });
    failure.map_or(saved, Err)?;
    Ok(archive)
}

fn fetch(master: &Host, step: Step, to: &Path) -> Result<()> {
    let mut file = GzDecoder::new(File::create(to).map_err(Archive::no_room)?);
    master
        .fetch(step.within(3600), &mut file)
        .map_err(Archive::no_room)??;
    file.try_finish().map_err(Archive::no_room)
}

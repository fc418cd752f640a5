//! Taking a backup: etcd, the keys and the configuration, in one verified archive on this machine.

use crate::artifacts::backup::{Archive, FILES, Manifest, SNAPSHOT, manifest_in};
use crate::cluster::Cluster;
use crate::config::files;
use crate::failure::{Context, Failure, Result};
use crate::kube::Record;
use crate::remote::{Host, Step, script};
use crate::report;
use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::write::GzDecoder;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

pub fn dated_name() -> PathBuf {
    format!("k8s-cluster-backup-{}.tar.gz", report::timestamp()).into()
}

/// `upgrade` names its own backups differently, so that it never deletes one that the user took.
const UPGRADE_PREFIX: &str = "k8s-cluster-upgrade-";
const UPGRADE_BACKUPS_KEPT: usize = 3;

fn upgrade_folder() -> PathBuf {
    files::xdg_folder("XDG_STATE_HOME", ".local/state").join("backups")
}

/// Where `upgrade` writes its backup, unless the user names a file.
pub fn upgrade_path() -> PathBuf {
    upgrade_folder().join(format!("{UPGRADE_PREFIX}{}.tar.gz", report::timestamp()))
}

/// Where `adopt` writes its backup, unless the user names a file.
pub fn adoption_path() -> PathBuf {
    upgrade_folder().join(dated_name())
}

/// The backup with which a command begins. Returns its path, which a dry run only announces.
pub fn take_first(cluster: &Cluster, path: &Path) -> Result<Option<String>> {
    take(cluster, path)?;
    let shown = path.display().to_string();
    if cluster.master.is_dry_run() {
        report::note(None, &format!("the backup would be {shown}"));
        return Ok(None);
    }
    report::note(None, &format!("the backup is {shown}"));
    Ok(Some(shown))
}

/// Deletes all but the newest of the backups that upgrades of this cluster have left.
pub fn delete_old_upgrade_backups(cluster: &Cluster) {
    let is_own = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        name.starts_with(UPGRADE_PREFIX)
            && name.ends_with(".tar.gz")
            && manifest_in(path).is_some_and(|old| old.authority == cluster.credentials.ca())
    };
    let entries = fs::read_dir(upgrade_folder())
        .into_iter()
        .flatten()
        .flatten();
    let mut own = Vec::from_iter(entries.map(|entry| entry.path()).filter(is_own));
    own.sort();
    for path in own.iter().rev().skip(UPGRADE_BACKUPS_KEPT) {
        let name = path.display();
        match fs::remove_file(path) {
            Ok(()) => report::note(None, &format!("deleted the old backup {name}")),
            Err(error) => report::warn(
                None,
                &format!("cannot delete the old backup {name}: {error}"),
            ),
        }
    }
}

/// A dry run only checks that a backup could be taken.
pub fn take(cluster: &Cluster, path: &Path) -> Result<()> {
    let Cluster { master, state, .. } = cluster;
    if !state.has_own_etcd() {
        return Err(Failure::refused("the cluster's etcd is not on its masters")
            .hint("back it up where it runs, with: etcdctl snapshot save"));
    }
    if master.is_dry_run() {
        return Ok(());
    }
    let masters = state.nodes.iter().filter(|node| node.master);
    let archive = Archive::new(Manifest {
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
    })?;
    report::step(&master.label, "take a backup");
    let step =
        Step::reads("take a backup", script!("maintain/backup")).using(script!("kube/components"));
    master.run(
        step.text("SNAPSHOT", SNAPSHOT)
            .text("FILES", FILES)
            .within(900),
    )?;
    for name in [SNAPSHOT, FILES] {
        fetch(master, name, &archive.part(name))?;
    }
    archive.save(path)
}

/// Fetches in pieces through the root session, so that the login user can never read a key, and memory stays flat.
fn fetch(master: &Host, name: &str, to: &Path) -> Result<()> {
    let cannot = format!("cannot fetch {name}");
    let not_written = |error: io::Error| {
        if files::is_full_disk(&error) {
            return Archive::no_room(error);
        }
        Failure::failed(format!("{cannot}: {error}"))
    };
    let mut file = GzDecoder::new(File::create(to).map_err(not_written)?);
    for number in 0.. {
        let step = Step::reads("fetch the backup", script!("session/read-piece"))
            .text("NAME", name)
            .text("PIECE", number);
        let found = master.run(step.within(900))?;
        let piece = BASE64_STANDARD
            .decode(found.text("piece"))
            .or_fail(&cannot)?;
        if piece.is_empty() {
            break;
        }
        file.write_all(&piece).map_err(not_written)?;
    }
    file.try_finish().map_err(not_written)
}

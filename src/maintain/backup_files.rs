//! Backups on this machine: their dated names, and deleting the old ones.

use crate::artifacts::backup::{Archive, Label, label_of};
use crate::config::{files, pattern};
use crate::report;
use std::fs;
use std::path::{Path, PathBuf};

const PREFIX: &str = "k8s-cluster-backup-";
/// `upgrade` names its own backups differently, so that it never deletes one that the user took.
const UPGRADE_PREFIX: &str = "k8s-cluster-upgrade-";
const UPGRADE_BACKUPS_KEPT: usize = 3;

fn dated(folder: &Path, prefix: &str) -> PathBuf {
    folder.join(format!("{prefix}{}.tar.gz", report::timestamp()))
}

pub fn dated_in(folder: &Path) -> PathBuf {
    dated(folder, PREFIX)
}

fn own_folder() -> PathBuf {
    files::xdg_folder("XDG_STATE_HOME", ".local/state").join("backups")
}

/// Where `upgrade` writes its backup, unless the user names a file.
pub fn upgrade_path() -> PathBuf {
    dated(&own_folder(), UPGRADE_PREFIX)
}

/// Where `adopt` writes its backup, unless the user names a file.
pub fn adoption_path() -> PathBuf {
    dated_in(&own_folder())
}

/// The backups of this kind that still have their dated names, newest first.
fn dated_ones(folder: &Path, prefix: &str, is_own: impl Fn(&Label) -> bool) -> Vec<PathBuf> {
    let is_dated = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let rest = name.strip_prefix(prefix).unwrap_or_default();
        pattern!(r"^[0-9][0-9T.Z]*\.tar\.gz$").is_match(rest)
            && label_of(path).is_some_and(|old| is_own(&old))
    };
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths = Vec::from_iter(entries.map(|entry| entry.path()).filter(is_dated));
    paths.sort_by(|a, b| b.cmp(a));
    paths
}

/// The backups beside `new` that `--keep` has no room for. `new` always stays, even if the clock has gone back.
/// So does the last copy of each volume that the cluster still has, and `archive` lacks.
pub fn surplus(new: &Path, archive: &Archive, keep: usize) -> Vec<PathBuf> {
    let new = std::path::absolute(new).unwrap_or(new.to_owned());
    let folder = new.parent().unwrap_or(&new);
    let label = archive.label();
    let mut older = dated_ones(folder, PREFIX, |old| old.is_like(&label));
    older.retain(|path| *path != new);
    let mut surplus = Vec::from_iter(older.into_iter().skip(keep - 1));
    for name in &archive.missed {
        let copies = dated_ones(folder, PREFIX, |old| {
            old.is_like(&label) && old.has_volume(name)
        });
        if let Some(last) = surplus
            .extract_if(.., |path| copies.first() == Some(path))
            .next()
        {
            report::note(
                None,
                &format!(
                    "kept {}, which has the last copy of the volume {name}",
                    last.display()
                ),
            );
        }
    }
    surplus
}

/// Deletes all but the newest of the backups that upgrades of the cluster with this CA have left.
pub fn delete_old_upgrade_backups(authority: &str) {
    let own = dated_ones(&own_folder(), UPGRADE_PREFIX, |old| {
        old.authority == authority
    });
    own.iter()
        .skip(UPGRADE_BACKUPS_KEPT)
        .for_each(|path| delete(path));
}

pub fn delete(path: &Path) {
    let name = path.display();
    match fs::remove_file(path) {
        Ok(()) => report::note(None, &format!("deleted the old backup {name}")),
        Err(error) => report::warn(
            None,
            &format!("cannot delete the old backup {name}: {error}"),
        ),
    }
}

//! A backup whose small parts lie unpacked in a private folder. The volumes never do.

use super::manifest::{Manifest, VolumeData};
use crate::config::files;
use crate::failure::{Failure, Result};
use std::collections::BTreeMap;
use std::fs::Permissions;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use tempfile::TempDir;

pub const MANIFEST: &str = "backup.json";
pub const SNAPSHOT: &str = "etcd.db";
/// A master's /etc/kubernetes.
pub const FILES: &str = "kubernetes.tar";
/// The last entry of a backup that has volumes.
pub const VOLUMES: &str = "volumes.json";
/// A whole backup, inside one that is encrypted.
pub const ENCRYPTED: &str = "encrypted.age";

pub struct Archive {
    pub manifest: Manifest,
    /// By each volume's name.
    pub data: BTreeMap<String, VolumeData>,
    /// For a new backup, the names of the volumes on nodes that it was asked for, and had to leave out.
    pub missed: Vec<String>,
    pub(super) folder: TempDir,
}

impl Archive {
    /// An empty archive, whose parts the caller then writes to the paths that `part` gives.
    pub fn new(manifest: Manifest) -> Result<Archive> {
        // The folder will hold keys, so a signal must leave time to delete it.
        crate::process::interrupt::allow_clean_up();
        let folder = tempfile::Builder::new()
            .permissions(Permissions::from_mode(0o700))
            .tempdir();
        Ok(Archive {
            manifest,
            data: BTreeMap::new(),
            missed: Vec::new(),
            folder: folder.map_err(Archive::no_room)?,
        })
    }

    /// For a failed write to one of the parts.
    pub fn no_room(error: io::Error) -> Failure {
        let error = files::name_full_disk(error, &std::env::temp_dir());
        Failure::failed(format!("cannot work on the backup: {error}"))
            .hint("set TMPDIR to a folder with room for etcd's data")
    }

    pub fn part(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }
}

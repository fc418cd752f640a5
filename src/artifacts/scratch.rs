//! A private copy of an image archive on the cache's disk, which does not outlast the run, however that ends.

use crate::failure::{Context, Result};
use crate::process::Child;
use std::fs::{self, File};
use std::path::Path;
use tempfile::NamedTempFile;

const PREFIX: &str = "image-";
/// A shell's input ends when this process does, even after `kill -9`.
const DELETE_AT_END_OF_INPUT: &str = r#"read -r line; command -p rm -f -- "$0""#;

/// The file has a name, because scp needs one.
pub struct Scratch {
    pub file: NamedTempFile,
    _deleter: Child,
    /// Keeps `sweep` away.
    _folder_lock: File,
}

impl Scratch {
    pub fn create(folder: &Path) -> Result<Scratch> {
        let cannot_write = format!("cannot write in {}", folder.display());
        fs::create_dir_all(folder).or_fail(&cannot_write)?;
        let folder_lock = File::open(folder).or_fail(&cannot_write)?;
        folder_lock.lock_shared().or_fail(&cannot_write)?;
        let file = NamedTempFile::with_prefix_in(PREFIX, folder).or_fail(&cannot_write)?;
        let arguments = [
            "-c".into(),
            DELETE_AT_END_OF_INPUT.into(),
            file.path().into(),
        ];
        Ok(Scratch {
            _deleter: Child::start("/bin/sh", &arguments)?,
            file,
            _folder_lock: folder_lock,
        })
    }
}

/// Deletes the copies that a power cut left, unless a run that has one is still going.
pub fn sweep(folder: &Path) {
    let Ok(lock) = File::open(folder) else {
        return;
    };
    if lock.try_lock().is_err() {
        return;
    }
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_name().to_string_lossy().starts_with(PREFIX) {
            let _ = fs::remove_file(entry.path());
        }
    }
}

//! The file that `--output` names. It is always written, but a different file in its place is kept.

use crate::config::files;
use crate::failure::{Context, Failure, Result};
use crate::report;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

/// `replaces_own` says that `path` holds an earlier output of the same kind, of which a nightly script wants no copies.
pub fn write(
    path: &Path,
    replaces_own: bool,
    fill: impl FnOnce(&File, &Path) -> io::Result<()>,
) -> Result<()> {
    let fill_and_keep = |file: &File, temporary: &Path| {
        fill(file, temporary)?;
        if !replaces_own && fs::metadata(path).is_ok_and(|old| old.len() > 0) {
            let copy = keep_copy(path)?;
            let warning = format!(
                "{} already held something else, which was saved as {}",
                path.display(),
                copy.display()
            );
            report::warn(None, &warning);
        }
        Ok(())
    };
    files::write_private_with(path, fill_and_keep)
        .or_fail(format!("cannot write {}", path.display()))
}

/// For a command that changes something before it writes its file.
pub fn require_writable(path: &Path) -> Result<()> {
    let cannot_write = format!("cannot write {}", path.display());
    if path.exists() && !path.is_file() {
        return Err(
            Failure::usage(format!("{cannot_write}: it is not a regular file")).hint("name a file"),
        );
    }
    let folder = path.ancestors().skip(1).find(|folder| folder.exists());
    tempfile::tempfile_in(folder.unwrap_or(Path::new(".")))
        .map(drop)
        .or_usage(cannot_write)
}

/// Copies a file to a new, private one beside it.
pub fn keep_copy(path: &Path) -> io::Result<PathBuf> {
    let mut copy = path.with_added_extension(format!("{}.bak", report::timestamp()));
    while copy.exists() {
        copy.add_extension("bak");
    }
    files::write_private_with(&copy, |mut file, _| {
        io::copy(&mut File::open(path)?, &mut file).map(drop)
    })?;
    Ok(copy)
}

/// `None` unless it is a regular file: opening a pipe would wait for a writer.
pub fn open_old(path: &Path) -> Option<File> {
    if !path.is_file() {
        return None;
    }
    File::open(path).ok()
}

/// Whether `tar` is an archive whose first entry has a name that starts like this.
pub fn begins_with_entry(tar: impl Read, name: &str) -> bool {
    let mut archive = tar::Archive::new(tar);
    let first = archive
        .entries()
        .ok()
        .and_then(|mut entries| entries.next()?.ok());
    first.is_some_and(|entry| entry.path_bytes().starts_with(name.as_bytes()))
}

//! A full log for each host, in a folder for each run.

use super::output::{Event, event};
use super::redact;
use crate::config::files;
use std::fs::{self, DirBuilder, OpenOptions};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::SystemTime;

const RUNS_KEPT: usize = 100;
/// In a run's folder: the `--master` of the cluster that the run reached.
const MASTER_FILE: &str = "master";

static FOLDER: OnceLock<Option<PathBuf>> = OnceLock::new();
static MASTER: OnceLock<String> = OnceLock::new();

/// This run's folder, if anything was logged.
pub fn folder() -> Option<&'static Path> {
    FOLDER.get()?.as_deref()
}

/// Adds a line to a host's log. The file is opened each time, so that many hosts do not use up the open files.
pub fn append(host: &str, text: &str) {
    let Some(folder) = FOLDER.get_or_init(create_folder) else {
        return;
    };
    let line = format!(
        "{} {}\n",
        humantime::format_rfc3339_millis(SystemTime::now()),
        redact(text)
    );
    let file = OpenOptions::new()
        .create(true)
        .append(true)
        .mode(0o600)
        .open(folder.join(format!("{host}.log")));
    // A full disk here must not stop the work on the hosts.
    let _ = file.and_then(|mut file| file.write_all(line.as_bytes()));
}

/// Notes beside the logs how this run named its cluster, as in `--master m1`.
/// A run that logs nothing, such as `status`, leaves no note either, so it never pushes older logs out.
pub fn remember_master(flag: &str) {
    MASTER.get_or_init(|| flag.to_owned());
    if let Some(Some(folder)) = FOLDER.get() {
        write_master(folder);
    }
}

fn write_master(folder: &Path) {
    if let Some(flag) = MASTER.get() {
        // It only serves a later hint.
        let _ = fs::write(folder.join(MASTER_FILE), flag);
    }
}

/// How earlier runs named their clusters, newest first and without repeats.
pub fn remembered_masters() -> Vec<String> {
    let newest_first = runs_in(&runs_folder()).into_iter().rev();
    let flags = newest_first.filter_map(|run| fs::read_to_string(run.join(MASTER_FILE)).ok());
    Vec::from_iter(indexmap::IndexSet::<String>::from_iter(flags))
}

fn runs_folder() -> PathBuf {
    files::xdg_folder("XDG_STATE_HOME", ".local/state").join("runs")
}

/// Oldest first.
fn runs_in(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut runs = Vec::from_iter(entries.map(|entry| entry.path()));
    runs.sort();
    runs
}

/// The current time, in a form that suits a file's name.
pub fn timestamp() -> String {
    humantime::format_rfc3339_millis(SystemTime::now())
        .to_string()
        .replace([':', '-'], "")
}

/// Creates this run's folder, and removes those of the oldest runs.
fn create_folder() -> Option<PathBuf> {
    let runs = runs_folder();
    let folder = runs.join(format!("{}-{}", timestamp(), std::process::id()));
    if let Err(error) = DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(&folder)
    {
        event(
            Event::Warning,
            None,
            &format!(
                "no logs are kept: cannot create {}: {error}",
                runs.display()
            ),
        );
        return None;
    }
    write_master(&folder);
    for old in runs_in(&runs).iter().rev().skip(RUNS_KEPT) {
        let _ = fs::remove_dir_all(old);
    }
    Some(folder)
}

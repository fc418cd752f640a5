pub mod archive;
mod capture;
mod cluster;
mod cluster_file;
mod disk;
mod hand_edits;
mod lab;
mod offline;
mod run;
mod saved;
mod strike;
mod workload;

pub use capture::Capture;
pub use cluster::PODMAN_FILE;
pub use cluster_file::ClusterFile;
pub use lab::Lab;
pub use offline::Offline;
pub use run::Run;
pub use saved::{CLUSTER, Saved};
pub use strike::{Fault, chosen_part, strike, try_strike};

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

pub const BINARY: &str = env!("CARGO_BIN_EXE_k8s-cluster");
pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// A test leaves out what needs a missing program, except under CI.
pub fn is_installed(program: &str) -> bool {
    let is_there = which::which(program).is_ok();
    assert!(
        is_there || std::env::var_os("CI").is_none(),
        "{program} is not installed"
    );
    if !is_there {
        not_run(&format!("what needs {program}, which is not installed"));
    }
    is_there
}

/// Not through eprintln!, which the test runner would swallow.
pub fn not_run(what: &str) {
    std::io::Write::write_all(
        &mut std::io::stderr(),
        format!("NOT RUN: {what}\n").as_bytes(),
    )
    .unwrap();
}

pub fn files_under(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    entries
        .flat_map(|path| {
            if path.is_dir() {
                files_under(&path)
            } else {
                vec![path]
            }
        })
        .collect()
}

/// The text of each script in scripts/remote, by its file's name, which is unique across the folders.
pub static HOST_SCRIPTS: LazyLock<BTreeMap<String, String>> = LazyLock::new(|| {
    let mut scripts = BTreeMap::new();
    for path in files_under(&Path::new(ROOT).join("scripts/remote")) {
        let name = path.file_name().unwrap().to_str().unwrap().to_owned();
        let namesake = scripts.insert(name, std::fs::read_to_string(&path).unwrap());
        assert!(namesake.is_none(), "{path:?} has a namesake");
    }
    scripts
});

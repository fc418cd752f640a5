//! The one table of component versions.

use crate::failure::{Failure, Result};

pub const DEFAULT_MINOR: u64 = 36;

pub struct Defaults {
    /// Used when the newest patch cannot be looked up.
    pub kubernetes: &'static str,
    pub containerd: &'static str,
    pub runc: &'static str,
    pub cni_plugins: &'static str,
    pub crictl: &'static str,
    pub pause: &'static str,
    pub calico: &'static str,
    pub flannel: &'static str,
}

#[rustfmt::skip]
const TABLE: [[&str; 8]; 7] = [
    // kubernetes containerd runc     CNI      crictl    pause     calico    flannel
    ["1.31.14",   "2.0.7",   "1.4.3", "1.9.1", "1.31.1", "3.10",   "3.30.3", "0.28.9"],
    ["1.32.13",   "2.0.7",   "1.4.3", "1.9.1", "1.32.0", "3.10",   "3.30.3", "0.28.9"],
    ["1.33.13",   "2.0.7",   "1.4.3", "1.9.1", "1.33.0", "3.10",   "3.30.3", "0.28.9"],
    ["1.34.11",   "2.0.7",   "1.4.3", "1.9.1", "1.34.0", "3.10.1", "3.32.1", "0.28.9"],
    ["1.35.8",    "2.3.4",   "1.4.3", "1.9.1", "1.35.0", "3.10.1", "3.32.1", "0.28.9"],
    ["1.36.4",    "2.3.4",   "1.4.3", "1.9.1", "1.36.0", "3.10.2", "3.32.1", "0.28.9"],
    ["1.37.3",    "2.3.4",   "1.4.3", "1.9.1", "1.36.0", "3.10.2", "3.33.0", "0.28.9"],
];

pub fn defaults_for(minor: u64) -> Result<Defaults> {
    let row = TABLE.iter().find(|row| row[0].starts_with(&format!("1.{minor}.")));
    let Some(&[kubernetes, containerd, runc, cni_plugins, crictl, pause, calico, flannel]) = row else {
        let (oldest, newest) = (&TABLE[0][0][..4], &TABLE[TABLE.len() - 1][0][..4]);
        return Err(Failure::usage(format!("Kubernetes 1.{minor} is not supported"))
            .hint(format!("choose a version from {oldest} to {newest}")));
    };
    Ok(Defaults { kubernetes, containerd, runc, cni_plugins, crictl, pause, calico, flannel })
}

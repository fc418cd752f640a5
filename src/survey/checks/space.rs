//! Checks that each file system holds the install, and then still has what the kubelet wants to keep free.

use super::eviction::{self, Threshold};
use super::finding::Findings;
use crate::config::{Check, Cni};
use crate::node::Machine;
use crate::node::facts::FileSystem;
use crate::node::install::programs;
use crate::spec::ClusterSpec;

const MB: u64 = 1024 * 1024;

// Estimates of what an install writes. containerd keeps each image both packed and unpacked.
const PROGRAMS_MB: u64 = 450;
const NODE_IMAGES_MB: u64 = 250;
/// Calico's, which also stands for any other network that has images.
const NETWORK_IMAGES_MB: u64 = 700;
const CONTROL_PLANE_IMAGES_MB: u64 = 650;
const ETCD_MB: u64 = 350;

const FIX: &str = "free some space there or enlarge the disk, or lower the kubelet's evictionHard in the cluster's --kubeadm-config";

pub fn file_systems(spec: &ClusterSpec, findings: &mut Findings) {
    let machine = findings.machine;
    // Its thresholds are another tool's, and unknown here.
    if machine.is_managed_elsewhere() {
        return;
    }
    let disks = &machine.facts.disks;
    let thresholds = eviction::thresholds(spec, machine);
    let mut seen = Vec::new();
    let all = [&disks.kubelet, &disks.images, &disks.etcd, &disks.programs];
    for disk in all.into_iter().flatten() {
        if seen.contains(&disk.device) {
            continue;
        }
        seen.push(disk.device);
        let mut own = Vec::from_iter(&thresholds);
        own.retain(|threshold| {
            (threshold.signal.starts_with("nodefs.") && is_same(disk, &disks.kubelet))
                || (threshold.signal.starts_with("imagefs.") && is_same(disk, &disks.images))
        });
        bytes(disk, install_mb(spec, machine, disk), &own, findings);
        inodes(disk, &own, findings);
    }
}

fn is_same(disk: &FileSystem, other: &Option<FileSystem>) -> bool {
    other
        .as_ref()
        .is_some_and(|other| other.device == disk.device)
}

/// How much the install will write to this file system.
fn install_mb(spec: &ClusterSpec, machine: &Machine, disk: &FileSystem) -> u64 {
    if machine.is_member() {
        return 0;
    }
    let disks = &machine.facts.disks;
    let mut size = 0;
    if machine.is_master() && is_same(disk, &disks.etcd) {
        size += ETCD_MB;
    }
    // A reset, or an attempt that failed, leaves the programs and the images in place.
    if programs::missing_releases(spec, machine).is_empty() {
        return size;
    }
    if is_same(disk, &disks.programs) {
        size += PROGRAMS_MB;
    }
    if is_same(disk, &disks.images) {
        size += NODE_IMAGES_MB;
        if spec.cni != Cni::Bridge {
            size += NETWORK_IMAGES_MB;
        }
        if machine.is_master() {
            size += CONTROL_PLANE_IMAGES_MB;
        }
    }
    size
}

/// Of the thresholds whose signal has this ending, the one that keeps the most free, with that amount.
fn strictest(thresholds: &[&Threshold], ending: &str, capacity: u64) -> Option<(u64, String)> {
    let mut found = Vec::new();
    for threshold @ Threshold { signal, value } in thresholds {
        let reserve = threshold.reserve(capacity);
        if signal.ends_with(ending) && reserve > 0 {
            found.push((reserve, format!("{signal}<{value}")));
        }
    }
    found.into_iter().max()
}

fn bytes(disk: &FileSystem, install: u64, thresholds: &[&Threshold], findings: &mut Findings) {
    let free = disk.free_bytes / MB;
    let (reserve, rule) = strictest(thresholds, ".available", disk.bytes).unwrap_or_default();
    let reserve = reserve / MB;
    if free >= install + reserve {
        return;
    }
    let has = format!("{} has {free} MB free", disk.path);
    let needs = format!("the install takes about {install} MB");
    let evicts = format!("the kubelet evicts pods below {reserve} MB ({rule})");
    if reserve == 0 {
        let fix = "free some space there or enlarge the disk";
        report(format!("{has}, and {needs}"), fix, findings);
    } else if install == 0 {
        report(format!("{has}, and {evicts}"), FIX, findings);
    } else {
        report(format!("{has}; {needs}, and {evicts}"), FIX, findings);
    }
}

fn inodes(disk: &FileSystem, thresholds: &[&Threshold], findings: &mut Findings) {
    if let Some((reserve, rule)) = strictest(thresholds, ".inodesFree", disk.inodes)
        && disk.inodes > 0
        && disk.free_inodes < reserve
    {
        let message = format!(
            "{} has {} inodes free, and the kubelet evicts pods below {reserve} ({rule})",
            disk.path, disk.free_inodes
        );
        let fix = "delete files there; to find them, use: du --inodes -x";
        report(message, fix, findings);
    }
}

/// A member is only warned of, so that one full disk does not hold up changes to the whole cluster.
fn report(message: String, fix: &str, findings: &mut Findings) {
    if findings.machine.is_member() {
        findings.warn(Check::Disk, message, fix);
    } else {
        findings.refuse(Check::Disk, message, fix);
    }
}

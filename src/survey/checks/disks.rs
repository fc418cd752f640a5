//! What `setup-ceph` refuses of a node and its disks.

use super::finding::Finding;
use crate::config::{Ceph, Check, Device};
use crate::node::Facts;
use crate::remote::{Results, Step, script};

const SMALLEST: u64 = 5 << 30;
/// The GiB of a disk at which Ceph keeps copies of its label. Rook passes over a disk that still has any of them.
const LABEL_COPIES: [u64; 4] = [1, 10, 100, 1000];
/// As the script words it.
const CEPHS_DATA: &str = "holds data of an earlier Ceph cluster";

pub fn look(ceph: &Ceph) -> Step {
    Step::reads("look at the disks", script!("survey/disks"))
        .list("DEVICES", &ceph.devices)
        .list("LABEL_COPIES", LABEL_COPIES)
}

/// Whether Ceph's data is all that the disk holds. A copy of Ceph's label outlasts a new file system.
pub fn holds_cephs_data(found: &Results, device: &Device) -> bool {
    found.text(&format!("use:{device}")).is_empty()
        && found.text(&format!("contents:{device}")) == CEPHS_DATA
}

fn how_to_erase(device: &Device, bytes: u64) -> String {
    let zero = format!("dd if=/dev/zero of={device} bs=1M");
    let mut command = format!("wipefs --all {device} && {zero} count=100");
    for gib in LABEL_COPIES.iter().filter(|gib| *gib << 30 < bytes) {
        command += &format!(" && {zero} count=1 seek={}", gib << 10);
    }
    command
}

/// `claimed` are this node's disks that an earlier run gave to Ceph; `None` if there is no Ceph yet.
pub fn node(
    host: &str,
    ceph: &Ceph,
    facts: &Facts,
    found: &Results,
    claimed: Option<&[Device]>,
) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut refuse = |check, message: String, fix: &str| {
        findings.push(Finding::refusal(host, check, message, fix))
    };
    for (what, net) in [("cluster", ceph.cluster_net), ("public", ceph.public_net)] {
        if !facts
            .addresses
            .iter()
            .any(|own| net.0.contains(&own.network.addr()))
        {
            refuse(
                Check::Address,
                format!("it has no address in the {what} network {net}"),
                "name a network that all these nodes are on",
            );
        }
    }
    if claimed.is_none() && found.has("rook-folder") {
        let fix = "if that Ceph cluster is gone for good, delete the folder";
        refuse(
            Check::Disks,
            "/var/lib/rook holds an earlier Ceph cluster's state".into(),
            fix,
        );
    }
    let about = |key: &str, device: &Device| found.text(&format!("{key}:{device}"));
    let new = || {
        ceph.devices
            .iter()
            .filter(|device| !claimed.unwrap_or_default().contains(device))
    };
    for device in new() {
        let same_disk = ceph
            .devices
            .iter()
            .find(|other| *other != device && about("number", other) == about("number", device));
        match (
            about("bytes", device),
            about("use", device),
            about("contents", device),
            same_disk,
        ) {
            ("", ..) => refuse(
                Check::Disks,
                format!("this host has no disk {device}"),
                "see its disks with lsblk",
            ),
            (.., Some(same_disk)) => refuse(
                Check::Disks,
                format!("{device} and {same_disk} are the same disk"),
                "name it once",
            ),
            (_, "", "", _) => {}
            (bytes, "", contents, _) => {
                let wipe = how_to_erase(device, bytes.parse().unwrap_or(0));
                refuse(
                    Check::Disks,
                    format!("{device} {contents}"),
                    &format!("name a blank disk, or erase this one with: {wipe}"),
                );
            }
            (_, used, ..) => refuse(
                Check::Disks,
                format!("{device} {used}"),
                "name a blank disk",
            ),
        }
    }
    for device in new().filter(|device| {
        about("bytes", device)
            .parse()
            .is_ok_and(|bytes: u64| bytes < SMALLEST)
    }) {
        findings.push(Finding::warning(
            host,
            Check::Disks,
            format!("{device} is under 5 GB"),
            "Ceph may ignore it",
        ));
    }
    // Only a warning, since the node can still hold data for the others.
    if found.has("no-rbd") {
        let fix = if facts.is_container {
            "on the machine that runs this container, run: modprobe rbd"
        } else {
            "install the running kernel's extra modules (linux-modules-extra or kernel-modules-extra), or boot a kernel that has it"
        };
        let message = "its kernel has no rbd module, so its pods cannot use Ceph's volumes";
        findings.push(Finding::warning(host, Check::Modules, message, fix));
    }
    findings
}

//! What `restore` keeps of the cluster that it replaces.

use super::hosts::{self, ETCD_DATA, SECRET, copies_of};
use super::sent::{RESTORE, SET_ASIDE};

const CA_KEY: &str = "/etc/kubernetes/pki/ca.key";

#[test]
fn the_first_master_keeps_its_old_data_and_keys() {
    let host = hosts::master();
    // As unpack-backup.sh leaves it.
    let work = "/var/lib/k8s-cluster/restoring";
    host.write(&format!("{work}/data/member/snap/db"), "the backup's data");
    host.sh(&format!(
        "tar -cf {work}/kubernetes.tar -C /etc/kubernetes ."
    ));
    host.write(CA_KEY, "today's key");

    host.send(&RESTORE).ok();
    assert_eq!(host.read(ETCD_DATA), "the backup's data");
    assert_eq!(host.read(CA_KEY).trim_end(), SECRET);
    assert_eq!(copies_of(&host, ETCD_DATA), "today's data");
    assert_eq!(copies_of(&host, CA_KEY), "today's key");
}

#[test]
fn each_other_master_keeps_its_old_data_and_keys() {
    let host = hosts::master();
    host.send(&SET_ASIDE).ok();
    assert_eq!(host.sh("node_state"), "fresh");
    assert_eq!(copies_of(&host, ETCD_DATA), "today's data");
    assert_eq!(copies_of(&host, CA_KEY), SECRET);
}

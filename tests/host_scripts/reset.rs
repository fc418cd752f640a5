//! What the wipe of `reset` and `remove-node` must keep, and what it must not.

use super::hosts::{self, CA_FILE, ETCD_DATA, SECRET, copies_of, node_files};
use super::sandbox::Sandbox;
use super::sent::{FORGET_CLUSTER, RESET};

const VOLUME: &str = "/var/lib/kubelet/pods/x/volumes/my data";
const ON_THE_DISK: &str = "/srv/data/file";

fn mount_a_disk(host: &Sandbox, point: &str) {
    host.write(ON_THE_DISK, "precious");
    host.sh(&format!(
        "mkdir -p '{point}'; mount --bind /srv/data '{point}'"
    ));
}

/// Kills the next wipe just after kubeadm has erased the CA, and the other signs of what the host was.
fn kill_a_wipe(host: &Sandbox) {
    let kubeadm = host.read("/usr/local/bin/kubeadm");
    host.program("kubeadm", &format!("{kubeadm}\nkill -KILL 0"));
    host.send(&RESET).exits(137);
    assert!(!host.has(CA_FILE));
    // With no cluster left, kubeadm may well fail.
    host.program("kubeadm", "exit 1");
}

#[test]
fn a_wipe_stops_at_a_volume_that_stays_mounted() {
    let host = hosts::worker();
    mount_a_disk(&host, VOLUME);
    host.program("umount", "echo 'target is busy' >&2; exit 32");
    let outcome = host.send(&RESET);
    assert_eq!(host.read(ON_THE_DISK), "precious");
    outcome
        .exits(1)
        .says(&format!("fail {VOLUME} is still mounted"));
    assert_eq!(host.sh("node_state"), "worker");

    host.sh("rm /usr/local/bin/umount");
    host.send(&RESET).ok();
    assert_eq!(host.read(ON_THE_DISK), "precious");
    assert_eq!(host.sh("node_state; ls -A /var/lib/kubelet"), "fresh");
}

#[test]
fn a_wipe_does_not_begin_with_a_disk_mounted_in_another_of_its_folders() {
    for point in [
        "/etc/kubernetes/pki/own",
        "/var/lib/etcd/member/wal",
        "/var/log/pods/own",
    ] {
        let host = hosts::master();
        mount_a_disk(&host, point);
        let before = node_files(&host);
        let outcome = host.send(&RESET);
        assert_eq!(host.read(ON_THE_DISK), "precious");
        assert_eq!(node_files(&host), before);
        outcome
            .exits(1)
            .says(&format!("fail {point} is still mounted"));
    }
}

#[test]
fn a_wipe_stops_at_a_disk_in_a_pod_networks_folder() {
    let host = hosts::worker();
    mount_a_disk(&host, "/run/calico/own");
    let outcome = host.send(&RESET);
    assert_eq!(host.read(ON_THE_DISK), "precious");
    outcome
        .exits(1)
        .says("fail /run/calico/own is still mounted");
}

#[test]
fn the_users_files_outlive_a_reset() {
    let own = [
        "/etc/kubernetes/manifests/.own.yaml",
        "/etc/kubernetes/pki/own.key",
        "/var/lib/kubelet/seccomp/own.json",
    ];
    let untouched = ["/etc/kubernetes/audit.yaml", "/var/lib/etcd/snapshot.db"];
    let host = hosts::master();
    for path in own.iter().chain(&untouched) {
        host.write(path, path);
    }
    let mut outcome = host.send(&RESET).ok();
    for path in own {
        assert_eq!(copies_of(&host, path), path);
        outcome = outcome.says(&format!("warn kept {path} as"));
    }
    for path in untouched {
        assert_eq!(host.read(path), path);
    }
    let kept = host.sh("find /var/lib/k8s-cluster/backup/kept -type f -printf '/%P\\n' | sort");
    assert_eq!(kept, own.join("\n"));
    assert!(!host.has("/var/lib/etcd/member"));
}

#[test]
fn a_foreign_etcd_outlives_a_reset() {
    let host = hosts::worker();
    host.write(ETCD_DATA, "mine");
    let outcome = host.send(&RESET).ok();
    assert_eq!(host.read(ETCD_DATA), "mine");
    outcome.says("warn left /var/lib/etcd/member as it is");
}

#[test]
fn a_foreign_etcd_outlives_a_reset_that_is_killed_and_repeated() {
    let host = hosts::worker();
    host.write(ETCD_DATA, "mine");
    kill_a_wipe(&host);
    host.send(&RESET).ok();
    assert_eq!(host.read(ETCD_DATA), "mine");
}

#[test]
fn a_removed_master_keeps_no_key_and_no_data_even_if_its_wipe_was_killed() {
    for is_killed in [false, true] {
        let host = hosts::master();
        // As renew-certs does.
        host.sh("back_up /etc/kubernetes");
        if is_killed {
            kill_a_wipe(&host);
        }
        // The wipe must not rely on it.
        host.program("kubeadm", "exit 1");
        host.send(&RESET).ok();
        host.send(&FORGET_CLUSTER).ok();
        let search =
            format!("grep -rl -e '{SECRET}' -e \"today's data\" /etc /var /run || (($? == 1))");
        assert_eq!(host.sh(&search), "");
    }
}

#[test]
fn a_removed_master_keeps_the_copies_of_another_clusters_keys() {
    let host = hosts::master();
    host.write(
        "/var/lib/k8s-cluster/backup/old/etc/kubernetes/pki/ca.crt",
        "another CA",
    );
    host.write(
        "/var/lib/k8s-cluster/backup/old/etc/kubernetes/pki/ca.key",
        "its key",
    );
    host.send(&RESET).ok();
    host.send(&FORGET_CLUSTER).ok();
    assert_eq!(copies_of(&host, "/pki/ca.key"), "its key");
}

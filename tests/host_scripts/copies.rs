//! The copies that are kept for safety stay few, and the one that matters is among them.

use super::hosts::{self, CA_FILE, ETCD_DATA, USED};
use super::sandbox::Sandbox;
use super::sent::SET_ASIDE;

const BACKUP: &str = "/var/lib/k8s-cluster/backup";

/// The first line of each copy of etcd's data, oldest first.
fn data_kept(host: &Sandbox) -> String {
    host.sh(&format!("head -qn 1 {BACKUP}/cluster.*{ETCD_DATA}"))
        .replace('\n', " ")
}

/// Makes the host a master of the cluster with this CA, and sets that aside as a restore does.
fn set_aside(host: &Sandbox, ca: &str, data: &str) {
    host.write(CA_FILE, ca);
    host.write("/etc/kubernetes/manifests/etcd.yaml", "");
    host.write(ETCD_DATA, &format!("{data}\n{USED}"));
    host.send(&SET_ASIDE).ok();
}

#[test]
fn three_copies_of_the_data_are_kept_and_renewals_push_none_out() {
    let host = hosts::prepared();
    set_aside(&host, "another CA", "other");
    for data in ["1", "2", "3", "4"] {
        set_aside(&host, "this CA", data);
    }
    host.write(CA_FILE, "this CA");
    host.write("/etc/kubernetes/tmp/kubeadm-backup-etcd-1/db", "");
    host.sh("for _ in {1..5}; do begin_cluster_copy; finish_cluster_copy; done");
    assert_eq!(data_kept(&host), "other 2 3 4");
    assert_eq!(host.sh("cluster_copies | grep -c ."), "7");
    assert_eq!(host.sh(&format!("find {BACKUP} -name tmp")), "");
}

#[test]
fn a_restore_that_keeps_failing_never_pushes_out_the_original_data() {
    let host = hosts::prepared();
    host.write("/var/lib/k8s-cluster/unfinished-restore", "");
    for data in ["original", "1", "2", "3", "4"] {
        set_aside(&host, "this CA", data);
    }
    assert_eq!(data_kept(&host), "original 2 3 4");

    // That restore was finished with `up`, and a month later another one fails.
    host.sh(r#"touch -d '30 days ago' "$STATE/copy-before-restore""#);
    for data in ["newer", "5", "6", "7"] {
        set_aside(&host, "this CA", data);
    }
    assert_eq!(data_kept(&host), "newer 5 6 7");
}

#[test]
fn the_keys_and_the_data_stay_together_when_setting_them_aside_is_killed() {
    let host = hosts::master();
    let kubeadm = host.read("/usr/local/bin/kubeadm");
    host.program("kubeadm", &format!("{kubeadm}\nkill -KILL 0"));
    host.send(&SET_ASIDE).exits(137);
    host.program("kubeadm", &kubeadm);
    host.send(&SET_ASIDE).ok();
    let copy = host.sh("cluster_copies");
    assert!(host.has(&format!("{copy}{ETCD_DATA}")));
    assert!(host.has(&format!("{copy}/etc/kubernetes/pki/ca.key")));
}

#[test]
fn a_file_is_copied_once() {
    let host = Sandbox::with(&["/etc/fstab"]);
    host.sh("back_up /etc/fstab; back_up /etc/fstab; echo edit >/etc/fstab; back_up /etc/fstab");
    assert_eq!(host.sh(&format!("ls {BACKUP} | grep -c .")), "2");
}

#[test]
fn kubeadms_copies_stay_few_while_an_upgrade_fails_and_one_is_left_after_it() {
    let host = Sandbox::with(&[
        "/etc/kubernetes/tmp/kubeadm-backup-etcd-0/",
        "/etc/kubernetes/tmp/own",
    ]);
    let left = || {
        host.sh("ls /etc/kubernetes/tmp")
            .replace("kubeadm-backup-etcd-", "")
    };
    for attempt in 1..=4 {
        let before = format!(
            "VERSION=1.36.0 APPLIES= SKIPS_CGROUPS=
            kubeadm() {{ mkdir /etc/kubernetes/tmp/kubeadm-backup-etcd-{attempt}; false; }}"
        );
        let lines = host.run(&before, &["kubeadm-copies", "upgrade"], "");
        assert_eq!(lines, ["fail kubeadm upgrade failed", "end 1"]);
    }
    assert_eq!(left(), "0\n1\n4\nown");
    assert_eq!(
        host.run("", &["kubeadm-copies", "upgrade-finish"], ""),
        ["end 0"]
    );
    assert_eq!(left(), "4\nown");
}

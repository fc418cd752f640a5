//! What the wipe of `reset` and `remove-node` must keep, and what it must not.

use super::hosts::{self, CA_FILE, ETCD_DATA, copies_of, node_files};
use super::sandbox::{Sandbox, inputs};
use super::sent::RESET;

const VOLUME: &str = "/var/lib/kubelet/pods/x/volumes/my data";
const ON_THE_DISK: &str = "/srv/data/file";

fn mount_a_disk(host: &Sandbox, point: &str) {
    host.write(ON_THE_DISK, "precious");
    host.sh(&format!(
        "mkdir -p '{point}'; mount --bind /srv/data '{point}'"
    ));
}

/// Kills the next wipe just after kubeadm has erased the CA, and the other signs of what the host was.
pub fn kill_a_wipe(host: &Sandbox) {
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
fn a_wipe_stops_at_a_kubelet_or_a_container_that_it_cannot_end() {
    let running = |name: &str, arguments: &str| {
        format!(
            "cp /bin/bash /tmp/{name}; /tmp/{name} -c 'sleep 100; :' {arguments} &\nuntil is_running {name}; do sleep 0.01; done"
        )
    };
    for (fault, expected) in [
        (
            format!(
                "systemctl() {{ [[ $* != 'stop kubelet' ]]; }}\n{}",
                running("kubelet", "")
            ),
            "fail cannot stop the kubelet",
        ),
        (
            format!(
                "systemctl() {{ [[ $* != *containerd ]]; }}\n{}",
                running("shim", "-namespace k8s.io")
            ),
            "fail containerd does not start",
        ),
        (
            r#"ctr() { [[ $4 == ls ]] && echo etcd; }"#.into(),
            "fail the container etcd does not end",
        ),
        (
            r#"ctr() { [[ $3$4 != containersls ]] || echo etcd; }"#.into(),
            "fail containerd does not delete the container etcd",
        ),
    ] {
        let host = hosts::master();
        let lines = host.run(
            &(inputs(&RESET) + &fault),
            &["wipe", "stop-vip", "secrets", "reset"],
            "",
        );
        assert_eq!(host.read(ETCD_DATA), "today's data");
        assert!(
            lines.iter().any(|line| line.starts_with(expected)),
            "{lines:?}"
        );
    }
}

#[test]
fn only_the_network_namespaces_of_pods_are_removed() {
    let host = hosts::worker();
    host.sh("mkdir /run/netns; for name in cni-0a1b cni-ffff own; do touch /run/netns/$name; mount --bind /calls /run/netns/$name; done");
    host.program(
        "ctr",
        r#"case $3$4 in
          containersls) [[ -e /deleted ]] || echo sandbox ;;
          containersinfo) echo '{"type": "network", "path": "/var/run/netns/cni-0a1b"}' ;;
          containersdelete) touch /deleted ;;
        esac"#,
    );
    host.send(&RESET).ok();
    assert_eq!(
        host.sh("ls /run/netns; grep -c /run/netns /proc/self/mountinfo"),
        "cni-ffff\nown\n2"
    );
}

#[test]
fn a_wipe_goes_on_when_containerd_never_answers_for_a_task_or_a_sandbox() {
    let host = hosts::worker();
    // Only a deadline ends those two requests. One that has none kills the step.
    host.program("timeout", r#"shift 4; HAS_DEADLINE=yes exec "$@""#);
    host.program(
        "ctr",
        r#"[[ -n $HAS_DEADLINE ]] || kill -KILL 0
        case $3$4 in
          containersls) [[ -e /deleted ]] || echo sandbox ;;
          containersdelete) touch /deleted ;;
          tasksdelete | sandboxesremove) exit 124 ;;
        esac"#,
    );
    host.send(&RESET).ok();
    assert!(host.has("/deleted"));
    assert_eq!(host.sh("node_state"), "fresh");
}

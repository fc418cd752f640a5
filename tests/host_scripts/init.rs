//! `init` and `join` clear away an unfinished attempt, and never a cluster.

use super::hosts::{self, CA_FILE, ETCD_DATA, USED, copies_of, node_files};
use super::sandbox::{Sandbox, inputs};
use super::sent::{INIT, JOIN};

const MARKER: &str = "/var/lib/k8s-cluster/initialising";
const OWN_FILES: &str = "/var/lib/k8s-cluster/own-files";

#[test]
fn a_finished_master_is_never_wiped() {
    // The marker of some earlier attempt must not count against this cluster.
    for marker in [None, Some("another CA")] {
        let host = hosts::master();
        if let Some(text) = marker {
            host.write(MARKER, text);
        }
        // Its API server is down.
        host.program("kubectl", "exit 1");
        let before = node_files(&host);

        let outcome = host.send(&INIT);
        assert_eq!(node_files(&host), before);
        outcome.ok().says("open overtaken");

        let outcome = host.send(&JOIN);
        assert_eq!(node_files(&host), before);
        outcome.exits(1).says("fail the host has become a master");
        assert_eq!(host.calls(), [""; 0]);
    }
}

#[test]
fn a_master_whose_kubeadm_had_finished_is_not_wiped_for_its_marker() {
    let host = hosts::master();
    host.write(MARKER, host.read(CA_FILE).trim_end());
    let before = node_files(&host);
    host.send(&INIT).ok();
    assert_eq!(node_files(&host), before);
    assert_eq!(host.sh("node_state"), "master");
}

/// A master whose init was cut short before kubeadm had finished.
fn unfinished() -> Sandbox {
    let host = hosts::master();
    host.write(MARKER, host.read(CA_FILE).trim_end());
    host.write(OWN_FILES, "");
    host
}

/// Runs init with this stand-in for kubectl. Each pause counts as a minute.
fn init_with(host: &Sandbox, kubectl: &str) -> String {
    let before = format!(
        "{}\nsleep() {{ command sleep 0.01; SECONDS=$((SECONDS + 60)); }}
        kubectl() {{ [[ $* != *'-f -' ]] || cat >/dev/null; {kubectl}; }}",
        inputs(&INIT)
    );
    host.run(&before, &["files", "wipe", "kubeadm", "init"], "")
        .join("\n")
}

#[test]
fn an_init_whose_cluster_never_came_up_starts_again_and_its_data_is_set_aside() {
    let host = unfinished();
    host.send(&INIT).ok();
    assert_eq!(host.read(CA_FILE), "a new CA\n");
    assert_eq!(copies_of(&host, ETCD_DATA), "today's data");
}

#[test]
fn any_sign_on_disk_saves_a_cluster_whose_api_server_is_silent() {
    for sign in [
        format!("echo {USED} >{ETCD_DATA}"),
        "echo kubelet-client-current.pem >/etc/kubernetes/kubelet.conf".into(),
        format!("rm {OWN_FILES}"),
    ] {
        let host = unfinished();
        host.sh(&sign);
        let before = node_files(&host);
        let said = init_with(&host, "false");
        assert!(said.contains("its API server does not answer"), "{said}");
        host.send(&JOIN).exits(1).says("its cluster may be in use");
        assert_eq!(node_files(&host), before);

        // It is only slow.
        let said = init_with(&host, "[[ -e /asked ]] || { touch /asked; false; }");
        assert!(said.ends_with("already finished\nend 0"), "{said}");
        assert_eq!(node_files(&host), before);
    }
}

#[test]
fn a_cluster_that_came_up_is_finished_with_its_own_keys_and_settings() {
    let host = unfinished();
    host.write(ETCD_DATA, USED);
    let before = node_files(&host);
    let applied = "/var/lib/k8s-cluster/initial-record";
    host.write(applied, "other settings");
    host.send(&INIT).exits(1).says("with other settings");

    host.write(applied, INIT.text("RECORD"));
    let said = init_with(&host, "[[ $* != *coredns* ]]");
    assert!(said.ends_with("end 0"), "{said}");
    assert!(
        host.calls()
            .iter()
            .any(|call| call.starts_with("kubeadm init --config"))
    );
    assert_eq!(node_files(&host), before);
    assert_eq!(host.sh("node_state"), "master");
}

#[test]
fn no_cluster_is_made_over_a_master_that_was_joining_or_being_restored() {
    for (marker, expected) in [
        ("joining", "was joining a cluster as a master"),
        ("unfinished-restore", "its restore was not finished"),
    ] {
        let host = unfinished();
        host.sh(&format!("set_marker {marker}"));
        let before = node_files(&host);
        host.send(&INIT).exits(1).says(expected);
        assert_eq!(node_files(&host), before);
    }
}

#[test]
fn a_worker_is_not_taken_over_with_a_token_that_cannot_be_checked() {
    let host = hosts::worker();
    host.write(CA_FILE, "another CA");
    let before = format!(
        "{}DOUBT_TOKEN=yes TAKE_OVER=yes\nrequire_api_port() {{ :; }}; kubectl() {{ echo timeout; false; }}",
        inputs(&JOIN)
    );
    let lines = host.run(&before, &["files", "wipe", "kubeadm", "join"], "");
    assert_eq!(
        lines[0],
        "fail cannot find out whether the cluster accepts the token: timeout"
    );
    assert_eq!(host.read(CA_FILE), "another CA");
}

#[test]
fn no_cluster_is_made_over_a_foreign_etcd() {
    let host = hosts::prepared();
    host.write(ETCD_DATA, "mine");
    host.send(&INIT)
        .exits(1)
        .says("an etcd that kubeadm did not set up");
    assert_eq!(host.read(ETCD_DATA), "mine");
}

//! `init` and `join` clear away an unfinished attempt, and never a cluster.

use super::hosts::{self, CA_FILE, ETCD_DATA, copies_of, node_files};
use super::sent::{INIT, JOIN};

const MARKER: &str = "/var/lib/k8s-cluster/initialising";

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

#[test]
fn an_unfinished_init_starts_again_and_its_data_is_set_aside() {
    let host = hosts::master();
    host.write(MARKER, host.read(CA_FILE).trim_end());
    host.program("kubectl", r#"cat >/dev/null; [[ $* != *' get '* ]]"#);
    host.send(&INIT).ok();
    assert_eq!(host.read(CA_FILE), "a new CA\n");
    assert_eq!(copies_of(&host, ETCD_DATA), "today's data");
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

//! Faults whose symptom is far from their cause. Each is named, and where possible before anything changes.

use crate::scripted::{Reply, World};
use serde_json::json;

#[test]
fn another_kubernetes_is_refused_on_a_new_host_and_warned_of_on_a_node() {
    let world = World::built();
    for (host, unit) in [
        ("w1", "/etc/systemd/system/a.wants/k3s.service"),
        ("w3", "/etc/systemd/system/a.wants/k3s-agent.service"),
        ("w4", "/etc/systemd/system/a.wants/rke2-server.service"),
        (
            "w5",
            "/etc/systemd/system/a.wants/snap.microk8s.daemon-kubelite.service",
        ),
    ] {
        world.host(host, |host| host.facts.insert("other-kubernetes", unit));
    }
    world
        .run("check --master m1 w3 w4 w5 --json")
        .exits(3)
        .blames("w3", &["it has k3s", "k3s-agent-uninstall.sh"])
        .blames("w4", &["it has RKE2"])
        .blames("w5", &["it has MicroK8s"]);
    world.run("check --master m1 w1").ok().says("it has k3s");
}

#[test]
fn flannel_is_refused_an_earlier_clusters_bridge() {
    let world = World::fresh();
    world.host("w1", |host| host.bridge_range = Some("10.42.0.1/24"));
    world
        .run("check --master m1 w1 --cni flannel")
        .exits(3)
        .says("its cni0 has 10.42.0.1/24");
    world.run("check --master m1 w1 --cni bridge").ok();
}

#[test]
fn a_master_that_cannot_sign_is_refused_only_when_a_host_is_to_join() {
    let world = World::built();
    world.host("m1", |host| {
        host.facts.insert("signing-bundle", "/pki/ca.crt")
    });
    let cause = "/pki/ca.crt holds more than one certificate";
    world
        .run("setup-workers --master m1 w3")
        .exits(3)
        .says(cause);
    world.log().assert_no_change();
    world.run("check --master m1 w1").ok().says(cause);
}

#[test]
fn an_api_server_that_forbids_the_admin_has_its_host_examined() {
    let world = World::built();
    world.reply(
        "m1: ask the API server",
        Reply::fail(
            "kubectl get failed",
            "Error from server (Forbidden): nodes is forbidden",
        ),
    );
    world.reply(
        "m1: gather evidence",
        Reply::value(
            "lines",
            "etcd has none of the cluster's data in /var/lib/etcd",
        ),
    );
    for command in ["status", "up"] {
        world
            .run(&format!("{command} --master m1"))
            .exits(1)
            .says("etcd is empty")
            .says("k8s-cluster restore");
    }
}

#[test]
fn only_a_masters_kubelet_waits_for_etcds_disk() {
    let world = World::built();
    let waits = |name| {
        let unit = world.host(name, |host| {
            host.files["/etc/systemd/system/kubelet.service"].clone()
        });
        unit.contains("\nRequiresMountsFor=/var/lib/etcd\n")
    };
    assert_eq!([waits("m1"), waits("w1")], [true, false]);
}

#[test]
fn each_policy_of_sudo_is_named_and_no_password_is_asked_for() {
    let world = World::fresh();
    for (host, said, frame) in [
        (
            "w1",
            "sudo: sorry, you must have a tty to run sudo",
            "password",
        ),
        ("w2", "the root shell may not start programs", "no-root"),
        (
            "w3",
            "Sorry, user ubuntu is not allowed to execute '/usr/bin/bash -c x' as root on w3.",
            "password",
        ),
    ] {
        world.host(host, |host| {
            host.sudo_says = said;
            host.login_frames = vec![frame];
        });
    }
    world
        .run("check --master m1 w1 w2 w3 --json")
        .exits(3)
        .blames(
            "w1",
            &["`requiretty` policy", "Defaults:ubuntu !requiretty"],
        )
        .blames("w2", &["`noexec` policy"])
        .blames("w3", &["do not let ubuntu run a shell"])
        .never_says("wants a password");
}

fn with_bare_pod_on_w2() -> World {
    let world = World::built();
    let pod = |name: &str, more: serde_json::Value| {
        let mut metadata = more;
        metadata["name"] = name.into();
        metadata["namespace"] = "default".into();
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"nodeName": "w2"}})
            .to_string()
    };
    world.apply(&pod("debug", json!({})));
    world.apply(&pod(
        "leaving",
        json!({"deletionTimestamp": "2030-01-01T00:00:00Z"}),
    ));
    world
}

#[test]
fn a_bare_pod_is_found_before_any_change_and_deleted_only_on_request() {
    for command in ["reboot --master m1", "upgrade --master m1 --to 1.37"] {
        let world = with_bare_pod_on_w2();
        for flag in ["--dry-run", ""] {
            world
                .run(&format!("{command} {flag}"))
                .exits(3)
                .says("default/debug on w2")
                .says("--delete-bare-pods")
                .never_says("leaving");
            world.log().assert_no_change();
        }
        world.run(&format!("{command} --no-drain --dry-run")).ok();
        world
            .run(&format!("{command} --delete-bare-pods"))
            .ok()
            .says("deleted for good: default/debug");
        let log = world.log();
        let drain = log.entries.iter().rfind(|entry| entry.step.is("drain"));
        assert!(
            drain
                .unwrap()
                .step
                .list("ARGUMENTS")
                .contains(&"--force".into())
        );
    }
}

#[test]
fn a_bare_pod_on_another_node_stops_no_reboot() {
    with_bare_pod_on_w2().run("reboot --master m1 w1").ok();
}

//! The one judgement of health: what `status`, `wait-ready` and `up` make of a node that is Ready and does not work.

use crate::scripted::{Snapshot, World};

/// Without hosts, `wait-ready` must see each lease renewed, and a busy machine may not get that far in a second.
pub(super) const BRIEF_WAIT: &str = "wait-ready m1 w1 w2 --timeout 1s";

/// `status` and `wait-ready` name the fault and the command, which then repairs it.
#[track_caller]
fn assert_found_and_repaired(world: &World, fault: &str) {
    for command in ["status", BRIEF_WAIT] {
        world
            .run(&format!("{command} --master m1"))
            .exits(1)
            .says(fault)
            .says("fix: run: k8s-cluster up --master m1 w1");
        world.log().assert_no_change();
    }
    world
        .run("up --master m1 w1")
        .ok()
        .says(&format!("repaired: {fault}"));
    world.run("status --master m1").ok();
    world
        .run("up --master m1 w1 w2")
        .ok()
        .never_says("repaired");
    world.log().assert_no_change();
}

/// No command can repair it, so each one fails.
#[track_caller]
fn assert_all_fail(world: &World, fault: &str, fix: &str) {
    for command in ["status", BRIEF_WAIT, "up w1 w2 --timeout 1s"] {
        world
            .run(&format!("{command} --master m1"))
            .exits(1)
            .says(fault)
            .says(fix);
    }
}

#[test]
fn lost_routes_and_rules_are_put_back() {
    let world = World::built_with_bridge();
    world.host("w1", |host| host.pod_routes.clear());
    assert_found_and_repaired(&world, "it has no route to the pods on m1, w2");
    world.host("w1", |host| host.facts.insert("no-bridge-rules", "yes"));
    assert_found_and_repaired(&world, "it lacks the iptables rules");
}

#[test]
fn wait_ready_with_no_hosts_names_a_nodes_fault() {
    let world = World::built_with_bridge();
    world.host("w1", |host| host.pod_routes.clear());
    world
        .run("wait-ready --master m1")
        .exits(1)
        .says("it has no route to the pods on m1, w2")
        .says("fix: run: k8s-cluster up --master m1 w1");
}

/// A master that has just been restored is such a node, if it has a new name.
#[test]
fn a_node_that_gets_its_pod_range_during_the_run_is_routed_to() {
    const AFTER_THE_SURVEY: &str = "m1: set up the pod bridge";
    let world = World::built_with_bridge();
    let with_range = world.cluster().node("w1").clone();
    let mut without_range = with_range.clone();
    without_range["spec"]["podCIDR"].take();
    world.apply(&without_range.to_string());
    world.host("m1", |host| host.facts.insert("no-bridge-rules", "yes"));

    world.hold(AFTER_THE_SURVEY);
    let running = world.start("up --master m1 w1 --no-wait");
    running.wait_for(AFTER_THE_SURVEY);
    world.apply(&with_range.to_string());
    world.release(AFTER_THE_SURVEY);
    running.finish().ok();
    for other in ["m1", "w2"] {
        let routes = world.host(other, |host| host.pod_routes.clone());
        let route = "10.244.21.0/24 192.0.2.21".to_owned();
        assert!(routes.contains(&route), "{other} has {routes:?}");
    }
}

#[test]
fn a_bridge_with_another_range_is_replaced() {
    let world = World::built_with_bridge();
    world.host("w1", |host| host.bridge_range = Some("10.244.21.1/24"));
    world.run("status --master m1").ok();
    world.host("w1", |host| host.bridge_range = Some("10.244.7.1/24"));
    assert_found_and_repaired(
        &world,
        "its bridge is set up for 10.244.7.0/24, but its pod range is 10.244.21.0/24",
    );
}

#[test]
fn a_kubelet_without_its_flags_is_restarted_unless_a_file_overrides_them() {
    let world = World::built();
    world.write(
        "c.yaml",
        "masters: [m1]\nworkers: [{host: w1, kubelet-args: {max-pods: 60}}, w2]",
    );
    world.run("up -f c.yaml").ok();
    world.host("w1", |host| host.kubelet_flags.push("--max-pods=9".into()));
    assert_found_and_repaired(&world, "its kubelet runs without --max-pods=60");

    world.host("w1", |host| {
        host.kubelet_flags.extend(["--max-pods".into(), "9".into()]);
        host.write(
            "/etc/default/kubelet",
            "KUBELET_EXTRA_ARGS=\"--max-pods 9\"",
        );
    });
    assert_all_fail(
        &world,
        "--max-pods=60",
        "take the override out of /etc/default/kubelet",
    );
    world.log().assert_no_change();
}

#[test]
fn a_kubelet_out_of_reach_or_under_pressure_fails_every_command() {
    let world = World::built();
    world.host("w1", |host| host.blocks_kubelet_port = true);
    assert_all_fail(
        &world,
        "cannot reach its kubelet at 192.0.2.21:10250",
        "TCP port 10250",
    );
    world.host("w1", |host| host.blocks_kubelet_port = false);
    world.host("w2", |host| host.has_disk_pressure = true);
    assert_all_fail(&world, "kubelet has disk pressure", "five minutes");
}

#[test]
fn another_networks_file_is_named_but_multus_is_accepted() {
    let world = World::built_with_bridge();
    world.host("w1", |host| {
        host.write("/etc/cni/net.d/05-cilium.conflist", "{}")
    });
    assert_all_fail(
        &world,
        "new pods would use /etc/cni/net.d/05-cilium.conflist",
        "out of its folder",
    );
    world.host("w1", |host| {
        host.write("/etc/cni/net.d/00-multus.conf", "{}")
    });
    world.run("status --master m1").ok();
}

#[test]
fn a_node_that_ssh_does_not_reach_is_judged_by_the_cluster_alone() {
    let world = World::built();
    world.host("w1", |host| {
        host.ssh_errors
            .extend(vec!["Permission denied (publickey).".to_owned(); 2])
    });
    world
        .run("status --master m1")
        .ok()
        .says("w1: its host was not examined: login refused");
}

#[test]
fn etcd_over_its_quota_stops_joins_until_the_master_is_set_up() {
    let world = World::built_with_bridge();
    world.host("m1", |host| {
        host.facts.insert(
            "etcd-health",
            r#"{"health":"false","reason":"ALARM NOSPACE"}"#,
        )
    });
    world.host("w1", |host| host.bridge_range = Some("10.244.7.1/24"));
    world
        .run("status --master m1")
        .exits(1)
        .says("alarm NOSPACE")
        .says("fix: run: k8s-cluster up --master m1\n");
    world
        .run("setup-workers --master m1 w3")
        .exits(3)
        .says("k8s-cluster setup-master m1");
    let mut snapshot = Snapshot::of(&world);
    snapshot
        .run("up --master m1 w1")
        .ok()
        .says("repaired: etcd is over its quota");
    snapshot.assert_matches("repairs");

    world.host("m1", |host| {
        host.facts.insert("etcd-health", "ALARM CORRUPT")
    });
    world
        .run("up --master m1")
        .exits(3)
        .says("k8s-cluster restore");
}

#[test]
fn forwarding_that_was_turned_off_is_turned_on() {
    let world = World::built();
    world.host("w1", |host| {
        host.write("/proc/sys/net/ipv4/ip_forward", "0")
    });
    assert_found_and_repaired(&world, "net.ipv4.ip_forward is off");
}

#[test]
fn a_lost_plugin_restarts_the_networks_pod_which_installs_it() {
    let world = World::built();
    let config = r#"{"plugins": [{"type": "calico", "ipam": {"type": "calico-ipam"}, "policy": {"type": "k8s"}}]}"#;
    world.host("w1", |host| {
        host.write("/etc/cni/net.d/10-calico.conflist", config);
        host.facts.insert(
            "cni-programs",
            "/opt/cni/bin/calico\n/opt/cni/bin/calico-ipam",
        );
    });
    world.run("status --master m1").ok();
    world.host("w1", |host| {
        host.facts.insert("cni-programs", "/opt/cni/bin/calico")
    });
    world
        .run("status --master m1")
        .exits(1)
        .says("/opt/cni/bin lacks calico-ipam, so");
    world
        .run("up --master m1 w1 --dry-run")
        .ok()
        .says("restart calico-node");
}

#[test]
fn a_lost_manifest_is_written_again_and_a_dead_scheduler_is_named() {
    let world = World::built();
    world.host("m1", |host| {
        host.facts.insert("lost-manifests", "kube-scheduler")
    });
    world
        .run("status --master m1")
        .exits(1)
        .says("its kube-scheduler has no manifest");
    world
        .run("up --master m1")
        .ok()
        .says("repaired: its kube-scheduler");
    world.host("m1", |host| {
        host.facts.insert("stopped-components", "kube-scheduler")
    });
    assert_all_fail(
        &world,
        "its kube-scheduler is not running",
        "/var/log/pods/kube-system_kube-scheduler-",
    );
}

#[test]
fn a_copy_of_a_manifest_is_refused_once_it_would_hide_a_change() {
    let world = World::built();
    let copy = "/etc/kubernetes/manifests/kube-apiserver.yaml.bak";
    world.host("m1", |host| host.facts.insert("manifest-copies", copy));
    world.run("up --master m1").ok().says(copy);
    world.write(
        "k.yaml",
        "kind: ClusterConfiguration\napiVersion: kubeadm.k8s.io/v1beta4\napiServer: {extraArgs: [{name: v, value: '3'}]}",
    );
    world
        .run("up --master m1 --kubeadm-config k.yaml")
        .exits(3)
        .says(&format!("move {copy} out"));
    world.log().assert_no_change();
    world.host("m1", |host| host.facts.insert("rival-manifests", copy));
    assert_all_fail(
        &world,
        "in place of the real manifest",
        &format!("move {copy} out"),
    );
}

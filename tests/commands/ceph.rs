//! What `setup-ceph` asks of Rook, and when it takes Ceph for working.

use crate::scripted::{Reply, World};
use serde_json::{Value, json};

const NETWORKS: &str = "192.0.2.0/24 192.0.2.0/24 helm sdb";

fn ceph_spec(world: &World) -> Value {
    world.cluster().all("CephCluster").next().unwrap()["spec"].clone()
}

/// Rook's report on the CephCluster is this from now on.
fn report(world: &World, status: Value) {
    let mut cluster = world.cluster().all("CephCluster").next().unwrap().clone();
    cluster["status"] = status;
    world.apply(&cluster.to_string());
}

#[test]
fn a_warning_is_printed_and_does_not_fail_the_run() {
    World::built()
        .run(&format!("setup-ceph --master m1 w1 {NETWORKS}"))
        .ok()
        .says("Ceph warns of MON_DISK_LOW: mon a is low on available space")
        .never_says("muted");
}

#[test]
fn a_good_report_from_before_the_run_proves_nothing() {
    let world = World::built();
    let setup = format!("setup-ceph --master m1 w1 {NETWORKS}");
    world.run(&setup).ok();
    let ceph = json!({"health": "HEALTH_OK", "lastChecked": "2026-01-01T00:00:00Z", "versions": {"osd": {"20": 1}}});
    report(&world, json!({"phase": "Ready", "ceph": ceph}));
    world
        .run(&format!("{setup} --timeout 1s"))
        .exits(4)
        .says("has not asked Ceph for its health since");
}

#[test]
fn a_pod_that_rook_would_await_for_ever_is_named() {
    let world = World::built();
    let setup = format!("setup-ceph --master m1 w1 {NETWORKS}");
    world.run(&setup).ok();
    report(
        &world,
        json!({"phase": "Progressing", "message": "Configuring Ceph OSDs"}),
    );
    let job_waits = |reason: &str, message: &str| {
        let state = json!({"waiting": {"reason": reason, "message": message}});
        let pod = json!({
            "kind": "Pod",
            "metadata": {"name": "prepare-w1", "namespace": "rook-ceph", "labels": {"app": "rook-ceph-osd-prepare"}},
            "spec": {"nodeName": "w1"},
            "status": {"containerStatuses": [{"name": "provision", "ready": false, "state": state}]},
        });
        world.apply(&pod.to_string());
    };

    job_waits("CrashLoopBackOff", "");
    world
        .run(&format!("{setup} --timeout 0"))
        .exits(4)
        .says("pod rook-ceph/prepare-w1 is CrashLoopBackOff")
        .says("the log of provision");
    job_waits("ErrImagePull", "quay.io/ceph/ceph:v20.2.4: not found");
    world
        .run(&setup)
        .exits(1)
        .says("pod rook-ceph/prepare-w1 on w1 cannot get its image");
}

#[test]
fn drains_wait_for_ceph_only_where_it_can_spare_a_node() {
    let world = World::built();
    let budgets = || ceph_spec(&world)["disruptionManagement"]["managePodBudgets"].clone();
    world
        .run(&format!("setup-ceph --master m1 w1,w2 {NETWORKS}"))
        .ok()
        .says("fewer than three nodes");
    assert_eq!(budgets(), Value::Null);
    world
        .run(&format!("setup-ceph --master m1 m1,w1,w2 {NETWORKS}"))
        .ok()
        .never_says("fewer than three nodes");
    assert_eq!(budgets(), true);
}

#[test]
fn another_node_changes_no_running_daemons_pod() {
    let world = World::built();
    world
        .run(&format!("setup-ceph --master m1 w1 {NETWORKS}"))
        .ok();
    let placement = ceph_spec(&world)["placement"].clone();
    let label = |node| world.cluster().node(node)["metadata"]["labels"]["k8s-cluster/ceph"].clone();
    assert_eq!([label("w1"), label("w2")], [json!("true"), Value::Null]);
    world
        .run(&format!("setup-ceph --master m1 w1,w2 {NETWORKS}"))
        .ok();
    assert_eq!(label("w2"), "true");
    assert_eq!(ceph_spec(&world)["placement"], placement);
}

#[test]
fn a_restore_gives_the_label_back_and_a_node_that_is_not_named_loses_it() {
    let world = World::built_with_three_masters();
    let label = |node| world.cluster().node(node)["metadata"]["labels"]["k8s-cluster/ceph"].clone();
    let setup = |node: &str| world.run(&format!("setup-ceph --master m1 {node} {NETWORKS}"));
    world.reply_once("m1: apply Rook's crds.yaml", Reply::fail("no", ""));
    setup("m3").exits(1);
    assert_eq!(label("m3"), "true");
    setup("m2").ok();
    world.run("backup --master m1 --output lab.backup").ok();
    world.run("restore --master m1,m2,m3 --yes lab.backup").ok();
    assert_eq!(world.log().count("m1: label k8s-cluster/ceph=true"), 1);
    assert_eq!([label("m2"), label("m3")], [json!("true"), Value::Null]);
}

#[test]
fn a_monitor_is_given_its_address_on_the_public_network() {
    let world = World::built();
    let two_networks = r#"[
        {"ifname": "eth0", "addr_info": [{"local": "192.0.2.21", "prefixlen": 24}]},
        {"ifname": "eth1", "addr_info": [{"local": "198.51.100.21", "prefixlen": 24}]}
    ]"#;
    world.host("w1", |host| host.facts.insert("addresses", two_networks));
    let setup = "setup-ceph --master m1 w1 192.0.2.0/24 198.51.100.0/24 helm sdb";
    world.run(setup).ok();
    let annotations = world.cluster().node("w1")["metadata"]["annotations"].clone();
    assert_eq!(annotations["network.rook.io/mon-ip"], "198.51.100.21");
    world.run(setup).ok();
    world.log().assert_none("m1: name its monitor's address");
}

#[test]
fn a_node_that_left_is_passed_over_and_the_copies_stay() {
    for named in ["m1,w1", "m1,w1,w2"] {
        let world = World::built();
        world
            .run(&format!("setup-ceph --master m1 m1,w1,w2 {NETWORKS}"))
            .ok();
        world
            .run("remove-node --master m1 w2 --yes")
            .ok()
            .says("it holds Ceph's data on /dev/sdb");
        world
            .run(&format!("setup-ceph --master m1 w2 {NETWORKS}"))
            .exits(3)
            .says("w2 has left the cluster, and is skipped")
            .says("every node that was named has left");
        world
            .run(&format!("setup-ceph --master m1 {named} {NETWORKS}"))
            .ok()
            .says("Ceph has lost w2")
            .says("stays degraded until it has 3 nodes again");
        world
            .run(&format!("setup-ceph --master m1 {named} {NETWORKS}"))
            .ok()
            .never_says("purge");
        let spec = ceph_spec(&world);
        assert_eq!(spec["storage"]["nodes"].as_array().unwrap().len(), 2);
        assert_eq!(spec["mon"]["count"], 3);
        let cluster = world.cluster();
        let pool = cluster.all("CephBlockPool").next().unwrap();
        assert_eq!(pool["spec"]["replicated"]["size"], 3);
    }
}

#[test]
fn a_lost_monitor_is_replaced_once_there_is_a_node_for_it() {
    const RESTART: &str = "m1: restart Rook's operator, to replace the lost monitor";
    let world = World::built();
    let setup = |nodes: &str| format!("setup-ceph --master m1 {nodes} {NETWORKS} --timeout 1m");
    world.run(&setup("m1,w1,w2")).ok();
    world.run("remove-node --master m1 w2 --yes").ok();
    world.run("setup-workers --master m1 w3").ok();
    world
        .run(&setup("m1,w1"))
        .ok()
        .says("Ceph warns of MON_DOWN");
    world.log().assert_none(RESTART);
    world.run(&setup("m1,w1,w3")).ok().never_says("MON_DOWN");
    assert_eq!(world.log().count(RESTART), 1);
}

/// The next look at this host finds a disk of 20 GB, and this fact.
fn next_look_finds(world: &World, host: &str, fact: (&str, &str)) {
    let found = [("bytes:/dev/sdb", "20000000000"), fact];
    let found = found.map(|(key, text)| (key.to_owned(), text.to_owned()));
    world.reply_once(
        &format!("{host}: look at the disks"),
        Reply::Done(found.into()),
    );
}

#[test]
fn a_node_that_comes_back_under_its_name_has_its_disk_checked_again() {
    let world = World::built();
    let setup = format!("setup-ceph --master m1 w1,w2 {NETWORKS}");
    world.run(&setup).ok();
    world.run("remove-node --master m1 w2 --yes").ok();
    world.run("setup-workers --master m1 w2").ok();
    let disk_holds = |contents| next_look_finds(&world, "w2", ("contents:/dev/sdb", contents));
    disk_holds("holds data of an unknown kind");
    world
        .run(&setup)
        .exits(3)
        .says("/dev/sdb holds data of an unknown kind");
    world.log().assert_no_change();
    disk_holds("holds data of an earlier Ceph cluster");
    world.run(&setup).ok().never_says("purge");
}

#[test]
fn another_machine_that_replaces_a_node_gets_the_label_only_from_setup_ceph() {
    let world = World::built();
    let label = || world.cluster().node("w1")["metadata"]["labels"]["k8s-cluster/ceph"].clone();
    world
        .run(&format!("setup-ceph --master m1 w1 {NETWORKS}"))
        .ok();
    world.host("w1", |host| host.is_down = true);
    world.delete_node("w1");
    world.write(
        "c.yaml",
        "masters: [m1]\nworkers: [{host: w3, node-name: w1}]",
    );
    for _ in 0..2 {
        world
            .run("up -f c.yaml")
            .ok()
            .says("not the machine that held Ceph's data");
        assert_eq!(label(), Value::Null);
    }
    world
        .run(&format!("setup-ceph --master m1 w3 {NETWORKS}"))
        .ok()
        .says("purge-osd");
    world.run("up -f c.yaml").ok().never_says("Ceph");
    assert_eq!(label(), "true");
}

#[test]
fn a_node_without_data_leaves_without_a_warning() {
    let world = World::built();
    world
        .run(&format!("setup-ceph --master m1 w1 {NETWORKS}"))
        .ok();
    world
        .run("remove-node --master m1 w2 --yes")
        .ok()
        .never_says("Ceph");
}

#[test]
fn reset_wipes_no_host_until_every_volume_is_unmapped() {
    let world = World::built();
    for name in ["w1", "w2"] {
        world.host(name, |host| host.facts.insert("ceph-volumes", "yes"));
    }
    world.reply_once(
        "w2: unmap Ceph's volumes",
        Reply::fail("cannot unmap /dev/rbd0", ""),
    );
    world
        .run("reset --master m1 m1 w1 w2 --yes")
        .exits(1)
        .says("reboot this host");
    world.log().assert_none("*: wipe the node");

    world.run("reset --master m1 m1 w1 w2 --yes").ok();
    let log = world.log();
    assert_eq!(log.hosts_of("unmap Ceph's volumes"), ["w2"]);
    log.assert_order(&["w2: unmap Ceph's volumes", "*: wipe the node"]);
}

#[test]
fn ceph_gets_longer_than_other_waits_unless_a_timeout_is_given() {
    let world = World::built();
    let setup = format!("setup-ceph --master m1 w1 {NETWORKS}");
    world.run(&setup).ok().says("waiting up to 20m for Ceph");
    world
        .run(&format!("{setup} --timeout 5m"))
        .ok()
        .says("waiting up to 5m for Ceph");
}

#[test]
fn a_kernel_without_rbd_gets_a_warning() {
    let world = World::built();
    next_look_finds(&world, "w1", ("no-rbd", "yes"));
    let setup = format!("setup-ceph --master m1 w1 {NETWORKS}");
    world.run(&setup).ok().says("its kernel has no rbd module");
    world.run(&setup).ok().never_says("rbd module");
}

#[test]
fn a_disk_that_was_added_by_hand_is_never_dropped() {
    let world = World::built();
    let setup = format!("setup-ceph --master m1 w1 {NETWORKS}");
    world.run(&setup).ok();
    let mut edited = world.cluster().all("CephCluster").next().unwrap().clone();
    let devices = edited["spec"]["storage"]["nodes"][0]["devices"]
        .as_array_mut()
        .unwrap();
    devices.push(json!({"fullpath": "/dev/disk/by-id/other"}));
    world.apply(&edited.to_string());
    world
        .run(&setup)
        .exits(3)
        .says("cannot read, and would drop");
    world.log().assert_no_change();
}

//! What `setup-ceph` asks of Rook, and when it takes Ceph for working.

use crate::scripted::{Reply, World};
use serde_json::Value;

const NETWORKS: &str = "192.0.2.0/24 192.0.2.0/24 helm sdb";

fn ceph_spec(world: &World) -> Value {
    world.cluster().all("CephCluster").next().unwrap()["spec"].clone()
}

#[test]
fn a_warning_is_printed_and_does_not_fail_the_run() {
    World::built()
        .run(&format!("setup-ceph --master m1 w1 {NETWORKS}"))
        .ok()
        .says("Ceph warns of MON_DISK_LOW: mon a is low on available space");
}

#[test]
fn drains_wait_for_ceph_only_where_it_can_spare_a_node() {
    let world = World::built();
    let budgets = || ceph_spec(&world)["disruptionManagement"]["managePodBudgets"].clone();
    world
        .run(&format!("setup-ceph --master m1 w1,w2 {NETWORKS}"))
        .ok()
        .says("fewer than three nodes");
    assert_eq!(budgets(), false);
    world
        .run(&format!("setup-ceph --master m1 m1,w1,w2 {NETWORKS}"))
        .ok()
        .never_says("fewer than three nodes");
    assert_eq!(budgets(), true);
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
            .says("every node that was named has left");
        world
            .run(&format!("setup-ceph --master m1 {named} {NETWORKS}"))
            .ok()
            .says("w2 has left the cluster")
            .says("stays degraded until it has 3 nodes again");
        let spec = ceph_spec(&world);
        assert_eq!(spec["storage"]["nodes"].as_array().unwrap().len(), 2);
        assert_eq!(spec["mon"]["count"], 3);
        let cluster = world.cluster();
        let pool = cluster.all("CephBlockPool").next().unwrap();
        assert_eq!(pool["spec"]["replicated"]["size"], 3);
    }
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
    let found = [("bytes:/dev/sdb", "20000000000"), ("no-rbd", "yes")];
    let found = found.map(|(key, text)| (key.to_owned(), text.to_owned()));
    world.reply_once("w1: look at the disks", Reply::Done(found.into()));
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
    devices.push(serde_json::json!({"fullpath": "/dev/disk/by-id/other"}));
    world.apply(&edited.to_string());
    world
        .run(&setup)
        .exits(3)
        .says("cannot read, and would drop");
    world.log().assert_no_change();
}

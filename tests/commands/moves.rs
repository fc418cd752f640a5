//! Hosts whose addresses change.

use crate::scripted::{Snapshot, World};

fn move_to(world: &World, name: &str, number: u8) {
    world.host(name, |host| host.address = format!("192.0.2.{number}"));
}

#[test]
fn a_worker_is_followed_and_the_others_route_to_it() {
    let world = World::built_with_bridge();
    move_to(&world, "w1", 121);
    world
        .run("status --master m1")
        .exits(1)
        .says("node w1: the node's address is 192.0.2.21, but the host now has 192.0.2.121");
    world
        .run("up --master m1 w1")
        .ok()
        .says("repaired: the node's address is 192.0.2.21");
    world.log().assert_order(&[
        "w1: configure containerd and the kubelet",
        "m1: restart kube-proxy-w1",
    ]);
    assert!(world.host("w2", |host| {
        host.pod_routes
            .contains(&"10.244.21.0/24 192.0.2.121".into())
    }));
    world.run("up --master m1 w1 w2").ok();
    world.log().assert_no_change();
}

#[test]
fn a_workers_move_that_was_cut_short_is_finished() {
    let world = World::built();
    move_to(&world, "w1", 121);
    world.fail("m1: restart kube-proxy-w1");
    world.run("up --master m1 w1").exits(1);
    world.release("m1: restart kube-proxy-w1");
    world
        .run("up --master m1 w1")
        .ok()
        .says("restart calico-node-w1");
}

#[test]
fn a_worker_with_only_its_other_interface_left_is_not_moved_there() {
    let world = World::built();
    let nat = r#"[{"ifname": "nat", "addr_info": [{"local": "10.0.2.15", "prefixlen": 24}]}]"#;
    world.host("w1", |host| host.facts.insert("addresses", nat));
    world
        .run("up --master m1 w1")
        .exits(3)
        .says("it has lost its address 192.0.2.21")
        .says("--node-interface nat");
}

#[test]
fn every_command_says_where_the_master_has_moved() {
    let world = World::built();
    move_to(&world, "m1", 111);
    for command in [
        "up",
        "check",
        "status",
        "wait-ready",
        "verify",
        "token",
        "backup",
        "renew-certs",
        "setup-workers w3",
        "remove-node --yes w1",
    ] {
        world
            .run(&format!("{command} --master m1"))
            .exits(1)
            .says("from 192.0.2.11 to 192.0.2.111")
            .says("k8s-cluster up --readdress --master m1");
        world.log().assert_no_change();
    }
    world
        .run("up --readdress --master m1 --dry-run")
        .ok()
        .says("would move the master");
    world.log().assert_no_change();
}

#[test]
fn readdress_moves_the_master_and_every_worker_named_or_not() {
    let world = World::built_with_bridge();
    move_to(&world, "m1", 111);
    move_to(&world, "w1", 121);
    let mut snapshot = Snapshot::of(&world);
    snapshot.run("up --readdress --master m1 w1").ok();
    // Nodes that are cut off follow side by side.
    let log = world.log();
    let mut followers = log.hosts_of("follow the endpoint to 192.0.2.111:6443");
    followers.sort();
    assert_eq!(followers, ["w1", "w2"]);
    snapshot.assert_matches("readdress");
    world.run("status --master m1").ok();
    world.run("up --readdress --master m1 w1 w2").ok();
    world.log().assert_no_change();
}

#[test]
fn an_unfinished_move_is_named_until_it_is_finished() {
    let world = World::built();
    move_to(&world, "m1", 111);
    world.fail("m1: restart CoreDNS");
    world.run("up --readdress --master m1").exits(1);
    world.release("m1: restart CoreDNS");
    for command in ["up", "status"] {
        world
            .run(&format!("{command} --master m1"))
            .exits(1)
            .says("is not finished");
    }
    world.run("up --readdress --master m1").ok();
    world.run("status --master m1").ok();
}

#[test]
fn a_refusal_after_the_master_has_moved_does_not_say_that_nothing_was_changed() {
    let world = World::built();
    move_to(&world, "m1", 111);
    world.host("w1", |host| host.is_down = true);
    world
        .run("up --readdress --master m1 w1 --connect-timeout 1s")
        .exits(1)
        .says("1 of 2 hosts cannot be used")
        .never_says("nothing was changed");
}

#[test]
fn a_worker_that_was_off_follows_later() {
    let world = World::built();
    move_to(&world, "m1", 111);
    world.host("w2", |host| host.is_down = true);
    world
        .run("up --readdress --master m1 w1")
        .exits(1)
        .says("w2 still uses the former endpoint");
    world.host("w2", |host| host.is_down = false);
    world
        .run("setup-workers --master m1 w2")
        .ok()
        .says("follow the endpoint to 192.0.2.111:6443");
}

#[test]
fn one_of_several_masters_is_moved_and_the_endpoint_stays() {
    let world = World::built_with_three_masters();
    move_to(&world, "m2", 112);
    world
        .run("up --master m1,m2,m3")
        .exits(3)
        .says("from 192.0.2.12 to 192.0.2.112")
        .says("up --readdress");
    world.log().assert_no_change();
    world.run("up --readdress --master m1,m2,m3").ok();
    let log = world.log();
    log.assert_order(&["m1: announce it to the masters", "m2: move the master *"]);
    log.assert_none("*: follow the endpoint *");
    assert_eq!(world.cluster().members["m2"], "192.0.2.112");
    world.run("status --master m2").ok();
}

#[test]
fn masters_that_have_all_moved_are_left_as_they_are() {
    let world = World::built_with_three_masters();
    for (name, number) in [("m1", 111), ("m2", 112), ("m3", 113)] {
        move_to(&world, name, number);
    }
    world
        .run("up --readdress --master m1,m2,m3")
        .exits(3)
        .says("all the masters have moved");
    world.log().assert_no_change();
}

//! `reboot`: its order, its guards, and finishing it.

use crate::scripted::{Reply, World};

fn reboots(world: &World) -> [u32; 3] {
    ["m1", "w1", "w2"].map(|name| world.host(name, |host| host.reboots))
}

#[test]
fn one_node_is_back_before_the_next_is_drained() {
    let world = World::built();
    world
        .run("reboot --master m1 --dry-run --json")
        .ok()
        .outcomes("m1=planned w1=planned w2=planned");
    world.log().assert_no_change();
    world.run("reboot --master m1").ok();
    let log = world.log();
    let changes = Vec::from_iter(
        log.entries
            .iter()
            .map(|entry| (entry.host.as_str(), entry.step.name.as_str())),
    );
    let order = changes
        .iter()
        .filter(|(_, step)| ["drain", "reboot", "uncordon"].contains(step));
    let order =
        Vec::from_iter(order.map(|(host, step)| if *step == "reboot" { *host } else { *step }));
    assert_eq!(
        order.join(" "),
        "drain m1 uncordon drain w1 uncordon drain w2 uncordon"
    );
}

#[test]
fn a_second_run_finishes_the_first_and_reboots_no_node_twice() {
    for step in ["w1: reboot", "w1: note that reboot has ended"] {
        let world = World::built();
        world.reply_once(step, Reply::Disconnect);
        world
            .run("reboot --master m1 --json")
            .exits(1)
            .outcomes("m1=changed w1=failed w2=skipped");
        let fault = "its reboot was not finished";
        world.run("status --master m1").exits(1).says(fault);
        world.run("up --master m1 w1").exits(3).says(fault);
        world
            .run("upgrade --master m1 --to 1.37")
            .exits(3)
            .says(fault);
        world.run("reboot --master m1").ok();
        assert_eq!(reboots(&world), [1, 1, 1], "{step}");
        assert_eq!(world.cluster().node("w1")["spec"]["unschedulable"], false);
        world.run("reboot --master m1 w1").ok();
        assert_eq!(reboots(&world), [1, 2, 1], "{step}");
    }
}

#[test]
fn a_host_that_keeps_its_boot_id_stops_the_rest() {
    let world = World::built();
    world.reply("w1: reboot", Reply::done());
    world
        .run("reboot --master m1 workers --timeout 1s --json")
        .exits(4)
        .blames("w1", &["the host has not begun to reboot"]);
    assert_eq!(reboots(&world), [0, 0, 0]);
}

#[test]
fn a_first_drain_that_fails_leaves_nothing_unfinished() {
    let world = World::built();
    world.fail("m1: drain");
    world.run("reboot --master m1 workers").exits(1);
    world.run("status --master m1").ok();
}

#[test]
fn the_users_cordon_stays() {
    let world = World::built();
    let mut node = world.cluster().node("w1").clone();
    node["spec"]["unschedulable"] = true.into();
    world.apply(&node.to_string());
    world.run("reboot --master m1 w1").ok();
    world.log().assert_none("*: uncordon");
}

#[test]
fn no_master_goes_while_etcd_needs_it() {
    let world = World::built_with_three_masters();
    world.host("m3", |host| host.is_down = true);
    world
        .run("reboot --master m1 m2")
        .exits(3)
        .says("first bring back or remove: m3");
    world.log().assert_no_change();
    world
        .run("reboot --master m1 --connect-timeout 0")
        .exits(3)
        .says("not every node");
    world.log().assert_no_change();
}

#[test]
fn max_unavailable_workers_go_at_once() {
    let world = World::built();
    world.hold("*: reboot");
    let reboot = world.start("reboot --master m1 workers --max-unavailable 2");
    reboot.wait_for_several(2, "*: reboot");
    world.release("*: reboot");
    reboot.finish().ok();
}

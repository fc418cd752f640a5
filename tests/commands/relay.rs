//! Which way programs and images take to the hosts.

use crate::scripted::{Reply, World, mirror_address};
use crate::support::archive;

/// The host that each copy of a file went to over the operator's link.
fn copies_of(world: &World, file: &str) -> Vec<String> {
    let mut hosts = Vec::new();
    for line in world.log().programs {
        if line.starts_with("scp ") && line.contains(&format!("/{file} ")) {
            let (_, target) = line.rsplit_once(' ').unwrap();
            hosts.push(target.split(':').next().unwrap().to_owned());
        }
    }
    hosts.sort();
    hosts
}

fn with_thin_link(world: World, host: &str) -> World {
    world.host(host, |host| {
        host.has_thin_link = true;
        host.tools.push("curl".into());
    });
    world
}

#[test]
fn one_copy_goes_to_the_master_which_passes_it_on() {
    let world = World::fresh();
    world.host("m1", |host| host.tools.push("curl".into()));
    let run = world.run("up --master m1 w1 w2 -v").ok();
    assert_eq!(copies_of(&world, "kubelet"), ["m1"]);
    let log = world.log();
    log.assert_none("*: download to the relay");
    let key = "the private key of its clients";
    let fetches = log.find("w1: fetch files from the relay");
    let fetch = &log.entries[fetches[0]].step;
    assert_eq!(fetch.text("HOST_KEY"), "the relay's public key");
    assert_eq!(fetch.text("CLIENT_KEY"), key);
    run.never_says(key);
    assert!(!log.programs.concat().contains(key));

    world.run("setup-workers --master m1 w3 w4").ok();
    assert_eq!(copies_of(&world, "kubelet"), ["m1"]);
    world.run("up --master m1 w1 w2 w3 w4").ok();
    world.log().assert_none("*: open the relay");
}

#[test]
fn a_lone_host_gets_its_files_directly_and_nothing_listens() {
    let world = World::built();
    world.run("setup-workers --master m1 w3").ok();
    assert_eq!(copies_of(&world, "kubelet"), ["w3"]);
    assert_eq!(world.log().step("*: open the relay").text("ADDRESS"), "");
}

#[test]
fn on_a_thin_link_the_operator_fetches_only_checksums() {
    let world = with_thin_link(World::fresh(), "m1");
    world.run("up --master m1 w1 w2").ok();
    assert!(!world.log().programs.concat().contains("scp "));
    let cache = xshell::Shell::new().unwrap();
    let cache = cache
        .cmd("find")
        .arg(world.path(""))
        .args(["-name", "kubelet"]);
    assert_eq!(cache.read().unwrap(), "");
}

#[test]
fn a_source_that_the_relay_cannot_use_is_tried_once_and_the_copy_is_compressed() {
    let world = with_thin_link(World::fresh(), "m1");
    world.fail("m1: download to the relay");
    world.run("up --master m1 w1 w2").ok();
    assert_eq!(world.log().count("*: download to the relay"), 1);
    assert_eq!(copies_of(&world, "kubelet"), ["m1"]);
    assert!(world.log().programs.concat().contains("Compression=yes"));
}

#[test]
fn a_mirrors_password_goes_to_no_host_unasked() {
    let world = with_thin_link(World::fresh(), "m1");
    let mirror = format!("http://ada:sesame@{}", mirror_address());
    world
        .run(&format!("setup-master m1 --mirror {mirror}"))
        .ok();
    world.log().assert_none("*: download to the relay");
}

#[test]
fn whatever_fails_in_the_relay_the_host_gets_its_own_copy() {
    let no_room = Reply::value("spare", "1000");
    for (step, reply, copies) in [
        ("m1: open the relay", Reply::Disconnect, &["w3", "w4"][..]),
        ("m1: open the relay", no_room, &["w3", "w4"]),
        ("m1: add files to the relay", Reply::TimedOut, &["w3", "w4"]),
        (
            "w3: fetch files from the relay",
            Reply::fail("no way", ""),
            &["m1", "w3"],
        ),
    ] {
        let world = World::built();
        world.reply(step, reply);
        world.run("setup-workers --master m1 w3 w4").ok();
        assert_eq!(copies_of(&world, "kubelet"), copies, "{step}");
    }
}

#[test]
fn a_relay_that_cannot_take_files_is_not_asked_again() {
    let world = World::built();
    world.fail("m1: add files to the relay");
    world.run("setup-workers --master m1 w3 w4 w5").ok();
    assert_eq!(world.log().count("m1: add files to the relay"), 1);
}

#[test]
fn workers_do_not_wait_for_the_masters_pulls() {
    let world = World::fresh();
    world.hold("m1: pull images");
    let up = world.start("up --master m1 w1");
    up.wait_for("w1: install cni-plugins*");
    world.release("m1: pull images");
    up.finish().ok();
}

#[test]
fn either_flag_keeps_the_relay_out() {
    let world = World::built();
    let add = "setup-workers --master m1";
    world.run(&format!("{add} w3 w4 --copy-to-each-host")).ok();
    assert_eq!(copies_of(&world, "kubelet"), ["w3", "w4"]);
    world.log().assert_none("*: open the relay");
    world.run(&format!("{add} w5 w6 --download-on-hosts")).ok();
    world.log().assert_none("*: open the relay");
    world
        .run(&format!("{add} w7 --download-on-hosts --copy-to-each-host"))
        .exits(2)
        .says("contradict");
}

#[test]
fn image_archives_are_passed_on_too() {
    let world = World::built();
    for (flag, copies) in [
        ("", &["m1"][..]),
        ("--copy-to-each-host", &["m1", "w1", "w2"]),
    ] {
        std::fs::write(
            world.path("shop.tar"),
            archive::docker(&["shop:1"], "amd64", flag),
        )
        .unwrap();
        world
            .run(&format!("load-image --master m1 shop.tar {flag}"))
            .ok();
        assert_eq!(copies_of(&world, "shop.tar"), copies);
    }

    let world = World::fresh();
    let registry = format!("--registry-mirror http://{}", mirror_address());
    world
        .run(&format!("bundle -o lab.bundle --arch amd64 {registry}"))
        .ok();
    world.run("up --master m1 w1 w2 --bundle lab.bundle").ok();
    // One archive for every node, and one for masters.
    assert_eq!(copies_of(&world, "images.tar"), ["m1", "m1"]);
}

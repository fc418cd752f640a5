//! Who waits for whom: the survey's barrier, the master's gate, `--parallel` and `--keep-going`.

use crate::scripted::{World, mirror_address};

#[test]
fn workers_install_while_the_master_initialises_and_join_after_it() {
    let world = World::fresh();
    world.hold("m1: run kubeadm init");
    // With one permit, the second worker installs only if the first gives it up while it waits.
    let up = world.start("up --master m1 w1 w2 --parallel 1");
    up.wait_for("m1: run kubeadm init");
    up.wait_for("w1: install cni-plugins*");
    up.wait_for("w2: install cni-plugins*");
    world.release("m1: run kubeadm init");
    up.finish().ok();
    world.log().assert_order(&[
        "m1: run kubeadm init",
        "m1: create a join token",
        "*: run kubeadm join",
    ]);
}

#[test]
fn workers_are_skipped_when_the_master_fails() {
    for step in ["m1: set up the kernel", "m1: run kubeadm init"] {
        let world = World::fresh();
        world.fail(step);
        world
            .run("up --master m1 w1 w2 --json")
            .exits(1)
            .outcomes("m1=failed w1=skipped w2=skipped")
            .blames("w1", &["because the master failed"]);
        world.log().assert_none("*: run kubeadm join");
        world.log().assert_none("m1: create a join token");
    }
}

#[test]
fn a_slow_or_failing_worker_holds_up_no_other() {
    let world = World::built();
    world.hold("w3: pull images");
    world.fail("w3: pull images");
    let setup = world.start("setup-workers --master m1 w3 w4 --json");
    setup.wait_for("w4: run kubeadm join");
    world.release("w3: pull images");
    setup
        .finish()
        .exits(1)
        .outcomes("m1=changed w3=failed w4=changed");
    let cluster = world.cluster();
    assert_eq!(cluster.names("Node"), ["m1", "w1", "w2", "w4"]);
    assert!(cluster.record()["node.w3"].is_null() && cluster.record()["node.w4"].is_string());
}

#[test]
fn parallel_limits_the_workers_at_work() {
    let world = World::built();
    world.hold("*: set up the kernel");
    let setup = world.start("setup-workers --master m1 w3 w4 w5 --parallel 2");
    setup.wait_for_several(2, "*: set up the kernel");
    world.release("*: set up the kernel");
    setup.finish().ok();
    let log = world.log();
    let third_began = log.find("*: set up the kernel")[2];
    let first_is_installed = log.find("*: install cni-plugins*")[0];
    assert!(first_is_installed < third_began, "{log}");
}

#[test]
fn one_unfit_host_stops_the_run_before_any_change_unless_keep_going() {
    let world = World::fresh();
    world.host("w2", |host| host.facts.insert("systemd", ""));
    world
        .run("up --master m1 w1 w2 --json")
        .exits(3)
        .says("--keep-going")
        .outcomes("m1=skipped w1=skipped w2=refused")
        .blames("w2", &["it does not run systemd"]);
    world.log().assert_no_change();

    // Not 3, which promises that nothing was changed.
    world
        .run("up --master m1 w1 w2 --keep-going --json")
        .exits(1)
        .outcomes("m1=changed w1=changed w2=refused");
    assert_eq!(world.log().changes("w2"), [""; 0]);
}

#[test]
fn keep_going_never_goes_on_without_the_master() {
    let world = World::fresh();
    world.host("m1", |host| host.facts.insert("cpus", "1"));
    world
        .run("up --master m1 w1 --keep-going --json")
        .exits(3)
        .outcomes("m1=refused w1=skipped");
    world.log().assert_no_change();
}

#[test]
fn add_ons_wait_for_a_run_in_which_every_node_is_ready() {
    let world = World::built();
    world.write(
        "addon.yaml",
        "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}",
    );
    world.write(
        "lab.yaml",
        "version: 1\nmasters: [m1]\nworkers: [w1, w2, w3]\naddons: [{manifest: addon.yaml}]",
    );
    world.fail("w3: run kubeadm join");
    world
        .run("up -f lab.yaml")
        .exits(1)
        .says("the add-ons were not installed; run the command again once every node is Ready");
    world.log().assert_none("m1: apply *");
    world.release("w3: run kubeadm join");
    world.run("up -f lab.yaml").ok();
    world
        .log()
        .assert_order(&["w3: run kubeadm join", "m1: apply *"]);
}

#[test]
fn an_add_on_that_the_bundle_lacks_is_refused_and_not_gone_on_without() {
    let world = World::built();
    let registry = format!("--registry-mirror http://{}", mirror_address());
    world
        .run(&format!("bundle -o lab.bundle --arch amd64 {registry}"))
        .ok();
    world
        .run("setup-helm --master m1 --bundle lab.bundle --helm-version 4.0.1 --json")
        .exits(3)
        .outcomes("m1=refused");
}

#[test]
fn an_add_on_blames_the_master_whose_api_server_is_down() {
    let world = World::built();
    world.fail("m1: ask the API server");
    world.fail("m1: wait for the API server");
    world
        .run("setup-helm --master m1 --json")
        .exits(1)
        .outcomes("m1=failed");
}

//! What is done on the hosts, or learnt from them, for the pod network.

use crate::scripted::World;

const PULL: &str = "pull the pod network's images";

fn pulled(world: &World, host: &str) -> String {
    let log = world.log();
    log.step(&format!("{host}: {PULL}"))
        .list("IMAGES")
        .join(" ")
}

#[test]
fn each_new_node_pulls_the_networks_images_before_it_joins() {
    let images = "images.test/calico/cni:v1 images.test/calico/node:v1";
    let world = World::fresh();
    world.run("up --master m1 w1").ok();
    assert_eq!(pulled(&world, "m1"), images);
    assert_eq!(pulled(&world, "w1"), images);

    // This command reads them from the cluster, and passes over the member.
    world.run("setup-workers --master m1 w1 w2").ok();
    assert_eq!(pulled(&world, "w2"), images);
    assert_eq!(world.log().hosts_of(PULL), ["w2"]);
    world
        .log()
        .assert_order(&[&format!("w2: {PULL}"), "w2: run kubeadm join"]);
}

#[test]
fn members_pull_a_new_versions_images_once() {
    let world = World::built();
    let line = "up --master m1 w1 --cni-version 3.33.0";
    world.run(line).ok();
    assert!(pulled(&world, "w1").ends_with("node:v2"));
    world.run(line).ok();
    world.log().assert_no_change();
}

#[test]
fn images_behind_a_mirrors_login_are_left_to_the_kubelet() {
    let world = World::fresh();
    world.write("password", "secret");
    world.write(
        "lab.yaml",
        "masters: [m1]
registry-mirror: https://mirror.test
registries: {mirror.test: {user: me, password-file: password}}",
    );
    world.run("up -f lab.yaml").ok();
    assert_eq!(
        world.log().step(&format!("m1: {PULL}")).list("LOGIN_HOSTS"),
        ["mirror.test", "images.test"]
    );
}

fn calicos_mtu(world: &World) -> String {
    let cluster = world.cluster();
    let mut maps = cluster.all("ConfigMap");
    let config = maps.find(|map| map["metadata"]["name"] == "calico-config");
    config.unwrap()["data"]["veth_mtu"].as_str().unwrap().into()
}

#[test]
fn calico_is_given_an_mtu_only_where_it_would_detect_too_large_a_one() {
    for (master, worker, expected) in [
        (("wg0", 1420), ("tailscale0", 1280), "1230"),
        (("wg0", 1420), ("ens3", 1400), "1350"),
        (("bond0", 1500), ("ens3", 1400), "0"),
        (("bond0", 9000), ("bond0", 9000), "0"),
    ] {
        let world = World::fresh();
        world.host("m1", |host| host.interface = master);
        world.host("w1", |host| host.interface = worker);
        world.run("up --master m1 w1").ok();
        assert_eq!(calicos_mtu(&world), expected, "{master:?} {worker:?}");
    }
}

#[test]
fn calicos_mtu_outlasts_a_new_version_and_a_smaller_interface_is_warned_of() {
    let world = World::fresh();
    world.host("w1", |host| host.interface = ("wg0", 1420));
    world.run("up --master m1 w1").ok();
    world.run("setup-master m1 --cni-version 3.33.0").ok();
    assert_eq!(calicos_mtu(&world), "1370");
    world.run("check --master m1 w1").ok().never_says("[mtu]");

    for world in [world, World::built()] {
        world.host("w3", |host| host.interface = ("tailscale0", 1280));
        world
            .run("check --master m1 w3")
            .ok()
            .says(r#"{"veth_mtu":"1230"}"#);
    }
}

#[test]
fn a_new_cluster_gets_its_network_without_a_comparison() {
    let world = World::fresh();
    world.run("setup-master m1").ok();
    world.log().assert_none("m1: compare a manifest");
    assert_eq!(world.log().count("m1: apply the pod network calico"), 1);
}

//! The guards against wiping a host, or a cluster's data, by mistake.

use crate::scripted::{CA_FILE, OTHER_CA, Reply, World};

#[test]
fn another_clusters_worker_is_taken_over_only_with_force() {
    let world = World::built();
    world.host("w3", |host| host.join_other_cluster());
    world
        .run("K8S_CLUSTER_FORCE=1 setup-workers --master m1 w3 --yes --json")
        .exits(3)
        .blames("w3", &["it is a worker of another cluster", "--force"]);
    world.log().assert_no_change();

    world.run("setup-workers --master m1 w3 --force").ok();
    assert!(world.log().step("w3: run kubeadm join").flag("TAKE_OVER"));
}

#[test]
fn not_even_force_makes_a_master_a_worker() {
    let world = World::built_with_three_masters();
    world.host("m3", |host| host.write(CA_FILE, OTHER_CA));
    world.host("w2", |host| host.set_marker("initialising", OTHER_CA));
    world
        .run("setup-workers --master m1 m2 m3 w2 --force --yes --json")
        .exits(3)
        .blames("m2", &["would destroy its cluster's data"])
        .blames("m3", &["would destroy its cluster's data"])
        .blames("w2", &["it is a master whose setup was never finished"]);
    world.log().assert_no_change();
}

#[test]
fn not_even_force_makes_a_worker_or_another_clusters_master_a_master() {
    let world = World::built_with_three_masters();
    world.host("m3", |host| host.write(CA_FILE, OTHER_CA));
    world
        .run("setup-master m1 m3 w1 --force --yes --json")
        .exits(3)
        .blames("m3", &["it is a master of another cluster"])
        .blames(
            "w1",
            &["it is already a worker of a cluster, so it cannot become a master"],
        );
    world.log().assert_no_change();
}

#[test]
fn the_master_among_its_workers_only_runs_workloads() {
    let world = World::built();
    // By its address, so that only the probe can tell.
    world
        .run("setup-workers --master m1 192.0.2.11 --force")
        .ok()
        .says("is the master");
    let expected = [
        "taint node-role.kubernetes.io/control-plane:NoSchedule-",
        "update the cluster's record",
    ];
    assert_eq!(world.log().changes("*"), expected);
}

#[test]
fn nothing_is_destroyed_without_yes_and_no_variable_gives_it() {
    let world = World::built();
    world.run("backup --master m1 -o lab.backup").ok();
    for command in [
        "reset --master m1 w1",
        "remove-node --master m1 w1",
        "restore --master m1 lab.backup",
    ] {
        world
            .run(&format!("K8S_CLUSTER_YES=1 {command}"))
            .exits(2)
            .says("pass --yes");
        world.log().assert_no_change();
    }
}

#[test]
fn no_variable_chooses_what_is_wiped() {
    let world = World::built();
    for command in ["reset", "remove-node"] {
        world
            .run(&format!(
                "K8S_CLUSTER_WORKERS=w1 {command} --master m1 --yes"
            ))
            .exits(2)
            .says("no hosts were named");
        world.log().assert_no_change();
    }
    // A variable that was read would be rejected for this value.
    world
        .run("K8S_CLUSTER_LOCAL=maybe reset --master m1 w1 --dry-run")
        .ok();
    world.log().assert_no_change();
    let networks = "--cluster-net 192.0.2.0/24 --public-net 192.0.2.0/24";
    world
        .run(&format!(
            "K8S_CLUSTER_DEVICE=sdb setup-ceph --master m1 --nodes w1 {networks}"
        ))
        .exits(2);
    world
        .run(&format!(
            "K8S_CLUSTER_NODES=w1 setup-ceph --master m1 --device sdb {networks}"
        ))
        .exits(2);
}

#[test]
fn reset_wipes_only_the_hosts_named() {
    let world = World::built();
    world
        .run("reset --master m1 w1 w3 --yes --json")
        .ok()
        .outcomes("w1=changed w3=unchanged");
    assert_eq!(world.log().hosts_of("wipe the node"), ["w1"]);
    assert_eq!(world.cluster().names("Node"), ["m1", "w2"]);
}

#[test]
fn an_interrupted_reset_still_deletes_the_node_when_it_is_repeated() {
    let world = World::built();
    world.hold("m1: delete its Node");
    let reset = world.start("reset --master m1 w1 --yes");
    reset.wait_for("m1: delete its Node");
    reset.interrupt();
    reset.finish().exits(130);
    assert_eq!(world.cluster().names("Node"), ["m1", "w1", "w2"]);

    world.release("m1: delete its Node");
    world.run("reset --master m1 w1 --yes").ok();
    assert_eq!(world.cluster().names("Node"), ["m1", "w2"]);
}

#[test]
fn remove_node_wipes_no_host_of_another_cluster() {
    let world = World::built();
    world.host("w1", |host| host.join_other_cluster());
    world.host("w3", |host| host.facts.insert("hostname", "w2"));
    world
        .run("remove-node --master m1 w3 --yes")
        .exits(3)
        .says("has the name w2, but the cluster's node of that name is a different machine");
    world.log().assert_no_change();

    world.run("remove-node --master m1 w1 --yes").ok();
    assert_eq!(
        world.log().changes("*"),
        ["delete its Node", "update the cluster's record"]
    );
}

#[test]
fn restore_replaces_no_other_cluster_and_no_worker() {
    let world = World::built();
    world.run("backup --master m1 -o lab.backup").ok();
    world
        .run("restore --master w1 lab.backup --yes")
        .exits(3)
        .says("it is a worker");
    world.log().assert_no_change();
    world.host("m1", |host| host.write(CA_FILE, OTHER_CA));
    world
        .run("restore --master m1 lab.backup --yes")
        .exits(3)
        .says("another cluster than the one in the backup");
    world.log().assert_no_change();
}

#[test]
fn a_worker_of_a_cluster_that_merely_trusts_ours_is_not_wiped() {
    let world = World::built();
    world.host("w3", |host| host.join_other_cluster());
    let ours = include_str!("../scripted/fixtures/ca.crt");
    world.host("w3", |host| {
        host.write(CA_FILE, &format!("{OTHER_CA}{ours}"))
    });
    world
        .run("remove-node --master m1 w3 --yes")
        .ok()
        .says("not a node of this cluster");
    world.log().assert_no_change();
}

#[test]
fn an_earlier_clusters_copies_on_a_host_that_is_no_node_are_named_and_deleted() {
    let world = World::fresh();
    world.host("w1", |host| {
        host.facts
            .extend([("prepared", "yes"), ("cluster-copies", "yes")])
    });
    world
        .run("reset --master m1 w1 --yes --json")
        .ok()
        .says("the data and keys of earlier clusters")
        .outcomes("w1=changed");
    world.log().assert_none("w1: wipe the node");
    world
        .run("reset --master m1 w1 --yes --json")
        .ok()
        .outcomes("w1=unchanged");
}

#[test]
fn only_a_restore_that_succeeds_lets_go_of_the_data_from_before_it() {
    let world = World::built();
    let restore = "restore --master m1 lab.backup --yes";
    let is_protected = || world.host("m1", |host| host.marker("copy-before-restore").is_some());
    world.run("backup --master m1 -o lab.backup").ok();
    world.host("m1", |host| {
        host.set_marker("copy-before-restore", "a folder")
    });
    world.reply_once("m1: restart kube-proxy and CoreDNS", Reply::Disconnect);
    world.run(restore).exits(1);
    assert!(is_protected());
    world.run(restore).ok();
    assert!(!is_protected());
}

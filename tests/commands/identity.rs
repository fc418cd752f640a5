//! A host is not a node because it has its name.

use crate::scripted::{Reply, UUID_FILE, World};
use std::time::UNIX_EPOCH;

const MACHINE_ID: &str = "/etc/machine-id";

/// w3 is a copy of w1's disk, which has kept these of w1's marks.
fn with_copy(kept: &[&str]) -> World {
    let world = World::built();
    world.copy_disk("w1", "w3");
    world.host("w3", |host| {
        if kept.contains(&"hostname") {
            host.facts.insert("hostname", "w1");
        }
        if !kept.contains(&"machine id") {
            host.write(MACHINE_ID, "new");
        }
        if kept.contains(&"uuid") {
            host.write(UUID_FILE, "uuid-of-w1");
        }
    });
    world
}

#[track_caller]
fn assert_only_wiped(world: &World, command: &str, host: &str) {
    let before = world.cluster();
    world.run(command).ok().says("only this host will be wiped");
    assert_eq!(world.log().hosts_of("wipe the node"), [host]);
    world.log().assert_none("*: drain");
    assert_eq!(world.cluster().objects, before.objects);
    assert_eq!(world.cluster().members, before.members);
}

#[test]
fn a_copy_never_takes_its_originals_place() {
    let all = ["hostname", "machine id", "uuid"];
    for kept in [&[][..], &all[..2], &all] {
        let world = with_copy(kept);
        for command in ["setup-workers w3", "up w1 w3", "remove-node --yes w3"] {
            world
                .run(&format!("{command} --master m1"))
                .exits(3)
                .says("w3 is a copy of the node w1")
                .says("k8s-cluster reset w3");
            world.log().assert_no_change();
        }
        assert_only_wiped(&world, "reset --master m1 --yes w3", "w3");
    }
}

#[test]
fn a_copy_is_known_while_its_original_is_off() {
    let world = with_copy(&["hostname", "machine id"]);
    world.host("w1", |host| host.is_down = true);
    world
        .run("setup-workers --master m1 w3")
        .exits(3)
        .says("the node is the machine with the UUID uuid-of-w1 at 192.0.2.21");
    world.log().assert_no_change();
}

#[test]
fn a_copy_is_known_in_a_cluster_without_a_record() {
    let world = with_copy(&[]);
    world.forget_record();
    world
        .run("setup-workers --master m1 w3")
        .exits(3)
        .says("w3 is a copy of the node w1");
}

#[test]
fn a_copy_is_not_joined_by_token() {
    let world = with_copy(&[]);
    world.write("join.txt", &world.run("token --master m1").ok().stdout);
    world
        .run("join w3 --token-file join.txt")
        .exits(3)
        .says("it has moved or is a copy");
    world.log().assert_no_change();
}

#[test]
fn a_copy_is_not_rebooted_in_its_originals_place() {
    let world = with_copy(&[]);
    world.host("w1", |host| host.is_down = true);
    world.write(
        "c.yaml",
        "version: 1\nmasters: [m1]\nworkers: [{host: w3, node-name: w1}]\n",
    );
    world
        .run("reboot -f c.yaml --yes w1 --connect-timeout 0s")
        .exits(3)
        .says("is a copy of the node w1");
    world.log().assert_no_change();
}

#[test]
fn a_copy_of_a_master_is_neither_readdressed_nor_taken_out_of_etcd() {
    let world = World::built();
    world.copy_disk("m1", "m2");
    world
        .run("up --readdress --master m2")
        .exits(3)
        .says("m2 is a copy of the master m1");
    world.log().assert_no_change();

    let world = World::built_with_three_masters();
    world.copy_disk("m3", "w3");
    assert_only_wiped(&world, "reset --master m1 --yes w3", "w3");
}

#[test]
fn where_it_cannot_tell_it_says_what_it_saw() {
    let world = with_copy(&["hostname", "machine id"]);
    world.host("w3", |host| host.files.remove(UUID_FILE));
    world.host("w1", |host| host.kubelet_started = None);
    let seen = "w3 may or may not be the node w1: it has 192.0.2.23 in place of 192.0.2.21, and some machine still answers there";
    for command in ["setup-workers", "remove-node --yes"] {
        world
            .run(&format!("{command} --master m1 w3"))
            .exits(3)
            .says(seen);
        world.log().assert_no_change();
    }

    world.reply("m1: see who has the node's address", Reply::done());
    world
        .run("setup-workers --master m1 w3")
        .exits(3)
        .says("something answers there");
}

/// The cluster after `old` has died and been removed, and `new` has joined under its name. Then `old` comes back.
fn replace(world: &World, old: &'static str, new: &str, join: &str) {
    world.host(old, |host| host.is_down = true);
    world
        .run(&format!("remove-node --master m1 --yes {old}"))
        .ok();
    world.host(new, |host| host.facts.insert("hostname", old));
    world.run(join).ok();
    world.host(old, |host| host.is_down = false);
}

#[test]
fn of_a_replaced_worker_only_the_old_machine_is_wiped() {
    for command in ["remove-node", "reset"] {
        let world = World::built();
        replace(&world, "w1", "w3", "setup-workers --master m1 w3");
        world
            .run("setup-workers --master m1 w1")
            .exits(3)
            .says("w1 was once the node w1, which is now a different machine");
        assert_only_wiped(&world, &format!("{command} --master m1 --yes w1"), "w1");
    }
}

#[test]
fn of_a_replaced_master_only_the_old_machine_is_wiped() {
    for command in ["remove-node", "reset"] {
        let world = World::built_with_three_masters();
        replace(&world, "m3", "w3", "setup-master m1 w3");
        world.host("m3", |host| host.has_sick_etcd = true);
        assert_only_wiped(&world, &format!("{command} --master m1 --yes m3"), "m3");
    }
}

#[test]
fn a_new_host_does_not_replace_a_node_that_is_merely_not_ready() {
    let world = World::built();
    world.host("w1", |host| host.is_down = true);
    world.host("w3", |host| host.facts.insert("hostname", "w1"));
    world
        .run("setup-workers --master m1 w3")
        .exits(3)
        .says("is a different machine")
        .says("k8s-cluster remove-node node/w1");
    world.log().assert_no_change();

    world.run("remove-node --master m1 --yes node/w1").ok();
    world.run("setup-workers --master m1 w3").ok();
}

#[test]
fn a_reinstalled_host_takes_its_old_place_by_its_address_or_its_hardware() {
    for (changed, address) in [(UUID_FILE, "192.0.2.21"), (MACHINE_ID, "192.0.2.121")] {
        let world = World::built();
        world.host("w1", |host| {
            host.wipe();
            host.write(changed, "new");
            host.address = address.into();
        });
        world.run("setup-workers --master m1 w1").ok();
        world
            .log()
            .assert_order(&["m1: delete its Node", "w1: run kubeadm join"]);
    }
}

#[test]
fn two_nodes_that_have_swapped_addresses_are_not_copies() {
    let world = World::built();
    world.host("w1", |host| host.address = "192.0.2.22".into());
    world.host("w2", |host| host.address = "192.0.2.21".into());
    world.run("check --master m1 w1 w2").ok();

    world
        .run("remove-node --master m1 --yes 192.0.2.21")
        .exits(3)
        .says("knows 192.0.2.21 as the node w1, but the host that answers there is named w2");
    world.log().assert_no_change();
}

#[test]
fn a_host_that_does_not_say_what_it_is_is_not_taken_for_fresh() {
    let world = World::built();
    world.host("w1", |host| host.facts.insert("state", ""));
    world
        .run("reset --master m1 --yes w1")
        .exits(1)
        .says("cannot tell whether the host is a node");
}

#[test]
fn a_master_that_does_not_list_its_addresses_is_not_taken_for_a_copy() {
    let world = World::built_with_three_masters();
    world.host("m3", |host| host.facts.insert("addresses", ""));
    for command in ["remove-node", "reset"] {
        world
            .run(&format!("{command} --master m1 --yes m3"))
            .exits(3)
            .says("may or may not be the node m3");
        world.log().assert_no_change();
    }
}

#[test]
fn a_machine_is_recorded_once_though_the_masters_clock_was_read_late() {
    let world = World::built();
    let behind = (UNIX_EPOCH.elapsed().unwrap().as_secs() - 5).to_string();
    world.host("m1", |host| host.facts.insert("clock", behind.leak()));
    world.run("setup-workers --master m1 w3").ok();
    world.host("m1", |host| host.facts.remove("clock"));
    world.run("setup-workers --master m1 w3").ok();
    world.log().assert_no_change();
}

#[test]
fn a_removal_names_the_node_its_address_and_its_volumes_first() {
    let volume = |name: &str, node: &str| {
        let rule = serde_json::json!({"key": "kubernetes.io/hostname", "operator": "In", "values": [node]});
        let spec = serde_json::json!({
            "claimRef": {"namespace": "shop", "name": name},
            "local": {"path": format!("/srv/{name}")},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [rule]}]}},
        });
        serde_json::json!({"kind": "PersistentVolume", "metadata": {"name": name}, "spec": spec})
            .to_string()
    };
    let world = World::built();
    world.apply(&volume("orders", "w1"));
    world.apply(&volume("pictures", "w2"));
    for command in ["remove-node", "reset"] {
        world
            .run(&format!("{command} --master m1 192.0.2.21 --dry-run"))
            .ok()
            .says("the node w1 at 192.0.2.21")
            .says("the only copy of the volume orders of the claim shop/orders")
            .says("the files stay in /srv/orders")
            .never_says("pictures");
    }
}

#[test]
fn a_removal_names_the_pods_that_will_not_come_back() {
    let world = World::built();
    world.apply("{kind: Pod, metadata: {name: notes, namespace: shop}, spec: {nodeName: w1}}");
    world
        .run("remove-node --master m1 w1 --dry-run")
        .ok()
        .says("will be deleted for good: shop/notes\n");
}

#[test]
fn a_machine_that_was_replaced_by_a_token_join_is_only_wiped() {
    let world = World::built();
    world.write("join.txt", &world.run("token --master m1").ok().stdout);
    world.host("w1", |host| host.is_down = true);
    world.delete_node("w1");
    world.host("w3", |host| host.facts.insert("hostname", "w1"));
    // So that it has plainly joined later.
    world.host("w3", |host| {
        host.facts
            .insert("clock", (crate::scripted::now() + 100).to_string().leak())
    });
    world.run("join w3 --token-file join.txt").ok();
    world.host("w1", |host| host.is_down = false);
    assert_only_wiped(&world, "remove-node --master m1 --yes w1", "w1");
}

#[test]
fn an_address_that_two_nodes_have_names_neither() {
    let world = World::built();
    world.host("w2", |host| {
        host.is_down = true;
        host.address = "192.0.2.122".into();
    });
    world.host("w1", |host| host.address = "192.0.2.22".into());
    world.run("up --master m1 w1").ok();
    world
        .run("remove-node --master m1 --yes 192.0.2.22")
        .exits(3)
        .says("both have the address")
        .says("node/NAME");
    world.log().assert_no_change();
    world.run("remove-node --master m1 --yes node/w2").ok();
    world.log().assert_none("*: wipe the node");
    assert_eq!(world.cluster().names("Node"), ["m1", "w1"]);
}

#[test]
fn naming_a_copy_reaches_no_other_machine() {
    let world = with_copy(&[]);
    for command in [
        "reboot --master m1 --yes w3",
        "exec --master m1 --on w3 -- true",
    ] {
        world
            .run(command)
            .exits(3)
            .says("w3 is a copy of the node w1");
        world.log().assert_none("w1: *");
    }
}

//! No command costs etcd its quorum: `remove-node`, `reset` and `renew-certs`.

use crate::scripted::{CA, CA_FILE, OTHER_CA, Reply, World};
use serde_json::json;

fn members(world: &World) -> Vec<String> {
    world.cluster().members.into_keys().collect()
}

#[test]
fn a_healthy_master_may_not_leave_while_another_is_down() {
    let world = World::built_with_three_masters();
    world.host("m3", |host| host.is_down = true);
    for command in ["remove-node", "reset"] {
        world
            .run(&format!("{command} --master m1 m2 --yes"))
            .exits(3)
            .says("without m2, etcd would lose its quorum")
            .says("first bring back or remove: m3");
        world.log().assert_no_change();
    }
}

#[test]
fn reset_guards_the_quorum_of_each_cluster_that_it_touches() {
    let world = World::built_with_three_masters();
    world.host("m3", |host| host.is_down = true);
    // w5 is the only master of another cluster, and is named first.
    let address = world.host("w5", |host| {
        host.write("/etc/kubernetes/admin.conf", "");
        host.write(CA_FILE, OTHER_CA);
        host.address.clone()
    });
    let client = format!("https://{address}:2379");
    let member = json!({"ID": 5, "name": "w5", "peerURLs": [format!("https://{address}:2380")], "clientURLs": [client]});
    let health = json!([{"endpoint": client, "health": true}]);
    let its_etcd = Reply::Done(vec![
        ("members".into(), json!({"members": [member]}).to_string()),
        ("health".into(), health.to_string()),
    ]);
    world.reply("w5: ask etcd", its_etcd);
    world
        .run("reset --master m1 w5 m2 --yes")
        .exits(3)
        .says("without m2, etcd would lose its quorum");
    assert_eq!(world.log().hosts_of("ask etcd"), ["w5", "m2"]);
    world.log().assert_no_change();
}

#[test]
fn remove_node_takes_the_dead_master_first() {
    let world = World::built_with_three_masters();
    world.host("m3", |host| host.is_down = true);
    // The model fails the test if a removal leaves etcd without a quorum.
    world.run("remove-node --master m1 m2 m3 --yes").ok();
    assert_eq!(members(&world), ["m1"]);
    assert_eq!(world.cluster().names("Node"), ["m1", "w1"]);
}

#[test]
fn remove_node_works_through_a_master_that_stays() {
    let world = World::built_with_three_masters();
    world
        .run("remove-node --master m1 m1 --yes")
        .ok()
        .says("using the master m2");
    world.log().assert_order(&[
        "m2: drain",
        "m2: remove its etcd member",
        "m1: wipe the node",
        "m2: delete its Node",
    ]);
}

#[test]
fn remove_node_stops_at_a_master_that_did_not_leave() {
    let world = World::built_with_three_masters();
    world.fail("m1: remove its etcd member");
    world
        .run("remove-node --master m1 m2 m3 --yes --json")
        .exits(1)
        .outcomes("m2=failed m3=skipped");
    world.log().assert_none("*: wipe the node");
}

#[test]
fn remove_node_keeps_the_last_master() {
    let world = World::built();
    world
        .run("remove-node --master m1 m1 w1 --yes")
        .exits(3)
        .says("the cluster would have no master");
    world.log().assert_no_change();
}

#[test]
fn reset_takes_a_master_out_of_etcd_only_if_the_cluster_lives_on() {
    let world = World::built_with_three_masters();
    world.run("reset --master m1 m3 --yes").ok();
    world.log().assert_order(&[
        "m1: remove its etcd member",
        "m3: wipe the node",
        "m1: delete its Node",
    ]);
    assert_eq!(members(&world), ["m1", "m2"]);

    world.run("reset --master m1 m1 m2 --yes").ok();
    world.log().assert_none("*: remove its etcd member");
    assert_eq!(world.log().count("*: wipe the node"), 2);
}

#[test]
fn renew_certs_takes_one_master_at_a_time_and_a_sick_one_first() {
    let world = World::built_with_three_masters();
    world.host("m3", |host| host.has_sick_etcd = true);
    world.run("renew-certs --master m1").ok();
    world.log().assert_order(&[
        "m3: renew the certificates",
        "m1: renew the certificates",
        "m2: renew the certificates",
    ]);

    world.fail("m3: renew the certificates");
    world
        .run("renew-certs --master m1 --json")
        .exits(1)
        .outcomes("m3=failed m1=skipped m2=skipped");
    assert_eq!(world.log().hosts_of("renew the certificates"), ["m3"]);
}

#[test]
fn renew_certs_restarts_no_master_while_another_is_down() {
    let world = World::built_with_three_masters();
    world.host("m2", |host| host.is_down = true);
    world
        .run("renew-certs --master m1 --json")
        .exits(1)
        .blames("m1", &["because m2 did not come back"]);
    world.log().assert_no_change();
}

#[test]
fn renew_certs_does_not_wait_between_masters_of_a_cluster_that_is_down() {
    let world = World::built_with_three_masters();
    world.reply_once(
        "m1: wait for the API server",
        Reply::fail("it refuses the credentials", ""),
    );
    world.run("renew-certs --master m1,m2").ok();
    let log = world.log();
    let awaits = |host: &str| {
        log.step(&format!("{host}: renew the certificates"))
            .flag("AWAITS")
    };
    assert_eq!(
        [awaits("m1"), awaits("m2"), awaits("m3")],
        [false, false, true]
    );
}

#[test]
fn no_worker_is_removed_while_a_dead_master_still_counts() {
    let world = World::built_with_three_masters();
    world.host("m3", |host| host.is_down = true);
    world.fail("m1: remove its etcd member");
    world
        .run("remove-node --master m1 m3 w1 --yes --json")
        .exits(1)
        .outcomes("m3=failed w1=skipped");
    world.log().assert_none("*: wipe the node");
}

#[test]
fn reset_of_a_master_whose_own_etcd_is_down_asks_a_healthy_one() {
    let world = World::built_with_three_masters();
    world.host("m3", |host| host.has_sick_etcd = true);
    world.run("reset --master m1 m3 --yes").ok();
    assert_eq!(members(&world), ["m1", "m2"]);
    assert_eq!(world.cluster().names("Node"), ["m1", "m2", "w1"]);
}

#[test]
fn reset_of_a_master_is_refused_while_no_master_can_say_how_etcd_fares() {
    let world = World::built_with_three_masters();
    for name in ["m2", "m3"] {
        world.host(name, |host| host.has_sick_etcd = true);
    }
    world
        .run("K8S_CLUSTER_FORCE=1 reset --master m1 m3 --yes")
        .exits(3)
        .says("has other masters, at 192.0.2.11 and 192.0.2.12")
        .says("--force");
    world.log().assert_no_change();

    world
        .run("reset --master m1 m1 m2 m3 --dry-run")
        .ok()
        .says("the whole cluster");
    world.run("reset --master m1 m3 --yes --force").ok();
    assert_eq!(world.log().hosts_of("wipe the node"), ["m3"]);
}

#[test]
fn reset_of_a_master_and_a_worker_deletes_both_nodes() {
    let world = World::built_with_three_masters();
    world.run("reset --master m1 m3 w1 --yes").ok();
    assert_eq!(world.cluster().names("Node"), ["m1", "m2"]);
}

#[test]
fn an_answer_that_names_no_member_passes_no_guard() {
    let garbled = Reply::value("members", "Error");
    for (answer, reason) in [
        (garbled, "cannot be read"),
        (Reply::done(), "has no manifest for etcd"),
    ] {
        let world = World::built_with_three_masters();
        world.reply("*: ask etcd", answer);
        for command in [
            "remove-node --yes m3",
            "reboot --yes m3",
            "renew-certs",
            "upgrade --to 1.36.4",
        ] {
            let run = world.run(&format!("{command} --master m1")).says(reason);
            assert_ne!(run.code, 0);
            world.log().assert_no_change();
        }
    }
}

#[test]
fn a_resumed_upgrade_restarts_no_master_while_another_member_is_sick() {
    let world = World::built_with_three_masters();
    let upgrade = "upgrade --master m1 --to 1.36.4";
    world.reply_once("m1: run kubeadm upgrade", Reply::Disconnect);
    world.run(upgrade).exits(1);
    world.host("m3", |host| host.has_sick_etcd = true);
    world
        .run(upgrade)
        .exits(3)
        .says("the etcd member m3 is not healthy");
    world.log().assert_no_change();
}

#[test]
fn an_upgrade_stops_between_masters_when_a_member_has_fallen_sick() {
    let world = World::built_with_three_masters();
    world.hold("m1: finish");
    let upgrade = world.start("upgrade --master m1 --to 1.36.4");
    upgrade.wait_for("m1: finish");
    world.host("m3", |host| host.has_sick_etcd = true);
    world.release("m1: finish");
    upgrade
        .finish()
        .exits(1)
        .says("without m2, etcd would lose its quorum");
    assert_eq!(world.log().hosts_of("run kubeadm upgrade"), ["m1"]);
}

#[test]
fn etcd_gets_no_new_settings_while_another_member_is_sick() {
    let world = World::built_with_three_masters();
    world.host("m3", |host| host.has_sick_etcd = true);
    world.write("kubeadm.yaml", "apiVersion: kubeadm.k8s.io/v1beta4\nkind: ClusterConfiguration\netcd: {local: {extraArgs: [{name: snapshot-count, value: '5000'}]}}\n");
    let run = world
        .run("up --master m1,m2,m3 --kubeadm-config kubeadm.yaml")
        .says("without m1, etcd would lose its quorum");
    assert_ne!(run.code, 0);
    world.log().assert_none("*: reconfigure etcd");
}

#[test]
fn restore_finds_other_masters_on_disk_when_etcd_is_down() {
    let world = World::fresh();
    world.run("setup-master m1 --endpoint api.test:6443").ok();
    world.run("backup --master m1 -o lab.backup").ok();
    world.run("setup-master m1 m2 m3").ok();
    world.host("m1", |host| host.has_sick_etcd = true);
    world
        .run("restore --master m1 lab.backup --yes")
        .exits(3)
        .says("the master 192.0.2.12 still runs etcd");
    world.log().assert_no_change();
}

#[test]
fn renew_certs_guards_the_quorum_even_if_the_api_server_is_down() {
    let world = World::built_with_three_masters();
    world.host("m3", |host| host.has_sick_etcd = true);
    world.fail("m1: wait for the API server");
    world
        .run("renew-certs --master m1")
        .exits(3)
        .says("without m1, etcd would lose its quorum");
    world.log().assert_no_change();
}

#[test]
fn reset_takes_a_master_whose_join_was_cut_out_of_etcd() {
    let world = World::built_with_three_masters();
    world.host("m3", |host| {
        host.set_marker("joining", "");
        host.set_marker("initialising", CA);
    });
    world.run("reset --master m1 m3 --yes").ok();
    assert_eq!(members(&world), ["m1", "m2"]);
}

#[test]
fn a_master_without_a_manifest_for_etcd_still_leaves_it() {
    let world = World::built_with_three_masters();
    world.reply("m3: ask etcd", Reply::done());
    world.run("reset --master m1 m3 --yes").ok();
    assert_eq!(members(&world), ["m1", "m2"]);
}

#[test]
fn a_whole_cluster_is_reset_whatever_etcd_says_and_also_in_two_goes() {
    let world = World::built_with_three_masters();
    let alarmed =
        json!({"members": [{"ID": 1, "name": "m1", "peerURLs": ["https://192.0.2.11:2380"]}]});
    world.reply("*: ask etcd", Reply::value("members", alarmed));
    world.reply_once("m3: wipe the node", Reply::fail("it is still mounted", ""));
    let reset = "reset --master m1 m1 m2 m3 --yes";
    world.run(reset).exits(1);
    world.run(reset).ok();
    assert_eq!(world.log().hosts_of("wipe the node"), ["m3"]);
}

#[test]
fn renew_certs_revives_no_master_in_the_middle_of_an_upgrade() {
    let world = World::built();
    world.host("m1", |host| host.set_marker("upgrading", "schedulable"));
    world.fail("m1: wait for the API server");
    world
        .run("renew-certs --master m1")
        .exits(3)
        .says("its upgrade was not finished");
}

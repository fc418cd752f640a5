//! Setting up several masters, and choosing the one to work through.

use crate::scripted::World;

const THREE: &str = "setup-master m1 m2 m3 --endpoint api.test:6443 --json";

#[test]
fn masters_install_side_by_side_and_join_one_at_a_time() {
    let world = World::fresh();
    world.hold("*: run kubeadm join");
    let setup = world.start(THREE);
    setup.wait_for("*: run kubeadm join");
    setup.wait_for_several(3, "*: install cni-plugins*");
    world.release("*: run kubeadm join");
    setup.finish().ok();
    let log = world.log();
    let joined = log.hosts_of("run kubeadm join");
    log.assert_order(&[
        "m1: run kubeadm init",
        &format!("{}: run kubeadm join", joined[0]),
        &format!("{}: wait for the API server", joined[0]),
        &format!("{}: run kubeadm join", joined[1]),
    ]);
    assert_eq!(world.cluster().members.len(), 3);
}

#[test]
fn a_master_that_fails_to_join_holds_back_the_next() {
    let world = World::fresh();
    world.fail("*: run kubeadm join");
    let run = world.run(THREE).exits(1);
    let log = world.log();
    let [failed] = log.hosts_of("run kubeadm join")[..] else {
        panic!("expected one join in:\n{log}");
    };
    let other = if failed == "m2" { "m3" } else { "m2" };
    run.blames(
        other,
        &["skipped", &format!("because {failed} did not come back")],
    );
    assert_eq!(world.cluster().tokens(), [""; 0]);
}

#[test]
fn all_the_masters_of_a_new_cluster_must_answer() {
    let world = World::fresh();
    // The one that does not answer may hold the cluster.
    world.host("m2", |host| host.is_down = true);
    world
        .run(&format!("{THREE} --keep-going --connect-timeout 0"))
        .exits(3);
    world.log().assert_no_change();
}

#[test]
fn no_second_cluster_is_made_behind_an_endpoint_in_use() {
    let world = World::built_with_three_masters();
    world
        .run("setup-master w2 --endpoint api.test:6443")
        .exits(3)
        .says("a cluster already answers at api.test");
    world.log().assert_no_change();
}

#[test]
fn a_wiped_master_leaves_etcd_before_it_joins_again() {
    let world = World::built_with_three_masters();
    world.host("m1", |host| host.wipe());
    world
        .run("setup-master m1 m2 m3")
        .ok()
        .says("m1 does not answer as a master; using m2");
    world.log().assert_order(&[
        "m2: remove its etcd member",
        "m2: delete its Node",
        "m1: run kubeadm join",
    ]);
    world.log().assert_none("*: run kubeadm init");
}

#[test]
fn a_master_that_installs_slowly_holds_up_neither_init_nor_the_workers() {
    let world = World::fresh();
    world.hold("m3: pull images");
    let up = world.start("up --master m1,m2,m3 --endpoint api.test:6443 w1");
    up.wait_for("m1: apply the pod network*");
    up.wait_for("w1: run kubeadm join");
    world.release("m3: pull images");
    up.finish().ok();
    assert_eq!(world.cluster().members.len(), 3);
}

#[test]
fn the_other_masters_are_skipped_aloud_when_the_lead_fails() {
    let world = World::fresh();
    world.fail("m1: run kubeadm init");
    world
        .run(THREE)
        .exits(1)
        .outcomes("m1=failed m2=skipped m3=skipped")
        .says("m2: left as it is, because the master failed");
}

#[test]
fn a_restore_that_fails_does_not_call_the_stopped_masters_untouched() {
    let world = World::built_with_three_masters();
    world.run("backup --master m1 -o lab.backup").ok();
    world.fail("m1: restore the cluster");
    world
        .run("restore --master m1,m2,m3 lab.backup --yes --json")
        .exits(1)
        .outcomes("m1=failed m2=changed m3=changed");
}

#[test]
fn only_the_master_that_is_listed_as_a_worker_loses_its_taint() {
    let tainted = |world: &World| {
        let cluster = world.cluster();
        let nodes = cluster
            .all("Node")
            .filter(|node| node["spec"]["taints"][0].is_object());
        Vec::from_iter(nodes.map(|node| node["metadata"]["name"].as_str().unwrap().to_owned()))
    };
    let file = "masters: [m1, m2, m3]\nworkers: [m1]\nendpoint: api.test:6443";
    for (world, command) in [
        (World::fresh(), "up"),
        (World::fresh(), "setup-master"),
        (World::built_with_three_masters(), "up"),
    ] {
        world.write("c.yaml", file);
        world.run(&format!("{command} -f c.yaml")).ok();
        assert_eq!(tainted(&world), ["m2", "m3"], "{command}");
    }
}

#[test]
fn holding_the_vip_changes_nothing_for_a_proxy() {
    let world = World::fresh();
    world.host("m1", |host| {
        host.tools.extend(["keepalived".into(), "curl".into()])
    });
    world.host("m1", |host| {
        host.write("/etc/environment", "https_proxy=http://proxy.test:3128")
    });
    world.host("m1", |host| host.write("/sys/fs/selinux/enforce", "1"));
    world.run("up --master m1 --vip 192.0.2.250").ok();
    assert!(world.log().step("m1: set up keepalived").flag("SELINUX"));
    let with_vip = r#"[{"ifname": "eth0", "addr_info": [{"local": "192.0.2.11", "prefixlen": 24}, {"local": "192.0.2.250", "prefixlen": 32}]}]"#;
    world.host("m1", |host| host.facts.insert("addresses", with_vip));
    world.run("up --master m1").ok();
    world.log().assert_no_change();
}

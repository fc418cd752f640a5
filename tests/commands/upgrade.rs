//! `upgrade`: what it refuses, its order, and how it stops and goes on.

use crate::scripted::{CA, CA_FILE, OTHER_CA, Reply, World};
use base64::prelude::{BASE64_STANDARD, Engine};

const UPGRADE: &str = "upgrade --master m1 --to 1.36 --json";

#[test]
fn all_is_staged_and_backed_up_and_then_nodes_go_one_by_one() {
    let world = World::built_with_three_masters();
    world.run(UPGRADE).ok();
    world.log().assert_order(&[
        "*: stage *",
        "m1: take a backup",
        "m1: note that upgrade has begun",
        "m1: finish",
        "m2: note that upgrade has begun",
        "m2: finish",
        "m3: note that upgrade has begun",
        "m3: finish",
        "w1: note that upgrade has begun",
        "w1: run kubeadm upgrade",
        "w1: configure containerd and the kubelet",
        "w1: finish",
    ]);
}

#[test]
fn a_sick_etcd_member_or_a_node_that_is_down_is_refused() {
    let world = World::built_with_three_masters();
    world.host("m3", |host| host.has_sick_etcd = true);
    world
        .run(UPGRADE)
        .exits(3)
        .says("the etcd member m3 is not healthy");
    world.log().assert_no_change();

    world.host("m3", |host| host.has_sick_etcd = false);
    world.host("w1", |host| host.is_down = true);
    world
        .run(UPGRADE)
        .exits(3)
        .blames("w1", &["no answer from w1"]);
    world.log().assert_no_change();
}

#[test]
fn no_node_begins_unless_every_node_is_staged() {
    let world = World::built_with_three_masters();
    world.fail("w1: pull images");
    world.run(UPGRADE).exits(1).says("none was upgraded");
    world.log().assert_none("*: note that upgrade has begun");
}

#[test]
fn a_failure_holds_back_the_rest_and_the_next_run_goes_on_there() {
    let world = World::built_with_three_masters();
    world.reply_once(
        "m2: configure containerd and the kubelet",
        Reply::fail("it went wrong", ""),
    );
    world
        .run(UPGRADE)
        .exits(1)
        .outcomes("m1=changed m2=failed m3=skipped w1=skipped");
    assert_eq!(
        world.log().hosts_of("note that upgrade has begun"),
        ["m1", "m2"]
    );

    world.run(UPGRADE).ok();
    assert_eq!(
        world.log().hosts_of("note that upgrade has begun"),
        ["m2", "m3", "w1"]
    );
    // The backup that matters is the first one.
    world.log().assert_none("m1: take a backup");
    assert_eq!(world.cluster().node("m2")["spec"]["unschedulable"], false);
}

#[test]
fn no_worker_begins_while_the_new_kubelet_replaces_the_control_plane() {
    let world = World::built();
    world.host("m1", |host| host.is_replacing_control_plane = true);
    world
        .run("upgrade --master m1 --to 1.37 --timeout 2s --json")
        .exits(4)
        .blames("m1", &["pod kube-system/kube-apiserver-m1 is Pending"]);
    assert_eq!(world.log().hosts_of("note that upgrade has begun"), ["m1"]);
}

#[test]
fn no_worker_is_drained_while_no_controller_manager_leads() {
    let world = World::built();
    world.host("m1", |host| host.has_idle_controllers = true);
    world
        .run("upgrade --master m1 --to 1.37 --timeout 2s --json")
        .exits(4)
        .blames("m1", &["no controller manager renews its lease"]);
    assert_eq!(world.log().hosts_of("note that upgrade has begun"), ["m1"]);
}

#[test]
fn max_unavailable_workers_go_at_once() {
    let world = World::built();
    world.hold("w1: run kubeadm upgrade");
    let upgrade = world
        .start("upgrade --master m1 --to 1.37 --max-unavailable 2 --no-drain --backup b.tar.gz");
    upgrade.wait_for("w1: run kubeadm upgrade");
    upgrade.wait_for("w2: finish");
    world.release("w1: run kubeadm upgrade");
    upgrade.finish().ok();
    world.log().assert_none("m1: drain");
    assert!(world.path("b.tar.gz").exists());
}

#[test]
fn a_drain_that_fails_is_undone() {
    let world = World::built();
    world.fail("m1: drain");
    world
        .run("upgrade --master m1 --to 1.37 --drain-timeout 7s")
        .exits(1)
        .says("relax their disruption budget");
    let log = world.log();
    log.assert_order(&["m1: drain", "m1: uncordon"]);
    assert!(
        log.step("m1: drain")
            .list("ARGUMENTS")
            .contains(&"--timeout=7s".to_owned())
    );
    log.assert_none("m1: configure containerd and the kubelet");
}

#[test]
fn only_this_clusters_old_upgrade_backups_are_deleted() {
    let world = World::built_a_minor_behind();
    let folder = ".local/state/k8s-cluster/backups";
    std::fs::create_dir_all(world.path(folder)).unwrap();
    let path = |name: &str| world.path(&format!("{folder}/k8s-cluster-{name}.tar.gz"));
    world.run("backup --master m1 -o lab.backup").ok();
    let own = ["backup-1", "upgrade-1", "upgrade-10", "upgrade-11"];
    for name in own {
        std::fs::copy(world.path("lab.backup"), path(name)).unwrap();
    }
    let other = World::built();
    other.host("m1", |host| {
        let encoded = |ca: &str| BASE64_STANDARD.encode(format!("{}\n", ca.trim()));
        let admin =
            host.files["/etc/kubernetes/admin.conf"].replace(&encoded(CA), &encoded(OTHER_CA));
        host.write("/etc/kubernetes/admin.conf", &admin);
        host.write(CA_FILE, OTHER_CA);
    });
    other.run("backup --master m1 -o other.backup").ok();
    std::fs::copy(other.path("other.backup"), path("upgrade-0")).unwrap();
    world.run(UPGRADE).ok().says("deleted the old backup");
    assert_eq!(
        own.map(|name| path(name).exists()),
        [true, false, true, true]
    );
    assert!(path("upgrade-0").exists());
}

#[test]
fn several_minors_are_taken_one_at_a_time_and_resumed_where_they_stopped() {
    let world = World::fresh();
    world
        .run("up --master m1 w1 --kubernetes-version 1.33.4 --addon metrics")
        .ok();
    world
        .run("upgrade --master m1 --to 1.33.1")
        .exits(3)
        .says("cannot be downgraded");
    world.reply_once(
        "w1: configure containerd and the kubelet",
        Reply::fail("it went wrong", ""),
    );
    let run = world.run(UPGRADE).exits(1).outcomes("m1=changed w1=failed");
    let plan = &run.json()["plan"];
    assert_eq!(plan["stops"].as_array().unwrap().len(), 3);
    run.says("waiting: m1, w1").says("metrics      0.8.1");

    world
        .run(UPGRADE)
        .ok()
        .says("by way of: 1.34.")
        .says("metrics is at 0.9.0");
    assert_eq!(
        world.log().hosts_of("finish"),
        ["w1", "m1", "w1", "m1", "w1"]
    );
    world
        .run(UPGRADE)
        .ok()
        .outcomes("m1=unchanged w1=unchanged");
}

/// A cluster on 1.35 whose Calico is older than the table's.
fn with_old_calico(flags: &str) -> World {
    let world = World::fresh();
    world
        .run(&format!(
            "up --master m1 w1 --kubernetes-version 1.35.4 {flags}"
        ))
        .ok();
    run_calico(&world, "3.30.1");
    world
}

fn run_calico(world: &World, version: &str) {
    let cluster = world.cluster();
    let mut set = cluster
        .all("DaemonSet")
        .find(|set| set["metadata"]["name"] == "calico-node")
        .unwrap()
        .clone();
    set["spec"]["template"]["spec"]["containers"][0]["image"] =
        format!("quay.io/calico/node:v{version}").into();
    world.apply(&set.to_string());
}

#[test]
fn the_pod_network_follows_unless_its_version_was_named() {
    let world = with_old_calico("");
    world.run("upgrade --master m1 --runc-version 1.5.2").ok();
    world.log().assert_none("m1: apply the pod network calico");
    world.host("w1", |host| host.keeps_old_pods = true);
    world.run(&format!("{UPGRADE} --timeout 2s")).exits(4);
    world
        .log()
        .assert_order(&["w1: finish", "m1: apply the pod network calico"]);
    world.host("w1", |host| host.keeps_old_pods = false);
    run_calico(&world, "3.32.3");
    world.run(UPGRADE).ok().says("calico is at 3.32.3");
    world
        .run(UPGRADE)
        .ok()
        .outcomes("m1=unchanged w1=unchanged");

    let world = with_old_calico("--cni-version 3.30.1");
    world
        .run(UPGRADE)
        .ok()
        .says("run `up` with --cni-version 3.32.3");
    world.log().assert_none("m1: apply the pod network calico");
}

#[test]
fn a_budget_that_lets_no_pod_go_is_refused_before_any_change() {
    let world = World::built_a_minor_behind();
    let budget = |wanted: u8| {
        format!(
            "{{kind: PodDisruptionBudget, metadata: {{name: one, namespace: shop}},
              spec: {{selector: {{matchLabels: {{app: db}}}}}}, status: {{desiredHealthy: {wanted}, expectedPods: 1}}}}"
        )
    };
    world.apply(
        "{kind: Pod, metadata: {name: db, namespace: shop, labels: {app: db}, ownerReferences: [{controller: true}]},
          spec: {nodeName: w2}}",
    );
    world.apply(&budget(1));
    world
        .run(UPGRADE)
        .exits(3)
        .says("shop/db on w2, by the budget one");
    world.log().assert_no_change();
    world.apply(&budget(0));
    world.run(UPGRADE).ok();
}

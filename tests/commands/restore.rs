//! What a restore must not take back: revocations, a newer runtime, and anything at all if the backup is bad.

use crate::scripted::{Reply, World};
use serde_json::Value;

const BACKUP: &str = "backup --master m1 -o lab.backup";
const RESTORE: &str = "restore --master m1 lab.backup --yes";

fn login(world: &World, words: &str) {
    let command = "kubeconfig --master m1 --server https://lab.test --namespace shop --for";
    world.run(&format!("{command} {words}")).ok();
}

fn account_with_uid(world: &World, uid: &str) {
    world.apply(&format!(
        "{{kind: ServiceAccount, metadata: {{name: bob.shop, namespace: k8s-cluster-logins, uid: {uid}}}}}"
    ));
}

fn access(world: &World) -> Vec<Value> {
    let cluster = world.cluster();
    let kinds = ["ServiceAccount", "RoleBinding", "Secret"];
    Vec::from_iter(kinds.iter().flat_map(|kind| cluster.all(kind)).cloned())
}

/// Since the backup, ada was revoked, bob was made again, cy's role was lowered, and a join token was deleted.
fn changed_since_the_backup() -> World {
    let world = World::built();
    for name in ["ada", "bob", "cy", "dee"] {
        login(&world, name);
    }
    account_with_uid(&world, "old");
    let without_token = world.copy(&[]);
    world.apply("{kind: Secret, metadata: {name: bootstrap-token-abc123, namespace: kube-system}}");
    world.run(BACKUP).ok();
    world.take_cluster_of(&without_token);
    login(&world, "ada --revoke");
    account_with_uid(&world, "new");
    login(&world, "cy --role view");
    world
}

#[test]
fn access_that_was_withdrawn_never_comes_back() {
    let world = changed_since_the_backup();
    let before = access(&world);
    world
        .run(RESTORE)
        .ok()
        .says("not brought back: the join token abc123, the login ada.shop, the role of ada.shop")
        .says("kept as it is now: the login bob.shop, the role of cy.shop")
        .never_says("dee");
    assert_eq!(access(&world), before);
    world
        .log()
        .assert_order(&["m1: keep revoked access out", "m1: restore the cluster"]);
    assert!(world.host("m1", |host| host.marker("access-before-restore").is_none()));
}

#[test]
fn a_repeated_restore_knows_what_the_stopped_cluster_had_revoked() {
    let world = changed_since_the_backup();
    let before = access(&world);
    world.fail("m1: restore the cluster");
    world.run(RESTORE).exits(1);
    world.release("m1: restore the cluster");
    world.fail("m1: read the present logins");
    world.run(RESTORE).ok().never_says("are valid");
    assert_eq!(access(&world), before);
}

#[test]
fn the_valid_logins_are_named_if_the_old_cluster_cannot_say() {
    let valid =
        "valid until they expire: the join token abc123, the login ada.shop, the login bob.shop";
    let empty_etcd = Reply::value("cluster", "");
    for reply in [Reply::fail("etcd is not running", ""), empty_etcd] {
        let world = changed_since_the_backup();
        world.reply_once("m1: read the present logins", reply);
        world.reply_once("m1: restore the cluster", Reply::fail("cut short", ""));
        world.run(RESTORE).exits(1).says(valid);
        world.run(RESTORE).ok().says(valid);
        assert_eq!(world.cluster().names("ServiceAccount").len(), 4);
    }
}

#[test]
fn a_backup_is_unpacked_before_any_program_is_replaced_and_a_newer_runtime_stays() {
    let world = World::built_a_minor_behind();
    world.run(BACKUP).ok();
    world.run("upgrade --master m1 --to 1.36.4").ok();
    let programs = || world.host("m1", |host| host.programs.clone());
    world.host("m1", |host| {
        host.programs.insert("containerd".into(), "2.9.0".into())
    });
    let before = programs();

    world.fail("m1: unpack the backup");
    world.run(RESTORE).exits(1);
    assert!(world.log().step("m1: unpack the backup").flag("STAGED"));
    world.log().assert_none("m1: configure *");
    assert_eq!(programs(), before);

    world.release("m1: unpack the backup");
    world.run(RESTORE).ok();
    assert_eq!(programs()["kubelet"], "1.35.4");
    assert_eq!(programs()["containerd"], "2.9.0");
    world
        .run(&format!("{RESTORE} --containerd-version 2.3.6"))
        .ok();
    assert_eq!(programs()["containerd"], "2.3.6");
}

#[test]
fn an_upgrade_says_first_that_an_external_etcd_gets_no_backup() {
    let world = World::built_a_minor_behind();
    let mut config = world.cluster().config();
    config["etcd"]["external"]["endpoints"] = ["https://192.0.2.9:2379"].into();
    let stored = serde_json::json!({
        "kind": "ConfigMap",
        "metadata": {"name": "kubeadm-config", "namespace": "kube-system"},
        "data": {"ClusterConfiguration": config.to_string()},
    });
    world.apply(&stored.to_string());
    world.fail("*: stage *");
    world
        .run("upgrade --master m1 --to 1.36.4")
        .exits(1)
        .says("no backup is taken");
}

#[test]
fn the_other_masters_keep_their_own_static_pods() {
    const VIP: &str = "/etc/kubernetes/manifests/kube-vip.yaml";
    let world = World::built_with_three_masters();
    world.host("m2", |host| host.write(VIP, ""));
    world.run("backup --master m1 -o lab.backup").ok();
    world.run("restore --master m1,m2,m3 lab.backup --yes").ok();
    assert_eq!(
        world
            .log()
            .step("m2: set its data aside")
            .list("KEPT_FILES"),
        [VIP]
    );
}

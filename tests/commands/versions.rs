//! Default versions that rise, and versions outside what upstream supports.

use crate::scripted::{World, mirror_address};

#[test]
fn a_default_that_has_risen_changes_no_node_until_kubernetes_does() {
    let world = World::built();
    for name in ["m1", "w1", "w2"] {
        world.host(name, |host| {
            host.programs.insert("containerd".into(), "2.3.5".into());
            host.programs.insert("runc".into(), "1.4.3".into());
        });
    }
    for line in ["up --master m1 w1 w2", "upgrade --master m1 --to 1.36.4"] {
        world.run(line).ok();
        world.log().assert_no_change();
    }

    let version = |name: &str| world.host("w1", |host| host.programs[name].clone());
    world
        .run("upgrade --master m1 --to 1.36.4 --containerd-version 2.3.6")
        .ok();
    assert_eq!([version("containerd"), version("runc")], ["2.3.6", "1.4.3"]);
    world.run("upgrade --master m1 --to 1.36.5").ok();
    assert_ne!(version("runc"), "1.4.3");
}

#[test]
fn a_hosts_own_containerd_is_kept_with_a_warning_if_it_is_too_old() {
    let world = World::fresh();
    let check = |found| {
        world.host("m1", |host| host.facts.insert("found:containerd", found));
        world
            .run("check --master m1 --kubernetes-version 1.34.3")
            .ok()
    };
    check("/usr/bin/containerd\ncontainerd 1.7.24")
        .says("upgrade the host's containerd to 1.7.28 or later");
    check("/usr/bin/containerd\ncontainerd 1.7.28").never_says("older than upstream");
}

#[test]
fn rook_on_a_kubernetes_that_it_does_not_support_gets_a_warning() {
    let world = World::built();
    let setup = "setup-ceph --master m1 w1 192.0.2.0/24 192.0.2.0/24 helm sdb --dry-run";
    world.run(setup).ok().never_says("may not work");
    world.run("upgrade --master m1 --to 1.37").ok();
    world
        .run(setup)
        .ok()
        .says("supports Kubernetes 1.31 to 1.36, and may not work on 1.37.4");
}

#[test]
fn a_backup_is_unpacked_by_a_later_etcd_where_the_clusters_own_has_no_etcdutl() {
    for (version, needs_later) in [("1.34.1", true), ("1.34.2", false)] {
        let world = World::fresh();
        let flags = format!(
            "--kubernetes-version {version} --registry-mirror http://{}",
            mirror_address()
        );
        world
            .run(&format!("bundle -o lab.bundle --arch amd64 {flags}"))
            .ok();
        world.run("setup-master m1 --bundle lab.bundle").ok();
        let images = world.host("m1", |host| host.images.clone());
        assert_eq!(
            images.contains(&"registry.k8s.io/etcd:3.6.5-0".into()),
            needs_later
        );

        world.run("backup --master m1 -o lab.backup").ok();
        world
            .run("restore --master m1 lab.backup --yes --bundle lab.bundle")
            .ok();
        let log = world.log();
        let unpacking = log.step("m1: unpack the backup").text("CLUSTER_CONFIG");
        assert_eq!(unpacking.contains("3.6.5-0"), needs_later);
        assert!(
            !log.step("m1: restore the cluster")
                .text("CONFIG")
                .contains("3.6.5-0")
        );
    }
}

#[test]
fn only_a_new_cluster_is_warned_that_its_kubernetes_gets_no_fixes() {
    let world = World::fresh();
    let warning = "no longer gets security fixes";
    world
        .run("check --master m1 --kubernetes-version 1.35.4")
        .ok()
        .never_says(warning);
    world
        .run("up --master m1 --kubernetes-version 1.34.3")
        .ok()
        .says(warning);
    world.run("up --master m1 w1").ok().never_says(warning);
}

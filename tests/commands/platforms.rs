//! Kernels and processors that lack something which a cluster needs.

use crate::scripted::World;

const QEMU64: &str = "fpu de pse tsc sse sse2 syscall nx lm pni cx16 hypervisor lahf_lm";

#[test]
fn calico_is_refused_on_a_processor_that_it_cannot_start_on() {
    let world = World::fresh();
    world.host("w1", |host| host.facts.insert("cpu-flags", QEMU64));
    world
        .run("up --master m1 w1")
        .exits(3)
        .says("older than x86-64-v2")
        .says("-cpu host")
        .says("--cni flannel");
    world.log().assert_no_change();
    world.run("check --master m1 w1 --cni flannel").ok();
    world.run("check --master m1 w1 --cni-version 3.30.7").ok();

    let older = world.copy(&[]);
    older.run("up --master m1 w1 --cni-version 3.30.7").ok();
    older
        .run("up --master m1 w1 --cni-version 3.32.3")
        .exits(3)
        .says("older than x86-64-v2");

    let newer = "pni ssse3 cx16 sse4_1 sse4_2 popcnt lahf_lm";
    world.host("w1", |host| host.facts.insert("cpu-flags", newer));
    world.run("check --master m1 w1").ok();
}

#[test]
fn dnf_installs_the_running_kernels_modules_and_other_hosts_are_refused() {
    let world = World::built();
    let kernel = "6.12.0-55.el10.x86_64";
    world.host("w3", |host| {
        host.facts.insert("kernel-without-modules", kernel)
    });
    let join = "setup-workers --master m1 w3";
    world
        .run(join)
        .exits(3)
        .says("has no module br_netfilter")
        .says("reboot");

    world.host("w3", |host| host.tools[0] = "dnf".into());
    world.run(join).ok();
    let step = format!("w3: install kernel-modules-extra-{kernel} with dnf");
    assert_eq!(world.log().count(&step), 1);
}

#[test]
fn cgroup_v1_needs_its_flag_only_for_the_first_command() {
    let world = World::fresh();
    for name in ["m1", "w1", "w2"] {
        world.host(name, |host| {
            host.facts
                .extend([("cgroup2", ""), ("cgroup1-memory", "yes")])
        });
    }
    let first = "setup-master m1 --kubernetes-version 1.35.4";
    world.run(first).exits(3).says("--skip-check cgroups");
    world.run(&format!("{first} --skip-check cgroups")).ok();
    let config = |step: &str| world.log().step(step).text("CONFIG").to_owned();
    assert!(config("m1: run kubeadm init").contains("failCgroupV1: false"));

    world.run("setup-workers --master m1 w1").ok();
    assert!(config("w1: run kubeadm join").contains("SystemVerification"));
    let string = world.run("token --master m1").ok().stdout;
    world
        .run(&format!("K8S_CLUSTER_TOKEN={string} join w2"))
        .ok();
    assert!(config("w2: run kubeadm join").contains("SystemVerification"));
    world.run("upgrade --master m1 --to 1.36.4").ok();
    assert!(
        world
            .log()
            .step("w1: run kubeadm upgrade")
            .flag("SKIPS_CGROUPS")
    );
    world.run("backup --master m1 --output lab.backup").ok();
    world.run("restore --master m1 --yes lab.backup").ok();
    assert!(config("m1: restore the cluster").contains("SystemVerification"));
}

#[test]
fn a_restore_cannot_know_its_calico_and_so_only_warns_of_the_processor() {
    let world = World::built();
    world.run("backup --master m1 --output lab.backup").ok();
    world.host("m1", |host| {
        host.wipe();
        host.facts.insert("cpu-flags", QEMU64)
    });
    world
        .run("restore --master m1 --yes lab.backup")
        .ok()
        .says("which Calico 3.31 or later needs");
}

//! Steps as the binary sends them, each taken from a command against the scripted hosts.

use crate::scripted::{Step, World};
use std::sync::LazyLock;

pub static INIT: LazyLock<Step> =
    LazyLock::new(|| last_step(&World::fresh(), "setup-master m1", "m1: run kubeadm init"));

/// A worker's.
pub static JOIN: LazyLock<Step> = LazyLock::new(|| {
    last_step(
        &World::built(),
        "setup-workers --master m1 w3 --force",
        "w3: run kubeadm join",
    )
});

pub static RESET: LazyLock<Step> = LazyLock::new(|| {
    last_step(
        &World::built(),
        "reset --master m1 w1 --yes",
        "w1: wipe the node",
    )
});

/// What `reset` sends to a host that is no node any more.
pub static SWEEP: LazyLock<Step> = LazyLock::new(|| {
    let world = World::fresh();
    world.host("w1", |host| host.facts.insert("prepared", "yes"));
    last_step(
        &world,
        "reset --master m1 w1 --yes",
        "w1: delete old keys and passwords",
    )
});

pub static RESTORE: LazyLock<Step> = LazyLock::new(|| of_restore("m1: restore the cluster"));

/// What `restore` sends to each master but the first.
pub static SET_ASIDE: LazyLock<Step> = LazyLock::new(|| of_restore("m2: set its data aside"));

fn of_restore(what: &str) -> Step {
    let world = World::built_with_three_masters();
    world.run("backup --master m1 -o lab.backup").ok();
    last_step(&world, "restore --master m1,m2,m3 lab.backup --yes", what)
}

/// The step is made to fail, so that the rest of the command takes no time.
fn last_step(world: &World, command: &str, what: &str) -> Step {
    world.fail(what);
    world.run(command);
    world.log().step(what).clone()
}

//! The guards against data loss that the binary holds. Those of the hosts' scripts are tested in `host_scripts`.

use crate::scripted::World;

#[test]
fn force_does_not_set_up_a_finished_master_anew() {
    let world = World::built();
    for command in ["setup-master m1 --force", "up --master m1 --force"] {
        world.run(command).ok();
        world.log().assert_no_change();
    }
}

#[test]
fn restore_refuses_while_an_unnamed_master_runs_etcd() {
    let world = World::built_with_three_masters();
    world.run("backup --master m1 -o lab.backup").ok();
    world
        .run("restore --master m1,m3 lab.backup --yes")
        .exits(3)
        .says("the master m2 still runs etcd");
    world.log().assert_no_change();

    // With no running master to ask, the backup names the others.
    world.host("m1", |host| host.wipe());
    world
        .run("restore --master m1 lab.backup --yes")
        .exits(3)
        .says("the master m2 still runs etcd")
        .says("the master m3 still runs etcd");
    world.log().assert_no_change();
}

#[test]
fn restore_refuses_while_a_master_that_joined_after_the_backup_runs_etcd() {
    let world = World::fresh();
    world.run("setup-master m1 --endpoint api.test:6443").ok();
    world.run("backup --master m1 -o lab.backup").ok();
    world.run("setup-master m1 m2 m3").ok();
    world
        .run("restore --master m1 lab.backup --yes")
        .exits(3)
        .says("the master m2 still runs etcd");
    world.log().assert_no_change();
}

#[test]
fn a_name_that_the_cluster_has_is_refused() {
    for name in ["w1", "m1"] {
        let world = World::built();
        world.host("w3", |host| host.facts.insert("hostname", name));
        world
            .run("setup-workers --master m1 w3 --force")
            .exits(3)
            .says(&format!(
                "has the name {name}, but the cluster's node of that name is a different machine"
            ));
        world.log().assert_no_change();
    }
}

#[test]
fn the_environment_file_of_the_old_script_is_not_uploaded() {
    let world = World::built();
    world.write("k8s_env.sh", "export TOKEN=private");
    world.run("setup-workers --master m1 w3").ok();
    world.log().assert_none("*: upload *");
}

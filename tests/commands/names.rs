//! `--name` in place of `--master`.

use crate::scripted::World;

const THREE: &str = "up --master m1,m2,m3 --endpoint api.test:6443 --name lab --user ops";

#[test]
fn a_name_leads_to_any_master_that_answers_and_adds_none() {
    let world = World::fresh();
    world.run(THREE).ok();
    world.run("status --name lab").ok().says("name:     lab");
    assert!(world.log().logins("m1")[0].contains("ops"));

    world.run("remove-node --master m2 m1 --yes").ok();
    world.run("up --name lab w1 --json").ok();
    assert_eq!(world.cluster().names("Node"), ["m2", "m3", "w1"]);
}

#[test]
fn a_name_never_leads_to_another_cluster() {
    let world = World::fresh();
    world.run("up --master m1 --name lab").ok();
    world
        .run("status --name lba")
        .exits(2)
        .says("choose from: lab");
    // It outranks a variable and a file that was only found.
    world.write("cluster.yaml", "masters: [m3]");
    world.run("K8S_CLUSTER_MASTER=m2 status --name lab").ok();
    std::fs::remove_file(world.path("cluster.yaml")).unwrap();

    let path = world.path(".local/state/k8s-cluster/clusters/lab.json");
    let known = std::fs::read_to_string(&path).unwrap();
    std::fs::write(&path, known.replace("sha256:", "sha256:0")).unwrap();
    for line in [
        "reboot --name lab",
        "up --name lab w1",
        "reboot --name lab --master m1",
    ] {
        world
            .run(line)
            .exits(3)
            .says("m1 is not a master of the cluster that this machine knows as lab");
        world.log().assert_no_change();
    }
    let stale = std::fs::read_to_string(&path).unwrap();
    std::fs::write(&path, stale.replace("\"m1\"", "\"m3\"")).unwrap();
    world
        .run("up --master m1 --name lab")
        .ok()
        .says("still stands for the cluster at m3");
    std::fs::write(&path, stale).unwrap();
    world
        .run("up --master m1 --name lab")
        .ok()
        .says("now stands for this cluster");
    world.run("status --name lab").ok();
}

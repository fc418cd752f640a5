//! Files on the operator's machine: nothing of the user's is lost under them, and nothing piles up.

use crate::scripted::{World, mirror_address};
use std::fs;

/// `kubeconfig` dials the endpoint.
fn built_at_the_mirrors_address() -> World {
    let world = World::fresh();
    world
        .run(&format!("up --master m1 --endpoint {}", mirror_address()))
        .ok();
    world
}

fn copies(world: &World) -> Vec<String> {
    let entries = fs::read_dir(world.path(""))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let copies = entries.filter(|path| path.extension().is_some_and(|end| end == "bak"));
    copies
        .map(|path| fs::read_to_string(path).unwrap())
        .collect()
}

#[test]
fn another_file_under_output_is_kept_once() {
    for command in ["kubeconfig", "backup", "diagnose"] {
        let world = built_at_the_mirrors_address();
        let line = format!("{command} --master m1 --output out");
        world.write("out", "my notes");
        world
            .run(&line)
            .ok()
            .says("held something else, which was saved as");
        world.run(&line).ok().never_says("something else");
        assert_eq!(copies(&world), ["my notes"], "{command}");
    }
}

#[test]
fn merging_keeps_another_cluster_of_the_same_name_and_replaces_a_rebuilt_one() {
    let world = built_at_the_mirrors_address();
    for (server, contexts) in [
        (
            "192.0.2.99:6443".to_owned(),
            vec!["k8s-cluster-192.0.2.99-6443", "mine", "k8s-cluster"],
        ),
        (mirror_address().to_string(), vec!["mine", "k8s-cluster"]),
    ] {
        let old = format!(
            "clusters: [{{name: k8s-cluster, cluster: {{server: 'https://{server}'}}}}]
users: [{{name: k8s-cluster-admin, user: {{token: old}}}}]
contexts:
- {{name: k8s-cluster, context: {{cluster: k8s-cluster, user: k8s-cluster-admin}}}}
- {{name: mine, context: {{cluster: k8s-cluster, user: k8s-cluster-admin}}}}"
        );
        world.write("config", &old);
        world
            .run("kubeconfig --master m1 --merge --output config")
            .ok();
        let merged = fs::read_to_string(world.path("config")).unwrap();
        let merged: serde_json::Value = serde_saphyr::from_str(&merged).unwrap();
        let found = merged["contexts"].as_array().unwrap();
        assert_eq!(
            Vec::from_iter(found.iter().map(|one| &one["name"])),
            contexts
        );
        let mine = found.iter().find(|one| one["name"] == "mine").unwrap();
        let mut clusters = merged["clusters"].as_array().unwrap().iter();
        let cluster = clusters.find(|one| one["name"] == mine["context"]["cluster"]);
        assert_eq!(
            cluster.unwrap()["cluster"]["server"],
            format!("https://{server}")
        );
    }
}

#[test]
fn a_tunnel_takes_only_a_new_file_or_one_that_a_tunnel_left() {
    let world = World::built();
    let tunnel = "tunnel --master m1 --output out";
    world
        .run("kubeconfig --master m1 --server https://127.0.0.1:16443 --output out")
        .ok();
    let own = fs::read_to_string(world.path("out")).unwrap();
    world.run(tunnel).exits(2).says("name a new file");
    assert_eq!(fs::read_to_string(world.path("out")).unwrap(), own);

    let left = format!("{own}\nextensions: [{{name: k8s-cluster-tunnel}}]");
    for content in ["", &left] {
        world.write("out", content);
        world.run(&format!("{tunnel} --dry-run")).ok();
    }
    world
        .run("kubeconfig --master m1 --server https://lab.test --name mine --merge -o out")
        .ok();
    world.run(tunnel).exits(2);
}

#[test]
fn a_backup_that_fails_leaves_the_last_one() {
    let world = World::built();
    let backup = "backup --master m1 --output out";
    world.run(backup).ok();
    let last = fs::read(world.path("out")).unwrap();
    world.fail("m1: copy its keys");
    world.run(backup).exits(1);
    assert_eq!(fs::read(world.path("out")).unwrap(), last);
}

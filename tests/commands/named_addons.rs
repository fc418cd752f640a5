//! `--addon`: what is refused first, what is edited, and what counts as proof.

use crate::scripted::{Reply, World, mirror_address};

const BALANCER: &str = "--addon load-balancer=192.0.2.200-192.0.2.210";

#[test]
fn all_four_go_in_order_and_a_second_run_changes_nothing() {
    let world = World::built();
    world.write("own.yaml", "{kind: ConfigMap, metadata: {name: own}}");
    world.write("lab.yaml", "masters: [m1]\naddons: [{manifest: own.yaml}, ingress, load-balancer=192.0.2.100, storage]");
    let up = format!("up -f lab.yaml --addon metrics {BALANCER} --json");
    world
        .run(&format!("{up} --dry-run"))
        .ok()
        .says("would apply MetalLB");
    world.log().assert_no_change();
    world
        .run(&up)
        .ok()
        .says("routes are served at http://192.0.2.200:80");
    world.log().assert_order(&[
        "m1: apply local-path",
        "m1: apply metrics-server",
        "m1: apply MetalLB",
        "m1: install the release traefik",
        "m1: apply own.yaml",
    ]);
    assert_eq!(world.cluster().names("Namespace"), [""; 0]);
    world.run(&up).ok().outcomes("m1=unchanged");
}

#[test]
fn what_cannot_work_is_refused_before_any_change() {
    let world = World::fresh();
    for (words, code, said) in [
        ("w1 --addon storge", 2, "did you mean `storage`"),
        (
            "w1 --addon load-balancer=192.0.2.200,load-balancer=192.0.2.201",
            2,
            "two ranges",
        ),
        ("--addon storage", 3, "--single-node"),
        (
            "w1 --addon load-balancer=198.51.100.0/28",
            3,
            "not within its subnet, 192.0.2.0/24",
        ),
        (
            "w1 --addon load-balancer=192.0.2.21",
            3,
            "holds its address 192.0.2.21",
        ),
        (
            "w1 --addon load-balancer=192.0.2.1-192.0.2.5",
            3,
            "in use: 192.0.2.1",
        ),
        (
            "w1 --vip 192.0.2.200 --addon load-balancer=192.0.2.200",
            3,
            "the masters' VIP",
        ),
    ] {
        world
            .run(&format!("up --master m1 {words}"))
            .exits(code)
            .says(said);
        world.log().assert_no_change();
    }
}

#[test]
fn masters_that_are_also_workers_can_run_them() {
    World::fresh()
        .run("check --master m1,m2 m1 m2 --endpoint api.test:6443 --addon storage")
        .ok();
}

#[test]
fn the_load_balancer_concerns_nodes_that_its_run_does_not_name() {
    let world = World::built();
    world
        .run("up --master m1 --addon load-balancer=192.0.2.22")
        .exits(3)
        .says("the node w2");
    world.run(&format!("up --master m1 {BALANCER}")).ok();
    world.host("w4", |host| host.address = "192.0.2.205".into());
    world
        .run("setup-workers --master m1 w4")
        .exits(3)
        .says("holds its address");
}

#[test]
fn another_default_class_stays_the_default() {
    let is_default = |world: &World| {
        world.run("up --master m1 --addon storage").ok();
        let cluster = world.cluster();
        let ours = cluster
            .all("StorageClass")
            .find(|class| class["metadata"]["name"] == "local-path");
        ours.unwrap()["metadata"]["annotations"].is_object()
    };
    let world = World::built();
    assert!(is_default(&world));
    world.apply("{kind: StorageClass, metadata: {name: fast, annotations: {storageclass.kubernetes.io/is-default-class: 'true'}}}");
    assert!(!is_default(&world));
}

#[test]
fn an_add_on_that_runs_but_does_not_work_fails_the_run() {
    let world = World::built();
    world.host("w1", |host| host.drops_further_addresses = true);
    world
        .run(&format!("up --master m1 {BALANCER} --timeout 1s"))
        .exits(4)
        .says("the ARP answers of w1 do not arrive");
    world.reply(
        "m1: fetch the page",
        Reply::value("page", "HTTP/1.0 404 Not Found"),
    );
    world
        .run("up --master m1 --addon ingress --timeout 1s")
        .exits(4)
        .says("answers HTTP/1.0 404");
    assert_eq!(world.cluster().names("Namespace"), [""; 0]);
}

#[test]
fn a_bundle_has_their_manifests_and_images() {
    let world = World::built();
    let bundle = format!(
        "bundle -o lab.bundle --arch amd64 --registry-mirror http://{}",
        mirror_address()
    );
    let up = "up --master m1 --bundle lab.bundle --addon storage";
    world.run(&bundle).ok();
    world.run(up).exits(3).says("local-path-storage.yaml");
    world.run(&format!("{bundle} --addon storage")).ok();
    world.run(up).ok();
    let image = "images.test/local-path-provisioner:1".to_owned();
    assert!(world.host("w2", |host| host.images.contains(&image)));
}

#[test]
fn status_points_a_claim_without_a_class_to_storage() {
    let world = World::built();
    world.apply("{kind: PersistentVolumeClaim, metadata: {name: data, namespace: shop}, status: {phase: Pending}}");
    world
        .run("status --master m1")
        .ok()
        .says("shop/data cannot bind")
        .says("up --master m1 --addon storage");
    world.run("up --master m1 --addon storage").ok();
    world
        .run("status --master m1")
        .ok()
        .never_says("cannot bind");
}

#[test]
fn an_add_on_that_the_file_drops_is_mentioned_and_its_removal_keeps_volumes() {
    let world = World::built();
    world
        .run(&format!(
            "up --master m1 --addon storage,ingress {BALANCER}"
        ))
        .ok();
    world.apply("{kind: PersistentVolume, metadata: {name: data}}");
    world.write("lab.yaml", "masters: [m1]\naddons: [ingress]");
    for line in ["up -f lab.yaml", "status -f lab.yaml"] {
        world
            .run(line)
            .ok()
            .says("run: k8s-cluster remove-addon --master m1 storage")
            .never_says("the add-on ingress stays");
    }
    world
        .run("remove-addon --master m1 storage")
        .exits(2)
        .says("--yes");
    world
        .run("remove-addon --master m1 metrics --yes")
        .exits(3)
        .says("choose from: storage");
    let namespaces = world.cluster().names("Namespace");
    for name in ["storage", "ingress", "load-balancer"] {
        world
            .run(&format!("remove-addon --master m1 {name} --yes"))
            .ok();
    }
    world.run("status --master m1").ok().says("add-ons:  -");
    let cluster = world.cluster();
    assert_eq!(cluster.names("Deployment"), [""; 0]);
    assert_eq!(cluster.names("Namespace"), namespaces);
    assert_eq!(cluster.names("PersistentVolume"), ["data"]);
}

#[test]
fn a_named_version_is_installed_and_kept_until_another_is_named() {
    let world = World::built_a_minor_behind();
    let installed = || world.run("status --master m1").ok();
    world.run("up --master m1 --addon storage@0.0.30").ok();
    installed().says("storage 0.0.30");

    world.write(
        "lab.yaml",
        "masters: [m1]\naddons: [storage, load-balancer@v0.15.2=192.0.2.100]",
    );
    world.run("up -f lab.yaml").ok();
    world
        .run("upgrade --master m1 --to 1.36.4")
        .ok()
        .says("run `up` with --addon storage@0.0.37")
        .says("run `up` with --addon load-balancer@0.16.1=192.0.2.100-192.0.2.100");
    installed()
        .says("storage 0.0.30")
        .says("load-balancer 0.15.2");
    world
        .run("init --from-cluster --master m1 --output -")
        .ok()
        .says("storage@0.0.30");

    world
        .run("up --master m1 --addon storage@0.0.31,storage@0.0.32")
        .exits(2)
        .says("two versions");
    world.run("remove-addon --master m1 --yes storage").ok();
    world.fail("m1: apply local-path");
    world.run("up --master m1 --addon storage@9.9.9").exits(1);
    world.release("m1: apply local-path");
    world.run("up --master m1 --addon storage").ok();
    installed().says("storage 0.0.37");
}

//! The waits for Ready and for DNS: their deadlines, and what ends them sooner.

use crate::scripted::{Reply, Snapshot, World};

#[test]
fn a_node_that_does_not_become_ready_is_waited_for_unless_no_wait() {
    let world = World::built();
    world.host("w3", |host| host.stays_not_ready = true);
    world
        .run("setup-workers --master m1 w3 --no-wait --json")
        .ok()
        .outcomes("m1=changed w3=changed");
    world
        .run("setup-workers --master m1 w3 --timeout 100ms --json")
        .exits(4)
        .blames(
            "w3",
            &[
                "wait for Ready",
                "gave up after 100ms",
                "the node has no pod network",
            ],
        );
}

#[test]
fn dns_is_awaited() {
    let world = World::built();
    world.host("m1", |host| host.has_unready_dns = true);
    let mut snapshot = Snapshot::of(&world);
    snapshot.run("setup-master m1 --timeout 0").exits(4);
    world.host("m1", |host| host.has_unready_dns = false);
    snapshot.run("setup-master m1").ok();
    snapshot.assert_matches("dns");
}

#[test]
fn a_new_coredns_is_probed_every_second_unless_the_user_has_patches() {
    let world = World::fresh();
    world.run("setup-master m1").ok();
    let log = world.log();
    let init = log.step("m1: run kubeadm init");
    assert!(init.list("PATCHES")[1].contains(r#""periodSeconds":1,"#));
    assert!(
        init.text("CONFIG")
            .contains("/run/k8s-cluster.private/patches")
    );

    let world = World::fresh();
    world.write(
        "own.yaml",
        "kind: InitConfiguration\npatches: {directory: /etc/own}",
    );
    world.run("setup-master m1 --kubeadm-config own.yaml").ok();
    let log = world.log();
    let init = log.step("m1: run kubeadm init");
    assert!(init.list("PATCHES").is_empty());
    assert!(init.text("CONFIG").contains("/etc/own"));
}

/// It takes the four seconds after which a wait first looks for trouble.
#[test]
fn a_kubelet_that_keeps_crashing_ends_the_wait() {
    let world = World::built();
    world.host("w1", |host| host.stays_not_ready = true);
    world.reply(
        "w1: look at the kubelet",
        Reply::value("trouble", "the kubelet keeps crashing"),
    );
    world.reply(
        "w1: gather evidence",
        Reply::value("lines", "kubelet: unknown flag: --max-pod"),
    );
    let mut snapshot = Snapshot::of(&world);
    snapshot.run("setup-workers --master m1 w1").exits(1);
    snapshot.assert_matches("crashing-kubelet");
}

#[test]
fn wait_ready_wants_the_networks_pod_and_shows_its_stuck_container() {
    let world = World::built();
    world.run("wait-ready --master m1").ok();
    world.host("w1", |host| host.crashing_pod = Some("calico-node".into()));
    world
        .run("wait-ready --master m1 w1 w2 --timeout 0 --json")
        .exits(4)
        .outcomes("w1=timed-out w2=ok")
        .blames(
            "w1",
            &[
                "calico-node-w1 is CrashLoopBackOff",
                "the log of install-cni",
            ],
        );
}

#[test]
fn a_failing_init_container_is_not_taken_for_a_missing_network() {
    let world = World::built();
    world.host("w3", |host| {
        host.stays_not_ready = true;
        host.crashing_pod = Some("calico-node".into());
    });
    world
        .run("setup-workers --master m1 w3 --timeout 0 --json")
        .exits(4)
        .blames(
            "w3",
            &["a container fails as it starts", "the log of install-cni"],
        )
        .never_says("--cni calico");
}

#[test]
fn a_new_version_of_the_network_is_awaited_on_every_node() {
    let world = World::built();
    world.host("w2", |host| host.keeps_old_pods = true);
    world
        .run("up --master m1 --cni-version 3.33.0 --timeout 0 --json")
        .exits(4)
        .blames("m1", &["DaemonSet calico-node still has old pods"]);
    world
        .run("up --master m1 --cni-version 3.33.0 --timeout 0")
        .exits(4);
    world.host("w2", |host| host.keeps_old_pods = false);
    world.run("up --master m1 --cni-version 3.33.0").ok();
}

#[test]
fn the_last_health_check_waits_for_an_api_server_that_misses_a_question() {
    const RECORD: &str = "m1: update the cluster's record";
    let missed = Reply::fail("kubectl get failed", "kubectl: no answer within 20 s");
    let join = |times: fn(&World, &str, Reply)| {
        let world = World::built();
        world.hold(RECORD);
        let running = world.start("setup-workers --master m1 w3 --timeout 0");
        running.wait_for(RECORD);
        times(&world, "m1: ask the API server", missed.clone());
        world.release(RECORD);
        running.finish()
    };
    join(World::reply_once)
        .ok()
        .says("wait for the list of nodes");
    join(World::reply)
        .exits(4)
        .says("the API server does not answer: kubectl: no answer within 20 s");
}

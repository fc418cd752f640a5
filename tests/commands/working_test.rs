//! The working test: which commands end with it, whom it blames, and what it repairs.

use super::health::BRIEF_WAIT;
use crate::scripted::{Reply, Snapshot, World};

const CREATE: &str = "m1: start a test pod on every node";
const DEAD_WEBHOOK: &str = r#"Error from server (InternalError): Internal error occurred: failed calling webhook "a.test": failed to call webhook: service "gone" not found"#;

fn break_links(world: &World, host: &str, part: &'static str, said: &'static str) {
    world.host(host, |host| host.broken_links = Some((part, said)));
}

#[test]
fn every_command_that_changes_a_cluster_fails_on_a_node_whose_pods_are_cut_off() {
    for command in [
        "up w1 w2",
        "setup-workers w1 w2",
        "upgrade --to 1.36",
        "reboot w1 w2 --yes",
        "restore --yes lab.backup",
        "verify",
    ] {
        let world = World::built_a_minor_behind();
        world.run("backup --master m1 --output lab.backup").ok();
        break_links(&world, "w1", "pod size echo_bytes 10.244", "none no answer");
        world
            .run(&format!("{command} --master m1 --timeout 1s --json"))
            .exits(1)
            .blames(
                "w1",
                &[
                    "a pod on w1 cannot reach the pod on",
                    "not even small packets",
                    "4789/udp",
                ],
            )
            .never_says("DNS work")
            .never_says("fix: run: k8s-cluster up");
        assert_eq!(world.cluster().names("Pod"), [""; 0], "{command}");
    }
}

#[test]
fn only_the_node_at_fault_fails_and_the_size_is_named() {
    let world = World::built();
    break_links(&world, "w2", "echo_bytes 10.244", "large 1394");
    let mut snapshot = Snapshot::of(&world);
    snapshot
        .run("up --master m1 w1 w2 --timeout 1s")
        .outcomes("m1=unchanged w1=unchanged w2=failed")
        .blames(
            "w2",
            &["small packets pass, but none over about 1394 bytes", "MTU"],
        );
    snapshot.assert_matches("broken-link");
    world.run("up --master m1 w1 w2 --no-wait").ok();
    world.log().assert_none(CREATE);
}

#[test]
fn a_restart_of_kube_proxy_is_tried_once() {
    let world = World::built();
    break_links(&world, "w1", "echo_bytes 10.96", "none no answer");
    world
        .run("up --master m1 w1 w2 --timeout 1s")
        .exits(1)
        .says("see the log of kube-proxy on w1");
    assert_eq!(world.log().count("m1: restart kube-proxy-w1"), 1);
    world.host("w1", |host| host.has_lost_proxy_rules = true);
    world
        .run("up --master m1 w1 w2 --timeout 1s --json")
        .ok()
        .says("repaired: a pod on w1 cannot reach a new Service")
        .outcomes("m1=unchanged w1=changed w2=unchanged");
}

#[test]
fn wrong_answers_of_dns_are_told_from_none() {
    let world = World::built();
    for (part, said, words) in [
        (
            "pod search",
            "wrong wild.test",
            "the search domain wild.test answers for every name",
        ),
        (
            "pod outside_name",
            "wrong SERVFAIL",
            "cannot look up names outside the cluster: the answer is SERVFAIL",
        ),
    ] {
        break_links(&world, "w1", part, said);
        world
            .run("up --master m1 w1 --timeout 1s --json")
            .exits(1)
            .blames("w1", &[words]);
        world.log().assert_none("m1: restart kube-proxy-w1");
    }
}

#[test]
fn the_commands_without_a_pod_send_packets_from_the_hosts() {
    let world = World::built();
    break_links(&world, "w1", "host size pad_question", "none no answer");
    for command in ["status", BRIEF_WAIT] {
        world
            .run(&format!("{command} --master m1"))
            .exits(1)
            .says("the host w1 gets no proper answer from CoreDNS on m1");
        world.log().assert_no_change();
        world.log().assert_none(CREATE);
    }
    world.apply("{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: closed, namespace: kube-system}}");
    world.run("status --master m1").ok();
}

#[test]
fn join_fails_if_its_host_cannot_reach_a_service() {
    let world = World::built();
    world
        .apply("{apiVersion: v1, kind: Service, metadata: {name: kubernetes, namespace: default}}");
    world.write("join.txt", &world.run("token --master m1").ok().stdout);
    break_links(&world, "w3", "host connect", "none no answer");
    world
        .run("join w3 --token-file join.txt --timeout 1s")
        .exits(1)
        .says("the host w3 cannot reach the API server by its Service");
}

#[test]
fn a_host_that_does_not_try_its_links_does_not_pass() {
    let world = World::built();
    world.reply("w1: send test packets", Reply::done());
    world
        .run("up --master m1 w1 --json")
        .exits(1)
        .blames("w1", &["did not try its links"]);
}

#[test]
fn a_policy_leaves_the_hosts_links_and_a_dead_webhook_fails() {
    let world = World::built();
    let policy = r#"Error from server (Forbidden): pods "verify-0" is forbidden: no team label"#;
    world.reply_once(
        CREATE,
        Reply::fail("the cluster does not take the test pods", policy),
    );
    world
        .run("up --master m1 w1")
        .ok()
        .says("only the hosts' links are tested")
        .never_says("DNS work");
    assert!(
        world
            .log()
            .step("w1: send test packets")
            .list("LINKS")
            .iter()
            .all(|link| link.starts_with("host "))
    );

    world.reply_once(
        CREATE,
        Reply::fail("the cluster does not take the test pods", DEAD_WEBHOOK),
    );
    world
        .run("up --master m1 w1")
        .exits(1)
        .says("the webhook a.test does not answer");
    assert_eq!(world.log().count(CREATE), 1);
}

#[test]
fn a_deleted_daemon_set_fails_status_and_is_put_back() {
    for name in ["calico-node", "kube-proxy"] {
        let world = World::built();
        world.delete("DaemonSet", name);
        for command in ["status", "wait-ready"] {
            world
                .run(&format!("{command} --master m1"))
                .exits(1)
                .says(&format!("the DaemonSet kube-system/{name} is gone"));
        }
        world.run("up --master m1 w1 w2").ok();
        world.run("status --master m1").ok();
    }
}

#[test]
fn a_deleted_file_of_the_network_restarts_its_pod() {
    let world = World::built();
    world.host("w1", |host| host.stays_not_ready = true);
    world
        .run("status --master m1")
        .exits(1)
        .says("the file of calico is gone from /etc/cni/net.d");
    world
        .run("up --master m1 w1 --dry-run")
        .ok()
        .says("restart calico-node-w1");
}

#[test]
fn a_master_that_is_named_alone_is_tested_with_a_peer() {
    let world = World::built();
    break_links(&world, "m1", "pod size echo_bytes 10.244", "none no answer");
    world
        .run("setup-master m1 --timeout 1s")
        .exits(1)
        .says("a pod on m1 cannot reach the pod on w1");
}

#[test]
fn a_node_that_has_failed_in_the_run_is_no_peer() {
    let world = World::built();
    world.host("w1", |host| host.crashing_pod = Some("calico-node".into()));
    world
        .run("up --master m1 w1 --timeout 1s --json")
        .exits(4)
        .blames("w1", &["calico-node-w1 is CrashLoopBackOff"]);
    let log = world.log();
    log.assert_none("w1: send test packets");
    assert_eq!(log.count("w2: send test packets"), 1);
}

#[test]
fn a_way_out_that_is_shut_for_all_is_a_policy_and_for_one_a_fault() {
    let world = World::built();
    let up = "up --master m1 w1 --timeout 1s";
    break_links(&world, "w1", "pod way_out", "none no answer");
    world
        .run(up)
        .exits(1)
        .says("a pod on w1 cannot reach its host's name server");
    break_links(&world, "m1", "pod way_out", "none no answer");
    world
        .run(up)
        .ok()
        .says("that is taken for a policy of yours");
}

#[test]
fn a_restart_that_does_not_help_spares_the_other_nodes() {
    let world = World::built();
    for host in ["m1", "w1", "w2"] {
        break_links(&world, host, "echo_bytes 10.96", "none no answer");
    }
    world.run("up --master m1 w1 w2 --timeout 1s").exits(1);
    assert_eq!(world.log().count("m1: restart kube-proxy-*"), 2);
}

#[test]
fn no_wait_leaves_the_test_out_of_the_other_commands_too() {
    let world = World::built_a_minor_behind();
    for command in [
        "backup --output lab.backup",
        "restore --yes lab.backup --no-wait",
        "reboot w1 --yes --no-wait",
        "upgrade --to 1.36 --no-wait",
    ] {
        world.run(&format!("{command} --master m1")).ok();
        world.log().assert_none(CREATE);
    }
}

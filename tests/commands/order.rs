//! The order of a setup's work, and how a step that goes wrong ends it.

use crate::scripted::{Reply, World};

#[test]
fn a_master_and_a_worker_are_set_up_in_order() {
    let world = World::fresh();
    world
        .run("up --master m1 w1 --json")
        .ok()
        .outcomes("m1=changed w1=changed");
    let log = world.log();
    assert_eq!(log.find("*: probe")[..2], [0, 1]);
    log.assert_order(&[
        "m1: set up the kernel",
        "m1: install containerd*",
        "m1: configure containerd and the kubelet",
        "m1: pull images",
        "m1: run kubeadm init",
        "m1: apply the pod network calico",
        "m1: update the cluster's record",
        "m1: reach the kubelets",
    ]);
    log.assert_order(&[
        "w1: set up the kernel",
        "w1: install containerd*",
        "w1: configure containerd and the kubelet",
        "w1: pull images",
        "w1: run kubeadm join",
        "m1: update the cluster's record",
    ]);
}

#[test]
fn a_second_run_changes_nothing() {
    let world = World::built();
    world
        .run("up --master m1 w1 w2 --json")
        .ok()
        .outcomes("m1=unchanged w1=unchanged w2=unchanged");
    world.log().assert_no_change();
}

#[test]
fn a_run_that_failed_is_finished_by_the_next() {
    let world = World::fresh();
    world.fail("m1: apply the pod network calico");
    world
        .run("setup-master m1 --json")
        .exits(1)
        .blames("m1", &["apply the pod network", "it went wrong"]);
    world.release("m1: apply the pod network calico");
    world
        .run("setup-master m1")
        .ok()
        .says("pods, Services and DNS work");
    world.log().assert_none("m1: run kubeadm init");
    world.log().step("m1: apply the pod network calico");
}

#[test]
fn a_hook_stays_owed_until_it_has_succeeded() {
    let world = World::built();
    world.write(
        "lab.yaml",
        "version: 1\nmasters: [m1]\nworkers: [w3]\nhooks: {after-join: 'true'}",
    );
    world.reply_once(
        "w3: run the after-join hook",
        Reply::fail("it went wrong", ""),
    );
    world.run("setup-workers -f lab.yaml").exits(1);
    world.run("setup-workers -f lab.yaml").ok();
    assert_eq!(world.log().changes("w3"), ["run the after-join hook"]);
    assert!(world.host("w3", |host| host.marker("after-join").is_none()));
}

#[test]
fn a_step_waits_for_the_lock_and_ends_with_its_deadline_or_its_connection() {
    let world = World::built();
    world.reply_once(
        "w3: set up the kernel",
        Reply::Locked("another run (pull images)".into()),
    );
    world.reply("w4: pull images", Reply::TimedOut);
    world.reply("w5: pull images", Reply::Disconnect);
    world
        .run("setup-workers --master m1 w3 w4 w5 --json")
        .exits(1)
        .says("w3: waiting for another run (pull images)")
        .outcomes("m1=changed w3=changed w4=timed-out w5=failed")
        .blames("w4", &["pull images", "did not finish in 30m"])
        .blames("w5", &["pull images", "the connection was lost"]);
    assert_eq!(world.log().count("w3: set up the kernel"), 2);
}

#[test]
fn a_lock_that_stays_taken_times_out() {
    let world = World::fresh();
    world.reply("m1: set up the kernel", Reply::Locked("another run".into()));
    world
        .run("setup-master m1 --timeout 0 --json")
        .exits(4)
        .blames("m1", &["the host is still busy with another run"]);
}

#[test]
fn files_go_through_the_session_when_scp_fails() {
    let world = World::built();
    world.host("w3", |host| host.lacks_sftp = true);
    world
        .run("setup-workers --master m1 w3 -v")
        .ok()
        .says("scp failed; copying through the ssh connection");
}

#[test]
fn verify_names_the_broken_link_and_deletes_its_pods() {
    let world = World::built();
    let answers = [
        ("verify-0", ""),
        ("verify-1", "dns bad address"),
        ("verify-2", ""),
    ];
    world.reply(
        "m1: try the links",
        Reply::Done(answers.map(|(pod, said)| (pod.into(), said.into())).into()),
    );
    world
        .run("verify --master m1 --json")
        .exits(1)
        .outcomes("m1=ok w1=failed w2=ok")
        .blames(
            "w1",
            &["cannot reach a Service by its DNS name", "bad address"],
        );
    assert_eq!(world.cluster().names("Pod"), [""; 0]);
}

#[test]
fn verify_leaves_out_the_hosts_network_only_if_a_policy_forbids_it() {
    let step = "m1: start a test pod in every host's network";
    let world = World::built();
    let policy =
        r#"Error from server (Forbidden): pods "verify-0-host" is forbidden: host namespaces"#;
    world.reply_once(step, Reply::fail("kubectl apply failed", policy));
    world.run("verify --master m1").ok().says("were not tested");
    let outage = "The connection to the server 192.0.2.11:6443 was refused";
    world.reply_once(step, Reply::fail("kubectl apply failed", outage));
    world
        .run("verify --master m1")
        .exits(1)
        .never_says("were not tested");
}

#[test]
fn a_link_that_fails_without_a_word_is_still_broken() {
    let world = World::built();
    let answers = [("verify-0", ""), ("verify-1", "service "), ("verify-2", "")];
    world.reply(
        "m1: try the links",
        Reply::Done(answers.map(|(pod, said)| (pod.into(), said.into())).into()),
    );
    world
        .run("verify --master m1")
        .exits(1)
        .says("a pod on w1 cannot reach a Service by its address");
}

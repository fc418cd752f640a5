//! `exec` and `ssh`: which nodes they reach, and how.

use crate::scripted::{Reply, World};
use serde_json::json;

#[test]
fn each_choice_reaches_its_nodes() {
    let world = World::built();
    for (on, hosts) in [
        ("", "m1 w1 w2"),
        ("--on masters", "m1"),
        ("--on workers", "w1 w2"),
        ("--on masters,w2", "m1 w2"),
        ("--on 192.0.2.21", "w1"),
    ] {
        let run = world
            .run(&format!("exec --master m1 {on} --json -- true"))
            .ok()
            .json();
        let nodes = run["hosts"].as_array().unwrap().iter();
        let nodes = Vec::from_iter(nodes.map(|host| host["node"].as_str().unwrap()));
        assert_eq!(nodes.join(" "), hosts, "{on}");
        assert_eq!(world.log().count("*: run the command"), nodes.len());
    }
}

#[test]
fn a_bad_choice_runs_nothing() {
    let world = World::built();
    for (words, code, said) in [
        ("--on w1,w9 -- true", 3, "w9 is not a node of this cluster"),
        ("--on nowhere -- true", 3, "choose from: m1 w1 w2"),
        ("--on '' -- true", 2, "--on"),
        ("", 2, "no command was given"),
        ("--dry-run -- true", 0, "would run the command"),
    ] {
        world
            .run(&format!("exec --master m1 {words}"))
            .exits(code)
            .says(said);
        world.log().assert_none("*: run the command");
    }
}

#[test]
fn one_failure_is_exit_1_and_every_result_is_kept() {
    let world = World::built();
    let failure = vec![
        ("status".into(), "7".into()),
        ("output".into(), "no".into()),
    ];
    world.reply("w1: run the command", Reply::Done(failure));
    world.host("w2", |host| host.is_down = true);
    let run = world
        .run("exec --master m1 --json -- echo 'a b' '$HOME' --help")
        .exits(1)
        .outcomes("m1=ok w1=failed w2=failed");
    let expected = json!({"m1": {"status": 0, "output": "echo|a b|$HOME|--help"}, "w1": {"status": 7, "output": "no"}});
    assert_eq!(run.json()["results"], expected);
}

#[test]
fn named_hosts_are_reached_while_the_master_is_down() {
    let world = World::built();
    world.host("m1", |host| host.is_down = true);
    let exec = "exec --master m1 --connect-timeout 0";
    world
        .run(&format!("{exec} -- true"))
        .exits(1)
        .says("--on HOSTS");
    world
        .run(&format!("{exec} --on w1 -- true"))
        .ok()
        .says("only the hosts that you named are used");
    assert_eq!(world.log().hosts_of("run the command"), ["w1"]);
}

#[test]
fn a_shell_opens_with_the_user_that_the_node_was_added_with() {
    let world = World::fresh();
    world.write(
        "lab.yaml",
        "masters: [m1]\nworkers: [{host: ops@w1, node-name: gpu}]",
    );
    world.run("up -f lab.yaml").ok();
    world
        .run("ssh --master m1 gpu")
        .ok()
        .prints("a shell on w1");
    let log = world.log();
    assert!(log.programs.last().unwrap().contains("User=ops"), "{log}");
    world.run("up --master m1 ops@w2").ok();
    world.run("ssh --master m1 w2").ok();
    assert!(world.log().programs.last().unwrap().contains("User=ops"));
    world
        .run("ssh --master m1 workers")
        .exits(2)
        .says("one node");
}

#[test]
fn a_node_that_is_named_keeps_its_key_from_the_file() {
    let world = World::fresh();
    world.write("w.pem", "");
    world.write(
        "lab.yaml",
        "masters: [m1]\nworkers: [{host: 192.0.2.21, key: w.pem}]",
    );
    world.run("up -f lab.yaml").ok();
    world.run("ssh -f lab.yaml w1").ok();
    assert!(world.log().programs.last().unwrap().contains("w.pem"));
}

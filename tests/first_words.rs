//! What someone types first who knows k3sup, k0sctl, kubectl or Ansible, and the help that they read.

use crate::scripted::World;
use crate::support::Offline;

#[test]
fn a_word_of_another_tool_is_answered_by_its_meaning() {
    let tool = Offline::new();
    for (line, answer) in [
        ("apply -f x", "did you mean `up`"),
        ("create", "did you mean `up`"),
        ("down", "did you mean `reset`"),
        ("delete", "`remove-node HOST` takes one out"),
        ("delete node w1", "did you mean `remove-node`"),
        ("nodes", "did you mean `status`"),
        ("add-node w1", "did you mean `setup-workers`"),
        ("up --ip 192.0.2.1", "did you mean `--master`"),
        (
            "up --k8s-version 1.36",
            "did you mean `--kubernetes-version`",
        ),
        ("upgrade --k8s-version 1.36", "did you mean `--to`"),
        ("up --config x", "did you mean `--file`"),
        ("up --check", "did you mean `--dry-run`"),
        ("up -u ops", "did you mean `--user`"),
        ("up -J gate", "--ssh-option ProxyJump=HOST"),
        ("up -vvv", "did you mean `--verbose`"),
        ("up --port 2222", "as in w1:2222"),
        ("status --vip 192.0.2.1", "belongs to commands such as: up"),
        (
            "up --kubernetes 1.36",
            "did you mean `--kubernetes-version`",
        ),
    ] {
        tool.run(line)
            .exits(2)
            .says(answer)
            .never_says("cannot start with");
    }
    for line in [
        "up --helm-chart x",
        "up --skip-tags x",
        "status --k8s-version 1",
        "frobnicate",
    ] {
        tool.run(line).exits(2).never_says("did you mean");
    }
    assert!(!tool.contacted_a_host());
}

#[test]
fn an_inventory_is_not_taken_for_a_key() {
    let tool = Offline::new();
    for (name, text) in [
        ("hosts.ini", "[lab]\nw1"),
        ("hosts.yml", "all:\n  hosts:\n    w1:"),
        ("list", "w1\nw2"),
    ] {
        tool.shell.write_file(name, text).unwrap();
        tool.run(&format!("check --master m1 -i {name}"))
            .exits(2)
            .says("is not an ssh key")
            .says("-f FILE");
    }
    tool.run("check --master m1 -i bin")
        .exits(2)
        .says("is not an ssh key");
    assert!(!tool.contacted_a_host());

    let world = World::built();
    for key in [
        "-----BEGIN OPENSSH PRIVATE KEY-----\nAAAA==\n-----END OPENSSH PRIVATE KEY-----\n",
        "ssh-ed25519 AAAA= me@desk\n",
        "ssh-ed25519 AAAA lab server key\n",
        "ssh-rsa AAAA= ansible_deploy\n",
    ] {
        world.write("key", key);
        world.run("status --master m1 -i key").ok();
    }
}

#[test]
fn an_image_without_verify_gets_a_warning() {
    let world = World::built();
    world
        .run("up --master m1 --image shop.tar")
        .ok()
        .says("--image is not used")
        .says("load-image");
    world
        .run("K8S_CLUSTER_IMAGE=busybox:1 up --master m1")
        .ok()
        .never_says("--image");
}

#[test]
fn one_set_of_flags_serves_a_whole_script() {
    let world = World::built();
    world.write("lab.yaml", "workers: [w1]");
    for command in [
        "up",
        "check",
        "status",
        "wait-ready",
        "diagnose",
        "token",
        "hosts",
    ] {
        let flags = "-f lab.yaml --master m1 --timeout 1m --yes --parallel 4 --connect-timeout 5";
        world.run(&format!("{command} {flags}")).ok();
    }
}

#[test]
fn the_first_screen_of_help_has_the_main_job() {
    let tool = Offline::new();
    let first_screen =
        |line: &str| Vec::from_iter(tool.run(line).ok().stdout.lines().take(23)).join("\n");
    let overview = first_screen("--help");
    for command in [
        "up",
        "setup-master",
        "setup-workers",
        "kubeconfig",
        "status",
        "reset",
    ] {
        assert!(overview.contains(&format!("\n  {command}  ")), "{overview}");
    }
    let up = first_screen("up --help");
    for flag in [
        "  --master HOST",
        "--file FILE",
        "--user NAME",
        "--identity FILE",
        "--dry-run",
    ] {
        assert!(up.contains(flag), "{up}");
    }
}

#[test]
fn a_flag_that_does_nothing_is_accepted_but_not_shown() {
    let tool = Offline::new();
    tool.run("join --help --vip 192.0.2.1 --yes")
        .ok()
        .never_says("--vip");
    tool.run("status --help --yes").ok().never_says("--yes");
}

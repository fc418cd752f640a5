//! Input that could aim a run at a machine which the user did not mean.

use super::{each, found, hosts, hosts_with};
use crate::scripted::World;
use crate::support::Offline;

#[test]
fn a_number_is_never_a_host() {
    for file in [
        "w1\n2222",
        "- w1\n- 10.1",
        "[workers]\n0x7f000001",
        "host,user\n17,ops",
    ] {
        hosts(file, "")
            .exits(2)
            .says("given:2:")
            .says("is a number");
    }
    let tool = Offline::new();
    for line in [
        "check --master m1 w1 2222",
        "status --master ops@22",
        "reset --yes [1:3]",
        "K8S_CLUSTER_MASTER=192.0.513 status",
        "K8S_CLUSTER_WORKERS=w1,22 up --master m1",
    ] {
        tool.run(line).exits(2).says("is a number");
    }
    assert!(!tool.contacted_a_host());
    assert_eq!(found(hosts("1a\n10.example\n0xide", "--json")).len(), 3);
}

#[test]
fn a_word_beside_a_host_is_not_taken_for_another() {
    for (file, line) in [
        ("a.test ubuntu\nb.test ubuntu", 1),
        ("192.0.2.1 2222\n192.0.2.2 2222", 1),
        ("# mine\n1 a.test 22\n2 b.test 22", 2),
        ("w1 alice\nw2 bob", 1),
        ("w1 user1\nw2 user2", 1),
        ("alpha ops\nbeta ops", 1),
        ("w1\nw2 pi", 2),
        ("192.0.2.1 w1.test", 1),
        ("ops@w1, admin", 1),
        ("- a.test ubuntu", 1),
        ("192.0.2.11 192.0.2.1\n192.0.2.12 192.0.2.1", 2),
        (
            "0a:00:00:00:00:01;192.0.2.1;w1;17\n0a:00:00:00:00:02;192.0.2.2;w2;18\n0a:00:00:00:00:03;;;",
            1,
        ),
    ] {
        hosts(file, "")
            .exits(2)
            .says(&format!("given:{line}:"))
            .says("no header");
    }
    for list in ["m1 w[1:2]", "ops@m1 w1 w2:22", "a.test b.test c.test"] {
        assert_eq!(found(hosts(list, "--json")).len(), 3, "{list}");
    }
    assert_eq!(
        found(hosts("host user\na.test ubuntu", "--json")),
        ["worker ubuntu@a.test"]
    );
}

#[test]
fn an_address_is_read_without_the_range_around_it() {
    let lines = "192.0.2.1 head.test head\n192.0.2.2 w1.test w1 10.9.0.0/24";
    let run = hosts(lines, "--json");
    assert_eq!(each(&run, "node_name"), ["head", "w1"]);
    assert_eq!(found(run), ["worker 192.0.2.1", "worker 192.0.2.2"]);

    let output = |value: &str| format!(r#"{{"worker_ips": {{"value": ["{value}"]}}}}"#);
    assert_eq!(
        found(hosts(output("192.0.2.7/24"), "--json")),
        ["worker 192.0.2.7"]
    );
    hosts(output("192.0.2.0/24"), "").exits(2);
}

#[test]
fn a_route_that_cannot_be_followed_must_be_given() {
    let with = |arguments: &str| format!("[workers]\nw1 ansible_ssh_common_args='{arguments}'");
    for (file, lost) in [
        (
            with("-J {{ gate }}"),
            "template or vault in ansible_ssh_common_args",
        ),
        (with("-o ProxyJump=a,b"), "ProxyJump in"),
        (with("-F sesame"), "-F in"),
        (
            "bastion ansible_host='{{ x }}'\n[workers]\nw1".into(),
            "the jump host bastion",
        ),
        (
            "Host w1\n ProxyCommand nc -x sesame %h %p".into(),
            "ProxyCommand",
        ),
        (
            "Include more\nHost w1\n Port 22".into(),
            "Include on line 1",
        ),
        (
            "Match all\n HostName b\nHost w1\n Port 22".into(),
            "HostName on line 2",
        ),
    ] {
        hosts(&file, "").exits(2).says(lost).never_says("sesame");
        let run = hosts(&file, "--json --ssh-option ProxyJump=gate").ok();
        assert_eq!(each(&run, "address"), ["w1"]);
    }
}

#[test]
fn a_variable_cannot_contradict_a_named_file() {
    let world = World::built();
    world.write("c.yaml", "masters: [m1]\nworkers: [w1, w2]");
    for command in ["backup", "hosts", "reset --yes", "up", "setup-master"] {
        world
            .run(&format!("K8S_CLUSTER_MASTER=w2 {command} -f c.yaml"))
            .exits(2)
            .says("K8S_CLUSTER_MASTER names w2, but the file has m1");
        world.log().assert_none("*: *");
    }
    for command in ["up", "setup-workers", "check", "all", "hosts"] {
        world
            .run(&format!("K8S_CLUSTER_WORKERS=w1,w3 {command} -f c.yaml"))
            .exits(2)
            .says("K8S_CLUSTER_WORKERS names w3, but the file has w1, w2");
    }
    for line in [
        "K8S_CLUSTER_MASTER=m1 K8S_CLUSTER_WORKERS=w2 check -f c.yaml",
        "K8S_CLUSTER_MASTER=w2 K8S_CLUSTER_WORKERS=w3 check -f c.yaml --master m1 w1",
        "K8S_CLUSTER_MASTER=w2 setup-master m1 -f c.yaml",
    ] {
        world.run(line).ok();
    }
    world.write("cluster.yaml", "masters: [m2]");
    world
        .run("K8S_CLUSTER_MASTER=m1 status")
        .ok()
        .says("the file has m2; the variable is used");

    let named = "[masters]\nhead ansible_host=192.0.2.1";
    hosts_with("K8S_CLUSTER_MASTER=head K8S_CLUSTER_WORKERS=w1", named, "").ok();
    hosts(named, "--master m2")
        .ok()
        .says("commands use the flag");
}

#[test]
fn a_cluster_file_may_name_an_alias_that_has_only_digits() {
    hosts("version: 1\nmasters: ['101']", "").ok().says("101");
}

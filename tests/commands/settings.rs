//! That a setting which is given has its effect, and which of its sources counts.

use crate::scripted::{Snapshot, World, mirror_address};

/// Each flag that says how a cluster is built, with a value that is not its default.
const SETTINGS: [(&str, &str); 17] = [
    ("name", "shop"),
    ("kubernetes-version", "1.35.2"),
    ("containerd-version", "2.1.4"),
    ("runc-version", "1.3.0"),
    ("cni-plugins-version", "1.7.1"),
    ("crictl-version", "none"),
    ("helm-version", "4.1.0"),
    ("cni", "flannel"),
    ("cni-version", "0.27.0"),
    ("pod-cidr", "10.200.0.0/16"),
    ("service-cidr", "10.201.0.0/16"),
    ("node-network", "192.0.2.0/24"),
    ("node-interface", "eth0"),
    ("endpoint", "api.test:443"),
    ("registry-mirror", "https://images.test"),
    ("no-proxy", "127.0.0.1,.test"),
    ("single-node", "true"),
];

/// What a master gets from this command line.
fn first_steps(world: &World, line: &str) -> String {
    world.run(line).ok();
    let log = world.log();
    let steps = [
        "m1: install containerd*",
        "m1: install cni-plugins*",
        "m1: configure *",
    ];
    let inputs = steps.map(|what| format!("{:?}", log.step(what).inputs));
    // The master's own entry has the time of the run.
    let mut record = world.cluster().record().clone();
    record["node.m1"].take();
    format!("{inputs:#?}\n{record:#}")
}

#[test]
fn every_setting_is_used_and_recorded() {
    let world = World::fresh();
    world.host("m1", |host| host.facts.insert("cpus", "1"));
    let flags: String = SETTINGS
        .iter()
        .map(|(name, value)| format!(" --{name}={value}"))
        .collect();
    let mut snapshot = Snapshot::of(&world);
    snapshot.run(&format!(
        "setup-master m1{flags} --proxy http://{} --skip-check cpus",
        mirror_address()
    ));
    snapshot.run("setup-workers --master m1 w1");
    snapshot.run("setup-helm --master m1");
    snapshot.assert_matches("settings");
}

#[test]
fn flags_variables_and_the_file_say_the_same() {
    let mut flags = String::new();
    let mut variables = String::new();
    let mut file = "version: 1\nmasters: [m1]\n".to_owned();
    for (name, value) in SETTINGS {
        flags += &format!(" --{name}={value}");
        variables += &format!(
            "K8S_CLUSTER_{}={value} ",
            name.to_uppercase().replace('-', "_")
        );
        file += &format!(
            "{}: {value}\n",
            name.replace("kubernetes-version", "kubernetes")
        );
    }
    let by_flags = first_steps(
        &World::fresh(),
        &format!("setup-master m1 --no-wait{flags}"),
    );
    assert_eq!(
        first_steps(
            &World::fresh(),
            &format!("{variables}setup-master m1 --no-wait")
        ),
        by_flags
    );
    let world = World::fresh();
    world.write("lab.yaml", &file);
    assert_eq!(
        first_steps(&world, "setup-master -f lab.yaml --no-wait"),
        by_flags
    );
}

#[test]
fn a_flag_counts_over_its_variable_and_that_over_the_file_and_that_over_the_record() {
    let world = World::built();
    world.write("lab.yaml", "version: 1\nmasters: [m1]\nhelm-version: 4.0.1");
    let helm_after = |line: &str| {
        world.run(line).ok();
        world.host("m1", |host| host.programs["helm"].clone())
    };
    world.run("setup-master m1 --helm-version 4.0.0").ok();
    assert_eq!(helm_after("setup-helm --master m1"), "4.0.0");
    assert_eq!(helm_after("setup-helm -f lab.yaml"), "4.0.1");
    assert_eq!(
        helm_after("K8S_CLUSTER_HELM_VERSION=4.0.2 setup-helm -f lab.yaml"),
        "4.0.2"
    );
    assert_eq!(
        helm_after("K8S_CLUSTER_HELM_VERSION=4.0.2 setup-helm -f lab.yaml --helm-version 4.0.3"),
        "4.0.3"
    );
}

#[test]
fn every_command_hands_its_ssh_flags_to_ssh() {
    let world = World::built();
    world.write("key", "");
    world.run("backup --master m1 -o lab.backup").ok();
    world.write("join.txt", &world.run("token --master m1").ok().stdout);
    // There is no host m9, so each command ends at its first connection.
    for command in [
        "setup-master m9",
        "setup-workers --master m9 w1",
        "wait-ready --master m9",
        "up --master m9",
        "token --master m9",
        "join m9 --token-file join.txt",
        "check --master m9",
        "status --master m9",
        "verify --master m9",
        "diagnose --master m9",
        "remove-node --master m9 w1 --yes",
        "upgrade --master m9 --to 1.37",
        "backup --master m9",
        "restore --master m9 lab.backup --yes",
        "renew-certs --master m9",
        "reset --master m9 m9 --yes",
        "setup-helm --master m9",
        "demo start --master m9",
        "setup-ceph --master m9 w1 192.0.2.0/24 192.0.2.0/24 helm sdb",
        "all --master m9",
    ] {
        world
            .run(&format!(
                "{command} --user ops -i key --known-hosts hosts --ssh-option Compression=yes"
            ))
            .says("unknown host name m9");
        let log = world.log();
        for option in [
            "User=ops",
            "/key\"",
            "/hosts\"",
            "Compression=yes",
            "StrictHostKeyChecking=accept-new",
        ] {
            assert!(
                log.logins("m9")[0].contains(option),
                "{command}: {:?}",
                log.programs
            );
        }
    }
}

#[test]
fn a_host_that_trusts_no_ca_gets_a_trust_store_only_to_pull_from_upstream() {
    let plan = |flags: &str| {
        let world = World::fresh();
        world.host("m1", |host| host.facts.insert("no-trust-store", "yes"));
        world
            .run(&format!("setup-master m1 --dry-run {flags}"))
            .ok()
    };
    plan("").says("install ca-certificates with apt-get");
    plan("--registry-mirror http://images.test").never_says("ca-certificates");
}

//! Checks and plans for hosts that the lab cannot stage: a real probe's answer, with some facts changed.

use super::checks::{self, Purpose, Scope};
use crate::artifacts::{Architecture, Component, defaults_for};
use crate::config::{Check, Config, HostSpec, Settings, VersionRequest};
use crate::fleet::diagnosis;
use crate::node::facts::addresses::{self, Candidate};
use crate::node::facts::probe;
use crate::node::install::{containerd, kernel, peers, programs, proxy};
use crate::node::machine::Membership;
use crate::node::{Facts, Machine, Role, paths};
use crate::remote::{Results, Step};
use crate::spec::ClusterSpec;
use serde_json::json;
use std::time::{Duration, SystemTime};

const CGROUP2: (&str, &str) = ("cgroup2", "cpuset cpu io memory pids");

/// A fresh Debian 13 lab host. An empty value removes a fact.
fn facts(changes: &[(&str, &str)]) -> Facts {
    let mut found = Results(
        serde_json::from_str(include_str!("../../tests/fixtures/fresh-host.json")).unwrap(),
    );
    let now = SystemTime::UNIX_EPOCH + Duration::from_secs(found.text("clock").parse().unwrap());
    for (key, value) in changes {
        found.0.remove(*key);
        if !value.is_empty() {
            found.0.insert(key.to_string(), value.to_string());
        }
    }
    probe::parse(found, now)
}

fn machine(number: u8, changes: &[(&str, &str)]) -> Machine {
    let name = format!("h{number}");
    Machine {
        spec: HostSpec::at(name.parse().unwrap()),
        facts: facts(
            &[
                &[("boot-id", &*name), ("file:/etc/machine-id", &*name)],
                changes,
            ]
            .concat(),
        ),
        name: name.parse().unwrap(),
        address: [10, 77, 0, number].into(),
        wanted: Default::default(),
        recorded: Default::default(),
        role: if number == 1 {
            Role::LeadMaster
        } else {
            Role::Worker
        },
        membership: Membership::Newcomer,
        is_also_worker: false,
        node: None,
        ssh_hostname: None,
    }
}

/// With the version table's patch of this minor version, so that nothing is looked up.
fn spec(version: &str) -> ClusterSpec {
    let minor = version.parse::<VersionRequest>().unwrap().minor();
    let settings = Settings {
        kubernetes_version: Some(VersionRequest::Exact(
            defaults_for(minor).unwrap().kubernetes,
        )),
        ..Default::default()
    };
    ClusterSpec::resolve(&Config::default(), settings, None).unwrap()
}

/// Each finding for a master and a worker, as `refuse h1 [check] message; fix`.
fn findings(version: &str, master: &[(&str, &str)], worker: &[(&str, &str)]) -> String {
    let scope = Scope {
        spec: &spec(version),
        asked: &Settings::default(),
        cluster: None,
        purpose: Purpose::SetUp,
        machines: &[&machine(1, master), &machine(2, worker)],

        force: false,
    };
    let line = |found: &checks::Finding| {
        format!(
            "{} {} [{}] {}; {}",
            if found.refuses { "refuse" } else { "warn" },
            found.host,
            found.check,
            found.message,
            found.fix
        )
    };
    // The recorded host has cgroup v1, so most of these tests have to ask for an old Kubernetes.
    checks::run(&scope)
        .iter()
        .filter(|found| !found.message.contains("no longer gets security fixes"))
        .map(line)
        .collect::<Vec<_>>()
        .join("\n")
}

fn text_of(step: Option<Step>) -> String {
    format!("{:?}", step.expect("a step"))
}

#[test]
fn the_recorded_host_passes() {
    assert_eq!(findings("1.34", &[], &[]), "");
    assert_eq!(findings("1.36", &[CGROUP2], &[CGROUP2]), "");
}

#[test]
fn each_unfit_master_is_refused_with_its_fix() {
    let old_containerd = (
        "found:containerd",
        "/usr/bin/containerd\ncontainerd containerd.io 1.6.20 abc",
    );
    for (changes, expected) in [
        (&[("cpus", "1")][..], "refuse h1 [cpus]"),
        (
            &[("file:/proc/meminfo", "MemTotal: 1000000 kB")],
            "refuse h1 [memory] it has 976 MB",
        ),
        (&[("cgroup2", "cpuset cpu io pids")], "cmdline.txt"),
        (
            &[("architecture", "armv7l")],
            "refuse h1 [platform] its architecture is armv7l",
        ),
        (
            &[("systemd", "")],
            "refuse h1 [platform] it does not run systemd",
        ),
        (&[("bridge-netfilter", "")], "modprobe -a br_netfilter"),
        (
            &[(
                "tools",
                "ip tar gzip cmp find mount losetup nsenter runuser",
            )],
            "refuse h1 [tools] it lacks iptables",
        ),
        (
            &[("docker", "yes"), old_containerd],
            "refuse h1 [docker] Docker uses containerd 1.6.20 in /usr/bin/containerd",
        ),
        (
            &[("file:/sys/fs/selinux/enforce", "1")],
            "warn h1 [selinux]",
        ),
    ] {
        let found = findings("1.34", changes, &[]);
        assert!(found.contains(expected), "{changes:?} gave: {found}");
    }
    assert!(findings("1.35", &[], &[CGROUP2]).starts_with("refuse h1 [cgroups] it uses cgroup v1"));
}

#[test]
fn a_worker_is_judged_against_its_master() {
    let later = (facts(&[]).found.text("clock").parse::<u64>().unwrap() + 600).to_string();
    assert!(
        findings("1.34", &[], &[("clock", &later)])
            .starts_with("refuse h2 [clock] its clock is 600 s ahead of the master's")
    );
    assert!(!findings("1.34", &[("clock", &later)], &[("clock", &later)]).contains("refuse"));
    let clones = findings("1.34", &[], &[("file:/etc/machine-id", "h1")]);
    assert!(
        clones.contains("warn h2 [identity] h2 and h1 share a machine id")
            && !clones.contains("refuse")
    );
    assert_eq!(
        findings(
            "1.34",
            &[],
            &[
                ("cpus", "1"),
                ("file:/proc/meminfo", "MemTotal: 1000000 kB")
            ]
        ),
        ""
    );
}

#[test]
fn dockers_containerd_1_7_is_kept_until_kubernetes_needs_2() {
    let docker = [
        ("docker", "yes"),
        (
            "found:containerd",
            "/usr/bin/containerd\ncontainerd containerd.io 1.7.27 abc",
        ),
        CGROUP2,
    ];
    let installs_containerd = |version| {
        programs::missing_releases(&spec(version), &machine(1, &docker))
            .iter()
            .any(|release| release.component == Component::Containerd)
    };
    assert_eq!(
        (installs_containerd("1.35"), installs_containerd("1.36")),
        (false, true)
    );
    assert!(findings("1.34", &docker, &[]).starts_with("warn h1 [docker] Docker shares"));
    let step = format!(
        "{:?}",
        containerd::files(&spec("1.34"), &machine(1, &docker))
    );
    assert!(
        step.contains("version = 2")
            && step.contains("sandbox_image")
            && !step.contains("bin_dirs")
    );
}

#[test]
fn an_arm_host_with_dnf_and_firewalld_gets_its_own_plan() {
    let rocky = machine(
        1,
        &[
            ("architecture", "aarch64"),
            ("firewall", "firewalld"),
            ("libc", "glibc 2.28"),
            (
                "tools",
                "dnf ip gzip cmp find mount losetup nsenter runuser",
            ),
        ],
    );
    let spec = spec("1.31");
    let releases = programs::missing_releases(&spec, &rocky);
    assert!(
        releases.len() == 7
            && releases
                .iter()
                .all(|release| release.architecture == Architecture::Arm64)
    );
    assert_eq!(
        programs::packages(&spec, &rocky).unwrap().name,
        "install iptables, tar, conntrack-tools with dnf"
    );
    assert_eq!(
        releases[0].file_name(),
        "containerd-static-2.0.14-linux-arm64.tar.gz"
    );
    let firewall = text_of(peers::keep(&spec, &rocky, &[]));
    assert!(firewall.contains("FIREWALL=firewalld"));
}

#[test]
fn swap_and_modules_are_a_machines_own_and_never_a_containers() {
    let untidy = [
        ("file:/proc/swaps", "Filename Type\n/swap file"),
        ("bridge-netfilter", ""),
    ];
    let container = text_of(kernel::set_up(&spec("1.34"), &machine(1, &untidy)));
    assert!(
        container.contains(r#"("MODULES", List([]))"#)
            && container.contains(r#"("STOP_SWAP", Text(""))"#)
    );
    let real = text_of(kernel::set_up(
        &spec("1.34"),
        &machine(1, &[untidy[0], untidy[1], ("container", "")]),
    ));
    assert!(
        real.contains(r#"("MODULES", List(["br_netfilter"]))"#)
            && real.contains(r#"("STOP_SWAP", Text("yes"))"#)
    );
}

#[test]
fn a_lone_vagrant_master_is_not_given_the_nat_address_that_ssh_arrived_at() {
    let link = |name: &str, address: &str| json!({"ifname": name, "addr_info": [{"local": address, "prefixlen": 24}]});
    let links = json!([
        link("eth0", "10.0.2.15"),
        link("docker0", "172.17.0.1"),
        link("eth1", "192.168.56.10")
    ])
    .to_string();
    let facts = facts(&[("addresses", &links)]);
    let host = Candidate {
        spec: &HostSpec::default(),
        facts: &facts,
        is_lead: true,
        ssh_address: "10.0.2.15".parse().ok(),
        joined_at: None,
    };
    assert_eq!(
        addresses::choose(&[host], None, &Settings::default()),
        [Ok([192, 168, 56, 10].into())]
    );
}

#[test]
fn a_hosts_own_proxy_is_used_unless_switched_off() {
    let behind = facts(&[(
        "file:/etc/environment",
        "https_proxy=\"http://proxy.test:3128\"\nno_proxy=.corp.test",
    )]);
    let mut spec = spec("1.34");
    assert_eq!(
        proxy::url(&spec, &behind).unwrap().to_string(),
        "http://proxy.test:3128"
    );
    assert!(
        proxy::exceptions(&spec, &behind)
            .ends_with("10.244.0.0/16,10.96.0.0/12,10.77.0.0/24,.corp.test")
    );
    spec.settings.proxy = "none".parse().ok();
    assert_eq!(
        (
            proxy::url(&spec, &behind),
            behind.file(paths::CONTAINERD_PROXY)
        ),
        (None, None)
    );
}

#[test]
fn the_manual_lists_every_check_and_known_failure() {
    let manual = include_str!("../../docs/troubleshooting.md");
    let rows = Check::SKIPPABLE
        .map(|check| format!("| `{check}` |"))
        .into_iter()
        .chain(diagnosis::KNOWN.map(|(_, cause, _)| format!("| {cause} |")));
    for row in rows {
        assert!(manual.contains(&row), "{row}");
    }
}

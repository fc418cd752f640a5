//! Hosts like Ubuntu's, like the RHEL family's, and with Docker.

use crate::support::{CLUSTER, Lab};

/// Docker's host keeps its own runtime, so the lab must not ask for another.
const OWN_RUNTIME: &str = "unset K8S_CLUSTER_CONTAINERD_VERSION K8S_CLUSTER_RUNC_VERSION";

#[test]
#[ignore = "needs the lab"]
fn three_kinds_of_host_are_built_verified_power_cycled_and_reset() {
    let lab = Lab::up("m1 rhel docker");
    for (host, kind) in [("m1", "ubuntu"), ("rhel", "rhel"), ("docker", "docker")] {
        lab.control(&format!("kind {host} {kind}"));
    }
    lab.sh("k8s-cluster up --master m1 rhel").ok();
    let refusal = lab
        .sh("k8s-cluster setup-workers --master m1 docker")
        .exits(3)
        .says("Docker uses containerd 1.7.");
    let flag = refusal.stderr.split("add this host with ").nth(1).unwrap();
    let flag = flag.split(" (or:").next().unwrap();
    lab.sh(&format!(
        "{OWN_RUNTIME}; k8s-cluster setup-workers --master m1 docker {flag}"
    ))
    .ok()
    .says("FORWARD policy");

    // Each of these drops the routes to the other nodes' pods.
    lab.root("m1", "netplan apply; networkctl reconfigure eth0");
    lab.root("rhel", "nmcli connection up eth0; firewall-cmd --reload");
    lab.verify();

    lab.control("stop m1 rhel docker");
    lab.control("start m1 rhel docker");
    lab.sh("k8s-cluster wait-ready --master m1 m1 rhel docker")
        .ok();
    lab.verify();
    lab.sh(&format!(
        "{OWN_RUNTIME}; k8s-cluster up --master m1 rhel docker --json"
    ))
    .ok()
    .outcomes("m1=unchanged rhel=unchanged docker=unchanged");

    lab.sh("k8s-cluster reset --yes m1 rhel docker").ok();
    lab.root("rhel", "firewall-cmd --state");
    lab.root("docker", "docker info");
    for host in ["m1", "rhel", "docker"] {
        assert_eq!(
            lab.root(
                host,
                "ip route show proto 133; ls /etc/kubernetes/*.conf 2>/dev/null || true"
            ),
            ""
        );
    }
}

mod faults {
    use super::*;

    #[test]
    #[ignore = "needs the lab"]
    fn verify_finds_a_firewalld_that_does_not_forward_to_pods() {
        let lab = Lab::load(&CLUSTER);
        lab.install("w1", "firewalld");
        lab.root("w1", "systemctl start firewalld; firewall-cmd --state");
        lab.sh("k8s-cluster up --master m1 w1")
            .ok()
            .says("open ports in firewalld");
        lab.verify();
        // The trusted zone forwards what comes from a node, even without the policy.
        lab.root(
            "w1",
            "firewall-cmd --permanent --delete-policy k8s-cluster
            firewall-cmd --permanent --zone trusted --remove-source 10.77.0.10; firewall-cmd --reload",
        );
        lab.sh("k8s-cluster verify --master m1")
            .exits(1)
            .says("cannot reach the pod on w1")
            .says("must forward the pod range");
    }

    #[test]
    #[ignore = "needs the lab"]
    fn a_firewall_of_plain_rules_is_named_with_the_ports_that_make_it_work() {
        let lab = Lab::load(&CLUSTER);
        lab.control("up walled");
        lab.install("walled", "nftables");
        lab.root(
            "walled",
            "nft 'add table inet own; add chain inet own input { type filter hook input priority 0; policy drop; }
            add rule inet own input ct state established accept; add rule inet own input iif lo accept
            add rule inet own input tcp dport 22 accept'",
        );
        lab.sh("k8s-cluster check --master m1 walled")
            .says("[firewall] its nftables rules drop")
            .says("allow 10250/tcp 10256/tcp 30000-32767/tcp");
        lab.sh("k8s-cluster up --master m1 walled")
            .exits(1)
            .says("TCP port 10250");
        lab.root(
            "walled",
            "nft 'add rule inet own input tcp dport { 10250, 10256, 30000-32767 } accept
            add rule inet own input ip saddr 10.244.0.0/16 accept'",
        );
        lab.sh("k8s-cluster up --master m1 walled --verify").ok();
    }

    #[test]
    #[ignore = "needs the lab"]
    fn a_login_by_password_or_with_an_expired_one_gets_its_own_advice() {
        let lab = Lab::up("m1 w1");
        lab.root(
            "m1",
            "rm ~ubuntu/.ssh/authorized_keys; echo ubuntu:made-up | chpasswd
            echo PasswordAuthentication yes >/etc/ssh/sshd_config.d/00-passwords.conf; systemctl reload ssh",
        );
        lab.root("w1", "echo ubuntu:made-up | chpasswd; chage -d 0 ubuntu");
        lab.sh("k8s-cluster check --master m1 w1 --json")
            .exits(3)
            .blames("m1", &["ssh-copy-id ubuntu@"])
            .blames("w1", &["has expired", "log in once by hand"]);

        lab.sh("printf '#!/bin/sh\\necho made-up' >ask; chmod +x ask
            SSH_ASKPASS=$PWD/ask SSH_ASKPASS_REQUIRE=force ssh-copy-id -o BatchMode=no ubuntu@m1")
            .ok();
        lab.root("w1", "echo ubuntu:another | chpasswd");
        lab.sh("k8s-cluster check --master m1 w1").ok();
    }
}

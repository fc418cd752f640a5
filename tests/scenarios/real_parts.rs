//! Real Calico and Flannel, with the Kubernetes and the other parts of LAB_UPSTREAM, under the upstream sites' names.
//! The manifests are as published, with only the tool's own edits.

use crate::support::{Lab, Saved};
use std::sync::LazyLock;

struct Network {
    /// What chooses it on a command line.
    flags: &'static str,
    /// Its VXLAN device on a node.
    device: &'static str,
    /// The master m1 and the worker w1, on this network.
    cluster: LazyLock<Saved>,
}

static CALICO: Network = Network {
    flags: "",
    device: "vxlan.calico",
    cluster: LazyLock::new(|| saved_cluster(&CALICO)),
};

static FLANNEL: Network = Network {
    flags: "--cni flannel",
    device: "flannel.1",
    cluster: LazyLock::new(|| saved_cluster(&FLANNEL)),
};

#[track_caller]
fn build(lab: &Lab, network: &Network, more: &str) {
    lab.sh(&format!(
        "k8s-cluster up --master m1 w1 {} {} {more}",
        network.flags,
        Lab::first_flags()
    ))
    .ok();
    lab.use_cluster("m1");
    lab.root("w1", &format!("ip link show {}", network.device));
}

fn saved_cluster(network: &Network) -> Saved {
    let lab = Lab::up_with_real_parts("m1 w1");
    build(&lab, network, "");
    lab.save("m1")
}

fn two_commands(network: &Network) {
    let lab = Lab::up_with_real_parts("m1 w1 w2 w3");
    lab.sh(&format!(
        "k8s-cluster setup-master m1 {} {}",
        network.flags,
        Lab::first_flags()
    ))
    .ok();
    lab.sh("k8s-cluster setup-workers --master m1 w1 w2 w3")
        .ok();
    lab.verify();
    lab.sh("k8s-cluster up --master m1 w1 w2 w3 --json")
        .ok()
        .outcomes("m1=unchanged w1=unchanged w2=unchanged w3=unchanged");

    lab.use_cluster("m1");
    lab.root("w3", &format!("ip link show {}", network.device));
    lab.sh("kubectl get nodes -o wide | grep -c containerd://$K8S_CLUSTER_CONTAINERD_VERSION")
        .prints("4");
    lab.root("w1", "crictl pods --name kube-proxy | grep -w Ready");
}

fn a_worker_with_two_nics(network: &Network) {
    let lab = Lab::up_with_real_parts("m1 w1");
    // As in Vagrant: the default route leaves by an interface that reaches no other node.
    lab.root(
        "w1",
        "ip link add nat type veth peer name nat-end; ip link set nat up; ip link set nat-end up
        ip address add 10.0.2.15/24 dev nat; ip route replace default dev nat",
    );
    build(&lab, network, "--verify");
    let device = lab.root("w1", &format!("ip -d link show {}", network.device));
    assert!(device.contains(&lab.address("w1")), "{device}");
}

fn hosts_with_no_default_route(network: &Network) {
    let lab = Lab::up_with_real_parts("m1 w1");
    for host in ["m1", "w1"] {
        lab.root(host, "ip route del default");
    }
    build(&lab, network, "--verify");
}

fn hosts_with_ufw(network: &Network) {
    let lab = Lab::up_with_real_parts("m1 w1");
    for host in ["m1", "w1"] {
        lab.enable_ufw(host);
    }
    build(&lab, network, "--verify");
    lab.root("w1", "ufw status | grep 'Status: active'");
}

fn hosts_with_firewalld(network: &Network) {
    let lab = Lab::up_with_real_parts("m1 w1");
    for host in ["m1", "w1"] {
        lab.install(host, "firewalld");
        lab.root(host, "systemctl start firewalld");
    }
    build(&lab, network, "--verify");
    lab.root("w1", "firewall-cmd --state");
}

fn a_power_cycle_during_a_wait(network: &Network) {
    let lab = Lab::load(&network.cluster);
    lab.control("stop w1");
    lab.eventually("! kubectl wait --for=condition=Ready node/w1 --timeout 0");
    let waiting = lab.spawn("k8s-cluster wait-ready --master m1");
    // The wait must first see the network's pod as it was before the boot restarted each of its containers.
    lab.sh("sleep 8").ok();
    lab.control("start w1");
    waiting.join().unwrap().ok();
    lab.verify();
}

fn an_offline_bundle(network: &Network) {
    let lab = Lab::up_with_real_parts("m1 w1");
    lab.sh(&format!(
        "k8s-cluster bundle --output lab.bundle {}",
        network.flags
    ))
    .ok();
    lab.control("offline");
    build(&lab, network, "--bundle lab.bundle --verify");
}

fn an_upgrade_from_a_bundle(network: &Network) {
    let lab = Lab::up_with_real_parts("m1 w1");
    build(&lab, network, "--kubernetes-version 1.35");
    lab.sh(&format!(
        "k8s-cluster bundle --output lab.bundle {}",
        network.flags
    ))
    .ok();
    lab.control("offline");
    lab.sh("k8s-cluster upgrade --master m1 --to 1.36 --bundle lab.bundle")
        .ok();
    lab.sh("kubectl get nodes --no-headers | awk '{print $2, substr($5, 1, 5)}' | uniq")
        .prints("Ready v1.36");
    lab.verify();
}

fn backup_and_restore(network: &Network) {
    let lab = Lab::load(&network.cluster);
    lab.sh("kubectl create secret generic kept --from-literal a=b")
        .ok();
    lab.sh("k8s-cluster backup --master m1 --output lab.backup")
        .ok();
    lab.control("reimage m1");
    lab.sh("k8s-cluster restore --master m1 --replace-host-keys --yes lab.backup")
        .ok();
    lab.sh("kubectl get secret kept").ok();
    lab.verify();
}

fn every_host_moves(network: &Network) {
    let lab = Lab::load(&network.cluster);
    lab.control("move m1 10.77.0.110");
    lab.control("move w1 10.77.0.111");
    lab.sh("k8s-cluster up --readdress --master m1 w1").ok();
    lab.verify();
    lab.eventually("k8s-cluster status --master m1");
}

/// Nothing of either network is left in the kernel, or where the next network would meet it.
#[track_caller]
fn assert_no_network_left(lab: &Lab, host: &str) {
    lab.install(host, "ipset nftables");
    let leftovers = "ip -br link | grep -e cali -e flannel -e cni -e veth; ip route | grep 10.244
        { iptables-save; iptables-legacy-save; nft list ruleset; ipset list -n; } 2>/dev/null | grep -i -e cali -e flannel
        grep calico /proc/self/mounts; find /etc/cni/net.d /var/lib/cni/networks -mindepth 1 2>/dev/null; true";
    assert_eq!(lab.root(host, &format!("set +e; {leftovers}")), "");
}

fn remove_node_and_join_again(network: &Network) {
    let lab = Lab::load(&network.cluster);
    lab.sh("k8s-cluster remove-node --yes --master m1 w1").ok();
    assert_eq!(lab.nodes(), "m1=True");
    assert_no_network_left(&lab, "w1");
    lab.sh("k8s-cluster setup-workers --master m1 w1").ok();
    lab.verify();
}

fn reset_and_build_with(network: &Network, other: &Network) {
    let lab = Lab::load(&network.cluster);
    lab.sh("k8s-cluster reset --yes m1 w1; rm ~/.kube/config")
        .ok();
    for host in ["m1", "w1"] {
        assert_no_network_left(&lab, host);
    }
    build(&lab, other, "--verify");
}

/// Makes a test of each of these cases, for one network.
macro_rules! cases {
    ($network:ident) => {
        cases!(
            $network: two_commands, a_worker_with_two_nics, hosts_with_no_default_route, hosts_with_ufw,
            hosts_with_firewalld, a_power_cycle_during_a_wait, an_offline_bundle, an_upgrade_from_a_bundle,
            backup_and_restore, every_host_moves, remove_node_and_join_again
        );
    };
    ($network:ident: $($case:ident),+) => {$(
        #[test]
        #[ignore = "needs the lab and LAB_UPSTREAM"]
        fn $case() {
            super::$case(&$network);
        }
    )+};
}

mod calico {
    use super::*;

    cases!(CALICO);

    #[test]
    #[ignore = "needs the lab and LAB_UPSTREAM"]
    fn reset_and_build_with_flannel() {
        reset_and_build_with(&CALICO, &FLANNEL);
    }

    #[test]
    #[ignore = "needs the lab and LAB_UPSTREAM"]
    fn three_masters_outlive_the_first_and_a_worker_joins_by_token() {
        let lab = Lab::up_with_real_parts("m1 w1 m2 m3 w2");
        build(&lab, &CALICO, "");
        lab.sh("k8s-cluster up --master m1,m2,m3 w1").ok();
        lab.sh("K8S_CLUSTER_TOKEN=$(k8s-cluster token --master m1) k8s-cluster join w2")
            .ok();
        lab.control("stop m1");
        lab.sh("rm ~/.kube/config; k8s-cluster remove-node --yes --master m2 node/m1")
            .ok();
        lab.use_cluster("m2");
        assert_eq!(lab.nodes(), "m2=True m3=True w1=True w2=True");
        lab.sh("k8s-cluster verify --master m2").ok();
    }

    #[test]
    #[ignore = "needs the lab and LAB_UPSTREAM"]
    fn a_network_policy_blocks() {
        let lab = Lab::load(&CALICO.cluster);
        lab.assert_pod_reaches_service("m1", "w1");
        let request =
            "kubectl exec client-m1 -- timeout 3 wget -qO- http://web-m1.default.svc.cluster.local";
        lab.write(
            "policy.yaml",
            "{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: closed},
            spec: {podSelector: {}, policyTypes: [Ingress]}}",
        );
        lab.sh("kubectl apply -f policy.yaml").ok();
        lab.eventually(&format!("! {request}"));
        lab.sh("kubectl delete -f policy.yaml").ok();
        lab.eventually(request).prints("hello");
    }

    #[test]
    #[ignore = "needs the lab and LAB_UPSTREAM"]
    fn the_working_test_finds_broken_tunnels_and_up_repairs_deleted_parts() {
        let lab = Lab::up_with_real_parts("m1 w1 w2");
        let up = "k8s-cluster up --master m1 w1 w2";
        let status = || lab.sh("k8s-cluster status --master m1");
        let port = "INPUT -p udp --dport 4789";
        for host in ["m1", "w1", "w2"] {
            lab.send_single_packets(host);
        }
        lab.sh(&format!("{up} {}", Lab::first_flags())).ok();
        lab.use_cluster("m1");
        lab.eventually("k8s-cluster status --master m1");

        lab.root("w1", &format!("iptables -t mangle -I {port} -j DROP"));
        lab.sh(&format!("{up} --json"))
            .exits(1)
            .outcomes("m1=unchanged w1=failed w2=unchanged")
            .blames("w1", &["not even small packets pass", "4789/udp"]);
        lab.eventually("kubectl -n kube-system wait pods --all --for condition=Ready");
        status().exits(1).says("4789/udp");

        let large = "-m length --length 1400:65535 -j DROP";
        lab.root(
            "w1",
            &format!("iptables -t mangle -D {port} -j DROP; iptables -t mangle -I {port} {large}"),
        );
        for command in [up, "k8s-cluster verify --master m1"] {
            lab.sh(&format!("{command} --json"))
                .exits(1)
                .blames("w1", &["small packets pass, but none over about 13"]);
        }
        lab.root("w1", &format!("iptables -t mangle -D {port} {large}"));

        lab.root("w2", "rm /etc/cni/net.d/10-calico.conflist");
        lab.sh(up).ok().says("w2: repaired: ");
        lab.sh("kubectl -n kube-system delete daemonset calico-node")
            .ok();
        status()
            .exits(1)
            .says("the DaemonSet kube-system/calico-node is gone");
        lab.sh(up).ok();

        lab.write(
            "deny.yaml",
            "---\n{apiVersion: crd.projectcalico.org/v1, kind: GlobalNetworkPolicy, metadata: {name: default.deny},
            spec: {namespaceSelector: 'projectcalico.org/name != \"kube-system\"', types: [Ingress, Egress]}}",
        );
        lab.sh("kubectl create -f deny.yaml").ok();
        lab.sh(up).ok().says("pods, Services and DNS work");

        lab.sh("k8s-cluster reset --yes m1 w1 w2").ok();
        for host in ["m1", "w1", "w2"] {
            assert_eq!(
                lab.root(host, "grep /run/netns/ /proc/self/mounts || true"),
                ""
            );
        }
    }
}

mod flannel {
    use super::*;

    cases!(FLANNEL);

    #[test]
    #[ignore = "needs the lab and LAB_UPSTREAM"]
    fn reset_and_build_with_calico() {
        reset_and_build_with(&FLANNEL, &CALICO);
    }
}

//! Workers of a running cluster: adding them, waiting for them, and bringing them back.

use crate::support::{CLUSTER, Lab, PODMAN_FILE};

mod faults {
    use super::*;

    #[test]
    #[ignore = "needs the lab"]
    fn one_failed_join_stops_no_other() {
        let lab = Lab::load(&CLUSTER);
        lab.control("up w2 w3");
        lab.root("w2", "mkdir -p /usr/local/sbin; printf '#!/bin/sh\necho staged fault; exit 1\n' >/usr/local/sbin/kubeadm; chmod +x /usr/local/sbin/kubeadm");
        lab.sh("unset ${!K8S_CLUSTER_@}; k8s-cluster setup-workers --master m1 w2 w3 --kubernetes-version 1.36 --json")
        .exits(1)
        .outcomes("m1=changed w2=failed w3=changed w1=changed")
        .blames("w2", &["kubeadm join", "staged fault"])
        .says("workers get the cluster's version");
        assert_eq!(lab.nodes(), "m1=True w1=True w3=True");
        lab.assert_no_tokens();
        // w1 was not named in that run, and still needs a route to the newcomer.
        lab.assert_pod_reaches_service("w3", "w1");

        lab.root("w2", "rm /usr/local/sbin/kubeadm");
        lab.sh("k8s-cluster setup-workers --master m1 w2 --parallel 1")
            .ok()
            .never_says("install ");
        assert_eq!(lab.nodes(), "m1=True w1=True w2=True w3=True");
    }

    #[test]
    #[ignore = "needs the lab"]
    fn a_rebooted_worker_comes_back_with_its_routes() {
        let lab = Lab::load(&CLUSTER);
        let routes = lab.root("w1", "ip route show proto 133");
        assert_eq!(routes.lines().count(), 1);
        lab.control("stop w1");
        lab.control("start w1");
        lab.sh("k8s-cluster wait-ready --master m1 w1").ok();
        assert_eq!(
            lab.root(
                "w1",
                "systemctl is-system-running --wait >/dev/null || true; ip route show proto 133"
            ),
            routes
        );
        assert_eq!(lab.root("w1", "cat /proc/sys/net/ipv4/ip_forward"), "1");
    }

    #[test]
    #[ignore = "needs the lab"]
    fn a_timeout_names_exactly_the_node_that_is_not_ready() {
        let lab = Lab::load(&CLUSTER);
        lab.control("up w10");
        lab.sh("k8s-cluster setup-workers --master m1 w1,w10 --json")
            .ok()
            .outcomes("m1=changed w1=changed w10=changed");
        lab.root("w1", "systemctl stop kubelet");
        assert!(
            lab.nodes().contains("w1=True"),
            "the Node has not noticed yet"
        );
        lab.sh("k8s-cluster wait-ready --master m1 w1 w10 --timeout 2s --json")
            .exits(4)
            .outcomes("w1=timed-out w10=ok")
            .blames("w1", &["the kubelet is stopped"]);
    }

    #[test]
    #[ignore = "needs the lab"]
    fn a_wiped_worker_is_rejoined_although_its_node_says_ready() {
        let lab = Lab::load(&CLUSTER);
        let uid = || {
            lab.sh("kubectl get node w1 -o jsonpath={.metadata.uid}")
                .ok()
                .stdout
        };
        let before = uid();
        lab.root("w1", "kubeadm reset --force >/dev/null 2>&1");
        assert_eq!(lab.nodes(), "m1=True w1=True");
        lab.sh("k8s-cluster wait-ready --master m1 w1 --timeout 1s")
            .exits(4)
            .says("the Node says Ready, but its kubelet has stopped reporting");
        lab.sh("k8s-cluster setup-workers --master m1 w1").ok();
        assert_ne!(uid(), before);
    }

    #[test]
    #[ignore = "needs the lab"]
    fn a_stopped_containerd_is_named_and_started_again() {
        let lab = Lab::load(&CLUSTER);
        lab.root("w1", "systemctl stop containerd");
        lab.eventually("! kubectl wait --for=condition=Ready node/w1 --timeout 0");
        lab.sh("k8s-cluster wait-ready --master m1 w1 --timeout 1s")
            .exits(4)
            .says("containerd is not running");
        lab.sh("k8s-cluster status --master m1")
            .exits(1)
            .says("node w1: ")
            .says("NotReady");
        lab.sh("k8s-cluster setup-workers --master m1 w1").ok();
    }

    #[test]
    #[ignore = "needs the lab"]
    fn a_worker_without_power_is_named() {
        let lab = Lab::load(&CLUSTER);
        lab.control("stop w1");
        lab.eventually("! kubectl wait --for=condition=Ready node/w1 --timeout 0");
        lab.sh("k8s-cluster wait-ready --master m1 w1 --timeout 1s")
            .exits(4)
            .says("the kubelet has stopped reporting");
    }

    #[test]
    #[ignore = "needs the lab"]
    fn a_cluster_of_plain_kubeadm_gets_a_worker() {
        let lab = Lab::load(&CLUSTER);
        lab.sh("k8s-cluster reset --yes m1 w1").ok();
        // The reset put it back. It would make m1 Ready, as if the cluster had a pod network.
        lab.root("m1", &format!("rm {PODMAN_FILE}"));
        lab.root(
        "m1",
        ". /etc/environment
        sed \"/^kind: ClusterConfiguration/a kubernetesVersion: $K8S_CLUSTER_KUBERNETES_VERSION\" $K8S_CLUSTER_KUBEADM_CONFIG >/root/init.yaml
        printf '%s\\n' --- 'apiVersion: kubeproxy.config.k8s.io/v1alpha1' 'kind: KubeProxyConfiguration' \\
            'conntrack: {maxPerCore: 0}' >>/root/init.yaml
        kubeadm init --config /root/init.yaml >/dev/null",
    );
        let services = || lab.root("m1", "systemctl show containerd kubelet -p InvocationID");
        let before = services();
        lab.sh("K8S_CLUSTER_CNI= k8s-cluster up --master m1 w1")
            .ok();
        assert_eq!(services(), before);
        lab.sh("k8s-cluster status --master m1 --json")
            .exits(1)
            .says("node w1: ")
            .says("cni plugin not initialized");
    }
}

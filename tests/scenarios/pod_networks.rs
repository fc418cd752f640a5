//! Pod networks that come as manifests. Calico's and Flannel's images are not in the lab.

use crate::support::Lab;

mod upstream {
    use super::*;

    #[test]
    #[ignore = "needs the lab and LAB_UPSTREAM_MANIFESTS"]
    fn the_api_server_accepts_calico_as_adapted() {
        Lab::require_upstream_manifests();
        let lab = Lab::up("m1");
        lab.sh("K8S_CLUSTER_CNI= k8s-cluster setup-master m1 --pod-cidr 10.200.0.0/16")
            .exits(1)
            .says("cannot get its image")
            .says("quay.io/calico/cni:v3.32.1");
        lab.sh("ssh m1 kubectl -n kube-system set env daemonset/calico-node -c calico-node --list")
            .ok()
            .says("CALICO_IPV4POOL_CIDR=10.200.0.0/16")
            .says("CALICO_IPV4POOL_VXLAN=Always")
            .says("CALICO_IPV4POOL_IPIP=Never")
            .says("IP_AUTODETECTION_METHOD=kubernetes-internal-ip");
        lab.sh("ssh m1 kubectl get crd -o name | wc -l")
            .prints("23");
    }
}

mod faults {
    use super::*;

    #[test]
    #[ignore = "needs the lab"]
    fn a_cluster_without_a_network_takes_the_users_manifest() {
        let lab = Lab::up("m1 w1");
        lab.sh("k8s-cluster up --master m1 w1 --cni none")
            .ok()
            .says("until you install a pod network");
        lab.use_cluster("m1");
        assert_eq!(lab.nodes(), "m1=False w1=False");
        lab.sh("k8s-cluster wait-ready --master m1 w1 --timeout 1s")
            .exits(4)
            .says("the node has no pod network");

        // The fixture makes no routes between the nodes.
        lab.root("m1", "ip route add 10.244.11.0/24 via 10.77.0.11");
        lab.root("w1", "ip route add 10.244.10.0/24 via 10.77.0.10");
        let up = format!(
            "k8s-cluster up --master m1 w1 --json --cni {}",
            Lab::fixture("pod-network.yaml")
        );
        lab.sh(&up).ok();
        assert_eq!(lab.nodes(), "m1=True w1=True");
        lab.sh("kubectl -n lab-network get pods --no-headers | grep -c ' 1/1 '")
            .prints("2");
        lab.sh(&up).ok().outcomes("m1=unchanged w1=unchanged");
        lab.sh("k8s-cluster up --master m1 w1 --cni bridge")
            .exits(3)
            .says("cannot change to bridge");
    }

    mod upstream {
        use super::*;

        #[test]
        #[ignore = "needs the lab and LAB_UPSTREAM_MANIFESTS"]
        fn the_api_server_accepts_flannel_as_adapted() {
            Lab::require_upstream_manifests();
            let lab = Lab::up("m1");
            lab.sh("k8s-cluster setup-master m1 --cni flannel --pod-cidr 10.201.0.0/16 --no-wait")
                .ok();
            lab.sh("ssh m1 kubectl -n kube-flannel get configmap/kube-flannel-cfg daemonset/kube-flannel-ds -o yaml")
        .ok()
        .says(r#""Network": "10.201.0.0/16""#)
        .says("--iface=$(NODE_ADDRESS)");
        }
    }
}

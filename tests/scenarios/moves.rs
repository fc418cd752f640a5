//! Hosts whose addresses change.

use crate::support::Lab;

const READDRESS: &str = "up --readdress --master m1 w1";

/// Everything that a move must keep.
fn data_and_authority(lab: &Lab) -> String {
    let objects = "kubectl --kubeconfig /etc/kubernetes/admin.conf get secret kept -o jsonpath={.metadata.uid}";
    lab.root("m1", &format!("{objects}; cat /etc/kubernetes/pki/ca.crt"))
}

fn cluster_with_data() -> (Lab, String) {
    let lab = Lab::healthy_cluster();
    lab.sh("kubectl create secret generic kept").ok();
    let before = data_and_authority(&lab);
    (lab, before)
}

#[track_caller]
fn assert_moved(lab: &Lab, before: &str) {
    assert_eq!(data_and_authority(lab), before);
    lab.verify();
    lab.sh("rm ~/.kube/config; k8s-cluster up --master m1 w1 --json")
        .ok()
        .outcomes("m1=unchanged w1=unchanged");
    lab.use_cluster("m1");
    lab.sh("kubectl get configmaps,endpointslices -A -o yaml")
        .ok()
        .never_says("10.77.0.10:");
}

#[test]
#[ignore = "needs the lab"]
fn up_follows_a_worker_to_its_new_address() {
    let lab = Lab::healthy_cluster();
    lab.root(
        "w1",
        "ip address flush dev eth0; ip address add 10.77.0.50/24 dev eth0
        ip route add default via 10.77.0.1; systemctl restart kubelet",
    );
    lab.sh("k8s-cluster status --master m1")
        .exits(1)
        .says("10.77.0.11");
    lab.sh("k8s-cluster up --master m1 ubuntu@10.77.0.50")
        .ok()
        .says("repaired: the node's address is 10.77.0.11, but the host now has 10.77.0.50");
    lab.verify();
    lab.eventually("k8s-cluster status --master m1");
}

#[test]
#[ignore = "needs the lab"]
fn readdress_moves_a_cluster_whose_hosts_have_all_moved() {
    let (lab, before) = cluster_with_data();
    lab.control("move m1 10.77.0.110");
    lab.control("move w1 10.77.0.111");
    for command in ["status --master m1", "up --master m1 w1"] {
        lab.sh(&format!("k8s-cluster {command}"))
            .exits(1)
            .says("from 10.77.0.10 to 10.77.0.110")
            .says("up --readdress --master m1");
    }
    lab.sh(&format!("k8s-cluster {READDRESS}")).ok();
    lab.root(
        "m1",
        "ls /var/lib/k8s-cluster/backup/*/var/lib/etcd/member/snap/db",
    );
    assert_moved(&lab, &before);
}

mod faults {
    use super::*;

    #[test]
    #[ignore = "needs the lab"]
    fn the_advised_command_moves_a_running_master_and_its_workers() {
        let (lab, before) = cluster_with_data();
        lab.root(
            "m1",
            "ip address flush dev eth0; ip address add 10.77.0.50/24 dev eth0; ip route add default via 10.77.0.1",
        );
        lab.sh("sed -i 's/10.77.0.10\\b/10.77.0.50/' ~/.ssh/config ~/.ssh/known_hosts")
            .ok();
        let command = lab
            .sh("k8s-cluster status --master m1")
            .exits(1)
            .advised_command();
        lab.sh(&command).ok();
        assert_moved(&lab, &before);

        lab.control("up w2");
        lab.sh("k8s-cluster setup-workers --master m1 w2").ok();
    }

    #[test]
    #[ignore = "needs the lab"]
    fn an_interrupted_move_is_finished_even_at_a_third_address() {
        let (lab, before) = cluster_with_data();
        lab.control("move m1 10.77.0.110");
        lab.kill_at(READDRESS, "start the control plane at", 0);
        lab.sh("k8s-cluster up --master m1 w1")
            .exits(1)
            .says("is not finished");
        lab.control("move m1 10.77.0.120");
        lab.kill_at(READDRESS, "follow the endpoint", 0);
        lab.sh(&format!("k8s-cluster {READDRESS}")).ok();
        assert_moved(&lab, &before);
    }

    #[test]
    #[ignore = "needs the lab"]
    fn a_moved_worker_is_named_and_can_be_removed_or_reset() {
        let lab = Lab::healthy_cluster();
        lab.control("move w1 10.77.0.111");
        lab.sh("k8s-cluster status --master m1")
            .exits(1)
            .says("the node's address is 10.77.0.11, but the host now has 10.77.0.111");
        lab.sh("k8s-cluster remove-node --yes --master m1 w1").ok();
        assert_eq!(lab.nodes(), "m1=True");
        lab.root("w1", "[[ ! -e /etc/kubernetes/kubelet.conf ]]");

        lab.sh("k8s-cluster setup-workers --master m1 w1").ok();
        lab.control("move w1 10.77.0.112");
        lab.sh("k8s-cluster reset --yes --master m1 w1").ok();
        assert_eq!(lab.nodes(), "m1=True");
    }
}

//! What the tool refuses to wipe or take over.

use crate::support::{CLUSTER, Lab};

#[test]
#[ignore = "needs the lab"]
fn a_node_of_another_cluster_is_refused() {
    let lab = Lab::load(&CLUSTER);
    lab.control("up m2");
    lab.sh("k8s-cluster up --master m2 w1")
        .exits(3)
        .says("worker of another cluster");
    lab.sh("k8s-cluster up --master m2 m1 --force")
        .exits(3)
        .says("it is a master");
    lab.root("m2", "test ! -e /var/lib/k8s-cluster");
}

#[test]
#[ignore = "needs the lab"]
fn a_copy_of_a_nodes_disk_never_takes_its_place() {
    let lab = Lab::load(&CLUSTER);
    let uid = || {
        lab.sh("kubectl get node w1 -o jsonpath={.metadata.uid}")
            .ok()
            .stdout
    };
    let before = uid();
    lab.control("up w2");
    lab.control("copy w1 w2");
    let is_refused = |seen: &str| {
        for command in ["setup-workers", "remove-node --yes"] {
            lab.sh(&format!("k8s-cluster {command} --master m1 w2"))
                .exits(3)
                .says("w2 is a copy of the node w1")
                .says(seen);
        }
    };
    is_refused("the node is the machine with the");

    // Now only the original's answer tells them apart. Not every machine's kernel has a UUID to show.
    let marks = lab.root(
        "w1",
        "find /etc/machine-id /sys/class/dmi/id/product_uuid || true",
    );
    for path in marks.lines() {
        let text = lab.root("w1", &format!("cat {path}"));
        lab.root(
            "w2",
            &format!("own=$(mktemp -p /run); echo {text} >$own; mount --bind $own {path}"),
        );
    }
    lab.root("w2", "hostname w1");
    lab.eventually(": >/dev/tcp/10.77.0.11/10250");
    is_refused("the node still answers at 10.77.0.11");

    lab.sh("k8s-cluster reset --yes --master m1 w2")
        .ok()
        .says("only this host will be wiped");
    lab.root("w2", "test ! -e /etc/kubernetes/kubelet.conf");
    assert_eq!(uid(), before);
    lab.sh("k8s-cluster wait-ready --master m1").ok();
}

#[test]
#[ignore = "needs the lab"]
fn a_cluster_whose_init_left_its_marker_is_finished_and_not_rebuilt() {
    let lab = Lab::load(&CLUSTER);
    lab.sh(
        "kubectl create configmap precious && kubectl -n kube-system delete daemonset kube-proxy",
    )
    .ok();
    // As after a power cut before kubeadm's last phase. Only etcd's data shows that the cluster came up.
    lab.root(
        "m1",
        "cd /var/lib/k8s-cluster; mv own-files.found own-files; cp /etc/kubernetes/pki/ca.crt initialising
        systemctl stop kubelet; kill -9 $(pidof kube-apiserver)
        cp /var/lib/kubelet/pki/kubelet-client-{current,other}.pem; sed -i s/client-current/client-other/ /etc/kubernetes/kubelet.conf",
    );
    lab.sh("k8s-cluster setup-master m1").ok();
    lab.sh("kubectl get configmap precious && kubectl -n kube-system get daemonset kube-proxy")
        .ok();
}

mod faults {
    use super::*;

    #[test]
    #[ignore = "needs the lab"]
    fn a_finished_master_is_never_wiped() {
        let lab = Lab::load(&CLUSTER);
        lab.sh("ssh m1 kubectl create configmap precious").ok();
        // The flag of some earlier attempt must not count against this cluster.
        lab.root("m1", "echo another CA >/var/lib/k8s-cluster/initialising");
        lab.root(
            "m1",
            "systemctl stop kubelet; kill -9 $(pidof kube-apiserver)",
        );
        for command in ["setup-master m1 --force", "up --master m1 --force"] {
            lab.sh(&format!("k8s-cluster {command}"))
                .exits(1)
                .says("the API server is down, and the kubelet is stopped");
        }
        lab.sh("k8s-cluster diagnose --master m1 -o down.tar.gz; tar -xzOf down.tar.gz diagnosis/cluster/unreachable.txt").ok().says("kubelet is stopped");
        lab.root("m1", "systemctl start kubelet");
        lab.sh("k8s-cluster setup-master m1; ssh m1 kubectl get configmap precious")
            .ok();
    }

    #[test]
    #[ignore = "needs the lab"]
    fn force_takes_over_a_worker_of_another_cluster() {
        let lab = Lab::load(&CLUSTER);
        lab.control("up m2");
        lab.sh("k8s-cluster up --master m2 w1 --single-node --force")
            .ok();
        lab.use_cluster("m2");
        assert_eq!(lab.nodes(), "m2=True w1=True");
        lab.sh("kubectl get node m2 -o jsonpath={.spec.taints}")
            .ok()
            .prints("");
    }

    #[test]
    #[ignore = "needs the lab"]
    fn a_name_that_the_cluster_has_is_refused() {
        let lab = Lab::load(&CLUSTER);
        lab.control("up twin");
        lab.root("twin", "hostname w1");
        lab.sh("k8s-cluster setup-workers --master m1 twin")
            .exits(3)
            .says("has the name w1, but the cluster's node of that name is a different machine");
    }

    #[test]
    #[ignore = "needs the lab"]
    fn of_a_replaced_node_only_the_old_machine_is_wiped() {
        let lab = Lab::load(&CLUSTER);
        lab.control("up new");
        lab.root("new", "hostname w1");
        lab.control("stop w1");
        lab.sh("kubectl delete node w1; k8s-cluster setup-workers --master m1 new")
            .ok();
        lab.control("start w1");
        lab.sh("k8s-cluster remove-node --yes --master m1 w1")
            .ok()
            .says("was once the node w1");
        lab.root("w1", "test ! -e /etc/kubernetes/kubelet.conf");
        lab.root("new", "test -e /etc/kubernetes/kubelet.conf");
        lab.eventually("k8s-cluster wait-ready --master m1 new");
    }
}

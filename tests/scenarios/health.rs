//! A running cluster that breaks: `status` names the fault, and `up` repairs what it owns.

use crate::support::{CLUSTER, ClusterFile, Lab, Run};
use serde_json::json;

const BRIDGE_WORKS: &str = "ip route show proto 133 | grep -q 10.244.0.0/24 && iptables -t nat -C POSTROUTING -j K8S-CLUSTER";

fn status(lab: &Lab) -> Run {
    lab.sh("k8s-cluster status --master m1")
}

/// `status` names the fault, and the command that it advises repairs it.
#[track_caller]
fn assert_named_and_repaired(lab: &Lab, fault: &str) {
    let command = status(lab).exits(1).says(fault).advised_command();
    lab.sh(&command).ok().says("repaired: ").says(fault);
    lab.eventually("k8s-cluster status --master m1");
}

#[test]
#[ignore = "needs the lab"]
fn the_bridge_heals_by_itself_and_else_up_repairs_it() {
    let lab = Lab::healthy_cluster();
    let flap_and_flush =
        "ip link set eth0 down; ip link set eth0 up; ip route replace default via 10.77.0.1
        iptables -t nat -D POSTROUTING -j K8S-CLUSTER";
    lab.root("w1", flap_and_flush);
    lab.eventually(&format!("ssh w1 sudo sh -c \"'{BRIDGE_WORKS}'\""));

    lab.root(
        "w1",
        &format!("systemctl stop k8s-cluster-routes; {flap_and_flush}"),
    );
    lab.sh("k8s-cluster wait-ready --master m1 --json")
        .exits(1)
        .blames(
            "w1",
            &["no route to the pods on m1", "lacks the iptables rules"],
        );
    assert_named_and_repaired(&lab, "it has no route to the pods on m1");
    lab.verify();
}

mod faults {
    use super::*;

    #[test]
    #[ignore = "needs the lab"]
    fn etcd_over_its_quota_is_named_and_freed() {
        let lab = Lab::load(&CLUSTER);
        let mut cluster = ClusterFile::new(&lab);
        let quota = json!([{"name": "quota-backend-bytes", "value": "16000000"}]);
        let etcd = json!({"local": {"extraArgs": quota}});
        cluster
            .kubeadm
            .push(json!({"kind": "ClusterConfiguration", "etcd": etcd}));
        cluster.run("up -f cluster.yaml").ok();
        lab.eventually(
            "rm -f cluster.yaml; head -c 700000 /dev/urandom >blob
            kubectl create secret generic big --from-file blob --dry-run=client -o yaml >big.yaml
            ! kubectl apply --server-side -f big.yaml 2>refusal && grep 'space exceeded' refusal",
        );
        assert_named_and_repaired(&lab, "etcd is over its quota");
        lab.sh("kubectl get secret big; kubectl create secret generic small")
            .ok();
    }

    #[test]
    #[ignore = "needs the lab"]
    fn a_firewall_reload_that_flushes_every_rule_heals() {
        let lab = Lab::load(&CLUSTER);
        lab.install("w1", "nftables");
        lab.root("w1", "systemctl restart nftables");
        lab.eventually(&format!("ssh w1 sudo sh -c \"'{BRIDGE_WORKS}'\""));
        lab.eventually("ssh w1 sudo iptables -t nat -S KUBE-SERVICES");
        lab.verify();

        lab.root(
            "w1",
            "systemctl stop k8s-cluster-routes; iptables -t nat -D POSTROUTING -j K8S-CLUSTER",
        );
        assert_named_and_repaired(&lab, "it lacks the iptables rules");
    }

    #[test]
    #[ignore = "needs the lab"]
    fn a_node_that_gets_another_pod_range_gets_another_bridge() {
        let lab = Lab::healthy_cluster();
        lab.assert_pod_reaches_service("m1", "w1");
        lab.sh("kubectl delete node w1").ok();
        lab.sh("kubectl create -f - <<<$'apiVersion: v1\\nkind: Node\\nmetadata: {name: taker}'")
            .ok();
        lab.eventually("kubectl get node taker -o jsonpath={.spec.podCIDR} | grep 10.244.1.0");
        lab.root("w1", "systemctl restart kubelet");
        lab.eventually("kubectl get node w1 -o jsonpath={.spec.podCIDR} | grep 10.244.2.0");
        lab.sh("kubectl delete node taker").ok();
        status(&lab)
            .exits(1)
            .says("its bridge is set up for 10.244.1.0/24");
        lab.sh("k8s-cluster up --master m1 w1")
            .ok()
            .says("repaired: its bridge");
        lab.verify();
    }

    #[test]
    #[ignore = "needs the lab"]
    fn a_kubelet_behind_a_closed_port_fails_every_judgement() {
        let lab = Lab::healthy_cluster();
        lab.root("w1", "iptables -I INPUT -p tcp --dport 10250 -j DROP");
        for command in [
            "status --master m1",
            "wait-ready --master m1",
            "up --master m1 w1",
        ] {
            lab.sh(&format!("k8s-cluster {command}"))
                .exits(1)
                .says("cannot reach its kubelet")
                .says("TCP port 10250");
        }
        lab.root("w1", "iptables -D INPUT -p tcp --dport 10250 -j DROP");
        status(&lab).ok();
    }

    #[test]
    #[ignore = "needs the lab"]
    fn a_damaged_etcd_is_named_and_a_restore_cures_it() {
        let lab = Lab::load(&CLUSTER);
        lab.sh("k8s-cluster backup --master m1 --output lab.backup")
            .ok();
        lab.root(
            "m1",
            "systemctl stop kubelet; kill -9 $(pidof etcd kube-apiserver)
            dd if=/dev/urandom of=/var/lib/etcd/member/snap/db bs=4096 count=2 conv=notrunc status=none
            systemctl start kubelet",
        );
        lab.eventually("ssh m1 sudo grep -rq panic /var/log/pods/ --include '*.log'");
        for command in ["status --master m1", "up --master m1 w1"] {
            lab.sh(&format!("k8s-cluster {command}"))
                .exits(1)
                .says("etcd's database is damaged")
                .says("k8s-cluster restore");
        }
        lab.sh("k8s-cluster restore --master m1 --yes lab.backup")
            .ok();
        lab.verify();
    }

    #[test]
    #[ignore = "needs the lab"]
    fn an_edit_of_containerds_configuration_is_kept_and_named() {
        let lab = Lab::load(&CLUSTER);
        let runtime = "[plugins.'io.containerd.cri.v1.runtime'.containerd.runtimes.nvidia]\nruntime_type = 'io.containerd.runc.v2'";
        lab.root(
            "w1",
            &format!("echo \"{runtime}\" >>/etc/containerd/config.toml"),
        );
        lab.sh("k8s-cluster up --master m1 w1")
            .ok()
            .says("kept its runtimes");
        lab.root(
            "w1",
            "grep -q nvidia /var/lib/k8s-cluster/backup/*/etc/containerd/config.toml",
        );
        lab.sh("k8s-cluster up --master m1 w1 --json")
            .ok()
            .outcomes("m1=unchanged w1=unchanged");
        assert!(
            lab.root("w1", "containerd config dump")
                .contains("runtimes.nvidia")
        );
    }

    #[test]
    #[ignore = "needs the lab"]
    fn lost_forwarding_plugins_and_manifests_are_named_and_repaired() {
        let lab = Lab::healthy_cluster();
        lab.root("w1", "echo 0 >/proc/sys/net/ipv4/ip_forward");
        assert_named_and_repaired(&lab, "net.ipv4.ip_forward is off");
        lab.root("w1", "rm -r /opt/cni/bin; mkdir /opt/cni/bin");
        assert_named_and_repaired(&lab, "/opt/cni/bin lacks bridge");
        lab.root("m1", "rm /etc/kubernetes/manifests/kube-scheduler.yaml");
        lab.eventually("! ssh m1 pidof kube-scheduler");
        assert_named_and_repaired(&lab, "its kube-scheduler has no manifest");
        lab.verify();
    }

    #[test]
    #[ignore = "needs the lab"]
    fn a_copy_beside_a_manifest_is_named_before_it_hides_a_change() {
        let lab = Lab::healthy_cluster();
        let manifest = "/etc/kubernetes/manifests/kube-scheduler.yaml";
        lab.root("m1", &format!("cp {manifest} {manifest}.bak"));
        let mut cluster = ClusterFile::new(&lab);
        let scheduler = json!({"extraArgs": [{"name": "v", "value": "3"}]});
        cluster
            .kubeadm
            .push(json!({"kind": "ClusterConfiguration", "scheduler": scheduler}));
        cluster
            .run("up -f cluster.yaml")
            .exits(3)
            .says("move /etc/kubernetes/manifests/kube-scheduler.yaml.bak out");
        lab.root("m1", &format!("mv {manifest}.bak /root/"));
        cluster.run("up -f cluster.yaml").ok();

        lab.root(
            "m1",
            "mv /root/kube-scheduler.yaml.bak /etc/kubernetes/manifests/",
        );
        status(&lab).exits(1).says("in place of the real manifest");
        lab.root(
            "m1",
            &format!("mv {manifest}.bak /root/; systemctl restart kubelet"),
        );
        lab.eventually("k8s-cluster status --master m1");
        lab.eventually("ssh m1 'grep -qa -e --v=3 /proc/$(pidof kube-scheduler)/cmdline'");
    }

    #[test]
    #[ignore = "needs the lab"]
    fn kubelets_that_lost_their_certificates_get_new_ones() {
        let lab = Lab::healthy_cluster();
        for (host, fix) in [
            ("m1", "k8s-cluster renew-certs --master m1"),
            (
                "w1",
                "k8s-cluster reset --master m1 --yes w1 && k8s-cluster setup-workers --master m1 w1",
            ),
        ] {
            lab.root(
                host,
                "rm -r /var/lib/kubelet/pki; systemctl restart kubelet",
            );
            lab.sh("k8s-cluster up --master m1 w1")
                .exits(1)
                .says("the kubelet's certificate is lost");
            lab.sh(fix).ok();
            lab.eventually("k8s-cluster status --master m1");
        }
    }
}

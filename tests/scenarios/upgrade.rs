//! Upgrades under a service that must go on answering. `adoption.rs` has the upgrade that CI runs.

use crate::support::{Lab, Saved};
use std::sync::LazyLock;

const UPGRADE: &str = "upgrade --master m1 --to 1.34";

static OLD_CLUSTER: LazyLock<Saved> = LazyLock::new(|| old_cluster().save("m1"));

/// m1, w1 and w2 on 1.33, with two replicas of a web server that may never both be away.
fn old_cluster() -> Lab {
    let lab = Lab::up("m1 w1 w2");
    lab.serve_also("1.33.4", "m1");
    lab.sh("k8s-cluster up --master m1 w1 w2 --kubernetes-version 1.33.4")
        .ok();
    lab.use_cluster("m1");
    lab.start_web_server();
    lab
}

#[track_caller]
fn assert_upgraded(lab: &Lab) {
    lab.sh("tar -xOf upgrade.backup backup.json | grep kubernetesVersion")
        .ok()
        .says("v1.33.4");
    lab.sh("kubectl get nodes --no-headers | awk '{print $2, $5}' | uniq; kubectl version | grep Server")
        .prints("Ready v1.34.3\nServer Version: v1.34.3");
    for command in [UPGRADE, "up --master m1 w1 w2"] {
        lab.sh(&format!("k8s-cluster {command} --json"))
            .ok()
            .outcomes("m1=unchanged w1=unchanged w2=unchanged");
    }
}

mod faults {
    use super::*;

    #[test]
    #[ignore = "needs the lab"]
    fn a_cluster_is_upgraded_with_its_hand_edits_while_a_service_answers() {
        let lab = Lab::load(&OLD_CLUSTER);
        lab.edit_by_hand();
        lab.start_client();
        lab.sh(&format!("k8s-cluster {UPGRADE} --backup upgrade.backup"))
        .ok()
        .says("keeping the hand edits of kube-apiserver: --encryption-provider-config, volumeMounts.keys, volumes.keys\n")
        .says("w1: keeping the hand edits of the kubelet: maxPods\n")
        .never_says("kube-controller-manager: --")
        .never_says("w2: keeping");
        lab.assert_hand_edits_hold();
        lab.assert_every_request_was_answered();
        assert_upgraded(&lab);
    }

    #[test]
    #[ignore = "needs the lab"]
    fn what_cannot_work_is_refused() {
        let lab = Lab::load(&OLD_CLUSTER);
        let before = lab.processes("m1 w1");
        lab.sh("k8s-cluster up --master m1 w1 w2")
            .exits(3)
            .says("k8s-cluster upgrade --master m1 --to 1.34.3");
        lab.sh("k8s-cluster upgrade --master m1 --to 1.33.1")
            .exits(3)
            .says("cannot be downgraded");
        lab.sh("k8s-cluster setup-master --master m1 w2 --kubernetes-version 1.33")
            .exits(3)
            .says("cannot become a master");

        let stamp = "/var/lib/k8s-cluster/installed/kubeadm";
        lab.root(
            "w2",
            &format!("mv /usr/local/bin/kubeadm /usr/bin; mv {stamp} /root"),
        );
        lab.sh(&format!("k8s-cluster {UPGRADE} --json"))
            .exits(3)
            .blames(
                "w2",
                &["/usr/bin/kubeadm belongs to a package of the distribution"],
            );
        lab.root(
            "w2",
            &format!("mv /usr/bin/kubeadm /usr/local/bin; mv /root/kubeadm {stamp}"),
        );

        lab.sh(&format!("k8s-cluster {UPGRADE} --dry-run --json"))
            .ok()
            .outcomes("m1=planned w1=planned w2=planned")
            .says("would drain");
        assert_eq!(lab.processes("m1 w1"), before);
    }

    #[test]
    #[ignore = "needs the lab"]
    fn a_killed_upgrade_is_finished_while_a_service_answers() {
        let lab = Lab::load(&OLD_CLUSTER);
        // The lab has one containerd, so w2's is made to look like an older one.
        lab.root(
            "w2",
            "cd /usr/local/bin; (cat containerd; echo) >old; chmod +x old; mv old containerd
        (echo 2.0.0; stat -c '%s %n' $PWD/containerd) >/var/lib/k8s-cluster/installed/containerd",
        );
        let runtime = || {
            lab.root(
                "w2",
                "systemctl show containerd -p InvocationID; stat -c %s /usr/local/bin/containerd",
            )
        };
        let old_runtime = runtime();
        lab.edit_by_hand();
        lab.start_client();

        lab.kill_at(
            &format!("{UPGRADE} -v --backup upgrade.backup"),
            "Preparing for \"kube-apiserver\" upgrade",
            3,
        );
        lab.kill_at(UPGRADE, "w1: configure containerd and the kubelet", 0);
        lab.sh("k8s-cluster status --master m1")
            .says("version drift: w2 runs v1.33.4");

        // A budget that allows nothing is named before w2 is cordoned.
        lab.sh("kubectl patch pdb web -p '{\"spec\": {\"minAvailable\": 2}}'")
            .ok();
        lab.sh(&format!("k8s-cluster {UPGRADE} --json"))
            .exits(3)
            .says("on w2, by the budget web");
        lab.sh("kubectl get node w2; kubectl patch pdb web -p '{\"spec\": {\"minAvailable\": 1}}'")
            .ok()
            .never_says("SchedulingDisabled");

        lab.sh(&format!("k8s-cluster {UPGRADE} --backup upgrade.backup"))
            .ok();
        assert!(
            runtime()
                .lines()
                .zip(old_runtime.lines())
                .all(|(now, before)| now != before)
        );
        lab.assert_every_request_was_answered();
        lab.assert_hand_edits_hold();
        assert_upgraded(&lab);
    }
}

mod real_parts {
    use super::*;

    /// The lab's variables would hold each program at its newest version.
    const TOOL: &str =
        "unset K8S_CLUSTER_{KUBERNETES,CONTAINERD,RUNC,CNI_PLUGINS,CRICTL}_VERSION; k8s-cluster";

    #[test]
    #[ignore = "needs the lab and LAB_UPSTREAM"]
    fn two_minors_and_containerd_move_while_a_service_answers() {
        let lab = Lab::up_with_real_parts("m1 w1 w2");
        let assert_nodes = |expected: &str| {
            lab.sh("kubectl get nodes -o wide --no-headers | awk '{print $2, substr($5, 1, 5), substr($NF, 1, 16)}' | uniq")
                .prints(expected);
        };
        lab.serve_also("1.34.3", "m1");
        lab.sh(&format!(
            "{TOOL} up --master m1 w1 w2 --kubernetes-version 1.34"
        ))
        .ok();
        lab.use_cluster("m1");
        assert_nodes("Ready v1.34 containerd://2.0");
        lab.start_web_server();

        let upgrade = format!("{TOOL} upgrade --master m1 --to 1.36");
        if Lab::has_cgroup_v1() {
            lab.sh(&upgrade).exits(3).says("failCgroupV1: false");
            lab.write(
                "kubelet.yaml",
                "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\nfailCgroupV1: false",
            );
            lab.sh(&format!(
                "{TOOL} up --master m1 w1 w2 --kubeadm-config kubelet.yaml"
            ))
            .ok();
            lab.eventually("kubectl wait pods --all -A --for condition=Ready");
        }
        lab.start_client();
        lab.sh(&upgrade).ok().never_says("hand edits");
        lab.assert_every_request_was_answered();
        assert_nodes("Ready v1.36 containerd://2.3");
        lab.root("w1", "grep -x 'version = 4' /etc/containerd/config.toml");
        for command in [upgrade, format!("{TOOL} up --master m1 w1 w2")] {
            lab.sh(&format!("{command} --json"))
                .ok()
                .outcomes("m1=unchanged w1=unchanged w2=unchanged");
        }
        lab.verify();
    }
}

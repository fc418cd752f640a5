//! Faults whose symptom is far from their cause, on the real sudo, systemd, etcd and controller manager.

use crate::support::{CLUSTER, Lab};

mod faults {
    use super::*;

    #[test]
    #[ignore = "needs the lab"]
    fn sudos_policies_and_an_enabled_k3s_are_named() {
        let lab = Lab::up("h1");
        let rules = |text: &str| {
            lab.root(
                "h1",
                &format!("rm /etc/sudoers.d/*; printf '%s\\n' '{text}' >/etc/sudoers.d/staged"),
            );
        };
        lab.root("h1", "echo ubuntu:secret42 | chpasswd");
        lab.write("password", "secret42\n");
        let check = "k8s-cluster check --master h1";
        let with_password = "--sudo-password-file password";
        for (text, flag, said) in [
            (
                "Defaults requiretty\nubuntu ALL=(ALL) NOPASSWD: ALL",
                "",
                "`requiretty` policy",
            ),
            (
                "Defaults noexec\nubuntu ALL=(ALL) NOPASSWD: ALL",
                "",
                "`noexec` policy",
            ),
            (
                "ubuntu ALL=(ALL) NOPASSWD: ALL, !/usr/bin/bash",
                "",
                "do not let ubuntu run a shell",
            ),
            (
                "ubuntu ALL=(ALL) ALL, !/usr/bin/bash",
                with_password,
                "do not let ubuntu run a shell",
            ),
        ] {
            rules(text);
            lab.sh(&format!("{check} {flag}")).exits(3).says(said);
        }
        rules(
            "Defaults noexec, requiretty\nDefaults:ubuntu !requiretty\nubuntu ALL=(ALL) NOPASSWD:EXEC: ALL",
        );
        lab.sh(check).ok();

        lab.root(
            "h1",
            r"printf '[Service]\nExecStart=/bin/true\n[Install]\nWantedBy=multi-user.target\n' >/etc/systemd/system/k3s.service
            systemctl enable k3s",
        );
        lab.sh(check).exits(3).says("it has k3s");
    }

    /// One lab serves all, since each takes only seconds.
    #[test]
    #[ignore = "needs the lab"]
    fn a_running_clusters_faults_are_named() {
        let lab = Lab::load(&CLUSTER);
        exec_behaves_as_ssh(&lab);
        a_bare_pod_stops_a_dry_run(&lab);
        a_taken_port_is_named(&lab);
        a_join_that_nobody_signs_is_given_up(&lab);
        an_empty_etcd_is_named_and_its_disk_is_waited_for(&lab);
    }

    fn exec_behaves_as_ssh(lab: &Lab) {
        let exec = "k8s-cluster exec --master m1 --on w1";
        lab.sh(&format!(
            "{exec} -- seq 3500000 | cut -c 5- | cmp - <(seq 3500000)"
        ))
        .ok();
        lab.sh(&format!(
            r"{exec} -- printf 'caf\351\n' | cmp - <(printf 'w1: caf\351\n')"
        ))
        .ok();
        lab.sh(&format!("{exec} -- yes endless | head -n 1"))
            .exits(1)
            .says("stdout was closed");
        lab.root("w1", "! pgrep -x yes");
        lab.sh(&format!(
            "{exec} -- sh -c 'nohup sleep 876 >/dev/null 2>&1 &'"
        ))
        .ok();
        lab.sh(&format!("{exec} --timeout 2s -- sh -c 'sleep 987 &'"))
            .exits(4)
            .says("after 2 s");
        lab.root("w1", "pgrep -f 'sleep 87[6]' && ! pgrep -f 'sleep 98[7]'");
    }

    fn a_bare_pod_stops_a_dry_run(lab: &Lab) {
        let reboot = "k8s-cluster reboot --master m1 --dry-run";
        lab.sh(reboot).ok();
        lab.sh(&format!(
            r#"kubectl run debug --image {} --overrides '{{"spec": {{"nodeName": "w1"}}}}' -- sleep 3600"#,
            Lab::IMAGE
        )).ok();
        lab.sh(reboot).exits(3).says("default/debug on w1");
    }

    fn a_taken_port_is_named(lab: &Lab) {
        lab.root("w1", "systemctl stop kubelet");
        lab.daemon("w1", "squatter", "exec /usr/sbin/sshd -D -p 10250");
        lab.sh("k8s-cluster setup-workers --master m1 w1 --timeout 40s")
            .says("port 10250 is taken by sshd");
        lab.root("w1", "systemctl stop squatter");
    }

    fn a_join_that_nobody_signs_is_given_up(lab: &Lab) {
        lab.sh("k8s-cluster reset --master m1 w1 --yes").ok();
        let join = "k8s-cluster setup-workers --master m1 w1";
        lab.root(
            "m1",
            "cd /etc/kubernetes/pki; cp ca.crt /root; cat front-proxy-ca.crt >>ca.crt",
        );
        lab.sh(join)
            .exits(3)
            .says("holds more than one certificate");
        lab.root("m1", "cp /root/ca.crt /etc/kubernetes/pki");

        lab.sh("kubectl delete clusterrolebinding kubeadm:node-autoapprove-bootstrap")
            .ok();
        lab.sh(join)
            .exits(1)
            .says("the controller manager does not sign certificates");
    }

    fn an_empty_etcd_is_named_and_its_disk_is_waited_for(lab: &Lab) {
        let stop = "systemctl stop kubelet; kill -9 $(pidof etcd kube-apiserver)";
        lab.root(
            "m1",
            &format!(
                "{stop}; mv /var/lib/etcd /srv/disk; mkdir /var/lib/etcd; systemctl start kubelet"
            ),
        );
        lab.eventually("kubectl get --raw /readyz");
        lab.sh("k8s-cluster status --master m1")
            .exits(1)
            .says("etcd is empty");

        lab.root(
            "m1",
            &format!(
                "{stop}; echo '/srv/disk /var/lib/etcd none bind,nofail 0 0' >>/etc/fstab
                systemctl daemon-reload; systemctl start kubelet; mountpoint /var/lib/etcd"
            ),
        );
    }
}

//! Working clusters from hosts that are set up in every awkward way.

use crate::support::{CLUSTER, Lab};

fn stage_a_containerd_with_cri_off(lab: &Lab, host: &str) {
    lab.root(host, r#". /etc/environment; version=$K8S_CLUSTER_CONTAINERD_VERSION
        curl -fsS $K8S_CLUSTER_MIRROR/github.com/containerd/containerd/releases/download/v$version/containerd-$version-linux-$(dpkg --print-architecture).tar.gz | tar -xz -C /usr
        mkdir /etc/containerd; echo 'disabled_plugins = ["io.containerd.grpc.v1.cri"]' | sed '1i version = 2' >/etc/containerd/config.toml
        printf '[Service]\nType=notify\nDelegate=yes\nKillMode=process\nExecStart=/usr/bin/containerd\n[Install]\nWantedBy=multi-user.target\n' >/usr/lib/systemd/system/containerd.service
        systemctl -q enable --now containerd"#);
}

#[test]
#[ignore = "needs the lab"]
fn odd_logins_names_firewalls_and_runtimes_make_one_cluster() {
    let lab = Lab::up("m1 noisy doas rootonly used");
    for host in ["m1", "noisy"] {
        lab.enable_ufw(host);
    }
    lab.install("noisy", "tcsh");
    lab.root("noisy", r#"chsh -s /usr/bin/tcsh ubuntu; printf 'umask 027\necho -n "hello from cshrc"\n' >/home/ubuntu/.cshrc
        echo 'Welcome, friend' >/etc/banner; printf 'Banner /etc/banner\n' >/etc/ssh/sshd_config.d/banner.conf
        sed -i 's/^Subsystem.*/Subsystem sftp \/usr\/lib\/openssh\/sftp-server/' /etc/ssh/sshd_config; systemctl reload ssh
        printf 'Defaults secure_path=/usr/bin:/bin, umask=0027\n' >/etc/sudoers.d/strict; mount -o remount,noexec /tmp
        hostname Noisy.Lab.Example"#);
    lab.install("doas", "opendoas");
    lab.root("doas", "echo 'permit nopass ubuntu' >/etc/doas.conf; rm /usr/bin/sudo
        mkdir -p /run/systemd/resolve; mv /etc/resolv.conf /run/systemd/resolve; echo nameserver 127.0.0.53 >/etc/resolv.conf");
    lab.root(
        "rootonly",
        "rm /usr/bin/sudo; apt-get -qq -y purge iptables >/dev/null 2>&1",
    );
    stage_a_containerd_with_cri_off(&lab, "used");

    // Both are still busy when the run starts, and end by themselves once it has named them.
    let until_released = "until [ -e /run/release ]; do sleep 0.1; done";
    lab.daemon(
        "rootonly",
        "upgrader",
        &format!("exec flock /var/lib/dpkg/lock-frontend sh -c '{until_released}'"),
    );
    lab.root("doas", &format!("mkdir /run/cloud-init; systemd-run -q --no-block --unit cloud-final -p Type=oneshot sh -c '{until_released}'"));
    // With the relay, no worker would meet scp.
    let up = lab.spawn("
        k8s-cluster up --master m1 noisy doas root@rootonly used --copy-to-each-host --verify -v 2>progress || { cat progress; exit 1; }");
    lab.eventually("grep 'doas: waiting for cloud-init' progress");
    lab.root("doas", "touch /run/release");
    lab.eventually(
        "grep 'rootonly: waiting for flock (pid [0-9]*), which holds /var/lib/dpkg/lock-frontend' progress",
    );
    lab.root("rootonly", "touch /run/release");
    up.join().unwrap().ok();

    lab.sh("cat progress")
        .says("noisy: scp failed")
        .says("noisy.lab.example: works")
        .says("used: install runc\n");
    lab.sh("k8s-cluster wait-ready --master m1 noisy --json")
        .ok()
        .says(r#""node": "noisy.lab.example""#);
    assert!(lab.root("m1", "ufw status").contains("Status: active"));
    assert!(
        lab.root("doas", "pgrep -a kubelet")
            .contains("--resolv-conf=/run/systemd/resolve/resolv.conf")
    );
    assert!(
        lab.root("used", "pgrep -ax containerd")
            .contains("/usr/bin/containerd")
    );
    assert!(
        lab.root(
            "used",
            "cat /var/lib/k8s-cluster/backup/*/etc/containerd/config.toml"
        )
        .contains("disabled_plugins")
    );

    lab.root("noisy", "hostname renamed; systemctl restart kubelet");
    lab.sh("k8s-cluster setup-workers --master m1 noisy --json")
        .ok()
        .outcomes("m1=unchanged noisy=unchanged")
        .says("noisy.lab.example");
}

#[test]
#[ignore = "needs the lab"]
fn a_host_without_a_default_route_reaches_services_until_its_reset() {
    let lab = Lab::load(&CLUSTER);
    let knock = "timeout 3 bash -c ': >/dev/tcp/10.96.0.1/443'";
    lab.root("w1", &format!("ip route del default; ! {knock}"));
    let setup = "k8s-cluster setup-workers --master m1 w1 --json";
    lab.sh(setup).ok().outcomes("m1=unchanged w1=changed");
    lab.root("w1", knock);
    lab.root("w1", "systemctl is-enabled k8s-cluster-service-route");
    lab.sh(setup).ok().outcomes("m1=unchanged w1=unchanged");

    // As when the link goes down for a moment.
    lab.root("w1", "ip route del 10.96.0.0/12");
    lab.eventually(&format!("ssh w1 \"{knock}\""));

    lab.sh("k8s-cluster reset --yes w1").ok();
    assert_eq!(lab.root("w1", "ip route show 10.96.0.0/12"), "");
    lab.root("w1", "! systemctl cat k8s-cluster-service-route");
}

mod faults {
    use super::*;

    #[test]
    #[ignore = "needs the lab"]
    fn a_kube_proxy_that_may_not_set_the_conntrack_limit_is_repaired() {
        let lab = Lab::load(&CLUSTER);
        // No machine has the limit that this asks for, so kube-proxy tries to set it.
        lab.sh("kubectl -n kube-system get configmap kube-proxy -o yaml |
                sed 's/maxPerCore: 0/maxPerCore: 99991/' | kubectl replace -f -
            kubectl -n kube-system delete pod -l k8s-app=kube-proxy --field-selector spec.nodeName=w1")
            .ok();
        lab.eventually(
            "kubectl -n kube-system get pods -l k8s-app=kube-proxy | grep CrashLoopBackOff",
        );
        lab.sh("k8s-cluster setup-workers --master m1 w1")
            .ok()
            .says("[conntrack]")
            .says("restart kube-proxy on w1");
        lab.sh("kubectl -n kube-system rollout status daemonset/kube-proxy --timeout 60s")
            .ok();
    }

    #[test]
    #[ignore = "needs the lab"]
    fn several_nics_behind_nat_and_a_proxy() {
        let lab = Lab::up("m1 w1");
        for (host, number) in [("m1", 1), ("w1", 2)] {
            // As in Vagrant: the default route leaves by an address that every host has.
            lab.root(
            host,
            &format!(
                "ip link add nat type veth peer name nat-end; ip link set nat up; ip link set nat-end up
            ip address add 10.0.2.15/24 dev nat; ip route replace default dev nat
            ip address add 172.30.0.{number}/24 dev eth0"
            ),
        );
        }
        let planned = lab
            .sh("k8s-cluster up --master m1 w1 --dry-run")
            .ok()
            .never_says("--node-ip=10.0.2.15");
        planned
            .says(&format!("--node-ip={}", lab.address("m1")))
            .says(&format!("--node-ip={}", lab.address("w1")));

        lab.sh(&format!(
        "python3 {} >proxied &
        timeout 30 sh -c 'until grep -q listening proxied; do sleep 0.1; done'
        k8s-cluster up --master m1 w1 --node-network 172.30.0.0/24 --proxy http://me:proxy-pass@10.77.0.1:3128 --verify -v \
            --mirror http://files.lab.test:8080 --registry-mirror http://images.lab.test:5000",
        Lab::fixture("proxy.py")
    ))
    .ok()
    .never_says("proxy-pass");
        lab.sh("cat proxied")
            .says("10.77.0.1 files.lab.test")
            .says(&format!("{} images.lab.test", lab.address("w1")))
            .never_says(":6443");
        lab.root("m1", "! grep -ri _proxy /etc/kubernetes/manifests");
        assert!(
            lab.root("w1", "systemctl show containerd -p Environment")
                .contains("10.244.0.0/16,10.96.0.0/12")
        );

        // The operator has no route to the advertised address, so the kubeconfig must use the ssh one.
        lab.use_cluster("m1");
        lab.sh("kubectl get nodes -o wide")
            .ok()
            .says("172.30.0.1")
            .says("172.30.0.2");
        lab.sh("kubectl -n kube-system get configmap k8s-cluster -o yaml")
            .ok()
            .never_says("proxy-pass");
        lab.sh("unset ${!K8S_CLUSTER_@}; k8s-cluster up --master m1 w1 --json")
            .ok()
            .outcomes("m1=unchanged w1=unchanged");
    }

    #[test]
    #[ignore = "needs the lab"]
    fn dnf_and_zypper_install_what_a_host_lacks() {
        let lab = Lab::up("m1 w1");
        for (host, manager) in [("m1", "dnf"), ("w1", "zypper")] {
            lab.install(host, &format!("{manager} rpm createrepo-c"));
            lab.root(host, include_str!("../fixtures/rpm-host"));
        }
        lab.sh("k8s-cluster up --master m1 w1")
            .ok()
            .says("m1: install iptables with dnf")
            .says("w1: install iptables with zypper");
        for host in ["m1", "w1"] {
            lab.root(host, "rpm --query iptables");
        }
    }
}

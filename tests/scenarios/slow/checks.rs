//! Refusals, on real hosts. Those that the lab cannot stage are tested on recorded facts, in `src/steps`.

use crate::support::Lab;

#[test]
#[ignore = "needs the lab"]
fn every_problem_is_reported_at_once_and_nothing_is_changed() {
    let lab = Lab::up("m1 good twin1 twin2 busy overlap stub far full");
    lab.root("twin2", "hostname twin1");
    lab.daemon("busy", "squatter", "exec /usr/sbin/sshd -D -p 10250");
    lab.root("overlap", "ip address add 10.244.7.1/24 dev eth0");
    lab.root("stub", "echo nameserver 127.0.0.53 >/etc/resolv.conf");
    lab.root(
        "far",
        &format!(
            "ip address flush dev eth0; \
        ip address add {0}/32 dev eth0; ip route add 10.77.0.1 dev eth0",
            lab.address("far")
        ),
    );
    lab.root("full", "mount -t tmpfs -o size=50m tmpfs /var/lib");
    lab.eventually("ssh busy ss -ltn | grep 10250");

    let hosts = "--master m1 good twin1 twin2 busy overlap stub far full";
    for command in ["check", "up"] {
        lab.sh(&format!("k8s-cluster {command} {hosts} --json"))
            .exits(3)
            .blames("twin2", &["twin2 and twin1 would both be the node twin1", "hostnamectl"])
            .blames("busy", &["[ports] sshd already listens on port 10250"])
            .blames("overlap", &["overlaps its network 10.244.7.0/24", "use --pod-cidr 10.240.0.0/16"])
            .blames("stub", &["[resolver]"])
            .blames("far", &["--cni bridge needs"])
            .blames("full", &["[disk] /var/lib has 50 MB free"]);
    }
    lab.sh(&format!("k8s-cluster check --master m1 good {}", lab.address("good")))
        .exits(3)
        .says("are the same machine");
    lab.sh("k8s-cluster check --master m1 good --pod-cidr 10.244.0.0/24").exits(3).says("holds 1 nodes");
    lab.sh("k8s-cluster check --master m1 --kubernetes-version 1.36.4 --node-interface eth9")
        .exits(3)
        .says("no IPv4 address on eth9");
    lab.sh("k8s-cluster check --master m1 good busy stub --skip-check ports,resolver").ok();
    for host in ["m1", "good"] {
        lab.root(
            host,
            "test ! -e /var/lib/k8s-cluster -a ! -e /etc/containerd -a ! -e /run/k8s-cluster.lock",
        );
    }

    lab.sh("k8s-cluster up --master m1 good busy nowhere --keep-going --json")
        .exits(1)
        .outcomes("m1=changed good=changed busy=refused nowhere=refused");
    lab.use_cluster("m1");
    assert_eq!(lab.nodes(), "good=True m1=True");
    lab.root("twin2", "hostname good");
    lab.sh("k8s-cluster setup-workers --master m1 twin2")
        .exits(3)
        .says("the cluster has another node named good");
    reset_keeps_what_is_not_its_own(&lab);
}

fn reset_keeps_what_is_not_its_own(lab: &Lab) {
    let own_rules = "iptables -N MINE; iptables -A MINE -s 10.77.0.1 -j ACCEPT; iptables -A INPUT -j MINE; \
                     iptables -A INPUT -m comment --comment 'not KUBE-SERVICES' -j ACCEPT; iptables -P INPUT DROP";
    lab.root("good", own_rules);
    lab.root("good", "mkdir -p /var/lib/etcd; echo snapshot >/var/lib/etcd/mine.db");
    let volume = "'/var/lib/kubelet/pods/x/volumes/my data'";
    lab.root(
        "good",
        &format!(
            "mkdir -p /srv/data {volume}; echo precious >/srv/data/file; mount --bind /srv/data {volume}"
        ),
    );
    lab.daemon("good", "holder", &format!("cd {volume}; touch held; exec sleep 900"));
    lab.eventually("ssh good test -e /srv/data/held");
    lab.sh("k8s-cluster reset --yes good").exits(1).says("my data is still mounted");

    lab.root("good", "systemctl stop holder");
    lab.sh("k8s-cluster reset --yes good").ok();
    assert_eq!(lab.root("good", "cat /srv/data/file /var/lib/etcd/mine.db"), "precious\nsnapshot");
    let rules = "-P INPUT DROP\n-P FORWARD ACCEPT\n-P OUTPUT ACCEPT\n-N MINE\n-A INPUT -j MINE\n\
                 -A INPUT -m comment --comment \"not KUBE-SERVICES\" -j ACCEPT\n-A MINE -s 10.77.0.1/32 -j ACCEPT";
    lab.sh("ssh good sudo iptables -S").ok().prints(rules);
}

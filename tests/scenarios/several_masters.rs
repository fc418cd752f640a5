//! Clusters that outlive a master: behind keepalived's address, and behind a real haproxy.

use crate::support::{Lab, Saved};
use std::sync::LazyLock;

const VIP: &str = "10.77.0.250";
const MASTERS: &str = "--master m1,m2,m3";

static THREE_MASTERS: LazyLock<Saved> = LazyLock::new(|| three_masters().save("m1 m2 m3"));

/// m1, m2 and m3 behind the VIP, and w1.
fn three_masters() -> Lab {
    build(Lab::up("m1 m2 m3 w1"))
}

fn build(lab: Lab) -> Lab {
    lab.sh(&format!("k8s-cluster up {MASTERS} w1 --vip {VIP}"))
        .ok();
    lab.use_cluster("m2");
    lab
}

/// Starts someone else's keepalived, with the router id that the VIP gets and a lower priority.
fn start_another_router(lab: &Lab) {
    lab.install("router", "keepalived");
    lab.root(
        "router",
        "printf '%s\n' 'vrrp_instance other {' 'interface eth0' 'virtual_router_id 250' 'priority 50' \
            'virtual_ipaddress {' 10.77.0.251/32 '}' '}' >/etc/keepalived/keepalived.conf
        systemctl restart keepalived",
    );
    lab.eventually("ssh router ip address | grep 10.77.0.251");
}

/// Waits until a master's keepalived has just these peers.
fn await_peers(lab: &Lab, master: &str, peers: &[&str]) {
    let peers = Vec::from_iter(peers.iter().map(|peer| lab.address(peer))).join(" ");
    lab.eventually(&format!(
        "[[ $(ssh {master} cat /etc/keepalived/k8s-cluster-peers | xargs) == '{peers}' ]]"
    ));
}

/// Cuts m1's power while it has the VIP, and waits until another master answers there.
fn stop_the_first_master(lab: &Lab) {
    // The address rightly moves on if m1 was slow to answer while the others joined.
    let on_others = |action: &str| {
        ["m2", "m3"].map(|host| lab.root(host, &format!("systemctl {action} keepalived")))
    };
    on_others("stop");
    lab.eventually(&format!("ssh m1 ip address | grep {VIP}"));
    on_others("start");
    lab.root("m1", &format!("sleep 3; ip address | grep {VIP}"));
    lab.control("stop m1");
    lab.sh("timeout 15 sh -c 'until timeout 2 kubectl get namespace default; do sleep 0.2; done'")
        .ok();
}

#[test]
#[ignore = "needs the lab"]
fn three_masters_outlive_one_and_guard_their_quorum() {
    let lab = Lab::up("m1 m2 m3 w1 router");
    start_another_router(&lab);
    lab.enable_ufw("m2");
    let lab = build(lab);
    lab.sh("kubectl config view")
        .says(&format!("https://{VIP}:6443"));
    lab.sh("kubectl -n kube-system get secrets -o name")
        .ok()
        .prints("");
    assert_eq!(lab.etcd(MASTERS), "m1=true m2=true m3=true");
    lab.sh(&format!("k8s-cluster up {MASTERS} w1 --json"))
        .ok()
        .outcomes("m1=unchanged m2=unchanged m3=unchanged w1=unchanged");

    stop_the_first_master(&lab);
    lab.sh("k8s-cluster status --master m2")
        .exits(1)
        .says("etcd member m1 is not healthy");
    lab.sh("k8s-cluster remove-node --master m2 --yes m3")
        .exits(3)
        .says("would lose its quorum")
        .says("bring back or remove: m1");
    lab.sh("k8s-cluster reset --yes m3")
        .exits(3)
        .says("would lose its quorum");
    lab.sh("k8s-cluster remove-node --master m2 --yes m1").ok();
    assert_eq!(lab.etcd("--master m2"), "m2=true m3=true");
    await_peers(&lab, "m2", &["m3"]);
    lab.sh(&format!(
        "for host in m2 m3; do ssh $host ip -o address; done | grep -c {VIP}"
    ))
    .prints("1");
    let states = "journalctl -u keepalived -o cat | grep -o 'Entering [A-Z]*' | xargs";
    assert_eq!(
        lab.root("router", states),
        "Entering BACKUP Entering MASTER"
    );

    // With no etcd to ask, its database names the other master.
    lab.root(
        "m3",
        "systemctl stop kubelet; kill -9 $(pidof etcd kube-apiserver)",
    );
    lab.sh("k8s-cluster reset --yes m3")
        .exits(3)
        .says("has other masters, at")
        .says(&lab.address("m2"));
}

#[test]
#[ignore = "needs the lab"]
fn a_vip_must_be_free() {
    let lab = Lab::up("m1 m2 m3 w1");
    lab.sh(&format!(
        "k8s-cluster setup-master m1 m2 m3 --vip {}",
        lab.address("w1")
    ))
    .exits(3)
    .says("another machine has the VIP");
    lab.root("m1", "[[ ! -e /var/lib/k8s-cluster ]]");
}

mod faults {
    use super::*;

    #[test]
    #[ignore = "needs the lab"]
    fn multicast_masters_switch_and_then_follow_masters_that_come_and_go() {
        let lab = Lab::up("m1 m2 m3");
        lab.enable_ufw("m2");
        lab.sh(&format!("k8s-cluster setup-master m1 m2 --vip {VIP}"))
            .ok();
        let holders = |hosts: &str| {
            format!(
                "[[ $(for host in {hosts}; do ssh $host ip -o address; done | grep -c {VIP}) == 1 ]]"
            )
        };
        // As release 421f52f left them.
        for host in ["m1", "m2"] {
            lab.root(
                host,
                "systemctl -q disable --now k8s-cluster-peers keepalived; cd /etc/keepalived
                sed -i '/unicast_peer/,/}/d; /^vrrp_script alone/,/^}/d; /unicast\\|alone_or_ready/d' keepalived.conf
                rm k8s-cluster-peers /var/lib/k8s-cluster/written/*keepalived*",
            );
        }
        for host in ["m1", "m2"] {
            lab.root(host, "systemctl -q enable --now keepalived");
            let note = format!("ip -o address | grep -q {VIP} && date +%s.%1N >>/run/held");
            lab.daemon(
                host,
                "holding",
                &format!("touch /run/held; while sleep 0.05; do {note}; done"),
            );
        }
        lab.eventually(&holders("m1 m2"));
        lab.sh("k8s-cluster setup-master m1 m2").ok();
        lab.eventually(&holders("m1 m2"));
        let shared = "comm -12 <(ssh m1 sort -u /run/held) <(ssh m2 sort -u /run/held) | wc -l";
        let tenths: u32 = lab.sh(shared).ok().stdout.parse().unwrap();
        assert!(
            tenths < 10,
            "both held the VIP for {tenths} tenths of a second"
        );

        lab.sh("k8s-cluster setup-master --master m1 m3").ok();
        await_peers(&lab, "m2", &["m1", "m3"]);
        assert_eq!(lab.etcd(MASTERS), "m1=true m2=true m3=true");
        lab.eventually(&holders("m1 m2 m3"));

        // Removed while it was off, it hears from no peer when it comes back.
        lab.control("stop m3");
        lab.sh("k8s-cluster remove-node --master m1 --yes m3").ok();
        await_peers(&lab, "m2", &["m1"]);
        lab.control("start m3");
        lab.eventually("ssh m3 sudo journalctl -b -u keepalived | grep -E 'alone_or_ready. (failed|timed_out)'");
        lab.root("m3", &format!("sleep 5; [[ $(ip address) != *{VIP}* ]]"));
    }

    #[test]
    #[ignore = "needs the lab"]
    fn a_worker_joins_while_the_first_master_is_down() {
        let lab = Lab::load(&THREE_MASTERS);
        lab.control("up w2");
        stop_the_first_master(&lab);
        lab.sh(&format!("k8s-cluster setup-workers {MASTERS} w2"))
            .ok()
            .says("m1 does not answer as a master; using m2");
        assert!(lab.nodes().contains("w2=True"));
    }

    #[test]
    #[ignore = "needs the lab"]
    fn a_dead_master_is_replaced() {
        let lab = Lab::load(&THREE_MASTERS);
        stop_the_first_master(&lab);
        lab.sh("k8s-cluster remove-node --master m2 --yes m1").ok();
        lab.control("reimage m1");
        lab.sh("k8s-cluster setup-master m1 m2 m3 --replace-host-keys")
            .ok();
        assert_eq!(lab.etcd(MASTERS), "m1=true m2=true m3=true");
    }

    #[test]
    #[ignore = "needs the lab"]
    fn certificates_are_renewed_on_each() {
        let lab = Lab::load(&THREE_MASTERS);
        let served = || {
            ["m1", "m2", "m3"]
                .map(|host| [6443, 2379].map(|port| lab.served_expiry(host, port)))
                .concat()
        };
        let before = served();
        lab.sh("k8s-cluster renew-certs --master m2 --dry-run --json")
            .ok()
            .outcomes("m1=planned m2=planned m3=planned");
        assert_eq!(served(), before);
        lab.sh("k8s-cluster renew-certs --master m2 --json")
            .ok()
            .outcomes("m1=changed m2=changed m3=changed");
        assert!(
            served()
                .iter()
                .zip(&before)
                .all(|(now, before)| now > before)
        );
    }

    #[test]
    #[ignore = "needs the lab"]
    fn a_backup_is_restored_onto_all() {
        let lab = Lab::load(&THREE_MASTERS);
        lab.eventually("kubectl create configmap before");
        lab.sh(&format!(
            "k8s-cluster backup {MASTERS} -o lab.backup; kubectl create configmap after"
        ))
        .ok();
        lab.sh("k8s-cluster restore --master m1 --yes lab.backup")
            .exits(3)
            .says("m2 still runs etcd");
        lab.sh(&format!("k8s-cluster restore {MASTERS} --yes lab.backup"))
            .ok();
        lab.eventually("kubectl get configmaps -o name")
            .says("configmap/before")
            .never_says("configmap/after");
        assert_eq!(lab.etcd(MASTERS), "m1=true m2=true m3=true");
        for host in ["m1", "m2"] {
            lab.root(
                host,
                "ls /var/lib/k8s-cluster/backup/*/var/lib/etcd/member/snap/db",
            );
        }
    }

    #[test]
    #[ignore = "needs the lab"]
    fn a_living_master_is_removed() {
        let lab = Lab::load(&THREE_MASTERS);
        lab.sh(&format!("k8s-cluster remove-node {MASTERS} --yes m1 m2 m3"))
            .exits(3)
            .says("would have no master");
        lab.sh(&format!("k8s-cluster remove-node {MASTERS} --yes m1"))
            .ok()
            .says("drained and wiped");
        assert_eq!(lab.etcd(MASTERS), "m2=true m3=true");
        lab.root(
            "m1",
            &format!(
                "! pgrep keepalived && [[ $(ip address) != *{VIP}* && ! -e /var/lib/etcd/member ]]"
            ),
        );
        lab.eventually("kubectl get nodes -o name")
            .prints("node/m2\nnode/m3\nnode/w1");
    }

    #[test]
    #[ignore = "needs the lab"]
    fn a_second_master_is_added_behind_haproxy() {
        let lab = Lab::up("m1 m2 lb");
        lab.root(
        "lb",
        "apt-get -qq update && apt-get -qq -y install haproxy
        printf '%s\n' 'listen api' 'mode tcp' 'bind :8443' 'option httpchk GET /readyz' \
            'default-server check check-ssl verify none inter 1s fall 1 rise 1' 'server m1 m1:6443' 'server m2 m2:6443' \
            'timeout connect 1s' 'timeout client 1h' 'timeout server 1h' >/etc/haproxy/haproxy.cfg
        systemctl restart haproxy",
    );
        lab.sh("k8s-cluster setup-master m1 --endpoint lb:8443")
            .ok();
        lab.sh("k8s-cluster setup-master m1 --endpoint other:8443")
            .exits(3)
            .says("other:8443 does not lead it to the cluster");

        lab.sh("k8s-cluster setup-master m2 --endpoint lb:8443")
            .exits(3)
            .says("a cluster already answers at lb:8443");

        // Cut short once etcd counts on it, which with two members is when the quorum depends on it.
        lab.kill_at(
            "setup-master --master m1 m2 -v",
            "Waiting for the new etcd member to join",
            0,
        );
        lab.sh("k8s-cluster setup-master --master m1 m2")
            .ok()
            .says("remove its etcd member");
        lab.use_cluster("m2");
        lab.sh("kubectl config view").says("https://lb:8443");
        assert_eq!(
            (lab.etcd("--master m2"), lab.nodes()),
            ("m1=true m2=true".into(), "m1=True m2=True".into())
        );

        lab.sh("k8s-cluster reset --yes m1")
            .ok()
            .says("it will leave etcd");
        lab.eventually("kubectl create configmap without-m1");
        assert_eq!(lab.etcd("--master m1,m2"), "m2=true");
    }
}

//! Taking nodes out of a cluster: `reset` and `remove-node`.

use crate::support::{CLUSTER, Lab, PODMAN_FILE};

mod core {
    use super::*;

    #[test]
    #[ignore = "needs the lab"]
    fn reset_leaves_nothing_of_the_cluster() {
        let lab = Lab::load(&CLUSTER);
        lab.sh("k8s-cluster reset --yes --master m1 w1 --json")
            .ok()
            .outcomes("w1=changed");
        assert!(!lab.nodes().contains("w1"));
        lab.sh("k8s-cluster reset --yes m1 w1 --json")
            .ok()
            .outcomes("m1=changed w1=unchanged");
        lab.sh("ssh m1 kubectl config get-clusters")
            .ok()
            .prints("NAME\nwork");
        assert_eq!(lab.root("m1", "ls /etc/cni/net.d/*"), PODMAN_FILE);
        for host in ["m1", "w1"] {
            let leftovers = "ctr -n k8s.io containers ls -q; ip -br link | grep -v -e eth0 -e '^lo' | grep -e cni -e veth; \
                         ip route | grep 10.244; iptables-save | grep -e KUBE -e K8S; find /var/lib/cni/networks -type f; true";
            assert_eq!(lab.root(host, &format!("set +e; {leftovers}")), "");
        }
    }
}

/// A piece of each private key on the host, and of those in its copies.
fn keys_of(lab: &Lab, host: &str) -> Vec<String> {
    let pieces = lab.root(
        host,
        "shopt -s nullglob
        for file in {,/var/lib/k8s-cluster/backup/*}/etc/kubernetes/pki/{,etcd/}*.key /var/lib/kubelet/pki/*; do sed -n '/BEGIN.*PRIVATE KEY/{n;n;p}' $file; done
        sed -n 's/.*client-key-data: //p' {,/var/lib/k8s-cluster/backup/*}/etc/kubernetes/*.conf | cut -c 200-260",
    );
    pieces.lines().map(String::from).collect()
}

/// Which of the texts are in the host's journal or in any of its files, and where.
fn search(lab: &Lab, host: &str, texts: &[String]) -> String {
    let texts: String = texts.iter().map(|text| format!(" -e '{text}'")).collect();
    let everywhere = "$(ls -d /* | grep -vxE '/(proc|sys|dev)') /dev/shm";
    lab.root(
        host,
        &format!("journalctl -a | {{ grep -rsaoF -D skip {texts} - $(find {everywhere} -maxdepth 0 ! -type l) || true; }} | sort -u"),
    )
}

#[test]
#[ignore = "needs the lab"]
fn a_search_after_reset_finds_no_secret_and_the_users_things_stay() {
    let lab = Lab::load(&CLUSTER);
    // The last is the registry's login as containerd stores it.
    let mut secrets =
        Vec::from(["planted-secret", "planted-proxy", "Y2k6cGxhbnRlZC1sb2dpbg"].map(String::from));
    lab.root(
        "w1",
        r#"printf '%s\n' 'version = 2' 'oom_score = 7' '[plugins."io.containerd.grpc.v1.cri"]' \
            'containerd.runtimes.own.runtime_type = "io.containerd.runc.v2"' \
            'registry.mirrors."own.lab.test".endpoint = ["http://10.77.0.1:5000"]' >/etc/containerd/config.toml
        iptables -N KUBE-ADMINS; ip netns add cni-0123"#,
    );
    lab.write("password", "planted-login");
    lab.write("c.yaml", "masters: [m1]\nworkers: [w1]\nregistries: {registry.lab.test: {user: ci, password-file: password}}");
    lab.sh("k8s-cluster up -f c.yaml --proxy http://me:planted-proxy@10.77.0.1:9")
        .ok()
        .says("no longer in force: oom_score;");
    // The pod needs the host's runtime, and the file that its mirror has moved to.
    lab.sh(r#"set -e; kubectl create secret generic planted --from-literal VALUE=planted-secret
        kubectl apply -f - <<<'{"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": "own"}, "handler": "own"}'
        kubectl apply -f - <<<'{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "user"}, "spec": {"nodeName": "w1",
            "runtimeClassName": "own", "containers": [{"name": "user", "image": "own.lab.test/e2e-test-images/busybox:1.36.1-1",
            "envFrom": [{"secretRef": {"name": "planted"}}], "command": ["sh", "-c", "echo $VALUE | tee /file; sleep 3600"]}]}}'
        kubectl wait --for condition=Ready pod/user --timeout 60s || { kubectl describe pod user; exit 1; }"#)
        .ok();
    lab.sh("k8s-cluster backup --master m1 -o b && k8s-cluster restore --master m1 --yes b")
        .ok();
    secrets.extend([keys_of(&lab, "m1"), keys_of(&lab, "w1")].concat());

    // The power is cut in the middle of a backup, while the snapshot is on the master's disk.
    lab.root("m1", "install /dev/stdin /usr/local/sbin/gzip <<<$'#!/bin/sh\\nrm $0; touch /run/packing; exec sleep 900'");
    let before = search(&lab, "m1", &secrets) + &search(&lab, "w1", &secrets);
    for secret in &secrets {
        assert!(before.contains(secret), "the search misses {secret}");
    }
    let backup = lab.spawn("k8s-cluster backup --master m1 -o cut");
    lab.root(
        "m1",
        "timeout 60 sh -c 'until [ -e /run/packing ]; do sleep 0.2; done'",
    );
    lab.control("stop m1");
    lab.control("start m1");
    assert_ne!(backup.join().unwrap().code, 0);
    lab.root("m1", "ls /var/lib/etcd/k8s-cluster-snapshot.*");

    // Like Calico's without an API server, this plugin cannot take a pod down.
    lab.root("w1", "ln -sf /bin/false /opt/cni/bin/bridge");
    lab.sh("k8s-cluster reset --yes m1 w1")
        .ok()
        .never_says("earlier cluster");
    let after = ["m1", "w1"].map(|host| search(&lab, host, &secrets));
    assert_eq!(after, ["", ""]);
    lab.root("m1", "[[ ! -e /usr/local/k8s-cluster.tmp ]]");
    assert_eq!(
        lab.root(
            "w1",
            "ls /run/netns; iptables-save | grep -o 'KUBE[A-Z-]*'; ctr namespaces ls -q"
        ),
        "cni-0123\nKUBE-ADMINS\nk8s.io"
    );
}

#[test]
#[ignore = "needs the lab"]
fn remove_node_drains_within_the_disruption_budget() {
    let lab = Lab::load(&CLUSTER);
    lab.sh("k8s-cluster remove-node --yes --master m1 m1")
        .exits(3)
        .says("would have no master");

    lab.sh(&format!(
        "kubectl create deployment stubborn --image {} -- sh -c 'trap exit TERM; sleep 3600 & wait'
        kubectl create poddisruptionbudget stubborn --selector app=stubborn --min-available 1
        kubectl rollout status deployment/stubborn --timeout 120s",
        Lab::IMAGE
    ))
    .ok();
    lab.sh("k8s-cluster remove-node --yes --master m1 w1 --timeout 3s")
        .exits(1)
        .says("stubborn")
        .says("disruption budget");
    lab.sh("kubectl get node w1 -o jsonpath={.spec.unschedulable}")
        .ok()
        .prints("");
    lab.sh(
        "kubectl delete poddisruptionbudget stubborn; k8s-cluster remove-node --yes --master m1 w1",
    )
    .ok();
    assert_eq!(lab.nodes(), "m1=True");
    lab.root("w1", "test ! -e /etc/kubernetes/kubelet.conf");
}

mod faults {
    use super::*;

    #[test]
    #[ignore = "needs the lab"]
    fn reset_keeps_what_is_not_its_own() {
        let lab = Lab::load(&CLUSTER);
        let own_rules = "iptables -N MINE; iptables -A MINE -s 10.77.0.1 -j ACCEPT; iptables -A INPUT -j MINE; \
                     iptables -A INPUT -m comment --comment 'not KUBE-SERVICES' -j ACCEPT; iptables -P INPUT DROP";
        lab.root("w1", own_rules);
        lab.root(
            "w1",
            "mkdir -p /var/lib/etcd; echo snapshot >/var/lib/etcd/mine.db",
        );
        let volume = "'/var/lib/kubelet/pods/x/volumes/my data'";
        lab.root(
        "w1",
        &format!(
            "mkdir -p /srv/data {volume}; echo precious >/srv/data/file; mount --bind /srv/data {volume}"
        ),
    );
        lab.daemon(
            "w1",
            "holder",
            &format!("cd {volume}; touch held; exec sleep 900"),
        );
        lab.eventually("ssh w1 test -e /srv/data/held");
        lab.sh("k8s-cluster reset --yes w1")
            .exits(1)
            .says("my data is still mounted");

        lab.root("w1", "systemctl stop holder");
        lab.sh("k8s-cluster reset --yes w1").ok();
        assert_eq!(
            lab.root("w1", "cat /srv/data/file /var/lib/etcd/mine.db"),
            "precious\nsnapshot"
        );
        let rules = "-P INPUT DROP\n-P FORWARD ACCEPT\n-P OUTPUT ACCEPT\n-N MINE\n-A INPUT -j MINE\n\
                 -A INPUT -m comment --comment \"not KUBE-SERVICES\" -j ACCEPT\n-A MINE -s 10.77.0.1/32 -j ACCEPT";
        lab.sh("ssh w1 sudo iptables -S").ok().prints(rules);
    }

    #[test]
    #[ignore = "needs the lab"]
    fn a_pod_that_runc_cannot_find_is_ended() {
        let lab = Lab::load(&CLUSTER);
        lab.sh(
            r#"kubectl run lost --image registry.k8s.io/e2e-test-images/busybox:1.36.1-1 \
            --overrides '{"spec": {"nodeName": "w1", "hostPID": true}}' -- sleep 4242
            kubectl wait --for condition=Ready pod/lost --timeout 60s"#,
        )
        .ok();
        // As systemd sometimes does. With cgroup v2, a process is in one cgroup only, and cannot get lost in this way.
        lab.root(
            "w1",
            "pid=$(pgrep -xf 'sleep 4242'); devices=/sys/fs/cgroup/devices
            [[ ! -d $devices ]] || echo $pid >$devices/cgroup.procs",
        );
        lab.sh("k8s-cluster reset --yes w1").ok();
        assert_eq!(lab.root("w1", "pgrep -cxf 'sleep 4242' || true"), "0");
    }

    #[test]
    #[ignore = "needs the lab"]
    fn a_worker_that_was_reset_alone_is_removed_afterwards() {
        let lab = Lab::load(&CLUSTER);
        lab.sh("k8s-cluster reset --yes w1")
            .ok()
            .says("k8s-cluster remove-node --master MASTER w1");
        lab.sh("k8s-cluster remove-node --yes --master m1 w1").ok();
        assert_eq!(lab.nodes(), "m1=True");
    }

    #[test]
    #[ignore = "needs the lab"]
    fn reset_hosts_form_a_new_cluster() {
        let lab = Lab::load(&CLUSTER);
        lab.control("up w10");
        lab.sh("k8s-cluster setup-workers --master m1 w10").ok();
        lab.root("w1", "echo >>/opt/cni/bin/tuning");
        lab.sh("k8s-cluster reset --yes m1 w1 w10 --json")
            .ok()
            .outcomes("m1=changed w1=changed w10=changed");

        // Only w1 has a program that is not the release's.
        let rebuilt = lab
            .sh("k8s-cluster up --master m1 w1 w10 --pod-cidr 10.200.0.0/16")
            .ok();
        assert_eq!(
            rebuilt
                .says("w1: install cni-plugins\n")
                .stderr
                .matches(": install ")
                .count(),
            1
        );
        lab.use_cluster("m1");
        assert_eq!(lab.nodes(), "m1=True w1=True w10=True");
        lab.sh("ssh m1 kubectl get pods -n kube-system -l k8s-app=kube-dns -o wide")
            .ok()
            .says(" 10.200.");
        lab.assert_pod_reaches_service("w10", "w1");
    }

    #[test]
    #[ignore = "needs the lab"]
    fn a_users_files_and_an_etcd_of_the_hosts_own_outlive_a_reset() {
        let lab = Lab::load(&CLUSTER);
        let own = "/etc/kubernetes/manifests/.own.yaml /etc/kubernetes/pki/own.key /var/lib/kubelet/seccomp/own.json";
        lab.root(
            "m1",
            &format!("for path in {own}; do install -D /dev/stdin $path <<<mine; done"),
        );
        lab.root(
            "w1",
            "install -D /dev/stdin /var/lib/etcd/member/snap/db <<<mine",
        );
        lab.sh("k8s-cluster reset --yes m1 w1")
            .ok()
            .says("kept /etc/kubernetes/pki/own.key as")
            .says("left /var/lib/etcd/member as it is");
        let kept = lab.root("m1", "[[ ! -e /var/lib/etcd/member ]]; cd /var/lib/k8s-cluster/backup/kept; find . -type f -printf '/%P\\n' | sort | xargs");
        assert_eq!(kept, own);
        lab.sh("k8s-cluster setup-master w1")
            .exits(3)
            .says("an etcd that kubeadm did not set up");
        assert_eq!(
            lab.root(
                "w1",
                "[[ ! -e /var/lib/k8s-cluster/backup/kept ]]; cat /var/lib/etcd/member/snap/db"
            ),
            "mine"
        );
    }

    #[test]
    #[ignore = "needs the lab"]
    fn a_master_whose_removal_was_killed_keeps_no_data_and_no_key() {
        let lab = Lab::up("m1 m2");
        lab.sh("k8s-cluster setup-master m1 m2 --endpoint m1:6443 && k8s-cluster renew-certs --master m1").ok();
        let remove = "remove-node --master m1 --yes m2";
        lab.kill_at(
            &format!("{remove} -v"),
            "Deleting contents of directories",
            0,
        );
        lab.sh(&format!("k8s-cluster {remove}")).ok();
        lab.root(
            "m2",
            "[[ ! -e /var/lib/etcd/member && $(iptables-save) != *KUBE-* ]]
            ! grep -rlE 'PRIVATE KEY|client-key-data' /etc/kubernetes /var/lib/k8s-cluster ~ubuntu/.kube",
        );
    }
}

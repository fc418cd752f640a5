//! Editing the file of a running cluster: `up` makes the cluster match it, and touches nothing else.

use crate::support::{CLUSTER, ClusterFile, Lab};
use serde_json::{Value, json};

/// Changes whenever the unit restarts.
fn invocation(lab: &Lab, host: &str, unit: &str) -> String {
    lab.root(host, &format!("systemctl show {unit} -p InvocationID"))
}

#[test]
#[ignore = "needs the lab"]
fn a_bad_kubelet_flag_is_rolled_back_and_reaches_no_second_node() {
    let lab = Lab::load(&CLUSTER);
    let mut cluster = ClusterFile::new(&lab);
    cluster.file["kubelet-args"] = json!({"no-such-flag": 1});
    let run = cluster
        .run("up -f cluster.yaml --json")
        .exits(1)
        .says("unknown flag: --no-such-flag")
        .says("has its old ones again");
    for host in ["m1", "w1"] {
        lab.root(host, "curl -fsS 127.0.0.1:10248/healthz");
    }
    assert_eq!(
        run.stdout.matches(r#""outcome": "failed""#).count(),
        1,
        "{}",
        run.stdout
    );
    cluster.file.as_object_mut().unwrap().remove("kubelet-args");
    cluster
        .kubeadm
        .push(json!({"kind": "KubeletConfiguration", "maxPods": 77, "healthzPort": 10247}));
    cluster.up();
    lab.root("w1", "curl -fsS 127.0.0.1:10247/healthz");
    lab.eventually("kubectl get nodes -o jsonpath={..status.capacity.pods} | grep -x '77 77'");

    let restart = "systemctl restart kubelet";
    lab.root(
        "w1",
        &format!("echo KUBELET_EXTRA_ARGS=--max-pods=9 >/etc/default/kubelet; {restart}"),
    );
    lab.eventually("k8s-cluster status --master m1 2>said || true; grep 'w1: its kubelet runs without maxPods: 77' said");
    lab.root("w1", &format!("rm /etc/default/kubelet; {restart}"));

    // Without a health check, the kubelet's exit has to give the bad flag away.
    cluster.file["kubelet-args"] = json!({"no-such-flag": 1});
    cluster.kubeadm.last_mut().unwrap()["healthzPort"] = 0.into();
    cluster
        .run("up -f cluster.yaml")
        .exits(1)
        .says("has its old ones again");
    lab.root("m1", "curl -fsS 127.0.0.1:10247/healthz");
}

/// A kubeadm document that gives the API server this flag, with the value 2h.
fn api_flag(name: &str) -> Value {
    json!({"kind": "ClusterConfiguration", "apiServer": {"extraArgs": [{"name": name, "value": "2h"}]}})
}

#[track_caller]
fn fail_with_a_bad_api_flag(lab: &Lab) {
    let mut cluster = ClusterFile::new(lab);
    cluster.kubeadm.push(api_flag("no-such-flag"));
    cluster
        .run("up -f cluster.yaml")
        .exits(1)
        .says("has its old ones again")
        .says("unknown flag: --no-such-flag");
}

#[test]
#[ignore = "needs the lab"]
fn a_bad_api_server_flag_is_rolled_back() {
    let lab = Lab::load(&CLUSTER);
    fail_with_a_bad_api_flag(&lab);
    lab.eventually("kubectl get --raw /readyz");
    assert!(
        !lab.root("m1", "pgrep -a kube-apiserver")
            .contains("no-such-flag")
    );
}

mod faults {
    use super::*;

    #[test]
    #[ignore = "needs the lab"]
    fn containerd_gets_its_old_settings_back_if_the_new_ones_stop_it() {
        let lab = Lab::load(&CLUSTER);
        let proxy = "/etc/systemd/system/containerd.service.d/k8s-cluster-proxy.conf";
        // It will not start with a proxy.
        lab.root(
            "w1",
            r#"mkdir -p /etc/systemd/system/containerd.service.d
            printf '[Service]\nExecStartPre=sh -c "! printenv HTTP_PROXY"\n' >/etc/systemd/system/containerd.service.d/own.conf"#,
        );
        let before = lab.root("w1", "cat /etc/containerd/config.toml");
        let up = "k8s-cluster up --master m1 w1 --proxy http://10.77.0.1:9";
        lab.sh(up)
            .exits(1)
            .says("containerd does not start with the new settings, and has its old ones again");
        lab.root("w1", &format!("ctr version; [[ ! -e {proxy} && ! -e /var/lib/k8s-cluster/working-containerd.tar ]]"));
        assert_eq!(lab.root("w1", "cat /etc/containerd/config.toml"), before);

        lab.root("w1", "rm /etc/systemd/system/containerd.service.d/own.conf");
        lab.sh(up).ok().never_says("had been edited");
        lab.root("w1", &format!("test -e {proxy}"));
    }

    #[test]
    #[ignore = "needs the lab"]
    fn a_good_api_server_flag_is_applied_after_a_rollback() {
        let lab = Lab::load(&CLUSTER);
        fail_with_a_bad_api_flag(&lab);
        let mut cluster = ClusterFile::new(&lab);
        cluster.kubeadm.push(api_flag("event-ttl"));
        cluster.run("up -f cluster.yaml").ok();
        assert!(
            lab.root("m1", "pgrep -a kube-apiserver")
                .contains("--event-ttl=2h")
        );
    }

    #[test]
    #[ignore = "needs the lab"]
    fn labels_and_taints_follow_the_file() {
        let lab = Lab::load(&CLUSTER);
        let mut cluster = ClusterFile::new(&lab);
        cluster.file["workers"][0]["labels"] = json!({"disk": "ssd", "gpu": true});
        cluster.file["workers"][0]["taints"] = json!(["gpu=only:NoSchedule"]);
        cluster.up();
        let marks = || {
            lab.sh("kubectl get node w1 -o jsonpath='{.metadata.labels} {.spec.taints}'")
                .ok()
        };
        marks()
            .says(r#""disk":"ssd","gpu":"true""#)
            .says(r#""key":"gpu","value":"only""#);
        lab.sh("kubectl label node w1 by=hand; kubectl taint node w1 hand=made:PreferNoSchedule")
            .ok();
        cluster.file["workers"][0]["labels"] = json!({"disk": "nvme"});
        cluster.file["workers"][0]["taints"] = json!(["spot:PreferNoSchedule"]);
        cluster.up().outcomes("m1=changed w1=changed");
        marks()
            .says(r#""by":"hand","disk":"nvme","kubernetes"#)
            .says(r#""key":"hand""#)
            .says(r#""key":"spot""#)
            .never_says(r#""key":"gpu""#);
    }

    #[test]
    #[ignore = "needs the lab"]
    fn a_nodes_own_kubelet_flag_restarts_that_kubelet_alone() {
        let lab = Lab::load(&CLUSTER);
        let mut cluster = ClusterFile::new(&lab);
        let others = || {
            [
                invocation(&lab, "w1", "containerd"),
                invocation(&lab, "m1", "kubelet"),
            ]
        };
        let before = others();
        cluster.file["workers"][0]["kubelet-args"] = json!({"max-pods": 60});
        cluster
            .plan_then_do("up -f cluster.yaml")
            .0
            .says(r#"+  "--max-pods=60""#);
        assert_eq!(others(), before);
        lab.eventually("kubectl get node w1 -o jsonpath={.status.capacity.pods} | grep -x 60");

        // It also wins over the whole cluster's setting.
        cluster
            .kubeadm
            .push(json!({"kind": "KubeletConfiguration", "maxPods": 77}));
        cluster.up();
        lab.eventually("kubectl get nodes -o jsonpath={..status.capacity.pods} | grep -x '77 60'");
    }

    #[test]
    #[ignore = "needs the lab"]
    fn a_proxy_restarts_containerd_and_no_kubelet() {
        let lab = Lab::load(&CLUSTER);
        let mut cluster = ClusterFile::new(&lab);
        let kubelet = invocation(&lab, "w1", "kubelet");
        cluster.file["proxy"] = "http://10.77.0.1:3128".into();
        cluster.up();
        assert!(
            lab.root("w1", "tr '\\0' ' ' </proc/$(pidof containerd)/environ")
                .contains("HTTPS_PROXY=http://10.77.0.1:3128")
        );
        assert_eq!(invocation(&lab, "w1", "kubelet"), kubelet);
    }

    #[test]
    #[ignore = "needs the lab"]
    fn the_control_plane_restarts_only_what_changed() {
        let lab = Lab::load(&CLUSTER);
        let mut cluster = ClusterFile::new(&lab);
        let others = || {
            lab.root(
                "m1",
                "pidof etcd kube-apiserver kube-controller-manager kubelet",
            )
        };
        let before = others();
        let scheduler = json!({"extraArgs": [{"name": "v", "value": "3"}]});
        cluster.kubeadm.push(json!({"kind": "ClusterConfiguration", "scheduler": scheduler, "apiServer": {"certSANs": ["api.lab.test"]}}));
        cluster
            .kubeadm
            .push(json!({"kind": "KubeProxyConfiguration", "iptables": {"syncPeriod": "41s"}}));
        cluster.up().outcomes("m1=changed w1=unchanged");
        assert_eq!(others(), before);
        assert!(lab.root("m1", "pgrep -a kube-scheduler").contains("--v=3"));
        lab.eventually("kubectl --tls-server-name api.lab.test -n kube-system get configmaps kubeadm-config kube-proxy -o yaml")
        .says("syncPeriod: 41s")
        .says("api.lab.test");
    }

    #[test]
    #[ignore = "needs the lab"]
    fn what_cannot_change_is_refused() {
        let lab = Lab::load(&CLUSTER);
        let mut cluster = ClusterFile::new(&lab);
        cluster
            .run("up -f cluster.yaml --pod-cidr 10.200.0.0/16")
            .exits(3)
            .says("the pod range is 10.244.0.0/16, and cannot change");
        cluster
            .kubeadm
            .push(json!({"kind": "ClusterConfiguration", "networking": {"dnsDomain": "lab.test"}}));
        cluster
            .run("up -f cluster.yaml")
            .exits(3)
            .says("networking.dnsDomain cannot change");
    }
}

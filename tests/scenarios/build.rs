//! Building a cluster on fresh hosts, in each way that the README shows.

use crate::support::{CLUSTER, Lab, Run};
use serde_json::Value;

/// Types `answer` at a real terminal on m1 once the question has appeared.
fn setup_master_on_a_terminal(lab: &Lab, answer: &str) -> Run {
    lab.sh(&format!(
        r"rm -f screen
        {{ timeout 60 sh -c 'until grep -qs y/N screen; do sleep 0.1; done'; printf '{answer}\r'; }} |
            ssh -tt m1 TERM=xterm ./k8s-cluster setup-master | tee screen"
    ))
}

/// When a host's step began and ended.
#[track_caller]
fn span(result: &Value, host: &str, step: &str) -> (f64, f64) {
    let spans = result["timings"].as_array().unwrap();
    let span = spans
        .iter()
        .find(|span| span["host"] == host && span["step"] == step)
        .unwrap();
    let start = span["start"].as_f64().unwrap();
    (start, start + span["seconds"].as_f64().unwrap())
}

mod core {
    use super::*;

    #[test]
    #[ignore = "needs the lab"]
    fn two_commands_build_a_cluster() {
        let lab = Lab::up("m1 w1 w10");
        lab.give_m1_own_files();
        lab.sh("k8s-cluster setup-workers --master m1 w1")
            .exits(3)
            .says("not a master");
        // With no patch named, the mirror's stable-1.34.txt decides.
        lab.sh("k8s-cluster setup-master m1 --kubernetes-version 1.34")
            .ok()
            .says("setup-workers --master m1");
        lab.sh("k8s-cluster setup-workers --master m1 w1 w10 --json -v 2>progress")
            .ok()
            .outcomes("m1=changed w1=changed w10=changed");
        lab.use_cluster("m1");
        lab.sh("stat -c %a ~/.kube/config").prints("600");
        assert_eq!(lab.nodes(), "m1=True w1=True w10=True");
        lab.sh("ssh m1 'kubectl get nodes -o name; kubectl config get-clusters'")
            .ok()
            .says("node/w10")
            .says("work");
        lab.sh("k8s-cluster status --master m1")
            .ok()
            .says("v1.34.3")
            .says("coredns-");
        lab.sh("k8s-cluster status")
            .exits(3)
            .says("earlier runs on this machine used `--master m1`");
        // The lab's hosts are containers, and its kubeadm file does not say so.
        lab.sh("cat $K8S_CLUSTER_KUBEADM_CONFIG")
            .ok()
            .never_says("maxPerCore");
        lab.sh("kubectl -n kube-system get configmap kube-proxy -o yaml")
            .ok()
            .says("maxPerCore: 0");

        assert_eq!(lab.control("mirror-log").matches("/kubelet 200").count(), 1);
        lab.assert_no_tokens();
        let output = lab
            .sh("cat progress ~/.local/state/k8s-cluster/runs/*/*.log")
            .ok();
        let output = output
            .says("This node has joined")
            .never_says("scp failed")
            .never_says("PRIVATE KEY")
            .never_says("LS0tLS1");
        assert!(
            !regex::Regex::new(r"[a-z0-9]{6}\.[a-z0-9]{16}\b")
                .unwrap()
                .is_match(&output.stdout)
        );
        lab.assert_pod_reaches_service("w1", "w10");
    }

    #[test]
    #[ignore = "needs the lab"]
    fn a_second_run_restarts_nothing() {
        let lab = Lab::load(&CLUSTER);
        // As when Calico brings its own copy, or an admin a fixed one.
        lab.root("w1", "echo >>/opt/cni/bin/tuning");
        let before = lab.processes("m1 w1");
        lab.sh("k8s-cluster setup-master m1 --json")
            .ok()
            .outcomes("m1=unchanged");
        lab.sh("k8s-cluster setup-workers --master m1 w1 --json")
            .ok()
            .outcomes("m1=unchanged w1=unchanged");
        // Without the lab's variables, the cluster's own record supplies the settings.
        lab.sh("unset ${!K8S_CLUSTER_@}; k8s-cluster up --master=m1 w1 --json")
            .ok()
            .outcomes("m1=unchanged w1=unchanged");
        assert_eq!(lab.processes("m1 w1"), before);
    }
}

#[test]
#[ignore = "needs the lab"]
fn the_master_sets_up_itself_and_its_workers() {
    let lab = Lab::up("m1 w1");
    lab.sh("scp bin/k8s-cluster m1:").ok();
    setup_master_on_a_terminal(&lab, "n")
        .exits(3)
        .says("Turn this machine (m1) into a Kubernetes master?");
    lab.root("m1", "test ! -e /var/lib/k8s-cluster");
    setup_master_on_a_terminal(&lab, "y")
        .ok()
        .says("run kubeadm init");

    lab.sh(r#"ssh m1 './k8s-cluster setup-workers "m1 w1" --json'"#)
        .ok()
        .outcomes("local=changed w1=changed");
    lab.use_cluster("m1");
    assert_eq!(lab.nodes(), "m1=True w1=True");
    lab.sh("ssh m1 kubectl get node m1 -o jsonpath={.spec.taints}")
        .ok()
        .prints("");
    lab.sh("ssh m1 ./k8s-cluster wait-ready --json")
        .ok()
        .outcomes("m1=ok w1=ok");
}

mod faults {
    use super::*;

    /// What makes a run quick is counted here, not timed.
    #[test]
    #[ignore = "needs the lab"]
    fn up_overlaps_its_work_over_few_connections() {
        let lab = Lab::up("m1 w1");
        let logins = |host: &str| -> u32 {
            let count = lab.root(host, "journalctl -q -u ssh | grep -c 'Accepted publickey'");
            count.parse().unwrap()
        };
        // The master's init cannot begin until the worker has pulled its images.
        lab.shell
        .write_file(
            "hooks.yaml",
            "masters: [m1]\nworkers: [w1]\nhooks:
  after-install: {run: touch /run/prepared, hosts: workers}
  before-join: {run: 'timeout 120 sh -c \"until [ -e /tmp/go ]; do sleep 0.1; done\"', hosts: masters}",
        )
        .unwrap();
        let run = lab.spawn("k8s-cluster up -f hooks.yaml --json --timings");
        lab.root(
            "w1",
            "timeout 120 sh -c 'until [ -e /run/prepared ]; do sleep 0.1; done'",
        );
        lab.root("m1", "touch /tmp/go");
        let result = run.join().unwrap().ok().json();
        assert!(span(&result, "w1", "pull images").1 <= span(&result, "m1", "run kubeadm init").0);
        assert_eq!(logins("w1"), 1);
        // The master has two sessions, and the relay's. scp brings the relay two batches of files, or up to four if
        // the worker asks for its share of them first.
        let on_master = logins("m1");
        assert!((5..=7).contains(&on_master), "{on_master} logins");
        assert!(
            !lab.root("w1", "ctr -n k8s.io images ls -q")
                .contains("kube-apiserver")
        );

        lab.sh("k8s-cluster up --master m1 w1 --timings")
            .ok()
            .says("LONGEST")
            .never_says("wait for Ready")
            .never_says("wait for the network's pods")
            .never_says("wait for CoreDNS");
        assert_eq!((logins("m1"), logins("w1")), (on_master + 1, 2));
        lab.sh("ssh m1 kubectl -n kube-system describe deployment coredns")
            .ok()
            .says("/ready delay=0s timeout=1s period=1s #success=1 #failure=30");
    }
}

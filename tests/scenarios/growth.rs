//! From one master to three and back, and from one endpoint to another.

use crate::support::{CLUSTER, Lab};
use std::time::{Duration, Instant};

const GROW: &str = "k8s-cluster up --master m1,m2,m3";
const BALANCER: &str = "127.0.0.1:7446";
const VIP: &str = "10.77.0.250";

/// m1 and w1, and the fresh hosts m2 and m3. With LAB_EARLIER_BINARY, that release builds the cluster.
fn one_master() -> Lab {
    let Ok(earlier) = std::env::var("LAB_EARLIER_BINARY") else {
        let lab = Lab::load(&CLUSTER);
        lab.control("up m2 m3");
        return lab;
    };
    let lab = Lab::up("m1 w1 m2 m3");
    super::earlier_release::build_with(&lab, &earlier);
    lab
}

fn three_masters() -> Lab {
    let lab = one_master();
    lab.sh(&format!("{GROW} w1")).ok();
    lab
}

fn web_containers(lab: &Lab) -> String {
    let columns =
        ":.status.containerStatuses[0].containerID,:.status.containerStatuses[0].restartCount";
    lab.sh(&format!(
        "kubectl get pods -l app=web -o custom-columns={columns}"
    ))
    .ok()
    .stdout
}

/// That the kubelets of these workers, this master's admin, kube-proxy and new nodes all use this server.
#[track_caller]
fn assert_all_use(lab: &Lab, master: &str, workers: &str, server: &str) {
    lab.sh(&format!(
        "{{
          for host in {workers}; do ssh $host sudo cat /etc/kubernetes/kubelet.conf; done
          ssh {master} 'sudo cat /etc/kubernetes/admin.conf; cat .kube/config | grep -v work.test'
          ssh {master} 'kubectl -n kube-system get configmap kube-proxy -o yaml; kubectl -n kube-public get configmap cluster-info -o yaml'
        }} | grep -oP 'server: https://\\K\\S+' | sort -u"
    ))
    .ok()
    .prints(server);
}

/// Cuts m1's power. The worker must stay Ready and start a pod, and then m1 is removed.
#[track_caller]
fn lose_the_first_master(lab: &Lab) {
    let ready_since = r#"kubectl get node w1 -o jsonpath='{.status.conditions[?(@.type=="Ready")].lastTransitionTime}'"#;
    let before = lab.sh(ready_since).ok().stdout;
    lab.control("stop m1");
    let cut = Instant::now();
    lab.eventually(&format!("kubectl --request-timeout 3s run after --image {} --port 80 -- httpd -f || kubectl get pod after", Lab::IMAGE));
    lab.eventually("kubectl wait pod after --for condition=Ready --timeout 5s");
    println!("a new pod ran {:?} after the cut", cut.elapsed());
    assert!(cut.elapsed() < Duration::from_secs(60));
    // The worker's kube-proxy learns of a new Service too.
    lab.sh("kubectl expose pod after --cluster-ip 10.96.0.81")
        .ok();
    lab.eventually("ssh w1 curl -m 2 10.96.0.81");
    // Kubernetes gives up on a worker that was cut off no later than on the master itself.
    lab.eventually("kubectl wait node m1 --for condition=Ready=Unknown --timeout 5s");
    lab.sh("k8s-cluster remove-node --master m1,m2,m3 --yes node/m1")
        .ok();
    lab.sh(ready_since).ok().prints(&before);
    assert_eq!(lab.nodes(), "m2=True m3=True w1=True");
    assert_eq!(lab.etcd("--master m2"), "m2=true m3=true");
}

#[test]
#[ignore = "needs the lab"]
fn one_master_grows_to_three_and_outlives_the_first() {
    let lab = one_master();
    lab.root("w1", "! command -v haproxy");
    lab.start_web_server();
    let containers = web_containers(&lab);
    lab.sh(&format!("{GROW} w1")).ok();
    assert_eq!(web_containers(&lab), containers);
    assert_all_use(&lab, "m1", "w1", BALANCER);
    lab.sh(&format!("{GROW} w1 --json"))
        .ok()
        .outcomes("m1=unchanged m2=unchanged m3=unchanged w1=unchanged");

    if lab.shell.path_exists("earlier") {
        lab.sh("./earlier up --master m1 w1")
            .exits(3)
            .says("has format \"2\"");
        lab.sh("k8s-cluster token --master m1 | ./earlier join --token-file - w1")
            .exits(2)
            .says("k8s-cluster-join-1");
        lab.sh("ssh-keygen -q -N '' -f key; k8s-cluster backup --master m1 --encrypt-to key.pub -o lab.backup").ok();
        lab.sh("./earlier restore --master m1 --yes lab.backup")
            .exits(3)
            .says("has format 2");
    }

    lab.sh("k8s-cluster kubeconfig --master m2 --output ~/.kube/config")
        .ok()
        .says("leads to m2 alone");
    lose_the_first_master(&lab);
    lab.eventually(&format!(
        "! ssh w1 grep {}: /etc/k8s-cluster/balancer.cfg",
        lab.address("m1")
    ));
}

mod faults {
    use super::*;
    use crate::support::{Fault, strike};

    /// Each run is killed one step further on than the one before it.
    #[test]
    #[ignore = "needs the lab"]
    fn a_growth_is_killed_at_each_step() {
        let lab = one_master();
        lab.start_web_server();
        let containers = web_containers(&lab);
        for (host, step, milliseconds) in [
            ("m1", "let nodes list each other", 50),
            ("w1", "install haproxy", 2000),
            ("w1", "start its balancer", 300),
            ("m1", "add 127.0.0.1 to its certificate", 300),
            ("m1", "update the cluster's record", 1000),
            ("m1", "point new nodes", 1000),
            ("m1", "store the new endpoint", 1000),
            ("m1", "follow the endpoint", 100),
            ("w1", "follow the endpoint", 500),
            ("m1", "point kube-proxy", 1000),
            ("m1", "restart kube-proxy", 50),
            ("m2", "install haproxy", 2000),
            ("m2", "start its balancer", 300),
            ("m2", "configure containerd", 300),
            ("m2", "pull images", 1000),
            ("m2", "run kubeadm join", 1000),
            ("m2", "run kubeadm join", 6000),
            ("m3", "run kubeadm join", 4000),
            ("m3", "add the cluster to", 50),
            ("w1", "route to the other nodes", 50),
        ] {
            println!("a kill {milliseconds} ms into {host}: {step}");
            let delay = Duration::from_millis(milliseconds);
            strike(
                &lab,
                host,
                "up --master m1,m2,m3 w1",
                step,
                delay,
                Fault::Kill,
            );
        }
        lab.sh(&format!("{GROW} w1")).ok();
        assert_eq!(web_containers(&lab), containers);
        assert_eq!(lab.etcd("--master m3"), "m1=true m2=true m3=true");
        assert_all_use(&lab, "m1", "w1", BALANCER);
    }

    #[test]
    #[ignore = "needs the lab"]
    fn a_vip_that_is_added_later_outlives_the_first_master() {
        let lab = three_masters();
        lab.start_web_server();
        let containers = web_containers(&lab);
        lab.sh(&format!(
            "k8s-cluster up --master m1 --vip {}",
            lab.address("w1")
        ))
        .exits(3)
        .says("is in use already");
        lab.sh(&format!("k8s-cluster up --master m1 --vip {VIP}"))
            .ok();
        assert_eq!(web_containers(&lab), containers);
        assert_all_use(&lab, "m3", "w1", &format!("{VIP}:6443"));
        lab.root(
            "w1",
            "! pgrep haproxy && [[ ! -e /etc/k8s-cluster/peers.sh ]]",
        );
        lab.use_cluster("m2");
        lose_the_first_master(&lab);
    }

    #[test]
    #[ignore = "needs the lab"]
    fn a_vip_is_changed_and_taken_away_and_one_master_is_left() {
        let lab = one_master();
        lab.start_web_server();
        let containers = web_containers(&lab);
        lab.sh(&format!("{GROW} w1 --vip {VIP}")).ok();
        lab.sh(&format!("{GROW} w1 --vip 10.77.0.249")).ok();
        assert_all_use(&lab, "m2", "w1", "10.77.0.249:6443");
        let addresses = "for host in m1 m2 m3; do ssh $host ip -o address; done | grep -o '10.77.0.2[45][0-9]/' || true";
        lab.sh(addresses).prints("10.77.0.249/");
        lab.sh(&format!("{GROW} w1 --vip none")).ok();
        assert_all_use(&lab, "m2", "w1", BALANCER);
        lab.sh(addresses).prints("");

        lab.sh("k8s-cluster remove-node --master m1 --yes m2 m3")
            .ok();
        lab.root("m2", "! pgrep haproxy");
        lab.sh("k8s-cluster up --master m1 w1 --endpoint none").ok();
        assert_all_use(&lab, "m1", "w1", &format!("{}:6443", lab.address("m1")));
        lab.root(
            "m1",
            "! pgrep haproxy && [[ ! -e /etc/k8s-cluster/peers.sh ]]",
        );
        assert_eq!(web_containers(&lab), containers);
    }

    #[test]
    #[ignore = "needs the lab"]
    fn workers_that_are_out_of_reach_keep_working_and_follow_later() {
        let lab = one_master();
        lab.control("up w2 w3");
        lab.sh("k8s-cluster token --master m1 >old; k8s-cluster join --token-file old w2; k8s-cluster up --master m1 w1").ok();
        lab.sh("scp bin/k8s-cluster w2:").ok();
        // The bridge's routes would need ssh to w2.
        lab.control("stop w1 w2");
        lab.sh(GROW)
            .ok()
            .says("the node w1 still uses the former endpoint")
            .says("kube-proxy uses");
        lab.control("start w1 w2");
        lab.eventually("kubectl wait nodes --all --for condition=Ready --timeout 5s");
        lab.sh("kubectl create service clusterip probe --tcp 80 --clusterip 10.96.0.81")
            .ok();
        lab.eventually("ssh w1 sudo iptables-save | grep 10.96.0.81");
        lab.sh("k8s-cluster remove-node --master m2 --yes m1")
            .exits(3)
            .says("some node still needs m1");
        lab.sh("k8s-cluster join --token-file old w3")
            .exits(1)
            .says("does not have the cluster's present endpoint");

        lab.sh(
            "k8s-cluster token --master m2 >new; scp new w2:; k8s-cluster join --token-file new w3",
        )
        .ok();
        lab.root(
            "w2",
            "set -a; . /etc/environment; cd /home/ubuntu; ./k8s-cluster join --token-file new",
        );
        lab.sh("k8s-cluster join --token-file old w2")
            .ok()
            .says("the node keeps its own");
        lab.sh("k8s-cluster up --master m1")
            .ok()
            .never_says("former endpoint");
        assert_all_use(&lab, "m1", "w1 w2 w3", BALANCER);
        lab.sh("k8s-cluster status --master m1").ok();
    }

    #[test]
    #[ignore = "needs the lab"]
    fn a_new_cluster_with_firewalls_follows_a_master_that_moves_and_is_restored() {
        let lab = Lab::up("m1 m2 m3 w1");
        lab.enable_ufw("m1");
        lab.enable_ufw("m3");
        lab.sh(&format!("{GROW} w1")).ok();
        lab.use_cluster("m1");
        lab.sh("kubectl create configmap kept; k8s-cluster backup --master m1 -o lab.backup")
            .ok();
        lab.control("move m2 10.77.0.112");
        lab.sh(&format!("{GROW} w1"))
            .exits(3)
            .says("up --readdress");
        lab.sh(&format!("{GROW} w1 --readdress")).ok();
        assert_eq!(lab.etcd("--master m2"), "m1=true m2=true m3=true");
        lab.root("w1", "grep 10.77.0.112: /etc/k8s-cluster/balancer.cfg");

        // No master is left at an address that the worker knows.
        lab.control("stop m1 m2 m3");
        lab.control("up m4");
        lab.sh("k8s-cluster restore --master m4 --yes lab.backup")
            .ok();
        lab.use_cluster("m4");
        assert_eq!(lab.nodes(), "m4=True w1=True");
        lab.sh("kubectl get configmap kept").ok();
    }

    #[test]
    #[ignore = "needs the lab"]
    fn three_masters_are_upgraded_with_workers_two_at_a_time() {
        let lab = Lab::up("m1 m2 m3 w1 w2 w3");
        lab.serve_also("1.33.4", "m1");
        lab.sh(&format!("{GROW} w1 w2 w3 --kubernetes-version 1.33.4"))
            .ok();
        lab.use_cluster("m1");
        lab.start_web_server();
        lab.start_client();
        lab.sh("k8s-cluster upgrade --master m1 --to 1.34 --max-unavailable 2")
            .ok();
        lab.assert_every_request_was_answered();
        lab.sh("kubectl get nodes --no-headers | awk '{print $2, $5}' | uniq")
            .prints("Ready v1.34.3");
        assert_eq!(lab.etcd("--master m3"), "m1=true m2=true m3=true");
        assert_all_use(&lab, "m3", "w1 w2 w3", BALANCER);
    }
}

//! One cluster's life, driven from another machine.

use crate::support::Lab;

const OWN_KUBECONFIG: &str =
    "{apiVersion: v1, kind: Config, clusters: [{name: work, cluster: {server: 'https://work.test'}}]}";
const PODMAN_FILE: &str = "/etc/cni/net.d/87-podman-bridge.conflist";
const PODMAN_NETWORK: &str = r#"{"cniVersion": "0.4.0", "name": "podman", "plugins": [{"type": "bridge",
    "bridge": "cni-podman0", "isDefaultGateway": true, "ipam": {"type": "host-local", "subnet": "10.88.0.0/16"}}]}"#;

#[test]
#[ignore = "needs the lab"]
fn a_cluster_is_built_grown_reset_and_rebuilt() {
    let lab = Lab::up("m1 w1 w10 w2 w3");
    lab.sh(&format!("ssh m1 'mkdir .kube; cat >.kube/config' <<<\"{OWN_KUBECONFIG}\"")).ok();
    // As on a stock Ubuntu. CoreDNS would get an address that no other node can reach.
    lab.root("m1", &format!("install -D /dev/stdin {PODMAN_FILE} <<<'{PODMAN_NETWORK}'"));
    two_commands_build_it(&lab);
    a_pod_reaches_a_service_on_another_worker(&lab, "w1", "w10");
    a_second_run_restarts_nothing(&lab);
    one_failed_join_stops_no_other(&lab);
    a_timeout_names_exactly_the_node_that_is_not_ready(&lab);
    a_rebooted_worker_comes_back_with_its_routes(&lab);
    reset_hosts_form_a_new_cluster(&lab);
}

fn two_commands_build_it(lab: &Lab) {
    lab.sh("k8s-cluster setup-workers --master m1 w1").exits(3).says("not a master");
    // With no patch named, the mirror's stable-1.34.txt decides.
    lab.sh("k8s-cluster setup-master m1 --kubernetes-version 1.34").ok().says("setup-workers --master m1");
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
    lab.sh("k8s-cluster status --master m1").ok().says("v1.34.3").says("coredns-");

    assert_eq!(lab.control("mirror-log").matches("/kubelet 200").count(), 1);
    lab.assert_no_tokens();
    let output = lab.sh("cat progress ~/.local/state/k8s-cluster/runs/*/*.log").ok();
    let output = output
        .says("This node has joined")
        .never_says("scp failed")
        .never_says("PRIVATE KEY")
        .never_says("LS0tLS1");
    assert!(!regex::Regex::new(r"[a-z0-9]{6}\.[a-z0-9]{16}\b").unwrap().is_match(&output.stdout));
}

fn a_pod_reaches_a_service_on_another_worker(lab: &Lab, client: &str, server: &str) {
    let run = |name: &str, node: &str| {
        format!(
            r#"kubectl run {name} --image {} --overrides '{{"spec": {{"nodeName": "{node}"}}}}'"#,
            Lab::IMAGE
        )
    };
    let (web, probe) = (format!("web-{client}"), format!("client-{client}"));
    lab.eventually("kubectl get serviceaccount default");
    lab.sh(&format!(
        "{} --port 80 --expose -- sh -c 'mkdir /www; echo hello >/www/index.html; httpd -f -h /www'",
        run(&web, server)
    ))
    .ok();
    lab.sh(&format!("{} -- sleep 3600", run(&probe, client))).ok();
    lab.eventually(&format!(
        "kubectl exec {probe} -- timeout 3 wget -qO- http://{web}.default.svc.cluster.local"
    ))
    .prints("hello");
}

fn a_second_run_restarts_nothing(lab: &Lab) {
    // As when Calico brings its own copy, or an admin a mended one.
    lab.root("w1", "echo >>/opt/cni/bin/tuning");
    let before = lab.processes("m1 w1 w10");
    lab.sh("k8s-cluster setup-master m1 --json").ok().outcomes("m1=unchanged");
    lab.sh("k8s-cluster setup-workers --master m1 w1,w10 --json")
        .ok()
        .outcomes("m1=unchanged w1=unchanged w10=unchanged");
    // Without the lab's variables, the cluster's own record supplies the settings.
    lab.sh("unset ${!K8S_CLUSTER_@}; k8s-cluster up --master=m1 w1 w10 --json")
        .ok()
        .outcomes("m1=unchanged w1=unchanged w10=unchanged");
    assert_eq!(lab.processes("m1 w1 w10"), before);
}

fn one_failed_join_stops_no_other(lab: &Lab) {
    lab.root("w2", "mkdir -p /usr/local/sbin; printf '#!/bin/sh\necho staged fault; exit 1\n' >/usr/local/sbin/kubeadm; chmod +x /usr/local/sbin/kubeadm");
    lab.sh("unset ${!K8S_CLUSTER_@}; k8s-cluster setup-workers --master m1 w2 w3 --kubernetes-version 1.36 --json")
        .exits(1)
        .outcomes("m1=changed w2=failed w3=changed w1=changed w10=changed")
        .blames("w2", &["kubeadm join", "staged fault"])
        .says("workers get the cluster's version");
    assert_eq!(lab.nodes(), "m1=True w1=True w10=True w3=True");
    lab.assert_no_tokens();
    // w1 was not named in that run, and still needs a route to the newcomer.
    a_pod_reaches_a_service_on_another_worker(lab, "w3", "w1");

    lab.root("w2", "rm /usr/local/sbin/kubeadm");
    lab.sh("k8s-cluster setup-workers --master m1 w2 --parallel 1").ok().never_says("install ");
    assert_eq!(lab.nodes(), "m1=True w1=True w10=True w2=True w3=True");
}

fn a_timeout_names_exactly_the_node_that_is_not_ready(lab: &Lab) {
    lab.root("w1", "systemctl stop kubelet");
    assert!(lab.nodes().contains("w1=True"), "the Node has not noticed yet");
    lab.sh("k8s-cluster wait-ready --master m1 w1 w10 --timeout 2s --json")
        .exits(4)
        .outcomes("w1=timed-out w10=ok")
        .blames("w1", &["the kubelet is stopped"]);
}

fn a_rebooted_worker_comes_back_with_its_routes(lab: &Lab) {
    let routes = lab.root("w1", "ip route show proto 133");
    assert_eq!(routes.lines().count(), 4);
    lab.control("stop w1");
    lab.control("start w1");
    lab.sh("k8s-cluster wait-ready --master m1 w1").ok();
    assert_eq!(
        lab.root("w1", "systemctl is-system-running --wait >/dev/null || true; ip route show proto 133"),
        routes
    );
    assert_eq!(lab.root("w1", "cat /proc/sys/net/ipv4/ip_forward"), "1");
}

fn reset_hosts_form_a_new_cluster(lab: &Lab) {
    lab.sh("k8s-cluster reset --yes --master m1 w3 --json").ok().outcomes("w3=changed");
    assert!(!lab.nodes().contains("w3"));
    lab.sh("k8s-cluster reset --yes m1 w1 w10 w2 w3 --json")
        .ok()
        .outcomes("m1=changed w1=changed w10=changed w2=changed w3=unchanged");
    lab.sh("ssh m1 kubectl config get-clusters").ok().prints("NAME\nwork");
    assert_eq!(lab.root("m1", "ls /etc/cni/net.d/*"), PODMAN_FILE);
    for host in ["m1", "w1"] {
        let leftovers = "ctr -n k8s.io containers ls -q; ip -br link | grep -v -e eth0 -e '^lo' | grep -e cni -e veth; \
                         ip route | grep 10.244; iptables-save | grep -e KUBE -e K8S; find /var/lib/cni/networks -type f; true";
        assert_eq!(lab.root(host, &format!("set +e; {leftovers}")), "");
    }

    // Only w1 has a program that is not the release's.
    let rebuilt = lab.sh("k8s-cluster up --master m1 w1 w10 --pod-cidr 10.200.0.0/16").ok();
    assert_eq!(rebuilt.says("w1: install cni-plugins\n").stderr.matches(": install ").count(), 1);
    lab.use_cluster("m1");
    assert_eq!(lab.nodes(), "m1=True w1=True w10=True");
    lab.sh("ssh m1 kubectl get pods -n kube-system -l k8s-app=kube-dns -o wide").ok().says(" 10.200.");
    a_pod_reaches_a_service_on_another_worker(lab, "w10", "w1");
}

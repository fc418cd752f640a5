//! The working test, with real packets. `breakage.rs` tries it on many more faults.

use crate::support::{CLUSTER, Lab};

const UP: &str = "k8s-cluster up --master m1 w1";

#[track_caller]
fn assert_nothing_is_left(lab: &Lab) {
    lab.eventually("[[ $(kubectl get namespaces) != *verify* ]]");
    lab.eventually("ssh w1 '! pidof systemd-socket-activate'");
}

#[test]
#[ignore = "needs the lab"]
fn a_path_that_drops_large_packets_is_named_and_a_kill_leaves_nothing() {
    let lab = Lab::load(&CLUSTER);
    for host in ["m1", "w1"] {
        lab.send_single_packets(host);
    }
    // Only the pods' packets: a kubelet that loses large packets too may never get to start the test pod.
    let rule = "FORWARD -m length --length 1400:65535 -j DROP";
    lab.root("w1", &format!("iptables -w -I {rule}"));
    lab.sh(&format!("{UP} --json")).exits(1).blames(
        "w1",
        &[
            "a pod on w1 cannot reach the pod on m1",
            "small packets pass, but none over about 1",
        ],
    );
    lab.kill_at("up --master m1 w1", "w1: working test", 1);
    assert_nothing_is_left(&lab);

    lab.root("w1", &format!("iptables -w -D {rule}"));
    lab.sh(
        "kubectl label namespace default kube-public pod-security.kubernetes.io/enforce=restricted
        kubectl create quota none --hard pods=0,services=0",
    )
    .ok();
    lab.sh(&format!("{UP} --json"))
        .ok()
        .says("pods, Services and DNS work")
        .outcomes("m1=unchanged w1=unchanged");
    lab.sh("kubectl get pods --all-namespaces")
        .ok()
        .never_says("verify");
}

mod faults {
    use super::*;

    #[test]
    #[ignore = "needs the lab"]
    fn kube_proxys_lost_rules_and_its_lost_daemon_set_are_put_back() {
        let lab = Lab::load(&CLUSTER);
        lab.root("w1", "iptables -t nat -F POSTROUTING");
        lab.sh(UP)
            .ok()
            .says("repaired: a pod on w1 cannot reach itself through a Service");
        lab.root(
            "w1",
            "iptables -t nat -S POSTROUTING | grep KUBE-POSTROUTING",
        );

        lab.sh("kubectl -n kube-system delete daemonset kube-proxy")
            .ok();
        for command in ["status", "wait-ready"] {
            lab.sh(&format!("k8s-cluster {command} --master m1"))
                .exits(1)
                .says("the DaemonSet kube-system/kube-proxy is gone");
        }
        lab.sh(UP).ok();
        lab.verify();
    }

    /// How long CoreDNS takes to come back to the API server is random, so a rule keeps it away for a known time.
    #[test]
    #[ignore = "needs the lab"]
    fn coredns_gets_time_to_catch_up_after_an_outage_before_the_run() {
        let lab = Lab::load(&CLUSTER);
        let addresses = "kubectl -n kube-system get pods -l k8s-app=kube-dns -o jsonpath='{.items[*].status.podIP}'";
        let addresses = lab.sh(addresses).ok().stdout.trim().replace(' ', ",");
        let rule = format!("INPUT -s {addresses} -p tcp --dport 6443 -j DROP");
        lab.root("m1", &format!("iptables -w -I {rule}"));
        lab.root("m1", "kill -9 $(pidof kube-apiserver)");
        lab.eventually("kubectl get --raw /readyz");
        lab.sh(&format!(
            "k8s-cluster setup-master m1 2>log &
            timeout 200 sh -c 'until grep -q \"m1: working test\" log; do sleep 1; done'
            sleep 25
            ssh m1 sudo iptables -w -D {rule}
            wait $! || {{ cat log; exit 1; }}
            cat log"
        ))
        .ok()
        .says("pods, Services and DNS work")
        .never_says("repaired");
    }

    #[test]
    #[ignore = "needs the lab"]
    fn a_webhook_whose_service_is_gone_is_named_by_every_command() {
        let lab = Lab::load(&CLUSTER);
        lab.control("up w2");
        lab.write(
            "webhook.yaml",
            "---\n{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: gone},
            webhooks: [{name: gone.lab.test, sideEffects: None, admissionReviewVersions: [v1],
              clientConfig: {service: {namespace: default, name: gone}},
              rules: [{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [pods]}]}]}",
        );
        lab.sh("kubectl create -f webhook.yaml").ok();
        lab.eventually("! kubectl run any --image any --dry-run=server");
        for command in [
            "status",
            "wait-ready",
            "verify",
            "up w1",
            "setup-workers w2",
        ] {
            lab.sh(&format!("k8s-cluster {command} --master m1"))
                .exits(1)
                .says("the webhook gone.lab.test does not answer");
        }
    }

    #[test]
    #[ignore = "needs the lab"]
    fn a_policy_that_forbids_the_test_pods_leaves_the_hosts_links() {
        let lab = Lab::healthy_cluster();
        lab.write(
            "policy.yaml",
            "---\n{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: team},
            spec: {validations: [{expression: \"'team' in object.metadata.labels\"}], matchConstraints: {resourceRules:
              [{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [pods]}]}}}\n---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: team},
            spec: {policyName: team, validationActions: [Deny]}}",
        );
        lab.sh("kubectl create -f policy.yaml").ok();
        lab.eventually("! kubectl run any --image any --dry-run=server");
        for command in [UP, "k8s-cluster status --master m1"] {
            lab.sh(command)
                .exits(1)
                .says("a policy denies even kube-proxy's");
        }
        lab.sh("sed -i \"s/'team' in/request.namespace == 'kube-system' || 'team' in/\" policy.yaml; kubectl apply -f policy.yaml")
            .ok();
        lab.eventually("kubectl -n kube-system run any --image any --dry-run=server");
        lab.sh(UP).ok().says("only the hosts' links are tested");
        lab.root("w1", "iptables -I OUTPUT -d 10.244.0.0/16 -j DROP; iptables -I OUTPUT -d 10.96.0.0/12 -j DROP");
        lab.sh("k8s-cluster status --master m1")
            .exits(1)
            .says("the host w1");
        assert_nothing_is_left(&lab);
    }
}

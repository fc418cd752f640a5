//! Workers that join with a join string alone, and leave again.

use crate::support::Lab;

#[test]
#[ignore = "needs the lab"]
fn workers_join_with_no_access_to_the_master() {
    let lab = Lab::up("m1 w1 w2 m2");
    lab.sh("k8s-cluster setup-master m1 & k8s-cluster setup-master m2; wait $!").ok();
    lab.use_cluster("m1");
    lab.sh("k8s-cluster token --master m1 --dry-run").ok().never_says("token=");
    lab.assert_no_tokens();
    lab.sh("for name in good deleted; do k8s-cluster token --master m1 >$name; done; k8s-cluster token --master m2 >other
            k8s-cluster token --master m1 --ttl 1s >expired; sleep 2
            kubectl -n kube-system delete secret bootstrap-token-$(grep -oP 'token=\\K\\w+' deleted)")
        .ok();
    let kubeadms_hash =
        lab.root("m1", "kubeadm token create --print-join-command | grep -o 'sha256:[0-9a-f]*'");
    lab.sh("cat good").says(&format!(",ca={kubeadms_hash},version=1.34.3,"));

    lab.root("m1", "systemctl stop ssh");
    bad_strings_fail_with_their_reason(&lab);
    let completion = format!("k8s-cluster setup-workers --master {} w1", lab.address("m1"));
    lab.sh("printf 'version: 1\\nworkers: [w1]\\n' >workers.yaml; k8s-cluster join -f workers.yaml --token-file - -v --json <good")
        .ok()
        .outcomes("w1=changed")
        .says(&completion)
        .never_says(&lab.sh("grep -oP 'token=\\w+\\.\\K\\w+' good").ok().stdout);
    // As from cloud-init: as root on the new machine itself, with the string in the environment.
    lab.sh("scp bin/k8s-cluster good w2:").ok();
    lab.root("w2", "set -a; . /etc/environment; cd /home/ubuntu; K8S_CLUSTER_TOKEN=$(<good) ./k8s-cluster join; test ! -e /etc/kubernetes/admin.conf");
    assert_eq!(lab.nodes(), "m1=True w1=True w2=True");
    lab.sh("k8s-cluster join --token-file expired w1 --json").ok().outcomes("w1=unchanged");
    lab.sh("k8s-cluster join --token-file other w1").exits(3).says("worker of another cluster");

    lab.root("m1", "systemctl start ssh");
    lab.sh(&format!("{completion} && k8s-cluster verify --master m1")).ok();
    workers_leave(&lab);
    a_cluster_of_plain_kubeadm_gets_a_worker(&lab);
}

fn bad_strings_fail_with_their_reason(lab: &Lab) {
    lab.sh("k8s-cluster join --token-file expired w1").exits(3).says("the token expired at");
    lab.sh("k8s-cluster join --token-file good w1 --dry-run --json").ok().outcomes("w1=planned");
    lab.root("w1", "test ! -e /var/lib/k8s-cluster");
    lab.sh("k8s-cluster join --token-file deleted w1").exits(1).says("it has expired, or was deleted");
    lab.sh(&format!(
        "sed 's/{}/{}/' good | k8s-cluster join --token-file - w1",
        lab.address("m1"),
        lab.address("m2")
    ))
    .exits(1)
    .says("belongs to another cluster");
}

fn workers_leave(lab: &Lab) {
    lab.sh("k8s-cluster reset --yes w2").ok().says("k8s-cluster remove-node --master MASTER w2");
    lab.sh("k8s-cluster remove-node --yes --master m1 w2").ok();
    lab.sh("k8s-cluster remove-node --yes --master m1 m1").exits(3).says("would have no master");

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
    lab.sh("kubectl get node w1 -o jsonpath={.spec.unschedulable}").ok().prints("");
    lab.sh("kubectl delete poddisruptionbudget stubborn; k8s-cluster remove-node --yes --master m1 w1").ok();
    assert_eq!(lab.nodes(), "m1=True");
    lab.root("w1", "test ! -e /etc/kubernetes/kubelet.conf");
}

fn a_cluster_of_plain_kubeadm_gets_a_worker(lab: &Lab) {
    lab.sh("k8s-cluster reset --yes m1").ok();
    lab.root(
        "m1",
        ". /etc/environment
        sed \"/^kind: ClusterConfiguration/a kubernetesVersion: $K8S_CLUSTER_KUBERNETES_VERSION\" $K8S_CLUSTER_KUBEADM_CONFIG >/root/init.yaml
        kubeadm init --config /root/init.yaml >/dev/null",
    );
    let services = || lab.root("m1", "systemctl show containerd kubelet -p InvocationID");
    let before = services();
    lab.sh("K8S_CLUSTER_CNI= k8s-cluster up --master m1 w1").ok();
    assert_eq!(services(), before);
    lab.sh("k8s-cluster status --master m1 --json")
        .exits(1)
        .says("node w1: ")
        .says("cni plugin not initialized");
}

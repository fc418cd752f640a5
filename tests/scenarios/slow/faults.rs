//! Staged faults. Each message must name its cause, and exit 1 shows that no wait ran to its deadline.

use crate::support::Lab;

/// The lab's own kubeadm configuration with one more document, as the file `name`.
fn kubeadm_config(lab: &Lab, name: &str, document: &str) {
    lab.sh(&format!("{{ cat $K8S_CLUSTER_KUBEADM_CONFIG; echo ---; echo '{document}'; }} >{name}")).ok();
}

#[test]
#[ignore = "needs the lab"]
fn a_master_that_cannot_come_up_says_why_and_is_then_finished() {
    let lab = Lab::up("m1");
    lab.sh("openssl req -x509 -newkey rsa:2048 -noenc -subj /CN=mine -addext keyUsage=keyCertSign,digitalSignature -keyout ca.key -out ca.crt
        scp ca.key ca.crt m1:").ok();
    lab.root("m1", "install -D -m 600 -t /etc/kubernetes/pki ~ubuntu/ca.*; mkdir /var/lib/kubelet; echo '{}' >/var/lib/kubelet/config.json");
    let own_files = || lab.root("m1", "cat /etc/kubernetes/pki/ca.crt /var/lib/kubelet/config.json");
    let before = own_files();
    let setup = |flags: &str| lab.sh(&format!("k8s-cluster setup-master m1 --timeout 10m {flags}"));
    setup("--runc-version 9.9.9")
        .exits(1)
        .says("cannot download")
        .says("404")
        .says("check that this version exists");
    setup("--registry-mirror http://10.77.0.1:9").exits(1).says("the registry cannot be reached");
    setup("--registry-mirror http://images.lab.test --proxy http://10.77.0.1:9")
        .exits(1)
        .says("the proxy does not answer");

    kubeadm_config(&lab, "tag.yaml", "{kind: ClusterConfiguration, dns: {imageTag: v0.0.1}}");
    setup("--proxy none --kubeadm-config tag.yaml")
        .exits(1)
        .says("cannot pull the image registry.k8s.io/coredns/coredns:v0.0.1");
    kubeadm_config(&lab, "kubelet.yaml", "{kind: KubeletConfiguration, maxPods: -1}");
    setup("--kubeadm-config kubelet.yaml").exits(1).says("the kubelet keeps crashing").says("maxPods");
    kubeadm_config(
        &lab,
        "api.yaml",
        "{kind: ClusterConfiguration, apiServer: {extraArgs: [{name: no-such-flag, value: x}]}}",
    );
    setup("--kubeadm-config api.yaml")
        .exits(1)
        .says("kube-apiserver keeps crashing")
        .says("unknown flag: --no-such-flag");

    let network = Lab::fixture("pod-network.yaml");
    lab.sh(&format!(
        "sed 's/^ *until wget/              echo cannot find my config; exit 7\\n&/' {network} >crashing.yaml"
    ))
    .ok();
    setup("--cni crashing.yaml").exits(1).says("keeps crashing").says("log: cannot find my config");
    setup(&format!("--cni {network}")).ok();
    assert_eq!(own_files(), before);
    a_finished_master_is_never_wiped(&lab);
}

fn a_finished_master_is_never_wiped(lab: &Lab) {
    lab.sh("ssh m1 kubectl create configmap precious").ok();
    // The flag of some earlier attempt must not count against this cluster.
    lab.root("m1", "echo another CA >/var/lib/k8s-cluster/initialising");
    lab.root("m1", "systemctl stop kubelet; kill -9 $(pidof kube-apiserver)");
    for command in ["setup-master m1 --force", "up --master m1 --force"] {
        lab.sh(&format!("K8S_CLUSTER_CNI= k8s-cluster {command}"))
            .exits(1)
            .says("the API server is down, and the kubelet is stopped");
    }
    lab.sh("k8s-cluster diagnose --master m1 -o down.tar.gz; tar -xzOf down.tar.gz diagnosis/cluster/unreachable.txt").ok().says("kubelet is stopped");
    lab.root("m1", "systemctl start kubelet");
    lab.sh("K8S_CLUSTER_CNI= k8s-cluster setup-master m1; ssh m1 kubectl get configmap precious").ok();
}

#[test]
#[ignore = "needs the lab"]
fn each_broken_worker_says_why() {
    let lab = Lab::up("m1 w1 walled toml flag full frozen taken");
    lab.root("walled", "iptables -A OUTPUT -p tcp --dport 6443 -j DROP");
    lab.root("toml", "mkdir -p /etc/containerd/conf.d; echo '[broken' >/etc/containerd/conf.d/mine.toml");
    lab.root("flag", "echo KUBELET_EXTRA_ARGS=--no-such-flag >/etc/default/kubelet");
    lab.root("full", "mount -t tmpfs -o size=1m tmpfs /usr/local/bin");
    lab.root("frozen", "mount -t tmpfs -o ro tmpfs /opt");
    lab.daemon("taken", "squatter", "exec /usr/sbin/sshd -D -p 10250");
    lab.sh("k8s-cluster up --master m1 w1 walled toml flag full frozen taken --skip-check ports --timeout 10m --json")
        .exits(1)
        .outcomes("m1=changed w1=changed walled=failed toml=failed flag=failed full=failed frozen=failed taken=failed")
        .blames("walled", &["cannot reach the API server", "port 6443"])
        .blames("toml", &["containerd's configuration is wrong", "/etc/containerd/conf.d"])
        .blames("flag", &["the kubelet keeps crashing", "unknown flag: --no-such-flag"])
        .blames("full", &["the disk is full"])
        .blames("frozen", &["a file system is read-only", "/opt"])
        .blames("taken", &["a port that it needs is taken", "10250"]);
    lab.control("stop walled toml flag full frozen taken");
    lab.use_cluster("m1");
    lab.assert_no_tokens();

    verify_names_the_broken_link(&lab);
    diagnose_has_the_evidence_and_no_secret(&lab);
    a_wiped_worker_is_rejoined_although_its_node_says_ready(&lab);

    lab.root("w1", "systemctl stop containerd");
    lab.eventually("! kubectl wait --for=condition=Ready node/w1 --timeout 0");
    lab.sh("k8s-cluster wait-ready --master m1 w1 --timeout 1s").exits(4).says("containerd is not running");
    lab.sh("k8s-cluster status --master m1").exits(1).says("node w1: ").says("NotReady");
    lab.sh("k8s-cluster setup-workers --master m1 w1").ok();
    lab.control("stop w1");
    lab.eventually("! kubectl wait --for=condition=Ready node/w1 --timeout 0");
    lab.sh("k8s-cluster wait-ready --master m1 w1 --timeout 1s")
        .exits(4)
        .says("the kubelet has stopped reporting");
}

fn verify_names_the_broken_link(lab: &Lab) {
    let verify = || lab.sh("k8s-cluster verify --master m1 --json");
    verify().ok().outcomes("m1=ok w1=ok");
    lab.sh("k8s-cluster verify --master m1 --image registry.k8s.io/absent:1")
        .exits(1)
        .says("no pod starts on w1")
        .says("absent:1");

    lab.root("w1", "iptables -I INPUT -p tcp --dport 10250 -j REJECT --reject-with tcp-reset");
    verify().exits(1).outcomes("m1=ok w1=failed").blames("w1", &["kubectl logs does not work", "10250"]);
    lab.root(
        "w1",
        "iptables -D INPUT -p tcp --dport 10250 -j REJECT --reject-with tcp-reset; ip route flush proto 133",
    );
    verify().exits(1).blames("w1", &["a pod on w1 cannot reach the pod on m1"]);
    lab.root(
        "w1",
        "systemctl restart k8s-cluster-routes; iptables -t raw -A PREROUTING -d 10.96.0.10 -j DROP",
    );
    verify().exits(1).outcomes("m1=ok w1=failed").blames("w1", &["by its DNS name"]);
    lab.root("w1", "iptables -t raw -F PREROUTING");
    lab.eventually("! kubectl get namespaces | grep verify");
}

fn diagnose_has_the_evidence_and_no_secret(lab: &Lab) {
    lab.root("w1", "systemd-run -q --wait -p LogExtraFields=OBJECT_SYSTEMD_UNIT=kubelet.service echo staged abcdef.0123456789abcdef");
    lab.sh(
        "k8s-cluster diagnose --master m1 --output all.tar.gz; stat -c %a all.tar.gz; tar -tzf all.tar.gz",
    )
    .ok()
    .says("600")
    .says("hosts/w1/kubelet.log")
    .says("hosts/m1/pods/kube-apiserver-m1")
    .says("cluster/events.txt");
    let key =
        lab.root("m1", "awk '/client-key-data/ {print substr($2, 100, 40)}' /etc/kubernetes/admin.conf");
    let all = lab.sh("tar -xzOf all.tar.gz").ok().stdout;
    assert!(all.contains("staged abcdef.[redacted]") && !all.contains(&key) && !all.contains("PRIVATE KEY"));
}

fn a_wiped_worker_is_rejoined_although_its_node_says_ready(lab: &Lab) {
    let uid = || lab.sh("kubectl get node w1 -o jsonpath={.metadata.uid}").ok().stdout;
    let before = uid();
    lab.root("w1", "kubeadm reset --force >/dev/null 2>&1");
    assert_eq!(lab.nodes(), "m1=True w1=True");
    lab.sh("k8s-cluster wait-ready --master m1 w1 --timeout 1s").exits(4).says("left over");
    lab.sh("k8s-cluster setup-workers --master m1 w1").ok();
    assert_ne!(uid(), before);
}

//! Each failure that is recognised, from a line as the real program prints it.

use crate::scripted::{Reply, World};
use crate::support::ROOT;

/// A line, the cause that it shows, and a part of the fix.
#[rustfmt::skip]
const KNOWN: [(&str, &str, &str); 35] = [
    ("etcd has none of the cluster's data in /var/lib/etcd", "etcd is empty", "mount it and reboot"),
    ("/var/lib/etcd is in /etc/fstab, but is not mounted", "etcd's disk is not mounted", "k8s-cluster restore"),
    ("the kubelet has waited 30 s for its certificate", "the controller manager does not sign certificates", "kubectl get csr"),
    ("tar: bin/containerd: Cannot write: No space left on device", "the disk is full", "free some space"),
    (r#"log: "command failed" err="open /proc/sys/net/netfilter/nf_conntrack_max: permission denied""#, "kube-proxy may not set the kernel's conntrack limit", "setup-workers"),
    ("mkdir: cannot create directory '/opt/cni': Read-only file system", "a file system is read-only", "mount it writable"),
    (r#"kubelet: "command failed" err="failed to parse kubelet flag: unknown flag: --max-pod""#, "it was given a flag that it does not know", "remove that flag"),
    (r#"kubelet: "command failed" err="failed to run Kubelet: running with swap on is not supported""#, "swap is on", "swapoff -a"),
    ("\t[ERROR Port-10250]: Port 10250 is in use", "a port that it needs is taken", "ss -ltnp"),
    ("tls: failed to verify certificate: x509: certificate has expired or is not yet valid", "a certificate is outside its dates", "renew-certs"),
    (r#"ctr: failed to resolve reference "images.test/a:1": x509: certificate signed by unknown authority"#, "a certificate is not trusted", "`ca` under `registries`"),
    (r#"ctr: failed to resolve reference "images.test/a:1": proxyconnect tcp: dial tcp 192.0.2.9:3128: connect: connection refused"#, "the proxy does not answer", "check --proxy"),
    (r#"ctr: failed to resolve reference "images.test/a:1": images.test/a:1: not found"#, "the registry does not have the image", "push the image there"),
    ("ctr: failed to copy: unexpected status code https://images.test/v2/a/manifests/1: 429 Too Many Requests", "the registry limits how often this address may pull", "wait for the limit"),
    ("ctr: unexpected status from HEAD request to https://images.test/v2/a/manifests/1: 401 Unauthorized", "the registry refuses the pull", "give its login"),
    (r#"ctr: failed to resolve reference "images.test/a:1": dial tcp: lookup images.test: no such host"#, "the registry cannot be reached", "check the host's DNS"),
    ("containerd: containerd: failed to load TOML: /etc/containerd/conf.d/a.toml: (1, 1): no value", "containerd's configuration is wrong", "/etc/containerd/conf.d"),
    ("containerd is not running (auto-restart)", "containerd is not running", "journalctl -u containerd"),
    (r#"kubelet: "command failed" err="failed to validate kubelet configuration, error: invalid configuration: maxPods""#, "its configuration is invalid", "--kubeadm-config"),
    (r#"error: a Node with name "w1" and status "Ready" already exists in the cluster"#, "the cluster still has a Ready node of this name", "remove-node"),
    ("\t[ERROR FileExisting-conntrack]: conntrack not found in system path", "a preflight check of kubeadm failed", "the ERROR line"),
    ("kubelet is stopped", "the kubelet is stopped", "systemctl start kubelet"),
    (r#"log: [FATAL] plugin/loop: Loop (127.0.0.1:55953 -> :53) detected for zone ".""#, "CoreDNS forwards to itself", "not on loopback"),
    (r#"event: Failed to create pod sandbox: failed to find plugin "flannel" in path [/opt/cni/bin]"#, "a CNI plugin is missing from /opt/cni/bin", "install the plugin"),
    ("NodeStatusUnknown: Kubelet stopped posting node status.", "the kubelet has stopped reporting", "port 6443"),
    (r#"log: Unable to create token for CNI kubeconfig error=Post "https://10.96.0.1:443/api": dial tcp 10.96.0.1:443: connect: network is unreachable"#, "a pod cannot reach the API server by its Service", "route to the service range"),
    ("pod kube-system/calico-node-x7 is CrashLoopBackOff: back-off 10s restarting failed container=install-cni", "a container fails as it starts", "kubectl logs"),
    ("pod kube-system/calico-node-x7 is ImagePullBackOff: 400 Bad Request", "an image cannot be pulled", "--registry-mirror"),
    ("error: failed to create secret: etcdserver: mvcc: database space exceeded", "etcd is over its quota", "k8s-cluster up"),
    (r#"etcd: {"level":"panic","msg":"failed to open database","path":"/var/lib/etcd/member/snap/db","error":"invalid database"}"#, "etcd's database is damaged", "k8s-cluster restore"),
    ("kubelet: failed to create containerd task: failed to create shim task: failed to mount rootfs component: invalid argument", "containerd cannot mount an image", "ext4 or xfs"),
    (r#"kubelet: "CreatePodSandbox for pod failed" err="failed to create shim task: OCI runtime create failed""#, "runc cannot start a container", "--runc-version"),
    (r#"kubelet: "command failed" err="failed to run Kubelet: unable to load bootstrap kubeconfig: stat /etc/kubernetes/bootstrap-kubelet.conf: no such file or directory""#, "the kubelet's certificate is lost or has expired", "renew-certs"),
    ("error: error execution phase wait-control-plane: failed while waiting for the control plane to start: kube-apiserver check failed", "the control plane did not become healthy in time", "controlPlaneComponentHealthCheck"),
    ("KubeletNotReady: container runtime network not ready: cni plugin not initialized", "the node has no pod network", "--cni calico"),
];

#[test]
fn each_known_line_gives_its_cause_and_fix() {
    let world = World::built();
    let host = |index: usize| format!("w{}", index + 3);
    for (index, (line, ..)) in KNOWN.iter().enumerate() {
        world.reply(
            &format!("{}: set up the kernel", host(index)),
            Reply::fail("it failed", line),
        );
    }
    let hosts: Vec<String> = (0..KNOWN.len()).map(host).collect();
    let document = world
        .run(&format!(
            "setup-workers --master m1 {} --json",
            hosts.join(" ")
        ))
        .exits(1)
        .json();
    for (index, (line, cause, fix)) in KNOWN.iter().enumerate() {
        let error = &document["hosts"][index + 1]["error"];
        assert_eq!(error["message"], format!("it failed: {cause}"));
        assert_eq!(error["evidence"][0], line.trim());
        assert!(error["hint"].as_str().unwrap().contains(fix), "{error}");
    }
}

/// A unit test holds the manual to the program's table, so a new row there needs a line here.
#[test]
fn every_cause_in_the_manual_has_a_line() {
    let manual = std::fs::read_to_string(format!("{ROOT}/docs/troubleshooting.md")).unwrap();
    let table = manual
        .split("\n\n")
        .find(|part| part.contains("| the disk is full |"))
        .unwrap();
    for row in table.lines().skip(2) {
        assert!(
            KNOWN
                .iter()
                .any(|(_, cause, _)| row.contains(&format!("| {cause} |"))),
            "{row}"
        );
    }
}

#[test]
fn the_services_are_asked_only_about_a_step_that_involves_them() {
    let world = World::built();
    world.reply(
        "w3: run kubeadm join",
        Reply::fail(
            "kubeadm join failed",
            "[preflight] Running checks\ntimed out",
        ),
    );
    world.reply(
        "w3: gather evidence",
        Reply::value("lines", "kubelet is stopped\n/var: no space left on device"),
    );
    world.fail("w4: pull images");
    let document = world
        .run("setup-workers --master m1 w3 w4 --json")
        .exits(1)
        .json();
    let error = &document["hosts"][1]["error"];
    // The root cause counts over its symptom, and kubeadm's chatter is left out.
    assert_eq!(error["message"], "kubeadm join failed: the disk is full");
    assert_eq!(
        error["evidence"],
        serde_json::json!([
            "timed out",
            "kubelet is stopped",
            "/var: no space left on device"
        ])
    );
    assert_eq!(document["hosts"][2]["error"]["message"], "it went wrong");
    world.log().assert_none("w4: gather evidence");
}

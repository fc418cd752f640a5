//! A cluster from a bundle, with the mirror and the registry switched off.

use crate::support::{CLUSTER, Capture, Lab, archive};

/// The bundle alone must say which versions to install.
const TOOL: &str = "env $(compgen -e | grep -E '^K8S_CLUSTER_(.*VERSION|.*MIRROR|CNI)$' | sed 's/^/-u /') k8s-cluster";

fn cluster_file(text: &str) -> String {
    format!(
        "masters: [m1]\nworkers: [w1]\naddons:
  - manifest: extras/settings.yaml
  - {{chart: extras/web, namespace: shop, values: {{text: {text}, image: '10.77.0.1:5001/e2e-test-images/busybox:1.36.1-1'}}}}
registries: {{'10.77.0.1:5001': {{plain-http: true}}}}"
    )
}

/// Writes lab.yaml with its add-ons, packs out/lab.bundle from it as a user without root, and cuts the lab off.
/// Returns the name of an extra image that the bundle holds by its digest.
fn bundle_and_go_offline(lab: &Lab) -> String {
    lab.serve(
        &format!("python3 {}", Lab::fixture("registry_front.py")),
        &[5001],
    );
    lab.write("lab.yaml", &cluster_file("first"));
    lab.write(
        "extras/settings.yaml",
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {a: b}}",
    );
    lab.sh(&format!("cp -r {} extras", Lab::fixture("charts/web")))
        .ok();
    let by_digest = format!(
        "10.77.0.1:5001/extra@{}",
        lab.sh("cat front-digest").ok().stdout
    );
    let as_nobody =
        "mkdir -m 777 out; HOME=$PWD/out setpriv --reuid 65534 --regid 65534 --clear-groups";
    lab.sh(&format!(
        "{as_nobody} k8s-cluster bundle -f lab.yaml --image {by_digest} -o out/lab.bundle"
    ))
    .ok();
    lab.sh("k8s-cluster bundle --image nowhere/image:1 -o out/lab.bundle")
        .exits(1)
        .says("cannot pull docker.io/nowhere/image:1");

    lab.control("offline");
    lab.sh("curl -sS $K8S_CLUSTER_MIRROR || curl -sS $K8S_CLUSTER_REGISTRY_MIRROR")
        .exits(7);
    by_digest
}

/// registry_front.py puts this into each image.
const IN_BUNDLE: &str = "private-bundled-image";
const IN_ARCHIVE: &str = "private-loaded-image";
const IN_KEYS: &str = "PRIVATE KEY";
const MARKERS: [&str; 3] = [IN_BUNDLE, IN_ARCHIVE, IN_KEYS];

/// Does work that must take `file` from m1 to w1 through the relay, with none of the markers to be seen on the switch.
fn unseen_on_the_network(lab: &Lab, file: &str, work: impl FnOnce()) {
    let capture = Capture::start(lab, &MARKERS);
    work();
    let traffic = capture.finish();
    assert!(traffic.markers.is_empty(), "{traffic:?}");
    let size: u64 = lab
        .sh(&format!("stat -c %s {file}"))
        .ok()
        .stdout
        .parse()
        .unwrap();
    let relayed = traffic.bytes(&lab.address("m1"), 30000..32768, &lab.address("w1"));
    assert!(relayed > size, "{size} bytes did not pass: {traffic:?}");
}

/// The control: the same capture finds every marker when m1 sends these files to w1 in the clear.
fn seen_when_sent_in_the_clear(lab: &Lab, files: &str) {
    lab.daemon(
        "w1",
        "sink",
        "systemd-socket-activate --listen 9000 --accept --inetd wc -c",
    );
    lab.eventually(": >/dev/tcp/w1/9000");
    let capture = Capture::start(lab, &MARKERS);
    lab.sh(&format!(
        "ssh-keygen -q -t ecdsa -N '' -f spare-key
        cat {files} spare-key | ssh m1 'cat >/dev/tcp/w1/9000'"
    ))
    .ok();
    lab.eventually("ssh w1 '! pgrep -x wc'");
    assert_eq!(capture.finish().markers, MARKERS);
}

#[test]
#[ignore = "needs the lab"]
fn a_bundle_builds_a_cluster_without_a_network_and_nothing_private_is_seen() {
    let lab = Lab::up("m1 w1");
    let by_digest = bundle_and_go_offline(&lab);
    let up = format!("{TOOL} up -f lab.yaml --bundle out/lab.bundle --json");
    lab.sh(&format!("{up} --dry-run"))
        .ok()
        .says("would import images")
        .says("would install the release web");
    lab.daemon(
        "m1",
        "listeners",
        "while sleep 0.5; do ss -Hltne 'src m1 and sport >= 30000 and sport <= 32767'; done >/run/listeners",
    );
    // The smaller of the two archives is for every node.
    let common_images = "$(ls -S ~/.cache/k8s-cluster/bundled/*/images.tar | tail -n 1)";
    unseen_on_the_network(&lab, common_images, || {
        // The bundle's copy serves when the file is not at hand.
        lab.sh(&format!("rm extras/settings.yaml; {up} --verify -v"))
            .ok()
            .outcomes("m1=changed w1=changed")
            .never_says("copying with scp");
    });
    lab.use_cluster("m1");
    let listeners = lab.root("m1", "systemctl stop listeners; sort -u /run/listeners");
    let is_unprivileged = |line: &str| line.contains(" uid:65530 ");
    assert!(
        !listeners.is_empty() && listeners.lines().all(is_unprivileged),
        "{listeners}"
    );

    let images = |host: &str| {
        lab.root(
            host,
            "ctr -n k8s.io images ls | grep -v '^sha256:' | tail -n +2",
        )
    };
    assert!(images("m1").contains("kube-apiserver") && !images("w1").contains("kube-apiserver"));
    assert!(
        images("w1")
            .lines()
            .all(|line| line.contains("io.cri-containerd.pinned=pinned")),
        "{}",
        images("w1")
    );
    lab.sh(&format!(
        "kubectl run extra --image {by_digest}; kubectl wait pod/extra --for condition=Ready --timeout 60s"
    ))
    .ok();

    let url = lab
        .sh(&format!(
            "{TOOL} demo start -f lab.yaml --bundle out/lab.bundle"
        ))
        .ok()
        .stdout;
    lab.sh(&format!("curl -fsS {url}"))
        .ok()
        .says("Hello from k8s-cluster");
    lab.sh("k8s-cluster demo start --master m1 --json")
        .ok()
        .outcomes("m1=unchanged")
        .says(&url);

    lab.eventually(PAGE).prints("first");
    lab.sh(&up).ok().outcomes("m1=unchanged w1=unchanged");

    let architecture = lab.root("w1", "dpkg --print-architecture");
    let shop = archive::docker(&["shop:1"], &architecture, &IN_ARCHIVE.repeat(50_000));
    lab.shell.write_file("shop.tar", shop).unwrap();
    unseen_on_the_network(&lab, "shop.tar", || {
        lab.sh("k8s-cluster load-image --master m1 shop.tar").ok();
    });
    seen_when_sent_in_the_clear(&lab, &format!("shop.tar {common_images}"));
}

const PAGE: &str = "curl -fsS w1:$(kubectl -n shop get service web -o jsonpath='{..nodePort}')";

mod faults {
    use super::*;

    #[test]
    #[ignore = "needs the lab"]
    fn a_bundle_that_lacks_something_changes_nothing() {
        let lab = Lab::up("m1 w1 arm");
        bundle_and_go_offline(&lab);
        let up = format!("{TOOL} up --master m1 w1 --bundle");
        lab.sh(&format!("head -c 300000000 out/lab.bundle >cut; {up} cut"))
            .exits(3)
            .says("is damaged");
        lab.sh(&format!("{up} out/lab.bundle --runc-version 1.0.1"))
            .exits(3)
            .says("lacks runc 1.0.1");
        lab.sh(&format!("{up} out/lab.bundle --cni calico"))
            .exits(3)
            .says("lacks the pod network calico");
        lab.sh(&format!("{up} out/lab.bundle --kubernetes-version 1.33"))
            .exits(3)
            .says("lacks Kubernetes 1.33");
        lab.sh(&format!("{up} out/lab.bundle --verify --image alpine"))
            .exits(3)
            .says("lacks the image");
        lab.sh(&format!("K8S_CLUSTER_KUBEADM_CONFIG= {up} out/lab.bundle"))
            .exits(3)
            .says("the same --kubeadm-config");
        let other = if cfg!(target_arch = "x86_64") {
            "aarch64"
        } else {
            "x86_64"
        };
        lab.root(
            "arm",
            &format!("printf '#!/bin/sh\\necho {other}' | install /dev/stdin /usr/local/bin/uname"),
        );
        lab.sh(&format!("{up} out/lab.bundle arm"))
            .exits(3)
            .says("the bundle has nothing for a");
        lab.root("m1", "[[ ! -e /var/lib/k8s-cluster ]]");
    }

    #[test]
    #[ignore = "needs the lab"]
    fn add_ons_from_a_bundle_follow_the_file() {
        let lab = Lab::load(&CLUSTER);
        bundle_and_go_offline(&lab);
        let up = format!("{TOOL} up -f lab.yaml --bundle out/lab.bundle --json");
        lab.sh(&up).ok();
        let revision = "helm list -n shop -o json | grep -o 'revision\":\"[0-9]*'";
        lab.eventually(PAGE).prints("first");
        lab.sh(&up).ok().outcomes("m1=unchanged w1=unchanged");
        lab.sh(revision).prints("revision\":\"1");
        lab.write("lab.yaml", &cluster_file(r#""it's $(id) `x`""#));
        lab.sh("kubectl patch configmap settings -p '{\"data\": {\"a\": \"edited\"}}'")
            .ok();
        lab.sh(&up).ok().outcomes("m1=changed w1=unchanged");
        lab.sh(&up).ok().outcomes("m1=unchanged w1=unchanged");
        lab.sh(revision).prints("revision\":\"2");
        lab.eventually(PAGE).prints("it's $(id) `x`");
        lab.sh("kubectl get configmap settings -o jsonpath={.data.a}")
            .prints("b");
    }
}

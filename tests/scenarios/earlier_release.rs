//! What the release in LAB_EARLIER_BINARY has built and stored, in the hands of this one.

use crate::support::Lab;

/// Builds a cluster of m1 and w1 with this binary, and leaves it as `./earlier`.
pub fn build_with(lab: &Lab, earlier: &str) {
    lab.shell.copy_file(earlier, "earlier").unwrap();
    // The first release must be told that the lab's hosts cannot set the conntrack limit.
    lab.write(
        "proxy.yaml",
        "---\napiVersion: kubeproxy.config.k8s.io/v1alpha1\nkind: KubeProxyConfiguration\nconntrack: {maxPerCore: 0}",
    );
    lab.sh("cat $K8S_CLUSTER_KUBEADM_CONFIG proxy.yaml >kubeadm.yaml
        ./earlier up --master m1 w1 --kubeadm-config kubeadm.yaml")
        .ok();
    lab.use_cluster("m1");
}

#[test]
#[ignore = "needs the lab and LAB_EARLIER_BINARY"]
fn its_cluster_join_string_bundle_and_backup_work() {
    let earlier =
        std::env::var("LAB_EARLIER_BINARY").expect("set LAB_EARLIER_BINARY; see docs/lab.md");
    let lab = Lab::up("m1 w1 w2 w3");
    build_with(&lab, &earlier);
    lab.sh("kubectl create secret generic kept
        ./earlier backup --master m1 --output old.backup
        ./earlier bundle --output old.bundle
        ./earlier token --master m1 >old.join")
        .ok();

    lab.sh("k8s-cluster status --master m1").ok();
    lab.sh("K8S_CLUSTER_TOKEN=$(<old.join) k8s-cluster join w2")
        .ok();
    lab.control("offline");
    let up =
        "k8s-cluster up --master m1 w1 w2 w3 --bundle old.bundle --kubeadm-config kubeadm.yaml";
    lab.sh(up).ok();
    lab.sh(&format!("{up} --json"))
        .ok()
        .outcomes("m1=unchanged w1=unchanged w2=unchanged w3=unchanged");

    lab.control("reimage m1");
    lab.sh(
        "k8s-cluster restore --master m1 --replace-host-keys --yes old.backup --bundle old.bundle",
    )
    .ok();
    lab.sh(up).ok();
    lab.sh("kubectl get secret kept").ok();
    assert_eq!(lab.nodes(), "m1=True w1=True w2=True w3=True");
    lab.verify();
}

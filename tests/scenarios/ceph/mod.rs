//! Ceph, and the script's whole sequence. Only `real_parts` has images of Rook and Ceph. Elsewhere the manifests and the
//! disks are real, the operator's pod only sleeps, and the test reports Rook's statuses. A chart of the lab's own
//! stands in for Cilium's.

mod real_parts;

use crate::support::{CLUSTER, Lab, Run};
use xshell::cmd;

const ARGUMENTS: &str = "--master m1 m1,w1 10.77.0.0/24 10.77.0.0/24 helm";

/// Returns a mirror that has it, and passes everything else on.
fn serve_a_cilium_chart(lab: &Lab) -> &'static str {
    lab.write(
        "cilium/Chart.yaml",
        "{apiVersion: v2, name: cilium, version: 1.20.5}",
    );
    // The stand-in writes its CNI file under Cilium's name, because the health check reports any other file.
    lab.sh(&format!(
        "mkdir cilium/templates
        sed '1,/^---/d; s/name: installer, namespace: lab-network/name: cilium/; s/10-lab/05-cilium/' {} >cilium/templates/a.yaml
        cp -rs /var/lib/k8s-cluster-lab/hub/www mirror; helm package cilium -d mirror/helm.cilium.io",
        Lab::fixture("pod-network.yaml")
    ))
    .ok();
    lab.serve(
        "python3 -m http.server -b 10.77.0.1 -d mirror 8090",
        &[8090],
    );
    "http://10.77.0.1:8090"
}

#[track_caller]
fn erase_as_advised(lab: &Lab, host: &str, refusal: &Run) {
    let (_, advice) = refusal.stderr.split_once("erase this one with: ").unwrap();
    lab.root(host, advice.lines().next().unwrap());
}

mod upstream {
    use super::*;

    #[test]
    #[ignore = "needs the lab and LAB_UPSTREAM_MANIFESTS"]
    fn unfit_disks_are_refused() {
        Lab::require_upstream_manifests();
        let lab = Lab::load(&CLUSTER);
        let _disks = [lab.plug_in("w1", "sdb"), lab.plug_in("w1", "sdc")];
        let refused = |arguments: &str| {
            lab.sh(&format!("k8s-cluster setup-ceph --master m1 {arguments}"))
                .exits(3)
        };
        let on_w1 = |device: &str| {
            refused(&format!(
                "--nodes w1 --cluster-net 10.77.0.0/24 --public-net 10.77.0.0/24 --device {device}"
            ))
        };
        on_w1("sdz").says("this host has no disk /dev/sdz");
        lab.root("w1", "ln -s sdb /dev/same; mkswap -q /dev/sdc");
        on_w1("sdb,same").says("are the same disk");
        on_w1("sdb,sdc")
            .says("/dev/sdc holds data (swap)")
            .never_says("/dev/sdb holds");
        let image = lab.shell.current_dir().join("w1-sdc");
        cmd!(lab.shell, "mkfs.ext4 -qF {image} 64M").run().unwrap();
        lab.root("w1", "blockdev --flushbufs /dev/sdc; mount /dev/sdc /mnt");
        on_w1("sdc").says("/dev/sdc is mounted on /mnt");
        lab.root(
            "w1",
            "umount /mnt; echo 'bluestore block device' | dd of=/dev/sdb bs=1M seek=1024 conv=fsync",
        );
        erase_as_advised(&lab, "w1", &on_w1("sdb").says("an earlier Ceph cluster"));
        on_w1("sdb,sdc").never_says("/dev/sdb holds");
        lab.root("w1", "echo 'bluestore block device' >/dev/sdb");
        on_w1("sdb").says("/dev/sdb holds data of an earlier Ceph cluster");
        refused("w1 10.9.0.0/24 10.77.0.0/24 baremetal sdb")
            .says("no address in the cluster network");
        refused("w9 10.77.0.0/24 10.77.0.0/24 baremetal sdb").says("w9 is not a node");
        lab.sh("kubectl get namespace rook-ceph").exits(1);
    }
}

mod faults {
    use super::*;

    mod upstream {
        use super::*;

        #[test]
        #[ignore = "needs the lab and LAB_UPSTREAM_MANIFESTS"]
        fn ceph_is_installed_from_a_bundle_and_follows_rooks_status() {
            Lab::require_upstream_manifests();
            let lab = Lab::load(&CLUSTER);
            let _disks = [lab.plug_in("m1", "sdb"), lab.plug_in("w1", "sdb")];
            lab.serve(
                &format!("python3 {}", Lab::fixture("registry_front.py")),
                &[5001],
            );
            let ceph = format!("k8s-cluster ceph {ARGUMENTS} sdb");
            lab.sh(&ceph)
                .exits(1)
                .says("installs Rook")
                .says("fewer than three nodes")
                .says("cannot get its image")
                .says("docker.io/rook/ceph:v1.20.6");
            lab.sh(&format!(
                "{ceph} --bundle $(k8s-cluster bundle -o plain.bundle)"
            ))
            .exits(3)
            .says("lacks Rook and Ceph");
            lab.sh("k8s-cluster bundle --ceph --registry-mirror http://10.77.0.1:5001 -o ceph.bundle --json")
        .ok()
        .says("quay.io/ceph/ceph:v20.2.4")
        .says("quay.io/cephcsi/cephcsi:v3.17.0");
            lab.control("offline");
            lab.sh(
                "kubectl -n rook-ceph delete deployment/rook-ceph-operator --cascade=foreground",
            )
            .ok();
            let ceph = format!("{ceph} --bundle ceph.bundle");
            lab.sh(&format!("{ceph} --timeout 20s"))
                .exits(4)
                .says("Rook has not reported on the CephCluster");
            lab.sh("kubectl -n rook-ceph get cephcluster rook-ceph -o jsonpath={.spec.storage}")
        .ok()
        .says(
            r#""nodes":[{"devices":[{"name":"sdb"}],"name":"m1","resources":{}},{"devices":[{"name":"sdb"}],"name":"w1","resources":{}}]"#,
        )
        .says(r#""useAllDevices":false"#)
.never_says("useAllNodes");
            lab.sh("k8s-cluster ceph --master m1 w1 10.77.0.0/24 10.77.0.0/24 /dev/sdb")
                .exits(3)
                .says("already uses /dev/sdb on m1");

            let report = |object: &str, status: &str| {
                lab.sh(&format!("kubectl -n rook-ceph patch {object} --subresource status --type merge -p '{{\"status\": {status}}}'")).ok();
            };
            lab.root(
                "w1",
                "echo 'bluestore block device' >/dev/sdb; mkdir -p /var/lib/rook/mon-a",
            );
            report(
                "cephcluster/rook-ceph",
                r#"{"phase": "Progressing", "state": "Error", "message": "no mon starts"}"#,
            );
            lab.sh(&ceph)
                .exits(1)
                .says("Rook reports an error: no mon starts");
            let details = r#"{"OSD_DOWN": {"message": "1 osds down", "severity": "HEALTH_WARN"}}"#;
            report(
                "cephcluster/rook-ceph",
                &format!(
                    r#"{{"phase": "Ready", "state": "Created", "storage": {{"osd": {{"storeType": {{"bluestore": 2}}}}}}, "ceph": {{"health": "HEALTH_WARN", "details": {details}}}}}"#
                ),
            );
            lab.sh(&format!("{ceph} --timeout 1s"))
                .exits(4)
                .says("0 of the 2 disks; OSD_DOWN: 1 osds down");
            // A merge patch keeps every entry that it does not set to null.
            report(
                "cephcluster/rook-ceph",
                r#"{"ceph": {"versions": {"osd": {"20.2.4": 2}}, "details": {"OSD_DOWN": null, "MON_DISK_LOW": {"message": "mon a is low", "severity": "HEALTH_WARN"}}}}"#,
            );
            report("cephblockpool/replicapool", r#"{"phase": "Ready"}"#);
            lab.spawn(
                r#"while sleep 1; do
                  kubectl -n rook-ceph patch cephcluster/rook-ceph --subresource status --type merge \
                    -p "{\"status\": {\"ceph\": {\"lastChecked\": \"$(date -u +%FT%TZ)\"}}}"
                done >/dev/null"#,
            );
            lab.sh(&format!("{ceph} --timeout 5s"))
                .exits(4)
                .says("Ceph warns of MON_DISK_LOW: mon a is low")
                .says("the claim is Pending")
                .says("rook-ceph.rbd.csi.ceph.com");

            // Nothing binds a run's first claim, as when the provisioner has put it off.
            let volume = "{storageClassName: rook-ceph-block, capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], hostPath: {path: /tmp}}";
            lab.spawn(&format!(
                "until claims=$(kubectl -n rook-ceph get pvc --sort-by .metadata.creationTimestamp -o name | grep .) &&
                  (($(wc -l <<<\"$claims\") > 1)); do sleep 1; done
                kubectl -n rook-ceph delete $(head -n 1 <<<\"$claims\")
                kubectl create -f - <<<'---\n{{apiVersion: v1, kind: PersistentVolume, metadata: {{name: v}}, spec: {volume}}}'"
            ));
            let all = lab
                .sh(&format!(
                    "k8s-cluster all {ARGUMENTS} sdb --bundle ceph.bundle --json"
                ))
                .ok()
                .never_says("apply Rook")
                .json();
            lab.sh(&format!("curl -fsS {}", all["url"].as_str().unwrap()))
                .ok()
                .says("Hello");
            lab.sh("kubectl get storageclass; kubectl get pvc -A")
                .ok()
                .says("rook-ceph-block (default)")
                .never_says("k8s-cluster-test");
            lab.sh("k8s-cluster remove-node --master m1 w1 --dry-run")
                .ok()
                .says("it holds Ceph's data on /dev/sdb");
        }

        #[test]
        #[ignore = "needs the lab and LAB_UPSTREAM_MANIFESTS"]
        fn all_builds_a_cluster_with_cilium_before_ceph_is_refused() {
            Lab::require_upstream_manifests();
            let lab = Lab::up("m1 w1");
            let _disks = [lab.plug_in("m1", "sdb"), lab.plug_in("w1", "sdb")];
            lab.serve(
                &format!("python3 {}", Lab::fixture("registry_front.py")),
                &[5001],
            );
            let mirror = serve_a_cilium_chart(&lab);
            // The stand-in network brings no routes.
            for (host, other) in [("m1", 11), ("w1", 10)] {
                let route = format!("ip route add 10.244.{other}.0/24 via 10.77.0.{other}");
                lab.daemon(
                    host,
                    "route",
                    &format!(
                        "until [[ -e /etc/cni/net.d/05-cilium.conflist ]]; do sleep 1; done; {route}"
                    ),
                );
            }
            lab.root("m1", "echo data >/dev/sdb");
            lab.sh(&format!(
                "k8s-cluster all {ARGUMENTS} sdb --cni cilium --mirror {mirror} --json"
            ))
            .exits(1)
            .says("the cluster is built, but Ceph was refused")
            .says("install the release cilium")
            .says("apply the demo")
            .says("delete the demo")
            .blames("m1", &["/dev/sdb holds data of an unknown kind"]);
            lab.use_cluster("m1");
            lab.sh("helm -n kube-system get values cilium -o json")
                .prints(r#"{"ipam":{"mode":"kubernetes"},"operator":{"replicas":1}}"#);

            // The chart comes from a bundle as well, and the cluster's record supplies the network.
            lab.sh(&format!("k8s-cluster bundle --cni cilium --mirror {mirror} --registry-mirror http://10.77.0.1:5001 -o cilium.bundle")).ok();
            lab.control("offline");
            lab.sh("K8S_CLUSTER_CNI= k8s-cluster up --master m1 m1,w1 --bundle cilium.bundle")
                .ok()
                .never_says("install the release cilium");
        }
    }
}

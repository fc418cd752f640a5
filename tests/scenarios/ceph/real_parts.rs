//! Rook's real operator and real Ceph, on loop devices.

use super::erase_as_advised;
use crate::support::Lab;

const NETWORKS: &str = "10.77.0.0/24 10.77.0.0/24 helm";
const ONE_DISK: &str = "/dev/disk/by-id/sdb";
const TWO_DISKS: &str = "/dev/disk/by-id/sdb,/dev/disk/by-id/sdc";

/// One of Ceph's own clients, with the operator's login.
fn client(program: &str, arguments: &str) -> String {
    format!(
        "kubectl -n rook-ceph exec -i deployment/rook-ceph-operator -- \
        timeout 60 {program} -c /var/lib/rook/rook-ceph/rook-ceph.config {arguments}"
    )
}

/// So many monitors are in quorum, and so many OSDs are up.
#[track_caller]
fn assert_daemons(lab: &Lab, monitors: usize, osds: usize) {
    let status = lab.sh(&client("ceph", "status -f json")).ok().json();
    assert_eq!(status["quorum"].as_array().unwrap().len(), monitors);
    assert_eq!(status["osdmap"]["num_up_osds"], osds);
}

#[track_caller]
fn write_an_object(lab: &Lab) {
    lab.sh(&format!(
        "echo kept | {}",
        client("rados", "-p replicapool put note -")
    ))
    .ok();
}

#[track_caller]
fn assert_object_is_kept(lab: &Lab) {
    lab.sh(&client("rados", "-p replicapool get note -"))
        .prints("kept");
}

#[test]
#[ignore = "needs the lab and LAB_UPSTREAM"]
fn ceph_grows_outlives_a_drain_and_a_node_and_is_built_again() {
    let lab = Lab::up_with_real_parts("m1 w1 w2 w3 w4");
    let workers = ["w1", "w2", "w3", "w4"];
    let _disks = workers.map(|host| ["sdb", "sdc"].map(|disk| lab.plug_in(host, disk)));
    let setup = |nodes: &str, disks: &str| {
        let run = lab.sh(&format!(
            "k8s-cluster setup-ceph --master m1 {nodes} {NETWORKS} {disks} --timeout 12m --json"
        ));
        println!("{}", run.stderr);
        run.ok().never_says("AUTH_INSECURE")
    };
    let monitors = || {
        lab.sh("kubectl -n rook-ceph get pods -l app=rook-ceph-mon -o name")
            .ok()
            .stdout
    };
    lab.sh(&format!(
        "k8s-cluster up --master m1 w1 w2 w3 {}",
        Lab::first_flags()
    ))
    .ok();
    lab.use_cluster("m1");

    setup("w1,w2,w3", ONE_DISK).never_says("TOO_FEW_OSDS");
    assert_daemons(&lab, 3, 3);
    write_an_object(&lab);
    assert_object_is_kept(&lab);
    let before = monitors();
    setup("w1,w2,w3", ONE_DISK).outcomes("m1=unchanged w1=unchanged w2=unchanged w3=unchanged");
    setup("w1,w2,w3", TWO_DISKS);
    assert_daemons(&lab, 3, 6);
    assert_eq!(monitors(), before);

    lab.while_hosts_restart("k8s-cluster reboot --master m1 w1 w2 --timeout 10m")
        .ok();
    setup("w1,w2,w3", TWO_DISKS);
    assert_daemons(&lab, 3, 6);
    assert_object_is_kept(&lab);

    lab.sh("k8s-cluster remove-node --master m1 w3 --yes")
        .ok()
        .says("it holds Ceph's data");
    setup("w1,w2", TWO_DISKS)
        .says("stays degraded")
        .says("OSD_DOWN");
    lab.sh("k8s-cluster setup-workers --master m1 w4").ok();
    setup("w1,w2,w4", TWO_DISKS);
    assert_daemons(&lab, 3, 6);
    assert_object_is_kept(&lab);

    lab.sh("k8s-cluster reset --yes m1 w1 w2 w4; rm ~/.kube/config")
        .ok();
    let all = format!(
        "k8s-cluster all --master m1 w1 {NETWORKS} {ONE_DISK} {} --timeout 10m --json",
        Lab::first_flags()
    );
    let refusal = lab.sh(&all).exits(1).says("/var/lib/rook holds an earlier");
    erase_as_advised(&lab, "w1", &refusal);
    lab.root("w1", "rm -r /var/lib/rook");
    let demo = lab.sh(&all).ok().json();
    lab.sh(&format!("curl -fsS {}", demo["url"].as_str().unwrap()))
        .ok()
        .says("Hello");
    lab.use_cluster("m1");
    setup("w1", ONE_DISK).outcomes("m1=unchanged w1=unchanged");
    assert_daemons(&lab, 1, 1);
    write_an_object(&lab);
    assert_object_is_kept(&lab);
}

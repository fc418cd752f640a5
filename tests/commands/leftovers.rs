//! What is found on a used or unusual host, or in another tool's cluster, before anything changes.

use crate::scripted::World;

const DEFAULTS: &str = "/etc/default/kubelet";
const DROP_IN: &str = "/etc/systemd/system/kubelet.service.d/20-old.conf";

#[test]
fn each_file_is_accepted_or_named_with_its_fix() {
    let other_name = "[Service]\nEnvironment=\"KUBELET_EXTRA_ARGS=--hostname-override=old\"";
    for (path, text, code, said) in [
        (
            DEFAULTS,
            "KUBELET_EXTRA_ARGS=--node-ip=192.0.2.11 --v=2",
            0,
            "all checks passed",
        ),
        (
            DEFAULTS,
            "#KUBELET_EXTRA_ARGS=--node-ip=10.9.9.9",
            0,
            "all checks passed",
        ),
        (
            DEFAULTS,
            "KUBELET_EXTRA_ARGS='--node-ip 10.9.9.9'",
            3,
            "--node-ip=10.9.9.9, but the node needs 192.0.2.11",
        ),
        (
            DEFAULTS,
            "KUBELET_EXTRA_ARGS=--cgroup-driver=cgroupfs",
            3,
            "needs systemd",
        ),
        (
            DEFAULTS,
            "KUBELET_EXTRA_ARGS=--network-plugin=cni",
            3,
            "no longer exists",
        ),
        (
            DEFAULTS,
            "KUBELET_EXTRA_ARGS=--container-runtime-endpoint=unix:///run/crio/crio.sock",
            3,
            "uses containerd",
        ),
        (
            DROP_IN,
            other_name,
            3,
            "20-old.conf gives the kubelet --hostname-override=old",
        ),
        (
            DROP_IN,
            "[Service]\nExecStart=\nExecStart=/opt/kubelet",
            3,
            "replaces the kubelet's whole command",
        ),
        (
            "/etc/kubernetes/manifests/etcd.yaml",
            "",
            3,
            "left from an earlier control plane",
        ),
        (
            "/etc/kubernetes/manifests/kube-vip.yaml",
            "",
            0,
            "will run as a static pod",
        ),
        (
            "/etc/cni/net.d/05-cilium.conflist",
            "",
            0,
            "pods would use /etc/cni/net.d/05-cilium.conflist",
        ),
        (
            "/etc/resolv.conf",
            "nameserver 10.96.0.10",
            3,
            "is in the service range",
        ),
        ("/etc/resolv.conf", "search lab", 0, "it has no name server"),
        (
            "/etc/resolv.conf",
            "# nameserver 192.0.2.1",
            0,
            "it has no name server",
        ),
        (
            "/etc/resolv.conf",
            "nameserver 127.0.0.1\nnameserver 192.0.2.1",
            3,
            "one of its name servers is on loopback",
        ),
    ] {
        let world = World::fresh();
        world.host("m1", |host| host.write(path, text));
        world.run("check --master m1").exits(code).says(said);
    }
}

#[test]
fn each_layout_is_named() {
    for (fact, value, code, said) in [
        (
            "disk:images:type",
            "overlayfs",
            3,
            "on overlayfs, where no container can start",
        ),
        ("file:/etc/resolv.conf", "", 3, "it has no /etc/resolv.conf"),
        (
            "packet-filter",
            "nftables",
            0,
            "allow 10250/tcp 10256/tcp 30000-32767/tcp 30000-32767/udp 6443/tcp 4789/udp",
        ),
    ] {
        let world = World::fresh();
        world.host("m1", |host| host.facts.insert(fact, value));
        world.run("check --master m1").exits(code).says(said);
    }
}

#[test]
fn the_address_that_the_hosts_own_flags_name_is_the_nodes() {
    let world = World::fresh();
    let addresses = r#"[{"ifname": "eth0", "addr_info": [{"local": "192.0.2.11", "prefixlen": 24}]},
        {"ifname": "eth1", "addr_info": [{"local": "172.30.0.1", "prefixlen": 24}]}]"#;
    world.host("m1", |host| {
        host.facts.insert("addresses", addresses);
        host.write(DEFAULTS, "KUBELET_EXTRA_ARGS=--node-ip=172.30.0.1");
    });
    world
        .run("up --master m1 --dry-run")
        .ok()
        .says("--node-ip=172.30.0.1");
}

#[test]
fn no_network_is_put_over_that_of_a_cluster_built_by_hand() {
    let world = World::built();
    world.host("m1", |host| host.clear_marker("node-name"));
    world.forget_record();
    for line in [
        "setup-workers w3 --cni bridge",
        "up --cni calico",
        "up --cni flannel",
    ] {
        world
            .run(&format!("{line} --master m1"))
            .exits(3)
            .says("already has a pod network");
        world.log().assert_no_change();
    }
    // This only says which ports the workers need.
    world.run("setup-workers --master m1 w3 --cni calico").ok();
    world
        .run("up --master m1 w3")
        .ok()
        .never_says("apply the pod network");
}

#[test]
fn check_refuses_a_found_file_with_hooks_as_up_does() {
    let world = World::fresh();
    world.write(
        "cluster.yaml",
        "masters: [m1]\nhooks: {before-install: {run: 'true'}}",
    );
    for command in ["check", "up"] {
        world.run(command).exits(2).says("-f cluster.yaml");
    }
    world.run("check -f cluster.yaml").ok();
}

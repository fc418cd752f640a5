//! Changing the settings of a cluster that runs.

use crate::scripted::World;

const API_FLAG: &str =
    "kind: ClusterConfiguration\napiServer: {extraArgs: [{name: v, value: '2'}]}";
const MAX_PODS: &str = "kind: KubeletConfiguration\nmaxPods: 60";

#[test]
fn the_kubelets_configuration_is_stored_before_any_node_fetches_it() {
    let world = World::built();
    world.write("kubeadm.yaml", MAX_PODS);
    world
        .run("up --master m1 w1 w2 --kubeadm-config kubeadm.yaml")
        .ok();
    let log = world.log();
    log.assert_order(&[
        "m1: store the kubelets' new configuration",
        "*: configure containerd and the kubelet",
    ]);
    assert!(
        log.step("w2: configure containerd and the kubelet")
            .flag("NEW_KUBELET_CONFIG")
    );

    // Leaving the flag out keeps the setting.
    world.run("up --master m1 w1 w2").ok();
    world.log().assert_no_change();
}

#[test]
fn a_setting_that_stops_one_members_services_reaches_no_other() {
    let world = World::built();
    world.fail("*: configure containerd and the kubelet");
    world
        .run("setup-workers --master m1 w1 w2 --registry-mirror https://images.test --json")
        .exits(1)
        .says("did not come back");
    assert_eq!(
        world.log().count("*: configure containerd and the kubelet"),
        1
    );
}

#[test]
fn masters_are_reconfigured_in_turn_and_a_failure_holds_back_the_rest() {
    let world = World::built_with_three_masters();
    world.write("kubeadm.yaml", API_FLAG);
    let line = "setup-master m1 m2 m3 --kubeadm-config kubeadm.yaml";
    world.fail("m2: reconfigure kube-apiserver");
    world.fail("m3: reconfigure kube-apiserver");
    world.run(line).exits(1).says("did not come back");
    let log = world.log();
    let tried = log.hosts_of("reconfigure kube-apiserver");
    assert!(tried.len() == 2 && tried[0] == "m1", "{log}");

    // Only a part that has worked counts as applied.
    world.release("m2: reconfigure kube-apiserver");
    world.release("m3: reconfigure kube-apiserver");
    world.run(line).ok();
    let log = world.log();
    let mut tried = log.hosts_of("reconfigure kube-apiserver");
    tried.sort();
    assert_eq!(tried, ["m2", "m3"]);
}

#[test]
fn what_cannot_change_is_refused() {
    let world = World::built();
    world.write(
        "kubeadm.yaml",
        "kind: ClusterConfiguration\nnetworking: {dnsDomain: shop.test}",
    );
    let flags = "--pod-cidr 10.9.0.0/16 --cni flannel --kubernetes-version 1.37";
    world
        .run(&format!(
            "setup-master m1 {flags} --kubeadm-config kubeadm.yaml --json"
        ))
        .exits(3)
        .blames(
            "m1",
            &[
                "cannot change to 10.9.0.0/16",
                "cannot change to flannel",
                "upgrade --master m1 --to 1.37",
                "networking.dnsDomain cannot change",
            ],
        );
    world.log().assert_no_change();
}

#[test]
fn a_member_that_another_tool_set_up_keeps_its_configuration() {
    let world = World::built();
    world.host("w1", |host| host.clear_marker("node-name"));
    world
        .run("setup-workers --master m1 w1 w2 --registry-mirror https://images.test")
        .ok();
    assert_eq!(
        world.log().changes("*"),
        ["configure containerd and the kubelet"]
    );
    assert_eq!(world.log().changes("w1"), [""; 0]);
}

#[test]
fn the_controller_managers_limits_are_raised_and_kept_unless_the_user_sets_them() {
    let up = |world: &World, name: &str, step: &str| {
        let flags = format!("[{{name: {name}, value: '7'}}]");
        world.write(
            "k.yaml",
            &format!("kind: ClusterConfiguration\ncontrollerManager: {{extraArgs: {flags}}}"),
        );
        world
            .run("up --master m1 --kubeadm-config k.yaml --no-wait")
            .ok();
        let log = world.log();
        let limit = regex::Regex::new(r"name: .?kube-api-(\w+).?\s+value: .?(\d+)").unwrap();
        let found = limit.captures_iter(log.step(step).text("CONFIG"));
        let mut limits = Vec::from_iter(found.map(|limit| format!("{}={}", &limit[1], &limit[2])));
        limits.sort();
        limits.join(" ")
    };
    let again = "m1: reconfigure kube-controller-manager";
    assert_eq!(
        up(&World::fresh(), "kube-api-qps", "m1: run kubeadm init"),
        "burst=300 qps=7"
    );
    assert_eq!(up(&World::built(), "v", again), "burst=300 qps=150");
    assert_eq!(
        up(&World::built(), "kube-api-burst", again),
        "burst=7 qps=150"
    );
}

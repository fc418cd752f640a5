//! `adopt` and `init --from-cluster`: what is refused, what is kept, and what is put back.

use crate::scripted::{Snapshot, World};

const ADOPT: &str = "adopt --master m1 w1 w2 --json";
const CONFIG: &str = "/etc/containerd/config.toml";
const OWNERS_CONFIG: &str = r#"version = 2 # mine
[plugins."io.containerd.grpc.v1.cri"]
  max_container_log_line_size = 9
[plugins."io.containerd.grpc.v1.cri".registry.mirrors."docker.io"]
  endpoint = ["https://cache.test"]"#;
const KUBEADM: &str =
    "kind: ClusterConfiguration\napiServer: {extraArgs: [{name: event-ttl, value: 2h}]}";

/// m1, w1 and w2 on 1.35, with Calico, as another tool would have left them.
fn owners_cluster() -> World {
    let world = World::built_a_minor_behind();
    world.write("owners.yaml", KUBEADM);
    world
        .run("up --master m1 --kubeadm-config owners.yaml")
        .ok();
    world.forget_record();
    for name in ["m1", "w1", "w2"] {
        world.host(name, |host| {
            host.files.retain(|path, text| {
                !path.contains("k8s-cluster") && !text.starts_with("# Managed")
            });
            host.write(CONFIG, OWNERS_CONFIG);
            host.kubelet_flags = vec!["--registry-qps=7".into()];
        });
    }
    world
}

fn adopted() -> World {
    let world = owners_cluster();
    world.run(ADOPT).ok();
    world
}

#[test]
fn a_backup_comes_first_and_nothing_is_left_for_up() {
    let world = owners_cluster();
    let mut snapshot = Snapshot::of(&world);
    snapshot.run("adopt --master m1 --dry-run").ok();
    world.log().assert_no_change();
    snapshot
        .run("adopt --master m1 w1 w2 --backup first.backup")
        .ok();
    world
        .log()
        .assert_order(&["m1: take a backup", "*: take over its programs and units"]);
    world
        .log()
        .assert_none("*: configure containerd and the kubelet");
    snapshot.assert_matches("adopt");

    for line in [ADOPT, "K8S_CLUSTER_MIRROR= up --master m1 w1 w2 --json"] {
        world
            .run(line)
            .ok()
            .outcomes("m1=unchanged w1=unchanged w2=unchanged");
    }
    world.host("w1", |host| {
        assert_eq!(host.files[CONFIG], OWNERS_CONFIG);
        assert!(
            host.files["/etc/systemd/system/kubelet.service.d/10-kubeadm.conf"]
                .contains("--registry-qps=7")
        );
    });
}

#[test]
fn what_cannot_be_managed_is_refused_before_any_change() {
    for (flag, said) in [
        ("--cgroup-driver=cgroupfs", "its cgroup driver is cgroupfs"),
        (
            "--root-dir=/data/kubelet",
            "its kubelet's folder is /data/kubelet",
        ),
        (
            "--container-runtime-endpoint=unix:///run/crio/crio.sock",
            "crio.sock",
        ),
    ] {
        let world = owners_cluster();
        world.host("w2", |host| host.kubelet_flags.push(flag.into()));
        world
            .run(ADOPT)
            .exits(3)
            .blames("w2", &[said, "setup-workers adds workers"]);
        world.log().assert_no_change();
    }

    let world = owners_cluster();
    world.host("w1", |host| {
        host.facts
            .insert("containerd-settings", "SystemdCgroup = false")
    });
    world
        .run(ADOPT)
        .exits(3)
        .blames("w1", &["does not use the systemd cgroup driver"]);
    world
        .run("adopt --master m1 w3 --json")
        .exits(3)
        .blames("w3", &["not a node of this cluster"]);
    let config = r#"{"kubernetesVersion": "v1.35.4", "etcd": {"external": {"endpoints": []}}}"#;
    world.apply(&format!(
        "{{kind: ConfigMap, metadata: {{name: kubeadm-config, namespace: kube-system}}, data: {{ClusterConfiguration: '{config}'}}}}"
    ));
    world
        .run(ADOPT)
        .exits(3)
        .says("etcd is not on its masters")
        .says("still work");
    world.log().assert_no_change();
}

#[test]
fn a_node_that_fails_is_put_back_and_the_others_are_adopted() {
    let world = owners_cluster();
    world.fail("w1: set up the kernel");
    let mut snapshot = Snapshot::of(&world);
    snapshot
        .run("adopt --master m1 w1 w2 --backup first.backup")
        .exits(1)
        .says("not adopted; it is as it was before");
    snapshot.assert_matches("adopt-put-back");
    assert_eq!(world.log().hosts_of("put it back as it was"), ["w1"]);
    world
        .run("upgrade --master m1 --to 1.36 --json")
        .exits(3)
        .blames("192.0.2.21", &["k8s-cluster adopt --master m1"]);
}

#[test]
fn an_interrupted_adoption_is_finished_before_anything_else() {
    let world = owners_cluster();
    world.hold("w1: set up the kernel");
    let adopt = world.start(ADOPT);
    adopt.wait_for("w1: set up the kernel");
    adopt.interrupt();
    adopt.finish().exits(130);
    world.release("w1: set up the kernel");
    for line in ["up --master m1 w1", "upgrade --master m1 --to 1.36"] {
        world
            .run(line)
            .exits(3)
            .says("run the same `k8s-cluster adopt` again");
    }
    world.run(ADOPT).ok();
    world.log().assert_none("m1: take a backup");
    world.run("status --master m1").ok();
}

#[test]
fn a_node_that_does_not_answer_is_left_out() {
    let world = owners_cluster();
    world.host("w2", |host| host.is_down = true);
    let run = world.run("adopt --master m1 --json").ok();
    assert_eq!(run.json()["left-out"], serde_json::json!(["w2"]));
}

#[test]
fn later_settings_are_added_to_the_owners() {
    let world = adopted();
    world.write(
        "more.yaml",
        &KUBEADM.replace("event-ttl", "request-timeout"),
    );
    world.write("lab.yaml", "masters: [m1]\nkubeadm-config: more.yaml\nregistry-mirror: https://images.test\nregistries: {private.test: {user: me, password: made-up}}");
    world.run("up -f lab.yaml").ok();
    let flags = world.cluster().config()["apiServer"]["extraArgs"].to_string();
    assert!(
        flags.contains("event-ttl") && flags.contains("request-timeout"),
        "{flags}"
    );
    world.host("m1", |host| {
        let config = &host.files[CONFIG];
        for kept in [
            "# mine",
            "max_container_log_line_size = 9",
            "config_path",
            "private.test",
        ] {
            assert!(config.contains(kept), "{config}");
        }
        assert!(!config.contains("cache.test"), "{config}");
        assert!(host.files["/etc/containerd/certs.d/docker.io/hosts.toml"].contains("cache.test"));
    });
    world
        .run("up -f lab.yaml --json")
        .ok()
        .outcomes("m1=unchanged");
}

#[test]
fn the_owners_network_is_recognised_and_never_applied() {
    let world = adopted();
    world
        .run("status --master m1")
        .ok()
        .says("network:  calico")
        .says("managed by you");
    world
        .run("up --master m1 --cni-version 3.33.0")
        .exits(3)
        .says("came with the adopted cluster");
    world.run("up --master m1 --cni flannel").exits(3);
    world.delete("DaemonSet", "calico-node");
    world.run("up --master m1 --no-wait");
    world.log().assert_none("m1: apply the pod network *");
}

#[test]
fn the_file_of_an_adopted_cluster_changes_nothing_and_builds_its_like() {
    let world = adopted();
    world.apply("{kind: ConfigMap, metadata: {name: unrelated}}");
    let mut node = world.cluster().node("w1").clone();
    node["metadata"]["labels"]["disk"] = "fast".into();
    node["spec"]["taints"] = serde_json::json!([{"key": "gpu", "effect": "NoSchedule"}]);
    world.apply(&node.to_string());
    world
        .run("init --from-cluster --master m1 -o lab.yaml")
        .ok()
        .says("not in the file: on w1: containerd's");
    world.log().assert_no_change();
    world
        .run("K8S_CLUSTER_MIRROR= up -f lab.yaml --json")
        .ok()
        .outcomes("m1=unchanged w1=unchanged w2=unchanged");

    let fresh = World::fresh();
    for name in ["lab.yaml", "lab.kubeadm.yaml"] {
        std::fs::copy(world.path(name), fresh.path(name)).unwrap();
    }
    fresh.run("up -f lab.yaml").ok();
    let mut cluster = fresh.cluster();
    assert_eq!(cluster.config()["kubernetesVersion"], "v1.35.4");
    assert_eq!(
        cluster.config()["apiServer"]["extraArgs"][0]["name"],
        "event-ttl"
    );
    assert_eq!(cluster.node("w1")["metadata"]["labels"]["disk"], "fast");
    assert_eq!(cluster.node("w1")["spec"]["taints"][0]["key"], "gpu");
    assert!(fresh.host("w1", |host| {
        host.kubelet_flags.contains(&"--registry-qps=7".into())
    }));
}

#[test]
fn the_file_of_a_cluster_holds_no_secret() {
    let world = World::fresh();
    let variable = "{name: HTTPS_PROXY, value: 'http://me:made-up-1@proxy.test'}";
    world.write(
        "k.yaml",
        &format!("kind: ClusterConfiguration\napiServer: {{extraEnvs: [{variable}]}}"),
    );
    world.write("a.yaml", "masters: [m1]\nkubeadm-config: k.yaml\nregistries: {private.test: {user: me, password: made-up-2, plain-http: true}}");
    world.run("up -f a.yaml").ok();
    world
        .run("init --from-cluster --master m1 -o b.yaml")
        .ok()
        .says("put it in private.test.password");
    let read = |name| std::fs::read_to_string(world.path(name)).unwrap();
    let text = read("b.yaml") + &read("b.kubeadm.yaml.incomplete");
    world.write("private.test.password", "made-up-2");
    world.run("up -f b.yaml").exits(2).says("b.kubeadm.yaml");
    assert!(
        !text.contains("made-up") && text.contains("plain-http: true"),
        "{text}"
    );
}

#[test]
fn an_upgrade_pulls_through_the_owners_mirrors() {
    let world = adopted();
    world.run("upgrade --master m1 --to 1.36").ok();
    let log = world.log();
    log.assert_order(&["w1: set up the registries", "w1: pull images"]);
    assert!(log.step("w1: set up the registries").list("FILE_TEXTS")[0].contains("cache.test"));
}

#[test]
fn the_routes_of_the_owners_network_do_not_stop_a_restore() {
    let world = adopted();
    world.run("backup --master m1 -o lab.backup").ok();
    let routes = r#"[{"dst": "default", "dev": "eth0"}, {"dst": "10.244.21.0/24", "dev": "eth0"}]"#;
    world.host("m1", |host| host.facts.insert("routes", routes));
    world.run("restore --master m1 lab.backup --yes").ok();

    let fresh = World::fresh();
    fresh.host("m1", |host| host.facts.insert("routes", routes));
    fresh
        .run("up --master m1 --cni none")
        .exits(3)
        .says("overlaps");
}

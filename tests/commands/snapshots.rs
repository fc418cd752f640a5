//! Each command's steps, inputs and messages, held to the files in tests/snapshots.

use crate::scripted::{EXPIRED, Snapshot, World, mirror_address};

const CLUSTER_FILE: &str = r#"
version: 1
name: shop
pod-cidr: 10.200.0.0/16
service-cidr: 10.201.0.0/16
registry-mirror: https://images.test
single-node: true
kubeadm-config: kubeadm.yaml
ssh: {user: ops}
kubelet-args: {max-pods: 40}
masters: [m1]
workers:
  - {host: w1, node-name: gpu, labels: {tier: fast, old: label}, taints: ["gpu=only:NoSchedule"]}
hooks:
  before-install: echo before-install
  after-install: echo after-install
  before-join: {run: echo before-join, hosts: masters}
  after-join: echo after-join
  before-reset: echo before-reset
  after-reset: echo after-reset
files:
  - {from: motd, to: /etc/motd, mode: 0640, hosts: workers}
addons:
  - manifest: addon.yaml
registries:
  private.test: {user: me, password: made-up}
  plain.test: {plain-http: true}
"#;

const KUBEADM_BEFORE: &str = "
kind: ClusterConfiguration
apiServer: {extraArgs: [{name: v, value: '1'}]}
---
kind: KubeletConfiguration
maxPods: 50
";

const KUBEADM_AFTER: &str = "
kind: ClusterConfiguration
apiServer: {certSANs: [api.test]}
scheduler: {extraArgs: [{name: v, value: '2'}]}
dns: {imageTag: v1.12.0}
---
kind: KubeletConfiguration
maxPods: 60
---
kind: KubeProxyConfiguration
mode: nftables
";

#[test]
fn a_fresh_cluster_by_the_two_commands() {
    let world = World::fresh();
    let mut snapshot = Snapshot::of(&world);
    snapshot.run("setup-master m1");
    snapshot.run("setup-workers --master m1 w1 w2");
    snapshot.assert_matches("fresh");
}

#[test]
fn a_fresh_cluster_by_up() {
    let world = World::fresh();
    let mut snapshot = Snapshot::of(&world);
    snapshot.run("check --master m1 w1");
    snapshot.run("up --master m1 w1 --dry-run");
    snapshot.run("up --master m1 w1 --verify");
    snapshot.assert_matches("up");
}

#[test]
fn a_built_cluster() {
    let world = World::built();
    let mut snapshot = Snapshot::of(&world);
    snapshot.run("up --master m1 w1 w2");
    snapshot.run("setup-master m1");
    snapshot.run("setup-workers --master m1 w1 w2");
    snapshot.run("wait-ready --master m1");
    snapshot.run("status --master m1");
    snapshot.run("verify --master m1 --dry-run");
    snapshot.run("diagnose --master m1 -o diagnosis.tar.gz");
    snapshot.assert_matches("built");
}

#[test]
fn a_cluster_whose_file_changes() {
    let world = World::fresh();
    world.write("shop.yaml", CLUSTER_FILE);
    world.write("kubeadm.yaml", KUBEADM_BEFORE);
    world.write("motd", "hello");
    world.write(
        "addon.yaml",
        "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: default}}",
    );
    let mut snapshot = Snapshot::of(&world);
    snapshot.run("up -f shop.yaml");
    snapshot.run("up -f shop.yaml");

    let changed = CLUSTER_FILE
        .replace("tier: fast, old: label", "tier: slow")
        .replace("gpu=only", "spot=yes")
        .replace("max-pods: 40", "max-pods: 45")
        .replace("single-node: true", "single-node: false")
        .replace("  plain.test: {plain-http: true}\n", "");
    world.write("shop.yaml", &changed);
    world.write("kubeadm.yaml", KUBEADM_AFTER);
    snapshot.run("up -f shop.yaml --dry-run");
    snapshot.run("up -f shop.yaml");
    snapshot.run("up -f shop.yaml");
    snapshot.run("reset -f shop.yaml --yes");
    snapshot.assert_matches("changed");
}

#[test]
fn an_untidy_host_behind_a_proxy() {
    let world = World::fresh();
    world.host("m1", |host| {
        host.tools.retain(|tool| tool != "iptables");
        host.facts.extend([
            ("firewall", "ufw"),
            ("swap-in-fstab", "yes"),
            ("network-manager", "yes"),
        ]);
        host.facts
            .extend([("bridge-netfilter", ""), ("libc", "glibc 2.28")]);
        host.write("/etc/environment", "https_proxy=http://proxy.test:3128");
    });
    let mut snapshot = Snapshot::of(&world);
    snapshot.run("setup-master m1 --cni flannel --kubernetes-version 1.31 --download-on-hosts");
    snapshot.assert_matches("untidy-host");
}

#[test]
fn kubeconfig() {
    let world = World::fresh();
    world
        .run(&format!(
            "setup-master m1 --name shop --endpoint {}",
            mirror_address()
        ))
        .ok();
    let mut snapshot = Snapshot::of(&world);
    snapshot.run("kubeconfig --master m1 -o shop.conf");
    snapshot.assert_matches("kubeconfig");
    let written = std::fs::read_to_string(world.path("shop.conf")).unwrap();
    assert!(written.contains("current-context: shop"), "{written}");
}

#[test]
fn cilium() {
    let world = World::fresh();
    let mut snapshot = Snapshot::of(&world);
    snapshot.run("setup-master m1 --cni cilium");
    snapshot.run("setup-master m1");
    snapshot.assert_matches("cilium");
}

#[test]
fn bridge_routes_reach_nodes_that_were_not_named() {
    let world = World::fresh();
    let mut snapshot = Snapshot::of(&world);
    snapshot.run("up --master m1 w1 --cni bridge");
    snapshot.run("setup-workers --master m1 w2");
    snapshot.run("setup-workers --master m1 w2");
    world.host("w1", |host| host.is_down = true);
    snapshot.run("setup-workers --master m1 w3");
    snapshot.assert_matches("bridge");
}

#[test]
fn several_masters() {
    let world = World::fresh();
    let mut snapshot = Snapshot::of(&world);
    snapshot.run("up --master m1,m2,m3 --vip 192.0.2.250 w1");
    snapshot.run("up --master m1,m2,m3 w1");
    snapshot.run("remove-node --master m1 m3 --yes");
    snapshot.run("reset --master m1 m2 --yes");
    snapshot.run("setup-master m1 m2");
    snapshot.assert_matches("several-masters");
}

#[test]
fn token_and_join() {
    let world = World::built();
    let mut snapshot = Snapshot::of(&world);
    snapshot.run("token --master m1 --dry-run");
    let token = snapshot.run("token --master m1 --ttl 2h");
    world.write("join.txt", token.json()["token"].as_str().unwrap());
    world.host("w3", |host| host.facts.insert("firewall", "ufw"));
    snapshot.run("join w3 --token-file join.txt");
    snapshot.run("join w3 --token-file join.txt");
    snapshot.run("reset --master m1 w3 --yes");
    snapshot.assert_matches("join");
}

#[test]
fn remove_node_and_reset() {
    let world = World::built();
    let mut snapshot = Snapshot::of(&world);
    snapshot.run("remove-node --master m1 w2 --dry-run");
    snapshot.run("remove-node --master m1 w2 --yes");
    snapshot.run("reset --master m1 w1 --dry-run");
    snapshot.run("reset --master m1 w1 --yes");
    snapshot.run("reset --master m1 m1 w1 w3 --yes");
    snapshot.assert_matches("remove");
}

#[test]
fn upgrade() {
    let world = World::built_with_three_masters();
    let mut snapshot = Snapshot::of(&world);
    snapshot.run("upgrade --master m1 --to 1.36 --dry-run");
    snapshot.run("upgrade --master m1 --to 1.36");
    snapshot.run("upgrade --master m1 --to 1.36");
    snapshot.assert_matches("upgrade");
}

#[test]
fn backup_and_restore() {
    let world = World::built_with_three_masters();
    let mut snapshot = Snapshot::of(&world);
    snapshot.run("backup --master m1 -o lab.backup");
    snapshot.run("restore --master m1 lab.backup --yes");
    snapshot.run("restore --master m1,m2,m3 lab.backup --dry-run");
    snapshot.run("restore --master m1,m2,m3 lab.backup --yes");
    snapshot.assert_matches("restore");
}

#[test]
fn renew_certs() {
    let world = World::built_with_three_masters();
    world.host("m2", |host| host.kubelet_certificate = EXPIRED);
    let mut snapshot = Snapshot::of(&world);
    snapshot.run("renew-certs --master m1 --dry-run");
    snapshot.run("renew-certs --master m1");
    snapshot.assert_matches("renew-certs");
}

#[test]
fn helm_and_the_demo() {
    let world = World::built();
    let chart = format!("http://{}/web.tgz", mirror_address());
    let mut snapshot = Snapshot::of(&world);
    snapshot.run("setup-helm --master m1");
    snapshot.run("setup-helm --master m1");
    snapshot.run("demo start --master m1 --dry-run");
    snapshot.run("demo start --master m1");
    snapshot.run("demo stop --master m1");
    snapshot.run(&format!("demo start {chart} --master m1 --namespace shop"));
    snapshot.run(&format!("demo stop {chart} --master m1 --namespace shop"));
    snapshot.assert_matches("demo");
}

#[test]
fn ceph() {
    let world = World::built();
    world.host("w1", |host| host.facts.insert("firewall", "firewalld"));
    let mut snapshot = Snapshot::of(&world);
    snapshot.run("setup-ceph --master m1 w1,w2 192.0.2.0/24 192.0.2.0/24 helm sdb --dry-run");
    snapshot.run("setup-ceph --master m1 w1,w2 192.0.2.0/24 192.0.2.0/24 helm sdb");
    snapshot.run("setup-ceph --master m1 w1 192.0.2.0/24 192.0.2.0/24 helm sdb");
    world.host("w1", |host| host.facts.insert("ceph-volumes", "yes"));
    snapshot.run("remove-node --master m1 w1 --yes");
    snapshot.assert_matches("ceph");
}

#[test]
fn all() {
    let world = World::built();
    let mut snapshot = Snapshot::of(&world);
    snapshot.run("all --master m1 w1,w3 192.0.2.0/24 192.0.2.0/24 helm sdb");
    snapshot.assert_matches("all");
}

#[test]
fn a_cluster_from_a_bundle() {
    let world = World::fresh();
    let registry = format!("--registry-mirror http://{}", mirror_address());
    world
        .run(&format!("bundle -o lab.bundle --arch amd64 {registry}"))
        .ok();
    let mut snapshot = Snapshot::of(&world);
    snapshot.run("up --master m1 w1 --bundle lab.bundle --verify");
    world.host("w1", |host| host.images.clear());
    snapshot.run("demo start --master m1 --bundle lab.bundle");
    snapshot.assert_matches("bundle");
}

#[test]
fn work_on_a_built_cluster() {
    let world = World::built();
    let archive = crate::support::archive::docker(&["shop:1"], "amd64", "");
    std::fs::write(world.path("shop.tar"), archive).unwrap();
    let mut snapshot = Snapshot::of(&world);
    snapshot.run("exec --master m1 --on w1 --sudo uptime");
    snapshot.run("load-image --master m1 --on w1 shop.tar");
    snapshot.run("reboot --master m1 w1");
    snapshot.run("up --master m1 --addon load-balancer=192.0.2.200-192.0.2.201");
    world.host("w3", |host| {
        host.has_thin_link = true;
        host.tools.push("curl".into());
    });
    snapshot.run("setup-workers --master m1 w3");
    snapshot.assert_matches("work");
}

#[test]
fn a_chart_with_no_version() {
    let world = World::built();
    let start = |repository: &str| {
        let repo = format!("http://{}/{repository}", mirror_address());
        format!("demo start web --repo {repo} --master m1")
    };
    world.run(&start("first")).ok();
    let mut snapshot = Snapshot::of(&world);
    snapshot.run(&start("later"));
    snapshot.assert_matches("chart-version");
}

#[test]
fn a_restore_after_a_revocation() {
    let world = World::built();
    let login = "kubeconfig --master m1 --server https://lab.test --namespace shop --for ada";
    world.run(login).ok();
    world.run("backup --master m1 -o lab.backup").ok();
    world.run(&format!("{login} --revoke")).ok();
    let mut snapshot = Snapshot::of(&world);
    snapshot.run("restore --master m1 lab.backup --yes");
    snapshot.assert_matches("restore-revoked");
}

#[test]
fn reset_of_a_former_node_and_of_a_master_with_no_etcd() {
    let world = World::built_with_three_masters();
    world.host("w3", |host| host.facts.insert("prepared", "yes"));
    for name in ["m1", "m2", "m3"] {
        world.host(name, |host| host.has_sick_etcd = true);
    }
    let mut snapshot = Snapshot::of(&world);
    snapshot.run("reset --master m1 m3 --yes");
    snapshot.run("reset --master m1 w3 --yes");
    snapshot.assert_matches("reset-guards");
}

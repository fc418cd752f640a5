//! The files of ssh, Vagrant, Terraform, RKE and KubeOne.

use super::{each, found, hosts};
use serde_json::{Value, json};

fn outputs(values: Value) -> String {
    let pairs = values.as_object().unwrap().iter();
    let pairs =
        pairs.map(|(name, value)| (name.clone(), json!({"sensitive": false, "value": value})));
    Value::Object(pairs.collect()).to_string()
}

#[test]
fn vagrants_ssh_config_gives_the_login_and_the_key() {
    let config = "Host m1\n  HostName 127.0.0.1\n  User vagrant\n  Port 2222\n  UserKnownHostsFile /dev/null\n  \
                  PasswordAuthentication no\n  IdentityFile \"keys/m1\"\n";
    let run = hosts(config, "--json --master m1").never_says("warning");
    assert_eq!(each(&run, "node_name"), ["m1"]);
    assert!(each(&run, "key")[0].ends_with("/lab/keys/m1"));
    assert_eq!(found(run), ["master vagrant@127.0.0.1:2222"]);
}

#[test]
fn an_ssh_config_follows_patterns_and_its_own_jump_host() {
    let config = "Host gate\n HostName 192.0.2.1\n Port=2200\nHost w1 first\n HostName 198.51.100.1\n\
                  Host w2\n User pi\n CertificateFile c\nHost * !gate\n ProxyJump gate\nHost *\n User ops\n";
    let run =
        hosts(config, "--json").says("not used (see --identity and --ssh-option): CertificateFile");
    assert_eq!(each(&run, "jump"), ["ops@192.0.2.1:2200"; 2]);
    assert_eq!(found(run), ["worker ops@198.51.100.1", "worker pi@w2"]);
}

#[test]
fn numbered_outputs_are_gathered() {
    let file = outputs(json!({
        "master_public_ip": "192.0.2.10", "worker10_ip": "192.0.2.20", "worker_1_public_ip": "192.0.2.11",
        "worker_2_public_ip": "192.0.2.12", "worker_count": 3, "worker_1_ipv6": "2001:db8::1",
    }));
    assert_eq!(
        found(hosts(file, "--json").says("worker_count, worker_1_ipv6")),
        [
            "master 192.0.2.10",
            "worker 192.0.2.11",
            "worker 192.0.2.12",
            "worker 192.0.2.20"
        ]
    );
}

#[test]
fn ssh_goes_to_public_addresses_and_nodes_take_the_private_ones() {
    let file = outputs(json!({
        "master_public_ip": "192.0.2.10", "master_private_ip": "198.51.100.10",
        "worker_private_ips": ["198.51.100.11"], "worker_public_ips": ["192.0.2.11"],
    }));
    let run = hosts(&file, "--json").never_says("warning");
    assert_eq!(
        each(&run, "node_address"),
        ["198.51.100.10", "198.51.100.11"]
    );
    assert_eq!(found(run), ["master 192.0.2.10", "worker 192.0.2.11"]);
    assert_eq!(
        found(hosts(&file, "--json --worker-group worker_private_ips"))[1],
        "worker 198.51.100.11"
    );
}

#[test]
fn only_outputs_with_addresses_are_offered() {
    let file =
        outputs(json!({"size": "large", "boxes": ["192.0.2.1"], "settings": {"a": {"b": 1}}}));
    let run = hosts(&file, "").exits(2).says("from: boxes");
    run.never_says("size").never_says("settings");
    assert_eq!(
        found(hosts(&file, "--json --worker-group boxes")),
        ["worker 192.0.2.1"]
    );
}

#[test]
fn rkes_nodes_are_read() {
    let file = "cluster_name: a\nssh_key_path: rke.pem\nbastion_host: {address: '', user: ''}\nnodes:
  - {address: 192.0.2.10, user: ubuntu, role: [controlplane, etcd], internal_address: '', hostname_override: head}
  - {address: 192.0.2.11, user: ubuntu, role: [worker], port: '2222', internal_address: 198.51.100.11}
  - {address: 192.0.2.12, user: ubuntu, role: [etcd]}";
    let run = hosts(file, "--json")
        .says("not used: cluster_name")
        .says("not master or worker: 192.0.2.12");
    assert_eq!(each(&run, "node_name"), ["head", "-"]);
    assert_eq!(each(&run, "node_address"), ["-", "198.51.100.11"]);
    assert!(each(&run, "key")[1].ends_with("/lab/rke.pem"));
    assert_eq!(
        found(run),
        ["master ubuntu@192.0.2.10", "worker ubuntu@192.0.2.11:2222"]
    );
}

#[test]
fn kubeones_outputs_are_read() {
    let file = outputs(json!({
        "kubeone_hosts": {"control_plane": {
            "public_address": ["192.0.2.10"], "private_address": ["198.51.100.2"], "ssh_user": "root", "ssh_port": 22,
        }},
        "kubeone_static_workers": {"pool": {
            "private_address": ["198.51.100.3"], "hostnames": ["w1"], "ssh_user": "ops", "bastion": "192.0.2.1",
        }},
    }));
    let run = hosts(file, "--json");
    assert_eq!(each(&run, "node_address"), ["198.51.100.2", "198.51.100.3"]);
    assert_eq!(each(&run, "jump"), ["-", "ops@192.0.2.1"]);
    assert_eq!(
        found(run),
        ["master root@192.0.2.10:22", "worker ops@198.51.100.3"]
    );
}

#[test]
fn a_kubeone_manifest_is_named() {
    hosts(
        "apiVersion: kubeone.k8c.io/v1beta2\nkind: KubeOneCluster",
        "",
    )
    .exits(2)
    .says("KubeOne manifest");
}

//! The steps that run kubeadm or etcdctl. Where the real one could not succeed, the model panics and fails the test.

use super::cluster::{Cluster, document, key, object, text};
use super::endpoint;
use super::host::{ADMIN_CONF, API_SERVER, CA, CA_FILE, CLIENT, DROP_IN, KUBELET_CONF};
use super::model::Model;
use super::session::Reply;
use super::step::Step;
use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::{Compression, write::GzEncoder};
use regex::Regex;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use std::io::Write;

pub const SHARED_KEYS: &str = "the-keys-that-masters-share";

pub fn init(model: &mut Model, host: &str, step: &Step) -> Reply {
    if model.host(host).state() == "master" {
        return Reply::value("overtaken", "yes");
    }
    assert!(
        !model.has_quorum(),
        "a second cluster was made beside the first"
    );
    let config = document(step.text("CONFIG"), "ClusterConfiguration");
    let own = format!("{}:6443", model.host(host).address);
    let endpoint = config["controlPlaneEndpoint"]
        .as_str()
        .map_or(own, String::from);
    model.cluster = Cluster {
        endpoint,
        ..Cluster::default()
    };
    model.cluster.store_config(&config);
    let server = model.cluster.endpoint.clone();
    let mut info = object("ConfigMap", "kube-public", "cluster-info");
    info["data"] = json!({"kubeconfig": admin_conf(&server)});
    model.cluster.put(info);
    model.cluster.apply(step.text("RECORD"));
    if step
        .list("LAST_OBJECTS")
        .iter()
        .any(|name| name == "daemonset/kube-proxy")
    {
        model
            .cluster
            .put(object("DaemonSet", "kube-system", "kube-proxy"));
        model
            .cluster
            .store_proxy_config(step.text("CONFIG"), &server);
    }
    register(
        model,
        host,
        step,
        &document(step.text("CONFIG"), "InitConfiguration"),
        true,
    )
}

pub fn join(model: &mut Model, host: &str, step: &Step) -> Reply {
    let config = document(step.text("CONFIG"), "JoinConfiguration");
    let token = text(&config["discovery"]["tlsBootstrapToken"]).to_owned();
    let state = model.host(host).state();
    assert!(model.has_quorum(), "no API server answers");
    assert!(
        model.cluster.tokens().contains(&token),
        "the cluster does not know the token"
    );
    assert!(
        step.text("CA") == CA.trim_end(),
        "that is not the cluster's CA"
    );
    assert!(
        state != "master" && (state != "worker" || step.flag("TAKE_OVER")),
        "the host is a {state}"
    );
    assert!(
        !model
            .cluster
            .objects
            .contains_key(&key("Node", "", step.text("NODE_NAME"))),
        "its Node exists"
    );
    let is_master = config["controlPlane"].is_object();
    let server = endpoint::published(model);
    assert!(
        endpoint::leads_to_cluster(model, host, &server),
        "it cannot reach {server}"
    );
    assert!(
        !is_master || model.cluster.config()["controlPlaneEndpoint"].is_string(),
        "kubeadm adds no master to a cluster without an endpoint"
    );
    assert!(
        step.text("KEYS") == if is_master { SHARED_KEYS } else { "" },
        "only masters get the keys"
    );
    register(model, host, step, &config, is_master)
}

/// What init, join and restore share: the host's files, its Node and its etcd member.
fn register(model: &mut Model, host: &str, step: &Step, config: &Value, is_master: bool) -> Reply {
    let name = step.text("NODE_NAME");
    let server = endpoint::published(model);
    let admin_conf = admin_conf(&server);
    let host = model.host(host);
    assert!(
        host.services.contains("containerd") && host.programs.contains_key("kubeadm"),
        "it is not prepared"
    );
    host.wipe();
    host.write_files(step);
    host.write(CA_FILE, CA);
    host.write(KUBELET_CONF, &server);
    if is_master {
        host.write(ADMIN_CONF, &admin_conf);
        host.write(API_SERVER, &host.address.clone());
    }
    host.set_marker("node-name", name);
    host.joined = super::host::now();
    if step.flag("OWES_HOOK") {
        host.set_marker("after-join", "");
    }
    host.clear_marker("after-reset");
    host.clear_marker("former-node");
    host.clear_marker("unfinished-remove-node");
    host.clear_marker("unfinished-reset");
    host.start_kubelet();
    let reply = Reply::value("kubelet-started", host.kubelet_started_text());

    let address = host.address.clone();
    // By the address, so that the range does not depend on which host joins first.
    let [.., subnet, own] = address.parse::<std::net::Ipv4Addr>().unwrap().octets();
    let second = if address.starts_with("198.18.") {
        242 + subnet
    } else {
        244
    };
    let range = format!("10.{second}.{own}.0/24");
    let mut node = object("Node", "", name);
    node["metadata"]["labels"] = json!({"kubernetes.io/hostname": name});
    let created = humantime::format_rfc3339_seconds(std::time::SystemTime::now());
    node["metadata"]["creationTimestamp"] = created.to_string().into();
    node["spec"] = json!({"podCIDR": range, "taints": config["nodeRegistration"]["taints"]});
    node["status"] = json!({"addresses": [{"type": "InternalIP", "address": address}]});
    if is_master {
        node["metadata"]["labels"]["node-role.kubernetes.io/control-plane"] = "".into();
        let earlier = model.cluster.members.insert(name.to_owned(), address);
        assert!(earlier.is_none(), "etcd still has a member {name}");
    }
    model.cluster.put(node);
    reply
}

pub fn admin_conf(server: &str) -> String {
    format!(
        "clusters:
- cluster:
    server: https://{server}
    certificate-authority-data: {}
users:
- user:
    client-certificate-data: {}
    client-key-data: bm90IGEga2V5",
        BASE64_STANDARD.encode(CA),
        BASE64_STANDARD.encode(CLIENT)
    )
}

pub fn cluster_info(model: &Model) -> Reply {
    let kubeconfig = admin_conf(&endpoint::published(model));
    Reply::value("cluster-info", json!({"data": {"kubeconfig": kubeconfig}}))
}

pub fn upgrade(model: &mut Model, host: &str, step: &Step) -> Reply {
    let version = step.text("VERSION");
    assert!(
        model.host(host).programs["kubeadm"] == version,
        "the host has the old kubeadm"
    );
    let mut config = model.cluster.config();
    if step.flag("APPLIES") {
        config["kubernetesVersion"] = format!("v{version}").into();
        model.cluster.store_config(&config);
    }
    assert!(
        config["kubernetesVersion"] == format!("v{version}"),
        "no master has applied the upgrade"
    );
    Reply::done()
}

fn member_id(address: &str) -> u64 {
    0xe7cd00 + address.rsplit('.').next().unwrap().parse::<u64>().unwrap()
}

pub fn members(model: &mut Model, host: &str) -> Reply {
    if model.host(host).state() != "master" {
        return Reply::done();
    }
    let host = model.host(host);
    let runs_etcd = !host.has_sick_etcd && host.files.get(API_SERVER) == Some(&host.address);
    if !runs_etcd || !model.has_quorum() {
        return Reply::fail(
            "etcd does not list its members",
            "Error: context deadline exceeded",
        );
    }
    let mut members = Vec::new();
    let mut health = Vec::new();
    for (name, address) in &model.cluster.members {
        let client = format!("https://{address}:2379");
        let peer = format!("https://{address}:2380");
        members.push(json!({"ID": member_id(address), "name": name, "peerURLs": [peer], "clientURLs": [client]}));
        health.push(json!({"endpoint": client, "health": model.is_member_healthy(address)}));
    }
    Reply::Done(vec![
        ("members".into(), json!({"members": members}).to_string()),
        ("health".into(), json!(health).to_string()),
    ])
}

pub fn remove_member(model: &mut Model, step: &Step) -> Reply {
    model
        .cluster
        .members
        .retain(|_, address| format!("{:x}", member_id(address)) != step.text("MEMBER"));
    assert!(model.has_quorum(), "etcd has lost its quorum");
    Reply::done()
}

pub fn back_up(model: &mut Model) -> Reply {
    // etcd ends a snapshot with the SHA-256 of the rest.
    let mut snapshot = vec![model.backups.len() as u8];
    snapshot.extend(Sha256::digest(&snapshot));
    model.backups.push(model.cluster.clone());
    compressed(&snapshot)
}

pub fn compressed(content: &[u8]) -> Reply {
    let mut packed = GzEncoder::new(Vec::new(), Compression::fast());
    packed.write_all(content).unwrap();
    Reply::Data(packed.finish().unwrap(), Vec::new())
}

pub fn restore(model: &mut Model, host: &str, step: &Step) -> Reply {
    model.cluster = std::mem::take(&mut model.unpacked);
    model.cluster.members.clear();
    register(
        model,
        host,
        step,
        &document(step.text("CONFIG"), "InitConfiguration"),
        true,
    )
}

pub fn readdress(model: &mut Model, name: &str, step: &Step) -> Reply {
    let (old, new) = (&step.list("OLD")[0], step.text("NEW"));
    model
        .cluster
        .members
        .insert(name.to_owned(), new.to_owned());
    let host = model.host(name);
    for path in [ADMIN_CONF, API_SERVER, KUBELET_CONF, DROP_IN] {
        let text = Regex::new(&format!(r"{old}\b"))
            .unwrap()
            .replace_all(&host.files[path], new)
            .into_owned();
        host.write(path, &text);
    }
    host.set_marker("readdressing", &format!("{old} {new}\n/a/copy"));
    host.set_marker("new-address", "");
    host.start_kubelet();
    Reply::done()
}

/// Each node that is not at the address which it has registered, or whose firewall is in the way.
pub fn unreached_kubelets(model: &mut Model, step: &Step) -> Reply {
    let mut unreached = Vec::new();
    for (node, address) in step.list("NODES").iter().zip(step.list("ADDRESSES")) {
        if model
            .find(address)
            .is_none_or(|host| host.blocks_kubelet_port)
        {
            unreached.push((node.clone(), "i/o timeout".to_owned()));
        }
    }
    Reply::Done(unreached)
}

pub fn who_answers(model: &mut Model, step: &Step) -> Reply {
    let who = match model
        .find(step.text("ADDRESS"))
        .filter(|host| !host.is_down)
    {
        None => "nobody",
        Some(host) if host.kubelet_started.is_none() => "host",
        Some(host) if host.marker("node-name") == Some(step.text("NODE")) => "node",
        Some(_) => "another",
    };
    Reply::value("who", who)
}

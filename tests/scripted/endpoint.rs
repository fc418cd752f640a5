//! How the made-up nodes reach their API servers: directly, by a VIP, or through their balancers.

use super::cluster::{key, text};
use super::host::{ADMIN_CONF, Host, KUBELET_CONF};
use super::model::Model;
use super::nodes::admin_conf;
use super::session::Reply;
use super::step::Step;

const BALANCER: &str = "127.0.0.1:7446";
const CONFIG: &str = "/etc/k8s-cluster/balancer.cfg";

pub fn give_balancer(host: &mut Host, masters: &[String]) {
    let lines = masters
        .iter()
        .map(|master| format!("server {master} {master}:6443\n"));
    host.write(CONFIG, &String::from_iter(lines));
}

/// The server that cluster-info gives new nodes.
pub fn published(model: &Model) -> String {
    let stored = &model.cluster.objects[&key("ConfigMap", "kube-public", "cluster-info")];
    let (_, rest) = text(&stored["data"]["kubeconfig"])
        .split_once("https://")
        .unwrap();
    rest.lines().next().unwrap().to_owned()
}

/// Whether this server leads the host to a master that runs. Any name does, apart from `nowhere.test`.
pub fn leads_to_cluster(model: &mut Model, host: &str, server: &str) -> bool {
    let config = model
        .host(host)
        .files
        .get(CONFIG)
        .cloned()
        .unwrap_or_default();
    let (name, _) = server.rsplit_once(':').unwrap();
    let mut masters = model
        .hosts
        .iter()
        .filter(|host| host.state() == "master" && !host.is_down);
    masters.any(|master| {
        let keepalived = master.files.get("/etc/keepalived/keepalived.conf");
        if server == BALANCER {
            config.contains(&format!(" {}:", master.address))
        } else if name.starts_with("192.") {
            master.address == name
                || keepalived.is_some_and(|text| text.contains(&format!(" {name}/32")))
        } else {
            name != "nowhere.test"
        }
    })
}

/// What the peers service would have done by now.
pub fn follow_masters(model: &mut Model, host: &str) {
    if model.host(host).services.contains("k8s-cluster-peers")
        && leads_to_cluster(model, host, BALANCER)
    {
        let masters = Vec::from_iter(model.cluster.members.values().cloned());
        give_balancer(model.host(host), &masters);
    }
}

pub fn try_out(model: &mut Model, host: &str, step: &Step) -> Reply {
    if leads_to_cluster(model, host, step.text("SERVER")) {
        return Reply::done();
    }
    Reply::value("trouble", "connection refused")
}

pub fn follow(model: &mut Model, host: &str, step: &Step) -> Reply {
    let server = step.text("SERVER");
    assert!(
        leads_to_cluster(model, host, server),
        "that would cut the node off"
    );
    let node = model.cluster.node(step.text("NODE_NAME"));
    node["metadata"]["annotations"][step.text("ANNOTATION")] = server.into();
    let host = model.host(host);
    if host.files.contains_key(ADMIN_CONF) {
        host.write(ADMIN_CONF, &admin_conf(server));
    }
    if host.files.get(KUBELET_CONF) != host.api_server().as_ref() {
        host.write(KUBELET_CONF, server);
        host.start_kubelet();
    }
    Reply::value("kubelet-started", host.kubelet_started_text())
}

//! The ConfigMaps that say where the API servers are, and the steps that point them elsewhere.

use super::{Api, ClusterState, text};
use crate::config::{Endpoint, pattern, yaml};
use crate::failure::Result;
use crate::remote::Step;
use regex::NoExpand;
use serde_json::json;

/// The server of a kubeconfig that kubeadm wrote.
pub fn server_in(kubeconfig: &str) -> Option<Endpoint> {
    pattern!(r"server: https://(\S+)").captures(kubeconfig)?[1]
        .parse()
        .ok()
}

fn with_server(kubeconfig: &str, server: &Endpoint) -> Option<String> {
    if server_in(kubeconfig)? == *server {
        return None;
    }
    let line = format!("server: https://{server}");
    Some(
        pattern!(r"server: https://\S+")
            .replace(kubeconfig, NoExpand(&line))
            .into(),
    )
}

fn proxy_kubeconfig(cluster: &ClusterState) -> Option<&str> {
    cluster.config_maps.get("kube-proxy")?["kubeconfig.conf"].as_str()
}

/// Where kube-proxy looks for the API servers, on every node.
pub fn of_kube_proxy(cluster: &ClusterState) -> Option<Endpoint> {
    server_in(proxy_kubeconfig(cluster)?)
}

pub fn for_kube_proxy(cluster: &ClusterState, server: &Endpoint) -> Option<Step> {
    let kubeconfig = with_server(proxy_kubeconfig(cluster)?, server)?;
    let name = format!("point kube-proxy at {server}");
    Some(patch(
        &name,
        ["kube-system", "kube-proxy", "kubeconfig.conf"],
        &kubeconfig,
    ))
}

/// kubeadm gives a node that joins the server in cluster-info.
pub fn for_new_nodes(api: &Api, server: &Endpoint) -> Result<Option<Step>> {
    let stored = api.get(&[
        "configmap",
        "cluster-info",
        "-n",
        "kube-public",
        "--ignore-not-found",
    ])?;
    let name = format!("point new nodes at {server}");
    let kubeconfig = with_server(&text(&stored["data"]["kubeconfig"]), server);
    Ok(kubeconfig.map(|text| patch(&name, ["kube-public", "cluster-info", "kubeconfig"], &text)))
}

pub fn for_kubeadm(cluster: &ClusterState, endpoint: Option<&Endpoint>) -> Option<Step> {
    if cluster.endpoint().as_ref() == endpoint {
        return None;
    }
    let mut config = cluster.config.as_object()?.clone();
    match endpoint {
        Some(endpoint) => config.insert("controlPlaneEndpoint".into(), json!(endpoint)),
        None => config.shift_remove("controlPlaneEndpoint"),
    };
    let place = ["kube-system", "kubeadm-config", "ClusterConfiguration"];
    Some(patch(
        "store the new endpoint",
        place,
        &yaml::to_text(&config.into()),
    ))
}

fn patch(step_name: &str, [namespace, name, key]: [&str; 3], text: &str) -> Step {
    let arguments = [
        "patch",
        "-n",
        namespace,
        "configmap",
        name,
        "--type=merge",
        "--patch-file=/dev/stdin",
    ];
    Api::change_step(
        step_name,
        &arguments,
        &json!({"data": {key: text}}).to_string(),
    )
}

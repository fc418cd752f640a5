//! What `status` prints, as tables and as JSON.

use super::certificate_expiry::Expiry;
use crate::cluster::Cluster;
use crate::kube::etcd::{Member, Members};
use crate::kube::{ClusterState, NodeView, PodView};
use crate::report::{Summary, redact, table};
use serde_json::json;
use std::collections::BTreeSet;

pub fn describe(
    cluster: &Cluster,
    members: &Members,
    expiries: &[Expiry],
    logins: &[String],
) -> Summary {
    let ClusterState {
        version,
        nodes,
        system,
        ..
    } = &cluster.state;
    let (server, port) = cluster.credentials.endpoint();
    let drift = drift(&cluster.state);
    let record = cluster.state.record.as_ref();
    let name = record.and_then(|record| record.settings.name.as_deref());
    let network = cluster.state.describe_network();
    let addons = cluster.state.addons();
    let addon_names = addons.iter().map(|(addon, version)| match version {
        Some(version) => format!("{} {version}", addon.name()),
        None => addon.name().to_owned(),
    });
    let addons = addons
        .iter()
        .map(|(addon, version)| json!({"name": addon.name(), "version": version}));
    let mut place = format!("at {server}:{port}");
    if cluster.credentials.are_for_balancers() {
        place += ", where each node has a balancer of its own";
    }
    if cluster.state.endpoint_change().is_some() {
        place += "; some nodes still use the former endpoint, until `up` reaches them";
    }
    let mut parts = vec![
        format!("Kubernetes {version} {place}"),
        format!("name:     {}", name.unwrap_or("-")),
        format!("network:  {network}"),
        format!(
            "add-ons:  {}",
            or_dash(&Vec::from_iter(addon_names).join(", "))
        ),
        format!("logins:   {}\n", or_dash(&logins.join(", "))),
        node_table(nodes),
        pod_table(&system.pods),
        master_table(members, expiries),
    ];
    parts.extend(drift.iter().map(|line| format!("version drift: {line}")));
    Summary {
        text: Some(redact(&parts.join("\n"))),
        data: json!({
            "version": version, "nodes": nodes, "pods": system.pods,
            "etcd": members, "certificates": expiries, "drift": drift,
            "name": name, "network": network, "addons": Vec::from_iter(addons), "logins": logins,
        }),
        ..Default::default()
    }
}

fn drift(cluster: &ClusterState) -> Vec<String> {
    let behind = cluster.nodes.iter().filter(|node| {
        node.kubelet()
            .is_some_and(|version| version != cluster.version)
    });
    let mut lines: Vec<String> = behind
        .map(|node| {
            format!(
                "{} runs {}, but the cluster runs {}",
                node.name, node.version, cluster.version
            )
        })
        .collect();
    let runtimes: BTreeSet<&str> = cluster
        .nodes
        .iter()
        .map(|node| node.runtime.as_str())
        .filter(|name| !name.is_empty())
        .collect();
    if runtimes.len() > 1 {
        lines.push(format!(
            "the nodes run {}",
            Vec::from_iter(runtimes).join(" and ")
        ));
    }
    lines
}

fn master_table(members: &Members, expiries: &[Expiry]) -> String {
    let names = members
        .0
        .iter()
        .map(|member| &member.name)
        .chain(expiries.iter().map(|expiry| &expiry.node));
    let row = |name: &String| {
        let etcd = members
            .0
            .iter()
            .find(|member| member.name == *name)
            .map_or("-", |member| match member {
                Member { learner: true, .. } => "learner",
                Member { healthy: true, .. } => "healthy",
                _ => "unhealthy",
            });
        let expiry = expiries.iter().find(|expiry| expiry.node == *name);
        let expiry = expiry.map_or("-".into(), |expiry| {
            format!("{}, in {} days", &expiry.expires[..10], expiry.days_left)
        });
        [or_dash(name).to_owned(), etcd.to_owned(), expiry]
    };
    table(
        ["MASTER", "ETCD", "CERTIFICATES EXPIRE"],
        names.collect::<BTreeSet<_>>().into_iter().map(row),
    )
}

fn node_table(nodes: &[NodeView]) -> String {
    let row = |node: &NodeView| {
        let cordon = if node.unschedulable {
            ",SchedulingDisabled"
        } else {
            ""
        };
        [
            node.name.clone(),
            format!("{}{cordon}", if node.ready { "Ready" } else { "NotReady" }),
            (if node.master { "master" } else { "worker" }).to_owned(),
            node.address
                .map_or_else(|| "-".into(), |address| address.to_string()),
            node.version.clone(),
            node.runtime.clone(),
        ]
    };
    table(
        ["NODE", "STATUS", "ROLE", "ADDRESS", "VERSION", "RUNTIME"],
        nodes.iter().map(row),
    )
}

fn pod_table(pods: &[PodView]) -> String {
    let row = |pod: &PodView| {
        let status = if pod.status == "Running" && !pod.ready {
            "NotReady"
        } else {
            &pod.status
        };
        [
            pod.name.clone(),
            status.to_owned(),
            pod.restarts.to_string(),
            or_dash(&pod.node).to_owned(),
        ]
    };
    table(
        ["SYSTEM POD", "STATUS", "RESTARTS", "NODE"],
        pods.iter().map(row),
    )
}

pub fn or_dash(text: &str) -> &str {
    if text.is_empty() { "-" } else { text }
}

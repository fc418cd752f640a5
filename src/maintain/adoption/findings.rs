//! What `adopt` shows before it asks: what it has found, and what it will change.

use crate::cluster::Cluster;
use crate::failure::{Failure, Result};
use crate::fleet::QUICK_WORK;
use crate::node::facts::kubelet_flags;
use crate::node::kubeadm::patches::{self, ManifestEdits, Place};
use crate::node::{SurveyedHost, adoption};
use crate::report;
use crate::spec::ClusterSpec;
use crate::survey::Survey;
use serde::Serialize;
use serde_json::{Value, json};

#[derive(Serialize)]
struct NodeFindings {
    name: String,
    /// Each program's version, by its name.
    programs: serde_json::Map<String, Value>,
    /// The names of its edits by hand, without their values.
    edits: Vec<String>,
}

/// Returns the same for `--json`. It changes nothing, and fails if the edits of a master cannot be told.
pub fn show(cluster: &Cluster, survey: &Survey, due: &[&SurveyedHost]) -> Result<Value> {
    let spec = &survey.spec;
    let nodes = cluster.run.gather(due, QUICK_WORK, |node| {
        let programs = adoption::programs(&node.machine).into_iter();
        let mut edits = hand_edits(cluster, spec, node)?;
        let flags = kubelet_flags::of_owner(&node.machine.facts).into_keys();
        edits.extend(flags.map(|flag| format!("kubelet --{flag}")));
        Ok(NodeFindings {
            name: node.machine.name.to_string(),
            programs: programs
                .map(|(component, version)| (component.name().into(), json!(version)))
                .collect(),
            edits,
        })
    })?;
    if nodes.len() < due.len() {
        return Err(Failure::refused(
            "not every node's hand edits can be kept; nothing was changed",
        ));
    }

    let network = cluster.state.describe_network();
    let (server, port) = cluster.credentials.endpoint();
    let summary = format!(
        "found Kubernetes {} at {server}:{port}, with pods in {} and Services in {}; pod network: {network}",
        spec.version, spec.pod_cidr, spec.service_cidr
    );
    report::note(None, &summary);
    for (node, found) in &nodes {
        let programs = found.programs.iter();
        let programs =
            programs.map(|(name, version)| format!("{name} {}", crate::kube::text(version)));
        let label = Some(node.host.label.as_str());
        report::note(
            label,
            &format!("found {}", Vec::from_iter(programs).join(", ")),
        );
        if !found.edits.is_empty() {
            report::note(
                label,
                &format!("keeping the edits: {}", found.edits.join(", ")),
            );
        }
    }
    if !due.is_empty() {
        report::note(
            None,
            "each node gets copies of these programs in /usr/local, units that start them, and lasting kernel settings; nothing is restarted",
        );
    }
    Ok(json!({
        "version": spec.version, "network": network,
        "pod-cidr": spec.pod_cidr, "service-cidr": spec.service_cidr,
        "nodes": Vec::from_iter(nodes.iter().map(|(_, found)| found)),
    }))
}

/// Each as the part's name and the edit's.
pub fn hand_edits(
    cluster: &Cluster,
    spec: &ClusterSpec,
    node: &SurveyedHost,
) -> Result<Vec<String>> {
    let SurveyedHost { host, machine, .. } = node;
    let mut names = Vec::new();
    if machine.is_master() {
        let place = Place::of(spec, machine);
        names =
            ManifestEdits::on_master(host, &machine.facts, &cluster.state.config, &place)?.names();
    }
    let kubelet = patches::kubelet_edits(spec, &machine.facts).names();
    names.extend(kubelet.iter().map(|name| format!("kubelet {name}")));
    Ok(names)
}

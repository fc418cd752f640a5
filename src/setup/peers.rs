//! What the hosts' peers services need from the cluster: the right to list Nodes, and word of a master that is joining.

use crate::cluster::Cluster;
use crate::failure::Result;
use crate::kube::{Api, objects};
use crate::node::install::peers::{self, JOINING_MASTER, Peer};
use crate::node::{Machine, SurveyedHost};
use crate::remote::Step;
use crate::survey::Survey;
use serde_json::json;

const ROLE: &str = "k8s-cluster:list-nodes";

/// The nodes that each install starts its service with.
pub fn known(survey: &Survey) -> Vec<Peer> {
    let nodes = survey.state.as_ref().map(|state| state.nodes.as_slice());
    peers::known(&survey.spec, &survey.nodes, nodes.unwrap_or_default())
}

/// Gives a Node its host's further addresses, if some firewall or keepalived needs them.
pub fn publish_addresses(
    cluster: &Cluster,
    survey: &Survey,
    machine: &Machine,
) -> Result<Option<Step>> {
    let step = peers::publish_addresses(
        &survey.spec,
        &machine.facts,
        &machine.name,
        Some(machine.address),
        machine.registered(),
    );
    if step.is_none() || are_followed(survey) {
        return Ok(step);
    }
    // A node that the run does not name may have the service.
    if survey.state.is_some() && is_listing_allowed(&cluster.api)? {
        return Ok(step);
    }
    Ok(None)
}

/// Whether any of the run's hosts has the service.
fn are_followed(survey: &Survey) -> bool {
    let mut nodes = survey.nodes.iter();
    nodes.any(|node| peers::is_needed(&survey.spec, &node.machine))
}

/// Whether the run has every master of the cluster among its own.
fn has_all_masters(survey: &Survey) -> bool {
    let mut nodes = survey.state.iter().flat_map(|state| &state.nodes);
    nodes.all(|node| !node.master || survey.has_node(&node.name))
}

/// Makes the cluster ready for the run's services, and withdraws what an interrupted join has announced.
pub fn prepare(cluster: &Cluster, survey: &Survey) -> Result<()> {
    for node in &cluster.state.nodes {
        if node.annotations[JOINING_MASTER].is_string() {
            let step = peers::announce_master(&node.name, "");
            cluster
                .master
                .run(step.named("forget a master that was joining"))?;
        }
    }
    if !are_followed(survey) {
        return Ok(());
    }
    // After a dry run's init there is no cluster to ask.
    if survey.state.is_none() {
        return grant(&cluster.api);
    }
    allow_listing(&cluster.api)
}

/// A kubelet may otherwise read only its own Node.
pub fn allow_listing(api: &Api) -> Result<()> {
    if is_listing_allowed(api)? {
        return Ok(());
    }
    grant(api)
}

fn is_listing_allowed(api: &Api) -> Result<bool> {
    let binding = ["get", "clusterrolebinding", ROLE, "--ignore-not-found"];
    Ok(!api.read(&binding)?.is_empty())
}

fn grant(api: &Api) -> Result<()> {
    let group = "rbac.authorization.k8s.io";
    let version = format!("{group}/v1");
    let role = json!({
        "apiVersion": version, "kind": "ClusterRole", "metadata": {"name": ROLE},
        "rules": [{"apiGroups": [""], "resources": ["nodes"], "verbs": ["list", "watch"]}],
    });
    let binding = json!({
        "apiVersion": version, "kind": "ClusterRoleBinding", "metadata": {"name": ROLE},
        "roleRef": {"apiGroup": group, "kind": "ClusterRole", "name": ROLE},
        "subjects": [{"apiGroup": group, "kind": "Group", "name": "system:nodes"}],
    });
    api.apply(
        "let nodes list each other",
        &objects::list(&[role, binding]),
    )
}

/// Runs `join` while the other masters are told to expect this one. Those that the run does not name may have firewalls.
pub fn expecting(
    cluster: &Cluster,
    survey: &Survey,
    master: &SurveyedHost,
    join: impl FnOnce() -> Result<()>,
) -> Result<()> {
    if !are_followed(survey) && has_all_masters(survey) {
        return join();
    }
    let lead = &survey.lead().machine.name;
    let addresses = peers::addresses(&survey.spec, &master.machine);
    let announce = peers::announce_master(lead, &addresses);
    master.host.run_on(
        &cluster.master,
        announce.named("announce it to the masters"),
    )?;
    let joined = join();
    let withdraw = peers::announce_master(lead, "").named("end the announcement");
    let withdrawn = master.host.run_on(&cluster.master, withdraw.housekeeping());
    joined.and(withdrawn.map(drop))
}

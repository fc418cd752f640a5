//! Joining by a join string, with no access to the master and no admin credentials.

use super::bridge_routes;
use crate::cluster::identity;
use crate::cluster::wait::nodes::NodeWaits;
use crate::config::{Cni, Endpoint, JoinString};
use crate::failure::{Failure, Result};
use crate::fleet::Run;
use crate::health::nodes::JudgedNode;
use crate::health::working_test;
use crate::kube::endpoint::server_in;
use crate::kube::kubeconfig::Credentials;
use crate::kube::{Api, Fingerprint, KUBE_PROXY, text};
use crate::node::facts::probe;
use crate::node::install::peers::{self, Peer};
use crate::node::install::programs;
use crate::node::kubeadm::endpoint;
use crate::node::{Machine, SurveyedHost, hooks, kubeadm, paths};
use crate::remote::Host;
use crate::spec::ClusterSpec;
use crate::{network, report};
use serde_json::Value;

const OUTDATED: &str = "the join string does not have the cluster's present endpoint";
const MAKE_ANOTHER: &str = "make a new string with: k8s-cluster token";

pub fn join(
    run: &Run,
    spec: &ClusterSpec,
    cluster: &JoinString,
    worker: &SurveyedHost,
) -> Result<()> {
    let (server, published) = discover(&worker.host, cluster, &cluster.server())?;
    // kubeadm would give the kubelet that address, where nothing listens.
    if published.is_some_and(|own| own.is_of_balancers()) && !spec.has_balancers() {
        return Err(Failure::failed(OUTDATED).hint(MAKE_ANOTHER));
    }
    let step = kubeadm::join(
        spec,
        &worker.machine,
        &server,
        &cluster.token,
        &Default::default(),
    );
    kubeadm::run(run, worker, || Ok(step.flag("DOUBT_TOKEN", true)))
}

/// Points a member at the join string's endpoint, if that is the cluster's. `up` may have no way to this host.
pub fn follow(spec: &ClusterSpec, cluster: &JoinString, worker: &SurveyedHost) -> Result<()> {
    let SurveyedHost { host, machine, .. } = worker;
    let server = cluster.server();
    let mut steps = Vec::new();
    if spec.has_balancers() && !machine.is_managed_elsewhere() {
        steps.extend(programs::packages(spec, machine));
        steps.extend(peers::keep(spec, machine, &masters(cluster)));
    }
    let follow = endpoint::follow(machine, &server);
    if machine.is_managed_elsewhere() {
        return Ok(());
    }
    if steps.is_empty() && follow.is_none() {
        return host
            .run(endpoint::note_followed(machine, &server))
            .map(drop);
    }
    // A script may repeat `join` with the string that the host first got.
    let published = discover(host, cluster, &Endpoint(cluster.endpoint.clone()));
    if !host.is_dry_run() && !published.is_ok_and(|(_, own)| own.as_ref() == Some(&server)) {
        report::warn(
            Some(&host.label),
            &format!("{OUTDATED}, so the node keeps its own; {MAKE_ANOTHER}"),
        );
        return Ok(());
    }
    for step in steps {
        host.run(step)?;
    }
    let tried = host
        .read_back(endpoint::try_out(&server, 20))?
        .unwrap_or_default();
    if let Some(trouble) = tried.get("trouble") {
        return Err(Failure::failed(format!(
            "{server} does not lead it to the cluster: {trouble}"
        )));
    }
    if let Some(step) = follow {
        worker.set_kubelet_started(probe::kubelet_started(&host.run(step)?));
    }
    Ok(())
}

/// The masters that a worker's balancer starts with.
pub fn masters(cluster: &JoinString) -> Vec<Peer> {
    cluster
        .masters
        .iter()
        .copied()
        .map(Peer::master_at)
        .collect()
}

/// The cluster at `server`, and the endpoint that it gives its nodes.
/// The token is sent only to a server that has shown the CA which the join string names.
fn discover(
    host: &Host,
    cluster: &JoinString,
    server: &Endpoint,
) -> Result<(Credentials, Option<Endpoint>)> {
    // The question needs the kubectl that was just installed.
    let Some(found) = host.read_back(kubeadm::ask_for_ca(&server.0))? else {
        return Ok(Default::default());
    };
    let info: Value = serde_json::from_str(found.text("cluster-info")).unwrap_or_default();
    let kubeconfig = text(&info["data"]["kubeconfig"]);
    let credentials = Credentials::discovered(&kubeconfig, &server.0, &cluster.ca_hash).ok_or_else(|| {
        let message = format!("the API server at {server} belongs to another cluster: its CA is not the join string's");
        Failure::failed(message).hint(format!("the cluster may have been rebuilt; {MAKE_ANOTHER}"))
    })?;
    Ok((credentials, server_in(&kubeconfig)))
}

/// Waits with the worker's own credentials, which show only its own Node and pods.
pub fn bring_up(run: &Run, spec: &ClusterSpec, worker: &SurveyedHost) -> Result<()> {
    let SurveyedHost { host, machine, .. } = worker;
    // Nothing says which network the cluster runs, so the pods of any known one count.
    let daemon_sets = network::ALL
        .iter()
        .flat_map(|network| network.daemon_sets)
        .chain(&[KUBE_PROXY]);
    let daemon_sets = daemon_sets.map(|set| set.to_string()).collect();
    let api = Api::as_node(host, &machine.name);
    let timeout = run.config.options.timeout;
    let waits = NodeWaits::new(&api, timeout, daemon_sets);

    let has_service = !machine.is_member() || machine.facts.file(paths::PEERS_UNIT).is_some();
    if peers::is_needed(spec, machine) && has_service {
        host.read_back(peers::await_list())?;
    }
    bridge_routes::attach_bridge(&waits, spec, worker)?;
    if run.config.options.no_wait {
        return hooks::after_join(run, worker);
    }
    if spec.cni == Cni::None {
        waits.registered(host, &machine.name)?;
    } else {
        waits.ready(host, &machine.name, worker.kubelet_started())?;
        waits.network_pods(host, &machine.name)?;
    }
    if !machine.is_member() {
        let own = Fingerprint {
            address: Some(machine.address),
            ..machine.facts.fingerprint()
        };
        host.run(identity::note_on_own_node(&machine.name, &own))?;
    }
    if spec.cni != Cni::None && !host.is_dry_run() {
        let patience = working_test::PATIENCE_AFTER_CHANGE.min(timeout);
        working_test::as_node(
            &api,
            &JudgedNode::surveyed(spec, worker),
            &spec.cni,
            patience,
        )?;
    }
    hooks::after_join(run, worker)?;
    host.announce(if spec.cni == Cni::None {
        "joined"
    } else {
        "Ready"
    });
    Ok(())
}

/// Labels and the other nodes' routes need the admin's credentials.
pub fn say_what_is_left(run: &Run, cluster: &JoinString, nodes: &[SurveyedHost]) {
    let joined = nodes.iter().filter(|node| !run.has_failed(node));
    let joined: Vec<&Machine> = joined.map(|node| &node.machine).collect();
    let target = |machine: &&Machine| {
        machine
            .spec
            .address
            .as_ref()
            .map_or(machine.address.to_string(), ToString::to_string)
    };
    let targets = joined.iter().map(target).collect::<Vec<_>>().join(" ");
    let command = format!(
        "k8s-cluster setup-workers --master {} {targets}",
        cluster.endpoint.name
    );
    if cluster.cni == Cni::Bridge && !joined.is_empty() {
        let left = "pods cannot reach the pods on other nodes until every node has the new routes";
        report::warn(None, &format!("{left}; to do that, run: {command}"));
    }
    if joined
        .iter()
        .any(|machine| !machine.wanted.labels.is_empty())
    {
        let left = "labels need the admin's credentials";
        report::warn(
            None,
            &format!("{left}; to set them, run with your file: {command}"),
        );
    }
}

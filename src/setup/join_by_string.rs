//! Joining by a join string, with no access to the master and no admin credentials.

use super::bridge_routes;
use crate::cluster::identity;
use crate::cluster::wait::nodes::NodeWaits;
use crate::config::{Cni, JoinString};
use crate::failure::{Failure, Result};
use crate::fleet::Run;
use crate::health::nodes::JudgedNode;
use crate::health::working_test;
use crate::kube::kubeconfig::Credentials;
use crate::kube::{Api, Fingerprint, KUBE_PROXY};
use crate::node::install::peers;
use crate::node::{Machine, SurveyedHost, hooks, kubeadm, paths};
use crate::remote::Host;
use crate::spec::ClusterSpec;
use crate::{network, report};

pub fn join(
    run: &Run,
    spec: &ClusterSpec,
    cluster: &JoinString,
    worker: &SurveyedHost,
) -> Result<()> {
    let server = discover(&worker.host, cluster)?;
    let step = kubeadm::join(
        spec,
        &worker.machine,
        &server,
        &cluster.token,
        &Default::default(),
    );
    kubeadm::run(run, worker, || Ok(step.flag("DOUBT_TOKEN", true)))
}

/// The token is sent only to a server that has shown the CA which the join string names.
fn discover(host: &Host, cluster: &JoinString) -> Result<Credentials> {
    let endpoint = &cluster.endpoint;
    // The question needs the kubectl that was just installed.
    let Some(found) = host.read_back(kubeadm::ask_for_ca(endpoint))? else {
        return Ok(Credentials::default());
    };
    Credentials::discovered(found.text("cluster-info"), endpoint, &cluster.ca_hash).ok_or_else(|| {
        let message = format!("the API server at {endpoint} belongs to another cluster: its CA is not the join string's");
        Failure::failed(message).hint("the cluster may have been rebuilt; make a new string with: k8s-cluster token")
    })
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
    bridge_routes::attach_bridge(&waits, spec, worker, false)?;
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

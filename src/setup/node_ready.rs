//! Everything that happens to a node after kubeadm: its labels, its pod network, and the wait for Ready.

use super::{bridge_routes, network_pods, peers, readdress, serving_certificates};
use crate::cluster::Cluster;
use crate::config::Cni;
use crate::failure::Result;
use crate::kube::Verdict;
use crate::node::kubeadm::labels;
use crate::node::{SurveyedHost, faults, hooks};
use crate::report;
use crate::survey::Survey;

pub fn bring_up(cluster: &Cluster, survey: &Survey, node: &SurveyedHost) -> Result<()> {
    let SurveyedHost { host, machine, .. } = node;
    readdress::follow(cluster, node)?;
    let lost_file = machine.registered().and_then(|view| {
        faults::lost_cni_file(
            &machine.facts,
            view,
            &cluster.state.system,
            &survey.spec.cni,
        )
    });
    if machine.is_member() && lost_file.or(faults::cni_programs(&machine.facts)).is_some() {
        network_pods::restart_pods(cluster, node)?;
    }
    set_labels(cluster, survey, node)?;
    await_network(cluster, survey, node)?;
    if is_awaited(cluster, survey) {
        serving_certificates::approve(cluster, &survey.spec, node)?;
    }
    // The lead master's hook comes last in the run: it would keep the workers from the API, and may need them.
    if !machine.is_lead() {
        hooks::after_join(cluster.run, node)?;
    }
    if is_awaited(cluster, survey) {
        host.announce("Ready");
    }
    Ok(())
}

fn await_network(cluster: &Cluster, survey: &Survey, node: &SurveyedHost) -> Result<()> {
    let SurveyedHost { host, machine, .. } = node;
    bridge_routes::attach_bridge(&cluster.waits, &survey.spec, node)?;
    if is_known_to_work(cluster, node) {
        // The survey's look at the cluster was enough.
    } else if is_awaited(cluster, survey) {
        cluster
            .waits
            .ready(host, &machine.name, node.kubelet_started())?;
        cluster.waits.network_pods(host, &machine.name)?;
    } else if !cluster.run.config.options.no_wait {
        cluster.waits.registered(host, &machine.name)?;
    }
    Ok(())
}

/// Sets the node's labels and taints, and publishes its further addresses.
pub fn set_labels(cluster: &Cluster, survey: &Survey, node: &SurveyedHost) -> Result<()> {
    let SurveyedHost { host, machine, .. } = node;
    let mut steps = labels::steps(&survey.spec, machine);
    let record = cluster.state.record.as_ref();
    let entry = record.and_then(|record| record.nodes.get(&*machine.name));
    if let Some(checked) = entry.and_then(|entry| entry.ceph_machine.as_ref()) {
        // Rook would take another machine's disks, which nobody has checked.
        let holds_ceph = checked.is_same_machine(&machine.facts.fingerprint());
        if !holds_ceph {
            let warning = "it is not the machine that held Ceph's data under this name; run setup-ceph to give it to Ceph";
            report::warn(Some(&host.label), warning);
        }
        steps.extend(labels::for_ceph(
            &machine.name,
            machine.registered(),
            holds_ceph,
        ));
    }
    steps.extend(peers::publish_addresses(cluster, survey, machine)?);
    if !steps.is_empty() && machine.registered().is_none() {
        cluster.waits.registered(host, &machine.name)?;
    }
    for step in steps {
        host.run_on(&cluster.master, step)?;
    }
    Ok(())
}

/// Whether this run waits for Ready. With `--cni none` no node can be Ready until the user has added a network.
pub fn is_awaited(cluster: &Cluster, survey: &Survey) -> bool {
    let has_network =
        survey.spec.cni != Cni::None || cluster.state.nodes.iter().any(|node| node.ready);
    has_network && !cluster.run.config.options.no_wait
}

fn is_known_to_work(cluster: &Cluster, node: &SurveyedHost) -> bool {
    let Some(registered) = node.machine.registered() else {
        return false;
    };
    let network = cluster
        .waits
        .judge_network(&cluster.state.system, &registered.name);
    !node.host.was_changed()
        && !cluster.master.was_changed()
        && registered.is_freshly_ready(node.kubelet_started(), &registered.lease)
        && matches!(network, Verdict::Done(()))
}

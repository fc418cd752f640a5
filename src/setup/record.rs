//! Bringing the cluster's record up to date at the end of a setup command.

use crate::cluster::{Cluster, identity, names};
use crate::config::HostAddress;
use crate::failure::Result;
use crate::kube::{Fingerprint, Record};
use crate::node::SurveyedHost;
use crate::remote::Step;
use crate::survey::Survey;

pub fn save(cluster: &Cluster, survey: &Survey) -> Result<()> {
    let stored = cluster.state.record.as_ref();
    let settings = &survey.spec.settings;
    let mut record = stored.cloned().unwrap_or_default();
    // A run that only adds workers records its settings only for a cluster that has none yet.
    if survey.sets_up_masters || record.settings.cni.is_none() {
        record.settings = settings.clone().without_secrets();
    }
    record.settings.single_node = settings.single_node;
    record.load_balancer = survey.spec.load_balancer;
    record.network = cluster.network.lock().unwrap().clone();

    let mut new_machines = Vec::new();
    for node @ SurveyedHost { machine, .. } in &survey.nodes {
        if cluster.run.has_failed(node) {
            continue;
        }
        let entry = record.nodes.entry(machine.name.to_string()).or_default();
        entry.settings = machine.wanted.clone();
        let actual = Fingerprint {
            address: Some(machine.address),
            ..machine.facts.fingerprint()
        };
        let known = machine
            .registered()
            .and_then(|node| identity::recorded_machine(&cluster.state, node));
        entry.machine = match known {
            Some(known) if known.is_same_but_for_time(&actual) => Some(known),
            _ => {
                new_machines.push(machine.name.to_string());
                Some(actual)
            }
        };
        // How a member is reached from here is no reason to forget how it was reached before.
        if let Some(address) = &machine.spec.address
            && (!machine.is_member() || machine.has_moved() || entry.ssh.is_none())
        {
            let user = address.user.clone().or(cluster.run.config.ssh.user.clone());
            entry.ssh = Some(HostAddress {
                user,
                ..address.clone()
            });
            entry.jump = machine.spec.jump.clone();
        }
    }
    if !new_machines.is_empty() && !survey.lead().host.is_dry_run() {
        date_machines(&mut record, &new_machines, cluster, survey)?;
    }
    let mut step = record.save_step(stored);
    if !cluster.run.has_changed_a_host()
        && stored.is_some_and(|old| adds_only_what_holds(&record, old))
    {
        step = step.map(Step::housekeeping);
    }
    cluster.master.run_if(step)?;
    names::remember(cluster, settings.name.as_ref(), survey.state.is_none());
    Ok(())
}

/// For a run that has changed no node: whether the records differ only in labels, taints and flags, which the nodes
/// must then have had already. To note those is no change of the cluster.
fn adds_only_what_holds(new: &Record, old: &Record) -> bool {
    let mut rest = new.clone();
    rest.settings.single_node = old.settings.single_node;
    for (name, entry) in &mut rest.nodes {
        if let Some(earlier) = old.nodes.get(name) {
            entry.settings = earlier.settings.clone();
        }
    }
    rest == *old
}

/// By the master's clock, which also says when each Node was made. That clock is known only to a second or so, and an
/// entry that seemed older than its Node would pass for a predecessor's.
fn date_machines(
    record: &mut Record,
    names: &[String],
    cluster: &Cluster,
    survey: &Survey,
) -> Result<()> {
    let now = survey.lead().machine.facts.fingerprint().since;
    let nodes = cluster.waits.nodes_now()?;
    for (name, entry) in &mut record.nodes {
        if let Some(machine) = &mut entry.machine
            && names.contains(name)
        {
            let node = nodes.iter().find(|node| node.name == *name);
            let made = node.map(|node| node.machine.since.clone());
            machine.since = made.unwrap_or_default().max(now.clone());
        }
    }
    Ok(())
}

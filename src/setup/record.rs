//! Bringing the cluster's record up to date at the end of a setup command.

use crate::cluster::{Cluster, identity};
use crate::config::HostAddress;
use crate::failure::Result;
use crate::kube::Fingerprint;
use crate::node::SurveyedHost;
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

    for node @ SurveyedHost { machine, .. } in &survey.nodes {
        if cluster.run.has_failed(node) {
            continue;
        }
        let entry = record.nodes.entry(machine.name.to_string()).or_default();
        entry.settings = machine.wanted.clone();
        let mut now = Fingerprint {
            address: Some(machine.address),
            ..machine.facts.fingerprint()
        };
        let known = machine
            .registered()
            .and_then(|node| identity::recorded_machine(&cluster.state, node));
        match known {
            Some(known)
                if known
                    == (Fingerprint {
                        since: known.since.clone(),
                        ..now.clone()
                    }) =>
            {
                now = known
            }
            // By the clock that also says when the Node was made.
            _ => now.since = survey.lead().machine.facts.fingerprint().since,
        }
        entry.machine = Some(now);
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
    record.save(&cluster.api, stored)
}

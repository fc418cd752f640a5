//! Checks that ask a master to look at its network. They prevent a second cluster beside a running one,
//! and a second machine under a node's name.

use super::finding::Finding;
use crate::artifacts::backup::Manifest;
use crate::cluster::identity::{self, Claim};
use crate::config::Check;
use crate::failure::Result;
use crate::fleet::{self, QUICK_WORK};
use crate::kube::ClusterState;
use crate::kube::etcd::{self, Members};
use crate::node::install::vip;
use crate::node::{Marker, Operation, State, SurveyedHost, kubeadm};
use crate::remote::{Step, script};
use crate::spec::ClusterSpec;
use std::collections::BTreeMap;
use std::net::Ipv4Addr;

/// A new cluster must not be made behind an address that leads to a running one.
pub fn endpoint_in_use(spec: &ClusterSpec, nodes: &[SurveyedHost]) -> Result<Option<Finding>> {
    let masters: Vec<&SurveyedHost> = nodes
        .iter()
        .filter(|node| node.machine.is_master())
        .collect();
    let (Some(SurveyedHost { host, .. }), Some(endpoint)) = (masters.first(), &spec.endpoint)
    else {
        return Ok(None);
    };
    // One of these hosts may be what answers. One that was joining or leaving has no cluster of its own.
    let may_answer = |node: &&SurveyedHost| {
        let facts = &node.machine.facts;
        let is_passing = facts.has_marker(Marker::Joining)
            || (facts.has_marker(Marker::Resetting) && !facts.has_marker(Marker::Initialising));
        let is_restoring = facts.is_in_the_middle_of(Operation::Restore);
        facts.is_node() || (facts.state == State::Partial && (is_restoring || !is_passing))
    };
    if masters.iter().any(may_answer) || spec.has_balancers() {
        return Ok(None);
    }
    let message = match spec.settings.vip() {
        Some(vip) if host.run(vip::look_for_holder(vip))?.has("taken") => {
            format!("another machine has the VIP {vip}")
        }
        None if host.run(kubeadm::look_behind(endpoint))?.has("answers") => {
            format!("a cluster already answers at {endpoint}")
        }
        _ => return Ok(None),
    };
    let fix = "choose another address; or, to work on that cluster, name its running masters with --master too";
    Ok(Some(Finding::refusal(
        &host.label,
        Check::Endpoint,
        message,
        fix,
    )))
}

/// A running cluster's new VIP must be free, unless a run that was cut short has given it to the masters already.
pub fn new_vip_in_use(spec: &ClusterSpec, nodes: &[SurveyedHost]) -> Result<Option<Finding>> {
    let (Some(lead), Some(vip)) = (nodes.first(), spec.settings.vip()) else {
        return Ok(None);
    };
    let mut all = nodes.iter().map(|node| &node.machine.facts);
    if all.clone().any(|facts| vip::kept_on(facts).contains(&vip)) {
        return Ok(None);
    }
    if !all.any(|facts| facts.answers_at(vip))
        && !lead.host.run(vip::look_for_holder(vip))?.has("taken")
    {
        return Ok(None);
    }
    let message = format!("the VIP {vip} is in use already");
    let fix = "choose a free address; or, if it leads to the masters, name it with --endpoint; \
               or, if an interrupted run has given it to a master, name all the masters";
    Ok(Some(Finding::refusal(
        &lead.host.label,
        Check::Endpoint,
        message,
        fix,
    )))
}

/// A restore must name every master that still runs, whether the backup knows it or only today's etcd does.
pub fn masters_left_out(
    spec: &ClusterSpec,
    backup: &Manifest,
    nodes: &[SurveyedHost],
) -> Result<Vec<Finding>> {
    let Some(SurveyedHost { host, .. }) = nodes.first() else {
        return Ok(Vec::new());
    };
    let mut others: BTreeMap<Ipv4Addr, String> = BTreeMap::new();
    for (name, address) in &backup.masters {
        others.insert(*address, name.to_string());
    }
    for running in nodes
        .iter()
        .filter(|node| node.machine.facts.state == State::Master)
    {
        if let Ok(members) = Members::read(&running.host) {
            let members = members.0.into_iter();
            others.extend(members.filter_map(|member| Some((member.address?, member.name))));
        } else {
            for address in etcd::peers_on_disk(&running.host)? {
                others.entry(address).or_insert(address.to_string());
            }
        }
    }
    others.retain(|address, _| nodes.iter().all(|node| node.machine.address != *address));

    let mut findings = Vec::new();
    for (address, name) in others {
        let look = Step::reads("look for other masters", script!("survey/etcd-answers"));
        if host
            .run(
                look.text("ADDRESS", address)
                    .text("API_PORT", spec.api_port()),
            )?
            .has("alive")
        {
            let message = format!(
                "the master {name} still runs etcd, and would keep running as a separate cluster"
            );
            let fix = "name it with --master too, or reset it";
            findings.push(Finding::refusal(
                &host.label,
                Check::Membership,
                message,
                fix,
            ));
        }
    }
    Ok(findings)
}

/// A host that has the name of a Node must be the machine behind it, or the run would move or replace that node.
pub fn identities(cluster: &ClusterState, nodes: &[SurveyedHost]) -> Result<Vec<Finding>> {
    let Some(lead) = nodes.first().filter(|lead| lead.machine.is_lead()) else {
        return Ok(Vec::new());
    };
    let findings = fleet::parallel_map(
        nodes,
        QUICK_WORK,
        |SurveyedHost { host, machine, .. }| {
            let Some(node) = &machine.node else {
                return Ok(None);
            };
            let claim = Claim {
                facts: &machine.facts,
                is_member: machine.is_member(),
                is_leaving: false,
            };
            let identity = identity::of(&lead.host, cluster, node, &claim)?;
            let refusal = identity.refusal(&host.spec.as_argument(), node);
            Ok(refusal.map(|refusal| {
                Finding::refusal(
                    &host.label,
                    Check::Identity,
                    refusal.message,
                    refusal.hint.unwrap_or_default(),
                )
            }))
        },
    );
    findings.into_iter().filter_map(Result::transpose).collect()
}

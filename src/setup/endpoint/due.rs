//! Whether the cluster, or one node of it, is to get another endpoint.

use crate::cluster::master;
use crate::config::Endpoint;
use crate::node::install::{balancer, vip};
use crate::node::{Facts, Marker, Operation, SurveyedHost};
use crate::survey::Survey;

/// Where the nodes are to find the API servers.
pub fn server(survey: &Survey) -> Option<Endpoint> {
    let own = survey.lead().machine.facts.live.api_server.clone();
    survey.spec.endpoint.clone().or(own)
}

pub fn is_due(survey: &Survey) -> bool {
    let mut members = survey.nodes.iter().filter(|node| node.machine.is_member());
    survey.state.is_some()
        && (is_moving(survey) || members.any(|node| is_astray(survey, &node.machine.facts)))
}

/// Whether the whole cluster moves to another server. Otherwise only a node that has gone astray is put right.
pub fn is_moving(survey: &Survey) -> bool {
    let is_unfinished = survey
        .state
        .iter()
        .any(|state| state.endpoint_change().is_some());
    survey.spec.has_new_endpoint || is_unfinished || has_moved_with_its_master(survey)
}

pub fn has_moved_with_its_master(survey: &Survey) -> bool {
    survey.masters().iter().any(|SurveyedHost { machine, .. }| {
        machine.facts.is_in_the_middle_of(Operation::Readdress)
            && server(survey).is_some_and(|server| server.is_at(machine.address))
    })
}

/// Whether a member has what belongs to another endpoint, as after a restore or a change that was given up.
pub fn is_astray(survey: &Survey, facts: &Facts) -> bool {
    let spec = &survey.spec;
    let lead = &survey.lead().machine;
    if balancer::is_on(facts) {
        let mut masters = survey
            .state
            .iter()
            .flat_map(|state| &state.nodes)
            .filter(|node| node.master);
        let has_a_master = balancer::leads_to(facts, lead.address)
            || masters.any(|node| {
                node.address
                    .is_some_and(|own| balancer::leads_to(facts, own))
            });
        if !spec.has_balancers()
            || !has_a_master
            || lead.facts.is_in_the_middle_of(Operation::Readdress)
        {
            return true;
        }
    }
    let has_other_vip = vip::speaks_differently(spec, facts) || vip::remove(spec, facts).is_some();
    (has_other_vip && survey.sets_up_masters) || has_other_server(survey, facts)
}

/// Another tool's node may have a way of its own to the masters, and so may a master's admin.
pub fn has_other_server(survey: &Survey, facts: &Facts) -> bool {
    let is_ours = facts.has_marker(Marker::NodeName) && !facts.has_marker(Marker::Adopted);
    let of_admin = master::probed_credentials(&survey.lead().machine.facts).ok();
    let right = [
        server(survey),
        facts.live.api_server.clone(),
        of_admin.and_then(|admin| admin.server()),
    ];
    is_ours && facts.live.kubelet_server.is_some() && !right.contains(&facts.live.kubelet_server)
}

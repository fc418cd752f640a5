//! Checks that a host can have the cluster's endpoint: a balancer of its own, or a VIP that the masters hold.

use super::finding::Findings;
use super::host;
use super::scope::Scope;
use crate::config::{BALANCER_PORT, Check};
use crate::node::install::{balancer, vip};
use crate::node::machine::Membership;
use crate::node::paths::{self, HEADER};
use crate::remote::Service;

pub fn node(scope: &Scope, findings: &mut Findings) {
    let machine = findings.machine;
    if machine.is_master() {
        virtual_address(scope, findings);
    }
    if scope.spec.has_balancers() {
        balancers_port(findings);
    }
    if !scope.spec.has_new_endpoint || !machine.is_member() {
        return;
    }
    if machine.is_managed_elsewhere() {
        let message = "the cluster needs another endpoint, and another tool set this node up";
        findings.refuse(
            Check::Endpoint,
            message,
            format!("first {}", scope.how_to_adopt()),
        );
    } else {
        host::packages(scope.spec, findings);
    }
}

/// A run that leaves the masters alone cannot give the cluster another endpoint.
pub fn is_as_asked(scope: &Scope, findings: &mut Findings) {
    let Scope { asked, spec, .. } = scope;
    let is_other_vip = asked.vip.is_some() && asked.vip() != spec.settings.vip();
    let is_other_endpoint = asked
        .endpoint()
        .is_some_and(|asked| Some(asked) != spec.endpoint.as_ref());
    if is_other_vip || is_other_endpoint {
        findings.refuse(
            Check::Fixed,
            "the cluster does not have the VIP or the endpoint that is asked for",
            "leave the setting out, or give it to `up`, which changes the cluster",
        );
    }
}

fn balancers_port(findings: &mut Findings) {
    let facts = &findings.machine.facts;
    // It would be cut off from its cluster before anything shows that it can join this one.
    if findings.machine.membership == Membership::Foreign && balancer::is_on(facts) {
        findings.refuse(
            Check::Ports,
            "its balancer serves another cluster",
            "take it out of that cluster first, with `remove-node` or `reset`",
        );
    }
    let mut listeners = facts.listeners.iter();
    if let Some(other) = listeners.find(|other| other.port == u64::from(BALANCER_PORT))
        && !balancer::is_on(facts)
    {
        let program = other.program.as_deref().unwrap_or("a program");
        findings.refuse(
            Check::Ports,
            format!(
                "{program} already listens on port {BALANCER_PORT}, which the node's balancer needs"
            ),
            "stop it, or pass --vip or --endpoint",
        );
    }
}

fn virtual_address(scope: &Scope, findings: &mut Findings) {
    let machine = findings.machine;
    let Some(address) = scope.spec.settings.vip() else {
        return;
    };
    if vip::link(machine, address).is_none() {
        findings.refuse(
            Check::Endpoint,
            format!("the VIP {address} is not a spare address on any of its subnets"),
            "choose a free address on the subnet that the masters share",
        );
    }
    // Some distributions install a sample, which does no harm unless it runs.
    let is_theirs = machine
        .facts
        .file(paths::KEEPALIVED)
        .is_some_and(|text| !text.starts_with(HEADER));
    if is_theirs && machine.facts.unit(Service::Keepalived).is_running {
        findings.refuse(
            Check::Endpoint,
            "it runs a keepalived of its own",
            "stop that, or keep it and name its address with --endpoint",
        );
    }
}

//! Checks of what several masters need: one endpoint, and a VIP that they can hold.

use super::finding::Findings;
use super::scope::Scope;
use crate::config::Check;
use crate::node::install::vip;
use crate::node::paths::{self, HEADER};
use crate::remote::Service;

pub fn endpoint(scope: &Scope, findings: &mut Findings) {
    let spec = scope.spec;
    let machine = findings.machine;
    if !machine.is_lead() && spec.endpoint().is_none() {
        let options = "--endpoint HOST:PORT for your own load balancer, or --vip ADDRESS";
        let (message, fix) = match scope.cluster {
            None => (
                "several masters need one shared address for their API servers",
                format!("pass {options}"),
            ),
            Some(_) => (
                "the cluster was built on one master's own address, so it cannot take more masters",
                format!("build it again with {options}"),
            ),
        };
        findings.refuse(Check::Endpoint, message, fix);
    }
    if let Some(wanted) = spec
        .wanted_endpoint()
        .filter(|wanted| machine.is_lead() && Some(wanted) != spec.endpoint().as_ref())
    {
        let actual = spec
            .endpoint()
            .map_or("its master's own address".into(), |actual| {
                actual.to_string()
            });
        findings.refuse(
            Check::Fixed,
            format!("the cluster's endpoint is {actual}, and cannot change to {wanted}"),
            "leave the setting out, or reset the hosts and build the cluster again",
        );
    }
}

pub fn virtual_address(scope: &Scope, findings: &mut Findings) {
    let machine = findings.machine;
    let Some(address) = scope.spec.settings.vip else {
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

//! Which hosts a backup may be restored on.

use super::finding::Findings;
use super::scope::Scope;
use crate::artifacts::backup::Manifest;
use crate::config::Check;
use crate::node::State;
use crate::node::machine::Membership;

pub fn master(scope: &Scope, backup: &Manifest, findings: &mut Findings) {
    let machine = findings.machine;
    let wipe = format!("wipe it first: k8s-cluster reset {}", machine.spec.label());
    if machine.membership == Membership::Foreign {
        findings.refuse(
            Check::Membership,
            "it belongs to another cluster than the one in the backup",
            wipe,
        );
    } else if machine.facts.state == State::Worker {
        findings.refuse(Check::Membership, "it is a worker", wipe);
    }

    let is_former_master = backup
        .masters
        .values()
        .any(|address| machine.facts.has_address(*address));
    if let Some(address) = backup.masters.values().next()
        && !is_former_master
        && machine.is_lead()
        && scope.spec.endpoint.is_none()
    {
        findings.refuse(
            Check::Endpoint,
            format!("the workers look for their master at {address}, but this host does not have that address"),
            "give it that address, or name the host that has it first",
        );
    }
}

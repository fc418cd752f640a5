//! Checks of a worker that no longer has the address at which it joined.

use super::finding::Findings;
use super::scope::Scope;
use crate::config::Check;
use crate::node::facts::addresses::GUEST_NAT;
use crate::node::facts::kubelet_flags;

/// A master has been moved, or refused, before the checks.
pub fn worker(scope: &Scope, findings: &mut Findings) {
    let machine = findings.machine;
    let facts = &machine.facts;
    let (Some(old), Some(link)) = (machine.former_address(), machine.link()) else {
        return;
    };
    let new = machine.address;
    if let Some((path, _)) = kubelet_flags::hosts_own(facts)
        && kubelet_flags::hosts_own_address(facts).is_some_and(|own| own != new)
    {
        let message = format!(
            "it has moved from {old} to {new}, but {path} gives the kubelet another --node-ip"
        );
        findings.refuse(
            Check::Address,
            message,
            format!("take that flag out of {path}"),
        );
        return;
    }
    // A host with two interfaces, one of them down, has not moved to the other.
    let master = scope.master().map(|master| master.address);
    let is_near = [Some(old), master]
        .iter()
        .flatten()
        .any(|address| link.network.contains(address));
    let is_named = machine.spec.node_address.is_some()
        || scope.spec.settings.node_network.is_some()
        || scope.spec.settings.node_interface.is_some();
    if !is_named && (!is_near || new == GUEST_NAT) {
        findings.refuse(
            Check::Address,
            format!("it has lost its address {old}, and {new} is on another network"),
            format!(
                "give the host its old address {old} again; or to move the node, pass --node-interface {}",
                link.interface
            ),
        );
    }
}

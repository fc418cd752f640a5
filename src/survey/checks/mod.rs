//! What is refused, or warned of, before anything changes. docs/troubleshooting.md lists each check.

pub mod addons;
pub mod adoption;
mod bundle;
mod cluster;
pub mod disks;
mod endpoint;
mod eviction;
mod finding;
mod host;
mod identity;
mod leftovers;
pub mod live;
mod moved;
mod network;
mod restore;
mod scope;
mod settings;
mod space;
mod unfinished;
pub mod upgrade;

pub use finding::Finding;
pub use scope::{Purpose, Scope};

use crate::config::Check;
use crate::node::kubeadm::reconfigure;
use finding::Findings;

/// Every check that needs only the probe's facts.
pub fn run(scope: &Scope) -> Vec<Finding> {
    let mut all = Vec::new();
    if let Purpose::Describe = scope.purpose {
        return all;
    }
    let duplicates = identity::Duplicates::of(scope.machines);
    for machine in scope.machines {
        let findings = &mut Findings::new(machine);
        unfinished::operations(scope.purpose, findings);
        if let Purpose::Upgrade = scope.purpose {
            bundle::contents(scope.spec, findings);
            upgrade::node(scope, findings);
            settings::before_upgrade(scope, findings);
            host::containerd_version(scope.spec, findings);
            host::processor(scope, findings);
            leftovers::manifest_copies(true, findings);
            if machine.is_managed_elsewhere() {
                settings::programs(scope, findings);
            }
        } else if let Purpose::Adopt = scope.purpose {
            adoption::node(findings);
        } else {
            of_setup(scope, &duplicates, findings);
        }
        all.append(&mut findings.all);
    }
    all.dedup_by(|a, b| (&a.host, &a.message) == (&b.host, &b.message));
    all.retain(|finding| !scope.spec.skips(finding.check));
    all
}

/// The checks of members that a run visits only to give them a new endpoint.
pub fn for_endpoint(scope: &Scope) -> Vec<Finding> {
    let mut all = Vec::new();
    if !scope.spec.has_new_endpoint {
        return all;
    }
    for machine in scope.machines {
        let findings = &mut Findings::new(machine);
        unfinished::operations(scope.purpose, findings);
        endpoint::node(scope, findings);
        all.append(&mut findings.all);
    }
    all.retain(|finding| !scope.spec.skips(finding.check));
    all
}

fn of_setup<'a>(scope: &Scope, duplicates: &identity::Duplicates<'a>, findings: &mut Findings<'a>) {
    let machine = findings.machine;
    if let Purpose::Restore(backup) = scope.purpose {
        restore::master(scope, backup, findings);
    } else {
        cluster::membership(scope, findings);
    }
    duplicates.check(findings);
    identity::own_place(scope.purpose, findings);
    if machine.is_lead() {
        cluster::settings(scope, findings);
        cluster::is_maintained(scope, findings);
        cluster::existing_network(scope, findings);
        cluster::owners_network(scope, findings);
        cluster::etcd_alarm(scope, findings);
        network::range_sizes(scope, findings);
        network::kube_proxy(scope, findings);
        addons::cluster(scope, findings);
        endpoint::is_as_asked(scope, findings);
    }
    addons::load_balancer(scope.spec, findings);
    endpoint::node(scope, findings);
    cluster::signing(scope, findings);
    leftovers::other_kubernetes(findings);
    space::file_systems(scope.spec, findings);
    network::conntrack_limit(scope, findings);
    network::calico_mtu(scope, findings);
    // A member that works is not refused for what it has been living with.
    if machine.is_member() {
        moved::worker(scope, findings);
        match scope.purpose {
            Purpose::Restore(_) => settings::edited_drop_in(findings),
            Purpose::UseMaster if machine.is_master() => {}
            _ => {
                settings::programs(scope, findings);
                settings::of_another_tool(scope, findings);
                if machine.former_address().is_some() {
                    settings::edited_drop_in(findings);
                }
            }
        }
        if let Purpose::SetUp = scope.purpose {
            let changes = reconfigure::changes_a_manifest(scope.spec, machine);
            leftovers::manifest_copies(changes, findings);
            if scope.asked.cni_version.is_some() {
                host::processor(scope, findings);
            }
        }
    } else {
        host::fitness(scope, findings);
        leftovers::all(scope.spec, findings);
        leftovers::etcd_data(findings);
        network::packet_filter(scope.spec, findings);
        network::overlaps(scope, findings);
        network::one_subnet(scope, findings);
    }
    bundle::contents(scope.spec, findings);
    if let Purpose::Restore(_) = scope.purpose {
        // All of a restore's settings are the backup's, so none can be a forbidden change.
        findings.all.retain(|finding| finding.check != Check::Fixed);
    }
}

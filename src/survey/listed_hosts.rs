//! How the hosts that the user named differ from the cluster's: masters listed as workers, and nodes left out.

use super::checks::Purpose;
use super::placement::Probed;
use crate::config::HostSpec;
use crate::failure::Result;
use crate::fleet::Run;
use crate::kube::ClusterState;
use crate::node::{Role, SurveyedHost};
use crate::report;
use std::net::{IpAddr, UdpSocket};

/// Whether a worker is one of the masters, as far as its name shows.
pub fn is_a_master(run: &Run, worker: &HostSpec) -> bool {
    let masters = run.masters().with_spares();
    masters.iter().any(|master| names_master(worker, master))
}

fn names_master(worker: &HostSpec, master: &HostSpec) -> bool {
    worker.same_place(master) || (master.address.is_none() && is_this_machine(worker))
}

/// The host ids of the masters that are listed as workers too, under their own name or another.
pub fn masters_among_workers(run: &Run, probed: &[Probed]) -> Vec<usize> {
    let (workers, masters): (Vec<&Probed>, Vec<&Probed>) = probed
        .iter()
        .partition(|probed| probed.role == Role::Worker);
    let is_listed = |master: &&Probed| {
        let mut listed = run.config.hosts.iter().chain(&run.config.files_workers);
        listed.any(|worker| names_master(worker, &master.host.spec))
            || workers
                .iter()
                .any(|worker| worker.facts.system == master.facts.system)
    };
    masters
        .into_iter()
        .filter(is_listed)
        .map(|master| master.host.id)
        .collect()
}

/// A master need not be able to ssh to itself in order to be listed among its workers.
fn is_this_machine(host: &HostSpec) -> bool {
    let Some(address) = &host.address else {
        return false;
    };
    if address.port.is_some() || host.jump.is_some() {
        return false;
    }
    let own_name = rustix::system::uname()
        .nodename()
        .to_string_lossy()
        .to_lowercase();
    let name = address.name.to_lowercase();
    name == "localhost"
        || name == own_name
        || name
            .parse::<IpAddr>()
            .is_ok_and(|ip| UdpSocket::bind((ip, 0)).is_ok())
}

/// Takes out the workers that the probe shows to be masters under another name, and returns how many there were.
pub fn take_aliases_of_masters(run: &Run, probed: &mut Vec<Probed>) -> Result<usize> {
    let masters = probed.iter().filter(|probed| probed.role != Role::Worker);
    let masters: Vec<_> = masters.map(|master| master.facts.system.clone()).collect();
    let aliases: Vec<_> = probed
        .extract_if(.., |probed| {
            probed.role == Role::Worker && masters.contains(&probed.facts.system)
        })
        .map(|alias| alias.host)
        .collect();
    run.each(&aliases, 1, |alias| {
        report::host_done(&alias.label, Ok("is the master"));
        Ok(())
    })?;
    Ok(aliases.len())
}

/// Names the nodes that a file leaves out. Taking a host out of the file removes no node, though the user might expect it to.
pub fn warn_of_unlisted_nodes(
    run: &Run,
    purpose: Purpose,
    listed: &[SurveyedHost],
    cluster: Option<&ClusterState>,
) {
    let lists_all_masters = purpose.sets_up_masters() && run.masters().spare.is_empty();
    for node in cluster.iter().flat_map(|cluster| &cluster.nodes) {
        let name = &node.name;
        let is_listed = listed.iter().any(|listed| *listed.machine.name == *name);
        if !is_listed && (!node.master || lists_all_masters) {
            let remove = format!("k8s-cluster remove-node{} {name}", run.masters().flag());
            let warning = format!(
                "the node {name} is not in the file, and is left as it is; to remove it: {remove}"
            );
            report::warn(None, &warning);
        }
    }
}

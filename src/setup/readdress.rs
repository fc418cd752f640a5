//! Following hosts to new addresses. A worker is followed by any setup command, and a master by `up --readdress`.
//!
//! If the nodes used the master's own address, `endpoint.rs` then points them at its new one.

use super::network_pods;
use crate::cluster::identity::{self, Occupant};
use crate::cluster::{Cluster, master, quorum};
use crate::config::Check;
use crate::failure::{Context, Failure, Result};
use crate::fleet::{Listed, QUICK_WORK, Run};
use crate::kube::KUBELET_PORT;
use crate::kube::etcd::Members;
use crate::node::facts::probe;
use crate::node::install::peers;
use crate::node::kubeadm::certificates;
use crate::node::kubeadm::new_address::{self, Move};
use crate::node::{Facts, Machine, Marker, Operation, State, SurveyedHost, faults};
use crate::remote::{Host, Step, script};
use crate::report;
use crate::spec::KubeadmAddon;
use crate::survey::Survey;
use std::sync::Arc;

/// Moves the control plane of each named master whose host has a new address. Returns whether any had.
/// It comes before the survey, which needs an API server.
pub fn move_masters(run: &Run) -> Result<bool> {
    master::choose_lead(run)?;
    let hosts = run.hosts(&run.masters().to_set_up());
    run.list(&hosts, Listed::ForChange);
    let mut moved = Vec::new();
    let mut steady = Vec::new();
    for (host, facts) in run.gather(&hosts, QUICK_WORK, |host| probe::at_rest(host))? {
        master::refuse_if_unfinished(run, host, &facts)?;
        match new_address::of_master(host, &facts, &run.config.settings)? {
            Some(to) => moved.push((host, facts, to)),
            None if facts.state == State::Master => steady.push((host, facts)),
            None => {}
        }
    }
    if moved.len() > 1 && steady.is_empty() && moved.iter().all(|(.., to)| !to.has_begun) {
        return Err(Failure::refused("all the masters have moved, so none can find the others; nothing was changed")
            .hint("give most of them their old addresses again, or build them anew with: k8s-cluster restore FILE"));
    }
    for (host, facts, to) in &moved {
        run.through_master(*host, || move_master(run, host, facts, to, &steady))?;
    }
    Ok(!moved.is_empty())
}

/// `steady` are the masters that have kept their addresses.
fn move_master(
    run: &Run,
    host: &Host,
    facts: &Facts,
    moved: &Move,
    steady: &[(&Arc<Host>, Facts)],
) -> Result<()> {
    if let Some(path) = facts.live.manifest_copies.first() {
        let message = format!(
            "the kubelet would go on running the static pod {path}, which has the old address"
        );
        return Err(Failure::refused(message).hint(format!("move {path} out of its folder")));
    }
    if let Some((message, fix)) = faults::edited_drop_in(facts)
        && !moved.has_begun
        && !run.config.options.skip_checks.contains(&Check::Edits)
    {
        return Err(Failure::refused(message).hint(format!("{fix} (or: --skip-check edits)")));
    }
    let name = Machine::node_name(&host.spec, facts).or_fail("the node's name")?;
    require_original(host, &name, moved)?;
    host.set_node_name(&name);

    let mut running = steady
        .iter()
        .filter_map(|other| Some((other, Members::read(other.0).ok()?)));
    if let Some(((other, others_facts), members)) = running.next() {
        // The step stops its member, which an earlier run may have brought back.
        if members.is_healthy(&name) {
            quorum::require_among(run, &members, &name)?;
        }
        // Their firewalls must let it in before its Node can say where it is.
        let node = Machine::node_name(&other.spec, others_facts).or_fail("the node's name")?;
        let announce = peers::announce_master(&node, &moved.to.to_string());
        host.run_on(other, announce.named("announce it to the masters"))?;
    }
    let found = host.run(certificates::read())?;
    host.run(new_address::readdress(facts, &name, moved, &found))
        .map(drop)
}

fn require_original(host: &Host, name: &str, moved: &Move) -> Result<()> {
    let from = moved.from[0];
    let occupant = identity::occupant(host, name, from, KUBELET_PORT)?;
    if occupant == Occupant::Unknown {
        let message = format!(
            "{} may be a copy of the master {name}, since something answers on the kubelet's port at {from}; nothing was changed",
            host.label
        );
        return Err(Failure::refused(message)
            .hint("if that is another machine, stop its kubelet until the move is finished"));
    }
    if occupant == Occupant::Node {
        let message = format!(
            "{} is a copy of the master {name}, which still answers at {from}; nothing was changed",
            host.label
        );
        let fix = format!(
            "name the real master; wipe only the copy with: k8s-cluster reset {}",
            host.spec.as_argument()
        );
        return Err(Failure::refused(message).hint(fix));
    }
    Ok(())
}

/// If a member's address is new, its network's pods start again with that.
pub fn follow(cluster: &Cluster, node: &SurveyedHost) -> Result<()> {
    let SurveyedHost { host, machine, .. } = node;
    if !machine.has_moved() {
        return Ok(());
    }
    let address = machine.address;
    cluster.waits.node_has(
        host,
        &machine.name,
        &format!("the address {address}"),
        |node| (node.address == Some(address)).then_some(()),
    )?;
    network_pods::restart_pods(cluster, node)?;
    host.run(Marker::NewAddress.clear(&format!("finish its move to {address}")))
        .map(drop)
}

/// The end of a master's move: DNS starts again, since its connection led to the old address.
pub fn finish(cluster: &Cluster, survey: &Survey) -> Result<()> {
    let mut moved = Vec::from_iter(survey.masters());
    moved.retain(|master| {
        master
            .machine
            .facts
            .is_in_the_middle_of(Operation::Readdress)
    });
    cluster.run.each(&moved, 1, |SurveyedHost { host, .. }| {
        if survey.spec.has_addon(KubeadmAddon::CoreDns) {
            host.run(Step::changes(
                "restart CoreDNS",
                script!("setup/restart-dns"),
            ))?;
        }
        host.run(Marker::Unfinished(Operation::Readdress).clear("finish the cluster's move"))?;
        report::note(
            None,
            "kubeconfigs that name the old address no longer work; fetch them again",
        );
        Ok(())
    })?;
    Ok(())
}

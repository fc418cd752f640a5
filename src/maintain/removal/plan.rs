//! What a removal will do, and the guards that refuse it before anything changes.

use super::leaver::{Leaver, has_shared_endpoint};
use crate::cluster::{Cluster, Master, master, node_hosts, quorum};
use crate::failure::{Failure, Result};
use crate::fleet::{self, QUICK_WORK, Run};
use crate::kube::etcd::{self, Members};
use crate::kube::{ClusterId, NodeView, Record, endpoint};
use crate::node::{Facts, Operation};
use crate::process::interrupt;
use crate::remote::Host;
use crate::report;
use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

/// How long `reset` waits for an API server. It has to work on a cluster that is broken.
const PATIENCE: Duration = Duration::from_secs(5);

/// The hosts that leave one cluster.
pub struct Removal {
    /// `Reset` or `RemoveNode`.
    pub operation: Operation,
    /// In a safe order.
    pub leavers: Vec<Leaver>,
    pub remainder: Remainder,
}

/// What is left of the cluster afterwards.
pub enum Remainder {
    Nothing,
    /// It lives on, as far as is known, but none of its remaining masters answers.
    OutOfReach,
    Reached {
        master: Arc<Host>,
        record: Option<Box<Record>>,
    },
}

/// The plan of `remove-node`. Each of `nodes` only stands for the Node of its label, and is never connected to.
pub fn of_nodes(cluster: &Cluster, hosts: &[Arc<Host>], nodes: &[Arc<Host>]) -> Result<Removal> {
    let parallel = cluster.run.config.options.parallel;
    let mut leavers = fleet::parallel_map(hosts, parallel, |host| Leaver::of_node(cluster, host));
    leavers.extend(fleet::parallel_map(nodes, parallel, |node| {
        Leaver::of_name(cluster, node, node.label.clone(), None)
    }));
    interrupt::check()?;
    let mut leavers = leavers.into_iter().collect::<Result<Vec<_>>>()?;

    let master = staying_master(cluster, &leavers)?;
    require_finished_endpoint(cluster, &leavers)?;
    // A member can outlive its Node.
    let may_have_several_masters = cluster.state.endpoint().is_some();
    let may_have_member =
        |leaver: &Leaver| leaver.is_master() || (leaver.node.is_none() && may_have_several_masters);
    if leavers.iter().any(may_have_member) {
        plan_etcd(
            quorum::members(cluster, &master)?,
            &mut leavers,
            may_have_member,
        )?;
    }
    Ok(Removal {
        operation: Operation::RemoveNode,
        leavers,
        remainder: reached(cluster, master),
    })
}

/// The plan of `reset`: a removal for each cluster that these hosts are in.
pub fn of_hosts(run: &Run, probed: Vec<(&Arc<Host>, Facts)>) -> Result<Vec<Removal>> {
    let addresses = probed
        .iter()
        .flat_map(|(_, facts)| facts.addresses.iter().chain(&facts.internal_addresses));
    let wiped = Vec::from_iter(addresses.map(|own| own.network.addr()));
    let mut left = Vec::from_iter(
        probed
            .into_iter()
            .map(|(host, facts)| Leaver::of_host(host, facts)),
    );
    let mut removals = Vec::new();
    while !left.is_empty() {
        let mut leavers = vec![left.remove(0)];
        let id = ClusterId::of(&leavers[0].ca);
        leavers.extend(left.extract_if(.., |other| ClusterId::of(&other.ca).is_same(&id)));
        let remainder = plan_reset(run, &id, &mut leavers, &wiped)?;
        removals.push(Removal {
            operation: Operation::Reset,
            leavers,
            remainder,
        });
    }
    interrupt::check()?;
    Ok(removals)
}

/// `wiped` are the addresses of all the run's hosts, of which an earlier run may have wiped some.
fn plan_reset(
    run: &Run,
    id: &ClusterId,
    leavers: &mut [Leaver],
    wiped: &[Ipv4Addr],
) -> Result<Remainder> {
    let masters = leavers.iter().filter(|leaver| leaver.is_master());
    let masters = Vec::from_iter(masters.map(|leaver| leaver.host.clone()));
    if leavers[0].ca.is_empty() && masters.is_empty() {
        return Ok(Remainder::Nothing);
    }

    // Whether other masters stay: by a running etcd, or else by its database.
    let force = run.config.options.force;
    let can_say = |members: &Members| members.0.iter().any(|member| member.healthy);
    let mut members = masters
        .iter()
        .find_map(|host| Members::read(host).ok().filter(can_say));
    let mut peers = Vec::new();
    if let Some(members) = &members {
        let healthy = members.0.iter().filter(|member| member.healthy);
        peers.extend(healthy.filter_map(|member| member.address));
    } else if !force {
        for host in &masters {
            peers.extend(etcd::peers_on_disk(host)?);
        }
    }
    let had_peers = !peers.is_empty();
    peers.retain(|peer| !wiped.contains(peer));
    if had_peers && peers.is_empty() {
        return Ok(Remainder::Nothing);
    }

    let mut remainder = Remainder::OutOfReach;
    if let Some(cluster) = find_cluster(run, id, &masters)? {
        let each = Vec::from_iter(leavers.iter_mut().map(Mutex::new));
        let found = fleet::parallel_map(&each, QUICK_WORK, |leaver| {
            leaver.lock().unwrap().find_node(&cluster)
        });
        found.into_iter().collect::<Result<Vec<_>>>()?;
        if !cluster.state.has_own_etcd() && staying_masters(&cluster, leavers).is_empty() {
            return Ok(Remainder::Nothing);
        }
        let staying = staying_master(&cluster, leavers).ok();
        if members.is_none() && leavers.iter().any(Leaver::is_master) {
            let answer = quorum::members(&cluster, staying.as_ref().unwrap_or(&cluster.master));
            if force && !answer.as_ref().is_ok_and(can_say) {
                return Ok(Remainder::Nothing);
            }
            members = Some(answer?);
        }
        if let Some(master) = staying {
            require_finished_endpoint(&cluster, leavers)?;
            remainder = reached(&cluster, master);
        }
    } else if members.is_none() && !masters.is_empty() {
        return without_an_answer(run, leavers, peers);
    }
    plan_etcd(members.unwrap_or_default(), leavers, Leaver::is_master).map_err(|refusal| {
        let fix = refusal.hint.clone().unwrap_or_default();
        refusal.hint(format!("{fix}; to end the cluster, name all its masters"))
    })?;
    Ok(remainder)
}

/// No master can say how etcd fares. These may be wiped only if there are no others that could need them.
fn without_an_answer(run: &Run, leavers: &[Leaver], mut peers: Vec<Ipv4Addr>) -> Result<Remainder> {
    let masters = leavers.iter().filter(|leaver| leaver.is_master());
    let masters = Vec::from_iter(masters.filter_map(Leaver::facts));
    // The run that began their removal had its answer.
    let is_leaving = |facts: &&Facts| {
        [Operation::Reset, Operation::RemoveNode]
            .into_iter()
            .any(|operation| facts.is_in_the_middle_of(operation))
    };
    if masters.iter().all(is_leaving) {
        return Ok(Remainder::OutOfReach);
    }
    let may_have_others =
        peers.is_empty() && masters.iter().any(|facts| has_shared_endpoint(facts));
    // A master that has moved is in the database under its old address.
    peers.retain(|peer| {
        !masters
            .iter()
            .any(|facts| facts.answers_at(*peer) || facts.live.master_address == Some(*peer))
    });
    if run.config.options.force || (peers.is_empty() && !may_have_others) {
        return Ok(Remainder::Nothing);
    }
    peers.sort();
    peers.dedup();
    let others = match &peers[..] {
        [] => "may have other masters".to_owned(),
        peers => format!(
            "has other masters, at {}",
            Vec::from_iter(peers.iter().map(Ipv4Addr::to_string)).join(" and ")
        ),
    };
    let message = format!(
        "the cluster {others}, and none can say whether etcd keeps its quorum; nothing was changed"
    );
    Err(Failure::refused(message).hint(
        "name a healthy master with --master HOST; to end the cluster, name all its masters; if the others are gone for good, pass --force",
    ))
}

/// While a change of the endpoint is unfinished, a node or kube-proxy may still use the first master's own address.
fn require_finished_endpoint(cluster: &Cluster, leavers: &[Leaver]) -> Result<()> {
    let Some(change) = cluster.state.endpoint_change() else {
        return Ok(());
    };
    let is_earlier = |node: &NodeView| node.master && node.machine.since <= change.since;
    let one_stays = staying_masters(cluster, leavers)
        .into_iter()
        .any(is_earlier);
    let server = endpoint::of_kube_proxy(&cluster.state);
    let is_in_use = |node: &&NodeView| {
        let mut both = server.iter().zip(node.address);
        both.any(|(server, own)| server.is_at(own)) || (is_earlier(node) && !one_stays)
    };
    let mut leaving = leavers.iter().filter_map(|leaver| leaver.node.as_ref());
    let Some(node) = leaving.find(is_in_use) else {
        return Ok(());
    };
    let message = format!(
        "some node still needs {}, because it has not followed to the new endpoint; nothing was changed",
        node.name
    );
    Err(Failure::refused(message)
        .hint("first run `k8s-cluster up` through a master that stays, which says what is left"))
}

fn staying_masters<'a>(cluster: &'a Cluster, leavers: &[Leaver]) -> Vec<&'a NodeView> {
    let leaving = Vec::from_iter(leavers.iter().filter_map(|leaver| leaver.node.as_ref()));
    let mut staying = Vec::from_iter(&cluster.state.nodes);
    staying.retain(|node| node.master && leaving.iter().all(|other| other.name != node.name));
    staying
}

/// Connects through the run's master, or else through one of the masters that are about to be wiped.
fn find_cluster<'a>(
    run: &'a Run,
    id: &ClusterId,
    leaving: &[Arc<Host>],
) -> Result<Option<Cluster<'a>>> {
    let lead = master::choose_lead(run)?;
    let lead = run
        .connected_host(&lead)
        .unwrap_or_else(|| run.doubtful_host(lead));
    for host in [lead].iter().chain(leaving) {
        let cluster =
            Master::at(run, host.clone()).and_then(|master| Cluster::read(run, master, PATIENCE));
        report::host_idle(&host.label);
        match cluster {
            Ok(cluster) if cluster.id.is_same(id) => return Ok(Some(cluster)),
            Err(failure) if !master::is_plainly_no_master(host) => {
                interrupt::check()?;
                report::warn(Some(&host.label), &failure.message);
            }
            _ => {}
        }
    }
    Ok(None)
}

fn reached(cluster: &Cluster, master: Arc<Host>) -> Remainder {
    let record = cluster.state.record.clone().map(Box::new);
    Remainder::Reached { master, record }
}

/// The master that does the work. When masters leave, it is one that stays.
fn staying_master(cluster: &Cluster, leavers: &[Leaver]) -> Result<Arc<Host>> {
    let Some(leaving) = leavers.iter().find(|leaver| leaver.is_master()) else {
        return Ok(cluster.master.clone());
    };
    let staying = staying_masters(cluster, leavers);
    if staying.is_empty() {
        let message = format!(
            "without {} the cluster would have no master; nothing was changed",
            leaving.name
        );
        return Err(Failure::refused(message).hint("to end the cluster, use reset"));
    }
    for node in staying {
        if let (master, Ok(_)) = node_hosts::reach(cluster, node) {
            let label = &master.label;
            report::note(
                None,
                &format!(
                    "using the master {label}; if this is interrupted, run it again with --master {label}"
                ),
            );
            return Ok(master);
        }
    }
    Err(
        Failure::refused("none of the remaining masters can be reached; nothing was changed")
            .hint("name one with --master HOST"),
    )
}

/// Refuses a removal that would cost the quorum. The dead go first, since each of them that leaves makes it safer.
fn plan_etcd(
    mut members: Members,
    leavers: &mut [Leaver],
    may_have_member: impl Fn(&Leaver) -> bool,
) -> Result<()> {
    leavers.sort_by_key(|leaver| members.is_healthy(&leaver.name));
    for leaver in leavers.iter_mut().filter(|leaver| may_have_member(leaver)) {
        let has_namesake = leaver.node.is_none()
            && leaver
                .facts()
                .is_some_and(|facts| members.runs_elsewhere(&leaver.name, facts));
        if has_namesake && leaver.is_not_the_node.is_none() {
            leaver.is_not_the_node = Some(format!(
                "is named like the master {}, which runs on a different machine",
                leaver.name
            ));
        }
        if leaver.is_not_the_node.is_some() {
            continue;
        }
        let address = leaver.node.as_ref().and_then(|node| node.address);
        let address = address.or(leaver.facts().and_then(Facts::pinned_address));
        leaver.leave_etcd = members.remove(&leaver.name, address)?;
    }
    Ok(())
}

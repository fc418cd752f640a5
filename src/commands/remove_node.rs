//! `remove-node`: drains nodes, wipes them if they can be reached, and deletes their Nodes and etcd members.

use crate::addons::ceph::storage_nodes;
use crate::cli::{Flags, Group, Hooks, values};
use crate::cluster::{Cluster, node_hosts};
use crate::config::resolve::Takes;
use crate::failure::{Failure, Result};
use crate::fleet::{self, Listed, OnHost, Run, Turns};
use crate::kube::etcd::Members;
use crate::kube::{Api, NodeView};
use crate::maintain::drain::Drain;
use crate::node::{Facts, Marker, Operation, State, paths, unfinished, wipe};
use crate::process::interrupt;
use crate::remote::{Host, Step};
use crate::report::{self, Summary};
use argh::{ArgsInfo, FromArgs};
use std::sync::Arc;

/// Drain nodes, wipe them if they can be reached, and take them out of the cluster.
#[derive(FromArgs, ArgsInfo)]
#[argh(
    subcommand,
    name = "remove-node",
    example = "{command_name} --master m1 w3"
)]
pub struct Args {
    /// the workers or masters, by host or by node name
    #[argh(positional, arg_name = "HOST")]
    hosts: Vec<String>,
}

pub const FLAGS: &[Group] = &[Group::Yes, Group::Parallel, Group::Ssh, Group::Timeout];

/// A host that is to leave the cluster.
struct Leaver<'a> {
    host: &'a Arc<Host>,
    /// The same machine at its recorded address, when `host` does not lead to it.
    elsewhere: Option<Arc<Host>>,
    name: String,
    may_run_pods: bool,
    node: Option<&'a NodeView>,
    /// Only for a host that answers, and is a node of this very cluster.
    facts: Option<Facts>,
    leave_etcd: Option<Step>,
}

pub fn run(args: Args, flags: Flags) -> Result<Summary> {
    let config = flags.resolve(values::hosts(&args.hosts)?, Takes::MasterOnly, Hooks::Run)?;
    if config.hosts.is_empty() {
        return Err(
            Failure::usage("no hosts were named, so nothing was done").hint("name the hosts")
        );
    }
    values::require_consent(&config.options, "remove-node destroys data")?;
    Run::scope(config, |run| {
        let cluster = Cluster::connect(run)?;
        let hosts: Vec<_> = run
            .config
            .hosts
            .iter()
            .map(|spec| run.doubtful_host(spec.clone()))
            .collect();
        run.list(&hosts, Listed::ForChange);
        let leavers = fleet::parallel_map(&hosts, run.config.options.parallel, |host| {
            identify(&cluster, host)
        });
        interrupt::check()?;
        let mut leavers = leavers.into_iter().collect::<Result<Vec<_>>>()?;
        let master = staying_master(&cluster, &leavers)?;
        plan_etcd(&cluster, &master, &mut leavers)?;
        for leaver in &leavers {
            report::note(Some(&leaver.host.label), leaver.fate());
        }
        let leaving: Vec<&NodeView> = leavers.iter().filter_map(|leaver| leaver.node).collect();
        storage_nodes::warn_of_leaving(&Api::of(&master), &leaving)?;
        run.confirm("Remove these nodes?")?;

        // One at a time, so that evicted pods have somewhere to go.
        // The plan for etcd holds only while each member leaves as planned, so such a failure stops the rest.
        let etcd = Turns::default();
        run.each(&leavers, 1, |leaver| {
            if leaver.leave_etcd.is_some() {
                return etcd.take(&leaver.name, || remove(&cluster, &master, leaver));
            }
            etcd.require_no_failure()?;
            remove(&cluster, &master, leaver)
        })?;
        update_record(&cluster, &master, &leavers)?;
        Ok(Summary::default())
    })
}

fn identify<'a>(cluster: &'a Cluster, host: &'a Arc<Host>) -> Result<Leaver<'a>> {
    let (name, mut facts) = node_hosts::identify(host, &cluster.state);
    let node = cluster.state.node(&name);
    host.set_node_name(&name);
    // A node's name need not be a name that ssh knows.
    let mut elsewhere = None;
    if facts.is_none()
        && let Some(node) = node
        && let (found, Ok(found_facts)) = node_hosts::reach(cluster, node)
    {
        elsewhere = Some(found);
        facts = Some(found_facts);
    }

    let address = node.and_then(|node| node.address);
    let is_namesake = facts
        .as_ref()
        .zip(address)
        .is_some_and(|(facts, address)| !facts.has_address(address));
    let may_run_pods =
        node.is_some_and(|node| node.ready) && facts.as_ref().is_none_or(Facts::is_node);
    let facts = facts.filter(|facts| is_to_be_wiped(cluster, facts));
    if is_namesake && facts.is_none() {
        let label = &host.label;
        let message = format!(
            "the host {label} has the hostname {name}, but the cluster's node of that name is a different machine; nothing was changed"
        );
        return Err(Failure::refused(message)
            .hint("to remove that node, name it by the address that `k8s-cluster status` shows"));
    }
    Ok(Leaver {
        host,
        elsewhere,
        name,
        node,
        may_run_pods,
        facts,
        leave_etcd: None,
    })
}

/// A wipe erases the host's CA early, so a host that is half wiped is known by its markers.
fn is_to_be_wiped(cluster: &Cluster, facts: &Facts) -> bool {
    if facts.state != State::Fresh && facts.cluster.is_same(&cluster.id) {
        return true;
    }
    match unfinished::find(facts, Operation::RemoveNode) {
        Some(removal) => removal.is_about(&cluster.id) && !facts.is_node(),
        None => facts.has_marker(Marker::Resetting) && facts.file(paths::CA_CERT).is_none(),
    }
}

/// The master that does the work. When masters leave, it is one that stays.
fn staying_master(cluster: &Cluster, leavers: &[Leaver]) -> Result<Arc<Host>> {
    let Some(leaving) = leavers.iter().find(|leaver| leaver.is_master()) else {
        return Ok(cluster.master.clone());
    };
    let stays =
        |node: &&NodeView| node.master && leavers.iter().all(|leaver| leaver.name != node.name);
    let staying: Vec<&NodeView> = cluster.state.nodes.iter().filter(stays).collect();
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
fn plan_etcd(cluster: &Cluster, master: &Host, leavers: &mut [Leaver]) -> Result<()> {
    // A member can outlive its Node.
    let may_have_several_masters = cluster.state.config["controlPlaneEndpoint"].is_string();
    let may_have_member =
        |leaver: &Leaver| leaver.is_master() || (leaver.node.is_none() && may_have_several_masters);
    if !leavers.iter().any(may_have_member) {
        return Ok(());
    }
    let mut members = Members::read(master)?;
    leavers.sort_by_key(|leaver| members.is_healthy(&leaver.name));
    for leaver in leavers.iter_mut().filter(|leaver| may_have_member(leaver)) {
        let address = leaver.node.and_then(|node| node.address);
        let address = address.or(leaver.facts.as_ref().and_then(Facts::pinned_address));
        leaver.leave_etcd = members.remove(&leaver.name, address)?;
    }
    Ok(())
}

fn remove(cluster: &Cluster, master: &Host, leaver: &Leaver) -> Result<()> {
    let Leaver {
        host,
        elsewhere,
        name,
        node,
        facts,
        ..
    } = leaver;
    let run = cluster.run;
    let place = elsewhere.as_ref().unwrap_or(host);
    let ca = cluster.credentials.ca();
    interrupt::check()?;
    if facts.is_some()
        && let Err(failure) =
            host.run_on(place, unfinished::begin(Operation::RemoveNode, name, &ca))
    {
        // A full disk is a good reason to remove a node.
        let warning = format!(
            "the host could not be marked as being removed: {}",
            failure.last_line()
        );
        report::warn(Some(&host.label), &warning);
    }
    if let Some(node) = node
        && leaver.may_run_pods
    {
        // If the host has only just died, its evicted pods are never reported gone.
        let patience = format!(
            "--skip-wait-for-delete-timeout={}",
            if facts.is_some() { 0 } else { 15 }
        );
        let drain = Drain {
            node: name,
            was_cordoned: node.unschedulable,
            limit: run.config.options.timeout,
            flags: &["--force", &patience],
        };
        drain.run(master, host).inspect_err(|_| {
            // The node is as it was. If the marker stays, the next command names it.
            if facts.is_some() {
                let _ = host.run_on(place, unfinished::end(Operation::RemoveNode));
            }
        })?;
    }
    if let Some(step) = leaver.leave_etcd.clone() {
        host.run_on(master, step)?;
    }
    if let Some(facts) = facts {
        wipe::prepare(run, host, place, facts)?;
        wipe::wipe(run, host, place, facts)?;
        host.run_on(place, wipe::forget_cluster(&ca))?;
    }
    if node.is_some() {
        host.run_on(master, Api::delete_node(name))?;
    }
    if facts.is_some() {
        host.run_on(place, unfinished::end(Operation::RemoveNode))?;
    }
    Ok(())
}

fn update_record(cluster: &Cluster, master: &Arc<Host>, leavers: &[Leaver]) -> Result<()> {
    let Some(stored) = &cluster.state.record else {
        return Ok(());
    };
    let mut record = stored.clone();
    for leaver in leavers
        .iter()
        .filter(|leaver| !cluster.run.has_failed(leaver))
    {
        record.nodes.remove(&leaver.name);
    }
    record.save(&Api::of(master), Some(stored))
}

impl OnHost for Leaver<'_> {
    fn host(&self) -> &Arc<Host> {
        self.host
    }
}

impl Leaver<'_> {
    fn is_master(&self) -> bool {
        self.node.is_some_and(|node| node.master)
            || self
                .facts
                .as_ref()
                .is_some_and(|facts| facts.state == State::Master)
    }

    fn fate(&self) -> &'static str {
        match (self.node, &self.facts, &self.leave_etcd) {
            (None, None, None) => "not a node of this cluster: there is nothing to remove",
            (_, Some(_), Some(_)) => {
                "will be drained and wiped, and its etcd member and Node deleted"
            }
            (_, Some(_), None) => "will be drained and wiped, and its Node deleted",
            (_, None, Some(_)) => {
                "cannot be reached, or is wiped already: its etcd member and Node will be deleted"
            }
            (_, None, _) if self.may_run_pods => {
                "cannot be reached, so it will be drained and its Node deleted, but not wiped"
            }
            (_, None, _) => "is down or wiped already: its Node will be deleted",
        }
    }
}

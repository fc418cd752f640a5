//! `reset`: wipes Kubernetes from exactly the hosts named.

use crate::cli::{Flags, Group, Hooks, values};
use crate::cluster::master;
use crate::config::resolve::Takes;
use crate::config::{Config, HostSpec, NodeName};
use crate::failure::{Failure, Result};
use crate::fleet::{Listed, QUICK_WORK, Run};
use crate::kube::etcd::{Member, Members};
use crate::maintain::orphans::{self, Orphan};
use crate::node::facts::probe;
use crate::node::{Facts, Machine, Operation, State, paths, unfinished, wipe};
use crate::process::interrupt;
use crate::remote::{Host, Step};
use crate::report::{self, Summary};
use argh::{ArgsInfo, FromArgs};
use std::sync::Arc;

/// Wipe Kubernetes from the hosts named.
#[derive(FromArgs, ArgsInfo)]
#[argh(
    subcommand,
    name = "reset",
    example = "{command_name} m1 w1 w2 w3\n{command_name} --yes --master m1 w3",
    note = "--master is not wiped: it is where the Nodes of wiped workers are deleted."
)]
pub struct Args {
    /// the hosts to wipe
    #[argh(positional, arg_name = "HOST")]
    hosts: Vec<String>,
    /// wipe this machine
    #[argh(switch)]
    local: bool,
}

pub const FLAGS: &[Group] = &[Group::Yes, Group::Parallel, Group::Ssh, Group::Timeout];

type Probed<'a> = (&'a Arc<Host>, Facts);

/// A master that leaves etcd before it is wiped.
struct Departure<'a> {
    host: &'a Host,
    facts: &'a Facts,
    node: NodeName,
    step: Step,
}

pub fn run(args: Args, flags: Flags) -> Result<Summary> {
    let config = configure(&args, &flags)?;
    values::require_consent(&config.options, "reset destroys data")?;
    Run::scope(config, |run| {
        let hosts = run.hosts(&run.config.hosts);
        run.list(&hosts, Listed::ForChange);
        let probed = run.gather(&hosts, QUICK_WORK, |host| probe::at_rest(host))?;
        let departures = etcd_departures(&probed)?;
        confirm(run, &probed, &departures)?;

        prepare_ceph_clients(run, &probed)?;
        for Departure {
            host,
            facts,
            node,
            step,
        } in departures
        {
            let ca = facts.file(paths::CA_CERT).unwrap_or_default();
            interrupt::check()?;
            host.run(unfinished::begin(Operation::Reset, &node, ca))?;
            host.run(step).inspect_err(|_| {
                // A master that is still a member has not begun to leave.
                if Members::read(host).is_ok_and(|members| members.is_healthy(&node)) {
                    let _ = host.run(unfinished::end(Operation::Reset));
                }
            })?;
            let command = format!("k8s-cluster remove-node --master MASTER {}", host.label);
            let warning =
                format!("the other masters still list its Node; to delete it, run: {command}");
            report::warn(Some(&host.label), &warning);
        }
        let ending: Vec<_> = masters(&probed).map(|(_, facts)| &facts.cluster).collect();
        run.each(&probed, run.config.options.parallel, |(host, facts)| {
            if let Some(orphan) = Orphan::of(host, facts, &ending) {
                orphan.remember()?;
            }
            if !facts.has_ceph_volumes {
                wipe::prepare(run, host, host, facts)?;
            }
            wipe::wipe(run, host, host, facts)?;
            for found in unfinished::all(facts).filter(|found| found.operation != Operation::Reset)
            {
                host.run(unfinished::end(found.operation))?;
            }
            if facts.state != State::Fresh {
                host.announce("wiped");
            }
            Ok(())
        })?;

        let wiped = probed.iter().filter(|probed| !run.has_failed(probed));
        let orphans: Vec<Orphan> = wiped
            .filter_map(|(host, facts)| Orphan::of(host, facts, &ending))
            .collect();
        orphans::forget(run, &orphans)?;
        Ok(Summary::default())
    })
}

/// Only a file on the command line may choose what is wiped: not one from a variable, or from the current folder.
fn configure(args: &Args, flags: &Flags) -> Result<Config> {
    let mut hosts = values::hosts(&args.hosts)?;
    if args.local {
        hosts.push(HostSpec::default());
    }
    let config = if !flags.names_a_file() {
        Config {
            hosts,
            ..flags.without_file()?
        }
    } else if flags.is_from_variable("--file") {
        flags.resolve(hosts, Takes::MasterOnly, Hooks::Run)?
    } else {
        flags.resolve(hosts, Takes::AllHosts, Hooks::Run)?
    };
    if config.hosts.is_empty() {
        return Err(Failure::usage("no hosts were named, so nothing was done")
            .hint("name the hosts, or pass -f FILE, or --local for this machine"));
    }
    Ok(config)
}

/// Has every host unmap its Ceph volumes before any is wiped: once Ceph is gone, unmounting one hangs until a reboot.
fn prepare_ceph_clients(run: &Run, probed: &[Probed]) -> Result<()> {
    let clients: Vec<&Probed> = probed
        .iter()
        .filter(|(_, facts)| facts.has_ceph_volumes)
        .collect();
    run.each(&clients, run.config.options.parallel, |(host, facts)| {
        wipe::prepare(run, host, host, facts)
    })?;
    if run.any_has_failed(&clients) {
        return Err(Failure::failed(
            "not every host has unmapped its Ceph volumes, so none was wiped",
        ));
    }
    Ok(())
}

fn masters<'a>(probed: &'a [Probed]) -> impl Iterator<Item = (&'a Host, &'a Facts)> {
    let masters = probed
        .iter()
        .filter(|(_, facts)| facts.state == State::Master);
    masters.map(|(host, facts)| (host.as_ref(), facts))
}

/// A master whose cluster lives on leaves etcd first, or the others would count it as a member that is down.
fn etcd_departures<'a>(probed: &'a [Probed]) -> Result<Vec<Departure<'a>>> {
    let mut left: Vec<(&Host, &Facts)> = masters(probed).collect();
    let mut departures = Vec::new();
    while !left.is_empty() {
        let mut of_one_cluster = vec![left.remove(0)];
        let cluster = &of_one_cluster[0].1.cluster;
        of_one_cluster.extend(left.extract_if(.., |(_, facts)| facts.cluster.is_same(cluster)));
        departures.extend(departures_from_one_cluster(&of_one_cluster)?);
    }
    Ok(departures)
}

fn departures_from_one_cluster<'a>(
    masters: &[(&'a Host, &'a Facts)],
) -> Result<Vec<Departure<'a>>> {
    let is_wiped = |member: &Member| {
        masters.iter().any(|(_, facts)| {
            member
                .address
                .is_some_and(|address| facts.has_address(address))
        })
    };
    // One list serves all, so that each departure counts for the next.
    let mut members = masters
        .iter()
        .find_map(|(host, _)| Members::read(host).ok())
        .unwrap_or_default();
    let mut departures = Vec::new();
    if !members
        .0
        .iter()
        .any(|member| member.healthy && !is_wiped(member))
    {
        return Ok(departures);
    }
    for &(host, facts) in masters {
        let Ok(name) = Machine::node_name(&host.spec, facts) else {
            continue;
        };
        let step = members
            .remove(&name, facts.pinned_address())
            .map_err(|refusal| {
                let fix = refusal.hint.clone().unwrap_or_default();
                refusal.hint(format!("{fix}; to end the cluster, name all its masters"))
            })?;
        departures.extend(step.map(|step| Departure {
            host,
            facts,
            node: name,
            step,
        }));
    }
    Ok(departures)
}

fn confirm(run: &Run, probed: &[Probed], departures: &[Departure]) -> Result<()> {
    for (host, facts) in probed {
        if facts.is_node()
            && let Ok(name) = Machine::node_name(&host.spec, facts)
        {
            host.set_node_name(&name);
        }
        let loss = match facts.state {
            State::Master if departures.iter().any(|leaver| leaver.host.id == host.id) => {
                "one of several masters: it will leave etcd, and its copy of the data will be deleted"
            }
            State::Master if has_shared_endpoint(facts) => {
                "a master: its etcd data will be deleted, which ends the cluster unless it has other masters; \
                 if it has, use remove-node"
            }
            State::Master => {
                "a master: its etcd data, and with it the whole cluster, will be deleted"
            }
            State::Worker => "a worker: its pods and their local data will be deleted",
            State::Partial => "half set up: what is there will be deleted",
            State::Fresh => "not a node: there is nothing to wipe",
        };
        report::note(Some(&host.label), loss);
    }
    if probed.iter().all(|(_, facts)| facts.state == State::Fresh) {
        return Ok(());
    }
    run.confirm("Wipe these hosts?")
}

/// Whether the master's own kubeconfig points at some address other than its own.
fn has_shared_endpoint(facts: &Facts) -> bool {
    let server = master::probed_credentials(facts).map(|admin| admin.endpoint().0);
    server.is_ok_and(|server| {
        facts
            .pinned_address()
            .is_some_and(|own| own.to_string() != server)
    })
}

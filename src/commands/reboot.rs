//! `reboot`: for each node in turn, drain, reboot, wait until it is healthy, and uncordon.

use crate::cli::{Flags, Group, Hooks, values};
use crate::cluster::drain::{self, Drain};
use crate::cluster::health::{self, Subject};
use crate::cluster::wait::{self, Wait};
use crate::cluster::{Cluster, chosen_nodes, control_plane, ssh_targets};
use crate::config::Selection;
use crate::config::resolve::Takes;
use crate::failure::{Diagnose, Failure, Kind, Result};
use crate::fleet::{self, Listed, OnHost, QUICK_WORK, Run};
use crate::kube::etcd::Members;
use crate::kube::{NodeView, Verdict};
use crate::node::health::Fix;
use crate::node::reboot::{self, Begun};
use crate::node::{Facts, Marker, probe, unfinished};
use crate::process::interrupt;
use crate::remote::Host;
use crate::report::{self, Summary};
use argh::{ArgsInfo, FromArgs};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

/// Reboot nodes one after another: drain, reboot, wait until healthy, uncordon.
#[derive(FromArgs, ArgsInfo)]
#[argh(
    subcommand,
    name = "reboot",
    example = "{command_name} --master m1\n{command_name} --master m1 workers --max-unavailable 3"
)]
pub struct Args {
    /// the nodes, or `masters` or `workers` (default: all nodes)
    #[argh(positional, arg_name = "HOST")]
    hosts: Vec<String>,
    /// how many workers may be out of service at once (default: 1)
    #[argh(option, arg_name = "N", default = "1", from_str_fn(values::count))]
    max_unavailable: usize,
    /// leave the pods on a node while it reboots
    #[argh(switch)]
    no_drain: bool,
    /// how long a node's pods may take to leave (default: 5m)
    #[argh(
        option,
        arg_name = "TIME",
        default = "Duration::from_secs(300)",
        from_str_fn(values::duration)
    )]
    drain_timeout: Duration,
}

pub const FLAGS: &[Group] = &[Group::Yes, Group::Ssh, Group::Timeout];

/// A node to reboot, as the run found it.
struct Target<'a> {
    host: Arc<Host>,
    node: &'a NodeView,
    facts: Facts,
}

struct Progress {
    /// Each node's boot id when the work began.
    boot_ids: BTreeMap<String, String>,
    has_rebooted_a_node: AtomicBool,
}

pub fn run(args: Args, flags: Flags) -> Result<Summary> {
    let selection = Selection::parse(&args.hosts).map_err(Failure::usage)?;
    let config = flags.resolve(selection.hosts.clone(), Takes::Workers, Hooks::Unused)?;
    Run::scope(config, |run| {
        let cluster = Cluster::connect(run)?;
        let mut targets = examine(&cluster, &chosen_nodes::of(&cluster, &selection)?)?;
        let progress = progress_so_far(&targets);
        put_in_order(&cluster, &mut targets)?;
        confirm(run, &targets)?;

        let (masters, workers) = targets.split_at(targets.partition_point(|one| one.node.master));
        run.in_batches(&[(masters, 1), (workers, args.max_unavailable)], |target| {
            reboot_node(&cluster, &args, target, &progress)
        })?;
        Ok(Summary::default())
    })
}

/// Logs in to each node. It changes nothing, and fails unless all of them can be rebooted.
fn examine<'a>(cluster: &Cluster, nodes: &[&'a NodeView]) -> Result<Vec<Target<'a>>> {
    let run = cluster.run;
    let visits = fleet::parallel_map(nodes, QUICK_WORK, |node| {
        let (host, facts) = reach_while_booting(cluster, node);
        (host, (*node, facts))
    });
    let hosts = Vec::from_iter(visits.iter().map(|(host, _)| host.clone()));
    run.list(&hosts, Listed::ForChange);
    let fit = run.gather(&visits, 1, |(host, (node, facts))| {
        let facts = facts
            .clone()
            .map_err(|failure| failure.with_kind(Kind::Refused))?;
        if host.spec.address.is_none() || facts.system.is_this_machine() {
            return Err(Failure::refused(
                "this host is the machine that runs the command, so its reboot would end the run",
            )
            .hint("run the command elsewhere with --master HOST, or name `workers`"));
        }
        let unfinished = unfinished::describe(&facts, &host.spec.as_argument());
        let mut others = unfinished.into_iter();
        if let Some((message, fix)) = others.find(|(what, _)| what != unfinished::REBOOT_MESSAGE) {
            return Err(Failure::refused(message).hint(fix));
        }
        Ok(Target {
            host: host.clone(),
            node,
            facts,
        })
    })?;
    if fit.len() < nodes.len() {
        return Err(Failure::refused(
            "not every node can be rebooted; nothing was changed",
        ));
    }
    Ok(Vec::from_iter(fit.into_iter().map(|(_, target)| target)))
}

/// A run that was cut short may have left this node in the middle of its boot.
fn reach_while_booting(cluster: &Cluster, node: &NodeView) -> ssh_targets::Visit<Facts> {
    let mut visit = ssh_targets::reach(cluster, node);
    if visit.1.is_err() {
        report::step(&visit.0.label, "wait for the host");
        let patience = cluster.run.config.ssh.connect_timeout;
        // The last visit's own failure says more than a time-out would.
        let _ = wait::poll(patience, Duration::from_secs(1), || {
            visit = ssh_targets::reach(cluster, node);
            Ok(match &visit.1 {
                Ok(_) => Verdict::Done(()),
                Err(failure) => Verdict::NotYet(failure.message.clone()),
            })
        });
    }
    visit
}

/// The ids of an unfinished run count, so that its nodes are not rebooted twice.
fn progress_so_far(targets: &[Target]) -> Progress {
    let mut boot_ids = BTreeMap::new();
    for Target { node, facts, .. } in targets {
        boot_ids.insert(node.name.clone(), facts.system.boot_id.clone());
    }
    for begun in targets.iter().filter_map(|one| Begun::of(&one.facts)) {
        boot_ids.extend(begun.boot_ids);
    }
    let is_rebooted = |one: &Target| boot_ids[&one.node.name] != one.facts.system.boot_id;
    Progress {
        has_rebooted_a_node: targets.iter().any(is_rebooted).into(),
        boot_ids,
    }
}

/// Masters go before workers. In each group, the nodes that are out of service already go first.
fn put_in_order(cluster: &Cluster, targets: &mut [Target]) -> Result<()> {
    let mut members = Members::default();
    if targets.iter().any(|one| one.node.master) {
        members = Members::read(&cluster.master)?;
    }
    targets.sort_by_key(|Target { node, facts, .. }| {
        let has_begun = facts.has_marker(Marker::Rebooting);
        (
            !node.master,
            !has_begun,
            members.is_healthy(&node.name),
            node.ready,
        )
    });
    Ok(())
}

fn confirm(run: &Run, targets: &[Target]) -> Result<()> {
    if !report::is_interactive() {
        return Ok(());
    }
    let names = Vec::from_iter(targets.iter().map(|one| one.node.name.as_str()));
    run.confirm(&format!("Reboot {}?", names.join(", ")))
}

fn reboot_node(cluster: &Cluster, args: &Args, target: &Target, progress: &Progress) -> Result<()> {
    let Progress {
        boot_ids,
        has_rebooted_a_node,
    } = progress;
    let Target { host, node, facts } = target;
    let is_rebooted = boot_ids[&node.name] != facts.system.boot_id;
    let begun = Begun::of(facts);
    if is_rebooted && begun.is_none() {
        host.announce("was already rebooted by the earlier, unfinished run");
        return Ok(());
    }
    let was_cordoned = begun.map_or(node.unschedulable, |begun| begun.was_cordoned);

    if !is_rebooted {
        if node.master {
            require_quorum_without(cluster, &node.name)?;
        }
        interrupt::check()?;
        let boot_ids = boot_ids.clone();
        host.run(
            Begun {
                was_cordoned,
                boot_ids,
            }
            .step(),
        )?;
        // The pods of a node that is not Ready would never be reported gone.
        if !args.no_drain && node.ready {
            let drain = Drain {
                node: &node.name,
                was_cordoned,
                limit: args.drain_timeout,
                flags: &[],
            };
            drain.run(&cluster.master, host).inspect_err(|failure| {
                // The drain has put the cordon back as it was, so there is nothing to finish.
                let is_undone = failure.step.as_deref() == Some("drain");
                if is_undone && !has_rebooted_a_node.load(Ordering::Relaxed) {
                    let _ = host.run(reboot::end());
                }
            })?;
        }
        has_rebooted_a_node.store(true, Ordering::Relaxed);
        host.run(reboot::step())?;
        host.disconnect();
        if node.master {
            cluster.master.disconnect();
        }
    }
    if let Some(facts) = wait_for_new_boot(cluster, host, &boot_ids[&node.name])? {
        wait_until_healthy(cluster, target, facts)?;
    }
    if !was_cordoned && (!args.no_drain || node.unschedulable) {
        host.run_on(&cluster.master, drain::uncordon(&node.name))?;
    }
    host.run(reboot::end())?;
    host.announce("rebooted");
    Ok(())
}

fn require_quorum_without(cluster: &Cluster, name: &str) -> Result<()> {
    let members = Members::read(&cluster.master)?.0;
    let voters = Vec::from_iter(members.iter().filter(|member| !member.learner));
    let others = voters.iter().filter(|member| member.name != name);
    let down = Vec::from_iter(
        others
            .filter(|other| !other.healthy)
            .map(|other| other.name.as_str()),
    );
    if voters.is_empty() || (down.len() + 1) * 2 < voters.len() {
        return Ok(());
    }
    if down.is_empty() {
        let note = "with fewer than three masters, the API server is away while this one reboots";
        report::note(Some(name), note);
        return Ok(());
    }
    // Exit code 3 promises that nothing was changed.
    let kind = if cluster.run.has_changed_a_host() {
        Kind::Failed
    } else {
        Kind::Refused
    };
    let message = format!("without {name}, etcd would lose its quorum");
    Err(Failure::new(kind, message).hint(format!("first bring back or remove: {}", down.join(" "))))
}

/// Returns the host's facts once it has another boot id. A dry run gets `None`.
fn wait_for_new_boot(cluster: &Cluster, host: &Host, old_id: &str) -> Result<Option<Facts>> {
    let wait = Wait {
        host,
        step: "wait for the new boot",
        timeout: cluster.timeout(),
        pause: Duration::from_secs(1),
        diagnose: Diagnose::No,
    };
    // A connection to the old boot may hang without ending, so each look has its own.
    let look = || match probe::now(&host.new_connection()) {
        Ok(facts) if facts.system.boot_id != old_id => Ok(Verdict::Done(facts)),
        Ok(_) => Ok(Verdict::NotYet("the host has not begun to reboot".into())),
        Err(failure) if failure.is_interruption() => Err(failure),
        Err(failure) => Ok(Verdict::NotYet(failure.message)),
    };
    wait.until(look).map_err(|failure| {
        failure.hint(
            "once the host is up, run the same command again; a slow one needs a longer --timeout",
        )
    })
}

fn wait_until_healthy(cluster: &Cluster, target: &Target, facts: Facts) -> Result<()> {
    let Target { host, node, .. } = target;
    if node.master {
        control_plane::wait_until_working(cluster, host, &node.name)?;
        control_plane::wait_for_etcd_member(cluster, host, &node.name)?;
    }
    cluster
        .waits
        .ready(host, &node.name, facts.kubelet_started)?;
    cluster.waits.network_pods(host, &node.name)?;

    let login = Some((host.clone(), probe::now(host)?));
    health::require(
        cluster,
        &health::recorded_network(cluster),
        cluster.waits.nodes_now()?,
        vec![Subject::as_recorded(
            cluster,
            host.clone(),
            &node.name,
            login,
        )],
        |subject, fault| {
            let fix = subject.fix(cluster, fault);
            // `up` refuses a node in the middle of a reboot, unless it is told not to.
            if fault.fix == Fix::Up {
                return format!("{fix} --skip-check maintenance");
            }
            fix
        },
    )?;
    cluster.run.failure(host).map_or(Ok(()), Err)
}

impl OnHost for Target<'_> {
    fn host(&self) -> &Arc<Host> {
        &self.host
    }
}

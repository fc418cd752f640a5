//! Taking nodes through a reboot, and bringing them back into service.

use super::control_plane;
use super::drain::{self, Drain, DrainOptions};
use crate::cluster::wait::{self, Wait};
use crate::cluster::{Cluster, node_hosts, quorum};
use crate::failure::{Diagnose, Failure, Kind, Result};
use crate::fleet::{self, Listed, OnHost, QUICK_WORK};
use crate::health::nodes::{self, JudgedNode};
use crate::kube::etcd::Members;
use crate::kube::{NodeView, Verdict};
use crate::node::facts::probe;
use crate::node::faults::Fix;
use crate::node::{Facts, Marker, Operation, unfinished};
use crate::process::interrupt;
use crate::remote::{Host, Step, script};
use crate::report;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

/// A node to reboot, as the run found it.
pub struct NodeToReboot<'a> {
    pub host: Arc<Host>,
    pub node: &'a NodeView,
    pub facts: Facts,
}

/// What the marker on a host holds, as JSON.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
struct RebootMarker {
    /// Whether the user had cordoned this node.
    was_cordoned: bool,
    /// The boot id that each node of the run had at its start. A node that has another by now has been rebooted.
    boot_ids: BTreeMap<String, String>,
}

impl RebootMarker {
    fn of(facts: &Facts) -> Option<RebootMarker> {
        serde_json::from_str(facts.marker(Marker::Unfinished(Operation::Reboot))?).ok()
    }

    fn step(&self) -> Step {
        let text = serde_json::to_string(self).expect("plain data");
        unfinished::begin_with(Operation::Reboot, &text)
    }
}

pub struct Progress {
    /// Each node's boot id when the work began.
    boot_ids: BTreeMap<String, String>,
    has_rebooted_a_node: AtomicBool,
}

impl Progress {
    /// The names of the nodes that are still to be drained.
    pub fn left_to_drain<'a>(&self, targets: &'a [NodeToReboot]) -> Vec<&'a str> {
        let is_left = |one: &&NodeToReboot| {
            one.node.ready && self.boot_ids[&one.node.name] == one.facts.system.boot_id
        };
        Vec::from_iter(
            targets
                .iter()
                .filter(is_left)
                .map(|one| one.node.name.as_str()),
        )
    }
}

/// The ids of an unfinished run count, so that its nodes are not rebooted twice.
pub fn progress_so_far(targets: &[NodeToReboot]) -> Progress {
    let mut boot_ids = BTreeMap::new();
    for NodeToReboot { node, facts, .. } in targets {
        boot_ids.insert(node.name.clone(), facts.system.boot_id.clone());
    }
    for marker in targets
        .iter()
        .filter_map(|one| RebootMarker::of(&one.facts))
    {
        boot_ids.extend(marker.boot_ids);
    }
    let is_rebooted = |one: &NodeToReboot| boot_ids[&one.node.name] != one.facts.system.boot_id;
    Progress {
        has_rebooted_a_node: targets.iter().any(is_rebooted).into(),
        boot_ids,
    }
}

/// Without `draining`, the pods stay on the node.
pub fn reboot_node(
    cluster: &Cluster,
    target: &NodeToReboot,
    draining: Option<DrainOptions>,
    progress: &Progress,
) -> Result<()> {
    let Progress {
        boot_ids,
        has_rebooted_a_node,
    } = progress;
    let NodeToReboot { host, node, facts } = target;
    let is_rebooted = boot_ids[&node.name] != facts.system.boot_id;
    let marker = RebootMarker::of(facts);
    if is_rebooted && marker.is_none() {
        host.announce("was already rebooted by the earlier, unfinished run");
        return Ok(());
    }
    let was_cordoned = marker.map_or(node.unschedulable, |marker| marker.was_cordoned);

    if !is_rebooted {
        if node.master {
            quorum::require_without(cluster, &node.name)?;
        }
        interrupt::check()?;
        let boot_ids = boot_ids.clone();
        host.run(
            RebootMarker {
                was_cordoned,
                boot_ids,
            }
            .step(),
        )?;
        // The pods of a node that is not Ready would never be reported gone.
        if let Some(options) = draining
            && node.ready
        {
            let drain = Drain {
                node: &node.name,
                was_cordoned,
                limit: options.limit,
                flags: options.kubectl_flags(),
            };
            drain.run_or_undo(&cluster.master, host, || {
                // With no node rebooted yet, a later run has nothing to finish.
                if !has_rebooted_a_node.load(Ordering::Relaxed) {
                    let _ = host.run(unfinished::end(Operation::Reboot));
                }
            })?;
        }
        has_rebooted_a_node.store(true, Ordering::Relaxed);
        host.run(Step::changes("reboot", script!("maintain/reboot")))?;
        host.disconnect();
        if node.master {
            cluster.master.disconnect();
        }
    }
    if let Some(facts) = wait_for_new_boot(cluster, host, &boot_ids[&node.name])? {
        wait_until_healthy(cluster, target, facts)?;
    }
    if !was_cordoned && (draining.is_some() || node.unschedulable) {
        host.run_on(&cluster.master, drain::uncordon(&node.name))?;
    }
    host.run(unfinished::end(Operation::Reboot))?;
    host.announce("rebooted");
    Ok(())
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

fn wait_until_healthy(cluster: &Cluster, target: &NodeToReboot, facts: Facts) -> Result<()> {
    let NodeToReboot { host, node, .. } = target;
    if node.master {
        control_plane::wait_until_working(cluster, host, &node.name)?;
        control_plane::wait_for_etcd_member(cluster, host, &node.name)?;
    }
    cluster
        .waits
        .ready(host, &node.name, facts.kubelet_started)?;
    cluster.waits.network_pods(host, &node.name)?;

    let login = Some((host.clone(), probe::now(host)?));
    nodes::require(
        cluster,
        &nodes::recorded_network(cluster),
        cluster.waits.nodes_now()?,
        vec![JudgedNode::as_recorded(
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

impl OnHost for NodeToReboot<'_> {
    fn host(&self) -> &Arc<Host> {
        &self.host
    }
}

/// Logs in to each node. It changes nothing, and fails unless all of them can be rebooted.
pub fn examine<'a>(cluster: &Cluster, nodes: &[&'a NodeView]) -> Result<Vec<NodeToReboot<'a>>> {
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
        let unfinished =
            unfinished::describe(&facts, &host.spec.as_argument(), Some(Operation::Reboot));
        if let Some((message, fix)) = unfinished.into_iter().next() {
            return Err(Failure::refused(message).hint(fix));
        }
        Ok(NodeToReboot {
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
    require_no_other_work(cluster, nodes)?;
    Ok(Vec::from_iter(fit.into_iter().map(|(_, target)| target)))
}

/// Work that is unfinished on a master, or has a node drained, leaves less to spare for a reboot of the others.
/// A node that does not answer is at no work; if it is a master, the guard of the quorum counts it as down.
fn require_no_other_work(cluster: &Cluster, rebooted: &[&NodeView]) -> Result<()> {
    let mut others = Vec::from_iter(&cluster.state.nodes);
    others.retain(|node| {
        (node.master || node.unschedulable) && rebooted.iter().all(|one| one.name != node.name)
    });
    for (host, facts) in
        fleet::parallel_map(&others, QUICK_WORK, |node| node_hosts::reach(cluster, node))
    {
        if let Ok(facts) = facts {
            unfinished::require_none(&host, &facts, Some(Operation::Reboot))?;
        }
    }
    Ok(())
}

/// A run that was cut short may have left this node in the middle of its boot.
fn reach_while_booting(cluster: &Cluster, node: &NodeView) -> node_hosts::Visit<Facts> {
    let mut visit = node_hosts::reach(cluster, node);
    if visit.1.is_err() {
        report::step(&visit.0.label, "wait for the host");
        let patience = cluster.run.config.ssh.connect_timeout;
        // The last visit's own failure says more than a time-out would.
        let _ = wait::poll(patience, Duration::from_secs(1), || {
            visit = node_hosts::reach(cluster, node);
            Ok(match &visit.1 {
                Ok(_) => Verdict::Done(()),
                Err(failure) => Verdict::NotYet(failure.message.clone()),
            })
        });
    }
    visit
}

/// Masters go before workers. In each group, the nodes that are out of service already go first.
pub fn put_in_order(cluster: &Cluster, targets: &mut [NodeToReboot]) -> Result<()> {
    let mut members = Members::default();
    if targets.iter().any(|one| one.node.master) {
        members = Members::read(&cluster.master)?;
    }
    targets.sort_by_key(|NodeToReboot { node, facts, .. }| {
        let has_begun = facts.is_in_the_middle_of(Operation::Reboot);
        (
            !node.master,
            !has_begun,
            members.is_healthy(&node.name),
            node.ready,
        )
    });
    Ok(())
}

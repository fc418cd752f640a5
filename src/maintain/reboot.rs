//! Taking one node through a reboot, and bringing it back into service.

use super::drain::{self, Drain};
use crate::cluster::Cluster;
use crate::cluster::wait::Wait;
use crate::failure::{Diagnose, Failure, Result};
use crate::fleet::OnHost;
use crate::health::nodes::{self, JudgedNode};
use crate::kube::etcd::Members;
use crate::kube::{NodeView, Verdict};
use crate::node::Facts;
use crate::node::facts::probe;
use crate::node::faults::Fix;
use crate::node::reboot::{self, RebootMarker};
use crate::process::interrupt;
use crate::remote::Host;
use crate::report;
use crate::setup::masters;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

/// A node to reboot, as the run found it.
pub struct Target<'a> {
    pub host: Arc<Host>,
    pub node: &'a NodeView,
    pub facts: Facts,
}

pub struct Progress {
    /// Each node's boot id when the work began.
    boot_ids: BTreeMap<String, String>,
    has_rebooted_a_node: AtomicBool,
}

/// The ids of an unfinished run count, so that its nodes are not rebooted twice.
pub fn progress_so_far(targets: &[Target]) -> Progress {
    let mut boot_ids = BTreeMap::new();
    for Target { node, facts, .. } in targets {
        boot_ids.insert(node.name.clone(), facts.system.boot_id.clone());
    }
    for marker in targets
        .iter()
        .filter_map(|one| RebootMarker::of(&one.facts))
    {
        boot_ids.extend(marker.boot_ids);
    }
    let is_rebooted = |one: &Target| boot_ids[&one.node.name] != one.facts.system.boot_id;
    Progress {
        has_rebooted_a_node: targets.iter().any(is_rebooted).into(),
        boot_ids,
    }
}

/// Without a `drain_timeout`, the pods stay on the node.
pub fn reboot_node(
    cluster: &Cluster,
    target: &Target,
    drain_timeout: Option<Duration>,
    progress: &Progress,
) -> Result<()> {
    let Progress {
        boot_ids,
        has_rebooted_a_node,
    } = progress;
    let Target { host, node, facts } = target;
    let is_rebooted = boot_ids[&node.name] != facts.system.boot_id;
    let marker = RebootMarker::of(facts);
    if is_rebooted && marker.is_none() {
        host.announce("was already rebooted by the earlier, unfinished run");
        return Ok(());
    }
    let was_cordoned = marker.map_or(node.unschedulable, |marker| marker.was_cordoned);

    if !is_rebooted {
        if node.master {
            require_quorum_without(cluster, &node.name)?;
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
        if let Some(limit) = drain_timeout
            && node.ready
        {
            let drain = Drain {
                node: &node.name,
                was_cordoned,
                limit,
                flags: &[],
            };
            drain.run_or_undo(&cluster.master, host, || {
                // With no node rebooted yet, a later run has nothing to finish.
                if !has_rebooted_a_node.load(Ordering::Relaxed) {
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
    if !was_cordoned && (drain_timeout.is_some() || node.unschedulable) {
        host.run_on(&cluster.master, drain::uncordon(&node.name))?;
    }
    host.run(reboot::end())?;
    host.announce("rebooted");
    Ok(())
}

fn require_quorum_without(cluster: &Cluster, name: &str) -> Result<()> {
    let members = Members::read(&cluster.master)?;
    if members.keep_quorum_without(name) {
        return Ok(());
    }
    let down = members.down_besides(name);
    if down.is_empty() {
        let note = "with fewer than three masters, the API server is away while this one reboots";
        report::note(Some(name), note);
        return Ok(());
    }
    let refusal = Failure::refused(format!("without {name}, etcd would lose its quorum"))
        .hint(format!("first bring back or remove: {}", down.join(" ")));
    if cluster.run.has_changed_a_host() {
        return Err(refusal.after_changes());
    }
    Err(refusal)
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
        masters::wait_until_working(cluster, host, &node.name)?;
        masters::wait_for_etcd_member(cluster, host, &node.name)?;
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

impl OnHost for Target<'_> {
    fn host(&self) -> &Arc<Host> {
        &self.host
    }
}

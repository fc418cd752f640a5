//! How `upgrade`, `restore` and `reboot` end: with the judgement and the working test of the setup commands.

use super::dns;
use super::nodes::{self, JudgedNode};
use super::working_test::{self, TestPods};
use crate::cluster::Cluster;
use crate::config::Cni;
use crate::failure::Result;
use crate::fleet::{self, QUICK_WORK};

/// Each node that does not work fails in the run's results. The subjects' facts may be from before the run.
pub fn run(cluster: &Cluster, mut subjects: Vec<JudgedNode>) -> Result<()> {
    let run = cluster.run;
    if cluster.master.is_dry_run() || !run.is_going_well() {
        return Ok(());
    }
    let now = cluster.waits.nodes_now()?;
    // A cluster that has no pod network yet cannot run a pod.
    let cni = nodes::recorded_network(cluster);
    if cni == Cni::None && !now.iter().any(|node| node.ready) {
        return Ok(());
    }
    let logins = fleet::parallel_map(&subjects, QUICK_WORK, JudgedNode::look_again);
    for (subject, login) in subjects.iter_mut().zip(logins) {
        subject.login = login;
    }
    subjects.extend(working_test::peer_for(cluster, &now, &subjects));

    let pods = TestPods::of_pause_image(cluster, &subjects, None)?;
    nodes::require(cluster, &cni, now, subjects.clone(), |subject, fault| {
        subject.fix(cluster, fault)
    })?;
    let expects_dns = dns::is_expected(cluster);
    if expects_dns && run.is_going_well() {
        run.on_master(&cluster.master, || dns::wait_for_pod(cluster))?;
    }
    let started = pods.started(&subjects, expects_dns)?;
    let patience = working_test::PATIENCE_AFTER_OUTAGE;
    let broken = working_test::try_links(cluster, &cni, &subjects, &started, patience)?;
    working_test::fail(cluster, &broken)
}

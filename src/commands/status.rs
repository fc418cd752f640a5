//! `status`: nodes, versions, system pods, etcd and certificates. Fails if any of them is unhealthy.

use crate::addons::named_addons;
use crate::cli::{Flags, Group};
use crate::cluster::wait::unbound_claims;
use crate::cluster::{Cluster, Master, logins, master, node_hosts};
use crate::failure::{Failure, Kind, Result};
use crate::fleet::{self, Listed, QUICK_WORK, Run};
use crate::health::certificate_expiry::{self, Expiry};
use crate::health::nodes::{self, JudgedNode};
use crate::health::status_tables::{self, or_dash};
use crate::health::{system_pods, working_test};
use crate::kube::ClusterState;
use crate::kube::etcd::Members;
use crate::node::{differences, unfinished};
use crate::report::{self, Summary};
use argh::{ArgsInfo, FromArgs};
use indexmap::IndexSet;
use std::time::Duration;

const WARNING_DAYS: i64 = 60;

/// Show the cluster's nodes and health; exit 1 if unhealthy.
#[derive(FromArgs, ArgsInfo)]
#[argh(subcommand, name = "status", example = "{command_name} --master m1")]
pub struct Args {}

pub const FLAGS: &[Group] = &[Group::Ssh, Group::Timeout];

pub fn run(_: Args, flags: Flags) -> Result<Summary> {
    Run::scope(flags.resolve_for_master()?, |run| {
        let master = Master::connect(run).map_err(|failure| {
            // A half restored cluster is an unhealthy one.
            if failure.step.as_deref() == Some(master::UNFINISHED_STEP) {
                return failure.with_kind(Kind::Failed);
            }
            failure
        })?;
        let master_flag = run.masters().flag();
        let renew = format!("run: k8s-cluster renew-certs{master_flag}");
        // With an expired certificate the API server would only refuse, and not say why.
        if let Some(expiry) = Expiry::read(&master.host, &master.host.label)
            && expiry.days_left < 0
        {
            return Err(Failure::failed(expiry.to_string()).hint(renew));
        }
        let cluster = Cluster::read(run, master, Duration::from_secs(3))?;
        let members = Members::read(&cluster.master)?;
        let subjects = fleet::parallel_map(&cluster.state.nodes, QUICK_WORK, |node| {
            JudgedNode::visit(&cluster, node_hosts::stand_in(run, node), node)
        });
        let expiries = certificate_expiry::of_masters(&cluster);
        for expiry in expiries
            .iter()
            .filter(|expiry| expiry.days_left < WARNING_DAYS)
        {
            report::warn(None, &format!("{expiry}; {renew}"));
        }

        if let Some(Failure { message, hint, .. }) =
            unbound_claims::without_class(run, &cluster.api, None)
        {
            report::warn(None, &format!("{message}; {}", hint.unwrap_or_default()));
        }

        named_addons::mention_unlisted(&cluster);

        let logins = logins::all(&cluster.api)?;
        let mut summary = status_tables::describe(&cluster, &members, &expiries, &logins);
        let cni = nodes::recorded_network(&cluster);
        let faults = nodes::judge(&cluster, &cni, &cluster.state.nodes, &subjects)?;
        let mut problems = Vec::new();
        let mut fixes = IndexSet::new();
        for (subject, faults) in subjects.iter().zip(faults) {
            if let Some((connection, facts)) = &subject.login {
                let unfinished = unfinished::describe(facts, &connection.spec.as_argument(), None);
                // Its faults are likely to follow from that.
                if !unfinished.is_empty() {
                    for (message, fix) in unfinished {
                        problems.push(format!("node {}: {message}", subject.name));
                        fixes.insert(fix);
                    }
                    continue;
                }
            }
            for fault in faults {
                problems.push(format!("node {}: {}", subject.name, fault.message));
                fixes.insert(subject.fix(&cluster, &fault));
            }
        }
        problems.extend(not_ready(&cluster.state, &members));
        for (node, failure) in without_a_new_pod(&cluster, &subjects, problems.is_empty())? {
            let node = node
                .map(|name| format!("node {name}: "))
                .unwrap_or_default();
            problems.push(format!("{node}{}", failure.message));
            problems.extend(failure.evidence.iter().map(|line| format!("  {line}")));
            fixes.extend(failure.hint);
        }
        for difference in differences::of_cluster(&cluster.state, &cluster.state.recorded_kubeadm())
        {
            problems.push(difference.message);
            fixes.insert(format!("run: k8s-cluster up{master_flag}"));
        }
        if !problems.is_empty() {
            if fixes.is_empty() {
                fixes.insert(format!(
                    "for the logs behind this, run: k8s-cluster diagnose{master_flag}"
                ));
            }
            let hint = Vec::from_iter(fixes).join("\n    fix: ");
            summary.error = Some(
                Failure::failed("the cluster is unhealthy")
                    .evidence(problems)
                    .hint(hint),
            );
        }
        run.list(&[cluster.master], Listed::AsSource);
        Ok(summary)
    })
}

/// What would keep a new pod from working, each with its node if it has one.
/// Packets are sent only if nothing else is wrong, since a known fault would explain their loss.
fn without_a_new_pod(
    cluster: &Cluster,
    subjects: &[JudgedNode],
    is_healthy_so_far: bool,
) -> Result<Vec<(Option<String>, Failure)>> {
    let state = &cluster.state;
    let mut faults = Vec::from_iter(
        system_pods::of_cluster(cluster)
            .into_iter()
            .map(|failure| (None, failure)),
    );
    for node in state.nodes.iter().filter(|node| node.ready) {
        let lacking = system_pods::lacking(cluster, &state.system, node);
        faults.extend(lacking.map(|failure| (Some(node.name.clone()), failure)));
    }
    if is_healthy_so_far && faults.is_empty() {
        let broken = working_test::without_pods(cluster, subjects, Duration::ZERO)?;
        faults.extend(broken.into_iter().map(|one| (Some(one.node), one.failure)));
    }
    Ok(faults)
}

/// The nodes, system pods and etcd members that say of themselves that they do not work.
fn not_ready(cluster: &ClusterState, members: &Members) -> Vec<String> {
    let mut problems = Vec::new();
    for node in cluster.nodes.iter().filter(|node| !node.ready) {
        problems.push(format!("node {}: {}", node.name, node.why_not_ready()));
    }
    for pod in cluster.system.pods.iter().filter(|pod| !pod.is_healthy()) {
        problems.push(format!("{} on {}", pod.describe(), or_dash(&pod.node)));
    }
    for member in members.0.iter().filter(|member| !member.healthy) {
        problems.push(format!(
            "etcd member {} is not healthy",
            or_dash(&member.name)
        ));
    }
    problems
}

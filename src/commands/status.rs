//! `status`: nodes, versions, system pods, etcd and certificates. Fails if any of them is unhealthy.

use crate::cli::{Flags, Group};
use crate::cluster::wait::unbound_claims;
use crate::cluster::{Cluster, Master, master, node_hosts};
use crate::failure::{Failure, Kind, Result};
use crate::fleet::{self, ALL_AT_ONCE, Listed, QUICK_WORK, Run};
use crate::health::nodes::{self, JudgedNode};
use crate::kube::etcd::{Member, Members};
use crate::kube::{ClusterState, NodeView, PodView};
use crate::node::kubeadm::certificates;
use crate::node::unfinished;
use crate::remote::Host;
use crate::report::{self, Summary, redact, table};
use argh::{ArgsInfo, FromArgs};
use indexmap::IndexSet;
use serde::Serialize;
use serde_json::json;
use std::collections::BTreeSet;
use std::fmt;
use std::time::{Duration, SystemTime};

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
        let expiries = expiries(&cluster);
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

        let mut summary = describe(&cluster, &members, &expiries);
        let cni = nodes::recorded_network(&cluster);
        let faults = nodes::judge(&cluster, &cni, &cluster.state.nodes, &subjects)?;
        let mut problems = Vec::new();
        let mut fixes = IndexSet::new();
        for (subject, faults) in subjects.iter().zip(faults) {
            if let Some((connection, facts)) = &subject.login {
                let unfinished = unfinished::describe(facts, &connection.spec.as_argument());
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

/// One for each Ready master that can be reached.
fn expiries(cluster: &Cluster) -> Vec<Expiry> {
    let masters: Vec<&NodeView> = cluster
        .state
        .nodes
        .iter()
        .filter(|node| node.master && node.ready)
        .collect();
    if let [only] = masters[..] {
        return Vec::from_iter(Expiry::read(&cluster.master, &only.name));
    }
    let expiries = fleet::parallel_map(&masters, ALL_AT_ONCE, |node| {
        match node_hosts::reach(cluster, node) {
            (host, Ok(_)) => Expiry::read(&host, &node.name),
            (_, Err(_)) => None,
        }
    });
    expiries.into_iter().flatten().collect()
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

fn describe(cluster: &Cluster, members: &Members, expiries: &[Expiry]) -> Summary {
    let ClusterState {
        version,
        nodes,
        system,
        ..
    } = &cluster.state;
    let (server, port) = cluster.credentials.endpoint();
    let drift = drift(&cluster.state);
    let mut parts = vec![
        format!("Kubernetes {version} at {server}:{port}\n"),
        node_table(nodes),
        pod_table(&system.pods),
        master_table(members, expiries),
    ];
    parts.extend(drift.iter().map(|line| format!("version drift: {line}")));
    Summary {
        text: Some(redact(&parts.join("\n"))),
        data: json!({
            "version": version, "nodes": nodes, "pods": system.pods,
            "etcd": members, "certificates": expiries, "drift": drift,
        }),
        ..Default::default()
    }
}

/// A master's first certificate to expire.
#[derive(Serialize)]
#[serde(rename_all = "kebab-case")]
struct Expiry {
    node: String,
    certificate: String,
    expires: String,
    days_left: i64,
}

impl Expiry {
    fn read(host: &Host, node: &str) -> Option<Expiry> {
        let (certificate, time) =
            certificates::first_expiry(&host.run(certificates::read()).ok()?)?;
        let days_left = time
            .duration_since(SystemTime::now())
            .map_or(-1, |left| (left.as_secs() / 86_400) as i64);
        Some(Expiry {
            node: node.into(),
            certificate,
            expires: humantime::format_rfc3339_seconds(time).to_string(),
            days_left,
        })
    }
}

impl fmt::Display for Expiry {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let verb = if self.days_left < 0 {
            "expired"
        } else {
            "expires"
        };
        write!(
            out,
            "the certificate {} of {} {verb} at {}",
            self.certificate, self.node, self.expires
        )
    }
}

fn drift(cluster: &ClusterState) -> Vec<String> {
    let behind = cluster.nodes.iter().filter(|node| {
        node.kubelet()
            .is_some_and(|version| version != cluster.version)
    });
    let mut lines: Vec<String> = behind
        .map(|node| {
            format!(
                "{} runs {}, but the cluster runs {}",
                node.name, node.version, cluster.version
            )
        })
        .collect();
    let runtimes: BTreeSet<&str> = cluster
        .nodes
        .iter()
        .map(|node| node.runtime.as_str())
        .filter(|name| !name.is_empty())
        .collect();
    if runtimes.len() > 1 {
        lines.push(format!(
            "the nodes run {}",
            Vec::from_iter(runtimes).join(" and ")
        ));
    }
    lines
}

fn master_table(members: &Members, expiries: &[Expiry]) -> String {
    let names = members
        .0
        .iter()
        .map(|member| &member.name)
        .chain(expiries.iter().map(|expiry| &expiry.node));
    let row = |name: &String| {
        let etcd = members
            .0
            .iter()
            .find(|member| member.name == *name)
            .map_or("-", |member| match member {
                Member { learner: true, .. } => "learner",
                Member { healthy: true, .. } => "healthy",
                _ => "unhealthy",
            });
        let expiry = expiries.iter().find(|expiry| expiry.node == *name);
        let expiry = expiry.map_or("-".into(), |expiry| {
            format!("{}, in {} days", &expiry.expires[..10], expiry.days_left)
        });
        [or_dash(name).to_owned(), etcd.to_owned(), expiry]
    };
    table(
        ["MASTER", "ETCD", "CERTIFICATES EXPIRE"],
        names.collect::<BTreeSet<_>>().into_iter().map(row),
    )
}

fn node_table(nodes: &[NodeView]) -> String {
    let row = |node: &NodeView| {
        let cordon = if node.unschedulable {
            ",SchedulingDisabled"
        } else {
            ""
        };
        [
            node.name.clone(),
            format!("{}{cordon}", if node.ready { "Ready" } else { "NotReady" }),
            (if node.master { "master" } else { "worker" }).to_owned(),
            node.address
                .map_or_else(|| "-".into(), |address| address.to_string()),
            node.version.clone(),
            node.runtime.clone(),
        ]
    };
    table(
        ["NODE", "STATUS", "ROLE", "ADDRESS", "VERSION", "RUNTIME"],
        nodes.iter().map(row),
    )
}

fn pod_table(pods: &[PodView]) -> String {
    let row = |pod: &PodView| {
        let status = if pod.status == "Running" && !pod.ready {
            "NotReady"
        } else {
            &pod.status
        };
        [
            pod.name.clone(),
            status.to_owned(),
            pod.restarts.to_string(),
            or_dash(&pod.node).to_owned(),
        ]
    };
    table(
        ["SYSTEM POD", "STATUS", "RESTARTS", "NODE"],
        pods.iter().map(row),
    )
}

fn or_dash(text: &str) -> &str {
    if text.is_empty() { "-" } else { text }
}

//! The one judgement of a node's health, which the setup commands, `wait-ready` and `status` share.
//! It looks at live state, changes nothing, and needs no image.

use crate::cluster::{Cluster, node_hosts};
use crate::config::{Cni, KubeadmOverrides, NodeSettings};
use crate::failure::{Failure, Result};
use crate::fleet::{self, OnHost, QUICK_WORK};
use crate::kube::NodeView;
use crate::node::facts::probe;
use crate::node::faults::{self, Expected, Fault, Fix};
use crate::node::{Facts, Marker, SurveyedHost, differences};
use crate::process::interrupt;
use crate::remote::{Host, Results, Step, script};
use crate::report;
use crate::spec::ClusterSpec;
use serde_json::Value;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// A node to judge.
#[derive(Clone)]
pub struct JudgedNode {
    /// Its row in the summary.
    pub host: Arc<Host>,
    pub name: String,
    /// The connection to it, with its latest facts. Without one, only what the cluster sees of it is judged.
    pub login: Option<(Arc<Host>, Facts)>,
    /// What was asked of its kubelet.
    pub settings: NodeSettings,
    pub kubeadm: KubeadmOverrides,
}

impl OnHost for JudgedNode {
    fn host(&self) -> &Arc<Host> {
        &self.host
    }
}

impl JudgedNode {
    /// With its facts from before the run, and held to the run's settings.
    pub fn surveyed(
        spec: &ClusterSpec,
        SurveyedHost { host, machine, .. }: &SurveyedHost,
    ) -> JudgedNode {
        JudgedNode {
            host: host.clone(),
            name: machine.name.to_string(),
            login: Some((host.clone(), machine.facts.clone())),
            settings: machine.wanted.clone(),
            kubeadm: spec.asked_kubeadm.clone(),
        }
    }

    /// Logs in, if this tool has reached the node before. A node that joined by token may have no ssh at all.
    pub fn visit(cluster: &Cluster, host: Arc<Host>, node: &NodeView) -> JudgedNode {
        let mut login = None;
        if node_hosts::is_known(cluster, node) {
            match node_hosts::reach(cluster, node) {
                (connection, Ok(facts)) => {
                    connection.rest();
                    login = Some((connection, facts));
                }
                (_, Err(failure)) if node.ready => {
                    let reason = failure.message;
                    report::warn(
                        Some(&node.name),
                        &format!("its host was not examined: {reason}"),
                    );
                }
                (_, Err(_)) => {}
            }
        }
        JudgedNode::as_recorded(cluster, host, &node.name, login)
    }

    pub fn as_recorded(
        cluster: &Cluster,
        host: Arc<Host>,
        name: &str,
        login: Option<(Arc<Host>, Facts)>,
    ) -> JudgedNode {
        let record = cluster.state.record.as_ref();
        let entry = record.and_then(|record| record.nodes.get(name));
        JudgedNode {
            settings: entry
                .map(|entry| entry.settings.clone())
                .unwrap_or_default(),
            kubeadm: cluster.state.recorded_kubeadm(),
            name: name.to_owned(),
            host,
            login,
        }
    }

    /// A host that no longer answers keeps its last facts.
    pub fn look_again(&self) -> Option<(Arc<Host>, Facts)> {
        let (connection, earlier) = self.login.as_ref()?;
        let facts = probe::now(connection).unwrap_or_else(|_| earlier.clone());
        connection.rest();
        Some((connection.clone(), facts))
    }

    /// The fix for a fault, as a command where there is one.
    pub fn fix(&self, cluster: &Cluster, fault: &Fault) -> String {
        if let Fix::ByHand(fix) = &fault.fix {
            return fix.clone();
        }
        let Some((connection, facts)) = self.login.as_ref() else {
            return "run `k8s-cluster up` for this host".into();
        };
        if !facts.has_marker(Marker::NodeName) && facts.live.etcd_alarm.is_none() {
            return format!(
                "another tool set this node up, so `up` leaves it as it is; repair it by hand, and then take it over with `k8s-cluster adopt{}`",
                cluster.run.masters().flag()
            );
        }
        let mut command = format!("run: k8s-cluster up{}", cluster.run.masters().flag());
        if let Some(address) = &connection.spec.address
            && cluster
                .state
                .node(&self.name)
                .is_some_and(|node| !node.master)
        {
            command += &format!(" {address}");
        }
        command
    }
}

/// The pod network that the cluster's record names.
pub fn recorded_network(cluster: &Cluster) -> Cni {
    let record = cluster.state.record.as_ref();
    record
        .and_then(|record| record.settings.cni.clone())
        .unwrap_or(Cni::None)
}

/// Each subject's faults. That a node is not Ready, or that its network's pods are not, is left to the caller's waits.
pub fn judge(
    cluster: &Cluster,
    cni: &Cni,
    nodes: &[NodeView],
    subjects: &[JudgedNode],
) -> Result<Vec<Vec<Fault>>> {
    let node_of = |subject: &JudgedNode| nodes.iter().find(|node| node.name == subject.name);
    let ready: Vec<&NodeView> = subjects
        .iter()
        .filter_map(node_of)
        .filter(|node| node.ready)
        .collect();
    let unreached = cluster.master.run_if(reach_kubelets(&ready))?;
    let mut configured = Vec::from_iter(subjects);
    configured.retain(|subject| {
        subject.kubeadm.get("KubeletConfiguration", "").is_some()
            && subject.login.is_some()
            && !unreached.has(&subject.name)
            && node_of(subject).is_some_and(|node| node.ready)
    });
    let effective = cluster.master.run_if(kubelet_settings(&configured))?;
    let faults_of = |subject: &JudgedNode| {
        let Some(node) = node_of(subject) else {
            return Vec::new();
        };
        let mut faults = on_host(cluster, cni, nodes, subject);
        // A fault on the host, such as a new address, is the likely cause.
        if faults.is_empty() {
            faults.extend(kubelet_out_of_reach(node, &unreached));
        }
        faults.extend(overridden_settings(subject, &effective));
        faults.extend(pressure(node));
        faults
    };
    Ok(subjects.iter().map(faults_of).collect())
}

/// The faults that the host's own facts show.
pub fn on_host(
    cluster: &Cluster,
    cni: &Cni,
    nodes: &[NodeView],
    subject: &JudgedNode,
) -> Vec<Fault> {
    let node = nodes.iter().find(|node| node.name == subject.name);
    let (Some(node), Some((_, facts))) = (node, &subject.login) else {
        return Vec::new();
    };
    let expected = Expected {
        node,
        cni,
        kubeadm: &subject.kubeadm,
        stored_kubelet: cluster.state.kubelet_config(),
        settings: &subject.settings,
        all_nodes: nodes,
        system: &cluster.state.system,
    };
    faults::faults(facts, &expected)
}

fn reach_kubelets(nodes: &[&NodeView]) -> Option<Step> {
    if nodes.is_empty() {
        return None;
    }
    let addresses = nodes.iter().map(|node| {
        node.address
            .map_or(node.name.clone(), |own| own.to_string())
    });
    let step = Step::reads("reach the kubelets", script!("health/reach-kubelets"))
        .list("NODES", nodes.iter().map(|node| &node.name))
        .list("ADDRESSES", addresses)
        .list("PORTS", nodes.iter().map(|node| node.kubelet_port));
    Some(step.within(60 + nodes.len() as u64))
}

fn kubelet_out_of_reach(node: &NodeView, unreached: &Results) -> Option<Fault> {
    unreached.get(&node.name)?;
    let address = node
        .address
        .map_or(node.name.clone(), |own| own.to_string());
    let port = node.kubelet_port;
    Some(Fault::by_hand(
        format!(
            "the API server cannot reach its kubelet at {address}:{port}, so logs and exec fail"
        ),
        format!(
            "check that the host is up at {address}, and let the masters reach its TCP port {port}"
        ),
    ))
}

fn kubelet_settings(subjects: &[&JudgedNode]) -> Option<Step> {
    if subjects.is_empty() {
        return None;
    }
    let step = Step::reads(
        "ask the kubelets for their settings",
        script!("health/kubelet-settings"),
    )
    .list("NODES", subjects.iter().map(|subject| &subject.name));
    Some(step.within(60 + subjects.len() as u64))
}

fn overridden_settings(subject: &JudgedNode, effective: &Results) -> Option<Fault> {
    let (_, facts) = subject.login.as_ref()?;
    let answer: Value = serde_json::from_str(effective.get(&subject.name)?).ok()?;
    let lost = differences::overridden(
        facts,
        &subject.kubeadm,
        &subject.settings,
        &answer["kubeletconfig"],
    );
    if lost.is_empty() {
        return None;
    }
    Some(Fault::by_hand(
        format!(
            "its kubelet runs without {}, though its file has that",
            lost.join(" and ")
        ),
        "take the flag that overrides it out of /etc/default/kubelet or the kubelet's drop-ins, and restart the kubelet",
    ))
}

fn pressure(node: &NodeView) -> Option<Fault> {
    if !node.ready || node.problems.is_empty() {
        return None;
    }
    Some(Fault::by_hand(
        node.problems.join("; "),
        "free some memory, disk space or process ids on the host; the kubelet takes five minutes to lift a pressure condition",
    ))
}

/// Fails each subject whose faults do not pass.
pub fn require(
    cluster: &Cluster,
    cni: &Cni,
    mut nodes: Vec<NodeView>,
    mut subjects: Vec<JudgedNode>,
    fix: impl Fn(&JudgedNode, &Fault) -> String + Sync,
) -> Result<()> {
    let started = Instant::now();
    loop {
        let faults = judge(cluster, cni, &nodes, &subjects)?;
        let mut sick = Vec::from_iter(subjects.into_iter().zip(faults));
        for (subject, faults) in &mut sick {
            let fallen = nodes
                .iter()
                .find(|node| node.name == subject.name && !node.ready);
            faults.extend(fallen.map(|node| {
                let fix = format!(
                    "for the logs, run: k8s-cluster diagnose{}",
                    cluster.run.masters().flag()
                );
                Fault::by_hand(
                    format!("it is no longer Ready: {}", node.why_not_ready()),
                    fix,
                )
            }));
        }
        sick.retain(|(_, faults)| !faults.is_empty());
        if sick.is_empty() {
            return Ok(());
        }
        let grace = sick.iter().flat_map(|(_, faults)| faults);
        let grace = grace.map(|fault| fault.grace).max().unwrap_or_default();
        if started.elapsed() > grace.min(cluster.timeout()) {
            let sick = Vec::from_iter(sick.iter().map(|found| (found.0.host.clone(), found)));
            cluster.run.each(&sick, 1, |(_, (subject, faults))| {
                let others = faults[1..].iter().map(|fault| fault.message.clone());
                let failure = Failure::failed(&faults[0].message).evidence(others);
                Err(failure.hint(fix(subject, &faults[0])).in_step("health"))
            })?;
            return Ok(());
        }
        interrupt::sleep(Duration::from_secs(1))?;
        subjects = sick.into_iter().map(|(subject, _)| subject).collect();
        let logins = fleet::parallel_map(&subjects, QUICK_WORK, JudgedNode::look_again);
        for (subject, login) in subjects.iter_mut().zip(logins) {
            subject.login = login;
        }
        nodes = cluster.waits.nodes_now()?;
    }
}

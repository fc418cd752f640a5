//! Surveys of a running cluster's own nodes, whether the user has named them or not.

use super::admission;
use super::checks::{self, Purpose, Scope};
use super::examination::{Intake, Survey, examine, probe_all, with_roles};
use super::placement::{self, Probed, TargetCluster};
use crate::cluster::{Cluster, node_hosts};
use crate::failure::{Failure, Kind, Result};
use crate::fleet::{self, Listed, QUICK_WORK};
use crate::kube::NodeView;
use crate::node::{Role, SurveyedHost};
use crate::remote::Host;
use crate::spec::ClusterSpec;
use std::sync::Arc;

/// The survey for `upgrade`: every node of the cluster, against the new version's `spec`.
pub fn for_upgrade(cluster: &Cluster, spec: ClusterSpec) -> Result<Survey> {
    let mut nodes: Vec<&NodeView> = cluster.state.nodes.iter().collect();
    nodes.sort_by_key(|node| !node.master);
    let (hosts, facts): (Vec<_>, Vec<_>) =
        node_hosts::reach_all(cluster, &nodes, QUICK_WORK, Listed::ForChange)
            .into_iter()
            .unzip();
    let hosts = with_roles(hosts, nodes.partition_point(|node| node.master));

    let answers: Vec<_> = hosts.iter().zip(facts).collect();
    let probed = cluster
        .run
        .gather(&answers, QUICK_WORK, |((host, role), facts)| {
            let facts = facts
                .clone()
                .map_err(|failure| failure.with_kind(Kind::Refused))?;
            Ok(Probed {
                host: host.clone(),
                role: *role,
                facts,
            })
        })?;
    let probed = probed.into_iter().map(|(_, probed)| probed).collect();
    admit(cluster, &hosts, probed, Purpose::Upgrade, spec)
}

/// The survey of hosts that the run has found among the cluster's nodes, the masters first.
/// It can be repeated as the run goes on.
pub fn of_hosts(
    cluster: &Cluster,
    hosts: Vec<Arc<Host>>,
    purpose: Purpose,
    spec: ClusterSpec,
) -> Result<Survey> {
    let run = cluster.run;
    if !matches!(purpose, Purpose::Describe) {
        run.list(&hosts, Listed::ForChange);
    }
    let is_master = |host: &Arc<Host>| {
        let node = host.node_name().and_then(|name| cluster.state.node(&name));
        node.is_some_and(|node| node.master)
    };
    let masters = hosts.partition_point(is_master);
    let hosts = with_roles(hosts, masters);
    let (probed, _) = probe_all(run, &hosts, false)?;
    admit(cluster, &hosts, probed, purpose, spec)
}

fn admit(
    cluster: &Cluster,
    hosts: &[(Arc<Host>, Role)],
    probed: Vec<Probed>,
    purpose: Purpose,
    spec: ClusterSpec,
) -> Result<Survey> {
    let run = cluster.run;
    let intake = Intake {
        purpose,
        asked: &run.config.settings,
        id: cluster.id.clone(),
        state: Some(cluster.state.clone()),
        essential: hosts.len(),
        also_workers: Vec::new(),
        spec,
    };
    examine(run, hosts, probed, intake)?.admit(run)
}

/// The nodes that a survey does not have.
pub struct Others {
    pub reached: Vec<SurveyedHost>,
    pub absent: Vec<Absent>,
}

pub struct Absent {
    pub node: NodeView,
    pub host: Arc<Host>,
    pub why: Failure,
}

/// Reaches the rest of the cluster for a change of its endpoint, and fails if a node cannot take part in that.
pub fn others(cluster: &Cluster, survey: &Survey) -> Result<Others> {
    let run = cluster.run;
    let mut nodes = Vec::from_iter(&cluster.state.nodes);
    nodes.retain(|node| !survey.has_node(&node.name));
    let visits = fleet::parallel_map(&nodes, QUICK_WORK, |node| {
        let visit = node_hosts::reach(cluster, node);
        visit.0.rest();
        visit
    });
    let mut probed = Vec::new();
    let mut absent = Vec::new();
    for (node, (host, facts)) in nodes.into_iter().cloned().zip(visits) {
        let role = if node.master {
            Role::OtherMaster
        } else {
            Role::Worker
        };
        match facts {
            Ok(facts) => probed.push(Probed { host, role, facts }),
            Err(why) => absent.push(Absent { node, host, why }),
        }
    }

    let hosts = Vec::from_iter(probed.iter().map(|probed| probed.host.clone()));
    run.list(&hosts, Listed::ForChange);
    let target = TargetCluster {
        purpose: Purpose::SetUp,
        spec: &survey.spec,
        id: cluster.id.clone(),
        state: Some(&cluster.state),
    };
    let mut findings = Vec::new();
    let reached = placement::place(probed, &target, &mut findings);
    let machines = [survey.lead()].into_iter().chain(&reached);
    let machines = Vec::from_iter(machines.map(|node| &node.machine));
    findings.extend(checks::for_endpoint(&Scope {
        purpose: Purpose::SetUp,
        spec: &survey.spec,
        asked: &run.config.settings,
        cluster: Some(&cluster.state),
        machines: &machines,
        force: false,
    }));
    admission::admit(run, &hosts, hosts.len(), &findings)?;
    Ok(Others { reached, absent })
}

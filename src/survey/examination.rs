//! What every survey does: it probes the hosts, places them in their cluster, and runs the checks.

use super::admission;
use super::checks::{self, Finding, Purpose, Scope, live};
use super::placement::{self, Probed, TargetCluster};
use crate::cluster::master;
use crate::config::Settings;
use crate::failure::{Kind, Result};
use crate::fleet::{QUICK_WORK, Run};
use crate::kube::{ClusterId, ClusterState};
use crate::node::facts::probe;
use crate::node::kubeadm::conntrack;
use crate::node::{Machine, Role, State, SurveyedHost};
use crate::remote::Host;
use crate::report;
use crate::spec::ClusterSpec;
use std::sync::Arc;

pub struct Survey {
    pub spec: ClusterSpec,
    /// The cluster as the survey found it; `None` if there is none yet, or its master was not asked.
    pub state: Option<ClusterState>,
    /// The lead master, the other masters, and then the workers.
    pub nodes: Vec<SurveyedHost>,
    pub sets_up_masters: bool,
}

impl Survey {
    /// Whether the cluster's node of this name is among this run's hosts.
    pub fn has_node(&self, name: &str) -> bool {
        self.nodes.iter().any(|node| *node.machine.name == *name)
    }

    pub fn hosts(&self) -> Vec<Arc<Host>> {
        self.nodes.iter().map(|node| node.host.clone()).collect()
    }

    pub fn lead(&self) -> &SurveyedHost {
        &self.nodes[0]
    }

    pub fn masters(&self) -> &[SurveyedHost] {
        &self.nodes[..self.nodes.partition_point(|node| node.machine.is_master())]
    }

    pub fn workers(&self) -> &[SurveyedHost] {
        &self.nodes[self.masters().len()..]
    }
}

/// A survey whose findings have not been acted on yet.
pub struct Draft {
    pub(super) survey: Survey,
    pub hosts: Vec<Arc<Host>>,
    /// How many of the first hosts the run cannot do without.
    pub essential: usize,
    pub findings: Vec<Finding>,
}

impl Draft {
    /// Fails unless every host is fit, or `--keep-going` lets the run go on without those that are not.
    pub(super) fn admit(mut self, run: &Run) -> Result<Survey> {
        admission::admit(run, &self.hosts, self.essential, &self.findings)?;
        self.survey.nodes.retain(|node| !run.has_failed(node));
        Ok(self.survey)
    }
}

/// The first `masters` hosts are masters, and the very first of them leads.
pub fn with_roles(hosts: Vec<Arc<Host>>, masters: usize) -> Vec<(Arc<Host>, Role)> {
    let role = |index| match index {
        _ if index >= masters => Role::Worker,
        0 => Role::LeadMaster,
        _ => Role::OtherMaster,
    };
    hosts
        .into_iter()
        .enumerate()
        .map(|(index, host)| (host, role(index)))
        .collect()
}

/// With `reads_cluster`, a lead master that has a cluster also gives its state.
pub fn probe_all(
    run: &Run,
    hosts: &[(Arc<Host>, Role)],
    reads_cluster: bool,
) -> Result<(Vec<Probed>, Option<ClusterState>)> {
    let answers = run.gather(hosts, QUICK_WORK, |(host, role)| {
        report::step(&host.label, "probe");
        // Nothing has been changed yet, which is what the exit code of a refusal says.
        let facts = probe::at_rest(host).map_err(|failure| match failure.kind {
            Kind::Failed => failure.with_kind(Kind::Refused),
            _ => failure,
        })?;
        let mut state = None;
        if reads_cluster && *role == Role::OtherMaster && facts.state == State::Master {
            master::refuse_if_moved(run, host, &facts)
                .map_err(|failure| failure.with_kind(Kind::Refused))?;
        }
        if reads_cluster && *role == Role::LeadMaster && facts.state == State::Master {
            master::refuse_if_unfinished(run, host, &facts)?;
            master::refuse_if_moved(run, host, &facts)?;
            state = Some(master::read_state(host, run.config.options.timeout)?);
        }
        Ok((facts, state))
    })?;
    let mut probed = Vec::new();
    let mut cluster = None;
    for ((host, role), (facts, state)) in answers {
        cluster = cluster.or(state);
        probed.push(Probed {
            host: host.clone(),
            role: *role,
            facts,
        });
    }
    Ok((probed, cluster))
}

/// What the probed hosts are examined against.
pub struct Intake<'a> {
    pub purpose: Purpose<'a>,
    pub asked: &'a Settings,
    pub spec: ClusterSpec,
    pub id: ClusterId,
    pub state: Option<ClusterState>,
    pub essential: usize,
    /// The host ids of the masters that are listed as workers too.
    pub also_workers: Vec<usize>,
}

pub fn examine(
    run: &Run,
    hosts: &[(Arc<Host>, Role)],
    probed: Vec<Probed>,
    intake: Intake,
) -> Result<Draft> {
    let Intake {
        purpose,
        asked,
        mut spec,
        id,
        state,
        essential,
        also_workers,
    } = intake;
    let facts = probed.iter().map(|probed| &probed.facts);
    spec.leaves_conntrack_limit = conntrack::must_leave_limit(facts, state.as_ref());
    let mut findings = Vec::new();
    let target = TargetCluster {
        purpose,
        spec: &spec,
        id,
        state: state.as_ref(),
    };
    let mut nodes = placement::place(probed, &target, &mut findings);
    for node in &mut nodes {
        node.machine.is_also_worker = also_workers.contains(&node.host.id);
    }
    let machines: Vec<&Machine> = nodes.iter().map(|node| &node.machine).collect();
    findings.extend(checks::run(&Scope {
        purpose,
        spec: &spec,
        asked,
        cluster: state.as_ref(),
        machines: &machines,
        force: run.config.options.force,
    }));
    if let (Purpose::SetUp | Purpose::UseMaster | Purpose::Adopt, Some(state)) = (purpose, &state) {
        findings.extend(live::identities(state, &nodes)?);
    }
    if let Purpose::Restore(backup) = purpose {
        findings.extend(live::endpoint_in_use(&spec, &nodes)?);
        findings.extend(live::masters_left_out(&spec, backup, &nodes)?);
    } else if state.is_none() {
        findings.extend(live::endpoint_in_use(&spec, &nodes)?);
    } else if spec.has_new_endpoint {
        findings.extend(live::new_vip_in_use(&spec, &nodes)?);
    }
    if let (Purpose::SetUp, Some(lead)) = (purpose, nodes.first()) {
        findings.extend(checks::addons::range_in_use(&spec, state.as_ref(), lead)?);
    }
    Ok(Draft {
        survey: Survey {
            spec,
            state,
            nodes,
            sets_up_masters: purpose.sets_up_masters(),
        },
        hosts: hosts.iter().map(|(host, _)| host.clone()).collect(),
        essential,
        findings,
    })
}

//! The one survey, with which every command that installs something begins. It changes nothing.
//!
//! Whatever its purpose, it probes all hosts at once, decides the cluster's settings, gives each host
//! a name and an address, and runs the checks. This is a run's only barrier.

pub mod admission;
pub mod checks;
mod listed_hosts;
mod placement;
#[cfg(test)]
mod recorded_hosts;

use crate::artifacts::backup::Manifest;
use crate::cluster::{Cluster, master, node_hosts};
use crate::config::{HostSpec, JoinString, Settings, resolve};
use crate::failure::{Failure, Kind, Result};
use crate::fleet::{Listed, QUICK_WORK, Run};
use crate::kube::{ClusterId, ClusterState, NodeView};
use crate::node::facts::probe;
use crate::node::kubeadm::conntrack;
use crate::node::{Machine, Role, State, SurveyedHost};
use crate::remote::Host;
use crate::report;
use crate::spec::ClusterSpec;
use crate::survey::checks::{Finding, Purpose, Scope, live};
use crate::survey::placement::{Probed, TargetCluster};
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
    survey: Survey,
    pub hosts: Vec<Arc<Host>>,
    /// How many of the first hosts the run cannot do without.
    pub essential: usize,
    pub findings: Vec<Finding>,
}

impl Draft {
    /// Fails unless every host is fit, or `--keep-going` lets the run go on without those that are not.
    fn admit(mut self, run: &Run) -> Result<Survey> {
        admission::admit(run, &self.hosts, self.essential, &self.findings)?;
        self.survey.nodes.retain(|node| !run.has_failed(node));
        Ok(self.survey)
    }
}

/// The survey for `setup-master` and `up`: all masters, and any workers.
pub fn for_setup(run: &Run) -> Result<Survey> {
    of_named_hosts(run, Purpose::SetUp, Listed::ForChange)?.admit(run)
}

/// The survey for `check`: what `for_setup` would act on.
pub fn for_check(run: &Run) -> Result<Draft> {
    of_named_hosts(run, Purpose::SetUp, Listed::AsSource)
}

/// The survey for `setup-workers`: the workers, and the one master that the run works through.
pub fn for_workers(run: &Run) -> Result<Survey> {
    of_named_hosts(run, Purpose::UseMaster, Listed::ForChange)?.admit(run)
}

/// The survey for add-ons: the master alone. Of the settings, only those that say where files come from count.
pub fn for_addons(cluster: &Cluster) -> Result<Survey> {
    let run = cluster.run;
    run.list(std::slice::from_ref(&cluster.master), Listed::ForChange);
    let hosts = [(cluster.master.clone(), Role::LeadMaster)];
    let (probed, _) = probe_all(run, &hosts, false)?;
    let asked = run.config.settings.clone().sources();
    let spec = ClusterSpec::resolve(&run.config, asked.clone(), Some(&cluster.state))?;
    let intake = Intake {
        purpose: Purpose::UseMaster,
        asked: &asked,
        id: lead_id(&probed),
        state: Some(cluster.state.clone()),
        essential: 1,
        also_workers: Vec::new(),
        spec,
    };
    examine(run, &hosts, probed, intake)?.admit(run)
}

/// The survey for `join`: workers, or else this machine, against what the join string says of their cluster.
pub fn for_join(run: &Run, cluster: &JoinString) -> Result<Survey> {
    let mut hosts = run.hosts(&run.config.hosts);
    if hosts.is_empty() {
        hosts.push(run.host(&HostSpec::default()));
    }
    run.list(&hosts, Listed::ForChange);
    let settings = resolve::with_join_string(run.config.settings.clone(), cluster);
    let mut spec = ClusterSpec::resolve(&run.config, settings, None)?;
    spec.image_repository = cluster.images.to_string();

    let hosts = with_roles(hosts, 0);
    let (probed, _) = probe_all(run, &hosts, false)?;
    let intake = Intake {
        purpose: Purpose::Join(cluster),
        asked: &run.config.settings,
        id: ClusterId::from_hash(&cluster.ca_hash),
        state: None,
        essential: 0,
        also_workers: Vec::new(),
        spec,
    };
    examine(run, &hosts, probed, intake)?.admit(run)
}

/// The survey for `restore`: the masters, against the cluster in the backup.
pub fn for_restore(run: &Run, backup: &Manifest) -> Result<Survey> {
    master::choose_lead(run)?;
    let masters = run.hosts(&run.masters().to_set_up());
    run.list(&masters, Listed::ForChange);
    let state = ClusterState::backed_up(&backup.config, &backup.record)?;
    let spec = ClusterSpec::resolve(&run.config, run.config.settings.clone(), Some(&state))?;

    let essential = masters.len();
    let hosts = with_roles(masters, essential);
    let (probed, _) = probe_all(run, &hosts, false)?;
    let intake = Intake {
        purpose: Purpose::Restore(backup),
        asked: &run.config.settings,
        id: ClusterId::of(&backup.authority),
        state: Some(state),
        essential,
        also_workers: Vec::new(),
        spec,
    };
    examine(run, &hosts, probed, intake)?.admit(run)
}

/// The survey for `upgrade`: every node of the cluster, named or not, against the new version's `spec`.
pub fn for_upgrade(cluster: &Cluster, spec: ClusterSpec) -> Result<Survey> {
    let run = cluster.run;
    let mut nodes: Vec<&NodeView> = cluster.state.nodes.iter().collect();
    nodes.sort_by_key(|node| !node.master);
    let (hosts, facts): (Vec<_>, Vec<_>) =
        node_hosts::reach_all(cluster, &nodes, QUICK_WORK, Listed::ForChange)
            .into_iter()
            .unzip();
    let hosts = with_roles(hosts, nodes.partition_point(|node| node.master));

    let answers: Vec<_> = hosts.iter().zip(facts).collect();
    let probed = run.gather(&answers, QUICK_WORK, |((host, role), facts)| {
        let facts = facts
            .clone()
            .map_err(|failure| failure.with_kind(Kind::Refused))?;
        Ok(Probed {
            host: host.clone(),
            role: *role,
            facts,
        })
    })?;
    let intake = Intake {
        purpose: Purpose::Upgrade,
        asked: &run.config.settings,
        id: cluster.id.clone(),
        state: Some(cluster.state.clone()),
        essential: hosts.len(),
        also_workers: Vec::new(),
        spec,
    };
    let probed = probed.into_iter().map(|(_, probed)| probed).collect();
    examine(run, &hosts, probed, intake)?.admit(run)
}

/// The survey of hosts that the run has found among the cluster's nodes, the masters first.
/// It can be repeated as the run goes on.
pub fn of_members(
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
    let intake = Intake {
        purpose,
        asked: &run.config.settings,
        id: cluster.id.clone(),
        state: Some(cluster.state.clone()),
        essential: hosts.len(),
        also_workers: Vec::new(),
        spec,
    };
    examine(run, &hosts, probed, intake)?.admit(run)
}

/// The survey of the setup commands, which reads the cluster while it probes the hosts.
fn of_named_hosts(run: &Run, purpose: Purpose, listed: Listed) -> Result<Draft> {
    let config = &run.config;
    let lead = master::choose_lead(run)?;
    let mut specs = if purpose.sets_up_masters() {
        run.masters().to_set_up()
    } else {
        vec![lead]
    };
    let masters = specs.len();
    specs.extend(
        config
            .hosts
            .iter()
            .filter(|worker| !listed_hosts::is_a_master(run, worker))
            .cloned(),
    );
    let hosts = run.hosts(&specs);
    run.list(&hosts, listed);
    if !purpose.sets_up_masters() && master::is_plainly_no_master(&hosts[0]) {
        return Err(master::not_a_master(&hosts[0]));
    }
    if purpose.sets_up_masters() && config.file_lacks_master {
        return Err(
            Failure::usage("the file names no master").hint("add one to it, or pass --master HOST")
        );
    }

    let hosts = with_roles(hosts, masters);
    let (mut probed, state) = probe_all(run, &hosts, true)?;
    // A master that is also listed as a worker should run workloads.
    let also_workers = listed_hosts::masters_among_workers(run, &probed);
    let aliases = listed_hosts::take_aliases_of_masters(run, &mut probed)?;
    let mut settings = config.settings.clone();
    let in_cluster = state
        .iter()
        .flat_map(|state| &state.nodes)
        .filter(|node| node.master);
    let is_only_master = run.masters().with_spares().len() == 1 && in_cluster.count() <= 1;
    if is_only_master && !also_workers.is_empty() {
        settings.single_node = Some(true);
    }
    if let Some(record) = state.as_ref().and_then(|state| state.record.as_ref())
        && !purpose.sets_up_masters()
    {
        settings = resolve::for_workers_only(settings, &record.settings);
    }
    let intake = Intake {
        purpose,
        asked: &config.settings,
        spec: ClusterSpec::resolve(config, settings, state.as_ref())?,
        id: if state.is_some() {
            lead_id(&probed)
        } else {
            ClusterId::default()
        },
        // A master that does not answer may hold the cluster, and no second one must be made beside it.
        essential: if state.is_some() { 1 } else { masters },
        also_workers,
        state,
    };
    let draft = examine(run, &hosts, probed, intake)?;
    let are_all_fit = draft.survey.nodes.len() + aliases == hosts.len()
        && draft.findings.iter().all(|found| !found.refuses);
    if config.lists_all_hosts && are_all_fit {
        listed_hosts::warn_of_unlisted_nodes(
            run,
            purpose,
            &draft.survey.nodes,
            draft.survey.state.as_ref(),
        );
    }
    Ok(draft)
}

/// The first `masters` hosts are masters, and the very first of them leads.
fn with_roles(hosts: Vec<Arc<Host>>, masters: usize) -> Vec<(Arc<Host>, Role)> {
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
fn probe_all(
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

fn lead_id(probed: &[Probed]) -> ClusterId {
    probed
        .first()
        .map(|lead| lead.facts.cluster.clone())
        .unwrap_or_default()
}

/// What the probed hosts are examined against.
struct Intake<'a> {
    purpose: Purpose<'a>,
    asked: &'a Settings,
    spec: ClusterSpec,
    id: ClusterId,
    state: Option<ClusterState>,
    essential: usize,
    /// The host ids of the masters that are listed as workers too.
    also_workers: Vec<usize>,
}

fn examine(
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

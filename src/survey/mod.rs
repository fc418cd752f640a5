//! The one survey, with which every command that installs something begins. It changes nothing.
//!
//! Whatever its purpose, it probes all hosts at once, decides the cluster's settings, gives each host
//! a name and an address, and runs the checks. This is a run's only barrier.

pub mod admission;
pub mod checks;
mod endpoint;
mod examination;
mod listed_hosts;
pub mod members;
mod placement;
#[cfg(test)]
mod recorded_hosts;

pub use examination::{Draft, Survey};

use crate::artifacts::backup::Manifest;
use crate::cluster::{Cluster, master};
use crate::config::{HostSpec, JoinString, resolve};
use crate::failure::{Failure, Result};
use crate::fleet::{Listed, Run};
use crate::kube::{ClusterId, ClusterState};
use crate::node::Role;
use crate::spec::ClusterSpec;
use checks::Purpose;
use examination::{Intake, examine, probe_all, with_roles};
use placement::Probed;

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
    endpoint::take_from_join_string(&mut spec, cluster);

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
    let mut spec = ClusterSpec::resolve(config, settings, state.as_ref())?;
    if purpose.sets_up_masters() {
        endpoint::choose(&mut spec, &config.settings, state.as_ref(), &probed);
    }
    let intake = Intake {
        purpose,
        asked: &config.settings,
        spec,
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

fn lead_id(probed: &[Probed]) -> ClusterId {
    probed
        .first()
        .map(|lead| lead.facts.cluster.clone())
        .unwrap_or_default()
}

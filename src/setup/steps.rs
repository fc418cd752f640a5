//! The steps that `setup-master`, `setup-workers`, `up` and `restore` are made of.

use super::join_token::JoinToken;
use super::last_check::LastCheck;
use super::pod_network::{self, Pending};
use super::{bridge_routes, join, masters, node_ready, peers, record};
use crate::cluster::Cluster;
use crate::config::Cni;
use crate::failure::Result;
use crate::fleet::{ALL_AT_ONCE, Run, Turns};
use crate::node::install::Installer;
use crate::node::{SurveyedHost, hooks, user_kubeconfig};
use crate::report;
use crate::survey::Survey;

/// What the steps of one run share. Dropping it deletes the join token.
pub struct Setup<'a> {
    run: &'a Run,
    survey: &'a Survey,
    /// The pod network, if it has to be applied.
    network: Option<Pending>,
    installer: Installer<'a>,
    token: JoinToken<'a>,
}

impl<'a> Setup<'a> {
    /// Fetches the pod network and starts the downloads. It changes no host.
    pub fn start(run: &'a Run, survey: &'a Survey) -> Result<Setup<'a>> {
        let mut network = None;
        if survey.sets_up_masters {
            network = pod_network::fetch_if_needed(run, survey)?;
        }
        let installer = Installer::start(run, &survey.spec, &survey.nodes)?
            .with_peers(peers::known(survey))
            .with_network_images(pod_network::images(survey, network.as_ref()));
        Ok(Setup {
            run,
            survey,
            network,
            installer,
            token: JoinToken::new(survey),
        })
    }

    /// Gives a host the runtime and kubeadm. On a member it changes only what differs from the settings.
    pub fn install(&self, node: &SurveyedHost) -> Result<()> {
        self.installer.install(node)
    }

    /// Installs the lead master, unless it runs already.
    pub fn install_lead(&self) -> Result<()> {
        let lead = self.survey.lead();
        if lead.machine.is_member() {
            return Ok(());
        }
        self.run.on_master(lead, || self.install(lead))
    }

    /// Installs the other new masters. One that fails is left out of the later steps.
    pub fn install_other_masters(&self) -> Result<()> {
        let mut new = Vec::from_iter(&self.survey.masters()[1..]);
        new.retain(|master| !master.machine.is_member());
        self.run
            .gather(&new, ALL_AT_ONCE, |master| self.install(master))?;
        Ok(())
    }

    /// Runs `kubeadm init` on the lead master. A running one is brought up to date instead.
    pub fn init(&self) -> Result<Cluster<'a>> {
        let Setup { run, survey, .. } = *self;
        let lead = survey.lead();
        let mut cluster = run.on_master(lead, || {
            if !lead.machine.is_member() {
                let cluster = masters::init(run, survey)?;
                peers::prepare(&cluster, survey)?;
                return Ok(cluster);
            }
            let cluster = masters::existing(run, survey)?;
            peers::prepare(&cluster, survey)?;
            masters::adapt_kube_proxy(&cluster, survey)?;
            masters::update(&cluster, survey, &self.installer, lead)?;
            Ok(cluster)
        })?;
        if let Some(network) = &self.network {
            pod_network::add_to_waits(&mut cluster, network);
        }
        Ok(cluster)
    }

    /// The running cluster, for a run that leaves its masters' programs and settings alone.
    pub fn connect(&self) -> Result<Cluster<'a>> {
        let Setup { run, survey, .. } = *self;
        let lead = survey.lead();
        let cluster = run.on_master(lead, || masters::existing(run, survey))?;
        run.on_master(lead, || peers::prepare(&cluster, survey))?;
        run.on_master(lead, || masters::adapt_kube_proxy(&cluster, survey))?;
        // A master that is listed among its workers loses its taint.
        run.on_host(lead, || node_ready::set_labels(&cluster, survey, lead))?;
        Ok(cluster)
    }

    /// Adds the cluster to the kubeconfig of the lead master's login user.
    pub fn copy_kubeconfig(&self, cluster: &Cluster) -> Result<()> {
        let lead = self.survey.lead();
        self.run
            .on_host(lead, || self.copy_kubeconfig_on(cluster, lead))?;
        Ok(())
    }

    /// A kubeconfig that cannot be written is no reason to leave the cluster unfinished.
    /// One that cannot be merged is reported by `wait_for_masters`.
    fn copy_kubeconfig_on(&self, cluster: &Cluster, master: &SurveyedHost) -> Result<()> {
        let credentials = masters::credentials(cluster, master)?;
        let step =
            user_kubeconfig::add(&master.machine.facts, &credentials, &self.survey.spec.name);
        match master.host.run_if(step.unwrap_or_default()) {
            Err(failure) if failure.is_interruption() => return Err(failure),
            Err(failure) => report::warn(Some(&master.host.label), &failure.to_string()),
            Ok(_) => {}
        }
        Ok(())
    }

    pub fn apply_network(&self, cluster: &Cluster) -> Result<()> {
        if let Some(network) = &self.network {
            self.run.on_host(self.survey.lead(), || {
                pod_network::apply(cluster, self.survey, network)
            })?;
        }
        Ok(())
    }

    /// Running masters are brought up to date, and then the new ones join, all one at a time.
    pub fn join_other_masters(&self, cluster: &Cluster) -> Result<()> {
        let Setup { run, survey, .. } = *self;
        let others = survey.masters()[1..].iter();
        let (running, new): (Vec<_>, Vec<_>) = others.partition(|other| other.machine.is_member());
        // They share one series of turns, so that a failure stops the rest.
        let turns = Turns::default();
        run.each(&running, 1, |master| {
            turns.take(&master.host.label, || {
                masters::update(cluster, survey, &self.installer, master)?;
                self.copy_kubeconfig_on(cluster, master)
            })
        })?;
        run.each(&new, 1, |master| {
            turns.take(&master.host.label, || {
                peers::expecting(cluster, survey, master, || {
                    masters::join(cluster, survey, &self.token, master)
                })?;
                self.copy_kubeconfig_on(cluster, master)
            })
        })?;
        Ok(())
    }

    /// A member is left as it is.
    pub fn join_worker(&self, cluster: &Cluster, worker: &SurveyedHost) -> Result<()> {
        join::worker(cluster, self.survey, &self.token, worker)
    }

    pub fn wait_until_ready(&self, cluster: &Cluster, node: &SurveyedHost) -> Result<()> {
        node_ready::bring_up(cluster, self.survey, node)
    }

    /// Waits until each master is Ready.
    pub fn wait_for_masters(&self, cluster: &Cluster) -> Result<()> {
        self.run
            .each(self.survey.masters(), ALL_AT_ONCE, |master| {
                self.wait_until_ready(cluster, master)?;
                user_kubeconfig::require_readable(&master.machine.facts)
            })?;
        Ok(())
    }

    /// Saves the cluster's record, judges each node's health, waits for DNS and runs the working test.
    pub fn record_and_test(&self, cluster: &Cluster) -> Result<()> {
        self.end_joins(cluster)?;
        let check = LastCheck::begin(cluster, self.survey);
        self.record(cluster)?;
        check?.map_or(Ok(()), LastCheck::finish)
    }

    /// Deletes the join token, ends the run if the master is gone, and waits for a changed pod network.
    pub fn end_joins(&self, cluster: &Cluster) -> Result<()> {
        let Setup { run, survey, .. } = *self;
        self.token.end();
        cluster.stop_if_master_is_down()?;
        // After a host has failed, the pod on its node may never come.
        if let Some(network) = &self.network
            && run.is_going_well()
        {
            run.on_host(survey.lead(), || {
                pod_network::wait_for_rollout(cluster, survey, network)
            })?;
        }
        Ok(())
    }

    /// Spreads the `bridge` network's routes, and saves the cluster's record.
    pub fn record(&self, cluster: &Cluster) -> Result<()> {
        bridge_routes::spread(cluster, self.survey)?;
        record::save(cluster, self.survey)
    }

    /// The lead master's `after-join` hook. It comes last, since it may need the workers.
    pub fn run_last_hook(&self) -> Result<()> {
        let lead = self.survey.lead();
        self.run
            .on_master(lead, || hooks::after_join(self.run, lead))
    }
}

/// The closing advice of every command that builds a cluster.
pub fn how_to_use(run: &Run) -> Vec<String> {
    let master = run.masters().flag();
    let mut lines = Vec::new();
    if run.config.options.merge_kubeconfig {
        // The merge has named its context.
    } else if master.is_empty() {
        lines.push("to use the cluster: kubectl get nodes".to_owned());
    } else {
        lines.push(format!(
            "to use the cluster from here: k8s-cluster kubeconfig{master} --output FILE"
        ));
    }
    if run.config.settings.cni == Some(Cni::None) {
        lines.push("nodes stay NotReady until you install a pod network".into());
    }
    lines
}

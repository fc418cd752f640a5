//! The masters of a setup command: creating the cluster, joining further masters, and changing running ones.

use super::join;
use super::join_token::JoinToken;
use crate::cluster::{Cluster, Master, master, quorum};
use crate::failure::{Failure, Result};
use crate::fleet::Run;
use crate::kube::kubeconfig::Credentials;
use crate::kube::{Api, ClusterState, KUBE_PROXY, Record, SystemPods, array, etcd};
use crate::node::facts::probe;
use crate::node::install::{Installer, vip};
use crate::node::kubeadm::configuration::Patches;
use crate::node::kubeadm::patches::{self, Kubeadm, ManifestEdits, Place};
use crate::node::kubeadm::{self, Inherited, configuration, conntrack, reconfigure};
use crate::node::live_config::{ENCRYPTION_FLAG, LiveConfig, REWRITE_SECRETS};
use crate::node::{Alarm, State, SurveyedHost};
use crate::report;
use crate::spec::KubeadmAddon;
use crate::survey::Survey;

/// Creates the cluster on the lead master, which has its programs already.
pub fn init<'a>(run: &'a Run, survey: &Survey) -> Result<Cluster<'a>> {
    let spec = &survey.spec;
    let lead @ SurveyedHost { host, machine, .. } = survey.lead();
    let record = Record {
        settings: spec.settings.clone().without_secrets(),
        ..Default::default()
    };
    host.run_if(vip::keep(spec, machine))?;
    kubeadm::run(run, lead, || Ok(kubeadm::init(spec, machine, &record)))?;
    let master = Master {
        host: host.clone(),
        credentials: master::new_credentials(host)?.unwrap_or_default(),
    };

    // What kubeadm has just made is known. Reading it back would hold up every worker.
    let mut system = SystemPods::default();
    if spec.has_addon(KubeadmAddon::KubeProxy) {
        system.daemon_sets.push(KUBE_PROXY.to_owned());
    }
    let state = ClusterState {
        version: spec.version.clone(),
        config: configuration::cluster_config(spec, Some(machine)),
        record: Some(record),
        nodes: Vec::new(),
        system,
        config_maps: Default::default(),
    };
    Ok(Cluster::new(run, master, state))
}

/// Changes a running cluster's kube-proxy configuration, if it would fail on one of this run's hosts.
pub fn adapt_kube_proxy(cluster: &Cluster, survey: &Survey) -> Result<()> {
    let machines = Vec::from_iter(survey.nodes.iter().map(|node| &node.machine));
    for step in conntrack::steps(&survey.spec, &cluster.state, &machines) {
        cluster.master.run(step)?;
    }
    Ok(())
}

/// The running cluster that the survey found. It needs no further question to the master.
pub fn existing<'a>(run: &'a Run, survey: &Survey) -> Result<Cluster<'a>> {
    let SurveyedHost { host, machine, .. } = survey.lead();
    let master = Master {
        host: host.clone(),
        credentials: master::probed_credentials(&machine.facts)?,
    };
    let state = survey
        .state
        .clone()
        .expect("a lead master that is a member has a cluster");
    Ok(Cluster::new(run, master, state))
}

/// Gives a running master any changed settings.
pub fn update(
    cluster: &Cluster,
    survey: &Survey,
    installer: &Installer,
    master: &SurveyedHost,
) -> Result<()> {
    let SurveyedHost { host, machine, .. } = master;
    let spec = &survey.spec;
    let patches = kept_edits(cluster, survey, master)?;
    if machine.is_lead() {
        if machine.facts.live.etcd_alarm == Some(Alarm::NoSpace) {
            host.run(etcd::compact())?;
        }
        host.run_if(reconfigure::publish_kubelet_config(
            spec,
            machine,
            &cluster.state,
        ))?;
    }
    installer.install(master)?;
    // Otherwise some master could not be reached, and they must all change at once.
    if !vip::speaks_differently(spec, &machine.facts) {
        host.run_if(vip::keep(spec, machine))?;
    }
    if reconfigure::restarts_etcd(spec, machine) {
        quorum::require_without(cluster, &machine.name)?;
    }
    for step in reconfigure::control_plane(spec, machine, &cluster.state, &patches) {
        host.run(step)?;
    }
    let flags = spec
        .asked_kubeadm
        .get("ClusterConfiguration", "/apiServer/extraArgs");
    if let Some(api_server) = LiveConfig::of(&machine.facts).component("kube-apiserver")
        && api_server.flag(ENCRYPTION_FLAG).is_none()
        && flags
            .into_iter()
            .flat_map(array)
            .any(|flag| flag["name"] == ENCRYPTION_FLAG)
    {
        report::note(Some(&host.label), REWRITE_SECRETS);
    }
    Ok(())
}

/// The hand edits of the manifests that this run writes anew, apart from those that its settings overrule.
fn kept_edits(cluster: &Cluster, survey: &Survey, master: &SurveyedHost) -> Result<Patches> {
    let SurveyedHost { host, machine, .. } = master;
    let spec = &survey.spec;
    let changed = reconfigure::changed_components(spec, machine);
    if changed.is_empty() {
        return Ok(Patches::new());
    }
    let place = Place::of(spec, machine);
    let mut edits = ManifestEdits::unless_skipped(
        spec,
        ManifestEdits::on_master(host, &machine.facts, &cluster.state.config, &place),
    )?;
    edits.keep_only(|component| changed.contains(&component));
    edits.give_way_to(&spec.asked_kubeadm);
    edits.announce(host);
    let config = reconfigure::wanted_config(spec, &cluster.state);
    Ok(edits.patches(host, Kubeadm::Installed, &config, &place)?.0)
}

/// The lead master's hand edits, for a new master. Without its encryption, for one, that could not read a Secret.
fn inherited_edits(cluster: &Cluster, survey: &Survey, master: &SurveyedHost) -> Result<Patches> {
    let SurveyedHost { host, machine, .. } = master;
    let spec = &survey.spec;
    let lead = survey.lead();
    // The user's own patches say how a master that joins is to differ.
    if !lead.machine.is_member() || spec.kubeadm.get("JoinConfiguration", "/patches").is_some() {
        return Ok(Patches::new());
    }
    let place = Place::of(spec, machine);
    let config = ClusterState::read(&cluster.api)?.config;
    let mut edits = ManifestEdits::unless_skipped(
        spec,
        ManifestEdits::on_master(&lead.host, &probe::now(&lead.host)?, &config, &place),
    )?;
    // kubeadm writes another manifest for a member of etcd that joins.
    edits.keep_only(|component| component != "etcd");
    edits.announce(host);
    let (patches, files) = edits.patches(host, Kubeadm::Installed, &config, &place)?;
    patches::require_files(host, &files, |_| false)?;
    Ok(patches)
}

/// Joins a further master, and waits for its API server. etcd takes one newcomer at a time.
pub fn join(
    cluster: &Cluster,
    survey: &Survey,
    token: &JoinToken,
    master: &SurveyedHost,
) -> Result<()> {
    let SurveyedHost { host, machine, .. } = master;
    // It would take turns at holding that address, with no certificate for it.
    if let Some(vip) = survey.spec.former_vips.first()
        && !host.is_dry_run()
    {
        return Err(Failure::failed(format!(
            "no master can join while a node may still use the former VIP {vip}"
        ))
        .hint("finish that change first, as the warning above says"));
    }
    let patches = inherited_edits(cluster, survey, master)?;
    // A master that was wiped, or whose join was cut short, may still count as a member of etcd.
    if machine.node.is_some() || (machine.facts.state == State::Partial && survey.state.is_some()) {
        let mut members = quorum::members(cluster, &cluster.master)?;
        if members.runs_elsewhere(&machine.name, &machine.facts) {
            let message = format!(
                "etcd has a running member named {} on another machine",
                machine.name
            );
            return Err(Failure::failed(message).hint("give this host its own hostname"));
        }
        if let Some(step) = members.remove(&machine.name, Some(machine.address))? {
            host.run_on(&cluster.master, step)?;
        }
    }
    join::delete_old_node(cluster, master)?;
    let keys = cluster.master.read_back(kubeadm::read_shared_keys())?;
    let keys = keys.unwrap_or_default().text("keys").to_owned();
    join::with_token(cluster, survey, token, master, &Inherited { keys, patches })?;
    host.read_back(Api::wait_step(cluster.timeout()))?;
    host.run_if(vip::keep(&survey.spec, machine)).map(drop)
}

/// A master's own admin credentials.
pub fn credentials(cluster: &Cluster, master: &SurveyedHost) -> Result<Credentials> {
    if master.machine.is_lead() {
        Ok(cluster.credentials.clone())
    } else if master.machine.is_member() {
        master::probed_credentials(&master.machine.facts)
    } else {
        Ok(master::new_credentials(&master.host)?.unwrap_or_default())
    }
}

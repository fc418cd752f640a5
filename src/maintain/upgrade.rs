//! The steps of an upgrade: staging the files everywhere, and then taking each node through it.

use super::control_plane;
use super::drain::{self, Drain, DrainOptions};
use crate::artifacts::{Component, Release};
use crate::cluster::{Cluster, master, quorum};
use crate::config::HookEvent;
use crate::failure::{Failure, Result};
use crate::fleet::{QUICK_WORK, Run, Turns};
use crate::kube::NodeView;
use crate::node::delivery::downloads::Downloads;
use crate::node::delivery::images;
use crate::node::install::{self, containerd, programs};
use crate::node::kubeadm::configuration;
use crate::node::kubeadm::patches::{self, Kubeadm, ManifestEdits, Place};
use crate::node::{Marker, Operation, SurveyedHost, hooks, kubeadm, unfinished};
use crate::process::interrupt;
use crate::remote::{Step, script};
use crate::spec::ClusterSpec;
use std::collections::HashMap;

/// The files that wait on a node, each with its checksum.
pub type Staged = Vec<(Release, String)>;

pub fn has_begun(node: &SurveyedHost) -> bool {
    node.machine.facts.is_in_the_middle_of(Operation::Upgrade)
}

/// The Node as it was before this run.
fn view(node: &SurveyedHost) -> &NodeView {
    node.machine
        .node
        .as_ref()
        .expect("it was reached by its Node's name")
}

fn runs_version(node: &NodeView, spec: &ClusterSpec) -> bool {
    node.kubelet().as_ref() == Some(&spec.version)
}

pub fn has_work_left(spec: &ClusterSpec, node: &SurveyedHost) -> bool {
    has_begun(node)
        || !runs_version(view(node), spec)
        || !programs::missing_releases(spec, &node.machine).is_empty()
}

/// Whether kubeadm has yet to touch the node. Once it has, the host keeps the edits.
fn is_untouched(spec: &ClusterSpec, node: &SurveyedHost) -> bool {
    !has_begun(node) && !runs_version(view(node), spec)
}

/// The hand edits of each master's manifests, by its name. It changes nothing, and fails unless all can be kept.
pub fn find_edits(
    cluster: &Cluster,
    spec: &ClusterSpec,
    nodes: &[SurveyedHost],
) -> Result<HashMap<String, ManifestEdits>> {
    let mut masters = Vec::from_iter(nodes);
    masters.retain(|node| node.machine.is_master() && is_untouched(spec, node));
    let found = cluster.run.gather(
        &masters,
        QUICK_WORK,
        |SurveyedHost { host, machine, .. }| {
            let edits = ManifestEdits::unless_skipped(
                spec,
                ManifestEdits::on_master(
                    host,
                    &machine.facts,
                    &cluster.state.config,
                    &Place::of(spec, machine),
                ),
            )?;
            edits.for_another_version(spec)
        },
    )?;
    if found.len() < masters.len() {
        return Err(Failure::refused(
            "not every master's hand edits can be kept; nothing was changed",
        ));
    }
    let named = found
        .into_iter()
        .map(|(node, edits)| (node.machine.name.to_string(), edits));
    Ok(named.collect())
}

/// Leaves a node's hand edits on it, as patches for the new kubeadm.
pub fn keep_edits(
    spec: &ClusterSpec,
    node: &SurveyedHost,
    of_masters: &HashMap<String, ManifestEdits>,
) -> Result<()> {
    let SurveyedHost { host, machine, .. } = node;
    if !is_untouched(spec, node) {
        return Ok(());
    }
    let mut kept = Vec::new();
    if let Some(edits) = of_masters.get(&*machine.name) {
        edits.announce(host);
        let config = configuration::cluster_config(spec, Some(machine));
        (kept, _) = edits.patches(host, Kubeadm::Staged, &config, &Place::of(spec, machine))?;
    }
    let edits = patches::kubelet_edits(spec, &machine.facts);
    patches::announce(host, "the kubelet", &edits);
    kept.extend(patches::of_kubelet(&edits));
    if !kept.is_empty() || machine.facts.has_marker(Marker::UpgradePatches) {
        host.run(
            Step::changes("keep its hand edits", script!("maintain/keep-patches"))
                .list("PATCHES", kept),
        )?;
    }
    Ok(())
}

/// Does, on all nodes at once, everything that takes time and disturbs nothing.
pub fn stage<'a>(
    run: &Run,
    spec: &ClusterSpec,
    nodes: &'a [SurveyedHost],
) -> Result<Vec<(&'a SurveyedHost, Staged)>> {
    let downloads = Downloads::for_nodes(spec, nodes);
    let staged = run.gather(nodes, run.config.options.parallel, |node| {
        let SurveyedHost { host, machine, .. } = node;
        host.run_if(programs::packages(spec, machine))?;
        let releases = programs::missing_releases(spec, machine);
        let sums = downloads.deliver(spec, node, &releases)?;
        host.run_if(programs::stage(&releases, &sums))?;
        // The images are pulled through these, and not through the mirrors in containerd's configuration.
        let registries = containerd::registry_files(spec, machine);
        if !registries.is_empty() {
            host.run(
                Step::changes("set up the registries", script!("session/write-files"))
                    .files(registries),
            )?;
        }
        images::provide(spec, &downloads.relay, node)?;
        Ok(releases.into_iter().zip(sums).collect())
    })?;
    if staged.len() < nodes.len() {
        return Err(Failure::failed(
            "not every node has the new files and images; none was upgraded",
        ));
    }
    Ok(staged)
}

/// The backup that matters is the one from before the first attempt, which a later attempt must not replace.
pub fn needs_backup(cluster: &Cluster, spec: &ClusterSpec, nodes: &[SurveyedHost]) -> bool {
    let state = &cluster.state;
    let is_half_done =
        state.version == spec.version && state.nodes.iter().any(|node| !runs_version(node, spec));
    !nodes.is_empty() && !nodes.iter().any(has_begun) && !is_half_done
}

/// A marker on the host says that its upgrade has begun, and every step here can be repeated.
pub fn upgrade_node(
    cluster: &Cluster,
    spec: &ClusterSpec,
    draining: Option<DrainOptions>,
    node: &SurveyedHost,
    staged: &Staged,
    is_first: bool,
) -> Result<()> {
    let SurveyedHost { host, machine, .. } = node;
    let was_cordoned = machine
        .facts
        .marker(Marker::Unfinished(Operation::Upgrade))
        .map_or(view(node).unschedulable, |was| was == "cordoned");
    if machine.is_master() {
        quorum::require_without(cluster, &machine.name)?;
    }
    let was = if was_cordoned {
        "cordoned"
    } else {
        "schedulable"
    };
    interrupt::check()?;
    host.run(unfinished::begin_with(Operation::Upgrade, was))?;
    hooks::run(cluster.run, HookEvent::BeforeUpgrade, node)?;

    // The control plane comes before the drain: on a single node, kubeadm's own check needs room for a pod.
    install_staged(node, staged, |component| component == Component::Kubeadm)?;
    if !runs_version(view(node), spec) {
        let upgrades_cluster =
            is_first && machine.is_master() && cluster.state.version != spec.version;
        host.run(kubeadm::upgrade(spec, upgrades_cluster))?;
    }
    if let Some(options) = draining {
        let drain = Drain {
            node: &machine.name,
            was_cordoned,
            limit: options.limit,
            flags: options.kubectl_flags(),
        };
        drain.run(&cluster.master, host)?;
    }
    install_staged(node, staged, |component| component != Component::Kubeadm)?;
    install::configure_services(spec, node, &Turns::default(), false)?;

    let waits = &cluster.waits;
    waits.node_has(host, &machine.name, "new kubelet", |now| {
        runs_version(now, spec).then_some(())
    })?;
    waits.ready(host, &machine.name, node.kubelet_started())?;
    waits.network_pods(host, &machine.name)?;
    if machine.is_master() {
        control_plane::wait_until_working(cluster, host, &machine.name)?;
        control_plane::wait_for_etcd_member(cluster, host, &machine.name)?;
        master::refresh_kubeconfig(host, &machine.facts)?;
    }
    if !was_cordoned && (draining.is_some() || view(node).unschedulable) {
        host.run_on(&cluster.master, drain::uncordon(&machine.name))?;
    }
    hooks::run(cluster.run, HookEvent::AfterUpgrade, node)?;
    host.run(
        Step::changes("finish", script!("maintain/upgrade-finish"))
            .using(script!("maintain/kubeadm-copies"))
            .housekeeping(),
    )?;
    host.announce("upgraded");
    Ok(())
}

fn install_staged(
    node: &SurveyedHost,
    staged: &Staged,
    is_meant: fn(Component) -> bool,
) -> Result<()> {
    let meant = staged
        .iter()
        .filter(|(release, _)| is_meant(release.component));
    let (releases, sums): (Vec<_>, Vec<_>) = meant.cloned().unzip();
    let step = programs::install(&releases, &sums).map(|step| step.flag("STAGED", true));
    node.host.run_if(step).map(drop)
}

/// Records the programs' versions once every node has them, so that nodes which join later get the same.
pub fn record_versions(cluster: &Cluster, spec: &ClusterSpec) -> Result<()> {
    let Some(stored) = &cluster.state.record else {
        return Ok(());
    };
    if !cluster.run.is_going_well() {
        return Ok(());
    }
    let mut record = stored.clone();
    record.settings = spec
        .settings
        .clone()
        .sources()
        .without_secrets()
        .or(record.settings);
    record.save(&cluster.api, Some(stored))
}

//! `upgrade`: check, stage everywhere, back up, then the masters one by one and the workers in batches.

use crate::artifacts::{Component, Release};
use crate::cli::{Flags, Group, Hooks, values};
use crate::cluster::{Cluster, master};
use crate::config::resolve::Takes;
use crate::config::{HookEvent, VersionRequest, files};
use crate::failure::{Failure, Result};
use crate::fleet::{Run, Turns};
use crate::kube::NodeView;
use crate::kube::etcd::Members;
use crate::maintain::backup;
use crate::maintain::drain::{self, Drain};
use crate::node::delivery::downloads::Downloads;
use crate::node::delivery::images;
use crate::node::install::{self, programs};
use crate::node::{Marker, SurveyedHost, hooks, kubeadm};
use crate::process::interrupt;
use crate::remote::{Step, script};
use crate::report::{self, Summary};
use crate::setup::masters;
use crate::spec::ClusterSpec;
use crate::survey::{self, checks};
use argh::{ArgsInfo, FromArgs};
use serde_json::json;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// Upgrade Kubernetes and the runtime: the masters one by one, then the workers.
#[derive(FromArgs, ArgsInfo)]
#[argh(
    subcommand,
    name = "upgrade",
    example = "{command_name} --master m1 --to 1.36\n{command_name} --master m1 --to 1.36.4 --max-unavailable 5"
)]
pub struct Args {
    /// such as 1.36.4, or 1.36 for its newest patch (default: the cluster file's)
    #[argh(option, arg_name = "VERSION")]
    to: Option<VersionRequest>,
    /// how many workers may be out of service at once (default: 1)
    #[argh(option, arg_name = "N", default = "1", from_str_fn(values::count))]
    max_unavailable: usize,
    /// leave the pods on a node while it is upgraded
    #[argh(switch)]
    no_drain: bool,
    /// how long a node's pods may take to leave (default: 5m)
    #[argh(
        option,
        arg_name = "TIME",
        default = "Duration::from_secs(300)",
        from_str_fn(values::duration)
    )]
    drain_timeout: Duration,
    /// where to write the backup that is taken first (default: beside the logs)
    #[argh(option, arg_name = "FILE")]
    backup: Option<PathBuf>,
}

pub const FLAGS: &[Group] = &[
    Group::Yes,
    Group::Parallel,
    Group::Ssh,
    Group::Timeout,
    Group::Programs,
    Group::Download,
];

/// The files that wait on a node, each with its checksum.
type Staged = Vec<(Release, String)>;

pub fn run(args: Args, flags: Flags) -> Result<Summary> {
    let config = flags.resolve(Vec::new(), Takes::Workers, Hooks::Run)?;
    let backups = files::xdg_folder("XDG_STATE_HOME", ".local/state").join("backups");
    let backup = values::archive_path(args.backup.as_deref())?
        .unwrap_or_else(|| backups.join(backup::dated_name()));
    let Some(version) = args
        .to
        .clone()
        .or(config.settings.kubernetes_version.clone())
    else {
        return Err(Failure::usage("no version was named").hint("pass --to VERSION"));
    };
    Run::scope(config, |run| {
        let cluster = Cluster::connect(run)?;
        let sources = run.config.settings.clone().sources();
        let spec = ClusterSpec::resolve(&run.config, sources, Some(&cluster.state))?
            .upgraded_to(&version)?;
        checks::upgrade::path(&cluster.state, &spec.version)?;

        // The summary names the version and the backup even if the upgrade fails.
        let version = spec.version.clone();
        let mut backup_taken = false;
        let error = upgrade(&cluster, spec, &args, &backup, &mut backup_taken).err();
        let backup = backup_taken.then(|| backup.display().to_string());
        Ok(Summary {
            error,
            data: json!({"version": version, "backup": backup}),
            ..Default::default()
        })
    })
}

fn upgrade(
    cluster: &Cluster,
    spec: ClusterSpec,
    args: &Args,
    backup: &Path,
    backup_taken: &mut bool,
) -> Result<()> {
    let run = cluster.run;
    let mut survey = survey::for_upgrade(cluster, spec)?; // probes and checks; changes nothing
    require_healthy_etcd(cluster, &survey.nodes)?;
    let spec = &survey.spec;
    survey.nodes.retain(|node| has_work_left(spec, node));
    survey
        .nodes
        .sort_by_key(|node| (!node.machine.is_master(), !has_begun(node)));

    let staged = stage(run, spec, &survey.nodes)?;
    if needs_backup(cluster, spec, &survey.nodes) {
        backup::take(cluster, backup)?;
        *backup_taken = !run.config.options.dry_run;
        let verb = if *backup_taken { "is" } else { "would be" };
        report::note(None, &format!("the backup {verb} {}", backup.display()));
    }
    let (masters, workers) = staged.split_at(survey.masters().len());
    run.in_batches(
        &[(masters, 1), (workers, args.max_unavailable)],
        |(node, staged)| {
            let is_first = node.machine.name == survey.nodes[0].machine.name;
            upgrade_node(cluster, spec, args, node, staged, is_first)
        },
    )?;
    record_versions(cluster, spec)
}

fn has_begun(node: &SurveyedHost) -> bool {
    node.machine.facts.has_marker(Marker::Upgrading)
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

fn has_work_left(spec: &ClusterSpec, node: &SurveyedHost) -> bool {
    has_begun(node)
        || !runs_version(view(node), spec)
        || !programs::missing_releases(spec, &node.machine).is_empty()
}

fn require_healthy_etcd(cluster: &Cluster, nodes: &[SurveyedHost]) -> Result<()> {
    // A master that is half upgraded may be restarting its member.
    if nodes
        .iter()
        .any(|node| node.machine.is_master() && has_begun(node))
    {
        return Ok(());
    }
    if let Some(sick) = Members::read(&cluster.master)?
        .0
        .iter()
        .find(|member| !member.healthy)
    {
        let message = format!(
            "the etcd member {} is not healthy; nothing was changed",
            sick.name
        );
        return Err(
            Failure::refused(message).hint("fix that master, or take it out with remove-node")
        );
    }
    Ok(())
}

/// Does, on all nodes at once, everything that takes time and disturbs nothing.
fn stage<'a>(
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
fn needs_backup(cluster: &Cluster, spec: &ClusterSpec, nodes: &[SurveyedHost]) -> bool {
    let state = &cluster.state;
    let is_half_done =
        state.version == spec.version && state.nodes.iter().any(|node| !runs_version(node, spec));
    !nodes.is_empty() && !nodes.iter().any(has_begun) && !is_half_done && state.has_own_etcd()
}

/// A marker on the host says that its upgrade has begun, and every step here can be repeated.
fn upgrade_node(
    cluster: &Cluster,
    spec: &ClusterSpec,
    args: &Args,
    node: &SurveyedHost,
    staged: &Staged,
    is_first: bool,
) -> Result<()> {
    let SurveyedHost { host, machine, .. } = node;
    let was_cordoned = machine
        .facts
        .marker(Marker::Upgrading)
        .map_or(view(node).unschedulable, |was| was == "cordoned");
    let begin = Step::changes("begin", script!("maintain/upgrade-begin"));
    interrupt::check()?;
    host.run(
        begin
            .text(
                "WAS",
                if was_cordoned {
                    "cordoned"
                } else {
                    "schedulable"
                },
            )
            .housekeeping(),
    )?;
    hooks::run(cluster.run, HookEvent::BeforeUpgrade, node)?;

    // The control plane comes before the drain: on a single node, kubeadm's own check needs room for a pod.
    install_staged(node, staged, |component| component == Component::Kubeadm)?;
    if !runs_version(view(node), spec) {
        let upgrades_cluster =
            is_first && machine.is_master() && cluster.state.version != spec.version;
        host.run(kubeadm::upgrade(spec, upgrades_cluster))?;
    }
    if !args.no_drain {
        let drain = Drain {
            node: &machine.name,
            was_cordoned,
            limit: args.drain_timeout,
            flags: &[],
        };
        drain.run(&cluster.master, host)?;
    }
    install_staged(node, staged, |component| component != Component::Kubeadm)?;
    install::configure_services(spec, node, &Turns::default())?;

    let waits = &cluster.waits;
    waits.node_has(host, &machine.name, "new kubelet", |now| {
        runs_version(now, spec).then_some(())
    })?;
    waits.ready(host, &machine.name, node.kubelet_started())?;
    waits.network_pods(host, &machine.name)?;
    if machine.is_master() {
        masters::wait_until_working(cluster, host, &machine.name)?;
        master::refresh_kubeconfig(host, &machine.facts)?;
    }
    if !was_cordoned && (!args.no_drain || view(node).unschedulable) {
        host.run_on(&cluster.master, drain::uncordon(&machine.name))?;
    }
    hooks::run(cluster.run, HookEvent::AfterUpgrade, node)?;
    host.run(Step::changes("finish", script!("maintain/upgrade-finish")).housekeeping())?;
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
fn record_versions(cluster: &Cluster, spec: &ClusterSpec) -> Result<()> {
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

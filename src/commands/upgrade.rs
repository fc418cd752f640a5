//! `upgrade`: check, stage everywhere, back up, then the masters one by one and the workers in batches.

use crate::cli::{Flags, Group, Hooks, values};
use crate::cluster::{Cluster, quorum};
use crate::config::VersionRequest;
use crate::config::resolve::Takes;
use crate::failure::{Failure, Result};
use crate::fleet::Run;
use crate::health::ending;
use crate::health::nodes::JudgedNode;
use crate::maintain::drain::DrainOptions;
use crate::maintain::{backup, upgrade};
use crate::report::{self, Summary};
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
    /// let a drain delete pods that have no controller to start them again
    #[argh(switch)]
    delete_bare_pods: bool,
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
    /// leave out the working test at the end
    #[argh(switch)]
    no_wait: bool,
}

pub const FLAGS: &[Group] = &[
    Group::Yes,
    Group::Parallel,
    Group::Ssh,
    Group::Timeout,
    Group::Programs,
    Group::Download,
];

pub fn run(args: Args, flags: Flags) -> Result<Summary> {
    let config = flags.resolve(Vec::new(), Takes::Workers, Hooks::Run)?;
    let backup = values::archive_path(args.backup.as_deref())?.unwrap_or_else(backup::upgrade_path);
    let settings = &config.settings;
    let version = args.to.clone().or(settings.kubernetes_version.clone());
    let programs = [
        &settings.containerd_version,
        &settings.runc_version,
        &settings.cni_plugins_version,
    ];
    if version.is_none()
        && programs.iter().all(|version| version.is_none())
        && settings.crictl_version.is_none()
    {
        return Err(Failure::usage("no version was named")
            .hint("pass --to VERSION, or a program's, such as --runc-version"));
    }
    Run::scope(config, |run| {
        let cluster = Cluster::connect(run)?;
        let sources = run.config.settings.clone().sources();
        let version = version
            .clone()
            .unwrap_or(VersionRequest::Exact(cluster.state.version.clone()));
        let spec = ClusterSpec::resolve(&run.config, sources, Some(&cluster.state))?
            .upgraded_to(&version)?;
        checks::upgrade::path(&cluster.state, &spec.version)?;

        // The summary names the version and the backup even if the upgrade fails.
        let version = spec.version.clone();
        let mut backup_taken = false;
        let error = upgrade_cluster(&cluster, spec, &args, &backup, &mut backup_taken).err();
        if backup_taken && error.is_none() && run.stop_if_a_host_failed().is_ok() {
            backup::delete_old_upgrade_backups(&cluster);
        }
        let backup = backup_taken.then(|| backup.display().to_string());
        Ok(Summary {
            error,
            data: json!({"version": version, "backup": backup}),
            ..Default::default()
        })
    })
}

fn upgrade_cluster(
    cluster: &Cluster,
    spec: ClusterSpec,
    args: &Args,
    backup: &Path,
    backup_taken: &mut bool,
) -> Result<()> {
    let run = cluster.run;
    let mut survey = survey::for_upgrade(cluster, spec)?; // probes and checks; changes nothing
    // A master that is half upgraded may be restarting its member.
    let begun = survey
        .masters()
        .iter()
        .filter(|master| upgrade::has_begun(master));
    quorum::require_all_healthy(
        cluster,
        &Vec::from_iter(begun.map(|master| &*master.machine.name)),
    )?;
    let spec = &survey.spec;
    let all_nodes = Vec::from_iter(
        survey
            .nodes
            .iter()
            .map(|node| JudgedNode::surveyed(spec, node)),
    );
    survey
        .nodes
        .retain(|node| upgrade::has_work_left(spec, node));
    survey
        .nodes
        .sort_by_key(|node| (!node.machine.is_master(), !upgrade::has_begun(node)));
    let draining = (!args.no_drain).then_some(DrainOptions {
        limit: args.drain_timeout,
        deletes_bare_pods: args.delete_bare_pods,
    });
    if let Some(options) = draining {
        let names = survey.nodes.iter().map(|node| &*node.machine.name);
        options.check(&cluster.api, names)?;
    }

    let edits = upgrade::find_edits(cluster, spec, &survey.nodes)?;
    let needs_backup = upgrade::needs_backup(cluster, spec, &survey.nodes);
    let has_own_etcd = cluster.state.has_own_etcd();
    if needs_backup && !has_own_etcd {
        report::warn(
            None,
            "no backup is taken, because the cluster's etcd is not on its masters; take one where it runs, with: etcdctl snapshot save",
        );
    }
    let staged = upgrade::stage(run, spec, &survey.nodes)?;
    if needs_backup && has_own_etcd {
        backup::take(cluster, backup)?;
        *backup_taken = !run.config.options.dry_run;
        let verb = if *backup_taken { "is" } else { "would be" };
        report::note(None, &format!("the backup {verb} {}", backup.display()));
    }
    let (masters, workers) = staged.split_at(survey.masters().len());
    run.in_turn(
        &[(masters, 1), (workers, args.max_unavailable)],
        |(node, staged)| {
            let is_first = node.machine.name == survey.nodes[0].machine.name;
            upgrade::keep_edits(spec, node, &edits)?;
            upgrade::upgrade_node(cluster, spec, draining, node, staged, is_first)
        },
    )?;
    upgrade::record_versions(cluster, spec)?;
    if args.no_wait {
        return Ok(());
    }
    ending::run(cluster, all_nodes)
}

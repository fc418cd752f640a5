//! `upgrade`: check and plan. Then, for each minor version: stage everywhere, back up, the masters one by one, the
//! workers in batches, the pod network and the add-ons, and the working test.

use crate::cli::{Flags, Group, Hooks, values};
use crate::cluster::{Cluster, quorum};
use crate::config::VersionRequest;
use crate::config::file_hosts::Takes;
use crate::failure::{Failure, Result};
use crate::fleet::Run;
use crate::health::ending;
use crate::health::nodes::JudgedNode;
use crate::maintain::backup_files;
use crate::maintain::drain::DrainOptions;
use crate::maintain::upgrade_plan::Plan;
use crate::maintain::{backup, upgrade, upgrade_parts};
use crate::report::{self, Summary};
use crate::spec::ClusterSpec;
use crate::survey::checks::Purpose;
use crate::survey::{self, Survey, checks};
use argh::{ArgsInfo, FromArgs};
use serde_json::{Value, json};
use std::path::{Path, PathBuf};
use std::time::Duration;

/// Upgrade Kubernetes, the runtime, the pod network and the named add-ons.
#[derive(FromArgs, ArgsInfo)]
#[argh(
    subcommand,
    name = "upgrade",
    example = "{command_name} --master m1 --to 1.36\n{command_name} --master m1 --to 1.36.4 --max-unavailable 5"
)]
pub struct Args {
    /// such as 1.36.4, or 1.36 for its newest patch; it may be several minor versions away (default: the cluster file's)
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
    let backup =
        values::archive_path(args.backup.as_deref())?.unwrap_or_else(backup_files::upgrade_path);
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
        let present = VersionRequest::Exact(cluster.state.version.clone());
        let spec = spec_at(&cluster, version.as_ref().unwrap_or(&present))?;
        checks::upgrade::refuse_downgrade(&cluster.state, &spec.version)?;

        // The summary names the version and the backup even if the upgrade fails.
        let mut upgrade = Upgrade {
            args: &args,
            moves_parts: version.is_some(),
            backup: &backup,
            data: json!({"version": spec.version, "backup": null}),
        };
        let error = upgrade.run(&cluster, spec).err();
        if !upgrade.data["backup"].is_null() && error.is_none() && run.is_going_well() {
            backup_files::delete_old_upgrade_backups(&cluster.credentials.ca());
        }
        Ok(Summary {
            error,
            data: upgrade.data,
            ..Default::default()
        })
    })
}

fn spec_at(cluster: &Cluster, version: &VersionRequest) -> Result<ClusterSpec> {
    let config = &cluster.run.config;
    let sources = config.settings.clone().sources();
    ClusterSpec::resolve(config, sources, Some(&cluster.state))?.upgraded_to(version)
}

struct Upgrade<'a> {
    args: &'a Args,
    /// False if only a program's version was named.
    moves_parts: bool,
    /// For the first backup. Each further minor version has one of its own, beside the logs.
    backup: &'a Path,
    /// The summary's.
    data: Value,
}

impl Upgrade<'_> {
    fn run(&mut self, cluster: &Cluster, spec: ClusterSpec) -> Result<()> {
        let run = cluster.run;
        let survey = survey::members::for_upgrade(cluster, spec)?; // probes and checks; changes nothing
        let plan = self.plan(cluster, &survey)?;
        if !plan.is_empty() && report::is_interactive() {
            run.confirm("Upgrade the cluster?")?;
        }
        if plan.stops.len() == 1 {
            return self.reach(cluster, survey);
        }
        for stop in plan.stops {
            let cluster = Cluster::connect(run)?;
            let spec = spec_at(&cluster, &VersionRequest::Exact(stop))?;
            report::note(None, &format!("to Kubernetes {}", spec.version));
            let survey =
                survey::members::of_hosts(&cluster, survey.hosts(), Purpose::Upgrade, spec)?;
            self.reach(&cluster, survey)?;
            // The later versions depend on a cluster that a dry run has not made.
            if run.config.options.dry_run || !run.is_going_well() {
                break;
            }
        }
        Ok(())
    }

    fn draining(&self) -> Option<DrainOptions> {
        (!self.args.no_drain).then_some(DrainOptions {
            limit: self.args.drain_timeout,
            deletes_bare_pods: self.args.delete_bare_pods,
        })
    }

    /// Shows the plan, and refuses one that cannot be carried out.
    fn plan(&mut self, cluster: &Cluster, survey: &Survey) -> Result<Plan> {
        let spec = &survey.spec;
        // A master that is half upgraded may be restarting its member.
        let begun = survey
            .masters()
            .iter()
            .filter(|master| upgrade::has_begun(master));
        quorum::require_all_healthy(
            cluster,
            &Vec::from_iter(begun.map(|master| &*master.machine.name)),
        )?;
        let mut parts = Vec::new();
        if self.moves_parts {
            parts = upgrade_parts::behind(&cluster.state, spec);
        }
        upgrade_parts::require(&mut parts, &cluster.state, spec, &survey.lead().machine)?;
        let plan = Plan::of(&cluster.state, survey, &parts)?;
        plan.show();
        self.data["plan"] = json!(plan);
        if let Some(options) = self.draining() {
            let waiting = survey
                .nodes
                .iter()
                .filter(|node| upgrade::has_work_left(spec, node));
            options.check(&cluster.api, waiting.map(|node| &*node.machine.name))?;
        }
        Ok(plan)
    }

    /// Takes the whole cluster to the survey's version, which is at most one minor version away.
    fn reach(&mut self, cluster: &Cluster, mut survey: Survey) -> Result<()> {
        let run = cluster.run;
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
            self.back_up(cluster)?;
        }
        let (masters, workers) = staged.split_at(survey.masters().len());
        run.in_turn(
            &[(masters, 1), (workers, self.args.max_unavailable)],
            |(node, staged)| {
                let is_first = node.machine.name == survey.nodes[0].machine.name;
                upgrade::keep_edits(spec, node, &edits)?;
                upgrade::upgrade_node(cluster, spec, self.draining(), node, staged, is_first)
            },
        )?;
        upgrade::record_versions(cluster, spec)?;
        let has_parts_left = self.moves_parts
            && upgrade_parts::behind(&cluster.state, spec)
                .iter()
                .any(|part| part.held.is_none());
        if has_parts_left && run.is_going_well() && !run.config.options.dry_run {
            let upgraded = Cluster::connect(run)?;
            run.on_master(&upgraded.master, || upgrade_parts::apply(&upgraded))?;
        }
        if self.args.no_wait {
            return Ok(());
        }
        ending::run(cluster, all_nodes)
    }

    fn back_up(&mut self, cluster: &Cluster) -> Result<()> {
        if self.data["backup"].is_null() {
            self.data["backup"] = json!(backup::take_first(cluster, self.backup)?);
        } else {
            backup::take_first(cluster, &backup_files::upgrade_path())?;
        }
        Ok(())
    }
}

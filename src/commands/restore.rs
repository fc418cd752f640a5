//! `restore`: one master is made from the backup, and any others then join it as new ones do.

use crate::artifacts::backup::Archive;
use crate::artifacts::backup::encryption::PrivateKeys;
use crate::cli::{Flags, Group, Hooks, values};
use crate::config::file_hosts::Takes;
use crate::config::files;
use crate::failure::{Failure, Result};
use crate::fleet::Run;
use crate::maintain::restore;
use crate::maintain::restore_volumes::Volumes;
use crate::node::install::Installer;
use crate::node::{State, SurveyedHost, wipe};
use crate::report::{self, Summary};
use crate::setup;
use crate::survey::{self, Survey};
use argh::{ArgsInfo, FromArgs};
use std::path::{Path, PathBuf};

/// Bring a cluster back from a backup, on the same masters or on new ones.
#[derive(FromArgs, ArgsInfo)]
#[argh(
    subcommand,
    name = "restore",
    example = "{command_name} --master m1 lab.backup\n{command_name} --master m1 --decrypt-with key lab.backup w1 w2"
)]
pub struct Args {
    /// the archive that `backup` wrote
    #[argh(positional, arg_name = "FILE")]
    archive: PathBuf,
    /// hosts that were reinstalled or replaced, and are to get their volumes back
    #[argh(positional, arg_name = "HOST")]
    hosts: Vec<String>,
    /// the age or ssh private key that opens an encrypted backup
    #[argh(option, arg_name = "FILE")]
    decrypt_with: Option<PathBuf>,
    /// leave out this volume, this NAMESPACE/CLAIM, or all on this node
    #[argh(option, arg_name = "NAME")]
    skip_volume: Vec<String>,
    /// leave out the working test at the end
    #[argh(switch)]
    no_wait: bool,
}

pub const FLAGS: &[Group] = &[
    Group::Yes,
    Group::Ssh,
    Group::Timeout,
    Group::Programs,
    Group::Download,
];

pub fn run(args: Args, flags: Flags) -> Result<Summary> {
    let path = files::resolve(&args.archive, Path::new("."));
    let keys = values::path(&args.decrypt_with).map(|path| PrivateKeys::read(&path));
    let keys = keys.transpose()?.unwrap_or_default();
    let archive = open(&path, &keys, &values::names(&args.skip_volume))?;
    let mut config = flags.resolve(values::hosts(&args.hosts)?, Takes::MasterOnly, Hooks::Run)?;
    // They only get data. The steps that follow would take them for workers to set up.
    let replacements = std::mem::take(&mut config.hosts);
    if config.file_lacks_master {
        return Err(
            Failure::usage("the file names no master").hint("add one to it, or pass --master HOST")
        );
    }
    values::require_consent(&config.options, "restore replaces the cluster's data")?;
    restore::require_same_cluster(&config.settings, &archive.manifest)?;
    config.settings = config.settings.sources();
    Run::scope(config.despite_unfinished_work(), |run| {
        let mut survey = survey::for_restore(run, &archive.manifest)?; // probes and checks; changes nothing
        restore::keep_newer_runtime(run, &mut survey);
        let volumes = Volumes::find(run, &survey, (&archive, &path, &keys), &replacements)?;
        volumes.announce();
        confirm(run, &survey, &archive)?;
        let installer = Installer::start_without_asking(run, &survey.spec, &survey.nodes[..1])?;
        run.on_master(survey.lead(), || {
            restore::restore_lead(run, &survey, &installer, &archive, &volumes)
        })?;

        if !run.config.options.dry_run {
            let restored = restore::set_up_masters(run)?;
            restore::refresh_nodes(run, &restored, !args.no_wait)?;
            wipe::release_copies_from_before_restore(run, &survey.nodes)?;
        }
        Ok(Summary {
            next: volumes
                .next()
                .into_iter()
                .chain(setup::how_to_use(run))
                .collect(),
            ..Default::default()
        })
    })
}

/// The backup, without the volumes that are to be skipped.
fn open(path: &Path, keys: &PrivateKeys, skipped: &[String]) -> Result<Archive> {
    let mut archive = Archive::open(path, keys)?;
    let volumes = &mut archive.manifest.volumes;
    // A name that was mistyped would have the very volume replaced that the user meant to spare.
    for name in skipped {
        if !volumes
            .iter()
            .any(|volume| volume.is_among(std::slice::from_ref(name)))
        {
            let labels = Vec::from_iter(
                volumes
                    .iter()
                    .map(|volume| format!("{} on {}", volume.label(), volume.node)),
            );
            return Err(Failure::usage(format!(
                "--skip-volume: the backup has no volume of {name}"
            ))
            .hint(format!(
                "leave it out, or choose from: {}",
                labels.join(", ")
            )));
        }
    }
    volumes.retain(|volume| !volume.is_among(skipped));
    if !volumes.is_empty() && !path.is_file() {
        return Err(Failure::usage(
            "a backup with volumes is read twice, which a pipe does not allow",
        )
        .hint("name a file"));
    }
    Ok(archive)
}

fn confirm(run: &Run, survey: &Survey, archive: &Archive) -> Result<()> {
    let created = &archive.manifest.created;
    for SurveyedHost { host, machine, .. } in &survey.nodes {
        let fate = if machine.facts.state == State::Fresh {
            format!("will become a master of the cluster as it was at {created}")
        } else {
            format!(
                "will go back to {created}; its present data is kept in /var/lib/k8s-cluster/backup"
            )
        };
        report::note(Some(&host.label), &fate);
    }
    run.confirm("Restore this backup?")
}

//! `restore`: one master is made from the backup, and any others then join it as new ones do.

use crate::artifacts::backup::Archive;
use crate::cli::{Flags, Group, Hooks, values};
use crate::config::files;
use crate::config::resolve::Takes;
use crate::failure::{Failure, Result};
use crate::fleet::Run;
use crate::maintain::restore;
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
    example = "{command_name} --master m1 lab.backup"
)]
pub struct Args {
    /// the archive that `backup` wrote
    #[argh(positional, arg_name = "FILE")]
    archive: PathBuf,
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
    let archive = Archive::open(&files::resolve(&args.archive, Path::new(".")))?;
    let mut config = flags.resolve(Vec::new(), Takes::MasterOnly, Hooks::Run)?;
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
        confirm(run, &survey, &archive)?;
        let installer = Installer::start_without_asking(run, &survey.spec, &survey.nodes[..1])?;
        run.on_master(survey.lead(), || {
            restore::restore_lead(run, &survey, &installer, &archive)
        })?;

        if !run.config.options.dry_run {
            restore::set_up_masters(run)?;
            restore::refresh_nodes(run, !args.no_wait)?;
            wipe::release_copies_from_before_restore(run, &survey.nodes)?;
        }
        Ok(Summary {
            next: setup::how_to_use(run),
            ..Default::default()
        })
    })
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

//! `setup-workers`: install and join every worker in parallel, and wait until each is Ready.

use crate::cli::{Flags, Group};
use crate::failure::{Failure, Result};
use crate::fleet::{ALL_AT_ONCE, Run};
use crate::report::Summary;
use crate::setup::{self, Setup};
use crate::survey;
use argh::{ArgsInfo, FromArgs};

/// Install and join workers in parallel, and wait for Ready.
#[derive(FromArgs, ArgsInfo)]
#[argh(
    subcommand,
    name = "setup-workers",
    example = "{command_name} --master m1 w1 w2 w3\n{command_name} 'ubuntu@10.0.0.[11:19]'"
)]
pub struct Args {
    /// the workers (default: K8S_CLUSTER_WORKERS, or the file's)
    #[argh(positional, arg_name = "HOST")]
    hosts: Vec<String>,
}

pub const FLAGS: &[Group] = &[
    Group::Ssh,
    Group::Build,
    Group::Yes,
    Group::Parallel,
    Group::Timeout,
    Group::Cluster,
    Group::Download,
];

/// The master has decided these.
pub const UNUSED_FLAGS: &[&str] = &[
    "--kubernetes-version",
    "--name",
    "--single-node",
    "--endpoint",
    "--vip",
    "--cni-version",
    "--helm-version",
];

pub fn run(args: Args, flags: Flags) -> Result<Summary> {
    let config = flags.resolve_for_workers(&args.hosts)?;
    if config.hosts.is_empty() {
        return Err(Failure::usage("no workers were named")
            .hint("name them, as in: setup-workers w1 w2, or set K8S_CLUSTER_WORKERS"));
    }
    Run::scope(config, |run| {
        let survey = setup::endpoint::after(run, survey::for_workers)?;
        let setup = Setup::start(run, &survey)?;
        let cluster = setup.connect()?;

        run.each(survey.workers(), ALL_AT_ONCE, |worker| {
            run.with_permit(worker, || setup.install(worker))?;
            setup.join_worker(&cluster, worker)?;
            setup.wait_until_ready(&cluster, worker)
        })?;

        setup.record_and_test(&cluster)?;
        Ok(Summary {
            next: setup::how_to_use(run),
            ..Default::default()
        })
    })
}

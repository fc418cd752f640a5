//! `setup-helm`: Helm on the master.

use crate::addons::package;
use crate::cli::{Flags, Group};
use crate::failure::Result;
use crate::fleet::Run;
use crate::report::Summary;
use argh::{ArgsInfo, FromArgs};

/// Install Helm on the master.
#[derive(FromArgs, ArgsInfo)]
#[argh(
    subcommand,
    name = "setup-helm",
    example = "{command_name} --master m1"
)]
pub struct Args {}

pub const FLAGS: &[Group] = &[
    Group::Ssh,
    Group::DryRun,
    Group::Timeout,
    Group::Sources,
    Group::Helm,
    Group::Download,
];

pub fn run(_: Args, flags: Flags) -> Result<Summary> {
    Run::scope(flags.resolve_for_master()?, |run| {
        let (cluster, survey) = package::connect(run)?;
        run.through_master(&cluster.master, || package::install_helm(&cluster, &survey))?;
        Ok(Summary {
            next: vec!["on the master, try: helm list --all-namespaces".into()],
            ..Default::default()
        })
    })
}

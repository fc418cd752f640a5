//! `remove-addon`: takes a named add-on out of the cluster.

use crate::addons::named_addons::removal;
use crate::addons::package;
use crate::cli::{Flags, Group, values};
use crate::failure::Result;
use crate::fleet::Run;
use crate::report::Summary;
use argh::{ArgsInfo, FromArgs};

/// Remove a named add-on, and keep its volumes.
#[derive(FromArgs, ArgsInfo)]
#[argh(
    subcommand,
    name = "remove-addon",
    example = "{command_name} --master m1 metrics"
)]
pub struct Args {
    /// storage, metrics, load-balancer or ingress
    #[argh(positional, arg_name = "NAME")]
    addon: String,
}

pub const FLAGS: &[Group] = &[
    Group::Yes,
    Group::Ssh,
    Group::Timeout,
    Group::Sources,
    Group::Download,
];

pub fn run(args: Args, flags: Flags) -> Result<Summary> {
    let config = flags.resolve_for_master()?;
    values::require_consent(
        &config.options,
        "remove-addon stops whatever relies on the add-on",
    )?;
    Run::scope(config, |run| {
        let (cluster, mut survey) = package::connect(run)?;
        let addon = removal::find(&cluster, &args.addon)?;
        run.confirm(&format!(
            "Remove the add-on {}? Volumes and their data stay.",
            addon.name()
        ))?;
        run.through_master(&cluster.master, || {
            removal::remove(&cluster, &mut survey, addon)
        })?;
        Ok(Summary::default())
    })
}

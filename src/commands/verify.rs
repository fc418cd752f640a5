//! `verify`: proves that the cluster works, which Ready does not.

use crate::cli::{Flags, Group};
use crate::config::ImageName;
use crate::failure::Result;
use crate::fleet::Run;
use crate::health::verify;
use crate::report::Summary;
use argh::{ArgsInfo, FromArgs};

/// Prove that pods start and reach each other, Services and DNS.
#[derive(FromArgs, ArgsInfo)]
#[argh(subcommand, name = "verify", example = "{command_name} --master m1")]
pub struct Args {
    /// the test pods' image, which must hold busybox
    #[argh(option, arg_name = "IMAGE")]
    image: Option<ImageName>,
}

pub const FLAGS: &[Group] = &[Group::Timeout, Group::Ssh, Group::DryRun, Group::Bundle];

pub fn run(args: Args, flags: Flags) -> Result<Summary> {
    let config = flags.resolve_for_master()?;
    let image = verify::require_image(&config.options, args.image.as_ref())?;
    Run::scope(config, |run| verify::run(run, &image))
}

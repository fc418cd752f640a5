//! `check`: what `up` would refuse, for all hosts at once, without changing anything.

use crate::cli::{Flags, Group};
use crate::failure::Result;
use crate::fleet::Run;
use crate::report::Summary;
use crate::survey::{self, admission};
use argh::{ArgsInfo, FromArgs};
use serde_json::json;

/// Report what would stop `up`, without changing anything.
#[derive(FromArgs, ArgsInfo)]
#[argh(
    subcommand,
    name = "check",
    example = "{command_name} --master m1 w1 w2 w3"
)]
pub struct Args {
    /// the workers (default: K8S_CLUSTER_WORKERS, or the file's)
    #[argh(positional, arg_name = "HOST")]
    hosts: Vec<String>,
}

pub const FLAGS: &[Group] = &[
    Group::Ssh,
    Group::Timeout,
    Group::Cluster,
    Group::Download,
    Group::Addons,
];

pub fn run(args: Args, flags: Flags) -> Result<Summary> {
    let config = flags.resolve_for_workers(&args.hosts)?;
    let mut findings = Vec::new();
    let summary = Run::scope(config, |run| {
        let survey = survey::for_check(run)?;
        findings = survey.findings;
        if let Some(failure) = admission::refuse(run, &survey.hosts, &findings)? {
            return Err(admission::hint_at_this_machine(
                run,
                &survey.hosts[..survey.essential],
                failure,
            ));
        }
        Ok(Summary {
            next: vec!["all checks passed".into()],
            ..Default::default()
        })
    })?;
    Ok(Summary {
        data: json!({"findings": findings}),
        ..summary
    })
}

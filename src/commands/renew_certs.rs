//! `renew-certs`: new certificates for every master, one at a time.

use crate::cli::{Flags, Group};
use crate::cluster::{Cluster, Master};
use crate::failure::Result;
use crate::fleet::{Listed, Run};
use crate::kube::Api;
use crate::maintain::certificates;
use crate::report::Summary;
use argh::{ArgsInfo, FromArgs};
use std::time::Duration;

/// Renew the masters' certificates, one master at a time, also after they have expired.
#[derive(FromArgs, ArgsInfo)]
#[argh(
    subcommand,
    name = "renew-certs",
    example = "{command_name} --master m1"
)]
pub struct Args {}

pub const FLAGS: &[Group] = &[Group::Ssh, Group::DryRun, Group::Timeout];

pub fn run(_: Args, flags: Flags) -> Result<Summary> {
    Run::scope(flags.resolve_for_master()?, |run| {
        if let Err(failure) = renew_all(run) {
            // If the cluster never said who its masters are, the summary shows those that were named.
            if !run.has_listed_a_host() {
                run.list(&run.hosts(&run.masters().to_set_up()), Listed::ForChange);
            }
            return Err(failure);
        }
        let command = format!(
            "k8s-cluster kubeconfig{} --output FILE",
            run.masters().flag()
        );
        let next =
            format!("kubeconfig files elsewhere keep their old expiry; for a new one: {command}");
        Ok(Summary {
            next: vec![next],
            ..Default::default()
        })
    })
}

fn renew_all(run: &Run) -> Result<()> {
    let master = Master::connect(run)?;
    let mut renewed = Vec::new();
    if master.host.run(Api::wait_step(Duration::ZERO)).is_err() {
        renewed = certificates::revive(run)?;
        // After a dry run the cluster is still down, and cannot name its other masters.
        if run.config.options.dry_run {
            return Ok(());
        }
    }
    let cluster = Cluster::read(run, master, run.config.options.timeout)?;
    certificates::renew_the_rest(&cluster, &renewed)
}

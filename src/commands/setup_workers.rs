//! `setup-workers`: install and join every worker in parallel, and wait until each is Ready.

use super::setup_master;
use crate::cli::{Flags, Group, Hooks, values};
use crate::config::resolve::Takes;
use crate::failure::{Failure, Result};
use crate::fleet::{ALL_AT_ONCE, Run};
use crate::node::install::Installer;
use crate::report::Summary;
use crate::setup::{
    JoinToken, bridge_routes, join, last_check, masters, node_ready, pod_network, record,
};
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
    let config = flags.resolve(values::workers(&args.hosts)?, Takes::Workers, Hooks::Run)?;
    if config.hosts.is_empty() {
        return Err(Failure::usage("no workers were named")
            .hint("name them, as in: setup-workers w1 w2, or set K8S_CLUSTER_WORKERS"));
    }
    Run::scope(config, |run| {
        let survey = survey::for_workers(run)?; // probes and checks; changes nothing
        let installer = Installer::start(run, &survey.spec, &survey.nodes)?
            .with_network_images(pod_network::images(&survey, None));
        let token = JoinToken::new(&survey);
        let cluster = run.on_master(survey.lead(), || masters::existing(run, &survey))?;
        run.on_master(survey.lead(), || {
            masters::adapt_kube_proxy(&cluster, &survey)
        })?;

        // A master that is listed among its workers loses its taint.
        run.on_host(survey.lead(), || {
            node_ready::set_labels(&cluster, &survey, survey.lead())
        })?;
        run.each(survey.workers(), ALL_AT_ONCE, |worker| {
            run.with_permit(worker, || installer.install(worker))?;
            join::worker(&cluster, &survey, &token, worker)?;
            node_ready::bring_up(&cluster, &survey, worker)
        })?;
        drop(token);
        cluster.stop_if_master_is_down()?;
        bridge_routes::spread(&cluster, &survey)?;
        record::save(&cluster, &survey)?;
        last_check::run(&cluster, &survey)?;
        Ok(Summary {
            next: setup_master::how_to_use(run),
            ..Default::default()
        })
    })
}

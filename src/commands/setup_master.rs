//! `setup-master`: the control plane on one master or several, the pod network and DNS.

use crate::cli::{Flags, Group, Hooks, values};
use crate::cluster::kubeconfig_files;
use crate::config::Config;
use crate::config::file_hosts::Takes;
use crate::failure::Result;
use crate::fleet::{self, Run};
use crate::report::Summary;
use crate::setup::{self, Setup};
use crate::survey;
use argh::{ArgsInfo, FromArgs};

/// Set up the control plane, the pod network and DNS.
#[derive(FromArgs, ArgsInfo)]
#[argh(
    subcommand,
    name = "setup-master",
    example = "{command_name} m1\n{command_name} --single-node --cni flannel\n{command_name} m1 m2 m3"
)]
pub struct Args {
    /// the masters (default: this machine)
    #[argh(positional, arg_name = "HOST")]
    host: Vec<String>,
}

pub const FLAGS: &[Group] = &[
    Group::Cluster,
    Group::Download,
    Group::Ssh,
    Group::Build,
    Group::Yes,
    Group::Timeout,
];

/// This concerns only workers.
pub const UNUSED_FLAGS: &[&str] = &["--force"];

pub fn run(args: Args, flags: Flags) -> Result<Summary> {
    Run::scope(configure(&args, &flags)?, |run| {
        let survey = setup::endpoint::after(run, survey::for_setup)?;
        let setup = Setup::start(run, &survey)?;

        // Any other masters install meanwhile.
        let (cluster, others) = fleet::side_by_side(
            || {
                setup.install_lead()?;
                setup.init()
            },
            || setup.install_other_masters(),
        );
        others?;
        let cluster = cluster?;
        setup.copy_kubeconfig(&cluster)?;
        setup.apply_network(&cluster)?;
        setup.join_other_masters(&cluster)?;
        setup.wait_for_masters(&cluster)?;
        setup.record_and_test(&cluster)?; // waits for DNS, and sends real packets
        kubeconfig_files::after_build(&cluster, &survey.spec.name)?;
        setup.run_last_hook()?;

        let master = run.masters().flag();
        let mut next = vec![format!(
            "next, add workers: k8s-cluster setup-workers{master} HOST..."
        )];
        next.extend(setup::how_to_use(run));
        Ok(Summary {
            next,
            ..Default::default()
        })
    })
}

fn configure(args: &Args, flags: &Flags) -> Result<Config> {
    let mut config = flags.without_file()?;
    // A variable left in the shell must not make a new cluster's master join an old one.
    if !args.host.is_empty() && flags.is_from_variable("--master") {
        config.masters.named.clear();
    }
    for host in values::hosts(&args.host)? {
        if !config.masters.named.contains(&host) {
            config.masters.named.push(host);
        }
    }
    flags.add_file(config, Takes::MasterOnly, Hooks::Run)
}

//! `join`: workers join by a join string, with no access to the master and no admin credentials.

use crate::cli::{Flags, Group, Hooks, values};
use crate::config::file_hosts::Takes;
use crate::config::{JoinString, files};
use crate::failure::{Context, Failure, Result};
use crate::fleet::{ALL_AT_ONCE, Run};
use crate::node::install::{Installer, peers};
use crate::report::Summary;
use crate::setup::join_by_string;
use crate::survey;
use argh::{ArgsInfo, FromArgs};
use std::path::PathBuf;

/// Join workers with the output of `token`, without ssh to the master.
#[derive(FromArgs, ArgsInfo)]
#[argh(
    subcommand,
    name = "join",
    example = "{command_name} --token-file join.txt w4 w5\n{command_name} --token-file - < join.txt",
    note = "The version, the ranges and the pod network are the join string's, and --master is not used."
)]
pub struct Args {
    /// the workers (default: those of -f, else this machine)
    #[argh(positional, arg_name = "HOST")]
    hosts: Vec<String>,
    /// the file that holds the output of `token`, or - for stdin (default: K8S_CLUSTER_TOKEN)
    #[argh(option, arg_name = "FILE")]
    token_file: Option<PathBuf>,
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

/// The join string or the cluster has decided these.
pub const UNUSED_FLAGS: &[&str] = &[
    "--master",
    "--kubernetes-version",
    "--cni",
    "--pod-cidr",
    "--service-cidr",
    "--name",
    "--single-node",
    "--endpoint",
    "--vip",
    "--cni-version",
    "--helm-version",
];

pub fn run(args: Args, flags: Flags) -> Result<Summary> {
    let cluster = read_join_string(&args.token_file)?;
    let config = flags.resolve(values::hosts(&args.hosts)?, Takes::WorkersOnly, Hooks::Run)?;
    Run::scope(config, |run| {
        let survey = survey::for_join(run, &cluster)?; // probes and checks; changes nothing
        let mut known = peers::known(&survey.spec, &survey.nodes, &[]);
        known.extend(join_by_string::masters(&cluster));
        let installer = Installer::start(run, &survey.spec, &survey.nodes)?.with_peers(known);
        run.each(&survey.nodes, ALL_AT_ONCE, |worker| {
            if worker.machine.is_member() {
                join_by_string::follow(&survey.spec, &cluster, worker)?;
            } else {
                run.with_permit(worker, || {
                    installer.install(worker)?;
                    join_by_string::join(run, &survey.spec, &cluster, worker)
                })?;
            }
            join_by_string::bring_up(run, &survey.spec, worker)
        })?;
        join_by_string::say_what_is_left(run, &cluster, &survey.nodes);
        Ok(Summary::default())
    })
}

/// There is no flag for the string itself, which would show in the list of processes.
fn read_join_string(file: &Option<PathBuf>) -> Result<JoinString> {
    let hint = "make one with `k8s-cluster token`, and pass it with --token-file FILE or in K8S_CLUSTER_TOKEN";
    let text = match values::path(file) {
        Some(path) => files::read_text(&path).map_err(Failure::usage)?,
        None => std::env::var("K8S_CLUSTER_TOKEN")
            .map_err(|_| Failure::usage("no join string was given").hint(hint))?,
    };
    text.parse()
        .or_usage("that is not a join string")
        .map_err(|failure| failure.hint(hint))
}

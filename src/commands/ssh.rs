//! `ssh`: a shell on one node, reached as the cluster's other commands reach it.

use crate::cli::{Flags, Group, Hooks};
use crate::cluster::selection;
use crate::config::Selection;
use crate::config::file_hosts::Takes;
use crate::failure::{Failure, Result};
use crate::fleet::Run;
use crate::process;
use crate::report::{self, Summary};
use argh::{ArgsInfo, FromArgs};

/// Open a shell on a node.
#[derive(FromArgs, ArgsInfo)]
#[argh(
    subcommand,
    name = "ssh",
    example = "{command_name} --master m1 w2",
    note = "Once the shell is open, the exit code is ssh's."
)]
pub struct Args {
    /// the node's name, or its host
    #[argh(positional, arg_name = "NODE")]
    node: String,
}

pub const FLAGS: &[Group] = &[Group::Ssh, Group::Timeout];

pub fn run(args: Args, flags: Flags) -> Result<Summary> {
    let selection = Selection::parse(&[args.node]).map_err(Failure::usage)?;
    if selection.hosts.len() != 1 || !selection.names_only_hosts() {
        return Err(Failure::usage("ssh opens a shell on one node")
            .hint("to run a command on several, use: k8s-cluster exec --on HOSTS -- COMMAND"));
    }
    let config = flags.resolve(selection.hosts.clone(), Takes::Workers, Hooks::Unused)?;
    let mut arguments = None;
    let summary = Run::scope(config.despite_unfinished_work(), |run| {
        let (host, reached) = selection::for_login(run, &selection)?.remove(0);
        // A node that is broken is the very one that needs a shell.
        if let Err(failure) = reached {
            report::warn(Some(&host.label), &failure.message);
        }
        arguments = Some(host.ssh_route()?.shell_arguments());
        Ok(Summary::default())
    })?;
    // The run's own connections are closed by now.
    match arguments {
        Some(arguments) if summary.failure().is_none() => {
            Err(process::become_program("ssh", &arguments))
        }
        _ => Ok(summary),
    }
}

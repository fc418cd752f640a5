//! `exec`: one command on many nodes at once.

use crate::cli::{Flags, Group, Hooks};
use crate::cluster::selection;
use crate::config::Selection;
use crate::config::file_hosts::Takes;
use crate::failure::{Context, Failure, Result};
use crate::fleet::{Listed, Run};
use crate::remote::{Step, script};
use crate::report::{self, Summary};
use argh::{ArgsInfo, FromArgs};
use serde_json::{Map, json};
use std::sync::Mutex;

/// Run a command on every node at once; exit 1 if it fails on any.
#[derive(FromArgs, ArgsInfo)]
#[argh(
    subcommand,
    name = "exec",
    example = "{command_name} --master m1 -- uptime\n{command_name} --master m1 --on workers --sudo -- journalctl -u kubelet -n 5",
    note = "No shell reads the command's words. For pipes and variables, run: -- sh -c 'SCRIPT'"
)]
pub struct Args {
    /// the command and its arguments, after --
    #[argh(positional, arg_name = "COMMAND")]
    command: Vec<String>,
    /// only on these nodes, with commas, or on `masters` or `workers`
    #[argh(option, arg_name = "HOSTS")]
    on: Vec<String>,
    /// run it as root
    #[argh(switch)]
    sudo: bool,
}

pub const FLAGS: &[Group] = &[Group::Ssh, Group::DryRun, Group::Parallel, Group::Timeout];

pub fn run(args: Args, flags: Flags) -> Result<Summary> {
    if args.command.is_empty() {
        return Err(Failure::usage("no command was given").hint("add one, as in: -- uptime"));
    }
    let selection = Selection::parse(&args.on).or_usage("--on")?;
    let config = flags.resolve(selection.hosts.clone(), Takes::Workers, Hooks::Unused)?;
    Run::scope(config.despite_unfinished_work(), |run| {
        let options = &run.config.options;
        let visits = selection::for_login(run, &selection)?;
        let hosts = Vec::from_iter(visits.iter().map(|(host, _)| host.clone()));
        // Only the user knows whether the command changes anything.
        let listed = if options.dry_run {
            Listed::ForChange
        } else {
            Listed::ForVerdict
        };
        run.list(&hosts, listed);

        let limit = options.timeout.as_secs().max(1);
        let step = Step::changes("run the command", script!("node/exec"))
            .list("COMMAND", &args.command)
            .flag("AS_ROOT", args.sudo)
            .flag("SHOWN", !report::is_json())
            .text("LIMIT", limit)
            .within(limit + 10)
            .without_lock();
        let results = Mutex::new(Map::new());
        run.each(&visits, options.parallel, |(host, reached)| {
            reached.clone()?;
            if report::is_stdout_closed() {
                return Err(Failure::skipped("not run, because stdout was closed"));
            }
            let found = host.run(step.clone()).map_err(blame_closed_stdout)?;
            let Ok(status) = found.text("status").parse::<u8>() else {
                return Ok(()); // a dry run
            };
            let result = json!({"status": status, "output": found.text("output")});
            results.lock().unwrap().insert(host.label.clone(), result);
            if found.has("timed-out") {
                let message = format!("the command was ended after {limit} s");
                return Err(Failure::timed_out(message).hint(
                    "give it a longer --timeout; to leave a process running, redirect its output",
                ));
            }
            if status != 0 {
                return Err(Failure::failed(format!(
                    "the command exited with status {status}"
                )));
            }
            Ok(())
        })?;

        let mut results = results.into_inner().unwrap();
        results.sort_keys();
        Ok(Summary {
            text: Some(String::new()),
            data: json!({"results": results}),
            ..Default::default()
        })
    })
}

/// The session stops a command whose output nobody reads any more.
fn blame_closed_stdout(failure: Failure) -> Failure {
    if failure.is_interruption() || !report::is_stdout_closed() {
        return failure;
    }
    Failure::failed("the command was ended, because stdout was closed")
        .hint("to let it finish, send the output to a file")
}

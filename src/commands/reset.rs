//! `reset`: wipes Kubernetes from exactly the hosts named.

use crate::cli::{Flags, Group, Hooks, values};
use crate::config::file_hosts::Takes;
use crate::config::{Config, HostSpec};
use crate::failure::{Failure, Result};
use crate::fleet::{Listed, QUICK_WORK, Run};
use crate::maintain::removal;
use crate::node::State;
use crate::node::facts::probe;
use crate::report::Summary;
use argh::{ArgsInfo, FromArgs};

/// Wipe Kubernetes from the hosts named.
#[derive(FromArgs, ArgsInfo)]
#[argh(
    subcommand,
    name = "reset",
    example = "{command_name} m1 w1 w2 w3\n{command_name} --yes --master m1 w3",
    note = "--master is not wiped: it is where the Nodes of wiped workers are deleted."
)]
pub struct Args {
    /// the hosts to wipe
    #[argh(positional, arg_name = "HOST")]
    hosts: Vec<String>,
    /// wipe this machine
    #[argh(switch)]
    local: bool,
    /// wipe a master even if no other can say whether etcd keeps its quorum
    #[argh(switch)]
    force: bool,
}

pub const FLAGS: &[Group] = &[Group::Yes, Group::Parallel, Group::Ssh, Group::Timeout];

pub fn run(args: Args, flags: Flags) -> Result<Summary> {
    let mut config = configure(&args, &flags)?;
    config.options.force = args.force;
    values::require_consent(&config.options, "reset destroys data")?;
    Run::scope(config, |run| {
        let hosts = run.hosts(&run.config.hosts);
        run.list(&hosts, Listed::ForChange);
        let probed = run.gather(&hosts, QUICK_WORK, |host| probe::at_rest(host))?;
        let removals = removal::of_hosts(run, probed)?; // the guards; changes nothing
        removal::confirm(run, &removals, "Wipe")?;

        let mut leavers = Vec::new();
        for removal in &removals {
            leavers.extend(removal.leavers.iter().map(|leaver| (leaver, removal)));
        }
        removal::unmap_ceph_volumes(run, &leavers)?;
        // Masters leave etcd one at a time. If one cannot, no host is wiped.
        for (leaver, removal) in &leavers {
            if leaver.leave_etcd.is_some() {
                removal.take_out(run, leaver)?;
            }
        }
        run.each(
            &leavers,
            run.config.options.parallel,
            |(leaver, removal)| {
                if leaver.leave_etcd.is_none() {
                    removal.take_out(run, leaver)?;
                }
                if !leaver.has_ceph_volumes() {
                    removal.prepare(run, leaver)?;
                }
                removal.wipe(run, leaver)?;
                removal.forget(leaver)?;
                if leaver.state() != Some(State::Fresh) {
                    leaver.host.announce("wiped");
                }
                Ok(())
            },
        )?;
        for removal in &removals {
            removal.finish(run)?;
        }
        Ok(Summary::default())
    })
}

/// Only a file on the command line may choose what is wiped: not one from a variable, or from the current folder.
fn configure(args: &Args, flags: &Flags) -> Result<Config> {
    let mut hosts = values::hosts(&args.hosts)?;
    if args.local {
        hosts.push(HostSpec::default());
    }
    let config = if !flags.names_a_file() {
        flags.add_known_cluster(Config {
            hosts,
            ..flags.without_file()?
        })?
    } else if flags.is_from_variable("--file") {
        flags.resolve(hosts, Takes::MasterOnly, Hooks::Run)?
    } else {
        flags.resolve(hosts, Takes::AllHosts, Hooks::Run)?
    };
    if config.hosts.is_empty() {
        return Err(Failure::usage("no hosts were named, so nothing was done")
            .hint("name the hosts, or pass -f FILE, or --local for this machine"));
    }
    Ok(config)
}

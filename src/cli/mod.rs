//! The command line: flags and the environment, merged into a request for one subcommand.

mod addons;
mod argv;
mod definitions;
mod file;
mod flags;
mod request;

use crate::artifacts::backup::Archive;
use crate::commands;
use crate::failure::{Failure, Result};
use crate::report::{self, Summary};
use crate::spec::{Ceph, HostSpec, Request, files, parse_hosts};
use argh::ArgsInfo;
use argh_complete::{Generator, bash::Bash, fish::Fish, zsh::Zsh};
use definitions::{Cli, Command};
use file::Takes::{AllHosts, MasterOnly, NoHosts, Workers, WorkersOnly};
use request::{hosts, path, workers};
use std::path::Path;

pub fn run() -> Result<Summary> {
    let (command, from_environment) = match argv::parse()? {
        argv::Parsed::Command(command, from_environment) => (*command, from_environment),
        argv::Parsed::Text(text) => {
            report::print(&text);
            std::process::exit(0);
        }
    };
    match command {
        Command::SetupMaster(flags) => {
            let mut request = flags.request()?;
            if !flags.host.is_empty() {
                // A variable left in the shell must not make a new cluster's master join an old one.
                let is_flag =
                    request.master.is_some() && !from_environment.iter().any(|flag| flag == "--master");
                let mut masters = if is_flag { request.masters() } else { Vec::new() };
                for host in parse_hosts(&flags.host).map_err(Failure::usage)? {
                    masters.extend((!masters.contains(&host)).then_some(host));
                }
                request.set_masters(masters);
            }
            commands::setup_master::run(&flags.file().complete(request, MasterOnly, true)?)
        }
        Command::SetupWorkers(flags) => commands::setup_workers::run(&flags.file().complete(
            workers(flags.request()?, &flags.hosts)?,
            Workers,
            true,
        )?),
        Command::Up(flags) => {
            let request = flags.file().complete(workers(flags.request()?, &flags.hosts)?, Workers, true)?;
            commands::up::run(&request, flags.verify, flags.image.as_ref())
        }
        Command::Check(flags) => commands::check::run(&flags.file().complete(
            workers(flags.request()?, &flags.hosts)?,
            Workers,
            false,
        )?),
        Command::WaitReady(flags) => commands::wait_ready::run(&flags.file().complete(
            hosts(flags.request()?, &flags.hosts)?,
            AllHosts,
            false,
        )?),
        Command::Status(flags) => {
            commands::status::run(&flags.file().complete(flags.request()?, MasterOnly, false)?)
        }
        Command::Verify(flags) => commands::verify::run(
            &flags.file().complete(flags.request()?, MasterOnly, false)?,
            flags.image.as_ref(),
        ),
        Command::Diagnose(flags) => {
            let request = flags.file().complete(hosts(flags.request()?, &flags.hosts)?, Workers, false)?;
            commands::diagnose::run(&request, path(&flags.output).as_deref())
        }
        Command::Kubeconfig(flags) => {
            let mut request = flags.request()?;
            request.settings.name = flags.name.clone();
            let request = flags.file().complete(request, MasterOnly, false)?;
            commands::kubeconfig::run(&request, path(&flags.output).as_deref(), flags.merge)
        }
        Command::Token(flags) => {
            commands::token::run(&flags.file().complete(flags.request()?, MasterOnly, false)?, flags.ttl)
        }
        Command::Join(flags) => {
            let invitation = request::invitation(&flags.token_file)?;
            commands::join::run(
                &flags.file().complete(hosts(flags.request()?, &flags.hosts)?, WorkersOnly, true)?,
                &invitation,
            )
        }
        Command::RemoveNode(flags) => commands::remove_node::run(&flags.file().complete(
            hosts(flags.request()?, &flags.hosts)?,
            MasterOnly,
            true,
        )?),
        Command::Upgrade(flags) => {
            let mut request = flags.request()?;
            request.settings.kubernetes_version = flags.to.clone();
            let pace = commands::upgrade::Pace {
                max_unavailable: flags.max_unavailable,
                drain: (!flags.no_drain).then_some(flags.drain_timeout),
            };
            commands::upgrade::run(
                &flags.file().complete(request, Workers, true)?,
                &pace,
                path(&flags.backup).as_deref(),
            )
        }
        Command::Backup(flags) => {
            let request = flags.file().complete(flags.request()?, MasterOnly, false)?;
            commands::backup::run(&request, path(&flags.output).as_deref())
        }
        Command::Restore(flags) => {
            let archive = Archive::open(&files::resolve(&flags.archive, Path::new(".")))?;
            commands::restore::run(&flags.file().complete(flags.request()?, MasterOnly, true)?, &archive)
        }
        Command::RenewCerts(flags) => {
            commands::renew_certs::run(&flags.file().complete(flags.request()?, MasterOnly, false)?)
        }
        Command::Reset(flags) => {
            let mut request = hosts(flags.request()?, &flags.hosts)?;
            request.hosts.extend(flags.local.then(Default::default));
            // Only a file on the command line may choose what is wiped.
            let takes =
                if from_environment.iter().any(|flag| flag == "--file") { MasterOnly } else { AllHosts };
            let file = flags.file();
            commands::reset::run(&if file.path.is_some() {
                file.complete(request, takes, true)?
            } else {
                request
            })
        }
        Command::Bundle(flags) => {
            let (request, choices) =
                (flags.file().complete(flags.request()?, NoHosts, false)?, addons::choices(&flags)?);
            commands::bundle::run(&request, &files::resolve(&flags.output, Path::new(".")), &choices)
        }
        Command::SetupHelm(flags) => {
            commands::setup_helm::run(&flags.file().complete(flags.request()?, MasterOnly, false)?)
        }
        Command::Demo(flags) => {
            let act = match flags.action.as_str() {
                "start" => commands::demo::start,
                "stop" => commands::demo::stop,
                other => {
                    return Err(Failure::usage(format!("{other:?} is not start or stop"))
                        .hint("see: k8s-cluster demo --help"));
                }
            };
            let chart = addons::chart(&flags)?;
            act(&flags.file().complete(flags.request()?, MasterOnly, false)?, chart.as_ref())
        }
        Command::SetupCeph(flags) => {
            let ceph = addons::ceph(&flags.words, flags.ceph_flags())?;
            let request = flags.file().complete(
                Request { hosts: ceph.nodes.clone(), ..flags.request()? },
                MasterOnly,
                false,
            )?;
            commands::setup_ceph::run(&request, &Ceph { nodes: request.hosts.clone(), ..ceph })
        }
        Command::All(flags) => {
            // No host has a slash, and every network has.
            if flags.words.iter().all(|word| !word.contains('/')) && flags.ceph_flags() == [None; 5] {
                let request =
                    flags.file().complete(workers(flags.request()?, &flags.words)?, Workers, true)?;
                return commands::up::run(&request, flags.verify, flags.image.as_ref());
            }
            let ceph = addons::ceph(&flags.words, flags.ceph_flags())?;
            let request = flags.file().complete(
                Request { hosts: ceph.nodes.clone(), ..flags.request()? },
                Workers,
                true,
            )?;
            commands::all::run(
                &request,
                &Ceph { nodes: request.hosts.clone(), ..ceph },
                flags.verify,
                flags.image.as_ref(),
            )
        }
        Command::Init(flags) => {
            let (master, hosts) =
                (flags.master.map(HostSpec::at), parse_hosts(&flags.hosts).map_err(Failure::usage)?);
            commands::init::run(master.as_ref(), &hosts, flags.user.as_deref(), &flags.output, flags.force)
        }
        Command::Hosts(flags) => {
            let missing = || {
                Failure::usage("there is no cluster.yaml here")
                    .hint("name a file with -f, or write one with: k8s-cluster init")
            };
            let file = flags.file().read()?.ok_or_else(missing)?;
            commands::hosts::run(&file, flags.user.as_deref().or(file.ssh.user.as_deref()))
        }
        Command::Completion(flags) => completion(&flags.shell),
    }
}

fn completion(shell: &str) -> Result<Summary> {
    let generate = match shell {
        "bash" => Bash::generate,
        "zsh" => Zsh::generate,
        "fish" => Fish::generate,
        _ => {
            return Err(Failure::usage(format!("there is no completion for {shell:?}"))
                .hint("choose bash, zsh or fish"));
        }
    };
    // fish 3 lacks the -x that the generator uses.
    let script =
        generate("k8s-cluster", &Cli::get_args_info()).replace("commandline -xpc", "commandline -opc");
    Ok(Summary { data: serde_json::json!({"script": script}), text: Some(script), ..Default::default() })
}

//! `adopt`: look, ask, back up, take each node over, and test. A node that fails is put back.

use crate::cli::{Flags, Group, Hooks, values};
use crate::cluster::Cluster;
use crate::config::file_hosts::Takes;
use crate::config::{Cidr, ClusterName, Config, Settings};
use crate::failure::Result;
use crate::fleet::Run;
use crate::maintain::adoption::{discovery, findings, steps};
use crate::maintain::backup;
use crate::maintain::backup_files;
use crate::node::{Operation, adoption};
use crate::report::{self, Summary};
use crate::spec::ClusterSpec;
use crate::survey::checks::Purpose;
use crate::survey::{self, checks};
use argh::{ArgsInfo, FromArgs};
use serde_json::{Value, json};
use std::path::{Path, PathBuf};

/// Take over a running cluster that kubeadm built, without restarting anything.
#[derive(FromArgs, ArgsInfo)]
#[argh(
    subcommand,
    name = "adopt",
    example = "{command_name} --master m1 --dry-run\n{command_name} --master m1 --name lab w1 w2"
)]
pub struct Args {
    /// the nodes besides the named masters (default: all that can be reached)
    #[argh(positional, arg_name = "HOST")]
    hosts: Vec<String>,
    /// a name for the cluster, which later commands take in place of --master
    #[argh(option, arg_name = "NAME")]
    name: Option<ClusterName>,
    /// the pods' address range, if kubeadm was not told of it
    #[argh(option, arg_name = "CIDR")]
    pod_cidr: Option<Cidr>,
    /// where to write the backup that is taken first (default: beside the logs)
    #[argh(option, arg_name = "FILE")]
    backup: Option<PathBuf>,
    /// leave out the working test at the end
    #[argh(switch)]
    no_wait: bool,
}

pub const FLAGS: &[Group] = &[Group::Yes, Group::Parallel, Group::Ssh, Group::Timeout];

pub fn run(args: Args, flags: Flags) -> Result<Summary> {
    let config = configure(&args, flags)?;
    let backup =
        values::archive_path(args.backup.as_deref())?.unwrap_or_else(backup_files::adoption_path);
    Run::scope(config, |run| {
        // The summary says what was found, and names the backup, even if the adoption fails.
        let mut data = json!({"backup": null});
        let error = adopt(run, &backup, &mut data).err();
        let master = run.masters().flag();
        Ok(Summary {
            error,
            data,
            next: vec![format!(
                "to write its cluster file: k8s-cluster init --from-cluster{master}"
            )],
            ..Default::default()
        })
    })
}

fn adopt(run: &Run, backup: &Path, data: &mut Value) -> Result<()> {
    let mut cluster = Cluster::connect(run)?;
    checks::adoption::cluster(&cluster.state, run.config.settings.pod_cidr)?;
    let stored = cluster.state.record.clone();
    discovery::complete_record(&mut cluster)?;
    let hosts = discovery::hosts(&cluster);
    data["left-out"] = json!(hosts.unreached);
    let spec = ClusterSpec::resolve(
        &run.config,
        run.config.settings.clone(),
        Some(&cluster.state),
    )?;
    let survey = survey::members::of_hosts(&cluster, hosts.reached, Purpose::Adopt, spec)?; // changes nothing
    let due = Vec::from_iter(
        survey
            .nodes
            .iter()
            .filter(|node| adoption::is_due(&node.machine)),
    );
    data["found"] = findings::show(&cluster, &survey, &due)?;
    if !due.is_empty() && report::is_interactive() {
        let names = Vec::from_iter(due.iter().map(|node| &*node.machine.name));
        run.confirm(&format!("Adopt {}?", names.join(", ")))?;
    }

    // The record comes first. It alters nothing that runs, and a restore of the backup then knows the owner's choices.
    let record = cluster.state.record.as_ref().expect("it was completed");
    run.on_master(survey.lead(), || record.save(&cluster.api, stored.as_ref()))?;
    // The backup that matters is the one from before the first node was changed.
    let has_begun = due
        .iter()
        .any(|node| node.machine.facts.is_in_the_middle_of(Operation::Adopt));
    if !due.is_empty() && !has_begun {
        data["backup"] = json!(backup::take_first(&cluster, backup)?);
    }

    let mut result = steps::take_over(run, &survey);
    if run.config.options.dry_run {
        return result;
    }
    result = result.and_then(|()| steps::set_up_and_test(run, &survey));
    steps::put_back_the_failed(run, &due);
    result?;
    steps::finish(run, &due)
}

/// A file says how the hosts are reached. Whatever else it asks for is left to `up`.
fn configure(args: &Args, flags: Flags) -> Result<Config> {
    let flags = flags.with_name(args.name.clone());
    let all = flags.resolve(values::hosts(&args.hosts)?, Takes::Workers, Hooks::Unused)?;
    let mut config = Config {
        settings: Settings {
            name: args.name.clone().or(all.settings.name),
            pod_cidr: args.pod_cidr.or(all.settings.pod_cidr),
            ..Default::default()
        },
        masters: all.masters,
        hosts: all.hosts,
        ssh: all.ssh,
        options: all.options,
        known_cluster: all.known_cluster,
        ..Default::default()
    };
    config.options.no_wait = args.no_wait;
    let masters = config
        .masters
        .named
        .iter_mut()
        .chain(&mut config.masters.spare);
    for host in masters.chain(&mut config.hosts) {
        host.node = Default::default();
        host.is_declared = false;
    }
    Ok(config)
}

//! `diagnose`: the evidence of all hosts, and of the cluster, in one archive without secrets.

use crate::artifacts::output;
use crate::cli::{Flags, Group, Hooks, values};
use crate::cluster::master;
use crate::config::file_hosts::Takes;
use crate::failure::Result;
use crate::fleet::{self, QUICK_WORK, Run};
use crate::health::diagnosis_archive;
use crate::node::facts::probe;
use crate::report::{self, Summary};
use argh::{ArgsInfo, FromArgs};
use serde_json::json;
use std::io::Write;
use std::path::PathBuf;

/// Write logs and state of all hosts into one archive, without secrets.
#[derive(FromArgs, ArgsInfo)]
#[argh(
    subcommand,
    name = "diagnose",
    example = "{command_name} --master m1\n{command_name} --master m1 w2 -o w2.tar.gz"
)]
pub struct Args {
    /// the hosts besides the master (default: every node)
    #[argh(positional, arg_name = "HOST")]
    hosts: Vec<String>,
    /// the archive (default: a dated name in this folder)
    #[argh(option, short = 'o', arg_name = "FILE")]
    output: Option<PathBuf>,
}

pub const FLAGS: &[Group] = &[Group::Ssh, Group::Timeout];

pub fn run(args: Args, flags: Flags) -> Result<Summary> {
    let config = flags.resolve(values::hosts(&args.hosts)?, Takes::Workers, Hooks::Unused)?;
    let path = values::archive_path(args.output.as_deref())?.unwrap_or_else(default_path);
    Run::scope(config.despite_unfinished_work(), |run| {
        let master = run.doubtful_host(master::choose_lead(run)?);
        let has_master = !run.masters().named.is_empty() || !master::is_plainly_no_master(&master);
        if !has_master && run.config.hosts.is_empty() {
            return Err(master::not_a_master(&master));
        }
        let mut entries = Vec::new();
        if has_master {
            entries = diagnosis_archive::of_master_and_cluster(run, &master)?;
        }
        let named = run
            .config
            .hosts
            .iter()
            .filter(|spec| !spec.same_place(&master.spec));
        let named: Vec<_> = named.map(|spec| run.doubtful_host(spec.clone())).collect();
        let visits = fleet::parallel_map(&named, QUICK_WORK, |host| {
            (host.clone(), probe::now(host).inspect(|_| host.rest()))
        });
        entries.extend(diagnosis_archive::of_hosts(run, &visits)?);

        let is_diagnosis = output::open_old(&path).is_some_and(|old| {
            output::begins_with_entry(flate2::read::GzDecoder::new(old), "diagnosis/")
        });
        output::write(&path, is_diagnosis, |mut file, _| {
            file.write_all(&diagnosis_archive::pack(&entries)?)
        })?;
        let shown = path.to_string_lossy();
        Ok(Summary {
            text: Some(shown.to_string()),
            data: json!({"path": shown}),
            ..Default::default()
        })
    })
}

fn default_path() -> PathBuf {
    format!("k8s-cluster-diagnosis-{}.tar.gz", report::timestamp()).into()
}

//! `setup-ceph`: Rook, a Ceph cluster on exactly the named disks, a pool, a StorageClass, and proof that a claim binds.

use crate::addons::ceph::{install, manifests};
use crate::addons::package;
use crate::cli::{self, Flags, Group, Hooks};
use crate::config::file_hosts::Takes;
use crate::failure::Result;
use crate::fleet::Run;
use crate::report::Summary;
use argh::{ArgsInfo, FromArgs};

/// Make Ceph, through Rook, the default storage, on exactly the disks named.
#[derive(FromArgs, ArgsInfo)]
#[argh(
    subcommand,
    name = "setup-ceph",
    example = "{command_name} --master m1 w1,w2,w3 10.0.1.0/24 10.0.0.0/24 helm sdb\n{command_name} --nodes w1,w2,w3 --cluster-net 10.0.0.0/24 --public-net 10.0.0.0/24 --device sdb"
)]
pub struct Args {
    /// in this order: NODES CLUSTER-NET PUBLIC-NET [MODE] [DEVICE]
    #[argh(positional, arg_name = "ARGUMENT")]
    words: Vec<String>,
}

pub const FLAGS: &[Group] = &[
    Group::Ceph,
    Group::Yes,
    Group::Parallel,
    Group::Ssh,
    Group::Timeout,
    Group::Sources,
    Group::Bundle,
];

pub fn run(args: Args, flags: Flags) -> Result<Summary> {
    let (nodes, wanted) = cli::ceph::read(&args.words, &flags.ceph)?;
    let config = flags.resolve(nodes, Takes::MasterOnly, Hooks::Unused)?;
    let images = install::require_images(&config.options)?;
    install::explain_mode(&wanted);
    Run::scope(config, |run| {
        let (cluster, survey) = package::connect(run)?;
        run.through_master(&cluster.master, || {
            install::install(&cluster, &survey, &wanted, &images)
        })?;

        let mut summary = Summary::default();
        if !run.config.options.dry_run {
            let class = manifests::STORAGE_CLASS;
            summary.next.push(format!(
                "claims now bind, by the default StorageClass {class}"
            ));
        }
        Ok(summary)
    })
}

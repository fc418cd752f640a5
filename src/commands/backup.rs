//! `backup`: etcd, the keys and the configuration, in one verified archive on this machine.

use crate::cli::{Flags, Group, values};
use crate::cluster::Cluster;
use crate::failure::Result;
use crate::fleet::{Listed, Run};
use crate::maintain::backup;
use crate::node::facts::probe;
use crate::node::unfinished;
use crate::report::Summary;
use argh::{ArgsInfo, FromArgs};
use serde_json::json;
use std::path::PathBuf;

/// Save etcd, the certificates and the configuration in one archive.
#[derive(FromArgs, ArgsInfo)]
#[argh(
    subcommand,
    name = "backup",
    example = "{command_name} --master m1 --output lab.backup"
)]
pub struct Args {
    /// the archive, readable only by you (default: a dated name in this folder)
    #[argh(option, short = 'o', arg_name = "FILE")]
    output: Option<PathBuf>,
}

pub const FLAGS: &[Group] = &[Group::Ssh, Group::DryRun, Group::Timeout];

pub fn run(args: Args, flags: Flags) -> Result<Summary> {
    let path = values::archive_path(args.output.as_deref())?.unwrap_or_else(backup::dated_name);
    Run::scope(flags.resolve_for_master()?, |run| {
        let cluster = Cluster::connect(run)?;
        // Half way through an upgrade, the snapshot may be of a newer etcd than the configuration would restore.
        unfinished::require_none(&cluster.master, &probe::now(&cluster.master)?, None)?;
        backup::take(&cluster, &path)?;

        run.list(&[cluster.master], Listed::AsSource);
        let path = path.to_string_lossy();
        let verb = if run.config.options.dry_run {
            "would write "
        } else {
            ""
        };
        Ok(Summary {
            text: Some(format!("{verb}{path}")),
            data: json!({"path": path}),
            ..Default::default()
        })
    })
}

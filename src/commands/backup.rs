//! `backup`: etcd, the keys, the configuration and any volumes, in one verified archive on this machine.

use crate::artifacts::backup::Archive;
use crate::artifacts::backup::encryption::PublicKeys;
use crate::cli::{Flags, Group, values};
use crate::cluster::Cluster;
use crate::failure::{Failure, Result};
use crate::fleet::{Listed, Run};
use crate::maintain::backup_volumes::Sources;
use crate::maintain::{backup, backup_files};
use crate::node::facts::probe;
use crate::node::unfinished;
use crate::report::{self, Summary};
use argh::{ArgsInfo, FromArgs};
use serde_json::{Value, json};
use std::path::{Path, PathBuf};

/// Save etcd, the certificates, the configuration and volumes in one archive.
#[derive(FromArgs, ArgsInfo)]
#[argh(
    subcommand,
    name = "backup",
    example = "{command_name} --master m1 --output lab.backup\n{command_name} --master m1 --volumes -o backups/ --keep 7 --encrypt-to key.pub"
)]
pub struct Args {
    /// the archive, or a folder for dated ones (default: this folder)
    #[argh(option, short = 'o', arg_name = "FILE")]
    output: Option<PathBuf>,
    /// add the data of local volumes and of the storage add-on's
    #[argh(switch)]
    volumes: bool,
    /// leave out this volume, this NAMESPACE/CLAIM, or all on this node
    #[argh(option, arg_name = "NAME")]
    skip_volume: Vec<String>,
    /// then delete all but the newest N such backups in the folder
    #[argh(option, arg_name = "N", from_str_fn(values::count))]
    keep: Option<usize>,
    /// encrypt to this age or ssh public key, or to those in a file
    #[argh(option, arg_name = "KEY")]
    encrypt_to: Vec<String>,
}

pub const FLAGS: &[Group] = &[Group::Ssh, Group::DryRun, Group::Timeout];

pub fn run(args: Args, flags: Flags) -> Result<Summary> {
    let path = choose_path(&args)?;
    let keys = PublicKeys::read(&args.encrypt_to)?;
    Run::scope(flags.resolve_for_master()?, |run| {
        let dry_run = run.config.options.dry_run;
        let cluster = Cluster::connect(run)?;
        // Half way through an upgrade, the snapshot may be of a newer etcd than the configuration would restore.
        unfinished::require_none(&cluster.master, &probe::now(&cluster.master)?, None)?;
        let sources = if args.volumes {
            Sources::find(&cluster, &values::names(&args.skip_volume))?
        } else {
            Sources::none(&cluster)?
        };
        let archive = backup::take(&cluster, &path, &sources, &keys)?;
        let volumes = describe_volumes(&archive);

        let surplus = args
            .keep
            .map(|keep| backup_files::surplus(&path, &archive, keep));
        for old in surplus.unwrap_or_default() {
            if dry_run {
                report::note(
                    None,
                    &format!("would delete the old backup {}", old.display()),
                );
            } else {
                backup_files::delete(&old);
            }
        }

        run.list(&[cluster.master], Listed::AsSource);
        let path = path.to_string_lossy();
        let verb = if dry_run { "would write " } else { "" };
        Ok(Summary {
            text: Some(format!("{verb}{path}")),
            data: json!({"path": path, "volumes": volumes, "left-out": sources.left_out}),
            ..Default::default()
        })
    })
}

fn choose_path(args: &Args) -> Result<PathBuf> {
    let Some(path) = values::archive_path(args.output.as_deref())? else {
        return Ok(backup_files::dated_in(Path::new("")));
    };
    let has_slash = |given: &PathBuf| given.as_os_str().as_encoded_bytes().ends_with(b"/");
    if path.is_dir() || args.output.as_ref().is_some_and(has_slash) {
        return Ok(backup_files::dated_in(&path));
    }
    if args.keep.is_some() {
        return Err(Failure::usage(format!(
            "--keep needs a folder, and {} is none",
            path.display()
        ))
        .hint("end --output with a slash, and the folder is made"));
    }
    Ok(path)
}

/// Says how far each copy can be trusted, and returns the same for `--json`.
fn describe_volumes(archive: &Archive) -> Vec<Value> {
    let mut all = Vec::new();
    for volume in &archive.manifest.volumes {
        let (node, label) = (Some(&*volume.node), volume.label());
        let data = archive.data.get(&volume.name);
        match data {
            None => report::note(node, &format!("would copy the volume {label}")),
            Some(data) if data.changed => report::warn(
                node,
                &format!(
                    "the volume {label} changed while it was copied, so its files are from different moments, and a database \
                 may not start from them; stop its pods for the backup, or have them write a dump into the volume first"
                ),
            ),
            Some(_) => report::note(
                node,
                &format!(
                    "copied the volume {label}; nothing in it changed meanwhile, so it is as after a power cut"
                ),
            ),
        }
        all.push(json!({
            "name": volume.name, "claim": volume.claim, "node": volume.node,
            "bytes": data.map(|data| data.bytes), "changed": data.map(|data| data.changed),
        }));
    }
    all
}

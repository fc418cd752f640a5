//! `bundle`: fetches all that `up` and the other commands would, by the same functions, and packs it into one file.

use crate::artifacts::Architecture;
use crate::artifacts::bundle::{self, Contents, Part};
use crate::cli::{Flags, Group, Hooks, values};
use crate::config::ImageName;
use crate::config::file_hosts::Takes;
use crate::failure::{Context, Result};
use crate::node::delivery::images;
use crate::report::{self, Summary};
use crate::setup::bundle_contents;
use crate::spec::ClusterSpec;
use argh::{ArgsInfo, FromArgs};
use serde_json::json;
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::SystemTime;

/// Write one file with all that a cluster needs, for hosts without internet.
#[derive(FromArgs, ArgsInfo)]
#[argh(
    subcommand,
    name = "bundle",
    example = "{command_name} --output lab.bundle\n{command_name} -f lab.yaml --arch amd64,arm64 --image nginx:1.29 -o lab.bundle"
)]
pub struct Args {
    /// the file to write
    #[argh(option, short = 'o', arg_name = "FILE")]
    output: PathBuf,
    /// the hosts' architectures, of amd64 and arm64, with commas (default: this machine's)
    #[argh(option, arg_name = "LIST")]
    arch: Vec<String>,
    /// a further image for every node; may be repeated
    #[argh(option, arg_name = "IMAGE")]
    image: Vec<ImageName>,
    /// add Rook and Ceph, for setup-ceph
    #[argh(switch)]
    ceph: bool,
    /// add the containerd for hosts with a glibc before 2.34
    #[argh(switch)]
    old_libc: bool,
}

pub const FLAGS: &[Group] = &[Group::File, Group::Addons, Group::Cluster];

/// These change nothing that goes into a bundle.
pub const UNUSED_FLAGS: &[&str] = &[
    "--name",
    "--single-node",
    "--pod-cidr",
    "--service-cidr",
    "--node-network",
    "--node-interface",
    "--endpoint",
    "--vip",
    "--skip-check",
];

pub fn run(args: Args, flags: Flags) -> Result<Summary> {
    let config = flags.resolve(Vec::new(), Takes::NoHosts, Hooks::Unused)?;
    let architectures = read_architectures(&args.arch)?;
    let output = values::archive_path(Some(&args.output))?.expect("one was given");
    let spec = ClusterSpec::resolve(&config, config.settings.clone(), None)?;

    let wanted = bundle_contents::wanted_images(&config, &spec, &args.image, args.ceph)?;
    bundle_contents::fetch_programs(&spec, &architectures, args.old_libc)?;
    let files = spec.cache.served();
    let mut parts: Vec<Part> = files.values().cloned().collect();
    let images = bundle_contents::pull_images(&spec.cache, wanted, &architectures, &mut parts)?;

    let contents = Contents {
        format: bundle::FORMAT,
        created: humantime::format_rfc3339_seconds(SystemTime::now()).to_string(),
        kubernetes: spec.version.clone(),
        versions: spec.versions(),
        cni: Some(spec.cni.clone()).filter(|cni| !cni.is_own_manifest()),
        architectures,
        image_settings: images::settings(&spec),
        files: files
            .iter()
            .map(|(name, part)| (name.clone(), part.sha256()))
            .collect(),
        images,
    };
    report::note(
        None,
        &format!(
            "writing {} files and {} images",
            contents.files.len(),
            contents.images.len()
        ),
    );
    bundle::save(&output, &contents, parts)?;

    let path = output.display().to_string();
    let bytes = output.metadata().map_or(0, |file| file.len());
    let version = &contents.kubernetes;
    let images = Vec::from_iter(contents.images.keys());
    let megabytes = bytes / 1_000_000;
    Ok(Summary {
        data: json!({"bundle": path, "bytes": bytes, "version": version, "images": images}),
        next: vec![format!(
            "Kubernetes {version}, in {megabytes} MB; to use it: k8s-cluster up --bundle {path}"
        )],
        text: Some(path),
        ..Default::default()
    })
}

fn read_architectures(lists: &[String]) -> Result<Vec<Architecture>> {
    let mut names: Vec<&str> = lists
        .iter()
        .flat_map(|list| list.split(','))
        .map(str::trim)
        .collect();
    if names.is_empty() {
        names.push(std::env::consts::ARCH);
    }
    let parsed = names
        .into_iter()
        .map(|name| name.parse().or_usage("--arch"));
    parsed.collect::<Result<BTreeSet<_>>>().map(Vec::from_iter)
}

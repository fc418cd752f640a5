//! `load-image`: puts images from archives into containerd on the nodes, with no registry.

use crate::artifacts::image_archive::{Image, ImageArchive};
use crate::cli::{Flags, Group, Hooks};
use crate::cluster::{self, Cluster, node_hosts, selection};
use crate::config::Selection;
use crate::config::file_hosts::Takes;
use crate::failure::{Context, Failure, Result};
use crate::fleet::{Listed, QUICK_WORK, Run};
use crate::node::delivery::image_archives;
use crate::report::{self, Summary};
use argh::{ArgsInfo, FromArgs};
use serde_json::json;
use std::path::PathBuf;

/// Put the images of Docker or OCI archives on the nodes, with no registry.
#[derive(FromArgs, ArgsInfo)]
#[argh(
    subcommand,
    name = "load-image",
    example = "{command_name} --master m1 shop.tar\ndocker save shop:1.0 | {command_name} --master m1 -"
)]
pub struct Args {
    /// the archives, or - for stdin
    #[argh(positional, arg_name = "FILE")]
    files: Vec<PathBuf>,
    /// only on these nodes, with commas, or on `masters` or `workers`
    #[argh(option, arg_name = "HOSTS")]
    on: Vec<String>,
}

pub const FLAGS: &[Group] = &[
    Group::Ssh,
    Group::DryRun,
    Group::Copy,
    Group::Parallel,
    Group::Timeout,
];

pub fn run(args: Args, flags: Flags) -> Result<Summary> {
    if args.files.is_empty() {
        return Err(Failure::usage("no archive was named").hint("name a file, or - for stdin"));
    }
    let selection = Selection::parse(&args.on).or_usage("--on")?;
    let config = flags.resolve(selection.hosts.clone(), Takes::Workers, Hooks::Unused)?;
    let archives = args.files.iter().map(|path| ImageArchive::open(path));
    let archives = archives.collect::<Result<Vec<_>>>()?;
    let images = Vec::from_iter(archives.iter().flat_map(|archive| &archive.images));
    warn_of_latest(&images);

    Run::scope(config, |run| {
        let cluster = Cluster::connect(run)?;
        let nodes = selection::of(&cluster, &selection)?;
        let visits = node_hosts::reach_all(&cluster, &nodes, QUICK_WORK, Listed::ForChange);
        for (host, facts) in &visits {
            if let Ok(facts) = facts {
                image_archives::require_platform(host, facts, &images)?;
            }
        }
        let relay = cluster::images::relay_among(&cluster, &nodes, &visits);
        run.each(&visits, run.config.options.parallel, |(host, facts)| {
            let facts = facts.clone()?;
            archives
                .iter()
                .try_for_each(|archive| image_archives::load(&relay, host, &facts, archive))
        })?;

        let names = Vec::from_iter(images.iter().map(|image| image.name.to_string()));
        Ok(Summary {
            next: vec![format!(
                "a host that joins later does not get {}; run this command again for it",
                names.join(" or ")
            )],
            data: json!({"images": names}),
            ..Default::default()
        })
    })
}

fn warn_of_latest(images: &[&Image]) {
    for Image { name, .. } in images.iter().filter(|image| image.name.version == "latest") {
        let warning = format!(
            "Kubernetes pulls {name} at every start, because of its tag; use another tag, or set imagePullPolicy: IfNotPresent"
        );
        report::warn(None, &warning);
    }
}

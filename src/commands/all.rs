//! `all`: the old script's whole sequence. Without `setup-ceph`'s arguments it is `up`.

use crate::addons::ceph::install;
use crate::addons::{demo, package};
use crate::cli::{self, Flags, Group, Hooks};
use crate::config::file_hosts::Takes;
use crate::config::{Ceph, ImageName};
use crate::failure::{Failure, Kind, Result};
use crate::fleet::Run;
use crate::report::{self, Summary};
use crate::setup::up;
use argh::{ArgsInfo, FromArgs};
use serde_json::json;

/// Run `up`, and with setup-ceph's arguments also add Helm, the demo and Ceph.
#[derive(FromArgs, ArgsInfo)]
#[argh(
    subcommand,
    name = "all",
    example = "{command_name} --master m1 w1,w2,w3 10.0.0.0/24 10.0.0.0/24 helm sdb"
)]
pub struct Args {
    /// the workers, or in this order: NODES CLUSTER-NET PUBLIC-NET [MODE] [DEVICE]
    #[argh(positional, arg_name = "ARGUMENT")]
    words: Vec<String>,
}

pub const FLAGS: &[Group] = &[
    Group::Ceph,
    Group::Addons,
    Group::Verify,
    Group::Cluster,
    Group::Download,
    Group::Ssh,
    Group::Build,
    Group::Yes,
    Group::Parallel,
    Group::Timeout,
];

pub fn run(args: Args, flags: Flags) -> Result<Summary> {
    let up =
        |run: &Run| up::build_and_verify(run, flags.verify.verify, flags.verify.image.as_ref());
    if !cli::ceph::is_asked_for(&args.words, &flags.ceph) {
        let config = flags.resolve_for_workers(&args.words)?;
        return Run::scope(config, up);
    }
    let (nodes, ceph) = cli::ceph::read(&args.words, &flags.ceph)?;
    let config = flags.resolve(nodes, Takes::Workers, Hooks::Run)?;
    if config.options.no_wait {
        return Err(
            Failure::usage("Ceph needs Ready nodes, and --no-wait does not wait for them")
                .hint("leave it out"),
        );
    }
    let images = install::require_images(&config.options)?;

    Run::scope(config, |run| {
        let mut summary = up(run)?;
        if run.config.options.dry_run {
            report::note(
                None,
                "would then run: setup-helm, demo start, demo stop, setup-ceph, demo start",
            );
            return Ok(summary);
        }
        if summary.error.is_some() || !run.is_going_well() {
            return Ok(summary);
        }
        let url = match after_up(run, &ceph, &images) {
            Ok(urls) => urls.into_iter().next(),
            Err(failure) => {
                summary.error = Some(with_what_was_done(run, failure));
                None
            }
        };
        summary.data["url"] = json!(url);
        summary
            .next
            .extend(url.map(|url| format!("the demo is at {url}")));
        Ok(summary)
    })
}

/// Returns the demo's URLs.
fn after_up(run: &Run, ceph: &Ceph, images: &[&ImageName]) -> Result<Vec<String>> {
    let (cluster, survey) = package::connect(run)?;
    run.through_master(&cluster.master, || {
        package::install_helm(&cluster, &survey)?;
        demo::start(&cluster, &survey, None)?;
        demo::stop(&cluster, &survey, None)?;
        install::explain_mode(ceph);
        install::install(&cluster, &survey, ceph, images)?;
        demo::start(&cluster, &survey, None)
    })
}

/// A bare refusal would leave the user to guess whether there is a cluster.
fn with_what_was_done(run: &Run, failure: Failure) -> Failure {
    if failure.kind == Kind::Refused && run.has_changed_a_host() {
        return Failure::failed("the cluster is built, but Ceph was refused")
            .evidence([failure.after_changes().to_string()]);
    }
    failure
}

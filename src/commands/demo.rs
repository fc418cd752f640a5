//! `demo start|stop`: a chart, or the built-in web page.

use crate::addons::{demo, package};
use crate::cli::{Flags, Group, values};
use crate::config::{Chart, ChartSource, Namespace, Url};
use crate::failure::{Context, Failure, Result};
use crate::fleet::Run;
use crate::report::Summary;
use argh::{ArgsInfo, FromArgs};
use serde_json::json;
use std::path::{Path, PathBuf};

/// Install or remove a chart, or a small web page if none is named.
#[derive(FromArgs, ArgsInfo)]
#[argh(
    subcommand,
    name = "demo",
    example = "{command_name} start --master m1\n{command_name} start podinfo --repo https://stefanprodan.github.io/podinfo\n{command_name} stop podinfo"
)]
pub struct Args {
    /// start or stop
    #[argh(positional, arg_name = "start|stop")]
    action: String,
    /// a folder, a .tgz, a URL, oci://NAME:VERSION, or a name in --repo
    #[argh(positional, arg_name = "CHART")]
    chart: Option<String>,
    /// the chart repository
    #[argh(option, arg_name = "URL")]
    repo: Option<Url>,
    /// the chart's version (default: the installed one, or else the newest)
    #[argh(option, arg_name = "VERSION")]
    chart_version: Option<String>,
    /// the chart's values
    #[argh(option, arg_name = "FILE")]
    values: Option<PathBuf>,
    /// the chart's namespace (default: default)
    #[argh(option, arg_name = "NAME")]
    namespace: Option<Namespace>,
}

pub const FLAGS: &[Group] = &[
    Group::Ssh,
    Group::DryRun,
    Group::Timeout,
    Group::Sources,
    Group::Helm,
    Group::Download,
];

#[derive(Clone, Copy, PartialEq)]
enum Action {
    Start,
    Stop,
}

pub fn run(args: Args, flags: Flags) -> Result<Summary> {
    let action = match args.action.as_str() {
        "start" => Action::Start,
        "stop" => Action::Stop,
        other => {
            return Err(Failure::usage(format!("{other:?} is not start or stop"))
                .hint("see: k8s-cluster demo --help"));
        }
    };
    let chart = read_chart(&args, action)?;
    Run::scope(flags.resolve_for_master()?, |run| {
        let (cluster, survey) = package::connect(run)?;
        if action == Action::Stop {
            run.through_master(&cluster.master, || {
                demo::stop(&cluster, &survey, chart.as_ref())
            })?;
            return Ok(Summary::default());
        }
        let urls = run.through_master(&cluster.master, || {
            demo::start(&cluster, &survey, chart.as_ref())
        })?;
        Ok(Summary {
            text: (!urls.is_empty()).then(|| urls.join("\n")),
            data: json!({"url": urls.first()}),
            ..Default::default()
        })
    })
}

fn read_chart(args: &Args, action: Action) -> Result<Option<Chart>> {
    let Some(name) = &args.chart else {
        if args.repo.is_some() || args.chart_version.is_some() || args.values.is_some() {
            return Err(
                Failure::usage("--repo, --chart-version and --values need a CHART")
                    .hint("name one, or leave them out"),
            );
        }
        return Ok(None);
    };
    // To stop a chart its name is enough, so any version will do.
    let any_version = (action == Action::Stop && name.starts_with("oci://")).then_some("0");
    let source = |version| ChartSource::new(name, args.repo.clone(), version, Path::new("."));
    let source = source(args.chart_version.as_deref())
        .or_else(|cause| source(any_version).map_err(|_| cause))
        .or_usage("CHART")?;
    let release = format!("demo-{}", source.short_name())
        .parse()
        .or_usage("CHART")?;
    let mut chart = Chart::new(source, release);
    if let Some(namespace) = &args.namespace {
        chart.namespace = namespace.clone();
    }
    if let Some(path) = values::path(&args.values) {
        chart.values = Chart::read_values(&path).or_usage("--values")?;
    }
    Ok(Some(chart))
}

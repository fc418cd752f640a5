//! `demo start|stop`: a chart, or the built-in web page.

use crate::addons::package::{self, Package};
use crate::addons::{demo, helm};
use crate::cli::{Flags, Group, values};
use crate::cluster::wait::workloads;
use crate::cluster::{Cluster, images};
use crate::config::{Addon, Chart, ChartSource, Namespace, Url};
use crate::failure::{Context, Failure, Result};
use crate::fleet::Run;
use crate::kube::{Api, Verdict, array, text};
use crate::report::Summary;
use crate::survey::Survey;
use argh::{ArgsInfo, FromArgs};
use serde_json::{Value, json};
use std::net::Ipv4Addr;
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
    /// the chart's version (default: the repository's newest)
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
            run.through_master(&cluster.master, || stop(&cluster, &survey, chart.as_ref()))?;
            return Ok(Summary::default());
        }
        let urls =
            run.through_master(&cluster.master, || start(&cluster, &survey, chart.as_ref()))?;
        Ok(Summary {
            text: (!urls.is_empty()).then(|| urls.join("\n")),
            data: json!({"url": urls.first()}),
            ..Default::default()
        })
    })
}

/// Returns the URLs of the node ports that it serves.
pub fn start(cluster: &Cluster, survey: &Survey, chart: Option<&Chart>) -> Result<Vec<String>> {
    let package = match chart {
        Some(chart) => Package::fetch(&survey.spec.cache, &Addon::Chart(chart.clone()))?,
        None => Package::manifest("the demo", demo::manifest())?,
    };
    images::spread_common(cluster)?;
    let objects = package::install(cluster, survey, &package)?;
    if cluster.master.is_dry_run() {
        return Ok(Vec::new());
    }

    let address = survey.lead().machine.address;
    let namespace = chart.map_or(demo::NAMESPACE, |chart| &chart.namespace);
    let ports = node_ports(&cluster.api, &objects, namespace)?;
    if let (None, Some(port)) = (chart, ports.first()) {
        wait_for_page(cluster, address, *port)?;
    }
    Ok(ports
        .iter()
        .map(|port| format!("http://{address}:{port}/"))
        .collect())
}

pub fn stop(cluster: &Cluster, survey: &Survey, chart: Option<&Chart>) -> Result<()> {
    let Cluster { master, api, .. } = cluster;
    if let Some(chart) = chart {
        if !master
            .run(helm::history(chart))?
            .text("revisions")
            .is_empty()
        {
            package::install_helm(cluster, survey)?;
            master.run(helm::uninstall(chart, cluster.timeout()))?;
        }
    } else if !api
        .get(&["namespace", demo::NAMESPACE, "--ignore-not-found"])?
        .is_null()
    {
        api.change(
            "delete the demo",
            &["delete", "namespace", demo::NAMESPACE, "--ignore-not-found"],
            "",
        )?;
    }
    Ok(())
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

/// `namespace` is for the Services that name none.
fn node_ports(api: &Api, objects: &[Value], namespace: &str) -> Result<Vec<u64>> {
    let mut ports = Vec::new();
    for service in objects.iter().filter(|object| object["kind"] == "Service") {
        let metadata = &service["metadata"];
        let namespace = metadata["namespace"].as_str().unwrap_or(namespace);
        let service = api.get(&["service", "-n", namespace, &text(&metadata["name"])])?;
        ports.extend(array(&service["spec"]["ports"]).filter_map(|port| port["nodePort"].as_u64()));
    }
    Ok(ports)
}

fn wait_for_page(cluster: &Cluster, address: Ipv4Addr, port: u64) -> Result<()> {
    let waited = workloads::until(cluster, "the demo's page", || {
        if cluster
            .master
            .run(demo::fetch(address, port))?
            .text("page")
            .contains(demo::GREETING)
        {
            return Ok(Verdict::Done(()));
        }
        Ok(Verdict::NotYet(format!(
            "its pod runs, but the master gets no page from {address} port {port}"
        )))
    });
    match waited {
        Err(failure) if !failure.is_interruption() => {
            Err(failure.hint("find the broken link with: k8s-cluster verify"))
        }
        waited => waited,
    }
}

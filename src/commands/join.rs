//! `join`: workers join by a join string, with no access to the master and no admin credentials.

use crate::cli::{Flags, Group, Hooks, values};
use crate::cluster::wait::nodes::NodeWaits;
use crate::config::resolve::Takes;
use crate::config::{Cni, JoinString, files};
use crate::failure::{Context, Failure, Result};
use crate::fleet::{ALL_AT_ONCE, Run};
use crate::kube::kubeconfig::Credentials;
use crate::kube::{Api, KUBE_PROXY};
use crate::node::install::Installer;
use crate::node::{Machine, SurveyedHost, hooks, kubeadm};
use crate::remote::Host;
use crate::report::{self, Summary};
use crate::setup::bridge_routes;
use crate::spec::ClusterSpec;
use crate::{network, survey};
use argh::{ArgsInfo, FromArgs};
use std::path::PathBuf;

/// Join workers with the output of `token`, without ssh to the master.
#[derive(FromArgs, ArgsInfo)]
#[argh(
    subcommand,
    name = "join",
    example = "{command_name} --token-file join.txt w4 w5\n{command_name} --token-file - < join.txt",
    note = "The version, the ranges and the pod network are the join string's, and --master is not used."
)]
pub struct Args {
    /// the workers (default: those of -f, else this machine)
    #[argh(positional, arg_name = "HOST")]
    hosts: Vec<String>,
    /// the file that holds the output of `token`, or - for stdin (default: K8S_CLUSTER_TOKEN)
    #[argh(option, arg_name = "FILE")]
    token_file: Option<PathBuf>,
}

pub const FLAGS: &[Group] = &[
    Group::Ssh,
    Group::Build,
    Group::Yes,
    Group::Parallel,
    Group::Timeout,
    Group::Cluster,
    Group::Download,
];

/// The join string or the cluster has decided these.
pub const UNUSED_FLAGS: &[&str] = &[
    "--master",
    "--kubernetes-version",
    "--cni",
    "--pod-cidr",
    "--service-cidr",
    "--name",
    "--single-node",
    "--endpoint",
    "--vip",
    "--cni-version",
    "--helm-version",
];

pub fn run(args: Args, flags: Flags) -> Result<Summary> {
    let cluster = read_join_string(&args.token_file)?;
    let config = flags.resolve(values::hosts(&args.hosts)?, Takes::WorkersOnly, Hooks::Run)?;
    Run::scope(config, |run| {
        let survey = survey::for_join(run, &cluster)?; // probes and checks; changes nothing
        let installer = Installer::start(run, &survey.spec, &survey.nodes)?;
        run.each(&survey.nodes, ALL_AT_ONCE, |worker| {
            if !worker.machine.is_member() {
                run.with_permit(worker, || {
                    installer.install(worker)?;
                    join(run, &survey.spec, &cluster, worker)
                })?;
            }
            bring_up(run, &survey.spec, worker)
        })?;
        say_what_is_left(run, &cluster, &survey.nodes);
        Ok(Summary::default())
    })
}

/// There is no flag for the string itself, which would show in the list of processes.
fn read_join_string(file: &Option<PathBuf>) -> Result<JoinString> {
    let hint = "make one with `k8s-cluster token`, and pass it with --token-file FILE or in K8S_CLUSTER_TOKEN";
    let text = match values::path(file) {
        Some(path) => files::read_text(&path).map_err(Failure::usage)?,
        None => std::env::var("K8S_CLUSTER_TOKEN")
            .map_err(|_| Failure::usage("no join string was given").hint(hint))?,
    };
    text.parse()
        .or_usage("that is not a join string")
        .map_err(|failure| failure.hint(hint))
}

fn join(run: &Run, spec: &ClusterSpec, cluster: &JoinString, worker: &SurveyedHost) -> Result<()> {
    let server = discover(&worker.host, cluster)?;
    let step = kubeadm::join(spec, &worker.machine, &server, &cluster.token);
    kubeadm::run(run, worker, || Ok(step.flag("DOUBT_TOKEN", true)))
}

/// The token is sent only to a server that has shown the CA which the join string names.
fn discover(host: &Host, cluster: &JoinString) -> Result<Credentials> {
    let endpoint = &cluster.endpoint;
    // The question needs the kubectl that was just installed.
    let Some(found) = host.read_back(kubeadm::ask_for_ca(endpoint))? else {
        return Ok(Credentials::default());
    };
    Credentials::discovered(found.text("cluster-info"), endpoint, &cluster.ca_hash).ok_or_else(|| {
        let message = format!("the API server at {endpoint} belongs to another cluster: its CA is not the join string's");
        Failure::failed(message).hint("the cluster may have been rebuilt; make a new string with: k8s-cluster token")
    })
}

/// Waits with the worker's own credentials, which show only its own Node and pods.
fn bring_up(run: &Run, spec: &ClusterSpec, worker: &SurveyedHost) -> Result<()> {
    let SurveyedHost { host, machine, .. } = worker;
    // Nothing says which network the cluster runs, so the pods of any known one count.
    let daemon_sets = network::ALL
        .iter()
        .flat_map(|network| network.daemon_sets)
        .chain(&[KUBE_PROXY]);
    let daemon_sets = daemon_sets.map(|set| set.to_string()).collect();
    let waits = NodeWaits::new(
        &Api::as_node(host, &machine.name),
        run.config.options.timeout,
        daemon_sets,
    );

    bridge_routes::attach_bridge(&waits, spec, worker, false)?;
    if run.config.options.no_wait {
        return hooks::after_join(run, worker);
    }
    if spec.cni == Cni::None {
        waits.registered(host, &machine.name)?;
    } else {
        waits.ready(host, &machine.name, worker.kubelet_started())?;
        waits.network_pods(host, &machine.name)?;
    }
    hooks::after_join(run, worker)?;
    host.announce(if spec.cni == Cni::None {
        "joined"
    } else {
        "Ready"
    });
    Ok(())
}

/// Labels and the other nodes' routes need the admin's credentials.
fn say_what_is_left(run: &Run, cluster: &JoinString, nodes: &[SurveyedHost]) {
    let joined = nodes.iter().filter(|node| !run.has_failed(node));
    let joined: Vec<&Machine> = joined.map(|node| &node.machine).collect();
    let target = |machine: &&Machine| {
        machine
            .spec
            .address
            .as_ref()
            .map_or(machine.address.to_string(), ToString::to_string)
    };
    let targets = joined.iter().map(target).collect::<Vec<_>>().join(" ");
    let command = format!(
        "k8s-cluster setup-workers --master {} {targets}",
        cluster.endpoint.name
    );
    if cluster.cni == Cni::Bridge && !joined.is_empty() {
        let left = "pods cannot reach the pods on other nodes until every node has the new routes";
        report::warn(None, &format!("{left}; to do that, run: {command}"));
    }
    if joined
        .iter()
        .any(|machine| !machine.wanted.labels.is_empty())
    {
        let left = "labels need the admin's credentials";
        report::warn(
            None,
            &format!("{left}; to set them, run with your file: {command}"),
        );
    }
}

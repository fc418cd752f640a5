//! `setup-master`: the control plane on one master or several, the pod network and DNS.

use crate::cli::{Flags, Group, Hooks, values};
use crate::cluster::{Cluster, kubeconfig_files};
use crate::config::Cni;
use crate::config::resolve::Takes;
use crate::failure::Result;
use crate::fleet::{self, ALL_AT_ONCE, Run};
use crate::node::install::Installer;
use crate::node::{SurveyedHost, hooks, user_kubeconfig};
use crate::report::Summary;
use crate::setup::pod_network::{self, Pending};
use crate::setup::{JoinToken, bridge_routes, dns, last_check, masters, node_ready, record};
use crate::survey::{self, Survey};
use argh::{ArgsInfo, FromArgs};

/// Set up the control plane, the pod network and DNS.
#[derive(FromArgs, ArgsInfo)]
#[argh(
    subcommand,
    name = "setup-master",
    example = "{command_name} m1\n{command_name} --single-node --cni flannel\n{command_name} m1 m2 m3 --vip 10.0.0.250"
)]
pub struct Args {
    /// the masters (default: this machine)
    #[argh(positional, arg_name = "HOST")]
    host: Vec<String>,
}

pub const FLAGS: &[Group] = &[
    Group::Cluster,
    Group::Download,
    Group::Ssh,
    Group::Build,
    Group::Yes,
    Group::Timeout,
];

/// This concerns only workers.
pub const UNUSED_FLAGS: &[&str] = &["--force"];

pub fn run(args: Args, flags: Flags) -> Result<Summary> {
    let mut config = flags.without_file()?;
    // A variable left in the shell must not make a new cluster's master join an old one.
    if !args.host.is_empty() && flags.is_from_variable("--master") {
        config.masters.named.clear();
    }
    for host in values::hosts(&args.host)? {
        if !config.masters.named.contains(&host) {
            config.masters.named.push(host);
        }
    }
    Run::scope(
        flags.add_file(config, Takes::MasterOnly, Hooks::Run)?,
        |run| {
            set_up(run)?;
            let master = run.masters().flag();
            let mut next = vec![format!(
                "next, add workers: k8s-cluster setup-workers{master} HOST..."
            )];
            next.extend(how_to_use(run));
            Ok(Summary {
                next,
                ..Default::default()
            })
        },
    )
}

/// The whole command. `up` takes the same steps, with the workers beside them.
pub fn set_up(run: &Run) -> Result<()> {
    let survey = survey::for_setup(run)?; // probes and checks; changes nothing
    let network = pod_network::fetch_if_needed(run, &survey)?;
    let installer = Installer::start(run, &survey.spec, &survey.nodes)?
        .with_network_images(pod_network::images(&survey, network.as_ref()));
    let token = JoinToken::new(&survey);

    let set_up_lead = || {
        let cluster = start_api_server(run, &survey, &installer, network.as_ref())?;
        apply_network(&cluster, &survey, network.as_ref())?;
        Ok(cluster)
    };
    let (cluster, installed) = fleet::side_by_side(set_up_lead, || {
        install_other_masters(run, &survey, &installer)
    });
    let cluster = installed.and(cluster)?;
    bring_up_masters(&cluster, &survey, &installer, &token)?;
    drop(token);
    wait_for_dns_and_finish(&cluster, &survey, network.as_ref())?;
    kubeconfig_files::after_build(&cluster, &survey.spec.name)?;
    run.on_master(survey.lead(), || hooks::after_join(run, survey.lead()))
}

/// Installs the lead master and creates the cluster on it. A running one is brought up to date instead.
pub fn start_api_server<'a>(
    run: &'a Run,
    survey: &Survey,
    installer: &Installer,
    network: Option<&Pending>,
) -> Result<Cluster<'a>> {
    let lead = survey.lead();
    let mut cluster = run.on_master(lead, || {
        if !lead.machine.is_member() {
            installer.install(lead)?;
            return masters::init(run, survey);
        }
        let cluster = masters::existing(run, survey)?;
        masters::adapt_kube_proxy(&cluster, survey)?;
        masters::update(&cluster, survey, installer, lead)?;
        Ok(cluster)
    })?;
    if let Some(network) = network {
        pod_network::add_to_waits(&mut cluster, network);
    }
    Ok(cluster)
}

pub fn apply_network(cluster: &Cluster, survey: &Survey, network: Option<&Pending>) -> Result<()> {
    let Some(network) = network else {
        return Ok(());
    };
    cluster.run.on_host(survey.lead(), || {
        pod_network::apply(cluster, survey, network)
    })
}

/// The other new masters install while the lead master initialises.
pub fn install_other_masters(run: &Run, survey: &Survey, installer: &Installer) -> Result<()> {
    let others = survey.masters()[1..].iter();
    let new: Vec<&SurveyedHost> = others
        .filter(|master| !master.machine.is_member())
        .collect();
    run.gather(&new, ALL_AT_ONCE, |master| installer.install(master))
        .map(drop)
}

/// The other masters join one at a time. Then each master gets its kubeconfig, and is waited for until it is Ready.
pub fn bring_up_masters(
    cluster: &Cluster,
    survey: &Survey,
    installer: &Installer,
    token: &JoinToken,
) -> Result<()> {
    let run = cluster.run;
    run.in_turn(&survey.masters()[1..], |master| {
        if master.machine.is_member() {
            masters::update(cluster, survey, installer, master)
        } else {
            masters::join(cluster, survey, token, master)
        }
    })?;
    run.each(survey.masters(), ALL_AT_ONCE, |master| {
        let credentials = masters::credentials(cluster, master)?;
        let kubeconfig =
            user_kubeconfig::add(&master.machine.facts, &credentials, &survey.spec.name);
        master.host.run_if(kubeconfig.clone().unwrap_or_default())?;
        node_ready::bring_up(cluster, survey, master)?;
        // A kubeconfig that cannot be merged is the user's to fix, and no reason to leave the cluster unfinished.
        kubeconfig.map(drop)
    })
}

/// Waits for a changed pod network, and then for DNS.
/// Meanwhile it spreads the `bridge` network's routes, saves the cluster's record and judges each node's health.
pub fn wait_for_dns_and_finish(
    cluster: &Cluster,
    survey: &Survey,
    network: Option<&Pending>,
) -> Result<()> {
    let run = cluster.run;
    cluster.stop_if_master_is_down()?;
    // After a host has failed, the pod on its node may never come.
    if let Some(network) = network
        && run.is_going_well()
    {
        run.on_host(survey.lead(), || {
            pod_network::wait_for_rollout(cluster, survey, network)
        })?;
    }
    dns::wait_beside(cluster, survey, || {
        bridge_routes::spread(cluster, survey)?;
        record::save(cluster, survey)?;
        last_check::run(cluster, survey)
    })
}

/// The closing advice of every command that builds a cluster.
pub fn how_to_use(run: &Run) -> Vec<String> {
    let master = run.masters().flag();
    let mut lines = Vec::new();
    if run.config.options.merge_kubeconfig {
        // The merge has named its context.
    } else if master.is_empty() {
        lines.push("to use the cluster: kubectl get nodes".to_owned());
    } else {
        lines.push(format!(
            "to use the cluster from here: k8s-cluster kubeconfig{master} --output FILE"
        ));
    }
    if run.config.settings.cni == Some(Cni::None) {
        lines.push("nodes stay NotReady until you install a pod network".into());
    }
    lines
}

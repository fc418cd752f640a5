//! `up`: the masters and the workers at once. Workers install and pull while the master initialises.

use super::{setup_master, verify};
use crate::addons::named_addons;
use crate::addons::package::{self, Package};
use crate::cli::{Flags, Group, Hooks, values};
use crate::cluster::{Cluster, images, kubeconfig_files};
use crate::config::resolve::{DEFAULT_NAME, Takes};
use crate::config::{Cni, ImageName, NamedAddon};
use crate::failure::{Failure, Result};
use crate::fleet::{self, ALL_AT_ONCE, Gate, Run};
use crate::kube::NodeView;
use crate::node::hooks;
use crate::node::install::Installer;
use crate::node::kubeadm::reconfigure;
use crate::report::{self, Summary};
use crate::setup::{JoinToken, join, node_ready, pod_network, readdress};
use crate::survey::{self, Survey};
use argh::{ArgsInfo, FromArgs};
use serde_json::json;

/// Set up the master and the workers at once, or update them.
#[derive(FromArgs, ArgsInfo)]
#[argh(
    subcommand,
    name = "up",
    example = "{command_name} --master m1 w1 w2 w3\n{command_name} -f lab.yaml --dry-run"
)]
pub struct Args {
    /// the workers (default: K8S_CLUSTER_WORKERS, or the file's)
    #[argh(positional, arg_name = "HOST")]
    hosts: Vec<String>,
    /// move the cluster to its only master's new address
    #[argh(switch)]
    readdress: bool,
    /// add the cluster to $KUBECONFIG or ~/.kube/config, as `kubeconfig --merge` does
    #[argh(switch)]
    merge_kubeconfig: bool,
}

pub const FLAGS: &[Group] = &[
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
    let mut config = flags.resolve(values::workers(&args.hosts)?, Takes::Workers, Hooks::Run)?;
    config.options.readdress = args.readdress;
    config.options.merge_kubeconfig = args.merge_kubeconfig;
    if args.merge_kubeconfig {
        // A file that cannot be merged into is better found before the build than after it.
        let name = config.settings.name.as_deref().unwrap_or(DEFAULT_NAME);
        kubeconfig_files::read(&kubeconfig_files::own_file(name))?;
    }
    Run::scope(config, |run| {
        build_and_verify(run, flags.verify.verify, flags.verify.image.as_ref())
    })
}

/// The whole command, which is also the first part of `all`.
pub fn build_and_verify(
    run: &Run,
    then_verify: bool,
    image: Option<&ImageName>,
) -> Result<Summary> {
    let options = &run.config.options;
    if then_verify && options.no_wait {
        return Err(Failure::usage(
            "--verify needs Ready nodes, and --no-wait does not wait for them",
        )
        .hint("leave one out"));
    }
    let test_image = if then_verify {
        Some(verify::require_image(options, image)?)
    } else {
        None
    };

    build(run)?;
    let mut summary = Summary {
        next: setup_master::how_to_use(run),
        ..Default::default()
    };
    if let Some(image) = test_image
        && run.is_going_well()
        && !options.dry_run
    {
        let verified = run.separately(|| verify::verify(run, &image));
        summary.error = verified.failure().cloned();
        summary.data = json!({"verify": verified.hosts});
    }
    Ok(summary)
}

fn build(run: &Run) -> Result<()> {
    // After a dry run's move the API server is still down, so there is nothing more to look at.
    if run.config.options.readdress && readdress::move_master(run)? && run.config.options.dry_run {
        return Ok(());
    }
    let survey = survey::for_setup(run)?; // probes and checks; changes nothing
    let network = pod_network::fetch_if_needed(run, &survey)?;
    let addons = Package::fetch_all(&survey.spec.cache, &run.config.addons)?;
    let named = named_addons::fetch_all(&survey.spec)?;
    let installer = Installer::start(run, &survey.spec, &survey.nodes)?
        .with_network_images(pod_network::images(&survey, network.as_ref()));
    let token = JoinToken::new(&survey);

    // The gate opens once the API server runs, or the master has failed.
    let gate = Gate::default();
    let set_up_lead = || {
        let cluster = gate.open_with(|| {
            setup_master::start_api_server(run, &survey, &installer, network.as_ref())
        })?;
        setup_master::apply_network(cluster, &survey, network.as_ref())
    };
    let set_up_masters = || {
        let (lead, others) = fleet::side_by_side(set_up_lead, || {
            setup_master::install_other_masters(run, &survey, &installer)
        });
        lead.and(others)?;
        setup_master::bring_up_masters(gate.wait()?, &survey, &installer, &token)
    };
    let set_up_workers = || {
        run.each(survey.workers(), ALL_AT_ONCE, |worker| {
            if reconfigure::kubelet_change(&survey.spec, &worker.machine).is_some() {
                gate.wait()?; // the master stores the configuration that this worker is about to fetch
            }
            run.with_permit(worker, || {
                gate.peek()?; // no install begins once the master has failed
                installer.install(worker)
            })?;
            if !worker.machine.is_member() {
                report::step(&worker.host.label, "wait for the master");
            }
            let cluster = gate.wait()?;
            join::worker(cluster, &survey, &token, worker)?;
            node_ready::bring_up(cluster, &survey, worker)
        })
    };
    let (masters, workers) = fleet::side_by_side(set_up_masters, set_up_workers);
    drop(token);
    masters.and(workers)?;

    let cluster = gate.wait()?;
    readdress::finish(cluster, &survey)?;
    setup_master::wait_for_dns_and_finish(cluster, &survey, network.as_ref())?;
    kubeconfig_files::after_build(cluster, &survey.spec.name)?;
    run.on_master(survey.lead(), || {
        install_addons(cluster, &survey, &named, &addons)?;
        hooks::after_join(run, survey.lead())
    })
}

fn install_addons(
    cluster: &Cluster,
    survey: &Survey,
    named: &[(NamedAddon, Package)],
    own: &[Package],
) -> Result<()> {
    if named.is_empty() && own.is_empty() {
        return Ok(());
    }
    if cluster.run.config.options.no_wait || cluster.run.any_has_failed(&survey.nodes) {
        report::warn(
            None,
            "the add-ons were not installed; run the command again once every node is Ready",
        );
        return Ok(());
    }
    // Their pods may land on nodes that this run does not name.
    let is_named = |node: &NodeView| survey.has_node(&node.name);
    if !named.is_empty() && !cluster.state.nodes.iter().all(is_named) {
        images::spread_common(cluster)?;
    }
    // The user's own may need a volume or an address. With `--cni none`, though, one of them may be the pod network.
    let install_own = || {
        own.iter()
            .try_for_each(|package| package::install(cluster, survey, package).map(drop))
    };
    let own_go_first = survey.spec.cni == Cni::None;
    if own_go_first {
        install_own()?;
    }
    for (addon, package) in named {
        named_addons::install(cluster, survey, *addon, package)?;
    }
    if !own_go_first {
        install_own()?;
    }
    cluster.master.announce("the add-ons are ready");
    Ok(())
}

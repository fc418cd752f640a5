//! The order of work of `up` and `all`. Workers install and pull while the master initialises.

use super::steps::{Setup, how_to_use};
use super::{endpoint, readdress};
use crate::addons::named_addons;
use crate::addons::package::{self, Package};
use crate::cluster::{Cluster, images, kubeconfig_files};
use crate::config::{Cni, ImageName, NamedAddon};
use crate::failure::{Failure, Result};
use crate::fleet::{self, ALL_AT_ONCE, Gate, Run};
use crate::health::verify;
use crate::kube::NodeView;
use crate::node::kubeadm::reconfigure;
use crate::report::{self, Summary};
use crate::survey::{self, Survey};
use serde_json::json;
use std::time::{Duration, Instant};

/// How long a new master has the links, and any processors that the hosts share, to itself while it installs.
/// `kubeadm init` takes longer than this, so a worker that is no slower than the master is still in time.
const HEAD_START: Duration = Duration::from_secs(10);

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
        next: how_to_use(run),
        ..Default::default()
    };
    if let Some(image) = test_image
        && run.is_going_well()
        && !options.dry_run
    {
        let verified = run.separately(|| verify::run(run, &image));
        summary.error = verified.failure().cloned();
        summary.data = json!({"verify": verified.hosts});
    }
    Ok(summary)
}

fn build(run: &Run) -> Result<()> {
    // After a dry run's move the API server is still down, so there is nothing more to look at.
    if run.config.options.readdress && readdress::move_masters(run)? && run.config.options.dry_run {
        return Ok(());
    }
    let survey = endpoint::after(run, survey::for_setup)?;
    let addons = Package::fetch_all(&survey.spec.cache, &run.config.addons)?;
    let named = named_addons::fetch_all(&survey.spec)?;
    let setup = Setup::start(run, &survey)?;

    // The gate opens once the API server runs, or the master has failed.
    let gate = Gate::default();
    let lead_is_installed = Gate::default();
    let head_start_ends = Instant::now() + HEAD_START;
    let set_up_lead = || {
        let cluster = gate.open_with(|| {
            lead_is_installed.open_with(|| setup.install_lead())?;
            setup.init()
        })?;
        setup.copy_kubeconfig(cluster)?;
        setup.apply_network(cluster)
    };
    let set_up_masters = || {
        let (lead, others) = fleet::side_by_side(set_up_lead, || setup.install_other_masters());
        lead.and(others)?;
        let cluster = gate.wait()?;
        setup.join_other_masters(cluster)?;
        setup.wait_for_masters(cluster)
    };
    let set_up_workers = || {
        run.each(survey.workers(), ALL_AT_ONCE, |worker| {
            if reconfigure::kubelet_change(&survey.spec, &worker.machine).is_some() {
                gate.wait()?; // the master stores the configuration that this worker is about to fetch
            }
            lead_is_installed.wait_until(head_start_ends)?;
            run.with_permit(worker, || {
                gate.peek()?; // no install begins once the master has failed
                setup.install(worker)
            })?;
            if !worker.machine.is_member() {
                report::step(&worker.host.label, "wait for the master");
            }
            let cluster = gate.wait()?;
            setup.join_worker(cluster, worker)?;
            setup.wait_until_ready(cluster, worker)
        })
    };
    let (masters, workers) = fleet::side_by_side(set_up_masters, set_up_workers);
    masters?;
    workers?;

    let cluster = gate.wait()?;
    readdress::finish(cluster, &survey)?;
    setup.record_and_test(cluster)?;
    kubeconfig_files::after_build(cluster, &survey.spec.name)?;
    named_addons::mention_unlisted(cluster);
    run.on_master(survey.lead(), || {
        install_addons(cluster, &survey, &named, &addons)
    })?;
    setup.run_last_hook()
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

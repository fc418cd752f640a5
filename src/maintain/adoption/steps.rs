//! The changes of an adoption, and their undoing on a node that fails.

use crate::cluster::Cluster;
use crate::failure::Result;
use crate::fleet::{self, QUICK_WORK, Run};
use crate::node::facts::probe;
use crate::node::install::peers;
use crate::node::{SurveyedHost, adoption};
use crate::process::interrupt;
use crate::report;
use crate::setup::Setup;
use crate::spec::ClusterSpec;
use crate::survey::checks::Purpose;
use crate::survey::{self, Survey};

/// The lead master goes first, since the later steps work through it.
pub fn take_over(run: &Run, survey: &Survey) -> Result<()> {
    let work = |SurveyedHost { host, machine, .. }: &SurveyedHost| {
        if adoption::is_due(machine) {
            host.run(adoption::take_over(&survey.spec, machine))?;
        }
        Ok(())
    };
    run.on_master(survey.lead(), || work(survey.lead()))?;
    run.each(&survey.nodes[1..], run.config.options.parallel, work)?;
    Ok(())
}

/// Does what `up` would, so that it has nothing left to do, and ends with its test.
pub fn set_up_and_test(run: &Run, earlier: &Survey) -> Result<()> {
    let mut nodes = Vec::from_iter(&earlier.nodes);
    nodes.retain(|node| {
        node.machine.is_lead() || (adoption::is_due(&node.machine) && !run.has_failed(node))
    });
    let hosts = Vec::from_iter(nodes.iter().map(|node| node.host.clone()));
    let recorded = Cluster::connect(run)?;
    let spec = ClusterSpec::resolve(
        &run.config,
        run.config.settings.clone(),
        Some(&recorded.state),
    )?;
    let survey = survey::members::of_hosts(&recorded, hosts, Purpose::Adopt, spec)?;

    let setup = Setup::start(run, &survey)?;
    let cluster = setup.init()?;
    setup.copy_kubeconfig(&cluster)?;
    setup.join_other_masters(&cluster)?;
    setup.wait_for_masters(&cluster)?;
    run.each(survey.workers(), run.config.options.parallel, |worker| {
        setup.install(worker)?;
        setup.wait_until_ready(&cluster, worker)
    })?;
    setup.record_and_test(&cluster)
}

pub fn finish(run: &Run, nodes: &[&SurveyedHost]) -> Result<()> {
    run.each(nodes, QUICK_WORK, |node| {
        node.host.run(adoption::finish())?;
        node.host.announce("adopted");
        Ok(())
    })?;
    Ok(())
}

/// After Ctrl-C, and on a host that no longer answers, the adoption stays unfinished instead.
pub fn put_back_the_failed(run: &Run, nodes: &[&SurveyedHost]) {
    if interrupt::check().is_err() {
        return;
    }
    let failed = Vec::from_iter(nodes.iter().filter(|node| run.has_failed(*node)));
    fleet::parallel_map(&failed, QUICK_WORK, |SurveyedHost { host, .. }| {
        let put_back = || {
            host.run_if(peers::remove(&probe::now(host)?))?;
            host.run(adoption::put_back())
        };
        match put_back() {
            Ok(_) => report::note(Some(&host.label), "not adopted; it is as it was before"),
            Err(failure) => {
                let warning = format!(
                    "not put back: {}; run the same command again",
                    failure.message
                );
                report::warn(Some(&host.label), &warning);
            }
        }
        report::host_idle(&host.label);
    });
}

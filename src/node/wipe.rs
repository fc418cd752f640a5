//! Wiping Kubernetes from a host.

use super::facts::{Facts, State};
use super::install::{balancer, containerd, peers};
use super::machine::{Machine, SurveyedHost};
use super::marker::Marker;
use super::{hooks, kubeadm, unfinished, user_kubeconfig};
use crate::config::HookEvent;
use crate::failure::Result;
use crate::fleet::Run;
use crate::remote::{Host, Step, script};

/// What comes before `wipe`, and may need the rest of the cluster: the `before-reset` hook, and unmapping volumes.
/// `place` is the connection to use, which is usually `host` itself.
pub fn prepare(run: &Run, host: &Host, place: &Host, facts: &Facts) -> Result<()> {
    if facts.state == State::Fresh && !facts.has_marker(Marker::NodeName) {
        return Ok(());
    }
    if let Some(before) = hook(run, HookEvent::BeforeReset, host, facts) {
        host.run_on(place, before)?;
    }
    if facts.has_ceph_volumes {
        host.run_on(place, kubeadm::unmap_volumes())
            .map_err(|failure| {
                failure.hint(
                    "if Ceph no longer answers, reboot this host, and run the same command again",
                )
            })?;
    }
    Ok(())
}

pub fn wipe(run: &Run, host: &Host, place: &Host, facts: &Facts) -> Result<()> {
    let after = hook(run, HookEvent::AfterReset, host, facts);
    if is_set_up(facts) {
        host.run_on(place, kubeadm::reset(after.is_some()))?;
    } else if facts.was_prepared {
        host.run_on(place, sweep(facts))?;
    }
    for step in [peers::remove(facts), balancer::remove(facts)]
        .into_iter()
        .flatten()
    {
        host.run_on(place, step)?;
    }
    if let Some(after) = after
        && (is_set_up(facts) || facts.has_marker(Marker::AfterReset))
    {
        host.run_on(place, after)?;
    }
    if let Some(step) = user_kubeconfig::remove(facts)? {
        host.run_on(place, step)?;
    }
    Ok(())
}

/// Once a restore has succeeded, the masters' earlier data may give way to newer copies.
pub fn release_copies_from_before_restore(run: &Run, masters: &[SurveyedHost]) -> Result<()> {
    if run.stop_if_a_host_failed().is_err() {
        return Ok(());
    }
    for master in masters {
        let step = Marker::CopyBeforeRestore.clear("note that the restore has succeeded");
        master.host.run(step.housekeeping())?;
    }
    Ok(())
}

fn is_set_up(facts: &Facts) -> bool {
    facts.state != State::Fresh
        || facts.has_marker(Marker::NodeName)
        || facts.has_marker(Marker::Initialising)
        || unfinished::all(facts).next().is_some()
}

fn hook(run: &Run, event: HookEvent, host: &Host, facts: &Facts) -> Option<Step> {
    let is_named_as_master = run
        .masters()
        .named
        .iter()
        .any(|master| master.same_place(&host.spec));
    let subject = hooks::Variables {
        node: Machine::node_name(&host.spec, facts)
            .map(|name| name.to_string())
            .unwrap_or_default(),
        address: facts
            .pinned_address()
            .map(|address| address.to_string())
            .unwrap_or_default(),
        is_master: facts.state == State::Master || is_named_as_master,
    };
    hooks::step(run, event, &subject)
}

/// For a host that is no node. It counts as a change if the host is known to have something to lose.
fn sweep(facts: &Facts) -> Step {
    let step = Step::changes("delete old keys and passwords", script!("node/wipe/sweep"))
        .using(script!("node/wipe/secrets"));
    if facts.has_cluster_copies || containerd::has_passwords(facts) {
        return step;
    }
    step.housekeeping().within(300)
}

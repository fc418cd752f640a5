//! Deciding, from the checks' findings, whether a run may begin.

use super::checks::Finding;
use crate::failure::{Failure, Kind, Result};
use crate::fleet::Run;
use crate::remote::Host;
use crate::report;
use std::sync::Arc;

/// Shows the warnings, fails each host that has a refusal, and fails the run unless it may go on without those.
/// The run never goes on without one of the first `essential` hosts.
pub fn admit(run: &Run, hosts: &[Arc<Host>], essential: usize, findings: &[Finding]) -> Result<()> {
    let Some(failure) = refuse(run, hosts, findings)? else {
        return Ok(());
    };
    let could_go_on =
        !run.any_has_failed(&hosts[..essential]) && !hosts.iter().all(|host| run.has_failed(host));
    if !could_go_on {
        return Err(hint_at_this_machine(run, &hosts[..essential], failure));
    }
    if run.config.options.keep_going {
        return Ok(());
    }
    Err(failure.hint("fix them, or pass --keep-going to go on without them"))
}

/// The first half of `admit`: shows the findings, and fails the hosts that they refuse.
/// If any host cannot be used, it returns the failure that would end the run.
pub fn refuse(run: &Run, hosts: &[Arc<Host>], findings: &[Finding]) -> Result<Option<Failure>> {
    // One at a time, so that the messages come in the hosts' order.
    run.gather(hosts, 1, |host| judge(host, findings))?;
    let kinds: Vec<Kind> = hosts
        .iter()
        .filter_map(|host| Some(run.failure(host)?.kind))
        .collect();
    let Some(kind) = kinds.iter().max() else {
        return Ok(None);
    };
    let who = if hosts.len() == 1 {
        "the host".into()
    } else {
        format!("{} of {} hosts", kinds.len(), hosts.len())
    };
    Ok(Some(Failure::new(
        *kind,
        format!("{who} cannot be used; nothing was changed"),
    )))
}

/// Someone who forgot to name a master has aimed at their own machine without meaning to.
pub fn hint_at_this_machine(run: &Run, masters: &[Arc<Host>], failure: Failure) -> Failure {
    let is_this_machine = |host: &Arc<Host>| host.spec.address.is_none() && run.has_failed(host);
    if run.masters().named.is_empty() && masters.iter().any(is_this_machine) {
        return failure
            .hint("with no master named, it is this machine; to name another, pass --master HOST");
    }
    failure
}

fn judge(host: &Host, findings: &[Finding]) -> Result<()> {
    let mut refusals = Vec::new();
    for finding in findings.iter().filter(|finding| finding.host == host.label) {
        if finding.refuses {
            refusals.push(finding);
        } else {
            let Finding {
                check,
                message,
                fix,
                ..
            } = finding;
            report::warn(Some(&host.label), &format!("[{check}] {message}; {fix}"));
        }
    }
    if refusals.is_empty() {
        Ok(())
    } else {
        Err(Finding::failure(&refusals))
    }
}

//! Moving the masters of release 421f52f from multicast VRRP to unicast.
//!
//! The two kinds do not hear each other, and each would hold the address. So all masters switch at once, or none does.

use super::peers;
use crate::failure::{Failure, Result};
use crate::fleet::{ALL_AT_ONCE, Run};
use crate::node::install::vip;
use crate::report;
use crate::survey::Survey;

/// Whether this run leaves keepalived on its running masters to `switch`.
pub fn is_due(survey: &Survey) -> bool {
    let mut masters = survey.masters().iter().map(|master| &master.machine);
    masters.any(|master| master.is_member() && vip::uses_multicast(&master.facts))
}

/// A run that lacks some of the masters cannot switch, and so cannot add a master.
pub fn check(survey: &Survey) -> Result<()> {
    if !is_due(survey) || peers::has_all_masters(survey) {
        return Ok(());
    }
    let problem =
        "the masters still announce the VIP by multicast, which can disturb other VRRP routers";
    let fix = "name every master with --master, so that they all switch to unicast; remove a dead one first";
    let mut masters = survey.masters().iter();
    if masters.any(|master| !master.machine.is_member()) {
        return Err(Failure::refused(format!("{problem}; nothing was changed")).hint(fix));
    }
    report::warn(None, &format!("{problem}; {fix}"));
    Ok(())
}

/// Restarts keepalived on all running masters together. Each listens for over 3 s before it takes the address.
pub fn switch(run: &Run, survey: &Survey) -> Result<()> {
    if !is_due(survey) || !peers::has_all_masters(survey) {
        return Ok(());
    }
    let mut members = Vec::from_iter(survey.masters());
    members.retain(|master| master.machine.is_member());
    if !run.any_has_failed(&members) {
        run.each(&members, ALL_AT_ONCE, |master| {
            let step = vip::keep(&survey.spec, &master.machine);
            master.host.run_if(step).map(drop)
        })?;
    }
    Ok(())
}

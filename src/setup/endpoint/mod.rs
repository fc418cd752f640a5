//! Giving a running cluster another endpoint, as when it gets more masters or a VIP, or when its only master moves.
//!
//! The new endpoint is first made to work beside the old one. Only then does the record name it, and from there on any
//! setup command finishes the change. The old one goes once no node uses it.

mod change;
mod due;
mod kube_proxy;

pub use change::change;
pub use due::is_astray;

use crate::failure::Result;
use crate::fleet::Run;
use crate::survey::Survey;

/// Takes a `survey`, and changes the endpoint if that is due. Returns the survey with which the run goes on.
pub fn after(run: &Run, survey: fn(&Run) -> Result<Survey>) -> Result<Survey> {
    let first = survey(run)?;
    if !due::is_due(&first) {
        return Ok(first);
    }
    change(run, &first)?;
    if run.any_has_failed(&first.nodes) && !run.config.options.keep_going {
        run.stop_if_a_host_failed()?;
    }
    if run.config.options.dry_run {
        return Ok(first);
    }
    survey(run)
}

//! Keeping CoreDNS's first pods off a kubelet that has only just started.
//!
//! In its first ten seconds, a kubelet puts off the first probe of each new pod by a random time of up to ten seconds,
//! and no annotation shortens that. The master's kubelet is the oldest, so its node should be the first to be Ready.

use crate::cluster::wait;
use crate::cluster::wait::nodes::NodeWaits;
use crate::failure::{Kind, Result};
use crate::kube::Verdict;
use crate::remote::Results;
use std::time::Duration;

/// Those ten seconds, and the time that a kubelet needs before it starts to count them.
const PROBES_PROMPTLY_AFTER: Duration = Duration::from_millis(10_500);

/// Holds a node back until CoreDNS has been given a node, or until this node's kubelet is old enough to take it.
/// `bridge` is what the step that set up the node's bridge returned.
pub fn hold_young_kubelet(waits: &NodeWaits, bridge: &Results) -> Result<()> {
    let Ok(age) = bridge.text("kubelet-age-ms").parse() else {
        return Ok(());
    };
    let patience = PROBES_PROMPTLY_AFTER.saturating_sub(Duration::from_millis(age));
    if patience.is_zero() {
        return Ok(());
    }
    let waited = wait::poll(patience, Duration::ZERO, || {
        if waits.dns_has_a_node()? {
            return Ok(Verdict::Done(()));
        }
        Ok(Verdict::NotYet("CoreDNS has no node".into()))
    });
    match waited {
        Err(failure) if failure.kind == Kind::TimedOut => Ok(()),
        waited => waited,
    }
}

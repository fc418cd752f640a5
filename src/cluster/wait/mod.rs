//! The one wait loop. It has a deadline, notices Ctrl-C, and ends early when waiting cannot help.

pub mod admission;
pub mod failing_pods;
pub mod nodes;
pub mod unbound_claims;
pub mod workloads;

use crate::failure::{Diagnose, Failure, Result};
use crate::kube::Verdict;
use crate::process::interrupt;
use crate::remote::Host;
use crate::report;
use std::time::{Duration, Instant};

pub struct Wait<'a> {
    /// The host that waits, and the name under which the wait is shown.
    pub host: &'a Host,
    pub step: &'a str,
    pub timeout: Duration,
    /// The rest between two looks.
    pub pause: Duration,
    pub diagnose: Diagnose,
}

impl Wait<'_> {
    /// Waits for something that this run has set going. A dry run has set nothing going, and gets `None` at once.
    pub fn until<T>(&self, look: impl FnMut() -> Result<Verdict<T>>) -> Result<Option<T>> {
        if self.host.is_dry_run() {
            return Ok(None);
        }
        report::step(&self.host.label, self.step);
        poll(self.timeout, self.pause, look)
            .map(Some)
            .map_err(|failure| failure.in_host_step(self.step, self.diagnose))
    }
}

/// Looks until the verdict is in. An error from `look` ends the wait.
pub fn poll<T>(
    timeout: Duration,
    pause: Duration,
    mut look: impl FnMut() -> Result<Verdict<T>>,
) -> Result<T> {
    let started = Instant::now();
    loop {
        let reason = match look()? {
            Verdict::Done(done) => return Ok(done),
            Verdict::Hopeless(failure) => return Err(failure),
            Verdict::NotYet(reason) => reason,
        };
        interrupt::sleep(pause)?;
        if started.elapsed() >= timeout {
            let timeout = humantime::format_duration(timeout);
            return Err(Failure::timed_out(format!(
                "gave up after {timeout}: {reason}"
            )));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::failure::Kind;

    const LONG: Duration = Duration::from_secs(600);

    #[test]
    fn a_wait_ends_when_it_is_done_hopeless_or_out_of_time() {
        let not_yet = || Verdict::<u8>::NotYet("still slow".into());
        let mut verdicts = vec![Verdict::Done(7), not_yet(), not_yet()];
        assert_eq!(
            poll(LONG, Duration::ZERO, || Ok(verdicts.pop().unwrap())).unwrap(),
            7
        );

        let mut verdicts = vec![Verdict::Hopeless(Failure::failed("broken")), not_yet()];
        let hopeless = poll(LONG, Duration::ZERO, || Ok(verdicts.pop().unwrap())).unwrap_err();
        assert_eq!(
            (hopeless.kind, &*hopeless.message),
            (Kind::Failed, "broken")
        );

        let late = poll(Duration::ZERO, Duration::ZERO, || Ok(not_yet())).unwrap_err();
        assert_eq!(
            (late.kind, &*late.message),
            (Kind::TimedOut, "gave up after 0s: still slow")
        );
    }
}

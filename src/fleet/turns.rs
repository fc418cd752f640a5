//! Work that takes a host out of service. After the first failure, no other host begins it.

use crate::failure::{Failure, Result};
use crate::process::Permits;
use std::sync::OnceLock;

pub struct Turns {
    failed_host: OnceLock<String>,
    one_at_a_time: Permits,
}

impl Default for Turns {
    fn default() -> Turns {
        Turns {
            failed_host: OnceLock::new(),
            one_at_a_time: Permits::new(1),
        }
    }
}

impl Turns {
    /// Waits until no other host is at this work.
    pub fn take<T>(&self, host: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let _alone = self.one_at_a_time.take()?;
        self.unless_stopped(host, work)
    }

    pub fn require_no_failure(&self) -> Result<()> {
        match self.failed_host.get() {
            Some(other) => Err(held_back_by(other)),
            None => Ok(()),
        }
    }

    /// Does the work unless a host has failed at it. The caller limits how many hosts work at once.
    pub(super) fn unless_stopped<T>(
        &self,
        host: &str,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        self.require_no_failure()?;
        let result = work();
        if result.is_err() {
            self.failed_host.get_or_init(|| host.to_owned());
        }
        result
    }
}

pub fn held_back_by(host: &str) -> Failure {
    Failure::skipped(format!("left as it is, because {host} did not come back"))
}

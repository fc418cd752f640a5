//! A result that one thread produces and others wait for.

use crate::failure::{Failure, Result};
use crate::process::interrupt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Condvar, Mutex, OnceLock};
use std::time::Instant;

pub struct Gate<T> {
    result: OnceLock<Result<T>>,
    waiters: Mutex<()>,
    opened: Condvar,
    /// Only the thread at its front wakes up to look for Ctrl-C. Thousands may stand behind it.
    queue: Mutex<()>,
}

impl<T> Default for Gate<T> {
    fn default() -> Self {
        Gate {
            result: OnceLock::new(),
            waiters: Mutex::new(()),
            opened: Condvar::new(),
            queue: Mutex::new(()),
        }
    }
}

impl<T> Gate<T> {
    /// Opens the gate with the work's result, unless it is open already.
    /// Even a panic opens it, so that nobody waits for ever.
    pub fn open_with(&self, work: impl FnOnce() -> Result<T>) -> Result<&T> {
        let result = catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| {
            Err(Failure::failed(
                "a bug in k8s-cluster; please report the panic above",
            ))
        });
        let _waiters = self.waiters.lock().unwrap();
        let result = self.result.get_or_init(|| result);
        self.opened.notify_all();
        result.as_ref().map_err(Clone::clone)
    }

    /// The work that opens the gate has deadlines. If no thread is doing any work, the wait fails.
    pub fn wait(&self) -> Result<&T> {
        let _front = self.queue.lock().unwrap();
        loop {
            if let Some(value) = self.wait_until(Instant::now() + interrupt::TICK)? {
                return Ok(value);
            }
        }
    }

    /// `None` if the gate is still shut at the deadline.
    pub fn wait_until(&self, deadline: Instant) -> Result<Option<&T>> {
        let mut waiters = self.waiters.lock().unwrap();
        loop {
            let value = self.peek()?;
            if value.is_some() || Instant::now() >= deadline {
                return Ok(value);
            }
            interrupt::check_while_idle()?;
            waiters = self
                .opened
                .wait_timeout(waiters, interrupt::TICK)
                .unwrap()
                .0;
        }
    }

    /// The result so far, without waiting.
    pub fn peek(&self) -> Result<Option<&T>> {
        match self.result.get() {
            Some(result) => result.as_ref().map(Some).map_err(Clone::clone),
            None => Ok(None),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_opens_the_gate() {
        let gate = Gate::<()>::default();
        assert!(gate.open_with(|| panic!("staged")).is_err());
        assert!(gate.wait().unwrap_err().message.contains("bug"));
    }
}

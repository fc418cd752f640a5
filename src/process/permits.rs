//! A limit on how many threads do something at once.

use super::interrupt;
use crate::failure::Result;
use std::sync::{Condvar, Mutex};

pub struct Permits {
    free: Mutex<usize>,
    returned: Condvar,
    /// Only the thread at its front wakes up to look for Ctrl-C. Thousands may stand behind it.
    queue: Mutex<()>,
}

pub struct Permit<'a>(&'a Permits);

impl Permits {
    pub const fn new(count: usize) -> Permits {
        Permits {
            free: Mutex::new(count),
            returned: Condvar::new(),
            queue: Mutex::new(()),
        }
    }

    /// Waits for a permit. The work that holds the permits has deadlines, which bound this wait too.
    pub fn take(&self) -> Result<Permit<'_>> {
        let _front = self.queue.lock().unwrap();
        let mut free = self.free.lock().unwrap();
        while *free == 0 {
            interrupt::check_while_idle()?;
            free = self.returned.wait_timeout(free, interrupt::TICK).unwrap().0;
        }
        *free -= 1;
        Ok(Permit(self))
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        *self.0.free.lock().unwrap() += 1;
        self.0.returned.notify_one();
    }
}

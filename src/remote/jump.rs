//! Going through a jump host without being locked out of it.
//!
//! Since OpenSSH 9.8, a stock sshd shuts out an address from which many logins fail, and so does fail2ban.
//! One host therefore goes through each jump host first, alone, and the others go by what it found.

use super::ssh::Route;
use crate::config::{HostAddress, pattern};
use crate::failure::{Failure, Result};
use crate::process;
use std::sync::{Mutex, MutexGuard, OnceLock};
use std::time::Duration;

#[derive(Default)]
pub struct JumpHost {
    is_tried: Mutex<bool>,
    refusal: OnceLock<Failure>,
}

impl JumpHost {
    /// Gives the first host a turn of its own. Any other waits until that is dropped, and gets none.
    pub fn first_turn(&self) -> Option<MutexGuard<'_, bool>> {
        let mut is_tried = self.is_tried.lock().unwrap();
        if *is_tried {
            return None;
        }
        *is_tried = true;
        Some(is_tried)
    }

    /// Fails if the jump host has turned another host away.
    pub fn check(&self) -> Result<()> {
        match self.refusal.get() {
            Some(refusal) => Err(refusal.clone()),
            None => Ok(()),
        }
    }

    /// Keeps a host's failure for the others, if it was the jump host's key or login that failed.
    pub fn note(&self, label: &str, failure: &Failure, ssh_output: &str) {
        let key_or_login = pattern!(
            r"Host key verification failed|Permission denied \(|Too many authentication failures"
        );
        // ssh says this when the inner ssh, which logs in to the jump host, has ended.
        let jump_ended = ssh_output.contains("Connection closed by UNKNOWN");
        if jump_ended && key_or_login.is_match(ssh_output) {
            self.refusal.get_or_init(|| Failure {
                message: format!(
                    "not tried, since {label} did not get past the same jump host: {}",
                    failure.message
                ),
                ..failure.clone()
            });
        }
    }
}

/// Connects to the route's jump host once, to store its key. `accept-new` on our command line does not
/// reach the ssh that ProxyJump starts.
pub fn learn_key(route: &Route) -> Result<()> {
    let Ok(jump) = route.get("proxyjump").parse::<HostAddress>() else {
        return Ok(());
    };
    let direct = Route::resolve(&jump, &Default::default(), &Default::default())?;
    process::run("ssh", &direct.ssh_arguments(), Duration::from_secs(30)).map(drop)
}

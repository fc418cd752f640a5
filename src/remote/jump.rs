//! Going through a jump host without being locked out of it.
//!
//! Since OpenSSH 9.8, a stock sshd shuts out an address from which many logins fail, and so does fail2ban.
//! One host therefore goes through each jump host first, alone, and the others go by what it found.

use super::ssh::Route;
use crate::config::{HostAddress, pattern};
use crate::failure::{Failure, Result};
use crate::process;
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

#[derive(Default)]
enum Passage {
    #[default]
    Untried,
    Open,
    Refused(Failure),
}

#[derive(Default)]
pub struct JumpHost(Mutex<Passage>);

/// The first host's turn at a jump host. The others wait until it is dropped.
pub struct FirstTurn<'a>(MutexGuard<'a, Passage>);

impl JumpHost {
    /// Gives the first host its turn. Any other waits for that turn's end, and fails if the jump host refused.
    pub fn approach(&self) -> Result<Option<FirstTurn<'_>>> {
        let mut passage = self.0.lock().unwrap();
        match &*passage {
            Passage::Open => Ok(None),
            Passage::Refused(failure) => Err(failure.clone()),
            Passage::Untried => {
                *passage = Passage::Open;
                Ok(Some(FirstTurn(passage)))
            }
        }
    }
}

impl FirstTurn<'_> {
    /// Hands the failure on to the other hosts, if it was the jump host's key or login that failed.
    pub fn end_with(mut self, failure: &Failure, ssh_output: &str) {
        let key_or_login = pattern!(
            r"Host key verification failed|Permission denied \(|Too many authentication failures"
        );
        // ssh says this when the inner ssh, which logs in to the jump host, has ended.
        let jump_ended = ssh_output.contains("Connection closed by UNKNOWN");
        if jump_ended && key_or_login.is_match(ssh_output) {
            *self.0 = Passage::Refused(failure.clone());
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

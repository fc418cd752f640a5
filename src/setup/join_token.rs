//! The run's one join token: made when the first host needs it, and deleted once the last has joined.

use crate::failure::Result;
use crate::kube::Api;
use crate::kube::token::{LIFETIME, Token};
use crate::node::Facts;
use crate::report;
use crate::survey::Survey;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

/// Dropping it deletes the token too, so no way out of a run leaves one behind.
pub struct JoinToken<'a> {
    api: Api,
    /// The master's clock judges the expiry.
    master: &'a Facts,
    lent: Mutex<Option<Lent>>,
    joins_left: AtomicUsize,
}

/// A token that may exist in the cluster.
struct Lent {
    token: Token,
    /// The master's session that lent it, and that deletes it when it ends.
    session: usize,
    renewed: Option<Instant>,
}

impl JoinToken<'_> {
    pub fn new(survey: &Survey) -> JoinToken<'_> {
        let lead = survey.lead();
        let connection = lead.host.watch_connection();
        let newcomers = survey.nodes.iter().filter(|node| !node.machine.is_member());
        if newcomers.clone().next().is_some() && !lead.host.is_dry_run() {
            // The token and the waits will need this connection. Its handshake is paid while the hosts install.
            let connection = connection.clone();
            std::thread::spawn(move || connection.connect_now());
        }
        JoinToken {
            api: Api::of(connection),
            master: &lead.machine.facts,
            lent: Mutex::default(),
            joins_left: newcomers
                .filter(|node| !node.machine.is_lead())
                .count()
                .into(),
        }
    }

    /// Returns the secret. In a long run the token is extended, so that each host gets most of its lifetime.
    pub fn issue(&self) -> Result<String> {
        let mut slot = self.lent.lock().unwrap();
        let session = self.api.host.session_number()?;
        // A lost session may yet delete its token, so a new session gets another.
        slot.take_if(|lent| lent.session != session);
        let lent = slot.get_or_insert_with(|| Lent {
            token: Token::random(),
            session,
            renewed: None,
        });
        if lent.renewed.is_none_or(|at| at.elapsed() > LIFETIME / 3) {
            lent.token.lend(&self.api, self.master.now() + LIFETIME)?;
            lent.renewed = Some(Instant::now());
        }
        Ok(lent.token.reveal())
    }

    /// A host's join is over, however it ended.
    pub fn count_join(&self) {
        if self.joins_left.fetch_sub(1, Ordering::Relaxed) == 1 {
            // If this fails, it is tried again and reported by `end`.
            let _ = self.delete();
        }
    }

    /// Deletes the token for the last time, and warns if that fails.
    pub fn end(&self) {
        if let Err(failure) = self.delete() {
            let warning = format!(
                "the join token could not be deleted, and expires within 15 minutes: {failure}"
            );
            report::warn(None, &warning);
            self.lent.lock().unwrap().take();
        }
    }

    fn delete(&self) -> Result<()> {
        let mut slot = self.lent.lock().unwrap();
        if let Some(lent) = slot.as_ref() {
            lent.token.revoke(&self.api)?;
            *slot = None;
        }
        Ok(())
    }
}

impl Drop for JoinToken<'_> {
    fn drop(&mut self) {
        self.end();
    }
}

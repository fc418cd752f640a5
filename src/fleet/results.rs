//! How each host has fared in a run, and the rows that the summary makes of it.

use crate::failure::{Failure, Kind};
use crate::remote::Host;
use crate::report::{self, HostOutcome, Outcome};
use indexmap::IndexMap;
use std::collections::HashMap;
use std::sync::Arc;

/// Why a host is in the summary, which decides what its row says when it has not failed.
#[derive(Clone, Copy, PartialEq)]
pub enum Listed {
    /// `changed`, `unchanged` or `planned`; `skipped` if the run stops before its turn.
    ForChange,
    /// `ok`; `skipped` if the run stops before its turn.
    ForVerdict,
    /// `ok`, since it was only asked something.
    AsSource,
}

struct Entry {
    host: Arc<Host>,
    listed: Listed,
    /// Which call of `list` brought it.
    list: usize,
    /// Seconds into the run at which its latest work ended.
    ended: Option<f64>,
    failure: Option<Failure>,
}

#[derive(Default)]
pub struct Outcomes {
    /// By the host's id, in the summary's order.
    entries: IndexMap<usize, Entry>,
    lists: usize,
}

impl Outcomes {
    /// A host that is listed already keeps its place.
    pub fn list(&mut self, hosts: &[Arc<Host>], listed: Listed) {
        self.lists += 1;
        for host in hosts {
            self.entries.entry(host.id).or_insert_with(|| Entry {
                host: host.clone(),
                listed,
                list: self.lists,
                ended: None,
                failure: None,
            });
        }
    }

    pub fn failure(&self, host: &Host) -> Option<&Failure> {
        self.entries.get(&host.id)?.failure.as_ref()
    }

    /// A run may know one node as several hosts, and any of them counts.
    pub fn node_has_failed(&self, name: &str) -> bool {
        self.entries
            .values()
            .any(|entry| entry.failure.is_some() && entry.host.node_name().as_deref() == Some(name))
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn has_failure(&self) -> bool {
        self.entries.values().any(|entry| entry.failure.is_some())
    }

    pub fn has_change(&self) -> bool {
        self.entries.values().any(|entry| entry.host.was_changed())
    }

    pub fn succeed(&mut self, host: &Host, seconds: f64) {
        if let Some(entry) = self.entries.get_mut(&host.id) {
            entry.ended = Some(seconds);
        }
    }

    /// Shows the failure at once. A host's first failure stands, and puts it in the summary if it was not there.
    pub fn fail(&mut self, host: &Arc<Host>, failure: Failure, seconds: f64) {
        self.list(std::slice::from_ref(host), Listed::ForChange);
        let entry = &mut self.entries[&host.id];
        if entry.failure.is_none() {
            report::host_done(&host.label, Err(&failure));
            entry.ended = Some(seconds);
            entry.failure = Some(failure);
        }
    }

    /// Gives this reason to the hosts whose turn never came, and returns them.
    pub fn skip_the_rest(&mut self, reason: &Failure) -> Vec<Arc<Host>> {
        let mut skipped = Vec::new();
        debug_assert_eq!(reason.kind, Kind::Skipped);
        for entry in self.entries.values_mut() {
            if entry.ended.is_none() && entry.listed != Listed::AsSource {
                entry.ended = Some(0.0);
                entry.failure = Some(reason.clone());
                skipped.push(entry.host.clone());
            }
        }
        skipped
    }

    /// A node that a later part of the run reached by another name keeps its one row.
    pub fn rows(&self, seconds: f64) -> Vec<HostOutcome> {
        let mut rows: Vec<HostOutcome> = Vec::new();
        let mut first_of_node: HashMap<String, (usize, usize)> = HashMap::new();
        for entry in self.entries.values() {
            let row = entry.row(seconds);
            if let Some(node) = row.node.clone() {
                let (list, index) = *first_of_node
                    .entry(node)
                    .or_insert((entry.list, rows.len()));
                if list != entry.list {
                    rows[index].absorb(row);
                    continue;
                }
            }
            rows.push(row);
        }
        rows
    }
}

impl Entry {
    fn row(&self, seconds: f64) -> HostOutcome {
        let steps = self.host.changes();
        let outcome = if let Some(failure) = &self.failure {
            Outcome::of_failure(failure)
        } else if self.listed != Listed::ForChange {
            Outcome::Ok
        } else if steps.is_empty() {
            Outcome::Unchanged
        } else if self.host.is_dry_run() {
            Outcome::Planned
        } else {
            Outcome::Changed
        };
        HostOutcome {
            host: self.host.label.clone(),
            node: self.host.node_name(),
            outcome,
            seconds: self.ended.unwrap_or(seconds),
            steps,
            error: self.failure.clone(),
        }
    }
}

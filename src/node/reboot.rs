//! Rebooting a host, and the marker by which a later run takes over.

use super::facts::Facts;
use super::marker::Marker;
use crate::remote::{Step, script};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// What the marker holds, as JSON.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct RebootMarker {
    /// Whether the user had cordoned this node.
    pub was_cordoned: bool,
    /// The boot id that each node of the run had at its start. A node that has another by now has been rebooted.
    pub boot_ids: BTreeMap<String, String>,
}

impl RebootMarker {
    pub fn of(facts: &Facts) -> Option<RebootMarker> {
        serde_json::from_str(facts.marker(Marker::Rebooting)?).ok()
    }

    pub fn step(&self) -> Step {
        let text = serde_json::to_string(self).expect("plain data");
        Marker::Rebooting.set("note that reboot has begun", &text)
    }
}

pub fn step() -> Step {
    Step::changes("reboot", script!("maintain/reboot"))
}

pub fn end() -> Step {
    Marker::Rebooting
        .clear("note that reboot has ended")
        .housekeeping()
}

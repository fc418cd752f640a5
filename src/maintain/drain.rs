//! Moving a node's pods elsewhere.

use crate::failure::Result;
use crate::kube::Api;
use crate::remote::{Host, Step};
use std::time::Duration;

pub struct Drain<'a> {
    pub node: &'a str,
    /// Whether the user had cordoned it. If not, a drain that fails uncordons it.
    pub was_cordoned: bool,
    pub limit: Duration,
    /// More flags for kubectl.
    pub flags: &'a [&'a str],
}

impl Drain<'_> {
    /// `host` is the node's own, and `master` runs kubectl.
    pub fn run(&self, master: &Host, host: &Host) -> Result<()> {
        self.run_or_undo(master, host, || {})
    }

    /// As `run`. If the drain fails, `undo` is called once the cordon is as it was before.
    pub fn run_or_undo(&self, master: &Host, host: &Host, undo: impl FnOnce()) -> Result<()> {
        let seconds = self.limit.as_secs().max(1);
        let limit = format!("--timeout={seconds}s");
        let mut arguments = vec![
            "drain",
            self.node,
            "--ignore-daemonsets",
            "--delete-emptydir-data",
            &limit,
        ];
        arguments.extend(self.flags);
        let step = Api::change_step("drain", &arguments, "")
            .text("ATTEMPTS", 1)
            .text("KUBECTL_SECONDS", seconds + 15)
            .within(seconds + 30);
        // It may be waiting for another node to be uncordoned, so it must not hold the master.
        let Err(failure) = host.run_on(&master.new_connection(), step.without_lock()) else {
            return Ok(());
        };
        if !self.was_cordoned {
            master.run(uncordon(self.node).housekeeping())?;
        }
        if failure.is_interruption() {
            return Err(failure);
        }
        undo();
        if failure
            .evidence
            .iter()
            .any(|line| line.contains("declare no controller"))
        {
            return Err(failure.hint(
                "the pods named above have no controller to start them again: delete them, or pass --no-drain",
            ));
        }
        Err(failure.hint(
            "make room on other nodes for the pods named above, or relax their disruption budget",
        ))
    }
}

pub fn uncordon(node: &str) -> Step {
    Api::change_step("uncordon", &["uncordon", node], "")
}

//! Moving a node's pods elsewhere.

use super::budgets;
use crate::failure::{Failure, Result};
use crate::health::test_objects::LABEL;
use crate::kube::{Api, array, text};
use crate::remote::{Host, Step};
use crate::report;
use serde_json::Value;
use std::time::Duration;

/// How `upgrade` and `reboot` drain each node.
#[derive(Clone, Copy)]
pub struct DrainOptions {
    pub limit: Duration,
    pub deletes_bare_pods: bool,
}

impl DrainOptions {
    pub fn kubectl_flags(self) -> &'static [&'static str] {
        if self.deletes_bare_pods {
            &["--force"]
        } else {
            &[]
        }
    }

    /// Finds the pods at which these nodes' drains would stop. It refuses them, or warns that they will be deleted.
    pub fn check<'a>(self, api: &Api, nodes: impl IntoIterator<Item = &'a str>) -> Result<()> {
        let nodes = Vec::from_iter(nodes);
        budgets::refuse_those_that_allow_nothing(api, &nodes)?;
        if self.deletes_bare_pods {
            return warn_of_bare_pods(api, nodes);
        }
        let mut found = Vec::new();
        for node in nodes {
            found.extend(
                bare_pods(api, node)?
                    .iter()
                    .map(|pod| format!("{pod} on {node}")),
            );
        }
        if found.is_empty() {
            return Ok(());
        }
        let message = "a drain would stop at pods that have no controller; nothing was changed";
        Err(Failure::refused(message)
            .evidence(found)
            .hint(BARE_PODS_FIX))
    }
}

const BARE_PODS_FIX: &str = "nothing would start these pods again: delete them, pass --delete-bare-pods, or leave all pods in place with --no-drain";

/// Names the pods that a drain with `--force` deletes for good.
pub fn warn_of_bare_pods<'a>(api: &Api, nodes: impl IntoIterator<Item = &'a str>) -> Result<()> {
    for node in nodes {
        let pods = bare_pods(api, node)?.join(" ");
        if !pods.is_empty() {
            let warning =
                format!("these pods have no controller, and will be deleted for good: {pods}");
            report::warn(Some(node), &warning);
        }
    }
    Ok(())
}

/// A node's pods that no controller would start again, each as `namespace/name`. Those that have ended or are
/// being deleted do not count. A static pod's controller is its Node.
fn bare_pods(api: &Api, node: &str) -> Result<Vec<String>> {
    let on_node = format!("--field-selector=spec.nodeName={node}");
    let pods = api.get(&["pods", "--all-namespaces", &on_node])?;
    let is_bare = |pod: &&Value| {
        let mut owners = array(&pod["metadata"]["ownerReferences"]);
        !owners.any(|owner| owner["controller"] == true)
            && pod["metadata"]["deletionTimestamp"].is_null()
            && pod["metadata"]["labels"][LABEL].is_null()
            && !matches!(
                pod["status"]["phase"].as_str(),
                Some("Succeeded" | "Failed")
            )
    };
    let name = |pod: &Value| {
        let metadata = &pod["metadata"];
        format!(
            "{}/{}",
            text(&metadata["namespace"]),
            text(&metadata["name"])
        )
    };
    Ok(array(&pods["items"]).filter(is_bare).map(name).collect())
}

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
        // A run that lost its master may have left test pods, which have no controller.
        let no_test_pods = format!("--pod-selector=!{LABEL}");
        let mut arguments = vec![
            "drain",
            self.node,
            "--ignore-daemonsets",
            "--delete-emptydir-data",
            &no_test_pods,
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
            return Err(failure.hint(BARE_PODS_FIX));
        }
        Err(failure.hint(
            "make room on other nodes for the pods named above, or relax their disruption budget",
        ))
    }
}

pub fn uncordon(node: &str) -> Step {
    Api::change_step("uncordon", &["uncordon", node], "")
}

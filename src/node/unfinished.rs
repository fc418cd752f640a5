//! Operations that a host is in the middle of. Each leaves a marker from its first change until its last.
//!
//! Every command meets them in one of two places, and is refused there unless it says that it may go on:
//! `checks/unfinished.rs` for the hosts that it surveys, and `Master::at` for the master that it works through.

use super::facts::Facts;
use super::marker::{Marker, Operation};
use crate::config::NodeName;
use crate::kube::ClusterId;
use crate::remote::Step;

pub struct Unfinished<'a> {
    pub operation: Operation,
    /// The node that the host was, or is to be.
    pub node: Option<NodeName>,
    /// The CA certificate of the cluster that it is about. A wipe erases the host's own copy.
    pub ca: &'a str,
}

/// The step that records an operation's start.
pub fn begin(operation: Operation, node: &str, ca: &str) -> Step {
    let step_name = format!("note that {} has begun", operation.command());
    let marker = Marker::Unfinished(operation);
    marker.set(&step_name, &format!("{node}\n{ca}"))
}

pub fn end(operation: Operation) -> Step {
    let step_name = format!("note that {} has ended", operation.command());
    let marker = Marker::Unfinished(operation);
    marker.clear(&step_name).housekeeping()
}

pub fn find(facts: &Facts, operation: Operation) -> Option<Unfinished<'_>> {
    let text = facts.marker(Marker::Unfinished(operation))?;
    let (node, ca) = text.split_once('\n').unwrap_or_default();
    Some(Unfinished {
        operation,
        node: node.parse().ok(),
        ca,
    })
}

pub fn all(facts: &Facts) -> impl Iterator<Item = Unfinished<'_>> {
    let operations = Operation::ALL.into_iter();
    operations.filter_map(|operation| find(facts, operation))
}

impl Unfinished<'_> {
    pub fn is_about(&self, cluster: &ClusterId) -> bool {
        ClusterId::of(self.ca).is_same(cluster)
    }

    pub fn message(&self) -> String {
        format!("its {} was not finished", self.operation.command())
    }

    /// The command that finishes it. `host` is the host as the user names it.
    pub fn fix(&self, host: &str) -> String {
        match self.operation {
            Operation::Restore => format!(
                "run the same `k8s-cluster restore` again; or, to discard this host's data, run: k8s-cluster reset {host}"
            ),
            Operation::RemoveNode => {
                format!(
                    "run `k8s-cluster remove-node {host}` again, and name one of the remaining masters with --master"
                )
            }
            Operation::Reset => format!("run: k8s-cluster reset {host}"),
            Operation::RenewCerts => "run `k8s-cluster renew-certs` again".into(),
        }
    }
}

pub const UPGRADE_MESSAGE: &str = "its upgrade was not finished";
pub const UPGRADE_FIX: &str = "run the same `k8s-cluster upgrade` again";
pub const REBOOT_MESSAGE: &str = "its reboot was not finished";
pub const REBOOT_FIX: &str = "run the same `k8s-cluster reboot` again";

/// For `status`: each unfinished operation of a node, with its fix.
pub fn describe(facts: &Facts, host: &str) -> Vec<(String, String)> {
    let mut found = describe_all_but_reboot(facts, host);
    if facts.has_marker(Marker::Rebooting) {
        found.push((REBOOT_MESSAGE.into(), REBOOT_FIX.into()));
    }
    found
}

/// For `reboot`, which finishes its own work.
pub fn describe_all_but_reboot(facts: &Facts, host: &str) -> Vec<(String, String)> {
    let mut found = Vec::from_iter(all(facts).map(|one| (one.message(), one.fix(host))));
    if facts.has_marker(Marker::Upgrading) {
        found.push((UPGRADE_MESSAGE.into(), UPGRADE_FIX.into()));
    }
    if found.is_empty() && facts.has_marker(Marker::Resetting) {
        found.push((
            "its wipe was not finished".into(),
            format!("run: k8s-cluster reset {host}"),
        ));
    }
    found
}

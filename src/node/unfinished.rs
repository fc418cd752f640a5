//! Operations that a host is in the middle of. Each leaves a marker from its first change until its last.

use super::facts::Facts;
use super::marker::{Marker, Operation};
use crate::config::NodeName;
use crate::failure::{Failure, Result};
use crate::kube::ClusterId;
use crate::remote::{Host, Step};

pub struct Unfinished<'a> {
    pub operation: Operation,
    /// The node that the host was, or is to be. The operations that leave it a node throughout do not say.
    pub node: Option<NodeName>,
    /// The CA certificate of the cluster that it is about. A wipe erases the host's own copy.
    pub ca: &'a str,
}

/// The step that records the start of an operation which is about this node of this cluster.
pub fn begin(operation: Operation, node: &str, ca: &str) -> Step {
    begin_with(operation, &format!("{node}\n{ca}"))
}

/// The same, for an operation that has notes of its own for the run that finishes it.
pub fn begin_with(operation: Operation, notes: &str) -> Step {
    let step_name = format!("note that {} has begun", operation.command());
    let marker = Marker::Unfinished(operation);
    marker.set(&step_name, notes)
}

pub fn end(operation: Operation) -> Step {
    let step_name = format!("note that {} has ended", operation.command());
    let marker = Marker::Unfinished(operation);
    marker.clear(&step_name).housekeeping()
}

pub fn find(facts: &Facts, operation: Operation) -> Option<Unfinished<'_>> {
    let text = facts.marker(Marker::Unfinished(operation))?;
    let (node, ca) = match operation {
        Operation::Upgrade | Operation::Reboot | Operation::Readdress | Operation::Adopt => {
            ("", "")
        }
        _ => text.split_once('\n').unwrap_or_default(),
    };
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
            Operation::Upgrade | Operation::Reboot | Operation::Readdress | Operation::Adopt => {
                format!(
                    "run the same `k8s-cluster {}` again",
                    self.operation.command()
                )
            }
        }
    }
}

/// Each unfinished operation of a node, with its fix. `host` is the host as the user names it.
/// `own` is the operation that the caller goes on to finish.
pub fn describe(facts: &Facts, host: &str, own: Option<Operation>) -> Vec<(String, String)> {
    let others = all(facts).filter(|found| Some(found.operation) != own);
    let mut found = Vec::from_iter(others.map(|one| (one.message(), one.fix(host))));
    if found.is_empty() && facts.has_marker(Marker::Resetting) {
        found.push((
            "its wipe was not finished".into(),
            format!("run: k8s-cluster reset {host}"),
        ));
    }
    found
}

/// Refuses a host that is in the middle of any operation but the caller's `own`.
pub fn require_none(host: &Host, facts: &Facts, own: Option<Operation>) -> Result<()> {
    match describe(facts, &host.spec.as_argument(), own)
        .into_iter()
        .next()
    {
        Some((message, fix)) => {
            Err(Failure::refused(format!("{}: {message}", host.label)).hint(fix))
        }
        None => Ok(()),
    }
}

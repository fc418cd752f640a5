//! What the checks judge.

use crate::artifacts::backup::Manifest;
use crate::config::{JoinString, Settings};
use crate::kube::ClusterState;
use crate::node::Machine;
use crate::spec::ClusterSpec;

/// What a command wants its hosts for.
#[derive(Clone, Copy)]
pub enum Purpose<'a> {
    /// To create the cluster or bring it up to date, masters included.
    SetUp,
    /// To add workers or add-ons. The master is left as it is.
    UseMaster,
    /// To add workers with no access to the master.
    Join(&'a JoinString),
    Restore(&'a Manifest),
    Upgrade,
    /// To take over members that another tool set up.
    Adopt,
    /// Only to say what they are, which nothing stands in the way of.
    Describe,
}

impl<'a> Purpose<'a> {
    pub fn join_string(self) -> Option<&'a JoinString> {
        match self {
            Purpose::Join(join_string) => Some(join_string),
            _ => None,
        }
    }

    pub fn sets_up_masters(self) -> bool {
        matches!(self, Purpose::SetUp | Purpose::Restore(_) | Purpose::Adopt)
    }
}

pub struct Scope<'a> {
    pub purpose: Purpose<'a>,
    pub spec: &'a ClusterSpec,
    /// What this run was told, without the cluster's record.
    pub asked: &'a Settings,
    pub cluster: Option<&'a ClusterState>,
    /// The lead master comes first, if it could be probed.
    pub machines: &'a [&'a Machine],
    pub force: bool,
}

impl Scope<'_> {
    /// The words that aim a suggested command at the same cluster, with a space before them.
    pub(super) fn master_flag(&self) -> String {
        let address = self
            .master()
            .and_then(|master| master.spec.address.as_ref());
        address
            .map(|address| format!(" --master {address}"))
            .unwrap_or_default()
    }

    pub(super) fn how_to_adopt(&self) -> String {
        format!(
            "take it over with `k8s-cluster adopt{}`",
            self.master_flag()
        )
    }

    pub(super) fn master(&self) -> Option<&Machine> {
        self.machines
            .first()
            .copied()
            .filter(|machine| machine.is_lead())
    }
}

//! The files in /var/lib/k8s-cluster by which one run tells the next what is unfinished.
//!
//! These are the markers that the program reads. docs/architecture.md lists them all,
//! with those that only the scripts read. Their names and contents are a released format.

use crate::remote::{Service, Step, script};

/// A command whose work on a host spans several steps. `unfinished.rs` says what each means for the others.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operation {
    Restore,
    RemoveNode,
    Reset,
    RenewCerts,
    Upgrade,
    Reboot,
    Readdress,
    Adopt,
}

impl Operation {
    pub const ALL: [Operation; 8] = [
        Operation::Restore,
        Operation::RemoveNode,
        Operation::Reset,
        Operation::RenewCerts,
        Operation::Upgrade,
        Operation::Reboot,
        Operation::Readdress,
        Operation::Adopt,
    ];

    pub fn command(self) -> &'static str {
        match self {
            Operation::Restore => "restore",
            Operation::RemoveNode => "remove-node",
            Operation::Reset => "reset",
            Operation::RenewCerts => "renew-certs",
            Operation::Upgrade => "upgrade",
            Operation::Reboot => "reboot",
            Operation::Readdress => "up --readdress",
            Operation::Adopt => "adopt",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Marker {
    /// The operation has begun, and has not ended.
    Unfinished(Operation),
    /// The host began to join a cluster.
    Joining,
    /// The host's wipe has begun.
    Resetting,
    /// This tool made the host a node, or adopted it, under the name that the file holds.
    NodeName,
    /// The host keeps its owner's containerd settings and units. The file holds the owner's flags of the kubelet.
    Adopted,
    /// The host began to become a master.
    Initialising,
    /// The host was wiped, and its Node may still exist. The file holds its name and its cluster's CA.
    FormerNode,
    /// The login user's kubeconfig has this tool's entry, under the name that the file holds.
    KubeconfigEntry,
    /// The `after-join` hook has yet to succeed.
    AfterJoin,
    /// The `after-reset` hook has yet to succeed.
    AfterReset,
    /// The node's address has changed since its network's pods started.
    NewAddress,
    /// The logins and join tokens that the cluster had when an unfinished restore began.
    Access,
    /// The master's hand edits when an unfinished restore began.
    EditsBeforeRestore,
    /// The copy that the file names has the data from before a restore that has yet to succeed, and must not be deleted.
    CopyBeforeRestore,
    /// A folder with the hand edits that an upgrade is to keep.
    UpgradePatches,
    /// The service's files have changed since it last started.
    Restart(Service),
    /// The same for kube-proxy, or for a component of the control plane and a file of the user's that it reads.
    RestartComponent(&'static str),
}

impl Marker {
    /// The markers whose contents the probe reads.
    pub fn with_contents() -> impl Iterator<Item = Marker> {
        let others = [
            Marker::NewAddress,
            Marker::NodeName,
            Marker::Adopted,
            Marker::FormerNode,
            Marker::KubeconfigEntry,
            Marker::Access,
            Marker::EditsBeforeRestore,
        ];
        Operation::ALL
            .map(Marker::Unfinished)
            .into_iter()
            .chain(others)
    }

    pub fn file_name(self) -> String {
        match self {
            Marker::Unfinished(Operation::Upgrade) => "upgrading".into(),
            Marker::Unfinished(Operation::Reboot) => "rebooting".into(),
            Marker::Unfinished(Operation::Readdress) => "readdressing".into(),
            Marker::Unfinished(operation) => format!("unfinished-{}", operation.command()),
            Marker::Joining => "joining".into(),
            Marker::Resetting => "resetting".into(),
            Marker::NodeName => "node-name".into(),
            Marker::Adopted => "adopted".into(),
            Marker::Initialising => "initialising".into(),
            Marker::FormerNode => "former-node".into(),
            Marker::KubeconfigEntry => "kubeconfig-entry".into(),
            Marker::AfterJoin => "after-join".into(),
            Marker::AfterReset => "after-reset".into(),
            Marker::NewAddress => "new-address".into(),
            Marker::Access => "access-before-restore".into(),
            Marker::EditsBeforeRestore => "edits-before-restore".into(),
            Marker::CopyBeforeRestore => "copy-before-restore".into(),
            Marker::UpgradePatches => "upgrade-patches".into(),
            Marker::Restart(service) => format!("restart-{}", service.name()),
            Marker::RestartComponent(name) => format!("restart-{name}"),
        }
    }

    /// The step that writes it, which no summary lists.
    pub fn set(self, step_name: &str, text: &str) -> Step {
        let step = Step::changes(step_name, script!("session/set-marker"));
        step.text("MARKER", self.file_name())
            .text("TEXT", text)
            .housekeeping()
    }

    /// The step that removes it.
    pub fn clear(self, step_name: &str) -> Step {
        Step::changes(step_name, script!("session/clear-marker")).text("MARKER", self.file_name())
    }

    pub fn path(self) -> String {
        format!("/var/lib/k8s-cluster/{}", self.file_name())
    }
}

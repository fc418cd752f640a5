//! The step that writes the files of containerd and the kubelet, and restarts them.

use super::programs;
use crate::node::facts::kubelet_flags;
use crate::node::kubeadm::{patches, reconfigure};
use crate::node::{Machine, Marker};
use crate::remote::{FileChange, Service, Step, script};
use crate::spec::ClusterSpec;

/// `None` if no file differs, and both services are as they should be.
/// `has_new_upload` says that one of them reads a file of the user's that has just changed.
pub fn configure(
    spec: &ClusterSpec,
    machine: &Machine,
    mut files: Vec<FileChange>,
    has_new_upload: bool,
) -> Option<Step> {
    let facts = &machine.facts;
    let new_config = reconfigure::kubelet_change(spec, machine);
    files.extend(new_config.clone());
    // Only a restarted kubelet makes a deleted Node again.
    let has_lost_its_node = machine.is_member() && machine.node.is_none();
    // It comes first, so that it is there whenever the new address is.
    if let Some(old) = machine.former_address() {
        files.insert(
            0,
            FileChange::create(&Marker::NewAddress.path(), &old.to_string(), None),
        );
    }
    let mut missing_flags = kubelet_flags::not_in_force(facts, &machine.wanted);
    missing_flags.retain(|flag| kubelet_flags::defeated_by(facts, flag).is_none());
    // With a --node-ip that the host has lost, the kubelet goes on reporting that address.
    let is_misregistered = machine
        .registered()
        .and_then(|node| node.address)
        .is_some_and(|address| !facts.answers_at(address));
    let needs_restart =
        has_lost_its_node || is_misregistered || (machine.is_member() && !missing_flags.is_empty());
    let is_settled = |service: Service, must_run: bool| {
        let unit = facts.unit(service);
        unit.is_enabled
            && !facts.has_marker(Marker::Restart(service))
            && (unit.is_running || !must_run)
    };
    if files.is_empty()
        && !needs_restart
        && !has_new_upload
        && is_settled(Service::Containerd, true)
        && is_settled(Service::Kubelet, machine.is_member())
        && programs::missing_releases(spec, machine).is_empty()
    {
        return None;
    }
    let mut kept = Vec::new();
    if new_config.is_some() && spec.running_kubelet_config.is_some() {
        let mut edits = patches::kubelet_edits(spec, facts);
        edits.give_way_to(
            spec.asked_kubeadm
                .get("KubeletConfiguration", "")
                .unwrap_or_default(),
        );
        kept = patches::of_kubelet(&edits);
    }
    let step = Step::changes(
        "configure containerd and the kubelet",
        script!("node/install/services"),
    )
    .flag("NEW_KUBELET_CONFIG", new_config.is_some())
    .list("PATCHES", kept)
    .flag("RESTART_KUBELET", needs_restart)
    .flag("MEMBER", machine.is_member());
    Some(step.files(files).involving_services())
}

/// One word of a unit file, whatever it holds.
pub fn unit_word(text: &str) -> String {
    format!(
        "\"{}\"",
        text.replace('\\', "\\\\")
            .replace('"', "\\\"")
            .replace('\n', "\\n")
            .replace('%', "%%")
    )
}

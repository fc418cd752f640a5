//! The steps that make another tool's node one of this tool's, and that put it back.
//!
//! Nothing is restarted. A kubelet that restarts takes ready pods out of their Services until it has probed them, and
//! may refuse pods that it had admitted. The programs are copies of those that run, so the next start is like the last.

use super::facts::kubelet_flags;
use super::install::{containerd, kubelet};
use super::kubeadm::reconfigure;
use super::{Machine, Marker, Operation, paths};
use crate::artifacts::Component;
use crate::config::Version;
use crate::remote::{FileChange, Step, script};
use crate::spec::ClusterSpec;

/// The programs that a node cannot do without. crictl is copied too, if the host has it.
pub const PROGRAMS: [Component; 5] = [
    Component::Containerd,
    Component::Runc,
    Component::Kubeadm,
    Component::Kubelet,
    Component::Kubectl,
];

/// It sorts before this tool's drop-in, which replaces only its command.
const OWNERS_DROP_IN: &str = "/etc/systemd/system/kubelet.service.d/09-before-adoption.conf";

/// The files that the later steps of an adoption may write.
const LATER_FILES: [&str; 4] = [
    paths::MODULES,
    paths::SYSCTLS,
    paths::NETWORK_MANAGER,
    paths::CRICTL,
];

pub fn is_due(machine: &Machine) -> bool {
    machine.is_managed_elsewhere() || machine.facts.is_in_the_middle_of(Operation::Adopt)
}

/// Each program that the host has, with its version.
pub fn programs(machine: &Machine) -> Vec<(Component, Version)> {
    let with_version = |component| Some((component, machine.facts.program(component)?.version?));
    let all = PROGRAMS.into_iter().chain([Component::Crictl]);
    all.filter_map(with_version).collect()
}

pub fn take_over(spec: &ClusterSpec, machine: &Machine) -> Step {
    let facts = &machine.facts;
    let programs = programs(machine);
    let flags = serde_json::json!(kubelet_flags::of_owner(facts)).to_string();

    // The units are those that `up` will want once this step has run.
    let mut adopted = machine.clone();
    let found = &mut adopted.facts.found.0;
    *found.entry("flags".into()).or_default() += &format!(" {}", Marker::Adopted.file_name());
    found.insert(format!("file:{}", Marker::Adopted.path()), flags.clone());
    for (component, version) in &programs {
        found.insert(
            format!("installed:{}", component.name()),
            version.to_string(),
        );
    }

    let mut files = Vec::new();
    if let Some(owners) = facts.file(paths::KUBELET_DROP_IN)
        && !owners.starts_with(paths::HEADER)
    {
        // It may hold a proxy's password.
        let copy = FileChange::create(OWNERS_DROP_IN, owners, None);
        files.push(FileChange {
            mode: "600",
            ..copy
        });
    }
    files.extend(kubelet::files(spec, &adopted));
    files.extend(containerd::program_drop_in(facts));
    files.extend(reconfigure::first_files(spec, machine));
    for file in &mut files {
        file.service = None;
    }
    Step::changes(
        "take over its programs and units",
        script!("node/adoption/take-over"),
    )
    .text("NODE_NAME", &machine.name)
    .text("KUBELET_FLAGS", flags)
    .list(
        "COMPONENTS",
        programs.iter().map(|(component, _)| component.name()),
    )
    .list("VERSIONS", programs.iter().map(|(_, version)| version))
    .list("LATER_FILES", LATER_FILES)
    .files(files)
}

/// Undoes `take_over`, whether or not that came to its end.
pub fn put_back() -> Step {
    Step::changes("put it back as it was", script!("node/adoption/put-back"))
}

pub fn finish() -> Step {
    Step::changes("note that adopt has ended", script!("node/adoption/finish")).housekeeping()
}

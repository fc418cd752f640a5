//! What an upgrade refuses: a version out of reach, and nodes that are unfit for it.

use super::finding::Findings;
use super::scope::Scope;
use crate::artifacts::Component;
use crate::config::{Check, Version};
use crate::failure::{Failure, Result};
use crate::kube::{ClusterState, NodeView};
use crate::node::Operation;
use crate::node::install::programs;

pub fn refuse_downgrade(cluster: &ClusterState, target: &Version) -> Result<()> {
    let kubelets = cluster.nodes.iter().filter_map(NodeView::kubelet);
    let newest = kubelets.fold(cluster.version.clone(), Version::max);
    if *target >= newest {
        return Ok(());
    }
    let message = format!(
        "{target} is older than the cluster's {newest}, and Kubernetes cannot be downgraded; nothing was changed"
    );
    Err(Failure::refused(message)
        .hint("restore a backup from before the upgrade, or reset the hosts and build again"))
}

pub fn node(scope: &Scope, findings: &mut Findings) {
    let spec = scope.spec;
    let machine = findings.machine;
    let node = machine
        .node
        .as_ref()
        .expect("it was reached by its Node's name");
    if !node.ready && !machine.facts.is_in_the_middle_of(Operation::Upgrade) {
        findings.refuse(
            Check::Health,
            format!("it is not Ready: {}", node.why_not_ready()),
            "fix it, or take it out with remove-node",
        );
    }
    // kubeadm would point kube-proxy at a balancer that some node lacks.
    if machine.is_lead()
        && scope
            .cluster
            .and_then(ClusterState::endpoint_change)
            .is_some()
    {
        findings.refuse(
            Check::Unfinished,
            "some nodes still use the cluster's former endpoint",
            format!("run: k8s-cluster up{}", scope.master_flag()),
        );
    }
    if machine.is_managed_elsewhere() && node.kubelet().as_ref() != Some(&spec.version) {
        findings.refuse(
            Check::Packages,
            "another tool or the distribution's packages set it up",
            format!("first {}", scope.how_to_adopt()),
        );
    }
    // /opt/cni/bin is shared with the pod network, which brings copies of its own.
    for release in programs::missing_releases(spec, machine)
        .iter()
        .filter(|release| release.component != Component::CniPlugins)
    {
        let path = machine
            .facts
            .program(release.component)
            .and_then(|program| program.foreign_path);
        if let Some(path) = path.filter(|path| !path.starts_with("/usr/local/")) {
            let fix = format!(
                "upgrade that package to {} first, or remove it",
                release.version
            );
            findings.refuse(
                Check::Packages,
                format!(
                    "{path} belongs to a package of the distribution, and the upgrade would hide it"
                ),
                &fix,
            );
        }
    }
    if spec.version.at_least(1, 35) && !machine.facts.has_cgroup_v2 && !spec.allows_cgroup_v1() {
        let fix = "boot it with systemd.unified_cgroup_hierarchy=1, or give `up` a --kubeadm-config whose KubeletConfiguration has failCgroupV1: false";
        findings.refuse(
            Check::Platform,
            format!(
                "it uses cgroup v1, which Kubernetes {} refuses",
                spec.version
            ),
            fix,
        );
    }
}

//! What an upgrade refuses: a version out of reach, and nodes that are unfit for it.

use super::finding::Findings;
use crate::artifacts::Component;
use crate::config::{Check, Version};
use crate::failure::{Failure, Result};
use crate::kube::{ClusterState, NodeView};
use crate::node::Operation;
use crate::node::install::programs;
use crate::spec::ClusterSpec;

pub fn path(cluster: &ClusterState, target: &Version) -> Result<()> {
    let versions = || {
        cluster
            .nodes
            .iter()
            .filter_map(NodeView::kubelet)
            .chain([cluster.version.clone()])
    };
    let oldest = versions().min().expect("there is one");
    let newest = versions().max().expect("there is one");
    let from = cluster.version.0.minor;
    let to = target.0.minor;
    let (message, fix) = if *target < newest {
        (
            format!(
                "{target} is older than the cluster's {newest}, and Kubernetes cannot be downgraded"
            ),
            "restore a backup from before the upgrade, or reset the hosts and build again"
                .to_owned(),
        )
    } else if to > from && oldest.0.minor < from {
        (
            format!("some nodes are still at {oldest}"),
            format!(
                "finish that first: k8s-cluster upgrade --to {}",
                cluster.version
            ),
        )
    } else if to > from + 1 {
        let stages: Vec<String> = (from + 1..=to)
            .map(|minor| format!("--to 1.{minor}"))
            .collect();
        (
            format!("{} to {target} would skip a minor version", cluster.version),
            format!("upgrade {}", stages.join(", then ")),
        )
    } else {
        return Ok(());
    };
    Err(Failure::refused(format!("{message}; nothing was changed")).hint(fix))
}

pub fn node(spec: &ClusterSpec, findings: &mut Findings) {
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
    let theirs = "upgrade it with the tool that installed it, or replace it: remove-node, then set it up again";
    if machine.is_managed_elsewhere() && node.kubelet().as_ref() != Some(&spec.version) {
        findings.refuse(
            Check::Packages,
            "another tool or the distribution's packages set it up",
            theirs,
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
        let fix =
            "boot it with systemd.unified_cgroup_hierarchy=1, or have `up` set failCgroupV1: false";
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

#[cfg(test)]
mod tests {
    use super::*;

    fn verdict(cluster: &str, worker: &str, target: &str) -> String {
        let mut cluster = ClusterState::backed_up(
            &serde_json::json!({"kubernetesVersion": cluster}),
            &Default::default(),
        )
        .unwrap();
        cluster.nodes.push(NodeView {
            version: worker.into(),
            ..Default::default()
        });
        path(&cluster, &target.parse().unwrap())
            .map_or_else(|failure| failure.to_string(), |()| "ok".into())
    }

    #[test]
    fn one_minor_at_a_time_and_never_back() {
        assert_eq!(verdict("1.33.4", "v1.33.4", "1.34.3"), "ok");
        assert_eq!(
            verdict("1.34.3", "v1.33.4", "1.34.3"),
            "ok",
            "a run that is resumed"
        );
        assert!(verdict("1.34.3", "v1.34.3", "1.34.2").contains("cannot be downgraded"));
        assert!(
            verdict("1.33.4", "v1.33.4", "1.36.0")
                .contains("--to 1.34, then --to 1.35, then --to 1.36")
        );
        assert!(verdict("1.34.3", "v1.33.4", "1.35.0").contains("finish that first"));
    }
}

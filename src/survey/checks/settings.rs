//! Checks that a member can be given what is asked for. A setting is applied or refused, and never just recorded.

use super::finding::Findings;
use super::scope::{Purpose, Scope};
use crate::artifacts::Component;
use crate::config::Check;
use crate::node::facts::kubelet_flags;
use crate::node::{Operation, differences, faults};

/// Replacing a member's programs takes a drain, which only `upgrade` does.
pub fn programs(scope: &Scope, findings: &mut Findings) {
    let machine = findings.machine;
    let asked = scope.asked;
    let crictl = asked.crictl_version.clone().and_then(|version| version.0);
    for (component, version) in [
        (Component::Containerd, &asked.containerd_version),
        (Component::Runc, &asked.runc_version),
        (Component::CniPlugins, &asked.cni_plugins_version),
        (Component::Crictl, &crictl),
    ] {
        let own = machine
            .facts
            .program(component)
            .and_then(|program| program.version);
        let Some((version, own)) = version
            .as_ref()
            .zip(own)
            .filter(|(version, own)| *version != own)
        else {
            continue;
        };
        let name = component.name();
        let master = scope.master_flag();
        let mut fix = format!("run: k8s-cluster upgrade{master} --{name}-version {version}");
        if machine.is_managed_elsewhere() {
            fix = format!(
                "another tool set this node up; {}, and then {fix}",
                scope.how_to_adopt()
            );
        }
        findings.refuse(
            Check::Fixed,
            format!("this node has {name} {own}, not {version}"),
            fix,
        );
    }
}

/// This tool leaves the files of another tool's node alone, so what is asked for must hold there already.
pub fn of_another_tool(scope: &Scope, findings: &mut Findings) {
    let machine = findings.machine;
    if !machine.is_managed_elsewhere() {
        return;
    }
    let mut refuse = |message: String, how: &str| {
        let message = format!("{message}, and another tool set this node up");
        findings.refuse(
            Check::Fixed,
            message,
            format!(
                "leave the setting out; or {}; or first {how}",
                scope.how_to_adopt()
            ),
        );
    };
    if !machine.facts.live.kubelet_command.is_empty() {
        for flag in kubelet_flags::not_in_force(&machine.facts, &machine.wanted) {
            refuse(
                format!("its kubelet runs without --{}={}", flag.name, flag.value),
                "add it to KUBELET_EXTRA_ARGS in /etc/default/kubelet there, and run: systemctl restart kubelet",
            );
        }
    }
    for difference in differences::of_node(&machine.facts, &scope.spec.asked_kubeadm, None) {
        let how = match difference.part {
            "kubelet" => {
                "put it in /var/lib/kubelet/config.yaml there, and run: systemctl restart kubelet"
                    .to_owned()
            }
            part => format!("put it in /etc/kubernetes/manifests/{part}.yaml there"),
        };
        refuse(difference.message, &how);
    }
    if let (Purpose::SetUp, Some(cluster)) = (scope.purpose, scope.cluster)
        && machine.is_lead()
    {
        let lacking = differences::all_of_cluster(cluster, &scope.spec.asked_kubeadm);
        if !lacking.is_empty() {
            refuse(
                format!(
                    "the cluster does not have the {} that is asked for",
                    lacking.join(" and ")
                ),
                "put it in the ConfigMap kubeadm-config or kube-proxy, with: kubectl -n kube-system edit configmap",
            );
        }
    }
}

/// An upgrade keeps what runs, and so would end with a node that is not as its settings say.
pub fn before_upgrade(scope: &Scope, findings: &mut Findings) {
    let Scope { spec, .. } = scope;
    let machine = findings.machine;
    if machine.facts.is_in_the_middle_of(Operation::Upgrade) {
        return;
    }
    let mut all = differences::of_node(
        &machine.facts,
        &spec.asked_kubeadm,
        spec.running_kubelet_config.as_ref(),
    );
    if let Some(cluster) = scope.cluster
        && machine.is_lead()
    {
        all.extend(differences::of_cluster(cluster, &spec.asked_kubeadm));
    }
    for difference in all {
        findings.refuse(
            Check::Health,
            format!("{}, against the cluster's --kubeadm-config", difference.message),
            "run `k8s-cluster up` for this host; to keep the difference, give that a --kubeadm-config which has it",
        );
    }
    edited_drop_in(findings);
}

/// For the commands that must keep hand edits, and write the kubelet's drop-in anew.
pub fn edited_drop_in(findings: &mut Findings) {
    if let Some((message, fix)) = faults::edited_drop_in(&findings.machine.facts) {
        findings.refuse(Check::Edits, message, fix);
    }
}

//! The kubelet's unit and its arguments.

use super::services::unit_word;
use super::{kernel, programs};
use crate::artifacts::Component;
use crate::node::Machine;
use crate::node::facts::kubelet_flags;
use crate::node::paths::{self, HEADER};
use crate::remote::{FileChange, Service};
use crate::spec::ClusterSpec;
use std::collections::BTreeMap;

/// The files that differ from what they should be.
pub fn files(spec: &ClusterSpec, machine: &Machine) -> Vec<FileChange> {
    let facts = &machine.facts;
    let program = programs::planned(spec, machine, Component::Kubelet)
        .and_then(|program| program.foreign_path);
    let program = program.as_deref().unwrap_or("/usr/local/bin/kubelet");
    let etcd_disk = if machine.is_master() {
        "# Without its disk, etcd would start a new, empty database.\nRequiresMountsFor=/var/lib/etcd\n"
    } else {
        ""
    };
    let unit = format!(
        "{HEADER}[Unit]
Description=The kubelet, Kubernetes' agent on this node
Wants=network-online.target
After=network-online.target containerd.service swap.target
{etcd_disk}StartLimitIntervalSec=0

[Service]
ExecStart={program}
Restart=always
RestartSec=10

[Install]
WantedBy=multi-user.target"
    );

    let mut arguments = vec![
        format!("--hostname-override={}", machine.name),
        format!("--node-ip={}", machine.address),
    ];
    let mut flags = BTreeMap::new();
    if machine.is_adopted() {
        // Its owner has settled its resolver and its swap.
        flags = kubelet_flags::of_owner(facts);
    } else {
        arguments.extend(facts.resolver().map(|path| format!("--resolv-conf={path}")));
        if facts.is_container {
            arguments.push("--fail-swap-on=false".into());
        }
    }
    for (flag, value) in &machine.wanted.kubelet_args {
        flags.insert(flag.to_string(), value.clone());
    }
    arguments.extend(
        flags
            .iter()
            .map(|(flag, value)| format!("--{flag}={value}")),
    );
    let arguments: Vec<String> = arguments
        .iter()
        .map(|argument| unit_word(argument).replace('$', "$$"))
        .collect();
    let no_swap = if kernel::keeps_swap(spec, machine) {
        ""
    } else {
        "# zram and swap files of other services come back at boot, whatever fstab says.\nExecStartPre=-/sbin/swapoff -a\n"
    };
    let drop_in = format!(
        "{HEADER}[Service]
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
# Your own flags go into KUBELET_EXTRA_ARGS, in either of these files.
EnvironmentFile=-/etc/default/kubelet
EnvironmentFile=-/etc/sysconfig/kubelet
{no_swap}ExecStart=
ExecStart={program} --config=/var/lib/kubelet/config.yaml \\
  --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf --kubeconfig=/etc/kubernetes/kubelet.conf \\
  $KUBELET_KUBEADM_ARGS \\
  {} \\
  $KUBELET_EXTRA_ARGS",
        arguments.join(" \\\n  ")
    );
    let change = |path, text| facts.change(path, Some(text), Some(Service::Kubelet));
    let has_owners_unit = machine.is_adopted()
        && facts
            .file(paths::KUBELET_UNIT)
            .is_some_and(|text| !text.starts_with(HEADER));
    let mut files = Vec::new();
    if !has_owners_unit {
        files.extend(change(paths::KUBELET_UNIT, unit));
    }
    files.extend(change(paths::KUBELET_DROP_IN, drop_in));
    files
}

//! The kubelet's unit and its arguments.

use super::services::unit_word;
use super::{kernel, programs};
use crate::artifacts::Component;
use crate::node::Machine;
use crate::node::paths::{self, HEADER};
use crate::remote::{FileChange, Service};
use crate::spec::ClusterSpec;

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
    arguments.extend(facts.resolver().map(|path| format!("--resolv-conf={path}")));
    if facts.is_container {
        arguments.push("--fail-swap-on=false".into());
    }
    arguments.extend(
        machine
            .wanted
            .kubelet_args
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
    [
        (paths::KUBELET_UNIT, unit),
        (paths::KUBELET_DROP_IN, drop_in),
    ]
    .into_iter()
    .filter_map(|(path, text)| facts.change(path, Some(text), Some(Service::Kubelet)))
    .collect()
}

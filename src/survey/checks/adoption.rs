//! What `adopt` refuses: layouts that upgrades, backups and wipes would get wrong.

use super::finding::Findings;
use crate::artifacts::Component;
use crate::config::{Check, Cidr, SUPPORTED_MINORS, Version, pattern};
use crate::failure::{Failure, Result};
use crate::kube::ClusterState;
use crate::node::facts::kubelet_flags;
use crate::node::live_config::LiveConfig;
use crate::node::{adoption, paths};
use serde_json::Value;

pub const WHAT_STILL_WORKS: &str = "without adoption, status, verify, wait-ready, kubeconfig, exec and reboot still work, and setup-workers adds workers";

/// `pod_cidr` is the range that the user has named.
pub fn cluster(cluster: &ClusterState, pod_cidr: Option<Cidr>) -> Result<()> {
    let running = cluster.running();
    let version = &cluster.version;
    let folder = cluster.config["certificatesDir"].as_str();
    let (message, fix) = if !SUPPORTED_MINORS.contains(&version.0.minor) {
        let (oldest, newest) = SUPPORTED_MINORS.into_inner();
        (
            format!(
                "the cluster runs Kubernetes {version}, and this tool knows 1.{oldest} to 1.{newest}"
            ),
            "upgrade the cluster with kubeadm first, or use a newer k8s-cluster",
        )
    } else if !cluster.has_own_etcd() {
        (
            "the cluster's etcd is not on its masters, so this tool could not back it up or restore it".into(),
            WHAT_STILL_WORKS,
        )
    } else if let Some(folder) =
        folder.filter(|own| own.trim_end_matches('/') != "/etc/kubernetes/pki")
    {
        (
            format!(
                "the cluster keeps its keys in {folder}, where this tool would not back them up"
            ),
            WHAT_STILL_WORKS,
        )
    } else if running
        .pod_cidr
        .or(running.recorded.pod_cidr)
        .or(pod_cidr)
        .is_none()
    {
        (
            "kubeadm was not told the pods' address range, which firewalls and proxies must know"
                .into(),
            "name the range that your pod network uses, with --pod-cidr",
        )
    } else if let Some((own, named)) = running
        .pod_cidr
        .zip(pod_cidr)
        .filter(|(own, named)| own != named)
    {
        (
            format!("the pod range is {own}, not {named}"),
            "leave --pod-cidr out",
        )
    } else {
        return Ok(());
    };
    Err(Failure::refused(format!("{message}; nothing was changed")).hint(fix))
}

pub fn node(findings: &mut Findings) {
    let machine = findings.machine;
    let Some(node) = machine.registered() else {
        let fix = "leave it out; to add a host to the cluster, use setup-workers";
        return findings.refuse(Check::Membership, "it is not a node of this cluster", fix);
    };
    if !machine.is_managed_elsewhere() {
        return;
    }
    if !node.runtime.starts_with("containerd:") {
        let message = format!(
            "its runtime is {}, and this tool manages only containerd",
            node.runtime
        );
        return findings.refuse(Check::Platform, message, WHAT_STILL_WORKS);
    }
    // A node that lost its power during an adoption is waited for.
    if !node.ready && !machine.is_adopted() {
        let message = format!("it is not Ready: {}", node.why_not_ready());
        return findings.refuse(
            Check::Health,
            message,
            "repair it, or name only the other hosts",
        );
    }
    if machine.facts.live.kubelet_command.is_empty() {
        let fix = "start it with: systemctl start kubelet";
        return findings.refuse(
            Check::Health,
            "its kubelet is not running as kubelet.service",
            fix,
        );
    }

    for component in adoption::PROGRAMS {
        let name = component.name();
        let own = machine
            .facts
            .program(component)
            .and_then(|program| program.version);
        let running = match component {
            Component::Kubelet => node.kubelet(),
            Component::Containerd => Version::find_in(&node.runtime),
            _ => None,
        };
        match (own, running) {
            (None, _) => findings.refuse(
                Check::Programs,
                format!("it has no {name} that runs"),
                "install it in /usr/bin or /usr/local/bin",
            ),
            (Some(own), Some(running)) if own != running => findings.refuse(
                Check::Programs,
                format!("it runs {name} {running}, but the next start would be {own}"),
                format!("install {running} again, or run there: systemctl restart {name}"),
            ),
            _ => {}
        }
    }
    commands(findings);
    layout(findings);
}

fn commands(findings: &mut Findings) {
    let facts = &findings.machine.facts;
    if let Some(path) = kubelet_flags::replacing_drop_in(facts) {
        findings.refuse(
            Check::Leftovers,
            format!("{path} replaces the kubelet's whole command"),
            "move its flags to KUBELET_EXTRA_ARGS in /etc/default/kubelet, and take its ExecStart lines out",
        );
    }
    let arguments =
        pattern!(r"argv\[\]=\S*/containerd (-[^;]*) ;").captures(facts.found.text("units"));
    if let Some(arguments) = arguments {
        findings.refuse(
            Check::Leftovers,
            format!("its containerd is started with {}", &arguments[1]),
            format!(
                "put those settings in {}, and take them out of the unit",
                paths::CONTAINERD_CONFIG
            ),
        );
    }
}

/// The settings for which this tool knows only kubeadm's usual value.
fn layout(findings: &mut Findings) {
    let facts = &findings.machine.facts;
    let live = LiveConfig::of(facts);
    let file = live.kubelet.clone().unwrap_or(Value::Null);
    let kubelets = |flag, key: &str| {
        kubelet_flags::running(facts, flag).or(file[key]
            .as_str()
            .filter(|text| !text.is_empty())
            .map(String::from))
    };
    let socket = kubelets("container-runtime-endpoint", "containerRuntimeEndpoint");
    let socket = socket.map(|own| {
        pattern!("^(unix:/*)?(/?var)?/?run/")
            .replace(&own, "unix:///run/")
            .into()
    });
    let etcd = live.component("etcd");
    let etcd_folder = etcd.and_then(|etcd| etcd.on_host(etcd.flag("data-dir")?));
    for (what, own, usual) in [
        (
            "kubelet's configuration",
            kubelets("config", ""),
            paths::KUBELET_CONFIG,
        ),
        (
            "kubelet's kubeconfig",
            kubelets("kubeconfig", ""),
            "/etc/kubernetes/kubelet.conf",
        ),
        (
            "kubelet's folder",
            kubelets("root-dir", ""),
            "/var/lib/kubelet",
        ),
        (
            "folder of static pods",
            kubelets("pod-manifest-path", "staticPodPath"),
            "/etc/kubernetes/manifests",
        ),
        (
            "cgroup driver",
            kubelets("cgroup-driver", "cgroupDriver"),
            "systemd",
        ),
        ("runtime's socket", socket, paths::CRI_SOCKET),
        ("etcd's folder", etcd_folder, "/var/lib/etcd"),
    ] {
        if let Some(own) = own.filter(|own| own.trim_end_matches('/') != usual) {
            let message = format!("its {what} is {own}, and this tool manages only {usual}");
            findings.refuse(Check::Platform, message, WHAT_STILL_WORKS);
        }
    }
    if kubelet_flags::running(facts, "node-ip").is_some_and(|own| own.contains(':')) {
        let message = "its kubelet has an IPv6 address, and this tool manages only IPv4";
        findings.refuse(Check::Address, message, WHAT_STILL_WORKS);
    }
    if live
        .containerd
        .as_ref()
        .is_some_and(|own| !own.uses_systemd_cgroups)
    {
        let message = "its containerd does not use the systemd cgroup driver";
        findings.refuse(Check::Platform, message, WHAT_STILL_WORKS);
    }
    let address = findings.machine.address.to_string();
    let advertised = live
        .component("kube-apiserver")
        .and_then(|own| own.flag("advertise-address"));
    if let Some(advertised) = advertised.filter(|own| *own != address) {
        findings.refuse(
            Check::Address,
            format!("its API server is at {advertised} and its Node at {address}, where this tool needs one address for both"),
            format!("add --node-ip={advertised} to KUBELET_EXTRA_ARGS in /etc/default/kubelet, and restart the kubelet"),
        );
    }
    let signer = live.component("kube-controller-manager");
    if signer.is_some_and(|own| own.flag("cluster-signing-key-file") == Some("")) {
        let message = "the cluster's CA is kept elsewhere, so this tool could not renew certificates or add nodes";
        findings.refuse(
            Check::Platform,
            message,
            "without adoption, status, verify, kubeconfig, exec and reboot still work",
        );
    }
}

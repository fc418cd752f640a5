//! Checks for what an earlier use, or an unusual layout, has left on a host.

use super::finding::Findings;
use crate::config::{Check, Cni, pattern};
use crate::node::facts::kubelet_flags::{self, Flag};
use crate::node::{State, faults, paths};
use crate::spec::ClusterSpec;

/// Flags from old guides, at which a present kubelet exits.
#[rustfmt::skip]
const REMOVED_FLAGS: [&str; 9] = [
    "container-runtime", "network-plugin", "cni-bin-dir", "cni-conf-dir", "docker-endpoint", "allow-privileged",
    "dynamic-config-dir", "image-pull-progress-deadline", "logtostderr",
];

/// containerd's overlays cannot be made on these.
const UNFIT_FOR_IMAGES: [&str; 7] = [
    "overlayfs",
    "overlay",
    "nfs",
    "cifs",
    "smb2",
    "ecryptfs",
    "fuseblk",
];

/// For a host that is about to join.
pub fn all(spec: &ClusterSpec, findings: &mut Findings) {
    kubelet_flags(spec, findings);
    kubelet_command(findings);
    image_store(findings);
    resolver(spec, findings);
    // Any other host is wiped first.
    if findings.machine.facts.state == State::Fresh {
        cni_files(spec, findings);
        static_pods(findings);
        old_bridge(spec, findings);
    }
}

/// Two kubelets cannot share a host. A member only gets a warning, since it may be in need of repair.
pub fn other_kubernetes(findings: &mut Findings) {
    let machine = findings.machine;
    for unit in &machine.facts.other_kubernetes {
        let (name, removal) = if unit.starts_with("k3s") {
            let script = unit.replace(".service", "-uninstall.sh");
            ("k3s", script)
        } else if unit.starts_with("rke2") {
            ("RKE2", "rke2-uninstall.sh".into())
        } else if unit.starts_with("k0s") {
            ("k0s", "k0s stop; k0s reset".into())
        } else {
            ("MicroK8s", "snap remove microk8s".into())
        };
        let message =
            format!("it has {name}, whose {unit} starts at boot and takes the kubelet's ports");
        let fix = format!("use another host, or remove {name} and its data with: {removal}");
        if machine.is_member() {
            findings.warn(Check::Leftovers, message, fix);
        } else {
            findings.refuse(Check::Leftovers, message, fix);
        }
    }
}

/// Flannel starts no pod on a bridge that has another cluster's address. The `bridge` network replaces such a one.
fn old_bridge(spec: &ClusterSpec, findings: &mut Findings) {
    for address in &findings.machine.facts.internal_addresses {
        if spec.cni == Cni::Flannel && address.interface == "cni0" {
            findings.refuse(
                Check::Leftovers,
                format!("its cni0 has {} from an earlier cluster", address.network),
                "reboot the host, or run there: ip link delete cni0",
            );
        }
    }
}

fn kubelet_flags(spec: &ClusterSpec, findings: &mut Findings) {
    let machine = findings.machine;
    let Some((path, own)) = kubelet_flags::hosts_own(&machine.facts) else {
        return;
    };
    let mut needed = vec![
        ("hostname-override", machine.name.to_string()),
        ("node-ip", machine.address.to_string()),
        ("kubeconfig", "/etc/kubernetes/kubelet.conf".into()),
    ];
    if spec
        .kubeadm
        .get("KubeletConfiguration", "/cgroupDriver")
        .is_none()
    {
        needed.push(("cgroup-driver", "systemd".into()));
    }
    let asked = machine.wanted.kubelet_args.iter();
    needed.extend(asked.map(|(name, value)| (&**name, value.clone())));

    for flag @ Flag { name, value } in &own {
        let overridden = needed.iter().rfind(|(ours, _)| ours == name);
        let reason = match overridden {
            Some((ours, wanted)) if kubelet_flags::overrides(flag, ours, wanted) => {
                format!("but the node needs {wanted}")
            }
            _ if REMOVED_FLAGS.contains(&name.as_str()) => "a flag that no longer exists".into(),
            _ if name == "container-runtime-endpoint" && !value.contains("containerd") => {
                "but the node uses containerd".into()
            }
            _ => continue,
        };
        findings.refuse(
            Check::Leftovers,
            format!("{path} gives the kubelet --{name}={value}, {reason}"),
            format!("take that flag out of {path}"),
        );
    }
}

fn kubelet_command(findings: &mut Findings) {
    let facts = &findings.machine.facts;
    let Some(path) = kubelet_flags::replacing_drop_in(facts) else {
        return;
    };
    let message = format!("{path} replaces the kubelet's whole command");
    let fix = format!(
        "remove that file, and put any flags of your own in {}",
        paths::KUBELET_DEFAULTS[0]
    );
    // One that was made for kubeadm may work.
    if facts
        .file(path)
        .is_some_and(|text| text.contains("KUBELET_KUBEADM_ARGS"))
    {
        findings.warn(Check::Leftovers, message, fix);
    } else {
        findings.refuse(Check::Leftovers, message, fix);
    }
}

fn image_store(findings: &mut Findings) {
    let facts = &findings.machine.facts;
    if let Some(disk) = &facts.disks.images
        && UNFIT_FOR_IMAGES.contains(&disk.kind.as_str())
        && !facts.has_own_snapshotter
    {
        findings.refuse(
            Check::Leftovers,
            format!(
                "containerd's data would be in {}, on {}, where no container can start",
                disk.path, disk.kind
            ),
            "put /var/lib/containerd on a file system such as ext4 or xfs",
        );
    }
}

fn resolver(spec: &ClusterSpec, findings: &mut Findings) {
    let machine = findings.machine;
    let facts = &machine.facts;
    let fix = "in /etc/resolv.conf, list only name servers that pods can reach";
    if machine
        .wanted
        .kubelet_args
        .keys()
        .any(|flag| &**flag == "resolv-conf")
    {
        return;
    }
    let Some(path) = facts.resolver() else {
        match facts.file(paths::RESOLVERS[0]) {
            None => findings.refuse(
                Check::Resolver,
                "it has no /etc/resolv.conf, without which no pod starts",
                fix,
            ),
            Some(text) if pattern!(r"(?m)^\s*nameserver\s").is_match(text) => findings.refuse(
                Check::Resolver,
                "one of its name servers is on loopback, so CoreDNS would forward queries to itself in a loop",
                fix,
            ),
            Some(_) => findings.warn(
                Check::Resolver,
                "it has no name server, and CoreDNS does not start on such a host",
                fix,
            ),
        }
        return;
    };
    let servers = facts.file(path).unwrap_or_default().lines();
    let servers =
        servers.filter_map(|line| line.trim().strip_prefix("nameserver")?.trim().parse().ok());
    let servers: Vec<std::net::Ipv4Addr> = servers.collect();
    if !servers.is_empty()
        && servers
            .iter()
            .all(|server| spec.service_cidr.0.contains(server))
    {
        let message = format!(
            "its name server {} is in the service range, so CoreDNS would forward queries to itself",
            servers[0]
        );
        findings.refuse(Check::Resolver, message, fix);
    }
}

fn cni_files(spec: &ClusterSpec, findings: &mut Findings) {
    for path in &findings.machine.facts.cni_files {
        if faults::displaces_network(path, &spec.cni) {
            findings.warn(
                Check::Leftovers,
                format!("pods would use {path}, and not the network {}", spec.cni),
                "the setup commands move that file to /var/lib/k8s-cluster/backup",
            );
        }
    }
}

fn static_pods(findings: &mut Findings) {
    for path in &findings.machine.facts.static_pods {
        let name = path.rsplit('/').next().unwrap_or_default();
        let fix = format!("move {path} out of its folder");
        if [
            "etcd.yaml",
            "kube-controller-manager.yaml",
            "kube-scheduler.yaml",
        ]
        .contains(&name)
        {
            findings.refuse(
                Check::Leftovers,
                format!("{path} is left from an earlier control plane"),
                fix,
            );
        } else if !name.starts_with('.') {
            findings.warn(
                Check::Leftovers,
                format!("{path} will run as a static pod"),
                format!("if it is a leftover, {fix}"),
            );
        }
    }
}

/// For a running master. A copy is as good as its original only until that is written anew.
pub fn manifest_copies(changes_a_manifest: bool, findings: &mut Findings) {
    for path in &findings.machine.facts.live.manifest_copies {
        let message = format!(
            "the kubelet reads the copy {path} too, so changes to the original manifest may not take effect"
        );
        let fix = format!("move {path} out of its folder");
        if changes_a_manifest {
            findings.refuse(Check::Leftovers, message, fix);
        } else {
            findings.warn(Check::Leftovers, message, fix);
        }
    }
}

/// It cannot be skipped: a new master's etcd would take that data over.
pub fn etcd_data(findings: &mut Findings) {
    let machine = findings.machine;
    if machine.is_master() && machine.facts.has_foreign_etcd_data {
        findings.refuse(
            Check::Membership,
            "/var/lib/etcd/member holds the data of an etcd that kubeadm did not set up",
            "stop that etcd and move the folder elsewhere, or choose another host as the master",
        );
    }
}

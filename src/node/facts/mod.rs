//! What the probe found on a host.

pub mod addresses;
pub mod kubelet_flags;
pub mod mtu;
pub mod probe;

use super::marker::{Marker, Operation};
use super::paths;
use crate::artifacts::{Architecture, Component};
use crate::config::{Endpoint, Version, pattern};
use crate::kube::{ClusterId, Fingerprint};
use crate::remote::{FileChange, Results, Service};
use ipnet::Ipv4Net;
use std::net::Ipv4Addr;
use std::time::{Duration, SystemTime};

#[derive(Clone, Debug)]
pub struct Facts {
    pub state: State,
    /// The cluster whose CA the host holds.
    pub cluster: ClusterId,
    pub hostname: String,
    pub system: SystemId,
    /// As `uname -m` prints it.
    pub processor: String,
    pub cpus: Option<u64>,
    pub memory_mb: Option<u64>,
    pub disks: Disks,
    pub has_cgroup_v2: bool,
    pub has_memory_cgroup: bool,
    pub has_systemd: bool,
    /// A container shares its kernel, so modules and swap are not its to change.
    pub is_container: bool,
    pub has_docker: bool,
    /// /var/lib/etcd holds data that is neither this tool's nor kubeadm's.
    pub has_foreign_etcd_data: bool,
    /// The host is no node, but this tool has worked on it before.
    pub was_prepared: bool,
    /// The host is no node, but has copies of an earlier cluster's keys or data.
    pub has_cluster_copies: bool,
    /// Some of the cluster's Ceph volumes are mapped here.
    pub has_ceph_volumes: bool,
    /// The public certificate authorities, which minimal container images leave out.
    pub has_trust_store: bool,
    pub has_network_manager: bool,
    pub has_overlay: bool,
    pub has_bridge_netfilter: bool,
    /// The release of the running kernel, if `br_netfilter` is not installed for it.
    pub kernel_without_modules: Option<String>,
    /// The processor lacks the instructions of x86-64-v2, as QEMU's default one does.
    pub has_old_processor: bool,
    /// Swap is on now, or will be after a reboot.
    pub has_swap: bool,
    /// Older than the glibc 2.34 that containerd's usual build needs, as on RHEL 8 and Ubuntu 20.04.
    pub has_old_libc: bool,
    pub is_selinux_enforcing: bool,
    /// Without CAP_SYS_RESOURCE, as in LXC, no container may get a lower OOM score than containerd.
    pub can_lower_oom_scores: bool,
    /// The limit on tracked connections is kernel-wide, so only the first network namespace may set it.
    pub can_set_conntrack_limit: bool,
    pub firewall: Option<Firewall>,
    /// `iptables` or `nftables`, if its rules drop what they do not know, and no firewall above manages them.
    pub packet_filter: Option<String>,
    /// Those that could be the node's.
    pub addresses: Vec<Address>,
    /// Those of loopback and of the pod network.
    pub internal_addresses: Vec<Address>,
    /// Most preferred first.
    pub routes: Vec<Route>,
    pub listeners: Vec<Listener>,
    /// How far the host's clock is ahead of this machine's, in seconds.
    pub clock_offset: i64,
    pub kubelet_started: Option<SystemTime>,
    /// When it became a node, by its own clock.
    pub joined: Option<SystemTime>,
    pub live: Live,
    /// The files in /etc/cni/net.d that describe a network. The runtime uses the first.
    pub cni_files: Vec<String>,
    pub static_pods: Vec<String>,
    /// The enabled units of other distributions of Kubernetes, such as `k3s-agent.service`.
    pub other_kubernetes: Vec<String>,
    /// A file in /etc/containerd/conf.d chooses how images are stored.
    pub has_own_snapshotter: bool,
    pub login: LoginUser,
    /// The probe's whole answer, for the facts that are looked up by name.
    pub found: Results,
}

/// What a node is really doing, whatever its files say.
#[derive(Clone, Debug)]
pub struct Live {
    /// The running kubelet's command line. Empty if none runs.
    pub kubelet_command: Vec<String>,
    /// Where the kubelet looks for the API server.
    pub kubelet_server: Option<Endpoint>,
    /// What a master's own API server advertises.
    pub api_server: Option<Endpoint>,
    /// The address that a master's control plane was set up at.
    pub master_address: Option<Ipv4Addr>,
    /// The `bridge` network's routes in the kernel: each pod range, and the node address behind it.
    pub pod_routes: Vec<(String, Ipv4Addr)>,
    pub lacks_bridge_rules: bool,
    pub etcd_alarm: Option<Alarm>,
    /// Of the scheduler and the controller manager, those that have no manifest.
    pub lost_manifests: Vec<String>,
    /// Of the same two, those that have a manifest and no process.
    pub stopped_components: Vec<String>,
    /// Further files in the kubelet's folder that describe a pod of the control plane.
    pub manifest_copies: Vec<String>,
    /// Those of the copies that differ from their originals.
    pub rival_manifests: Vec<String>,
    /// The controller manager's signing certificate, if that file holds several. It then signs nothing.
    pub signing_bundle: Option<String>,
    /// The paths of the files in /opt/cni/bin.
    pub cni_programs: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Alarm {
    NoSpace,
    Corrupt,
}

/// What Kubernetes has made of a host. `node_state` in scripts/remote/session/library.sh decides it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum State {
    Fresh,
    /// An init, join or reset began and did not finish.
    Partial,
    Worker,
    Master,
}

/// The file systems that a node writes to. Often they are all the same one.
#[derive(Clone, Debug)]
pub struct Disks {
    /// The kubelet calls this one `nodefs`.
    pub kubelet: Option<FileSystem>,
    /// containerd's, which the kubelet calls `imagefs`.
    pub images: Option<FileSystem>,
    pub etcd: Option<FileSystem>,
    pub programs: Option<FileSystem>,
}

#[derive(Clone, Debug)]
pub struct FileSystem {
    pub device: u64,
    /// A folder that is on it.
    pub path: String,
    /// As `stat -f` names it, such as `xfs` or `overlayfs`.
    pub kind: String,
    pub bytes: u64,
    /// Without the blocks that are reserved for root, as the kubelet counts.
    pub free_bytes: u64,
    /// Zero where there is no limit, as on btrfs.
    pub inodes: u64,
    pub free_inodes: u64,
}

/// Equal only for one running system: clones differ in boot id, and containers in namespace.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SystemId {
    pub boot_id: String,
    pub network_namespace: String,
}

impl SystemId {
    /// Whether the tool itself runs on that system, by whatever name it was reached.
    pub fn is_this_machine(&self) -> bool {
        let boot_id = std::fs::read_to_string("/proc/sys/kernel/random/boot_id");
        let namespace = std::fs::read_link("/proc/self/ns/net");
        boot_id.is_ok_and(|own| own.trim_end() == self.boot_id)
            && namespace.is_ok_and(|own| own.as_os_str() == self.network_namespace.as_str())
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Firewall {
    Ufw,
    Firewalld,
}

impl Firewall {
    pub fn name(self) -> &'static str {
        match self {
            Firewall::Ufw => "ufw",
            Firewall::Firewalld => "firewalld",
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Address {
    pub interface: String,
    pub network: Ipv4Net,
    pub mtu: Option<u64>,
}

#[derive(Clone, Debug)]
pub struct Route {
    pub to: Ipv4Net,
    pub interface: String,
}

/// A TCP port that is open on the host.
#[derive(Clone, Debug)]
pub struct Listener {
    pub port: u64,
    pub program: Option<String>,
}

/// The user that ssh logged in as.
#[derive(Clone, Debug)]
pub struct LoginUser {
    pub home: String,
    /// The text of `~/.kube/config`.
    pub kubeconfig: Option<String>,
}

pub struct Program {
    pub version: Option<Version>,
    /// `None` for one that this tool installed.
    pub foreign_path: Option<String>,
}

/// A service as systemd reports it.
pub struct Unit {
    pub exists: bool,
    pub is_enabled: bool,
    pub is_running: bool,
}

impl Facts {
    /// The time by the host's clock.
    pub fn now(&self) -> SystemTime {
        let offset = Duration::from_secs(self.clock_offset.unsigned_abs());
        if self.clock_offset < 0 {
            SystemTime::now() - offset
        } else {
            SystemTime::now() + offset
        }
    }

    /// As of now, and without an address.
    pub fn fingerprint(&self) -> Fingerprint {
        Fingerprint {
            machine_id: self.file(paths::MACHINE_ID).unwrap_or_default().to_owned(),
            system_uuid: self.file(paths::SYSTEM_UUID).unwrap_or_default().to_owned(),
            address: None,
            since: humantime::format_rfc3339_seconds(self.now()).to_string(),
        }
    }

    pub fn is_node(&self) -> bool {
        matches!(self.state, State::Master | State::Worker)
    }

    pub fn architecture(&self) -> Option<Architecture> {
        self.processor.parse().ok()
    }

    pub fn has_address(&self, address: Ipv4Addr) -> bool {
        self.addresses
            .iter()
            .any(|own| own.network.addr() == address)
    }

    /// Whether the host has this address on any interface that is up. A node of another tool may have it on loopback.
    pub fn answers_at(&self, address: Ipv4Addr) -> bool {
        let mut all = self.addresses.iter().chain(&self.internal_addresses);
        all.any(|own| own.network.addr() == address)
    }

    /// The paths of the static pods that are not kubeadm's, or copies of those.
    pub fn own_static_pods(&self) -> Vec<String> {
        let kubeadms = pattern!(r"/(etcd|kube-(apiserver|controller-manager|scheduler))\.yaml$");
        let mut paths = self.static_pods.clone();
        paths.retain(|path| !kubeadms.is_match(path) && !self.live.manifest_copies.contains(path));
        paths
    }

    /// Its addresses, for a message.
    pub fn describe_addresses(&self) -> String {
        let all = self.addresses.iter();
        let all: Vec<String> = all.map(|own| own.network.addr().to_string()).collect();
        if all.is_empty() {
            return "no address".into();
        }
        all.join(" and ")
    }

    /// A file's text without its final newlines.
    pub fn file(&self, path: &str) -> Option<&str> {
        self.found.get(&format!("file:{path}"))
    }

    /// The paths of all files that the probe read.
    pub fn files(&self) -> impl Iterator<Item = &str> {
        self.found
            .0
            .keys()
            .filter_map(|key| key.strip_prefix("file:"))
    }

    /// The first group of `regex` in a file.
    pub fn in_file(&self, path: &str, regex: &regex::Regex) -> Option<&str> {
        Some(regex.captures(self.file(path)?)?.get(1)?.as_str())
    }

    /// The change that makes `path` hold `wanted`, unless it does already. `None` removes the file.
    pub fn change(
        &self,
        path: &str,
        wanted: Option<String>,
        service: Option<Service>,
    ) -> Option<FileChange> {
        let before = self.file(path).map(|text| format!("{text}\n"));
        let after = wanted.map(|text| format!("{}\n", text.trim_end()));
        if before == after {
            return None;
        }
        Some(FileChange {
            path: path.to_owned(),
            before,
            after,
            mode: "644",
            service,
        })
    }

    pub fn has_tool(&self, name: &str) -> bool {
        self.found.text("tools").split(' ').any(|tool| tool == name)
    }

    pub fn has_marker(&self, marker: Marker) -> bool {
        let name = marker.file_name();
        self.found
            .text("flags")
            .split(' ')
            .any(|found| found == name)
    }

    pub fn is_in_the_middle_of(&self, operation: Operation) -> bool {
        self.has_marker(Marker::Unfinished(operation))
    }

    /// The contents of one of [`Marker::with_contents`].
    pub fn marker(&self, marker: Marker) -> Option<&str> {
        self.file(&marker.path())
    }

    pub fn unit(&self, service: Service) -> Unit {
        let id = format!("Id={}.service", service.name());
        let mut units = self.found.text("units").split("\n\n");
        let unit = units.find(|unit| unit.lines().any(|line| line == id));
        let property = |prefix: &str| {
            let mut lines = unit.unwrap_or_default().lines();
            lines
                .find_map(|line| line.strip_prefix(prefix))
                .unwrap_or_default()
        };
        Unit {
            exists: !property("UnitFileState=").is_empty(),
            is_enabled: property("UnitFileState=") == "enabled",
            is_running: property("SubState=") == "running",
        }
    }

    pub fn program(&self, component: Component) -> Option<Program> {
        if let Some(version) = self.found.get(&format!("installed:{}", component.name())) {
            return Some(Program {
                version: version.parse().ok(),
                foreign_path: None,
            });
        }
        let found = self.found.get(&format!("found:{}", component.name()))?;
        let (path, said) = found.split_once('\n')?;
        // A CNI plugin also lists the versions of its protocol, even if it does not know its own.
        let said = said.split("CNI protocol versions").next()?;
        Some(Program {
            version: Version::find_in(said),
            foreign_path: Some(path.to_owned()),
        })
    }

    /// The resolver file whose servers a pod can reach, which rules out loopback.
    pub fn resolver(&self) -> Option<&'static str> {
        paths::RESOLVERS.into_iter().find(|path| {
            let text = self.file(path).unwrap_or_default();
            pattern!(r"(?m)^\s*nameserver\s").is_match(text)
                && !pattern!(r"(?m)^\s*nameserver\s+(127\.|::1(\s|$))").is_match(text)
        })
    }

    /// The node address that an earlier run gave the kubelet.
    pub fn pinned_address(&self) -> Option<Ipv4Addr> {
        let address = self.in_file(paths::KUBELET_DROP_IN, pattern!(r"--node-ip=([0-9.]+)"))?;
        address.parse().ok()
    }

    /// The probe's whole answer, without the files that hold credentials or could.
    pub fn without_secrets(&self) -> impl Iterator<Item = (&str, &str)> {
        let is_secret = |key: &str| {
            let files = [paths::ADMIN, paths::KEEPALIVED, paths::ENVIRONMENT];
            key == "user-kubeconfig"
                || key.ends_with(&Marker::EditsBeforeRestore.path())
                || ["file:/etc/cni/", "manifest:", "command:"]
                    .iter()
                    .any(|start| key.starts_with(start))
                || files.iter().any(|path| key.ends_with(path))
        };
        let public = self.found.0.iter().filter(move |(key, _)| !is_secret(key));
        public.map(|(key, text)| (key.as_str(), text.as_str()))
    }
}

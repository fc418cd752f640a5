//! A made-up host: its files, programs and services, and what a probe finds there.

use super::step::Step;
use serde_json::json;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::SystemTime;

pub const CA: &str = include_str!("fixtures/ca.crt");
pub const OTHER_CA: &str = include_str!("fixtures/other-ca.crt");
pub const CLIENT: &str = include_str!("fixtures/client.crt");
pub const EXPIRED: &str = include_str!("fixtures/expired.crt");

pub const STATE: &str = "/var/lib/k8s-cluster";
pub const ADMIN_CONF: &str = "/etc/kubernetes/admin.conf";
/// In the model, the first holds just its host's address, and the second the kubelet's server.
pub const API_SERVER: &str = "/etc/kubernetes/manifests/kube-apiserver.yaml";
pub const KUBELET_CONF: &str = "/etc/kubernetes/kubelet.conf";
pub const UUID_FILE: &str = "/sys/class/dmi/id/product_uuid";
pub const CA_FILE: &str = "/etc/kubernetes/pki/ca.crt";
/// 40 GB, and nearly empty.
const DISK: &str = "1 4096 10000000 9750000 2500000 2400000 /var/lib";
pub const DROP_IN: &str = "/etc/systemd/system/kubelet.service.d/10-kubeadm.conf";
const USER_KUBECONFIG: &str = "/home/ubuntu/.kube/config";

#[derive(Clone, Debug, Default)]
pub struct Host {
    pub name: String,
    pub address: String,
    pub first_address: String,
    /// The name and MTU of the interface that has the address.
    pub interface: (&'static str, u64),
    pub files: BTreeMap<String, String>,
    /// The version of each program that was installed.
    pub programs: BTreeMap<String, String>,
    /// Those that were imported from a bundle.
    pub images: Vec<String>,
    pub tools: Vec<String>,
    pub services: BTreeSet<&'static str>,
    /// When the running kubelet started, in seconds since 1970.
    pub kubelet_started: Option<u64>,
    /// The version of the kubelet that last ran.
    pub kubelet_version: String,
    pub kubelet_certificate: &'static str,
    /// The flags of its drop-in when the kubelet last started.
    pub kubelet_flags: Vec<String>,
    /// The lines of the bridge's table that are in the kernel.
    pub pod_routes: Vec<String>,
    /// The range of its bridge, once a pod has started there.
    pub bridge_range: Option<&'static str>,
    /// A part of the links that fail from or to it, and what links.sh says of them.
    pub broken_links: Option<(&'static str, &'static str)>,
    /// A restart of its kube-proxy mends those links.
    pub has_lost_proxy_rules: bool,
    pub blocks_kubelet_port: bool,
    pub has_disk_pressure: bool,
    /// The tar archive of each volume, by its path.
    pub volumes: BTreeMap<String, Vec<u8>>,
    /// Files that were copied to it, and those that an upgrade keeps.
    pub incoming: BTreeMap<String, Vec<u8>>,
    pub staged: BTreeMap<String, Vec<u8>>,
    /// Results of the probe that a test has replaced. An empty one is left out.
    pub facts: BTreeMap<&'static str, &'static str>,
    /// What ssh says at each of the next attempts, in place of giving a shell.
    pub ssh_errors: VecDeque<String>,
    /// What login.sh reports on its way to root.
    pub login_frames: Vec<&'static str>,
    /// What is printed before those frames.
    pub sudo_says: &'static str,
    pub is_down: bool,
    pub reboots: u32,
    /// When it last became a node, in seconds since 1970.
    pub joined: u64,
    /// Its network lets it answer only for its own address, as in a cloud.
    pub drops_further_addresses: bool,
    /// The digest of each image that `load-image` has brought.
    pub loaded_images: BTreeMap<String, String>,
    pub lacks_sftp: bool,
    /// The operator reaches it at 50 Mbit/s.
    pub has_thin_link: bool,
    /// Files that scp gave the relay's session, whose folder the host's other steps cannot touch.
    pub relay_incoming: BTreeMap<String, Vec<u8>>,
    /// The files that it passes on to other hosts, by their checksums.
    pub relayed: BTreeMap<String, Vec<u8>>,
    pub has_sick_etcd: bool,
    pub stays_not_ready: bool,
    /// Its kubelet is replacing the control plane's pods, while the old API server still answers.
    pub is_replacing_control_plane: bool,
    /// Its controller manager has restarted, and waits for its old lease to run out.
    pub has_idle_controllers: bool,
    /// The DaemonSet whose pod on this host never gets past an init container.
    pub crashing_pod: Option<String>,
    /// No rollout replaces its DaemonSets' pods.
    pub keeps_old_pods: bool,
    /// CoreDNS runs here, and is not ready.
    pub has_unready_dns: bool,
}

pub fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs()
}

impl Host {
    pub fn fresh(name: &str, address: &str) -> Host {
        let files = [
            ("/etc/machine-id", name),
            (UUID_FILE, &format!("uuid-of-{name}")),
            ("/etc/resolv.conf", "nameserver 192.0.2.1"),
            ("/proc/filesystems", "nodev\toverlay"),
            ("/proc/meminfo", "MemTotal: 4000000 kB"),
            ("/proc/swaps", "Filename Type Size Used Priority"),
            ("/proc/sys/net/ipv4/ip_forward", "0"),
            ("/proc/sys/net/bridge/bridge-nf-call-iptables", "1"),
            ("/proc/sys/net/bridge/bridge-nf-call-ip6tables", "1"),
        ];
        let tools = "apt-get ip iptables tar gzip mount losetup nsenter modprobe cmp find runuser";
        Host {
            name: name.to_owned(),
            address: address.to_owned(),
            first_address: address.to_owned(),
            interface: ("eth0", 1500),
            files: files
                .map(|(path, text)| (path.to_owned(), text.to_owned()))
                .into(),
            tools: tools.split(' ').map(String::from).collect(),
            kubelet_certificate: CLIENT,
            login_frames: vec!["root"],
            ..Host::default()
        }
    }

    pub fn write(&mut self, path: &str, text: &str) {
        self.files.insert(path.to_owned(), text.to_owned());
    }

    pub fn marker(&self, name: &str) -> Option<&str> {
        self.files
            .get(&format!("{STATE}/{name}"))
            .map(String::as_str)
    }

    pub fn set_marker(&mut self, name: &str, text: &str) {
        self.write(&format!("{STATE}/{name}"), text);
    }

    pub fn clear_marker(&mut self, name: &str) {
        self.files.remove(&format!("{STATE}/{name}"));
    }

    /// As `node_state` names it. tests/host_scripts/node_state.rs compares the two.
    pub fn state(&self) -> &'static str {
        let exists = |path: &str| self.files.contains_key(path);
        let text = |path: &str| self.files.get(path).map_or("", String::as_str);
        let ca = text(CA_FILE);
        let init = self.marker("initialising");
        let is_initialising = init.is_some_and(|own| ca.is_empty() || own.trim() == ca.trim());
        let is_joining = self.marker("joining").is_some();
        let has_kubeadms_etcd = exists("/var/lib/etcd/member")
            && (init.is_some()
                || exists("/etc/kubernetes/manifests/etcd.yaml")
                || exists("/etc/kubernetes/pki/etcd/server.crt"));

        if self.marker("resetting").is_some() || is_initialising {
            "partial"
        } else if exists(ADMIN_CONF) || exists(API_SERVER) || has_kubeadms_etcd {
            "master"
        } else if !is_joining && !text(KUBELET_CONF).is_empty() && !ca.is_empty() {
            "worker"
        } else if is_joining
            || exists(KUBELET_CONF)
            || exists("/etc/kubernetes/bootstrap-kubelet.conf")
        {
            "partial"
        } else {
            "fresh"
        }
    }

    /// Makes it a worker of a cluster that is no part of the model.
    pub fn join_other_cluster(&mut self) {
        self.write(KUBELET_CONF, "other.test");
        self.write(CA_FILE, OTHER_CA);
    }

    pub fn is_in_our_cluster(&self) -> bool {
        self.files.get(CA_FILE).is_some_and(|pem| pem == CA)
    }

    pub fn start_kubelet(&mut self) {
        self.kubelet_started = Some(now());
        self.kubelet_version = self.programs["kubelet"].clone();
        let drop_in = self.files.get(DROP_IN).map_or("", String::as_str);
        let quoted = drop_in.lines().filter_map(|line| line.split('"').nth(1));
        self.kubelet_flags = quoted.map(String::from).collect();
    }

    /// The address that its kubelet registers.
    pub fn node_address(&self) -> Option<&str> {
        self.kubelet_flags
            .iter()
            .find_map(|flag| flag.strip_prefix("--node-ip="))
    }

    pub fn api_server(&self) -> Option<String> {
        self.files
            .get(API_SERVER)
            .map(|address| format!("{address}:6443"))
    }

    fn live_facts(&self) -> Vec<(&'static str, String)> {
        let mut facts = Vec::new();
        if self.kubelet_started.is_some() {
            facts.push((
                "kubelet-command",
                format!("kubelet\n{}", self.kubelet_flags.join("\n")),
            ));
        }
        if !self.facts.contains_key("cni-programs") {
            let paths =
                ["bridge", "host-local", "portmap"].map(|name| format!("/opt/cni/bin/{name}"));
            facts.push(("cni-programs", paths.join("\n")));
        }
        for (key, path) in [
            ("kubelet-server", KUBELET_CONF),
            ("master-address", API_SERVER),
        ] {
            facts.extend(self.files.get(path).map(|address| (key, address.clone())));
        }
        facts.extend(self.api_server().map(|own| ("api-server", own)));
        for (key, folder) in [
            ("cni-files", "/etc/cni/net.d/"),
            ("static-pods", "/etc/kubernetes/manifests/"),
        ] {
            let paths = self.files.keys().filter(|path| path.starts_with(folder));
            facts.push((key, Vec::from_iter(paths.cloned()).join("\n")));
        }
        facts
    }

    /// Writes a step's files, as `write_files` does.
    pub fn write_files(&mut self, step: &Step) {
        for (index, path) in step.list("FILE_PATHS").iter().enumerate() {
            if step.list("FILE_MODES")[index].is_empty() {
                self.files.remove(path);
            } else {
                self.write(path, &step.list("FILE_TEXTS")[index]);
            }
        }
    }

    /// Takes away what a wipe does.
    pub fn wipe(&mut self) {
        let folders = [
            "/etc/kubernetes/",
            "/etc/cni/",
            "/etc/k8s-cluster/routes",
            "/etc/systemd/system/k8s-cluster-routes",
        ];
        self.files
            .retain(|path, _| !folders.iter().any(|folder| path.starts_with(folder)));
        self.files
            .retain(|path, _| !path.starts_with(&format!("{STATE}/applied/")));
        for name in [
            "node-name",
            "after-join",
            "joining",
            "initialising",
            "upgrading",
            "rebooting",
            "resetting",
            "readdressing",
            "unfinished-renew-certs",
            "unfinished-adopt",
        ] {
            self.clear_marker(name);
        }
        self.services.remove("k8s-cluster-routes");
        self.pod_routes.clear();
        self.kubelet_started = None;
    }

    pub fn stop_vip(&mut self) {
        self.services.remove("keepalived");
        self.files.remove("/etc/keepalived/keepalived.conf");
    }

    /// The results of probe.sh.
    pub fn probe(&self, step: &Step) -> Vec<(String, String)> {
        let (interface, mtu) = self.interface;
        let mut addresses = json!([{"ifname": interface, "mtu": mtu, "addr_info": [{"local": self.address, "prefixlen": 24}]}]);
        if let Some((address, prefix)) = self.bridge_range.and_then(|range| range.split_once('/')) {
            let info = json!([{"local": address, "prefixlen": prefix.parse::<u8>().unwrap()}]);
            addresses
                .as_array_mut()
                .unwrap()
                .push(json!({"ifname": "cni0", "addr_info": info}));
        }
        let mut routes = vec![
            json!({"dst": "default", "dev": "eth0"}),
            json!({"dst": "192.0.2.0/24", "dev": "eth0"}),
        ];
        for (range, via) in self
            .pod_routes
            .iter()
            .filter_map(|line| line.split_once(' '))
        {
            routes.push(json!({"dst": range, "gateway": via, "dev": "eth0", "protocol": "133"}));
        }
        let routes = json!(routes);
        let markers = self
            .files
            .keys()
            .filter_map(|path| path.strip_prefix(STATE)?.split('/').nth(1));
        let tools = step
            .list("TOOLS")
            .iter()
            .filter(|tool| self.tools.contains(tool));
        let mut found: BTreeMap<String, String> = [
            ("hostname", self.name.clone()),
            ("architecture", "x86_64".into()),
            ("boot-id", format!("boot {} of {}", self.reboots, self.name)),
            ("network-namespace", "net:[4026531840]".into()),
            ("cpus", "2".into()),
            ("disk:kubelet", DISK.into()),
            ("disk:images", DISK.into()),
            ("disk:etcd", DISK.into()),
            ("disk:programs", DISK.into()),
            ("state", self.state().into()),
            ("libc", "glibc 2.41".into()),
            ("systemd", "yes".into()),
            ("bridge-netfilter", "yes".into()),
            ("cgroup2", "cpuset cpu io memory pids".into()),
            ("addresses", addresses.to_string()),
            ("routes", routes.to_string()),
            ("tools", tools.cloned().collect::<Vec<_>>().join(" ")),
            ("flags", markers.collect::<Vec<_>>().join(" ")),
            ("units", self.units()),
            ("kubelet-started", self.kubelet_started_text()),
            ("joined", self.joined.to_string()),
            ("home", "/home/ubuntu".into()),
            ("clock", now().to_string()),
        ]
        .map(|(key, text)| (key.to_owned(), text))
        .into();
        for (path, text) in &self.files {
            let is_sysctl = step
                .list("SYSCTLS")
                .iter()
                .any(|name| *path == format!("/proc/sys/{name}"));
            if is_sysctl
                || step.list("PATHS").contains(path)
                || path.starts_with("/etc/containerd/certs.d/")
                || path.starts_with("/etc/cni/net.d/")
                || path.contains("/kubelet.service.d/")
            {
                found.insert(format!("file:{path}"), text.clone());
            }
        }
        for (key, text) in self.live_facts() {
            found.insert(key.into(), text);
        }
        for (program, version) in &self.programs {
            found.insert(format!("installed:{program}"), version.clone());
        }
        if let Some(text) = self.files.get(USER_KUBECONFIG) {
            found.insert("user-kubeconfig".into(), text.clone());
        }
        for (key, text) in &self.facts {
            found.remove(*key);
            if !text.is_empty() {
                found.insert(key.to_string(), text.to_string());
            }
        }
        found.into_iter().collect()
    }

    pub fn kubelet_started_text(&self) -> String {
        self.kubelet_started
            .map(|time| time.to_string())
            .unwrap_or_default()
    }

    fn units(&self) -> String {
        let unit = |name: &&str| {
            let state = match *name {
                "kubelet" if self.kubelet_started.is_none() => "dead",
                _ => "running",
            };
            format!("Id={name}.service\nSubState={state}\nUnitFileState=enabled")
        };
        self.services
            .iter()
            .map(unit)
            .collect::<Vec<_>>()
            .join("\n\n")
    }
}

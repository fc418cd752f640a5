//! The made-up hosts and their one cluster, and what the API server shows of them.

use super::cluster::{Cluster, key_of, object, text, with_status};
use super::host::Host;
use super::kubectl::Watch;
use serde_json::{Value, json};
use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, SystemTime};

#[derive(Clone, Debug)]
pub struct Model {
    pub hosts: Vec<Host>,
    /// Empty until `kubeadm init`.
    pub cluster: Cluster,
    /// A snapshot of etcd holds only its position in this list.
    pub backups: Vec<Cluster>,
    /// The backup that a restore is about to put in place.
    pub unpacked: Cluster,
    /// Every list that was served. Its position is its resourceVersion.
    pub lists: Vec<Vec<Value>>,
    pub watches: BTreeMap<String, Watch>,
    /// Counts the looks at the API server, so that a live kubelet's lease differs at each.
    looks: u64,
}

impl Default for Model {
    /// The fresh hosts m1 to m3 at 192.0.2.11 to 13, and w1 to w40 at 192.0.2.21 to 60.
    fn default() -> Model {
        Model::with_workers(40)
    }
}

impl Model {
    /// The workers after w40 get addresses of 198.18.0.0/15, which is reserved for benchmarks.
    pub fn with_workers(count: usize) -> Model {
        let masters = (1..=3)
            .map(|number| Host::fresh(&format!("m{number}"), &format!("192.0.2.{}", 10 + number)));
        let workers = (1..=count).map(|number| {
            let address = if number <= 40 {
                format!("192.0.2.{}", 20 + number)
            } else {
                format!("198.18.{}.{}", 3 + number / 250, 1 + number % 250)
            };
            Host::fresh(&format!("w{number}"), &address)
        });
        Model {
            hosts: masters.chain(workers).collect(),
            cluster: Cluster::default(),
            backups: Vec::new(),
            unpacked: Cluster::default(),
            lists: Vec::new(),
            watches: BTreeMap::new(),
            looks: 0,
        }
    }

    /// The host of this name or address.
    pub fn find(&mut self, name: &str) -> Option<&mut Host> {
        self.hosts
            .iter_mut()
            .find(|host| host.name == name || host.address == name)
    }

    pub fn host(&mut self, name: &str) -> &mut Host {
        self.find(name)
            .unwrap_or_else(|| panic!("there is no host {name}"))
    }

    /// The host that registered at this address, even if it has moved since.
    fn at(&self, address: &str) -> &Host {
        let first = self.hosts.iter().find(|host| host.first_address == address);
        let present = self.hosts.iter().find(|host| host.address == address);
        first.or(present).expect("a host at that address")
    }

    pub fn is_member_healthy(&self, address: &str) -> bool {
        let host = self.at(address);
        host.state() == "master" && host.address == address && !host.is_down && !host.has_sick_etcd
    }

    /// Whether most of etcd's members are healthy, without which no API server answers.
    pub fn has_quorum(&self) -> bool {
        let members = self.cluster.members.values();
        members
            .filter(|address| self.is_member_healthy(address))
            .count()
            * 2
            > self.cluster.members.len()
    }

    /// Every object with its status, and the pods and leases that the nodes would make.
    pub fn view(&mut self) -> Vec<Value> {
        self.looks += 1;
        let stored = self
            .cluster
            .objects
            .values()
            .filter(|object| object["kind"] != "Node");
        let mut all: Vec<Value> = stored.cloned().map(with_status).collect();
        self.balance_load(&mut all);
        let mut ready_nodes = Vec::new();
        let unmoved = self
            .hosts
            .iter()
            .rev()
            .map(|host| (host.first_address.as_str(), host));
        let unmoved: HashMap<&str, &Host> = unmoved.collect();
        for node in self.cluster.all("Node") {
            let name = text(&node["metadata"]["name"]);
            let address = text(&node["status"]["addresses"][0]["address"]);
            let host = unmoved
                .get(address)
                .copied()
                .unwrap_or_else(|| self.at(address));
            let is_alive =
                host.kubelet_started.is_some() && host.is_in_our_cluster() && !host.is_down;
            let problem = self.problem_of(host, is_alive);
            if problem.is_none() {
                ready_nodes.push(name);
            }
            all.push(reported(node.clone(), host, problem));
            let mut lease = object("Lease", "kube-node-lease", name);
            lease["spec"] = json!({"renewTime": if is_alive { self.looks } else { 0 }.to_string()});
            all.push(lease);
            for (_, namespace, set) in self.cluster.all("DaemonSet").map(key_of) {
                let mut pod = pod(&namespace, &format!("{set}-{name}"), name);
                pod["metadata"]["ownerReferences"] =
                    json!([{"kind": "DaemonSet", "name": set, "controller": true}]);
                if host.crashing_pod.as_ref() == Some(&set) {
                    pod["status"] = crash_loop(self.looks);
                }
                all.push(pod);
            }
        }
        all.push(self.controller_lease());
        for (_, namespace, name) in self.cluster.all("Service").map(key_of) {
            let mut slice = object("EndpointSlice", &namespace, &name);
            slice["endpoints"] = json!([{}]);
            all.push(slice);
        }
        for set in all
            .iter_mut()
            .filter(|object| object["kind"] == "DaemonSet")
        {
            let behind = self.hosts.iter().filter(|host| host.keeps_old_pods).count();
            let nodes = ready_nodes.len();
            set["status"] = json!({
                "desiredNumberScheduled": nodes, "currentNumberScheduled": nodes,
                "numberAvailable": nodes, "updatedNumberScheduled": nodes.saturating_sub(behind),
            });
        }
        if let Some(node) = ready_nodes.first() {
            let mut dns = pod("kube-system", "coredns", node);
            dns["metadata"]["ownerReferences"] =
                json!([{"kind": "ReplicaSet", "name": "coredns", "controller": true}]);
            dns["metadata"]["labels"] = json!({"k8s-app": "kube-dns"});
            if self.hosts.iter().any(|host| host.has_unready_dns) {
                dns["status"]["conditions"][0]["status"] = "False".into();
            }
            all.push(dns);
        }
        all
    }

    /// The first address of MetalLB's pool, which every LoadBalancer Service gets.
    fn balanced_address(&self) -> Option<&str> {
        let pool = self.cluster.all("IPAddressPool").next()?;
        text(&pool["spec"]["addresses"][0]).split('-').next()
    }

    fn balance_load(&self, all: &mut Vec<Value>) {
        let Some(address) = self.balanced_address() else {
            return;
        };
        let mut statuses = Vec::new();
        for service in all
            .iter_mut()
            .filter(|object| object["spec"]["type"] == "LoadBalancer")
        {
            service["status"] = json!({"loadBalancer": {"ingress": [{"ip": address}]}});
            let mut status = object("ServiceL2Status", "metallb-system", "l2");
            status["status"] =
                json!({"node": "w1", "serviceNamespace": service["metadata"]["namespace"]});
            statuses.push(status);
        }
        all.extend(statuses);
    }

    /// Whether ARP finds this address: a host's, the gateway's or the load balancer's.
    pub fn answers_at(&self, address: &str) -> bool {
        let is_announced = self.balanced_address() == Some(address)
            && !self.hosts.iter().any(|host| host.drops_further_addresses);
        is_announced
            || address == "192.0.2.1"
            || self.hosts.iter().any(|host| host.address == address)
    }

    fn controller_lease(&self) -> Value {
        let is_idle = self.hosts.iter().any(|host| host.has_idle_controllers);
        let held = if is_idle { 60 } else { 60 + self.looks };
        let time = |seconds| {
            humantime::format_rfc3339_micros(SystemTime::UNIX_EPOCH + Duration::from_secs(seconds))
                .to_string()
        };
        let mut lease = object("Lease", "kube-system", "kube-controller-manager");
        lease["spec"] = json!({"acquireTime": time(0), "renewTime": time(held)});
        lease
    }

    /// Why this host's Node is not Ready.
    fn problem_of(&self, host: &Host, is_alive: bool) -> Option<&'static str> {
        let has_bridge = host
            .files
            .contains_key("/etc/cni/net.d/10-k8s-cluster.conflist");
        let has_daemon_set = self
            .cluster
            .names("DaemonSet")
            .iter()
            .any(|name| name != "kube-proxy");
        if !is_alive {
            Some("Kubelet stopped posting node status.")
        } else if host.stays_not_ready || !(has_bridge || has_daemon_set) {
            Some("container runtime network not ready: cni plugin not initialized")
        } else {
            None
        }
    }
}

/// The Node with what its kubelet reports.
fn reported(mut node: Value, host: &Host, problem: Option<&str>) -> Value {
    let started =
        SystemTime::UNIX_EPOCH + Duration::from_secs(host.kubelet_started.unwrap_or_default());
    node["status"]["conditions"] = json!([{
        "type": "Ready",
        "status": if problem.is_none() { "True" } else { "False" },
        "reason": if problem.is_none() { "KubeletReady" } else { "KubeletNotReady" },
        "message": problem,
        "lastHeartbeatTime": humantime::format_rfc3339_seconds(started).to_string(),
    }]);
    if host.has_disk_pressure {
        let pressure = json!({"type": "DiskPressure", "status": "True", "reason": "KubeletHasDiskPressure", "message": "kubelet has disk pressure"});
        node["status"]["conditions"]
            .as_array_mut()
            .unwrap()
            .push(pressure);
    }
    if let Some(address) = host.node_address() {
        node["status"]["addresses"][0]["address"] = address.into();
    }
    node["status"]["nodeInfo"] = json!({
        "machineID": host.files.get("/etc/machine-id"),
        "systemUUID": host.files.get(super::host::UUID_FILE),
        "kubeletVersion": format!("v{}", host.kubelet_version),
        "containerRuntimeVersion": format!("containerd://{}", host.programs["containerd"]),
    });
    node
}

fn pod(namespace: &str, name: &str, node: &str) -> Value {
    let mut pod = object("Pod", namespace, name);
    pod["spec"] = json!({"nodeName": node});
    with_status(pod)
}

/// The status of a pod whose second init container has failed so often.
fn crash_loop(restarts: impl Into<Value>) -> Value {
    let waiting = |reason: &str| json!({"waiting": {"reason": reason}});
    json!({
        "phase": "Pending",
        "initContainerStatuses": [
            {"name": "upgrade-ipam", "ready": true},
            {"name": "install-cni", "ready": false, "restartCount": restarts.into(), "state": waiting("CrashLoopBackOff")},
        ],
        "containerStatuses": [{"name": "calico-node", "ready": false, "state": waiting("PodInitializing")}],
    })
}

//! A running cluster, described as a cluster file would. It changes nothing, and leaves every secret out.

use super::adoption::{discovery, findings};
use crate::cluster::Cluster;
use crate::config::{NodeSettings, Taint, pattern};
use crate::failure::Result;
use crate::kube::{CONTROL_PLANE, NodeView, text};
use crate::node::facts::kubelet_flags;
use crate::node::install::registries;
use crate::node::kubeadm::labels;
use crate::node::{Machine, SurveyedHost};
use crate::spec::ClusterSpec;
use crate::survey;
use crate::survey::checks::Purpose;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value, json};

pub struct Description {
    /// The cluster file's keys, apart from `version`, `ssh` and `kubeadm-config`.
    pub keys: Map<String, Value>,
    /// The documents for the file that `kubeadm-config` names.
    pub kubeadm: Vec<Value>,
    /// A secret that `up` was given is missing from those, so `up` would take it from the cluster.
    pub kubeadm_is_incomplete: bool,
    /// The other files that the keys name, each with its text.
    pub files: Vec<(String, String)>,
    /// What the cluster has, and the file cannot hold.
    pub left_out: Vec<String>,
}

pub fn of(cluster: &mut Cluster) -> Result<Description> {
    discovery::complete_record(cluster)?;
    let config = &cluster.run.config;
    let spec = ClusterSpec::resolve(config, Default::default(), Some(&cluster.state))?;
    let survey = survey::members::of_hosts(
        cluster,
        discovery::hosts(cluster).reached,
        Purpose::Describe,
        spec,
    )?;
    let spec = &survey.spec;

    let mut settings = spec.settings.clone();
    settings.kubeadm_config = None;
    settings.allows_cgroup_v1 = None;
    let chosen_versions = settings.addon_versions.take().unwrap_or_default();
    // Several masters get them unasked.
    if spec.has_balancers() {
        settings.endpoint = None;
    }
    let running = cluster.state.running();
    settings.pod_cidr = running.pod_cidr.or(running.recorded.pod_cidr);
    let mut description = Description {
        keys: Map::from_iter([("kubernetes".into(), json!(spec.version))]),
        kubeadm: Vec::new(),
        kubeadm_is_incomplete: false,
        files: Vec::new(),
        left_out: Vec::new(),
    };
    description
        .keys
        .extend(json!(settings).as_object().cloned().unwrap_or_default());
    description.add_kubeadm(spec);
    description.add_registries(&survey.lead().machine);
    if cluster.state.has_network_of_others() {
        let network = cluster.state.describe_network();
        description
            .left_out
            .push(format!("the settings of its pod network ({network})"));
    }
    let addons = cluster
        .state
        .addons()
        .into_iter()
        .map(|(addon, _)| addon.with_version(chosen_versions.get(addon.name())));
    description.set("addons", json!(Vec::from_iter(addons)));

    let (mut masters, mut workers) = (Vec::new(), Vec::new());
    for node in &cluster.state.nodes {
        let surveyed = survey
            .nodes
            .iter()
            .find(|own| *own.machine.name == node.name);
        if let Some(surveyed) = surveyed {
            description.name_the_edits(cluster, spec, surveyed)?;
        }
        let Some(entry) = host_entry(cluster, node, surveyed.map(|own| &own.machine)) else {
            description
                .left_out
                .push(format!("the node {}, which has no IPv4 address", node.name));
            continue;
        };
        let runs_workloads = node
            .taints
            .iter()
            .all(|taint| taint["key"] != CONTROL_PLANE);
        if !node.master || (runs_workloads && spec.settings.single_node != Some(true)) {
            workers.push(entry.clone());
        }
        if node.master {
            masters.push(entry);
        }
    }
    description.set("masters", masters.into());
    description.set("workers", workers.into());
    Ok(description)
}

impl Description {
    fn set(&mut self, key: &str, value: Value) {
        set_unless_empty(&mut self.keys, key, value);
    }

    fn add_kubeadm(&mut self, spec: &ClusterSpec) {
        for mut document in spec.kubeadm.documents().cloned() {
            for name in take_secrets(&mut document) {
                self.left_out
                    .push(format!("kubeadm's {name}, which may be a secret"));
            }
            self.kubeadm.push(document);
        }
        let mut asked = spec.asked_kubeadm.documents().cloned();
        self.kubeadm_is_incomplete =
            asked.any(|mut document| !take_secrets(&mut document).is_empty());
    }

    /// Those that this tool has given the master. A file without them would take them away.
    fn add_registries(&mut self, master: &Machine) {
        let mut all = json!({});
        for (host, url, authority) in registries::stored_ways(&master.facts) {
            if url.starts_with("http://") {
                all[host]["plain-http"] = true.into();
            }
            if let Some(pem) = authority {
                let file = format!("{}.pem", host.replace(':', "-"));
                all[host]["ca"] = file.clone().into();
                self.files.push((file, format!("{pem}\n")));
            }
        }
        for (server, login) in registries::stored_logins(&master.facts) {
            let host = server.replace("registry-1.docker.io", "docker.io");
            let login = BASE64_STANDARD.decode(login).unwrap_or_default();
            let file = format!("{}.password", host.replace(':', "-"));
            all[&host]["user"] = json!(String::from_utf8_lossy(&login).split(':').next());
            all[&host]["password-file"] = file.clone().into();
            self.left_out
                .push(format!("the password of {host}; put it in {file}"));
        }
        self.set("registries", all);
    }

    fn name_the_edits(
        &mut self,
        cluster: &Cluster,
        spec: &ClusterSpec,
        node: &SurveyedHost,
    ) -> Result<()> {
        let machine = &node.machine;
        let mut edits = findings::hand_edits(cluster, spec, node)?;
        if machine.is_adopted() || machine.is_managed_elsewhere() {
            edits.push("containerd's configuration".into());
        }
        if !edits.is_empty() {
            self.left_out
                .push(format!("on {}: {}", machine.name, edits.join(", ")));
        }
        Ok(())
    }
}

/// Takes out the flags and variables that hold a password, and not just the name of its file. Returns their names.
fn take_secrets(value: &mut Value) -> Vec<String> {
    let is_secret = |item: &mut Value| {
        let value = text(&item["value"]);
        let has_secret_name =
            pattern!("(?i)(password|secret|token|key)$").is_match(&text(&item["name"]));
        let is_a_file = value.is_empty() || value.starts_with('/');
        (has_secret_name && !is_a_file) || pattern!("://[^/]*@").is_match(&value)
    };
    let mut names = Vec::new();
    if let Some(items) = value.as_array_mut() {
        names.extend(
            items
                .extract_if(.., is_secret)
                .map(|item| text(&item["name"])),
        );
    }
    for inner in value.as_object_mut().into_iter().flat_map(Map::values_mut) {
        names.extend(take_secrets(inner));
    }
    names
}

fn set_unless_empty(keys: &mut Map<String, Value>, key: &str, value: Value) {
    if ![Value::Null, json!([]), json!({})].contains(&value) {
        keys.insert(key.into(), value);
    }
}

/// `machine` is `None` for a node that was not reached.
fn host_entry(cluster: &Cluster, node: &NodeView, machine: Option<&Machine>) -> Option<Value> {
    let recorded = cluster
        .state
        .record
        .as_ref()
        .and_then(|record| record.nodes.get(&node.name));
    let recorded = recorded.cloned().unwrap_or_default();
    let mut entry = Map::new();
    let (address, jump) = match machine {
        Some(machine) => (machine.spec.address.clone(), machine.spec.jump.clone()),
        None => (
            recorded
                .ssh
                .or_else(|| node.address?.to_string().parse().ok()),
            recorded.jump,
        ),
    };
    match &address {
        Some(address) => entry.insert("host".into(), json!(address)),
        None => entry.insert("local".into(), machine.map(|_| true)?.into()),
    };
    set_unless_empty(&mut entry, "jump", json!(jump));
    if address.as_ref().is_none_or(|own| own.name != node.name)
        || machine.is_some_and(|own| own.facts.hostname != node.name)
    {
        entry.insert("node-name".into(), node.name.clone().into());
    }

    let mut settings = labels_and_taints(node);
    if let Some(machine) = machine.filter(|own| own.is_adopted() || own.is_managed_elsewhere()) {
        let flags = kubelet_flags::of_owner(&machine.facts).into_iter();
        settings
            .kubelet_args
            .extend(flags.filter_map(|(name, value)| Some((name.parse().ok()?, value))));
    }
    settings.kubelet_args.extend(recorded.settings.kubelet_args);
    entry.extend(json!(settings).as_object()?.clone());
    if entry.len() == 1 && address.is_some() {
        return entry.remove("host");
    }
    Some(entry.into())
}

/// Without those that Kubernetes and `setup-ceph` set by themselves.
fn labels_and_taints(node: &NodeView) -> NodeSettings {
    let is_automatic = |key: &str| {
        [CONTROL_PLANE, labels::CEPH].contains(&key)
            || pattern!(r"^((beta|node|node\.cloudprovider)\.)?kubernetes\.io/").is_match(key)
    };
    let mut settings = NodeSettings::default();
    for (key, value) in node.labels.as_object().into_iter().flatten() {
        if let (false, Ok(key), Ok(value)) = (is_automatic(key), key.parse(), text(value).parse()) {
            settings.labels.insert(key, value);
        }
    }
    for taint in &node.taints {
        let [key, value, effect] = ["key", "value", "effect"].map(|field| text(&taint[field]));
        if !is_automatic(&key) {
            settings
                .taints
                .extend(format!("{key}={value}:{effect}").parse::<Taint>());
        }
    }
    settings
}

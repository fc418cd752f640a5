//! A running cluster, as found at the start of a run.

use super::pods::namespaces_of;
use super::{Api, EndpointChange, NodeView, Record, SystemPods, items, text};
use crate::config::resolve::Running;
use crate::config::{
    AddressRange, Cidr, Cni, Endpoint, KubeadmOverrides, NamedAddon, Version, yaml,
};
use crate::failure::{Context, Failure, Result};
use serde_json::Value;
use std::collections::BTreeMap;
use std::net::Ipv4Addr;

pub const KUBE_PROXY: &str = "kube-system/kube-proxy";

#[derive(Clone, Debug)]
pub struct ClusterState {
    pub version: Version,
    /// kubeadm's ClusterConfiguration.
    pub config: Value,
    /// `None` for a cluster that another tool built.
    pub record: Option<Record>,
    pub nodes: Vec<NodeView>,
    /// The pods and DaemonSets of kube-system and of the pod network's namespaces.
    pub system: SystemPods,
    /// The data of kube-system's ConfigMaps, by their names.
    pub config_maps: BTreeMap<String, Value>,
}

impl ClusterState {
    pub fn read(api: &Api) -> Result<ClusterState> {
        let objects = api.get(&["configmaps,nodes,pods,daemonsets", "-n", "kube-system"])?;
        let map =
            |name: &str| items(&objects, "ConfigMap").find(|map| map["metadata"]["name"] == name);
        let kubeadm = map("kubeadm-config").ok_or_else(|| {
            Failure::refused(
                "the cluster has no kubeadm-config, so kubeadm did not finish building it",
            )
            .hint("start again with: k8s-cluster reset MASTER")
        })?;
        let config = yaml::documents(&text(&kubeadm["data"]["ClusterConfiguration"]))
            .or_fail("cannot read the cluster's kubeadm-config")?
            .pop()
            .unwrap_or_default();
        let record = map(Record::NAME).map(Record::parse).transpose()?;
        let mut system = SystemPods::default();
        system.add(&objects);
        for namespace in record
            .iter()
            .flat_map(|record| namespaces_of(&record.network.daemon_sets))
        {
            system.add(&api.get(&["pods,daemonsets", "-n", namespace])?);
        }
        Ok(ClusterState {
            version: text(&config["kubernetesVersion"])
                .parse()
                .or_fail("the cluster's kubeadm-config")?,
            nodes: NodeView::all_in(&objects),
            config_maps: items(&objects, "ConfigMap")
                .map(|map| (text(&map["metadata"]["name"]), map["data"].clone()))
                .collect(),
            record,
            system,
            config,
        })
    }

    /// The cluster as a backup describes it, which is without nodes or pods.
    pub fn backed_up(config: &Value, record: &Value) -> Result<ClusterState> {
        Ok(ClusterState {
            version: text(&config["kubernetesVersion"])
                .parse()
                .or_fail("the backup's configuration")?,
            config: config.clone(),
            record: Some(record)
                .filter(|record| !record.is_null())
                .map(Record::parse)
                .transpose()?,
            nodes: Vec::new(),
            system: SystemPods::default(),
            config_maps: BTreeMap::new(),
        })
    }

    /// The KubeProxyConfiguration that every node's kube-proxy starts with.
    pub fn proxy_config(&self) -> Option<Value> {
        self.document("kube-proxy", "config.conf")
    }

    /// The KubeletConfiguration that kubeadm gives every node.
    pub fn kubelet_config(&self) -> Option<Value> {
        self.document("kubelet-config", "kubelet")
    }

    fn document(&self, config_map: &str, key: &str) -> Option<Value> {
        let stored = self.config_maps.get(config_map)?[key].as_str()?;
        yaml::documents(stored).ok()?.pop().filter(Value::is_object)
    }

    /// What the owner had chosen when the cluster was adopted. `None` if it never was.
    pub fn adopted_kubeadm(&self) -> Option<&KubeadmOverrides> {
        self.record.as_ref()?.adopted.as_ref()
    }

    /// The owner's choices, and over them what this tool was asked for.
    pub fn whole_kubeadm(&self) -> KubeadmOverrides {
        let adopted = self.adopted_kubeadm().cloned().unwrap_or_default();
        adopted.under(&self.recorded_kubeadm())
    }

    /// What this tool was asked for.
    pub fn recorded_kubeadm(&self) -> KubeadmOverrides {
        let record = self.record.as_ref();
        record
            .and_then(|record| record.settings.kubeadm_config.clone())
            .unwrap_or_default()
    }

    /// Whether kube-proxy's DaemonSet is gone from a network that needs it. Whoever replaces it deletes its ConfigMap too.
    pub fn has_lost_kube_proxy(&self) -> bool {
        let cni = self
            .record
            .as_ref()
            .and_then(|record| record.settings.cni.as_ref());
        matches!(cni, Some(Cni::Bridge | Cni::Calico | Cni::Flannel))
            && self.config_maps.contains_key("kube-proxy")
            && self
                .whole_kubeadm()
                .get("ClusterConfiguration", "/proxy/disabled")
                != Some(&true.into())
            && !self.system.daemon_sets.iter().any(|set| set == KUBE_PROXY)
    }

    /// Whether another tool built it, and left CoreDNS out.
    pub fn was_built_without_dns(&self) -> bool {
        self.has_network_of_others()
            && !self.config_maps.contains_key("coredns")
            && !self.system.pods.iter().any(|pod| pod.is_dns)
    }

    /// Whether CoreDNS was installed, and has no pod at all.
    pub fn has_lost_dns(&self) -> bool {
        self.config_maps.contains_key("coredns") && !self.system.pods.iter().any(|pod| pod.is_dns)
    }

    /// The address of the Service `kubernetes`, which is the first of the first range, if that is IPv4.
    pub fn api_service(&self) -> Option<Ipv4Addr> {
        let ranges = self.config["networking"]["serviceSubnet"].as_str()?;
        let first: Cidr = ranges.split(',').next()?.parse().ok()?;
        Some(first.first_host())
    }

    /// The endpoint in kubeadm's configuration. Without one, the nodes use their only master's address.
    pub fn endpoint(&self) -> Option<Endpoint> {
        self.config["controlPlaneEndpoint"].as_str()?.parse().ok()
    }

    pub fn endpoint_change(&self) -> Option<&EndpointChange> {
        self.record.as_ref()?.endpoint_change.as_ref()
    }

    pub fn has_own_etcd(&self) -> bool {
        self.config["etcd"]["external"].is_null()
    }

    /// Whether a pod network works here that this tool never finished applying.
    pub fn has_network_of_others(&self) -> bool {
        let record = self.record.as_ref();
        let is_unknown = record.is_none_or(|record| record.network == Default::default());
        self.has_owners_network() || (is_unknown && self.nodes.iter().any(|node| node.ready))
    }

    /// Whether the pod network came with an adopted cluster.
    pub fn has_owners_network(&self) -> bool {
        let record = self.record.as_ref();
        record.is_some_and(|record| record.network.is_owners())
    }

    /// The version in the image of the recorded network's first DaemonSet.
    pub fn network_version(&self) -> Option<&Version> {
        let first = self.record.as_ref()?.network.daemon_sets.first()?;
        self.system.versions.get(first)
    }

    /// The pod network in words, such as `calico 3.32.1`.
    pub fn describe_network(&self) -> String {
        let record = self.record.clone().unwrap_or_default();
        let sets = &record.network.daemon_sets;
        let name = match (record.settings.cni, self.network_version()) {
            (Some(Cni::None) | None, _) if !sets.is_empty() => sets.join(" and "),
            (Some(Cni::None) | None, _) if self.has_network_of_others() => "not known".into(),
            (Some(cni), Some(version)) if !cni.is_own_manifest() => format!("{cni} {version}"),
            (cni, _) => cni.unwrap_or(Cni::None).to_string(),
        };
        if self.has_owners_network() {
            return format!("{name}, managed by you");
        }
        name
    }

    /// The named add-ons that this tool has installed. The release 421f52f recorded only the load balancer, and no version.
    pub fn addons(&self) -> Vec<(NamedAddon, Option<&Version>)> {
        let Some(record) = &self.record else {
            return Vec::new();
        };
        let mut all = Vec::from_iter(record.addons.keys().filter_map(|name| name.parse().ok()));
        all.extend(record.load_balancer.map(NamedAddon::LoadBalancer));
        all.sort();
        let with_version = |addon: NamedAddon| (addon, record.addons.get(addon.name()));
        all.into_iter().map(with_version).collect()
    }

    /// The recorded range of the `load-balancer` add-on.
    pub fn load_balancer(&self) -> Option<AddressRange> {
        self.record.as_ref()?.load_balancer
    }

    pub fn node(&self, name: &str) -> Option<&NodeView> {
        self.nodes.iter().find(|node| node.name == name)
    }

    /// What the cluster contributes to a run's settings.
    pub fn running(&self) -> Running {
        let record = self.record.clone().unwrap_or_default();
        let mut recorded = record.settings;
        // A version is recorded before it is installed, and one that failed must not be tried for ever.
        if let Some(chosen) = &mut recorded.addon_versions {
            chosen.retain(|name, version| record.addons.get(name) == Some(version));
        }
        Running {
            recorded,
            version: self.version.clone(),
            pod_cidr: self.range("podSubnet"),
            service_cidr: self.range("serviceSubnet"),
        }
    }

    /// `podSubnet` or `serviceSubnet`; of a dual-stack pair, the IPv4 one.
    fn range(&self, key: &str) -> Option<Cidr> {
        self.config["networking"][key]
            .as_str()?
            .split(',')
            .find_map(|range| range.parse().ok())
    }

    /// The DaemonSets that a node's network needs: kube-proxy's, and the pod network's.
    pub fn network_daemon_sets(&self) -> Vec<String> {
        let proxy = self
            .system
            .daemon_sets
            .iter()
            .filter(|set| *set == KUBE_PROXY);
        proxy
            .chain(
                self.record
                    .iter()
                    .flat_map(|record| &record.network.daemon_sets),
            )
            .cloned()
            .collect()
    }
}

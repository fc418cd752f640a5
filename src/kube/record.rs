//! The ConfigMap in which a cluster remembers how it was built. docs/architecture.md gives its format.

use super::Api;
use super::fingerprint::Fingerprint;
use crate::config::{
    AddressRange, Endpoint, HostAddress, KubeadmOverrides, NodeName, NodeSettings, Settings,
    Version,
};
use crate::failure::{Context, Failure, Result};
use crate::remote::Step;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use std::collections::BTreeMap;
use std::net::Ipv4Addr;

/// The second is written only while the cluster has what a release that knows only the first would harm.
const FORMATS: [&str; 2] = ["1", "2"];
const ADDON: &str = "addon.";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Record {
    pub settings: Settings,
    pub network: NetworkRecord,
    pub load_balancer: Option<AddressRange>,
    /// The version of each named add-on that this tool has installed.
    pub addons: BTreeMap<String, Version>,
    /// What kubeadm's configuration held when the cluster was adopted. The settings' own goes over it.
    pub adopted: Option<KubeadmOverrides>,
    pub endpoint_change: Option<EndpointChange>,
    pub nodes: BTreeMap<String, NodeRecord>,
}

/// Says that the endpoint in the settings is new, and that some node may still use the former one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct EndpointChange {
    /// By the master's clock. A Node that is younger has never had the former endpoint.
    pub since: String,
    /// The masters keep these until every node has followed.
    pub former_vips: Vec<Ipv4Addr>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct NetworkRecord {
    /// Identifies what was last applied in full: a manifest, or the bridge network's routes.
    pub applied: String,
    /// Each as `namespace/name`.
    pub daemon_sets: Vec<String>,
}

impl NetworkRecord {
    const OWNERS: &str = "by-its-owner";

    /// A network that `adopt` has found, and that this tool never applies.
    pub fn of_owner(daemon_sets: Vec<String>) -> NetworkRecord {
        NetworkRecord {
            applied: Self::OWNERS.into(),
            daemon_sets,
        }
    }

    pub fn is_owners(&self) -> bool {
        self.applied == Self::OWNERS
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct NodeRecord {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ssh: Option<HostAddress>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub jump: Option<HostAddress>,
    /// The machine whose disks were given to Ceph. Its Node gets Ceph's label back if it is made anew, as in a restore.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ceph_machine: Option<Fingerprint>,
    /// The machine that is this node.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub machine: Option<Fingerprint>,
    /// What this tool has set, and so may remove.
    #[serde(flatten)]
    pub settings: NodeSettings,
}

impl Record {
    pub const NAME: &str = "k8s-cluster";

    /// Everything passes the same validation as a flag would, since it ends up in ssh's arguments.
    pub fn parse(config_map: &Value) -> Result<Record> {
        let data = &config_map["data"];
        if !FORMATS.iter().any(|format| data["format"] == *format) {
            return Err(Failure::refused(format!(
                "the cluster's record has format {}, which is not known here",
                data["format"]
            ))
            .hint("use the newer k8s-cluster that wrote it"));
        }
        let mut record = Record::default();
        for (key, value) in data.as_object().into_iter().flatten() {
            let json = value.as_str().unwrap_or_default();
            let read = match (
                key.as_str(),
                key.strip_prefix("node.")
                    .and_then(|name| name.parse::<NodeName>().ok()),
            ) {
                ("settings", _) => {
                    serde_json::from_str(json).map(|settings| record.settings = settings)
                }
                ("network", _) => {
                    serde_json::from_str(json).map(|network| record.network = network)
                }
                ("load-balancer", _) => {
                    serde_json::from_str(json).map(|range| record.load_balancer = range)
                }
                ("adopted", _) => serde_json::from_str(json).map(|found| record.adopted = found),
                ("endpoint-change", _) => {
                    serde_json::from_str(json).map(|change| record.endpoint_change = change)
                }
                _ if key.starts_with(ADDON) => serde_json::from_str(json)
                    .map(|version| drop(record.addons.insert(key[ADDON.len()..].into(), version))),
                (_, Some(name)) => serde_json::from_str(json)
                    .map(|node| drop(record.nodes.insert(name.to_string(), node))),
                _ => Ok(()),
            };
            read.or_fail(format!("the cluster's record has a bad entry {key}"))
                .map_err(|failure| {
                    failure.hint("fix it with: kubectl -n kube-system edit configmap k8s-cluster")
                })?;
        }
        Ok(record)
    }

    fn data(&self) -> Map<String, Value> {
        let entry = |key: &str, value: Value| (key.to_owned(), Value::from(value.to_string()));
        let fixed = [
            entry("settings", json!(self.settings)),
            entry("network", json!(self.network)),
        ];
        let nodes = self
            .nodes
            .iter()
            .map(|(name, node)| entry(&format!("node.{name}"), json!(node)));
        let addons = self
            .addons
            .iter()
            .map(|(name, version)| entry(&format!("{ADDON}{name}"), json!(version)));
        let has_balancers = self
            .settings
            .endpoint()
            .is_some_and(Endpoint::is_of_balancers);
        let format = FORMATS[usize::from(has_balancers || self.endpoint_change.is_some())];
        let change = self.endpoint_change.iter();
        [("format".to_owned(), format.into())]
            .into_iter()
            .chain(fixed)
            .chain(
                self.load_balancer
                    .map(|range| entry("load-balancer", json!(range))),
            )
            .chain(
                self.adopted
                    .iter()
                    .map(|found| entry("adopted", json!(found))),
            )
            .chain(change.map(|change| entry("endpoint-change", json!(change))))
            .chain(addons)
            .chain(nodes)
            .collect()
    }

    pub fn manifest(&self) -> Value {
        let metadata = json!({"name": Self::NAME, "namespace": "kube-system"});
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": self.data()})
    }

    pub fn save(&self, api: &Api, stored: Option<&Record>) -> Result<()> {
        api.host.run_if(self.save_step(stored)).map(drop)
    }

    /// Writes only the entries that differ from `stored`, so that runs for different nodes can overlap.
    pub fn save_step(&self, stored: Option<&Record>) -> Option<Step> {
        const STEP: &str = "update the cluster's record";
        let Some(stored) = stored else {
            return Some(Api::apply_step(STEP, &self.manifest().to_string()));
        };
        let mut changed = self.data();
        for (key, value) in stored.data() {
            match changed.get(&key) {
                Some(now) if *now == value => changed.remove(&key),
                Some(_) => None,
                None => changed.insert(key, Value::Null),
            };
        }
        if changed.is_empty() {
            return None;
        }
        let patch = [
            "-n",
            "kube-system",
            "configmap",
            Self::NAME,
            "--type=merge",
            "--patch-file=/dev/stdin",
        ];
        Some(Api::change_step(
            STEP,
            &[&["patch"], &patch[..]].concat(),
            &json!({"data": changed}).to_string(),
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_format_1_and_writes_it_back() {
        let stored = json!({"data": {
            "format": "1",
            "settings": r#"{"name":"lab","cni":"bridge","pod-cidr":"10.244.0.0/16","crictl-version":"none"}"#,
            "network": r#"{"applied":"x","daemon-sets":["kube-system/n"]}"#,
            "node.w1": r#"{"ssh":"ubuntu@w1:2222"}"#,
        }});
        let record = Record::parse(&stored).unwrap();
        assert_eq!(record.nodes["w1"].ssh.as_ref().unwrap().port, Some(2222));
        assert_eq!(Record::parse(&record.manifest()).unwrap(), record);
    }

    #[test]
    fn refuses_a_target_that_is_an_ssh_option_and_an_unknown_format() {
        let hostile = json!({"data": {"format": "1", "node.w1": r#"{"ssh":"-oProxyCommand=x"}"#}});
        assert!(
            Record::parse(&hostile)
                .unwrap_err()
                .message
                .contains("node.w1")
        );
        assert!(Record::parse(&json!({"data": {"format": "3"}})).is_err());
    }
}

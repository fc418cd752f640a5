//! The ConfigMap in which a cluster remembers how it was built. docs/architecture.md gives its format.

use super::fingerprint::Fingerprint;
use crate::config::{AddressRange, HostAddress, NodeName, NodeSettings, Settings};
use crate::failure::{Context, Failure, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use std::collections::BTreeMap;

const FORMAT: &str = "1";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Record {
    pub settings: Settings,
    pub network: NetworkRecord,
    pub load_balancer: Option<AddressRange>,
    pub nodes: BTreeMap<String, NodeRecord>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct NetworkRecord {
    /// Identifies what was last applied in full: a manifest, or the bridge network's routes.
    pub applied: String,
    /// Each as `namespace/name`.
    pub daemon_sets: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct NodeRecord {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ssh: Option<HostAddress>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub jump: Option<HostAddress>,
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
        if data["format"] != FORMAT {
            return Err(Failure::refused(format!(
                "the cluster's record has format {}, not {FORMAT}",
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
        [("format".to_owned(), FORMAT.into())]
            .into_iter()
            .chain(fixed)
            .chain(
                self.load_balancer
                    .map(|range| entry("load-balancer", json!(range))),
            )
            .chain(nodes)
            .collect()
    }

    pub fn manifest(&self) -> Value {
        let metadata = json!({"name": Self::NAME, "namespace": "kube-system"});
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": self.data()})
    }

    /// Writes only the entries that differ from `stored`, so that runs for different nodes can overlap.
    pub fn save(&self, api: &super::Api, stored: Option<&Record>) -> Result<()> {
        const STEP: &str = "update the cluster's record";
        let Some(stored) = stored else {
            return api.apply(STEP, &self.manifest().to_string());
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
            return Ok(());
        }
        let patch = [
            "-n",
            "kube-system",
            "configmap",
            Self::NAME,
            "--type=merge",
            "--patch-file=/dev/stdin",
        ];
        api.change(
            STEP,
            &[&["patch"], &patch[..]].concat(),
            &json!({"data": changed}).to_string(),
        )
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
        assert!(Record::parse(&json!({"data": {"format": "2"}})).is_err());
    }
}

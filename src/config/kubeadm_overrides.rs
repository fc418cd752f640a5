//! The user's own kubeadm configuration, which is merged over the generated one.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use std::collections::BTreeMap;

const KUBEADM_API: &str = "kubeadm.k8s.io/v1beta4";
pub const KINDS: [(&str, &str); 5] = [
    ("InitConfiguration", KUBEADM_API),
    ("ClusterConfiguration", KUBEADM_API),
    ("JoinConfiguration", KUBEADM_API),
    ("KubeletConfiguration", "kubelet.config.k8s.io/v1beta1"),
    ("KubeProxyConfiguration", "kubeproxy.config.k8s.io/v1alpha1"),
];

/// The user's documents, merged into one for each kind.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct KubeadmOverrides(BTreeMap<String, Value>);

impl KubeadmOverrides {
    /// Takes a document of one of the known kinds, in the current version.
    pub fn add(&mut self, mut document: Value) {
        let kind = document["kind"].as_str().unwrap_or_default().to_owned();
        document["apiVersion"] = api_version(&kind).into();
        merge_json(self.0.entry(kind).or_insert(Value::Null), &document);
    }

    pub fn get(&self, kind: &str, pointer: &str) -> Option<&Value> {
        self.0.get(kind)?.pointer(pointer)
    }

    /// Whether `kubeadm init` is told to skip a phase such as `addon/coredns`, or the whole of its group.
    pub fn skips_phase(&self, phase: &str) -> bool {
        let group = phase.split('/').next();
        let skipped = self.get("InitConfiguration", "/skipPhases");
        let mut skipped = skipped.and_then(Value::as_array).into_iter().flatten();
        skipped.any(|skipped| skipped == phase || skipped.as_str() == group)
    }

    /// These overrides with the JoinConfiguration of `other`: the only kind that belongs to one worker.
    pub fn with_join_of(mut self, other: &KubeadmOverrides) -> KubeadmOverrides {
        if let Some((kind, document)) = other.0.get_key_value("JoinConfiguration") {
            self.0.insert(kind.clone(), document.clone());
        }
        self
    }

    /// A whole document of this kind: `generated`, with the user's values over it.
    pub fn over(&self, kind: &str, generated: Value) -> Value {
        let mut document = serde_json::json!({"apiVersion": api_version(kind), "kind": kind});
        merge_json(&mut document, &generated);
        if let Some(overrides) = self.0.get(kind) {
            merge_json(&mut document, overrides);
        }
        document
    }
}

pub fn api_version(kind: &str) -> Option<&'static str> {
    KINDS
        .iter()
        .find(|(known, _)| *known == kind)
        .map(|(_, api)| *api)
}

/// Maps merge by key, lists gain the items they lack, and any other value is replaced.
pub fn merge_json(base: &mut Value, over: &Value) {
    match (base, over) {
        (base, Value::Object(over)) => {
            if !base.is_object() {
                *base = Map::new().into();
            }
            for (key, value) in over {
                merge_json(&mut base[key], value);
            }
        }
        (Value::Array(base), Value::Array(over)) => {
            base.retain(|item| !over.contains(item));
            base.extend(over.iter().cloned());
        }
        (base, over) => *base = over.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn user_values_win_and_generated_names_stay() {
        let user = json!({"kind": "ClusterConfiguration", "apiServer": {"certSANs": ["b"]}, "clusterName": "x"});
        let mut overrides = KubeadmOverrides::default();
        overrides.add(user);
        let merged = overrides.over(
            "ClusterConfiguration",
            json!({"apiServer": {"certSANs": ["a"]}, "clusterName": "y"}),
        );
        assert_eq!(merged["apiServer"]["certSANs"], json!(["a", "b"]));
        assert_eq!(merged["clusterName"], "x");
    }
}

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

    /// Takes out the endpoint, for a cluster that gets another.
    pub fn forget_endpoint(&mut self) {
        let cluster = self.0.get_mut("ClusterConfiguration");
        if let Some(fields) = cluster.and_then(Value::as_object_mut) {
            fields.shift_remove("controlPlaneEndpoint");
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn documents(&self) -> impl Iterator<Item = &Value> {
        self.0.values()
    }

    /// These settings, with those of `top` in place of any that both have.
    pub fn under(mut self, top: &KubeadmOverrides) -> KubeadmOverrides {
        for (kind, document) in &top.0 {
            overlay(self.0.entry(kind.clone()).or_default(), document);
        }
        self
    }

    /// Only the settings that `base` does not have. `base.under` gives the same for them as for the whole.
    pub fn without(&self, base: &KubeadmOverrides) -> KubeadmOverrides {
        let mut rest = KubeadmOverrides::default();
        for (kind, document) in &self.0 {
            let base = base.over(kind, Value::Object(Map::new()));
            if let Some(mut document) = difference(document, &base) {
                document["kind"] = kind.as_str().into();
                rest.add(document);
            }
        }
        rest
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

/// A list of flags, mounts or variables.
fn named_items(value: &Value) -> Option<&Vec<Value>> {
    let items = value.as_array()?;
    let are_named = !items.is_empty() && items.iter().all(|item| item["name"].is_string());
    are_named.then_some(items)
}

/// As `merge_json`, but an item takes the place of its namesakes, and any other list that of the whole list.
fn overlay(base: &mut Value, top: &Value) {
    if let (Some(base), Some(top)) = (base.as_object_mut(), top.as_object()) {
        for (key, value) in top {
            overlay(base.entry(key).or_insert(Value::Null), value);
        }
    } else if let (Some(base), Some(top)) = (base.as_array_mut(), named_items(top)) {
        base.retain(|old| top.iter().all(|new| new["name"] != old["name"]));
        base.extend(top.iter().cloned());
    } else {
        *base = top.clone();
    }
}

/// What `overlay` must be given to make `base` hold `value`. `None` if it does already.
fn difference(value: &Value, base: &Value) -> Option<Value> {
    if let (Some(fields), true) = (value.as_object(), base.is_object()) {
        let differing = fields
            .iter()
            .filter_map(|(key, inner)| Some((key.clone(), difference(inner, &base[key])?)));
        let differing = Map::from_iter(differing);
        return (!differing.is_empty()).then(|| differing.into());
    }
    if let (Some(items), Some(base)) = (named_items(value), base.as_array()) {
        let is_new = |name: &Value| {
            let has_name = |item: &&Value| item["name"] == *name;
            items
                .iter()
                .filter(has_name)
                .ne(base.iter().filter(has_name))
        };
        let new = Vec::from_iter(items.iter().filter(|item| is_new(&item["name"])).cloned());
        return (!new.is_empty()).then(|| new.into());
    }
    (value != base).then(|| value.clone())
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn of(document: Value) -> KubeadmOverrides {
        let mut overrides = KubeadmOverrides::default();
        overrides.add(document);
        overrides
    }

    #[test]
    fn a_later_layer_replaces_only_what_it_names() {
        let flag = |name, value| json!({"name": name, "value": value});
        let layer = |flags: Value, list: &str| {
            of(
                json!({"kind": "ClusterConfiguration", "apiServer": {"extraArgs": flags}, "list": [list]}),
            )
        };
        let base = layer(json!([flag("a", "1"), flag("b", "1")]), "old");
        let asked = layer(json!([flag("b", "2"), flag("a", "1")]), "new");
        assert_eq!(asked.without(&base), layer(json!([flag("b", "2")]), "new"));
        assert_eq!(
            base.clone().under(&asked.without(&base)),
            layer(json!([flag("a", "1"), flag("b", "2")]), "new")
        );
        assert!(base.without(&base).is_empty());
    }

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

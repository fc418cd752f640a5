//! The made-up cluster: the objects that its API server holds, and etcd's members.

use serde_json::{Value, json};
use std::collections::BTreeMap;

/// An object's kind, namespace and name.
pub type Key = (String, String, String);

#[derive(Clone, Debug, Default)]
pub struct Cluster {
    /// The API server's host and port, as the cluster was built.
    pub endpoint: String,
    /// As they were applied, without a status.
    pub objects: BTreeMap<Key, Value>,
    /// The address of each of etcd's members, by its name.
    pub members: BTreeMap<String, String>,
    /// The labels of each Helm release's latest revision.
    pub releases: BTreeMap<String, Value>,
    /// Helm's record of each release: its chart and its values.
    pub deployed: BTreeMap<String, Value>,
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn key_of(object: &Value) -> Key {
    let metadata = &object["metadata"];
    key(
        text(&object["kind"]),
        text(&metadata["namespace"]),
        text(&metadata["name"]),
    )
}

pub fn key(kind: &str, namespace: &str, name: &str) -> Key {
    (kind.to_owned(), namespace.to_owned(), name.to_owned())
}

pub fn object(kind: &str, namespace: &str, name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "namespace": namespace}})
}

/// The objects of a manifest in JSON or YAML, with each List replaced by its items.
pub fn documents(manifest: &str) -> Vec<Value> {
    let mut objects = Vec::new();
    for part in manifest.split("\n---\n") {
        let document: Value =
            serde_json::from_str(part).unwrap_or_else(|_| serde_saphyr::from_str(part).unwrap());
        match document["items"].as_array() {
            Some(items) => objects.extend(items.clone()),
            None => objects.push(document),
        }
    }
    objects
}

/// The document of this kind in kubeadm's configuration.
pub fn document(config: &str, kind: &str) -> Value {
    documents(config)
        .into_iter()
        .find(|document| document["kind"] == kind)
        .expect("a document of that kind")
}

impl Cluster {
    pub fn put(&mut self, object: Value) {
        self.objects.insert(key_of(&object), object);
    }

    pub fn apply(&mut self, manifest: &str) {
        documents(manifest)
            .into_iter()
            .for_each(|object| self.put(object));
    }

    pub fn all<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = &'a Value> {
        let from_first = self.objects.range(key(kind, "", "")..);
        from_first.map_while(move |(key, object)| (key.0 == kind).then_some(object))
    }

    pub fn names(&self, kind: &str) -> Vec<String> {
        self.all(kind).map(|object| key_of(object).2).collect()
    }

    pub fn node(&mut self, name: &str) -> &mut Value {
        self.objects
            .get_mut(&key("Node", "", name))
            .unwrap_or_else(|| panic!("there is no Node {name}"))
    }

    /// kubeadm's ClusterConfiguration.
    pub fn config(&self) -> Value {
        let stored = &self.objects[&key("ConfigMap", "kube-system", "kubeadm-config")];
        documents(text(&stored["data"]["ClusterConfiguration"])).remove(0)
    }

    pub fn store_config(&mut self, config: &Value) {
        let mut stored = object("ConfigMap", "kube-system", "kubeadm-config");
        stored["data"] = json!({"ClusterConfiguration": config.to_string()});
        self.put(stored);
    }

    /// The KubeProxyConfiguration in kube-proxy's ConfigMap.
    pub fn proxy_config(&self) -> Value {
        let stored = &self.objects[&key("ConfigMap", "kube-system", "kube-proxy")];
        documents(text(&stored["data"]["config.conf"])).remove(0)
    }

    /// Stores kube-proxy's part of kubeadm's configuration.
    pub fn store_proxy_config(&mut self, config: &str, server: &str) {
        let mut stored = object("ConfigMap", "kube-system", "kube-proxy");
        let config = document(config, "KubeProxyConfiguration");
        stored["data"] = json!({"config.conf": config.to_string(), "kubeconfig.conf": format!("server: https://{server}\n")});
        self.put(stored);
    }

    /// The entries of the tool's record.
    pub fn record(&self) -> &Value {
        &self.objects[&key("ConfigMap", "kube-system", "k8s-cluster")]["data"]
    }

    /// Each bootstrap token that the cluster accepts.
    pub fn tokens(&self) -> Vec<String> {
        let data = self.all("Secret").map(|secret| &secret["stringData"]);
        data.map(|data| {
            format!(
                "{}.{}",
                text(&data["token-id"]),
                text(&data["token-secret"])
            )
        })
        .collect()
    }
}

/// The object as its controller leaves it, at once and without fail.
pub fn with_status(mut object: Value) -> Value {
    let condition = |kind: &str| json!([{"type": kind, "status": "True"}]);
    match text(&object["kind"]) {
        "Deployment" => {
            object["status"] = json!({"replicas": 1, "updatedReplicas": 1, "availableReplicas": 1})
        }
        "CustomResourceDefinition" => {
            object["status"] = json!({"conditions": condition("Established")})
        }
        "PersistentVolumeClaim" if object["status"].is_null() => {
            object["status"] = json!({"phase": "Bound"})
        }
        "CephCluster" | "CephBlockPool" if object["status"].is_null() => {
            // A new cluster is seldom without a warning.
            let mut details = json!({
                "MON_DISK_LOW": {"message": "mon a is low on available space"},
                "AUTH_INSECURE_KEYS_ALLOWED": {"message": "a warning that is muted"},
            });
            // A node that leaves takes a monitor with it, until the operator is restarted.
            let notes = &object["metadata"]["annotations"];
            if notes["k8s-cluster/departed-nodes"].is_string() && notes["restarted"].is_null() {
                details["MON_DOWN"] = json!({"message": "1/3 mons down"});
            }
            let nodes = object["spec"]["storage"]["nodes"]
                .as_array()
                .into_iter()
                .flatten();
            let disks: usize = nodes
                .map(|node| node["devices"].as_array().unwrap().len())
                .sum();
            let now = humantime::format_rfc3339_nanos(std::time::SystemTime::now()).to_string();
            let ceph = json!({"health": "HEALTH_WARN", "details": details, "lastChecked": now, "versions": {"osd": {"20": disks}}});
            object["status"] = json!({"phase": "Ready", "ceph": ceph});
        }
        "Pod" if object["status"].is_null() => {
            // Each node's pods have an address of their own.
            let node: u32 = text(&object["spec"]["nodeName"])
                .bytes()
                .fold(0, |sum, byte| (sum * 7 + u32::from(byte)) % 250);
            object["metadata"]["uid"] = "a-uid".into();
            object["status"] = json!({"phase": "Running", "podIP": format!("10.244.{node}.9"), "conditions": condition("Ready")});
        }
        "Service" => {
            object["spec"]["clusterIP"] = "10.96.0.9".into();
            if ["NodePort", "LoadBalancer"].contains(&text(&object["spec"]["type"])) {
                object["spec"]["ports"][0]["nodePort"] = 30080.into();
            }
        }
        _ => {}
    }
    object
}

//! The made-up cluster as etcd's keys and values.

use super::cluster::{Cluster, Key};
use super::session::Reply;
use super::step::Step;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

/// What the API server puts before an object that it has not encrypted.
const MAGIC: &str = "k8s\0";

fn path((kind, namespace, name): &Key) -> String {
    format!("/registry/{}s/{namespace}/{name}", kind.to_lowercase())
}

/// Answers read-access.sh.
pub fn read_access(cluster: &Cluster) -> Reply {
    let list = |prefix: &str, has_values: bool| {
        let mut entries = Vec::new();
        for (key, object) in &cluster.objects {
            let mut entry = json!({"key": BASE64_STANDARD.encode(path(key))});
            if has_values {
                entry["value"] = BASE64_STANDARD.encode(format!("{MAGIC}{object}")).into();
            }
            if path(key).starts_with(&format!("/registry/{prefix}")) {
                entries.push(entry);
            }
        }
        json!({"kvs": entries}).to_string()
    };
    let found = [
        ("cluster", "/registry/namespaces/kube-system".to_owned()),
        (
            "accounts",
            list("serviceaccounts/k8s-cluster-logins/", true),
        ),
        ("bindings", list("rolebindings/", true)),
        (
            "tokens",
            list("secrets/kube-system/bootstrap-token-", false),
        ),
    ];
    Reply::Done(found.map(|(key, text)| (key.into(), text)).into())
}

/// Answers write-access.sh.
pub fn write_access(cluster: &mut Cluster, step: &Step) {
    let deleted = step.list("DELETED");
    cluster
        .objects
        .retain(|key, _| !deleted.contains(&path(key)));
    for value in step.list("VALUES") {
        let stored = BASE64_STANDARD.decode(value).unwrap();
        let object: Value = serde_json::from_slice(&stored[MAGIC.len()..]).unwrap();
        cluster.put(object);
    }
}

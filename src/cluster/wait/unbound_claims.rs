//! Recognising a volume claim that waits for a StorageClass which the cluster does not have.

use crate::failure::Failure;
use crate::fleet::Run;
use crate::kube::{Api, DEFAULT_STORAGE_CLASS, array, text};
use serde_json::Value;

/// Why the first such claim cannot bind, and the fix. With `namespace`, only the claims there count.
pub fn without_class(run: &Run, api: &Api, namespace: Option<&str>) -> Option<Failure> {
    let found = api
        .get(&["pvc,pv,storageclasses", "--all-namespaces"])
        .ok()?;
    let name = first_without_class(&found, namespace)?;
    let hint = format!(
        "add one with: k8s-cluster up{} --addon storage",
        run.masters().flag()
    );
    let message =
        format!("the claim {name} cannot bind, since the cluster has no default StorageClass");
    Some(Failure::failed(message).hint(hint))
}

fn first_without_class(found: &Value, namespace: Option<&str>) -> Option<String> {
    let of_kind =
        |kind: &'static str| array(&found["items"]).filter(move |item| item["kind"] == kind);
    let is_default =
        |class: &Value| class["metadata"]["annotations"][DEFAULT_STORAGE_CLASS] == "true";
    // A volume that was made by hand binds with no class.
    let is_free = |volume: &Value| volume["status"]["phase"] == "Available";
    if of_kind("StorageClass").any(is_default) || of_kind("PersistentVolume").any(is_free) {
        return None;
    }
    let claim = of_kind("PersistentVolumeClaim").find(|claim| {
        claim["status"]["phase"] == "Pending"
            && claim["spec"]["storageClassName"].is_null()
            && namespace.is_none_or(|namespace| claim["metadata"]["namespace"] == namespace)
    })?;
    let metadata = &claim["metadata"];
    Some(format!(
        "{}/{}",
        text(&metadata["namespace"]),
        text(&metadata["name"])
    ))
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn only_a_claim_that_nothing_could_serve_counts() {
        let claim = |class: Value| {
            let metadata = json!({"namespace": "shop", "name": "data"});
            json!({"kind": "PersistentVolumeClaim", "metadata": metadata, "spec": {"storageClassName": class}, "status": {"phase": "Pending"}})
        };
        let first =
            |items: Value, namespace| first_without_class(&json!({"items": items}), namespace);
        assert_eq!(
            first(json!([claim(Value::Null)]), Some("shop")).unwrap(),
            "shop/data"
        );
        assert_eq!(first(json!([claim(Value::Null)]), Some("other")), None);
        assert_eq!(first(json!([claim("fast".into())]), None), None);
        let volume = json!({"kind": "PersistentVolume", "status": {"phase": "Available"}});
        assert_eq!(first(json!([claim(Value::Null), volume]), None), None);
    }
}

//! Bringing documents from before v1beta4 up to date.
//!
//! `kubeadm config migrate` is no help here: it needs Linux, adds its own machine's details, and drops the kubelet's document.

use super::document::Document;
use super::fields::ARGUMENT_LISTS;
use serde_json::{Value, json};

pub const VERSIONS: [&str; 3] = [
    "kubeadm.k8s.io/v1beta1",
    "kubeadm.k8s.io/v1beta2",
    "kubeadm.k8s.io/v1beta3",
];

/// Returns a document for what has moved to another kind, if anything has.
pub fn convert(document: &mut Document) -> Option<Value> {
    for pointer in ARGUMENT_LISTS {
        let Some(Value::Object(arguments)) = document.value.pointer(pointer) else {
            continue;
        };
        let arguments = arguments.clone();
        for (name, value) in &arguments {
            if value.is_array() || value.is_object() {
                let cause = "this must be one value; join several with commas, as in \"Node,RBAC\"";
                document.refuse(&format!("{pointer}/{name}"), cause);
            }
        }
        let argument = |name: &String| {
            let value = document
                .text(&format!("{pointer}/{name}"))
                .unwrap_or_default();
            json!({"name": name, "value": value})
        };
        let list = arguments.keys().map(argument).collect();
        *document
            .value
            .pointer_mut(pointer)
            .expect("it was just read") = list;
    }
    // CoreDNS is the only choice now, and hyperkube is gone.
    document.take("/dns/type");
    document.take("/useHyperKubeImage");

    let timeout = document.take("/apiServer/timeoutForControlPlane")?;
    Some(
        json!({"kind": "InitConfiguration", "timeouts": {"controlPlaneComponentHealthCheck": timeout}}),
    )
}

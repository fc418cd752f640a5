//! The built-in web demo. It runs `verify`'s image, and needs no Helm.

use crate::health::test_objects;
use crate::kube::objects;
use crate::remote::{Step, script};
use serde_json::json;
use std::net::Ipv4Addr;

pub const NAMESPACE: &str = "k8s-cluster-demo";
pub const GREETING: &str = "Hello from k8s-cluster";

/// It passes the `restricted` pod security level, and runs on a lone master too.
pub fn manifest() -> String {
    let metadata = json!({"name": "demo", "namespace": NAMESPACE});
    let labels = json!({"app": "demo"});
    let page = format!(
        "<!doctype html><title>k8s-cluster</title><h1>{GREETING}</h1><p>This is the pod $HOSTNAME on $NODE."
    );
    let pod = json!({
        "automountServiceAccountToken": false,
        "terminationGracePeriodSeconds": 1,
        "tolerations": [{"key": crate::kube::CONTROL_PLANE, "operator": "Exists"}],
        "securityContext": {"runAsNonRoot": true, "runAsUser": 65534, "seccompProfile": {"type": "RuntimeDefault"}},
        "volumes": [{"name": "www", "emptyDir": {}}],
        "containers": [{
            "name": "web",
            "image": test_objects::default_image(),
            "command": ["sh", "-c", format!("echo \"{page}\" >/www/index.html && exec httpd -f -p 8080 -h /www")],
            "env": [{"name": "NODE", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}}],
            "volumeMounts": [{"name": "www", "mountPath": "/www"}],
            "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
        }],
    });
    let deployment = json!({"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}});
    let service = json!({"type": "NodePort", "selector": labels, "ports": [{"port": 80, "targetPort": 8080}]});
    objects::list(&[
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAMESPACE}}),
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": deployment}),
        json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": service}),
    ])
}

/// Returns `page`, which is empty if nothing answers.
pub fn fetch(address: Ipv4Addr, port: u64) -> Step {
    Step::reads("fetch the page", script!("addons/fetch-page"))
        .text("ADDRESS", address)
        .text("PORT", port)
        .text("LOCATION", "/")
}

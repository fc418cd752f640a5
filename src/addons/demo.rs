//! The demo: a chart, or a built-in web page that runs `verify`'s image and needs no Helm.

use super::helm;
use super::package::{self, Package};
use crate::cluster::wait::workloads;
use crate::cluster::{Cluster, images};
use crate::config::{Addon, Chart};
use crate::failure::Result;
use crate::health::test_objects;
use crate::kube::{Api, Verdict, array, objects, text};
use crate::remote::{Step, script};
use crate::survey::Survey;
use serde_json::{Value, json};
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

/// Returns the URLs of the node ports that it serves.
pub fn start(cluster: &Cluster, survey: &Survey, chart: Option<&Chart>) -> Result<Vec<String>> {
    let package = match chart {
        Some(chart) => Package::fetch(&survey.spec.cache, &Addon::Chart(chart.clone()))?,
        None => Package::manifest("the demo", manifest())?,
    };
    images::spread_common(cluster)?;
    let objects = package::install(cluster, survey, &package)?;
    if cluster.master.is_dry_run() {
        return Ok(Vec::new());
    }

    let address = survey.lead().machine.address;
    let namespace = chart.map_or(NAMESPACE, |chart| &chart.namespace);
    let ports = node_ports(&cluster.api, &objects, namespace)?;
    if let (None, Some(port)) = (chart, ports.first()) {
        wait_for_page(cluster, address, *port)?;
    }
    Ok(ports
        .iter()
        .map(|port| format!("http://{address}:{port}/"))
        .collect())
}

pub fn stop(cluster: &Cluster, survey: &Survey, chart: Option<&Chart>) -> Result<()> {
    let Cluster { master, api, .. } = cluster;
    if let Some(chart) = chart {
        if !master
            .run(helm::history(chart))?
            .text("revisions")
            .is_empty()
        {
            package::install_helm(cluster, survey)?;
            master.run(helm::uninstall(chart, cluster.timeout()))?;
        }
    } else if !api
        .get(&["namespace", NAMESPACE, "--ignore-not-found"])?
        .is_null()
    {
        api.change(
            "delete the demo",
            &["delete", "namespace", NAMESPACE, "--ignore-not-found"],
            "",
        )?;
    }
    Ok(())
}

/// `namespace` is for the Services that name none.
fn node_ports(api: &Api, objects: &[Value], namespace: &str) -> Result<Vec<u64>> {
    let mut ports = Vec::new();
    for service in objects.iter().filter(|object| object["kind"] == "Service") {
        let metadata = &service["metadata"];
        let namespace = metadata["namespace"].as_str().unwrap_or(namespace);
        let service = api.get(&["service", "-n", namespace, &text(&metadata["name"])])?;
        ports.extend(array(&service["spec"]["ports"]).filter_map(|port| port["nodePort"].as_u64()));
    }
    Ok(ports)
}

fn wait_for_page(cluster: &Cluster, address: Ipv4Addr, port: u64) -> Result<()> {
    let waited = workloads::until(cluster, "the demo's page", || {
        if cluster
            .master
            .run(fetch(address, port))?
            .text("page")
            .contains(GREETING)
        {
            return Ok(Verdict::Done(()));
        }
        Ok(Verdict::NotYet(format!(
            "its pod runs, but the master gets no page from {address} port {port}"
        )))
    });
    match waited {
        Err(failure) if !failure.is_interruption() => {
            Err(failure.hint("find the broken link with: k8s-cluster verify"))
        }
        waited => waited,
    }
}

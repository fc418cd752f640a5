//! `metrics`: metrics-server, which `kubectl top` and autoscalers ask.

use super::parts;
use crate::addons::package::{self, Package};
use crate::cluster::Cluster;
use crate::cluster::wait::workloads;
use crate::failure::Result;
use crate::kube::{Verdict, array};
use crate::spec::ClusterSpec;
use crate::survey::Survey;
use serde_json::Value;

const NAME: &str = "metrics-server";

pub fn fetch(spec: &ClusterSpec) -> Result<Package> {
    let location = format!(
        "github.com/kubernetes-sigs/metrics-server/releases/download/v{}/components.yaml",
        spec.versions().addons.metrics_server
    );
    // Unless it is told otherwise, a kubelet of kubeadm's signs its own certificate, which nobody can check.
    let asks_for_certificate = spec
        .kubeadm
        .get("KubeletConfiguration", "/serverTLSBootstrap");
    parts::fetch_manifest(spec, NAME, location, |objects| {
        if asks_for_certificate == Some(&Value::Bool(true)) {
            return Some(());
        }
        parts::add_argument(objects, "Deployment", NAME, "--kubelet-insecure-tls")
    })
}

pub fn install(cluster: &Cluster, survey: &Survey, package: &Package) -> Result<()> {
    package::install(cluster, survey, package)?;
    workloads::until(cluster, "the nodes' metrics", || {
        let measured = cluster.api.get_raw("/apis/metrics.k8s.io/v1beta1/nodes")?;
        for node in cluster.api.nodes()?.iter().filter(|node| node.ready) {
            if !array(&measured["items"]).any(|item| item["metadata"]["name"] == node.name) {
                return Ok(Verdict::NotYet(format!(
                    "{NAME} has no figures for {}",
                    node.name
                )));
            }
        }
        Ok(Verdict::Done(()))
    })?;
    cluster.master.announce("metrics work: kubectl top answers");
    Ok(())
}

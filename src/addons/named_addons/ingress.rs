//! `ingress`: Traefik, behind a LoadBalancer Service. Without a load balancer, that Service's NodePorts lead to it.

use super::proof::{self, Proof};
use super::{load_balancer, parts};
use crate::addons::package::{self, Package};
use crate::cluster::Cluster;
use crate::config::{Addon, Chart, ChartSource, Source};
use crate::failure::{Failure, Result};
use crate::kube::array;
use crate::report;
use crate::spec::ClusterSpec;
use crate::survey::Survey;
use serde_json::json;
use std::net::Ipv4Addr;

/// Of the release, its namespace, its Service and its IngressClass.
const NAME: &str = "traefik";
const DEFAULT_CLASS: &str = "ingressclass.kubernetes.io/is-default-class";

fn values(is_default: bool) -> String {
    // Traefik would otherwise contact its vendor every day.
    json!({"global": {"checkNewVersion": false}, "ingressClass": {"isDefaultClass": is_default}})
        .to_string()
}

pub fn fetch(spec: &ClusterSpec) -> Result<Package> {
    let version = &spec.versions().addons.traefik_chart;
    let location = format!("traefik.github.io/charts/traefik/traefik-{version}.tgz");
    let chart = Chart {
        source: ChartSource::File(Source::Published(location)),
        release: NAME.parse().expect("a valid name"),
        namespace: NAME.parse().expect("a valid name"),
        values: values(true),
    };
    Package::fetch(&spec.cache, &Addon::Chart(chart))
}

pub fn install(cluster: &Cluster, survey: &Survey, package: &Package) -> Result<()> {
    let other = parts::other_default(cluster, "ingressclasses", DEFAULT_CLASS, NAME)?;
    let mut package = package.clone();
    if let (Some(other), Package::Chart(chart, _)) = (other, &mut package) {
        chart.values = values(false);
        let note = format!(
            "{other} stays the default IngressClass; for Traefik, set ingressClassName: {NAME}"
        );
        report::note(None, &note);
    }
    package::install(cluster, survey, &package)?;

    let Some(proof) = Proof::begin(cluster) else {
        return Ok(());
    };
    let backend = json!({"service": {"name": proof::NAME, "port": {"number": 80}}});
    let paths = json!([{"path": proof.path(), "pathType": "Exact", "backend": backend}]);
    let mut route = proof.object(
        "Ingress",
        json!({"ingressClassName": NAME, "rules": [{"http": {"paths": paths}}]}),
    );
    route["apiVersion"] = "networking.k8s.io/v1".into();
    proof.start(
        json!({"emptyDir": {}}),
        vec![proof.service("ClusterIP"), route],
    )?;
    let (address, port) = address_and_port(cluster, survey)?;
    proof.await_page(address, port)?;
    cluster.master.announce(&format!(
        "the ingress works: routes are served at http://{address}:{port}"
    ));
    Ok(())
}

/// Where Traefik takes plain HTTP.
fn address_and_port(cluster: &Cluster, survey: &Survey) -> Result<(Ipv4Addr, u64)> {
    let service = cluster.api.get(&["service", NAME, "-n", NAME])?;
    if let Some(address) = load_balancer::address_of(&service) {
        return Ok((address, 80));
    }
    if let Some(range) = survey.spec.load_balancer {
        let warning = format!(
            "Traefik has no address from {range}; see whether all its addresses are taken, with: kubectl get services -A"
        );
        report::warn(None, &warning);
    }
    let web = array(&service["spec"]["ports"]).find(|port| port["port"] == 80);
    let port = web
        .and_then(|port| port["nodePort"].as_u64())
        .ok_or_else(|| {
            Failure::failed("Traefik's Service has no NodePort for HTTP").hint(format!(
                "on the master, run `helm uninstall -n {NAME} {NAME}`, then this command again"
            ))
        })?;
    Ok((survey.lead().machine.address, port))
}

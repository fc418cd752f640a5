//! The add-ons that have names. Each has a file that says how it is fetched, installed and proved to work.

mod ingress;
mod load_balancer;
mod metrics;
mod parts;
mod proof;
mod storage;

use super::package::Package;
use crate::cluster::Cluster;
use crate::config::NamedAddon;
use crate::failure::Result;
use crate::spec::ClusterSpec;
use crate::survey::Survey;

pub fn fetch_all(spec: &ClusterSpec) -> Result<Vec<(NamedAddon, Package)>> {
    let mut fetched = Vec::new();
    for addon in &spec.named_addons {
        let package = match addon {
            NamedAddon::Storage => storage::fetch(spec)?,
            NamedAddon::Metrics => metrics::fetch(spec)?,
            NamedAddon::LoadBalancer(_) => load_balancer::fetch(spec)?,
            NamedAddon::Ingress => ingress::fetch(spec)?,
        };
        fetched.push((*addon, package));
    }
    Ok(fetched)
}

pub fn install(
    cluster: &Cluster,
    survey: &Survey,
    addon: NamedAddon,
    package: &Package,
) -> Result<()> {
    match addon {
        NamedAddon::Storage => storage::install(cluster, survey, package),
        NamedAddon::Metrics => metrics::install(cluster, survey, package),
        NamedAddon::LoadBalancer(range) => load_balancer::install(cluster, survey, package, range),
        NamedAddon::Ingress => ingress::install(cluster, survey, package),
    }
}

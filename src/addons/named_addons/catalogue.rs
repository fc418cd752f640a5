//! From an add-on's name to its version, its package and its installation.

use super::{ingress, load_balancer, metrics, storage};
use crate::addons::package::Package;
use crate::artifacts::AddonVersions;
use crate::cluster::Cluster;
use crate::config::{NamedAddon, Version};
use crate::failure::Result;
use crate::report;
use crate::spec::ClusterSpec;
use crate::survey::Survey;

/// The version that the user has chosen, or else the one that goes with this Kubernetes.
pub fn version(spec: &ClusterSpec, addon: NamedAddon) -> Version {
    version_in(&spec.versions().addons, addon)
}

pub fn version_in(table: &AddonVersions, addon: NamedAddon) -> Version {
    let entry = table.clone().entry(addon.name()).cloned();
    entry.expect("each add-on has an entry")
}

pub fn fetch(spec: &ClusterSpec, addon: NamedAddon) -> Result<Package> {
    match addon {
        NamedAddon::Storage => storage::fetch(spec),
        NamedAddon::Metrics => metrics::fetch(spec),
        NamedAddon::LoadBalancer(_) => load_balancer::fetch(spec),
        NamedAddon::Ingress => ingress::fetch(spec),
    }
}

pub fn fetch_all(spec: &ClusterSpec) -> Result<Vec<(NamedAddon, Package)>> {
    let with_package = |addon: &NamedAddon| Ok((*addon, fetch(spec, *addon)?));
    spec.named_addons.iter().map(with_package).collect()
}

/// Installs the add-on, proves that it works, and records its version.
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
    }?;
    let stored = cluster.state.record.clone().unwrap_or_default();
    let mut record = stored.clone();
    record
        .addons
        .insert(addon.name().into(), version(&survey.spec, addon));
    record.save(&cluster.api, Some(&stored))
}

/// Leaving an add-on out of the cluster file never removes it.
pub fn mention_unlisted(cluster: &Cluster) {
    let config = &cluster.run.config;
    if !config.has_cluster_file() {
        return;
    }
    for (addon, _) in cluster.state.addons() {
        let name = addon.name();
        let is_asked = config.named_addons.iter().any(|asked| asked.name() == name);
        if !is_asked && !config.listed_addons.contains(&name) {
            let master = cluster.run.masters().flag();
            let note = format!(
                "the add-on {name} stays, though the file does not list it; to remove it and keep its volumes, run: k8s-cluster remove-addon{master} {name}"
            );
            report::note(None, &note);
        }
    }
}

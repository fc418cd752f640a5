//! The one way by which manifests and charts get into a cluster: for add-ons, pod networks, the demo and Rook.

use super::helm;
use crate::artifacts::{Cache, CachedFile, charts};
use crate::cluster::wait::workloads;
use crate::cluster::{Cluster, Master};
use crate::config::{Addon, Chart, yaml};
use crate::failure::{Context, Result};
use crate::fleet::{Listed, Run};
use crate::kube::objects;
use crate::node::delivery::downloads::Downloads;
use crate::node::install::programs;
use crate::remote::{Step, script};
use crate::survey::{self, Survey};
use serde_json::Value;
use std::sync::atomic::Ordering;

/// An add-on that has been fetched, so that installing it needs no network.
#[derive(Clone)]
pub enum Package {
    Manifest {
        name: String,
        text: String,
        objects: Vec<Value>,
    },
    Chart(Chart, CachedFile),
}

impl Package {
    pub fn fetch(cache: &Cache, addon: &Addon) -> Result<Package> {
        match addon {
            Addon::Manifest(source) => {
                Package::manifest(&source.to_string(), cache.manifest(source)?)
            }
            Addon::Chart(chart) => Ok(Package::Chart(
                chart.clone(),
                charts::fetch(cache, &chart.source)?,
            )),
        }
    }

    pub fn fetch_all(cache: &Cache, addons: &[Addon]) -> Result<Vec<Package>> {
        addons
            .iter()
            .map(|addon| Package::fetch(cache, addon))
            .collect()
    }

    pub fn of_objects(name: &str, objects: Vec<Value>) -> Package {
        Package::Manifest {
            name: name.to_owned(),
            text: objects::list(&objects),
            objects,
        }
    }

    pub fn manifest(name: &str, text: String) -> Result<Package> {
        Ok(Package::Manifest {
            name: name.to_owned(),
            objects: objects::parse(&text, name)?,
            text,
        })
    }
}

/// Connects for a command that adds something through the master, which is the one host in its summary.
pub fn connect(run: &Run) -> Result<(Cluster<'_>, Survey)> {
    let master = Master::connect(run)?;
    let host = master.host.clone();
    run.list(std::slice::from_ref(&host), Listed::ForChange);
    let cluster = Cluster::read(run, master, run.config.options.timeout)
        .or_else(|failure| run.on_master(&host, || Err(failure)))?;
    let survey = survey::for_addons(&cluster)?;
    Ok((cluster, survey))
}

/// Puts Helm on the lead master, unless it is there.
pub fn install_helm(cluster: &Cluster, survey: &Survey) -> Result<()> {
    let master = survey.lead();
    let Some(release) = programs::missing_helm(&survey.spec, &master.machine) else {
        return Ok(());
    };
    if cluster.has_new_helm.swap(true, Ordering::Relaxed) {
        return Ok(());
    }
    let releases = [release];
    let downloads = Downloads::for_node(&survey.spec, master, &releases);
    let sums = downloads.deliver(&survey.spec, master, &releases)?;
    master
        .host
        .run_if(programs::install(&releases, &sums))
        .map(drop)
}

/// Changes the cluster only if it differs from the package. A comparison that fails counts as a difference.
pub fn apply(cluster: &Cluster, survey: &Survey, package: &Package) -> Result<()> {
    let master = &cluster.master;
    match package {
        Package::Manifest { name, text, .. } => {
            let compare =
                Step::reads("compare a manifest", script!("addons/compare")).text("INPUT", text);
            if !master
                .run(compare.within(120))
                .is_ok_and(|found| found.has("same"))
            {
                cluster.api.apply(&format!("apply {name}"), text)?;
            }
        }
        Package::Chart(chart, archive) => {
            install_helm(cluster, survey)?;
            let history = master.run(helm::history(chart)).unwrap_or_default();
            if !helm::is_current(history.text("revisions"), &helm::digest(chart, archive)) {
                master.run(helm::install(chart, archive, cluster.timeout()))?;
            }
        }
    }
    Ok(())
}

/// Applies the package, waits for its workloads, and returns all its objects. A dry run returns none for a chart.
pub fn install(cluster: &Cluster, survey: &Survey, package: &Package) -> Result<Vec<Value>> {
    apply(cluster, survey, package)?;
    let (name, namespace, objects) = match package {
        Package::Manifest { name, objects, .. } => (name.as_str(), "default", objects.clone()),
        Package::Chart(chart, _) => {
            let release = cluster
                .master
                .read_back(helm::manifest(chart))?
                .unwrap_or_default();
            let documents = yaml::documents(release.text("manifest"))
                .or_fail("cannot read the release's manifest")?;
            (
                &*chart.release,
                &*chart.namespace,
                objects::flatten(documents),
            )
        }
    };
    workloads::workloads(cluster, name, &objects::awaitable(&objects, namespace))?;
    Ok(objects)
}

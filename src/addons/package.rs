//! The one way by which manifests and charts get into a cluster: for add-ons, pod networks, the demo and Rook.

use super::helm;
use crate::artifacts::{Cache, CachedFile, charts};
use crate::cluster::wait::workloads;
use crate::cluster::{Cluster, Master};
use crate::config::{Addon, Chart, ChartSource, yaml};
use crate::failure::{Context, Result};
use crate::fleet::{Listed, Run};
use crate::kube::{objects, text};
use crate::node::delivery::downloads::Downloads;
use crate::node::install::programs;
use crate::remote::{Step, script};
use crate::report;
use crate::survey::{self, Survey};
use serde_json::{Value, json};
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

/// Changes the cluster only if it differs from the package. A manifest's comparison that fails counts as a difference.
pub fn apply(cluster: &Cluster, survey: &Survey, package: &Package) -> Result<()> {
    let master = &cluster.master;
    match package {
        Package::Manifest { name, text, .. } => {
            let compare =
                Step::reads("compare a manifest", script!("addons/compare")).text("INPUT", text);
            // For Calico the comparison takes seconds, in which no node of a new cluster can become Ready.
            let is_new = survey.state.is_none();
            if is_new
                || !master
                    .run(compare.within(120))
                    .is_ok_and(|found| found.has("same"))
            {
                cluster.api.apply(&format!("apply {name}"), text)?;
            }
        }
        Package::Chart(chart, archive) => {
            install_helm(cluster, survey)?;
            let history = match master.run(helm::history(chart)) {
                // A dry run may have no cluster to ask.
                Err(_) if master.is_dry_run() => Default::default(),
                history => history?,
            };
            let revisions = history.text("revisions");
            let is_current = |archive| helm::is_current(revisions, &helm::digest(chart, archive));
            if is_current(archive) {
                return Ok(());
            }
            let wanted = at_installed_version(cluster, survey, chart, archive, revisions)?;
            if let Some(archive) = wanted.as_ref().filter(|archive| !is_current(archive)) {
                master.run(helm::install(chart, archive, cluster.timeout()))?;
            }
        }
    }
    Ok(())
}

/// The archive to install, which for a chart that names no version is the version that the release has.
/// `None` if that release has the chart's values too, so that the repository need not keep old versions.
fn at_installed_version(
    cluster: &Cluster,
    survey: &Survey,
    chart: &Chart,
    fetched: &CachedFile,
    revisions: &str,
) -> Result<Option<CachedFile>> {
    let as_fetched = Ok(Some(fetched.clone()));
    let ChartSource::Repository {
        url,
        name,
        version: None,
    } = &chart.source
    else {
        return as_fetched;
    };
    if revisions.is_empty() {
        return as_fetched;
    }
    let release: Value = match cluster.master.run(helm::deployed(chart))?.text("release") {
        "" => return as_fetched,
        json => serde_json::from_str(json).or_fail("cannot read Helm's record of the release")?,
    };
    let installed = &release["chart"]["metadata"];
    let version = text(&installed["version"]);
    if installed["name"] != **name || charts::version_of(fetched).as_ref() == Some(&version) {
        return as_fetched;
    }

    let release_name = &chart.release;
    let note = format!("{release_name} stays at version {version}; name a version to change that");
    report::note(None, &note);
    let mut values = yaml::documents(&chart.values).or_usage("the chart's values")?;
    values.retain(|document| *document != json!({}));
    let has_values = values
        .iter()
        .eq(release.get("config").filter(|it| **it != json!({})));
    if has_values && helm::latest_if_deployed(revisions).is_some() {
        return Ok(None);
    }
    let source = ChartSource::Repository {
        url: url.clone(),
        name: name.clone(),
        version: Some(version.clone()),
    };
    let archive = charts::fetch(&survey.spec.cache, &source).map_err(|failure| {
        failure.hint(format!(
            "{release_name} runs version {version}; name the version that you want, and make any bundle again with it"
        ))
    })?;
    Ok(Some(archive))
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

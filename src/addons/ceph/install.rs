//! Installing Rook and a Ceph cluster.

use super::storage_nodes::{self, StorageNodes};
use super::{manifests, proof};
use crate::addons::package::{self, Package};
use crate::artifacts::ROOK_MINORS;
use crate::artifacts::bundle::{Audience, Bundle};
use crate::cluster::{Cluster, images};
use crate::config::{Ceph, CephMode, ImageName, Options};
use crate::failure::Result;
use crate::kube::{Api, DEFAULT_STORAGE_CLASS, array, objects, text};
use crate::report;
use crate::survey::Survey;

/// `images` are those that a bundle holds for Ceph.
pub fn install(
    cluster: &Cluster,
    survey: &Survey,
    wanted: &Ceph,
    images: &[&ImageName],
) -> Result<()> {
    let spec = &survey.spec;
    if !ROOK_MINORS.contains(&spec.version.0.minor) {
        let warning = format!(
            "Rook {} supports Kubernetes 1.{} to 1.{}, and may not work on {}",
            spec.defaults.rook,
            ROOK_MINORS.start(),
            ROOK_MINORS.end(),
            spec.version
        );
        report::warn(None, &warning);
    }
    let mut manifests = Vec::new();
    for source in manifests::rook_manifests(spec) {
        manifests.push((source.file_name(), spec.cache.manifest(&source)?));
    }
    let nodes = storage_nodes::prepare(cluster, spec, wanted)?;
    warn_of_too_few(&nodes);
    images::spread(cluster, images)?;

    for (name, manifest) in manifests {
        package::install(
            cluster,
            survey,
            &rook_package(&name, &manifest, nodes.have_loop_devices)?,
        )?;
    }
    warn_of_other_defaults(&cluster.api)?;
    let ceph = Package::manifest(
        "the Ceph cluster",
        manifests::manifest(spec, wanted, &nodes.labels, &nodes.departed, nodes.copies),
    )?;
    package::apply(cluster, survey, &ceph)?;
    proof::wait_for_health(cluster, (nodes.labels.len() * wanted.devices.len()) as u64)?;
    proof::prove_a_claim_binds(cluster)
}

fn rook_package(name: &str, manifest: &str, allows_loop_devices: bool) -> Result<Package> {
    let mut objects = objects::parse(manifest, name)?;
    if allows_loop_devices {
        manifests::allow_loop_devices(&mut objects);
    }
    let text = objects::list(&objects);
    // Of the Deployments, only Rook's own operator is waited for.
    objects.retain(|object| {
        object["kind"] != "Deployment" || object["metadata"]["name"] == "rook-ceph-operator"
    });
    Ok(Package::Manifest {
        name: format!("Rook's {name}"),
        text,
        objects,
    })
}

fn warn_of_too_few(nodes: &StorageNodes) {
    let StorageNodes { labels, copies, .. } = nodes;
    if labels.len() < *copies {
        let warning = format!(
            "Ceph keeps {copies} copies of its data, each on another node, and stays degraded until it has {copies} nodes again"
        );
        report::warn(None, &warning);
    } else if *copies < manifests::COPIES {
        let risk =
            "Ceph has one monitor, so its volumes stop whenever that node is drained or upgraded";
        report::warn(None, &format!("with fewer than three nodes {risk}"));
    }
}

fn warn_of_other_defaults(api: &Api) -> Result<()> {
    let classes = api.get(&["storageclasses"])?;
    for class in array(&classes["items"]).map(|class| &class["metadata"]) {
        let name = text(&class["name"]);
        if class["annotations"][DEFAULT_STORAGE_CLASS] == "true" && name != manifests::STORAGE_CLASS
        {
            report::warn(
                None,
                &format!(
                    "the StorageClass {name} is also marked as the default; Kubernetes uses the newer of the two"
                ),
            );
        }
    }
    Ok(())
}

/// The images that the run's bundle holds for Ceph. Without a bundle there are none to spread.
pub fn require_images(options: &Options) -> Result<Vec<&'static ImageName>> {
    let Some(bundle) = Bundle::of_run(options)? else {
        return Ok(Vec::new());
    };
    let images = bundle.images_for(&[Audience::Ceph]);
    if images.is_empty() {
        return Err(bundle.lacks("Rook and Ceph").hint("make one with --ceph"));
    }
    Ok(images)
}

/// The old script had two ways to install Ceph. Both of its words are still accepted.
pub fn explain_mode(wanted: &Ceph) {
    let note = match wanted.mode {
        Some(CephMode::Helm) => "the mode helm installs Rook from its manifests",
        Some(CephMode::Baremetal) => {
            "the mode baremetal installs Rook too: Ceph runs in pods, on the hosts' networks"
        }
        None => return,
    };
    report::note(None, note);
}

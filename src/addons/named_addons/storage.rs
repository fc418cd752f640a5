//! `storage`: Rancher's local-path provisioner, which makes each volume a folder on one node.

use super::parts;
use super::proof::{self, Proof};
use crate::addons::package::{self, Package};
use crate::cluster::Cluster;
use crate::config::yaml;
use crate::failure::Result;
use crate::health::test_objects;
use crate::kube::DEFAULT_STORAGE_CLASS;
use crate::spec::ClusterSpec;
use crate::survey::Survey;
use serde_json::{Value, json};

const NAME: &str = "local-path";

pub fn fetch(spec: &ClusterSpec) -> Result<Package> {
    let location = format!(
        "raw.githubusercontent.com/rancher/local-path-provisioner/v{}/deploy/local-path-storage.yaml",
        spec.versions().addons.local_path
    );
    parts::fetch_manifest(spec, NAME, location, pin_helper_image)
}

/// Upstream's helper pod runs Docker Hub's newest busybox. The one of `verify` has a version, and is in every bundle.
fn pin_helper_image(objects: &mut [Value]) -> Option<()> {
    let stored = objects
        .iter_mut()
        .find_map(|object| object.pointer_mut("/data/helperPod.yaml"))?;
    let mut pod = yaml::documents(stored.as_str()?).ok()?.pop()?;
    *pod.pointer_mut("/spec/containers/0/image")? = json!(test_objects::default_image());
    *stored = yaml::to_text(&pod).into();
    Some(())
}

pub fn install(cluster: &Cluster, survey: &Survey, package: &Package) -> Result<()> {
    let other = parts::other_default(cluster, "storageclasses", DEFAULT_STORAGE_CLASS, NAME)?;
    let mut package = package.clone();
    if let (None, Package::Manifest { objects, .. }) = (&other, &mut package) {
        for class in objects
            .iter_mut()
            .filter(|object| object["kind"] == "StorageClass")
        {
            class["metadata"]["annotations"][DEFAULT_STORAGE_CLASS] = "true".into();
        }
        package = Package::of_objects(NAME, std::mem::take(objects));
    }
    package::install(cluster, survey, &package)?;

    let Some(proof) = Proof::begin(cluster) else {
        return Ok(());
    };
    let size = json!({"requests": {"storage": "1Mi"}});
    let claim =
        json!({"storageClassName": NAME, "accessModes": ["ReadWriteOnce"], "resources": size});
    proof.start(
        json!({"persistentVolumeClaim": {"claimName": proof::NAME}}),
        vec![proof.object("PersistentVolumeClaim", claim)],
    )?;
    cluster.master.announce(&match other {
        None => format!("storage works: claims bind, by the default class {NAME}"),
        Some(other) => {
            format!("storage works: claims of the class {NAME} bind; {other} stays the default")
        }
    });
    Ok(())
}

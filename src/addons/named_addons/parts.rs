//! What several add-ons do alike: editing an upstream manifest, and leaving another default class its place.

use crate::addons::package::Package;
use crate::cluster::Cluster;
use crate::config::Source;
use crate::failure::{Failure, Result};
use crate::kube::{array, objects, text};
use crate::spec::ClusterSpec;
use serde_json::Value;

/// Fetches a release's manifest, and edits it. `edit` returns `None` if something that it looks for is missing.
pub fn fetch_manifest(
    spec: &ClusterSpec,
    name: &str,
    location: String,
    edit: impl FnOnce(&mut [Value]) -> Option<()>,
) -> Result<Package> {
    let source = Source::Published(location);
    let mut found = objects::parse(&spec.cache.manifest(&source)?, &source.to_string())?;
    edit(&mut found).ok_or_else(|| {
        Failure::failed(format!("{source} is not the manifest of {name}"))
            .hint("check the mirror or proxy that served it")
    })?;
    Ok(Package::of_objects(name, found))
}

/// Adds an argument to the first container of the workload of this kind and name.
pub fn add_argument(objects: &mut [Value], kind: &str, name: &str, argument: &str) -> Option<()> {
    let is_it = |object: &&mut Value| object["kind"] == kind && object["metadata"]["name"] == name;
    let workload = objects.iter_mut().find(is_it)?;
    let arguments = workload.pointer_mut("/spec/template/spec/containers/0/args")?;
    arguments.as_array_mut()?.push(argument.into());
    Some(())
}

/// The name of a class other than `own` that has the annotation of a default.
pub fn other_default(
    cluster: &Cluster,
    resource: &str,
    annotation: &str,
    own: &str,
) -> Result<Option<String>> {
    let classes = match cluster.api.get(&[resource]) {
        // A dry run may not have a cluster to ask.
        Err(_) if cluster.master.is_dry_run() => Value::Null,
        classes => classes?,
    };
    let mut all = array(&classes["items"]).map(|class| &class["metadata"]);
    let found =
        all.find(|class| class["annotations"][annotation] == "true" && class["name"] != own);
    Ok(found.map(|class| text(&class["name"])))
}

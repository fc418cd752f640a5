//! Taking a named add-on out of a cluster. Whatever may hold the user's data stays.

use super::{catalogue, load_balancer};
use crate::addons::helm;
use crate::addons::package::{self, Package};
use crate::cluster::Cluster;
use crate::config::NamedAddon;
use crate::failure::{Failure, Result};
use crate::kube::{Api, objects};
use crate::remote::Step;
use crate::survey::Survey;
use serde_json::Value;

/// Deleting one of these would delete the user's objects in it or of its kind.
const KEPT_KINDS: [&str; 2] = ["Namespace", "CustomResourceDefinition"];

/// The add-on of this name that this tool has installed.
pub fn find(cluster: &Cluster, name: &str) -> Result<NamedAddon> {
    let all = Vec::from_iter(cluster.state.addons().into_iter().map(|(addon, _)| addon));
    if let Some(addon) = all.iter().find(|addon| addon.name() == name) {
        return Ok(*addon);
    }
    let names = Vec::from_iter(all.iter().map(|addon| addon.name()));
    let mut fix = "if an earlier release installed it, run `up` with its --addon once".to_owned();
    if !names.is_empty() {
        fix = format!("choose from: {}; or, {fix}", names.join(" "));
    }
    Err(Failure::refused(format!("the cluster has no add-on {name} on record")).hint(fix))
}

pub fn remove(cluster: &Cluster, survey: &mut Survey, addon: NamedAddon) -> Result<()> {
    let stored = cluster.state.record.clone().unwrap_or_default();
    if let Some(installed) = stored.addons.get(addon.name()) {
        survey.spec.settings.addon_versions =
            Some([(addon.name().into(), installed.clone())].into());
    }
    let master = &cluster.master;
    match catalogue::fetch(&survey.spec, addon)? {
        Package::Manifest { mut objects, .. } => {
            objects.retain(|object| !KEPT_KINDS.iter().any(|kind| object["kind"] == *kind));
            if let NamedAddon::LoadBalancer(range) = addon {
                objects.extend(load_balancer::pool(range));
            }
            // Its webhooks go first, since they would be asked about the rest.
            objects.sort_by_key(|object| object["kind"] != "ValidatingWebhookConfiguration");
            master.run(delete(addon, &objects))?;
        }
        Package::Chart(chart, _) => {
            if !master
                .run(helm::history(&chart))?
                .text("revisions")
                .is_empty()
            {
                package::install_helm(cluster, survey)?;
                master.run(helm::uninstall(&chart, cluster.timeout()))?;
            }
        }
    }
    let mut record = stored.clone();
    record.addons.remove(addon.name());
    if let Some(chosen) = &mut record.settings.addon_versions {
        chosen.remove(addon.name());
    }
    if let NamedAddon::LoadBalancer(_) = addon {
        record.load_balancer = None;
    }
    record.save(&cluster.api, Some(&stored))
}

fn delete(addon: NamedAddon, all: &[Value]) -> Step {
    let arguments = ["delete", "--ignore-not-found", "-f", "-"];
    Api::change_step(
        &format!("delete {}", addon.name()),
        &arguments,
        &objects::list(all),
    )
}

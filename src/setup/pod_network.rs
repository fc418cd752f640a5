//! Fetching and applying the manifest or chart of a pod network. `network/` describes each network.

use super::node_ready;
use crate::addons::helm;
use crate::addons::package::{self, Package};
use crate::artifacts::{charts, sha256_of};
use crate::cluster::Cluster;
use crate::cluster::wait::nodes::NodeWaits;
use crate::cluster::wait::workloads;
use crate::config::{Cni, Source};
use crate::failure::{Failure, Result};
use crate::fleet::Run;
use crate::kube::{ClusterState, NetworkRecord, objects, text};
use crate::network::{Inputs, Install};
use crate::node::delivery::images::NetworkImages;
use crate::node::facts::mtu;
use crate::spec::{ClusterSpec, KubeadmAddon};
use crate::survey::Survey;
use serde_json::{Value, json};
use std::net::Ipv4Addr;

/// A pod network's manifest or chart, and what to record once it is applied.
pub struct Pending {
    pub package: Package,
    record: NetworkRecord,
}

/// `None` if there is nothing to apply. It comes before any change, so that a manifest which cannot be had costs nothing.
pub fn fetch_if_needed(run: &Run, survey: &Survey) -> Result<Option<Pending>> {
    let asked = &run.config.settings;
    let in_place = survey.state.as_ref().and_then(digest_in_place);
    let names_manifest = asked.cni.as_ref().is_some_and(Cni::is_own_manifest);
    let is_owners = survey
        .state
        .as_ref()
        .is_some_and(ClusterState::has_owners_network);
    // Leaving a flag out never changes a cluster, even when the default version or the file has moved on.
    if !names_manifest && (is_owners || (in_place.is_some() && asked.cni_version.is_none())) {
        return Ok(None);
    }
    // Adding workers to another tool's cluster records their --cni, and that is no request to install it.
    let is_users = survey.lead().machine.is_managed_elsewhere()
        && survey
            .state
            .as_ref()
            .is_some_and(ClusterState::has_network_of_others);
    if is_users && asked.cni.is_none() {
        return Ok(None);
    }
    let machines = Vec::from_iter(survey.nodes.iter().map(|node| &node.machine));
    let pod_mtu = mtu::for_manifest(&machines, survey.state.as_ref());
    let wanted = fetch(&survey.spec, survey.lead().machine.address, pod_mtu)?;
    // The record says what was applied, and the images whether that still runs.
    let running = images(survey, None).names;
    Ok(wanted.filter(|wanted| {
        let is_running = images(survey, Some(wanted))
            .names
            .iter()
            .all(|image| running.contains(image));
        in_place != Some(&wanted.record.applied) || !is_running
    }))
}

/// The digest of what was last applied, unless one of its DaemonSets has since been deleted.
fn digest_in_place(cluster: &ClusterState) -> Option<&String> {
    let network = &cluster.record.as_ref()?.network;
    let is_whole = network
        .daemon_sets
        .iter()
        .all(|set| cluster.system.daemon_sets.contains(set));
    (is_whole && !network.applied.is_empty()).then_some(&network.applied)
}

/// The images of the network's DaemonSets: those about to be applied, or else those that the cluster runs.
/// A chart's are known only once it is installed.
pub fn images(survey: &Survey, pending: Option<&Pending>) -> NetworkImages {
    let mut names = Vec::new();
    if let Some(pending) = pending {
        if let Package::Manifest { objects, .. } = &pending.package {
            let sets = objects.iter().filter(|set| set["kind"] == "DaemonSet");
            names.extend(sets.flat_map(objects::pulled_images));
        }
    } else if let Some(cluster) = &survey.state
        && let Some(record) = &cluster.record
    {
        for set in &record.network.daemon_sets {
            names.extend(cluster.system.images.get(set).cloned().unwrap_or_default());
        }
    }
    names.sort();
    names.dedup();
    NetworkImages {
        names,
        are_new: pending.is_some(),
    }
}

/// Makes the cluster's waits look for the pending network's pods, in place of the recorded one's.
pub fn add_to_waits(cluster: &mut Cluster, pending: &Pending) {
    let mut daemon_sets = cluster.state.network_daemon_sets();
    let recorded = cluster.network.lock().unwrap().daemon_sets.clone();
    daemon_sets.retain(|set| !recorded.contains(set));
    daemon_sets.extend(pending.record.daemon_sets.clone());
    cluster.waits = NodeWaits::new(&cluster.api, cluster.timeout(), daemon_sets);
}

pub fn apply(cluster: &Cluster, survey: &Survey, pending: &Pending) -> Result<()> {
    package::apply(cluster, survey, &pending.package)?;
    *cluster.network.lock().unwrap() = pending.record.clone();
    Ok(())
}

/// Waits until every node runs the pods that were just applied.
/// On a running cluster the old pods are ready too, so each node's own wait cannot tell.
pub fn wait_for_rollout(cluster: &Cluster, survey: &Survey, pending: &Pending) -> Result<()> {
    if survey.state.is_none() || !node_ready::is_awaited(cluster, survey) {
        return Ok(());
    }
    let mut daemon_sets = Vec::new();
    for (namespace, name) in pending
        .record
        .daemon_sets
        .iter()
        .filter_map(|set| set.split_once('/'))
    {
        let metadata = json!({"namespace": namespace, "name": name});
        daemon_sets
            .push(json!({"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": metadata}));
    }
    let rolled_out = workloads::workloads(cluster, "the pod network", &daemon_sets);
    if rolled_out.is_err() {
        // Without the digest in the record, the next run applies the network and waits for it again.
        cluster.network.lock().unwrap().applied.clear();
    }
    rolled_out
}

/// `None` for a network that puts nothing into the cluster.
pub fn fetch(
    spec: &ClusterSpec,
    master: Ipv4Addr,
    pod_mtu: Option<u64>,
) -> Result<Option<Pending>> {
    let cache = &spec.cache;
    let endpoint = spec.endpoint.clone().map(|endpoint| endpoint.0);
    let port = endpoint.as_ref().and_then(|endpoint| endpoint.port);
    let inputs = Inputs {
        pod_cidr: spec.pod_cidr,
        has_kube_proxy: spec.has_addon(KubeadmAddon::KubeProxy),
        api_port: port.map_or(spec.api_port(), u64::from),
        api_host: endpoint.map_or(master.to_string(), |endpoint| endpoint.name),
        pod_mtu,
    };
    let network = spec.network();
    let source = match (&network.install, &spec.cni) {
        (Install::Chart { version, chart }, _) => {
            let chart = chart(version(&mut spec.versions()), &inputs);
            let archive = charts::fetch(cache, &chart.source)?;
            let record = NetworkRecord {
                applied: helm::digest(&chart, &archive),
                daemon_sets: network
                    .daemon_sets
                    .iter()
                    .map(|set| set.to_string())
                    .collect(),
            };
            let package = Package::Chart(chart, archive);
            return Ok(Some(Pending { package, record }));
        }
        (
            Install::Manifest {
                version, location, ..
            },
            _,
        ) => Source::Published(location(version(&mut spec.versions()))),
        (Install::NoRelease, Cni::ManifestUrl(url)) => Source::Url(url.clone()),
        (Install::NoRelease, Cni::ManifestFile(path)) => Source::Local {
            written: path.display().to_string(),
            path: path.clone(),
        },
        (Install::NoRelease, _) => return Ok(None),
    };

    let mut manifest = cache.manifest(&source)?;
    let mut objects = objects::parse(&manifest, &spec.cni.to_string())?;
    let record = NetworkRecord {
        applied: sha256_of(&manifest),
        daemon_sets: daemon_sets_in(&objects),
    };
    // The user's own manifest is applied exactly as written.
    if let Install::Manifest { adapt, .. } = network.install {
        adapt(&mut objects, &inputs).ok_or_else(|| {
            Failure::failed(format!(
                "this version of {}'s manifest has an unknown layout",
                spec.cni
            ))
            .hint("choose another --cni-version, or adapt it yourself and pass it as --cni FILE")
        })?;
        manifest = objects::list(&objects);
    }
    let package = Package::Manifest {
        name: format!("the pod network {}", spec.cni),
        text: manifest,
        objects,
    };
    Ok(Some(Pending { package, record }))
}

/// Each as `namespace/name`.
fn daemon_sets_in(objects: &[Value]) -> Vec<String> {
    let sets = objects
        .iter()
        .filter(|object| object["kind"] == "DaemonSet");
    sets.map(|set| {
        let namespace = set["metadata"]["namespace"].as_str().unwrap_or("default");
        format!("{namespace}/{}", text(&set["metadata"]["name"]))
    })
    .collect()
}

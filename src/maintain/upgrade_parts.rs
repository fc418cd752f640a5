//! Moving the pod network and the named add-ons to the versions that go with a cluster's Kubernetes.

use crate::addons::named_addons;
use crate::addons::package::Package;
use crate::cluster::Cluster;
use crate::config::{Cni, NamedAddon, Version};
use crate::failure::Result;
use crate::kube::ClusterState;
use crate::node::Machine;
use crate::node::facts::mtu;
use crate::report;
use crate::setup::pod_network::{self, Pending};
use crate::spec::ClusterSpec;
use crate::survey::{self, Survey};

/// A part that is older than the version table's.
pub struct Move {
    /// `None` for the pod network.
    addon: Option<NamedAddon>,
    pub name: String,
    pub from: Option<Version>,
    pub to: Version,
    /// Why it stays all the same, and how the user can move it.
    pub held: Option<String>,
}

enum Fetched {
    Network(Pending),
    Addon(NamedAddon, Package),
}

pub fn behind(cluster: &ClusterState, spec: &ClusterSpec) -> Vec<Move> {
    let mut all = Vec::new();
    if let Some(entry) = spec.network().version_entry()
        && let Some(from) = cluster.network_version()
    {
        let to = entry(&mut spec.defaults.clone()).clone();
        let mut held = None;
        if cluster.has_owners_network() {
            held = Some(
                "it came with the adopted cluster; upgrade it in the way that it was installed"
                    .into(),
            );
        } else if spec.settings.cni_version.is_some() {
            held = Some(format!(
                "you named its version; to move it, run `up` with --cni-version {to}"
            ));
        }
        if held.is_none() && spec.cni == Cni::Cilium && to.0.minor > from.0.minor + 1 {
            held = Some(
                "it cannot skip a minor version; run `up` with a --cni-version of each in turn"
                    .into(),
            );
        }
        let is_half_moved = cluster
            .record
            .as_ref()
            .is_some_and(|record| record.network.applied.is_empty());
        if *from < to || (*from == to && is_half_moved) {
            all.push(Move {
                addon: None,
                name: spec.cni.to_string(),
                from: Some(from.clone()),
                to,
                held,
            });
        }
    }
    for (addon, from) in cluster.addons() {
        let to = named_addons::version_in(&spec.defaults.addons, addon);
        if from.is_none_or(|from| *from < to) {
            let mut chosen = spec.settings.addon_versions.iter().flatten();
            let held = chosen.any(|(name, _)| name == addon.name()).then(|| {
                let moved = addon.with_version(Some(&to));
                format!("you named its version; to move it, run `up` with --addon {moved}")
            });
            all.push(Move {
                addon: Some(addon),
                name: addon.name().into(),
                from: from.cloned(),
                to,
                held,
            });
        }
    }
    all
}

impl Move {
    fn fetch(
        &self,
        cluster: &ClusterState,
        spec: &ClusterSpec,
        master: &Machine,
    ) -> Result<Option<Fetched>> {
        if self.held.is_some() {
            return Ok(None);
        }
        let fetched = match self.addon {
            Some(addon) => {
                named_addons::fetch(spec, addon).map(|package| Some(Fetched::Addon(addon, package)))
            }
            None => {
                let pod_mtu = mtu::for_manifest(&[master], Some(cluster));
                pod_network::fetch(spec, master.address, pod_mtu)
                    .map(|pending| pending.map(Fetched::Network))
            }
        };
        match fetched {
            // A bundle holds only what it was made with.
            Err(failure) if spec.bundle().is_some() && !failure.is_interruption() => Ok(None),
            fetched => fetched,
        }
    }
}

/// It comes before any change, so that a part which cannot be had costs nothing. It warns of each that will stay.
pub fn require(
    parts: &mut [Move],
    cluster: &ClusterState,
    spec: &ClusterSpec,
    master: &Machine,
) -> Result<()> {
    for part in parts {
        if part.fetch(cluster, spec, master)?.is_none() {
            let reason = part.held.get_or_insert(
                "the bundle lacks it; make one that has it, and upgrade again".into(),
            );
            let warning = format!(
                "{} stays older than {}, which goes with Kubernetes {}: {reason}",
                part.name, part.to, spec.version
            );
            report::warn(None, &warning);
        }
    }
    Ok(())
}

/// For a cluster whose nodes are all upgraded.
pub fn apply(cluster: &Cluster) -> Result<()> {
    let survey = survey::for_addons(cluster)?;
    for part in behind(&cluster.state, &survey.spec) {
        match part.fetch(&cluster.state, &survey.spec, &survey.lead().machine)? {
            None => continue,
            Some(Fetched::Addon(addon, package)) => {
                named_addons::install(cluster, &survey, addon, &package)?
            }
            Some(Fetched::Network(pending)) => move_network(cluster, &survey, &pending)?,
        }
        cluster
            .master
            .announce(&format!("{} is at {}", part.name, part.to));
    }
    Ok(())
}

/// Until every node runs the new pods the record has no digest, so that a run which is cut short is finished.
fn move_network(cluster: &Cluster, survey: &Survey, pending: &Pending) -> Result<()> {
    let stored = cluster.state.record.as_ref();
    let mut begun = stored.cloned().unwrap_or_default();
    begun.network.applied.clear();
    begun.save(&cluster.api, stored)?;
    pod_network::apply(cluster, survey, pending)?;
    pod_network::wait_for_rollout(cluster, survey, pending)?;
    let mut done = begun.clone();
    done.network = cluster.network.lock().unwrap().clone();
    done.save(&cluster.api, Some(&begun))
}

//! What a backup says of itself.

use crate::artifacts::sha256_of;
use crate::config::NodeName;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::collections::BTreeMap;
use std::net::Ipv4Addr;

/// Without volumes or encryption a backup has the first, which every release opens.
pub const FORMATS: [u64; 2] = [1, 2];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Manifest {
    pub created: String,
    /// The CA's certificate, which tells this cluster's hosts from others.
    pub authority: String,
    /// kubeadm's ClusterConfiguration.
    pub config: Value,
    /// The cluster's record as a ConfigMap; null for a cluster that another tool built.
    pub record: Value,
    pub masters: BTreeMap<NodeName, Ipv4Addr>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub volumes: Vec<Volume>,
}

/// A PersistentVolume that is a folder on one node.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Volume {
    pub name: String,
    /// As `namespace/name`.
    pub claim: Option<String>,
    pub node: NodeName,
    pub address: Option<Ipv4Addr>,
    pub path: String,
    /// The other volumes that are this same folder.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub twins: Vec<Volume>,
}

impl Manifest {
    pub(super) fn volume_ids(&self) -> Vec<String> {
        let all = self.volumes.iter().flat_map(Volume::with_twins);
        all.map(|volume| volume_id(&volume.name)).collect()
    }
}

fn volume_id(name: &str) -> String {
    sha256_of(name)[..16].to_owned()
}

impl Volume {
    pub fn with_twins(&self) -> impl Iterator<Item = &Volume> {
        std::iter::once(self).chain(&self.twins)
    }

    /// Whether one of these names is its own, its claim's or its node's.
    pub fn is_among(&self, names: &[String]) -> bool {
        let is_it = |name: &String| {
            *name == self.name || **name == *self.node || Some(name) == self.claim.as_ref()
        };
        names.iter().any(is_it) || self.twins.iter().any(|twin| twin.is_among(names))
    }

    /// Its claim, which users know better than its name.
    pub fn label(&self) -> &str {
        self.claim.as_ref().unwrap_or(&self.name)
    }

    pub(super) fn entry(&self) -> String {
        format!("volumes/{}.tar", self.name)
    }
}

/// What is known of a volume's tar archive only once it has been read.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct VolumeData {
    pub bytes: u64,
    pub sha256: String,
    /// Something in the volume was written while it was read.
    pub changed: bool,
}

/// The first entry of a backup that is not encrypted.
#[derive(Serialize, Deserialize)]
pub struct Envelope {
    pub format: u64,
    #[serde(flatten)]
    pub manifest: Manifest,
    #[serde(default, rename = "volume-ids", skip_serializing_if = "Vec::is_empty")]
    pub volume_ids: Vec<String>,
    pub sha256: BTreeMap<String, String>,
}

/// What can be read of any backup without a key. It is all of an encrypted backup's first entry.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Label {
    pub format: u64,
    pub created: String,
    pub authority: String,
    /// The start of the SHA-256 of each volume's name.
    #[serde(default)]
    pub volume_ids: Vec<String>,
}

impl Label {
    /// Whether the one can take the other's place. A cluster that was rebuilt is another one.
    pub fn is_like(&self, other: &Label) -> bool {
        self.authority == other.authority
            && self.volume_ids.is_empty() == other.volume_ids.is_empty()
    }

    pub fn has_volume(&self, name: &str) -> bool {
        self.volume_ids.contains(&volume_id(name))
    }
}

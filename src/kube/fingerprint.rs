//! What tells one machine from another, as a host, a Node and the cluster's record each have it.

use serde::{Deserialize, Serialize};
use std::fmt;
use std::net::Ipv4Addr;
use std::time::SystemTime;

/// What boards without a UUID of their own report.
const PLACEHOLDERS: [&str; 4] = [
    "",
    "00000000-0000-0000-0000-000000000000",
    "ffffffff-ffff-ffff-ffff-ffffffffffff",
    "03000200-0400-0500-0006-000700080009",
];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Fingerprint {
    /// /etc/machine-id, which a copy of the disk has too, and a reinstall replaces.
    pub machine_id: String,
    /// The hardware's, which a reinstall keeps and a hypervisor gives each VM anew.
    pub system_uuid: String,
    pub address: Option<Ipv4Addr>,
    /// From when on this machine is known to have been the node, in RFC 3339.
    pub since: String,
}

impl Fingerprint {
    /// By the hardware where both know theirs, and otherwise by the machine id.
    pub fn is_same_machine(&self, other: &Fingerprint) -> bool {
        if self.hardware().is_some() && other.hardware().is_some() {
            return self.has_hardware_of(other);
        }
        !self.machine_id.is_empty() && self.machine_id == other.machine_id
    }

    pub fn has_hardware_of(&self, other: &Fingerprint) -> bool {
        self.hardware().is_some() && self.hardware() == other.hardware()
    }

    pub fn is_same_but_for_time(&self, other: &Fingerprint) -> bool {
        self.machine_id == other.machine_id
            && self.system_uuid == other.system_uuid
            && self.address == other.address
    }

    pub fn since(&self) -> Option<SystemTime> {
        humantime::parse_rfc3339(&self.since).ok()
    }

    /// A kubelet that finds no UUID reports the machine id in its place.
    fn hardware(&self) -> Option<String> {
        let uuid = self.system_uuid.to_lowercase();
        if PLACEHOLDERS.contains(&&*uuid) || uuid == self.machine_id {
            return None;
        }
        Some(uuid)
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.hardware() {
            Some(uuid) => write!(out, "the machine with the UUID {uuid}")?,
            None => write!(out, "the machine with the id {}", self.machine_id)?,
        }
        match self.address {
            Some(address) => write!(out, " at {address}"),
            None => Ok(()),
        }
    }
}

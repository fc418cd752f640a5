//! The names of the checks that run before anything changes. docs/troubleshooting.md describes each.

use serde::Serialize;
use std::fmt::{self, Display};

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Check {
    Addons,
    Address,
    Bundle,
    Cgroups,
    Clock,
    Conntrack,
    Cpus,
    Disk,
    Disks,
    Docker,
    Edits,
    Endpoint,
    Firewall,
    Fixed,
    Health,
    Identity,
    Leftovers,
    Maintenance,
    Membership,
    Memory,
    Modules,
    Mtu,
    Packages,
    Platform,
    Ports,
    Programs,
    Ranges,
    Resolver,
    Selinux,
    Subnet,
    Token,
    Tools,
    Unfinished,
}

impl Check {
    /// The checks that `--skip-check` can turn off. The others guard data, or leave no way to go on.
    pub const SKIPPABLE: [Check; 15] = [
        Check::Cpus,
        Check::Memory,
        Check::Disk,
        Check::Cgroups,
        Check::Clock,
        Check::Ports,
        Check::Tools,
        Check::Resolver,
        Check::Docker,
        Check::Ranges,
        Check::Subnet,
        Check::Modules,
        Check::Leftovers,
        Check::Maintenance,
        Check::Edits,
    ];
}

impl Display for Check {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(out)
    }
}

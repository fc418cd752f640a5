//! The later life of a cluster: upgrades, reboots, backups, certificates and removing nodes.

pub mod backup;
pub mod certificates;
pub mod control_plane;
pub mod drain;
pub mod reboot;
pub mod removal;
pub mod restore;
mod restore_edits;
mod revocations;
pub mod upgrade;

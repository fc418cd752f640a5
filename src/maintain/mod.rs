//! The later life of a cluster: adoption, upgrades, reboots, backups, certificates and removing nodes.

pub mod adoption;
pub mod backup;
pub mod backup_files;
pub mod backup_volumes;
mod budgets;
pub mod certificates;
pub mod control_plane;
pub mod description;
pub mod drain;
pub mod reboot;
pub mod removal;
pub mod restore;
mod restore_edits;
pub mod restore_volumes;
mod revocations;
pub mod upgrade;
pub mod upgrade_parts;
pub mod upgrade_plan;

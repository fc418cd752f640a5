//! Ceph, through Rook.

pub mod install;
pub mod manifests;
mod proof;
pub mod storage_nodes;

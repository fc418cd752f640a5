//! Ceph, through Rook.

pub mod install;
pub mod manifests;
pub mod storage_nodes;

//! The pod network.

pub mod bridge;
pub mod manifests;

//! What is fetched and kept: release files, images and charts, their cache, bundles and backups.

pub mod backup;
pub mod bundle;
mod cache;
pub mod charts;
mod checksum;
mod components;
mod http;
pub mod image_archive;
pub mod local_tools;
mod oci;
pub mod output;
pub mod registry;
mod scratch;
mod store;
mod versions;

pub use cache::Cache;
pub use checksum::{hash_file, sha256_of};
pub use components::{Architecture, Component, Release};
pub use store::CachedFile;
pub use versions::{
    AddonVersions, DEFAULT_MINOR, Defaults, OLDEST_MAINTAINED_MINOR, ROOK_MINORS,
    containerd_to_reach, defaults_for,
};

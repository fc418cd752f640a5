//! Release files: which versions, where they are published, and the local cache of them.

pub mod backup;
mod cache;
mod components;
mod http;
mod versions;

pub use cache::{Cache, CachedFile, hash_file, sha256_of, sha256_of_reader};
pub use components::{Architecture, Component, Release};
pub use versions::{DEFAULT_MINOR, Defaults, defaults_for};

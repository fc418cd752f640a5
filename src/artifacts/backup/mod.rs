//! The backup archive. docs/backups.md gives its format.

mod archive;
pub mod encryption;
mod manifest;
mod pieces;
mod read;
mod write;

pub use archive::{Archive, FILES, SNAPSHOT};
pub use manifest::{Label, Manifest, Volume};
pub use read::label_of;

//! The add-ons that have names. Each has a file that says how it is fetched, installed and proved to work.

mod catalogue;
mod ingress;
mod load_balancer;
mod metrics;
mod parts;
mod proof;
pub mod removal;
mod storage;

pub use catalogue::{fetch, fetch_all, install, mention_unlisted, version_in};

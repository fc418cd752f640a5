//! Whole commands against made-up hosts.
//!
//! The binary finds only the stand-ins of `bin/` on its PATH. They relay each ssh session to the test process,
//! which reads a step's name and inputs, runs none of it, and answers from a model of the hosts and their cluster.

mod answers;
mod cluster;
mod endpoint;
mod etcd;
mod guard;
mod host;
mod host_steps;
mod kubectl;
mod links;
mod log;
mod mirror;
mod model;
mod nodes;
mod relay;
mod render;
mod scripts;
mod session;
mod snapshot;
mod step;
mod transport;
mod world;

pub use host::{CA, CA_FILE, EXPIRED, Host, OTHER_CA, UUID_FILE, now};
pub use kubectl::LOGIN_TOKEN;
pub use mirror::address as mirror_address;
pub use session::Reply;
pub use snapshot::{Snapshot, snapshot_path};
pub use step::{Input, Step};
pub use world::World;

/// No wait of a test is longer. It is reached only when something is broken.
pub const DEADLINE: std::time::Duration = std::time::Duration::from_secs(60);

/// The binary under test: `TEST_BINARY` if it is set, so that another build can be held to the same tests.
/// Its steps must be made of the scripts in this checkout.
pub fn binary() -> String {
    std::env::var("TEST_BINARY").unwrap_or_else(|_| crate::support::BINARY.to_owned())
}

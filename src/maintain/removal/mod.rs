//! Taking hosts out of a cluster, for `reset` and `remove-node`. Both plan it with the same guards, and take the same steps.
//!
//! They differ in where they start. `remove-node` starts from a running cluster: it drains, and also removes nodes that
//! are gone. `reset` starts from the hosts: it wipes them, and tells their cluster if that lives on.

mod leaver;
mod plan;
mod question;
mod steps;

pub use plan::{of_hosts, of_nodes};
pub use question::confirm;
pub use steps::unmap_ceph_volumes;

//! Building a cluster, or bringing it up to date: masters, workers, the pod network, DNS and the record.

pub mod bridge_routes;
pub mod bundle_contents;
pub mod endpoint;
pub mod join;
pub mod join_by_string;
mod join_token;
mod last_check;
pub mod masters;
mod network_pods;
pub mod node_ready;
pub mod peers;
pub mod pod_network;
pub mod readdress;
pub mod record;
mod serving_certificates;
mod steps;
pub mod up;

pub use steps::{Setup, how_to_use};

//! A running cluster: connecting to it, which hosts are its nodes, waiting for it, and its kubeconfigs.

mod connect;
pub mod identity;
pub mod images;
pub mod kubeconfig_files;
pub mod logins;
pub mod master;
pub mod names;
pub mod node_hosts;
pub mod quorum;
pub mod selection;
pub mod wait;

pub use connect::Cluster;
pub use master::Master;

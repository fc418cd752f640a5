//! One file for each subcommand.

pub mod all;
pub mod backup;
pub mod bundle;
pub mod check;
pub mod demo;
pub mod diagnose;
pub mod hosts;
pub mod init;
pub mod join;
pub mod kubeconfig;
pub mod remove_node;
pub mod renew_certs;
pub mod reset;
pub mod restore;
pub mod setup_ceph;
pub mod setup_helm;
pub mod setup_master;
pub mod setup_workers;
mod shared;
pub mod status;
pub mod token;
pub mod up;
pub mod upgrade;
pub mod verify;
pub mod wait_ready;

pub use shared::master::choose as choose_master;

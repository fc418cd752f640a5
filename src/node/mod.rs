//! One host: its facts, the checks on it, and the steps that make it a node.
//!
//! Most functions here only plan. They return a step, or none when the host is right already.

pub mod addresses;
pub mod bridge;
pub mod certificates;
pub mod checks;
pub mod conntrack;
mod containerd;
pub mod downloads;
mod eviction;
mod facts;
pub mod health;
pub mod hooks;
pub mod host_setup;
pub mod images;
pub mod install;
pub mod kubeadm;
pub mod kubeadm_config;
mod kubelet;
mod kubelet_flags;
pub mod labels;
mod machine;
mod marker;
pub mod moves;
pub mod mtu;
pub mod own_images;
pub mod paths;
pub mod placement;
pub mod probe;
pub mod programs;
mod proxy;
pub mod reboot;
pub mod reconfigure;
#[cfg(test)]
mod recorded_hosts;
mod registries;
pub mod relay;
pub mod reset;
mod service_route;
mod services;
pub mod unfinished;
mod uploads;
pub mod user_kubeconfig;
pub mod vip;

pub use facts::{Alarm, Facts, State};
pub use machine::{Machine, Node, Role};
pub use marker::{Marker, Operation};

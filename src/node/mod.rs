//! One host: its facts, and the steps that make it a node or wipe it.
//!
//! Most functions here only plan. They return a step, or none when the host is right already.

pub mod adoption;
pub mod delivery;
pub mod differences;
pub mod facts;
pub mod faults;
pub mod hooks;
pub mod install;
pub mod kubeadm;
pub mod live_config;
pub mod machine;
pub mod marker;
pub mod paths;
pub mod unfinished;
pub mod user_kubeconfig;
pub mod volumes;
pub mod wipe;

pub use facts::{Alarm, Facts, State};
pub use machine::{Machine, Role, SurveyedHost};
pub use marker::{Marker, Operation};

//! What is put into a running cluster: manifests, charts, the named add-ons, the demo and Ceph.

pub mod ceph;
pub mod demo;
pub mod helm;
pub mod named_addons;
pub mod package;

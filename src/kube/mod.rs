//! The cluster as seen through kubectl on the master.

mod api;
mod cluster_id;
pub mod endpoint;
pub mod etcd;
mod fingerprint;
pub mod kubeconfig;
mod nodes;
pub mod objects;
pub mod owners_choices;
mod pods;
mod poller;
mod record;
pub mod rook;
mod state;
pub mod token;
mod volumes;
mod watch;
mod watch_cache;

pub use api::Api;
pub use cluster_id::ClusterId;
pub use fingerprint::Fingerprint;
pub use nodes::{CONTROL_PLANE, KUBELET_PORT, NodeView};
pub use pods::{PodView, PullFailure, SystemPods};
pub use poller::Snapshot;
pub use record::{EndpointChange, NetworkRecord, Record};
pub use state::{ClusterState, KUBE_PROXY};
pub use volumes::VolumeView;
pub use watch_cache::WatchCache;

use crate::failure::Failure;
use serde_json::Value;

/// The annotation that makes a StorageClass the default.
pub const DEFAULT_STORAGE_CLASS: &str = "storageclass.kubernetes.io/is-default-class";

/// What one look at the cluster shows to someone who waits.
#[derive(Debug)]
pub enum Verdict<T = ()> {
    Done(T),
    NotYet(String),
    /// Waiting will not help.
    Hopeless(Failure),
}

/// The objects of one kind in a kubectl list.
pub fn items<'a>(list: &'a Value, kind: &'a str) -> impl Iterator<Item = &'a Value> {
    array(&list["items"]).filter(move |item| item["kind"] == kind)
}

/// A list's items; none for anything else.
pub fn array(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// A string's text; empty for anything else.
pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

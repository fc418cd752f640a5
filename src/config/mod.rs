//! What the user asked for, as validated types.

mod addons;
mod ceph;
mod check;
pub mod file_contents;
pub mod file_hosts;
pub mod files;
mod hooks;
mod host;
mod image;
mod join_string;
mod known_cluster;
mod kubeadm_file;
mod kubeadm_overrides;
mod login;
mod named_addon;
mod node;
pub mod ranges;
pub mod resolve;
mod run_config;
pub mod secret;
mod selection;
mod settings;
mod text;
mod url;
mod values;
pub mod yaml;

pub use addons::{Addon, Chart, ChartSource, Namespace, Source};
pub use ceph::{Ceph, CephMode, Device};
pub use check::Check;
pub use hooks::{Hook, HookEvent, Hooks, Roles, Upload};
pub use host::{HostAddress, HostSpec, UserName, parse_hosts};
pub use image::{ImageName, Registry};
pub use join_string::JoinString;
pub use known_cluster::{KnownCluster, KnownMaster};
pub use kubeadm_file::{KubeadmFile, KubeadmMaster};
pub use kubeadm_overrides::{KubeadmOverrides, merge_json};
pub use login::{Login, LoginName, LoginRole};
pub use named_addon::{AddonRequests, AddressRange, ChosenVersions, NamedAddon};
pub use node::{NodeName, NodeSettings, Taint};
pub use run_config::{Config, Delivery, Masters, Options, SshSettings};
pub use secret::Secret;
pub use selection::Selection;
pub use settings::{ClusterName, Cni, Settings};
pub use text::did_you_mean;
pub(crate) use text::{checked_text, pattern, serde_as_text};
pub use url::Url;
pub use values::{
    BALANCER_PORT, Cidr, Endpoint, Interface, Optional, SUPPORTED_MINORS, Version, VersionRequest,
    Vip, ipv4_address,
};

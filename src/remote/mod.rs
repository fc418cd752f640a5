//! Running steps as root on a host, over ssh or on this machine.

mod access;
mod connect;
mod host;
mod host_keys;
mod jump;
mod link;
mod service;
mod session;
mod shown;
mod ssh;
mod step;
mod sudo;
mod tunnel;
mod wire;

pub use access::Access;
pub use host::Host;
pub use link::Link;
pub use service::Service;
pub use step::{FileChange, Results, Step};
pub use tunnel::Tunnel;

/// The text of a file in `scripts/remote`.
macro_rules! script {
    ($name:literal) => {
        include_str!(concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/scripts/remote/",
            $name,
            ".sh"
        ))
    };
}

pub(crate) use script;

//! Reading the user's kubeadm configuration, as it was written for kubeadm itself.

mod document;
mod fields;
mod master;
mod older;
mod read;
mod reserved;

pub use master::KubeadmMaster;
pub use read::KubeadmFile;

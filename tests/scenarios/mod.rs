//! The product on real sshd, systemd and kubeadm. Scenarios are long because a cluster takes a while to build.

mod core;
mod slow;
mod versions;

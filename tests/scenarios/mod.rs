//! The product on real sshd, systemd and kubeadm. Each scenario proves one thing, in a lab of its own.
//!
//! A file holds one subject. Where a scenario stands in its file decides when it runs:
//!
//! | Place | Run by |
//! |---|---|
//! | `mod core` | `make test` and `make test-all` |
//! | The top of the file | `make test-all` |
//! | `mod faults` | `make test-faults`, and a slice in each run of CI |
//! | `mod upstream` | The same as the place around it, if LAB_UPSTREAM_MANIFESTS is set |
//! | `mod real_parts`, and each file named `real_parts.rs` | `make test-upstream` |

mod addons;
mod adoption;
mod backup;
mod breakage;
mod broken_hosts;
mod build;
mod bundles;
mod causes;
mod ceph;
mod certificates;
mod checks;
mod cluster_file;
mod diagnosis;
mod downloads;
mod earlier_release;
mod firewalls;
mod growth;
mod guards;
mod health;
mod interruptions;
mod join_by_token;
mod kinds;
mod leftovers;
mod live_config;
mod messy_hosts;
mod moves;
mod named_addons;
mod pod_networks;
mod real_parts;
mod reboot;
mod reconfigure;
mod remove;
mod several_masters;
mod ssh;
mod strikes;
mod upgrade;
mod versions;
mod volumes;
mod workers;
mod working;
mod working_test;

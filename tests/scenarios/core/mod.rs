//! What `make test` runs.

mod from_the_operator;
mod on_the_master;
mod pod_networks;
mod ssh_and_downloads;

//! The hosts' scripts in a real bash, inside a sandbox that keeps them away from this machine.
#![cfg(target_os = "linux")]

// What the tests are made of.
mod helm;
mod hosts;
mod sandbox;
mod sent;
mod session;

mod causes;
mod containerd;
mod control_plane;
mod copies;
mod disks;
mod etcd;
mod exec;
mod import;
mod init;
mod library;
mod links;
mod node_state;
mod peers;
mod pod_network;
mod pull;
mod reset;
mod restore;
mod secrets;
mod services;
mod steps;
mod verify;
mod volumes;

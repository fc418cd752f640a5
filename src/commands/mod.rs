//! One file for each command: its flags, and then `run`, which calls its steps in order.

mod adopt;
mod all;
mod backup;
mod bundle;
mod check;
mod completion;
mod demo;
mod diagnose;
#[cfg(test)]
mod documents;
mod exec;
mod hosts;
mod init;
mod join;
mod kubeconfig;
mod load_image;
mod manual;
mod reboot;
mod remove_addon;
mod remove_node;
mod renew_certs;
mod reset;
mod restore;
mod setup_ceph;
mod setup_helm;
mod setup_master;
mod setup_workers;
mod ssh;
mod status;
mod token;
mod tunnel;
mod up;
mod upgrade;
mod verify;
mod wait_ready;

use crate::cli::{self, Subcommand};

/// In the order of `--help`.
pub fn all() -> Vec<Subcommand> {
    let sections = [
        section(
            "Build a cluster",
            vec![
                Subcommand::new(up::FLAGS, up::run),
                Subcommand::new(setup_master::FLAGS, setup_master::run)
                    .hiding(setup_master::UNUSED_FLAGS),
                Subcommand::new(setup_workers::FLAGS, setup_workers::run)
                    .hiding(setup_workers::UNUSED_FLAGS),
                Subcommand::new(check::FLAGS, check::run),
                Subcommand::new(kubeconfig::FLAGS, kubeconfig::run),
                Subcommand::new(status::FLAGS, status::run),
                Subcommand::new(reset::FLAGS, reset::run),
            ],
        ),
        section(
            "Work on it",
            vec![
                Subcommand::new(verify::FLAGS, verify::run),
                Subcommand::new(wait_ready::FLAGS, wait_ready::run),
                Subcommand::new(diagnose::FLAGS, diagnose::run),
                Subcommand::new(exec::FLAGS, exec::run),
                Subcommand::new(ssh::FLAGS, ssh::run),
                Subcommand::new(tunnel::FLAGS, tunnel::run),
                Subcommand::new(load_image::FLAGS, load_image::run),
            ],
        ),
        section(
            "Change and maintain it",
            vec![
                Subcommand::new(adopt::FLAGS, adopt::run),
                Subcommand::new(token::FLAGS, token::run),
                Subcommand::new(join::FLAGS, join::run).hiding(join::UNUSED_FLAGS),
                Subcommand::new(remove_node::FLAGS, remove_node::run),
                Subcommand::new(upgrade::FLAGS, upgrade::run),
                Subcommand::new(reboot::FLAGS, reboot::run),
                Subcommand::new(backup::FLAGS, backup::run),
                Subcommand::new(restore::FLAGS, restore::run),
                Subcommand::new(renew_certs::FLAGS, renew_certs::run),
            ],
        ),
        section(
            "Add to it",
            vec![
                Subcommand::new(setup_helm::FLAGS, setup_helm::run),
                Subcommand::new(demo::FLAGS, demo::run),
                Subcommand::new(setup_ceph::FLAGS, setup_ceph::run),
                Subcommand::new(all::FLAGS, all::run),
                Subcommand::new(remove_addon::FLAGS, remove_addon::run),
            ],
        ),
        section(
            "Files on this machine",
            vec![
                Subcommand::new(init::FLAGS, init::run).hiding(init::UNUSED_FLAGS),
                Subcommand::new(hosts::FLAGS, hosts::run),
                Subcommand::new(bundle::FLAGS, bundle::run).hiding(bundle::UNUSED_FLAGS),
                Subcommand::new(&[], |args, _| completion::run(args, &cli::describe(all()))),
                Subcommand::new(&[], |args, _| manual::run(args, &cli::describe(all()))),
            ],
        ),
    ];
    sections.into_iter().flatten().collect()
}

fn section(heading: &'static str, commands: Vec<Subcommand>) -> Vec<Subcommand> {
    commands
        .into_iter()
        .map(|command| command.under(heading))
        .collect()
}

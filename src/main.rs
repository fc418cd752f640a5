//! Turns fresh Linux machines into a kubeadm cluster. docs/architecture.md explains the modules' order.

mod addons;
mod artifacts;
mod cli;
mod cluster;
mod commands;
mod config;
mod failure;
mod fleet;
mod health;
mod inventory;
mod kube;
mod maintain;
mod network;
mod node;
mod process;
mod remote;
mod report;
mod setup;
mod spec;
mod survey;

fn main() -> std::process::ExitCode {
    process::interrupt::watch_signals();
    let result = cli::run(commands::all());
    // Whatever fails after Ctrl-C has failed because of it.
    report::finish(result.or_else(|failure| process::interrupt::check().and(Err(failure)))).into()
}

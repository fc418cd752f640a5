//! `tunnel`: the API server on this machine's loopback, for an operator who has only ssh.

use crate::cli::{Flags, Group, values};
use crate::cluster::{Master, kubeconfig_files};
use crate::config::{HostAddress, files, yaml};
use crate::failure::{Context, Failure, Result};
use crate::fleet::{Listed, Run};
use crate::remote::Tunnel;
use crate::report::{self, Summary};
use argh::{ArgsInfo, FromArgs};
use serde_json::json;
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};

/// Reach the API server through ssh, until Ctrl-C.
#[derive(FromArgs, ArgsInfo)]
#[argh(
    subcommand,
    name = "tunnel",
    example = "{command_name} --master m1\n{command_name} --master m1 --port 16443 --output tunnel.conf"
)]
pub struct Args {
    /// the port to listen on, at 127.0.0.1 (default: any free one)
    #[argh(option, arg_name = "N", default = "0", from_str_fn(values::port))]
    port: u16,
    /// a new file to keep the kubeconfig in while it runs (default: a temporary file)
    #[argh(option, short = 'o', arg_name = "FILE")]
    output: Option<PathBuf>,
}

pub const FLAGS: &[Group] = &[Group::Ssh, Group::DryRun, Group::Timeout];

pub fn run(args: Args, flags: Flags) -> Result<Summary> {
    let config = flags.resolve_for_master()?;
    let output = values::path(&args.output);
    if output.as_deref() == Some(Path::new("-")) {
        return Err(Failure::usage("a tunnel's kubeconfig cannot go to stdout").hint("name a file"));
    }
    if let Some(path) = &output {
        require_nothing_to_lose(path)?;
    }
    let port = free_port(args.port)?;
    Run::scope(config.despite_unfinished_work(), |run| {
        let Master { host, credentials } = Master::connect(run)?;
        run.list(std::slice::from_ref(&host), Listed::AsSource);
        let name = kubeconfig_files::cluster_name(run, &host)?;
        let (api_host, api_port) = credentials.endpoint();
        let target = HostAddress {
            user: None,
            name: api_host,
            port: Some(api_port),
        };
        let server = format!("https://127.0.0.1:{port}");
        if run.config.options.dry_run {
            report::note(None, &format!("would forward {server} to {target}"));
            return Ok(Summary::default());
        }

        // The root session is not needed while the tunnel is open, which may be all day.
        host.disconnect();
        let tunnel = Tunnel::open(&host, port, &target)?;
        let scratch = tempfile::tempdir().or_fail("cannot make a temporary folder")?;
        let path = output
            .clone()
            .unwrap_or_else(|| scratch.path().join("kubeconfig"));
        let shown = path.display().to_string();
        let kubeconfig = kubeconfig_files::for_tunnel(&credentials.at(&server), &name);
        require_nothing_to_lose(&path)?;
        files::write_private(&path, yaml::to_text(&kubeconfig).as_bytes())
            .or_fail(format!("cannot write {shown}"))?;
        let advice = format!("in another shell, run: export KUBECONFIG={shown}");
        report::note(
            None,
            &format!("{server} leads to the cluster until Ctrl-C; {advice}"),
        );
        if credentials.are_for_balancers() || run.masters().with_spares().len() > 1 {
            let label = &host.label;
            report::note(
                None,
                &format!(
                    "the tunnel ends if {label} is lost; then start it again through another master"
                ),
            );
        }
        let held = tunnel.hold_open();
        // It leads nowhere now, and a script may be waiting for the next tunnel's.
        if kubeconfig_files::tunnel_in(&path).as_ref() == Some(&server) {
            let _ = std::fs::canonicalize(&path).and_then(std::fs::remove_file);
        }
        held?;
        Ok(Summary {
            text: Some(String::new()),
            data: json!({"server": server, "path": shown}),
            ..Default::default()
        })
    })
}

/// A tunnel's file is deleted in the end, and a killed run could put nothing back. So no other file is ever replaced.
fn require_nothing_to_lose(path: &Path) -> Result<()> {
    let has_content = path.metadata().is_ok_and(|file| file.len() > 0);
    if has_content && kubeconfig_files::tunnel_in(path).is_none() {
        let message = format!(
            "{} exists, and is not a tunnel's kubeconfig",
            path.display()
        );
        return Err(Failure::usage(message).hint("name a new file, or leave --output out"));
    }
    Ok(())
}

/// With 0, the system chooses.
fn free_port(asked: u16) -> Result<u16> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, asked));
    let address = listener.and_then(|listener| listener.local_addr());
    address.map(|address| address.port()).map_err(|error| {
        Failure::refused(format!("cannot listen on port {asked}: {error}"))
            .hint("choose another --port, or leave it out")
    })
}

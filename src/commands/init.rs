//! `init`: writes a short, commented cluster file.

use crate::artifacts::DEFAULT_MINOR;
use crate::cli::{Flags, Group, values};
use crate::config::{HostAddress, HostSpec, UserName, files, pattern};
use crate::failure::{Context, Failure, Result};
use crate::inventory::{self, Groups};
use crate::report::Summary;
use argh::{ArgsInfo, FromArgs};
use serde_json::{Value, json};
use std::path::{Path, PathBuf};

/// Write a short, commented cluster file.
#[derive(FromArgs, ArgsInfo)]
#[argh(subcommand, name = "init", example = "{command_name} m1 w1 w2 w3")]
pub struct Args {
    /// the master, unless --master names it, and then the workers
    #[argh(positional, arg_name = "HOST")]
    hosts: Vec<String>,
    /// the master
    #[argh(option, arg_name = "HOST")]
    master: Option<HostAddress>,
    /// the user to log in as
    #[argh(option, arg_name = "NAME")]
    user: Option<UserName>,
    /// the file to write, or - for stdout (default: cluster.yaml)
    #[argh(
        option,
        short = 'o',
        arg_name = "FILE",
        default = "\"cluster.yaml\".into()"
    )]
    output: PathBuf,
    /// replace the file if it exists
    #[argh(switch)]
    force: bool,
}

pub const FLAGS: &[Group] = &[];

pub fn run(args: Args, _: Flags) -> Result<Summary> {
    let Args {
        output,
        user,
        force,
        ..
    } = &args;
    let hosts = args
        .master
        .clone()
        .map(HostSpec::at)
        .into_iter()
        .chain(values::hosts(&args.hosts)?);
    let mut names: Vec<String> = hosts.map(|host| host.label()).collect();
    let has_placeholders = names.is_empty();
    if has_placeholders {
        names = ["master.example", "worker1.example", "worker2.example"]
            .map(String::from)
            .into();
    }
    let text = cluster_file(&names[0], &names[1..], user.as_deref());
    // Hosts that are each valid may still disagree, as one machine with two users does.
    inventory::from_text(&text, output, &Groups::default())
        .or_usage("no valid cluster file can be written for these hosts")?;
    if output == Path::new("-") {
        return Ok(Summary {
            data: json!({"text": text}),
            text: Some(text),
            ..Default::default()
        });
    }

    let path = files::resolve(output, Path::new("."));
    if !force && path.symlink_metadata().is_ok() {
        return Err(Failure::usage(format!("{} exists", output.display()))
            .hint("pass --force to replace it, or -o FILE to write another"));
    }
    files::write_private(&path, text.as_bytes())
        .or_usage(format!("cannot write {}", output.display()))?;
    let file = output.to_string_lossy();
    let first = if has_placeholders {
        "put your hosts in it"
    } else {
        "look it over"
    };
    let command = format!(
        "k8s-cluster up -f {}",
        shlex::try_quote(&file).unwrap_or_default()
    );
    Ok(Summary {
        data: json!({"file": path.to_string_lossy()}),
        next: vec![format!("wrote {file}; {first}, then run: {command}")],
        ..Default::default()
    })
}

fn cluster_file(master: &str, workers: &[String], user: Option<&str>) -> String {
    let master = scalar(master);
    let user = user.map_or_else(
        || "# user: ubuntu".to_owned(),
        |user| format!("user: {}", scalar(user)),
    );
    let workers: String = workers
        .iter()
        .map(|worker| format!("  - {}\n", scalar(worker)))
        .collect();
    format!(
        r#"# `k8s-cluster up` builds this cluster, and later makes it match what is changed here.
version: 1

# Each setting that has a flag has a key.
# kubernetes: "1.{DEFAULT_MINOR}"
# cni: calico
# pod-cidr: 10.244.0.0/16
# single-node: true  # the master runs workloads too

# What is left out comes from your ssh_config.
ssh:
  {user}
  # key: ~/.ssh/id_ed25519
  # jump: bastion.example

masters:
  - {master}

# [user@]name[:port], a range such as w[01:12], or a host with details.
workers:
{workers}  # - host: gpu1.example
  #   labels: {{accelerator: nvidia}}
  #   taints: ["gpu=only:NoSchedule"]
"#
    )
}

/// Quoted, unless every YAML reader takes it for this very text.
fn scalar(text: &str) -> String {
    let is_plain = pattern!(r"^([A-Za-z][A-Za-z0-9_.@-]*|[0-9]+(\.[0-9]+){3})$").is_match(text)
        && !pattern!(r"^(?i:null|true|false|yes|no|on|off|y|n)$").is_match(text);
    if is_plain {
        text.to_owned()
    } else {
        Value::from(text).to_string()
    }
}

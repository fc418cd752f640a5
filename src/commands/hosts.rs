//! `hosts`: what a file was understood to say. It connects to nothing.

use crate::cli::{self, Flags, Group, values};
use crate::config::{HostSpec, UserName, file_hosts};
use crate::failure::{Failure, Result};
use crate::inventory::{Inventory, Role};
use crate::report::{self, Summary, redact, table};
use argh::{ArgsInfo, FromArgs};
use serde_json::{Value, json};

/// Each with its field in the JSON. Those after the fourth are shown only if some host has a value.
const COLUMNS: [(&str, &str); 11] = [
    ("ROLE", "role"),
    ("ADDRESS", "address"),
    ("USER", "user"),
    ("PORT", "port"),
    ("NODE", "node_name"),
    ("NODE-ADDRESS", "node_address"),
    ("KEY", "key"),
    ("JUMP", "jump"),
    ("LABELS", "labels"),
    ("TAINTS", "taints"),
    ("KUBELET-ARGS", "kubelet_args"),
];

/// List the hosts that a file names, without connecting to them.
#[derive(FromArgs, ArgsInfo)]
#[argh(
    subcommand,
    name = "hosts",
    example = "{command_name} -f inventory.ini\nterraform output -json | {command_name} -f -"
)]
pub struct Args {
    /// the master, if the file names no roles
    #[argh(option, arg_name = "HOST")]
    master: Vec<String>,
    /// the user for hosts that name none
    #[argh(option, arg_name = "NAME")]
    user: Option<UserName>,
    /// an option for ssh, such as ProxyJump=bastion, which overrides the file's route
    #[argh(option, arg_name = "KEY=VALUE")]
    ssh_option: Vec<String>,
}

pub const FLAGS: &[Group] = &[Group::File];

pub fn run(args: Args, flags: Flags) -> Result<Summary> {
    let Some(mut file) = flags.read_file(&args.ssh_option)? else {
        return Err(Failure::usage("there is no cluster.yaml here")
            .hint("name a file with -f, or write one with: k8s-cluster init"));
    };
    if let Some(mistakes) = &file.kubeadm_mistakes {
        return Err(Failure::usage(mistakes));
    }
    let named = values::masters(&args.master)?;
    if flags.is_from_variable("--master") {
        flags.check_master_variable(&named, &file)?;
    } else if let Some(difference) =
        file_hosts::contradiction("--master", &named, &file, &file.masters)
    {
        report::warn(None, &format!("{difference}; commands use the flag"));
    }
    flags.check_workers_variable(&values::workers_from_variable()?, &file)?;
    if file.names_no_roles {
        file_hosts::take_masters_from_workers(&mut file, &named);
        if file.masters.is_empty() {
            cli::warn_of_no_roles();
        }
    }
    file.kubeadm_master
        .give_to(&mut file.masters)
        .map_err(Failure::usage)?;

    let default_user = args.user.as_deref().or(file.ssh.user.as_deref());
    let hosts: Vec<Value> = file
        .hosts()
        .into_iter()
        .map(|(role, host)| describe(role, host, &file, default_user))
        .collect();
    let mut heading = format!("Read as {}", file.format.name());
    heading.extend(
        file.settings
            .kubernetes_version
            .as_ref()
            .map(|version| format!(", for Kubernetes {version}")),
    );
    let body = if hosts.is_empty() {
        "It names no hosts.".to_owned()
    } else {
        host_table(&hosts)
    };
    Ok(Summary {
        text: Some(redact(&body)),
        data: hosts.into(),
        next: vec![heading],
        ..Default::default()
    })
}

fn describe(role: Role, host: &HostSpec, file: &Inventory, default_user: Option<&str>) -> Value {
    let address = host.address.as_ref();
    let key = address.and(host.identity.as_ref().or(file.ssh.identity.as_ref()));
    json!({
        "address": address.map(|address| &address.name),
        "user": address.and_then(|address| address.user.as_deref().or(default_user)),
        "port": address.and_then(|address| address.port),
        "role": role,
        "local": address.is_none(),
        "node_name": host.node_name,
        "node_address": host.node_address,
        "key": key.map(|path| path.to_string_lossy()),
        "jump": host.jump,
        "labels": host.node.labels,
        "taints": host.node.taints,
        "kubelet_args": host.node.kubelet_args,
    })
}

fn host_table(hosts: &[Value]) -> String {
    let is_used = |field: &str| hosts.iter().any(|host| !cell(&host[field]).is_empty());
    let mut shown = COLUMNS[..4]
        .iter()
        .chain(COLUMNS[4..].iter().filter(|(_, field)| is_used(field)));
    // The table has a fixed number of columns, and empty ones at its end take no room.
    let columns = COLUMNS.map(|_| shown.next());
    let row = |host: &Value| {
        columns.map(
            |column| match column.map(|(_, field)| (*field, cell(&host[field]))) {
                Some(("address", _)) if host["local"] == true => "(this machine)".to_owned(),
                Some((_, text)) if text.is_empty() => "-".to_owned(),
                other => other.unwrap_or_default().1,
            },
        )
    };
    table(
        columns.map(|column| column.map_or("", |(title, _)| title)),
        hosts.iter().map(row),
    )
}

fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(cell).collect::<Vec<_>>().join(","),
        Value::Object(pairs) => pairs
            .iter()
            .map(|(key, value)| format!("{key}={}", cell(value)))
            .collect::<Vec<_>>()
            .join(","),
        other => other.to_string(),
    }
}

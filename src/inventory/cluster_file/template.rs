//! The text of a new cluster file.

use crate::config::{SshSettings, pattern, yaml};
use serde_json::{Map, Value, json};

/// A short file for these hosts, with comments that show what else it can hold.
pub fn for_hosts(
    masters: &[String],
    workers: &[String],
    name: Option<&str>,
    ssh: &SshSettings,
    minor: u64,
) -> String {
    let list = |hosts: &[String]| {
        String::from_iter(hosts.iter().map(|host| format!("  - {}\n", scalar(host))))
    };
    let (masters, workers) = (list(masters), list(workers));
    let name = name
        .map(|name| format!("name: {}\n", scalar(name)))
        .unwrap_or_default();
    let mut keys = ssh_keys(ssh);
    let mut line = |key: &str, sample: &str| match keys.shift_remove(key) {
        Some(value) => format!("  {key}: {}\n", scalar(value.as_str().unwrap_or_default())),
        None => format!("  # {key}: {sample}\n"),
    };
    let mut ssh = line("user", "ubuntu") + &line("key", "~/.ssh/id_ed25519");
    ssh.extend(
        keys.iter()
            .map(|(key, value)| format!("  {key}: {value}\n")),
    );
    format!(
        r#"# `k8s-cluster up` builds this cluster, and later makes it match what is changed here.
version: 1
{name}
# Each setting that has a flag has a key.
# kubernetes: "1.{minor}"
# cni: calico
# pod-cidr: 10.244.0.0/16
# single-node: true  # the master runs workloads too

# What is left out comes from your ssh_config.
ssh:
{ssh}  # jump: bastion.example

masters:
{masters}
# [user@]name[:port], a range such as w[01:12], or a host with details.
workers:
{workers}  # - host: gpu1.example
  #   labels: {{accelerator: nvidia}}
  #   taints: ["gpu=only:NoSchedule"]
"#
    )
}

/// The file of a running cluster. `left_out` is what that has besides these keys.
pub fn for_cluster(keys: Map<String, Value>, ssh: &SshSettings, left_out: &[String]) -> String {
    let mut all = Map::from_iter([("version".into(), 1.into())]);
    let ssh = ssh_keys(ssh);
    if !ssh.is_empty() {
        all.insert("ssh".into(), ssh.into());
    }
    all.extend(keys);
    let mut text = "# `k8s-cluster up` makes the cluster match what is changed here.\n".to_owned();
    if !left_out.is_empty() {
        text += "# The running cluster keeps these too, but a cluster that is built from this file lacks them:\n";
        text.extend(
            left_out
                .iter()
                .map(|what| format!("# - {}\n", what.replace('\n', " "))),
        );
    }
    text + &yaml::to_text(&all.into())
}

fn ssh_keys(ssh: &SshSettings) -> Map<String, Value> {
    let path =
        |path: &Option<std::path::PathBuf>| json!(path.as_ref().map(|path| path.to_string_lossy()));
    let mut keys = Map::from_iter([
        ("user".into(), json!(ssh.user)),
        ("key".into(), path(&ssh.identity)),
        ("options".into(), json!(ssh.options)),
        ("known-hosts".into(), path(&ssh.known_hosts)),
        ("sudo-password-file".into(), path(&ssh.sudo_password_file)),
    ]);
    keys.retain(|_, value| !value.is_null() && *value != json!([]));
    keys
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

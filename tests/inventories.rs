//! Cluster files and inventories, as `hosts` and `init` show them. No address here is ever contacted.

mod ansible_projects;
mod formats;
mod init;
mod kubeadm;
mod mistakes;
mod other_tools;
mod real_ansible;
mod schema;
mod tables;
mod wrong_machine;

use crate::support::{Offline, ROOT, Run};
use serde_json::Value;

fn sample_path(name: &str) -> String {
    format!("{ROOT}/tests/fixtures/inventories/{name}")
}

fn sample(name: &str) -> String {
    std::fs::read_to_string(sample_path(name)).unwrap()
}

/// Runs `hosts` on a file whose name says nothing of its format.
fn hosts(content: impl AsRef<[u8]>, flags: &str) -> Run {
    hosts_with("", content, flags)
}

fn hosts_with(variables: &str, content: impl AsRef<[u8]>, flags: &str) -> Run {
    let tool = Offline::new();
    tool.shell.write_file("lab/given", content).unwrap();
    tool.shell
        .write_file("lab/kubeadm.yaml", sample("kubeadm.yaml"))
        .unwrap();
    let run = tool.run(&format!("{variables} hosts -f lab/given {flags}"));
    assert!(!tool.contacted_a_host());
    run
}

/// Each host of `hosts --json` as `role user@address:port`.
#[track_caller]
fn found(run: Run) -> Vec<String> {
    let line = |host: &Value| {
        let user = host["user"]
            .as_str()
            .map_or(String::new(), |user| format!("{user}@"));
        let port = host["port"]
            .as_u64()
            .map_or(String::new(), |port| format!(":{port}"));
        format!(
            "{} {user}{}{port}",
            host["role"].as_str().unwrap(),
            host["address"].as_str().unwrap_or("local")
        )
    };
    run.ok()
        .json()
        .as_array()
        .unwrap()
        .iter()
        .map(line)
        .collect()
}

/// One field of each host of `hosts --json`, with `-` for null.
#[track_caller]
fn each(run: &Run, field: &str) -> Vec<String> {
    let text = |host: &Value| host[field].as_str().unwrap_or("-").to_owned();
    run.json().as_array().unwrap().iter().map(text).collect()
}

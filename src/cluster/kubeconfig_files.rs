//! Kubeconfig files on this machine: writing one, merging into the user's own, and noticing a dead entry there.

use super::connect::Cluster;
use super::master;
use crate::artifacts::output;
use crate::config::{files, resolve, yaml};
use crate::failure::{Context, Result};
use crate::fleet::Run;
use crate::kube::kubeconfig::{self, Credentials};
use crate::kube::{array, text};
use crate::node::Marker;
use crate::remote::{Host, Step, script};
use crate::report;
use serde_json::{Value, json};
use std::io::Write;
use std::net::{TcpStream, ToSocketAddrs};
use std::path::{Path, PathBuf};
use std::time::Duration;

const TUNNEL: &str = "k8s-cluster-tunnel";

/// What a merge did, in words, and where it kept the old file.
pub struct Merged {
    pub said: String,
    pub backup: Option<String>,
}

/// A kubeconfig with this one entry.
pub fn alone(credentials: &Credentials, name: &str) -> Value {
    credentials.added_to(&kubeconfig::empty(), name)
}

pub fn write(path: &Path, credentials: &Credentials, name: &str) -> Result<()> {
    // A kubeconfig for a forwarded port is no replacement for one that works without it.
    let is_on_loopback = |config: &Value| {
        text(&config["clusters"][0]["cluster"]["server"]).starts_with("https://127.")
    };
    let new = alone(credentials, name);
    let is_replaced = |old: Value| {
        credentials.is_all_of(&old, name) && (is_on_loopback(&old) || !is_on_loopback(&new))
    };
    let is_own = path.is_file() && read(path).is_ok_and(is_replaced);
    let text = yaml::to_text(&new);
    output::write(path, is_own, |mut file, _| file.write_all(text.as_bytes()))
}

/// The kubeconfig of a tunnel. It is marked as one, in a way that survives kubectl's edits, since it will be deleted.
pub fn for_tunnel(credentials: &Credentials, name: &str) -> Value {
    let mut config = alone(credentials, name);
    config["extensions"] = json!([{"name": TUNNEL, "extension": {"temporary": true}}]);
    config
}

/// The server of the tunnel that wrote this file. `None` for any other file, and for one that has gained entries since.
pub fn tunnel_in(path: &Path) -> Option<String> {
    let config = path.is_file().then(|| read(path).ok())??;
    let server = text(&config["clusters"][0]["cluster"]["server"]);
    let has_one = |section: &&str| array(&config[section]).count() == 1;
    let is_tunnels = array(&config["extensions"]).any(|entry| entry["name"] == TUNNEL)
        && ["clusters", "users", "contexts"].iter().all(has_one)
        && server.starts_with("https://127.0.0.1:");
    is_tunnels.then_some(server)
}

/// A file that does not exist is an empty kubeconfig.
pub fn read(path: &Path) -> Result<Value> {
    if !path.exists() {
        return Ok(kubeconfig::empty());
    }
    files::read_text(path)
        .and_then(|text| kubeconfig::parse(&text))
        .or_usage(format!("{} was left as it is", path.display()))
}

/// The files that kubectl reads.
fn own_files() -> Vec<PathBuf> {
    let listed = std::env::var_os("KUBECONFIG").unwrap_or_default();
    let mut paths: Vec<PathBuf> = std::env::split_paths(&listed)
        .filter(|path| !path.as_os_str().is_empty())
        .collect();
    if paths.is_empty() {
        paths.push("~/.kube/config".into());
    }
    Vec::from_iter(
        paths
            .iter()
            .map(|path| files::resolve(path, Path::new("."))),
    )
}

/// The file to merge into: the first in `$KUBECONFIG`, unless another has this entry and would hide a new one.
pub fn own_file(name: &str) -> PathBuf {
    let paths = own_files();
    let has_entry = |path: &&PathBuf| {
        let has_it = |config: Value| array(&config["contexts"]).any(|entry| entry["name"] == name);
        read(path).is_ok_and(has_it)
    };
    paths.iter().find(has_entry).unwrap_or(&paths[0]).clone()
}

pub fn merge(path: &Path, credentials: &Credentials, name: &str, dry_run: bool) -> Result<Merged> {
    let shown = path.display();
    let current = read(path)?;
    let merged = credentials.added_to(&credentials.make_room(&current, name), name);
    let mut backup = None;
    let said = if merged == current {
        format!("{shown} already has the context {name}")
    } else if dry_run {
        format!("would add the context {name} to {shown}, and make it the current one")
    } else {
        if path.exists() {
            let copy = output::keep_copy(path).or_fail(format!("cannot back up {shown}"))?;
            backup = Some(copy.display().to_string());
        }
        files::write_private(path, yaml::to_text(&merged).as_bytes())
            .or_fail(format!("cannot write {shown}"))?;
        let kept = backup
            .as_ref()
            .map(|copy| format!("; the old file is {copy}"))
            .unwrap_or_default();
        format!("{shown} now has the context {name}, as its current one{kept}")
    };
    Ok(Merged { said, backup })
}

/// The end of a build: merges the cluster's entry if that was asked for, and names any entry that the build has killed.
pub fn after_build(cluster: &Cluster, name: &str) -> Result<()> {
    let options = &cluster.run.config.options;
    if options.merge_kubeconfig {
        let path = own_file(name);
        // A dry run has made no cluster, and so no credentials to compare.
        let said = if cluster.credentials.ca().is_empty() {
            format!("would add the context {name} to {}", path.display())
        } else {
            let credentials =
                reachable_from_here(cluster.run, &cluster.master, &cluster.credentials)?;
            merge(&path, &credentials, name, options.dry_run)?.said
        };
        report::note(None, &said);
        if !options.dry_run {
            report::note(
                None,
                &format!("to use the cluster: kubectl --context {name} get nodes"),
            );
        }
    }
    if !options.dry_run {
        warn_of_stale_entries(cluster, name)?;
    }
    Ok(())
}

fn warn_of_stale_entries(cluster: &Cluster, name: &str) -> Result<()> {
    let credentials = master::for_outside(&cluster.master, &cluster.credentials)?;
    let mut forms = vec![credentials.clone()];
    if let Some(address) = cluster.master.ssh_hostname()
        && address != credentials.endpoint().0
    {
        forms.push(credentials.through(&address));
    }
    // Reading a pipe would use it up.
    for path in own_files().into_iter().filter(|path| path.is_file()) {
        let config = read(&path).unwrap_or_default();
        for entry in forms.iter().flat_map(|form| form.stale_entries(&config)) {
            let master = cluster.run.masters().flag();
            let mut command = format!("k8s-cluster kubeconfig{master} --merge");
            if entry != name {
                command += &format!(" --name {entry}");
            }
            let warning = format!(
                "the context {entry} in {} is for an earlier cluster at this address, and no longer works; run: {command}",
                path.display()
            );
            report::warn(None, &warning);
        }
    }
    Ok(())
}

/// Read from the master's disk, so that a kubeconfig can be had while the API server is down.
pub fn cluster_name(run: &Run, master: &Host) -> Result<String> {
    if let Some(name) = &run.config.settings.name {
        return Ok(name.to_string());
    }
    let step = Step::reads("read the cluster's name", script!("cluster/cluster-name"));
    let found = master.run(step.text("FILE", Marker::KubeconfigEntry.path()))?;
    Ok(found
        .get("name")
        .unwrap_or(resolve::DEFAULT_NAME)
        .to_owned())
}

/// Behind NAT, the address that the master advertises is not the one that leads to it.
pub fn reachable_from_here(
    run: &Run,
    master: &Host,
    credentials: &Credentials,
) -> Result<Credentials> {
    if credentials.are_for_balancers() {
        let note = format!(
            "this kubeconfig leads to {} alone; if that master is lost, fetch one from another with --master; \
             for an address that outlasts any master, run `up` with --vip or --endpoint",
            master.label
        );
        report::note(None, &note);
    }
    let credentials = master::for_outside(master, credentials)?;
    let (advertised, port) = credentials.endpoint();
    let answers = |host: &str| {
        let mut addresses = (host, port).to_socket_addrs().into_iter().flatten();
        addresses
            .any(|address| TcpStream::connect_timeout(&address, Duration::from_secs(2)).is_ok())
    };
    if answers(&advertised) {
        return Ok(credentials);
    }
    if let Some(ssh_address) = master
        .ssh_hostname()
        .filter(|address| *address != advertised && answers(address))
    {
        return Ok(credentials.through(&ssh_address));
    }
    let warning = format!(
        "{advertised} port {port} does not answer from here; kubectl needs a route to it, or run: k8s-cluster tunnel{}",
        run.masters().flag()
    );
    report::warn(None, &warning);
    Ok(credentials)
}

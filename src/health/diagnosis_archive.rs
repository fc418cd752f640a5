//! The archive that `diagnose` writes: the hosts' logs and the cluster's state, without secrets.

use crate::cluster::node_hosts::{self, Visit};
use crate::cluster::wait::failing_pods;
use crate::cluster::{Cluster, Master};
use crate::failure::Result;
use crate::fleet::{Listed, QUICK_WORK, Run, diagnosis};
use crate::kube::{Api, ClusterState, NodeView, PodView};
use crate::node::facts::probe;
use crate::node::{Facts, Machine};
use crate::remote::{Host, Step, script};
use crate::report::{self, redact};
use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::json;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

const FAILING_PODS_SHOWN: usize = 30;

/// A path in the archive, and its text.
pub type Entry = (String, String);

/// With no hosts named, this also covers every other node of the cluster.
pub fn of_master_and_cluster(run: &Run, master: &Arc<Host>) -> Result<Vec<Entry>> {
    let facts = probe::now(master);
    let own_name = facts
        .iter()
        .find_map(|facts| Machine::node_name(&master.spec, facts).ok());
    let mut entries = of_hosts(run, &[(master.clone(), facts)])?;

    let cluster = Master::at(run, master.clone())
        .and_then(|master| Cluster::read(run, master, Duration::ZERO));
    report::host_idle(&master.label);
    let cluster = match cluster {
        Ok(cluster) => cluster,
        Err(failure) => {
            entries.push(("cluster/unreachable.txt".into(), failure.to_string()));
            return Ok(entries);
        }
    };
    entries.extend(of_cluster(&cluster.api, &cluster.state));
    if run.config.hosts.is_empty() {
        let mut others: Vec<&NodeView> = cluster.state.nodes.iter().collect();
        others.retain(|node| Some(node.name.as_str()) != own_name.as_deref());
        let visits = node_hosts::reach_all(&cluster, &others, QUICK_WORK, Listed::AsSource);
        entries.extend(of_hosts(run, &visits)?);
    }
    Ok(entries)
}

/// A host that fails gets one entry, which says why.
pub fn of_hosts(run: &Run, visits: &[Visit<Facts>]) -> Result<Vec<Entry>> {
    let hosts: Vec<Arc<Host>> = visits.iter().map(|(host, _)| host.clone()).collect();
    run.list(&hosts, Listed::AsSource);
    let gathered = run.gather(visits, QUICK_WORK, |(host, facts)| {
        of_host(host, &facts.clone()?)
    })?;
    let mut entries = Vec::new();
    for ((host, _), own) in gathered {
        // The host chose these names, so none may lead out of its folder.
        let in_folder = |(name, text): Entry| {
            (
                format!("hosts/{}/{}", host.label, name.replace("..", "_")),
                text,
            )
        };
        entries.extend(own.into_iter().map(in_folder));
    }
    for host in &hosts {
        if let Some(failure) = run.failure(host) {
            entries.push((
                format!("hosts/{}/unreachable.txt", host.label),
                failure.to_string(),
            ));
        }
    }
    Ok(entries)
}

fn of_host(host: &Host, facts: &Facts) -> Result<Vec<Entry>> {
    report::step(&host.label, "gather evidence");
    let found = host.run(Step::reads("gather evidence", script!("health/diagnose")).within(180))?;
    let mut entries = Vec::from_iter(found.0);
    entries.push((
        "summary.txt".into(),
        host.run(diagnosis::evidence())?.text("lines").to_owned(),
    ));
    // The facts are redacted while they are still plain text, before JSON escapes their quotes.
    let facts: BTreeMap<&str, String> = facts
        .without_secrets()
        .map(|(key, text)| (key, redact(text)))
        .collect();
    entries.push(("facts.json".into(), format!("{:#}", json!(facts))));
    Ok(entries)
}

/// No pod specifications, whose variables often hold passwords.
fn of_cluster(api: &Api, cluster: &ClusterState) -> Vec<Entry> {
    let ask = |arguments: &[&str]| {
        api.read(arguments)
            .unwrap_or_else(|failure| failure.to_string())
    };
    let pods = PodView::all_in(&api.get(&["pods", "--all-namespaces"]).unwrap_or_default());
    let failing = pods
        .iter()
        .filter(|pod| !pod.is_healthy())
        .take(FAILING_PODS_SHOWN);
    let is_system = |pod: &PodView| {
        pod.namespace == "kube-system"
            || pod
                .daemon_set
                .as_ref()
                .is_some_and(|set| cluster.network_daemon_sets().contains(set))
    };
    // What the user's own programs log is theirs.
    let describe = |pod: &PodView| {
        if is_system(pod) {
            failing_pods::evidence(api, pod).join("\n")
        } else {
            pod.describe()
        }
    };
    vec![
        ("cluster/nodes.txt".into(), ask(&["describe", "nodes"])),
        (
            "cluster/pods.txt".into(),
            ask(&["get", "pods", "--all-namespaces", "-o", "wide"]),
        ),
        (
            "cluster/events.txt".into(),
            ask(&[
                "get",
                "events",
                "--all-namespaces",
                "--sort-by=.lastTimestamp",
            ]),
        ),
        (
            "cluster/failing-pods.txt".into(),
            failing.map(describe).collect::<Vec<_>>().join("\n\n"),
        ),
    ]
}

pub fn pack(entries: &[Entry]) -> std::io::Result<Vec<u8>> {
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::default()));
    for (name, text) in entries {
        let text = redact(text) + "\n";
        let mut header = tar::Header::new_gnu();
        header.set_size(text.len() as u64);
        header.set_mode(0o600);
        header.set_mtime(
            SystemTime::UNIX_EPOCH
                .elapsed()
                .unwrap_or_default()
                .as_secs(),
        );
        archive.append_data(&mut header, format!("diagnosis/{name}"), text.as_bytes())?;
    }
    archive.into_inner()?.finish()
}

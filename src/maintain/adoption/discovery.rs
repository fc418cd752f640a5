//! What there is to adopt: the cluster's hosts, and the record that describes it.

use crate::cluster::{Cluster, node_hosts};
use crate::config::Cni;
use crate::failure::Result;
use crate::fleet::{self, QUICK_WORK};
use crate::kube::{NetworkRecord, NodeView, Record, array, owners_choices, text};
use crate::network;
use crate::node::Marker;
use crate::node::facts::probe;
use crate::node::live_config::LiveConfig;
use crate::remote::Host;
use crate::report;
use serde_json::Value;
use std::sync::Arc;

/// Gives the cluster, in this run's memory only, the record that it has once it is adopted.
pub fn complete_record(cluster: &mut Cluster) -> Result<()> {
    let facts = probe::now(&cluster.master)?;
    let state = &cluster.state;
    let mut record: Record = state.record.clone().unwrap_or_default();
    if record.adopted.is_none() && !facts.has_marker(Marker::NodeName) {
        let live = LiveConfig::of(&facts);
        let api_server = live.component("kube-apiserver");
        let port = api_server.and_then(|own| own.flag("secure-port")?.parse().ok());
        record.adopted = Some(owners_choices::of(state, port.unwrap_or(6443)));
        record.settings.set_endpoint(None, state.endpoint());
    }
    if record.adopted.is_some() && state.has_network_of_others() {
        let sets = cluster.api.get(&["daemonsets", "--all-namespaces"])?;
        let (cni, daemon_sets) = recognise_network(&sets);
        record.settings.cni = Some(cni);
        record.network = NetworkRecord::of_owner(daemon_sets);
        cluster.state.system.add_versions(&sets);
    }
    cluster.state.record = Some(record);
    Ok(())
}

/// One of this tool's networks by its DaemonSets' names, or else whichever DaemonSets write the runtime's CNI files.
fn recognise_network(list: &Value) -> (Cni, Vec<String>) {
    let name = |set: &Value| {
        let metadata = &set["metadata"];
        format!(
            "{}/{}",
            text(&metadata["namespace"]),
            text(&metadata["name"])
        )
    };
    let all = Vec::from_iter(array(&list["items"]).map(name));
    for cni in [Cni::Cilium, Cni::Calico, Cni::Flannel] {
        let own = Vec::from_iter(
            network::describe(&cni)
                .daemon_sets
                .iter()
                .map(|set| set.to_string()),
        );
        if own.iter().all(|set| all.contains(set)) {
            return (cni, own);
        }
    }
    let writes_cni_files = |set: &&Value| {
        let mut volumes = array(&set["spec"]["template"]["spec"]["volumes"]);
        volumes.any(|volume| text(&volume["hostPath"]["path"]).starts_with("/etc/cni"))
    };
    let sets = array(&list["items"]).filter(writes_cni_files);
    (Cni::None, sets.map(name).collect())
}

pub struct Hosts {
    /// The master that the run works through, the other masters, and then the workers.
    pub reached: Vec<Arc<Host>>,
    /// The nodes that were looked for, and did not answer.
    pub unreached: Vec<String>,
}

/// The hosts that were named. Unless that includes workers, also those of all other nodes that answer.
pub fn hosts(cluster: &Cluster) -> Hosts {
    let run = cluster.run;
    let mut reached = run.hosts(&[run.masters().with_spares(), run.config.hosts.clone()].concat());
    let names = fleet::parallel_map(&reached, QUICK_WORK, |host| {
        node_hosts::identify(host, &cluster.state).0
    });
    for (host, name) in reached.iter().zip(&names) {
        host.set_node_name(name);
    }
    let mut seen = std::collections::HashSet::new();
    reached.retain(|host| seen.insert(host.node_name()));

    let mut others: Vec<&NodeView> = Vec::new();
    if run.config.hosts.is_empty() {
        others.extend(
            cluster
                .state
                .nodes
                .iter()
                .filter(|node| !names.contains(&node.name)),
        );
    }
    let visits = fleet::parallel_map(&others, QUICK_WORK, |node| node_hosts::reach(cluster, node));
    let mut unreached = Vec::new();
    for (node, (host, facts)) in others.iter().zip(visits) {
        match facts {
            Ok(_) => reached.push(host),
            Err(failure) => {
                let warning = format!(
                    "not reached: {}; if ssh knows it by another name, name that host too",
                    failure.message
                );
                report::warn(Some(&node.name), &warning);
                unreached.push(node.name.clone());
            }
        }
    }
    reached.sort_by_key(|host| {
        let node = host.node_name().and_then(|name| cluster.state.node(&name));
        !node.is_some_and(|node| node.master)
    });
    Hosts { reached, unreached }
}

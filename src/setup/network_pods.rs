//! The pods that a pod network runs on one node.

use crate::cluster::Cluster;
use crate::failure::Result;
use crate::kube::Api;
use crate::node::SurveyedHost;

/// Starts them again. They then read the node's address, and install their plugins.
pub fn restart_pods(cluster: &Cluster, node: &SurveyedHost) -> Result<()> {
    let SurveyedHost { host, machine, .. } = node;
    let daemon_sets = cluster.state.network_daemon_sets();
    for pod in cluster.state.system.on_node(&machine.name, &daemon_sets) {
        let arguments = [
            "delete",
            "pod",
            "--ignore-not-found",
            "-n",
            &pod.namespace,
            &pod.name,
        ];
        let step = Api::change_step(&format!("restart {}", pod.name), &arguments, "");
        host.run_on(&cluster.master, step)?;
    }
    Ok(())
}

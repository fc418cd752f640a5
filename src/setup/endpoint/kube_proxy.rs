//! Pointing kube-proxy at the new endpoint, or the pod network that does its work.

use crate::cluster::Cluster;
use crate::config::Endpoint;
use crate::failure::Result;
use crate::kube::{self, Api};
use crate::node::kubeadm::endpoint;
use crate::node::{Marker, SurveyedHost};
use crate::report;

/// All nodes share kube-proxy's configuration. So it waits for the last balancer, as long as its server works.
/// `is_complete` says that no node uses the former endpoint.
pub fn switch(
    cluster: &Cluster,
    masters: &[&SurveyedHost],
    server: &Endpoint,
    is_moving: bool,
    is_complete: bool,
) -> Result<()> {
    let master = &cluster.master;
    let owed = Marker::RestartComponent("kube-proxy");
    if let Some(step) = kube::endpoint::for_kube_proxy(&cluster.state, server)
        && is_moving
    {
        if let Some(former) = kube::endpoint::of_kube_proxy(&cluster.state)
            && server.is_of_balancers()
            && !is_complete
            && !master.run(endpoint::try_out(&former, 5))?.has("trouble")
        {
            let warning = format!(
                "until every node has its balancer, kube-proxy uses {former}, and Services stop changing if that is lost"
            );
            report::warn(None, &warning);
            return Ok(());
        }
        if server.is_of_balancers() && !is_complete {
            report::warn(
                None,
                "the former endpoint does not answer, so kube-proxy gets the balancers now; on a node that has none, Services stop changing until it follows",
            );
        }
        master.run(owed.set("note that kube-proxy must restart", ""))?;
        master.run(step)?;
    } else if !masters
        .iter()
        .any(|master| master.machine.facts.has_marker(owed))
    {
        return Ok(());
    }
    // Its rules stay while it is away, so all nodes can go at once.
    let pods = [
        "delete",
        "pods",
        "-n",
        "kube-system",
        "-l",
        "k8s-app=kube-proxy",
        "--wait=false",
    ];
    master.run(Api::change_step("restart kube-proxy", &pods, ""))?;
    for master in masters {
        if master.machine.is_lead() || master.machine.facts.has_marker(owed) {
            master.host.run(
                owed.clear("note that kube-proxy has restarted")
                    .housekeeping(),
            )?;
        }
    }
    Ok(())
}

/// Without kube-proxy, the pod network names the endpoint itself. Both endpoints then work until the next run.
pub fn is_left_to_the_pod_network(cluster: &Cluster, server: &Endpoint) -> bool {
    if kube::endpoint::of_kube_proxy(&cluster.state).is_some() {
        return false;
    }
    let warning = format!(
        "the cluster has no kube-proxy, so its pod network may name the API server itself; point it at {server} \
             before the next `up`, which takes the former endpoint away"
    );
    report::warn(None, &warning);
    true
}

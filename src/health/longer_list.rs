//! What `verify` tries beyond the working test: logs, exec, the API server's proxy and NodePorts.
//! It goes through the API server alone, so it also covers the nodes that ssh does not reach.

use super::nodes::{self, JudgedNode};
use super::test_objects;
use super::working_test::StartedPods;
use crate::cluster::Cluster;
use crate::config::ImageName;
use crate::failure::Result;
use crate::kube::Api;
use crate::report;

/// Each pod in a batch costs a kubectl process on the master.
const BATCH: usize = 16;

/// Adds the web servers' Service, and pods in the hosts' network. Returns whether the cluster took those pods, which a
/// policy may forbid.
pub fn create_objects(
    cluster: &Cluster,
    namespace: &str,
    nodes: &[JudgedNode],
    image: &ImageName,
) -> Result<bool> {
    let service = Api::apply_step(
        "make a Service for the test pods",
        &test_objects::web_service(namespace),
    );
    cluster.master.run(service.temporary())?;
    let names = Vec::from_iter(nodes.iter().map(|node| node.name.as_str()));
    let manifest = test_objects::host_manifest(namespace, &names, &image.to_string());
    let step = Api::apply_step("start a test pod in every host's network", &manifest);
    match cluster.master.run(step.temporary()) {
        Err(failure) if test_objects::is_forbidden(&failure) => {
            let reason = failure.last_line();
            report::warn(
                None,
                &format!("NodePorts and the pods in the hosts' network were not tested: {reason}"),
            );
            Ok(false)
        }
        applied => applied.map(|_| true),
    }
}

/// A node that has a broken link fails in the run's results.
pub fn try_links(
    cluster: &Cluster,
    nodes: &[JudgedNode],
    pods: &StartedPods,
    has_host_pods: bool,
) -> Result<()> {
    let mut node_port = None;
    if has_host_pods && let Some(service) = pods.services.get(test_objects::NODE_PORT) {
        node_port = service["ports"][0]["nodePort"].as_u64();
    }
    let running = Vec::from_iter(
        nodes
            .iter()
            .filter_map(|node| Some((node, pods.on_node.get(&node.name)?))),
    );
    // In a ring, every node is tried once as the caller and once as the called.
    let mut ring = Vec::new();
    for ((node, pod), (_, peer)) in running.iter().zip(running.iter().cycle().skip(1)) {
        let address = cluster.state.node(&peer.node).and_then(|node| node.address);
        let peer_node_address = address.map_or(peer.node.clone(), |address| address.to_string());
        let link = test_objects::Link {
            pod,
            peer,
            peer_node_address,
        };
        ring.push((*node, link));
    }
    let cni = nodes::recorded_network(cluster);
    let service = pods.service_address(test_objects::WEB);
    report::step(&cluster.master.label, "try every link");
    for batch in ring.chunks(BATCH) {
        let links = Vec::from_iter(batch.iter().map(|(_, link)| link));
        let step = test_objects::try_links(&pods.namespace, service, node_port, &links);
        let answers = cluster.master.run(step)?;
        cluster.run.each(batch, 1, |(node, link)| {
            let answer = answers.get(&link.pod.name).unwrap_or("exec no answer");
            if answer == test_objects::NO_NEIGHBOUR {
                let note = "connections out of the cluster were not tested, because no gateway or name server answers the host";
                report::note(Some(&node.host.label), note);
            } else if let Some(failure) = test_objects::broken_link(answer, link, &cni) {
                return Err(failure);
            }
            node.host.announce("works");
            Ok(())
        })?;
    }
    report::host_idle(&cluster.master.label);
    Ok(())
}

//! Running the test pods of `verify`: start them, wait for them, try their links, and delete them.

use super::{nodes, test_objects};
use crate::cluster::Cluster;
use crate::cluster::wait::Wait;
use crate::cluster::wait::failing_pods::{self, PodHistory, Trouble};
use crate::config::ImageName;
use crate::failure::{Diagnose, Failure, Kind, Result};
use crate::fleet::diagnosis;
use crate::kube::{Api, PodView, Verdict, array, text};
use crate::remote::Host;
use crate::report;
use serde_json::Value;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// Each pod in a batch costs a kubectl process on the master.
const BATCH: usize = 16;
/// A pod may be refused its network a few times while that network starts.
const SANDBOX_GRACE: Duration = Duration::from_secs(11);

/// A node whose pod does not start, or has a broken link, fails in the run's results.
pub fn run(cluster: &Cluster, nodes: &[Arc<Host>], image: &ImageName) -> Result<()> {
    let namespace = test_objects::new_namespace();
    let tried = create_pods(cluster, &namespace, nodes, image).and_then(|has_host_pods| {
        let pods = wait_for_pods(cluster, &namespace, nodes, has_host_pods)?;
        try_links(cluster, &namespace, &pods, has_host_pods)
    });
    report::host_idle(&cluster.master.label);
    test_objects::clean_up(&cluster.api, &namespace);
    tried
}

/// Returns whether the cluster also took the pods in the hosts' network, which a policy may forbid.
fn create_pods(
    cluster: &Cluster,
    namespace: &str,
    nodes: &[Arc<Host>],
    image: &ImageName,
) -> Result<bool> {
    let names: Vec<&str> = nodes.iter().map(|node| node.label.as_str()).collect();
    let manifest = test_objects::manifest(namespace, &names, &image.to_string());
    cluster
        .master
        .run(Api::apply_step("start a test pod on every node", &manifest).temporary())?;
    let manifest = test_objects::host_manifest(namespace, &names, &image.to_string());
    let step = Api::apply_step("start a test pod in every host's network", &manifest);
    match cluster.master.run(step.temporary()) {
        Err(failure) if test_objects::is_forbidden(&failure) => {
            let reason = failure.last_line();
            let warning = format!(
                "connections from the hosts, through NodePorts and to the outside were not tested: {reason}"
            );
            report::warn(None, &warning);
            Ok(false)
        }
        applied => applied.map(|_| true),
    }
}

/// Returns each node whose test pods run, with its web server's. The other nodes fail here.
fn wait_for_pods<'a>(
    cluster: &Cluster,
    namespace: &str,
    nodes: &'a [Arc<Host>],
    has_host_pods: bool,
) -> Result<Vec<(&'a Arc<Host>, PodView)>> {
    let api = &cluster.api;
    let is_on_host = |pod: &PodView| pod.name.ends_with(test_objects::ON_HOST);
    let wait = Wait {
        host: &cluster.master,
        step: "wait for the test pods",
        timeout: cluster.timeout(),
        pause: Duration::from_millis(400),
        diagnose: Diagnose::No,
    };
    let history = PodHistory::default();
    let is_lost = |pod: &PodView| pod.has_ended || history.judge(pod) == Some(Trouble::NoImage);
    let started = Instant::now();
    let mut pods = Vec::new();
    let waited = wait.until(|| {
        pods = PodView::all_in(&api.get(&["-n", namespace, "pods"])?);
        pods.retain(|pod| has_host_pods || !is_on_host(pod));
        let starting: Vec<&PodView> = pods
            .iter()
            .filter(|pod| !pod.ready && !is_lost(pod))
            .collect();
        if starting.is_empty()
            || (started.elapsed() > SANDBOX_GRACE && have_no_sandbox(api, namespace, &starting)?)
        {
            return Ok(Verdict::Done(()));
        }
        Ok(Verdict::NotYet(starting[0].describe()))
    });
    let timed_out = match waited {
        Err(failure) if failure.kind != Kind::TimedOut => return Err(failure),
        waited => waited.is_err(),
    };

    let running = cluster.run.gather(nodes, 1, |node| {
        let message = format!("no pod starts on {}", node.label);
        let own = pods.iter().filter(|pod| pod.node == node.label);
        let pod = own.min_by_key(|pod| (pod.ready, is_on_host(pod)));
        let failure = match pod {
            Some(pod) if pod.ready => return Ok(pod.clone()),
            Some(pod) if is_lost(pod) || !timed_out => Failure::failed(message),
            _ => Failure::timed_out(message),
        };
        let lines = pod
            .map(|pod| failing_pods::evidence(api, pod))
            .unwrap_or_default();
        Err(diagnosis::explain(failure.in_step("verify start"), lines))
    })?;
    Ok(running)
}

/// Whether each of these pods has been refused its network several times.
fn have_no_sandbox(api: &Api, namespace: &str, pods: &[&PodView]) -> Result<bool> {
    let events = api.get(&[
        "-n",
        namespace,
        "events",
        "--field-selector=reason=FailedCreatePodSandBox",
    ])?;
    let refusals = |pod: &PodView| -> u64 {
        let own =
            array(&events["items"]).filter(|event| event["involvedObject"]["name"] == pod.name);
        own.map(|event| event["count"].as_u64().unwrap_or(1)).sum()
    };
    Ok(pods.iter().all(|pod| refusals(pod) >= 3))
}

fn try_links(
    cluster: &Cluster,
    namespace: &str,
    pods: &[(&Arc<Host>, PodView)],
    has_host_pods: bool,
) -> Result<()> {
    let services = cluster.api.get(&["-n", namespace, "services"])?;
    let spec_of = |name: &str| {
        let service = array(&services["items"]).find(|service| service["metadata"]["name"] == name);
        service.map_or(&Value::Null, |service| &service["spec"])
    };
    let service = text(&spec_of("verify")["clusterIP"]);
    let mut node_port = None;
    if has_host_pods {
        node_port = spec_of(test_objects::NODE_PORT)["ports"][0]["nodePort"].as_u64();
    }
    // In a ring, every node is tried once as the caller and once as the called.
    let mut ring = Vec::new();
    for ((node, pod), (_, peer)) in pods.iter().zip(pods.iter().cycle().skip(1)) {
        let address = cluster.state.node(&peer.node).and_then(|node| node.address);
        let peer_node_address = address.map_or(peer.node.clone(), |address| address.to_string());
        ring.push((
            *node,
            test_objects::Link {
                pod,
                peer,
                peer_node_address,
            },
        ));
    }
    let cni = nodes::recorded_network(cluster);
    report::step(&cluster.master.label, "try every link");
    for batch in ring.chunks(BATCH) {
        let links = Vec::from_iter(batch.iter().map(|(_, link)| link));
        let answers = cluster.master.run(test_objects::try_links(
            namespace, &service, node_port, &links,
        ))?;
        cluster.run.each(batch, 1, |(node, link)| {
            let answer = answers.get(&link.pod.name).unwrap_or("exec no answer");
            if answer == test_objects::NO_NEIGHBOUR {
                let note = "connections out of the cluster were not tested, because no gateway or name server answers the host";
                report::note(Some(&node.label), note);
            } else if let Some(failure) = test_objects::broken_link(answer, link, &cni) {
                return Err(failure);
            }
            node.announce("works");
            Ok(())
        })?;
    }
    Ok(())
}

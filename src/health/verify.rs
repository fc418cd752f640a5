//! `verify`: the working test on every Ready node, and then a longer list.

use super::nodes::{self, JudgedNode};
use super::working_test::{self, TestPods};
use super::{dns, longer_list, test_objects};
use crate::artifacts::bundle::Bundle;
use crate::cluster::{Cluster, images, node_hosts};
use crate::config::{ImageName, Options};
use crate::failure::{Diagnose, Failure, Result};
use crate::fleet::{Listed, QUICK_WORK, Run};
use crate::report::{self, Summary};
use crate::survey;

/// The test pods' image, which any bundle must hold.
pub fn require_image(options: &Options, asked: Option<&ImageName>) -> Result<ImageName> {
    let image = asked.cloned().unwrap_or_else(test_objects::default_image);
    if let Some(bundle) = Bundle::of_run(options)?
        && !bundle.contents.images.contains_key(&image)
    {
        return Err(bundle.lacks(&format!("the image {image}")));
    }
    Ok(image)
}

/// Also the end of `up --verify`.
pub fn run(run: &Run, image: &ImageName) -> Result<Summary> {
    let cluster = Cluster::connect(run)?;
    if run.config.options.bundle.is_some() {
        // The summary is about the nodes' verdicts, unless it never gets that far.
        let spread = run.separately(|| {
            survey::for_addons(&cluster)?;
            images::spread(&cluster, &[image])?;
            Ok(Summary::default())
        });
        if spread.failure().is_some() {
            return Ok(spread);
        }
    }
    let nodes = ready_nodes(&cluster)?;
    if run.config.options.dry_run {
        let names: Vec<&str> = nodes.iter().map(|node| node.name.as_str()).collect();
        let names = names.join(", ");
        report::note(
            None,
            &format!("would start a test pod on {names}, try its links, and delete it"),
        );
        return Ok(Summary::default());
    }

    if !nodes.is_empty() {
        test(&cluster, &nodes, image)?;
    }
    Ok(Summary::default())
}

fn test(cluster: &Cluster, nodes: &[JudgedNode], image: &ImageName) -> Result<()> {
    let cni = nodes::recorded_network(cluster);
    let pods = TestPods::of_busybox(cluster, nodes, image)?;
    let has_host_pods = longer_list::create_objects(cluster, &pods.namespace, nodes, image)?;
    let mut started = pods.started(nodes, dns::is_expected(cluster))?;
    // The other nodes are tested all the same.
    working_test::fail(cluster, &std::mem::take(&mut started.broken))?;
    started.on_node.retain(|name, _| {
        nodes
            .iter()
            .any(|node| node.name == *name && !cluster.run.has_failed(node))
    });

    let mut broken =
        working_test::try_links(cluster, &cni, nodes, &started, working_test::PATIENCE)?;
    for one in &mut broken {
        let subject = nodes
            .iter()
            .find(|node| node.name == one.node)
            .expect("it was tested");
        let faults = nodes::on_host(cluster, &cni, &cluster.state.nodes, subject);
        if let Some(first) = faults.first() {
            one.failure.hint = Some(subject.fix(cluster, first));
        }
        one.failure
            .evidence
            .extend(faults.into_iter().map(|fault| fault.message));
    }
    if broken.is_empty() {
        return longer_list::try_links(cluster, nodes, &started, has_host_pods);
    }
    working_test::fail(cluster, &broken)
}

/// Lists every node, and fails those that are not Ready.
fn ready_nodes(cluster: &Cluster) -> Result<Vec<JudgedNode>> {
    let run = cluster.run;
    if cluster.state.nodes.is_empty() {
        return Err(Failure::failed("the cluster has no nodes").hint("run setup-master again"));
    }
    let hosts: Vec<_> = cluster
        .state
        .nodes
        .iter()
        .map(|node| node_hosts::stand_in(run, node))
        .collect();
    run.list(&hosts, Listed::ForVerdict);
    let nodes: Vec<_> = hosts.into_iter().zip(&cluster.state.nodes).collect();
    let ready = run.gather(&nodes, QUICK_WORK, |(host, node)| {
        if !node.ready {
            return Err(Failure::failed(node.why_not_ready())
                .in_host_step("verify Ready", Diagnose::FromOutput));
        }
        Ok(JudgedNode::visit(cluster, host.clone(), node))
    })?;
    Ok(ready.into_iter().map(|(_, host)| host).collect())
}

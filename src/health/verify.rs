//! `verify`: test pods on every Ready node.

use super::{test_objects, test_pods};
use crate::artifacts::bundle::Bundle;
use crate::cluster::{Cluster, images, node_hosts};
use crate::config::{ImageName, Options};
use crate::failure::{Diagnose, Failure, Result};
use crate::fleet::{Listed, Run};
use crate::remote::Host;
use crate::report::{self, Summary};
use crate::survey;
use std::sync::Arc;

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
        let names: Vec<&str> = nodes.iter().map(|node| node.label.as_str()).collect();
        let names = names.join(", ");
        report::note(
            None,
            &format!("would start a test pod on {names}, try its links, and delete it"),
        );
        return Ok(Summary::default());
    }

    test_pods::run(&cluster, &nodes, image)?;
    Ok(Summary::default())
}

/// Lists every node, and fails those that are not Ready.
fn ready_nodes(cluster: &Cluster) -> Result<Vec<Arc<Host>>> {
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
    let ready = run.gather(&nodes, 1, |(host, node)| {
        if !node.ready {
            return Err(Failure::failed(node.why_not_ready())
                .in_host_step("verify Ready", Diagnose::FromOutput));
        }
        Ok(host.clone())
    })?;
    Ok(ready.into_iter().map(|(_, host)| host).collect())
}

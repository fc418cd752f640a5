//! Giving images to the nodes of a running cluster.

use super::connect::Cluster;
use super::node_hosts::{self, Visit};
use crate::artifacts::bundle::{Audience, Bundle};
use crate::config::{Delivery, ImageName};
use crate::failure::{Failure, Result};
use crate::fleet::Listed;
use crate::kube::NodeView;
use crate::node::Facts;
use crate::node::delivery::images;
use crate::node::delivery::relay::Relay;

/// Spreads the images that the run's bundle holds for every node.
pub fn spread_common(cluster: &Cluster) -> Result<()> {
    match Bundle::of_run(&cluster.run.config.options)? {
        Some(bundle) => spread(cluster, &bundle.images_for(&[Audience::Nodes])),
        None => Ok(()),
    }
}

/// Gives these images to every Ready node that lacks them. Without a bundle, nodes pull for themselves.
pub fn spread(cluster: &Cluster, names: &[&ImageName]) -> Result<()> {
    let run = cluster.run;
    let Some(bundle) = Bundle::of_run(&run.config.options)? else {
        return Ok(());
    };
    let nodes: Vec<&NodeView> = cluster
        .state
        .nodes
        .iter()
        .filter(|node| node.ready)
        .collect();
    let visits = node_hosts::reach_all(
        cluster,
        &nodes,
        run.config.options.parallel,
        Listed::ForChange,
    );
    let relay = relay_among(cluster, &nodes, &visits);
    run.each(&visits, run.config.options.parallel, |(host, facts)| {
        images::import(bundle, &relay, host, &facts.clone()?, names)
    })?;
    if run.any_has_failed(&visits) {
        return Err(Failure::failed("not every node has the bundle's images"));
    }
    Ok(())
}

/// A relay on one of the nodes that were reached, and on a master if possible. `visits` are in the order of `nodes`.
pub fn relay_among(cluster: &Cluster, nodes: &[&NodeView], visits: &[Visit<Facts>]) -> Relay {
    let reached = nodes.iter().zip(visits);
    let reached = Vec::from_iter(reached.filter(|(_, (_, facts))| facts.is_ok()));
    if reached.len() < 2 || cluster.run.config.options.delivery == Delivery::CopyToEachHost {
        return Relay::none();
    }
    let master = reached.iter().find(|(node, _)| node.master);
    let (node, (host, _)) = master.unwrap_or(&reached[0]);
    Relay::on(host, node.address)
}

//! Joining a host to the cluster with the run's own token.

use super::join_token::JoinToken;
use crate::cluster::Cluster;
use crate::failure::Result;
use crate::kube::Api;
use crate::node::SurveyedHost;
use crate::node::kubeadm::{self, Inherited};
use crate::survey::Survey;

/// A member is left as it is.
pub fn worker(
    cluster: &Cluster,
    survey: &Survey,
    token: &JoinToken,
    worker: &SurveyedHost,
) -> Result<()> {
    if worker.machine.is_member() {
        return Ok(());
    }
    delete_old_node(cluster, worker)?;
    cluster.run.with_permit(worker, || {
        with_token(cluster, survey, token, worker, &Inherited::default())
    })
}

/// The Node of a wiped host still says Ready, and kubeadm would refuse its name.
pub fn delete_old_node(cluster: &Cluster, node: &SurveyedHost) -> Result<()> {
    if let Some(old) = &node.machine.node {
        node.host
            .run_on(&cluster.master, Api::delete_node(&old.name))?;
    }
    Ok(())
}

pub fn with_token(
    cluster: &Cluster,
    survey: &Survey,
    token: &JoinToken,
    node: &SurveyedHost,
    inherited: &Inherited,
) -> Result<()> {
    let joined = kubeadm::run(cluster.run, node, || {
        let step = kubeadm::join(
            &survey.spec,
            &node.machine,
            &cluster.credentials,
            &token.issue()?,
            inherited,
        );
        if !survey.spec.has_balancers() {
            return Ok(step);
        }
        // The host's own balancer answers even if a firewall keeps it from the masters.
        Ok(step
            .text("API_HOST", survey.lead().machine.address)
            .text("API_PORT", survey.spec.api_port()))
    });
    token.count_join();
    joined
}

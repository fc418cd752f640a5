//! Choosing a cluster's endpoint: a VIP, the user's own load balancer, a balancer on each node, or none.

use super::placement::Probed;
use crate::config::{Endpoint, JoinString, Optional, Settings};
use crate::kube::ClusterState;
use crate::node::{Facts, Role};
use crate::spec::ClusterSpec;
use serde_json::json;

/// For a run that sets up the masters. `spec` comes with a running cluster's present endpoint, and `probed` with its lead first.
pub fn choose(
    spec: &mut ClusterSpec,
    asked: &Settings,
    cluster: Option<&ClusterState>,
    probed: &[Probed],
) {
    let present = (spec.settings.vip(), spec.endpoint.clone());
    let masters = Vec::from_iter(probed.iter().filter(|probed| probed.role != Role::Worker));
    let running = cluster.iter().flat_map(|cluster| &cluster.nodes);
    let running = running.filter(|node| node.master).count();
    let grows = running == 1 && masters.len() > 1;

    let (vip, mut endpoint) = match present.clone() {
        _ if asked.vip().is_some() || asked.endpoint().is_some() => {
            (asked.vip(), asked.endpoint().cloned())
        }
        (Some(_), _) if asked.vip == Some(Optional(None)) => (None, None),
        (Some(_), _) => return,
        _ if asked.endpoint == Some(Optional(None)) => (None, None),
        (_, Some(own)) if grows && is_masters_own(&own, &masters[0].facts) => (None, None),
        (_, endpoint) => (None, endpoint),
    };
    if vip.is_none() && (masters.len() > 1 || running > 1) {
        endpoint.get_or_insert_with(Endpoint::of_balancers);
    }
    spec.set_endpoint(vip, endpoint);
    spec.has_new_endpoint = cluster.is_some() && (vip, spec.endpoint.clone()) != present;
    if !spec.has_new_endpoint {
        return;
    }
    spec.former_vips.extend(present.0);
    spec.former_vips.retain(|former| Some(*former) != vip);
    if let Some(recorded) = &mut spec.settings.kubeadm_config
        && asked.kubeadm_config.is_none()
    {
        recorded.forget_endpoint();
    }
}

/// kubeadm's guides often have the only master's address or name as the endpoint, which would not outlast that master.
fn is_masters_own(endpoint: &Endpoint, master: &Facts) -> bool {
    let name = endpoint.0.name.split('.').next().unwrap_or_default();
    master.live.api_server.as_ref() == Some(endpoint)
        || master
            .hostname
            .split('.')
            .next()
            .is_some_and(|own| own.eq_ignore_ascii_case(name))
}

pub fn take_from_join_string(spec: &mut ClusterSpec, cluster: &JoinString) {
    spec.set_endpoint(None, Some(cluster.server()));
    if spec.has_balancers() {
        let api_server = json!({"bindPort": cluster.endpoint.port});
        spec.kubeadm
            .add(json!({"kind": "InitConfiguration", "localAPIEndpoint": api_server}));
    }
}

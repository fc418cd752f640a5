//! A host whose address has changed: where a master has moved to, and the steps that follow it there.

use super::certificates;
use crate::artifacts::Component;
use crate::config::{Settings, yaml};
use crate::failure::{Failure, Result};
use crate::node::facts::addresses::{self, Candidate};
use crate::node::{Facts, Marker, Operation};
use crate::remote::{Host, Results, Step, script};
use serde_json::json;
use std::net::Ipv4Addr;

/// Where the new certificates are made. scripts/remote/node/kubeadm/readdress.sh has the same path.
const NEW_CERTIFICATES: &str = "/run/k8s-cluster.certificates";

pub struct Move {
    /// The first is where the cluster last worked. There are more if the host moved again during the move.
    pub from: Vec<Ipv4Addr>,
    pub to: Ipv4Addr,
    pub has_begun: bool,
}

fn addresses_in(text: &str) -> impl Iterator<Item = Ipv4Addr> {
    text.split_whitespace().filter_map(|word| word.parse().ok())
}

/// `None` if the master is where its control plane expects it, and no move is unfinished.
pub fn of_master(host: &Host, facts: &Facts, settings: &Settings) -> Result<Option<Move>> {
    let Some(expected) = facts.live.master_address else {
        return Ok(None);
    };
    let marker = facts.marker(Marker::Unfinished(Operation::Readdress));
    if facts.answers_at(expected) && marker.is_none() {
        return Ok(None);
    }
    let mut from = Vec::from_iter(addresses_in(marker.unwrap_or_default()));
    let begun_to = from.last().copied().filter(|to| facts.answers_at(*to));
    if !from.contains(&expected) {
        from.push(expected);
    }
    let candidate = Candidate {
        spec: &host.spec,
        facts,
        is_lead: true,
        ssh_address: host.ssh_server_address().and_then(|own| own.parse().ok()),
        joined_at: begun_to,
    };
    let to = addresses::choose(&[candidate], None, settings).remove(0);
    let to = to.map_err(|reason| {
        Failure::failed(format!(
            "the master has lost the address {expected}, and {reason}"
        ))
        .hint("name a network that it is on with --node-network or --node-interface")
    })?;
    from.retain(|address| *address != to);
    Ok(Some(Move {
        from,
        to,
        has_begun: marker.is_some(),
    }))
}

/// `found` holds the master's present certificates. The new ones keep all their other names.
pub fn readdress(facts: &Facts, node: &str, moved: &Move, found: &Results) -> Step {
    let names = |certificate: &str| {
        let mut names = certificates::names(found, certificate);
        names.retain(|name| moved.from.iter().all(|old| old.to_string() != *name));
        names
    };
    let version = facts
        .program(Component::Kubeadm)
        .and_then(|program| program.version);
    let init = json!({
        "apiVersion": "kubeadm.k8s.io/v1beta4",
        "kind": "InitConfiguration",
        "localAPIEndpoint": {"advertiseAddress": moved.to},
        "nodeRegistration": {"name": node, "criSocket": crate::node::paths::CRI_SOCKET},
    });
    let cluster = json!({
        "apiVersion": "kubeadm.k8s.io/v1beta4",
        "kind": "ClusterConfiguration",
        // Without a version, kubeadm would ask the internet for one.
        "kubernetesVersion": version.map(|version| format!("v{version}")),
        "certificatesDir": NEW_CERTIFICATES,
        "apiServer": {"certSANs": names("pki/apiserver.crt")},
        "etcd": {"local": {
            "serverCertSANs": names("pki/etcd/server.crt"),
            "peerCertSANs": names("pki/etcd/peer.crt"),
        }},
    });
    let config = format!("{}---\n{}", yaml::to_text(&init), yaml::to_text(&cluster));
    let name = format!("move the master from {} to {}", moved.from[0], moved.to);
    Step::changes(name, script!("node/kubeadm/readdress"))
        .using(script!("kube/components"))
        .list("OLD", &moved.from)
        .text("NEW", moved.to)
        .text("CERTIFICATES_CONFIG", config)
        .within(900)
        .involving_services()
}

/// The step for a worker that still looks for its master at an address which the master has left.
pub fn follow_master(worker: &Facts, master: &Facts) -> Option<Step> {
    let old = worker.live.kubelet_server?;
    let new = master.live.master_address?;
    let mut former = addresses_in(master.marker(Marker::FormerAddresses)?);
    if old == new || !former.any(|address| address == old) {
        return None;
    }
    let step = Step::changes(
        format!("follow the master to {new}"),
        script!("node/kubeadm/follow-master"),
    );
    Some(step.text("OLD", old).text("NEW", new).involving_services())
}

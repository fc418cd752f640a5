//! A master whose address has changed: where it has moved to, and the step that moves its control plane there.

use super::certificates;
use crate::artifacts::Component;
use crate::config::Settings;
use crate::failure::{Failure, Result};
use crate::node::facts::addresses::{self, Candidate};
use crate::node::{Facts, Marker, Operation};
use crate::remote::{Host, Results, Step, script};
use serde_json::json;
use std::net::Ipv4Addr;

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
    let cluster = json!({
        // Without a version, kubeadm would ask the internet for one.
        "kubernetesVersion": version.map(|version| format!("v{version}")),
        "apiServer": {"certSANs": names("pki/apiserver.crt")},
        "etcd": {"local": {
            "serverCertSANs": names("pki/etcd/server.crt"),
            "peerCertSANs": names("pki/etcd/peer.crt"),
        }},
    });
    let name = format!("move the master from {} to {}", moved.from[0], moved.to);
    let step = Step::changes(name, script!("node/kubeadm/readdress"));
    certificates::making(step, node, moved.to, cluster)
        .using(script!("kube/components"))
        .list("OLD", &moved.from)
        .text("NEW", moved.to)
        .within(900)
        .involving_services()
}

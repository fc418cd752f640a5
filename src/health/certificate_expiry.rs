//! When each master's certificates expire.

use crate::cluster::{Cluster, node_hosts};
use crate::fleet::{self, ALL_AT_ONCE};
use crate::kube::NodeView;
use crate::node::kubeadm::certificates;
use crate::remote::Host;
use serde::Serialize;
use std::fmt;
use std::time::SystemTime;

/// A master's first certificate to expire.
#[derive(Serialize)]
#[serde(rename_all = "kebab-case")]
pub struct Expiry {
    pub node: String,
    pub certificate: String,
    pub expires: String,
    pub days_left: i64,
}

impl Expiry {
    pub fn read(host: &Host, node: &str) -> Option<Expiry> {
        let (certificate, time) =
            certificates::first_expiry(&host.run(certificates::read()).ok()?)?;
        let days_left = time
            .duration_since(SystemTime::now())
            .map_or(-1, |left| (left.as_secs() / 86_400) as i64);
        Some(Expiry {
            node: node.into(),
            certificate,
            expires: humantime::format_rfc3339_seconds(time).to_string(),
            days_left,
        })
    }
}

impl fmt::Display for Expiry {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let verb = if self.days_left < 0 {
            "expired"
        } else {
            "expires"
        };
        write!(
            out,
            "the certificate {} of {} {verb} at {}",
            self.certificate, self.node, self.expires
        )
    }
}

/// One for each Ready master that can be reached.
pub fn of_masters(cluster: &Cluster) -> Vec<Expiry> {
    let masters: Vec<&NodeView> = cluster
        .state
        .nodes
        .iter()
        .filter(|node| node.master && node.ready)
        .collect();
    if let [only] = masters[..] {
        return Vec::from_iter(Expiry::read(&cluster.master, &only.name));
    }
    let expiries = fleet::parallel_map(&masters, ALL_AT_ONCE, |node| {
        match node_hosts::reach(cluster, node) {
            (host, Ok(_)) => Expiry::read(&host, &node.name),
            (_, Err(_)) => None,
        }
    });
    expiries.into_iter().flatten().collect()
}

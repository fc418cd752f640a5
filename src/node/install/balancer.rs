//! A node's own balancer: an haproxy on loopback that leads to each master whose API server is ready.
//!
//! The peers service writes its configuration, and so keeps it told of the masters that come and go.

use crate::node::paths::{self, HEADER};
use crate::node::{Facts, Marker};
use crate::remote::{FileChange, Service, Step, script};
use std::net::Ipv4Addr;

const SERVICE: Service = Service::Balancer;

pub fn is_on(facts: &Facts) -> bool {
    facts.file(paths::BALANCER_UNIT).is_some()
}

pub fn is_running(facts: &Facts) -> bool {
    let unit = facts.unit(SERVICE);
    unit.is_enabled && unit.is_running && !facts.has_marker(Marker::Restart(SERVICE))
}

pub fn leads_to(facts: &Facts, master: Ipv4Addr) -> bool {
    let config = facts.file(paths::BALANCER_CONFIG).unwrap_or_default();
    config.contains(&format!(" {master}:"))
}

/// A unit of its own leaves the distribution's haproxy service to the host's owner.
pub fn unit(facts: &Facts) -> Option<FileChange> {
    let unit = format!(
        "{HEADER}[Unit]
Description=Leads this node to Kubernetes' masters
Before=kubelet.service
StartLimitIntervalSec=0

[Service]
Type=notify
User=haproxy
ExecStart=/usr/sbin/haproxy -Ws -f {config}
ExecReload=/bin/kill -USR2 $MAINPID
# haproxy ignores a reload that comes during another.
ExecReload=/bin/sleep 1
KillMode=mixed
SuccessExitStatus=143
Restart=always
RestartSec=1

[Install]
WantedBy=multi-user.target",
        config = paths::BALANCER_CONFIG
    );
    facts.change(paths::BALANCER_UNIT, Some(unit), Some(SERVICE))
}

pub fn remove(facts: &Facts) -> Option<Step> {
    is_on(facts).then(|| {
        Step::changes(
            "remove its balancer",
            script!("node/install/remove-balancer"),
        )
    })
}

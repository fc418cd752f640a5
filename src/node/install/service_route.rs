//! A route to the service range, for a host that has no default route.
//!
//! The kernel looks for a route before kube-proxy's rules rewrite a Service's address. Without one, the pod
//! network's own pods cannot reach the API server. Where the route leads does not matter.

use super::services::unit_word;
use crate::config::Cni;
use crate::node::paths::{self, HEADER, SERVICE_ROUTE_PROTOCOL};
use crate::node::{Machine, Marker};
use crate::remote::{Service, Step, script};
use crate::spec::ClusterSpec;
use ipnet::Ipv4Net;
use std::net::Ipv4Addr;

const SERVICE: Service = Service::RangeRoute;
/// The gateway of every Calico pod. The host answers for it by proxy ARP, but only if it has a route there.
const CALICO_GATEWAY: Ipv4Addr = Ipv4Addr::new(169, 254, 1, 1);

/// `None` if the host needs no such route, or has it. One that was added stays until a reset,
/// since a default route that appears later may be there only for a while.
pub fn keep(spec: &ClusterSpec, machine: &Machine) -> Option<Step> {
    let facts = &machine.facts;
    let mut ranges = vec![spec.service_cidr.0];
    if spec.cni == Cni::Calico || spec.cni.is_own_manifest() {
        ranges.push(CALICO_GATEWAY.into());
    }
    let is_routed = |range: &Ipv4Net| facts.routes.iter().any(|route| route.to.contains(range));
    if ranges.iter().all(is_routed) && facts.file(paths::SERVICE_ROUTE_UNIT).is_none() {
        return None;
    }
    let interface = unit_word(&machine.link()?.interface);
    let address = machine.address;
    let add_route = |range: &Ipv4Net| {
        format!(
            "ExecStartPre=ip route replace {range} dev {interface} src {address} metric 4096 proto {SERVICE_ROUTE_PROTOCOL}"
        )
    };
    let add_routes = Vec::from_iter(ranges.iter().map(add_route)).join("\n");
    let unit = format!(
        "{HEADER}[Unit]
Description=A route to Kubernetes' Services, for a host without a default route
Wants=network-online.target
After=network-online.target
Before=kubelet.service
StartLimitIntervalSec=0

[Service]
# Its metric keeps it from replacing a route of the host's own.
{add_routes}
# A link that goes down takes the route with it. The service then ends, and adds it again as it restarts.
ExecStart=/bin/sh -c 'while ip route show proto {SERVICE_ROUTE_PROTOCOL} | grep -q .; do sleep 5; done'
ExecStopPost=-ip route flush proto {SERVICE_ROUTE_PROTOCOL}
Restart=always
RestartSec=2

[Install]
WantedBy=multi-user.target"
    );
    let file = facts.change(paths::SERVICE_ROUTE_UNIT, Some(unit), Some(SERVICE));
    let state = facts.unit(SERVICE);
    let is_in_force =
        state.is_enabled && state.is_running && !facts.has_marker(Marker::Restart(SERVICE));
    if file.is_none() && is_in_force {
        return None;
    }
    let step = Step::changes(
        "route to the service range",
        script!("node/install/service-route"),
    );
    Some(step.files(Vec::from_iter(file)))
}

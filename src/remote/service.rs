//! The systemd services that this tool manages on a host.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Service {
    Containerd,
    Kubelet,
    Keepalived,
    /// Sets the `bridge` network's routes at boot.
    Routes,
    /// Keeps a route to the service range, on a host that has no other.
    RangeRoute,
    /// Tells the firewall, keepalived and the balancer of the other nodes.
    Peers,
    Balancer,
}

impl Service {
    pub fn name(self) -> &'static str {
        match self {
            Service::Containerd => "containerd",
            Service::Kubelet => "kubelet",
            Service::Keepalived => "keepalived",
            Service::Routes => "k8s-cluster-routes",
            Service::RangeRoute => "k8s-cluster-service-route",
            Service::Peers => "k8s-cluster-peers",
            Service::Balancer => "k8s-cluster-balancer",
        }
    }
}

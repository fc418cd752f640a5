//! Calico's MTU, for nodes on an interface that its own detection passes over.

use crate::kube::ClusterState;
use crate::network::calico;
use crate::node::Machine;

/// The MTU that a running cluster's Calico has been given. `None` if it detects one.
pub fn in_force(cluster: &ClusterState) -> Option<u64> {
    let stored = cluster.config_maps.get(calico::CONFIG_MAP)?["veth_mtu"].as_str()?;
    stored.parse().ok().filter(|mtu| *mtu > 0)
}

/// The largest MTU for pods that fits this node's interface.
pub fn largest(machine: &Machine) -> Option<u64> {
    machine.link()?.mtu.map(calico::pod_mtu)
}

/// Whether Calico, left to itself, would choose too large an MTU on this node.
pub fn is_overlooked(machine: &Machine) -> bool {
    machine.link().is_some_and(|link| {
        link.mtu
            .is_some_and(|mtu| calico::overlooks(&link.interface, mtu))
    })
}

/// The MTU to put into Calico's manifest, if it needs one. It then holds for all nodes, so it is their smallest.
/// One that is in force is never raised, since it may be there for a node that this run does not name.
pub fn for_manifest(machines: &[&Machine], cluster: Option<&ClusterState>) -> Option<u64> {
    let in_force = cluster.and_then(in_force);
    if in_force.is_none() && !machines.iter().any(|machine| is_overlooked(machine)) {
        return None;
    }
    let of_nodes = machines.iter().filter_map(|machine| largest(machine));
    of_nodes.chain(in_force).min()
}

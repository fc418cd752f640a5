//! Checks of the pod and service ranges, and of what kube-proxy and the pod network need.

use super::finding::Findings;
use super::scope::Scope;
use crate::config::{Check, Cidr, Cni};
use crate::network::calico;
use crate::node::Machine;
use crate::node::facts::mtu;
use crate::node::install::firewall;
use crate::node::kubeadm::conntrack;
use crate::spec::{ClusterSpec, KubeadmAddon};
use ipnet::Ipv4Net;
use std::net::Ipv4Addr;

/// The networks that a host reaches on purpose. Routes as wide as a VPN's two halves are default routes.
fn networks(machine: &Machine) -> impl Iterator<Item = (Ipv4Net, &str)> {
    let own = machine
        .facts
        .addresses
        .iter()
        .map(|address| (address.network.trunc(), address.interface.as_str()));
    let routed = machine
        .facts
        .routes
        .iter()
        .filter(|route| route.to.prefix_len() >= 8);
    own.chain(routed.map(|route| (route.to, route.interface.as_str())))
}

/// A private range of this size that no host uses and that misses `other`.
fn free_range(scope: &Scope, prefix: u8, other: Cidr) -> Option<Ipv4Net> {
    let pools = [
        "10.240.0.0/12",
        "172.16.0.0/12",
        "10.0.0.0/8",
        "100.64.0.0/10",
        "192.168.0.0/16",
    ];
    let candidates = pools
        .iter()
        .filter_map(|pool| pool.parse::<Ipv4Net>().ok()?.subnets(prefix).ok())
        .flatten();
    candidates.into_iter().find(|candidate| {
        let mut used = scope
            .machines
            .iter()
            .flat_map(|machine| networks(machine))
            .map(|(network, _)| network);
        !other.overlaps(candidate) && !used.any(|network| Cidr(network).overlaps(candidate))
    })
}

fn suggestion(scope: &Scope, flag: &str, prefix: u8, other: Cidr) -> String {
    match free_range(scope, prefix, other) {
        _ if scope.cluster.is_some() || scope.purpose.join_string().is_some() => {
            "the cluster's ranges are fixed: renumber the host, or rebuild the cluster".into()
        }
        Some(range) => format!("use {flag} {range}"),
        None => format!("choose a free range with {flag}"),
    }
}

pub fn overlaps(scope: &Scope, findings: &mut Findings) {
    let pods = scope.spec.pod_cidr;
    let services = scope.spec.service_cidr;
    let machine = findings.machine;
    // A network that the user brought may route to other nodes' pods in any way, and no wipe removes its routes.
    let is_users = scope.cluster.is_some_and(|cluster| {
        cluster.has_owners_network()
            || scope.spec.cni == Cni::None
            || scope.spec.cni.is_own_manifest()
    });
    let leads_to_pods = |network: &Ipv4Net| {
        let mut own = machine.facts.addresses.iter();
        is_users
            && pods.0.contains(network)
            && !own.any(|own| network.contains(&own.network.addr()))
    };
    for (what, range, other) in [("pod", pods, services), ("service", services, pods)] {
        if let Some((network, interface)) = networks(machine)
            .find(|(network, _)| range.overlaps(network) && !leads_to_pods(network))
        {
            let message =
                format!("the {what} range {range} overlaps its network {network} on {interface}");
            findings.refuse(
                Check::Ranges,
                message,
                suggestion(scope, &format!("--{what}-cidr"), 16, other),
            );
        }
    }
}

pub fn range_sizes(scope: &Scope, findings: &mut Findings) {
    let pods = scope.spec.pod_cidr;
    let services = scope.spec.service_cidr;
    if scope.cluster.is_none() && pods.overlaps(&services.0) {
        let message = format!("the pod range {pods} overlaps the service range {services}");
        findings.refuse(
            Check::Ranges,
            message,
            suggestion(scope, "--pod-cidr", 16, services),
        );
    }
    if scope.cluster.is_none() && !(12..=28).contains(&services.0.prefix_len()) {
        let message = format!("the service range {services} is not between a /12 and a /28");
        findings.refuse(
            Check::Ranges,
            message,
            suggestion(scope, "--service-cidr", 16, pods),
        );
    }
    let arguments = scope
        .spec
        .kubeadm
        .get("ClusterConfiguration", "/controllerManager/extraArgs");
    let node_prefix = arguments
        .and_then(|arguments| {
            arguments
                .as_array()?
                .iter()
                .find(|argument| argument["name"] == "node-cidr-mask-size")
        })
        .and_then(|argument| argument["value"].as_str()?.parse().ok())
        .unwrap_or(24u8);
    let is_new = |machine: &&&Machine| {
        scope
            .cluster
            .is_none_or(|cluster| cluster.node(&machine.name).is_none())
    };
    let new_nodes = scope.machines.iter().filter(is_new).count();
    let nodes = new_nodes + scope.cluster.map_or(0, |cluster| cluster.nodes.len());
    let room = node_prefix
        .checked_sub(pods.0.prefix_len())
        .map_or(0, |bits| 1usize << bits.min(32));
    if new_nodes > 0 && nodes > room {
        let prefix = node_prefix
            .saturating_sub(nodes.next_power_of_two().ilog2() as u8)
            .min(16);
        let message = format!(
            "the pod range {pods} holds {room} nodes, at a /{node_prefix} each, and there are {nodes}"
        );
        findings.refuse(
            Check::Ranges,
            message,
            suggestion(scope, "--pod-cidr", prefix, services),
        );
    }
}

/// The bridge network routes straight to each node, which needs them all on one link.
pub fn one_subnet(scope: &Scope, findings: &mut Findings) {
    let machine = findings.machine;
    let of_join_string = scope
        .purpose
        .join_string()
        .and_then(|join_string| join_string.endpoint.name.parse().ok());
    if scope.spec.cni != Cni::Bridge {
        return;
    }
    let Some(master_address) = scope
        .master()
        .map(|master| master.address)
        .or(of_join_string)
    else {
        return;
    };
    let sees = |from: &Machine, to: Ipv4Addr| {
        from.facts
            .addresses
            .iter()
            .any(|own| own.network.addr() == from.address && own.network.contains(&to))
    };
    let are_neighbours = scope
        .master()
        .is_none_or(|master| sees(master, machine.address))
        && sees(machine, master_address);
    if !machine.is_lead() && !are_neighbours {
        let message = format!(
            "{} is not on the subnet of the master's {}, which --cni bridge needs",
            machine.address, master_address
        );
        findings.refuse(
            Check::Subnet,
            message,
            "use --cni calico or flannel, or name a shared network with --node-network",
        );
    }
}

/// Refuses a new cluster whose Services nothing would serve. Every network that this tool sets up relies on kube-proxy.
pub fn kube_proxy(scope: &Scope, findings: &mut Findings) {
    let cni = &scope.spec.cni;
    let is_users_own = *cni == Cni::None || cni.is_own_manifest();
    if scope.cluster.is_none() && !is_users_own && !scope.spec.has_addon(KubeadmAddon::KubeProxy) {
        findings.refuse(
            Check::Addons,
            format!("the kubeadm configuration leaves kube-proxy out, and {cni} has no Services without it"),
            "keep kube-proxy, or bring a network that replaces it, with --cni none or --cni MANIFEST",
        );
    }
}

/// Warns of a host that may not set the conntrack limit, unless kube-proxy's configuration suits it from the start.
pub fn conntrack_limit(scope: &Scope, findings: &mut Findings) {
    let machine = findings.machine;
    let users_value = conntrack::users_value(&scope.spec.kubeadm).filter(|value| *value != 0);
    let stops_kube_proxy = match scope.cluster {
        Some(cluster) => conntrack::stops_kube_proxy(cluster, machine),
        None => !machine.facts.can_set_conntrack_limit && users_value.is_some(),
    };
    if !stops_kube_proxy || !scope.spec.has_addon(KubeadmAddon::KubeProxy) {
        return;
    }
    let fix = if scope.master().is_some_and(Machine::is_managed_elsewhere) {
        "set conntrack.maxPerCore to 0 with: kubectl -n kube-system edit configmap kube-proxy"
    } else if users_value.is_some() {
        "set conntrack.maxPerCore to 0 in --kubeadm-config, and give that file to `up` or `setup-master`"
    } else {
        "`up` and `setup-workers` set conntrack.maxPerCore to 0, for every node"
    };
    findings.warn(
        Check::Conntrack,
        "kube-proxy is set to change nf_conntrack_max, which this host does not allow",
        fix,
    );
}

/// Warns of a node whose interface is too small for the MTU of a Calico that runs already.
/// Lowering that is left to the user, because every pod keeps its MTU until it is made again.
pub fn calico_mtu(scope: &Scope, findings: &mut Findings) {
    let machine = findings.machine;
    let (Some(cluster), Some(link), Some(largest)) =
        (scope.cluster, machine.link(), mtu::largest(machine))
    else {
        return;
    };
    if scope.spec.cni != Cni::Calico || !cluster.config_maps.contains_key(calico::CONFIG_MAP) {
        return;
    }
    let is_too_large = match mtu::in_force(cluster) {
        Some(in_force) => in_force > largest,
        None => mtu::is_overlooked(machine),
    };
    if !is_too_large {
        return;
    }
    // The same advice for every host of the run.
    let wanted = mtu::for_manifest(scope.machines, Some(cluster)).unwrap_or(largest);
    findings.warn(
        Check::Mtu,
        format!(
            "Calico's MTU is above the {largest} that fits {}, so large packets between pods may be lost",
            link.interface
        ),
        format!(
            r#"run: kubectl -n kube-system patch configmap {} -p '{{"data":{{"veth_mtu":"{wanted}"}}}}' && kubectl -n kube-system rollout restart daemonset/calico-node; then restart the other pods"#,
            calico::CONFIG_MAP
        ),
    );
}

/// Rules that the user wrote by hand may allow the whole subnet, so this is only a warning.
pub fn packet_filter(spec: &ClusterSpec, findings: &mut Findings) {
    let machine = findings.machine;
    let Some(tool) = &machine.facts.packet_filter else {
        return;
    };
    findings.warn(
        Check::Firewall,
        format!("its {tool} rules drop all that they do not allow, and are left as they are"),
        format!(
            "allow {}, and input and forwarding for {}",
            firewall::ports(spec, machine).join(" "),
            spec.pod_cidr
        ),
    );
}

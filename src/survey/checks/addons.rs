//! Checks of what the named add-ons need: a node for their pods, and free addresses for the load balancer.

use super::finding::{Finding, Findings};
use super::scope::Scope;
use crate::config::{AddressRange, Check, NamedAddon};
use crate::failure::Result;
use crate::kube::{CONTROL_PLANE, ClusterState, NodeView};
use crate::node::SurveyedHost;
use crate::remote::{Step, script};
use crate::spec::ClusterSpec;
use std::net::Ipv4Addr;

/// Each address that is tried costs a process on the master.
const MOST_TRIED: usize = 256;
const CHOOSE_ANOTHER: &str =
    "give load-balancer a range on the nodes' subnet that no host and no DHCP server uses";

/// For the lead master, on behalf of the cluster.
pub fn cluster(scope: &Scope, findings: &mut Findings) {
    let spec = scope.spec;
    let members = Vec::from_iter(scope.cluster.iter().flat_map(|cluster| &cluster.nodes));
    let takes_pods = |node: &&NodeView| {
        node.taints
            .iter()
            .all(|taint| taint["key"] != CONTROL_PLANE)
    };
    let has_worker = spec.settings.single_node == Some(true)
        || scope
            .machines
            .iter()
            .any(|one| !one.is_master() || one.is_also_worker)
        || members.iter().any(takes_pods);
    if !spec.named_addons.is_empty() && !has_worker {
        findings.refuse(
            Check::Addons,
            "no node would run the add-ons' pods, because masters do not run workloads",
            "name a worker too, or pass --single-node",
        );
    }

    let Some(range) = NamedAddon::range_in(&spec.named_addons) else {
        return;
    };
    let is_in_run = |node: &NodeView| scope.machines.iter().any(|one| *one.name == node.name);
    let others = members.iter().filter(|node| !is_in_run(node));
    let in_use = others.filter_map(|node| Some((node.address?, format!("the node {}", node.name))));
    let vip = spec
        .settings
        .vip()
        .map(|vip| (vip, "the masters' VIP".to_owned()));
    for (address, owner) in in_use.chain(vip) {
        if range.hands_out(address) {
            let message =
                format!("the load balancer's range {range} holds {address}, which is {owner}");
            findings.refuse(Check::Ranges, message, CHOOSE_ANOTHER);
        }
    }
}

/// For a host that is new, or that is about to get the load balancer.
pub fn load_balancer(spec: &ClusterSpec, findings: &mut Findings) {
    let machine = findings.machine;
    let is_asked = NamedAddon::range_in(&spec.named_addons).is_some();
    let Some(range) = spec.load_balancer else {
        return;
    };
    if machine.is_member() && !is_asked {
        return;
    }
    let own = Vec::from_iter(machine.facts.addresses.iter().map(|own| own.network));
    // In IPVS mode, kube-proxy gives every node each Service's address, as a /32.
    let subnets = || own.iter().filter(|own| own.prefix_len() < 32);
    if let Some(clash) = subnets().find(|own| range.hands_out(own.addr())) {
        let message = format!(
            "the load balancer's range {range} holds its address {}",
            clash.addr()
        );
        findings.refuse(Check::Ranges, message, CHOOSE_ANOTHER);
    }
    let Some(subnet) = subnets().find(|own| range.is_within(own)) else {
        let theirs = Vec::from_iter(subnets().map(|own| own.trunc().to_string())).join(" or ");
        let message =
            format!("the load balancer's range {range} is not within its subnet, {theirs}");
        // A worker elsewhere does no harm to a cluster that has its load balancer already.
        if is_asked {
            findings.refuse(Check::Subnet, message, CHOOSE_ANOTHER);
        } else {
            let fix = "keep MetalLB from using it, with an L2Advertisement's nodeSelectors";
            findings.warn(Check::Subnet, message, fix);
        }
        return;
    };
    if let Some(edge) = [subnet.network(), subnet.broadcast()]
        .into_iter()
        .find(|edge| range.hands_out(*edge))
    {
        let message = format!(
            "the load balancer's range {range} holds {edge}, which is the network or broadcast address of {}",
            subnet.trunc()
        );
        findings.refuse(Check::Ranges, message, CHOOSE_ANOTHER);
    }
}

/// Asks the lead master whether other machines answer in the range. The cluster itself may, in the part that it has already.
pub fn range_in_use(
    spec: &ClusterSpec,
    cluster: Option<&ClusterState>,
    lead: &SurveyedHost,
) -> Result<Option<Finding>> {
    let Some(range) = NamedAddon::range_in(&spec.named_addons) else {
        return Ok(None);
    };
    let ours = cluster.and_then(ClusterState::load_balancer);
    let is_new =
        |address: &Ipv4Addr| !ours.is_some_and(|ours: AddressRange| ours.hands_out(*address));
    let mut subnets = lead.machine.facts.addresses.iter();
    // Nothing beyond the master's own link is contacted.
    if spec.skips(Check::Ranges) || !subnets.any(|own| range.is_within(&own.network)) {
        return Ok(None);
    }
    let new = Vec::from_iter(range.addresses().filter(is_new).take(MOST_TRIED));
    if new.is_empty() {
        return Ok(None);
    }
    let found = lead.host.run(find_taken(&new))?;
    let taken = found.text("taken");
    Ok((!taken.is_empty()).then(|| {
        let message =
            format!("the load balancer's range {range} holds addresses that are in use: {taken}");
        Finding::refusal(&lead.host.label, Check::Ranges, message, CHOOSE_ANOTHER)
    }))
}

/// Returns `taken`.
pub fn find_taken(addresses: &[Ipv4Addr]) -> Step {
    Step::reads(
        "see who has the addresses",
        script!("survey/addresses-taken"),
    )
    .list("ADDRESSES", addresses)
}

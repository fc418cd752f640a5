//! Which links each node tries.

use super::pods::StartedPods;
use crate::cluster::Cluster;
use crate::config::Cni;
use crate::failure::Result;
use crate::health::nodes::JudgedNode;
use crate::health::test_objects::{ECHO_PORT, OWN_POD, SERVICE};
use crate::kube::{Api, PodView, array, items, text};
use serde_json::Value;
use std::net::Ipv4Addr;

/// How many other nodes each one calls. Up to five nodes that is every pair, and the work grows only with the nodes.
const PEERS: usize = 4;
/// How many of CoreDNS's pods each node asks, besides asking through their Service.
const DNS_PODS: usize = 2;

const POLICY_KINDS: [&str; 4] = [
    "globalnetworkpolicies.crd.projectcalico.org",
    "networkpolicies.crd.projectcalico.org",
    "ciliumclusterwidenetworkpolicies.cilium.io",
    "ciliumnetworkpolicies.cilium.io",
];

pub fn enforces_policies(cni: &Cni) -> bool {
    !matches!(cni, Cni::Bridge | Cni::Flannel)
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Source {
    Pod,
    Host,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Target {
    Pod,
    DnsPod,
    ApiService,
    Service,
    /// A Service that leads back to the pod which calls it. That works only if kube-proxy masquerades.
    OwnService,
    ServiceName,
    SearchDomains,
    OutsideName,
    Outside,
}

#[derive(Clone, Debug)]
pub struct Link {
    pub source: Source,
    pub target: Target,
    /// The node at the far end, where that is known.
    pub peer: Option<String>,
    pub address: String,
    /// The test of links.sh that tries it, with its arguments.
    pub test: String,
}

/// One node's part of the test.
pub struct NodePlan {
    /// Empty if the node has no test pod.
    pub pod_uid: String,
    pub links: Vec<Link>,
}

/// What the cluster has for the links to reach, besides the test's own objects.
#[derive(Default)]
pub struct Surroundings {
    api_service: Option<Ipv4Addr>,
    dns_service: Option<Ipv4Addr>,
    pub system_pods: Vec<PodView>,
    /// Unknown to a node, whose credentials do not show it.
    domain: Option<String>,
    /// A NetworkPolicy may let pods reach CoreDNS, and keep hosts out.
    hosts_may_ask_dns: bool,
}

impl Surroundings {
    pub fn read(cluster: &Cluster) -> Result<Surroundings> {
        let system = ["pods,services,networkpolicies", "-n", "kube-system"];
        let system = cluster.api.get(&system)?;
        let system_pods = PodView::all_in(&system);
        let domain = cluster.state.config["networking"]["dnsDomain"].as_str();
        Ok(Surroundings {
            api_service: cluster.state.api_service(),
            dns_service: service_address(&system, "kube-system", "kube-dns"),
            domain: Some(domain.unwrap_or("cluster.local").to_owned()),
            hosts_may_ask_dns: system_pods.iter().any(PodView::serves_dns)
                && items(&system, "NetworkPolicy").next().is_none(),
            system_pods,
        })
    }

    /// Calico's and Cilium's own kinds of policy can keep hosts from CoreDNS too. Each kind costs a question.
    pub fn heed_the_networks_policies(&mut self, cluster: &Cluster, cni: &Cni) {
        let exists = |kind: &&str| {
            // The network that has no such kind has no such policy.
            let found = cluster
                .api
                .get(&[kind, "-n", "kube-system"])
                .unwrap_or_default();
            array(&found["items"]).next().is_some()
        };
        if enforces_policies(cni) && POLICY_KINDS.iter().any(exists) {
            self.hosts_may_ask_dns = false;
        }
    }

    pub fn read_as_node(api: &Api, cni: &Cni) -> Result<Surroundings> {
        let services = api.get(&["services", "--all-namespaces"])?;
        Ok(Surroundings {
            api_service: service_address(&services, "default", "kubernetes"),
            dns_service: service_address(&services, "kube-system", "kube-dns"),
            // On `bridge`, the routes between the nodes come with the next `setup-workers`.
            hosts_may_ask_dns: *cni != Cni::Bridge,
            ..Default::default()
        })
    }
}

fn service_address(list: &Value, namespace: &str, name: &str) -> Option<Ipv4Addr> {
    let service = array(&list["items"]).find(|item| {
        let metadata = &item["metadata"];
        item["kind"] == "Service" && metadata["namespace"] == namespace && metadata["name"] == name
    })?;
    text(&service["spec"]["clusterIP"]).parse().ok()
}

impl Link {
    fn new(source: Source, target: Target, address: impl ToString, test: String) -> Link {
        Link {
            source,
            target,
            peer: None,
            address: address.to_string(),
            test,
        }
    }

    fn echo(source: Source, target: Target, address: &str) -> Link {
        let test = format!("size echo_bytes {address} {ECHO_PORT}");
        Link::new(source, target, address, test)
    }

    fn on(self, node: &str) -> Link {
        Link {
            peer: Some(node.to_owned()),
            ..self
        }
    }
}

/// A plan for each of the nodes, in their order.
pub fn for_nodes(
    nodes: &[&JudgedNode],
    cni: &Cni,
    pods: &StartedPods,
    around: &Surroundings,
) -> Vec<NodePlan> {
    let entered = nodes.iter().filter(|node| node.login.is_some());
    let ring = Vec::from_iter(entered.filter_map(|node| pods.on_node.get(&node.name)));
    // A pod of CoreDNS elsewhere may be on a node that has just died, which is not this run's to judge.
    let is_tested = |pod: &&PodView| nodes.iter().any(|node| node.name == pod.node);
    let dns_pods = around.system_pods.iter().filter(|pod| pod.serves_dns());
    let dns_pods = Vec::from_iter(dns_pods.filter(is_tested).take(DNS_PODS));

    let mut plans = Vec::new();
    let mut place = 0;
    for node in nodes {
        let Some(pod) = ring.get(place).filter(|pod| pod.node == node.name) else {
            plans.push(NodePlan {
                pod_uid: String::new(),
                links: from_host(around, &dns_pods),
            });
            continue;
        };
        let peers = ring[place + 1..].iter().chain(&ring[..place]).take(PEERS);
        let mut links = between_pods(pod, &Vec::from_iter(peers.copied()));
        links.extend(to_services(cni, ring.len(), pods, around));
        if pods.expects_dns {
            links.extend(to_dns(pods, around, &dns_pods));
        }
        links.extend(from_host(around, &dns_pods));
        links.push(Link::new(
            Source::Pod,
            Target::Outside,
            "",
            "way_out".into(),
        ));
        plans.push(NodePlan {
            pod_uid: pod.uid.clone(),
            links,
        });
        place += 1;
    }
    plans
}

/// The kubelet's probes come from a pod's own host, and the API server's calls to webhooks from another.
fn between_pods(own: &PodView, peers: &[&PodView]) -> Vec<Link> {
    let link = |source, pod: &PodView| Link::echo(source, Target::Pod, &pod.address).on(&pod.node);
    let mut links = Vec::from_iter(peers.iter().map(|peer| link(Source::Pod, peer)));
    links.push(link(Source::Host, own));
    links.extend(peers.first().map(|next| link(Source::Host, next)));
    links
}

fn to_api_service(source: Source, around: &Surroundings) -> Option<Link> {
    let address = around.api_service?;
    let test = format!("connect {address} 443");
    Some(Link::new(source, Target::ApiService, address, test))
}

fn to_services(cni: &Cni, backends: usize, pods: &StartedPods, around: &Surroundings) -> Vec<Link> {
    let link = |target, name| Link::echo(Source::Pod, target, pods.service_address(name));
    // Kubernetes leaves it to each network whether a pod reaches itself through a Service.
    let leads_back = !cni.is_own_manifest() && *cni != Cni::None;
    let mut links = Vec::from_iter(to_api_service(Source::Pod, around));
    if leads_back || backends > 1 {
        links.push(link(Target::Service, SERVICE));
    }
    if leads_back {
        links.push(link(Target::OwnService, OWN_POD));
    }
    links
}

fn to_dns(pods: &StartedPods, around: &Surroundings, dns_pods: &[&PodView]) -> Vec<Link> {
    let Some(domain) = &around.domain else {
        return Vec::new();
    };
    let name = format!("{SERVICE}.{}.svc.{domain}", pods.namespace);
    let look_up = |server: &str| format!("name {server} {name} {}", pods.service_address(SERVICE));
    let link = |target, address: &str, test| Link::new(Source::Pod, target, address, test);
    let mut links = Vec::new();
    for pod in dns_pods {
        links.push(link(Target::DnsPod, &pod.address, look_up(&pod.address)).on(&pod.node));
    }
    links.extend([
        link(Target::ServiceName, "", look_up("own")),
        link(Target::SearchDomains, "", format!("search {name} {domain}")),
        link(Target::OutsideName, "", "outside_name".into()),
    ]);
    links
}

/// All that `status` tries. Without a test pod, CoreDNS's pods are the ones that are sure to answer.
fn from_host(around: &Surroundings, dns_pods: &[&PodView]) -> Vec<Link> {
    let mut links = Vec::from_iter(to_api_service(Source::Host, around));
    if !around.hosts_may_ask_dns {
        return links;
    }
    let domain = around.domain.as_deref();
    // CoreDNS answers for the Service's own address by itself, whatever the cluster's domain is.
    let name = match (domain, around.api_service.map(|own| own.octets())) {
        (Some(domain), _) => format!("kubernetes.default.svc.{domain}"),
        (None, Some([a, b, c, d])) => format!("{d}.{c}.{b}.{a}.in-addr.arpa"),
        (None, None) => return links,
    };
    let padded = |address: &str| format!("size pad_question {address} 53 {name}");
    for pod in dns_pods {
        let link = Link::new(
            Source::Host,
            Target::DnsPod,
            &pod.address,
            padded(&pod.address),
        );
        links.push(link.on(&pod.node));
    }
    if let Some(server) = around.dns_service {
        let (target, test) = match (domain, around.api_service) {
            (Some(_), Some(api)) => (Target::ServiceName, format!("name {server} {name} {api}")),
            _ => (Target::DnsPod, padded(&server.to_string())),
        };
        links.push(Link::new(Source::Host, target, server, test));
    }
    links
}

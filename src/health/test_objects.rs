//! The objects that the working test and `verify` put in the cluster, and what the answers of `verify`'s pods mean.

use super::nodes::JudgedNode;
use crate::config::{Cni, ImageName, pattern};
use crate::failure::Failure;
use crate::kube::{Api, PodView, objects};
use crate::process::random_text;
use crate::remote::{Step, script};
use crate::{network, report};
use serde_json::{Value, json};

/// Marks the tests' namespaces, so that those of a lost run can be found.
pub const LABEL: &str = "k8s-cluster/verify";
/// Marks the pods that get a server from their hosts.
const ECHO_LABEL: &str = "k8s-cluster/echo";
pub const ECHO_PORT: u16 = 8007;
/// The Service of those servers, and one that leads only to the server on the caller's own node.
pub const SERVICE: &str = "echo";
pub const OWN_POD: &str = "echo-own";
/// The Service of the web servers in the pods of `verify`.
pub const WEB: &str = "verify";
/// A pod that fits no node. The scheduler shows that it is at work by saying so, and displaces no pod for it.
pub const UNSCHEDULABLE: &str = "unschedulable";
/// The name of the NodePort Service.
pub const NODE_PORT: &str = "verify-node-port";
/// The end of the name of a pod in its host's network.
pub const ON_HOST: &str = "-host";
/// The answer of a pod whose links all work, but whose host knows of nothing outside to try.
pub const NO_NEIGHBOUR: &str = "untried outside";
pub const LIFETIME_SECONDS: u64 = 3600;

pub fn default_image() -> ImageName {
    "registry.k8s.io/e2e-test-images/busybox:1.36.1-1"
        .parse()
        .expect("a valid name")
}

pub fn new_namespace() -> String {
    format!("k8s-cluster-verify-{}", random_text(5))
}

pub fn object(namespace: &str, kind: &str, name: &str, spec: Value) -> Value {
    let metadata = json!({"name": name, "namespace": namespace, "labels": {LABEL: "true"}});
    let mut object = json!({"apiVersion": "v1", "kind": kind, "metadata": metadata});
    if !spec.is_null() {
        object["spec"] = spec;
    }
    object
}

/// The spec of a pod that does nothing. It passes the `restricted` pod security level.
pub fn idle_pod(node: &str, image: &str) -> Value {
    json!({
        "nodeName": node,
        "serviceAccountName": "verify",
        "automountServiceAccountToken": false,
        "activeDeadlineSeconds": LIFETIME_SECONDS,
        "terminationGracePeriodSeconds": 1,
        "tolerations": [{"operator": "Exists"}],
        "securityContext": {"runAsNonRoot": true, "runAsUser": 65534, "seccompProfile": {"type": "RuntimeDefault"}},
        "containers": [{
            "name": "test",
            "image": image,
            "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
        }],
    })
}

/// The spec of a pod that serves its own name at /name, on port 8080.
pub fn web_server(node: &str, image: &str) -> Value {
    let mut spec = idle_pod(node, image);
    // wget's time limit does not cover looking up a name.
    spec["dnsConfig"] =
        json!({"options": [{"name": "timeout", "value": "2"}, {"name": "attempts", "value": "1"}]});
    spec["volumes"] = json!([{"name": "www", "emptyDir": {}}]);
    let container = &mut spec["containers"][0];
    container["command"] = json!([
        "sh",
        "-c",
        "hostname >/www/name && echo serving && exec httpd -f -p 8080 -h /www"
    ]);
    container["volumeMounts"] = json!([{"name": "www", "mountPath": "/www"}]);
    spec
}

/// A pod on each node, and Services for them. A namespace of their own keeps the user's quotas and policies away.
pub fn manifest(namespace: &str, nodes: &[JudgedNode], spec: impl Fn(&str) -> Value) -> String {
    let mut items = vec![
        object(namespace, "Namespace", namespace, Value::Null),
        object(namespace, "ServiceAccount", "verify", Value::Null),
    ];
    for (index, node) in nodes.iter().enumerate() {
        let mut pod = object(
            namespace,
            "Pod",
            &format!("verify-{index}"),
            spec(&node.name),
        );
        if node.login.is_some() {
            pod["metadata"]["labels"][ECHO_LABEL] = "true".into();
        }
        items.push(pod);
    }
    let mut nowhere = spec("");
    nowhere["nodeSelector"] = json!({LABEL: "no-node"});
    items.push(object(namespace, "Pod", UNSCHEDULABLE, nowhere));

    for (name, policy) in [(SERVICE, "Cluster"), (OWN_POD, "Local")] {
        let service = json!({
            "selector": {ECHO_LABEL: "true"}, "ports": [{"port": ECHO_PORT}],
            "ipFamilies": ["IPv4"], "internalTrafficPolicy": policy,
        });
        items.push(object(namespace, "Service", name, service));
    }
    // Some clusters give every new namespace a policy that denies all, or have one for the whole cluster.
    let open = json!({"podSelector": {}, "ingress": [{}], "egress": [{}], "policyTypes": ["Ingress", "Egress"]});
    let mut policy = object(namespace, "NetworkPolicy", "allow-all", open);
    policy["apiVersion"] = "networking.k8s.io/v1".into();
    items.push(policy);
    objects::list(&items)
}

/// The Service of the web servers.
pub fn web_service(namespace: &str) -> String {
    let service = json!({"selector": {LABEL: "true"}, "ports": [{"port": 8080}]});
    object(namespace, "Service", WEB, service).to_string()
}

/// What a cluster's policies may forbid: a NodePort, and on each node a pod in the host's network. That pod opens no port.
pub fn host_manifest(namespace: &str, nodes: &[&str], image: &str) -> String {
    let mut permissive = object(namespace, "Namespace", namespace, Value::Null);
    permissive["metadata"]["labels"]["pod-security.kubernetes.io/enforce"] = "privileged".into();
    let service =
        json!({"type": "NodePort", "selector": {LABEL: "true"}, "ports": [{"port": 8080}]});
    let mut items = vec![permissive, object(namespace, "Service", NODE_PORT, service)];
    for (index, node) in nodes.iter().enumerate() {
        let mut spec = web_server(node, image);
        spec["hostNetwork"] = true.into();
        spec["containers"][0]["command"] = json!(["sleep", LIFETIME_SECONDS.to_string()]);
        let mut pod = object(namespace, "Pod", &format!("verify-{index}{ON_HOST}"), spec);
        pod["metadata"]["labels"][LABEL] = "host".into();
        items.push(pod);
    }
    objects::list(&items)
}

/// Whether the API server turned an object down, as opposed to not being reached.
pub fn is_forbidden(failure: &Failure) -> bool {
    let refusal = pattern!("(?i)forbidden|denied (the )?request|is invalid");
    failure.evidence.iter().any(|line| refusal.is_match(line))
}

/// A node's test pod, and the next node's, which it should reach.
pub struct Link<'a> {
    pub pod: &'a PodView,
    pub peer: &'a PodView,
    pub peer_node_address: String,
}

/// Without a `node_port`, the links from the hosts' network are left out.
pub fn try_links(
    namespace: &str,
    service_address: &str,
    node_port: Option<u64>,
    links: &[&Link],
) -> Step {
    Step::reads("try the links", script!("health/verify"))
        .text("NAMESPACE", namespace)
        .text("SERVICE_ADDRESS", service_address)
        .text(
            "NODE_PORT",
            node_port.map(|port| port.to_string()).unwrap_or_default(),
        )
        .list("PODS", links.iter().map(|link| &link.pod.name))
        .list(
            "PEER_ADDRESSES",
            links.iter().map(|link| &link.peer.address),
        )
        .list(
            "PEER_NODE_ADDRESSES",
            links.iter().map(|link| &link.peer_node_address),
        )
        .within(300)
}

/// What to look at when packets do not get from one node to a pod on another.
pub fn between_nodes(cni: &Cni) -> String {
    let ports = network::describe(cni).ports.join(" and ");
    if *cni == Cni::Bridge {
        "both hosts' firewalls must forward the pod range, and the network between them must carry pods' addresses; most clouds drop those, and need --cni calico".into()
    } else if ports.is_empty() {
        "see the log of the pod network on both nodes, and whether a firewall between them lets it through".into()
    } else {
        format!(
            "let both nodes reach each other on {ports}, which {cni} needs, in their firewalls and any security group; a firewall must also forward the pod range"
        )
    }
}

/// The failure that a pod's answer names; an empty answer names none.
pub fn broken_link(answer: &str, link: &Link, cni: &Cni) -> Option<Failure> {
    let answer = answer.trim();
    if answer.is_empty() {
        return None;
    }
    let (name, said) = answer.split_once(' ').unwrap_or((answer, ""));
    let node = &link.pod.node;
    let PodView {
        node: peer,
        address,
        ..
    } = link.peer;
    let (message, hint) = match name {
        "logs" | "exec" => (
            format!("kubectl {name} does not work for a pod on {node}"),
            format!("the API server must reach TCP port 10250 on {node}; check its firewall"),
        ),
        "pod" => (
            format!("a pod on {node} cannot reach the pod on {peer} at {address}"),
            between_nodes(cni),
        ),
        "service" => (
            format!("a pod on {node} cannot reach a Service by its address"),
            format!("see the log of kube-proxy on {node}"),
        ),
        "dns" => (
            format!("a pod on {node} cannot reach a Service by its DNS name"),
            "check that CoreDNS is ready, and that this node can reach the node where it runs"
                .into(),
        ),
        "api" => (
            format!("the API server cannot reach a pod on {node}, as webhooks need"),
            between_nodes(cni),
        ),
        "host" => (
            format!("the host {node} cannot reach the pod on {peer} at {address}"),
            between_nodes(cni),
        ),
        "host-service" => (
            format!("a pod in the host's network on {node} cannot reach a Service"),
            format!(
                "run `k8s-cluster up` for {node}, which adds a missing route to the service range; or see the log of its kube-proxy"
            ),
        ),
        "node-port" => (
            format!("{node} does not always get an answer from a NodePort on {peer}"),
            format!(
                "let {peer} be reached on 30000-32767/tcp; every node's firewall must forward to the pod range"
            ),
        ),
        "outside" => (
            format!(
                "a pod on {node} cannot reach an address outside the cluster that its host reaches"
            ),
            if *cni == Cni::Bridge {
                format!(
                    "run `k8s-cluster up` for {node}, which repairs its NAT rule; a firewall must forward from the pod range"
                )
            } else {
                "the pod network must masquerade what leaves the cluster, and a firewall must forward from the pod range".into()
            },
        ),
        _ => (
            format!("the test on {node} gave an unexpected answer"),
            "--image needs busybox's sh, httpd, and a wget that takes -T".into(),
        ),
    };
    Some(
        Failure::failed(message)
            .in_step(&format!("verify {name}"))
            .evidence(said.lines().map(Into::into))
            .hint(hint),
    )
}

/// Runs even after Ctrl-C, and also deletes what a lost run has left.
pub fn clean_up(api: &Api, namespace: &str) {
    let step = Step::changes(
        "delete the test pods",
        script!("health/working-test/delete-pods"),
    )
    .text("NAMESPACE", namespace)
    .text("LABEL", LABEL)
    .text("LIFETIME", LIFETIME_SECONDS);
    if let Err(failure) = api.host.run(step.housekeeping()) {
        report::warn(
            None,
            &format!("the namespace {namespace} could not be deleted: {failure}"),
        );
    }
}

//! The objects that `verify` puts in the cluster, and what their answers mean.

use crate::config::{Cni, ImageName, pattern};
use crate::failure::Failure;
use crate::kube::{Api, PodView, array, objects, text};
use crate::process::random_text;
use crate::remote::{Step, script};
use crate::{network, report};
use serde_json::{Value, json};

/// Marks the namespaces of `verify`, so that those of a killed run can be found.
pub const LABEL: &str = "k8s-cluster/verify";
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

/// The spec of a pod that serves its own name at /name, on port 8080.
pub fn web_server(node: &str, image: &str) -> Value {
    json!({
        "nodeName": node,
        "serviceAccountName": "verify",
        "automountServiceAccountToken": false,
        "restartPolicy": "Never",
        "activeDeadlineSeconds": LIFETIME_SECONDS,
        "terminationGracePeriodSeconds": 1,
        // wget's time limit does not cover looking up a name.
        "dnsConfig": {"options": [{"name": "timeout", "value": "2"}, {"name": "attempts", "value": "1"}]},
        "tolerations": [{"operator": "Exists"}],
        "securityContext": {"runAsNonRoot": true, "runAsUser": 65534, "seccompProfile": {"type": "RuntimeDefault"}},
        "volumes": [{"name": "www", "emptyDir": {}}],
        "containers": [{
            "name": "web",
            "image": image,
            "command": ["sh", "-c", "hostname >/www/name && echo serving && exec httpd -f -p 8080 -h /www"],
            "volumeMounts": [{"name": "www", "mountPath": "/www"}],
            "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
        }],
    })
}

/// A Service, and behind it a small web server on each node. It passes the `restricted` pod security level.
pub fn manifest(namespace: &str, nodes: &[&str], image: &str) -> String {
    let service = json!({"selector": {LABEL: "true"}, "ports": [{"port": 8080}]});
    let mut items = vec![
        object(namespace, "Namespace", namespace, Value::Null),
        object(namespace, "ServiceAccount", "verify", Value::Null),
        object(namespace, "Service", "verify", service),
    ];
    for (index, node) in nodes.iter().enumerate() {
        items.push(object(
            namespace,
            "Pod",
            &format!("verify-{index}"),
            web_server(node, image),
        ));
    }
    objects::list(&items)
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
fn between_nodes(cni: &Cni) -> String {
    let ports = network::describe(cni).ports.join(" and ");
    if *cni == Cni::Bridge {
        "run `k8s-cluster up` for both hosts, which repairs their routes; a firewall must forward the pod range".into()
    } else if ports.is_empty() {
        "see the log of the pod network on both nodes, and whether a firewall between them lets it through".into()
    } else {
        format!(
            "let both nodes reach each other on {ports}, which {cni} needs; a firewall must also forward the pod range"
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

/// Runs even after Ctrl-C, and also deletes what a killed run left.
pub fn clean_up(api: &Api, namespace: &str) {
    let all = api.get(&["namespaces", "-l", LABEL]).unwrap_or_default();
    let is_abandoned = |found: &&Value| {
        let created = humantime::parse_rfc3339(&text(&found["metadata"]["creationTimestamp"])).ok();
        let age = created.and_then(|created| created.elapsed().ok());
        age.is_some_and(|age| age.as_secs() > LIFETIME_SECONDS)
    };
    let abandoned = array(&all["items"]).filter(is_abandoned);
    let mut arguments = vec![
        "delete",
        "namespace",
        "--ignore-not-found",
        "--wait=false",
        namespace,
    ];
    arguments.extend(abandoned.filter_map(|found| found["metadata"]["name"].as_str()));
    let step = Api::change_step("delete the test pods", &arguments, "");
    if let Err(failure) = api.host.run(step.housekeeping()) {
        report::warn(
            None,
            &format!("the namespace {namespace} could not be deleted: {failure}"),
        );
    }
}

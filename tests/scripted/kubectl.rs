//! The kubectl calls and watches that the made-up cluster understands.

use super::cluster::{documents, key, key_of, text};
use super::host::Host;
use super::model::Model;
use super::session::Reply;
use super::step::Step;
use serde_json::{Value, json};
use std::collections::BTreeMap;

const REFUSED: &str =
    "The connection to the server was refused - did you specify the right host or port?";

pub const LOGIN_TOKEN: &str = "made.up.login-token";

/// A kubectl command line.
struct Call<'a> {
    words: Vec<&'a str>,
    flags: BTreeMap<&'a str, &'a str>,
}

impl<'a> Call<'a> {
    fn parse(arguments: &'a [String]) -> Call<'a> {
        let mut call = Call {
            words: Vec::new(),
            flags: BTreeMap::new(),
        };
        let mut arguments = arguments.iter().map(String::as_str);
        while let Some(word) = arguments.next() {
            if ["-n", "-o", "-l", "-f", "--raw"].contains(&word) {
                call.flags.insert(word, arguments.next().unwrap());
            } else if word.starts_with('-') {
                let (flag, value) = word.split_once('=').unwrap_or((word, ""));
                call.flags.insert(flag, value);
            } else {
                call.words.push(word);
            }
        }
        call
    }

    /// Whether the object is of these kinds, has one of these names if any are given, and passes the flags.
    fn selects(&self, object: &Value, kinds: &str, names: &[&str]) -> bool {
        let (kind, namespace, name) = key_of(object);
        let has_label = |selector: &&str| {
            let label = selector.split(['=', ' ']).next().unwrap();
            object["metadata"]["labels"].get(label).is_some()
        };
        let node = self
            .flags
            .get("--field-selector")
            .and_then(|field| field.strip_prefix("spec.nodeName="));
        kinds.split(',').any(|word| kind_of(word) == kind)
            && (names.is_empty() || names.contains(&name.as_str()))
            && (namespace.is_empty()
                || self
                    .flags
                    .get("-n")
                    .is_none_or(|wanted| *wanted == namespace))
            && self.flags.get("-l").is_none_or(has_label)
            && node.is_none_or(|node| object["spec"]["nodeName"] == node)
    }
}

fn kind_of(word: &str) -> &'static str {
    match word.split('.').next().unwrap().trim_end_matches('s') {
        "globalnetworkpolicie" => "GlobalNetworkPolicy",
        "ciliumclusterwidenetworkpolicie" | "ciliumnetworkpolicie" => "CiliumPolicy",
        "cephblockpool" => "CephBlockPool",
        "cephcluster" => "CephCluster",
        "clusterrolebinding" => "ClusterRoleBinding",
        "configmap" => "ConfigMap",
        "crd" => "CustomResourceDefinition",
        "daemonset" => "DaemonSet",
        "endpointslice" => "EndpointSlice",
        "event" => "Event",
        "ingressclasse" => "IngressClass",
        "lease" => "Lease",
        "namespace" => "Namespace",
        "networkpolicie" => "NetworkPolicy",
        "node" => "Node",
        "pod" => "Pod",
        "poddisruptionbudget" => "PodDisruptionBudget",
        "pv" => "PersistentVolume",
        "rolebinding" => "RoleBinding",
        "serviceaccount" => "ServiceAccount",
        "servicel2statuse" => "ServiceL2Status",
        "pvc" => "PersistentVolumeClaim",
        "service" => "Service",
        "storageclasse" => "StorageClass",
        _ => panic!("unknown resource {word}"),
    }
}

pub fn answer(model: &mut Model, host: &str, step: &Step) -> Reply {
    let call = Call::parse(step.list("ARGUMENTS"));
    let as_kubelet = step.has("IDENTITY") && step.text("IDENTITY") == "kubelet";
    let has_credentials = model.host(host).state() == "master" || as_kubelet;
    if !has_credentials || !model.has_quorum() {
        return Reply::fail(&format!("kubectl {} failed", call.words[0]), REFUSED);
    }
    let output = match call.words[0] {
        "get" => get(model, &call, step.text("INPUT")),
        "logs" if call.flags.contains_key("--container") => {
            format!("the log of {}", call.flags["--container"])
        }
        "create" if call.words[1] == "token" => {
            let account = key("ServiceAccount", call.flags["-n"], call.words[2]);
            assert!(
                model.cluster.objects.contains_key(&account),
                "no such account"
            );
            json!({"status": {"token": LOGIN_TOKEN, "expirationTimestamp": "2030-01-01T00:00:00Z"}})
                .to_string()
        }
        "apply" if call.flags.contains_key("--dry-run") => String::new(),
        "describe" | "logs" => "what kubectl would print".to_owned(),
        _ => {
            change(model, &call, step.text("INPUT"));
            String::new()
        }
    };
    Reply::value("output", output)
}

fn get(model: &mut Model, call: &Call, input: &str) -> String {
    if let Some(path) = call.flags.get("--raw") {
        let items = at_path(model, path);
        let list =
            json!({"metadata": {"resourceVersion": model.lists.len().to_string()}, "items": items});
        model.lists.push(items);
        return list.to_string();
    }
    let mut found = model.view();
    match call.words[1..] {
        [] => {
            let wanted: Vec<_> = documents(input).iter().map(key_of).collect();
            let is_wanted = |(kind, namespace, name): (String, String, String)| {
                wanted.iter().any(|key| {
                    key.0 == kind && key.2 == name && (key.1 == namespace || namespace.is_empty())
                })
            };
            found.retain(|object| is_wanted(key_of(object)));
        }
        [kinds, name] if !kinds.contains(',') => {
            let object = found
                .iter()
                .find(|object| call.selects(object, kinds, &[name]));
            assert!(
                object.is_some() || call.flags.contains_key("--ignore-not-found"),
                "no {kinds} {name}"
            );
            return object.map(Value::to_string).unwrap_or_default();
        }
        [kinds, ref names @ ..] => found.retain(|object| call.selects(object, kinds, names)),
    }
    json!({"kind": "List", "items": found}).to_string()
}

fn change(model: &mut Model, call: &Call, input: &str) {
    if let ["delete", "pod", name] = call.words[..]
        && let Some(host) = name
            .strip_prefix("kube-proxy-")
            .and_then(|node| model.find(node))
        && host.has_lost_proxy_rules
    {
        host.broken_links = None;
    }
    let cluster = &mut model.cluster;
    match call.words[..] {
        ["apply"] => cluster.apply(input),
        ["patch", "configmap", name] => {
            let stored = cluster
                .objects
                .get_mut(&key("ConfigMap", call.flags["-n"], name))
                .unwrap();
            let data = stored["data"].as_object_mut().unwrap();
            data.extend(documents(input)[0]["data"].as_object().unwrap().clone());
            data.retain(|_, value| !value.is_null());
        }
        ["delete"] => {
            for object in documents(input) {
                cluster.objects.remove(&key_of(&object));
            }
        }
        ["delete", kind, ref names @ ..] => {
            cluster
                .objects
                .retain(|_, object| !call.selects(object, kind, names));
            if kind == "namespace" {
                cluster
                    .objects
                    .retain(|(_, namespace, _), _| !names.contains(&namespace.as_str()));
            }
        }
        ["rollout", "restart", "deployment/rook-ceph-operator"] => {
            let ceph = key("CephCluster", "rook-ceph", "rook-ceph");
            cluster.objects.get_mut(&ceph).unwrap()["metadata"]["annotations"]["restarted"] =
                "yes".into();
        }
        ["drain", node] => cluster.node(node)["spec"]["unschedulable"] = true.into(),
        ["annotate", "node", node, removal] if removal.ends_with('-') => {
            if let Some(all) = cluster.node(node)["metadata"]["annotations"].as_object_mut() {
                all.remove(removal.trim_end_matches('-'));
            }
        }
        ["annotate", "node", node, annotation] => {
            let (key, value) = annotation.split_once('=').unwrap();
            cluster.node(node)["metadata"]["annotations"][key] = value.into();
        }
        ["uncordon", node] => cluster.node(node)["spec"]["unschedulable"] = false.into(),
        ["label", "node", node, ref changes @ ..] => {
            let labels = cluster.node(node)["metadata"]["labels"]
                .as_object_mut()
                .unwrap();
            for change in changes {
                match change.split_once('=') {
                    Some((key, value)) => labels.insert(key.to_owned(), value.into()),
                    None => labels.remove(change.trim_end_matches('-')),
                };
            }
        }
        ["taint", "node", node, ref changes @ ..] => {
            let taints = cluster.node(node)["spec"]["taints"].as_array_mut().unwrap();
            for change in changes {
                let (pair, effect) = change.split_once(':').unwrap();
                let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
                taints.retain(|taint| taint["key"] != key);
                if !effect.ends_with('-') {
                    taints.push(json!({"key": key, "value": value, "effect": effect}));
                }
            }
        }
        _ => panic!("unknown kubectl call {:?}", call.words),
    }
}

/// The objects at a path of the API, such as /api/v1/namespaces/kube-system/pods.
fn at_path(model: &mut Model, path: &str) -> Vec<Value> {
    if let Some(node) = path.strip_suffix("/proxy/pods") {
        let host = model.host(node.rsplit('/').next().unwrap());
        return vec![api_server_pod(host)];
    }
    let kind = kind_of(path.rsplit('/').next().unwrap());
    let namespace = path
        .split('/')
        .skip_while(|part| *part != "namespaces")
        .nth(1)
        .unwrap_or_default();
    let mut objects = model.view();
    objects.retain(|object| {
        object["kind"] == kind && text(&object["metadata"]["namespace"]) == namespace
    });
    objects
}

/// As the master's own kubelet lists it.
fn api_server_pod(master: &Host) -> Value {
    let status = if master.is_replacing_control_plane {
        json!({"phase": "Pending"})
    } else {
        json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]})
    };
    let metadata = json!({
        "name": format!("kube-apiserver-{}", master.name),
        "namespace": "kube-system",
        "labels": {"tier": "control-plane"},
        "annotations": {"kubernetes.io/config.source": "file"},
    });
    json!({"metadata": metadata, "status": status})
}

#[derive(Clone, Debug)]
pub struct Watch {
    path: String,
    /// The objects as the events so far leave them.
    objects: Vec<Value>,
    events: Vec<String>,
}

/// Answers watch.sh. The events are the differences between one look and the next.
pub fn watch(model: &mut Model, step: &Step) -> Reply {
    let name = step.text("KEY");
    if let Some((path, version)) = step.text("FROM").split_once("?watch=1&resourceVersion=") {
        let objects = model.lists[version.parse::<usize>().unwrap()].clone();
        model.watches.insert(
            name.to_owned(),
            Watch {
                path: path.to_owned(),
                objects,
                events: Vec::new(),
            },
        );
    }
    let Some(mut watch) = model.watches.remove(name) else {
        return Reply::done();
    };
    let now = at_path(model, &watch.path);
    let mut before = BTreeMap::from_iter(watch.objects.iter().map(|old| (key_of(old), old)));
    let mut event = |kind, object| {
        watch
            .events
            .push(json!({"type": kind, "object": object}).to_string())
    };
    for object in &now {
        if before.remove(&key_of(object)) != Some(object) {
            event("MODIFIED", object);
        }
    }
    for object in before.into_values() {
        event("DELETED", object);
    }
    watch.objects = now;
    let unseen = watch.events[step.text("SEEN").parse().unwrap()..].join("\n");
    model.watches.insert(name.to_owned(), watch);
    Reply::value("events", unseen)
}

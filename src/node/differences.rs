//! Where what runs differs from the user's kubeadm configuration. `up` applies these, and `status` shows them.

use super::live_config::{COMPONENTS, LiveComponent, LiveConfig};
use super::{Facts, Marker};
use crate::config::{KubeadmOverrides, NodeSettings};
use crate::kube::{ClusterState, array, text};
use serde_json::Value;

const CLUSTER: &str = "ClusterConfiguration";
const KUBELET: &str = "KubeletConfiguration";
const PROXY: &str = "KubeProxyConfiguration";

pub struct Difference {
    /// A component of the control plane, `kubelet`, `kube-proxy`, `coredns`, or `cluster` for kubeadm's own ConfigMap.
    pub part: &'static str,
    pub message: String,
}

/// `stored_kubelet` is the kubelets' configuration as the cluster keeps it.
pub fn of_node(
    facts: &Facts,
    asked: &KubeadmOverrides,
    stored_kubelet: Option<&Value>,
) -> Vec<Difference> {
    // The user's patches have the last word, and only kubeadm reads them.
    let has_patches = ["InitConfiguration", "JoinConfiguration"]
        .iter()
        .any(|kind| asked.get(kind, "/patches").is_some());
    if has_patches && facts.has_marker(Marker::NodeName) {
        return Vec::new();
    }
    let live = LiveConfig::of(facts);
    let mut all = Vec::new();
    for (part, pointer) in COMPONENTS {
        if let Some((component, asked)) = live.component(part).zip(asked.get(CLUSTER, pointer)) {
            for what in lacking(component, asked) {
                let message = format!("its {part} runs without {what}");
                all.push(Difference { part, message });
            }
        }
    }
    if let Some((live, asked)) = live.kubelet.as_ref().zip(asked.get(KUBELET, "")) {
        // kubeadm drops the settings that it does not know and overrules a few. What it has stored shows which.
        let is_kubeadms_choice = |pointer: &str| {
            facts.has_marker(Marker::NodeName)
                && stored_kubelet
                    .is_none_or(|stored| stored.pointer(pointer) == live.pointer(pointer))
        };
        let mut pointers = not_held(asked, live);
        // Many of the kubelet's switches are on unless its file turns them off.
        for (key, value) in asked.as_object().into_iter().flatten() {
            if *value == false && live[key].is_null() {
                pointers.push(format!("/{key}"));
            }
        }
        for pointer in pointers {
            if !is_kubeadms_choice(&pointer) {
                let message = format!("its kubelet runs without {}", setting(asked, &pointer));
                all.push(Difference {
                    part: "kubelet",
                    message,
                });
            }
        }
    }
    all
}

/// The settings that the kubelet's file has as asked, and that a flag or a drop-in of the host's overrides.
/// `effective` is what the running kubelet reports. `own_flags` are those that the user has asked this tool for.
pub fn overridden(
    facts: &Facts,
    asked: &KubeadmOverrides,
    own_flags: &NodeSettings,
    effective: &Value,
) -> Vec<String> {
    let Some((file, asked)) = LiveConfig::of(facts).kubelet.zip(asked.get(KUBELET, "")) else {
        return Vec::new();
    };
    // This tool sets the first two flags for each host, and the kubelet respells the settings of its log.
    let mut meant = vec![
        "resolvconf".to_owned(),
        "failswapon".into(),
        "logging".into(),
    ];
    meant.extend(
        own_flags
            .kubelet_args
            .keys()
            .map(|flag| flag.replace('-', "")),
    );
    let lacking_in_file = not_held(asked, &file);
    let mut pointers = not_held(asked, effective);
    pointers.retain(|pointer| {
        let name = pointer[1..].to_lowercase();
        !lacking_in_file.contains(pointer)
            && file.pointer(pointer).is_some()
            && !meant.iter().any(|flag| name.starts_with(flag))
    });
    Vec::from_iter(pointers.iter().map(|pointer| setting(asked, pointer)))
}

fn lacking(component: &LiveComponent, asked: &Value) -> Vec<String> {
    let mut all = Vec::new();
    let flags = Vec::from_iter(
        array(&asked["extraArgs"]).map(|flag| (text(&flag["name"]), text(&flag["value"]))),
    );
    for (name, value) in &flags {
        let is_there = component
            .flags
            .iter()
            .any(|own| own.name == *name && own.value == *value);
        let last = component.flag(name).unwrap_or_default();
        let is_overridden = !flags
            .iter()
            .any(|(other, value)| other == name && value == last);
        // The kubelet puts a variable's value in place of $(NAME).
        let is_expanded = value.contains("$(") && component.flag(name).is_some();
        if !is_expanded && (!is_there || is_overridden) {
            all.push(format!("--{name}={value}"));
        }
    }
    for volume in array(&asked["extraVolumes"]) {
        let mut mounts = component.mounts.iter();
        if !mounts.any(|own| volume["hostPath"] == own.on_host && volume["mountPath"] == own.in_pod)
        {
            all.push(format!(
                "the mount {} of {}",
                text(&volume["name"]),
                text(&volume["hostPath"])
            ));
        }
    }
    all
}

/// What the cluster's own ConfigMaps lack. kubeadm makes the next upgrade's manifests from them.
pub fn of_cluster(cluster: &ClusterState, asked: &KubeadmOverrides) -> Vec<Difference> {
    let mut all = Vec::new();
    let stored = &cluster.config;
    if let Some(asked) = asked.get(CLUSTER, "") {
        for pointer in not_held(asked, stored) {
            if pointer.ends_with("/extraArgs") || pointer.ends_with("/extraVolumes") {
                let message = format!(
                    "the ConfigMap kubeadm-config lacks some of {}",
                    dotted(&pointer)
                );
                all.push(Difference {
                    part: "cluster",
                    message,
                });
            }
        }
    }
    if let Some((asked, stored)) = asked.get(PROXY, "").zip(cluster.proxy_config()) {
        // kubeadm drops the settings that it does not know.
        for pointer in not_held(asked, &stored) {
            if stored.pointer(&pointer).is_some() {
                let message = format!("kube-proxy runs without {}", setting(asked, &pointer));
                all.push(Difference {
                    part: "kube-proxy",
                    message,
                });
            }
        }
    }
    all
}

/// Every setting of the whole cluster's that it does not have, for a cluster that this tool cannot change.
pub fn all_of_cluster(cluster: &ClusterState, asked: &KubeadmOverrides) -> Vec<String> {
    let mut all = Vec::new();
    for (kind, stored) in [
        (CLUSTER, Some(cluster.config.clone())),
        (PROXY, cluster.proxy_config()),
    ] {
        if let Some((asked, stored)) = asked.get(kind, "").zip(stored) {
            let pointers = not_held(asked, &stored).into_iter();
            // The version has its own check, and may be only a minor one.
            all.extend(
                pointers
                    .filter(|pointer| pointer != "/kubernetesVersion")
                    .map(|pointer| dotted(&pointer)),
            );
        }
    }
    all
}

fn dotted(pointer: &str) -> String {
    pointer[1..].replace('/', ".").replace("~1", "/")
}

fn setting(document: &Value, pointer: &str) -> String {
    let value = document.pointer(pointer).unwrap_or_default();
    format!("{}: {value}", dotted(pointer))
}

/// The JSON pointer of each value in `asked` that `live` does not have.
fn not_held(asked: &Value, live: &Value) -> Vec<String> {
    let Some(fields) = asked.as_object() else {
        return Vec::from_iter((!holds(asked, live)).then(String::new));
    };
    let mut pointers = Vec::new();
    for (key, value) in fields
        .iter()
        .filter(|(key, _)| *key != "apiVersion" && *key != "kind")
    {
        let escaped = key.replace('~', "~0").replace('/', "~1");
        let inner = not_held(value, &live[key]).into_iter();
        pointers.extend(inner.map(|rest| format!("/{escaped}{rest}")));
    }
    pointers
}

/// Whether `live` is what kubeadm makes of `asked`. It leaves out what is zero, fills in what is empty, and respells
/// durations.
pub fn holds(asked: &Value, live: &Value) -> bool {
    match asked {
        Value::Null => true,
        Value::Object(_) => not_held(asked, live).is_empty(),
        Value::Array(items) => items
            .iter()
            .all(|item| array(live).any(|own| holds(item, own))),
        Value::String(asked) => {
            let duration = |text: &str| humantime::parse_duration(text).ok();
            let is_same_time = duration(asked)
                .is_some_and(|time| time.is_zero() || Some(time) == duration(&text(live)));
            asked.is_empty() || live == asked || is_same_time
        }
        Value::Bool(asked) => live.as_bool().unwrap_or_default() == *asked,
        Value::Number(asked) => Some(live.as_f64().unwrap_or_default()) == asked.as_f64(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn kubeadms_spelling_of_a_setting_is_no_difference() {
        let asked = json!({
            "kind": "KubeletConfiguration", "syncFrequency": "90s", "readOnlyPort": 0, "failSwapOn": false,
            "cgroupDriver": "", "clusterDNS": ["10.96.0.10"], "imageMinimumGCAge": "0s",
        });
        let live = json!({
            "syncFrequency": "1m30s", "failSwapOn": false, "cgroupDriver": "systemd",
            "clusterDNS": ["10.96.0.10"], "imageMinimumGCAge": "2m0s",
        });
        assert_eq!(not_held(&asked, &live), [""; 0]);
    }

    #[test]
    fn each_value_that_is_absent_or_other_is_named() {
        let asked = json!({"maxPods": 60, "evictionHard": {"memory.available": "1Gi"}, "syncFrequency": "1m", "a": [1]});
        let live = json!({"maxPods": 9, "evictionHard": {}, "syncFrequency": "2m0s", "a": [2]});
        assert_eq!(
            not_held(&asked, &live),
            [
                "/maxPods",
                "/evictionHard/memory.available",
                "/syncFrequency",
                "/a"
            ]
        );
    }
}

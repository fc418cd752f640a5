//! Pod networks that come as a manifest: where Calico's and Flannel's are, and how they are adapted.

use crate::failure::{Context, Failure, Result};
use crate::kube::{array, text};
use crate::spec::{Cni, yaml};
use crate::steps::Blueprint;
use serde_json::{Value, json};

#[derive(Clone, Debug, Default)]
pub struct Manifest {
    pub text: String,
    /// Each as `namespace/name`.
    pub daemon_sets: Vec<String>,
}

/// The published manifest of the chosen network, without the URL's scheme.
pub fn location(blueprint: &Blueprint) -> Option<String> {
    let version = |default: &str| {
        blueprint.settings.cni_version.as_ref().map_or(default.to_owned(), ToString::to_string)
    };
    let path = match blueprint.cni {
        Cni::Calico => format!(
            "projectcalico/calico/v{}/manifests/calico-vxlan.yaml",
            version(blueprint.defaults.calico)
        ),
        Cni::Flannel => format!(
            "flannel-io/flannel/v{}/Documentation/kube-flannel.yml",
            version(blueprint.defaults.flannel)
        ),
        _ => return None,
    };
    Some(format!("raw.githubusercontent.com/{path}"))
}

/// The user's own manifest is applied exactly as written.
pub fn adapt(blueprint: &Blueprint, source: &str) -> Result<Manifest> {
    let mut objects = yaml::documents(source).or_usage(format!("the manifest of {}", blueprint.cni))?;
    if objects.is_empty() || objects.iter().any(|object| !object["kind"].is_string()) {
        return Err(Failure::usage(format!("{} is not a Kubernetes manifest", blueprint.cni))
            .hint("every document needs a `kind`"));
    }
    let listed = objects.iter().flat_map(|object| array(&object["items"]).chain([object]));
    let daemon_sets = listed
        .filter(|object| object["kind"] == "DaemonSet")
        .map(|set| {
            format!(
                "{}/{}",
                set["metadata"]["namespace"].as_str().unwrap_or("default"),
                text(&set["metadata"]["name"])
            )
        })
        .collect();
    let range = blueprint.pod_cidr.to_string();
    let adapted = match blueprint.cni {
        Cni::Calico => adapt_calico(&mut objects, &range),
        Cni::Flannel => adapt_flannel(&mut objects, &range),
        _ => return Ok(Manifest { text: source.to_owned(), daemon_sets }),
    };
    adapted.ok_or_else(|| {
        Failure::failed(format!("this version of {}'s manifest has an unknown layout", blueprint.cni))
            .hint("choose another --cni-version, or adapt it yourself and pass it as --cni FILE")
    })?;
    Ok(Manifest {
        text: json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string(),
        daemon_sets,
    })
}

fn adapt_calico(objects: &mut [Value], range: &str) -> Option<()> {
    let node = container(objects, "calico-node")?;
    set_variable(node, json!({"name": "CALICO_IPV4POOL_CIDR", "value": range}))?;
    // The published CrossSubnet sends bare pod addresses within a subnet, which clouds drop.
    set_variable(node, json!({"name": "CALICO_IPV4POOL_VXLAN", "value": "Always"}))?;
    set_variable(node, json!({"name": "IP_AUTODETECTION_METHOD", "value": "kubernetes-internal-ip"}))
}

fn adapt_flannel(objects: &mut [Value], range: &str) -> Option<()> {
    let stored = objects.iter_mut().find_map(|object| object.pointer_mut("/data/net-conf.json"))?;
    let mut config: Value = serde_json::from_str(stored.as_str()?).ok()?;
    *config.get_mut("Network")? = range.into();
    *stored = format!("{config:#}\n").into();

    let flannel = container(objects, "kube-flannel")?;
    set_variable(
        flannel,
        json!({"name": "NODE_ADDRESS", "valueFrom": {"fieldRef": {"fieldPath": "status.hostIP"}}}),
    )?;
    flannel["args"].as_array_mut()?.push("--iface=$(NODE_ADDRESS)".into());
    Some(())
}

fn container<'a>(objects: &'a mut [Value], name: &str) -> Option<&'a mut Value> {
    objects
        .iter_mut()
        .filter(|object| object["kind"] == "DaemonSet")
        .filter_map(|set| set.pointer_mut("/spec/template/spec/containers")?.as_array_mut())
        .flatten()
        .find(|container| container["name"] == name)
}

fn set_variable(container: &mut Value, variable: Value) -> Option<()> {
    let variables = container["env"].as_array_mut()?;
    variables.retain(|old| old["name"] != variable["name"]);
    variables.push(variable);
    Some(())
}

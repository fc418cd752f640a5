//! The disruption budgets at which a drain would wait in vain.

use crate::failure::{Failure, Result};
use crate::kube::{Api, array, text};
use serde_json::Value;

/// Refuses if a pod on one of these nodes has a budget that needs all of its pods, even when all are healthy.
pub fn refuse_those_that_allow_nothing(api: &Api, nodes: &[&str]) -> Result<()> {
    if nodes.is_empty() {
        return Ok(());
    }
    let budgets = api.get(&["poddisruptionbudgets", "--all-namespaces"])?;
    let mut found = Vec::new();
    for budget in array(&budgets["items"]).filter(|budget| allows_nothing(budget)) {
        let namespace = text(&budget["metadata"]["namespace"]);
        let labels = selector(&budget["spec"]["selector"]);
        let pods = api.get(&["pods", "-n", &namespace, "-l", &labels])?;
        for pod in array(&pods["items"]).filter(|pod| is_evicted(pod)) {
            let node = text(&pod["spec"]["nodeName"]);
            if nodes.contains(&node.as_str()) {
                let [pod, budget] = [pod, budget].map(|object| text(&object["metadata"]["name"]));
                found.push(format!(
                    "{namespace}/{pod} on {node}, by the budget {budget}"
                ));
            }
        }
    }
    if found.is_empty() {
        return Ok(());
    }
    let message =
        "a drain would stop at pods whose disruption budget never lets one go; nothing was changed";
    Err(Failure::refused(message)
        .evidence(found)
        .hint("add a replica, relax the budget, or leave all pods in place with --no-drain"))
}

/// A budget that an operator owns does not count. Operators of databases loosen theirs once a node is cordoned.
fn allows_nothing(budget: &Value) -> bool {
    let [wanted, all] =
        ["desiredHealthy", "expectedPods"].map(|key| budget["status"][key].as_u64().unwrap_or(0));
    all > 0 && wanted >= all && budget["metadata"]["ownerReferences"].is_null()
}

/// A drain passes over static pods and those of DaemonSets, and a budget protects only a pod that runs.
fn is_evicted(pod: &Value) -> bool {
    let mut owners = array(&pod["metadata"]["ownerReferences"]);
    pod["status"]["phase"] == "Running"
        && !owners.any(|owner| owner["kind"] == "DaemonSet" || owner["kind"] == "Node")
}

/// A label selector as kubectl takes it.
fn selector(selector: &Value) -> String {
    let labels = selector["matchLabels"].as_object().into_iter().flatten();
    let mut terms = Vec::from_iter(labels.map(|(key, value)| format!("{key}={}", text(value))));
    for term in array(&selector["matchExpressions"]) {
        let key = text(&term["key"]);
        let values = Vec::from_iter(array(&term["values"]).map(text)).join(",");
        terms.push(match text(&term["operator"]).as_str() {
            "In" => format!("{key} in ({values})"),
            "NotIn" => format!("{key} notin ({values})"),
            "Exists" => key,
            _ => format!("!{key}"),
        });
    }
    terms.join(",")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_term_is_spelled_as_kubectl_does() {
        let term =
            |operator| serde_json::json!({"key": "k", "operator": operator, "values": ["a", "b"]});
        let terms = ["In", "NotIn", "Exists", "DoesNotExist"].map(term);
        let all = serde_json::json!({"matchLabels": {"app": "web"}, "matchExpressions": terms});
        assert_eq!(selector(&all), "app=web,k in (a,b),k notin (a,b),k,!k");
    }
}

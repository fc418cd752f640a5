//! What matters about a Node.

use super::fingerprint::Fingerprint;
use super::{array, items, text};
use crate::config::Version;
use serde::Serialize;
use serde_json::Value;
use std::collections::HashMap;
use std::net::Ipv4Addr;
use std::time::SystemTime;

pub const KUBELET_PORT: u64 = 10250;
pub const CONTROL_PLANE: &str = "node-role.kubernetes.io/control-plane";

#[derive(Clone, Debug, Default, Serialize)]
pub struct NodeView {
    pub name: String,
    pub ready: bool,
    pub master: bool,
    pub unschedulable: bool,
    pub version: String,
    pub runtime: String,
    pub address: Option<Ipv4Addr>,
    /// Why it is not Ready, and any pressure it is under.
    pub problems: Vec<String>,
    /// The machine that last reported, since the Node was made.
    #[serde(skip)]
    pub machine: Fingerprint,
    #[serde(skip)]
    pub kubelet_port: u64,
    #[serde(skip)]
    pub pod_range: Option<String>,
    /// The pause images among those that it lists, which are only its 50 largest.
    #[serde(skip)]
    pub pause_images: Vec<String>,
    #[serde(skip)]
    pub labels: Value,
    #[serde(skip)]
    pub annotations: Value,
    #[serde(skip)]
    pub taints: Vec<Value>,
    /// When the kubelet last reported the Ready condition, by its own clock.
    #[serde(skip)]
    pub reported: Option<SystemTime>,
    /// When its Lease was last renewed. A live kubelet renews it every ten seconds.
    #[serde(skip)]
    pub lease: Option<String>,
}

impl NodeView {
    pub fn all_in(list: &Value) -> Vec<NodeView> {
        let mut leases: HashMap<String, String> = items(list, "Lease").map(renewal).collect();
        items(list, "Node")
            .map(Self::of)
            .map(|node| NodeView {
                lease: leases.remove(&node.name),
                ..node
            })
            .collect()
    }

    pub fn of(node: &Value) -> NodeView {
        let status = &node["status"];
        let ready = array(&status["conditions"])
            .find(|condition| condition["type"] == "Ready")
            .unwrap_or(&Value::Null);
        let is_problem = |condition: &&Value| match condition["type"].as_str() {
            Some("Ready") => condition["status"] != "True",
            Some(kind) => {
                condition["status"] == "True"
                    && (kind.ends_with("Pressure") || kind == "NetworkUnavailable")
            }
            None => false,
        };
        let address = array(&status["addresses"])
            .filter(|address| address["type"] == "InternalIP")
            .find_map(|address| address["address"].as_str()?.parse().ok());
        NodeView {
            name: text(&node["metadata"]["name"]),
            ready: ready["status"] == "True",
            master: node["metadata"]["labels"].get(CONTROL_PLANE).is_some(),
            unschedulable: node["spec"]["unschedulable"] == true,
            version: text(&status["nodeInfo"]["kubeletVersion"]),
            runtime: text(&status["nodeInfo"]["containerRuntimeVersion"]),
            address,
            machine: Fingerprint {
                machine_id: text(&status["nodeInfo"]["machineID"]),
                system_uuid: text(&status["nodeInfo"]["systemUUID"]),
                address,
                since: text(&node["metadata"]["creationTimestamp"]),
            },
            problems: array(&status["conditions"])
                .filter(is_problem)
                .map(|condition| {
                    format!(
                        "{}: {}",
                        text(&condition["reason"]),
                        text(&condition["message"])
                    )
                })
                .collect(),
            kubelet_port: status["daemonEndpoints"]["kubeletEndpoint"]["Port"]
                .as_u64()
                .unwrap_or(KUBELET_PORT),
            pod_range: node["spec"]["podCIDR"].as_str().map(Into::into),
            pause_images: array(&status["images"])
                .flat_map(|image| array(&image["names"]).map(text))
                .filter(|name| name.contains("/pause:"))
                .collect(),
            labels: node["metadata"]["labels"].clone(),
            annotations: node["metadata"]["annotations"].clone(),
            taints: array(&node["spec"]["taints"]).cloned().collect(),
            reported: ready["lastHeartbeatTime"]
                .as_str()
                .and_then(|time| humantime::parse_rfc3339(time).ok()),
            lease: None,
        }
    }

    /// A Node stays Ready for most of a minute after its kubelet is gone. So Ready counts only if it was
    /// reported since the present kubelet started, or the lease has been renewed since `first_lease`.
    pub fn is_freshly_ready(
        &self,
        kubelet_started: Option<SystemTime>,
        first_lease: &Option<String>,
    ) -> bool {
        let reported_since_start = kubelet_started
            .zip(self.reported)
            .is_some_and(|(started, reported)| reported >= started);
        self.ready && (reported_since_start || (self.lease.is_some() && self.lease != *first_lease))
    }

    /// The name by which volumes and Rook know it.
    pub fn hostname_label(&self) -> &str {
        self.labels["kubernetes.io/hostname"]
            .as_str()
            .unwrap_or(&self.name)
    }

    pub fn kubelet(&self) -> Option<Version> {
        Version::find_in(&self.version)
    }

    pub fn why_not_ready(&self) -> String {
        if !self.problems.is_empty() {
            self.problems.join("; ")
        } else if self.ready {
            "the Node says Ready, but its kubelet has stopped reporting".into()
        } else {
            "its kubelet has reported nothing yet".into()
        }
    }
}

/// A Lease's node, and when it was last renewed.
pub(super) fn renewal(lease: &Value) -> (String, String) {
    (
        text(&lease["metadata"]["name"]),
        text(&lease["spec"]["renewTime"]),
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn node(ready: &str) -> NodeView {
        let conditions = json!([
            {"type": "DiskPressure", "status": "False"},
            {"type": "Ready", "status": ready, "reason": "R", "message": "m", "lastHeartbeatTime": "2026-01-01T00:00:10Z"},
        ]);
        let list = json!({"items": [
            {"kind": "Node", "metadata": {"name": "w1"}, "spec": {"unschedulable": true}, "status": {"conditions": conditions}},
            {"kind": "Lease", "metadata": {"name": "w1"}, "spec": {"renewTime": "t1"}},
        ]});
        NodeView::all_in(&list).remove(0)
    }

    #[test]
    fn only_the_present_kubelets_ready_counts() {
        let at = |time| humantime::parse_rfc3339(time).ok();
        let same_lease = Some("t1".into());
        assert!(node("True").is_freshly_ready(at("2026-01-01T00:00:05Z"), &same_lease));
        assert!(!node("True").is_freshly_ready(at("2026-01-01T00:00:15Z"), &same_lease));
        assert!(!node("True").is_freshly_ready(None, &same_lease));
        assert!(node("True").is_freshly_ready(None, &Some("t0".into())));
        assert!(!node("Unknown").is_freshly_ready(at("2026-01-01T00:00:05Z"), &None));
        assert_eq!(node("False").why_not_ready(), "R: m");
    }
}

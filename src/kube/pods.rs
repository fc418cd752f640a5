//! What matters about pods, and about the DaemonSets that make a node's network.

use super::{array, items, objects, text};
use crate::config::{ImageName, Version, pattern};
use serde::Serialize;
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

#[derive(Clone, Debug, Serialize)]
pub struct PodView {
    pub namespace: String,
    pub name: String,
    pub node: String,
    pub ready: bool,
    /// As kubectl's STATUS column would have it.
    pub status: String,
    pub message: String,
    /// Of all its containers together, as kubectl shows it.
    pub restarts: u64,
    pub address: String,
    #[serde(skip)]
    pub uid: String,
    /// Each container's name, with its own restarts.
    #[serde(skip)]
    pub container_restarts: BTreeMap<String, u64>,
    /// The container that keeps the pod from being ready.
    #[serde(skip)]
    pub stuck_container: Option<String>,
    #[serde(skip)]
    pub has_ended: bool,
    #[serde(skip)]
    pub is_dns: bool,
    #[serde(skip)]
    pub is_api_server: bool,
    /// When its first container last started, by its node's clock. `None` if that is not running.
    #[serde(skip)]
    pub running_since: Option<SystemTime>,
    /// `namespace/name` of the DaemonSet that owns it.
    #[serde(skip)]
    pub daemon_set: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PullFailure {
    /// The registry has answered, and will answer the same again.
    Lasting,
    /// The registry was not reached, or answered with some other error. Either may pass.
    Network,
}

impl PodView {
    pub fn all_in(list: &Value) -> Vec<PodView> {
        items(list, "Pod").filter_map(Self::of).collect()
    }

    pub fn serves_dns(&self) -> bool {
        self.is_dns && self.ready
    }

    /// `None` for a pod that is being deleted.
    pub(super) fn of(pod: &Value) -> Option<PodView> {
        let metadata = &pod["metadata"];
        if !metadata["deletionTimestamp"].is_null() {
            return None;
        }
        let status = &pod["status"];
        let containers =
            || array(&status["initContainerStatuses"]).chain(array(&status["containerStatuses"]));
        let stuck = containers().find_map(|container| {
            let state = &container["state"];
            state.get("waiting").or(state
                .get("terminated")
                .filter(|ended| ended["exitCode"] != 0))
        });
        // Init containers come first, and run in order.
        let not_ready = containers().find(|container| container["ready"] == false);
        let container_restarts: BTreeMap<String, u64> = containers()
            .map(|container| {
                (
                    text(&container["name"]),
                    container["restartCount"].as_u64().unwrap_or(0),
                )
            })
            .collect();
        let condition =
            |kind: &str| array(&status["conditions"]).find(|condition| condition["type"] == kind);
        let unscheduled =
            condition("PodScheduled").filter(|scheduled| scheduled["status"] == "False");
        let cause = stuck.or(unscheduled).unwrap_or(status);
        let namespace = text(&metadata["namespace"]);
        let mut addresses = array(&status["podIPs"]).map(|address| &address["ip"]);
        let ipv4 = addresses.find(|address| text(address).contains('.'));
        let started = text(&status["containerStatuses"][0]["state"]["running"]["startedAt"]);
        Some(PodView {
            name: text(&metadata["name"]),
            node: text(&pod["spec"]["nodeName"]),
            ready: condition("Ready").is_some_and(|ready| ready["status"] == "True"),
            status: text(cause.get("reason").unwrap_or(&status["phase"])),
            message: text(&cause["message"]),
            restarts: container_restarts.values().sum(),
            container_restarts,
            stuck_container: not_ready.map(|container| text(&container["name"])),
            address: text(ipv4.unwrap_or(&status["podIP"])),
            uid: text(&metadata["uid"]),
            has_ended: status["phase"] == "Failed" || status["phase"] == "Succeeded",
            is_dns: metadata["labels"]["k8s-app"] == "kube-dns",
            is_api_server: metadata["labels"]["component"] == "kube-apiserver",
            running_since: humantime::parse_rfc3339(&started).ok(),
            daemon_set: array(&metadata["ownerReferences"])
                .find(|owner| owner["kind"] == "DaemonSet")
                .map(|owner| format!("{namespace}/{}", text(&owner["name"]))),
            namespace,
        })
    }

    pub fn is_healthy(&self) -> bool {
        self.ready || self.status == "Succeeded"
    }

    /// Why its image could not be pulled, if the reason is a known one.
    pub fn pull_failure(&self) -> Option<PullFailure> {
        let lasting = pattern!(
            "(?i)not ?found|denied|unauthorized|no basic auth|HTTP response to HTTPS|x509"
        );
        let network = pattern!(
            "(?i)no such host|server misbehaving|connection refused|unreachable|unexpected status"
        );
        if matches!(
            self.status.as_str(),
            "InvalidImageName" | "ErrImageNeverPull"
        ) {
            Some(PullFailure::Lasting)
        } else if !self.is_failing_to_pull() {
            None
        } else if lasting.is_match(&self.message) {
            Some(PullFailure::Lasting)
        } else {
            network
                .is_match(&self.message)
                .then_some(PullFailure::Network)
        }
    }

    /// Whether a container has failed, and has not yet been started again.
    pub fn has_crashed(&self) -> bool {
        matches!(
            self.status.as_str(),
            "CrashLoopBackOff" | "Error" | "OOMKilled" | "RunContainerError" | "StartError"
        )
    }

    pub fn is_failing_to_pull(&self) -> bool {
        matches!(self.status.as_str(), "ErrImagePull" | "ImagePullBackOff")
    }

    pub fn describe(&self) -> String {
        let state = if self.status == "Running" {
            "running but not ready"
        } else {
            &self.status
        };
        format!("pod {}/{} is {state}", self.namespace, self.name)
    }
}

#[derive(Clone, Debug, Default)]
pub struct SystemPods {
    pub pods: Vec<PodView>,
    /// The DaemonSets, each as `namespace/name`.
    pub daemon_sets: Vec<String>,
    /// The images of each DaemonSet that `add` was given.
    pub images: BTreeMap<String, Vec<ImageName>>,
    /// The version in the tag of each one's first container.
    pub versions: BTreeMap<String, Version>,
    /// DaemonSets that have a pod for every node they want one on.
    placed: Vec<String>,
}

impl SystemPods {
    pub fn add(&mut self, list: &Value) {
        self.pods.extend(PodView::all_in(list));
        self.add_daemon_sets(items(list, "DaemonSet").map(DaemonSetView::of));
        for set in items(list, "DaemonSet") {
            let name = DaemonSetView::of(set).name;
            self.images.insert(name, objects::pulled_images(set));
        }
        self.add_versions(list);
    }

    pub fn add_versions(&mut self, list: &Value) {
        for set in items(list, "DaemonSet") {
            let image = text(&set["spec"]["template"]["spec"]["containers"][0]["image"]);
            let tag = pattern!(r":v?([0-9]+\.[0-9]+\.[0-9]+)").captures(&image);
            if let Some(version) = tag.and_then(|tag| tag[1].parse().ok()) {
                self.versions.insert(DaemonSetView::of(set).name, version);
            }
        }
    }

    pub(super) fn add_daemon_sets(&mut self, sets: impl IntoIterator<Item = DaemonSetView>) {
        for DaemonSetView { name, is_placed } in sets {
            if is_placed {
                self.placed.push(name.clone());
            }
            self.daemon_sets.push(name);
        }
    }

    pub fn has_dns(&self) -> bool {
        self.pods.iter().any(PodView::serves_dns)
    }

    /// The pods of these DaemonSets on this node.
    pub fn on_node<'a>(
        &'a self,
        node: &'a str,
        sets: &'a [String],
    ) -> impl Iterator<Item = &'a PodView> {
        self.pods.iter().filter(move |pod| {
            pod.node == node
                && pod
                    .daemon_set
                    .as_ref()
                    .is_some_and(|set| sets.contains(set))
        })
    }

    /// The namespaces of those of these DaemonSets that exist, and lack a pod on some node.
    pub fn namespaces_short_of_pods<'a>(&self, sets: &'a [String]) -> Vec<&'a str> {
        let short = sets
            .iter()
            .filter(|set| self.daemon_sets.contains(set) && !self.placed.contains(set));
        let namespaces = BTreeSet::from_iter(short.filter_map(|set| set.split('/').next()));
        namespaces.into_iter().collect()
    }

    /// A DaemonSet that may still owe this node a pod.
    pub fn unplaced<'a>(&self, node: &str, sets: &'a [String]) -> Option<&'a String> {
        sets.iter().find(|set| {
            !self.placed.contains(set)
                && self
                    .on_node(node, std::slice::from_ref(set))
                    .next()
                    .is_none()
        })
    }
}

#[derive(Clone)]
pub(super) struct DaemonSetView {
    name: String,
    is_placed: bool,
}

impl DaemonSetView {
    pub fn of(set: &Value) -> DaemonSetView {
        let metadata = &set["metadata"];
        let status = &set["status"];
        DaemonSetView {
            name: format!(
                "{}/{}",
                text(&metadata["namespace"]),
                text(&metadata["name"])
            ),
            is_placed: status["observedGeneration"] == metadata["generation"]
                && status["currentNumberScheduled"] == status["desiredNumberScheduled"],
        }
    }
}

/// The namespaces of these DaemonSets, other than kube-system.
pub(super) fn namespaces_of(daemon_sets: &[String]) -> BTreeSet<&str> {
    daemon_sets
        .iter()
        .filter_map(|set| set.split('/').next())
        .filter(|name| *name != "kube-system")
        .collect()
}

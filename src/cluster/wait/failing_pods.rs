//! Pods that fail: whether waiting can help, and the lines that say why.

use crate::failure::Failure;
use crate::kube::{Api, PodView, PullFailure, array, text};
use std::collections::{BTreeMap, HashMap};
use std::sync::Mutex;
use std::time::{Duration, Instant};

/// The kubelet tries a pull again after 10 s, and then after 20 s.
const NETWORK_GRACE: Duration = Duration::from_secs(35);
/// A pod is refused its network while that network starts, and the kubelet tries again about every 12 s.
/// This leaves the network's own pod the time for its `CRASHES`.
const SANDBOX_GRACE: Duration = Duration::from_secs(90);
/// The kubelet's pauses between so many restarts add up to at least 70 s. Fewer show nothing: on a node that has just
/// started, a pod fails until what it needs is there, such as kube-proxy's rules.
const CRASHES: u64 = 4;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Trouble {
    NoImage,
    Crashing,
    NoSandbox,
}

impl Trouble {
    pub fn failure(self, pod: &PodView) -> Failure {
        let what = match self {
            Trouble::NoImage => "cannot get its image",
            Trouble::Crashing => "keeps crashing",
            Trouble::NoSandbox => "gets no network or sandbox",
        };
        Failure::failed(format!(
            "pod {}/{} on {} {what}",
            pod.namespace, pod.name, pod.node
        ))
    }
}

/// What a wait has seen of each failing pod so far, by namespace and name.
#[derive(Default)]
pub struct PodHistory(Mutex<HashMap<(String, String), Seen>>);

struct Seen {
    in_creation_since: Option<Instant>,
    first_restarts: BTreeMap<String, u64>,
    registry_away_since: Option<Instant>,
}

impl PodHistory {
    /// Takes note of the pod as it is now, and says whether it is beyond hope.
    pub fn judge(&self, pod: &PodView) -> Option<Trouble> {
        self.judge_at(pod, Instant::now())
    }

    /// Whether the pod has waited so long for its containers that it may never get them.
    pub fn is_long_in_creation(&self, pod: &PodView, now: Instant) -> bool {
        let pods = self.0.lock().unwrap();
        let seen = pods.get(&(pod.namespace.clone(), pod.name.clone()));
        seen.and_then(|seen| seen.in_creation_since)
            .is_some_and(|since| now - since > SANDBOX_GRACE)
    }

    fn judge_at(&self, pod: &PodView, now: Instant) -> Option<Trouble> {
        let mut pods = self.0.lock().unwrap();
        let seen = pods
            .entry((pod.namespace.clone(), pod.name.clone()))
            .or_insert_with(|| Seen {
                in_creation_since: None,
                first_restarts: pod.container_restarts.clone(),
                registry_away_since: None,
            });
        if pod.status == "ContainerCreating" {
            seen.in_creation_since.get_or_insert(now);
        } else {
            seen.in_creation_since = None;
        }
        match pod.pull_failure() {
            Some(PullFailure::Lasting) => return Some(Trouble::NoImage),
            Some(PullFailure::Network) => {
                let since = *seen.registry_away_since.get_or_insert(now);
                if now - since >= NETWORK_GRACE {
                    return Some(Trouble::NoImage);
                }
            }
            // The registry has answered since, so a later failure gets its own time.
            None if !pod.is_failing_to_pull() => seen.registry_away_since = None,
            None => {}
        }
        // The latest restart may yet succeed.
        if !pod.has_crashed() {
            return None;
        }
        for (container, restarts) in &pod.container_restarts {
            if *restarts >= seen.first_restarts.get(container).unwrap_or(&0) + CRASHES {
                return Some(Trouble::Crashing);
            }
        }
        None
    }
}

/// A failing pod's state, its latest warnings and its last log lines.
pub fn evidence(api: &Api, pod: &PodView) -> Vec<String> {
    let mut lines = vec![
        format!("{}: {}", pod.describe(), pod.message)
            .trim_end_matches([':', ' '])
            .to_owned(),
    ];
    let selector = format!(
        "--field-selector=type=Warning,involvedObject.name={}",
        pod.name
    );
    let events = api
        .get(&["events", "-n", &pod.namespace, &selector])
        .unwrap_or_default();
    let warnings: Vec<String> = array(&events["items"])
        .map(|event| format!("event: {}", text(&event["message"])))
        .collect();
    lines.extend(warnings.into_iter().rev().take(1));
    // The other containers have either succeeded or not started, and their lines would only mislead.
    let container = match &pod.stuck_container {
        Some(name) => format!("--container={name}"),
        None => "--all-containers".to_owned(),
    };
    let log = api.read(&[
        "logs",
        "-n",
        &pod.namespace,
        &pod.name,
        &container,
        "--ignore-errors",
        "--tail=2",
        "--request-timeout=3s",
    ]);
    let log = log.unwrap_or_default();
    lines.extend(
        log.lines()
            .filter(|line| !line.starts_with("error: "))
            .take(2)
            .map(|line| format!("log: {line}")),
    );
    lines
}

/// Whether the latest that has happened to a pod is that its sandbox could not be made, as opposed to a slow pull.
pub fn is_refused_a_sandbox(api: &Api, pod: &PodView) -> bool {
    let selector = format!("--field-selector=involvedObject.name={}", pod.name);
    let events = api
        .get(&["events", "-n", &pod.namespace, &selector])
        .unwrap_or_default();
    let latest = array(&events["items"]).max_by_key(|event| text(&event["lastTimestamp"]));
    latest.is_some_and(|event| event["reason"] == "FailedCreatePodSandBox")
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::{Value, json};

    fn pod(init: Vec<Value>, main: Value) -> PodView {
        let status =
            json!({"phase": "Pending", "initContainerStatuses": init, "containerStatuses": [main]});
        PodView::all_in(
            &json!({"items": [{"kind": "Pod", "metadata": {"name": "p"}, "status": status}]}),
        )
        .remove(0)
    }

    /// A calico-node whose three init containers and whose own container have restarted so often.
    fn restarted(counts: [u64; 4], state: &Value) -> PodView {
        let names = [
            "upgrade-ipam",
            "install-cni",
            "ebpf-bootstrap",
            "calico-node",
        ];
        let mut containers = Vec::from_iter(
            (0..4).map(|n| json!({"name": names[n], "restartCount": counts[n], "state": state})),
        );
        let main = containers.pop().unwrap();
        pod(containers, main)
    }

    fn pulling(message: &str) -> PodView {
        let waiting = json!({"reason": "ErrImagePull", "message": message});
        pod(
            Vec::new(),
            json!({"name": "a", "state": {"waiting": waiting}}),
        )
    }

    #[test]
    fn a_pod_may_fail_a_few_times_after_a_reboot() {
        let failed = json!({"terminated": {"reason": "Error", "exitCode": 1}});
        let history = PodHistory::default();
        assert_eq!(history.judge(&restarted([7, 0, 0, 0], &failed)), None);
        assert_eq!(history.judge(&restarted([8, 3, 1, 1], &failed)), None);
        let running = json!({"running": {}});
        assert_eq!(history.judge(&restarted([8, 4, 1, 1], &running)), None);
        assert_eq!(
            history.judge(&restarted([8, 4, 1, 1], &failed)),
            Some(Trouble::Crashing)
        );
    }

    #[test]
    fn a_registry_that_is_not_reached_is_believed_only_after_a_while() {
        let history = PodHistory::default();
        let start = Instant::now();
        let no_dns = pulling("dial tcp: lookup quay.io: no such host");
        assert_eq!(history.judge_at(&no_dns, start), None);
        assert_eq!(history.judge_at(&no_dns, start + NETWORK_GRACE / 2), None);
        assert_eq!(
            history.judge_at(&no_dns, start + NETWORK_GRACE),
            Some(Trouble::NoImage)
        );
        let refused = pulling("unexpected status from GET request to https://a: 400 Bad Request");
        assert_eq!(refused.pull_failure(), Some(PullFailure::Network));
        let absent = pulling("quay.io/calico/cni:v9: not found");
        assert_eq!(PodHistory::default().judge(&absent), Some(Trouble::NoImage));
    }

    #[test]
    fn a_pod_is_long_in_creation_only_after_an_unbroken_wait() {
        let creating = restarted([0; 4], &json!({"waiting": {"reason": "ContainerCreating"}}));
        let history = PodHistory::default();
        let start = Instant::now();
        let late = start + SANDBOX_GRACE + Duration::from_secs(1);
        history.judge_at(&creating, start);
        assert!(!history.is_long_in_creation(&creating, start + SANDBOX_GRACE));
        assert!(history.is_long_in_creation(&creating, late));

        history.judge_at(&restarted([0; 4], &json!({"running": {}})), late);
        history.judge_at(&creating, late);
        assert!(!history.is_long_in_creation(&creating, late));
    }

    #[test]
    fn the_stuck_container_is_the_first_that_is_not_ready() {
        let container = |name: &str, ready: bool| json!({"name": name, "ready": ready});
        let init = vec![
            container("upgrade-ipam", true),
            container("install-cni", false),
        ];
        let stuck = pod(init, container("calico-node", false)).stuck_container;
        assert_eq!(stuck.as_deref(), Some("install-cni"));
    }
}

//! Waiting for objects that were put into the cluster.

use super::failing_pods::{self, PodHistory, Trouble};
use super::{Wait, unbound_claims};
use crate::cluster::Cluster;
use crate::failure::{Diagnose, Failure, Kind, Result};
use crate::fleet::diagnosis;
use crate::kube::{Api, PodView, Verdict, objects, text};
use serde_json::{Value, json};
use std::time::Duration;

/// Listing a workload's pods costs a kubectl call, so only every so many looks do it.
const LOOKS_PER_POD_LIST: u32 = 4;

/// Waits for up to `--timeout`.
pub fn until(cluster: &Cluster, what: &str, look: impl FnMut() -> Result<Verdict>) -> Result<()> {
    until_within(cluster, what, cluster.timeout(), look)
}

/// An error from `look`, such as an API server that is away, only prolongs the wait.
pub fn until_within(
    cluster: &Cluster,
    what: &str,
    timeout: Duration,
    mut look: impl FnMut() -> Result<Verdict>,
) -> Result<()> {
    let wait = Wait {
        host: &cluster.master,
        step: &format!("await {what}"),
        timeout,
        pause: Duration::from_millis(700),
        diagnose: Diagnose::FromOutput,
    };
    match wait.until(|| {
        Ok(look().unwrap_or_else(|failure| Verdict::NotYet(failure.last_line().to_owned())))
    }) {
        Ok(_) => Ok(()),
        Err(failure) if failure.kind == Kind::TimedOut => Err(failure
            .hint("if it is only slow, run the same command again, or with a longer --timeout")),
        Err(failure) => Err(failure),
    }
}

/// Waits for what an operator brings about with pods of its own. The wait ends early if one of those is beyond hope.
pub fn until_operated(
    cluster: &Cluster,
    what: &str,
    timeout: Duration,
    pods: Selector,
    mut look: impl FnMut() -> Result<Verdict>,
) -> Result<()> {
    let api = &cluster.api;
    let history = PodHistory::default();
    let mut looks = 0;
    let mut culprit = None;
    let waited = until_within(cluster, what, timeout, || {
        looks += 1;
        let verdict = look()?;
        if matches!(verdict, Verdict::NotYet(_)) && looks % LOOKS_PER_POD_LIST == 0 {
            for pod in pods.failing(api) {
                if let Some(trouble) = history.judge(&pod) {
                    return Ok(Verdict::Hopeless(trouble.failure(culprit.insert(pod))));
                }
            }
        }
        Ok(verdict)
    });
    waited.map_err(|failure| {
        let pod = culprit.or_else(|| pods.failing(api).into_iter().next());
        explain(api, failure, pod.as_ref())
    })
}

/// Waits until each of these objects runs all its new pods.
pub fn workloads(cluster: &Cluster, what: &str, awaited: &[Value]) -> Result<()> {
    if awaited.is_empty() {
        return Ok(());
    }
    let api = &cluster.api;
    let history = PodHistory::default();
    let mut looks = 0;
    let mut laggard = Value::Null;
    let waited = until(cluster, what, || {
        looks += 1;
        for object in api.current(awaited)? {
            let verdict = objects::standing(&object);
            if matches!(verdict, Verdict::Done(())) {
                continue;
            }
            laggard = object;
            if looks % LOOKS_PER_POD_LIST == 0
                && let Some(failure) = why_hopeless(cluster, &laggard, &history)
            {
                return Ok(Verdict::Hopeless(failure));
            }
            return Ok(verdict);
        }
        Ok(Verdict::Done(()))
    });
    waited.map_err(|failure| explain(api, failure, failing_pods(api, &laggard).first()))
}

fn explain(api: &Api, failure: Failure, pod: Option<&PodView>) -> Failure {
    match pod {
        Some(pod) => diagnosis::explain(failure, failing_pods::evidence(api, pod)),
        None => failure,
    }
}

/// A pod that lacks its image, or waits for a claim that cannot bind.
fn why_hopeless(cluster: &Cluster, object: &Value, history: &PodHistory) -> Option<Failure> {
    let containers = objects::containers(&object["spec"]);
    // A pod of the version before may still be there, with the very image that this run replaces.
    let is_current = |pod: &PodView| {
        containers
            .iter()
            .any(|own| pod.message.contains(&format!("{}\"", text(&own["image"]))))
    };
    let pods = failing_pods(&cluster.api, object);
    let lacks_image =
        |pod: &&PodView| is_current(pod) && history.judge(pod) == Some(Trouble::NoImage);
    if let Some(pod) = pods.iter().find(lacks_image) {
        return Some(Trouble::NoImage.failure(pod));
    }
    let unbound = pods.iter().find(|pod| {
        pod.message
            .contains("unbound immediate PersistentVolumeClaims")
    })?;
    unbound_claims::without_class(cluster.run, &cluster.api, Some(&unbound.namespace))
}

/// The object's own pods, or the object itself if it is a pod.
fn failing_pods(api: &Api, object: &Value) -> Vec<PodView> {
    let Some(labels) = object["spec"]["selector"]["matchLabels"].as_object() else {
        return failing_in(&json!({"items": [object]}));
    };
    let labels = labels
        .iter()
        .map(|(key, value)| format!("{key}={}", text(value)));
    let pods = Selector {
        namespace: &text(&object["metadata"]["namespace"]),
        labels: &Vec::from_iter(labels).join(","),
    };
    pods.failing(api)
}

/// The pods of one namespace that have these labels.
pub struct Selector<'a> {
    pub namespace: &'a str,
    pub labels: &'a str,
}

impl Selector<'_> {
    fn failing(&self, api: &Api) -> Vec<PodView> {
        let list = api.get(&["pods", "-n", self.namespace, "-l", self.labels]);
        failing_in(&list.unwrap_or_default())
    }
}

/// Any pod that lacks its image comes first, and any that has no node comes last.
fn failing_in(list: &Value) -> Vec<PodView> {
    let mut pods = PodView::all_in(list);
    pods.retain(|pod| !pod.is_healthy());
    pods.sort_by_key(|pod| (pod.pull_failure().is_none(), pod.node.is_empty()));
    pods
}

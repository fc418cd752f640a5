//! Waiting for objects that were put into the cluster.

use super::failing_pods::{self, PodHistory, Trouble};
use super::{Wait, unbound_claims};
use crate::cluster::Cluster;
use crate::failure::{Diagnose, Failure, Kind, Result};
use crate::fleet::diagnosis;
use crate::kube::{Api, PodView, Verdict, objects, text};
use serde_json::{Value, json};
use std::cell::RefCell;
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
    look: impl FnMut() -> Result<Verdict>,
) -> Result<()> {
    let history = PodHistory::default();
    let failing = || pods.failing(&cluster.api);
    let why_hopeless = |pod: &PodView| Some(history.judge(pod)?.failure(pod));
    until_or_hopeless(cluster, what, timeout, look, failing, why_hopeless)
}

/// Waits until each of these objects runs all its new pods.
pub fn workloads(cluster: &Cluster, what: &str, awaited: &[Value]) -> Result<()> {
    if awaited.is_empty() {
        return Ok(());
    }
    let history = PodHistory::default();
    let laggard = RefCell::new(Value::Null);
    let look = || {
        for object in cluster.api.current(awaited)? {
            let verdict = objects::standing(&object);
            if !matches!(verdict, Verdict::Done(())) {
                laggard.replace(object);
                return Ok(verdict);
            }
        }
        Ok(Verdict::Done(()))
    };
    until_or_hopeless(
        cluster,
        what,
        cluster.timeout(),
        look,
        || failing_pods(&cluster.api, &laggard.borrow()),
        |pod| why_hopeless(cluster, &laggard.borrow(), pod, &history),
    )
}

/// Now and then the wait judges the `failing` pods. If it fails, the pod that is most to blame explains why.
fn until_or_hopeless(
    cluster: &Cluster,
    what: &str,
    timeout: Duration,
    mut look: impl FnMut() -> Result<Verdict>,
    failing: impl Fn() -> Vec<PodView>,
    why_hopeless: impl Fn(&PodView) -> Option<Failure>,
) -> Result<()> {
    let mut looks = 0;
    let mut culprit = None;
    let waited = until_within(cluster, what, timeout, || {
        looks += 1;
        let verdict = look()?;
        if matches!(verdict, Verdict::NotYet(_)) && looks % LOOKS_PER_POD_LIST == 0 {
            for pod in failing() {
                if let Some(failure) = why_hopeless(&pod) {
                    culprit = Some(pod);
                    return Ok(Verdict::Hopeless(failure));
                }
            }
        }
        Ok(verdict)
    });
    waited.map_err(
        |failure| match culprit.or_else(|| failing().into_iter().next()) {
            Some(pod) => diagnosis::explain(failure, failing_pods::evidence(&cluster.api, &pod)),
            None => failure,
        },
    )
}

/// A pod of this object that lacks its image, or waits for a claim that cannot bind.
fn why_hopeless(
    cluster: &Cluster,
    object: &Value,
    pod: &PodView,
    history: &PodHistory,
) -> Option<Failure> {
    // A pod of the version before may still be there, with the very image that this run replaces.
    let is_current = objects::containers(&object["spec"])
        .iter()
        .any(|own| pod.message.contains(&format!("{}\"", text(&own["image"]))));
    if is_current && history.judge(pod) == Some(Trouble::NoImage) {
        return Some(Trouble::NoImage.failure(pod));
    }
    if pod
        .message
        .contains("unbound immediate PersistentVolumeClaims")
    {
        return unbound_claims::without_class(cluster.run, &cluster.api, Some(&pod.namespace));
    }
    None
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

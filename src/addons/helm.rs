//! Helm on the master. A release is labelled with a digest of its chart and values, so that a second run can leave it alone.

use crate::artifacts::{CachedFile, charts, sha256_of};
use crate::config::Chart;
use crate::kube::text;
use crate::remote::{Step, script};
use serde_json::Value;
use std::time::Duration;

const LABEL: &str = "k8s-cluster";

/// Short enough for a label.
pub fn digest(chart: &Chart, archive: &CachedFile) -> String {
    sha256_of(&format!("{}\n{}", archive.sha256, chart.values))[..40].to_owned()
}

/// Returns `revisions`: the labels of each, a line apiece. It needs no Helm.
pub fn history(chart: &Chart) -> Step {
    about(
        chart,
        Step::reads("look for the release", script!("addons/helm-history")),
    )
}

/// Returns `release`, as JSON, which holds the values. It needs no Helm.
pub fn deployed(chart: &Chart) -> Step {
    about(
        chart,
        Step::reads(
            "read the release's version",
            script!("addons/helm-deployed"),
        ),
    )
}

pub fn is_current(revisions: &str, digest: &str) -> bool {
    latest_if_deployed(revisions).is_some_and(|labels| labels[LABEL] == digest)
}

/// The labels of the latest revision, unless it failed or was cut short.
pub fn latest_if_deployed(revisions: &str) -> Option<Value> {
    let revisions = revisions
        .lines()
        .filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let latest = revisions.max_by_key(|labels| text(&labels["version"]).parse::<u64>().ok());
    latest.filter(|labels| labels["status"] == "deployed")
}

/// `patience` is for the chart's hooks. Its workloads are waited for afterwards.
pub fn install(chart: &Chart, archive: &CachedFile, patience: Duration) -> Step {
    about(
        chart,
        Step::changes(
            format!("install the release {}", chart.release),
            script!("addons/helm"),
        ),
    )
    .text("CHART", charts::FILE_NAME)
    .text("VALUES", &chart.values)
    .text("LABEL", LABEL)
    .text("DIGEST", digest(chart, archive))
    .text("PATIENCE", patience.as_secs())
    .uploads(vec![archive.path.clone()])
    .within(2 * patience.as_secs() + 120)
}

/// Returns `manifest`.
pub fn manifest(chart: &Chart) -> Step {
    about(
        chart,
        Step::reads("read the release", script!("addons/helm-manifest")),
    )
}

pub fn uninstall(chart: &Chart, patience: Duration) -> Step {
    let name = format!("uninstall the release {}", chart.release);
    let step = about(chart, Step::changes(name, script!("addons/helm-uninstall")));
    step.text("PATIENCE", patience.as_secs())
        .within(2 * patience.as_secs() + 120)
}

fn about(chart: &Chart, step: Step) -> Step {
    step.text("RELEASE", &chart.release)
        .text("NAMESPACE", &chart.namespace)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_latest_revision_counts() {
        let revision = |number: &str, status: &str, digest: &str| {
            format!(
                "{}\n",
                serde_json::json!({"version": number, "status": status, LABEL: digest})
            )
        };
        let deployed = revision("9", "deployed", "a");
        assert!(is_current(&deployed, "a") && !is_current(&deployed, "b") && !is_current("", "a"));
        let then_failed = revision("10", "failed", "b") + &deployed;
        assert!(!is_current(&then_failed, "a") && !is_current(&then_failed, "b"));
    }
}

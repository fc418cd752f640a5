//! How long the working test waits for a link. `--timeout` can only shorten that.

use crate::kube::{KUBE_PROXY, PodView};
use std::time::{Duration, SystemTime};

/// How long links get to come up in a cluster that was at rest.
pub const PATIENCE: Duration = Duration::from_secs(15);
/// The same for a node that has just joined, booted or been changed.
pub const PATIENCE_AFTER_CHANGE: Duration = Duration::from_secs(60);
/// Whatever watches an API server that was away pauses for up to a minute, and again if it then has to list anew.
pub const PATIENCE_AFTER_OUTAGE: Duration = Duration::from_secs(150);

/// Whether an API server had just come back at this time, while CoreDNS or kube-proxy ran on.
/// They may then not yet know the test's Services. After a boot of all hosts they are new, and need no such wait.
pub fn follows_an_outage(system: &[PodView], time: SystemTime) -> bool {
    let watchers = system
        .iter()
        .filter(|pod| pod.is_dns || pod.daemon_set.as_deref() == Some(KUBE_PROXY));
    let Some(oldest_watcher) = watchers.filter_map(|pod| pod.running_since).min() else {
        return false;
    };
    let api_servers = system.iter().filter(|pod| pod.is_api_server);
    api_servers
        .filter_map(|pod| pod.running_since)
        .any(|back| oldest_watcher < back && time < back + PATIENCE_AFTER_OUTAGE)
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::{Value, json};

    fn at(time: &str) -> String {
        format!("2027-01-02T{time}Z")
    }

    fn pod(metadata: &Value, started: &str) -> Value {
        let container = json!({"state": {"running": {"startedAt": at(started)}}});
        json!({"kind": "Pod", "metadata": metadata, "status": {"containerStatuses": [container]}})
    }

    #[test]
    fn only_a_recent_start_of_an_api_server_under_older_watchers_is_an_outage() {
        let api_server = json!({"labels": {"component": "kube-apiserver"}});
        let dns = json!({"labels": {"k8s-app": "kube-dns"}});
        let owner = json!({"kind": "DaemonSet", "name": "kube-proxy"});
        let proxy = json!({"namespace": "kube-system", "ownerReferences": [owner]});
        let etcd = json!({"labels": {"component": "etcd"}});
        for (other, started, time, expected) in [
            (&dns, "09:00:00", "10:00:45", true),
            (&proxy, "09:00:00", "10:00:45", true),
            (&dns, "09:00:00", "10:02:31", false),
            (&dns, "10:00:10", "10:00:45", false),
            (&etcd, "09:00:00", "10:00:45", false),
        ] {
            let list = json!({"items": [pod(&api_server, "10:00:00"), pod(other, started)]});
            let now = humantime::parse_rfc3339(&at(time)).unwrap();
            let found = follows_an_outage(&PodView::all_in(&list), now);
            assert_eq!(found, expected, "{other} since {started}, at {time}");
        }
    }
}

//! What Rook reports of a CephCluster and a pool.

use super::{Verdict, array, text};
use crate::failure::Failure;
use serde_json::Value;

const OPERATOR_LOG: &str = "see: kubectl -n rook-ceph logs deployment/rook-ceph-operator";
/// Rook looks at the disks again only when its operator starts, or the CephCluster changes.
const PASSED_OVER: &str = "see why with `kubectl -n rook-ceph logs job/rook-ceph-osd-prepare-NODE`; once that is fixed, run \
    `kubectl -n rook-ceph rollout restart deployment/rook-ceph-operator`, and then this command again";

/// Whether Rook has finished applying the current spec of a CephCluster or a pool.
pub fn reconciled(object: &Value) -> Verdict {
    let kind = text(&object["kind"]);
    let status = &object["status"];
    let said = status["message"]
        .as_str()
        .map(|message| format!(": {message}"))
        .unwrap_or_default();
    // Rook sets observedGeneration only after a success.
    let is_stale = status["observedGeneration"].is_u64()
        && status["observedGeneration"] != object["metadata"]["generation"];
    if !object["metadata"]["deletionTimestamp"].is_null() {
        let failure = Failure::failed(format!("the {kind} is being deleted{said}"));
        return Verdict::Hopeless(
            failure.hint("wait until it is gone, then run the same command again"),
        );
    }
    // A CephCluster's phase is never Failure. After an error it stays Progressing, and only `state` changes.
    if status["state"] == "Error" && status["phase"] != "Ready" {
        return Verdict::Hopeless(
            Failure::failed(format!("Rook reports an error{said}")).hint(OPERATOR_LOG),
        );
    }
    match status["phase"].as_str().unwrap_or_default() {
        "" => Verdict::NotYet(format!("Rook has not reported on the {kind} yet")),
        "Ready" if is_stale => Verdict::NotYet(format!(
            "Rook has not yet acted on the change to the {kind}"
        )),
        "Ready" => Verdict::Done(()),
        phase @ ("Deleting" | "DeletionIsBlocked") if kind == "CephCluster" => Verdict::Hopeless(
            Failure::failed(format!("Rook reports {phase}{said}")).hint(OPERATOR_LOG),
        ),
        // A pool fails while Ceph is busy, and is tried again.
        phase => Verdict::NotYet(format!("the {kind} is {phase}{said}")),
    }
}

/// Whether Ceph runs its monitors and an OSD on each of its disks, and has no error. A new cluster passes through
/// errors, so none of them ends the wait. Other warnings do not count: a working cluster can keep some for good, as it
/// does for the OSDs of a node that has left.
pub fn health(cluster: &Value, disks: u64) -> Verdict {
    let ceph = &cluster["status"]["ceph"];
    let health = ceph["health"].as_str().unwrap_or("no health");
    // Ceph lists the versions of only those daemons that are up. Rook's own count is of what it has started.
    let osds = total(&ceph["versions"]["osd"]);
    let works =
        matches!(health, "HEALTH_OK" | "HEALTH_WARN") && osds >= disks && !lacks_a_monitor(cluster);
    // Rook's last step is to visit each OSD when it could be stopped. None can while data lacks a copy, as it does
    // after a node has left, so Rook then never finishes.
    let is_degraded = !ceph["details"]["PG_DEGRADED"].is_null();
    match reconciled(cluster) {
        Verdict::Done(()) if works => return Verdict::Done(()),
        Verdict::NotYet(_) if works && is_degraded => return Verdict::Done(()),
        Verdict::Done(()) => {}
        verdict => return verdict,
    }
    let started = total(&cluster["status"]["storage"]["osd"]["storeType"]);
    if started < disks {
        let message =
            format!("Rook has finished, and has taken only {started} of the {disks} disks");
        return Verdict::Hopeless(Failure::failed(message).hint(PASSED_OVER));
    }
    let state = format!("Ceph reports {health}, with an OSD up on {osds} of the {disks} disks");
    Verdict::NotYet([vec![state], warnings(cluster)].concat().join("; "))
}

/// Whether a monitor is down, although there is a node for each.
pub fn lacks_a_monitor(cluster: &Value) -> bool {
    let nodes = array(&cluster["spec"]["storage"]["nodes"]).count() as u64;
    let monitors = cluster["spec"]["mon"]["count"].as_u64().unwrap_or(1);
    nodes >= monitors && !cluster["status"]["ceph"]["details"]["MON_DOWN"].is_null()
}

fn total(counts: &Value) -> u64 {
    let counts = counts.as_object().into_iter().flatten();
    counts.filter_map(|(_, count)| count.as_u64()).sum()
}

/// When Rook last asked Ceph for its health. All that `health` reads of Ceph is that old.
pub fn checked_at(cluster: &Value) -> String {
    text(&cluster["status"]["ceph"]["lastChecked"])
}

/// Each of Ceph's present complaints, as `CODE: message`. Rook also lists those that are muted, and this does not.
pub fn warnings(cluster: &Value) -> Vec<String> {
    let muted = &cluster["spec"]["healthCheck"]["muteHealthWarning"];
    let details = cluster["status"]["ceph"]["details"]
        .as_object()
        .into_iter()
        .flatten();
    details
        .filter(|(code, _)| muted[code]["policy"] != "mute")
        .map(|(code, detail)| format!("{code}: {}", text(&detail["message"])))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn each_status_has_its_verdict() {
        let ok = json!({"health": "HEALTH_OK", "versions": {"osd": {"20.2.3": 1, "20.2.4": 1}}});
        let warning = json!({"health": "HEALTH_WARN", "versions": ok["versions"], "details": {"MON_DISK_LOW": {"message": "mon a is low"}}});
        let osd_down = json!({"health": "HEALTH_WARN", "versions": {"osd": {"20.2.4": 1}}, "details": {"OSD_DOWN": {"message": "1 osds down"}}});
        let mut degraded = warning.clone();
        degraded["details"]["PG_DEGRADED"] = json!({"message": "5 pgs degraded"});
        let both = json!({"osd": {"storeType": {"bluestore": 2}}});
        for (status, expected) in [
            (Value::Null, r#"NotYet("Rook has not reported"#),
            (
                json!({"phase": "Progressing", "message": "Configuring Ceph Mons", "ceph": ok}),
                "Progressing: Configuring",
            ),
            (json!({"phase": "Progressing", "ceph": degraded}), "Done"),
            (
                json!({"phase": "Connecting"}),
                r#"NotYet("the CephCluster is Connecting"#,
            ),
            (
                json!({"phase": "Connected"}),
                r#"NotYet("the CephCluster is Connected"#,
            ),
            (
                json!({"phase": "Progressing", "state": "Error", "message": "no mon"}),
                "Rook reports an error: no mon",
            ),
            (json!({"phase": "Deleting"}), "Hopeless"),
            (json!({"phase": "DeletionIsBlocked"}), "Hopeless"),
            (json!({"phase": "Ready"}), "has taken only 0 of the 2 disks"),
            (
                json!({"phase": "Ready", "storage": both}),
                "reports no health",
            ),
            (json!({"phase": "Ready", "ceph": warning}), "Done"),
            (
                json!({"phase": "Ready", "ceph": osd_down, "storage": both}),
                "1 of the 2 disks; OSD_DOWN: 1 osds down",
            ),
            (
                json!({"phase": "Ready", "ceph": {"health": "HEALTH_ERR", "versions": ok["versions"]}, "storage": both}),
                r#"NotYet("Ceph reports HEALTH_ERR"#,
            ),
            (
                json!({"phase": "Ready", "ceph": ok, "observedGeneration": 1}),
                "not yet acted on",
            ),
            (
                json!({"phase": "Ready", "ceph": {"health": "HEALTH_WARN"}, "storage": both}),
                "0 of the 2",
            ),
            (
                json!({"phase": "Ready", "ceph": ok, "observedGeneration": 2}),
                "Done",
            ),
        ] {
            let verdict = format!(
                "{:?}",
                health(
                    &json!({"kind": "CephCluster", "metadata": {"generation": 2}, "status": status}),
                    2
                )
            );
            assert!(verdict.contains(expected), "{verdict}");
        }
    }
}

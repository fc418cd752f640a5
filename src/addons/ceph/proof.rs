//! Waiting until Ceph works: its monitors are in quorum, each disk has an OSD that is up, and a claim binds.

use super::manifests::{self, NAMESPACE};
use crate::cluster::Cluster;
use crate::cluster::wait::workloads::{self, Selector};
use crate::failure::Result;
use crate::kube::{Api, Verdict, array, rook, text};
use crate::process::random_text;
use crate::report;
use serde_json::Value;
use std::time::{Duration, Instant};

/// Rook tries again after a failure, and a status may be left from before the cause was fixed.
const FAILURE_GRACE: Duration = Duration::from_secs(60);

/// A new provisioner may not have the monitors' addresses yet. It takes a claim that it fails for that reason for
/// hopeless, and puts it off for minutes. So another claim is made after this long.
const CLAIM_PATIENCE: Duration = Duration::from_secs(20);

/// Rook reports nothing while one of these crashes or lacks its image: it only goes on waiting.
const DAEMONS: Selector = Selector {
    namespace: NAMESPACE,
    labels: "app in (rook-ceph-operator,rook-ceph-detect-version,rook-ceph-mon,rook-ceph-mgr,rook-ceph-osd-prepare,rook-ceph-osd)",
};

const PROVISIONERS: Selector = Selector {
    namespace: NAMESPACE,
    labels: "app=rook-ceph.rbd.csi.ceph.com-ctrlplugin",
};

pub fn wait_for_health(cluster: &Cluster, disks: u64) -> Result<()> {
    let get = |kind: &str, name: &str| {
        cluster
            .api
            .get(&["-n", NAMESPACE, &format!("{kind}.ceph.rook.io"), name])
    };
    let timeout = cluster.run.config.options.ceph_timeout;
    if !cluster.master.is_dry_run() {
        let limit = humantime::format_duration(timeout);
        report::note(
            None,
            &format!("waiting up to {limit} for Ceph, whose first start is slow"),
        );
    }
    let mut last_hope = Instant::now();
    let mut warnings = Vec::new();
    let mut first_check = None;
    let mut is_restarted = false;
    workloads::until_operated(cluster, "Ceph's health", timeout, DAEMONS, || {
        let ceph = get("cephclusters", NAMESPACE)?;
        warnings = rook::warnings(&ceph);
        let check = rook::checked_at(&ceph);
        let is_old = check == *first_check.get_or_insert(check.clone());
        let has_lost_a_node = !manifests::departed_from(&ceph).is_empty();
        if has_lost_a_node && rook::lacks_a_monitor(&ceph) && !is_old && !is_restarted {
            restart_operator(cluster)?;
            is_restarted = true;
        }
        match rook::health(&ceph, disks) {
            Verdict::Done(()) if is_old => Ok(Verdict::NotYet(
                "Rook has not asked Ceph for its health since this run began".into(),
            )),
            Verdict::Hopeless(failure) if last_hope.elapsed() < FAILURE_GRACE => {
                Ok(Verdict::NotYet(failure.message))
            }
            verdict => {
                last_hope = Instant::now();
                Ok(verdict)
            }
        }
    })?;
    workloads::until_within(cluster, "the pool", timeout, || {
        Ok(rook::reconciled(&get("cephblockpools", manifests::POOL)?))
    })?;
    for warning in warnings {
        report::warn(None, &format!("Ceph warns of {warning}"));
    }
    Ok(())
}

/// Has Rook move a lost monitor. After a change to the CephCluster, Rook stops watching the monitors until it has
/// visited every OSD, which it cannot while data lacks a copy. A new operator watches them from its start.
fn restart_operator(cluster: &Cluster) -> Result<()> {
    let restart = [
        "-n",
        NAMESPACE,
        "rollout",
        "restart",
        "deployment/rook-ceph-operator",
    ];
    let step = Api::change_step(
        "restart Rook's operator, to replace the lost monitor",
        &restart,
        "",
    );
    cluster.master.run(step).map(drop)
}

/// The claims are deleted even after Ctrl-C, along with any that a killed run left.
pub fn prove_a_claim_binds(cluster: &Cluster) -> Result<()> {
    let Cluster { master, api, .. } = cluster;
    let ours = format!("{}=k8s-cluster", manifests::MANAGED_BY);
    let mut names = vec![make_claim(cluster)?];
    let mut last_claim = Instant::now();
    let timeout = cluster.run.config.options.ceph_timeout;
    let bound = workloads::until_operated(cluster, "a test claim", timeout, PROVISIONERS, || {
        let claims = api.get(&["-n", NAMESPACE, "pvc", "-l", &ours])?;
        let is_proof = |claim: &Value| {
            claim["status"]["phase"] == "Bound" && names.contains(&text(&claim["metadata"]["name"]))
        };
        if array(&claims["items"]).any(is_proof) {
            return Ok(Verdict::Done(()));
        }
        if last_claim.elapsed() > CLAIM_PATIENCE {
            names.push(make_claim(cluster)?);
            last_claim = Instant::now();
        }
        Ok(Verdict::NotYet("the claim is Pending".into()))
    });
    let bound = bound.map_err(|failure| {
        let about_it = format!(
            "--field-selector=involvedObject.name={}",
            names[names.len() - 1]
        );
        let events = api
            .get(&["-n", NAMESPACE, "events", &about_it])
            .unwrap_or_default();
        let latest = array(&events["items"]).max_by_key(|event| event["type"] == "Warning");
        failure.evidence(latest.map(|event| format!("event: {}", text(&event["message"]))))
    });

    let delete = [
        "-n",
        NAMESPACE,
        "delete",
        "pvc",
        "--wait=false",
        "-l",
        &ours,
    ];
    let deleted = master.run(Api::change_step("delete the test claim", &delete, "").housekeeping());
    bound.and(deleted.map(drop))
}

/// Returns its name.
fn make_claim(cluster: &Cluster) -> Result<String> {
    let name = format!("k8s-cluster-test-{}", random_text(5));
    let claim = manifests::test_claim(&name).to_string();
    let apply = ["apply", "--server-side", "-f", "-"];
    cluster
        .master
        .run(Api::change_step("make a test claim", &apply, &claim).housekeeping())?;
    Ok(name)
}

//! Waiting for a control plane that has restarted.

use crate::cluster::Cluster;
use crate::cluster::wait::Wait;
use crate::failure::{Diagnose, Result};
use crate::kube::etcd::Members;
use crate::kube::{Api, Verdict, array};
use crate::remote::Host;
use serde_json::Value;
use std::sync::Arc;
use std::time::Duration;

/// The seconds that a controller manager gets, from taking its lease until it is relied on.
const CONTROLLERS_START: u64 = 3;

/// Waits until a master whose control plane has restarted can be relied on, as by the next node's drain.
pub fn wait_until_working(cluster: &Cluster, master: &Arc<Host>, name: &str) -> Result<()> {
    wait_for_pods(cluster, master, name)?;
    wait_for_controllers(cluster, master)
}

/// Waits until a master's kubelet has the whole control plane running. A kubelet of a new version replaces those pods
/// some seconds after it reports Ready, so an answer from the API server may still come from the old one.
fn wait_for_pods(cluster: &Cluster, host: &Arc<Host>, name: &str) -> Result<()> {
    let wait = Wait {
        host,
        step: "wait for the control plane",
        timeout: cluster.timeout(),
        pause: Duration::from_secs(1),
        diagnose: Diagnose::FromServices,
    };
    let look = || {
        // This ends the wait early if the API server cannot come back.
        host.run(Api::wait_step(cluster.timeout()))?;
        let pods = match Api::of(host).control_plane_pods(name) {
            Ok(pods) => pods,
            Err(failure) => return Ok(Verdict::NotYet(failure.last_line().to_owned())),
        };
        if pods.is_empty() {
            return Ok(Verdict::NotYet("the kubelet lists no such pods".into()));
        }
        match pods.iter().find(|pod| !pod.ready) {
            Some(pod) => Ok(Verdict::NotYet(pod.describe())),
            None => Ok(Verdict::Done(())),
        }
    };
    wait.until(look).map(drop)
}

/// Waits until some controller manager leads. A new one is ready at once, but idles until its old lease has run out.
/// Until then, a pod that is evicted stays behind its Service, and requests to it are refused.
fn wait_for_controllers(cluster: &Cluster, host: &Arc<Host>) -> Result<()> {
    let mut arguments = array(&cluster.state.config["controllerManager"]["extraArgs"]);
    if arguments.any(|argument| argument["name"] == "leader-elect" && argument["value"] == "false")
    {
        return Ok(());
    }
    let wait = Wait {
        host,
        step: "wait for the controller manager",
        timeout: cluster.timeout(),
        pause: Duration::from_millis(500),
        diagnose: Diagnose::FromServices,
    };
    let mut first_renewal = None;
    let look = || {
        let arguments = ["lease", "kube-controller-manager", "-n", "kube-system"];
        let lease = match Api::of(host).get(&arguments) {
            Ok(lease) => lease,
            Err(failure) => return Ok(Verdict::NotYet(failure.last_line().to_owned())),
        };
        let renewal = &lease["spec"]["renewTime"];
        let is_renewed = renewal != first_renewal.get_or_insert_with(|| renewal.clone());
        // Its controllers start once it has the lease, and need a moment to fill their caches.
        let held = seconds_between(&lease["spec"]["acquireTime"], renewal);
        if is_renewed && held >= Some(CONTROLLERS_START) {
            return Ok(Verdict::Done(()));
        }
        Ok(Verdict::NotYet(
            "no controller manager renews its lease".into(),
        ))
    };
    wait.until(look).map(drop)
}

/// Waits until the master's etcd member, if it has one, is healthy.
pub fn wait_for_etcd_member(cluster: &Cluster, host: &Host, name: &str) -> Result<()> {
    if !cluster.state.has_own_etcd() {
        return Ok(());
    }
    wait_for_member(host, name, cluster.timeout())
}

pub fn wait_for_member(host: &Host, name: &str, timeout: Duration) -> Result<()> {
    let wait = Wait {
        host,
        step: "wait for its etcd member",
        timeout,
        pause: Duration::from_secs(1),
        diagnose: Diagnose::FromServices,
    };
    let look = || {
        if Members::read(host).is_ok_and(|members| members.is_healthy(name)) {
            return Ok(Verdict::Done(()));
        }
        Ok(Verdict::NotYet("it is not healthy".into()))
    };
    wait.until(look).map(drop)
}

fn seconds_between(earlier: &Value, later: &Value) -> Option<u64> {
    let time = |value: &Value| humantime::parse_rfc3339(value.as_str()?).ok();
    Some(time(later)?.duration_since(time(earlier)?).ok()?.as_secs())
}

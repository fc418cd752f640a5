//! Whether the API server takes new pods at all. It takes none while a webhook is down, or a policy denies them all.

use super::poll;
use crate::config::{merge_json, pattern};
use crate::failure::{Failure, Kind, Result};
use crate::kube::{Api, Verdict, objects};
use serde_json::json;
use std::time::Duration;

/// A webhook's own pod may be on its way back, as after a drain.
pub const GRACE: Duration = Duration::from_secs(60);

/// What keeps pods from being made.
pub struct Obstacle {
    pub failure: Failure,
    /// Waiting will not help, as when a webhook's Service is gone.
    pub is_lasting: bool,
}

impl Obstacle {
    fn dead_webhook(failure: &Failure) -> Option<Obstacle> {
        let named = pattern!(r#"failed calling webhook "([^"]+)""#);
        let mut lines = failure.evidence.iter();
        let (line, name) = lines.find_map(|line| Some((line, named.captures(line)?)))?;
        let message = format!(
            "no pod can be made, because the webhook {} does not answer",
            &name[1]
        );
        Some(Obstacle {
            failure: Failure::failed(message).evidence([line.clone()]).hint(
                "bring its Service back, or delete its configuration; see: kubectl get validatingwebhookconfigurations,mutatingwebhookconfigurations",
            ),
            is_lasting: pattern!(r#"service "[^"]+" not found"#).is_match(line),
        })
    }

    /// Rehearses making a pod in each namespace, which stores nothing.
    pub fn find(api: &Api, namespaces: &[&str]) -> Option<Obstacle> {
        if namespaces.is_empty() {
            return None;
        }
        let pod = |namespace: &&str| {
            let context = json!({
                "runAsNonRoot": true, "allowPrivilegeEscalation": false,
                "capabilities": {"drop": ["ALL"]}, "seccompProfile": {"type": "RuntimeDefault"},
            });
            json!({
                "apiVersion": "v1", "kind": "Pod",
                "metadata": {"name": "k8s-cluster-rehearsal", "namespace": namespace},
                "spec": {"containers": [{"name": "pause", "image": "pause", "securityContext": context}]},
            })
        };
        let pods = Vec::from_iter(namespaces.iter().map(pod));
        let refusal = api.rehearse(&objects::list(&pods)).err()?;
        Obstacle::dead_webhook(&refusal).or_else(|| Obstacle::denying_kube_proxy(api, &refusal))
    }

    /// A policy that has turned a made-up pod down may only be at work. One that denies kube-proxy's own is a fault.
    pub fn denying_kube_proxy(api: &Api, refusal: &Failure) -> Option<Obstacle> {
        let denial = |failure: &Failure| {
            let mut lines = failure.evidence.iter();
            lines
                .find(|line| pattern!("denied (the )?request").is_match(line))
                .cloned()
        };
        denial(refusal)?;
        let set = api
            .get(&[
                "daemonset",
                "kube-proxy",
                "-n",
                "kube-system",
                "--ignore-not-found",
            ])
            .ok()?;
        let mut pod = set.pointer("/spec/template")?.clone();
        merge_json(
            &mut pod,
            &json!({
                "apiVersion": "v1", "kind": "Pod",
                "metadata": {"name": "kube-proxy-rehearsal", "namespace": "kube-system"},
            }),
        );
        let controller = "--as=system:serviceaccount:kube-system:daemon-set-controller";
        let arguments = [
            "create",
            "--dry-run=server",
            "--validate=false",
            controller,
            "-f",
            "-",
        ];
        let line = denial(&api.read_given(&arguments, &pod.to_string()).err()?)?;
        Some(Obstacle {
            failure: Failure::failed(
                "no pod can be made, because a policy denies even kube-proxy's",
            )
            .evidence([line])
            .hint("leave the namespace kube-system out of that policy, or delete it"),
            is_lasting: true,
        })
    }
}

/// Repeats a change that creates pods, for as long as a dead webhook may yet come back.
pub fn patiently(timeout: Duration, create: impl Fn() -> Result<()>) -> Result<()> {
    let mut latest = None;
    let created = poll(GRACE.min(timeout), Duration::from_secs(1), || {
        let Err(failure) = create() else {
            return Ok(Verdict::Done(()));
        };
        let is_answer = failure.evidence.iter().any(|line| {
            pattern!("^(Error from server|The .* is invalid)|denied (the )?request").is_match(line)
        });
        let (failure, is_lasting) = match Obstacle::dead_webhook(&failure) {
            Some(obstacle) => (obstacle.failure, obstacle.is_lasting),
            // The API server itself may be away briefly.
            None => (failure, is_answer),
        };
        if is_lasting || failure.is_interruption() {
            return Err(failure);
        }
        Ok(Verdict::NotYet(latest.insert(failure).message.clone()))
    });
    match (created, latest) {
        (Err(failure), Some(latest)) if failure.kind == Kind::TimedOut => Err(latest),
        (created, _) => created,
    }
}

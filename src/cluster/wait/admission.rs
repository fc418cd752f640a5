//! Whether the API server takes new pods at all. It takes none while an admission webhook for them is down.

use super::poll;
use crate::config::pattern;
use crate::failure::{Failure, Kind, Result};
use crate::kube::{Api, Verdict, objects};
use serde_json::json;
use std::time::Duration;

/// A webhook's own pod may be on its way back, as after a drain.
pub const GRACE: Duration = Duration::from_secs(60);

/// A webhook that the API server could not call.
pub struct DeadWebhook {
    pub failure: Failure,
    /// Its Service is gone, so waiting will not help.
    pub is_lasting: bool,
}

impl DeadWebhook {
    fn behind(failure: &Failure) -> Option<DeadWebhook> {
        let named = pattern!(r#"failed calling webhook "([^"]+)""#);
        let mut lines = failure.evidence.iter();
        let (line, name) = lines.find_map(|line| Some((line, named.captures(line)?)))?;
        let message = format!(
            "no pod can be made, because the webhook {} does not answer",
            &name[1]
        );
        Some(DeadWebhook {
            failure: Failure::failed(message).evidence([line.clone()]).hint(
                "bring its Service back, or delete its configuration; see: kubectl get validatingwebhookconfigurations,mutatingwebhookconfigurations",
            ),
            is_lasting: pattern!(r#"service "[^"]+" not found"#).is_match(line),
        })
    }

    /// Rehearses making a pod in each namespace, which stores nothing. A policy that turns the pod down is at work.
    pub fn find(api: &Api, namespaces: &[&str]) -> Option<DeadWebhook> {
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
        DeadWebhook::behind(&api.rehearse(&objects::list(&pods)).err()?)
    }
}

/// Repeats a change that creates pods, for as long as a dead webhook may yet come back.
pub fn patiently(timeout: Duration, create: impl Fn() -> Result<()>) -> Result<()> {
    let mut latest = None;
    let created = poll(GRACE.min(timeout), Duration::from_secs(1), || {
        let Err(failure) = create() else {
            return Ok(Verdict::Done(()));
        };
        let is_answer = failure
            .evidence
            .iter()
            .any(|line| pattern!("^(Error from server|The .* is invalid)").is_match(line));
        let (failure, is_lasting) = match DeadWebhook::behind(&failure) {
            Some(webhook) => (webhook.failure, webhook.is_lasting),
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

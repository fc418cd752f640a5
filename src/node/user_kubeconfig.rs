//! `~/.kube/config` of the login user on the master.

use super::facts::Facts;
use super::marker::Marker;
use crate::config::yaml;
use crate::failure::{Failure, Result};
use crate::kube::kubeconfig::{self, Credentials};
use crate::remote::{Step, script};
use serde_json::Value;

pub fn add(facts: &Facts, credentials: &Credentials, name: &str) -> Result<Option<Step>> {
    let current = current(facts)?;
    let mut kept = current.clone();
    if facts.marker(Marker::KubeconfigEntry) != Some(name) {
        kept = credentials.make_room(&current, name);
    }
    let wanted = match facts
        .marker(Marker::KubeconfigEntry)
        .filter(|earlier| *earlier != name)
    {
        Some(earlier) => credentials.added_to(&kubeconfig::without(&kept, earlier), name),
        None => credentials.added_to(&kept, name),
    };
    Ok(
        (wanted != current)
            .then(|| write(facts, "add the cluster to", &wanted).text("ENTRY", name)),
    )
}

pub fn remove(facts: &Facts) -> Result<Option<Step>> {
    let (Some(name), Some(_)) = (
        facts.marker(Marker::KubeconfigEntry),
        &facts.login.kubeconfig,
    ) else {
        return Ok(None);
    };
    Ok(Some(
        write(
            facts,
            "remove the cluster from",
            &kubeconfig::without(&current(facts)?, name),
        )
        .text("ENTRY", ""),
    ))
}

/// Fails if the file is no kubeconfig, and so cannot be merged into.
pub fn require_readable(facts: &Facts) -> Result<()> {
    current(facts).map(drop)
}

fn path(facts: &Facts) -> String {
    format!("{}/.kube/config", facts.login.home)
}

fn current(facts: &Facts) -> Result<Value> {
    kubeconfig::parse(facts.login.kubeconfig.as_deref().unwrap_or_default()).map_err(|reason| {
        Failure::failed(format!("{} was left as it is: {reason}", path(facts)))
            .hint("fix or move that file, then run the same command again")
    })
}

fn write(facts: &Facts, action: &str, config: &Value) -> Step {
    let step = Step::changes(
        format!("{action} {}", path(facts)),
        script!("node/user-kubeconfig"),
    );
    step.text("TARGET", path(facts))
        .text("TEXT", yaml::to_text(config))
}

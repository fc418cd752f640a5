//! etcd's members and their health.

use super::{array, text};
use crate::config::pattern;
use crate::failure::{Failure, Result};
use crate::remote::{Host, Step, script};
use serde::Serialize;
use serde_json::Value;
use std::net::Ipv4Addr;

#[derive(Clone, Debug, Serialize)]
pub struct Member {
    pub id: String,
    /// Empty until it has started once.
    pub name: String,
    pub address: Option<Ipv4Addr>,
    pub healthy: bool,
    /// A newcomer that has no vote yet.
    pub learner: bool,
}

/// Empty for a cluster with an etcd of the user's own.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Members(pub Vec<Member>);

impl Members {
    pub fn read(master: &Host) -> Result<Members> {
        let found = master.run(
            Step::reads("ask etcd", script!("kube/etcd-members")).using(script!("kube/components")),
        )?;
        let json = |key: &str| serde_json::from_str::<Value>(found.text(key)).unwrap_or_default();
        let members = Members::of(&json("members"), &json("health"));
        if found.has("members") && members.0.is_empty() {
            return Err(Failure::failed("etcd's list of members cannot be read")
                .hint("see the master's log for what etcdctl said"));
        }
        Ok(members)
    }

    pub fn is_healthy(&self, name: &str) -> bool {
        self.0
            .iter()
            .any(|member| member.name == name && member.healthy)
    }

    /// From the JSON of etcdctl's `member list` and `endpoint health`.
    pub fn of(list: &Value, health: &Value) -> Members {
        let member = |member: &Value| Member {
            id: format!("{:x}", member["ID"].as_u64().unwrap_or_default()),
            name: text(&member["name"]),
            address: pattern!("//([0-9.]+):")
                .captures(&text(&member["peerURLs"][0]))
                .and_then(|url| url[1].parse().ok()),
            healthy: array(health).any(|one| {
                one["health"] == true
                    && array(&member["clientURLs"]).any(|url| *url == one["endpoint"])
            }),
            learner: member["isLearner"] == true,
        };
        let mut members: Vec<Member> = array(&list["members"]).map(member).collect();
        members.sort_by(|a, b| a.name.cmp(&b.name));
        Members(members)
    }
}

/// The step that frees the space of etcd's history, and lifts the alarm NOSPACE.
pub fn compact() -> Step {
    Step::changes("free etcd's space", script!("kube/etcd-compact"))
        .using(script!("kube/components"))
}

/// The members' addresses by the master's copy of the database, for when its etcd does not answer.
pub fn peers_on_disk(master: &Host) -> Result<Vec<Ipv4Addr>> {
    let found = master.run(Step::reads(
        "read etcd's members from disk",
        script!("kube/etcd-peers"),
    ))?;
    Ok(Vec::from_iter(
        found
            .text("peers")
            .lines()
            .filter_map(|line| line.parse().ok()),
    ))
}

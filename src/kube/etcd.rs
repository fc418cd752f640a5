//! etcd's members, and which of them may leave without costing the quorum.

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
        Ok(Members::of(&json("members"), &json("health")))
    }

    pub fn is_healthy(&self, name: &str) -> bool {
        self.0
            .iter()
            .any(|member| member.name == name && member.healthy)
    }

    /// The voting members that are down, leaving aside the one of this name.
    pub fn down_besides(&self, name: &str) -> Vec<&str> {
        let others = self.voters().filter(|member| member.name != name);
        let down = others.filter(|member| !member.healthy);
        Vec::from_iter(down.map(|member| member.name.as_str()))
    }

    /// Whether the rest are still a majority while this member is away.
    pub fn keep_quorum_without(&self, name: &str) -> bool {
        let voters = self.voters().count();
        let away = self.down_besides(name).len() + 1;
        voters == 0 || away * 2 < voters
    }

    fn voters(&self) -> impl Iterator<Item = &Member> {
        self.0.iter().filter(|member| !member.learner)
    }

    fn of(list: &Value, health: &Value) -> Members {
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

    /// The step that removes this master's member, if it has one. The rest must be able to go on without it.
    pub fn remove(&mut self, name: &str, address: Option<Ipv4Addr>) -> Result<Option<Step>> {
        let is_it = |member: &Member| {
            member.name == name || (address.is_some() && member.address == address)
        };
        let Some(index) = self.0.iter().position(is_it) else {
            return Ok(None);
        };
        let leaver = self.0.remove(index);
        let voters = self.voters().count();
        let down = self.down_besides(name);
        if down.len() * 2 >= voters {
            let message = format!(
                "without {name}, etcd would lose its quorum: {} of its {voters} other members are down",
                down.len()
            );
            return Err(Failure::refused(message)
                .hint(format!("first bring back or remove: {}", down.join(" "))));
        }
        let step = Step::changes("remove its etcd member", script!("kube/etcd-remove"))
            .using(script!("kube/components"));
        Ok(Some(step.text("MEMBER", leaver.id)))
    }
}

/// The step that frees the space of etcd's history, and lifts the alarm NOSPACE.
pub fn compact() -> Step {
    Step::changes("free etcd's space", script!("kube/etcd-compact"))
        .using(script!("kube/components"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    /// m1, m2 and so on, each healthy or not.
    fn members(health: &[bool]) -> Members {
        let url = |number: usize| format!("https://10.0.0.{number}:2379");
        let list = (1..=health.len()).map(|n| json!({"ID": u64::MAX - n as u64, "name": format!("m{n}"), "peerURLs": [url(n)], "clientURLs": [url(n)]}));
        let health = health
            .iter()
            .enumerate()
            .map(|(index, up)| json!({"endpoint": url(index + 1), "health": up}));
        Members::of(
            &json!({"members": list.collect::<Value>()}),
            &health.collect(),
        )
    }

    #[test]
    fn a_member_may_be_away_only_while_the_rest_are_a_majority() {
        assert!(members(&[true, true, true]).keep_quorum_without("m1"));
        assert!(members(&[false, true, true]).keep_quorum_without("m1"));
        assert!(!members(&[false, true, true]).keep_quorum_without("m2"));
        assert!(!members(&[true, true]).keep_quorum_without("m1"));
        assert!(members(&[]).keep_quorum_without("m1"));
    }

    #[test]
    fn a_member_leaves_only_if_the_rest_keep_their_quorum() {
        let may_leave = |health: &[bool], name| {
            members(health)
                .remove(name, None)
                .is_ok_and(|step| step.is_some())
        };
        assert!(may_leave(&[false, true, true], "m1"));
        assert!(!may_leave(&[false, true, true], "m2"));
        assert!(may_leave(&[true, true], "m2"));
        assert!(!may_leave(&[true], "m1"));
        assert!(may_leave(&[false, true, true, true, true], "m2"));
        assert!(
            members(&[true, true])
                .remove("other", Some([10, 0, 0, 2].into()))
                .unwrap()
                .is_some()
        );
        assert_eq!(members(&[true]).0[0].id, "fffffffffffffffe");
    }
}

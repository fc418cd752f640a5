//! The guards of etcd's quorum: whether a master may be restarted, or leave for good.

use super::connect::Cluster;
use super::wait;
use crate::failure::{Failure, Result};
use crate::fleet::Run;
use crate::kube::Verdict;
use crate::kube::etcd::{Member, Members};
use crate::node::Facts;
use crate::remote::{Host, Step, script};
use crate::report;
use std::net::Ipv4Addr;
use std::time::Duration;

/// How long a member that an interrupted run has restarted may take to answer again.
const RESTART_TIME: Duration = Duration::from_secs(60);

impl Members {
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

    /// Whether the member of this name runs on a machine other than this one.
    pub fn runs_elsewhere(&self, name: &str, facts: &Facts) -> bool {
        let mut running = self
            .0
            .iter()
            .filter(|member| member.name == name && member.healthy);
        running.any(|member| {
            member
                .address
                .is_some_and(|address| !facts.answers_at(address))
        })
    }

    /// The step that removes this master's member, if it has one. The rest must be able to go on without it.
    pub fn remove(&mut self, name: &str, address: Option<Ipv4Addr>) -> Result<Option<Step>> {
        // A healthy member of another name has merely been given the address.
        let is_left_there =
            |member: &Member| address.is_some() && member.address == address && !member.healthy;
        let by_name = self.0.iter().position(|member| member.name == name);
        let Some(index) = by_name.or(self.0.iter().position(is_left_there)) else {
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

/// etcd's members, for a guard. It fails unless the master can really say.
pub fn members(cluster: &Cluster, master: &Host) -> Result<Members> {
    let members = wait::poll(
        RESTART_TIME.min(cluster.timeout()),
        Duration::from_secs(1),
        || match Members::read(master) {
            Err(failure) if failure.step.is_some() && !failure.is_interruption() => {
                Ok(Verdict::NotYet(failure.to_string()))
            }
            answer => answer.map(Verdict::Done),
        },
    )?;
    if members.0.is_empty() && cluster.state.has_own_etcd() {
        let message = format!(
            "{} has no manifest for etcd, and cannot say whether etcd has its quorum",
            master.label
        );
        return Err(Failure::refused(message).hint(
            "put /etc/kubernetes/manifests/etcd.yaml back, or name another master with --master",
        ));
    }
    Ok(members)
}

/// Refuses to restart this master if the others are no majority. A cluster too small to have one is only told so.
pub fn require_without(cluster: &Cluster, name: &str) -> Result<()> {
    require_among(cluster.run, &members(cluster, &cluster.master)?, name)
}

/// The same, for a run that has no API server to ask.
pub fn require_among(run: &Run, members: &Members, name: &str) -> Result<()> {
    if members.keep_quorum_without(name) {
        return Ok(());
    }
    let down = members.down_besides(name);
    if down.is_empty() {
        let note = "with fewer than three masters, the API server is away while this one restarts";
        report::note(Some(name), note);
        return Ok(());
    }
    let refusal = Failure::refused(format!("without {name}, etcd would lose its quorum"))
        .hint(format!("first bring back or remove: {}", down.join(" ")));
    if run.has_changed_a_host() {
        return Err(refusal.after_changes());
    }
    Err(refusal)
}

/// The members named in `restarting` may be down.
pub fn require_all_healthy(cluster: &Cluster, restarting: &[&str]) -> Result<()> {
    let members = members(cluster, &cluster.master)?;
    let Some(sick) = members
        .0
        .iter()
        .find(|member| !member.healthy && !restarting.contains(&&*member.name))
    else {
        return Ok(());
    };
    let message = format!(
        "the etcd member {} is not healthy; nothing was changed",
        sick.name
    );
    Err(Failure::refused(message).hint("fix that master, or take it out with remove-node"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::{Value, json};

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
        let by_address = |health: &[bool]| {
            members(health)
                .remove("other", Some([10, 0, 0, 2].into()))
                .unwrap()
                .is_some()
        };
        assert!(by_address(&[true, false, true]));
        assert!(!by_address(&[true, true, true]));
        assert_eq!(members(&[true]).0[0].id, "fffffffffffffffe");
    }
}

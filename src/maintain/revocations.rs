//! Keeping revoked logins and deleted join tokens dead across a restore.
//!
//! The backup's data is edited before any API server runs on it, so there is no moment at which they work again.

use crate::cluster::logins::{ACCOUNTS, BINDING_PREFIX};
use crate::failure::{Context, Result};
use crate::kube::{ClusterId, array, text};
use crate::node::{Marker, Operation, State, SurveyedHost, unfinished};
use crate::remote::{Step, script};
use crate::report;
use crate::survey::Survey;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};

/// etcd's entries for logins and join tokens: each key with its value in base64. A token's value is left empty.
type Access = BTreeMap<String, String>;

/// How a value begins, in base64, unless the API server encrypted it.
const PLAIN: &str = "azhzA";
const UNREADABLE: &str = "cannot read etcd's answer";

/// The backup as `unpack-backup.sh` leaves it on the lead master.
pub struct Unpacked<'a> {
    pub survey: &'a Survey,
    pub etcd_image: &'a str,
    pub ca: &'a str,
}

impl Unpacked<'_> {
    /// Takes from the backup whatever access the cluster has withdrawn since.
    pub fn carry_revocations_over(&self) -> Result<()> {
        let lead = self.survey.lead();
        if lead.host.is_dry_run() {
            return Ok(());
        }
        let step = self.in_backup(self.read_step("read the backup's logins"));
        let backed_up = read(lead, step)?.unwrap_or_default();
        let present = self.present()?;
        self.note(&present)?;
        let Some(present) = present else {
            warn_of_valid(&backed_up);
            return Ok(());
        };

        let (deleted, replaced) = changes(&backed_up, &present);
        if deleted.is_empty() && replaced.is_empty() {
            return Ok(());
        }
        let step = Step::changes("keep revoked access out", script!("maintain/write-access"))
            .list("DELETED", &deleted)
            .list("REPLACED", &replaced)
            .list("VALUES", replaced.iter().map(|key| &present[*key]));
        lead.host.run(self.in_backup(step))?;
        for (keys, fate) in [
            (deleted, "withdrawn since the backup, and not brought back"),
            (replaced, "changed since the backup, and kept as it is now"),
        ] {
            if !keys.is_empty() {
                report::note(None, &format!("{fate}: {}", describe(keys)));
            }
        }
        Ok(())
    }

    /// What the cluster allows now, or allowed when an unfinished restore stopped it. `None` if nobody can say.
    fn present(&self) -> Result<Option<Access>> {
        let noted = self.noted();
        // Any etcd that runs by now holds the backup itself.
        if noted == Some(None) {
            return Ok(None);
        }
        for master in &self.survey.nodes {
            if master.machine.facts.state != State::Master {
                continue;
            }
            let step = self.read_step("read the present logins");
            match read(master, step.using(script!("kube/components"))) {
                Ok(Some(access)) => return Ok(Some(access)),
                Err(failure) if failure.is_interruption() => return Err(failure),
                _ => {}
            }
        }
        Ok(noted.flatten())
    }

    /// What an unfinished restore of this cluster found, if there is one.
    fn noted(&self) -> Option<Option<Access>> {
        let cluster = ClusterId::of(self.ca);
        self.survey.nodes.iter().find_map(|master| {
            let facts = &master.machine.facts;
            unfinished::find(facts, Operation::Restore).filter(|it| it.is_about(&cluster))?;
            let noted = facts.marker(Marker::Access).unwrap_or_default();
            Some(serde_json::from_str(noted).unwrap_or_default())
        })
    }

    /// Leaves it on each master, for a run that has to repeat this one after the old cluster has stopped.
    fn note(&self, present: &Option<Access>) -> Result<()> {
        let noted = serde_json::to_string(present).expect("a map of text");
        for master in &self.survey.nodes {
            let step = Marker::Access.set("note the present logins", &noted);
            master.host.run(step)?;
        }
        Ok(())
    }

    fn read_step(&self, name: &str) -> Step {
        let config = self.survey.spec.running_config.clone().unwrap_or_default();
        let prefix = array(&config["apiServer"]["extraArgs"])
            .find(|argument| argument["name"] == "etcd-prefix")
            .map_or("registry".into(), |argument| text(&argument["value"]));
        Step::reads(name, script!("maintain/read-access"))
            .text("PREFIX", format!("/{}", prefix.trim_matches('/')))
            .text("ACCOUNTS", ACCOUNTS)
            .within(300)
    }

    fn in_backup(&self, step: Step) -> Step {
        step.using(script!("maintain/unpacked-etcd"))
            .text("ETCD_IMAGE", self.etcd_image)
            .text("NODE_NAME", &self.survey.lead().machine.name)
    }
}

/// `None` for an etcd that holds no cluster, as when its disk is not mounted.
fn read(master: &SurveyedHost, step: Step) -> Result<Option<Access>> {
    let found = master.host.run(step)?;
    if found.text("cluster").trim().is_empty() {
        return Ok(None);
    }
    let mut access = Access::new();
    for list in ["accounts", "bindings", "tokens"] {
        let answer: Value = serde_json::from_str(found.text(list)).or_fail(UNREADABLE)?;
        for entry in array(&answer["kvs"]) {
            let key = BASE64_STANDARD
                .decode(text(&entry["key"]))
                .or_fail(UNREADABLE)?;
            let key = String::from_utf8_lossy(&key).into_owned();
            if name_of(&key).is_some() {
                access.insert(key, text(&entry["value"]));
            }
        }
    }
    Ok(Some(access))
}

/// The backup's keys to delete, and those that take their present value.
/// An account that was made again has a new uid, which its old tokens do not match.
fn changes<'a>(backed_up: &'a Access, present: &Access) -> (Vec<&'a String>, Vec<&'a String>) {
    let mut deleted = Vec::new();
    let mut replaced = Vec::new();
    for (key, old) in backed_up {
        match present.get(key) {
            Some(now) if now == old => {}
            Some(now) if now.starts_with(PLAIN) => replaced.push(key),
            // The backup may lack the key with which a newer value was encrypted.
            _ => deleted.push(key),
        }
    }
    (deleted, replaced)
}

/// What an entry is to the user. `None` for one that is no part of a login or a join token.
fn name_of(key: &str) -> Option<String> {
    let mut parts = key.rsplit('/');
    let name = parts.next()?;
    let namespace = parts.next()?;
    match parts.next()? {
        "serviceaccounts" => Some(format!("the login {name}")),
        "rolebindings" => Some(format!(
            "the role of {}.{namespace}",
            name.strip_prefix(BINDING_PREFIX)?
        )),
        _ => Some(format!(
            "the join token {}",
            name.strip_prefix("bootstrap-token-")?
        )),
    }
}

fn describe<'a>(keys: impl IntoIterator<Item = &'a String>) -> String {
    let names: BTreeSet<String> = keys.into_iter().filter_map(|key| name_of(key)).collect();
    Vec::from_iter(names).join(", ")
}

fn warn_of_valid(backed_up: &Access) {
    let valid = describe(
        backed_up
            .keys()
            .filter(|key| !key.contains("/rolebindings/")),
    );
    if valid.is_empty() {
        return;
    }
    let fix = "end a login NAME.NAMESPACE with `k8s-cluster kubeconfig --for NAME --namespace NAMESPACE --revoke`, and a token with `kubeadm token delete` on a master";
    let warning = format!(
        "the old cluster cannot say what was revoked since the backup, so these are valid until they expire: {valid}; {fix}"
    );
    report::warn(None, &warning);
}

//! A cluster's entry among the others in a user's kubeconfig: a cluster, a user and a context.

use super::{Credentials, SECTIONS, decode};
use crate::kube::cluster_id::ClusterId;
use crate::kube::{array, text};
use crate::report;
use serde_json::{Value, json};

impl Credentials {
    /// Whether a kubeconfig's `cluster` is this one: it has the same CA, or this one was built in its place.
    fn is_cluster(&self, other: &Value) -> bool {
        let ca = decode(&other["certificate-authority-data"]);
        other["server"] == self.cluster["server"]
            || ClusterId::of(&ca).is_same(&ClusterId::of(&self.ca()))
    }

    /// Whether `config` holds nothing but an earlier form of the entry `name`. The admin's may have had any name.
    pub fn is_all_of(&self, config: &Value, name: &str) -> bool {
        let old_name = text(&config["contexts"][0]["name"]);
        SECTIONS
            .iter()
            .all(|section| array(&config[section]).count() == 1)
            && config["users"][0]["name"] == entry_names(&old_name)[1]
            && (old_name == name || !(is_login(name) || is_login(&old_name)))
            && self.is_cluster(&config["clusters"][0]["cluster"])
    }

    /// The names of this tool's admin entries in `config` that lead here, but are for a cluster with another CA.
    pub fn stale_entries(&self, config: &Value) -> Vec<String> {
        let id = ClusterId::of(&self.ca());
        let is_stale = |name: &String| {
            let [cluster, user, _] = entry_names(name);
            let Some(old) = find(config, "clusters", &cluster) else {
                return false;
            };
            let ca = decode(&old["cluster"]["certificate-authority-data"]);
            !is_login(name)
                && find(config, "users", &user).is_some()
                && old["cluster"]["server"] == self.cluster["server"]
                && !ClusterId::of(&ca).is_same(&id)
        };
        let names = array(&config["contexts"]).map(|context| text(&context["name"]));
        names.filter(is_stale).collect()
    }

    /// `config`, in which whatever belongs to another cluster, and has a name that the entry `name` needs, is renamed.
    pub fn make_room(&self, config: &Value, name: &str) -> Value {
        let mut config = self.move_context_aside(config, name);
        let [cluster, user, _] = entry_names(name);
        // Contexts of any name can refer to a cluster or a user, and would stop working if it were overwritten.
        for (part, part_name) in [("cluster", cluster), ("user", user)] {
            let Some(server) = self.other_server_using(&config, part, &part_name) else {
                continue;
            };
            let new_name = named_after(&part_name, &server);
            warn_of_renaming(part, &part_name, &server, &new_name);
            rename(&mut config, &format!("{part}s"), &part_name, &new_name);
        }
        config
    }

    /// The server of another cluster whose context has this `cluster` or `user`.
    fn other_server_using(&self, config: &Value, part: &str, name: &str) -> Option<String> {
        find(config, &format!("{part}s"), name)?;
        array(&config["contexts"])
            .filter(|entry| entry["context"][part] == name)
            .filter_map(|entry| find(config, "clusters", &text(&entry["context"]["cluster"])))
            .find(|entry| !self.is_cluster(&entry["cluster"]))
            .map(|entry| text(&entry["cluster"]["server"]))
    }

    /// `config`, in which another cluster's entry `name` has been renamed after its server.
    fn move_context_aside(&self, config: &Value, name: &str) -> Value {
        let context = find(config, "contexts", name);
        let cluster_name = context.and_then(|old| old["context"]["cluster"].as_str());
        let Some(old) = find(config, "clusters", cluster_name.unwrap_or(name)) else {
            return config.clone();
        };
        if self.is_cluster(&old["cluster"]) {
            return config.clone();
        }
        let server = text(&old["cluster"]["server"]);
        let new_name = named_after(name, &server);
        warn_of_renaming("context", name, &server, &new_name);
        renamed(config, name, &new_name)
    }

    /// `config` with this cluster as the entry `name`. Only a new or changed entry becomes the current one.
    pub fn added_to(&self, config: &Value, name: &str) -> Value {
        let [cluster, user, context] = entry_names(name);
        let mut wanted = json!({"cluster": cluster, "user": user});
        if let Some(namespace) =
            find(config, "contexts", name).and_then(|old| old["context"].get("namespace"))
        {
            wanted["namespace"] = namespace.clone();
        }
        if let Some(namespace) = &self.namespace {
            wanted["namespace"] = namespace.as_str().into();
        }
        let entries = [
            json!({"name": cluster, "cluster": self.cluster}),
            json!({"name": user, "user": self.user}),
            json!({"name": context, "context": wanted}),
        ];
        if SECTIONS
            .iter()
            .zip(&entries)
            .all(|(section, entry)| array(&config[section]).any(|old| old == entry))
        {
            return config.clone();
        }
        let mut merged = without(config, name);
        for (section, entry) in SECTIONS.iter().zip(entries) {
            merged[section]
                .as_array_mut()
                .expect("made by `without`")
                .push(entry);
        }
        merged["current-context"] = name.into();
        merged
    }
}

/// A limited login's entry is `LOGIN@CLUSTER`, and no cluster's name has an `@`.
fn is_login(name: &str) -> bool {
    name.contains('@')
}

/// The names of an entry's cluster, user and context.
fn entry_names(name: &str) -> [String; 3] {
    let user = if is_login(name) {
        name.to_owned()
    } else {
        format!("{name}-admin")
    };
    [name.to_owned(), user, name.to_owned()]
}

fn find<'a>(config: &'a Value, section: &str, name: &str) -> Option<&'a Value> {
    array(&config[section]).find(|entry| entry["name"] == name)
}

fn named_after(name: &str, server: &str) -> String {
    let address = server.trim_start_matches("https://");
    format!("{name}-{}", address.replace([':', '/'], "-"))
}

fn warn_of_renaming(part: &str, name: &str, server: &str, new_name: &str) {
    let warning = format!(
        "the {part} {name} belongs to the cluster at {server}, so the merge renames it to {new_name}"
    );
    report::warn(None, &warning);
}

/// Renames an entry's cluster, user and context.
fn renamed(config: &Value, from: &str, to: &str) -> Value {
    let mut config = config.clone();
    let names = entry_names(from).into_iter().zip(entry_names(to));
    for (section, (from, to)) in SECTIONS.into_iter().zip(names) {
        rename(&mut config, section, &from, &to);
    }
    config
}

/// Renames one item of a section, also where contexts refer to it. It replaces any that was given that name before.
fn rename(config: &mut Value, section: &str, from: &str, to: &str) {
    if find(config, section, from).is_none() {
        return;
    }
    let replace = |name: Option<&mut Value>| {
        if let Some(name) = name.filter(|name| **name == from) {
            *name = to.into();
        }
    };
    if let Some(items) = config[section].as_array_mut() {
        items.retain(|item| item["name"] != to);
        for item in items {
            replace(item.get_mut("name"));
        }
    }
    let reference = format!("/context/{}", section.trim_end_matches('s'));
    for context in config["contexts"].as_array_mut().into_iter().flatten() {
        replace(context.pointer_mut(&reference));
    }
}

/// `config` without the cluster, user and context of the entry `name`.
pub fn without(config: &Value, name: &str) -> Value {
    let mut rest = config.clone();
    for (section, name) in SECTIONS.iter().zip(entry_names(name)) {
        rest[section] = array(&config[section])
            .filter(|entry| entry["name"] != name)
            .cloned()
            .collect();
    }
    if rest["current-context"] == name {
        rest["current-context"] = "".into();
    }
    rest
}

#[cfg(test)]
mod tests {
    use super::super::{parse, tests::credentials};
    use super::*;

    #[test]
    fn a_rebuild_replaces_its_own_entry_and_nothing_else() {
        let theirs = parse(
            "clusters: [{name: work}]\nusers: [{name: me, user: {token: t}}]\ncontexts: [{name: work}]",
        )
        .unwrap();
        let rebuilt =
            credentials("new").added_to(&credentials("old").added_to(&theirs, "lab"), "lab");
        assert_eq!(rebuilt["users"][1]["user"]["client-key-data"], "new");
        assert_eq!(rebuilt["current-context"], "lab");
        for section in SECTIONS {
            assert_eq!(without(&rebuilt, "lab")[section], theirs[section]);
        }
    }

    #[test]
    fn an_entry_that_is_right_leaves_the_current_context_alone() {
        let mut config = credentials("k").added_to(&parse("").unwrap(), "lab");
        config["current-context"] = "work".into();
        assert_eq!(credentials("k").added_to(&config, "lab"), config);
    }

    #[test]
    fn a_merge_keeps_the_user_and_the_cluster_of_every_other_context() {
        let theirs = parse(
            "clusters: [{name: work, cluster: {server: 'https://work.test'}},
  {name: lab, cluster: {server: 'https://old.test:6443'}},
  {name: here, cluster: {server: 'https://10.0.0.1:6443'}}]
users: [{name: lab-admin, user: {token: theirs}}]
contexts: [{name: work, context: {cluster: work, user: lab-admin}},
  {name: old, context: {cluster: lab}},
  {name: lab, context: {cluster: here}}]",
        )
        .unwrap();
        let ours = credentials("k");
        let merged = ours.added_to(&ours.make_room(&theirs, "lab"), "lab");
        let part_of = |context: &str, part: &str| {
            let name = text(&find(&merged, "contexts", context).unwrap()["context"][part]);
            find(&merged, &format!("{part}s"), &name).unwrap()[part].clone()
        };
        assert_eq!(part_of("work", "user"), json!({"token": "theirs"}));
        assert_eq!(part_of("old", "cluster")["server"], "https://old.test:6443");
        assert_eq!(part_of("lab", "user"), json!({"client-key-data": "k"}));
        assert_eq!(ours.make_room(&merged, "lab"), merged);
    }
}

//! Kubeconfig files: the master's admin credentials, and one entry among a user's own.

use super::identity::ClusterId;
use super::{array, text};
use crate::config::{HostAddress, Secret, yaml};
use crate::failure::{Context, Failure, Result};
use crate::report;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use ureq::http::Uri;

const SECTIONS: [&str; 3] = ["clusters", "users", "contexts"];

#[derive(Clone, Debug, Default)]
pub struct Credentials {
    /// The `cluster` and `user` of admin.conf, unchanged.
    cluster: Value,
    user: Value,
    /// Set for a login that is confined to one.
    namespace: Option<String>,
}

impl Credentials {
    pub fn parse(admin_conf: &str) -> Result<Credentials> {
        let config = yaml::documents(admin_conf)
            .or_fail("cannot read admin.conf")?
            .pop()
            .unwrap_or_default();
        let credentials = Credentials {
            cluster: config["clusters"][0]["cluster"].clone(),
            user: config["users"][0]["user"].clone(),
            namespace: None,
        };
        if !credentials.cluster["server"].is_string() || !credentials.user.is_object() {
            return Err(Failure::failed(
                "the master's /etc/kubernetes/admin.conf has no cluster or no user",
            )
            .hint("write it again there with: kubeadm init phase kubeconfig admin"));
        }
        Ok(credentials)
    }

    /// The cluster at `endpoint`, if the CA in its public cluster-info has the expected hash.
    pub fn discovered(
        cluster_info: &str,
        endpoint: &HostAddress,
        expected: &str,
    ) -> Option<Credentials> {
        let config_map: Value = serde_json::from_str(cluster_info).ok()?;
        let authority = &yaml::documents(config_map["data"]["kubeconfig"].as_str()?)
            .ok()?
            .pop()?["clusters"][0]["cluster"]["certificate-authority-data"];
        let cluster = json!({"server": format!("https://{endpoint}"), "certificate-authority-data": authority});
        let found = Credentials {
            cluster,
            ..Default::default()
        };
        (ClusterId::of(&found.ca()).only_hash()? == expected).then_some(found)
    }

    /// A kubeconfig that logs in with a bootstrap token.
    pub fn with_token(&self, token: &str) -> Value {
        Credentials {
            cluster: self.cluster.clone(),
            user: json!({"token": token}),
            namespace: None,
        }
        .added_to(&json!({}), "bootstrap")
    }

    /// The same cluster, for a login that works in one namespace.
    pub fn limited(&self, token: &Secret, namespace: &str) -> Credentials {
        Credentials {
            cluster: self.cluster.clone(),
            user: json!({"token": token.reveal()}),
            namespace: Some(namespace.to_owned()),
        }
    }

    /// The API server's host and port.
    pub fn endpoint(&self) -> (String, u16) {
        let server = text(&self.cluster["server"]);
        let uri = server.parse::<Uri>().unwrap_or_default();
        let host = uri.host().unwrap_or(&server).trim_matches(['[', ']']);
        (host.to_owned(), uri.port_u16().unwrap_or(443))
    }

    /// The same credentials, for reaching the API server under another name.
    pub fn through(&self, host: &str) -> Credentials {
        let host = if host.contains(':') {
            format!("[{host}]")
        } else {
            host.to_owned()
        };
        self.at(&format!("https://{host}:{}", self.endpoint().1))
    }

    /// The same credentials, for reaching the API server at this URL.
    pub fn at(&self, server: &str) -> Credentials {
        let mut moved = self.clone();
        moved.cluster["server"] = server.into();
        // Every kubeadm certificate carries this name, whatever address leads to it.
        moved.cluster["tls-server-name"] = "kubernetes".into();
        moved
    }

    /// The cluster's CA certificate, as PEM.
    pub fn ca(&self) -> String {
        decode(&self.cluster["certificate-authority-data"])
    }

    /// The user's certificate, as PEM.
    pub fn certificate(&self) -> String {
        decode(&self.user["client-certificate-data"])
    }

    /// A kubeconfig without a user: all that a joining node needs to trust the cluster.
    pub fn discovery(&self) -> Value {
        json!({"apiVersion": "v1", "kind": "Config", "clusters": [{"name": "", "cluster": self.cluster}]})
    }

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

    /// `config`, in which another cluster's entry `name` has been renamed after its server.
    pub fn make_room(&self, config: &Value, name: &str) -> Value {
        let context = find(config, "contexts", name);
        let cluster_name = context.and_then(|old| old["context"]["cluster"].as_str());
        let Some(old) = find(config, "clusters", cluster_name.unwrap_or(name)) else {
            return config.clone();
        };
        if self.is_cluster(&old["cluster"]) {
            return config.clone();
        }
        let server = text(&old["cluster"]["server"]);
        let new_name = format!(
            "{name}-{}",
            server
                .trim_start_matches("https://")
                .replace([':', '/'], "-")
        );
        let warning = format!(
            "the context {name} belongs to the cluster at {server}, so the merge renames it to {new_name}"
        );
        report::warn(None, &warning);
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

fn decode(data: &Value) -> String {
    String::from_utf8_lossy(&BASE64_STANDARD.decode(text(data)).unwrap_or_default())
        .trim_end()
        .to_owned()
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

/// Renames an entry's cluster, user and context, also where other contexts refer to them.
fn renamed(config: &Value, from: &str, to: &str) -> Value {
    let mut config = without(config, to);
    let names = entry_names(from).into_iter().zip(entry_names(to));
    for (section, (from, to)) in SECTIONS.into_iter().zip(names) {
        let rename = |name: Option<&mut Value>| {
            if let Some(name) = name.filter(|name| **name == from) {
                *name = to.clone().into();
            }
        };
        for entry in config[section].as_array_mut().into_iter().flatten() {
            rename(entry.get_mut("name"));
        }
        let reference = format!("/context/{}", section.trim_end_matches('s'));
        for context in config["contexts"].as_array_mut().into_iter().flatten() {
            rename(context.pointer_mut(&reference));
        }
    }
    config
}

pub fn empty() -> Value {
    json!({"apiVersion": "v1", "kind": "Config"})
}

/// Parses a user's kubeconfig. An empty text is an empty kubeconfig.
pub fn parse(text: &str) -> std::result::Result<Value, String> {
    let mut documents = yaml::documents(text)?;
    let config = documents.pop().unwrap_or_else(empty);
    let is_list = |section: &&str| config[section].is_array() || config[section].is_null();
    if !documents.is_empty() || !config.is_object() || !SECTIONS.iter().all(is_list) {
        return Err("it is not a kubeconfig".into());
    }
    Ok(config)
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
    use super::*;

    fn credentials(key: &str) -> Credentials {
        Credentials {
            cluster: json!({"server": "https://10.0.0.1:6443"}),
            user: json!({"client-key-data": key}),
            namespace: None,
        }
    }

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
    fn a_server_without_a_port_is_on_443() {
        let mut behind_a_proxy = credentials("k");
        behind_a_proxy.cluster["server"] = "https://api.test/".into();
        assert_eq!(behind_a_proxy.endpoint(), ("api.test".into(), 443));
    }

    #[test]
    fn another_address_keeps_the_port() {
        assert_eq!(
            credentials("k").through("fd00::1").endpoint(),
            ("fd00::1".into(), 6443)
        );
    }
}

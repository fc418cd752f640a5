//! The settings of a host's own containerd configuration that go into the one that replaces it.
//!
//! These are its folders, runtimes, snapshotter, registries and use of SELinux. Others could keep Kubernetes from
//! running, or mean something else in the new format. The step that replaces the file names those.

use super::registries;
use crate::config::pattern;
use crate::node::{Facts, paths};
use crate::remote::FileChange;
use crate::spec::ClusterSpec;
use std::collections::BTreeMap;
use toml_edit::{DocumentMut, Key, TableLike, Value};

/// Stands for the CRI plugin, which each format of the file names and divides differently.
const CRI: &str = "cri";

/// Each value, by the keys that lead to it.
pub struct HostSettings(BTreeMap<Vec<String>, Value>);

impl HostSettings {
    /// A file that is not TOML has no settings that containerd could have used.
    pub fn read(spec: &ClusterSpec, facts: &Facts) -> HostSettings {
        let text = facts.file(paths::CONTAINERD_CONFIG).unwrap_or_default();
        let document = text.parse::<DocumentMut>().unwrap_or_default();
        let mut values = BTreeMap::new();
        flatten(document.as_table(), &[], &mut values);

        let mut managed = registries::stored_logins(facts);
        managed.extend(registries::logins(spec, facts));
        values.retain(|path, _| match words(path)[..] {
            [CRI, "registry", "configs", server, "auth", _] => !managed.contains_key(server),
            _ => true,
        });
        HostSettings(values)
    }

    /// The lines that say where containerd keeps its images and its running containers.
    pub fn folders(&self) -> String {
        let line = |key: &str| Some(format!("{key} = {}\n", self.get(&[key])?));
        ["root", "state"].into_iter().filter_map(line).collect()
    }

    /// It is left to the host, since only the right policy and labels let the control plane's pods at their files.
    pub fn uses_selinux(&self) -> bool {
        self.get(&[CRI, "enable_selinux"]).and_then(Value::as_bool) == Some(true)
    }

    pub fn has_logins(&self) -> bool {
        self.0.keys().any(|path| {
            matches!(
                words(path)[..],
                [CRI, "registry", "configs", _, "auth", _] | [CRI, "registry", "headers", _]
            )
        })
    }

    /// The kept tables, under the names that the new format has for the plugins of runtimes and of images.
    pub fn tables(&self, runtime: &str, images: &str) -> String {
        let mut tables: BTreeMap<Vec<&str>, BTreeMap<&str, String>> = BTreeMap::new();
        for (path, value) in &self.0 {
            let path = words(path);
            let (key, table) = path.split_last().expect("a value has a key");
            let below = |plugin| [&["plugins", plugin], &table[1..]].concat();
            let text = value.as_str();
            let table = match path[..] {
                [CRI, "containerd", "runtimes", name, _, ..] if name != "runc" => below(runtime),
                [CRI, "containerd", "default_runtime_name"] if text != Some("runc") => {
                    below(runtime)
                }
                [CRI, "containerd", "snapshotter"] | [CRI, "snapshotter"]
                    if text != Some("overlayfs") =>
                {
                    if runtime == images {
                        vec!["plugins", images, "containerd"]
                    } else {
                        vec!["plugins", images]
                    }
                }
                [CRI, "registry", "configs", _, "auth", _] | [CRI, "registry", "headers", _] => {
                    below(images)
                }
                ["proxy_plugins", _, _, ..] => table.to_vec(),
                _ => continue,
            };
            tables
                .entry(table)
                .or_default()
                .insert(key, value.to_string());
        }
        // A runtime that is a kind of runc must use the kubelet's cgroup driver.
        for (path, value) in &self.0 {
            if let [CRI, "containerd", "runtimes", name, "runtime_type"] = words(path)[..]
                && name != "runc"
                && value.as_str() == Some("io.containerd.runc.v2")
            {
                let options = vec![
                    "plugins",
                    runtime,
                    "containerd",
                    "runtimes",
                    name,
                    "options",
                ];
                tables
                    .entry(options)
                    .or_default()
                    .insert("SystemdCgroup", "true".into());
            }
        }

        let mut text = String::new();
        for (table, values) in tables {
            let name = Vec::from_iter(table.into_iter().map(|key| Key::new(key).to_string()));
            text += &format!("\n\n[{}]", name.join("."));
            for (key, value) in values {
                text += &format!("\n  {} = {value}", Key::new(key));
            }
        }
        text
    }

    /// containerd refuses mirrors and TLS settings in its configuration once it also reads a folder of registries.
    /// So they move to that folder, as files that are the user's. A registry that has a file there keeps it.
    pub fn registry_files(&self, facts: &Facts, managed: &[FileChange]) -> Vec<FileChange> {
        let mut files = BTreeMap::new();
        for path in self.0.keys() {
            let ([CRI, "registry", "mirrors", name, "endpoint"]
            | [CRI, "registry", "configs", name, "tls", _]) = words(path)[..]
            else {
                continue;
            };
            let folder = if name == "*" { "_default" } else { name };
            let file = format!("{}/{folder}/hosts.toml", registries::FOLDER);
            let is_taken =
                facts.file(&file).is_some() || managed.iter().any(|other| other.path == file);
            if !is_taken && pattern!(r"^[A-Za-z0-9_][A-Za-z0-9_.:-]*$").is_match(folder) {
                files.insert(file, self.hosts_file(name));
            }
        }
        let create = |(path, text): (String, String)| {
            // A mirror's URL may hold a password.
            Some(FileChange {
                mode: "600",
                ..facts.change(&path, Some(text), None)?
            })
        };
        files.into_iter().filter_map(create).collect()
    }

    fn hosts_file(&self, registry: &str) -> String {
        let mut text = format!("# Moved here from {}.\n", paths::CONTAINERD_CONFIG);
        text += &self.tls_lines(registry, "");
        let endpoints = self.get(&[CRI, "registry", "mirrors", registry, "endpoint"]);
        for url in endpoints
            .and_then(Value::as_array)
            .into_iter()
            .flatten()
            .filter_map(Value::as_str)
        {
            let address = url.split_once("://").map_or(url, |(_, rest)| rest);
            let (server, path) = address.split_once('/').unwrap_or((address, ""));
            text += &format!(
                "[host.{}]\n  capabilities = [\"pull\", \"resolve\"]\n",
                Key::new(url)
            );
            // In the old form, a path takes the place of /v2.
            if !path.is_empty() {
                text += "  override_path = true\n";
            }
            text += &self.tls_lines(server, "  ");
        }
        // containerd 1.7 ignores a file that has no such table.
        if endpoints.is_none() {
            text += "[host]\n";
        }
        text
    }

    fn tls_lines(&self, server: &str, indent: &str) -> String {
        let tls = |key| self.get(&[CRI, "registry", "configs", server, "tls", key]);
        let client = tls("cert_file").zip(tls("key_file"));
        let lines = [
            tls("ca_file").map(|file| format!("{indent}ca = {file}\n")),
            tls("insecure_skip_verify").map(|skips| format!("{indent}skip_verify = {skips}\n")),
            client.map(|(certificate, key)| format!("{indent}client = [[{certificate}, {key}]]\n")),
        ];
        lines.into_iter().flatten().collect()
    }

    fn get(&self, path: &[&str]) -> Option<&Value> {
        self.0
            .get(&Vec::from_iter(path.iter().map(|key| key.to_string())))
    }
}

fn words(path: &[String]) -> Vec<&str> {
    path.iter().map(String::as_str).collect()
}

/// Empty texts are left out. A file from `containerd config default` has many, and they mean nothing.
fn flatten(table: &dyn TableLike, above: &[String], values: &mut BTreeMap<Vec<String>, Value>) {
    for (key, item) in table.iter() {
        let is_cri = above == ["plugins"]
            && pattern!(r"^(cri|io\.containerd\.(grpc\.v1\.cri|cri\.v1\..+))$").is_match(key);
        let path = if is_cri {
            vec![CRI.to_owned()]
        } else {
            [above, &[key.to_owned()]].concat()
        };
        if let Some(inner) = item.as_table_like() {
            flatten(inner, &path, values);
        } else if let Some(value) = item.as_value().filter(|value| value.as_str() != Some("")) {
            values.insert(path, value.clone().decorated("", ""));
        }
    }
}

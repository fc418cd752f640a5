//! How containerd reaches registries: the mirror, private CAs, plain HTTP and logins.

use crate::config::{Optional, Registry, Url, pattern};
use crate::node::Facts;
use crate::node::paths::{self, HEADER};
use crate::remote::FileChange;
use crate::spec::ClusterSpec;
use std::collections::BTreeMap;

pub const FOLDER: &str = "/etc/containerd/certs.d";
const CA_FILE: &str = "k8s-cluster-ca.pem";
pub const LOGINS_HEADING: &str = "\n# Registry logins";

pub fn mirror(spec: &ClusterSpec) -> Option<&Url> {
    spec.settings.registry_mirror.as_ref()?.0.as_ref()
}

/// By server. They are in no record, so without a cluster file the host's own stay.
pub fn logins(spec: &ClusterSpec, facts: &Facts) -> BTreeMap<String, String> {
    let Some(registries) = &spec.registries else {
        return stored_logins(facts);
    };
    registries
        .iter()
        .filter_map(|registry| {
            Some((
                Registry::server(&registry.host).into(),
                registry.login.as_ref()?.reveal().to_owned(),
            ))
        })
        .collect()
}

/// The logins that an earlier run gave the host, by server.
pub fn stored_logins(facts: &Facts) -> BTreeMap<String, String> {
    let config = facts.file(paths::CONTAINERD_CONFIG).unwrap_or_default();
    let (_, section) = config.split_once(LOGINS_HEADING).unwrap_or_default();
    pattern!(r#"\.registry\.configs\."([^"]+)"\.auth\]\n  auth = "([^"]+)""#)
        .captures_iter(section)
        .map(|entry| (entry[1].into(), entry[2].into()))
        .collect()
}

/// The registries that an earlier run gave a way of their own: each one's name, its URL, and its CA if it has one.
pub fn stored_ways(facts: &Facts) -> Vec<(&str, &str, Option<&str>)> {
    let way = |path| {
        let host = str::strip_prefix(path, FOLDER)?
            .strip_suffix("/hosts.toml")?
            .strip_prefix('/')?;
        let text = facts.file(path)?.strip_prefix(HEADER)?;
        let url = pattern!(r#"^server = "(.*)""#)
            .captures(text)?
            .get(1)?
            .as_str();
        let authority = facts.file(&format!("{FOLDER}/{host}/{CA_FILE}"));
        Some((
            host,
            url,
            authority.and_then(|pem| pem.strip_prefix(HEADER)),
        ))
    };
    let mut all = Vec::from_iter(facts.files().filter_map(way));
    all.sort();
    all
}

/// The end of containerd's configuration, which `reset` finds by its heading.
/// Only logins given there also serve the pause image, kubeadm's pulls and a mirror.
pub fn login_section(spec: &ClusterSpec, facts: &Facts, plugin: &str) -> String {
    let table = |(server, login)| {
        format!("\n[plugins.\"{plugin}\".registry.configs.\"{server}\".auth]\n  auth = \"{login}\"")
    };
    match logins(spec, facts)
        .into_iter()
        .map(table)
        .collect::<String>()
    {
        none if none.is_empty() => none,
        tables => format!("{LOGINS_HEADING}{tables}"),
    }
}

/// containerd reads these at every pull, so none needs a restart.
pub fn files(spec: &ClusterSpec, facts: &Facts) -> Vec<FileChange> {
    let mut wanted: BTreeMap<String, Option<String>> = BTreeMap::new();
    let is_ours = |path: &str| {
        facts
            .file(path)
            .is_some_and(|text| text.starts_with(HEADER))
    };
    if let Some(registries) = &spec.registries {
        let earlier = facts.files().filter(|path| {
            path.starts_with(FOLDER) && *path != paths::REGISTRY_MIRROR && is_ours(path)
        });
        wanted.extend(earlier.map(|path| (path.to_owned(), None)));
        for registry in registries.iter().filter(|registry| registry.has_own_way()) {
            let folder = format!("{FOLDER}/{}", registry.host);
            let url = registry.url();
            let authority = registry
                .authority
                .as_ref()
                .map(|pem| (format!("{folder}/{CA_FILE}"), format!("{HEADER}{pem}")));
            let table = host_table(&url, authority.as_ref().map(|(path, _)| path.as_str()));
            wanted.insert(
                format!("{folder}/hosts.toml"),
                Some(format!("{HEADER}server = \"{url}\"\n{table}")),
            );
            wanted.extend(authority.map(|(path, pem)| (path, Some(pem))));
        }
    }
    match &spec.settings.registry_mirror {
        Some(Optional(Some(url))) => {
            let path = format!("{FOLDER}/{}/{CA_FILE}", url.host());
            let has_authority = wanted.get(&path).map_or(is_ours(&path), Option::is_some);
            let table = host_table(&url.reveal(), has_authority.then_some(&path));
            wanted.insert(
                paths::REGISTRY_MIRROR.into(),
                Some(format!("{HEADER}{table}")),
            );
        }
        Some(Optional(None)) if is_ours(paths::REGISTRY_MIRROR) => {
            wanted.insert(paths::REGISTRY_MIRROR.into(), None);
        }
        _ => {}
    }
    wanted
        .into_iter()
        .filter_map(|(path, text)| facts.change(&path, text, None))
        .collect()
}

fn host_table(url: &str, authority: Option<&str>) -> String {
    let authority = authority
        .map(|path| format!("\n  ca = \"{path}\""))
        .unwrap_or_default();
    format!("[host.\"{url}\"]\n  capabilities = [\"pull\", \"resolve\"]{authority}")
}

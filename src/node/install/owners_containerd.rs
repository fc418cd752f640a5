//! containerd's configuration on an adopted host. It stays the owner's file, and gains only what the settings need.

use super::registries::{self, FOLDER, LOGINS_HEADING};
use crate::config::{Registry, pattern};
use crate::node::{Facts, paths};
use crate::spec::ClusterSpec;
use toml_edit::{DocumentMut, Item, Table, TableLike};

/// Whether containerd must read the folder of registries.
/// An upgrade needs that too, since newer versions no longer take mirrors from the configuration.
pub fn needs_folder(spec: &ClusterSpec) -> bool {
    let mut own = spec.registries.iter().flatten();
    spec.is_upgrade || registries::mirror(spec).is_some() || own.any(Registry::has_own_way)
}

/// `None` leaves the file as it is.
pub fn config(spec: &ClusterSpec, facts: &Facts) -> Option<String> {
    let before = facts.file(paths::CONTAINERD_CONFIG);
    let text = before.unwrap_or("version = 2");
    let our_logins = pattern!(&format!(
        r#"{LOGINS_HEADING}(\n\[.*\.auth\]\n  auth = ".*")*"#
    ));
    let owners = our_logins.replace(text, "");
    let mut document: DocumentMut = owners.parse().ok()?;
    let plugin = match document.get("version").and_then(Item::as_integer) {
        Some(3..) => "io.containerd.cri.v1.images",
        Some(2) => "io.containerd.grpc.v1.cri",
        _ => "cri",
    };

    let mut registry: &mut dyn TableLike = document.as_table_mut();
    for key in ["plugins", plugin, "registry"] {
        let mut empty = Table::new();
        empty.set_implicit(true);
        registry = registry
            .entry(key)
            .or_insert(empty.into())
            .as_table_like_mut()?;
    }
    if needs_folder(spec) {
        use_folder(registry);
    }
    for server in registries::logins(spec, facts).keys() {
        remove_from_server(registry, server, "auth");
    }
    let logins = registries::login_section(spec, facts, plugin);
    let after = format!("{}{logins}", document.to_string().trim_end());
    // The library may respell a file that it has only read.
    let is_same = text
        .parse::<DocumentMut>()
        .is_ok_and(|old| old.to_string().trim_end() == after);
    (!is_same).then_some(after)
}

/// containerd refuses mirrors and TLS settings beside a folder. `HostSettings::registry_files` moves them there.
fn use_folder(registry: &mut dyn TableLike) {
    let listed = registry
        .get("config_path")
        .and_then(Item::as_str)
        .unwrap_or_default();
    if listed
        .split(':')
        .any(|folder| folder.trim_end_matches('/') == FOLDER)
    {
        return;
    }
    let folders = format!("{FOLDER}:{listed}");
    registry.insert(
        "config_path",
        toml_edit::value(folders.trim_end_matches(':')),
    );
    registry.remove("mirrors");
    let configs = registry.get("configs").and_then(Item::as_table_like);
    let servers = configs.into_iter().flat_map(TableLike::iter);
    for server in Vec::from_iter(servers.map(|(server, _)| server.to_owned())) {
        remove_from_server(registry, &server, "tls");
    }
}

fn remove_from_server(registry: &mut dyn TableLike, server: &str, key: &str) -> Option<Item> {
    let configs = registry.get_mut("configs")?.as_table_like_mut()?;
    configs.get_mut(server)?.as_table_like_mut()?.remove(key)
}

//! The hosts of a `k0sctl.yaml`. The rest of it configures k0s, which is not what this tool installs.

use super::roster::{Role, Roster};
use super::{Format, Inventory, values};
use crate::config::yaml::{self, Mistake, Node};
use crate::config::{HostAddress, HostSpec, did_you_mean, files, pattern};
use std::path::Path;

const NOT_CARRIED: &str = "only the hosts of a k0sctl file are read; not used";
const HOST_KEYS: [&str; 7] = [
    "role",
    "reset",
    "ssh",
    "openSSH",
    "localhost",
    "hostname",
    "privateAddress",
];

pub fn read(text: &str, folder: &Path) -> Result<Inventory, Mistake> {
    let mut roster = Roster::default();
    for document in yaml::trees(&with_variables(text, &mut roster)?)? {
        let text_of = |key| {
            document
                .get(key)
                .and_then(Node::as_text)
                .unwrap_or_default()
        };
        if !text_of("apiVersion").starts_with("k0sctl.") {
            roster.note(
                NOT_CARRIED,
                &format!("the document on line {}", document.place.line),
            );
            continue;
        }
        if !text_of("kind").eq_ignore_ascii_case("cluster") {
            return Err(document
                .get("kind")
                .unwrap_or(&document)
                .place
                .mistake("write `kind: Cluster`"));
        }
        note_other_keys(&mut roster, &document, "", &["apiVersion", "kind", "spec"]);
        let Some(spec) = document.get("spec") else {
            continue;
        };
        note_other_keys(&mut roster, spec, "spec.", &["hosts"]);
        for host in spec.get("hosts").map(Node::items).unwrap_or_default() {
            add(&mut roster, host, folder)?;
        }
    }
    Ok(roster.finish(Format::K0sctl))
}

/// k0sctl expands `$VAR`, `${VAR}` and `${VAR:-default}` in the text, before it is read as YAML.
fn with_variables(text: &str, roster: &mut Roster) -> Result<String, String> {
    let reference = pattern!(
        r"\$(?:\$|(?<bare>[A-Za-z_]\w*)|\{(?<name>\w+)(?:(?<colon>:?)[-=](?<default>[^}\n]*))?\})"
    );
    let mut expanded = String::new();
    let mut rest_from = 0;
    for parts in reference.captures_iter(text) {
        expanded += &text[rest_from..parts.get_match().start()];
        rest_from = parts.get_match().end();
        let Some(name) = parts
            .name("bare")
            .or(parts.name("name"))
            .map(|name| name.as_str())
        else {
            expanded.push('$');
            continue;
        };
        let empty_is_unset = parts.name("colon").is_some_and(|colon| !colon.is_empty());
        let value = std::env::var(name)
            .ok()
            .filter(|value| !(empty_is_unset && value.is_empty()));
        match value
            .as_deref()
            .or(parts.name("default").map(|default| default.as_str()))
        {
            Some(value) => expanded += value,
            None => roster.note("variables that are not set, and so read as empty", name),
        }
        if expanded.len() as u64 > files::MAX_BYTES {
            return Err("with its variables expanded, it is larger than 4 MB".into());
        }
    }
    Ok(expanded + &text[rest_from..])
}

fn add(roster: &mut Roster, entry: &Node, folder: &Path) -> Result<(), Mistake> {
    let connection = ["ssh", "openSSH", "winRM"]
        .into_iter()
        .find_map(|key| Some((key, entry.get(key)?)));
    let name = connection
        .and_then(|(_, details)| details.get("address")?.as_text())
        .unwrap_or("localhost");
    if entry.field("reset", Node::truth)? == Some(true) {
        roster.note("left out, because they are marked `reset: true`", name);
        return Ok(());
    }
    let is_local = entry
        .field("localhost", |local| local.field("enabled", Node::truth))?
        .flatten()
        == Some(true);
    let mut host = match connection {
        Some(("winRM", _)) => {
            roster.note("left out, because they are reached by winRM", name);
            return Ok(());
        }
        Some((key, details)) => {
            over_ssh(roster, key, details, folder).map_err(|mistake| mistake.about(key))?
        }
        None if is_local => HostSpec::default(),
        None => {
            return Err(entry
                .place
                .mistake("a host needs `ssh`, `openSSH` or `localhost: {enabled: true}`"));
        }
    };
    let lower_case =
        |node: &Node| values::node_name(&Node::of_text(node.place, &node.text()?.to_lowercase()));
    host.node_name = entry.filled_field("hostname", lower_case)?;
    host.node_address = entry.filled_field("privateAddress", values::node_address)?;
    note_other_keys(roster, entry, "a host's ", &HOST_KEYS);
    roster.add(entry.required("role", role)?, host, entry.place)
}

fn role(node: &Node) -> Result<Role, Mistake> {
    const ROLES: [&str; 4] = ["controller", "worker", "controller+worker", "single"];
    node.parse_with(|text| match text {
        "controller" => Ok(Role::Master),
        "worker" => Ok(Role::Worker),
        "controller+worker" | "single" => Ok(Role::Both),
        _ => Err(format!(
            "{text:?} is not one of {}{}",
            ROLES.join(", "),
            did_you_mean(text, ROLES)
        )),
    })
}

fn over_ssh(
    roster: &mut Roster,
    key: &str,
    details: &Node,
    folder: &Path,
) -> Result<HostSpec, Mistake> {
    // `ssh` is k0sctl's own client, with its own defaults; `openSSH` leaves them to ssh.
    let mut host = HostSpec::at(address(details, key == "ssh")?);
    host.identity = details.filled_field("keyPath", |path| values::path(path, folder))?;
    host.jump = details.field("bastion", |bastion| address(bastion, true))?;
    note_other_keys(
        roster,
        details,
        &format!("{key}."),
        &["address", "user", "port", "keyPath", "bastion"],
    );
    if let Some(bastion) = details.get("bastion") {
        note_other_keys(roster, bastion, "bastion.", &["address", "user", "port"]);
    }
    Ok(host)
}

fn address(details: &Node, has_defaults: bool) -> Result<HostAddress, Mistake> {
    let mut address: HostAddress = details.required("address", Node::parse)?;
    address.user = details.filled_field("user", Node::parse)?.or(address.user);
    address.port = details.filled_field("port", values::port)?.or(address.port);
    if has_defaults {
        address.user = address.user.or("root".parse().ok());
        address.port = address.port.or(Some(22));
    }
    Ok(address)
}

fn note_other_keys(roster: &mut Roster, node: &Node, prefix: &str, used: &[&str]) {
    for key in node
        .keys()
        .into_iter()
        .filter(|key| !used.contains(key) && node.get(key).is_some())
    {
        roster.note(NOT_CARRIED, &format!("{prefix}{key}"));
    }
}

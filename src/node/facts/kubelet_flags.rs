//! The flags that a kubelet runs with, and those that the host's own files add after this tool's.

use crate::config::{NodeSettings, pattern};
use crate::node::{Facts, Marker, paths};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::net::Ipv4Addr;

/// The kubelet merges these when they are repeated. Of any other flag, the last one counts.
const MERGED: [&str; 5] = [
    "node-labels",
    "feature-gates",
    "kube-reserved",
    "system-reserved",
    "eviction-hard",
];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Flag {
    /// Without its dashes.
    pub name: String,
    pub value: String,
}

/// Reads both `--name=value` and `--name value`.
pub fn parse<'a>(words: impl Iterator<Item = &'a str>) -> Vec<Flag> {
    let mut flags = Vec::new();
    let mut words = words.peekable();
    while let Some(word) = words.next() {
        let Some(flag) = word.strip_prefix("--") else {
            continue;
        };
        let (name, value) = flag.split_once('=').unwrap_or_else(|| {
            let next = words.next_if(|next| !next.starts_with('-'));
            (flag, next.unwrap_or("true"))
        });
        flags.push(Flag {
            name: name.to_owned(),
            value: value.to_owned(),
        });
    }
    flags
}

/// Whether a later `name` flag with another value takes the place of an earlier one.
pub fn overrides(later: &Flag, name: &str, value: &str) -> bool {
    later.name == name && later.value != value && !MERGED.contains(&name)
}

fn all_running(facts: &Facts) -> Vec<Flag> {
    parse(facts.live.kubelet_command.iter().map(String::as_str))
}

/// The value that the running kubelet has for a flag.
pub fn running(facts: &Facts, name: &str) -> Option<String> {
    let last = all_running(facts)
        .into_iter()
        .rfind(|flag| flag.name == name);
    last.map(|flag| flag.value)
}

/// The flags that the owner gave the kubelet in a unit, where this tool's drop-in takes their place.
/// An adopted host has noted them. On any other host, they are those that the kubelet has from no other source.
pub fn of_owner(facts: &Facts) -> BTreeMap<String, String> {
    if let Some(noted) = facts.marker(Marker::Adopted) {
        return serde_json::from_str(noted).unwrap_or_default();
    }
    let kubeadms = facts.file(paths::KUBEADM_FLAGS).unwrap_or_default();
    let mut elsewhere = parse(kubeadms.split(['"', ' ']).filter(|word| !word.is_empty()));
    elsewhere.extend(hosts_own(facts).into_iter().flat_map(|(_, flags)| flags));
    let is_ours = pattern!("^(config|(bootstrap-)?kubeconfig|hostname-override|node-ip)$");

    let mut flags = BTreeMap::<String, String>::new();
    for flag in all_running(facts) {
        if is_ours.is_match(&flag.name) || elsewhere.contains(&flag) {
            continue;
        }
        match flags.get_mut(&flag.name) {
            Some(earlier) if MERGED.contains(&&*flag.name) => {
                *earlier += &format!(",{}", flag.value)
            }
            _ => drop(flags.insert(flag.name, flag.value)),
        }
    }
    flags
}

/// The flags that were asked for, and that the running kubelet does not have.
pub fn not_in_force(facts: &Facts, asked: &NodeSettings) -> Vec<Flag> {
    let running = all_running(facts);
    let mut missing = Vec::new();
    for (name, value) in &asked.kubelet_args {
        let flag = Flag {
            name: name.to_string(),
            value: value.clone(),
        };
        let is_in_force = running
            .iter()
            .rposition(|own| *own == flag)
            .is_some_and(|at| {
                !running[at..]
                    .iter()
                    .any(|later| overrides(later, name, value))
            });
        if !is_in_force {
            missing.push(flag);
        }
    }
    missing
}

/// The kubelet's drop-ins that this tool does not write or mask.
fn other_drop_ins(facts: &Facts) -> Vec<&str> {
    let mut paths = Vec::from_iter(facts.files());
    paths
        .retain(|path| path.contains("/kubelet.service.d/") && !path.ends_with("/10-kubeadm.conf"));
    paths.sort();
    paths
}

/// The flags in the host's own `KUBELET_EXTRA_ARGS`, with the file that sets it.
pub fn hosts_own(facts: &Facts) -> Option<(&str, Vec<Flag>)> {
    let variable = pattern!(r#"(?m)^\s*(?:Environment="?)?KUBELET_EXTRA_ARGS=(.*)$"#);
    // systemd lets an environment file win over a unit's own variables.
    let paths = other_drop_ins(facts)
        .into_iter()
        .chain(paths::KUBELET_DEFAULTS);
    paths.rev().find_map(|path| {
        let line = variable.captures_iter(facts.file(path)?).last()?;
        let words = line[1].split_whitespace();
        Some((
            path,
            parse(words.map(|word| word.trim_matches(['"', '\'']))),
        ))
    })
}

/// The node address that the host's own flags choose, as Vagrant guides advise.
pub fn hosts_own_address(facts: &Facts) -> Option<Ipv4Addr> {
    let (_, flags) = hosts_own(facts)?;
    flags
        .iter()
        .rfind(|flag| flag.name == "node-ip")?
        .value
        .parse()
        .ok()
}

/// A drop-in that comes after this tool's, and replaces the kubelet's whole command.
pub fn replacing_drop_in(facts: &Facts) -> Option<&str> {
    other_drop_ins(facts).into_iter().find(|path| {
        path.rsplit('/').next() > Some("10-kubeadm.conf")
            && facts
                .in_file(path, pattern!(r"(?m)^\s*ExecStart=(\S+)"))
                .is_some()
    })
}

/// The host's own file that keeps this flag from being in force, however often the kubelet restarts.
pub fn defeated_by<'a>(facts: &'a Facts, flag: &Flag) -> Option<&'a str> {
    if let Some((path, own)) = hosts_own(facts)
        && own
            .iter()
            .any(|own| overrides(own, &flag.name, &flag.value))
    {
        return Some(path);
    }
    replacing_drop_in(facts)
}

//! The values, and the notes, that several formats share.

use crate::config::yaml::{Mistake, Node};
use crate::config::{HostAddress, NodeName, NodeSettings, Taint, files, ranges};
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};

pub const PASSWORDS_ARE_NOT_READ: &str =
    "passwords are not read (ssh needs a key; for sudo, see --sudo-password-file)";
pub const SSH_OPTIONS_ARE_NOT_USED: &str =
    "ssh options that are not used (see --identity and --ssh-option)";
pub const JUMP_KEY_IS_NOT_USED: &str =
    "the key of a jump host is not used (put it in your ssh agent or ssh_config)";
pub const NO_ADDRESS_YET: &str =
    "a machine has no address yet; run `terraform refresh` once it has booted";

/// The hosts that one value names. As on the command line, it may hold several hosts and ranges.
pub fn addresses(node: &Node) -> Result<Vec<HostAddress>, Mistake> {
    node.parse_with(|text| {
        let mut addresses = Vec::new();
        for word in text.split(is_separator).filter(|word| !word.is_empty()) {
            for name in ranges::expand(word)? {
                addresses.push(name.parse()?);
            }
            if addresses.len() > ranges::MAX_HOSTS {
                return Err(ranges::too_many_hosts());
            }
        }
        if addresses.is_empty() {
            Err("the host is empty; name it, or remove it".into())
        } else {
            Ok(addresses)
        }
    })
}

pub fn is_separator(character: char) -> bool {
    character.is_whitespace() || character == ','
}

pub fn port(node: &Node) -> Result<u16, Mistake> {
    node.parse_with(|text| {
        text.parse()
            .ok()
            .filter(|port| *port > 0)
            .ok_or_else(|| format!("{text:?} is not a port from 1 to 65535"))
    })
}

pub fn node_address(node: &Node) -> Result<Ipv4Addr, Mistake> {
    node.parse_with(crate::config::ipv4_address)
}

pub fn node_name(node: &Node) -> Result<NodeName, Mistake> {
    let name: NodeName = node.parse()?;
    if name.fits_label() {
        Ok(name)
    } else {
        Err(node.place.mistake("a node name has at most 63 characters"))
    }
}

/// Another tool's name for a host, as a node's name if it can be one.
pub fn as_node_name(name: &str) -> Option<NodeName> {
    name.to_lowercase()
        .parse()
        .ok()
        .filter(NodeName::fits_label)
}

pub fn path(node: &Node, folder: &Path) -> Result<PathBuf, Mistake> {
    node.parse_with(|text| match text {
        "" => Err("the path is empty; name a file, or remove the key".into()),
        _ => Ok(files::resolve(Path::new(text), folder)),
    })
}

pub fn labels(node: &Node) -> Result<NodeSettings, Mistake> {
    // They all go on one kubectl command line.
    const MAX_LABELS: usize = 1000;
    let entries = node.entries()?;
    if entries.len() > MAX_LABELS {
        return Err(node.place.mistake(format!(
            "a node cannot take more than {MAX_LABELS} labels here"
        )));
    }
    let mut settings = NodeSettings::default();
    for (key, value) in entries {
        // A role's label has no value.
        let value = if value.is_null() {
            &Node::of_text(key.place, "")
        } else {
            value
        };
        settings.labels.insert(key.parse()?, value.parse()?);
    }
    Ok(settings)
}

pub fn taints(node: &Node) -> Result<Vec<Taint>, Mistake> {
    // The limit keeps the search for repeats quick.
    const MAX_TAINTS: usize = 100;
    if node.items().len() > MAX_TAINTS {
        return Err(node
            .place
            .mistake(format!("a node takes at most {MAX_TAINTS} taints here")));
    }
    let mut taints: Vec<Taint> = Vec::new();
    for item in node.items() {
        item.as_text()
            .ok_or_else(|| item.is_not("a taint such as gpu=only:NoSchedule"))?;
        let taint: Taint = item.parse()?;
        if taints.iter().any(|other| taint.replaces(other)) {
            return Err(item.place.mistake(format!(
                "{}:{} is there twice; keep one",
                taint.key, taint.effect
            )));
        }
        taints.push(taint);
    }
    Ok(taints)
}

/// Names for a message, cut short so that a large inventory does not fill the screen.
pub fn listed<T: AsRef<str>>(names: impl IntoIterator<Item = T>) -> String {
    const SHOWN: usize = 12;
    let mut names = names.into_iter();
    let shown: Vec<String> = names
        .by_ref()
        .take(SHOWN)
        .map(|name| name.as_ref().chars().take(80).collect())
        .collect();
    match names.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

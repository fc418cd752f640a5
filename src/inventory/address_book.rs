//! Lines that each give one address and its name, as /etc/hosts does. The name may also come first.

use super::roster::{Role, Roster};
use super::{Format, Inventory, values};
use crate::config::yaml::{Mistake, Node, Place};
use crate::config::{HostSpec, pattern};
use ipnet::Ipv4Net;
use std::collections::{HashMap, HashSet};
use std::net::IpAddr;

pub struct Entry {
    place: Place,
    address: IpAddr,
    names: Vec<String>,
}

/// `None` for a plain list of hosts. A table without a header is a mistake, since its columns could mean anything.
pub fn recognise(text: &str) -> Result<Option<Vec<Entry>>, Mistake> {
    let mut lines = Vec::new();
    for (index, line) in text.lines().enumerate() {
        let line = line.split('#').next().unwrap_or_default().trim();
        if !line.is_empty() && !line.starts_with(';') {
            lines.push((
                Place {
                    line: index + 1,
                    column: 1,
                },
                line,
            ));
        }
    }
    // One line such as `192.0.2.1 w2` may well name two hosts.
    if lines.len() < 2 {
        return Ok(None);
    }
    let entries: Option<Vec<Entry>> = lines
        .iter()
        .map(|(place, line)| entry(*place, line))
        .collect();
    if let Some(entries) = entries
        && !repeats_a_name(&entries)
    {
        return Ok(Some(entries));
    }
    let rows = Vec::from_iter(lines.iter().filter(|(_, line)| is_row(line)));
    if rows.len() >= 2 {
        let cause = "this looks like a table, but it has no header that names its columns";
        let fix = "put titles such as name, address, role and user above its rows, separated as their cells are, or list one host a line";
        return Err(rows[0].0.mistake(cause).suggest(fix));
    }
    Ok(None)
}

fn words(line: &str) -> Vec<&str> {
    let words = line.split(|c| values::is_separator(c) || ";|\"".contains(c));
    words.filter(|word| !word.is_empty()).collect()
}

fn as_address(word: &str) -> Option<IpAddr> {
    // A link-local address may end in its interface.
    word.split('%').next()?.parse().ok()
}

fn is_name(word: &str) -> bool {
    pattern!(r"^[A-Za-z][\w.-]*$").is_match(word)
}

fn entry(place: Place, line: &str) -> Option<Entry> {
    let mut words = words(line);
    // Some lists end a line with the node's pod range, which kubeadm chooses here.
    if words.len() > 2 {
        words.pop_if(|word| word.parse::<Ipv4Net>().is_ok());
    }
    if words.len() == 2 && is_name(words[0]) {
        words.reverse();
    }
    let (address, names) = words.split_first()?;
    let has_more_columns = names.len() > 1 && line.contains([',', ';', '|']);
    if names.is_empty() || has_more_columns || !names.iter().all(|name| is_name(name)) {
        return None;
    }
    Some(Entry {
        place,
        address: as_address(address)?,
        names: names.iter().map(|name| name.to_lowercase()).collect(),
    })
}

/// A word that several machines share is a role or a user, and not a name.
fn repeats_a_name(entries: &[Entry]) -> bool {
    let mut owners = HashMap::new();
    let mut machines = entries
        .iter()
        .filter(|entry| entry.address.is_ipv4() && is_a_machine(entry.address));
    machines.any(|entry| {
        let is_anothers = |name| *owners.entry(name).or_insert(entry.address) != entry.address;
        entry.names.iter().any(is_anothers)
    })
}

/// Whether a line describes one machine in several words: an address and a name, or a host and its role.
fn is_row(line: &str) -> bool {
    let words = words(line);
    let has_address = words.iter().any(|word| as_address(word).is_some());
    let is_role = |word: &&str| pattern!(r"^(?i:master|worker|control-?plane)$").is_match(word);
    (has_address && words.iter().any(|word| is_name(word))) || words.iter().skip(1).any(is_role)
}

/// False for the entries that every /etc/hosts has.
fn is_a_machine(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(v4) => !v4.is_loopback() && !v4.is_unspecified() && !v4.is_broadcast(),
        IpAddr::V6(v6) => (0x2000..0xfe00).contains(&v6.segments()[0]),
    }
}

pub fn read(mut entries: Vec<Entry>) -> Result<Inventory, Mistake> {
    let mut roster = Roster::default();
    roster.names_no_roles = true;
    entries.retain(|entry| is_a_machine(entry.address));
    // A machine may be listed again, with another name or with its IPv6 address.
    entries.sort_by_key(|entry| entry.address.is_ipv6());
    let mut addresses = HashSet::new();
    let mut names = HashSet::new();
    for entry in &entries {
        let short = entry.names.iter().find(|name| !name.contains('.'));
        let name = short.unwrap_or(&entry.names[0]);
        if addresses.insert(entry.address) && names.insert(name) {
            let address = Node::of_text(entry.place, &entry.address.to_string()).parse()?;
            let host = HostSpec {
                node_name: roster.node_name(name),
                ..HostSpec::at(address)
            };
            roster.add(Role::Worker, host, entry.place)?;
        }
    }
    Ok(roster.finish(Format::AddressBook))
}

//! A plain list of workers, written as on the command line.

use super::roster::{Role, Roster};
use super::{Format, Inventory, values};
use crate::config::yaml::{Mistake, Node, Place};
use crate::config::{HostSpec, pattern};
use std::collections::HashSet;
use std::net::IpAddr;

pub fn from_lines(text: &str) -> Result<Inventory, Mistake> {
    let mut lines = Vec::new();
    for (index, line) in text.lines().enumerate() {
        if !line.trim_start().starts_with(';') {
            let place = Place {
                line: index + 1,
                column: 1,
            };
            lines.push(words(place, line.split('#').next().unwrap_or_default()));
        }
    }
    read(&lines)
}

pub fn from_items(list: &Node) -> Result<Inventory, Mistake> {
    let mut lines = Vec::new();
    for item in list.items() {
        values::addresses(item)?;
        lines.push(words(item.place, item.text()?));
    }
    read(&lines)
}

fn words(mut place: Place, line: &str) -> Vec<Node> {
    let mut words = Vec::new();
    for word in line.split(values::is_separator) {
        if !word.is_empty() {
            words.push(Node::of_text(place, unquoted(word)));
        }
        place.column += word.chars().count() + 1;
    }
    words
}

/// `jq` and spreadsheets put quotes around each value.
fn unquoted(word: &str) -> &str {
    word.strip_prefix('"')
        .and_then(|rest| rest.strip_suffix('"'))
        .unwrap_or(word)
}

fn read(lines: &[Vec<Node>]) -> Result<Inventory, Mistake> {
    refuse_columns(lines)?;
    let mut roster = Roster::default();
    for word in lines.iter().flatten() {
        for address in values::addresses(word)? {
            roster.add(Role::Worker, HostSpec::at(address), word.place)?;
        }
    }
    Ok(roster.finish(Format::HostList))
}

/// Words that share a line may be one host with its user or its name. They count as several hosts only if they are alike.
fn refuse_columns(lines: &[Vec<Node>]) -> Result<(), Mistake> {
    let rows = Vec::from_iter(lines.iter().filter(|words| words.len() > 1));
    let likeness = if rows.len() > 1 { stem } else { kind };
    let mut above = HashSet::new();
    for row in rows {
        let words = Vec::from_iter(row.iter().filter_map(Node::as_text));
        let are_alike = words
            .iter()
            .all(|word| likeness(name_in(word)) == likeness(name_in(words[0])));
        let is_repeated = words.iter().any(|word| above.contains(word));
        if is_repeated || !(are_alike || words.iter().all(|word| is_plainly_a_host(word))) {
            let cause = "these words may be a host and its details, and there is no header that names the columns";
            let fix = "list one host a line, as [user@]name[:port], or put titles such as `host user` above the rows";
            return Err(row[0].place.mistake(cause).suggest(fix));
        }
        above.extend(words);
    }
    Ok(())
}

/// An address, or a word with a user, a port or a range.
fn is_plainly_a_host(word: &str) -> bool {
    word.contains(['@', ':']) || word.parse::<IpAddr>().is_ok()
}

/// The word without its user and its port, and with a digit for each range.
fn name_in(word: &str) -> String {
    let word = pattern!(r"\[[^\]]*\]").replace_all(word, "0");
    pattern!(r"^.*@|:[0-9]+$").replace_all(&word, "").into()
}

/// What `w1` and `w2` have in common.
fn stem(name: String) -> String {
    name.replace(|c: char| c.is_ascii_digit(), "")
}

/// A looser likeness, for a list on one line such as `m1 w1 w2`.
fn kind(name: String) -> String {
    let kind = if name.parse::<IpAddr>().is_ok() {
        "an address"
    } else if name.contains('.') {
        "a full name"
    } else if name.ends_with(|c: char| c.is_ascii_digit()) {
        "a numbered name"
    } else {
        "a word"
    };
    kind.into()
}

//! A plain list of workers, written as on the command line.

use super::roster::{Role, Roster};
use super::{Format, Inventory, values};
use crate::config::yaml::{Mistake, Node, Place};
use crate::config::{HostSpec, pattern};

pub fn from_lines(text: &str) -> Result<Inventory, Mistake> {
    let mut roster = Roster::default();
    for (index, line) in text
        .lines()
        .enumerate()
        .filter(|(_, line)| !line.trim_start().starts_with(';'))
    {
        let line = line.split('#').next().unwrap_or_default();
        let mut column = 1;
        for word in line.split(values::is_separator) {
            if !word.is_empty() {
                add(
                    &mut roster,
                    &Node::of_text(
                        Place {
                            line: index + 1,
                            column,
                        },
                        unquoted(word),
                    ),
                )?;
            }
            column += word.chars().count() + 1;
        }
        let name_beside_address =
            pattern!(r"^\s*([0-9]+(\.[0-9]+){3}\s+[A-Za-z]|[A-Za-z]\S*\s+[0-9]+(\.[0-9]+){3}\s*$)");
        if name_beside_address.is_match(line) {
            let reason =
                "unlike in /etc/hosts, a name beside an address counts as a second host, on line";
            roster.note(reason, &(index + 1).to_string());
        }
    }
    Ok(roster.finish(Format::HostList))
}

pub fn from_items(list: &Node) -> Result<Inventory, Mistake> {
    let mut roster = Roster::default();
    list.items()
        .iter()
        .try_for_each(|item| add(&mut roster, item))?;
    Ok(roster.finish(Format::HostList))
}

/// `jq` and spreadsheets put quotes around each value.
fn unquoted(word: &str) -> &str {
    word.strip_prefix('"')
        .and_then(|rest| rest.strip_suffix('"'))
        .unwrap_or(word)
}

fn add(roster: &mut Roster, host: &Node) -> Result<(), Mistake> {
    let mut addresses = values::addresses(host)?.into_iter();
    addresses.try_for_each(|address| roster.add(Role::Worker, HostSpec::at(address), host.place))
}

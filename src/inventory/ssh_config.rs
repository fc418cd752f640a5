//! The hosts of an ssh_config, such as `vagrant ssh-config` prints.
//!
//! `ssh -G` is not asked, because it would run the file's `Match exec` commands.

use super::roster::{Role, Roster};
use super::ssh_arguments::{SshArguments, is_about_route, split_option};
use super::{Format, Inventory, values};
use crate::config::yaml::{Mistake, Node, Place};
use crate::config::{HostAddress, HostSpec, pattern};
use indexmap::IndexMap;
use regex::Regex;
use std::path::Path;

/// A `Host` line and the options below it.
struct Block<'a> {
    place: Place,
    patterns: Vec<&'a str>,
    options: Vec<(&'a str, Node)>,
}

impl Block<'_> {
    fn applies_to(&self, alias: &str) -> bool {
        let fits = |pattern: &str| {
            if !pattern.contains(['*', '?']) {
                return pattern == alias;
            }
            let pattern = regex::escape(pattern)
                .replace(r"\*", ".*")
                .replace(r"\?", ".");
            Regex::new(&format!("^{pattern}$")).is_ok_and(|pattern| pattern.is_match(alias))
        };
        let mut excluded = self
            .patterns
            .iter()
            .filter_map(|pattern| pattern.strip_prefix('!'));
        self.patterns.iter().any(|pattern| fits(pattern)) && !excluded.any(fits)
    }
}

pub fn is_one(text: &str) -> bool {
    let option =
        pattern!(r"(?im)^\s*(HostName|User|Port|IdentityFile|ProxyJump|ProxyCommand)[ \t=]+\S");
    pattern!(r"(?im)^\s*Host[ \t=]+\S").is_match(text) && option.is_match(text)
}

pub fn read(text: &str, folder: &Path) -> Result<Inventory, Mistake> {
    let mut roster = Roster::default();
    roster.names_no_roles = true;
    let blocks = blocks(text, &mut roster);
    let mut hosts: IndexMap<&str, (HostSpec, Place)> = IndexMap::new();
    for block in &blocks {
        let aliases = block
            .patterns
            .iter()
            .filter(|pattern| !pattern.contains(['*', '?', '!']));
        for alias in aliases {
            roster.effort.spend(blocks.len().div_ceil(25))?;
            let host = host(
                Node::of_text(block.place, alias),
                &blocks,
                folder,
                &mut roster,
            )?;
            hosts.entry(alias).or_insert((host, block.place));
        }
    }

    let jumps = Vec::from_iter(hosts.values().filter_map(|(host, _)| host.jump.clone()));
    for (alias, (host, place)) in &hosts {
        if jumps.iter().any(|jump| jump.name == *alias) {
            if host.jump.is_some() {
                let route = format!("the jump host's own jump host, for {alias}");
                roster.lost_routes.insert(route);
            }
            if host.identity.is_some() {
                roster.note(values::JUMP_KEY_IS_NOT_USED, alias);
            }
            continue;
        }
        let mut host = host.clone();
        // ssh will not be given this file, so an alias that it defines would mean nothing.
        if let Some(jump) = &mut host.jump
            && let Some((
                HostSpec {
                    address: Some(defined),
                    ..
                },
                _,
            )) = hosts.get(jump.name.as_str())
        {
            jump.name = defined.name.clone();
            jump.user = jump.user.take().or(defined.user.clone());
            jump.port = jump.port.or(defined.port);
        }
        // A machine may have several aliases.
        if !roster.has(&host) {
            roster.add(Role::Worker, host, *place)?;
        }
    }
    Ok(roster.finish(Format::SshConfig))
}

/// Options above the first `Host` line apply to all hosts.
fn blocks<'a>(text: &'a str, roster: &mut Roster) -> Vec<Block<'a>> {
    let block = |place, patterns| Block {
        place,
        patterns,
        options: Vec::new(),
    };
    let mut blocks = vec![block(Place { line: 1, column: 1 }, vec!["*"])];
    for (index, line) in text.lines().enumerate() {
        let place = Place {
            line: index + 1,
            column: 1,
        };
        let line = pattern!(r"(^|\s)#").split(line).next().unwrap_or_default();
        let (name, value) = split_option(line);
        match name.to_lowercase().as_str() {
            "" => {}
            "host" => blocks.push(block(place, value.split_whitespace().collect())),
            "match" => {
                roster.note("Match blocks are not read", &format!("line {}", place.line));
                blocks.push(block(place, Vec::new()));
            }
            _ => {
                let current = blocks.last_mut().expect("there is a first block");
                let is_unread = current.patterns.is_empty() || name.eq_ignore_ascii_case("include");
                if is_unread && is_about_route(name) {
                    roster
                        .lost_routes
                        .insert(format!("{name} on line {}", place.line));
                    continue;
                }
                current
                    .options
                    .push((name, Node::of_text(place, value.trim_matches('"'))));
            }
        }
    }
    blocks
}

/// As in ssh, the first value of each option counts.
fn host(
    alias: Node,
    blocks: &[Block],
    folder: &Path,
    roster: &mut Roster,
) -> Result<HostSpec, Mistake> {
    let alias_text = alias.text()?;
    let mut options = IndexMap::new();
    for block in blocks.iter().filter(|block| block.applies_to(alias_text)) {
        roster.effort.spend(block.options.len())?;
        for (name, value) in &block.options {
            options.entry(name.to_lowercase()).or_insert((*name, value));
        }
    }
    let mut take = |name: &str| options.shift_remove(name).map(|(_, value)| value);
    let mut address: HostAddress = match take("hostname") {
        Some(name) => name.parse_with(|name| name.replace("%h", alias_text).parse())?,
        None => alias.parse()?,
    };
    address.user = take("user").map(Node::parse).transpose()?;
    address.port = take("port").map(values::port).transpose()?;
    let mut host = HostSpec::at(address.clone());
    host.identity = take("identityfile")
        .map(|key| values::path(key, folder))
        .transpose()?;
    if address.name != alias_text {
        host.node_name = roster.node_name(alias_text);
    }

    let mut others = SshArguments::default();
    for (name, value) in options.values() {
        others.add_option(name, value.text()?);
    }
    host.jump = others.jump;
    roster.lost_routes.extend(others.lost_routes);
    for name in others.lost {
        roster.note(values::SSH_OPTIONS_ARE_NOT_USED, &name);
    }
    Ok(host)
}

//! Ansible's INI syntax, which no INI library reads: a host's line is split as by a shell.
//!
//! Messages never quote a line, which may hold a password.

use super::graph::{ALL, Graph, UNGROUPED, Variables};
use crate::config::yaml::{Mistake, Node, Place};
use crate::config::{did_you_mean, pattern};
use indexmap::IndexSet;

#[derive(Clone, Copy, PartialEq)]
enum Section {
    Hosts,
    Children,
    Vars,
}

pub fn read(text: &str) -> Result<Graph, Mistake> {
    let mut graph = Graph::new();
    let mut group = UNGROUPED;
    let mut section = Section::Hosts;
    let mut defined = IndexSet::from([ALL, UNGROUPED]);
    let mut mentioned = Vec::new();
    for (index, whole) in text.lines().enumerate() {
        let line = whole.trim();
        let place = Place {
            line: index + 1,
            column: whole.chars().take_while(|c| c.is_whitespace()).count() + 1,
        };
        if line.is_empty() || line.starts_with(['#', ';']) {
            continue;
        }
        if let Some(heading) = heading(line).map_err(|cause| place.mistake(cause))? {
            (group, section) = heading;
            graph.group(group);
            if section == Section::Vars {
                mentioned.push((group, place));
            } else {
                defined.insert(group);
            }
            continue;
        }
        match section {
            Section::Hosts => add_hosts(&mut graph, group, line, place)?,
            Section::Children => {
                let child = line.split('#').next().unwrap_or_default().trim();
                if !pattern!(r"^[^\s:=\]]+$").is_match(child) {
                    return Err(
                        place.mistake(format!("[{group}:children] takes one group's name a line"))
                    );
                }
                graph.add_child(group, child);
                mentioned.push((child, place));
            }
            Section::Vars => {
                let lacks_value =
                    || place.mistake(format!("[{group}:vars] takes one name=value a line"));
                let (name, value) = line.split_once('=').ok_or_else(lacks_value)?;
                graph
                    .group(group)
                    .variables
                    .insert(name.trim().into(), Node::of_text(place, literal(value)));
            }
        }
    }
    match mentioned
        .into_iter()
        .find(|(name, _)| !defined.contains(name))
    {
        Some((name, place)) => Err(place.mistake(format!(
            "there is no section [{name}]{}",
            did_you_mean(name, defined)
        ))),
        None => Ok(graph),
    }
}

fn heading(line: &str) -> Result<Option<(&str, Section)>, String> {
    // A host may start with a bracket too: `[fd00::1]:22`, `[a:c].example`.
    let Some(parts) = pattern!(r"^\[([^\]]*)(\]?)\s*(?:[#;].*)?$").captures(line) else {
        return Ok(None);
    };
    let (_, [inside, bracket]) = parts.extract();
    let (name, kind) = inside.split_once(':').unwrap_or((inside, "hosts"));
    if bracket.is_empty() || name.is_empty() || inside.contains(char::is_whitespace) {
        return Err(
            "write a section as [name], [name:children] or [name:vars], without spaces".into(),
        );
    }
    match kind {
        "hosts" => Ok(Some((name, Section::Hosts))),
        "children" => Ok(Some((name, Section::Children))),
        "vars" => Ok(Some((name, Section::Vars))),
        _ => Err(format!(
            "a section ends in :children or :vars{}",
            did_you_mean(kind, ["children", "vars"])
        )),
    }
}

fn add_hosts(graph: &mut Graph, group: &str, line: &str, place: Place) -> Result<(), Mistake> {
    // Text pasted from a web page has no-break spaces, which a shell would not split at.
    let words = shlex::split(&line.replace('\u{a0}', " "));
    let words = words.ok_or_else(|| place.mistake("a quote is never closed; close it"))?;
    let mut words = words.iter().take_while(|word| !word.starts_with(';'));
    let hosts = words
        .next()
        .and_then(|word| word.split('#').next())
        .filter(|word| !word.contains('='));
    let hosts = hosts.ok_or_else(|| {
        place.mistake("the line must start with a host; a group's variables go under [GROUP:vars]")
    })?;
    let mut variables = Variables::new();
    for word in words {
        let assignment = word.split_once('=').filter(|(name, _)| !name.is_empty());
        let not_one =
            || place.mistake("only name=value may follow a host, with no spaces around the `=`");
        let (name, value) = assignment.ok_or_else(not_one)?;
        variables.insert(name.into(), Node::of_text(place, literal(value)));
    }
    graph.add_hosts(group, &Node::of_text(place, hosts), &variables)
}

/// Ansible reads a value as Python if it can, which drops quotes, and a comment after them or a number.
/// It keeps a comment after a bare word, but no user, address or path is meant to have one.
fn literal(value: &str) -> &str {
    let value = value.trim();
    let python =
        pattern!(r#"^(?:"([^"]*)"|'([^']*)'|([0-9]+|[^\s"']+\s))\s*(?:#.*)?$"#).captures(value);
    python.map_or(value, |parts| parts.extract::<1>().1[0].trim_end())
}

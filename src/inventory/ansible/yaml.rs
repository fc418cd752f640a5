//! Ansible's YAML inventory, and the JSON of `ansible-inventory --list`, which has lists where it has maps.

use super::graph::{Graph, Variables};
use crate::config::yaml::{Content, Mistake, Node};

/// Aliases can nest groups deeper than the parser would, and deeper than the stack allows.
const MAX_DEPTH: usize = 100;

pub fn read(root: &Node) -> Result<Graph, Mistake> {
    let mut graph = Graph::new();
    for (name, group) in root.entries()? {
        if name.text()? != "_meta" {
            add_group(&mut graph, name.text()?, group, 0)?;
        }
    }
    if let Some(hosts) = root.get("_meta").and_then(|meta| meta.get("hostvars")) {
        for (name, own) in hosts.entries()? {
            if let Some(host) = graph.hosts.get_mut(name.text()?) {
                host.variables.extend(variables(own)?);
            }
        }
    }
    Ok(graph)
}

fn add_group(graph: &mut Graph, name: &str, group: &Node, depth: usize) -> Result<(), Mistake> {
    if depth > MAX_DEPTH {
        return Err(group
            .place
            .mistake(format!("groups are nested more than {MAX_DEPTH} deep")));
    }
    graph.group(name);
    // Inventory scripts may give a group as just its hosts.
    if group.is_list() {
        return group
            .items()
            .iter()
            .try_for_each(|host| graph.add_hosts(name, host, &Variables::new()));
    }
    group
        .allow_keys(&["hosts", "children", "vars"])
        .map_err(|mistake| mistake.about(name))?;
    for (key, section) in group.entries()? {
        if key.text()? == "vars" {
            graph.group(name).variables.extend(variables(section)?);
            continue;
        }
        for (member, details) in members(section)? {
            if key.text()? == "hosts" {
                graph.add_hosts(name, &member, &variables(&details)?)?;
            } else {
                graph.add_child(name, member.text()?);
                add_group(graph, member.text()?, &details, depth + 1)?;
            }
        }
    }
    Ok(())
}

/// The names in a `hosts` or `children` section, each with its details. A list gives no details.
fn members(section: &Node) -> Result<Vec<(Node, Node)>, Mistake> {
    if section.is_map() {
        return Ok(section
            .entries()?
            .into_iter()
            .map(|(name, details)| (name, details.clone()))
            .collect());
    }
    let bare = |name: &Node| {
        (
            name.clone(),
            Node {
                place: name.place,
                content: Content::Null,
            },
        )
    };
    Ok(section.items().iter().map(bare).collect())
}

fn variables(node: &Node) -> Result<Variables, Mistake> {
    // JSON has no tags, so Ansible wraps what YAML would tag.
    let unwrapped = |value: &Node| match value.get("__ansible_vault") {
        Some(_) => Node {
            place: value.place,
            content: Content::Tagged,
        },
        None => value.get("__ansible_unsafe").unwrap_or(value).clone(),
    };
    node.entries()?
        .into_iter()
        .map(|(name, value)| Ok((name.text()?.into(), unwrapped(value))))
        .collect()
}

//! Hosts, groups and variables, combined by Ansible's rules.

use crate::config::ranges;
use crate::config::yaml::{Mistake, Node, Place};
use crate::inventory::roster::Effort;
use crate::inventory::values::listed;
use indexmap::{IndexMap, IndexSet};
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

pub const ALL: &str = "all";
pub const UNGROUPED: &str = "ungrouped";

/// For one range. The limit of a cluster applies later, to the hosts that have a role.
const MAX_NAMES: usize = 10 * ranges::MAX_HOSTS;

pub type Variables = IndexMap<Rc<str>, Node>;

pub struct Host {
    pub place: Place,
    pub variables: Variables,
}

#[derive(Default)]
pub struct Group {
    hosts: BTreeSet<usize>,
    children: BTreeSet<usize>,
    pub variables: Variables,
}

pub struct Graph {
    pub hosts: IndexMap<String, Host>,
    groups: IndexMap<String, Group>,
    pub notes: IndexSet<(&'static str, String)>,
    effort: Effort,
}

impl Graph {
    pub fn new() -> Graph {
        let groups = [ALL, UNGROUPED]
            .map(|name| (name.to_owned(), Group::default()))
            .into();
        Graph {
            hosts: IndexMap::new(),
            groups,
            notes: IndexSet::new(),
            effort: Effort::default(),
        }
    }

    pub fn group_names(&self) -> impl Iterator<Item = &str> {
        self.groups.keys().map(String::as_str)
    }

    /// Makes the group if it is new.
    pub fn group(&mut self, name: &str) -> &mut Group {
        self.groups.entry(name.to_owned()).or_default()
    }

    pub fn add_child(&mut self, parent: &str, child: &str) {
        let entry = self.groups.entry(child.to_owned());
        let index = entry.index();
        entry.or_default();
        self.group(parent).children.insert(index);
    }

    /// `hosts` is a name, perhaps with ranges and a port.
    pub fn add_hosts(
        &mut self,
        group: &str,
        hosts: &Node,
        variables: &Variables,
    ) -> Result<(), Mistake> {
        let place = hosts.place;
        for name in hosts.parse_with(|text| ranges::expand_up_to(text, MAX_NAMES))? {
            self.effort
                .spend(Effort::HOST + variables.len())
                .map_err(|cause| place.mistake(cause))?;
            let (name, port) = split_port(&name);
            let port = port.map(|port| ("ansible_port".into(), Node::of_text(place, port)));
            let entry = self.hosts.entry(name.to_owned());
            let index = entry.index();
            let host = entry.or_insert_with(|| Host {
                place,
                variables: port.iter().cloned().collect(),
            });
            if port.is_some_and(|(key, port)| {
                host.variables.get(&key).and_then(Node::as_text) != port.as_text()
            }) {
                let reason = "as in Ansible, only a host's first line may give its :PORT; a later one is ignored";
                self.notes.insert((reason, name.to_owned()));
            }
            host.variables.extend(variables.clone());
            self.group(group).hosts.insert(index);
        }
        Ok(())
    }

    /// The hosts of a group and of all groups below it, by their order in the file.
    pub fn members(&mut self, name: &str) -> Result<BTreeSet<usize>, Mistake> {
        if name == ALL {
            return Ok((0..self.hosts.len()).collect());
        }
        if name == UNGROUPED {
            let named = self.groups.values().skip(2);
            let grouped: BTreeSet<usize> = named.flat_map(|group| &group.hosts).copied().collect();
            return Ok((0..self.hosts.len())
                .filter(|host| !grouped.contains(host))
                .collect());
        }
        let mut hosts = BTreeSet::new();
        let mut seen = BTreeSet::new();
        let mut waiting = Vec::from_iter(self.groups.get_index_of(name));
        while let Some(index) = waiting.pop() {
            let group = &self.groups[index];
            self.effort
                .spend(1 + group.hosts.len() + group.children.len())?;
            hosts.extend(&group.hosts);
            waiting.extend(group.children.iter().filter(|child| seen.insert(**child)));
        }
        Ok(hosts)
    }

    /// The variables of each of these hosts, with those of its groups.
    /// A host's own value wins, then that of the deepest group, the highest priority and the last name.
    pub fn variables_of(
        &mut self,
        hosts: &BTreeSet<usize>,
    ) -> Result<BTreeMap<usize, Variables>, Mistake> {
        let depths = self.depths()?;
        let mut order = Vec::new();
        for ((name, group), depth) in self.groups.iter_mut().zip(depths) {
            let priority = group.variables.shift_remove("ansible_group_priority");
            let priority = priority
                .and_then(|node| node.as_text()?.parse::<i64>().ok())
                .unwrap_or(1);
            if !group.variables.is_empty() {
                order.push((depth, priority, name.clone()));
            }
        }
        order.sort();
        let mut combined: BTreeMap<usize, Variables> = BTreeMap::new();
        for (_, _, name) in order {
            let members = &self.members(&name)? & hosts;
            let variables = &self.groups[&name].variables;
            self.effort.spend(members.len() * variables.len())?;
            for host in members {
                combined.entry(host).or_default().extend(variables.clone());
            }
        }
        for host in hosts {
            combined
                .entry(*host)
                .or_default()
                .extend(self.hosts[*host].variables.clone());
        }
        Ok(combined)
    }

    /// Each group's longest distance from `all`. A group is visited after its parents, so a loop is left over.
    fn depths(&self) -> Result<Vec<usize>, String> {
        let mut unvisited_parents = vec![0; self.groups.len()];
        for child in self.groups.values().flat_map(|group| &group.children) {
            unvisited_parents[*child] += 1;
        }
        let mut depths: Vec<usize> = self
            .group_names()
            .map(|name| usize::from(name != ALL))
            .collect();
        let mut ready: Vec<usize> = (0..depths.len())
            .filter(|group| unvisited_parents[*group] == 0)
            .collect();
        while let Some(parent) = ready.pop() {
            for &child in &self.groups[parent].children {
                depths[child] = depths[child].max(depths[parent] + 1);
                unvisited_parents[child] -= 1;
                if unvisited_parents[child] == 0 {
                    ready.push(child);
                }
            }
        }
        let left_over: Vec<&str> = self
            .group_names()
            .zip(unvisited_parents)
            .filter(|(_, parents)| *parents > 0)
            .map(|(name, _)| name)
            .collect();
        if !left_over.is_empty() {
            return Err(format!(
                "a group is its own descendant; look for the loop in the children of: {}",
                listed(left_over)
            ));
        }
        Ok(depths)
    }
}

/// Splits `name:port`. An IPv6 address has a port only after brackets.
fn split_port(text: &str) -> (&str, Option<&str>) {
    let Some((name, port)) = text.rsplit_once(':') else {
        return (text, None);
    };
    match name
        .strip_prefix('[')
        .and_then(|rest| rest.strip_suffix(']'))
    {
        Some(address) => (address, Some(port)),
        None if name.contains(':') => (text, None),
        None => (name, Some(port)),
    }
}

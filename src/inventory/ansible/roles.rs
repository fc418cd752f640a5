//! Which of an inventory's hosts are masters, which are workers, and which is the jump host.

use super::graph::{ALL, Graph, UNGROUPED};
use crate::config::did_you_mean;
use crate::config::yaml::Mistake;
use crate::inventory::Groups;
use crate::inventory::roster::Role;
use crate::inventory::values::listed;
use std::collections::BTreeSet;

/// Kubespray's name for the jump host, and for its group.
const BASTION: &str = "bastion";

/// Hosts are given by their order in the file.
pub struct Roles {
    masters: BTreeSet<usize>,
    workers: BTreeSet<usize>,
    pub bastion: Option<usize>,
    /// The file has no groups, so all its hosts count as workers.
    pub are_assumed: bool,
}

impl Roles {
    pub fn read(graph: &mut Graph, chosen: &Groups) -> Result<Roles, Mistake> {
        let master_groups = groups_of(graph, Role::Master, chosen)?;
        let mut worker_groups = groups_of(graph, Role::Worker, chosen)?;
        let are_assumed = master_groups.is_empty() && worker_groups.is_empty();
        if are_assumed {
            // Other groups may be anything, such as databases, so they are not guessed at.
            let others = Vec::from_iter(
                graph
                    .group_names()
                    .filter(|name| ![ALL, UNGROUPED].contains(name)),
            );
            if !others.is_empty() {
                let fix = "choose with --master-group and --worker-group from";
                return Err(format!(
                    "no group has a usual name, such as masters or workers; {fix}: {}",
                    listed(others)
                )
                .into());
            }
            worker_groups.push(ALL.to_owned());
        }
        let mut roles = Roles {
            masters: members(graph, &master_groups)?,
            workers: members(graph, &worker_groups)?,
            bastion: None,
            are_assumed,
        };
        let mut bastions = graph
            .members(BASTION)?
            .into_iter()
            .chain(graph.hosts.get_index_of(BASTION));
        roles.bastion = bastions.find(|host| roles.of(*host).is_none());
        Ok(roles)
    }

    pub fn of(&self, host: usize) -> Option<Role> {
        match (self.masters.contains(&host), self.workers.contains(&host)) {
            (true, true) => Some(Role::Both),
            (true, false) => Some(Role::Master),
            (false, true) => Some(Role::Worker),
            (false, false) => None,
        }
    }

    /// The hosts that have any part in the cluster.
    pub fn hosts(&self) -> BTreeSet<usize> {
        self.masters
            .union(&self.workers)
            .chain(&self.bastion)
            .copied()
            .collect()
    }
}

fn members(graph: &mut Graph, groups: &[String]) -> Result<BTreeSet<usize>, Mistake> {
    let mut hosts = BTreeSet::new();
    for name in groups {
        hosts.extend(graph.members(name)?);
    }
    Ok(hosts)
}

/// The groups that were chosen for this role, or else those with the most usual of its names.
fn groups_of(graph: &Graph, role: Role, chosen: &Groups) -> Result<Vec<String>, String> {
    for name in chosen.of(role) {
        if graph.group_names().all(|group| group != name) {
            let guess = did_you_mean(name, graph.group_names());
            let known = listed(graph.group_names());
            return Err(format!(
                "{}: there is no group `{name}` among {known}{guess}",
                role.flag()
            ));
        }
    }
    if !chosen.of(role).is_empty() {
        return Ok(chosen.of(role).to_vec());
    }

    let is_one_of = |name: &str, names: [&str; 2]| names.contains(&name.to_lowercase().as_str());
    // Beside `workers`, a group called just `nodes` tends to hold every machine, masters too.
    let is_vague = |name: &str| is_one_of(name, ["node", "nodes"]);
    let is_server = |name: &str| is_one_of(name, ["server", "servers"]);
    let is_agent = |name: &str| is_one_of(name, ["agent", "agents"]);
    let has_usual_name = |name: &str| Role::usually_named(name) == Some(role);
    // Beside a group that is usual or chosen, another installer's groups may well be another cluster.
    let may_guess = chosen.is_empty()
        && graph
            .group_names()
            .all(|name| Role::usually_named(name).is_none());
    // On its own, `servers` could be any machines.
    let is_k3s =
        may_guess && graph.group_names().any(is_server) && graph.group_names().any(is_agent);
    let tests: [&dyn Fn(&str) -> bool; 4] = [
        &|name| has_usual_name(name) && !is_vague(name),
        &has_usual_name,
        &|name| may_guess && Role::named_by_an_installer(name) == Some(role),
        &|name| {
            is_k3s
                && (role == Role::Master && is_server(name)
                    || role == Role::Worker && is_agent(name))
        },
    ];
    for fits in tests {
        let groups = graph
            .group_names()
            .filter(|name| fits(name) && !chosen.has(name));
        let groups = Vec::from_iter(groups.map(String::from));
        if !groups.is_empty() {
            return Ok(groups);
        }
    }
    Ok(Vec::new())
}

//! Ansible's inventories. Each syntax fills the same graph, from which the two roles are then taken.

mod config;
mod graph;
mod host;
mod ini;
mod roles;
mod variable_files;
mod yaml;

use super::roster::Roster;
use super::{Format, Groups, Inventory, values};
use crate::config::yaml::{Mistake, Node};
use graph::Graph;
use roles::Roles;
use std::path::Path;

pub const LET_ANSIBLE_READ: &str =
    "use `ansible-inventory -i FILE --list | k8s-cluster COMMAND -f -`";

pub fn from_ini(text: &str, path: &Path, groups: &Groups) -> Result<Inventory, Mistake> {
    read(ini::read(text)?, Format::AnsibleIni, path, groups)
}

pub fn from_yaml(root: &Node, path: &Path, groups: &Groups) -> Result<Inventory, Mistake> {
    read(yaml::read(root)?, Format::AnsibleYaml, path, groups)
}

fn read(
    mut graph: Graph,
    format: Format,
    path: &Path,
    groups: &Groups,
) -> Result<Inventory, Mistake> {
    let folder = path.parent().unwrap_or(Path::new("."));
    let roles = Roles::read(&mut graph, groups)?;
    let variables = graph.variables_of(&roles.hosts())?;
    let mut roster = Roster::default();
    roster.names_no_roles = roles.are_assumed;
    for (reason, name) in &graph.notes {
        roster.note(reason, name);
    }

    let mut jump = None;
    for (index, (name, host)) in graph.hosts.iter().enumerate() {
        let Some(variables) = variables.get(&index) else {
            roster.note(
                "left out, because they are in no master or worker group (see --worker-group)",
                name,
            );
            continue;
        };
        let reader = host::Reader {
            name: Node::of_text(host.place, name),
            variables,
            roster: &mut roster,
        };
        match (reader.read(folder), roles.of(index)) {
            (Ok(Some(spec)), Some(role)) => roster.add(role, spec, host.place)?,
            (Err(mistake), Some(_)) => return Err(mistake),
            (Ok(Some(bastion)), None) => {
                if bastion.identity.is_some() {
                    roster.note(values::JUMP_KEY_IS_NOT_USED, name);
                }
                jump = bastion.address;
            }
            (Err(_), None) => {
                let route = format!("the address of the jump host {name}");
                roster.lost_routes.insert(route);
            }
            (Ok(None), _) => {}
        }
    }
    // What comes on stdin has most likely been through Ansible, which read those files.
    if path != Path::new("-") {
        variable_files::look_through(&graph, path, &mut roster)?;
    }
    let mut inventory = roster.finish(format);
    inventory.default_jump = jump;
    config::apply(&mut inventory, folder);
    Ok(inventory)
}

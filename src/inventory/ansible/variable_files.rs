//! `group_vars` and `host_vars`, which are not read. One that says which machine a host is, is a mistake.
//! One that sets anything else which matters gets a note.

use super::config::project_folders;
use super::graph::Graph;
use super::host;
use crate::config::yaml::{self, Content, Node, Place};
use crate::config::{files, pattern};
use crate::inventory::roster::Roster;
use std::path::{Path, PathBuf};

pub fn look_through(graph: &Graph, inventory: &Path, roster: &mut Roster) -> Result<(), String> {
    let folder = inventory.parent().unwrap_or(Path::new("."));
    for project in project_folders(folder) {
        let mut found = files_for(&project.join("group_vars"), |name| {
            graph.group_names().any(|group| group == name)
        });
        found.extend(files_for(&project.join("host_vars"), |name| {
            graph.hosts.contains_key(name)
        }));
        let quoted = |path: &Path| {
            shlex::try_quote(&path.to_string_lossy())
                .unwrap_or_default()
                .into_owned()
        };
        let reason = format!(
            "these files are not read; to use them, run `ansible-inventory -i {} --playbook-dir {} --list | k8s-cluster COMMAND -f -`",
            quoted(inventory),
            quoted(&project)
        );
        for file in found {
            let name = file.strip_prefix(&project).unwrap_or(&file).display();
            let Some(variables) = variables_in(&file) else {
                let route = format!("{name}, which only Ansible can read");
                roster.lost_routes.insert(route);
                roster.note(&reason, &name.to_string());
                continue;
            };
            let mut understood = variables.keys();
            understood.retain(|variable| host::is_understood(variable));
            let shown = format!("{name} ({})", understood.join(", "));
            for variable in &understood {
                let Some(value) = variables.get(variable) else {
                    continue;
                };
                if host::chooses_the_machine(variable, value) {
                    return Err(format!("{name} sets {variable}, but {reason}"));
                }
                if host::chooses_a_route(variable, value) {
                    roster.lost_routes.insert(format!("{variable} in {name}"));
                }
                roster.note(&reason, &shown);
            }
        }
    }
    Ok(())
}

/// A group or a host has either one file, perhaps with an extension, or a folder of files.
fn files_for(folder: &Path, is_in_inventory: impl Fn(&str) -> bool) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in entries_of(folder) {
        let name = entry.file_name().unwrap_or_default().to_string_lossy();
        if is_in_inventory(&pattern!(r"\.(ya?ml|json)$").replace(&name, "")) {
            files.extend(entries_of(&entry));
            files.push(entry);
        }
    }
    // Like Ansible, this passes over hidden files, editors' copies and a README.md.
    let is_read = pattern!(r"/[^./]*[^./~]$|/[^./][^/]*\.(ya?ml|json)$");
    files.retain(|file| {
        file.is_file()
            && (file.parent() == Some(folder) || is_read.is_match(&file.to_string_lossy()))
    });
    files
}

fn entries_of(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths = Vec::from_iter(entries.map(|entry| entry.path()));
    paths.sort();
    paths
}

/// `None` for a file that is encrypted, or that cannot be read for another reason.
fn variables_in(file: &Path) -> Option<Node> {
    let root = yaml::trees(&files::read_text(file).ok()?).ok()?.pop();
    let nothing = Node {
        place: Place { line: 1, column: 1 },
        content: Content::Null,
    };
    Some(root.unwrap_or(nothing)).filter(|root| root.is_map() || root.is_null())
}

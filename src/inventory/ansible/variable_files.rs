//! `group_vars` and `host_vars`, which are not read. Each file that sets something which matters gets a note.

use super::config::project_folders;
use super::graph::Graph;
use super::host;
use crate::config::{files, pattern};
use crate::inventory::roster::Roster;
use std::path::{Path, PathBuf};

pub fn note_those_that_matter(graph: &Graph, inventory: &Path, roster: &mut Roster) {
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
            let variables = variables_in(&files::read_text(&file).unwrap_or_default());
            if !variables.is_empty() {
                let name = file.strip_prefix(&project).unwrap_or(&file).display();
                roster.note(&reason, &format!("{name} ({})", variables.join(", ")));
            }
        }
    }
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
    files.retain(|file| file.is_file());
    files
}

fn entries_of(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths = Vec::from_iter(entries.map(|entry| entry.path()));
    paths.sort();
    paths
}

fn variables_in(text: &str) -> Vec<String> {
    if text.starts_with("$ANSIBLE_VAULT") {
        return vec!["encrypted".into()];
    }
    let keys = pattern!(r#"(?m)(?:^|")(\w+)"?\s*:"#).captures_iter(text);
    let names = keys.map(|parts| parts[1].to_owned());
    names.filter(|name| host::is_understood(name)).collect()
}

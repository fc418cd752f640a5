//! Files that name hosts: the cluster file, and the inventories that people already have.

mod address_book;
mod ansible;
pub mod cluster_file;
mod host_list;
mod k0sctl;
mod kubeone;
mod output_names;
mod recognise;
mod rke;
mod roster;
mod ssh_arguments;
mod ssh_config;
mod table;
mod terraform;
mod values;

pub use crate::config::file_contents::{Format, Groups, Inventory, SshDefaults};
pub use roster::Role;

use crate::config::yaml::Mistake;
use crate::config::{files, pattern};
use recognise::Source;
use std::path::Path;

/// Recognises the format by the content. `-` is stdin. Relative paths start at the file's folder.
pub fn read(path: &Path, groups: &Groups) -> Result<Inventory, String> {
    from_text(&files::read_text(path)?, path, groups)
}

/// Reads `text` as if it were the file at `path`.
pub fn from_text(text: &str, path: &Path, groups: &Groups) -> Result<Inventory, String> {
    let is_stdin = path == Path::new("-");
    let name = if is_stdin {
        "stdin".into()
    } else {
        path.to_string_lossy()
    };
    let mut file = parse(text, path, groups).map_err(|mistake| mistake.in_file(&name))?;

    let has_groups = matches!(
        file.format,
        Format::AnsibleIni | Format::AnsibleYaml | Format::Terraform
    );
    if !groups.is_empty() && !has_groups {
        file.notes.push(format!(
            "--master-group and --worker-group do not apply to {}",
            file.format.name()
        ));
    }
    // An empty list is most often the output of a command that failed.
    if file.format != Format::ClusterFile && file.masters.is_empty() && file.workers.is_empty() {
        let reasons: String = file.notes.iter().map(|note| format!("; {note}")).collect();
        return Err(format!(
            "{name}: read as {}, it names no hosts{reasons}",
            file.format.name()
        ));
    }
    Ok(file)
}

/// Whether `text` is plainly a file of hosts, even if it has mistakes.
pub fn is_recognised(text: &str) -> bool {
    // A public key's comment may hold any words.
    if pattern!(r"^(ssh|ecdsa|sk)-\S+ AAAA").is_match(text) {
        return false;
    }
    match recognise::source(text) {
        Ok(Source::HostLines) => {
            let is_address = |word: &str| word.parse::<std::net::IpAddr>().is_ok();
            let is_a_list = text.lines().count() > 1 || text.split_whitespace().any(is_address);
            is_a_list && host_list::from_lines(text).is_ok()
        }
        // A key's base64 may end in `=`, which is all that an inventory without sections needs.
        Ok(Source::AnsibleIni) => text.contains('[') || text.contains("ansible_"),
        source => source.is_ok(),
    }
}

fn parse(text: &str, path: &Path, groups: &Groups) -> Result<Inventory, Mistake> {
    let folder = path.parent().unwrap_or(Path::new("."));
    match recognise::source(text)? {
        Source::ClusterFile(root) => cluster_file::read(&root, text, folder),
        Source::HostLines => host_list::from_lines(text),
        Source::HostItems(root) => host_list::from_items(&root),
        Source::AnsibleIni => ansible::from_ini(text, path, groups),
        Source::AnsibleYaml(root) => ansible::from_yaml(&root, path, groups),
        Source::Terraform(root) => terraform::read(&root, groups),
        Source::K0sctl => k0sctl::read(text, folder),
        Source::Table(rows) => table::read(&rows, folder),
        Source::AddressBook(entries) => address_book::read(entries),
        Source::SshConfig => ssh_config::read(text, folder),
        Source::Rke(root) => rke::read(&root, folder),
        Source::KubeOne(root) => kubeone::read(&root, folder),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Config;
    use crate::config::file_hosts::Takes;
    use crate::config::resolve;

    #[test]
    fn this_machine_does_not_stand_in_for_a_master_that_was_left_out() {
        for (row, is_refused) in [
            (",master,up", true),
            ("192.0.2.1,mastr,up", true),
            ("192.0.2.1,master,stopped", true),
            ("192.0.2.1,worker,stopped", false),
        ] {
            let table = format!("name,ip,role,state\na,{row}\nb,192.0.2.2,worker,up");
            let file = from_text(&table, Path::new("-"), &Groups::default()).unwrap();
            let config = resolve::with_file(Config::default(), file, Takes::MasterOnly);
            assert_eq!(config.is_err(), is_refused, "{row}");
        }
    }
}

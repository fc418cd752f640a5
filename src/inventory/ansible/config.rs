//! What `ansible.cfg` and its variables say of ssh. They rank below the inventory, and below this tool's flags.

use crate::config::files;
use crate::inventory::ssh_arguments::SshArguments;
use crate::inventory::{Inventory, values};
use configparser::ini::Ini;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

/// Each as its section, its key, and the variable that overrides it.
type Setting = [&'static str; 3];

const USER: Setting = ["defaults", "remote_user", "ANSIBLE_REMOTE_USER"];
const PORT: Setting = ["defaults", "remote_port", "ANSIBLE_REMOTE_PORT"];
const KEY: Setting = ["defaults", "private_key_file", "ANSIBLE_PRIVATE_KEY_FILE"];
const SSH_ARGUMENTS: [Setting; 3] = [
    ["ssh_connection", "ssh_args", "ANSIBLE_SSH_ARGS"],
    [
        "ssh_connection",
        "ssh_common_args",
        "ANSIBLE_SSH_COMMON_ARGS",
    ],
    ["ssh_connection", "ssh_extra_args", "ANSIBLE_SSH_EXTRA_ARGS"],
];

/// The folders that Ansible is likely to be run in: this one, the inventory's, and the one above that.
pub fn project_folders(inventory_folder: &Path) -> Vec<PathBuf> {
    let folders = [
        Path::new("."),
        &inventory_folder.join("."),
        &inventory_folder.join(".."),
    ]
    .map(Path::canonicalize);
    let folders: indexmap::IndexSet<PathBuf> = folders.into_iter().flatten().collect();
    folders.into_iter().collect()
}

/// Fills in what the inventory has left open. A value that cannot be used gets a note.
pub fn apply(inventory: &mut Inventory, folder: &Path) {
    let path = find(folder);
    let source = path.as_ref().map_or("Ansible's variables".into(), |path| {
        path.display().to_string()
    });
    let mut config = Ini::new();
    config.set_inline_comment_symbols(Some(&[';']));
    config.set_multiline(true);
    if let Some(path) = &path
        && files::read_text(path)
            .and_then(|text| config.read(text))
            .is_err()
    {
        inventory
            .lost_routes
            .push(format!("{source}, which cannot be read"));
    }
    let get = |[section, key, variable]: Setting| {
        let value = std::env::var(variable).ok().or(config.get(section, key))?;
        Some(value.trim_matches(['"', '\'']).to_owned()).filter(|value| !value.is_empty())
    };

    let mut lost = Vec::new();
    if let Some(user) = get(USER) {
        inventory.ssh.user = user
            .parse()
            .inspect_err(|_| lost.push("remote_user".to_owned()))
            .ok();
    }
    if let Some(key) = get(KEY) {
        let key = files::resolve(
            Path::new(&key),
            path.as_deref()
                .and_then(Path::parent)
                .unwrap_or(Path::new(".")),
        );
        // Ansible goes on with the agent's keys.
        if key.exists() {
            inventory.ssh.identity = Some(key);
        } else {
            lost.push(format!(
                "private_key_file, since {} does not exist",
                key.display()
            ));
        }
    }
    let port = get(PORT)
        .and_then(|port| port.parse::<u16>().ok())
        .filter(|port| ![0, 22].contains(port));
    let mut jump = None;
    for [section, key, variable] in SSH_ARGUMENTS {
        let text = std::env::var(variable).ok().or(config.get(section, key));
        let arguments = SshArguments::read(&text.unwrap_or_default());
        jump = jump.or(arguments.jump);
        for name in &arguments.lost_routes {
            inventory
                .lost_routes
                .push(format!("{name} in {key} of {source}"));
        }
        lost.extend(arguments.lost.iter().map(|name| format!("{name} in {key}")));
    }
    inventory.default_port = port;
    inventory.default_jump = inventory.default_jump.take().or(jump);
    if !lost.is_empty() {
        let lost = values::listed(lost);
        inventory.notes.push(format!(
            "not used from {source} (see --identity and --ssh-option): {lost}"
        ));
    }
}

/// The first file that exists is the only one that counts.
fn find(folder: &Path) -> Option<PathBuf> {
    let mut places = Vec::from_iter(std::env::var_os("ANSIBLE_CONFIG").map(PathBuf::from));
    for folder in project_folders(folder) {
        // Like Ansible, this does not trust a folder such as /tmp.
        if folder
            .metadata()
            .is_ok_and(|folder| folder.permissions().mode() & 0o002 == 0)
        {
            places.push(folder.join("ansible.cfg"));
        }
    }
    places.extend(["~/.ansible.cfg", "/etc/ansible/ansible.cfg"].map(PathBuf::from));
    let mut places = places
        .iter()
        .map(|place| files::resolve(place, Path::new(".")));
    places.find(|place| place.is_file())
}

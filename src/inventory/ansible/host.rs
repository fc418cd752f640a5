//! What a host's Ansible and Kubespray variables mean here.

use super::graph::Variables;
use crate::config::yaml::{self, Content, Mistake, Node};
use crate::config::{HostAddress, HostSpec, NodeSettings};
use crate::inventory::roster::Roster;
use crate::inventory::ssh_arguments::SshArguments;
use crate::inventory::values;
use std::path::Path;

// Where a host has both spellings, Ansible's ssh connection takes the first of these.
const HOST: &[&str] = &["ansible_ssh_host", "ansible_host"];
const PORT: &[&str] = &["ansible_ssh_port", "ansible_port"];
const USER: &[&str] = &["ansible_ssh_user", "ansible_user"];
const KEY: &[&str] = &["ansible_ssh_private_key_file", "ansible_private_key_file"];
const SSH_ARGUMENTS: &[&str] = &[
    "ansible_ssh_args",
    "ansible_ssh_common_args",
    "ansible_ssh_extra_args",
];
const CONNECTION: &[&str] = &["ansible_connection"];
const NODE_NAME: &[&str] = &["kube_override_hostname"];
const NODE_ADDRESS: &[&str] = &["ip", "private_ip"];
const LABELS: &[&str] = &["node_labels"];
const TAINTS: &[&str] = &["node_taints"];
const UNDERSTOOD: [&[&str]; 10] = [
    HOST,
    PORT,
    USER,
    KEY,
    SSH_ARGUMENTS,
    CONNECTION,
    NODE_NAME,
    NODE_ADDRESS,
    LABELS,
    TAINTS,
];

pub struct Reader<'a> {
    pub name: Node,
    pub variables: &'a Variables,
    pub roster: &'a mut Roster,
}

impl Reader<'_> {
    /// Returns `None` for a host that is neither local nor reached by ssh.
    pub fn read(mut self, folder: &Path) -> Result<Option<HostSpec>, Mistake> {
        let name = self.name.text()?.to_owned();
        let connection = self.essential(CONNECTION, |node| node.text().map(String::from))?;
        let mut host = match connection
            .as_deref()
            .map_or("ssh", |text| text.trim_start_matches("ansible.builtin."))
        {
            "local" => HostSpec::default(),
            "ssh" | "smart" | "paramiko" | "paramiko_ssh" => self.over_ssh(folder)?,
            _ => {
                self.roster.note(
                    "left out, because their ansible_connection is not ssh or local",
                    &name,
                );
                return Ok(None);
            }
        };
        host.node_name = self.optional(NODE_NAME, values::node_name)?;
        // As in Kubespray, a name that is not the address is the node's.
        let is_alias = host
            .address
            .as_ref()
            .map_or(name != "localhost", |address| address.name != name);
        if host.node_name.is_none() && is_alias {
            host.node_name = self.roster.node_name(&name);
        }
        host.node_address = self.optional(NODE_ADDRESS, values::node_address)?;
        host.node = NodeSettings {
            taints: self
                .optional(TAINTS, |node| structured(node, values::taints))?
                .unwrap_or_default(),
            ..self
                .optional(LABELS, |node| structured(node, values::labels))?
                .unwrap_or_default()
        };
        self.note_other_variables();
        Ok(Some(host))
    }

    fn over_ssh(&mut self, folder: &Path) -> Result<HostSpec, Mistake> {
        let mut address: HostAddress = match self.essential(HOST, Node::parse)? {
            Some(address) => address,
            None => self.name.parse()?,
        };
        address.user = self.optional(USER, Node::parse)?.or(address.user);
        address.port = self.essential(PORT, values::port)?.or(address.port);
        let mut host = HostSpec::at(address);
        host.identity = self.optional(KEY, |node| values::path(node, folder))?;
        for variable in SSH_ARGUMENTS {
            if self
                .find(&[variable])
                .is_some_and(|(_, node)| needs_ansible(&node))
            {
                let route = format!("the template or vault in {variable}");
                self.roster.lost_routes.insert(route);
                continue;
            }
            let Some(arguments) = self.essential(&[variable], ssh_arguments)? else {
                continue;
            };
            let arguments = SshArguments::read(&arguments);
            if host.jump.is_none() && !host.is_direct {
                host.jump = arguments.jump;
                host.is_direct = arguments.is_direct;
            }
            for name in arguments.lost_routes {
                self.roster
                    .lost_routes
                    .insert(format!("{name} in {variable}"));
            }
            for name in arguments.lost {
                self.roster.note(
                    values::SSH_OPTIONS_ARE_NOT_USED,
                    &format!("{name} in {variable}"),
                );
            }
        }
        Ok(host)
    }

    fn find(&self, names: &[&'static str]) -> Option<(&'static str, Node)> {
        let is_set = |node: &&Node| !node.is_null() && node.as_text() != Some("");
        names
            .iter()
            .find_map(|name| Some((*name, self.variables.get(*name).filter(is_set)?.clone())))
    }

    /// Reads a variable that decides which machine is reached. A template or a vault is an error
    /// here, since going on without the value could change the wrong machine.
    fn essential<T>(
        &self,
        names: &[&'static str],
        read: impl FnOnce(&Node) -> Result<T, Mistake>,
    ) -> Result<Option<T>, Mistake> {
        let Some((name, node)) = self.find(names) else {
            return Ok(None);
        };
        let value = if needs_ansible(&node) {
            Err(node
                .place
                .mistake("only Ansible can read a template or a vault; write the value itself"))
        } else {
            read(&node)
        };
        value.map(Some).map_err(|mistake| mistake.about(name))
    }

    /// Reads a variable that can be left out. A template or a vault gets a note and is skipped.
    fn optional<T>(
        &mut self,
        names: &[&'static str],
        read: impl FnOnce(&Node) -> Result<T, Mistake>,
    ) -> Result<Option<T>, Mistake> {
        if let Some((name, _)) = self.find(names).filter(|(_, node)| needs_ansible(node)) {
            self.roster.note(
                "not used, because only Ansible can read a template or a vault",
                name,
            );
            return Ok(None);
        }
        self.essential(names, read)
    }

    /// Most variables belong to the user's playbooks. Only those that could keep ssh from logging in get a note.
    fn note_other_variables(&mut self) {
        for name in self
            .variables
            .keys()
            .filter(|name| name.starts_with("ansible_") && !is_understood(name))
        {
            let is_near = |known: &&str| strsim::osa_distance(name, known) <= 2;
            if name.contains("_pass") {
                self.roster.note(values::PASSWORDS_ARE_NOT_READ, name);
            } else if name.contains("private_key") || name.contains("pkcs11") {
                self.roster.note(values::SSH_OPTIONS_ARE_NOT_USED, name);
            } else if UNDERSTOOD.concat().iter().any(is_near) {
                self.roster
                    .note("variables that look misspelt, and are not used", name);
            }
        }
    }
}

pub fn is_understood(variable: &str) -> bool {
    UNDERSTOOD.iter().any(|names| names.contains(&variable))
}

/// Whether the variable, with this value, says which machine a host is.
pub fn chooses_the_machine(variable: &str, value: &Node) -> bool {
    HOST.contains(&variable)
        || (PORT.contains(&variable) && value.as_text() != Some("22"))
        || (CONNECTION.contains(&variable) && value.as_text() != Some("ssh"))
}

/// Whether it may say how the machine is reached.
pub fn chooses_a_route(variable: &str, value: &Node) -> bool {
    let arguments = || SshArguments::read(value.as_text().unwrap_or_default());
    SSH_ARGUMENTS.contains(&variable) && (needs_ansible(value) || arguments().chooses_a_route())
}

fn needs_ansible(node: &Node) -> bool {
    let is_opaque = |node: &Node| match &node.content {
        Content::Text(text) => text.contains("{{") || text.contains("{%"),
        content => matches!(content, Content::Tagged),
    };
    node.items().iter().any(is_opaque)
        || node
            .keys()
            .iter()
            .filter_map(|key| node.get(key))
            .any(is_opaque)
}

/// In INI, a map or a list is text in Python's syntax, which is near enough to YAML's.
fn structured<T>(
    node: &Node,
    read: impl FnOnce(&Node) -> Result<T, Mistake>,
) -> Result<T, Mistake> {
    let Some(text) = node.as_text().filter(|text| text.starts_with(['{', '['])) else {
        return read(node);
    };
    yaml::trees(text)
        .and_then(|trees| read(trees.first().unwrap_or(node)))
        .map_err(|mistake| mistake.moved_to(node.place))
}

/// Every host of a group reads them again, so their length is limited.
fn ssh_arguments(node: &Node) -> Result<String, Mistake> {
    const MAX_LENGTH: usize = 4096;
    let text = node.text()?;
    if text.len() > MAX_LENGTH {
        let cause = format!(
            "these ssh arguments are longer than {MAX_LENGTH} bytes; move them to your ssh_config"
        );
        return Err(node.place.mistake(cause));
    }
    Ok(text.to_owned())
}

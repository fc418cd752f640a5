//! The nodes of RKE's `cluster.yml`. The rest of it configures RKE, which is not what this tool installs.

use super::roster::Roster;
use super::{Format, Inventory, table, values};
use crate::config::HostAddress;
use crate::config::yaml::{Mistake, Node};
use std::path::Path;

const READ: [&str; 3] = ["nodes", "ssh_key_path", "bastion_host"];

pub fn read(root: &Node, folder: &Path) -> Result<Inventory, Mistake> {
    let mut roster = Roster::default();
    root.required("nodes", |nodes| {
        table::add_rows(&mut roster, &table::of_objects(nodes), folder)
    })?;
    let key = root.filled_field("ssh_key_path", |key| values::path(key, folder))?;
    let jump = root.field("bastion_host", bastion)?.flatten();
    if root
        .get("bastion_host")
        .is_some_and(|bastion| bastion.is_filled("ssh_key_path"))
    {
        roster.note(values::JUMP_KEY_IS_NOT_USED, "bastion_host");
    }
    for other in root.keys().into_iter().filter(|key| !READ.contains(key)) {
        roster.note("only the nodes of an RKE file are read; not used", other);
    }
    for host in roster.hosts_mut() {
        host.jump = jump.clone();
    }
    let mut file = roster.finish(Format::Rke);
    file.ssh.identity = key;
    Ok(file)
}

/// `rke config` writes this section with empty values.
fn bastion(details: &Node) -> Result<Option<HostAddress>, Mistake> {
    let Some(address) = details.filled_field("address", Node::parse)? else {
        return Ok(None);
    };
    Ok(Some(HostAddress {
        user: details.filled_field("user", Node::parse)?,
        port: details.filled_field("port", values::port)?,
        ..address
    }))
}

//! The Terraform outputs that KubeOne reads. Each pool of machines has one list for each detail.

use super::roster::{Role, Roster};
use super::{Format, Inventory, values};
use crate::config::yaml::{Mistake, Node};
use crate::config::{HostAddress, HostSpec};
use std::path::Path;

pub const MASTERS: &str = "kubeone_hosts";
const WORKERS: &str = "kubeone_static_workers";

pub fn read(outputs: &Node, folder: &Path) -> Result<Inventory, Mistake> {
    let mut roster = Roster::default();
    for (name, output) in outputs.entries()? {
        let name = name.text()?;
        let role = match name {
            MASTERS => Role::Master,
            WORKERS => Role::Worker,
            _ => {
                roster.note("outputs that are not used", name);
                continue;
            }
        };
        for (_, pool) in output
            .get("value")
            .map(Node::entries)
            .transpose()?
            .unwrap_or_default()
        {
            add_pool(&mut roster, role, pool, folder).map_err(|mistake| mistake.about(name))?;
        }
    }
    Ok(roster.finish(Format::KubeOne))
}

fn add_pool(roster: &mut Roster, role: Role, pool: &Node, folder: &Path) -> Result<(), Mistake> {
    let list = |key: &str| pool.get(key).map(Node::items).unwrap_or_default();
    let item = |key: &str, index: usize| {
        list(key)
            .get(index)
            .filter(|item| item.as_text().is_some_and(|text| !text.is_empty()))
    };
    let user = pool.filled_field("ssh_user", Node::parse)?;
    let port = pool.filled_field("ssh_port", values::port)?;
    let identity = pool.filled_field("ssh_private_key_file", |key| values::path(key, folder))?;
    let mut jump: Option<HostAddress> = pool.filled_field("bastion", Node::parse)?;
    if let Some(jump) = &mut jump {
        jump.user = pool
            .filled_field("bastion_user", Node::parse)?
            .or(user.clone());
        jump.port = pool.filled_field("bastion_port", values::port)?;
    }

    for index in 0..list("public_address")
        .len()
        .max(list("private_address").len())
    {
        let private = item("private_address", index);
        let Some(address) = item("public_address", index).or(private) else {
            return Err(pool.place.mistake(values::NO_ADDRESS_YET));
        };
        let name = item("hostnames", index).and_then(Node::as_text);
        let host = HostSpec {
            identity: identity.clone(),
            jump: jump.clone(),
            node_name: name.and_then(|name| roster.node_name(name)),
            node_address: private.map(values::node_address).transpose()?,
            ..HostSpec::at(HostAddress {
                user: user.clone(),
                port,
                ..address.parse()?
            })
        };
        roster.add(role, host, address.place)?;
    }
    Ok(())
}

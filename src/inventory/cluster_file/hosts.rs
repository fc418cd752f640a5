//! The cluster file's `masters` and `workers`.

use crate::config::yaml::{Mistake, Node};
use crate::config::{HostAddress, HostSpec, NodeSettings, Optional};
use crate::inventory::roster::{Role, Roster, agree, weight};
use crate::inventory::{Format, Inventory, values};
use std::path::Path;

const SSH_KEYS: [&str; 5] = ["host", "user", "port", "key", "jump"];
const NODE_KEYS: [&str; 6] = [
    "local",
    "node-name",
    "node-address",
    "labels",
    "taints",
    "kubelet-args",
];

/// The kubelet's flags that the tool sets, and what to do instead.
const RESERVED_FLAGS: [(&str, &str); 5] = [
    ("hostname-override", "use the host's `node-name`"),
    (
        "node-ip",
        "use the host's `node-address`, or `node-network` or `node-interface`",
    ),
    (
        "config",
        "put a KubeletConfiguration in the file that `kubeadm-config` names",
    ),
    (
        "kubeconfig",
        "remove it, since kubeadm writes that file; `kubeadm-config` has kubeadm's settings",
    ),
    (
        "bootstrap-kubeconfig",
        "remove it, since kubeadm writes that file; `kubeadm-config` has kubeadm's settings",
    ),
];

/// What the file says for every host that does not say otherwise.
struct Defaults<'a> {
    port: Option<u16>,
    jump: Option<HostAddress>,
    folder: &'a Path,
}

pub fn read(root: &Node, folder: &Path) -> Result<Inventory, Mistake> {
    let defaults = Defaults {
        port: root
            .field("ssh", |ssh| ssh.field("port", values::port))?
            .flatten(),
        jump: root.field("ssh", jump)?.flatten().and_then(|jump| jump.0),
        folder,
    };
    let mut roster = Roster::default();
    roster.takes_numbers = true;
    for (key, role) in [("masters", Role::Master), ("workers", Role::Worker)] {
        root.field(key, |list| {
            list.items()
                .iter()
                .try_for_each(|item| add(&mut roster, role, item, &defaults))
        })?;
    }
    // The shared kubelet arguments are added last. Otherwise a host that is listed twice could get
    // the shared value from one entry and its own from the other, and the two would conflict.
    let shared = HostSpec {
        node: root
            .field("kubelet-args", kubelet_args)?
            .unwrap_or_default(),
        ..Default::default()
    };
    let count = roster.hosts_mut().count();
    roster.effort.spend(count * weight(&shared))?;
    for host in roster.hosts_mut() {
        for (flag, value) in &shared.node.kubelet_args {
            host.node
                .kubelet_args
                .entry(flag.clone())
                .or_insert_with(|| value.clone());
        }
        host.is_declared = true;
    }
    Ok(roster.finish(Format::ClusterFile))
}

fn add(roster: &mut Roster, role: Role, item: &Node, defaults: &Defaults) -> Result<(), Mistake> {
    if item.is_map() {
        item.allow_keys(&[&SSH_KEYS[..], &NODE_KEYS].concat())?;
    }
    let details = HostSpec {
        identity: item.field("key", |key| values::path(key, defaults.folder))?,
        node_name: item.field("node-name", values::node_name)?,
        node_address: item.field("node-address", values::node_address)?,
        node: NodeSettings {
            labels: item
                .field("labels", values::labels)?
                .unwrap_or_default()
                .labels,
            taints: item.field("taints", values::taints)?.unwrap_or_default(),
            ..item
                .field("kubelet-args", kubelet_args)?
                .unwrap_or_default()
        },
        ..Default::default()
    };
    if item.field("local", Node::truth)? == Some(true) {
        refuse_keys(
            item,
            &SSH_KEYS,
            "is for ssh, and `local: true` is this machine; remove one of the two",
        )?;
        return roster.add(role, details, item.place);
    }
    let addresses = if item.is_map() {
        item.required("host", values::addresses)?
    } else {
        values::addresses(item)?
    };
    if addresses.len() > 1 {
        let cause = "is for one host, and `host` names several; give that host an entry of its own";
        refuse_keys(item, &["node-name", "node-address"], cause)?;
    }
    let user = item.field("user", Node::parse)?;
    let port = item.field("port", values::port)?;
    let jump = jump(item)?.map_or_else(|| defaults.jump.clone(), |own| own.0);
    for mut address in addresses {
        agree(&mut address.user, &user, "user")
            .and_then(|()| agree(&mut address.port, &port, "port"))
            .map_err(|key| {
                item.get(&key)
                    .unwrap_or(item)
                    .place
                    .mistake(format!("`host` names another {key}; keep one"))
            })?;
        address.port = address.port.or(defaults.port);
        roster.add(
            role,
            HostSpec {
                address: Some(address),
                jump: jump.clone(),
                ..details.clone()
            },
            item.place,
        )?;
    }
    Ok(())
}

fn refuse_keys(item: &Node, keys: &[&str], cause: &str) -> Result<(), Mistake> {
    match keys.iter().find_map(|key| Some((key, item.get(key)?))) {
        Some((key, value)) => Err(value.place.mistake(format!("`{key}` {cause}"))),
        None => Ok(()),
    }
}

fn jump(parent: &Node) -> Result<Option<Optional<HostAddress>>, Mistake> {
    parent.field("jump", Node::parse)
}

fn kubelet_args(node: &Node) -> Result<NodeSettings, Mistake> {
    let mut settings = NodeSettings::default();
    for (key, value) in node.entries()? {
        let flag = key.text()?.trim();
        if let Some((_, instead)) = RESERVED_FLAGS
            .iter()
            .find(|(reserved, _)| *reserved == flag)
        {
            return Err(key
                .place
                .mistake(format!("k8s-cluster sets `{flag}` itself; {instead}")));
        }
        let text = value.text()?.trim();
        if text.contains(char::is_control) {
            return Err(value
                .place
                .mistake("an argument cannot hold line breaks or tabs; write it on one line"));
        }
        settings.kubelet_args.insert(key.parse()?, text.to_owned());
    }
    Ok(settings)
}

//! Which of a file's hosts a run takes, and how they are reached.

use super::file_contents::{Format, Inventory};
use super::{Config, HostSpec};
use crate::failure::{Failure, Result};

/// Which of a file's hosts a command takes when its own arguments name none.
#[derive(Clone, Copy, PartialEq)]
pub enum Takes {
    MasterOnly,
    Workers,
    /// For `join`, which has no use for a master.
    WorkersOnly,
    AllHosts,
    /// For `bundle`, which reaches no host.
    NoHosts,
}

/// Gives the file's default port and jump host to the hosts that have none, unless an `--ssh-option` sets them.
/// Such an option must also stand in for a route that the file has and this tool cannot follow.
pub fn with_default_route(file: &mut Inventory, ssh_options: &[String]) -> Result<()> {
    let is_set = |name: &str| {
        let mut keys = ssh_options
            .iter()
            .filter_map(|option| option.split(['=', ' ']).next());
        keys.any(|key| key.eq_ignore_ascii_case(name))
    };
    let sets_route = is_set("ProxyJump") || is_set("ProxyCommand");
    if !file.lost_routes.is_empty() && !sets_route {
        return Err(Failure::usage(format!(
            "the file's addresses could lead to other machines, because this is not carried over: {}",
            file.lost_routes.join("; ")
        ))
        .hint("give the way to the hosts with --ssh-option ProxyJump=HOST, or ProxyJump=none if they are reached directly"));
    }
    for host in file.masters.iter_mut().chain(&mut file.workers) {
        let Some(address) = &mut host.address else {
            continue;
        };
        if address.port.is_none() && !is_set("Port") {
            address.port = file.default_port;
        }
        let has_own_route = host.jump.is_some() || host.is_direct;
        if !has_own_route && !sets_route {
            host.jump = file.default_jump.clone();
        }
    }
    Ok(())
}

/// Says how `source` contradicts the file, if it names a host that is not among the file's `own` hosts of that role.
/// To choose among them, or to name some where the file has none, is no contradiction.
pub fn contradiction(
    source: &str,
    named: &[HostSpec],
    file: &Inventory,
    own: &[HostSpec],
) -> Option<String> {
    let is_own = |host: &&HostSpec| {
        let host = as_in_file(host, file);
        own.iter().any(|own| own.same_place(&host))
    };
    let stranger = named.iter().find(|host| !is_own(host))?.label();
    let first = Vec::from_iter(own.iter().take(5).map(HostSpec::label)).join(", ");
    let more = if own.len() > 5 { " and more" } else { "" };
    (!own.is_empty()).then(|| format!("{source} names {stranger}, but the file has {first}{more}"))
}

/// In a file without roles, a host that `--master` names is a master and nothing else.
pub fn take_masters_from_workers(file: &mut Inventory, named: &[HostSpec]) {
    for master in named {
        let master = as_in_file(master, file);
        let found = file
            .workers
            .extract_if(.., |worker| worker.same_place(&master));
        file.masters.extend(found);
    }
}

/// Completes the hosts that were named from the file, and takes the file's own for a role that has none.
pub(super) fn fill(config: &mut Config, file: &Inventory, takes: Takes) -> Result<()> {
    for host in config.masters.named.iter_mut().chain(&mut config.hosts) {
        *host = as_in_file(host, file);
    }

    let named = &config.masters.named;
    let is_named = |master: &HostSpec| named.iter().any(|named| named.same_place(master));
    if file.masters.iter().any(is_named) {
        let others = file.masters.iter().filter(|master| !is_named(master));
        config.masters.spare = others.cloned().collect();
    }
    if config.masters.named.is_empty() && takes != Takes::WorkersOnly {
        if file.masters.is_empty() && file.may_have_lost_master {
            let message =
                "the file names no master, and a row that was left out may be the master's";
            return Err(Failure::usage(message).hint("correct that row, or pass --master HOST"));
        }
        config.masters.named = file.masters.clone();
        config.file_lacks_master = file.masters.is_empty() && file.format != Format::HostList;
    }

    if !config.hosts.is_empty() || takes == Takes::MasterOnly {
        return Ok(());
    }
    if takes == Takes::AllHosts {
        config.hosts = file.masters.clone();
    }
    for worker in &file.workers {
        let is_master = file.masters.iter().any(|master| master.same_place(worker));
        if takes == Takes::Workers || !is_master {
            config.hosts.push(worker.clone());
        }
    }
    config.lists_all_hosts = true;
    if takes == Takes::WorkersOnly && config.hosts.is_empty() {
        return Err(Failure::usage("the file names no workers").hint("add them, or name the hosts"));
    }
    Ok(())
}

/// A host on the command line is the file's host of that address or node name, if there is just one.
fn as_in_file(named: &HostSpec, file: &Inventory) -> HostSpec {
    let Some(given) = &named.address else {
        return named.clone();
    };
    let is_meant = |host: &&HostSpec| {
        let at_address = host.address.as_ref().is_some_and(|own| {
            own.name == given.name && given.port.is_none_or(|port| own.port == Some(port))
        });
        at_address || (given.port.is_none() && host.node_name.as_deref() == Some(&given.name))
    };
    let mut meant = file.masters.iter().chain(&file.workers).filter(is_meant);
    match meant.next() {
        Some(first) if meant.all(|other| other.same_place(first)) => {
            let mut host = first.clone();
            if let (Some(address), Some(user)) = (&mut host.address, &given.user) {
                address.user = Some(user.clone());
            }
            host
        }
        _ => named.clone(),
    }
}

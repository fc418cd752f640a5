//! The JSON of `terraform output -json`.

use super::output_names::{self, Machines};
use super::roster::{Effort, Role, Roster};
use super::values::{self, listed};
use super::{Format, Groups, Inventory};
use crate::config::yaml::{Mistake, Node};
use crate::config::{HostSpec, NodeName};
use ipnet::Ipv4Net;
use std::net::{IpAddr, Ipv4Addr};

/// Where an object keeps its address, best first.
const ADDRESS_KEYS: [&str; 7] = [
    "host",
    "address",
    "public_ip",
    "ip",
    "ip_address",
    "ipv4_address",
    "private_ip",
];

pub fn read(outputs: &Node, groups: &Groups) -> Result<Inventory, Mistake> {
    let names = outputs.keys();
    if names.is_empty() {
        return Err(
            "there are no outputs; has `terraform apply` run in that folder?"
                .to_owned()
                .into(),
        );
    }
    let masters = output_names::choose(&names, Role::Master, groups)?;
    let workers = output_names::choose(&names, Role::Worker, groups)?;
    if masters.is_empty() && workers.is_empty() {
        return Err(no_usual_name(outputs).into());
    }
    let mut roster = Roster::default();
    let mut used = Vec::new();
    for (role, all) in [(Role::Master, masters), (Role::Worker, workers)] {
        for machines in all {
            add_machines(&mut roster, role, outputs, &machines)?;
            used.push(machines.output);
            used.extend(machines.private);
        }
    }
    for name in names.iter().filter(|name| !used.contains(name)) {
        roster.note(
            "outputs that are not used (see --master-group and --worker-group)",
            name,
        );
    }
    Ok(roster.finish(Format::Terraform))
}

/// Offers only the outputs that hold addresses.
fn no_usual_name(outputs: &Node) -> String {
    let is_address = |host: &HostSpec| {
        let name = host.address.as_ref().map(|address| &address.name);
        name.is_some_and(|name| name.contains('.') || name.parse::<IpAddr>().is_ok())
    };
    let mut names = outputs.keys();
    names.retain(|name| {
        hosts_in(outputs, name, &mut Roster::default())
            .is_ok_and(|hosts| hosts.iter().any(is_address))
    });
    if names.is_empty() {
        return "no output holds a machine's address; add outputs such as master_ip and worker_ips"
            .into();
    }
    let fix = "choose with --master-group and --worker-group from";
    format!(
        "no output has a usual name, such as master_ip or worker_ips; {fix}: {}",
        listed(names)
    )
}

/// The two outputs of a pair are taken to list the same machines in the same order.
fn add_machines(
    roster: &mut Roster,
    role: Role,
    outputs: &Node,
    machines: &Machines,
) -> Result<(), Mistake> {
    let output = machines.output;
    let place = outputs.get(output).unwrap_or(outputs).place;
    let mut hosts = hosts_in(outputs, output, roster);
    if let Some(private) = machines.private {
        let mut addresses = Vec::new();
        for host in hosts_in(outputs, private, roster)? {
            addresses.extend(
                host.address
                    .and_then(|address| address.name.parse::<Ipv4Addr>().ok()),
            );
        }
        let Some(public) = hosts
            .as_mut()
            .ok()
            .filter(|hosts| hosts.len() == addresses.len())
        else {
            let cause = format!(
                "{output} and {private} do not give each machine one public and one private address"
            );
            return Err(place.mistake(cause).suggest(&format!(
                "to use one of them alone, name it with {}",
                role.flag()
            )));
        };
        for (host, address) in public.iter_mut().zip(addresses) {
            host.node_address = Some(address);
        }
    }
    hosts?
        .into_iter()
        .try_for_each(|host| roster.add(role, host, place))
}

fn hosts_in(outputs: &Node, name: &str, roster: &mut Roster) -> Result<Vec<HostSpec>, Mistake> {
    let mut hosts = Vec::new();
    if let Some(value) = outputs.get(name).and_then(|output| output.get("value")) {
        add_all(roster, &mut hosts, value).map_err(|mistake| mistake.about(name))?;
    }
    Ok(hosts)
}

/// An output is one machine, a list of them, or from `for_each` a map of them by name.
fn add_all(roster: &mut Roster, hosts: &mut Vec<HostSpec>, value: &Node) -> Result<(), Mistake> {
    if !value.is_map() || ADDRESS_KEYS.iter().any(|key| value.keys().contains(key)) {
        return value
            .items()
            .iter()
            .try_for_each(|machine| add(roster, hosts, machine, None));
    }
    for (key, machine) in value.entries()? {
        let key = key.text()?;
        let name = values::as_node_name(key).filter(|name| name.starts_with(char::is_alphabetic));
        if name.is_none() {
            roster.note(
                "not used as node names, so these nodes take their hostnames",
                key,
            );
        }
        add(roster, hosts, machine, name)?;
    }
    Ok(())
}

fn add(
    roster: &mut Roster,
    hosts: &mut Vec<HostSpec>,
    machine: &Node,
    node_name: Option<NodeName>,
) -> Result<(), Mistake> {
    let is_known = |node: &&Node| !node.is_null() && node.as_text() != Some("");
    let key = ADDRESS_KEYS
        .into_iter()
        .find(|key| machine.get(key).filter(is_known).is_some());
    let address = key.and_then(|key| machine.get(key)).unwrap_or(machine);
    if address.is_map() {
        return Err(machine.place.mistake(format!(
            "a machine needs one of: {}",
            ADDRESS_KEYS.join(", ")
        )));
    }
    if !is_known(&address) {
        return Err(machine.place.mistake(values::NO_ADDRESS_YET));
    }
    let user = machine.field("user", Node::parse)?;
    let port = machine.field("port", values::port)?;
    let node_address = machine
        .get("private_ip")
        .filter(is_known)
        .map(|address| values::node_address(&without_prefix(address)))
        .transpose()?;
    let addresses = values::addresses(&without_prefix(address))?;
    if addresses.len() > 1 && (node_name.is_some() || node_address.is_some()) {
        return Err(address
            .place
            .mistake("this machine has several addresses; output one"));
    }
    for mut address in addresses {
        address.user = address.user.or(user.clone());
        address.port = address.port.or(port);
        let host = HostSpec {
            node_name: node_name.clone(),
            node_address,
            ..HostSpec::at(address)
        };
        roster.effort.spend(Effort::HOST)?;
        hosts.push(host);
    }
    for other in machine.keys() {
        if Some(other) != key && !["user", "port", "private_ip"].contains(&other) {
            roster.note("attributes that are not used", other);
        }
    }
    Ok(())
}

/// Some providers give a machine's address with its prefix length. A network's own address is no machine's.
fn without_prefix(address: &Node) -> Node {
    match address.as_text().map(str::parse::<Ipv4Net>) {
        Some(Ok(net)) if net.addr() != net.network() || net.prefix_len() > 30 => {
            Node::of_text(address.place, &net.addr().to_string())
        }
        _ => address.clone(),
    }
}

//! What each column of a table holds, judged by its title.
//!
//! Titles are compared in lower case, without spaces and punctuation. In each list, an earlier title wins.

use crate::config::pattern;
use std::net::IpAddr;

#[rustfmt::skip]
const ADDRESS: &[&str] = &[
    "sshaddress", "sshhost", "ansiblehost", "publicip", "publicipv4", "publicaddress", "publicipaddress", "externalip",
    "externaladdress", "floatingip", "address", "ip", "ipaddress", "ipaddr", "ipv4", "ipv4address", "hostip", "nodeip",
];
#[rustfmt::skip]
const NODE_ADDRESS: &[&str] = &[
    "nodeaddress", "privateip", "privateipv4", "privateaddress", "privateipaddress", "internalip", "internaladdress",
];
const HOST: &[&str] = &["host", "fqdn", "dnsname", "hostname"];
#[rustfmt::skip]
const NAME: &[&str] = &[
    "nodename", "hostnameoverride", "hostname", "name", "vmname", "servername", "machinename", "computername",
    "instancename", "devicename",
];
/// These title a column of names too, but a host in a plain list may also be called so.
const VAGUE_NAME: &[&str] = &["node", "server", "machine", "vm", "instance"];
const ROLE: &[&str] = &["role", "roles", "noderole", "k8srole", "kubernetesrole"];
/// These hold roles in some tables, and other things in others.
const PERHAPS_ROLE: &[&str] = &["nodetype", "type", "group", "function", "purpose"];
#[rustfmt::skip]
const USER: &[&str] = &["sshuser", "sshusername", "ansibleuser", "user", "username", "login", "loginuser", "account"];
const PORT: &[&str] = &["sshport", "ansibleport", "port"];
#[rustfmt::skip]
const KEY: &[&str] = &["sshkeypath", "keypath", "keyfile", "identityfile", "identity", "sshkey", "key"];
const JUMP: &[&str] = &["jump", "jumphost", "proxyjump", "bastion"];
const STATE: &[&str] = &["state", "status"];

/// The numbers of the columns that hold each detail, best first. A row uses the first that it fills.
pub struct Columns {
    pub address: Vec<usize>,
    pub node_address: Vec<usize>,
    pub name: Vec<usize>,
    pub role: Vec<usize>,
    pub perhaps_role: Vec<usize>,
    pub user: Vec<usize>,
    pub port: Vec<usize>,
    pub key: Vec<usize>,
    pub jump: Vec<usize>,
    pub state: Vec<usize>,
}

impl Columns {
    pub fn of(header: &[String]) -> Result<Columns, String> {
        let find = |titles: &[&str]| with_titles(header, titles);
        let mut address = find(ADDRESS);
        let mut rivals = address.clone();
        rivals.retain(|column| plain(&header[*column]) == plain(&header[address[0]]));
        if address.is_empty() && find(NODE_ADDRESS).is_empty() {
            address.extend((0..header.len()).filter(|column| mentions_ip(&header[*column])));
            rivals = address.clone();
        }
        if let [first, second, ..] = rivals[..] {
            return Err(format!(
                "the columns `{}` and `{}` could both be the address; rename the right one to `SSH address`",
                header[first], header[second]
            ));
        }
        address.extend(find(NODE_ADDRESS));
        if address.is_empty() {
            address = find(&[HOST, NAME, VAGUE_NAME].concat());
        }
        if address.is_empty() {
            return Err("no column has a title such as `address`, `IP` or `host`; rename the one that ssh should use".into());
        }
        Ok(Columns {
            address,
            node_address: find(NODE_ADDRESS),
            name: find(&[NAME, VAGUE_NAME, HOST].concat()),
            role: find(ROLE),
            perhaps_role: find(PERHAPS_ROLE),
            user: find(USER),
            port: find(PORT),
            key: find(KEY),
            jump: find(JUMP),
            state: find(STATE),
        })
    }

    pub fn is_read(&self, column: usize) -> bool {
        let read = [
            &self.address,
            &self.node_address,
            &self.name,
            &self.role,
            &self.user,
            &self.port,
            &self.key,
            &self.jump,
            &self.state,
        ];
        read.iter().any(|columns| columns.contains(&column))
    }
}

/// How many of these cells are known titles, or 0 if they are not a header.
pub fn likeness_to_header(cells: &[String]) -> usize {
    if cells.iter().any(|cell| cell.parse::<IpAddr>().is_ok()) {
        return 0;
    }
    let count = |lists: &[&[&str]]| with_titles(cells, &lists.concat()).len();
    let clear = count(&[ADDRESS, NODE_ADDRESS, HOST, NAME]);
    let details = count(&[ROLE, USER, PORT, KEY, JUMP, STATE]);
    let names = count(&[VAGUE_NAME]);
    let addresses = cells.iter().filter(|cell| mentions_ip(cell)).count();
    let vague_kinds = [details, names, addresses].map(|count| count.min(1));
    if clear == 0 && vague_kinds.iter().sum::<usize>() < 2 {
        return 0;
    }
    clear + details + names + addresses
}

/// Whether a title such as "Mgmt IP" promises the host's own IPv4 address.
pub fn mentions_ip(title: &str) -> bool {
    let title = title.to_lowercase();
    let is_another = pattern!(r"ipmi|bmc|drac|ilo|gateway|dns|virtual|pod|v6|[0-9][.-][0-9]");
    pattern!(r"(^|[^a-z])(ip|ipv4)([^a-z]|$)").is_match(&title) && !is_another.is_match(&title)
}

pub fn is_password(title: &str) -> bool {
    pattern!(r"pass|^pwd?$|secret").is_match(&plain(title))
}

fn with_titles(header: &[String], titles: &[&str]) -> Vec<usize> {
    let header: Vec<String> = header.iter().map(|title| plain(title)).collect();
    let mut columns = Vec::new();
    for title in titles {
        for (column, own) in header.iter().enumerate() {
            if own == title && !columns.contains(&column) {
                columns.push(column);
            }
        }
    }
    columns
}

fn plain(title: &str) -> String {
    title
        .to_lowercase()
        .replace(|c: char| !c.is_alphanumeric(), "")
}

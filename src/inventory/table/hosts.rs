//! The hosts in a table's rows.
//!
//! Messages never quote a cell that is refused: in a row that has slipped, it may be a password.

use super::columns::{Columns, is_password, mentions_ip};
use super::rows::{Row, Table};
use crate::config::yaml::{Mistake, Node};
use crate::config::{HostAddress, HostSpec, pattern};
use crate::inventory::roster::{Role, Roster};
use crate::inventory::{Format, Inventory, values};
use std::net::IpAddr;
use std::path::Path;

pub fn read(table: &Table, folder: &Path) -> Result<Inventory, Mistake> {
    let mut roster = Roster::default();
    add_rows(&mut roster, table, folder)?;
    Ok(roster.finish(Format::Table))
}

pub fn add_rows(roster: &mut Roster, table: &Table, folder: &Path) -> Result<(), Mistake> {
    let header = &table.header;
    let mut columns = Columns::of(&header.cells).map_err(|cause| {
        header
            .place
            .mistake(format!("this is a table, but {cause}"))
    })?;
    let cells_in = |column: usize| {
        table
            .rows
            .iter()
            .filter_map(move |row| row.cells.get(column))
    };
    if columns.role.is_empty() {
        let holds_roles = |column: &&usize| {
            cells_in(**column).any(|cell| {
                role_in(cell, true).is_some_and(|_| !cell.eq_ignore_ascii_case("server"))
            })
        };
        columns
            .role
            .extend(columns.perhaps_role.iter().find(holds_roles));
    }
    let mut roles = columns.role.iter().flat_map(|column| cells_in(*column));
    let has_agents = roles.any(|cell| cell.eq_ignore_ascii_case("agent"));
    roster.names_no_roles = columns.role.is_empty();

    for (column, title) in header.cells.iter().enumerate() {
        if is_password(title) {
            roster.note(values::PASSWORDS_ARE_NOT_READ, title);
        } else if !columns.is_read(column) && !title.is_empty() {
            roster.note("columns that are not used", title);
        }
    }
    for row in &table.rows {
        if row
            .cells
            .iter()
            .skip(header.cells.len())
            .any(|cell| !cell.is_empty())
        {
            let cause = "this row has more cells than the table's header";
            return Err(row
                .place
                .mistake(cause)
                .suggest("put quotes around a cell that holds the separator"));
        }
        let cells = Cells {
            header,
            row,
            columns: &columns,
        };
        cells.add_to(roster, has_agents, folder)?;
    }
    Ok(())
}

/// One row, with the meaning of its columns.
struct Cells<'a> {
    header: &'a Row,
    row: &'a Row,
    columns: &'a Columns,
}

impl Cells<'_> {
    fn add_to(&self, roster: &mut Roster, has_agents: bool, folder: &Path) -> Result<(), Mistake> {
        let columns = self.columns;
        let line = format!("line {}", self.row.place.line);
        let label = self
            .text(&columns.name)
            .or(self.text(&columns.address))
            .unwrap_or(&line);
        let state = self.text(&columns.state);
        let is_further_address = !columns.state.is_empty()
            && !columns.name.is_empty()
            && state.is_none()
            && self.text(&columns.name).is_none();
        // Multipass and LXD give each further address of a machine a row of its own.
        if is_further_address {
            roster.note("left out, because their rows have no name", label);
            return Ok(());
        }
        let mut role = Some(Role::Worker);
        // kubectl shows a worker's roles as <none>.
        let is_plain_node = |column: &usize| {
            self.row
                .cells
                .get(*column)
                .is_some_and(|cell| cell == "<none>")
        };
        if !columns.role.is_empty() && !columns.role.iter().any(is_plain_node) {
            role = self
                .text(&columns.role)
                .and_then(|cell| role_in(cell, has_agents));
        }
        let may_be_master = role != Some(Role::Worker);
        if state.is_some_and(is_stopped) {
            roster.may_have_lost_master |= may_be_master;
            roster.note("left out, because they are not running", label);
            return Ok(());
        }
        let Some(role) = role else {
            roster.may_have_lost_master = true;
            roster.note(
                "left out, because their role is not master or worker",
                label,
            );
            return Ok(());
        };
        let Some(mut address) = self.address()? else {
            roster.may_have_lost_master |= may_be_master;
            roster.note("left out, because they have no address", label);
            return Ok(());
        };
        address.user = self
            .read(&columns.user, "a user name", Node::parse)?
            .or(address.user);
        address.port = self
            .read(&columns.port, "a port", values::port)?
            .or(address.port);

        let mut host = HostSpec::at(address.clone());
        host.jump = self.read(&columns.jump, "a host", Node::parse)?;
        host.node_address = self.read(
            &columns.node_address,
            "an IPv4 address",
            values::node_address,
        )?;
        if let Some((title, key)) = self.first_filled(&columns.key) {
            // Clouds list the name of a key, and people paste public ones.
            if key.contains('/') && !key.contains(char::is_whitespace)
                || title.to_lowercase().contains("path")
            {
                host.identity =
                    self.read(&columns.key, "a path", |key| values::path(key, folder))?;
            } else {
                roster.note(
                    "not used, because they hold no path to a key (see --identity)",
                    title,
                );
            }
        }
        let mut names = columns
            .name
            .iter()
            .filter_map(|column| self.text(&[*column]));
        if let Some(name) = names.find(|name| *name != address.name && !name.contains('@')) {
            host.node_name = roster.node_name(name);
        }
        roster.add(role, host, self.row.place)
    }

    fn address(&self) -> Result<Option<HostAddress>, Mistake> {
        let Some((title, _)) = self.first_filled(&self.columns.address) else {
            return Ok(None);
        };
        let needs_ip = mentions_ip(title);
        let expected = if needs_ip {
            "an IP address"
        } else {
            "a host's name or address"
        };
        self.read(&self.columns.address, expected, |cell| {
            // An address may be followed by its prefix length, its interface, or further addresses.
            let first = pattern!(r"(?s)^([0-9.]+)(?:/[0-9]+|\s*\(.*|[,\s]+[0-9][0-9.,\s]*)$")
                .replace(cell.text()?, "$1");
            let address: HostAddress = first.parse()?;
            // A word such as DHCP would pass for a host's name.
            if needs_ip && address.name.parse::<IpAddr>().is_err() {
                return Err(cell.is_not(expected));
            }
            Ok(address)
        })
    }

    fn read<T>(
        &self,
        columns: &[usize],
        expected: &str,
        read: impl FnOnce(&Node) -> Result<T, Mistake>,
    ) -> Result<Option<T>, Mistake> {
        let Some((title, text)) = self.first_filled(columns) else {
            return Ok(None);
        };
        let place = self.row.place;
        read(&Node::of_text(place, text)).map(Some).map_err(|_| {
            let cause = format!("the table's column `{title}` should hold {expected}");
            place
                .mistake(cause)
                .suggest("correct the cell, or remove the row")
        })
    }

    fn text(&self, columns: &[usize]) -> Option<&str> {
        self.first_filled(columns).map(|(_, text)| text)
    }

    /// The title and the text of the first of these cells that has a value.
    fn first_filled(&self, columns: &[usize]) -> Option<(&str, &str)> {
        let is_blank = pattern!(r"^(?i:-*|n/a|<none>|none|null)$");
        columns.iter().find_map(|column| {
            let text = self
                .row
                .cells
                .get(*column)
                .filter(|text| !is_blank.is_match(text))?;
            Some((self.header.cells[*column].as_str(), text.as_str()))
        })
    }
}

fn is_stopped(state: &str) -> bool {
    pattern!(r"(?i)^(stop|suspend|delet|terminat|shut|power(ed)? ?off|off|frozen|paused|inactive|retired|decommission)")
        .is_match(state)
}

/// The role in a cell such as `Control plane`, `worker (GPU)` or `controlplane,etcd,worker`.
/// `server` means a master only in a table that has agents.
fn role_in(cell: &str, has_agents: bool) -> Option<Role> {
    let cell = pattern!(r"\(.*\)|[ _-]*[0-9]+$")
        .replace_all(cell, "")
        .to_lowercase();
    let role = |part: &str| match part.trim().replace(' ', "_").as_str() {
        "both" => Some(Role::Both),
        "cp" => Some(Role::Master),
        "server" if has_agents => Some(Role::Master),
        "agent" => Some(Role::Worker),
        name => Role::usually_named(name).or(Role::named_by_an_installer(name)),
    };
    let roles = pattern!(r"[,+/;&]| and ").split(&cell).filter_map(role);
    roles.reduce(|first, second| if first == second { first } else { Role::Both })
}

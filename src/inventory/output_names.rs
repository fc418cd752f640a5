//! Which of Terraform's outputs hold the masters and the workers, judged by their names.

use super::Groups;
use super::roster::Role;
use super::values::listed;
use crate::config::{did_you_mean, pattern};
use indexmap::IndexMap;

/// An output of the addresses for ssh, perhaps with one of the same machines' private addresses.
pub struct Machines<'a> {
    pub output: &'a str,
    pub private: Option<&'a str>,
}

/// What a name such as `worker_2_public_ip` says.
struct Meaning {
    role: Role,
    number: Option<u64>,
    is_private: bool,
}

fn meaning(name: &str, role_of: fn(&str) -> Option<Role>) -> Option<Meaning> {
    let mut number = None;
    let mut is_private = false;
    let mut rest = Vec::new();
    let name = name.to_lowercase();
    for word in pattern!(r"k[038]s|rke2|ipv[46]|[a-z]+|[0-9]+").find_iter(&name) {
        match word.as_str() {
            "private" | "internal" => is_private = true,
            "public" | "external" | "floating" => {}
            "ip" | "ips" | "ipv4" | "address" | "addresses" | "host" | "hosts" => {}
            word => match word.parse() {
                Ok(own) => number = Some(own),
                Err(_) => rest.push(word),
            },
        }
    }
    let role = role_of(&rest.join("_"))?;
    Some(Meaning {
        role,
        number,
        is_private,
    })
}

pub fn choose<'a>(
    names: &[&'a str],
    role: Role,
    chosen: &'a Groups,
) -> Result<Vec<Machines<'a>>, String> {
    let mut machines = Vec::new();
    for output in chosen.of(role) {
        if !names.contains(&output.as_str()) {
            let guess = did_you_mean(output, names.iter().copied());
            return Err(format!(
                "{}: there is no output `{output}` among {}{guess}",
                role.flag(),
                listed(names)
            ));
        }
        machines.push(Machines {
            output,
            private: None,
        });
    }
    if !machines.is_empty() {
        return Ok(machines);
    }

    // Beside an output that is usual or chosen, another installer's outputs may well be another cluster.
    let is_usual = |name: &&str| meaning(name, Role::usually_named).is_some();
    let role_of = if chosen.is_empty() && !names.iter().any(is_usual) {
        Role::named_by_an_installer
    } else {
        Role::usually_named
    };
    let mut by_number: IndexMap<Option<u64>, Vec<(bool, &str)>> = IndexMap::new();
    for name in names.iter().filter(|name| !chosen.has(name)) {
        if let Some(meaning) = meaning(name, role_of).filter(|meaning| meaning.role == role) {
            by_number
                .entry(meaning.number)
                .or_default()
                .push((meaning.is_private, name));
        }
    }
    // Beside `worker_ips`, an output `worker_1_ip` repeats one of them.
    if by_number.contains_key(&None) {
        by_number.retain(|number, _| number.is_none());
    }
    by_number.sort_keys();
    for mut outputs in by_number.into_values() {
        outputs.sort();
        machines.push(match outputs[..] {
            [(_, output)] => Machines {
                output,
                private: None,
            },
            [(false, output), (true, private)] => Machines {
                output,
                private: Some(private),
            },
            _ => {
                let several = listed(outputs.iter().map(|(_, name)| name));
                return Err(format!(
                    "several outputs fit; choose with {} from: {several}",
                    role.flag()
                ));
            }
        });
    }
    Ok(machines)
}

//! The cluster file's `hooks` and `files`: the user's own commands and files for hosts.

use crate::config::yaml::{Mistake, Node};
use crate::config::{Hook, HookEvent, Hooks, Roles, Upload, did_you_mean, pattern};
use crate::inventory::values;
use std::path::{Path, PathBuf};

const EVENTS: [HookEvent; 8] = [
    HookEvent::BeforeInstall,
    HookEvent::AfterInstall,
    HookEvent::BeforeJoin,
    HookEvent::AfterJoin,
    HookEvent::BeforeUpgrade,
    HookEvent::AfterUpgrade,
    HookEvent::BeforeReset,
    HookEvent::AfterReset,
];

pub fn hooks(node: &Node) -> Result<Hooks, Mistake> {
    node.allow_keys(&EVENTS.map(HookEvent::name))?;
    let mut hooks = Hooks::new();
    for event in EVENTS {
        let list: Option<Vec<Hook>> =
            node.field(event.name(), |list| list.items().iter().map(hook).collect())?;
        if let Some(list) = list
            && !list.is_empty()
        {
            hooks.insert(event, list);
        }
    }
    Ok(hooks)
}

fn hook(node: &Node) -> Result<Hook, Mistake> {
    if !node.is_map() {
        return Ok(Hook {
            run: command(node)?,
            hosts: Roles::All,
        });
    }
    node.allow_keys(&["run", "hosts"])?;
    Ok(Hook {
        run: node.required("run", command)?,
        hosts: node.field("hosts", roles)?.unwrap_or_default(),
    })
}

fn command(node: &Node) -> Result<String, Mistake> {
    let text = node.text()?;
    if text.trim().is_empty() {
        return Err(node
            .place
            .mistake("the command is empty; write it, or remove it"));
    }
    Ok(text.to_owned())
}

fn roles(node: &Node) -> Result<Roles, Mistake> {
    node.parse_with(|text| match text {
        "all" => Ok(Roles::All),
        "masters" => Ok(Roles::Masters),
        "workers" => Ok(Roles::Workers),
        _ => Err(format!(
            "{text:?} is not all, masters or workers{}",
            did_you_mean(text, ["all", "masters", "workers"])
        )),
    })
}

pub fn uploads(list: &Node, folder: &Path) -> Result<Vec<Upload>, Mistake> {
    let upload = |node: &Node| {
        node.allow_keys(&["from", "to", "mode", "owner", "hosts"])?;
        Ok(Upload {
            from: node.required("from", |from| source(from, folder))?,
            to: node.required("to", target)?,
            mode: node.field("mode", mode)?.unwrap_or(0o644),
            owner: node.field("owner", owner)?.unwrap_or_else(|| "root".into()),
            hosts: node.field("hosts", roles)?.unwrap_or_default(),
        })
    };
    list.items().iter().map(upload).collect()
}

fn source(node: &Node, folder: &Path) -> Result<PathBuf, Mistake> {
    let path = values::path(node, folder)?;
    let cause = match std::fs::metadata(&path) {
        Ok(found) if found.is_file() => return Ok(path),
        Ok(_) => "it is not a regular file; list a folder's files one by one".to_owned(),
        Err(error) => format!("{error}; a relative path starts at the cluster file's folder"),
    };
    Err(node
        .place
        .mistake(format!("cannot read {}: {cause}", path.display())))
}

fn target(node: &Node) -> Result<String, Mistake> {
    node.parse_with(|text| {
        let is_name =
            |part: &str| !matches!(part, "" | "." | "..") && !part.contains(char::is_control);
        let is_absolute = text
            .strip_prefix('/')
            .is_some_and(|rest| rest.split('/').all(is_name));
        if !is_absolute {
            return Err(format!(
                "{text:?} is not an absolute path that ends in the file's name, such as /etc/motd"
            ));
        }
        Ok(text.to_owned())
    })
}

/// A file mode: octal with or without its 0, as chmod reads it.
fn mode(node: &Node) -> Result<u32, Mistake> {
    node.parse_with(|text| {
        let digits = pattern!(r"^(?:0o?)?([0-7]{3,4})$").captures(text);
        let mode = digits.and_then(|digits| u32::from_str_radix(&digits[1], 8).ok());
        mode.ok_or_else(|| format!("{text:?} is not an octal mode such as 0644"))
    })
}

fn owner(node: &Node) -> Result<String, Mistake> {
    node.parse_with(|text| {
        if !pattern!(r"^(?-u:\w[\w.-]*(:\w[\w.-]*)?)$").is_match(text) {
            return Err(format!("{text:?} is not USER or USER:GROUP"));
        }
        Ok(text.to_owned())
    })
}

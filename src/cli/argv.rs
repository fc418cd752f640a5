//! What argh lacks: `--version`, `--flag=value`, the old script's words, shared flags, and flags from variables.

use super::flags::Flags;
use super::groups::Group;
use super::subcommand::{Action, PROGRAM, Subcommand};
use super::unknown;
use crate::config::{pattern, resolve};
use crate::failure::{Failure, Result};
use crate::report::Style;
use argh::{EarlyExit, FlagInfo, FlagInfoKind};
use std::collections::HashMap;

pub const ALIASES: [(&str, &str); 5] = [
    ("master", "setup-master"),
    ("workers", "setup-workers"),
    ("helm", "setup-helm"),
    ("ceph", "setup-ceph"),
    ("clean", "reset"),
];

pub enum Call<'a> {
    Command(Words<'a>),
    /// For one command, or for the whole program.
    Help(Option<&'static str>),
    Version,
}

/// A command's words, with every flag under its long name and the variables filled in.
pub struct Words<'a> {
    command: &'a Subcommand,
    /// A switch has no value.
    flags: Vec<(&'static str, Option<String>)>,
    positional: Vec<String>,
    from_variables: Vec<&'static str>,
}

pub fn read<'a>(commands: &'a [Subcommand], given: &[String]) -> Result<Call<'a>> {
    let Some((first, rest)) = given.split_first() else {
        return Err(Failure::usage("no command was given").hint(format!(
            "begin with `{PROGRAM} setup-master HOST`, or see: {PROGRAM} --help"
        )));
    };
    match first.as_str() {
        "-h" | "--help" | "help" => match rest.first() {
            Some(command) if !command.starts_with('-') && command != "help" => {
                read(commands, &[command.clone(), "--help".into()])
            }
            _ => Ok(Call::Help(None)),
        },
        "-V" | "--version" | "version" => Ok(Call::Version),
        _ => read_words(commands, find_command(commands, first, rest.first())?, rest),
    }
}

fn find_command<'a>(
    commands: &'a [Subcommand],
    word: &str,
    next: Option<&String>,
) -> Result<&'a Subcommand> {
    let name = ALIASES
        .iter()
        .find(|(alias, _)| *alias == word)
        .map_or(word, |(_, name)| name);
    let command = commands.iter().find(|command| command.info.name == name);
    command.ok_or_else(|| unknown::command(commands, word, next))
}

fn read_words<'a>(
    commands: &[Subcommand],
    command: &'a Subcommand,
    given: &[String],
) -> Result<Call<'a>> {
    let mut words = Words {
        command,
        flags: Vec::new(),
        positional: Vec::new(),
        from_variables: Vec::new(),
    };
    let mut seen = Vec::new();
    let mut given = given.iter().map(String::as_str);
    while let Some(word) = given.next() {
        if word == "--" {
            words.positional.extend(given.by_ref().map(String::from));
        } else if !word.starts_with('-') || word == "-" {
            words.positional.push(word.to_owned());
        } else {
            let (spelled, attached) = word
                .split_once('=')
                .map_or((word, None), |(flag, value)| (flag, Some(value)));
            let own = find_flag(command.info.flags, spelled);
            let Some(flag) = own.or_else(|| find_flag(command.tolerated_flags(), spelled)) else {
                return Err(unknown::flag(commands, command, spelled));
            };
            let value = match flag.kind {
                FlagInfoKind::Switch => attached.or(Some("true")),
                FlagInfoKind::Option { .. } => attached.or_else(|| given.next()),
            };
            let value =
                value.ok_or_else(|| Failure::usage(format!("{} needs a value", flag.long)))?;
            if own.is_some() {
                words.add(flag, value, flag.long)?;
                seen.push(flag.long);
            }
        }
    }
    if seen.contains(&"--help") {
        return Ok(Call::Help(Some(command.info.name)));
    }
    for flag in command
        .info
        .flags
        .iter()
        .filter(|flag| !seen.contains(&flag.long))
    {
        if let Some(value) = resolve::from_variable(flag.long) {
            words.add(flag, &value, &resolve::variable_for(flag.long))?;
            words.from_variables.push(flag.long);
        }
    }
    Ok(Call::Command(words))
}

impl Words<'_> {
    /// `source` is the flag or variable to blame for a switch's value that is neither true nor false.
    fn add(&mut self, flag: &FlagInfo<'static>, value: &str, source: &str) -> Result<()> {
        if flag.kind != FlagInfoKind::Switch {
            self.flags.push((flag.long, Some(value.to_owned())));
        } else if is_on(source, value)? {
            self.flags.push((flag.long, None));
        }
        Ok(())
    }

    pub fn style(&self) -> Style {
        let output = self
            .flags
            .iter()
            .filter(|(flag, _)| self.command.group_of(flag) == Some(Group::Output));
        let words = output.flat_map(|(flag, value)| [Some(flag.to_string()), value.clone()]);
        style_of(&words.flatten().collect::<Vec<_>>())
    }

    /// Hands each flag to the argh struct that has it.
    pub fn parse(&self) -> Result<(Action, Flags)> {
        let mut own = Vec::new();
        let mut shared: HashMap<Group, Vec<&str>> = self
            .command
            .groups
            .iter()
            .map(|group| (*group, Vec::new()))
            .collect();
        for (flag, value) in &self.flags {
            let words = match self.command.group_of(flag) {
                Some(group) => shared.entry(group).or_default(),
                None => &mut own,
            };
            words.push(*flag);
            words.extend(value.as_deref());
        }
        // After `--`, a host named `help` is a host.
        own.push("--");
        own.extend(self.positional.iter().map(String::as_str));

        let reword = |exit: EarlyExit| {
            reworded(
                exit.output.trim(),
                self.command.info.name,
                &self.from_variables,
            )
        };
        let flags = Flags::parse(&shared, self.from_variables.clone()).map_err(reword)?;
        Ok(((self.command.parse)(&own).map_err(reword)?, flags))
    }
}

/// argh's complaint, in the tool's own words.
fn reworded(complaint: &str, command: &str, from_variables: &[&str]) -> Failure {
    let mut hint = format!("see: {PROGRAM} {command} --help");
    let bad_value =
        pattern!(r"(?s)^Error parsing option '(\S+)' with value '.*?': (.*)").captures(complaint);
    let message = if let Some(parts) = bad_value {
        let source = if from_variables.contains(&&parts[1]) {
            resolve::variable_for(&parts[1])
        } else {
            parts[1].into()
        };
        format!("{source}: {}", &parts[2])
    } else if let Some(parts) = pattern!(r"^Required .*:\s+(\S+)").captures(complaint) {
        format!("{command} needs {}", &parts[1])
    } else if let Some(word) = complaint.strip_prefix("Unrecognized argument: ") {
        let flag = match command {
            "upgrade" => Some("--to"),
            "status" | "verify" | "kubeconfig" | "token" | "backup" | "renew-certs"
            | "setup-helm" => Some("--master"),
            _ => None,
        };
        hint = flag.map_or(hint, |flag| format!("did you mean `{flag} {word}`?"));
        format!("{command} does not take the argument `{word}`")
    } else {
        complaint.to_owned()
    };
    Failure::usage(message).hint(hint)
}

/// Read from the words, so that even a usage error is reported in the style that was asked for.
pub fn style_of(words: &[String]) -> Style {
    let has = |flag: &str| words.iter().any(|word| word == flag);
    let progress = words
        .windows(2)
        .find(|pair| pair[0] == "--progress")
        .and_then(|pair| pair[1].parse().ok());
    Style {
        json: has("--json"),
        verbose: has("--verbose"),
        timings: has("--timings"),
        progress: progress.unwrap_or_default(),
    }
}

fn find_flag(
    flags: impl IntoIterator<Item = &'static FlagInfo<'static>>,
    spelled: &str,
) -> Option<&'static FlagInfo<'static>> {
    let spelled = if spelled == "-h" { "--help" } else { spelled };
    let is_it = |flag: &&FlagInfo| {
        flag.long == spelled
            || flag
                .short
                .is_some_and(|short| spelled == format!("-{short}"))
    };
    flags.into_iter().find(is_it)
}

fn is_on(name: &str, value: &str) -> Result<bool> {
    match value.to_lowercase().as_str() {
        "1" | "true" | "yes" | "on" => Ok(true),
        "0" | "false" | "no" | "off" => Ok(false),
        _ => Err(Failure::usage(format!(
            "{name}: {value:?} is not true or false"
        ))),
    }
}

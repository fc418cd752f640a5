//! The errors for a command or a flag that does not exist, each with the best guess at what was meant.

use super::other_tools_words;
use super::subcommand::{PROGRAM, Subcommand};
use crate::config::did_you_mean;
use crate::failure::Failure;

/// `next` is the word after it, if there is one.
pub fn command(commands: &[Subcommand], word: &str, next: Option<&String>) -> Failure {
    let names = || commands.iter().map(|command| command.info.name);
    let unknown = |guess: String| Failure::usage(format!("unknown command `{word}`{guess}"));
    if word.starts_with('-') {
        return unknown(String::new()).hint("flags go after the command");
    }
    // As in `setup master` or `delete node`.
    let joined = format!("{word}-{}", next.map_or("", String::as_str));
    let see_help = format!("see: {PROGRAM} --help");
    if names().any(|name| name == joined) {
        return unknown(suggestion(Some(&joined))).hint(see_help);
    }
    match other_tools_words::command(&joined).or(other_tools_words::command(word)) {
        Some(answer) => unknown(suggestion(answer.word)).hint(answer.advice),
        None => unknown(did_you_mean(word, names())).hint(see_help),
    }
}

pub fn flag(commands: &[Subcommand], command: &Subcommand, spelled: &str) -> Failure {
    let name = command.info.name;
    let unknown = |guess: String| Failure::usage(format!("{name} has no flag `{spelled}`{guess}"));
    let see_help = format!("see: {PROGRAM} {name} --help");
    let answer = other_tools_words::flag(spelled, |flag| command.offers(flag));
    if let Some(answer) = &answer {
        if !answer.advice.is_empty() {
            return unknown(suggestion(answer.word)).hint(answer.advice);
        }
        if answer.word.is_some() {
            return unknown(suggestion(answer.word)).hint(see_help);
        }
    }

    let owners = commands.iter().filter(|other| other.offers(spelled));
    let owners = Vec::from_iter(owners.map(|other| other.info.name).take(5));
    if !owners.is_empty() {
        return unknown(String::new()).hint(format!(
            "leave it out; it belongs to commands such as: {}",
            owners.join(", ")
        ));
    }
    // A word that has a meaning elsewhere is no typing mistake.
    let mut guess = String::new();
    if answer.is_none() {
        guess = did_you_mean(spelled, command.offered_flags().map(|flag| flag.long));
    }
    if guess.is_empty() && answer.is_none() && !spelled.starts_with("--") && spelled.len() > 2 {
        return unknown(guess).hint(format!(
            "put a space before a flag's value; a host's name cannot start with '-'; {see_help}"
        ));
    }
    unknown(guess).hint(see_help)
}

fn suggestion(word: Option<&str>) -> String {
    word.map_or_else(String::new, |word| format!("; did you mean `{word}`?"))
}

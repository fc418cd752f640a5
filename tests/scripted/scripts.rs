//! Holds a step to its scripts: each is a file of scripts/remote, and together they declare exactly its inputs.

use super::step::{Input, Step};
use crate::support::{HOST_SCRIPTS, ROOT};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

const FIRST_LINE: &str = "# shellcheck shell=bash\n";
/// Variables that session.sh sets.
const OF_THE_SESSION: [&str; 7] = [
    "STATE",
    "TEST_NAMESPACES",
    "INCOMING",
    "TRANSIT",
    "TOKENS",
    "WATCHES",
    "LOGIN_USER",
];
/// Four open a session, and the others are written to the host as files.
const OF_NO_STEP: [&str; 6] = [
    "login.sh",
    "session.sh",
    "library.sh",
    "copies.sh",
    "routes.sh",
    "follow-nodes.sh",
];

/// The text of each script that a step may hold, by its file's name.
static SCRIPTS: LazyLock<BTreeMap<String, String>> = LazyLock::new(|| {
    let mut scripts = HOST_SCRIPTS.clone();
    scripts.retain(|name, _| !OF_NO_STEP.contains(&name.as_str()));
    scripts
});

/// The files that the step's script is made of. Panics at shell that is in none.
pub fn files_of(step: &Step) -> Vec<&'static str> {
    // `:` only opens a connection.
    let parts = step
        .script
        .split(FIRST_LINE)
        .filter(|part| !["", ":"].contains(part));
    let file_of = |part: &str| {
        let found = SCRIPTS
            .iter()
            .find(|(_, text)| text.strip_prefix(FIRST_LINE) == Some(part));
        let (name, _) =
            found.unwrap_or_else(|| panic!("this is no file of scripts/remote:\n{part}"));
        name.as_str()
    };
    parts.map(file_of).collect()
}

/// Panics unless the inputs are what the scripts declare. A list's name is written with `[]`.
pub fn check_inputs(step: &Step) {
    let mut declared = BTreeSet::new();
    for line in step.script.lines() {
        let (names, kind) = match line
            .split_once(' ')
            .map(|(first, rest)| (first, rest.split_once(' ')))
        {
            Some(("declare", Some(("-g", names)))) => (names, ""),
            Some(("declare", Some(("-ga", names)))) => (names, "[]"),
            _ => continue,
        };
        let is_input = |name: &&str| *name == name.to_uppercase() && !OF_THE_SESSION.contains(name);
        declared.extend(
            names
                .split_whitespace()
                .filter(is_input)
                .map(|name| format!("{name}{kind}")),
        );
    }
    let given = step.inputs.iter().map(|(name, input)| match input {
        Input::Text(_) => name.clone(),
        Input::List(_) => format!("{name}[]"),
    });
    let given: BTreeSet<String> = given.collect();
    let missing: Vec<_> = declared.difference(&given).collect();
    let extra: Vec<_> = given.difference(&declared).collect();
    assert!(
        given == declared,
        "declared but not given: {missing:?}; given but not declared: {extra:?}"
    );
}

/// A snapshot ends with the scripts that its commands sent, and its own test keeps that list true.
#[test]
fn every_script_is_sent_in_some_snapshot() {
    let mut unsent: BTreeSet<&str> = SCRIPTS.keys().map(String::as_str).collect();
    for file in std::fs::read_dir(format!("{ROOT}/tests/snapshots")).unwrap() {
        let text = std::fs::read_to_string(file.unwrap().path()).unwrap();
        let (_, names) = text
            .split_once(super::snapshot::SCRIPTS_HEADING)
            .unwrap_or_default();
        for name in names.split_whitespace() {
            unsent.remove(name);
        }
    }
    assert!(
        unsent.is_empty(),
        "no test compares the inputs of {unsent:?}"
    );
}

#[test]
fn a_missing_extra_or_mistyped_input_is_noticed() {
    let script = "declare -g STATE NAME private\ndeclare -ga ITEMS\n";
    let passes = |inputs: &str| {
        let step = Step::parse(&format!("{inputs}\n{script}"), "1 none 'a step'");
        std::panic::catch_unwind(|| check_inputs(&step)).is_ok()
    };
    assert!(passes("NAME='a'\nITEMS=()"));
    assert!(!passes("NAME='a'"));
    assert!(!passes("NAME='a'\nITEMS=()\nMORE=''"));
    assert!(!passes("NAME='a'\nITEMS='b'"));
}

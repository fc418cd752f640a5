//! The choice of the fault scenarios that a run of CI takes.

use crate::support::{ROOT, Run};
use std::collections::BTreeMap;
use xshell::{Shell, cmd};

/// The names of the scenarios that `make test-faults` runs, one to a line.
fn fault_scenarios() -> String {
    let shell = Shell::new().unwrap();
    let tests = std::env::current_exe().unwrap();
    let list = cmd!(shell, "{tests} --list --ignored ::faults::");
    let list = list.read().unwrap();
    let names = list.lines().filter_map(|line| line.strip_suffix(": test"));
    names.map(|name| format!("{name}\n")).collect()
}

fn fault_slice(names: &str, hash: Option<&str>) -> Run {
    let shell = Shell::new().unwrap();
    let command = cmd!(shell, "{ROOT}/scripts/fault-slice {hash...}");
    Run::of("fault-slice", command.stdin(names))
}

#[test]
fn every_scenario_or_each_of_its_parts_is_in_exactly_one_slice() {
    let names = fault_scenarios();
    let slices = fault_slice(&names, None).ok().stdout;
    let mut parts: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for slice in slices.lines() {
        let (part, names) = slice.split_once(' ').unwrap();
        for name in names.split(' ') {
            parts.entry(name).or_default().push(part);
        }
    }
    assert_eq!(parts.len(), names.lines().count());
    for name in names.lines() {
        let count = parts[name].len();
        assert_eq!(count > 1, name.contains("::strikes::"), "{name}");
        let whole = Vec::from_iter((1..=count).map(|part| format!("{part}/{count}")));
        assert_eq!(parts[name], whole, "{name}");
    }
}

#[test]
fn each_slice_is_chosen_by_some_hash_and_says_how_to_repeat_it() {
    let names = "s::a::faults::one\ns::a::faults::two\ns::strikes::faults::reset\n";
    for (hash, strikes, chosen) in [
        ("abcdef0123", "1/1", "s::a::faults::one s::a::faults::two"),
        ("abcdef1123", "1/3", "s::strikes::faults::reset"),
        ("abcdef2123", "2/3", "s::strikes::faults::reset"),
        ("abcdef3123", "3/3", "s::strikes::faults::reset"),
    ] {
        fault_slice(names, Some(hash))
            .ok()
            .prints(&format!("{strikes} {chosen}"))
            .says(&format!(
                "make scenario LAB_STRIKES={strikes} NAME='--exact {chosen}'"
            ));
    }
}

#[test]
fn no_hash_or_no_scenario_is_an_error_and_not_an_empty_slice() {
    fault_slice("one\n", Some(""))
        .exits(2)
        .says("not a commit's hash");
    fault_slice("", Some("abcdef0"))
        .exits(2)
        .says("no scenarios");
}

//! What is released and stays: every command's flags, the variables, and the fields of `--json`.
//!
//! Something new passes, and UPDATE_SNAPSHOTS=1 adds it to the files. Nothing takes an entry out of them.

mod json;

use crate::scripted::{World, mirror_address, snapshot_path};
use regex::Regex;
use std::collections::{BTreeMap, BTreeSet};

/// Words, under headings.
type Listing = BTreeMap<String, BTreeSet<String>>;

fn read(name: &str) -> Listing {
    let text = std::fs::read_to_string(snapshot_path(name)).unwrap();
    let section = |text: &str| {
        let (heading, words) = text.split_once('\n')?;
        Some((
            heading.to_owned(),
            words.split_whitespace().map(String::from).collect(),
        ))
    };
    text.split("\n\n").filter_map(section).collect()
}

#[track_caller]
fn assert_holds_all_released(name: &str, found: Listing) {
    let mut released = read(name);
    let mut missing = Vec::new();
    for (heading, words) in &released {
        for word in words {
            // A field that was only seen as null is listed without a type.
            let is_it = |own: &String| own == word || own.starts_with(&format!("{word}:"));
            if !found.get(heading).is_some_and(|own| own.iter().any(is_it)) {
                missing.push(format!("{heading}: {word}"));
            }
        }
    }
    assert!(
        missing.is_empty(),
        "released, and now gone or changed: {missing:#?}"
    );

    if std::env::var_os("UPDATE_SNAPSHOTS").is_some() {
        for (heading, words) in found {
            released.entry(heading).or_default().extend(words);
        }
        let layout = textwrap::Options::new(110)
            .initial_indent("  ")
            .subsequent_indent("  ")
            .break_words(false);
        let layout = layout.word_splitter(textwrap::WordSplitter::NoHyphenation);
        let section = |(heading, words): (String, BTreeSet<String>)| {
            format!(
                "{heading}\n{}\n",
                textwrap::fill(&Vec::from_iter(words).join(" "), &layout)
            )
        };
        let sections: Vec<String> = released.into_iter().map(section).collect();
        std::fs::write(snapshot_path(name), sections.join("\n")).unwrap();
    } else {
        assert!(!released.is_empty(), "{name} lists nothing");
    }
}

/// A flag that takes a value ends in `=`, and a short form is listed as in `-f/--file`.
#[test]
fn every_released_command_and_flag_is_there() {
    let world = World::fresh();
    let overview = world.run("--help").ok().stdout;
    let command = Regex::new(r"(?m)^  ([a-z][a-z-]+)  ").unwrap();
    let flag = Regex::new(r"(?m)^  (?:(-\w), )?(--[a-z-]+)( [A-Z])?").unwrap();
    let commands = command
        .captures_iter(&overview)
        .map(|found| found.extract::<1>().1[0]);
    let released = read("interface-flags");
    let mut found = Listing::new();
    for command in commands.chain(["master", "workers", "helm", "ceph", "clean"]) {
        let help = world.run(&format!("{command} --help")).ok().stdout;
        let flags = found.entry(command.to_owned()).or_default();
        // A flag that does nothing for a command has left its help, and must still be accepted.
        for spelled in released.get(command).into_iter().flatten() {
            let words = spelled.replace('=', " x");
            let long = words.split(' ').next().unwrap();
            let is_listed = flag
                .captures_iter(&help)
                .any(|parts| long.ends_with(&parts[2]));
            if !is_listed && world.run(&format!("{command} --help {words}")).code == 0 {
                flags.insert(spelled.clone());
            }
        }
        for parts in flag.captures_iter(&help) {
            flags.insert(format!(
                "{}{}",
                &parts[2],
                if parts.get(3).is_some() { "=" } else { "" }
            ));
            flags.extend(
                parts
                    .get(1)
                    .map(|short| format!("{}/{}", short.as_str(), &parts[2])),
            );
        }
    }
    assert_holds_all_released("interface-flags", found);
}

/// Command lines that take the flags between them. There is no host m9, so none gets far.
const LINES: [&str; 7] = [
    "up --master m9",
    "token --master m9",
    "init --output -",
    "join m9",
    "upgrade --master m9",
    "bundle --output lab.bundle --kubernetes-version 1.1",
    "demo start ./chart --master m9",
];

/// A variable counts as read if a value that fits nothing is complained of.
#[test]
fn every_released_variable_is_read() {
    let world = World::fresh();
    let flags = read("interface-flags");
    let mut tried = BTreeSet::new();
    let mut found = Listing::new();
    for line in LINES {
        let command = line.split(' ').next().unwrap();
        let names = flags[command]
            .iter()
            .filter_map(|flag| flag.strip_prefix("--"));
        // Two variables have no flag.
        let own = match command {
            "up" => Some("workers"),
            "join" => Some("token"),
            _ => None,
        };
        for name in names.map(|name| name.trim_end_matches('=')).chain(own) {
            let variable = format!("K8S_CLUSTER_{}", name.to_uppercase().replace('-', "_"));
            if line.contains(&format!("--{name} ")) || !tried.insert(name) {
                continue;
            }
            let run = world.run(&format!("{variable}='%no /good' {line}"));
            let complaints = [&variable, "%no", &format!("--{name}:"), "not a join string"];
            if run.code == 2 && complaints.iter().any(|text| run.stderr.contains(text)) {
                found
                    .entry(command.to_owned())
                    .or_default()
                    .insert(variable);
            }
        }
    }
    assert_holds_all_released("interface-variables", found);
}

/// Those that a bad value alone does not give away.
#[test]
fn the_other_released_variables_have_their_effect() {
    let world = World::fresh();
    let run = |variables: &str, line: &str| {
        let variables = variables
            .split(' ')
            .map(|pair| format!("K8S_CLUSTER_{pair} "));
        world.run(&format!("{}{line}", variables.collect::<String>()))
    };
    run(
        "MASTER=m1 NO_PROXY=shop.test",
        &format!("up w1 --endpoint {}", mirror_address()),
    )
    .ok();
    assert!(world.cluster().record().to_string().contains("shop.test"));
    run(
        "OUTPUT=a.backup KNOWN_HOSTS=keys SSH_OPTION=Port=2200",
        "backup --master m1",
    )
    .ok();
    let login = world.log().logins("m1")[0].clone();
    assert!(
        world.path("a.backup").exists() && login.contains("/keys") && login.contains("Port=2200")
    );
    run("BACKUP=b.backup", "upgrade --master m1 --to 1.37 --dry-run")
        .ok()
        .says("b.backup");
    run("MERGE=1", "kubeconfig --master m1")
        .ok()
        .says("now has the context");
    run(
        "CLUSTER_NET=10.1.0.0/24 PUBLIC_NET=10.2.0.0/24 MODE=baremetal",
        "setup-ceph --master m1 --nodes w1 --device sdb",
    )
    .says("cluster network 10.1.0.0/24")
    .says("public network 10.2.0.0/24")
    .says("the mode baremetal");
    run("ARCH=mips", "bundle -o lab.bundle")
        .exits(2)
        .says("mips");
    run(
        "CHART_VERSION=9.9",
        &format!(
            "demo start web --master m1 --repo http://{}",
            mirror_address()
        ),
    )
    .exits(2)
    .says("has no chart web 9.9");
    world.write("hosts.ini", "[heads]\nm1\n[hands]\nw1\n");
    run(
        "MASTER_GROUP=heads WORKER_GROUP=hands",
        "hosts -f hosts.ini",
    )
    .ok()
    .says("master   m1")
    .says("worker   w1");
}

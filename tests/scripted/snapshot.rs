//! What commands did to the made-up hosts, as text that is compared with a file in tests/snapshots.

use super::cluster::text;
use super::log::Log;
use super::render::{indented, inputs};
use super::step::Step;
use super::{World, mirror, scripts};
use crate::support::{ROOT, Run};
use regex::Regex;
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

/// What differs from run to run, or is too long to read, and what stands in its place.
static MASKS: LazyLock<Vec<(Regex, &str)>> = LazyLock::new(|| {
    let masks = [
        (r"(?-u:\b)[a-z0-9]{6}\.[a-z0-9]{16}(?-u:\b)", "<token>"),
        (
            r#"(TOKEN_ID: |token-id: |token-secret: |bootstrap-token-)"?[a-z0-9]+"?"#,
            "$1<random>",
        ),
        (
            r"(k8s-cluster-verify-|k8s-cluster-test-)[a-z0-9]{5}",
            "$1<random>",
        ),
        (r"20[0-9]{2}-?[0-9]{2}-?[0-9]{2}T[0-9:.]+Z", "<time>"),
        (
            r"(?s)-----BEGIN CERTIFICATE-----.*?-----END CERTIFICATE-----",
            "<certificate>",
        ),
        (r"LS0tLS1CRUdJTi[A-Za-z0-9+/=]+", "<certificate in base64>"),
        (r"(?-u:\b)([0-9a-f]{8})[0-9a-f]{56}(?-u:\b)", "$1..."),
    ];
    masks
        .map(|(pattern, mask)| (Regex::new(pattern).unwrap(), mask))
        .into()
});

pub const SCRIPTS_HEADING: &str = "The scripts that were sent:";

pub fn snapshot_path(name: &str) -> PathBuf {
    Path::new(ROOT).join(format!("tests/snapshots/{name}.txt"))
}

pub struct Snapshot<'a> {
    world: &'a World,
    text: String,
    /// Where each long text was first shown, so that it is shown only once.
    shown: BTreeMap<String, String>,
    scripts: BTreeSet<&'static str>,
}

impl<'a> Snapshot<'a> {
    pub fn of(world: &'a World) -> Snapshot<'a> {
        Snapshot {
            world,
            text: String::new(),
            shown: BTreeMap::new(),
            scripts: BTreeSet::new(),
        }
    }

    /// Runs a command, and notes its outcome, its messages, and each host's changing steps with their inputs.
    #[track_caller]
    pub fn run(&mut self, line: &str) -> Run {
        let run = self.world.run(&format!("{line} --json --progress json"));
        writeln!(self.text, "$ {line}\nexit {}", run.code).unwrap();
        self.note_outcomes(&run.json());
        self.note_messages(&run.stderr);
        let log = self.world.log();
        self.note_steps(&log);
        self.scripts.extend(
            log.entries
                .iter()
                .flat_map(|entry| scripts::files_of(&entry.step)),
        );
        self.text.push('\n');
        run
    }

    fn note_outcomes(&mut self, document: &Value) {
        for host in document["hosts"].as_array().into_iter().flatten() {
            let steps: Vec<&str> = host["steps"].as_array().unwrap().iter().map(text).collect();
            let line = format!(
                "{} {}: {}",
                text(&host["host"]),
                text(&host["outcome"]),
                steps.join("; ")
            );
            writeln!(self.text, "{}", line.trim_end_matches([':', ' '])).unwrap();
        }
    }

    /// By host, since hosts advance side by side. The lines of progress depend on timing, and are left out.
    fn note_messages(&mut self, stderr: &str) {
        let mut events: Vec<Value> = stderr
            .lines()
            .map(|line| serde_json::from_str(line).expect(line))
            .collect();
        events.retain(|event| {
            event["event"] != "step" && !text(&event["message"]).starts_with("full logs")
        });
        // Repairs are noted beside the wait for DNS, and either may come first.
        events.sort_by_key(|event| {
            let is_repair = text(&event["message"]).starts_with("repaired: ");
            (text(&event["host"]).to_owned(), is_repair)
        });
        for event in &events {
            let title = format!("{} {}", text(&event["event"]), text(&event["host"]));
            let (first, rest) = text(&event["message"])
                .split_once('\n')
                .unwrap_or((text(&event["message"]), ""));
            writeln!(self.text, "{}: {first}", title.trim_end()).unwrap();
            let place = format!("{}, {first}", text(&event["host"]));
            let rest = self.once(&place, indented(rest, 0), 4);
            self.text += &rest;
        }
    }

    fn note_steps(&mut self, log: &Log) {
        let mut changes: Vec<_> = log
            .entries
            .iter()
            .filter(|entry| entry.step.is_change())
            .collect();
        changes.sort_by_key(|entry| subject(&entry.host, &entry.step));
        for entry in changes {
            let Step {
                name,
                lock,
                seconds,
                ..
            } = &entry.step;
            let subject = subject(&entry.host, &entry.step);
            let place = if subject == entry.host {
                String::new()
            } else {
                format!("on {}, ", entry.host)
            };
            writeln!(
                self.text,
                "\n[{subject}] {name} ({place}lock {lock}, {seconds} s)"
            )
            .unwrap();
            for (label, value) in inputs(&entry.step) {
                let shown = if value.contains('\n') {
                    let place = format!("[{subject}] {name}");
                    format!("\n{}", self.once(&place, indented(&value, 4), 4))
                } else {
                    format!("{}\n", format!(" {value}").trim_end())
                };
                write!(self.text, "  {label}:{shown}").unwrap();
            }
        }
    }

    /// The text itself the first time, and after that a pointer to it.
    fn once(&mut self, place: &str, text: String, indent: usize) -> String {
        if text.lines().count() < 4 {
            return text;
        }
        let masked = self.masked(&text);
        if let Some(earlier) = self.shown.get(&masked) {
            return indented(&format!("<as above, in {earlier}>"), indent);
        }
        self.shown.insert(masked, place.to_owned());
        text
    }

    fn masked(&self, text: &str) -> String {
        let home = self.world.path("");
        let mut text = text.replace(&*home.to_string_lossy(), "~/");
        text = text.replace(&mirror::address().to_string(), "<mirror>");
        for (pattern, mask) in MASKS.iter() {
            text = pattern.replace_all(&text, *mask).into_owned();
        }
        text
    }

    /// Compares with the file of this name. With UPDATE_SNAPSHOTS=1 it writes the file instead.
    #[track_caller]
    pub fn assert_matches(self, name: &str) {
        let actual = self.masked(&self.text);
        let path = snapshot_path(name);
        if std::env::var_os("UPDATE_SNAPSHOTS").is_some() {
            let scripts: String = self
                .scripts
                .iter()
                .map(|name| format!("  {name}\n"))
                .collect();
            std::fs::write(&path, format!("{actual}{SCRIPTS_HEADING}\n{scripts}")).unwrap();
        }
        let file = std::fs::read_to_string(&path).unwrap_or_default();
        let (stored, listed) = file.split_once(SCRIPTS_HEADING).unwrap_or_default();
        let advice = format!(
            "{} differs; if that is meant, set UPDATE_SNAPSHOTS=1",
            path.display()
        );
        assert!(
            stored == actual,
            "{advice}\n{}",
            similar::TextDiff::from_lines(stored, &actual).unified_diff()
        );
        // Further scripts may be sent: a wait that is slow looks for trouble.
        for script in listed.split_whitespace() {
            assert!(
                self.scripts.contains(script),
                "{advice}\n{script} was not sent"
            );
        }
    }
}

/// Whom a step is about. What a master does for a node is listed with that node, which keeps the order stable.
fn subject(host: &str, step: &Step) -> String {
    if step.is("create a join token") || step.is("delete the join token") {
        return "token".to_owned();
    }
    let arguments = if step.has("ARGUMENTS") {
        step.list("ARGUMENTS")
    } else {
        &[]
    };
    let words: Vec<&str> = arguments
        .iter()
        .map(String::as_str)
        .filter(|word| !word.starts_with('-'))
        .collect();
    match words[..] {
        ["drain" | "uncordon", node, ..] | [_, "node", node, ..] => node.to_owned(),
        // A made-up pod's name ends in its node's.
        ["delete", "pod", .., pod] => pod.rsplit('-').next().unwrap().to_owned(),
        _ => host.to_owned(),
    }
}

//! The only place that prints. Progress goes to stderr, results to stdout, and all of it is redacted.

mod logs;
mod output;
mod prompt;
mod redact;
mod summary;
mod table;
mod terminal;
mod timings;

pub use logs::{remember_master, remembered_masters, timestamp};
pub use output::{Progress, Style, is_stdout_closed, print};
pub use prompt::{ask_secret, confirm, is_interactive};
pub use redact::redact;
pub use summary::{HostOutcome, Outcome, Summary, finish};
pub use table::table;

use crate::failure::{Failure, Kind};
use indicatif::ProgressBar;
use output::{Event, event, reporter};
use std::collections::BTreeSet;
use std::sync::Mutex;

/// Chooses the style and starts the run's clock. Call it before anything is printed.
pub fn start(style: Style) {
    timings::now();
    output::set_style(style);
}

/// A host has begun a step or a wait.
pub fn step(host: &str, text: &str) {
    logs::append(host, &format!("== {text}"));
    timings::mark(host, Some(&redact(text)));
    match &reporter().terminal {
        Some(terminal) => terminal.show_step(host, &redact(text)),
        None => event(Event::Step, Some(host), text),
    }
}

/// A line of a remote command's output: always logged, shown with `-v`.
pub fn output(host: &str, line: &str) {
    logs::append(host, line);
    if reporter().style.verbose {
        event(Event::Output, Some(host), line);
    }
}

/// Lines that the user's own command printed. They go to stdout as they are, and to no log.
pub fn host_output(lines: &[u8]) {
    let show = || output::print_bytes(lines);
    match &reporter().terminal {
        Some(terminal) => terminal.suspend(show),
        None => show(),
    }
}

/// Whether stdout is reserved for the one document of `--json`.
pub fn is_json() -> bool {
    reporter().style.json
}

pub fn note(host: Option<&str>, text: &str) {
    logged_event(Event::Note, host, text);
}

/// A run may survey its hosts more than once, so a warning that has been given is not repeated.
pub fn warn(host: Option<&str>, text: &str) {
    static GIVEN: Mutex<BTreeSet<(Option<String>, String)>> = Mutex::new(BTreeSet::new());
    let is_new = GIVEN
        .lock()
        .unwrap()
        .insert((host.map(Into::into), text.to_owned()));
    if is_new {
        logged_event(Event::Warning, host, text);
    }
}

/// A host's work is over. A failure is shown now, while the other hosts go on.
pub fn host_done(host: &str, result: Result<&str, &Failure>) {
    host_idle(host);
    match result {
        Ok(text) => logged_event(Event::Done, Some(host), text),
        Err(failure) if matches!(failure.kind, Kind::Skipped | Kind::Interrupted) => {
            logged_event(Event::Note, Some(host), &failure.message);
        }
        Err(failure) => logged_event(Event::Error, Some(host), &failure.to_string()),
    }
}

/// Takes away a host's live line.
pub fn host_idle(host: &str) {
    timings::mark(host, None);
    if let Some(terminal) = &reporter().terminal {
        terminal.remove(host);
    }
}

/// A download's progress bar. Without a terminal, one line is printed and the bar is hidden.
pub fn download(name: &str, bytes: Option<u64>) -> ProgressBar {
    match &reporter().terminal {
        Some(terminal) => terminal.download_bar(name, bytes),
        None => {
            event(Event::Step, None, &format!("download {name}"));
            ProgressBar::hidden()
        }
    }
}

fn logged_event(kind: Event, host: Option<&str>, text: &str) {
    if let Some(host) = host {
        logs::append(host, &format!("{}: {text}", kind.name()));
    }
    event(kind, host, text);
}

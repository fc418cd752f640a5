//! Writing to stdout and stderr, in the style that the flags chose.

use super::redact;
use super::terminal::Terminal;
use std::io::{ErrorKind, IsTerminal, Write};
use std::str::FromStr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::SystemTime;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Progress {
    #[default]
    Auto,
    Plain,
    Json,
}

impl FromStr for Progress {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text {
            "auto" => Ok(Progress::Auto),
            "plain" => Ok(Progress::Plain),
            "json" => Ok(Progress::Json),
            _ => Err(format!("{text:?} is not auto, plain or json")),
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Style {
    pub json: bool,
    pub verbose: bool,
    pub timings: bool,
    pub progress: Progress,
}

#[derive(Default)]
pub struct Reporter {
    pub style: Style,
    /// The live display, if stderr is a terminal that can show one.
    pub terminal: Option<Terminal>,
}

static REPORTER: OnceLock<Reporter> = OnceLock::new();
static STDOUT_CLOSED: AtomicBool = AtomicBool::new(false);
static STDOUT_ERROR: OnceLock<String> = OnceLock::new();

pub fn reporter() -> &'static Reporter {
    REPORTER.get_or_init(Reporter::default)
}

/// Has no effect once something has been printed.
pub fn set_style(style: Style) {
    let dumb = std::env::var("TERM").is_ok_and(|term| term == "dumb");
    let live = style.progress == Progress::Auto && std::io::stderr().is_terminal() && !dumb;
    REPORTER.get_or_init(|| Reporter {
        style,
        terminal: live.then(Terminal::default),
    });
}

/// The kinds of progress line.
#[derive(Clone, Copy)]
pub enum Event {
    Step,
    Output,
    Note,
    Warning,
    Done,
    Error,
}

impl Event {
    /// The `event` field of `--progress json`, so these words must not change.
    pub fn name(self) -> &'static str {
        match self {
            Event::Step => "step",
            Event::Output => "output",
            Event::Note => "note",
            Event::Warning => "warning",
            Event::Done => "done",
            Event::Error => "error",
        }
    }
}

/// Writes text to stdout as it is, with one line end.
pub fn print(text: &str) {
    print_bytes(format!("{}\n", text.trim_end_matches('\n')).as_bytes());
}

/// A reader that has gone, such as `head`, is no error.
pub fn print_bytes(bytes: &[u8]) {
    let mut stdout = std::io::stdout().lock();
    if let Err(error) = stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        STDOUT_CLOSED.store(true, Ordering::Relaxed);
        if error.kind() != ErrorKind::BrokenPipe {
            STDOUT_ERROR.get_or_init(|| error.to_string());
        }
    }
}

/// Whether a write to stdout has failed, for any reason.
pub fn is_stdout_closed() -> bool {
    STDOUT_CLOSED.load(Ordering::Relaxed)
}

/// Why some output was lost, if any was.
pub fn stdout_error() -> Option<&'static String> {
    STDOUT_ERROR.get()
}

/// Writes one redacted progress line to stderr.
pub fn event(kind: Event, host: Option<&str>, text: &str) {
    let text = redact(text);
    let time = humantime::format_rfc3339_millis(SystemTime::now()).to_string();
    let Reporter { style, terminal } = reporter();
    if style.progress == Progress::Json {
        return to_stderr(
            &serde_json::json!({"time": time, "event": kind.name(), "host": host, "message": text})
                .to_string(),
        );
    }
    let host = host.map_or_else(String::new, |host| format!("{host}: "));
    let label = match kind {
        Event::Error => console::style("error: ").red().bold(),
        Event::Warning => console::style("warning: ").yellow(),
        _ => console::style(""),
    };
    let line = format!("{}{host}{text}", label.for_stderr());
    match terminal {
        Some(terminal) => terminal.suspend(|| to_stderr(&line)),
        None => to_stderr(&format!("{} {line}", &time[11..19])),
    }
}

fn to_stderr(line: &str) {
    let _ = std::io::stderr().write_all(format!("{line}\n").as_bytes());
}

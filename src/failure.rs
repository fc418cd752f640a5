//! The one error type: what went wrong, the lines that show it, and what to do next.

use serde::Serialize;
use std::fmt::{self, Display};

pub type Result<T> = std::result::Result<T, Failure>;

/// Ordered by precedence: when hosts fail in different ways, the greatest sets the exit code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    /// Not attempted, because something it depends on failed.
    Skipped,
    TimedOut,
    Refused,
    Failed,
    Usage,
    Interrupted,
}

impl Kind {
    pub fn exit_code(self) -> u8 {
        match self {
            Kind::Failed | Kind::Skipped => 1,
            Kind::Usage => 2,
            Kind::Refused => 3,
            Kind::TimedOut => 4,
            Kind::Interrupted => 130,
        }
    }
}

/// Where to look for a failure's cause before it is shown.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Diagnose {
    /// Nowhere: its message says all there is to say.
    No,
    /// In the output of the step that failed.
    FromOutput,
    /// Also in what containerd, the kubelet and the control plane have logged on the host.
    FromServices,
}

#[derive(Clone, Debug, Serialize)]
pub struct Failure {
    pub kind: Kind,
    pub step: Option<String>,
    pub message: String,
    pub evidence: Vec<String>,
    pub hint: Option<String>,
    #[serde(skip)]
    pub diagnose: Diagnose,
}

impl Failure {
    pub fn new(kind: Kind, message: impl Display) -> Self {
        Failure {
            kind,
            step: None,
            message: message.to_string(),
            evidence: Vec::new(),
            hint: None,
            diagnose: Diagnose::No,
        }
    }

    pub fn failed(message: impl Display) -> Self {
        Self::new(Kind::Failed, message)
    }

    pub fn usage(message: impl Display) -> Self {
        Self::new(Kind::Usage, message)
    }

    pub fn refused(message: impl Display) -> Self {
        Self::new(Kind::Refused, message)
    }

    pub fn skipped(message: impl Display) -> Self {
        Self::new(Kind::Skipped, message)
    }

    pub fn timed_out(message: impl Display) -> Self {
        Self::new(Kind::TimedOut, message)
    }

    pub fn interrupted() -> Self {
        Self::new(Kind::Interrupted, "interrupted").hint("run the same command again to finish")
    }

    pub fn hint(mut self, hint: impl Display) -> Self {
        self.hint = Some(hint.to_string());
        self
    }

    /// Names the step, unless a more precise one is named already.
    pub fn in_step(self, step: &str) -> Self {
        self.in_host_step(step, Diagnose::No)
    }

    /// The same, for a step that ran on a host, where more may be found out.
    pub fn in_host_step(mut self, step: &str, diagnose: Diagnose) -> Self {
        if self.step.is_none() {
            self.step = Some(step.to_owned());
            self.diagnose = diagnose;
        }
        self
    }

    pub fn evidence(mut self, lines: impl IntoIterator<Item = String>) -> Self {
        self.evidence.extend(lines);
        self
    }

    /// Changes the kind. An interruption stays one, so that the exit code remains 130.
    pub fn with_kind(mut self, kind: Kind) -> Self {
        if !self.is_interruption() {
            self.kind = kind;
        }
        self
    }

    /// A refusal promises that nothing was changed. This takes the promise back, in the exit code and in the words.
    pub fn after_changes(mut self) -> Self {
        if self.kind == Kind::Refused {
            self.kind = Kind::Failed;
        }
        self.message = self.message.replace("; nothing was changed", "");
        self
    }

    /// The line most likely to say why: the last of its evidence, or else its message.
    pub fn last_line(&self) -> &str {
        self.evidence.last().unwrap_or(&self.message)
    }

    pub fn is_interruption(&self) -> bool {
        self.kind == Kind::Interrupted
    }
}

impl Display for Failure {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        if let Some(step) = &self.step {
            write!(out, "{step}: ")?;
        }
        write!(out, "{}", self.message)?;
        for line in &self.evidence {
            write!(out, "\n    | {line}")?;
        }
        match &self.hint {
            Some(hint) => write!(out, "\n    fix: {hint}"),
            None => Ok(()),
        }
    }
}

/// Turns a library's error into a [`Failure`] that says what was being attempted.
pub trait Context<T> {
    fn or_fail(self, attempt: impl Display) -> Result<T>;
    fn or_usage(self, attempt: impl Display) -> Result<T>;
}

impl<T, E: Display> Context<T> for std::result::Result<T, E> {
    fn or_fail(self, attempt: impl Display) -> Result<T> {
        self.map_err(|error| Failure::failed(format!("{attempt}: {error}")))
    }

    fn or_usage(self, attempt: impl Display) -> Result<T> {
        self.map_err(|error| Failure::usage(format!("{attempt}: {error}")))
    }
}

//! What a check found.

use crate::config::Check;
use crate::failure::Failure;
use crate::node::Machine;
use serde::Serialize;

#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub host: String,
    pub check: Check,
    /// False for a warning.
    pub refuses: bool,
    pub message: String,
    pub fix: String,
}

impl Finding {
    pub fn refusal(
        host: &str,
        check: Check,
        message: impl Into<String>,
        fix: impl Into<String>,
    ) -> Finding {
        Finding {
            host: host.to_owned(),
            check,
            refuses: true,
            message: message.into(),
            fix: fix.into(),
        }
    }

    pub fn warning(
        host: &str,
        check: Check,
        message: impl Into<String>,
        fix: impl Into<String>,
    ) -> Finding {
        Finding {
            refuses: false,
            ..Finding::refusal(host, check, message, fix)
        }
    }

    /// All of one host's refusals as one failure.
    pub fn failure(refusals: &[&Finding]) -> Failure {
        let mut messages = Vec::new();
        let mut fixes = Vec::new();
        for Finding {
            check,
            message,
            fix,
            ..
        } in refusals
        {
            messages.push(format!("[{check}] {message}"));
            if Check::SKIPPABLE.contains(check) {
                fixes.push(format!("{fix} (or: --skip-check {check})"));
            } else {
                fixes.push(fix.clone());
            }
        }
        Failure::refused(messages.join("\n    "))
            .hint(fixes.join("\n    fix: "))
            .in_step("check")
    }
}

/// Collects one host's findings.
pub struct Findings<'a> {
    pub machine: &'a Machine,
    pub all: Vec<Finding>,
}

impl Findings<'_> {
    pub fn new(machine: &Machine) -> Findings<'_> {
        Findings {
            machine,
            all: Vec::new(),
        }
    }

    pub fn refuse(&mut self, check: Check, message: impl Into<String>, fix: impl Into<String>) {
        self.all.push(Finding::refusal(
            &self.machine.spec.label(),
            check,
            message,
            fix,
        ));
    }

    pub fn warn(&mut self, check: Check, message: impl Into<String>, fix: impl Into<String>) {
        self.all.push(Finding::warning(
            &self.machine.spec.label(),
            check,
            message,
            fix,
        ));
    }
}

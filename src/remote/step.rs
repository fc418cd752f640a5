//! A step is a value: scripts, their inputs, and what kind of effect they have.

use super::script;
use super::service::Service;
use crate::failure::Diagnose;
use std::collections::HashMap;
use std::fmt::Display;
use std::path::PathBuf;
use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Effect {
    Reads,
    /// Reads, but not while another run is changing the host.
    ReadsAtRest,
    Changes,
    /// Changes the cluster through the host, for long, and leaves the host itself free for other steps.
    ChangesCluster,
    /// A change that belongs to the run, such as its token: unlisted, and finished even after Ctrl-C.
    Housekeeping,
}

#[derive(Clone, Debug)]
pub(super) enum Input {
    Text(String),
    List(Vec<String>),
}

/// A text file that must change. `after: None` removes it.
#[derive(Clone, Debug, PartialEq)]
pub struct FileChange {
    pub path: String,
    pub before: Option<String>,
    pub after: Option<String>,
    pub mode: &'static str,
    /// The service that must restart to see the change.
    pub service: Option<Service>,
}

impl FileChange {
    pub fn create(path: &str, text: &str, service: Option<Service>) -> FileChange {
        let after = Some(format!("{}\n", text.trim_end()));
        FileChange {
            path: path.to_owned(),
            before: None,
            after,
            mode: "644",
            service,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Step {
    pub name: String,
    pub(super) effect: Effect,
    pub(super) scripts: Vec<&'static str>,
    pub(super) inputs: Vec<(&'static str, Input)>,
    pub(super) files: Vec<FileChange>,
    pub(super) uploads: Vec<PathBuf>,
    pub(super) limit: Duration,
    pub(super) diagnose: Diagnose,
    pub(super) is_temporary: bool,
}

impl Step {
    pub fn reads(name: impl Display, script: &'static str) -> Step {
        Step {
            name: name.to_string(),
            effect: Effect::Reads,
            scripts: vec![script],
            inputs: Vec::new(),
            files: Vec::new(),
            uploads: Vec::new(),
            limit: Duration::from_secs(60),
            diagnose: Diagnose::FromOutput,
            is_temporary: false,
        }
    }

    pub fn changes(name: impl Display, script: &'static str) -> Step {
        Step {
            effect: Effect::Changes,
            ..Step::reads(name, script).within(300)
        }
    }

    pub fn named(self, name: impl Display) -> Step {
        Step {
            name: name.to_string(),
            ..self
        }
    }

    pub fn at_rest(self) -> Step {
        Step {
            effect: Effect::ReadsAtRest,
            ..self
        }
    }

    pub fn without_lock(self) -> Step {
        Step {
            effect: Effect::ChangesCluster,
            ..self
        }
    }

    pub fn housekeeping(self) -> Step {
        Step {
            effect: Effect::Housekeeping,
            ..self.within(45)
        }
    }

    /// The run itself undoes this change, so the summary does not count it.
    pub fn temporary(self) -> Step {
        Step {
            is_temporary: true,
            ..self
        }
    }

    /// If the step fails, the cause may be in the logs of containerd, the kubelet or the control plane.
    pub fn involving_services(self) -> Step {
        Step {
            diagnose: Diagnose::FromServices,
            ..self
        }
    }

    pub fn within(self, seconds: u64) -> Step {
        Step {
            limit: Duration::from_secs(seconds),
            ..self
        }
    }

    /// Sends a script of shared functions ahead of the step's own.
    pub fn using(mut self, script: &'static str) -> Step {
        self.scripts.insert(self.scripts.len() - 1, script);
        self
    }

    /// Sets an input of the script, in place of any earlier value.
    pub fn text(self, name: &'static str, value: impl Display) -> Step {
        self.input(name, Input::Text(value.to_string()))
    }

    /// The script sees false as an empty string.
    pub fn flag(self, name: &'static str, value: bool) -> Step {
        self.text(name, if value { "yes" } else { "" })
    }

    pub fn list(self, name: &'static str, items: impl IntoIterator<Item = impl Display>) -> Step {
        let items = items.into_iter().map(|item| item.to_string());
        self.input(name, Input::List(items.collect()))
    }

    fn input(mut self, name: &'static str, value: Input) -> Step {
        self.inputs.retain(|(earlier, _)| *earlier != name);
        self.inputs.push((name, value));
        self
    }

    /// Files for the script's `write_files`, and for a dry run's diff.
    pub fn files(self, files: Vec<FileChange>) -> Step {
        let step = self
            .using(script!("session/files"))
            .list("FILE_PATHS", files.iter().map(|file| &file.path))
            .list(
                "FILE_TEXTS",
                files
                    .iter()
                    .map(|file| file.after.as_deref().unwrap_or_default()),
            )
            .list(
                "FILE_MODES",
                files
                    .iter()
                    .map(|file| if file.after.is_some() { file.mode } else { "" }),
            )
            .list(
                "FILE_SERVICES",
                files
                    .iter()
                    .map(|file| file.service.map_or("", Service::name)),
            );
        Step { files, ..step }
    }

    /// Local files that the script finds, by their own names, in `$INCOMING`.
    pub fn uploads(self, uploads: Vec<PathBuf>) -> Step {
        Step { uploads, ..self }
    }
}

/// What a script returned with `value` and `result`. Empty for a step that a dry run skipped.
#[derive(Clone, Debug, Default)]
pub struct Results(pub HashMap<String, String>);

impl Results {
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }

    /// The result, or an empty string.
    pub fn text(&self, key: &str) -> &str {
        self.get(key).unwrap_or_default()
    }

    pub fn has(&self, key: &str) -> bool {
        self.0.contains_key(key)
    }
}

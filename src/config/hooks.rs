//! The user's own commands and files for hosts.

use std::collections::BTreeMap;
use std::path::PathBuf;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum HookEvent {
    BeforeInstall,
    AfterInstall,
    BeforeJoin,
    AfterJoin,
    BeforeUpgrade,
    AfterUpgrade,
    BeforeReset,
    AfterReset,
}

impl HookEvent {
    pub fn name(self) -> &'static str {
        match self {
            HookEvent::BeforeInstall => "before-install",
            HookEvent::AfterInstall => "after-install",
            HookEvent::BeforeJoin => "before-join",
            HookEvent::AfterJoin => "after-join",
            HookEvent::BeforeUpgrade => "before-upgrade",
            HookEvent::AfterUpgrade => "after-upgrade",
            HookEvent::BeforeReset => "before-reset",
            HookEvent::AfterReset => "after-reset",
        }
    }
}

/// The hosts that a hook or a file is for.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Roles {
    #[default]
    All,
    Masters,
    Workers,
}

impl Roles {
    pub fn include(self, is_master: bool) -> bool {
        self == Roles::All || (self == Roles::Masters) == is_master
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Hook {
    pub run: String,
    pub hosts: Roles,
}

pub type Hooks = BTreeMap<HookEvent, Vec<Hook>>;

#[derive(Clone, Debug, PartialEq)]
pub struct Upload {
    /// Absolute, on this machine.
    pub from: PathBuf,
    /// Absolute, on the host.
    pub to: String,
    pub mode: u32,
    /// `user` or `user:group`.
    pub owner: String,
    pub hosts: Roles,
}

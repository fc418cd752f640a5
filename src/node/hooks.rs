//! Running the user's own commands on a host.

use super::machine::SurveyedHost;
use super::marker::Marker;
use crate::config::HookEvent;
use crate::failure::Result;
use crate::fleet::Run;
use crate::remote::{Step, script};

/// What a hook is told about its host.
pub struct Variables {
    pub node: String,
    pub address: String,
    pub is_master: bool,
}

impl Variables {
    pub fn of(node: &SurveyedHost) -> Variables {
        Variables {
            node: node.machine.name.to_string(),
            address: node.machine.address.to_string(),
            is_master: node.machine.is_master(),
        }
    }
}

/// `None` if the user has no commands for this event on this host.
pub fn step(run: &Run, event: HookEvent, host: &Variables) -> Option<Step> {
    let hooks = run.config.hooks.get(&event)?.iter();
    let hooks = hooks.filter(|hook| hook.hosts.include(host.is_master));
    let commands: Vec<&str> = hooks.map(|hook| &*hook.run).collect();
    if commands.is_empty() {
        return None;
    }
    let step = Step::changes(
        format!("run the {} hook", event.name()),
        script!("node/hook"),
    )
    .text("MOMENT", event.name())
    .text("NODE", &host.node)
    .text("ADDRESS", &host.address)
    .text("ROLE", if host.is_master { "master" } else { "worker" })
    .list("COMMANDS", &commands);
    Some(step.within(1800))
}

pub fn run(run: &Run, event: HookEvent, node: &SurveyedHost) -> Result<()> {
    node.host
        .run_if(step(run, event, &Variables::of(node)))
        .map(drop)
}

/// A marker on the host keeps this hook owed until it has succeeded, however often the run is stopped.
pub fn after_join(run: &Run, node: &SurveyedHost) -> Result<()> {
    if node.machine.is_member() && !node.machine.facts.has_marker(Marker::AfterJoin) {
        return Ok(());
    }
    self::run(run, HookEvent::AfterJoin, node)
}

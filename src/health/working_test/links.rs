//! Trying the links, on all hosts at once, until they work or the time is up.

use super::blame::{self, Tried};
use super::broken::{Broken, STEP};
use super::plan::{self, NodePlan, Source};
use super::pods::StartedPods;
use crate::config::Cni;
use crate::failure::{Failure, Result};
use crate::fleet::{self, QUICK_WORK};
use crate::health::nodes::JudgedNode;
use crate::health::test_objects::ECHO_PORT;
use crate::node::paths;
use crate::process::{interrupt, random_text};
use crate::remote::{Results, Step, script};
use crate::report;
use std::time::{Duration, Instant};

/// Gives each test pod that can be entered a server. Returns the nodes where that failed.
pub fn start_servers(nodes: &[&JudgedNode], pods: &StartedPods) -> Result<Vec<Broken>> {
    let failed = fleet::parallel_map(nodes, QUICK_WORK, |node| {
        let step = Step::reads(
            "serve in the test pod",
            script!("health/working-test/serve"),
        )
        .using(script!("health/working-test/pod"))
        .text("POD_UID", &pods.on_node.get(&node.name)?.uid)
        .text("PORT", ECHO_PORT);
        let failure = node.login.as_ref()?.0.run(step).err()?;
        Some(Broken::beyond_repair(node, failure))
    });
    interrupt::check()?;
    Ok(failed.into_iter().flatten().collect())
}

/// One try of the links.
pub struct Round {
    pub plans: Vec<NodePlan>,
    /// How long the links get, counted from the first round.
    pub patience: Duration,
}

/// Each round is planned anew, since CoreDNS's pods may come and go. A node whose links have all worked is done.
/// `plan` is told whether a round has failed already.
pub fn try_all(
    nodes: &[&JudgedNode],
    cni: &Cni,
    plan: impl Fn(bool) -> Result<Round>,
) -> Result<Vec<Broken>> {
    let started = Instant::now();
    let mut pending = Vec::from_iter((0..nodes.len()).filter(|at| nodes[*at].login.is_some()));
    for at in &pending {
        report::step(&nodes[*at].host.label, STEP);
    }
    let mut is_retry = false;
    while !pending.is_empty() {
        let Round { plans, patience } = plan(is_retry)?;
        let answers =
            fleet::parallel_map(&pending, QUICK_WORK, |at| try_from(nodes[*at], &plans[*at]));
        interrupt::check()?;
        let mut found = vec![Results::default(); nodes.len()];
        for (at, answer) in pending.iter().zip(answers) {
            match answer {
                Ok(answer) => found[*at] = answer,
                Err(failure) => return Ok(vec![Broken::beyond_repair(nodes[*at], failure)]),
            }
        }
        for at in pending.extract_if(.., |at| found[*at].0.is_empty()) {
            report::host_idle(&nodes[at].host.label);
        }
        if pending.is_empty() {
            break;
        }
        if is_retry {
            let tried = tried(nodes, &plans, &found);
            if plan::enforces_policies(cni) && blame::is_only_kept_inside(&tried) {
                report::warn(
                    None,
                    "no test pod reaches its host's name server; that is taken for a policy of yours, since DNS works",
                );
                pending
                    .iter()
                    .for_each(|at| report::host_idle(&nodes[*at].host.label));
                break;
            }
            if started.elapsed() >= patience {
                return Ok(blame::nodes(nodes, cni, &tried));
            }
        }
        is_retry = true;
        interrupt::sleep(Duration::from_millis(200))?;
    }
    Ok(Vec::new())
}

/// What is wrong with each broken link, by its position in the plan.
fn try_from(node: &JudgedNode, plan: &NodePlan) -> Result<Results> {
    let (connection, _) = node.login.as_ref().expect("it was reached");
    let words = plan.links.iter().map(|link| match link.source {
        Source::Pod => format!("pod {}", link.test),
        Source::Host => format!("host {}", link.test),
    });
    let step = Step::reads("send test packets", script!("health/working-test/links"))
        .using(script!("health/working-test/pod"))
        .using(script!("health/working-test/exchanges"))
        .text("POD_UID", &plan.pod_uid)
        .list("LINKS", words)
        .list("RESOLVERS", paths::RESOLVERS)
        // No name server has it in its cache, and none needs to ask another.
        .text("OUTSIDE_NAME", format!("{}.invalid", random_text(8)));
    let found = connection.run(step);
    connection.rest();
    let mut found = found?;
    if found.0.remove("tried") != Some(plan.links.len().to_string()) {
        return Err(Failure::failed("the host did not try its links").in_step(STEP));
    }
    Ok(found)
}

fn tried<'a>(
    nodes: &[&'a JudgedNode],
    plans: &'a [NodePlan],
    found: &'a [Results],
) -> Vec<Tried<'a>> {
    let mut all = Vec::new();
    for ((node, plan), found) in nodes.iter().zip(plans).zip(found) {
        if node.login.is_none() {
            continue;
        }
        for (position, link) in plan.links.iter().enumerate() {
            all.push(Tried {
                node: &node.name,
                link,
                fault: found.get(&position.to_string()),
            });
        }
    }
    all
}

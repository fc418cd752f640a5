//! What an upgrade will do: the versions that it passes through, each part's move, and the nodes that are waiting.

use super::upgrade;
use super::upgrade_parts::Move;
use crate::artifacts::Component;
use crate::config::Version;
use crate::failure::Result;
use crate::kube::ClusterState;
use crate::node::SurveyedHost;
use crate::node::install::programs;
use crate::report::{self, table};
use crate::spec;
use crate::survey::Survey;
use serde::Serialize;

#[derive(Serialize)]
pub struct Plan {
    /// The versions of Kubernetes, in order. kubeadm cannot skip a minor one.
    pub stops: Vec<Version>,
    parts: Vec<Part>,
    done: Vec<String>,
    waiting: Vec<String>,
}

#[derive(PartialEq, Serialize)]
struct Part {
    name: String,
    from: String,
    to: String,
}

impl Plan {
    /// `survey` is against the last version.
    pub fn of(cluster: &ClusterState, survey: &Survey, moves: &[Move]) -> Result<Plan> {
        let spec = &survey.spec;
        let mut plan = Plan {
            stops: stops(cluster, survey)?,
            parts: Vec::new(),
            done: Vec::new(),
            waiting: Vec::new(),
        };
        for node @ SurveyedHost { machine, .. } in &survey.nodes {
            if upgrade::has_work_left(spec, node) {
                plan.waiting.push(machine.name.to_string());
            } else {
                plan.done.push(machine.name.to_string());
            }
            let mut releases = programs::missing_releases(spec, machine);
            releases.sort_by_key(|release| release.component != Component::Kubelet);
            for release in releases {
                let name = match release.component {
                    Component::Kubeadm | Component::Kubectl => continue,
                    Component::Kubelet => "kubernetes",
                    other => other.name(),
                };
                let from = machine
                    .facts
                    .program(release.component)
                    .and_then(|own| own.version);
                plan.add(name, from.as_ref(), &release.version);
            }
        }
        for part in moves.iter().filter(|part| part.held.is_none()) {
            plan.add(&part.name, part.from.as_ref(), &part.to);
        }
        Ok(plan)
    }

    fn add(&mut self, name: &str, from: Option<&Version>, to: &Version) {
        let part = Part {
            name: name.into(),
            from: from.map_or("-".into(), Version::to_string),
            to: to.to_string(),
        };
        if !self.parts.contains(&part) {
            self.parts.push(part);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.parts.is_empty() && self.waiting.is_empty()
    }

    pub fn show(&self) {
        if self.is_empty() {
            return;
        }
        let rows = self
            .parts
            .iter()
            .map(|part| [&part.name, &part.from, &part.to].map(String::clone));
        let mut text = table(["PART", "FROM", "TO"], rows);
        let stops = Vec::from_iter(
            self.stops[..self.stops.len() - 1]
                .iter()
                .map(Version::to_string),
        );
        for (heading, items) in [
            ("by way of", &stops),
            ("done", &self.done),
            ("waiting", &self.waiting),
        ] {
            if !items.is_empty() {
                text = format!("{}\n{heading}: {}", text.trim_end(), items.join(", "));
            }
        }
        report::note(None, text.trim_end());
    }
}

fn stops(cluster: &ClusterState, survey: &Survey) -> Result<Vec<Version>> {
    let target = &survey.spec.version;
    let present = &cluster.version;
    let mut stops = Vec::new();
    // An earlier upgrade must be finished before the next minor version begins.
    let is_left_behind = |node: &SurveyedHost| {
        let version = |component| node.machine.facts.program(component)?.version;
        let is_older = version(Component::Kubelet).is_some_and(|own| own.0.minor < present.0.minor);
        is_older
            || (upgrade::has_begun(node) && version(Component::Kubeadm).as_ref() == Some(present))
    };
    if target.0.minor > present.0.minor && survey.nodes.iter().any(is_left_behind) {
        stops.push(present.clone());
    }
    for minor in present.0.minor + 1..target.0.minor {
        stops.push(spec::newest_patch(&survey.spec.cache, minor)?);
    }
    stops.push(target.clone());
    Ok(stops)
}

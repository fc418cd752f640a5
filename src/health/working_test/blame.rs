//! From broken links to the nodes at fault, and the words for each.

use super::broken::{Broken, STEP};
use super::plan::{Link, Source, Target};
use crate::config::Cni;
use crate::failure::Failure;
use crate::fleet::{self, QUICK_WORK};
use crate::health::nodes::JudgedNode;
use crate::health::test_objects;
use crate::remote::{Step, script};
use indexmap::IndexMap;
use std::collections::HashMap;

const MORE_LINKS_SHOWN: usize = 3;

pub struct Tried<'a> {
    pub node: &'a str,
    pub link: &'a Link,
    /// What links.sh said of it, if it is broken.
    pub fault: Option<&'a str>,
}

impl Tried<'_> {
    /// A link needs those of the lower levels, so its failure says nothing new while one of them is broken.
    fn level(&self) -> u8 {
        match (self.link.source, self.link.target) {
            (Source::Pod, Target::Pod) => 0,
            (_, Target::Pod | Target::DnsPod) => 1,
            _ => 2,
        }
    }

    fn peer(&self) -> &str {
        self.link.peer.as_deref().unwrap_or(self.node)
    }
}

pub fn nodes(nodes: &[&JudgedNode], cni: &Cni, tried: &[Tried]) -> Vec<Broken> {
    let blamed = at_fault(tried);
    let blamed = Vec::from_iter(
        nodes
            .iter()
            .filter_map(|node| Some((*node, blamed.get(node.name.as_str())?))),
    );
    fleet::parallel_map(&blamed, QUICK_WORK, |(node, links)| {
        let first = links[0];
        let more = links[1..].iter().take(MORE_LINKS_SHOWN);
        let failure = Failure::failed(message(first))
            .evidence(more.map(|link| message(link)))
            .evidence(suspects(node))
            .hint(fix(first, cni))
            .in_step(STEP);
        let is_beyond_the_node = first.link.target == Target::OutsideName
            || first.fault.is_some_and(|said| !said.starts_with("none"));
        Broken {
            restart_may_help: !is_beyond_the_node,
            ..Broken::beyond_repair(node, failure)
        }
    })
}

/// Whether all works but the way out of the cluster, and that is shut on every node. CoreDNS's pods then get out where
/// the test's do not, which no fault of a node would bring about.
pub fn is_only_kept_inside(tried: &[Tried]) -> bool {
    tried
        .iter()
        .all(|one| one.fault.is_some() == (one.link.target == Target::Outside))
}

/// Each node at fault, with its broken links. Of a link's two ends, that is the one with the greater share of broken
/// links, or both if nothing tells them apart.
fn at_fault<'a>(tried: &'a [Tried]) -> IndexMap<&'a str, Vec<&'a Tried<'a>>> {
    let broken = tried.iter().filter(|one| one.fault.is_some());
    let lowest = broken.map(Tried::level).min();
    let level = Vec::from_iter(tried.iter().filter(|one| Some(one.level()) == lowest));

    let mut counts: HashMap<&str, (f64, f64)> = HashMap::new();
    for one in &level {
        let is_broken = one.fault.is_some();
        if one.peer() != one.node {
            for end in [one.node, one.peer()] {
                let (broken, all) = counts.entry(end).or_default();
                *broken += f64::from(is_broken);
                *all += 1.0;
            }
        } else if is_broken {
            // No other node has a part in it.
            counts.insert(one.node, (f64::INFINITY, 1.0));
        }
    }
    let share = |node: &str| counts[node].0 / counts[node].1;

    let mut blamed: IndexMap<&str, Vec<&Tried>> = IndexMap::new();
    for one in level.into_iter().filter(|one| one.fault.is_some()) {
        if share(one.node) >= share(one.peer()) {
            blamed.entry(one.node).or_default().push(one);
        }
        if one.peer() != one.node && share(one.peer()) >= share(one.node) {
            blamed.entry(one.peer()).or_default().push(one);
        }
    }
    for (node, links) in &mut blamed {
        links.sort_by_key(|one| one.node != *node);
    }
    blamed
}

fn message(tried: &Tried) -> String {
    let Tried { node, link, fault } = tried;
    let (verdict, said) = fault
        .and_then(|all| all.split_once(' '))
        .unwrap_or_default();
    let Link { address, .. } = link;
    let source = match link.source {
        Source::Pod => format!("a pod on {node}"),
        Source::Host => format!("the host {node}"),
    };
    let on_peer = link.peer.as_ref().map(|peer| format!(" on {peer}"));
    let on_peer = on_peer.unwrap_or_default();
    let what = match link.target {
        Target::Pod => format!("cannot reach the pod{on_peer} at {address}"),
        Target::DnsPod => format!("gets no proper answer from CoreDNS{on_peer} at {address}"),
        Target::ApiService => format!("cannot reach the API server by its Service at {address}"),
        Target::Service => "cannot reach a new Service by its address".into(),
        Target::OwnService => "cannot reach itself through a Service".into(),
        Target::ServiceName => "cannot find a Service by its DNS name".into(),
        Target::SearchDomains => {
            return format!(
                "{source} gets a wrong address for a Service's name, because the search domain {said} answers for every name"
            );
        }
        Target::OutsideName => "cannot look up names outside the cluster".into(),
        Target::Outside => "cannot reach its host's name server, outside the cluster".into(),
    };
    match verdict {
        "large" => format!("{source} {what}: small packets pass, but none over about {said} bytes"),
        "wrong" => format!("{source} {what}: the answer is {said}"),
        _ if link.test.starts_with("size ") => {
            format!("{source} {what}: not even small packets pass ({said})")
        }
        _ => format!("{source} {what} ({said})"),
    }
}

fn fix(tried: &Tried, cni: &Cni) -> String {
    let Tried { node, link, fault } = tried;
    let is = |verdict| fault.is_some_and(|said| said.starts_with(verdict));
    if is("large") {
        return "give the hosts' interfaces an MTU that the whole path between them carries, and restart their pods; or remove the filter that drops large packets".into();
    }
    match link.target {
        Target::DnsPod | Target::ServiceName if is("wrong") => {
            "see CoreDNS's log and its ConfigMap, in kube-system".into()
        }
        Target::Pod if tried.peer() == *node => {
            format!("the firewall and the routes of {node} must let it reach its own pods")
        }
        Target::Pod => test_objects::between_nodes(cni),
        Target::DnsPod => format!(
            "{}; no NetworkPolicy may keep out port 53",
            test_objects::between_nodes(cni)
        ),
        Target::ApiService => format!(
            "see the log of kube-proxy on {node}; the masters must let the node and its pods reach the API server's port"
        ),
        Target::Service | Target::OwnService => format!(
            "see the log of kube-proxy on {node}, and whether other rules there come before its own"
        ),
        Target::ServiceName => format!(
            "the Service kube-dns must exist, the kubelet's clusterDNS must name it, and {node} must forward UDP port 53"
        ),
        Target::SearchDomains => format!(
            "take that domain out of the search list of {node}, or give its kubelet a file without it, as `resolv-conf` under `kubelet-args`"
        ),
        Target::OutsideName => "see CoreDNS's log and the `forward` line of its ConfigMap; the pods on its node must reach that host's name server".into(),
        Target::Outside => format!(
            "{node} must forward and masquerade what its pods send out of the cluster; see its firewall"
        ),
    }
}

/// If this fails, the failure only has less evidence.
fn suspects(node: &JudgedNode) -> Vec<String> {
    let step = Step::reads(
        "look for the cause",
        script!("health/working-test/suspects"),
    );
    let found = node
        .login
        .as_ref()
        .and_then(|(host, _)| host.run(step).ok());
    let found = found.unwrap_or_default();
    found.text("lines").lines().map(String::from).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The nodes at fault when each of these nodes calls every other, and the links that `is_broken` picks fail.
    fn blamed(nodes: &[&str], is_broken: impl Fn(&str, &str) -> bool) -> String {
        let link = |peer: &str| Link {
            source: Source::Pod,
            target: Target::Pod,
            peer: Some(peer.into()),
            address: String::new(),
            test: String::new(),
        };
        let links = Vec::from_iter(nodes.iter().map(|peer| link(peer)));
        let mut tried = Vec::new();
        for node in nodes {
            for (peer, link) in nodes.iter().zip(&links).filter(|(peer, _)| *peer != node) {
                let fault = is_broken(node, peer).then_some("none no answer");
                tried.push(Tried { node, link, fault });
            }
        }
        let mut names = Vec::from_iter(at_fault(&tried).into_keys());
        names.sort();
        names.join(" ")
    }

    #[test]
    fn the_node_that_all_broken_links_share_is_at_fault() {
        let four = ["m1", "w1", "w2", "w3"];
        assert_eq!(blamed(&four, |from, to| from == "w2" || to == "w2"), "w2");
        assert_eq!(blamed(&four, |_, to| to == "w3"), "w3");
        assert_eq!(blamed(&four, |from, _| from == "m1"), "m1");
    }

    #[test]
    fn both_ends_are_named_where_nothing_tells_them_apart() {
        let four = ["m1", "w1", "w2", "w3"];
        assert_eq!(
            blamed(&four, |from, to| (from, to) == ("w1", "w3")),
            "w1 w3"
        );
        assert_eq!(blamed(&four[..2], |from, _| from == "w1"), "m1 w1");
        assert_eq!(blamed(&four, |_, _| true), "m1 w1 w2 w3");
    }
}

//! Waiting for Nodes and system pods. All hosts that wait share one watch, and each looks out for its own trouble.

use super::admission::{self, Obstacle};
use super::failing_pods::{self, PodHistory, Trouble};
use super::{Wait, poll};
use crate::failure::{Diagnose, Failure, Kind, Result};
use crate::fleet::diagnosis;
use crate::kube::{Api, NodeView, PodView, Snapshot, SystemPods, Verdict, WatchCache};
use crate::remote::{Host, Step, script};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime};

/// How often a wait that is not over looks for a reason to give up.
const LOOK_FOR_TROUBLE: Duration = Duration::from_secs(4);
/// An API server may be away this long before it is examined.
const API_GRACE: Duration = Duration::from_secs(10);
/// A kubelet renews its lease every ten seconds.
const LEASE_RENEWAL: Duration = Duration::from_secs(12);

/// Picks the pods whose trouble would explain a wait.
type Concerns<'a> = &'a dyn Fn(&PodView) -> bool;

pub struct NodeWaits {
    api: Api,
    timeout: Duration,
    /// The DaemonSets, as `namespace/name`, that every node's network needs.
    daemon_sets: Vec<String>,
    cache: WatchCache,
    history: PodHistory,
    /// Set once the API server is found to be down for good.
    api_lost: Mutex<Option<Failure>>,
    /// When making a pod was last rehearsed, and what stood in the way.
    admission: Mutex<(Instant, Option<Obstacle>)>,
}

impl NodeWaits {
    pub fn new(api: &Api, timeout: Duration, daemon_sets: Vec<String>) -> NodeWaits {
        // On a master, no look may queue behind the steps that run there.
        let watcher = match api.own_node {
            Some(_) => api.clone(),
            None => Api::of(api.host.watch_connection()),
        };
        NodeWaits {
            api: api.clone(),
            timeout,
            cache: WatchCache::new(watcher, &daemon_sets),
            daemon_sets,
            history: PodHistory::default(),
            api_lost: Mutex::default(),
            admission: Mutex::new((Instant::now(), None)),
        }
    }

    /// Waits for the API server if it misses the question, so that one lost answer does not fail a whole build.
    pub fn nodes_now(&self) -> Result<Vec<NodeView>> {
        let failure = match &self.cache.nodes_after(Instant::now())?.answer {
            Ok(nodes) => return Ok(nodes.clone()),
            Err(failure) => failure.clone(),
        };
        let nodes = self.watch(
            &self.api.host,
            "wait for the list of nodes",
            |since| self.cache.nodes_after(since),
            |nodes| Verdict::Done(nodes.clone()),
            &|_| false,
        )?;
        // A dry run does not wait.
        nodes.ok_or(failure)
    }

    pub fn system_pods_now(&self) -> Result<SystemPods> {
        self.cache.pods_after(Instant::now())?.answer.clone()
    }

    pub fn registered(&self, host: &Host, name: &str) -> Result<()> {
        self.node_has(host, name, "the Node", |_| Some(()))
            .map(drop)
    }

    /// Waits until the Node exists and `pick` finds what it needs in it. A dry run gets `None`.
    pub fn node_has<T>(
        &self,
        host: &Host,
        name: &str,
        what: &str,
        pick: impl Fn(&NodeView) -> Option<T>,
    ) -> Result<Option<T>> {
        self.for_node(host, name, &format!("wait for {what}"), |node| {
            match pick(node) {
                Some(picked) => Verdict::Done(picked),
                None => Verdict::NotYet(format!("it has no {what} yet")),
            }
        })
    }

    /// `kubelet_started`, where the host could say, spares waiting for the next renewal of the lease.
    pub fn ready(
        &self,
        host: &Host,
        name: &str,
        kubelet_started: Option<SystemTime>,
    ) -> Result<()> {
        let mut first_lease = None;
        let judge = |node: &NodeView| {
            first_lease = first_lease.take().or(node.lease.clone());
            if node.is_freshly_ready(kubelet_started, &first_lease) {
                return Verdict::Done(());
            }
            if node.ready {
                self.cache.include_leases();
            }
            Verdict::NotYet(node.why_not_ready())
        };
        self.for_node(host, name, "wait for Ready", judge).map(drop)
    }

    /// Whether a node that still counts as Ready has stopped renewing its lease, as one that has just died.
    pub fn is_silent(&self, name: &str) -> bool {
        let lease = || {
            self.api
                .nodes()
                .ok()?
                .into_iter()
                .find(|node| node.name == name)?
                .lease
        };
        let first = lease();
        let renewed = poll(LEASE_RENEWAL, Duration::from_secs(1), || {
            if lease() == first {
                return Ok(Verdict::NotYet("its lease is not renewed".into()));
            }
            Ok(Verdict::Done(()))
        });
        first.is_some() && renewed.is_err_and(|failure| failure.kind == Kind::TimedOut)
    }

    /// Calico makes a node Ready before its own pod works, and kube-proxy is no part of Ready at all.
    pub fn network_pods(&self, host: &Host, name: &str) -> Result<()> {
        let judge = |pods: &SystemPods| self.judge_network(pods, name);
        self.for_pods(host, "wait for the network's pods", judge, &|pod| {
            self.serves_node(pod, name)
        })
    }

    pub fn judge_network(&self, pods: &SystemPods, name: &str) -> Verdict {
        if let Some(pod) = pods.on_node(name, &self.daemon_sets).find(|pod| !pod.ready) {
            return Verdict::NotYet(pod.describe());
        }
        // A node's own credentials do not show DaemonSets.
        if self.api.own_node.is_none()
            && let Some(set) = pods.unplaced(name, &self.daemon_sets)
        {
            return Verdict::NotYet(format!("{set} has no pod here yet"));
        }
        Verdict::Done(())
    }

    pub fn for_pods(
        &self,
        host: &Host,
        step: &str,
        judge: impl FnMut(&SystemPods) -> Verdict,
        concerns: Concerns,
    ) -> Result<()> {
        self.watch(
            host,
            step,
            |since| self.cache.pods_after(since),
            judge,
            concerns,
        )
        .map(drop)
    }

    fn for_node<T>(
        &self,
        host: &Host,
        name: &str,
        step: &str,
        mut judge: impl FnMut(&NodeView) -> Verdict<T>,
    ) -> Result<Option<T>> {
        let judge = |nodes: &Vec<NodeView>| match nodes.iter().find(|node| node.name == name) {
            Some(node) => judge(node),
            None => Verdict::NotYet(format!("the cluster has no node named {name}")),
        };
        self.watch(
            host,
            step,
            |since| self.cache.nodes_after(since),
            judge,
            &|pod| self.serves_node(pod, name),
        )
    }

    /// Judges each new snapshot, and between snapshots looks for trouble that waiting cannot cure.
    fn watch<S, T>(
        &self,
        host: &Host,
        step: &str,
        snapshot_after: impl Fn(Instant) -> Result<Arc<Snapshot<S>>>,
        mut judge: impl FnMut(&S) -> Verdict<T>,
        concerns: Concerns,
    ) -> Result<Option<T>> {
        let started = Instant::now();
        let mut seen = started;
        let mut answered = started;
        let mut examined = started;
        let wait = Wait {
            host,
            step,
            timeout: self.timeout,
            // The cache sets the pace.
            pause: Duration::ZERO,
            diagnose: Diagnose::FromServices,
        };
        let waited = wait.until(|| {
            let snapshot = snapshot_after(seen)?;
            seen = snapshot.asked;
            let verdict = match &snapshot.answer {
                Ok(answer) => {
                    answered = seen;
                    judge(answer)
                }
                Err(failure) => Verdict::NotYet(format!(
                    "the API server does not answer: {}",
                    failure.last_line()
                )),
            };
            let time_left = self.timeout.saturating_sub(started.elapsed());
            if !matches!(verdict, Verdict::NotYet(_)) || time_left.is_zero() {
                return Ok(verdict);
            }
            if answered.elapsed() > API_GRACE && self.api.own_node.is_none() {
                self.examine_api(time_left)?;
                answered = Instant::now();
            } else if examined.elapsed() > LOOK_FOR_TROUBLE {
                self.examine_node(host, concerns)?;
                self.examine_admission(started.elapsed())?;
                examined = Instant::now();
            }
            Ok(verdict)
        });
        match waited {
            Err(failure) if failure.kind == Kind::TimedOut => {
                Err(self.blame_pod(failure, concerns)?)
            }
            waited => waited,
        }
    }

    /// Adds to a time-out what the first failing pod says.
    fn blame_pod(&self, mut failure: Failure, concerns: Concerns) -> Result<Failure> {
        let failing = self.failing_pods(concerns)?;
        if let Some(pod) = failing.first() {
            failure = failure.evidence(failing_pods::evidence(&self.api, pod));
        }
        let is_starting =
            |pod: &PodView| matches!(pod.status.as_str(), "ContainerCreating" | "PodInitializing");
        let is_only_slow =
            |pod: &PodView| is_starting(pod) && !failing_pods::is_refused_a_sandbox(&self.api, pod);
        if failing.first().is_some_and(is_only_slow) {
            failure = failure.hint(
                "if that pod is only slow, as when it pulls its images, run the same command again",
            );
        }
        Ok(failure)
    }

    fn serves_node(&self, pod: &PodView, name: &str) -> bool {
        pod.node == name
            && pod
                .daemon_set
                .as_ref()
                .is_some_and(|set| self.daemon_sets.contains(set))
    }

    fn failing_pods(&self, concerns: Concerns) -> Result<Vec<PodView>> {
        let now = Instant::now();
        let snapshot = self
            .cache
            .pods_after(now.checked_sub(LOOK_FOR_TROUBLE / 2).unwrap_or(now))?;
        let pods = snapshot.answer.iter().flat_map(|pods| &pods.pods);
        Ok(pods
            .filter(|pod| !pod.is_healthy() && concerns(pod))
            .cloned()
            .collect())
    }

    fn examine_node(&self, host: &Host, concerns: Concerns) -> Result<()> {
        for pod in self.failing_pods(concerns)? {
            let mut trouble = self.history.judge(&pod);
            if self.history.is_long_in_creation(&pod, Instant::now())
                && failing_pods::is_refused_a_sandbox(&self.api, &pod)
            {
                trouble = Some(Trouble::NoSandbox);
            }
            if let Some(trouble) = trouble {
                return Err(trouble
                    .failure(&pod)
                    .evidence(failing_pods::evidence(&self.api, &pod)));
            }
        }
        let look = Step::reads("look at the kubelet", script!("cluster/kubelet-crashing"));
        if host.is_connected()
            && let Ok(found) = host.run(look)
            && let Some(trouble) = found.get("trouble")
        {
            return Err(Failure::failed(trouble));
        }
        Ok(())
    }

    /// A dead webhook keeps the DaemonSets from making a new node's pods. One waiter asks for all.
    fn examine_admission(&self, waited: Duration) -> Result<()> {
        let mut latest = self.admission.lock().unwrap();
        if self.api.own_node.is_none() && latest.0.elapsed() > LOOK_FOR_TROUBLE / 2 {
            let system = self.system_pods_now().unwrap_or_default();
            let namespaces = system.namespaces_short_of_pods(&self.daemon_sets);
            *latest = (Instant::now(), Obstacle::find(&self.api, &namespaces));
        }
        match &latest.1 {
            Some(obstacle) if obstacle.is_lasting || waited > admission::GRACE => {
                Err(obstacle.failure.clone())
            }
            _ => Ok(()),
        }
    }

    /// One waiter examines the master, and the others take its verdict.
    fn examine_api(&self, patience: Duration) -> Result<()> {
        let mut lost = self.api_lost.lock().unwrap();
        if let Some(failure) = &*lost {
            return Err(Failure::new(
                failure.kind,
                format!("the master failed: {}", failure.message),
            ));
        }
        let master = &self.api.host;
        match master.run(Api::wait_step(patience)) {
            Err(failure) if master.is_connected() => {
                Err(lost.insert(diagnosis::on_host(master, failure)).clone())
            }
            // A master that is out of reach may be rebooting, so the deadline decides.
            _ => Ok(()),
        }
    }
}

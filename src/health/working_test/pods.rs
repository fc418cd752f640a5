//! The test's pods: creating them, waiting for them, and deleting them.

use super::broken::{Broken, STEP};
use super::patience::PATIENCE_AFTER_OUTAGE;
use crate::artifacts::defaults_for;
use crate::cluster::Cluster;
use crate::cluster::wait::admission::{self, Obstacle};
use crate::cluster::wait::failing_pods::{self, PodHistory, Trouble};
use crate::cluster::wait::{self, Wait};
use crate::config::ImageName;
use crate::failure::{Diagnose, Failure, Kind, Result};
use crate::fleet::diagnosis;
use crate::health::nodes::JudgedNode;
use crate::health::test_objects::{self, ON_HOST, UNSCHEDULABLE};
use crate::kube::{PodView, Verdict, array, items, text};
use crate::remote::{Step, script};
use crate::report;
use crate::spec::UPSTREAM_REGISTRY;
use serde_json::Value;
use std::collections::HashMap;
use std::time::{Duration, Instant};

/// A pod may be refused its network a few times while that network starts.
const START_GRACE: Duration = Duration::from_secs(11);
const START_ATTEMPTS: u64 = 3;

/// A namespace with a pod on each node. Dropping it deletes them.
pub struct TestPods<'a> {
    cluster: &'a Cluster<'a>,
    pub namespace: String,
    /// False if a policy of the cluster's has turned them down.
    pub exist: bool,
}

#[derive(Default)]
pub struct StartedPods {
    pub namespace: String,
    /// By the node's name.
    pub on_node: HashMap<String, PodView>,
    /// The spec of each Service, by its name.
    pub services: HashMap<String, Value>,
    pub expects_dns: bool,
    /// The nodes where no pod starts, or else a master whose controllers are not at work.
    pub broken: Vec<Broken>,
}

impl StartedPods {
    pub fn service_address(&self, name: &str) -> &str {
        let address = self.services.get(name).map(|spec| &spec["clusterIP"]);
        address.and_then(Value::as_str).unwrap_or_default()
    }
}

impl<'a> TestPods<'a> {
    /// Pods of the pause image that each node has. `usual_image` is for the nodes that do not say which that is.
    pub fn of_pause_image(
        cluster: &'a Cluster<'a>,
        nodes: &[JudgedNode],
        usual_image: Option<&str>,
    ) -> Result<TestPods<'a>> {
        let state = &cluster.state;
        let repository = state.config["imageRepository"].as_str();
        let of_table = format!(
            "{}/pause:{}",
            repository.unwrap_or(UPSTREAM_REGISTRY),
            defaults_for(state.version.0.minor)?.pause
        );
        let usual = usual_image.unwrap_or(&of_table);
        let spec = |node: &str| {
            let own = state.node(node).map_or(&[][..], |node| &node.pause_images);
            match own.first() {
                Some(other) if own.iter().all(|name| name != usual) => {
                    test_objects::idle_pod(node, other)
                }
                _ => test_objects::idle_pod(node, usual),
            }
        };
        let mut pods = TestPods::new(cluster);
        match pods.create(nodes, spec) {
            Err(failure) if test_objects::is_forbidden(&failure) => {
                if let Some(obstacle) = Obstacle::denying_kube_proxy(&cluster.api, &failure) {
                    return Err(obstacle.failure);
                }
                let reason = failure.last_line();
                report::warn(
                    None,
                    &format!(
                        "only the hosts' links are tested, because a policy forbids the test pods: {reason}"
                    ),
                );
                pods.exist = false;
            }
            created => created?,
        }
        Ok(pods)
    }

    /// Pods that also run a web server and a shell, for `verify`.
    pub fn of_busybox(
        cluster: &'a Cluster<'a>,
        nodes: &[JudgedNode],
        image: &ImageName,
    ) -> Result<TestPods<'a>> {
        let pods = TestPods::new(cluster);
        pods.create(nodes, |node| {
            test_objects::web_server(node, &image.to_string())
        })?;
        Ok(pods)
    }

    fn new(cluster: &'a Cluster<'a>) -> TestPods<'a> {
        TestPods {
            cluster,
            namespace: test_objects::new_namespace(),
            exist: true,
        }
    }

    fn create(&self, nodes: &[JudgedNode], spec: impl Fn(&str) -> Value) -> Result<()> {
        let step = Step::changes(
            "start a test pod on every node",
            script!("health/working-test/create-pods"),
        )
        .text("NAMESPACE", &self.namespace)
        .text(
            "MANIFEST",
            test_objects::manifest(&self.namespace, nodes, spec),
        )
        .without_lock()
        .temporary();
        admission::patiently(self.cluster.timeout(), || {
            self.cluster.master.run(step.clone()).map(drop)
        })
    }

    /// Waits until each node's pods run or never will, and the controllers have acted on the test's objects.
    pub fn started(&self, nodes: &[JudgedNode], expects_dns: bool) -> Result<StartedPods> {
        let mut started = StartedPods {
            namespace: self.namespace.clone(),
            expects_dns,
            ..Default::default()
        };
        if !self.exist {
            return Ok(started);
        }
        let nodes = Vec::from_iter(
            nodes
                .iter()
                .filter(|node| !self.cluster.run.has_failed(node)),
        );
        let (objects, timed_out) = self.wait_for_pods(&nodes)?;
        let mut by_node: HashMap<String, Vec<PodView>> = HashMap::new();
        for pod in PodView::all_in(&objects) {
            by_node.entry(pod.node.clone()).or_default().push(pod);
        }
        for node in &nodes {
            let own = by_node.remove(&node.name).unwrap_or_default().into_iter();
            match own.min_by_key(|pod| (pod.ready, pod.name.ends_with(ON_HOST))) {
                Some(pod) if pod.ready => drop(started.on_node.insert(node.name.clone(), pod)),
                Some(pod) if pod.status == "OutOfpods" => report::warn(
                    Some(&node.host.label),
                    "only its host's links are tested, because it has no room for another pod",
                ),
                pod => started.broken.push(self.no_start(node, pod, timed_out)),
            }
        }
        for service in items(&objects, "Service") {
            let name = text(&service["metadata"]["name"]);
            started.services.insert(name, service["spec"].clone());
        }
        let has_backend =
            |node: &&JudgedNode| node.login.is_some() && started.on_node.contains_key(&node.name);
        if started.broken.is_empty() && nodes.iter().any(has_backend) {
            started
                .broken
                .extend(self.wait_for_controllers(&nodes, objects)?);
        }
        Ok(started)
    }

    fn read(&self) -> Result<Value> {
        let kinds = "pods,services,endpointslices";
        self.cluster.api.get(&["-n", &self.namespace, kinds])
    }

    /// Returns the namespace's objects as they were last seen, and whether the time ran out.
    fn wait_for_pods(&self, nodes: &[&JudgedNode]) -> Result<(Value, bool)> {
        let wait = Wait {
            host: &self.cluster.master,
            step: "wait for the test pods",
            timeout: self.cluster.timeout(),
            pause: Duration::from_millis(150),
            diagnose: Diagnose::No,
        };
        let history = PodHistory::default();
        let began = Instant::now();
        let mut objects = Value::Null;
        let waited = wait.until(|| {
            objects = self.read()?;
            let mut starting = PodView::all_in(&objects);
            starting.retain(|pod| {
                let is_lost = pod.has_ended || history.judge(pod) == Some(Trouble::NoImage);
                !pod.ready && !is_lost && nodes.iter().any(|node| node.name == pod.node)
            });
            if starting.is_empty()
                || (began.elapsed() > START_GRACE && self.keep_failing(&starting)?)
            {
                return Ok(Verdict::Done(()));
            }
            Ok(Verdict::NotYet(starting[0].describe()))
        });
        report::host_idle(&self.cluster.master.label);
        match waited {
            Err(failure) if failure.kind != Kind::TimedOut => Err(failure),
            waited => Ok((objects, waited.is_err())),
        }
    }

    /// Whether the kubelet has failed several times to start each of these pods. A failing pull has its own time.
    fn keep_failing(&self, pods: &[PodView]) -> Result<bool> {
        let warnings = [
            "-n",
            &self.namespace,
            "events",
            "--field-selector=type=Warning",
        ];
        let events = self.cluster.api.get(&warnings)?;
        let failures = |pod: &PodView| -> u64 {
            let own =
                array(&events["items"]).filter(|event| event["involvedObject"]["name"] == pod.name);
            own.map(|event| event["count"].as_u64().unwrap_or(1)).sum()
        };
        Ok(pods
            .iter()
            .all(|pod| !pod.is_failing_to_pull() && failures(pod) >= START_ATTEMPTS))
    }

    fn no_start(&self, node: &JudgedNode, pod: Option<PodView>, timed_out: bool) -> Broken {
        let is_waiting = pod
            .as_ref()
            .is_none_or(|pod| !pod.has_ended && !pod.is_failing_to_pull());
        let kind = if timed_out && is_waiting {
            Kind::TimedOut
        } else {
            Kind::Failed
        };
        let failure = Failure::new(kind, format!("no pod starts on {}", node.name)).in_step(STEP);
        let lines = pod.map(|pod| failing_pods::evidence(&self.cluster.api, &pod));
        let failure = diagnosis::explain(failure, lines.unwrap_or_default());
        Broken {
            restart_may_help: is_waiting && !timed_out,
            ..Broken::beyond_repair(node, failure)
        }
    }

    fn wait_for_controllers(
        &self,
        nodes: &[&JudgedNode],
        first_look: Value,
    ) -> Result<Option<Broken>> {
        let mut first_look = Some(first_look);
        let mut idle = None;
        let patience = PATIENCE_AFTER_OUTAGE.min(self.cluster.timeout());
        let waited = wait::poll(patience, Duration::from_millis(150), || {
            idle = idle_controller(&first_look.take().map_or_else(|| self.read(), Ok)?);
            Ok(idle.map_or(Verdict::Done(()), |(_, what)| Verdict::NotYet(what.into())))
        });
        let (component, what) = match (waited, idle) {
            (Err(failure), Some(idle)) if failure.kind == Kind::TimedOut => idle,
            (waited, _) => return waited.map(|()| None),
        };
        let is_worker = |name: &str| {
            self.cluster
                .state
                .node(name)
                .is_some_and(|node| !node.master)
        };
        let master = nodes
            .iter()
            .find(|node| !is_worker(&node.name))
            .unwrap_or(&nodes[0]);
        let failure = Failure::failed(format!("{what}, so {component} is not at work"))
            .hint(format!(
                "on the masters, see why in /var/log/pods/kube-system_{component}-*"
            ))
            .in_step(STEP);
        Ok(Some(Broken::beyond_repair(master, failure)))
    }
}

/// The component that has not acted on the test's objects, and how that shows.
fn idle_controller(objects: &Value) -> Option<(&'static str, &'static str)> {
    if items(objects, "EndpointSlice").all(|slice| array(&slice["endpoints"]).next().is_none()) {
        return Some(("kube-controller-manager", "a new Service gets no endpoints"));
    }
    let is_unanswered = |pod: &Value| {
        pod["metadata"]["name"] == UNSCHEDULABLE && pod["status"]["conditions"].is_null()
    };
    if items(objects, "Pod").any(is_unanswered) {
        return Some(("kube-scheduler", "a new pod is not looked at"));
    }
    None
}

impl Drop for TestPods<'_> {
    fn drop(&mut self) {
        test_objects::clean_up(&self.cluster.api, &self.namespace);
    }
}

//! The masters of a setup command: creating the cluster, joining further masters, and changing running ones.

use super::join;
use super::join_token::JoinToken;
use crate::cluster::wait::Wait;
use crate::cluster::{Cluster, Master, master};
use crate::failure::{Diagnose, Result};
use crate::fleet::Run;
use crate::kube::etcd::{self, Members};
use crate::kube::kubeconfig::Credentials;
use crate::kube::{Api, ClusterState, KUBE_PROXY, Record, SystemPods, Verdict, array};
use crate::node::install::{Installer, vip};
use crate::node::kubeadm::{self, configuration, conntrack, reconfigure};
use crate::node::{Alarm, State, SurveyedHost};
use crate::remote::Host;
use crate::spec::KubeadmAddon;
use crate::survey::Survey;
use serde_json::Value;
use std::sync::Arc;
use std::time::Duration;

/// The seconds that a controller manager gets, from taking its lease until it is relied on.
const CONTROLLERS_START: u64 = 3;

/// Creates the cluster on the lead master, which has its programs already.
pub fn init<'a>(run: &'a Run, survey: &Survey) -> Result<Cluster<'a>> {
    let spec = &survey.spec;
    let lead @ SurveyedHost { host, machine, .. } = survey.lead();
    let record = Record {
        settings: spec.settings.clone().without_secrets(),
        ..Default::default()
    };
    host.run_if(vip::keep(spec, machine))?;
    kubeadm::run(run, lead, || Ok(kubeadm::init(spec, machine, &record)))?;
    let master = Master {
        host: host.clone(),
        credentials: master::new_credentials(host)?.unwrap_or_default(),
    };

    // What kubeadm has just made is known. Reading it back would hold up every worker.
    let mut system = SystemPods::default();
    if spec.has_addon(KubeadmAddon::KubeProxy) {
        system.daemon_sets.push(KUBE_PROXY.to_owned());
    }
    let state = ClusterState {
        version: spec.version.clone(),
        config: configuration::cluster_config(spec, Some(machine)),
        record: Some(record),
        nodes: Vec::new(),
        system,
        config_maps: Default::default(),
    };
    Ok(Cluster::new(run, master, state))
}

/// Changes a running cluster's kube-proxy configuration, if it would fail on one of this run's hosts.
pub fn adapt_kube_proxy(cluster: &Cluster, survey: &Survey) -> Result<()> {
    let machines = Vec::from_iter(survey.nodes.iter().map(|node| &node.machine));
    for step in conntrack::steps(&survey.spec, &cluster.state, &machines) {
        cluster.master.run(step)?;
    }
    Ok(())
}

/// The running cluster that the survey found. It needs no further question to the master.
pub fn existing<'a>(run: &'a Run, survey: &Survey) -> Result<Cluster<'a>> {
    let SurveyedHost { host, machine, .. } = survey.lead();
    let master = Master {
        host: host.clone(),
        credentials: master::probed_credentials(&machine.facts)?,
    };
    let state = survey
        .state
        .clone()
        .expect("a lead master that is a member has a cluster");
    Ok(Cluster::new(run, master, state))
}

/// Gives a running master any changed settings.
pub fn update(
    cluster: &Cluster,
    survey: &Survey,
    installer: &Installer,
    master: &SurveyedHost,
) -> Result<()> {
    let SurveyedHost { host, machine, .. } = master;
    let spec = &survey.spec;
    if machine.is_lead() {
        if machine.facts.live.etcd_alarm == Some(Alarm::NoSpace) {
            host.run(etcd::compact())?;
        }
        host.run_if(reconfigure::publish_kubelet_config(
            spec,
            machine,
            &cluster.state,
        ))?;
    }
    installer.install(master)?;
    host.run_if(vip::keep(spec, machine))?;
    for step in reconfigure::control_plane(spec, machine, &cluster.state) {
        host.run(step)?;
    }
    Ok(())
}

/// Joins a further master, and waits for its API server. etcd takes one newcomer at a time.
pub fn join(
    cluster: &Cluster,
    survey: &Survey,
    token: &JoinToken,
    master: &SurveyedHost,
) -> Result<()> {
    let SurveyedHost { host, machine, .. } = master;
    // A master that was wiped, or whose join was cut short, may still count as a member of etcd.
    if machine.node.is_some() || (machine.facts.state == State::Partial && survey.state.is_some()) {
        let mut members = Members::read(&cluster.master)?;
        if let Some(step) = members.remove(&machine.name, Some(machine.address))? {
            host.run_on(&cluster.master, step)?;
        }
    }
    join::delete_old_node(cluster, master)?;
    let keys = cluster.master.read_back(kubeadm::read_shared_keys())?;
    join::with_token(
        cluster,
        survey,
        token,
        master,
        keys.unwrap_or_default().text("keys"),
    )?;
    host.read_back(Api::wait_step(cluster.timeout()))?;
    host.run_if(vip::keep(&survey.spec, machine)).map(drop)
}

/// Waits until a master whose control plane has restarted can be relied on, as by the next node's drain.
pub fn wait_until_working(cluster: &Cluster, master: &Arc<Host>, name: &str) -> Result<()> {
    wait_for_pods(cluster, master, name)?;
    wait_for_controllers(cluster, master)
}

/// Waits until a master's kubelet has the whole control plane running. A kubelet of a new version replaces those pods
/// some seconds after it reports Ready, so an answer from the API server may still come from the old one.
fn wait_for_pods(cluster: &Cluster, host: &Arc<Host>, name: &str) -> Result<()> {
    let wait = Wait {
        host,
        step: "wait for the control plane",
        timeout: cluster.timeout(),
        pause: Duration::from_secs(1),
        diagnose: Diagnose::FromServices,
    };
    let look = || {
        // This ends the wait early if the API server cannot come back.
        host.run(Api::wait_step(cluster.timeout()))?;
        let pods = match Api::of(host).control_plane_pods(name) {
            Ok(pods) => pods,
            Err(failure) => return Ok(Verdict::NotYet(failure.last_line().to_owned())),
        };
        if pods.is_empty() {
            return Ok(Verdict::NotYet("the kubelet lists no such pods".into()));
        }
        match pods.iter().find(|pod| !pod.ready) {
            Some(pod) => Ok(Verdict::NotYet(pod.describe())),
            None => Ok(Verdict::Done(())),
        }
    };
    wait.until(look).map(drop)
}

/// Waits until some controller manager leads. A new one is ready at once, but idles until its old lease has run out.
/// Until then, a pod that is evicted stays behind its Service, and requests to it are refused.
fn wait_for_controllers(cluster: &Cluster, host: &Arc<Host>) -> Result<()> {
    let mut arguments = array(&cluster.state.config["controllerManager"]["extraArgs"]);
    if arguments.any(|argument| argument["name"] == "leader-elect" && argument["value"] == "false")
    {
        return Ok(());
    }
    let wait = Wait {
        host,
        step: "wait for the controller manager",
        timeout: cluster.timeout(),
        pause: Duration::from_millis(500),
        diagnose: Diagnose::FromServices,
    };
    let mut first_renewal = None;
    let look = || {
        let arguments = ["lease", "kube-controller-manager", "-n", "kube-system"];
        let lease = match Api::of(host).get(&arguments) {
            Ok(lease) => lease,
            Err(failure) => return Ok(Verdict::NotYet(failure.last_line().to_owned())),
        };
        let renewal = &lease["spec"]["renewTime"];
        let is_renewed = renewal != first_renewal.get_or_insert_with(|| renewal.clone());
        // Its controllers start once it has the lease, and need a moment to fill their caches.
        let held = seconds_between(&lease["spec"]["acquireTime"], renewal);
        if is_renewed && held >= Some(CONTROLLERS_START) {
            return Ok(Verdict::Done(()));
        }
        Ok(Verdict::NotYet(
            "no controller manager renews its lease".into(),
        ))
    };
    wait.until(look).map(drop)
}

/// Waits until the master's etcd member, if it has one, is healthy.
pub fn wait_for_etcd_member(cluster: &Cluster, host: &Host, name: &str) -> Result<()> {
    if !cluster.state.has_own_etcd() {
        return Ok(());
    }
    let wait = Wait {
        host,
        step: "wait for its etcd member",
        timeout: cluster.timeout(),
        pause: Duration::from_secs(1),
        diagnose: Diagnose::FromServices,
    };
    let look = || {
        if Members::read(host).is_ok_and(|members| members.is_healthy(name)) {
            return Ok(Verdict::Done(()));
        }
        Ok(Verdict::NotYet("it is not healthy".into()))
    };
    wait.until(look).map(drop)
}

fn seconds_between(earlier: &Value, later: &Value) -> Option<u64> {
    let time = |value: &Value| humantime::parse_rfc3339(value.as_str()?).ok();
    Some(time(later)?.duration_since(time(earlier)?).ok()?.as_secs())
}

/// A master's own admin credentials.
pub fn credentials(cluster: &Cluster, master: &SurveyedHost) -> Result<Credentials> {
    if master.machine.is_lead() {
        Ok(cluster.credentials.clone())
    } else if master.machine.is_member() {
        master::probed_credentials(&master.machine.facts)
    } else {
        Ok(master::new_credentials(&master.host)?.unwrap_or_default())
    }
}

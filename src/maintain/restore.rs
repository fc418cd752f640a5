//! Bringing a cluster back from a backup: its first master, and then its nodes.

use super::restore_edits::PresentEdits;
use super::restore_volumes::Volumes;
use super::revocations::Unpacked;
use crate::artifacts::Component;
use crate::artifacts::backup::{Archive, Manifest};
use crate::cluster::{Cluster, images, kubeconfig_files, node_hosts};
use crate::config::{Cni, Endpoint, Optional, Settings};
use crate::failure::{Failure, Result};
use crate::fleet::{self, ALL_AT_ONCE, Listed, QUICK_WORK, Run};
use crate::health::ending;
use crate::health::nodes::JudgedNode;
use crate::kube::{Api, ClusterState, NodeView};
use crate::node::facts::probe;
use crate::node::install::{Installer, vip};
use crate::node::kubeadm::Kept;
use crate::node::kubeadm::patches::Kubeadm;
use crate::node::{Facts, Marker, Operation, State, SurveyedHost, kubeadm, unfinished};
use crate::remote::{Service, Step, script};
use crate::report;
use crate::setup::{Setup, endpoint};
use crate::survey::{self, Survey};
use std::collections::HashMap;
use std::time::SystemTime;

/// These rounds of waiting for a lease outlast the 50 s after which Kubernetes gives a node up.
const SILENT_ROUNDS: usize = 5;

/// Makes the lead master the only master of the cluster in the backup.
pub fn restore_lead(
    run: &Run,
    survey: &Survey,
    installer: &Installer,
    archive: &Archive,
    volumes: &Volumes,
) -> Result<()> {
    let spec = &survey.spec;
    let lead @ SurveyedHost { host, machine, .. } = survey.lead();
    let ca = &archive.manifest.authority;
    let present = PresentEdits::find(survey)?;
    let mut kept = Kept::default();
    let mut prepare = |kubeadm_is_staged: bool| {
        let step = kubeadm::unpack_backup(spec, machine, archive);
        let found = host.run(step.flag("STAGED", kubeadm_is_staged))?;
        let kubeadm = if kubeadm_is_staged {
            Kubeadm::Staged
        } else {
            Kubeadm::Installed
        };
        kept = present.keep(survey, installer, kubeadm, &found)?;
        volumes.stage()?;

        let unpacked = Unpacked {
            survey,
            etcd_image: found.text("image"),
            ca,
        };
        unpacked.carry_revocations_over()?;
        for master in &survey.nodes {
            let begin = unfinished::begin(Operation::Restore, &master.machine.name, ca);
            master.host.run(begin)?;
        }
        Ok(())
    };
    // A snapshot that etcd rejects must leave a running master as it is. Any other host needs a runtime first.
    if machine.facts.is_node() && machine.facts.unit(Service::Containerd).is_running {
        installer.install_after(lead, prepare)?;
    } else {
        installer.install(lead)?;
        prepare(false)?;
    }
    for other in &survey.nodes[1..] {
        if other.machine.facts.state != State::Fresh {
            // A static pod of the user's, such as kube-vip, may be what keeps the endpoint up.
            let files = [kept.files.clone(), other.machine.facts.own_static_pods()].concat();
            run.on_master(other, || other.host.run(kubeadm::set_aside(&files)))?;
        }
    }
    host.run_if(vip::keep(spec, machine))?;
    host.run(kubeadm::restore(spec, machine, &kept)).map_err(|failure| {
        if present.touch_the_control_plane() && !failure.is_interruption() {
            return failure.hint("if one of the hand edits named above is the cause, run the command again with --skip-check edits, which keeps only the backup's");
        }
        failure
    })?;
    for name in archive
        .manifest
        .masters
        .keys()
        .filter(|name| **name != machine.name)
    {
        host.run(Api::delete_node(name).named(format!("delete the Node {name}")))?;
    }
    volumes.replace(host)?;
    // The cluster is the backup's again. `up` can do the rest, so a fault in that must not bar other commands.
    for master in survey.nodes.iter().rev() {
        master.host.run(unfinished::end(Operation::Restore))?;
    }
    for master in &survey.nodes {
        let step = Marker::Access.clear("forget the earlier logins");
        master.host.run(step.housekeeping())?;
    }
    present.forget(survey)
}

/// The backup decides what the cluster is. A file that says otherwise is refused, or told how to have its way.
pub fn require_same_cluster(asked: &Settings, backup: &Manifest) -> Result<()> {
    let cluster = ClusterState::backed_up(&backup.config, &backup.record)?;
    let running = cluster.running();
    let recorded = &running.recorded;
    let endpoint = cluster.endpoint();
    let named = |cni: &Option<Cni>| {
        cni.as_ref()
            .filter(|cni| !cni.is_own_manifest())
            .map(Cni::to_string)
    };
    for (key, asked, actual) in [
        (
            "vip",
            asked.vip.as_ref().map(ToString::to_string),
            Some(Optional(recorded.vip()).to_string()),
        ),
        (
            "endpoint",
            asked.endpoint().map(Endpoint::to_string),
            endpoint.as_ref().map(Endpoint::to_string),
        ),
        (
            "pod-cidr",
            asked.pod_cidr.map(|range| range.to_string()),
            running.pod_cidr.map(|range| range.to_string()),
        ),
        (
            "service-cidr",
            asked.service_cidr.map(|range| range.to_string()),
            running.service_cidr.map(|range| range.to_string()),
        ),
        (
            "cni",
            named(&asked.cni),
            Some(recorded.cni.as_ref().unwrap_or(&Cni::None).to_string()),
        ),
    ] {
        if let Some(asked) = asked.filter(|asked| Some(asked) != actual.as_ref()) {
            let actual = actual.unwrap_or("none".into());
            let message = format!(
                "the {key} of the cluster in the backup is {actual}, and a restore cannot change it to {asked}; nothing was changed"
            );
            return Err(Failure::refused(message).hint(format!(
                "take `{key}` out of the file, or restore another backup"
            )));
        }
    }
    if asked.kubeadm_config.is_some() && asked.kubeadm_config != recorded.kubeadm_config {
        report::warn(
            None,
            "the cluster gets the backup's kubeadm configuration; to apply the file's afterwards, run `up` with it",
        );
    }
    Ok(())
}

/// Going back to an older Kubernetes is no reason to take the runtime back, unless this run asks for its version.
pub fn keep_newer_runtime(run: &Run, survey: &mut Survey) {
    let asked = &run.config.settings;
    for (component, version) in [
        (Component::Containerd, &asked.containerd_version),
        (Component::Runc, &asked.runc_version),
    ] {
        if version.is_none() {
            survey.spec.kept_if_newer.push(component);
        }
    }
}

/// Waits for every node, then restarts the pods that remember the cluster from before the restore.
pub fn refresh_nodes(run: &Run, survey: &Survey, is_tested: bool) -> Result<()> {
    run.stop_if_a_host_failed()?;
    let cluster = Cluster::connect(run)?;
    // The network's pods are not waited for, since some are about to be restarted.
    let restarted = restart_kubelets(&cluster, survey)?;
    let absent = absent_nodes(&cluster, &restarted);
    let present = cluster.state.nodes.iter();
    let present = present.filter(|node| !absent.contains(&node.name));
    let present = Vec::from_iter(present.map(|node| (node_hosts::stand_in(run, node), node)));
    let hosts = Vec::from_iter(present.iter().map(|(host, _)| host.clone()));
    run.list(&hosts, Listed::ForVerdict);
    run.each(&present, ALL_AT_ONCE, |(host, node)| {
        // The masters were waited for as they were set up.
        if !node.master {
            let kubelet_started = restarted.get(&node.name).copied().flatten();
            cluster.waits.ready(host, &node.name, kubelet_started)?;
        }
        host.announce("Ready");
        Ok(())
    })?;
    // A node that does not come back fails the run, but the others get their new pods all the same.
    let mut away = absent.clone();
    for (host, node) in &present {
        if run.has_failed(host) {
            away.push(node.name.clone());
        }
    }

    // The nodes have reported since the first look, and the backup's versions and conditions are gone.
    let cluster = Cluster::connect(run)?;
    // A new CoreDNS pod may land on a worker that has never had its image.
    images::spread_common(&cluster)?;
    let refresh = Step::changes(
        "restart kube-proxy and CoreDNS",
        script!("maintain/refresh-addons"),
    )
    .list("ABSENT_NODES", &away);
    run.on_master(&cluster.master, || {
        cluster.master.run(refresh.within(600).involving_services())
    })?;

    for name in &absent {
        let master = run.masters().flag();
        let warning = format!(
            "this node is in the backup, but does not answer; if its host was reinstalled, add that with `up`; if it is gone for good, run: k8s-cluster remove-node{master} {name}"
        );
        report::warn(Some(name), &warning);
    }

    // Restoring from before an upgrade takes the masters back, and no worker.
    let restored = &cluster.state.version;
    for node @ NodeView { name, version, .. } in &cluster.state.nodes {
        if node
            .kubelet()
            .is_some_and(|own| own.0.minor > restored.0.minor)
        {
            let fix =
                "which Kubernetes does not support; reset it, and add it again with setup-workers";
            report::warn(
                Some(name),
                &format!("this node runs {version}, but the master is back at {restored}, {fix}"),
            );
        }
    }
    if !is_tested {
        return Ok(());
    }
    let subjects = fleet::parallel_map(&present, QUICK_WORK, |(host, node)| {
        JudgedNode::visit(
            &cluster,
            host.clone(),
            cluster.state.node(&node.name).unwrap_or(node),
        )
    });
    ending::run(&cluster, subjects)
}

/// Each worker that could be reached over ssh, with the time at which its new kubelet started.
type Restarted = HashMap<String, Option<SystemTime>>;

/// A worker's kubelet remembers pods from after the backup, and may take minutes to act on those that have come back.
fn restart_kubelets(cluster: &Cluster, survey: &Survey) -> Result<Restarted> {
    let workers = Vec::from_iter(cluster.state.nodes.iter().filter(|node| !node.master));
    let reached = fleet::parallel_map(&workers, QUICK_WORK, |node| {
        let (host, facts) = node_hosts::reach(cluster, node);
        host.rest();
        Some((node, host, facts.ok().filter(Facts::is_node)?))
    });
    let reached = Vec::from_iter(reached.into_iter().flatten());
    // The endpoint, or every master's address, may have changed since the backup.
    if reached
        .iter()
        .any(|(.., facts)| endpoint::is_astray(survey, facts))
    {
        endpoint::change(cluster.run, &survey::for_setup(cluster.run)?)?;
    }
    let restarted = fleet::parallel_map(&reached, QUICK_WORK, |(node, host, _)| {
        let step = Step::changes("restart the kubelet", script!("maintain/restart-kubelet"));
        let found = host.run(step).unwrap_or_else(|failure| {
            report::warn(Some(&host.label), &failure.to_string());
            Default::default()
        });
        report::host_idle(&host.label);
        host.rest();
        (node.name.clone(), probe::kubelet_started(&found))
    });
    Ok(restarted.into_iter().collect())
}

/// The workers that neither report nor can be found over ssh, such as those removed since the backup.
/// It returns once they count as NotReady, so that no new pod is sent to them.
fn absent_nodes(cluster: &Cluster, reached: &Restarted) -> Vec<String> {
    let mut others = Vec::from_iter(&cluster.state.nodes);
    others.retain(|node| !node.master && !reached.contains_key(&node.name));
    let absent = fleet::parallel_map(&others, ALL_AT_ONCE, |node| {
        stays_silent(cluster, &node.name).then(|| node.name.clone())
    });
    absent.into_iter().flatten().collect()
}

fn stays_silent(cluster: &Cluster, name: &str) -> bool {
    for _ in 0..SILENT_ROUNDS {
        if !cluster.waits.is_silent(name) {
            return false;
        }
        let nodes = cluster.api.nodes().unwrap_or_default();
        if nodes.iter().any(|node| node.name == name && !node.ready) {
            break;
        }
    }
    true
}

/// Does for the restored cluster what `setup-master` does for a running one: any other masters join it.
pub fn set_up_masters(run: &Run) -> Result<Survey> {
    let mut survey = endpoint::after(run, survey::for_setup)?;
    keep_newer_runtime(run, &mut survey);
    let setup = Setup::start(run, &survey)?;
    setup.install_lead()?;
    let cluster = setup.init()?;
    setup.copy_kubeconfig(&cluster)?;
    setup.apply_network(&cluster)?;
    setup.install_other_masters()?;
    setup.join_other_masters(&cluster)?;
    setup.wait_for_masters(&cluster)?;
    // The working test comes once the workers are back too.
    setup.end_joins(&cluster)?;
    setup.record(&cluster)?;
    kubeconfig_files::after_build(&cluster, &survey.spec.name)?;
    setup.run_last_hook()?;
    drop(setup);
    Ok(survey)
}

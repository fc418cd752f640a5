//! Checks of whose a host is, and of settings that a running cluster cannot change.

use super::finding::Findings;
use super::scope::{Purpose, Scope};
use crate::artifacts::{DEFAULT_MINOR, OLDEST_MAINTAINED_MINOR};
use crate::config::{Check, Cni, VersionRequest};
use crate::network;
use crate::node::faults::{self, Fix};
use crate::node::kubeadm::reconfigure;
use crate::node::{Marker, State, paths};

/// Only a new cluster still has the choice.
pub fn is_maintained(scope: &Scope, findings: &mut Findings) {
    let minor = scope.spec.version.0.minor;
    if minor < OLDEST_MAINTAINED_MINOR
        && scope.cluster.is_none()
        && matches!(scope.purpose, Purpose::SetUp)
    {
        findings.warn(
            Check::Programs,
            format!("Kubernetes 1.{minor} no longer gets security fixes"),
            format!("unless you need it, choose --kubernetes-version 1.{DEFAULT_MINOR}"),
        );
    }
}

pub fn membership(scope: &Scope, findings: &mut Findings) {
    let machine = findings.machine;
    let reset = format!("k8s-cluster reset {}", machine.spec.as_argument());
    if machine.is_master() {
        master_membership(scope, &reset, findings);
    } else {
        worker_membership(scope, &reset, findings);
    }
    if let Some(join_string) = scope.purpose.join_string()
        && !machine.is_member()
        && join_string.expires < machine.facts.now()
    {
        let expired = humantime::format_rfc3339_seconds(join_string.expires);
        findings.refuse(
            Check::Token,
            format!("the token expired at {expired}"),
            "make a new one with: k8s-cluster token",
        );
    }
    if let Some(wanted) = machine
        .spec
        .node_name
        .as_ref()
        .filter(|wanted| **wanted != machine.name)
    {
        // An inventory's alias is only a wish.
        let object = if machine.spec.is_declared {
            Findings::refuse
        } else {
            Findings::warn
        };
        object(
            findings,
            Check::Fixed,
            format!(
                "this node joined with the name {}, and cannot be renamed to {wanted}",
                machine.name
            ),
            format!("to rename it, wipe it first: {reset}"),
        );
    }
    if let Some(wanted) = machine
        .spec
        .node_address
        .filter(|wanted| *wanted != machine.address)
    {
        findings.refuse(
            Check::Fixed,
            format!(
                "this node joined with the address {}, which cannot be changed to {wanted}",
                machine.address
            ),
            format!("wipe it first: {reset}"),
        );
    }
}

fn master_membership(scope: &Scope, reset: &str, findings: &mut Findings) {
    let machine = findings.machine;
    match machine.facts.state {
        State::Master if !machine.is_lead() && !machine.is_member() && scope.master().is_some() => findings.refuse(
            Check::Membership,
            "it is a master of another cluster",
            format!("to work on that cluster, name this host as the first master; to destroy that cluster instead, run: {reset}"),
        ),
        State::Master => {}
        _ if !scope.purpose.sets_up_masters() => {
            let who = if machine.spec.address.is_some() { "it" } else { "this machine" };
            let fix = "run setup-master first, or name the master with --master HOST";
            findings.refuse(Check::Membership, format!("{who} is not a master"), fix);
        }
        State::Worker => {
            findings.refuse(Check::Membership, "it is already a worker of a cluster, so it cannot become a master", format!("wipe it first: {reset}"));
        }
        State::Fresh | State::Partial => {}
    }
}

fn worker_membership(scope: &Scope, reset: &str, findings: &mut Findings) {
    let machine = findings.machine;
    let is_cluster_known = scope.master().is_some() || scope.purpose.join_string().is_some();
    match machine.facts.state {
        State::Master => findings.refuse(
            Check::Membership,
            "it is a master, and making it a worker would destroy its cluster's data",
            format!("if you want that, wipe it first: {reset}"),
        ),
        State::Partial if machine.facts.has_marker(Marker::Initialising) => findings.refuse(
            Check::Membership,
            "it is a master whose setup was never finished",
            format!("if it is to be a worker, wipe it first: {reset}"),
        ),
        State::Worker if is_cluster_known && !machine.is_member() && !scope.force => findings
            .refuse(
                Check::Membership,
                "it is a worker of another cluster",
                "pass --force to wipe it and take it over",
            ),
        State::Fresh | State::Partial | State::Worker => {}
    }
}

pub fn settings(scope: &Scope, findings: &mut Findings) {
    let Scope { asked, spec, .. } = scope;
    let Some(cluster) = scope.cluster else {
        return;
    };
    let rebuild = "leave the setting out, or reset the hosts and build the cluster again";
    if let Some(version) = asked
        .kubernetes_version
        .as_ref()
        .filter(|version| !version.allows(&cluster.version))
    {
        let message = format!(
            "the cluster runs Kubernetes {}, not {version}",
            cluster.version
        );
        let is_newer = match version {
            VersionRequest::Minor(minor) => *minor > cluster.version.0.minor,
            VersionRequest::Exact(exact) => *exact > cluster.version,
        };
        if !scope.purpose.sets_up_masters() {
            findings.warn(Check::Fixed, message, "workers get the cluster's version");
        } else if is_newer {
            let master = scope.master_flag();
            findings.refuse(
                Check::Fixed,
                message,
                format!("run: k8s-cluster upgrade{master} --to {version}"),
            );
        } else {
            findings.refuse(Check::Fixed, message, rebuild);
        }
    }
    for (what, asked, actual) in [
        ("pod", asked.pod_cidr, spec.pod_cidr),
        ("service", asked.service_cidr, spec.service_cidr),
    ] {
        if let Some(asked) = asked.filter(|asked| *asked != actual) {
            findings.refuse(
                Check::Fixed,
                format!("the {what} range is {actual}, and cannot change to {asked}"),
                rebuild,
            );
        }
    }
    if cluster.record.is_some()
        && asked.kubeadm_config.is_some()
        && let Some(setting) =
            reconfigure::fixed_difference(&cluster.whole_kubeadm(), &spec.kubeadm)
        && scope.purpose.sets_up_masters()
    {
        findings.refuse(
            Check::Fixed,
            format!("kubeadm's {setting} cannot change on a running cluster"),
            "put it back, or reset the hosts and build the cluster again",
        );
    }
    let built_with = cluster
        .record
        .as_ref()
        .and_then(|record| record.settings.cni.as_ref());
    if let Some((before, now)) = built_with.zip(asked.cni.as_ref())
        && !(before == now
            || *before == Cni::None
            || (before.is_own_manifest() && now.is_own_manifest()))
    {
        findings.refuse(
            Check::Fixed,
            format!("the pod network is {before}, and cannot change to {now}"),
            rebuild,
        );
    }
}

/// A second pod network must not be put over one that the user installed.
pub fn existing_network(scope: &Scope, findings: &mut Findings) {
    let master = findings.machine;
    let (Some(cluster), Some(asked)) = (scope.cluster, &scope.asked.cni) else {
        return;
    };
    let network = network::describe(asked);
    let recorded = cluster
        .record
        .as_ref()
        .and_then(|record| record.settings.cni.as_ref());
    let is_users = master.is_managed_elsewhere() || recorded == Some(&Cni::None);
    if !is_users || !cluster.has_network_of_others() {
        return;
    }
    let would_install = if *asked == Cni::Bridge {
        master.facts.file(paths::BRIDGE).is_none()
    } else {
        // On a cluster of this tool's, a run that was cut short may have applied it already.
        let is_there = |set: &&str| cluster.system.daemon_sets.iter().any(|own| own == set);
        let has_begun = !master.is_managed_elsewhere() && network.daemon_sets.iter().any(is_there);
        scope.purpose.sets_up_masters() && network.version_entry().is_some() && !has_begun
    };
    if would_install {
        findings.refuse(
            Check::Fixed,
            format!("the cluster already has a pod network, and {asked} would conflict with it"),
            "pass --cni none, which leaves that network as it is",
        );
    }
}

/// This tool's manifest would undo whatever the owner of an adopted network has configured.
pub fn owners_network(scope: &Scope, findings: &mut Findings) {
    if let (Some(cluster), Some(asked)) = (scope.cluster, &scope.asked.cni_version)
        && cluster.has_owners_network()
        && cluster.network_version() != Some(asked)
    {
        findings.refuse(
            Check::Fixed,
            format!("the pod network came with the adopted cluster, so this tool does not move it to {asked}"),
            "leave --cni-version out, and upgrade the network in the way that it was installed",
        );
    }
}

/// With an alarm etcd takes no change, not even a join token. A run that sets up the masters can free space.
pub fn etcd_alarm(scope: &Scope, findings: &mut Findings) {
    let master = findings.machine;
    let Some(fault) = faults::etcd(&master.facts) else {
        return;
    };
    if !master.is_member() {
        return;
    }
    match fault.fix {
        Fix::ByHand(fix) => findings.refuse(Check::Health, fault.message, fix),
        Fix::Up if scope.purpose.sets_up_masters() => {}
        Fix::Up => {
            let address = master.spec.address.as_ref();
            let host = address
                .map(|address| format!(" {address}"))
                .unwrap_or_default();
            let fix = format!("free its space with: k8s-cluster setup-master{host}");
            findings.refuse(Check::Health, fault.message, fix);
        }
    }
}

/// A host cannot join until a controller manager has signed its kubelet's certificate.
pub fn signing(scope: &Scope, findings: &mut Findings) {
    let Some(path) = &findings.machine.facts.live.signing_bundle else {
        return;
    };
    let message = format!(
        "its controller manager cannot sign a kubelet's certificate, because {path} holds more than one certificate"
    );
    let fix = format!(
        "leave only the cluster's CA in {path}, or point the controller manager's --cluster-signing-cert-file at a file that has only that"
    );
    let nodes = scope.cluster.iter().flat_map(|cluster| &cluster.nodes);
    let is_only_master = nodes.filter(|node| node.master).count() == 1;
    if is_only_master && scope.machines.iter().any(|machine| !machine.is_member()) {
        findings.refuse(Check::Health, message, fix);
    } else {
        findings.warn(Check::Health, message, fix);
    }
}

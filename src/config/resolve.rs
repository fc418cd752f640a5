//! The one place that says which source of a setting wins. The functions stand in that order:
//!
//! 1. its flag
//! 2. its variable
//! 3. the cluster file or inventory
//! 4. the running cluster's record, or for a new cluster the bundle
//! 5. its default
//!
//! What a cluster cannot change, its version and its ranges, comes from the cluster whatever was asked.
//! The checks then refuse a run that asked for something else.

use super::file_contents::Inventory;
use super::file_hosts::{self, Takes};
use super::{
    Cidr, Cni, Config, HostSpec, JoinString, KnownCluster, KnownMaster, KubeadmMaster,
    KubeadmOverrides, Masters, Settings, Version, VersionRequest,
};
use crate::failure::{Context, Failure, Result};
use std::str::FromStr;

pub const DEFAULT_NAME: &str = "k8s-cluster";
const DEFAULT_POD_CIDR: &str = "10.244.0.0/16";
const DEFAULT_SERVICE_CIDR: &str = "10.96.0.0/12";

/// A variable left in a shell must never confirm, or choose the target of, something destructive.
/// Nor may it decide whose login a kubeconfig is, or where that is sent. Hooks also get a K8S_CLUSTER_ROLE of their own.
#[rustfmt::skip]
const NEVER_FROM_VARIABLES: [&str; 15] = [
    "--help", "--yes", "--force", "--local", "--nodes", "--device", "--on", "--sudo", "--delete-bare-pods",
    "--for", "--role", "--revoke", "--server", "--keep", "--skip-volume",
];

pub fn variable_for(flag: &str) -> String {
    let name = flag.trim_start_matches('-').replace('-', "_");
    format!("K8S_CLUSTER_{}", name.to_uppercase())
}

/// The value for a flag that was not given. An empty variable counts as unset.
pub fn from_variable(flag: &str) -> Option<String> {
    if NEVER_FROM_VARIABLES.contains(&flag) {
        return None;
    }
    let value = std::env::var(variable_for(flag)).ok();
    value.filter(|value| !value.is_empty())
}

/// Fills from the file what flags and variables left open.
pub fn with_file(mut config: Config, mut file: Inventory, takes: Takes) -> Result<Config> {
    let mut settings = file.settings.clone();
    if config.settings.kubeadm_config.is_none() {
        config.kubeadm_master = file.kubeadm_master.clone();
    }
    if file.names_no_roles {
        file_hosts::take_masters_from_workers(&mut file, &config.masters.named);
    }
    if takes != Takes::NoHosts {
        file_hosts::fill(&mut config, &file, takes)?;
        let lead = config.masters.named.first();
        let is_worker = |lead: &HostSpec| file.workers.iter().any(|worker| worker.same_place(lead));
        if file.masters.len() <= 1 && config.masters.named.len() == 1 && lead.is_some_and(is_worker)
        {
            settings.single_node = Some(true);
        }
        config.files_workers = file.workers.clone();
    }
    if config.options.takes_bundle {
        config.options.bundle = config.options.bundle.or(file.bundle);
    }
    config.listed_addons = Vec::from_iter(file.named_addons.iter().map(|addon| addon.name()));
    if config.options.takes_addons {
        for addon in file.named_addons {
            // The one disagreement is about the load balancer's range, where the flag wins.
            let _ = addon.add_to(&mut config.named_addons);
        }
    } else {
        // This command does not install them, so it must not record their versions.
        settings.addon_versions = None;
    }
    let ssh = &mut config.ssh;
    ssh.user = ssh.user.take().or(file.ssh.user);
    ssh.identity = ssh.identity.take().or(file.ssh.identity);
    ssh.known_hosts = ssh.known_hosts.take().or(file.ssh.known_hosts);
    ssh.sudo_password_file = ssh
        .sudo_password_file
        .take()
        .or(file.ssh.sudo_password_file);
    ssh.options.extend(file.ssh.options);
    Ok(Config {
        settings: config.settings.over(settings),
        hooks: file.hooks,
        uploads: file.uploads,
        addons: file.addons,
        registries: file.registries,
        ..config
    })
}

/// Aims a run at a cluster that this machine knows by name. The flags for ssh still win.
pub fn with_known_cluster(mut config: Config, known: KnownCluster) -> Config {
    let mut masters = known.masters.iter().map(KnownMaster::host);
    config.masters = Masters {
        named: Vec::from_iter(masters.next()),
        spare: masters.collect(),
        is_remembered: true,
    };
    let ssh = &mut config.ssh;
    ssh.user = ssh.user.take().or(known.user.clone());
    ssh.identity = ssh.identity.take().or(known.identity.clone());
    ssh.known_hosts = ssh.known_hosts.take().or(known.known_hosts.clone());
    ssh.sudo_password_file = ssh
        .sudo_password_file
        .take()
        .or(known.sudo_password_file.clone());
    let missing = Vec::from_iter(
        known
            .ssh_options
            .iter()
            .filter(|own| !ssh.options.contains(own))
            .cloned(),
    );
    ssh.options.extend(missing);
    config.known_cluster = Some(known);
    config
}

/// Gives the master the name and address that the kubeadm configuration has for it.
pub fn with_kubeadm_master(masters: &mut Masters, given: &KubeadmMaster) -> Result<()> {
    if !given.is_given() {
        return Ok(());
    }
    masters.named = masters.to_set_up();
    let all = masters.named.iter_mut().chain(&mut masters.spare);
    given.give_to(all).map_err(Failure::usage)
}

/// Takes the version, endpoint and ranges out of the user's kubeadm configuration, so that all steps agree on them.
/// That configuration ranks with the flags and the file, so a disagreement is an error.
pub fn with_kubeadm_config(mut settings: Settings) -> Result<Settings> {
    let kubeadm = &settings.kubeadm_config.clone().unwrap_or_default();
    let version = &mut settings.kubernetes_version;
    take_from_kubeadm(
        version,
        "--kubernetes-version",
        kubeadm,
        "/kubernetesVersion",
    )?;
    take_from_kubeadm(
        &mut settings.endpoint,
        "--endpoint",
        kubeadm,
        "/controlPlaneEndpoint",
    )?;
    take_from_kubeadm(
        &mut settings.pod_cidr,
        "--pod-cidr",
        kubeadm,
        "/networking/podSubnet",
    )?;
    take_from_kubeadm(
        &mut settings.service_cidr,
        "--service-cidr",
        kubeadm,
        "/networking/serviceSubnet",
    )?;
    // This is how kubeadm is told that the master should run workloads.
    if kubeadm.get("InitConfiguration", "/nodeRegistration/taints") == Some(&serde_json::json!([]))
    {
        settings.single_node.get_or_insert(true);
    }
    Ok(settings)
}

fn take_from_kubeadm<T: FromStr<Err = String> + PartialEq>(
    setting: &mut Option<T>,
    flag: &str,
    kubeadm: &KubeadmOverrides,
    pointer: &str,
) -> Result<()> {
    let found = kubeadm.get("ClusterConfiguration", pointer);
    let Some(text) = found.and_then(|value| value.as_str()) else {
        return Ok(());
    };
    let ipv4 = text
        .split(',')
        .find(|part| !part.contains(':'))
        .unwrap_or(text);
    let value = ipv4.parse().or_usage("--kubeadm-config")?;
    if setting.as_ref().is_some_and(|asked| *asked != value) {
        return Err(Failure::usage(format!(
            "{flag} disagrees with the {text} in --kubeadm-config"
        ))
        .hint("set it in one place"));
    }
    *setting = Some(value);
    Ok(())
}

/// Keeps the recorded kubeadm configuration for a run that only adds workers. Such a run may set only the JoinConfiguration.
pub fn for_workers_only(mut asked: Settings, recorded: &Settings) -> Settings {
    let recorded = recorded.kubeadm_config.clone().unwrap_or_default();
    let own = asked.kubeadm_config.unwrap_or(recorded.clone());
    asked.kubeadm_config = Some(recorded.with_join_of(&own));
    asked
}

/// What a running cluster says of itself.
pub struct Running {
    pub recorded: Settings,
    pub version: Version,
    pub pod_cidr: Option<Cidr>,
    pub service_cidr: Option<Cidr>,
}

pub fn with_cluster(asked: Settings, cluster: Running) -> Settings {
    let fixed = Settings {
        kubernetes_version: Some(VersionRequest::Exact(cluster.version)),
        pod_cidr: cluster.pod_cidr,
        service_cidr: cluster.service_cidr,
        ..Default::default()
    };
    let mut settings = fixed.or(asked.over(cluster.recorded));
    // A cluster that another tool built has its own pod network.
    settings.cni.get_or_insert(Cni::None);
    settings
}

/// As `with_cluster`, for `join`, which knows its cluster only by the join string.
pub fn with_join_string(asked: Settings, cluster: &JoinString) -> Settings {
    let fixed = Settings {
        kubernetes_version: Some(VersionRequest::Exact(cluster.version.clone())),
        cni: Some(cluster.cni.clone()),
        pod_cidr: Some(cluster.pod_cidr),
        service_cidr: Some(cluster.service_cidr),
        allows_cgroup_v1: Some(cluster.allows_cgroup_v1),
        ..Default::default()
    };
    fixed.or(asked)
}

pub fn with_bundle(settings: Settings, version: &Version, cni: Option<&Cni>) -> Settings {
    settings.or(Settings {
        kubernetes_version: Some(VersionRequest::Exact(version.clone())),
        cni: cni.cloned(),
        ..Default::default()
    })
}

/// Fills the pod network and the ranges, which are recorded so that a later default cannot change them.
/// The programs' versions stay open: theirs are in the version table, and depend on Kubernetes' version.
pub fn with_defaults(settings: Settings) -> Settings {
    settings.or(Settings {
        cni: Some(Cni::Calico),
        pod_cidr: DEFAULT_POD_CIDR.parse().ok(),
        service_cidr: DEFAULT_SERVICE_CIDR.parse().ok(),
        ..Default::default()
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::{Value, json};

    fn settings(fields: Value) -> Settings {
        serde_json::from_value(fields).unwrap()
    }

    #[test]
    fn each_source_fills_only_what_the_ones_before_it_left_open() {
        let config = Config {
            settings: settings(
                json!({"name": "flag", "node-interface": "eth1", "pod-cidr": "10.1.0.0/16"}),
            ),
            ..Default::default()
        };
        let file = Inventory {
            settings: settings(
                json!({"name": "file", "no-proxy": "file", "node-network": "10.9.0.0/24"}),
            ),
            ..Default::default()
        };
        let cluster = Running {
            recorded: settings(json!({"name": "record", "no-proxy": "record", "cni": "bridge"})),
            version: "1.34.3".parse().unwrap(),
            pod_cidr: "10.2.0.0/16".parse().ok(),
            service_cidr: None,
        };
        let asked = with_file(config, file, Takes::Workers).unwrap().settings;
        let expected = json!({
            "name": "flag", "node-interface": "eth1", "no-proxy": "file", "cni": "bridge",
            "kubernetes-version": "1.34.3", "pod-cidr": "10.2.0.0/16", "service-cidr": DEFAULT_SERVICE_CIDR,
        });
        assert_eq!(
            with_defaults(with_cluster(asked, cluster)),
            settings(expected)
        );
    }
}

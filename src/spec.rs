//! The cluster that a run aims at, with every setting decided. `config/resolve.rs` says which source wins.

use crate::artifacts::bundle::Bundle;
use crate::artifacts::{Cache, Component, DEFAULT_MINOR, Defaults, defaults_for};
use crate::config::resolve;
use crate::config::{
    AddressRange, Check, Cidr, Cni, Config, Delivery, Endpoint, KubeadmOverrides, NamedAddon,
    Registry, Settings, Version, VersionRequest,
};
use crate::failure::Result;
use crate::kube::ClusterState;
use crate::network::{self, PodNetwork};
use crate::process::interrupt;
use crate::report;
use serde_json::Value;
use std::net::Ipv4Addr;

/// Where Kubernetes publishes its images.
pub const UPSTREAM_REGISTRY: &str = "registry.k8s.io";

pub struct ClusterSpec {
    /// As they will be recorded.
    pub settings: Settings,
    pub name: String,
    pub version: Version,
    /// The versions that go with this Kubernetes: the bundle's, or else the version table's.
    pub defaults: Defaults,
    pub cni: Cni,
    /// The address that leads to all masters. Without one, the nodes use their only master's own.
    pub endpoint: Option<Endpoint>,
    /// This run gives a running cluster another endpoint or VIP. `survey/endpoint.rs` decides that.
    pub has_new_endpoint: bool,
    /// The masters keep these while some node may still use them.
    pub former_vips: Vec<Ipv4Addr>,
    pub pod_cidr: Cidr,
    pub service_cidr: Cidr,
    /// What kubeadm is given: the choices that came with an adopted cluster, and over them `asked_kubeadm`.
    pub kubeadm: KubeadmOverrides,
    /// What this tool was asked for. Only that is enforced, and overrules an edit by hand.
    pub asked_kubeadm: KubeadmOverrides,
    pub image_repository: String,
    pub skipped_checks: Vec<Check>,
    pub delivery: Delivery,
    /// Where files come from. It is made here because the record can name a mirror or a proxy.
    pub cache: Cache,
    /// `None` leaves each host with what it has.
    pub registries: Option<Vec<Registry>>,
    /// Those that this run is to install.
    pub named_addons: Vec<NamedAddon>,
    /// The load balancer's addresses: as asked for, or else as recorded.
    pub load_balancer: Option<AddressRange>,
    /// kubeadm's ClusterConfiguration, where there is a cluster already.
    pub running_config: Option<Value>,
    /// The kubelets' configuration, as that cluster keeps it.
    pub running_kubelet_config: Option<Value>,
    /// Members get the versions asked for, instead of keeping theirs.
    pub is_upgrade: bool,
    /// The programs that a host keeps if its own are newer than those of this spec.
    pub kept_if_newer: Vec<Component>,
    /// kube-proxy must leave the kernel's conntrack limit alone. The survey decides this from the hosts.
    pub leaves_conntrack_limit: bool,
}

/// What kubeadm installs unless the user's configuration leaves it out.
#[derive(Clone, Copy)]
pub enum KubeadmAddon {
    CoreDns,
    KubeProxy,
}

impl KubeadmAddon {
    pub fn name(self) -> &'static str {
        match self {
            KubeadmAddon::CoreDns => "coredns",
            KubeadmAddon::KubeProxy => "kube-proxy",
        }
    }

    pub fn is_in(self, kubeadm: &KubeadmOverrides) -> bool {
        let switch = match self {
            KubeadmAddon::CoreDns => "/dns/disabled",
            KubeadmAddon::KubeProxy => "/proxy/disabled",
        };
        let is_skipped = kubeadm.skips_phase(&format!("addon/{}", self.name()));
        let is_disabled = kubeadm.get("ClusterConfiguration", switch) == Some(&Value::Bool(true));
        !is_skipped && !is_disabled
    }
}

impl ClusterSpec {
    /// `asked` is what flags, variables and the file say. `cluster` is `None` for one that is yet to be built.
    pub fn resolve(
        config: &Config,
        asked: Settings,
        cluster: Option<&ClusterState>,
    ) -> Result<ClusterSpec> {
        let settings = match (cluster, Bundle::of_run(&config.options)?) {
            (Some(cluster), _) => resolve::with_cluster(asked, cluster.running()),
            (None, Some(Bundle { contents, .. })) => {
                resolve::with_bundle(asked, &contents.kubernetes, contents.cni.as_ref())
            }
            (None, None) => asked,
        };
        let mut settings = resolve::with_defaults(settings);
        let cache = Cache::new(config, &settings)?;
        // The version is never recorded: the cluster itself knows it.
        let version = match settings.kubernetes_version.take() {
            Some(VersionRequest::Exact(version)) => version,
            Some(VersionRequest::Minor(minor)) => newest_patch(&cache, minor)?,
            None => newest_patch(&cache, DEFAULT_MINOR)?,
        };
        // It is recorded, so that no later command needs the flag, and neither does a restore.
        if cluster.is_none()
            && version.at_least(1, 35)
            && config.options.skip_checks.contains(&Check::Cgroups)
        {
            settings.allows_cgroup_v1 = Some(true);
        }
        let adopted = cluster.and_then(ClusterState::adopted_kubeadm);
        if let Some(adopted) = adopted {
            let own = settings.kubeadm_config.map(|own| own.without(adopted));
            settings.kubeadm_config = own.filter(|own| !own.is_empty());
        }
        let asked_kubeadm = settings.kubeadm_config.clone().unwrap_or_default();
        let kubeadm = adopted.cloned().unwrap_or_default().under(&asked_kubeadm);
        let repository = match cluster {
            Some(cluster) => cluster.config.get("imageRepository"),
            None => kubeadm.get("ClusterConfiguration", "/imageRepository"),
        };
        let mut spec = ClusterSpec {
            endpoint: None,
            has_new_endpoint: false,
            former_vips: Vec::new(),
            name: settings
                .name
                .as_deref()
                .unwrap_or(resolve::DEFAULT_NAME)
                .to_owned(),
            defaults: versions_for(&cache, &version)?,
            version,
            cni: settings.cni.clone().expect("it has a default"),
            pod_cidr: settings.pod_cidr.expect("it has a default"),
            service_cidr: settings.service_cidr.expect("it has a default"),
            image_repository: repository
                .and_then(Value::as_str)
                .unwrap_or(UPSTREAM_REGISTRY)
                .to_owned(),
            kubeadm,
            asked_kubeadm,
            skipped_checks: config.options.skip_checks.clone(),
            delivery: config.options.delivery,
            cache,
            registries: config.registries.clone(),
            named_addons: config.named_addons.clone(),
            load_balancer: NamedAddon::range_in(&config.named_addons)
                .or(cluster.and_then(ClusterState::load_balancer)),
            running_config: cluster.map(|cluster| cluster.config.clone()),
            running_kubelet_config: cluster.and_then(ClusterState::kubelet_config),
            is_upgrade: false,
            kept_if_newer: Vec::new(),
            leaves_conntrack_limit: false,
            settings,
        };
        if let Some(cluster) = cluster {
            spec.take_endpoint_of(cluster);
        } else {
            spec.set_endpoint(spec.settings.vip(), spec.settings.endpoint().cloned());
        }
        Ok(spec)
    }

    /// Whatever was asked for. During a change the record is ahead of kubeadm's configuration.
    fn take_endpoint_of(&mut self, cluster: &ClusterState) {
        let recorded = cluster.running().recorded;
        self.set_endpoint(recorded.vip(), recorded.endpoint().cloned());
        match cluster.endpoint_change() {
            Some(change) => self.former_vips = change.former_vips.clone(),
            None => self.endpoint = cluster.endpoint(),
        }
    }

    /// Takes a VIP, or else another endpoint.
    pub fn set_endpoint(&mut self, vip: Option<Ipv4Addr>, other: Option<Endpoint>) {
        self.settings.set_endpoint(vip, other.clone());
        self.endpoint = other.or(vip.map(|vip| Endpoint::at(vip, self.api_port() as u16)));
    }

    /// The same cluster after an upgrade.
    pub fn upgraded_to(self, asked: &VersionRequest) -> Result<ClusterSpec> {
        let version = match asked {
            VersionRequest::Exact(version) => version.clone(),
            // A mirror, or the table, may know less than the cluster runs.
            VersionRequest::Minor(minor) if asked.allows(&self.version) => {
                newest_patch(&self.cache, *minor)?.max(self.version.clone())
            }
            VersionRequest::Minor(minor) => newest_patch(&self.cache, *minor)?,
        };
        Ok(ClusterSpec {
            defaults: versions_for(&self.cache, &version)?,
            version,
            is_upgrade: true,
            ..self
        })
    }

    /// The versions that were asked for, and the defaults for the rest.
    pub fn versions(&self) -> Defaults {
        let asked = self.settings.clone();
        let mut usual = self.defaults.clone();
        if let (Some(entry), Some(version)) = (self.network().version_entry(), asked.cni_version) {
            *entry(&mut usual) = version;
        }
        for (name, version) in asked.addon_versions.unwrap_or_default() {
            if let Some(entry) = usual.addons.entry(&name) {
                *entry = version;
            }
        }
        Defaults {
            kubernetes: self.version.clone(),
            containerd: asked.containerd_version.unwrap_or(usual.containerd),
            runc: asked.runc_version.unwrap_or(usual.runc),
            cni_plugins: asked.cni_plugins_version.unwrap_or(usual.cni_plugins),
            crictl: asked.crictl_version.unwrap_or(usual.crictl),
            helm: asked.helm_version.unwrap_or(usual.helm),
            ..usual
        }
    }

    pub fn bundle(&self) -> Option<&'static Bundle> {
        self.cache.bundle
    }

    pub fn network(&self) -> &'static PodNetwork {
        network::describe(&self.cni)
    }

    pub fn image(&self, name: &str, tag: &str) -> String {
        format!("{}/{name}:{tag}", self.image_repository)
    }

    pub fn has_addon(&self, addon: KubeadmAddon) -> bool {
        addon.is_in(&self.kubeadm)
    }

    pub fn api_port(&self) -> u64 {
        let port = self
            .kubeadm
            .get("InitConfiguration", "/localAPIEndpoint/bindPort");
        port.and_then(Value::as_u64).unwrap_or(6443)
    }

    /// Whether each node reaches the masters through a balancer of its own.
    pub fn has_balancers(&self) -> bool {
        self.endpoint
            .as_ref()
            .is_some_and(Endpoint::is_of_balancers)
    }

    /// Whether the address moves between the masters, and so is no master's own.
    pub fn is_vip(&self, address: Ipv4Addr) -> bool {
        self.settings.vip() == Some(address) || self.former_vips.contains(&address)
    }

    /// Whether the kubelets are told to run on cgroup v1, which from Kubernetes 1.35 they otherwise refuse.
    pub fn allows_cgroup_v1(&self) -> bool {
        let asked = self.kubeadm.get("KubeletConfiguration", "/failCgroupV1");
        let running = self
            .running_kubelet_config
            .as_ref()
            .and_then(|config| config.get("failCgroupV1"));
        match asked.or(running) {
            Some(fails) => *fails == false,
            None => self.settings.allows_cgroup_v1 == Some(true),
        }
    }

    pub fn skips(&self, check: Check) -> bool {
        self.skipped_checks.contains(&check)
    }
}

/// It fails for a Kubernetes that is not supported, with a bundle too.
fn versions_for(cache: &Cache, kubernetes: &Version) -> Result<Defaults> {
    let of_table = defaults_for(kubernetes.0.minor)?;
    Ok(cache
        .bundle
        .map_or(of_table, |bundle| bundle.contents.versions.clone()))
}

pub fn newest_patch(cache: &Cache, minor: u64) -> Result<Version> {
    let known = defaults_for(minor)?.kubernetes;
    if let Some(bundle) = cache.bundle {
        if bundle.contents.kubernetes.0.minor != minor {
            return Err(bundle.lacks(&format!("Kubernetes 1.{minor}")));
        }
        return Ok(bundle.contents.kubernetes.clone());
    }
    cache.newest_patch(minor).or_else(|failure| {
        interrupt::check()?;
        let warning = format!(
            "{}; using {known}, the newest patch known here",
            failure.message
        );
        report::warn(None, &warning);
        Ok(known)
    })
}

//! The cluster's settings. Flags, the environment and the cluster's own record all fill this shape.

use super::{
    ChosenVersions, Cidr, Endpoint, Interface, KubeadmOverrides, Optional, Url, Version,
    VersionRequest, Vip,
};
use super::{checked_text, did_you_mean, serde_as_text};
use serde::{Deserialize, Serialize};
use std::fmt::{self, Display};
use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::str::FromStr;

checked_text!(
    ClusterName,
    r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,62}$",
    "a cluster name (at most 63 letters, digits and . _ -)"
);

#[derive(Clone, Debug, PartialEq)]
pub enum Cni {
    Calico,
    Flannel,
    Cilium,
    Bridge,
    None,
    ManifestUrl(Url),
    ManifestFile(PathBuf),
}

impl FromStr for Cni {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Ok(match text {
            "calico" => Cni::Calico,
            "flannel" => Cni::Flannel,
            "cilium" => Cni::Cilium,
            "bridge" => Cni::Bridge,
            "none" => Cni::None,
            _ if text.contains("://") => Cni::ManifestUrl(text.parse()?),
            _ if text.contains(['/', '.']) => Cni::ManifestFile(text.into()),
            _ => {
                let guess = did_you_mean(text, ["calico", "flannel", "cilium", "bridge", "none"]);
                return Err(format!(
                    "{text:?} is not calico, flannel, cilium, bridge, none, or a manifest's path or URL{guess}"
                ));
            }
        })
    }
}

impl Display for Cni {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Cni::Calico => out.write_str("calico"),
            Cni::Flannel => out.write_str("flannel"),
            Cni::Cilium => out.write_str("cilium"),
            Cni::Bridge => out.write_str("bridge"),
            Cni::None => out.write_str("none"),
            Cni::ManifestUrl(url) => url.fmt(out),
            Cni::ManifestFile(path) => path.display().fmt(out),
        }
    }
}

impl Cni {
    pub fn is_own_manifest(&self) -> bool {
        matches!(self, Cni::ManifestUrl(_) | Cni::ManifestFile(_))
    }
}

serde_as_text!(Cni);

macro_rules! settings {
    ($($field:ident: $type:ty,)+) => {
        /// `None` means "not said here": the next source decides.
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
        #[serde(rename_all = "kebab-case")]
        pub struct Settings {
            $(#[serde(default, skip_serializing_if = "Option::is_none")] pub $field: Option<$type>,)+
        }

        impl Settings {
            /// These settings, with the gaps filled from a weaker source.
            pub fn or(self, weaker: Settings) -> Settings {
                Settings { $($field: self.$field.or(weaker.$field),)+ }
            }
        }
    };
}

settings! {
    name: ClusterName,
    kubernetes_version: VersionRequest,
    containerd_version: Version,
    runc_version: Version,
    cni_plugins_version: Version,
    crictl_version: Optional<Version>,
    helm_version: Version,
    cni: Cni,
    cni_version: Version,
    addon_versions: ChosenVersions,
    pod_cidr: Cidr,
    service_cidr: Cidr,
    node_network: Cidr,
    node_interface: Interface,
    endpoint: Optional<Endpoint>,
    vip: Optional<Vip>,
    mirror: Optional<Url>,
    registry_mirror: Optional<Url>,
    proxy: Optional<Url>,
    no_proxy: String,
    single_node: bool,
    allows_cgroup_v1: bool,
    kubeadm_config: KubeadmOverrides,
}

impl Settings {
    /// As `or`, but one of two alternatives also overrules the other, and each add-on's version counts by itself.
    pub fn over(mut self, mut weaker: Settings) -> Settings {
        if let Some(others) = &mut weaker.addon_versions {
            others.extend(self.addon_versions.take().unwrap_or_default());
        }
        if self.node_network.is_some() || self.node_interface.is_some() {
            (weaker.node_network, weaker.node_interface) = (None, None);
        }
        if self.endpoint().is_some() || self.vip().is_some() {
            (weaker.endpoint, weaker.vip) = (None, None);
        }
        self.or(weaker)
    }

    pub fn vip(&self) -> Option<Ipv4Addr> {
        Some(self.vip.as_ref()?.0?.0)
    }

    pub fn endpoint(&self) -> Option<&Endpoint> {
        self.endpoint.as_ref()?.0.as_ref()
    }

    /// Sets both, in the form that is recorded, which never has the word `none`.
    pub fn set_endpoint(&mut self, vip: Option<Ipv4Addr>, endpoint: Option<Endpoint>) {
        self.vip = vip.map(|vip| Optional(Some(Vip(vip))));
        self.endpoint = endpoint.map(|endpoint| Optional(Some(endpoint)));
    }

    /// Only what says which programs to install, and where from.
    pub fn sources(self) -> Settings {
        let Settings {
            containerd_version,
            runc_version,
            cni_plugins_version,
            crictl_version,
            ..
        } = self;
        let Settings {
            helm_version,
            mirror,
            registry_mirror,
            proxy,
            no_proxy,
            ..
        } = self;
        Settings {
            containerd_version,
            runc_version,
            cni_plugins_version,
            crictl_version,
            helm_version,
            mirror,
            registry_mirror,
            proxy,
            no_proxy,
            ..Default::default()
        }
    }

    /// What may be stored in the cluster, where anyone who reads kube-system sees it.
    pub fn without_secrets(mut self) -> Settings {
        let is_public = |url: &Optional<Url>| !url.0.as_ref().is_some_and(Url::has_credentials);
        self.mirror = self.mirror.filter(is_public);
        self.registry_mirror = self.registry_mirror.filter(is_public);
        self.proxy = self.proxy.filter(is_public);
        if matches!(&self.cni, Some(Cni::ManifestUrl(url)) if url.has_credentials()) {
            self.cni = Some(Cni::ManifestFile("./private-url".into()));
        }
        self
    }
}

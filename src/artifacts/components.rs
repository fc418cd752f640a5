//! The programs that a node needs, and where upstream publishes them.

use crate::config::{Version, serde_as_text};
use std::fmt::{self, Display};
use std::str::FromStr;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Architecture {
    Amd64,
    Arm64,
}

impl FromStr for Architecture {
    type Err = String;

    /// Accepts Go's names and those of `uname -m`.
    fn from_str(text: &str) -> Result<Self, String> {
        match text {
            "amd64" | "x86_64" => Ok(Architecture::Amd64),
            "arm64" | "aarch64" => Ok(Architecture::Arm64),
            _ => Err(format!("{text:?} is not amd64 or arm64")),
        }
    }
}

impl Display for Architecture {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.name())
    }
}

serde_as_text!(Architecture);

impl Architecture {
    pub fn name(self) -> &'static str {
        match self {
            Architecture::Amd64 => "amd64",
            Architecture::Arm64 => "arm64",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Component {
    Containerd,
    Runc,
    CniPlugins,
    Crictl,
    Kubeadm,
    Kubelet,
    Kubectl,
    Helm,
}

impl Component {
    pub fn name(self) -> &'static str {
        match self {
            Component::Containerd => "containerd",
            Component::Runc => "runc",
            Component::CniPlugins => "cni-plugins",
            Component::Crictl => "crictl",
            Component::Kubeadm => "kubeadm",
            Component::Kubelet => "kubelet",
            Component::Kubectl => "kubectl",
            Component::Helm => "helm",
        }
    }
}

/// One published file.
#[derive(Clone, Debug, PartialEq)]
pub struct Release {
    pub component: Component,
    pub version: Version,
    pub architecture: Architecture,
    /// For a host whose C library is too old for the usual build. Only containerd has both.
    pub is_static: bool,
}

impl Release {
    pub fn new(component: Component, version: Version, architecture: Architecture) -> Release {
        Release {
            component,
            version,
            architecture,
            is_static: false,
        }
    }

    pub fn file_name(&self) -> String {
        let version = &self.version;
        let architecture = self.architecture.name();
        match self.component {
            Component::Containerd if self.is_static => {
                format!("containerd-static-{version}-linux-{architecture}.tar.gz")
            }
            Component::Containerd => format!("containerd-{version}-linux-{architecture}.tar.gz"),
            Component::Runc => format!("runc.{architecture}"),
            Component::CniPlugins => format!("cni-plugins-linux-{architecture}-v{version}.tgz"),
            Component::Crictl => format!("crictl-v{version}-linux-{architecture}.tar.gz"),
            Component::Helm => format!("helm-v{version}-linux-{architecture}.tar.gz"),
            kubernetes => kubernetes.name().to_owned(),
        }
    }

    /// The https URL without its scheme, which is also the file's path on a mirror.
    pub fn location(&self) -> String {
        format!("{}/{}", self.folder(), self.file_name())
    }

    pub fn checksum_location(&self) -> String {
        match self.component {
            Component::Runc => format!("{}/runc.sha256sum", self.folder()),
            Component::Containerd => format!("{}.sha256sum", self.location()),
            _ => format!("{}.sha256", self.location()),
        }
    }

    fn folder(&self) -> String {
        let version = &self.version;
        let repository = match self.component {
            Component::Containerd => "containerd/containerd",
            Component::Runc => "opencontainers/runc",
            Component::CniPlugins => "containernetworking/plugins",
            Component::Crictl => "kubernetes-sigs/cri-tools",
            Component::Helm => return "get.helm.sh".into(),
            _ => {
                return format!(
                    "dl.k8s.io/release/v{version}/bin/linux/{}",
                    self.architecture.name()
                );
            }
        };
        format!("github.com/{repository}/releases/download/v{version}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn locations_follow_upstreams_layout() {
        let checksum = |component| {
            Release {
                component,
                version: "1.2.3".parse().unwrap(),
                architecture: Architecture::Arm64,
                is_static: false,
            }
            .checksum_location()
        };
        assert_eq!(
            checksum(Component::Kubelet),
            "dl.k8s.io/release/v1.2.3/bin/linux/arm64/kubelet.sha256"
        );
        assert_eq!(
            checksum(Component::Runc),
            "github.com/opencontainers/runc/releases/download/v1.2.3/runc.sha256sum"
        );
        assert_eq!(
            checksum(Component::Crictl),
            "github.com/kubernetes-sigs/cri-tools/releases/download/v1.2.3/crictl-v1.2.3-linux-arm64.tar.gz.sha256"
        );
    }
}

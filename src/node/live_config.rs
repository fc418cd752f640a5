//! What a node really runs with, as the probe found it: its control plane's flags and mounts, and the settings of its
//! kubelet and its containerd.

use super::facts::kubelet_flags::{self, Flag};
use super::{Facts, paths};
use crate::config::{pattern, yaml};
use crate::kube::{array, text};
use serde_json::Value;
use std::path::Path;

/// Each static pod of kubeadm's, with the place of its settings in the ClusterConfiguration.
pub const COMPONENTS: [(&str, &str); 4] = [
    ("etcd", "/etcd/local"),
    ("kube-apiserver", "/apiServer"),
    ("kube-controller-manager", "/controllerManager"),
    ("kube-scheduler", "/scheduler"),
];

pub const ENCRYPTION_FLAG: &str = "encryption-provider-config";
/// What the user must know once that flag or its file has changed.
pub const REWRITE_SECRETS: &str = "existing Secrets stay as they are stored; once every master has the new encryption, rewrite them with: kubectl get secrets --all-namespaces -o json | kubectl replace -f -";

pub struct LiveConfig {
    /// Those that run.
    pub components: Vec<LiveComponent>,
    pub kubelet_flags: Vec<Flag>,
    /// The kubelet's configuration file.
    pub kubelet: Option<Value>,
    /// `None` if it did not say.
    pub containerd: Option<LiveContainerd>,
}

/// What containerd makes of its configuration, imports included.
pub struct LiveContainerd {
    pub uses_systemd_cgroups: bool,
    /// Where it looks for mirrors and CAs.
    pub registry_folders: Vec<String>,
}

impl LiveContainerd {
    fn of(settings: &str) -> LiveContainerd {
        let lists = pattern!(r#"config_path = ["']([^"']*)"#).captures_iter(settings);
        let mut registry_folders = Vec::new();
        for list in lists {
            registry_folders.extend(
                list[1]
                    .split(':')
                    .map(|folder| folder.trim_end_matches('/').to_owned()),
            );
        }
        LiveContainerd {
            uses_systemd_cgroups: settings.contains("SystemdCgroup = true"),
            registry_folders,
        }
    }
}

pub struct LiveComponent {
    pub name: &'static str,
    /// Of its process, and not of its manifest.
    pub flags: Vec<Flag>,
    pub mounts: Vec<Mount>,
}

pub struct Mount {
    pub on_host: String,
    pub in_pod: String,
}

impl LiveConfig {
    pub fn of(facts: &Facts) -> LiveConfig {
        let component = |(name, _): (&'static str, &str)| {
            let command = facts.found.get(&format!("command:{name}"))?;
            let manifest = facts.found.text(&format!("manifest:{name}"));
            Some(LiveComponent {
                name,
                flags: kubelet_flags::parse(command.lines()),
                mounts: mounts(&document(manifest).unwrap_or_default()),
            })
        };
        LiveConfig {
            components: COMPONENTS.into_iter().filter_map(component).collect(),
            kubelet_flags: kubelet_flags::parse(
                facts.live.kubelet_command.iter().map(String::as_str),
            ),
            kubelet: facts.file(paths::KUBELET_CONFIG).and_then(document),
            containerd: facts
                .found
                .get("containerd-settings")
                .map(LiveContainerd::of),
        }
    }

    pub fn component(&self, name: &str) -> Option<&LiveComponent> {
        self.components
            .iter()
            .find(|component| component.name == name)
    }

    /// Whether the kubelet's flags or settings name this file.
    pub fn kubelet_reads(&self, path: &str) -> bool {
        let settings = self.kubelet.iter().filter_map(Value::as_object).flatten();
        self.kubelet_flags.iter().any(|flag| flag.value == path)
            || settings.into_iter().any(|(_, value)| value == path)
    }
}

impl LiveComponent {
    /// The last one counts.
    pub fn flag(&self, name: &str) -> Option<&str> {
        Some(&self.flags.iter().rfind(|flag| flag.name == name)?.value)
    }

    /// Whether one of its flags names this file of the host.
    pub fn reads(&self, path: &str) -> bool {
        self.flags
            .iter()
            .any(|flag| self.reads_as(&flag.name, path))
    }

    /// Where the host has what the component sees at `path`.
    pub fn on_host(&self, path: &str) -> Option<String> {
        on_host(&self.mounts, path)
    }

    pub fn reads_as(&self, flag: &str, path: &str) -> bool {
        let named = self.flag(flag).and_then(|value| self.on_host(value));
        named.is_some_and(|own| own == path)
    }
}

/// The one mapping in a YAML file.
pub fn document(text: &str) -> Option<Value> {
    yaml::documents(text).ok()?.pop().filter(Value::is_object)
}

/// The host's files and folders that a static pod has.
pub fn mounts(pod: &Value) -> Vec<Mount> {
    let mount = |mount: &Value| {
        let volume =
            array(&pod["spec"]["volumes"]).find(|volume| volume["name"] == mount["name"])?;
        Some(Mount {
            on_host: volume["hostPath"]["path"].as_str()?.to_owned(),
            in_pod: text(&mount["mountPath"]),
        })
    };
    array(&pod["spec"]["containers"][0]["volumeMounts"])
        .filter_map(mount)
        .collect()
}

/// Where the host has the file that a pod sees at `path`.
pub fn on_host(mounts: &[Mount], path: &str) -> Option<String> {
    let around = mounts
        .iter()
        .filter(|mount| Path::new(path).starts_with(&mount.in_pod));
    let mount = around.max_by_key(|mount| mount.in_pod.len())?;
    let rest = Path::new(path).strip_prefix(&mount.in_pod).ok()?;
    // Joining an empty rest would add a slash.
    let whole = Path::new(&mount.on_host).iter().chain(rest);
    Some(std::path::PathBuf::from_iter(whole).display().to_string())
}

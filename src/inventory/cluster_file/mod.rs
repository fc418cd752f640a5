//! This tool's own file. docs/cluster-file.md describes it, and docs/cluster.schema.json mirrors it.

mod addons;
mod hooks;
mod hosts;
mod registries;
pub mod template;

use super::{Inventory, SshDefaults, values};
use crate::config::yaml::{Mistake, Node};
use crate::config::{Cni, KubeadmFile, Settings, did_you_mean, files, pattern};
use std::path::Path;

const KEYS: &[&str] = &[
    "version",
    "name",
    "kubernetes",
    "kubernetes-version",
    "containerd-version",
    "runc-version",
    "cni-plugins-version",
    "crictl-version",
    "helm-version",
    "cni",
    "cni-version",
    "pod-cidr",
    "service-cidr",
    "node-network",
    "node-interface",
    "endpoint",
    "vip",
    "mirror",
    "registry-mirror",
    "proxy",
    "no-proxy",
    "single-node",
    "kubeadm-config",
    "ssh",
    "kubelet-args",
    "masters",
    "workers",
    "hooks",
    "files",
    "addons",
    "registries",
    "bundle",
];

const SSH_KEYS: &[&str] = &[
    "user",
    "port",
    "key",
    "jump",
    "options",
    "known-hosts",
    "sudo-password-file",
];

pub fn read(root: &Node, text: &str, folder: &Path) -> Result<Inventory, Mistake> {
    // The version is checked first, since the keys of a later version would be reported as mistakes.
    root.field("version", version)?;
    let is_known = |key: &&str| !did_you_mean(key, KEYS.iter().copied()).is_empty();
    if !root.keys().iter().any(is_known) && root.keys().len() > 1 {
        let cause = "this is neither a cluster file nor an inventory in a known format";
        return Err(root
            .place
            .mistake(cause)
            .suggest("write a cluster file with: k8s-cluster init MASTER WORKER..."));
    }
    root.allow_keys(KEYS)?;
    let mut kubeadm_mistakes = None;
    let kubeadm = root.field("kubeadm-config", |node| {
        let path = values::path(node, folder)?;
        match KubeadmFile::read(&path) {
            Ok(file) => Ok(Some(file)),
            Err(cause) if path.is_file() => {
                kubeadm_mistakes = Some(cause);
                Ok(None)
            }
            Err(cause) => Err(node.place.mistake(cause)),
        }
    })?;
    let kubeadm = kubeadm.flatten();
    let mut file = Inventory {
        settings: settings(root, folder, kubeadm.as_ref())?,
        ssh: root
            .field("ssh", |ssh| ssh_defaults(ssh, folder))?
            .unwrap_or_default(),
        kubeadm_mistakes,
        hooks: root.field("hooks", hooks::hooks)?.unwrap_or_default(),
        uploads: root
            .field("files", |list| hooks::uploads(list, folder))?
            .unwrap_or_default(),
        addons: root
            .field("addons", |list| addons::read(list, text, folder))?
            .unwrap_or_default(),
        registries: Some(
            root.field("registries", |map| registries::read(map, folder))?
                .unwrap_or_default(),
        ),
        bundle: root.field("bundle", |node| values::path(node, folder))?,
        ..hosts::read(root, folder)?
    };
    if let Some(named) = root.field("addons", addons::named)? {
        file.named_addons = named.addons;
        file.settings.addon_versions = named.versions;
    }
    if let Some(kubeadm) = kubeadm {
        file.kubeadm_master = kubeadm.master;
        file.notes.extend(kubeadm.notes);
    }
    Ok(file)
}

fn version(node: &Node) -> Result<(), Mistake> {
    node.parse_with(|text| match text {
        "1" => Ok(()),
        _ if text.contains('.') => {
            Err("this is the file's format, 1; Kubernetes' version goes in `kubernetes`".into())
        }
        _ => Err(format!(
            "this k8s-cluster reads format 1, not {text:?}; write 1, or upgrade k8s-cluster"
        )),
    })
}

fn settings(
    root: &Node,
    folder: &Path,
    kubeadm: Option<&KubeadmFile>,
) -> Result<Settings, Mistake> {
    if let (Some(_), Some(second)) = (root.get("kubernetes"), root.get("kubernetes-version")) {
        return Err(second
            .place
            .mistake("`kubernetes` and `kubernetes-version` are one setting; keep one"));
    }
    Ok(Settings {
        name: root.field("name", Node::parse)?,
        kubernetes_version: root
            .field("kubernetes", Node::parse)?
            .or(root.field("kubernetes-version", Node::parse)?),
        containerd_version: root.field("containerd-version", Node::parse)?,
        runc_version: root.field("runc-version", Node::parse)?,
        cni_plugins_version: root.field("cni-plugins-version", Node::parse)?,
        crictl_version: root.field("crictl-version", Node::parse)?,
        helm_version: root.field("helm-version", Node::parse)?,
        cni: root.field("cni", Node::parse)?.map(|cni| match cni {
            Cni::ManifestFile(path) => Cni::ManifestFile(files::resolve(&path, folder)),
            other => other,
        }),
        cni_version: root.field("cni-version", Node::parse)?,
        pod_cidr: root.field("pod-cidr", Node::parse)?,
        service_cidr: root.field("service-cidr", Node::parse)?,
        node_network: root.field("node-network", Node::parse)?,
        node_interface: root.field("node-interface", Node::parse)?,
        endpoint: root.field("endpoint", Node::parse)?,
        vip: root.field("vip", Node::parse)?,
        mirror: root.field("mirror", Node::parse)?,
        registry_mirror: root.field("registry-mirror", Node::parse)?,
        proxy: root.field("proxy", Node::parse)?,
        no_proxy: root.field("no-proxy", comma_list)?,
        single_node: root.field("single-node", Node::truth)?,
        kubeadm_config: kubeadm.map(|file| file.overrides.clone()),
        ..Default::default()
    })
}

fn comma_list(node: &Node) -> Result<String, Mistake> {
    let items = node.items().iter().map(|item| item.text().map(str::trim));
    Ok(items.collect::<Result<Vec<_>, _>>()?.join(","))
}

fn ssh_defaults(ssh: &Node, folder: &Path) -> Result<SshDefaults, Mistake> {
    ssh.allow_keys(SSH_KEYS)?;
    let path = |node: &Node| values::path(node, folder);
    Ok(SshDefaults {
        user: ssh.field("user", Node::parse)?,
        identity: ssh.field("key", path)?,
        options: ssh
            .field("options", |list| {
                list.items().iter().map(ssh_option).collect()
            })?
            .unwrap_or_default(),
        known_hosts: ssh.field("known-hosts", path)?,
        sudo_password_file: ssh.field("sudo-password-file", path)?,
    })
}

fn ssh_option(node: &Node) -> Result<String, Mistake> {
    match node
        .as_text()
        .map(str::trim)
        .filter(|text| pattern!(r"^[A-Za-z0-9]+[= ][^\n\x00]+$").is_match(text))
    {
        Some(option) => Ok(option.to_owned()),
        None => Err(node
            .place
            .mistake("write each option as KEY=VALUE, such as `- ServerAliveInterval=30`")),
    }
}

#[cfg(test)]
mod tests {
    use crate::config::{Addon, Cni, Hook, HookEvent, Roles};
    use crate::inventory::{self, Groups};
    use std::path::Path;

    /// What `hosts` does not print, so that the integration tests cannot see it.
    #[test]
    fn every_key_reaches_its_field() {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/inventories");
        let file = inventory::read(&folder.join("every-key.yaml"), &Groups::default()).unwrap();

        assert_eq!(
            file.settings.cni,
            Some(Cni::ManifestFile(folder.join("network.yaml")))
        );
        let mut settings = serde_json::to_value(&file.settings).unwrap();
        assert_eq!(
            settings["kubeadm-config"]["KubeletConfiguration"]["maxPods"],
            50
        );
        settings
            .as_object_mut()
            .unwrap()
            .retain(|key, _| key != "cni" && key != "kubeadm-config");
        let expected = serde_json::json!({
            "name": "bench", "kubernetes-version": "1.30", "containerd-version": "2.1.4", "runc-version": "1.3.0",
            "cni-plugins-version": "1.7.1", "crictl-version": "none", "helm-version": "4.1.0", "cni-version": "3.30.2",
            "pod-cidr": "10.200.0.0/16", "service-cidr": "10.201.0.0/16", "node-network": "192.0.2.0/24",
            "node-interface": "eth1", "endpoint": "api.test:6443", "vip": "192.0.2.250",
            "mirror": "https://files.test", "registry-mirror": "https://images.test",
            "proxy": "http://proxy.test:3128", "no-proxy": ".test,192.0.2.0/24", "single-node": true,
        });
        assert_eq!(settings, expected);

        assert_eq!(file.ssh.options, ["ServerAliveInterval=30"]);
        assert_eq!(file.ssh.known_hosts, Some(folder.join("known_hosts")));
        assert_eq!(
            file.ssh.sudo_password_file,
            Some(std::env::home_dir().unwrap().join("sudo.txt"))
        );

        let hook = |run: &str, hosts| Hook {
            run: run.into(),
            hosts,
        };
        assert_eq!(file.hooks.len(), 8);
        assert_eq!(
            file.hooks[&HookEvent::BeforeInstall],
            [hook("echo one", Roles::All)]
        );
        assert_eq!(
            file.hooks[&HookEvent::AfterJoin],
            [
                hook("echo two\necho three\n", Roles::All),
                hook("true", Roles::Workers)
            ]
        );
        let uploads = file
            .uploads
            .iter()
            .map(|file| (file.to.as_str(), file.mode, file.owner.as_str(), file.hosts));
        let expected = [
            ("/etc/a", 0o644, "root", Roles::All),
            ("/etc/b", 0o600, "ops:adm", Roles::Masters),
        ];
        assert_eq!(uploads.collect::<Vec<_>>(), expected);
        assert_eq!(file.uploads[0].from, folder.join("kubeadm.yaml"));

        let [
            Addon::Manifest(manifest),
            Addon::Chart(web),
            Addon::Chart(db),
        ] = &file.addons[..]
        else {
            panic!()
        };
        assert_eq!(manifest.to_string(), "extras/storage.yaml");
        assert_eq!(web.source.to_string(), "web 1.10 of https://charts.test");
        assert_eq!((&*web.release, &*web.namespace), ("shop", "front"));
        assert_eq!(
            web.values,
            r#"{"replicas":2,"tag":"1.30","tls":true,"word":"true"}"#
        );
        assert_eq!(
            (&*db.release, &*db.namespace, db.values.contains("maxPods")),
            ("db", "default", true)
        );
        let [private, plain] = file.registries.as_deref().unwrap() else {
            panic!()
        };
        assert_eq!(
            (
                private.login.as_ref().map(crate::config::Secret::reveal),
                plain.url()
            ),
            (Some("bWU6IHAidyA="), "http://plain.test".into())
        );
        assert_eq!(file.bundle, Some(folder.join("lab.bundle")));

        assert!(
            file.masters
                .iter()
                .chain(&file.workers)
                .all(|host| host.is_declared)
        );
        assert_eq!(file.masters[0], file.workers[0], "one host in both roles");
        let inventory = inventory::read(&folder.join("kubespray.ini"), &Groups::default()).unwrap();
        assert!(!inventory.workers.iter().any(|host| host.is_declared));
    }
}

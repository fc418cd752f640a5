//! Keeping hand edits when kubeadm writes its files anew. It gets them as patches, so no component ever runs without.

use super::configuration::{self, Patches};
use super::hand_edits::Edits;
use super::reconfigure;
use crate::config::{Check, KubeadmOverrides, Version, pattern};
use crate::failure::{Failure, Kind, Result};
use crate::kube::{array, text};
use crate::node::facts::kubelet_flags;
use crate::node::live_config::{self, COMPONENTS, LiveConfig};
use crate::node::paths::CRI_SOCKET;
use crate::node::{Facts, Machine};
use crate::remote::{Host, Results, Step, script};
use crate::report;
use crate::spec::ClusterSpec;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::net::SocketAddrV4;

const ENDPOINT: &str = "kubeadm.kubernetes.io/kube-apiserver.advertise-address.endpoint";

/// Each component's static pod.
type Manifests = BTreeMap<&'static str, Value>;

/// Which kubeadm of a host is asked.
#[derive(Clone, Copy, PartialEq)]
pub enum Kubeadm {
    Installed,
    /// The one that an upgrade or a restore is about to install, if there is one.
    Staged,
}

/// The master that manifests are written for.
#[derive(Clone)]
pub struct Place {
    pub name: String,
    pub endpoint: SocketAddrV4,
}

impl Place {
    pub fn of(spec: &ClusterSpec, master: &Machine) -> Place {
        Place {
            name: master.name.to_string(),
            endpoint: SocketAddrV4::new(master.address, spec.api_port() as u16),
        }
    }
}

/// The edits of one master's manifests.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ManifestEdits(BTreeMap<String, Edits>);

impl ManifestEdits {
    /// Those of a master's own manifests. `stored` is the cluster's ClusterConfiguration.
    pub fn on_master(
        host: &Host,
        facts: &Facts,
        stored: &Value,
        to: &Place,
    ) -> Result<ManifestEdits> {
        let config = reconfigure::as_applied(facts, stored);
        ManifestEdits::find(host, Kubeadm::Installed, &facts.found, config, to)
    }

    /// `found` has the manifests, which were written from `config`. The edits are made fit for the master `to`.
    pub fn find(
        host: &Host,
        kubeadm: Kubeadm,
        found: &Results,
        mut config: Value,
        to: &Place,
    ) -> Result<ManifestEdits> {
        let live = manifests(found)?;
        let Some(api_server) = live.get("kube-apiserver") else {
            return Ok(ManifestEdits::default());
        };
        let image = text(&api_server["spec"]["containers"][0]["image"]);
        let version = image
            .rsplit_once(":v")
            .and_then(|(_, tag)| Version::find_in(tag));
        let endpoint = text(&api_server["metadata"]["annotations"][ENDPOINT]).parse();
        let (Some(version), Ok(endpoint)) = (version, endpoint) else {
            return Err(cannot_tell(
                "the manifest of kube-apiserver lacks kubeadm's image tag or annotation",
            ));
        };
        let etcd = live
            .get("etcd")
            .map(|etcd| &etcd["spec"]["containers"][0]["command"]);
        let words = etcd.into_iter().flat_map(array).filter_map(Value::as_str);
        let member = kubelet_flags::parse(words)
            .into_iter()
            .find(|flag| flag.name == "name");
        let from = Place {
            name: member.map_or(to.name.clone(), |flag| flag.value),
            endpoint,
        };
        config["kubernetesVersion"] = format!("v{version}").into();
        let answer = host.run(ask(kubeadm, &config, &from))?;
        let own = Version::find_in(answer.text("version"));
        if own.is_none_or(|own| own.0.minor != version.0.minor) {
            return Err(cannot_tell(&format!(
                "the host's kubeadm is not the one for its control plane, {version}"
            )));
        }

        let mut all = BTreeMap::new();
        for (component, written) in manifests(&answer)? {
            let mut edits = live
                .get(component)
                .map(|live| Edits::of_pod(&written, live))
                .unwrap_or_default();
            edits.move_from(*from.endpoint.ip(), *to.endpoint.ip());
            if !edits.is_empty() {
                all.insert(component.to_owned(), edits);
            }
        }
        Ok(ManifestEdits(all))
    }

    /// `later` has the last word.
    pub fn extend(&mut self, later: ManifestEdits) {
        for (component, edits) in later.0 {
            self.0.entry(component).or_default().extend(edits);
        }
    }

    pub fn give_way_to(&mut self, asked: &KubeadmOverrides) {
        for (component, pointer) in COMPONENTS {
            if let Some((edits, asked)) = self
                .0
                .get_mut(component)
                .zip(asked.get("ClusterConfiguration", pointer))
            {
                edits.give_way_to_component(asked);
            }
        }
        self.0.retain(|_, edits| !edits.is_empty());
    }

    pub fn keep_only(&mut self, is_kept: impl Fn(&str) -> bool) {
        self.0.retain(|component, _| is_kept(component));
    }

    /// Refuses the edits that another version of Kubernetes cannot keep, or drops them if the user says so.
    pub fn for_another_version(mut self, spec: &ClusterSpec) -> Result<ManifestEdits> {
        for (component, edits) in &mut self.0 {
            if edits.drop_image() && !spec.skips(Check::Edits) {
                let message = format!(
                    "the image of {component} was changed by hand, which another version cannot keep"
                );
                return Err(Failure::refused(message).hint("put kubeadm's image back in /etc/kubernetes/manifests (or: --skip-check edits)"));
            }
        }
        self.0.retain(|_, edits| !edits.is_empty());
        Ok(self)
    }

    /// Goes on without edits that cannot be found, if the user says so.
    pub fn unless_skipped(
        spec: &ClusterSpec,
        found: Result<ManifestEdits>,
    ) -> Result<ManifestEdits> {
        match found {
            Err(failure) if failure.kind == Kind::Refused && spec.skips(Check::Edits) => {
                Ok(ManifestEdits::default())
            }
            found => found,
        }
    }

    /// Each edit's name, after its component's.
    pub fn names(&self) -> Vec<String> {
        let mut all = Vec::new();
        for (component, edits) in &self.0 {
            all.extend(
                edits
                    .names()
                    .iter()
                    .map(|name| format!("{component} {name}")),
            );
        }
        all
    }

    pub fn announce(&self, host: &Host) {
        for (component, edits) in &self.0 {
            announce(host, component, edits);
        }
    }

    /// The patches that make these edits in what `kubeadm` writes from `config`, and the host's files that they need.
    pub fn patches(
        &self,
        host: &Host,
        kubeadm: Kubeadm,
        config: &Value,
        place: &Place,
    ) -> Result<(Patches, Vec<String>)> {
        let (mut patches, mut files) = (Vec::new(), Vec::new());
        if self.0.is_empty() {
            return Ok((patches, files));
        }
        // A dry run has not brought that kubeadm.
        let answer = host.read_back(ask(kubeadm, config, place))?;
        let fresh = manifests(&answer.unwrap_or_default())?;
        for (component, edits) in &self.0 {
            let Some(pod) = fresh
                .get(component.as_str())
                .map(|fresh| edits.made_in(fresh))
            else {
                continue;
            };
            let part = |path| Some(json!({"op": "add", "path": path, "value": pod.pointer(path)?}));
            let patch = Vec::from_iter(
                ["/metadata/labels", "/metadata/annotations", "/spec"]
                    .into_iter()
                    .filter_map(part),
            );
            patches.extend([format!("{component}+json.json"), json!(patch).to_string()]);
            let mounts = live_config::mounts(&pod);
            // A component makes its own logs and folders.
            let read = edits.flags().filter(|(flag, _)| {
                !pattern!("-(log-path|log-file|log-outputs|dir)$").is_match(flag)
            });
            files.extend(read.filter_map(|(_, value)| live_config::on_host(&mounts, value)));
        }
        // Every master gets these from kubeadm.
        let kubeadms = pattern!(
            r"^/etc/kubernetes/([a-z-]+\.conf|pki/(ca|sa|apiserver(-kubelet-client|-etcd-client)?|front-proxy-(ca|client)|etcd/(ca|server|peer|healthcheck-client))\.(crt|key|pub))$"
        );
        files.retain(|path| !kubeadms.is_match(path));
        Ok((patches, files))
    }
}

fn cannot_tell(reason: &str) -> Failure {
    Failure::refused(format!(
        "cannot tell which edits were made by hand: {reason}"
    ))
    .hint("put that right, so that the edits can be kept (or, to lose them: --skip-check edits)")
}

fn manifests(found: &Results) -> Result<Manifests> {
    let mut all = Manifests::new();
    for (component, _) in COMPONENTS {
        if let Some(text) = found.get(&format!("manifest:{component}")) {
            let pod = live_config::document(text);
            all.insert(
                component,
                pod.ok_or_else(|| {
                    cannot_tell(&format!("the manifest of {component} is not YAML"))
                })?,
            );
        }
    }
    Ok(all)
}

/// Returns kubeadm's `version`, and each `manifest:COMPONENT` that it would write.
fn ask(kubeadm: Kubeadm, config: &Value, place: &Place) -> Step {
    let init = json!({
        "localAPIEndpoint": {"advertiseAddress": place.endpoint.ip(), "bindPort": place.endpoint.port()},
        "nodeRegistration": {"name": place.name, "criSocket": CRI_SOCKET},
    });
    let init = KubeadmOverrides::default().over("InitConfiguration", init);
    Step::reads(
        "ask kubeadm what it writes",
        script!("node/kubeadm/would-write"),
    )
    .text("CONFIG", configuration::stream(&[init, config.clone()]))
    .flag("STAGED", kubeadm == Kubeadm::Staged)
    .flag("HAS_ETCD", config["etcd"]["external"].is_null())
}

/// The edits of a member's kubelet configuration. Where the cluster's own is unknown, every setting counts as one.
pub fn kubelet_edits(spec: &ClusterSpec, facts: &Facts) -> Edits {
    let live = LiveConfig::of(facts).kubelet.unwrap_or(json!({}));
    let stored = spec.running_kubelet_config.as_ref().unwrap_or_default();
    Edits::of_kubelet(stored, &reconfigure::applied_kubelet_config(facts), &live)
}

pub fn of_kubelet(edits: &Edits) -> Patches {
    if edits.is_empty() {
        return Vec::new();
    }
    vec![
        "kubeletconfiguration+merge.json".into(),
        edits.made_in(&json!({})).to_string(),
    ]
}

pub fn announce(host: &Host, part: &str, edits: &Edits) {
    if !edits.is_empty() {
        let names = edits.names().join(", ");
        report::note(
            Some(&host.label),
            &format!("keeping the hand edits of {part}: {names}"),
        );
    }
}

/// Refuses to write manifests that name files which the host lacks. `coming` says which it is about to get.
pub fn require_files(
    host: &Host,
    files: &[String],
    is_coming: impl Fn(&str) -> bool,
) -> Result<()> {
    let files = Vec::from_iter(files.iter().filter(|path| !is_coming(path)));
    if files.is_empty() {
        return Ok(());
    }
    let step = Step::reads(
        "look for the edits' files",
        script!("node/delivery/inspect-files"),
    );
    let found = host.run(step.list("TARGETS", &files))?;
    let missing = Vec::from_iter(files.into_iter().filter(|path| !found.has(path)).cloned());
    if missing.is_empty() {
        return Ok(());
    }
    let message = format!(
        "flags that were added to the control plane by hand need {}, which this host lacks",
        missing.join(" and ")
    );
    Err(Failure::refused(message)
        .hint("copy that to the host, or list it under `files`; then run the same command again"))
}

//! Getting images into containerd: pulled from a registry, or imported from a bundle.

use super::relay::Relay;
use crate::artifacts::bundle::{Audience, Bundle, IMAGES_FILE};
use crate::config::{ImageName, Registry, Url, pattern};
use crate::failure::Result;
use crate::node::install::{containerd, proxy, registries};
use crate::node::kubeadm::configuration::cluster_config;
use crate::node::{Facts, Machine, SurveyedHost};
use crate::remote::{Host, Results, Step, script};
use crate::report;
use crate::spec::{ClusterSpec, KubeadmAddon};
use serde_json::{Value, json};

/// Gives a node the images that its role needs.
pub fn provide(spec: &ClusterSpec, relay: &Relay, node: &SurveyedHost) -> Result<()> {
    provide_with(spec, relay, node, spec.is_upgrade)
}

/// As `provide`. `staged_kubeadm` says that the kubeadm which knows the images is not installed yet.
pub fn provide_with(
    spec: &ClusterSpec,
    relay: &Relay,
    node: &SurveyedHost,
    staged_kubeadm: bool,
) -> Result<()> {
    let SurveyedHost { host, machine, .. } = node;
    let Some(bundle) = spec.bundle() else {
        let step = pull(spec, machine).map(|step| step.flag("STAGED", staged_kubeadm));
        return host.run_if(step).map(drop);
    };
    // Two archives, so that the one for every node need be sent only once.
    let common = bundle.images_for(&[Audience::Nodes]);
    import(bundle, relay, host, &machine.facts, &common)?;
    if machine.is_master() {
        let mut own = bundle.images_for(&[Audience::Masters]);
        own.retain(|name| !common.contains(name));
        import(bundle, relay, host, &machine.facts, &own)?;
    }
    Ok(())
}

fn pull(spec: &ClusterSpec, machine: &Machine) -> Option<Step> {
    if machine.is_member() && !spec.is_upgrade {
        return None;
    }
    let mut images = vec![spec.image("pause", &spec.defaults.pause)];
    if spec.has_addon(KubeadmAddon::KubeProxy) {
        images.push(spec.image("kube-proxy", &format!("v{}", spec.version)));
    }
    let may_need_login = machine.is_adopted() && containerd::has_own_logins(spec, &machine.facts);
    let step = pull_step("pull images", spec, machine, &images).flag("OPTIONAL", may_need_login);
    if machine.is_master() {
        return Some(step.text("CLUSTER_CONFIG", cluster_config(spec, None)));
    }
    Some(step)
}

/// The images that the pod network runs on every node.
#[derive(Default)]
pub struct NetworkImages {
    pub names: Vec<ImageName>,
    /// This run applies the network, so members may lack them too.
    pub are_new: bool,
}

/// `None` with a bundle, whose images for every node include the network's.
pub fn pull_for_network(
    spec: &ClusterSpec,
    machine: &Machine,
    images: &NetworkImages,
) -> Option<Step> {
    let has_them = machine.is_member() && !images.are_new;
    if has_them || images.names.is_empty() || spec.bundle().is_some() {
        return None;
    }
    let names = Vec::from_iter(images.names.iter().map(ImageName::to_string));
    let step = pull_step("pull the pod network's images", spec, machine, &names);
    Some(step.flag("OPTIONAL", true))
}

fn pull_step(name: &str, spec: &ClusterSpec, machine: &Machine, images: &[String]) -> Step {
    // The script passes over the registries whose own server or whose mirror wants a login.
    let mut login_hosts: Vec<String> = registries::logins(spec, &machine.facts)
        .into_keys()
        .collect();
    for image in images {
        let registry = image.split('/').next().unwrap_or_default().to_owned();
        let servers = [
            Some(Registry::server(&registry)),
            registries::mirror(spec).map(Url::host),
        ];
        let needs_login = login_hosts.iter().any(|host| servers.contains(&Some(host)));
        if needs_login && !login_hosts.contains(&registry) {
            login_hosts.push(registry);
        }
    }
    let step = Step::changes(name, script!("node/delivery/pull"))
        .list("IMAGES", images)
        .list("LOGIN_HOSTS", login_hosts)
        .text("CLUSTER_CONFIG", "")
        .flag("STAGED", false)
        .flag("OPTIONAL", false);
    proxy::add_to(step, spec, &machine.facts).within(1800)
}

/// The part of kubeadm's configuration that chooses its images.
pub fn settings(spec: &ClusterSpec) -> Value {
    let config = cluster_config(spec, None);
    let mut chosen = json!({"imageRepository": spec.image_repository});
    for pointer in [
        "/etcd/local/imageRepository",
        "/etcd/local/imageTag",
        "/dns/imageRepository",
        "/dns/imageTag",
    ] {
        if let Some(value) = config.pointer(pointer) {
            chosen[pointer[1..].replace('/', ".")] = value.clone();
        }
    }
    chosen
}

/// The tag of the etcd image that unpacks a backup, where the cluster's own image cannot.
/// etcd 3.6 unpacks only with etcdutl, which registry.k8s.io's images lack before 3.6.5-0.
pub fn etcd_tag_for_restore(spec: &ClusterSpec) -> Option<&'static str> {
    let config = cluster_config(spec, None);
    let lacks_etcdutl = match config["etcd"]["local"]["imageTag"].as_str() {
        Some(tag) => pattern!(r"^3\.6\.[0-4]-").is_match(tag),
        None => spec.version.0.minor == 34 && spec.version.0.patch < 2,
    };
    lacks_etcdutl.then_some("3.6.5-0")
}

/// Copies to the host those of these images that it lacks.
pub fn import(
    bundle: &Bundle,
    relay: &Relay,
    host: &Host,
    facts: &Facts,
    names: &[&ImageName],
) -> Result<()> {
    let architecture = facts
        .architecture()
        .filter(|own| bundle.contents.architectures.contains(own))
        .ok_or_else(|| bundle.lacks(&format!("the architecture of {}", host.label)))?;
    let found = host.run(Step::reads(
        "list the images",
        script!("node/delivery/images"),
    ))?;
    let mut missing = names.to_vec();
    missing.retain(|name| !is_in_place(bundle, name, &found));
    if missing.is_empty() {
        return Ok(());
    }
    let step = Step::changes("import images", script!("node/delivery/import"))
        .list("IMAGES", &missing)
        .list("IMPORTED_AS", &missing)
        .text("ARCHIVE", IMAGES_FILE)
        .text("PLATFORM", format!("linux/{architecture}"));
    // Packing the archive takes time and disk space, which a dry run should not.
    if !host.is_dry_run() {
        report::step(&host.label, "copy images");
        let archive = bundle.image_archive(&missing, architecture)?;
        relay.copy(host, &host.make_room()?, &[archive])?;
    }
    host.run(step.within(1800)).map(drop)
}

/// Whether containerd has the image whole, pinned, and as the bundle has it.
fn is_in_place(bundle: &Bundle, name: &ImageName, found: &Results) -> bool {
    let digest = &*bundle.contents.images[name].root.digest;
    let name = name.to_string();
    let is_it = |line: &str| {
        line.split_whitespace()
            .step_by(2)
            .take(2)
            .eq([&*name, digest])
    };
    found.text("whole").lines().any(|line| line == name) && found.text("pinned").lines().any(is_it)
}

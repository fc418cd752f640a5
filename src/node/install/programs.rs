//! Which programs a host lacks, and the steps that install them.

use super::{proxy, registries};
use crate::artifacts::{Architecture, Component, Release};
use crate::config::{Delivery, Version};
use crate::node::facts::Program;
use crate::node::{Machine, Operation, paths};
use crate::remote::{Step, script};
use crate::spec::{ClusterSpec, UPSTREAM_REGISTRY};

/// A system tool, and its package for apt and for dnf or zypper.
const SYSTEM_TOOLS: [(&str, &str, &str); 14] = [
    ("iptables", "iptables", "iptables"),
    ("tar", "tar", "tar"),
    ("gzip", "gzip", "gzip"),
    ("cmp", "diffutils", "diffutils"),
    ("find", "findutils", "findutils"),
    ("mount", "mount", "util-linux"),
    ("losetup", "mount", "util-linux"),
    ("nsenter", "util-linux", "util-linux"),
    ("runuser", "util-linux", "util-linux"),
    ("modprobe", "kmod", "kmod"),
    ("conntrack", "conntrack", "conntrack-tools"),
    ("curl", "curl", "curl"),
    ("keepalived", "keepalived", "keepalived"),
    ("haproxy", "haproxy", "haproxy"),
];

pub fn package_manager(machine: &Machine) -> Option<&'static str> {
    ["apt-get", "dnf", "zypper"]
        .into_iter()
        .find(|manager| machine.facts.has_tool(manager))
}

pub fn missing_packages(spec: &ClusterSpec, machine: &Machine) -> Vec<String> {
    let keeps_vip = machine.is_master() && spec.settings.vip().is_some();
    let is_needed = |tool: &str| match tool {
        "modprobe" => !machine.facts.is_container,
        "conntrack" => !spec.version.at_least(1, 32),
        "curl" => {
            let downloads = spec.delivery == Delivery::DownloadOnHosts;
            keeps_vip || (downloads && !missing_releases(spec, machine).is_empty())
        }
        "keepalived" => keeps_vip,
        "haproxy" => spec.has_balancers(),
        _ => true,
    };
    let apt = package_manager(machine) == Some("apt-get");
    let missing = SYSTEM_TOOLS
        .iter()
        .filter(|(tool, ..)| is_needed(tool) && !machine.facts.has_tool(tool));
    let mut packages: Vec<String> = missing
        .map(|(_, deb, rpm)| if apt { deb } else { rpm }.to_string())
        .collect();
    packages.dedup();
    if !machine.facts.has_trust_store && pulls_from_upstream(spec, machine) {
        packages.push("ca-certificates".into());
    }
    // RHEL 10's cloud images lack these. As a dependency of iptables, dnf would take the newest kernel's.
    if let Some(kernel) = &machine.facts.kernel_without_modules
        && package_manager(machine) == Some("dnf")
    {
        packages.push(format!("kernel-modules-extra-{kernel}"));
    }
    packages
}

/// Whether the host is sure to pull from registry.k8s.io itself. One that has containerd may have the images too.
fn pulls_from_upstream(spec: &ClusterSpec, machine: &Machine) -> bool {
    let mut own_registries = spec.registries.iter().flatten();
    spec.image_repository == UPSTREAM_REGISTRY
        && spec.bundle().is_none()
        && registries::mirror(spec).is_none()
        && !own_registries.any(|registry| &*registry.host == UPSTREAM_REGISTRY)
        && machine.facts.program(Component::Containerd).is_none()
}

pub fn packages(spec: &ClusterSpec, machine: &Machine) -> Option<Step> {
    let packages = missing_packages(spec, machine);
    if packages.is_empty() {
        return None;
    }
    let manager = package_manager(machine)?;
    let step = Step::changes(
        format!("install {} with {manager}", packages.join(", ")),
        script!("node/install/packages"),
    );
    Some(
        proxy::add_to(step, spec, &machine.facts)
            .text("MANAGER", manager)
            .list("PACKAGES", packages)
            .within(1200),
    )
}

/// A node's programs, each with its version, and whether that is only the default.
fn wanted(spec: &ClusterSpec) -> Vec<(Component, Version, bool)> {
    let asked = &spec.settings;
    let versions = spec.versions();
    let mut wanted = vec![
        (
            Component::Containerd,
            versions.containerd,
            asked.containerd_version.is_none(),
        ),
        (Component::Runc, versions.runc, asked.runc_version.is_none()),
        (
            Component::CniPlugins,
            versions.cni_plugins,
            asked.cni_plugins_version.is_none(),
        ),
    ];
    wanted.extend(
        [Component::Kubeadm, Component::Kubelet, Component::Kubectl]
            .map(|program| (program, spec.version.clone(), false)),
    );
    wanted.extend(
        versions
            .crictl
            .0
            .map(|version| (Component::Crictl, version, asked.crictl_version.is_none())),
    );
    wanted
}

/// All that any host of this architecture could need.
pub fn all_releases(spec: &ClusterSpec, architecture: Architecture) -> Vec<Release> {
    let programs = wanted(spec)
        .into_iter()
        .map(|(component, version, _)| (component, version));
    let programs = programs.chain([(Component::Helm, spec.versions().helm)]);
    programs
        .map(|(component, version)| Release::new(component, version, architecture))
        .collect()
}

/// The release files that this host needs and does not have.
pub fn missing_releases(spec: &ClusterSpec, machine: &Machine) -> Vec<Release> {
    if machine.is_managed_elsewhere() {
        return Vec::new();
    }
    let Some(architecture) = machine.facts.architecture() else {
        return Vec::new();
    };
    let keeps_defaults = is_upgraded_already(spec, machine);
    // Docker shares the runtime of a host that was ever adopted, so nothing moves that unasked.
    let is_dockers =
        machine.facts.has_docker && machine.facts.file(paths::CONTAINERD_PROGRAM).is_some();
    let keeps_owners = (machine.is_adopted() && !spec.is_upgrade) || is_dockers;
    let release = |(component, version, is_default): (Component, Version, bool)| {
        // An adopted host may keep its CNI plugins elsewhere, and do without crictl.
        let is_optional = matches!(component, Component::CniPlugins | Component::Crictl);
        let program = machine.facts.program(component);
        if machine.is_adopted() && is_optional && is_default && !spec.is_upgrade {
            return None;
        }
        let keep = program.is_some_and(|program| {
            let is_hosts_own = program.foreign_path.is_some() || keeps_owners;
            let is_newer = program.version.as_ref().is_some_and(|own| *own > version);
            (machine.is_member()
                && (!spec.is_upgrade || (is_default && (is_newer || keeps_defaults))))
                || program.version.as_ref() == Some(&version)
                || (is_newer && spec.kept_if_newer.contains(&component))
                || (is_default && is_hosts_own && is_new_enough(component, &program, spec))
        });
        let is_static = component == Component::Containerd && machine.facts.has_old_libc;
        (!keep).then_some(Release {
            component,
            version,
            architecture,
            is_static,
        })
    };
    wanted(spec).into_iter().filter_map(release).collect()
}

/// Whether the node runs the wanted Kubernetes. A default that has risen since is then no reason to drain it.
/// A bundle's versions are the user's choice, and always count.
fn is_upgraded_already(spec: &ClusterSpec, machine: &Machine) -> bool {
    let kubelet = machine.facts.program(Component::Kubelet);
    kubelet.is_some_and(|kubelet| kubelet.version.as_ref() == Some(&spec.version))
        && !machine.facts.is_in_the_middle_of(Operation::Upgrade)
        && spec.bundle().is_none()
}

/// Any Helm 4 will do, unless a version is asked for.
pub fn missing_helm(spec: &ClusterSpec, machine: &Machine) -> Option<Release> {
    let own = machine
        .facts
        .program(Component::Helm)
        .and_then(|program| program.version);
    let keep = own.is_some_and(|own| {
        spec.settings
            .helm_version
            .as_ref()
            .map_or(own.at_least(4, 0), |asked| *asked == own)
    });
    if keep {
        return None;
    }
    let architecture = machine.facts.architecture()?;
    Some(Release::new(
        Component::Helm,
        spec.versions().helm,
        architecture,
    ))
}

/// Whether a runtime that the host came with can be kept. Docker or the distribution may depend on it.
pub fn is_new_enough(component: Component, program: &Program, spec: &ClusterSpec) -> bool {
    let (major, minor) = match component {
        Component::Containerd if spec.version.at_least(1, 36) => (2, 0),
        Component::Containerd => (1, 7),
        Component::Runc => (1, 1),
        Component::Crictl => (1, 26),
        _ => return false,
    };
    let version = program.version.as_ref();
    version.is_some_and(|version| version.at_least(major, minor))
}

/// The program as it will be once `missing_releases` are installed.
pub fn planned(spec: &ClusterSpec, machine: &Machine, component: Component) -> Option<Program> {
    match missing_releases(spec, machine)
        .into_iter()
        .find(|release| release.component == component)
    {
        Some(release) => Some(Program {
            version: Some(release.version),
            foreign_path: None,
        }),
        None => machine.facts.program(component),
    }
}

fn names(releases: &[Release]) -> Vec<&'static str> {
    releases
        .iter()
        .map(|release| release.component.name())
        .collect()
}

/// Returns each file's checksum, under the file's name.
pub fn download(spec: &ClusterSpec, machine: &Machine, releases: &[Release]) -> Option<Step> {
    let cache = &spec.cache;
    let step = Step::changes(
        format!("download {}", names(releases).join(", ")),
        script!("node/delivery/download"),
    )
    .list("FILES", releases.iter().map(Release::file_name))
    .list(
        "URLS",
        releases
            .iter()
            .map(|release| cache.url(&release.location())),
    )
    .list(
        "SUM_URLS",
        releases
            .iter()
            .map(|release| cache.url(&release.checksum_location())),
    );
    (!releases.is_empty()).then(|| proxy::add_to(step, spec, &machine.facts).within(3600))
}

/// Installs files that have reached the host already.
pub fn install(releases: &[Release], sums: &[String]) -> Option<Step> {
    let step = Step::changes(
        format!("install {}", names(releases).join(", ")),
        script!("node/install/install"),
    )
    .list("COMPONENTS", names(releases))
    .list("VERSIONS", releases.iter().map(|release| &release.version))
    .list("FILES", releases.iter().map(Release::file_name))
    .list("SUMS", sums)
    .flag("STAGED", false);
    (!releases.is_empty()).then(|| step.within(600))
}

/// Keeps files that have reached the host for a later `install` with the flag `STAGED`.
pub fn stage(releases: &[Release], sums: &[String]) -> Option<Step> {
    let step = Step::changes(
        format!("stage {}", names(releases).join(", ")),
        script!("node/install/stage"),
    );
    (!releases.is_empty()).then(|| {
        step.list("FILES", releases.iter().map(Release::file_name))
            .list("SUMS", sums)
    })
}

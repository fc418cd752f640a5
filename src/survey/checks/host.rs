//! Checks that a host is fit to become a node.

use super::finding::Findings;
use super::scope::{Purpose, Scope};
use crate::artifacts::{Component, containerd_to_reach};
use crate::config::{Check, Cni, Version};
use crate::node::State;
use crate::node::install::{kernel, programs};
use crate::node::paths::{self, HEADER};
use crate::spec::ClusterSpec;

/// kubeadm backdates certificates by five minutes; past that, TLS fails.
const MAX_CLOCK_SKEW: i64 = 240;

pub fn fitness(scope: &Scope, findings: &mut Findings) {
    platform(findings);
    processor(scope, findings);
    size(findings);
    cgroups(scope, findings);
    clock(scope, findings);
    ports(scope, findings);
    software(scope, findings);
    containerd_version(scope.spec, findings);
}

fn platform(findings: &mut Findings) {
    let facts = &findings.machine.facts;
    if facts.architecture().is_none() {
        let message = format!("its architecture is {}", facts.processor);
        findings.refuse(
            Check::Platform,
            message,
            "use a 64-bit amd64 or arm64 system",
        );
    }
    if !facts.has_systemd {
        findings.refuse(
            Check::Platform,
            "it does not run systemd",
            "use a distribution that does",
        );
    }
    let unloaded = kernel::unloaded_modules(findings.machine);
    if facts.is_container && !unloaded.is_empty() {
        let message = format!(
            "it is a container, and its kernel lacks {}",
            unloaded.join(" and ")
        );
        findings.refuse(
            Check::Modules,
            message,
            format!(
                "on the machine that runs this container, run: modprobe -a {}",
                unloaded.join(" ")
            ),
        );
    }
    if let Some(kernel) = &facts.kernel_without_modules
        && programs::package_manager(findings.machine) != Some("dnf")
    {
        findings.refuse(
            Check::Modules,
            format!("its running kernel, {kernel}, has no module br_netfilter"),
            "if a newer kernel is installed, reboot; otherwise install this kernel's modules",
        );
    }
    if facts.is_selinux_enforcing {
        findings.warn(
            Check::Selinux,
            "SELinux is enforcing, and is left that way",
            "if a pod is denied something, see: ausearch -m avc",
        );
    }
}

/// From 3.31, Calico's images are based on RHEL 9, whose C library does not start on an older processor.
pub fn processor(scope: &Scope, findings: &mut Findings) {
    if !findings.machine.facts.has_old_processor || scope.spec.cni != Cni::Calico {
        return;
    }
    let mut fix =
        "give the VM the CPU type `host` (in QEMU, -cpu host; in libvirt, host-passthrough)"
            .to_owned();
    if scope.cluster.is_none() && matches!(scope.purpose, Purpose::SetUp) {
        fix += ", or choose --cni flannel";
    }
    let message = |calico: &str| {
        format!("its processor is older than x86-64-v2, which Calico {calico} needs")
    };
    match coming_calico(scope) {
        Some(calico) if calico.at_least(3, 31) => {
            findings.refuse(Check::Platform, message(&calico.to_string()), fix)
        }
        Some(_) => {}
        None => findings.warn(Check::Platform, message("3.31 or later"), fix),
    }
}

/// The Calico that the host will run. A join string or a backup does not say.
fn coming_calico(scope: &Scope) -> Option<Version> {
    let spec = scope.spec;
    let is_chosen_now = match scope.purpose {
        Purpose::Join(_) | Purpose::Restore(_) => false,
        Purpose::Upgrade => !scope.cluster?.has_owners_network(),
        _ => scope.cluster.is_none() || scope.asked.cni_version.is_some(),
    };
    if is_chosen_now {
        return Some(spec.versions().calico);
    }
    scope.cluster?.network_version().cloned()
}

fn size(findings: &mut Findings) {
    let facts = &findings.machine.facts;
    let is_master = findings.machine.is_master();
    let role = if is_master { "master" } else { "worker" };
    if is_master && facts.cpus == Some(1) {
        findings.refuse(
            Check::Cpus,
            "it has 1 CPU, and a master needs 2",
            "give it another CPU",
        );
    }

    let least_memory = if is_master { 1700 } else { 400 };
    if let Some(memory) = facts.memory_mb.filter(|memory| *memory < least_memory) {
        findings.refuse(
            Check::Memory,
            format!("it has {memory} MB of memory, and a {role} needs {least_memory}"),
            "give it more memory",
        );
    }
}

fn cgroups(scope: &Scope, findings: &mut Findings) {
    let facts = &findings.machine.facts;
    if !facts.has_memory_cgroup {
        let fix = "add cgroup_enable=memory cgroup_memory=1 to the kernel's command line \
                   (on a Raspberry Pi, /boot/firmware/cmdline.txt) and reboot";
        findings.refuse(
            Check::Cgroups,
            "its kernel has the memory cgroup turned off",
            fix,
        );
    }
    if !facts.has_cgroup_v2 && scope.spec.version.at_least(1, 35) && !scope.spec.allows_cgroup_v1()
    {
        let message = format!(
            "it uses cgroup v1, which Kubernetes {} refuses",
            scope.spec.version
        );
        findings.refuse(
            Check::Cgroups,
            message,
            "boot it with systemd.unified_cgroup_hierarchy=1, or choose --kubernetes-version 1.34",
        );
    }
}

fn clock(scope: &Scope, findings: &mut Findings) {
    let fix = "set the clocks, for instance with: timedatectl set-ntp true";
    let offset = findings.machine.facts.clock_offset;
    let describe = |skew: i64, other: &str| {
        format!(
            "its clock is {} s {} {other}",
            skew.abs(),
            if skew > 0 { "ahead of" } else { "behind" }
        )
    };
    match scope
        .master()
        .map(|master| offset - master.facts.clock_offset)
    {
        Some(skew) if skew.abs() > MAX_CLOCK_SKEW => {
            findings.refuse(Check::Clock, describe(skew, "the master's"), fix)
        }
        _ if findings.machine.is_master() && offset.abs() > MAX_CLOCK_SKEW => {
            findings.warn(Check::Clock, describe(offset, "this machine's"), fix)
        }
        _ => {}
    }
}

fn ports(scope: &Scope, findings: &mut Findings) {
    let machine = findings.machine;
    let needed = if machine.is_master() {
        vec![scope.spec.api_port(), 2379, 2380, 10250, 10257, 10259]
    } else {
        vec![10250]
    };
    for listener in &machine.facts.listeners {
        let port = listener.port;
        let program = listener.program.as_deref().unwrap_or("another program");
        // What an unfinished attempt or another cluster left running is about to be wiped.
        let will_go = machine.facts.state != State::Fresh
            && (program.starts_with("kube") || program == "etcd");
        if needed.contains(&port) && !will_go {
            findings.refuse(
                Check::Ports,
                format!("{program} already listens on port {port}"),
                "stop it, or use another host",
            );
        }
    }
}

fn software(scope: &Scope, findings: &mut Findings) {
    let spec = scope.spec;
    let machine = findings.machine;
    packages(spec, findings);
    let replaced = |component| {
        let is_planned = programs::missing_releases(spec, machine)
            .iter()
            .any(|release| release.component == component);
        if !is_planned {
            return None;
        }
        machine.facts.program(component)?.foreign_path
    };
    let has_our_config = machine
        .facts
        .file(paths::CONTAINERD_CONFIG)
        .is_some_and(|text| text.starts_with(HEADER));
    if machine.facts.has_docker {
        if let Some(path) = replaced(Component::Containerd) {
            refuse_replacing_dockers_containerd(spec, &path, findings);
        } else if !has_our_config {
            findings.warn(
                Check::Docker,
                "Docker shares this containerd, which gets a new configuration and a restart",
                "the old configuration is kept under /var/lib/k8s-cluster/backup",
            );
        }
        if machine.facts.file(paths::SYSCTLS).is_none() {
            findings.warn(
                Check::Docker,
                "forwarding will be on before Docker starts, so after a reboot Docker no longer sets the FORWARD policy to DROP",
                "if the host must not route for its neighbours, set that policy yourself",
            );
        }
    }
    for component in [Component::Containerd, Component::Kubelet] {
        if let Some(path) = replaced(component) {
            let message = format!(
                "{path} will not be used, because another version goes into /usr/local/bin"
            );
            findings.warn(
                Check::Programs,
                message,
                "remove the old package, if there is one, to avoid confusion",
            );
        }
    }
}

fn refuse_replacing_dockers_containerd(spec: &ClusterSpec, path: &str, findings: &mut Findings) {
    let wanted = spec.versions().containerd;
    let program = findings.machine.facts.program(Component::Containerd);
    let own = program
        .as_ref()
        .and_then(|program| program.version.as_ref());
    let mut message = format!("Docker uses {path}, which would be replaced by containerd {wanted}");
    let mut fix = "upgrade containerd with Docker's packages, or remove Docker".to_owned();
    if let (Some(program), Some(own)) = (&program, own) {
        message =
            format!("Docker uses containerd {own} in {path}, which would be replaced by {wanted}");
        // The version may come from the cluster's record, so leaving the flag out is no fix.
        if programs::is_new_enough(Component::Containerd, program, spec) {
            fix = format!("to keep Docker's, add this host with --containerd-version {own}");
        }
    }
    findings.refuse(Check::Docker, message, fix);
}

/// Warns of a containerd that is older than upstream recommends: the host's own, or one that was asked for.
pub fn containerd_version(spec: &ClusterSpec, findings: &mut Findings) {
    let Some(program) = programs::planned(spec, findings.machine, Component::Containerd) else {
        return;
    };
    if let Some(own) = program.version
        && let Some(least) = containerd_to_reach(&spec.version, &own)
    {
        let message = format!(
            "containerd {own} is older than upstream recommends for Kubernetes {}",
            spec.version
        );
        let fix = if program.foreign_path.is_some() {
            format!("upgrade the host's containerd to {least} or later")
        } else {
            format!("choose --containerd-version {least} or later")
        };
        findings.warn(Check::Programs, message, fix);
    }
}

pub fn packages(spec: &ClusterSpec, findings: &mut Findings) {
    let machine = findings.machine;
    let packages = programs::missing_packages(spec, machine);
    if !packages.is_empty() && programs::package_manager(machine).is_none() {
        let message = format!(
            "it lacks {}, and has no apt, dnf or zypper",
            packages.join(", ")
        );
        findings.refuse(Check::Tools, message, "install them by hand");
    } else if !packages.is_empty() && spec.bundle().is_some() {
        let message = format!(
            "it lacks {}, and a bundle holds no system packages",
            packages.join(", ")
        );
        findings.refuse(Check::Tools, message, "install them first");
    }
}

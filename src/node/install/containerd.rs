//! containerd's configuration, its unit and its proxy.

use super::host_settings::HostSettings;
use super::services::unit_word;
use super::{owners_containerd, programs, proxy, registries};
use crate::artifacts::Component;
use crate::config::Version;
use crate::node::paths::{self, CRI_SOCKET, HEADER};
use crate::node::{Facts, Machine, Operation};
use crate::remote::{FileChange, Service};
use crate::spec::ClusterSpec;

const PROGRAM: &str = "/usr/local/bin/containerd";

/// The files that differ from what they should be.
pub fn files(spec: &ClusterSpec, machine: &Machine) -> Vec<FileChange> {
    let facts = &machine.facts;
    let mut files = Vec::new();
    // An adoption restarts nothing, so it leaves a mirror or a proxy that is on record to the next `up`.
    if !facts.is_in_the_middle_of(Operation::Adopt) {
        files = of_service(spec, machine);
    }
    let has_crictl = programs::planned(spec, machine, Component::Crictl).is_some();
    if has_crictl && facts.file(paths::CRICTL).is_none() {
        let config = format!("runtime-endpoint: {CRI_SOCKET}");
        files.extend(facts.change(paths::CRICTL, Some(config), None));
    }
    files
}

fn of_service(spec: &ClusterSpec, machine: &Machine) -> Vec<FileChange> {
    let facts = &machine.facts;
    let change = |path, text| facts.change(path, text, Some(Service::Containerd));
    let program = programs::planned(spec, machine, Component::Containerd);
    let version = program
        .as_ref()
        .and_then(|program| program.version.as_ref());
    let foreign_path = program
        .as_ref()
        .and_then(|program| program.foreign_path.as_deref());
    // They come first, since the new configuration no longer says what they hold.
    let mut files = registry_files(spec, machine);

    let own = HostSettings::read(spec, facts);
    let wanted = if machine.is_adopted() {
        owners_containerd::config(spec, facts)
    } else {
        Some(config(spec, machine, version, &own))
    };
    if let Some(mut file) = wanted.and_then(|text| change(paths::CONTAINERD_CONFIG, Some(text))) {
        if own.has_logins() || !registries::logins(spec, facts).is_empty() || machine.is_adopted() {
            file.mode = "600";
        }
        files.push(file);
    }
    // A containerd that came with the host keeps its own unit.
    if (foreign_path.is_none() && !machine.is_adopted()) || !facts.unit(Service::Containerd).exists
    {
        let unit = unit(foreign_path.unwrap_or(PROGRAM));
        files.extend(change(paths::CONTAINERD_UNIT, Some(unit)));
    }
    if machine.is_adopted() {
        files.extend(program_drop_in(facts));
    }
    if let Some(file) = change(paths::CONTAINERD_PROXY, proxy_drop_in(spec, machine)) {
        // The proxy's URL may hold a password.
        files.push(FileChange {
            mode: "600",
            ..file
        });
    }
    files
}

/// The files in the folder of registries that differ from what they should be. None of them needs a restart.
pub fn registry_files(spec: &ClusterSpec, machine: &Machine) -> Vec<FileChange> {
    let facts = &machine.facts;
    let managed = registries::files(spec, facts);
    if machine.is_adopted() && !owners_containerd::needs_folder(spec) {
        return managed;
    }
    let moved = HostSettings::read(spec, facts).registry_files(facts, &managed);
    [moved, managed].concat()
}

/// Whether the host's own configuration has logins, which only containerd itself can use.
pub fn has_own_logins(spec: &ClusterSpec, facts: &Facts) -> bool {
    HostSettings::read(spec, facts).has_logins()
}

/// The drop-in of an adopted host, unless it is in place.
pub fn program_drop_in(facts: &Facts) -> Option<FileChange> {
    let text = format!("{HEADER}[Service]\nExecStart=\nExecStart={PROGRAM}");
    facts.change(
        paths::CONTAINERD_PROGRAM,
        Some(text),
        Some(Service::Containerd),
    )
}

/// Whether this tool has given containerd the password of a registry, a mirror or a proxy.
pub fn has_passwords(facts: &Facts) -> bool {
    let has = |path, text| {
        facts
            .file(path)
            .is_some_and(|file| file.starts_with(HEADER) && file.contains(text))
    };
    !registries::stored_logins(facts).is_empty()
        || has(paths::CONTAINERD_PROXY, "@")
        || has(paths::REGISTRY_MIRROR, "@")
}

fn proxy_drop_in(spec: &ClusterSpec, machine: &Machine) -> Option<String> {
    // An owner's containerd has the proxy that it needs, unless the settings name another.
    let is_unasked =
        spec.settings.proxy.is_none() && machine.facts.file(paths::CONTAINERD_PROXY).is_none();
    if machine.is_adopted() && is_unasked {
        return None;
    }
    let url = proxy::url(spec, &machine.facts)?.reveal();
    let variables = [
        format!("HTTP_PROXY={url}"),
        format!("HTTPS_PROXY={url}"),
        format!("NO_PROXY={}", proxy::exceptions(spec, &machine.facts)),
    ];
    let words = variables.map(|variable| unit_word(&variable));
    Some(format!(
        "{HEADER}[Service]\nEnvironment={}",
        words.join(" ")
    ))
}

/// config.toml, in the format of this version of containerd.
fn config(
    spec: &ClusterSpec,
    machine: &Machine,
    version: Option<&Version>,
    own: &HostSettings,
) -> String {
    let at_least = |major, minor| version.is_none_or(|version| version.at_least(major, minor));
    let pause = serde_json::Value::from(spec.image("pause", &spec.defaults.pause));
    let folders = own.folders();
    // containerd refuses a drop-in of a newer format than this file's, so it gets the newest that is sure to be read.
    let format = if version.is_some() && at_least(2, 3) {
        4
    } else if at_least(2, 0) {
        3
    } else {
        2
    };
    let (runtime, images) = match format {
        2 => ("io.containerd.grpc.v1.cri", "io.containerd.grpc.v1.cri"),
        _ => (
            "io.containerd.cri.v1.runtime",
            "io.containerd.cri.v1.images",
        ),
    };
    let sandbox = match format {
        2 => format!("  sandbox_image = {pause}"),
        _ => format!("\n[plugins.\"{images}\".pinned_images]\n  sandbox = {pause}"),
    };
    let selinux = if own.uses_selinux() {
        "\n  enable_selinux = true"
    } else {
        ""
    };
    let plugins = if at_least(2, 1) {
        r#"bin_dirs = ["/opt/cni/bin"]"#
    } else {
        r#"bin_dir = "/opt/cni/bin""#
    };
    let logins = registries::login_section(spec, &machine.facts, images);
    let kept = own.tables(runtime, images);
    let restrict_oom = !machine.facts.can_lower_oom_scores;
    format!(
        r#"{HEADER}version = {format}
{folders}imports = ["/etc/containerd/conf.d/*.toml"]

[plugins."{runtime}"]
  restrict_oom_score_adj = {restrict_oom}{selinux}
{sandbox}

[plugins."{images}".registry]
  config_path = "/etc/containerd/certs.d"

[plugins."{runtime}".cni]
  {plugins}
  conf_dir = "/etc/cni/net.d"

[plugins."{runtime}".containerd.runtimes.runc]
  runtime_type = "io.containerd.runc.v2"

[plugins."{runtime}".containerd.runtimes.runc.options]
  SystemdCgroup = true{kept}{logins}"#
    )
}

fn unit(program: &str) -> String {
    format!(
        "{HEADER}[Unit]
Description=containerd, the runtime for Kubernetes' containers
After=network.target local-fs.target

[Service]
Type=notify
ExecStart={program}
Restart=always
RestartSec=5
# Containers live on through a restart, in cgroups that containerd manages.
KillMode=process
Delegate=yes
OOMScoreAdjust=-999
TasksMax=infinity
LimitNPROC=infinity
LimitCORE=infinity

[Install]
WantedBy=multi-user.target"
    )
}

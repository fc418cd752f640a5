//! Whether a bundle holds all that a host will need.

use super::finding::Findings;
use crate::config::Check;
use crate::node::delivery::images;
use crate::node::install::programs;
use crate::spec::ClusterSpec;

pub fn contents(spec: &ClusterSpec, findings: &mut Findings) {
    let machine = findings.machine;
    let Some(contents) = spec.bundle().map(|bundle| &bundle.contents) else {
        return;
    };
    let mut lacking = programs::missing_releases(spec, machine);
    lacking.retain(|release| !contents.files.contains_key(&release.location()));
    let has_images = spec.network().version_entry().is_some();
    let settings = images::settings(spec);

    let (what, flag) = match (machine.facts.architecture(), lacking.first()) {
        (Some(own), _) if !contents.architectures.contains(&own) => {
            (format!("has nothing for {own}"), format!("--arch {own}"))
        }
        _ if contents.kubernetes != spec.version => (
            format!(
                "is for Kubernetes {}, not {}",
                contents.kubernetes, spec.version
            ),
            format!("--kubernetes-version {}", spec.version),
        ),
        (_, Some(release)) if release.is_static => (
            "lacks the containerd for this host's old C library".into(),
            "--old-libc".into(),
        ),
        (_, Some(release)) => {
            let name = release.component.name();
            let version = &release.version;
            (
                format!("lacks {name} {version}"),
                format!("--{name}-version {version}"),
            )
        }
        _ if has_images && contents.cni.as_ref() != Some(&spec.cni) => (
            format!("lacks the pod network {}", spec.cni),
            format!("--cni {}", spec.cni),
        ),
        _ if contents.image_settings != settings => (
            format!(
                "has the images of {}, not of {settings}",
                contents.image_settings
            ),
            "the same --kubeadm-config".into(),
        ),
        _ => return,
    };
    let fix = format!("make one with {flag}");
    findings.refuse(Check::Bundle, format!("the bundle {what}"), fix);
}

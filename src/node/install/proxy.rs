//! The HTTP proxy that a host uses for packages, downloads and image pulls.

use crate::config::{Optional, Url, pattern};
use crate::node::{Facts, paths};
use crate::remote::Step;
use crate::spec::ClusterSpec;

/// The setting; else the proxy that an earlier run gave this host; else the host's own.
pub fn url(spec: &ClusterSpec, facts: &Facts) -> Option<Url> {
    if let Some(Optional(asked)) = &spec.settings.proxy {
        return asked.clone();
    }
    if let Some(earlier) = facts.in_file(
        paths::CONTAINERD_PROXY,
        pattern!(r#""HTTPS_PROXY=([^"]+)""#),
    ) {
        return earlier.replace("%%", "%").parse().ok();
    }
    let variable = pattern!(r#"(?im)^(?:export +)?https?_proxy=["']?([^"'\s]+)"#);
    facts.in_file(paths::ENVIRONMENT, variable)?.parse().ok()
}

/// The value of `NO_PROXY`. Node, pod and service ranges never go through a proxy.
pub fn exceptions(spec: &ClusterSpec, facts: &Facts) -> String {
    let variable = pattern!(r#"(?im)^(?:export +)?no_proxy=["']?([^"'\s]+)"#);
    let own = facts.in_file(paths::ENVIRONMENT, variable);
    let mut entries: Vec<String> = ["localhost", "127.0.0.1", ".svc", ".cluster.local"]
        .map(Into::into)
        .into();
    entries.extend([spec.pod_cidr.to_string(), spec.service_cidr.to_string()]);
    for address in &facts.addresses {
        // The VIP comes and goes, and its subnet is listed anyway.
        if !spec.is_vip(address.network.addr()) {
            entries.push(address.network.trunc().to_string());
        }
    }
    entries.extend(spec.settings.no_proxy.as_deref().or(own).map(Into::into));
    entries.join(",")
}

/// Tells a step that reaches the internet which proxy to use.
pub fn add_to(step: Step, spec: &ClusterSpec, facts: &Facts) -> Step {
    let url = url(spec, facts).map(|url| url.reveal());
    step.text("PROXY", url.unwrap_or_default())
        .text("NO_PROXY_LIST", exceptions(spec, facts))
}

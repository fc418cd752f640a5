//! The one table of component versions.

use crate::config::{Optional, Version};
use crate::failure::{Failure, Result};
use serde::{Deserialize, Serialize};
use std::ops::RangeInclusive;

pub const DEFAULT_MINOR: u64 = 36;

/// Kubernetes' makers no longer fix the minors before this one.
pub const OLDEST_MAINTAINED_MINOR: u64 = 35;

/// The minors of Kubernetes that the table's Rook supports.
pub const ROOK_MINORS: RangeInclusive<u64> = 31..=36;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Defaults {
    /// Used when the newest patch cannot be looked up.
    pub kubernetes: Version,
    pub containerd: Version,
    pub runc: Version,
    pub cni_plugins: Version,
    pub crictl: Optional<Version>,
    pub pause: String,
    pub calico: Version,
    pub flannel: Version,
    pub cilium: Version,
    pub helm: Version,
    pub rook: Version,
    pub ceph: Version,
    /// A bundle need not list these.
    #[serde(default)]
    pub addons: AddonVersions,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct AddonVersions {
    pub local_path: Version,
    pub metrics_server: Version,
    pub metallb: Version,
    pub traefik_chart: Version,
}

impl Default for AddonVersions {
    fn default() -> AddonVersions {
        AddonVersions::for_minor(DEFAULT_MINOR)
    }
}

impl AddonVersions {
    /// The entry of the add-on that has this name.
    pub fn entry(&mut self, name: &str) -> Option<&mut Version> {
        match name {
            "storage" => Some(&mut self.local_path),
            "metrics" => Some(&mut self.metrics_server),
            "load-balancer" => Some(&mut self.metallb),
            "ingress" => Some(&mut self.traefik_chart),
            _ => None,
        }
    }

    fn for_minor(minor: u64) -> AddonVersions {
        AddonVersions {
            local_path: version("0.0.37"),
            metrics_server: version(if minor < 34 { "0.8.1" } else { "0.9.0" }),
            metallb: version("0.16.1"),
            traefik_chart: version("43.0.0"),
        }
    }
}

fn version(text: &str) -> Version {
    text.parse().expect("a valid table")
}

#[rustfmt::skip]
const TABLE: [[&str; 6]; 7] = [
    // kubernetes containerd crictl    pause     calico    cilium
    ["1.31.14",   "2.0.14",  "1.31.1", "3.10",   "3.30.7", "1.18.2"],
    ["1.32.13",   "2.0.14",  "1.32.0", "3.10",   "3.31.7", "1.18.2"],
    ["1.33.13",   "2.0.14",  "1.33.0", "3.10",   "3.31.7", "1.20.5"],
    ["1.34.11",   "2.0.14",  "1.34.0", "3.10.1", "3.32.3", "1.20.5"],
    ["1.35.8",    "2.3.7",   "1.35.0", "3.10.1", "3.32.3", "1.20.5"],
    ["1.36.6",    "2.3.7",   "1.36.0", "3.10.2", "3.32.3", "1.20.5"],
    ["1.37.3",    "2.3.7",   "1.36.0", "3.10.2", "3.33.0", "1.20.5"],
];

pub fn defaults_for(minor: u64) -> Result<Defaults> {
    let row = TABLE
        .iter()
        .find(|row| row[0].starts_with(&format!("1.{minor}.")));
    let Some(&[kubernetes, containerd, crictl, pause, calico, cilium]) = row else {
        let oldest = &TABLE[0][0][..4];
        let newest = &TABLE[TABLE.len() - 1][0][..4];
        return Err(
            Failure::usage(format!("Kubernetes 1.{minor} is not supported"))
                .hint(format!("choose a version from {oldest} to {newest}")),
        );
    };
    Ok(Defaults {
        kubernetes: version(kubernetes),
        containerd: version(containerd),
        runc: version("1.5.3"),
        cni_plugins: version("1.10.0"),
        crictl: Optional(Some(version(crictl))),
        pause: pause.into(),
        calico: version(calico),
        flannel: version("0.28.9"),
        cilium: version(cilium),
        helm: version("4.3.2"),
        rook: version("1.20.7"),
        ceph: version("20.2.4"),
        addons: AddonVersions::for_minor(minor),
    })
}

/// The oldest containerd that upstream recommends for this Kubernetes, if `own` falls short of it.
pub fn containerd_to_reach(kubernetes: &Version, own: &Version) -> Option<Version> {
    // The first recommended release of each branch, from containerd's RELEASES.md.
    let firsts: &[&str] = match kubernetes.0.minor {
        ..=31 => &["1.6.34", "1.7.20", "2.0.0"],
        32 => &["1.6.36", "1.7.24", "2.0.1"],
        33 => &["1.6.36", "1.7.24", "2.0.4"],
        34 => &["1.6.39", "1.7.28", "2.0.6", "2.1.3"],
        35 => &["1.7.28", "2.1.5"],
        36 => &["2.2.0"],
        37.. => &["2.3.0"],
    };
    firsts
        .iter()
        .map(|text| version(text))
        .find(|first| first.at_least(own.0.major, own.0.minor))
        .filter(|first| own < first)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_has_exactly_the_supported_minors() {
        for minor in 0..100 {
            assert_eq!(
                defaults_for(minor).is_ok(),
                crate::config::SUPPORTED_MINORS.contains(&minor)
            );
        }
    }

    #[test]
    fn containerd_is_judged_within_its_branch() {
        let to_reach = |kubernetes: &str, own: &str| {
            containerd_to_reach(&kubernetes.parse().unwrap(), &own.parse().unwrap())
                .map_or(String::new(), |version| version.to_string())
        };
        assert_eq!(to_reach("1.34.3", "1.7.24"), "1.7.28");
        assert_eq!(to_reach("1.34.3", "1.7.28"), "");
        assert_eq!(to_reach("1.34.3", "2.1.0"), "2.1.3");
        assert_eq!(to_reach("1.34.3", "2.3.0"), "");
        assert_eq!(to_reach("1.35.0", "2.0.14"), "2.1.5");
        for [kubernetes, containerd, ..] in TABLE {
            assert_eq!(to_reach(kubernetes, containerd), "", "{kubernetes}");
        }
    }
}

//! The thresholds below which a node's kubelet reports disk pressure and evicts pods.

use crate::config::pattern;
use crate::node::Machine;
use crate::spec::ClusterSpec;
use serde_json::Value;
use std::collections::BTreeMap;

/// The kubelet's own `evictionHard`, as far as it concerns disks.
const DEFAULTS: [(&str, &str); 4] = [
    ("nodefs.available", "10%"),
    ("nodefs.inodesFree", "5%"),
    ("imagefs.available", "15%"),
    ("imagefs.inodesFree", "5%"),
];

pub struct Threshold {
    /// Such as `nodefs.available`.
    pub signal: String,
    /// A percentage or a quantity, as it was written.
    pub value: String,
}

impl Threshold {
    /// How many bytes or inodes must stay free, of so many in all.
    /// A value that cannot be read counts as none, since the kubelet will name that mistake itself.
    pub fn reserve(&self, capacity: u64) -> u64 {
        match self.value.strip_suffix('%') {
            // The kubelet takes this, like 0%, for switched off.
            Some("100") => 0,
            Some(percent) => {
                let percent: f64 = percent.parse().unwrap_or_default();
                (capacity as f64 * percent / 100.0) as u64
            }
            None => quantity(&self.value).unwrap_or_default(),
        }
    }
}

/// Both the hard and the soft thresholds, since either kind puts the node under pressure.
pub fn thresholds(spec: &ClusterSpec, machine: &Machine) -> Vec<Threshold> {
    let setting = |pointer| spec.kubeadm.get("KubeletConfiguration", pointer);
    let mut hard = of_setting(setting("/evictionHard"));
    // Naming one signal turns off the defaults of all the others.
    if hard.is_empty() || setting("/mergeDefaultEvictionSettings") == Some(&Value::Bool(true)) {
        for (signal, value) in DEFAULTS {
            hard.entry(signal.into()).or_insert(value.into());
        }
    }
    let mut soft = of_setting(setting("/evictionSoft"));
    for (flag, value) in &machine.wanted.kubelet_args {
        match &**flag {
            "eviction-hard" => hard = of_flag(value),
            "eviction-soft" => soft = of_flag(value),
            _ => {}
        }
    }
    let all = hard.into_iter().chain(soft);
    all.map(|(signal, value)| Threshold { signal, value })
        .collect()
}

fn of_setting(map: Option<&Value>) -> BTreeMap<String, String> {
    let entries = map.and_then(Value::as_object).into_iter().flatten();
    entries
        .filter_map(|(signal, value)| Some((signal.clone(), value.as_str()?.to_owned())))
        .collect()
}

/// From a flag's value, such as `nodefs.available<5%,memory.available<1Gi`.
fn of_flag(text: &str) -> BTreeMap<String, String> {
    let entries = text.split(',').filter_map(|entry| entry.split_once('<'));
    entries
        .map(|(signal, value)| (signal.trim().to_owned(), value.trim().to_owned()))
        .collect()
}

/// A Kubernetes quantity, such as `500Mi`, `1.5G` or `1e9`.
fn quantity(text: &str) -> Option<u64> {
    let parts = pattern!("^(.+?)(?:([kKMGTPE])(i?))?$").captures(text)?;
    let mut number: f64 = parts[1].parse().ok()?;
    if let Some(prefix) = parts.get(2) {
        let power = "KMGTPE".find(&prefix.as_str().to_uppercase())? + 1;
        let base: f64 = if parts[3].is_empty() { 1000.0 } else { 1024.0 };
        number *= base.powi(power as i32);
    }
    Some(number as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_threshold_is_a_share_or_a_quantity() {
        for (value, expected) in [
            ("7.5%", 150),
            ("0%", 0),
            ("100%", 0),
            ("300", 300),
            ("2k", 2000),
            ("1.5Mi", 1_572_864),
            ("1G", 1_000_000_000),
            ("1e3", 1000),
            ("plenty", 0),
        ] {
            let threshold = Threshold {
                signal: String::new(),
                value: value.into(),
            };
            assert_eq!(threshold.reserve(2000), expected, "{value}");
        }
    }
}

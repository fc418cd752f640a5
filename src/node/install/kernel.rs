//! The kernel: its modules, its settings and swap.

use crate::network;
use crate::node::Machine;
use crate::node::facts::kubelet_flags;
use crate::node::live_config::LiveConfig;
use crate::node::paths::{self, HEADER, KERNEL_SETTINGS};
use crate::remote::{Step, script};
use crate::spec::ClusterSpec;

/// Swap stays on in a container, where it is the outer machine's, and when the user's kubelet allows it.
pub fn keeps_swap(spec: &ClusterSpec, machine: &Machine) -> bool {
    let facts = &machine.facts;
    let file = LiveConfig::of(facts).kubelet.unwrap_or_default();
    let runs_with_swap = file["failSwapOn"] == false
        || kubelet_flags::running(facts, "fail-swap-on").is_some_and(|value| value == "false");
    facts.is_container
        || (machine.is_adopted() && runs_with_swap)
        || spec
            .kubeadm
            .get("KubeletConfiguration", "/failSwapOn")
            .is_some_and(|fail| *fail == false)
}

pub fn unloaded_modules(machine: &Machine) -> Vec<&'static str> {
    let modules = [
        ("overlay", machine.facts.has_overlay),
        ("br_netfilter", machine.facts.has_bridge_netfilter),
    ];
    modules
        .into_iter()
        .filter(|(_, loaded)| !loaded)
        .map(|(name, _)| name)
        .collect()
}

pub fn set_up(spec: &ClusterSpec, machine: &Machine) -> Option<Step> {
    let facts = &machine.facts;
    let modules = if facts.is_container {
        Vec::new()
    } else {
        unloaded_modules(machine)
    };
    let is_wrong = |name: &&str| match facts.file(&format!("/proc/sys/{name}")) {
        Some(value) => value != "1",
        None => modules.contains(&"br_netfilter"),
    };
    let sysctls: Vec<&str> = KERNEL_SETTINGS.into_iter().filter(is_wrong).collect();
    let stop_swap = facts.has_swap && !keeps_swap(spec, machine);

    let lasting: String = KERNEL_SETTINGS
        .iter()
        .map(|name| format!("{} = 1\n", name.replace('/', ".")))
        .collect();
    let patterns = network::ALL.iter().flat_map(|network| network.unmanaged);
    let patterns: Vec<String> = patterns
        .map(|name| format!("interface-name:{name}"))
        .collect();
    let unmanaged = format!("[keyfile]\nunmanaged-devices+={}", patterns.join(";"));
    let mut files = vec![
        facts.change(
            paths::MODULES,
            Some(format!("{HEADER}overlay\nbr_netfilter")),
            None,
        ),
        facts.change(paths::SYSCTLS, Some(format!("{HEADER}{lasting}")), None),
    ];
    if facts.has_network_manager {
        files.push(facts.change(
            paths::NETWORK_MANAGER,
            Some(format!("{HEADER}{unmanaged}")),
            None,
        ));
    }
    let files: Vec<_> = files.into_iter().flatten().collect();
    let is_needed = stop_swap || !(modules.is_empty() && sysctls.is_empty() && files.is_empty());
    let name = if stop_swap {
        "set up the kernel and turn swap off"
    } else {
        "set up the kernel"
    };
    let step = Step::changes(name, script!("node/install/kernel"))
        .list("MODULES", &modules)
        .list("SYSCTLS", sysctls);
    is_needed.then(|| step.flag("STOP_SWAP", stop_swap).files(files))
}

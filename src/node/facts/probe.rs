//! Asking a host for its facts, and reading the answer. The probe changes nothing.

use super::{Address, Disks, FileSystem, Firewall, Listener, Live, LoginUser, Route, SystemId};
use crate::config::pattern;
use crate::failure::{Failure, Result};
use crate::kube::{ClusterId, array, text};
use crate::network;
use crate::node::kubeadm::reconfigure;
use crate::node::{Alarm, Facts, Marker, State, paths};
use crate::remote::{Host, Results, Step, script};
use ipnet::Ipv4Net;
use serde_json::Value;
use std::net::Ipv4Addr;
use std::time::{Duration, SystemTime};

#[rustfmt::skip]
const TOOLS: [&str; 18] = [
    "apt-get", "dnf", "zypper", "ip", "iptables", "tar", "gzip", "mount", "losetup", "nsenter", "modprobe",
    "conntrack", "cmp", "find", "runuser", "curl", "keepalived", "haproxy",
];

/// The flags of /proc/cpuinfo that make up the level x86-64-v2.
const X86_64_V2: [&str; 7] = [
    "cx16", "lahf_lm", "pni", "popcnt", "sse4_1", "sse4_2", "ssse3",
];

/// The host as it is at this instant.
pub fn now(host: &Host) -> Result<Facts> {
    read(host.run(step().flag("AT_REST", false))?)
}

/// The host once cloud-init and any other run's step have ended, so that no plan is made from half-done work.
pub fn at_rest(host: &Host) -> Result<Facts> {
    read(host.run(step().at_rest().flag("AT_REST", true))?)
}

/// A host that does not say what it is must not pass for a fresh one.
fn read(found: Results) -> Result<Facts> {
    if !["fresh", "partial", "worker", "master"].contains(&found.text("state")) {
        return Err(
            Failure::failed("the probe cannot tell whether the host is a node")
                .hint("see the host's log for what its shell said"),
        );
    }
    Ok(parse(found, SystemTime::now()))
}

fn step() -> Step {
    let files = paths::PROBED
        .iter()
        .chain(&paths::RESOLVERS)
        .chain(&paths::KUBELET_DEFAULTS);
    let files = files
        .map(|path| path.to_string())
        .chain(Marker::with_contents().map(Marker::path))
        .chain(reconfigure::paths());
    Step::reads("probe", script!("node/facts/probe"))
        .list("PATHS", files)
        .list("TOOLS", TOOLS)
        .list("SYSCTLS", paths::KERNEL_SETTINGS)
}

/// `now` is this machine's time when the answer came.
pub fn parse(found: Results, now: SystemTime) -> Facts {
    let file = |path: &str| found.get(&format!("file:{path}"));
    let json = |key: &str| serde_json::from_str::<Value>(found.text(key)).unwrap_or_default();
    let now = now
        .duration_since(SystemTime::UNIX_EPOCH)
        .unwrap_or_default();
    let clock = found.text("clock").parse::<i64>();
    let libc_minor = found.text("libc").strip_prefix("glibc 2.");
    let swap_is_on = file("/proc/swaps").is_some_and(|swaps| swaps.lines().count() > 1);
    let lines = |key: &str| Vec::from_iter(found.text(key).lines().map(String::from));
    // Only x86 has these.
    let cpu_flags = Vec::from_iter(found.text("cpu-flags").split_whitespace());
    let links = json("addresses");
    let (internal_addresses, addresses) = array(&links)
        .flat_map(addresses_of)
        .partition(|address| is_internal(&address.interface));
    let mut cni_files = lines("cni-files");
    cni_files.sort();
    Facts {
        state: match found.text("state") {
            "master" => State::Master,
            "worker" => State::Worker,
            "partial" => State::Partial,
            _ => State::Fresh,
        },
        cluster: ClusterId::of(file(paths::CA_CERT).unwrap_or_default()),
        hostname: found.text("hostname").to_owned(),
        system: SystemId {
            boot_id: found.text("boot-id").to_owned(),
            network_namespace: found.text("network-namespace").to_owned(),
        },
        processor: found.text("architecture").to_owned(),
        cpus: found.text("cpus").parse().ok(),
        memory_mb: file("/proc/meminfo").and_then(memory_mb),
        disks: Disks {
            kubelet: file_system(&found, "disk:kubelet"),
            images: file_system(&found, "disk:images"),
            etcd: file_system(&found, "disk:etcd"),
            programs: file_system(&found, "disk:programs"),
        },
        has_cgroup_v2: found.has("cgroup2"),
        has_memory_cgroup: found.text("cgroup2").contains("memory")
            || (!found.has("cgroup2") && found.has("cgroup1-memory")),
        has_systemd: found.has("systemd"),
        is_container: found.has("container"),
        has_foreign_etcd_data: found.has("foreign-etcd"),
        was_prepared: found.has("prepared"),
        has_cluster_copies: found.has("cluster-copies"),
        has_docker: found.has("docker"),
        has_ceph_volumes: found.has("ceph-volumes"),
        has_trust_store: !found.has("no-trust-store"),
        has_network_manager: found.has("network-manager"),
        has_overlay: file("/proc/filesystems").is_some_and(|all| all.contains("overlay")),
        has_bridge_netfilter: found.has("bridge-netfilter"),
        kernel_without_modules: found.get("kernel-without-modules").map(str::to_owned),
        has_old_processor: !cpu_flags.is_empty()
            && !X86_64_V2.iter().all(|flag| cpu_flags.contains(flag)),
        has_swap: swap_is_on || found.has("swap-in-fstab"),
        has_old_libc: libc_minor
            .is_some_and(|minor| minor.parse().is_ok_and(|minor: u32| minor < 34)),
        is_selinux_enforcing: file("/sys/fs/selinux/enforce") == Some("1"),
        can_lower_oom_scores: file("/proc/1/status").is_none_or(has_cap_sys_resource)
            && file("/proc/1/uid_map").is_none_or(|map| map.ends_with("4294967295")),
        // Older kernels show a container the limit as writable, and refuse only the size of its hash table.
        can_set_conntrack_limit: !found.has("container") && !found.has("conntrack-read-only"),
        firewall: [Firewall::Ufw, Firewall::Firewalld]
            .into_iter()
            .find(|firewall| firewall.name() == found.text("firewall")),
        packet_filter: found.get("packet-filter").map(str::to_owned),
        addresses,
        internal_addresses,
        routes: array(&json("routes")).filter_map(route).collect(),
        listeners: found
            .text("listening")
            .lines()
            .filter_map(listener)
            .collect(),
        clock_offset: clock.map_or(0, |clock| clock - now.as_secs() as i64),
        kubelet_started: kubelet_started(&found),
        joined: time(&found, "joined"),
        live: Live {
            kubelet_command: lines("kubelet-command"),
            kubelet_server: found.text("kubelet-server").parse().ok(),
            api_server: found.text("api-server").parse().ok(),
            master_address: found.text("master-address").parse().ok(),
            pod_routes: array(&json("routes")).filter_map(pod_route).collect(),
            lacks_bridge_rules: found.has("no-bridge-rules"),
            etcd_alarm: etcd_alarm(found.text("etcd-health")),
            lost_manifests: lines("lost-manifests"),
            stopped_components: lines("stopped-components"),
            manifest_copies: lines("manifest-copies"),
            rival_manifests: lines("rival-manifests"),
            signing_bundle: found.get("signing-bundle").map(str::to_owned),
            cni_programs: lines("cni-programs"),
        },
        cni_files,
        static_pods: lines("static-pods"),
        other_kubernetes: lines("other-kubernetes")
            .iter()
            .filter_map(|path| path.rsplit('/').next().map(String::from))
            .collect(),
        has_own_snapshotter: found.has("own-snapshotter"),
        login: LoginUser {
            home: found.text("home").to_owned(),
            kubeconfig: found.get("user-kubeconfig").map(str::to_owned),
        },
        found,
    }
}

/// Reads the `kubelet-started` result, which every step that may start the kubelet returns.
pub fn kubelet_started(results: &Results) -> Option<SystemTime> {
    time(results, "kubelet-started")
}

fn time(results: &Results, key: &str) -> Option<SystemTime> {
    let seconds = results.get(key)?.parse().ok()?;
    Some(SystemTime::UNIX_EPOCH + Duration::from_secs(seconds))
}

fn memory_mb(meminfo: &str) -> Option<u64> {
    let kilobytes = &pattern!(r"MemTotal:\s*([0-9]+)").captures(meminfo)?[1];
    Some(kilobytes.parse::<u64>().ok()? / 1024)
}

/// From the result of `file_system` in scripts/remote/session/library.sh. `None` for one that reports no size.
fn file_system(results: &Results, key: &str) -> Option<FileSystem> {
    let mut words = results.text(key).splitn(7, ' ');
    let mut number = || words.next()?.parse::<u64>().ok();
    let device = number()?;
    let block_size = number()?;
    let found = FileSystem {
        device,
        bytes: number()?.saturating_mul(block_size),
        free_bytes: number()?.saturating_mul(block_size),
        inodes: number()?,
        free_inodes: number()?,
        path: words.next()?.to_owned(),
        kind: results.text(&format!("{key}:type")).to_owned(),
    };
    (found.bytes > 0).then_some(found)
}

fn has_cap_sys_resource(process_status: &str) -> bool {
    const CAP_SYS_RESOURCE: u64 = 1 << 24;
    let bounding = pattern!(r"CapBnd:\s*([0-9a-f]+)").captures(process_status);
    let bounding = bounding.and_then(|set| u64::from_str_radix(&set[1], 16).ok());
    bounding.is_none_or(|set| set & CAP_SYS_RESOURCE != 0)
}

/// From a line of `ss -Hltnp`.
fn listener(line: &str) -> Option<Listener> {
    let local = line.split_whitespace().nth(3)?;
    let program = pattern!(r#"\(\("([^"]+)""#).captures(line);
    Some(Listener {
        port: local.rsplit(':').next()?.parse().ok()?,
        program: program.map(|name| name[1].to_owned()),
    })
}

/// Loopback, and the interfaces of Kubernetes and its networks, cannot carry the node's address.
fn is_internal(interface: &str) -> bool {
    network::owns_interface(interface) || pattern!("^(lo$|kube-|nodelocaldns)").is_match(interface)
}

fn addresses_of(link: &Value) -> Vec<Address> {
    let interface = text(&link["ifname"]);
    let address = |info: &Value| {
        let network = format!("{}/{}", info["local"].as_str()?, info["prefixlen"]);
        Some(Address {
            interface: interface.clone(),
            network: network.parse().ok()?,
            mtu: link["mtu"].as_u64(),
        })
    };
    array(&link["addr_info"]).filter_map(address).collect()
}

/// `None` for a blackhole, and for the cluster's own routes to pods and Services.
fn route(route: &Value) -> Option<Route> {
    let first_hop = route.pointer("/nexthops/0").unwrap_or(route);
    let interface = first_hop["dev"].as_str()?;
    let protocol = route["protocol"].as_str().unwrap_or_default();
    let is_for_pods =
        protocol == "bird" || network::leftovers(|left| left.route_protocols).contains(&protocol);
    if is_for_pods || protocol == paths::SERVICE_ROUTE_PROTOCOL || is_internal(interface) {
        return None;
    }
    let to = match route["dst"].as_str()? {
        "default" => Ipv4Net::default(),
        to => to.parse().or_else(|_| format!("{to}/32").parse()).ok()?,
    };
    Some(Route {
        to,
        interface: interface.to_owned(),
    })
}

fn pod_route(route: &Value) -> Option<(String, Ipv4Addr)> {
    if route["protocol"] != paths::BRIDGE_ROUTE_PROTOCOL {
        return None;
    }
    Some((
        text(&route["dst"]),
        route["gateway"].as_str()?.parse().ok()?,
    ))
}

/// From the answer of etcd's /health.
fn etcd_alarm(health: &str) -> Option<Alarm> {
    if health.contains("ALARM CORRUPT") {
        Some(Alarm::Corrupt)
    } else if health.contains("ALARM NOSPACE") {
        Some(Alarm::NoSpace)
    } else {
        None
    }
}

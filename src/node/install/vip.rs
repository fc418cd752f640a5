//! keepalived, which keeps the virtual address on a master whose API server is ready.

use crate::config::pattern;
use crate::node::facts::Address;
use crate::node::paths::{self, HEADER};
use crate::node::{Facts, Machine, Marker};
use crate::remote::{Service, Step, script};
use crate::spec::ClusterSpec;
use std::net::Ipv4Addr;

/// The other masters' addresses, which the peers service keeps.
const PEERS: &str = "/etc/keepalived/k8s-cluster-peers";

/// The master's own address on the VIP's subnet.
pub fn link(machine: &Machine, vip: Ipv4Addr) -> Option<&Address> {
    let mut addresses = machine.facts.addresses.iter();
    addresses.find(|own| own.network.contains(&vip) && own.network.addr() != vip)
}

/// Whether this tool has set up the host's keepalived.
pub fn is_ours(facts: &Facts) -> bool {
    let config = facts.file(paths::KEEPALIVED);
    config.is_some_and(|text| text.starts_with(HEADER))
}

/// Whether the host has the multicast setup of release 421f52f, which does not hear masters that use unicast.
pub fn uses_multicast(facts: &Facts) -> bool {
    let config = facts.file(paths::KEEPALIVED).unwrap_or_default();
    is_ours(facts) && !config.contains("unicast_peer")
}

/// The addresses that this tool's keepalived keeps. The first is the VIP, and any others are former ones.
pub fn kept_on(facts: &Facts) -> Vec<Ipv4Addr> {
    let config = facts
        .file(paths::KEEPALIVED)
        .filter(|text| text.starts_with(HEADER));
    let lines = pattern!(r"(?m)^ +([0-9.]+)/32$").captures_iter(config.unwrap_or_default());
    lines.filter_map(|line| line[1].parse().ok()).collect()
}

/// Whether the host would not hear a master that is set up as `keep` does it. Both would then hold the address.
pub fn speaks_differently(spec: &ClusterSpec, facts: &Facts) -> bool {
    let kept = kept_on(facts).first().copied();
    let is_other = |vip| kept.is_some_and(|kept| kept != vip) || uses_multicast(facts);
    spec.settings.vip().is_some_and(is_other)
}

/// `None` unless keepalived keeps only addresses that the cluster has no use for.
pub fn remove(spec: &ClusterSpec, facts: &Facts) -> Option<Step> {
    // A cluster that has lost its record still needs the address of its endpoint.
    let is_endpoint = |vip: &Ipv4Addr| spec.endpoint.as_ref().is_some_and(|own| own.is_at(*vip));
    if !is_ours(facts) || spec.settings.vip().is_some() || kept_on(facts).iter().any(is_endpoint) {
        return None;
    }
    let step = Step::changes("give up the VIP", script!("node/install/remove-vip"));
    Some(step.using(script!("node/install/stop-vip")))
}

pub fn keep(spec: &ClusterSpec, machine: &Machine) -> Option<Step> {
    keep_with(spec, machine, &spec.former_vips)
}

/// All masters have one priority, so the address stays where it is until its holder fails.
/// The first check only adds to the priority: the first master needs the address before its API server exists.
/// The second bars one of several masters that is not ready for long. It may have been removed while it was away,
/// and would then hear from no peer and take the address.
pub fn keep_with(spec: &ClusterSpec, machine: &Machine, former: &[Ipv4Addr]) -> Option<Step> {
    let facts = &machine.facts;
    let vip = spec.settings.vip()?;
    let former = String::from_iter(former.iter().map(|former| format!("\n    {former}/32")));
    let port = spec.api_port();
    let link = link(machine, vip)?;
    let interface = &link.interface;
    let source = link.network.addr();
    let curl = "/usr/bin/curl --silent --fail --insecure --output /dev/null";
    let ready = format!("https://127.0.0.1:{port}/readyz");
    let router = vip.octets()[3].max(1);
    let mut header = HEADER.to_owned();
    if facts.is_selinux_enforcing {
        header += "# The checks below need the SELinux boolean keepalived_connect_any.\n";
    }
    let config = format!(
        r#"{header}global_defs {{
  enable_script_security
  script_user nobody
  vrrp_check_unicast_src
}}

vrrp_script api_server {{
  script "{curl} --max-time 2 {ready}"
  interval 1
  timeout 3
  fall 2
  weight 50
  init_fail
}}

vrrp_script alone_or_ready {{
  script "/bin/sh -c 'if test -s {PEERS}; then {curl} --max-time 5 {ready}; fi'"
  interval 2
  timeout 6
  fall 10
}}

vrrp_instance kubernetes {{
  state BACKUP
  interface {interface}
  virtual_router_id {router}
  priority 100
  advert_int 1
  unicast_src_ip {source}
  # With no peer at all, keepalived would use multicast. What the holder sends to the VIP never leaves it.
  unicast_peer {{
    {vip}
    include {PEERS}
  }}
  virtual_ipaddress {{
    {vip}/32{former}
  }}
  track_script {{
    api_server
    alone_or_ready
  }}
}}"#
    );
    let file = facts.change(paths::KEEPALIVED, Some(config), Some(Service::Keepalived));
    let is_running = facts.unit(Service::Keepalived).is_running
        && !facts.has_marker(Marker::Restart(Service::Keepalived));
    let step = Step::changes("set up keepalived", script!("node/install/vip")).text("VIP", vip);
    let step = step.flag("SELINUX", facts.is_selinux_enforcing);
    let step = step.flag("MUST_HOLD", machine.is_lead() && !machine.is_member());
    (file.is_some() || !is_running).then(|| step.files(file.into_iter().collect()))
}

/// Returns `taken` if another machine answers at the address, even with a refusal.
pub fn look_for_holder(vip: Ipv4Addr) -> Step {
    Step::reads("see if the VIP is free", script!("survey/vip-taken")).text("VIP", vip)
}

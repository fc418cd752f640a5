//! keepalived, which keeps the virtual address on a master whose API server is ready.

use crate::node::paths::{self, HEADER};
use crate::node::{Machine, Marker};
use crate::remote::{Service, Step, script};
use crate::spec::ClusterSpec;
use std::net::Ipv4Addr;

/// The master's interface on the VIP's subnet.
pub fn interface(machine: &Machine, vip: Ipv4Addr) -> Option<&str> {
    let on_subnet = machine
        .facts
        .addresses
        .iter()
        .find(|own| own.network.contains(&vip) && own.network.addr() != vip);
    on_subnet.map(|own| own.interface.as_str())
}

/// All masters have one priority, so the address stays where it is until its holder fails.
/// The check only adds to the priority: the first master needs the address before its API server exists.
pub fn keep(spec: &ClusterSpec, machine: &Machine) -> Option<Step> {
    let facts = &machine.facts;
    let vip = spec.settings.vip?;
    let port = spec.api_port();
    let interface = interface(machine, vip)?;
    let router = vip.octets()[3].max(1);
    let mut header = HEADER.to_owned();
    if facts.is_selinux_enforcing {
        header += "# The check below needs the SELinux boolean keepalived_connect_any.\n";
    }
    let config = format!(
        r#"{header}global_defs {{
  enable_script_security
  script_user nobody
}}

vrrp_script api_server {{
  script "/usr/bin/curl --silent --fail --insecure --max-time 2 --output /dev/null https://127.0.0.1:{port}/readyz"
  interval 1
  timeout 3
  fall 2
  weight 50
  init_fail
}}

vrrp_instance kubernetes {{
  state BACKUP
  interface {interface}
  virtual_router_id {router}
  priority 100
  advert_int 1
  virtual_ipaddress {{
    {vip}/32
  }}
  track_script {{
    api_server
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

//! The firewall's rules and keepalived's peers, as the peers service keeps them.

use super::sandbox::Sandbox;

/// Keeps its rules in /rules, as `ufw show added` prints them. Like the real one, it replaces a rule for the same traffic.
const UFW: &str = r#"[[ $* != 'show added' ]] || exec cat /rules
    words="${*/#delete/}" words=${words/  / } words=${words# } rule=${words% comment *}
    grep -vE "^ufw ${rule/allow/(allow|deny)}( comment|$)" /rules >/rules.new
    [[ $* == *delete* ]] || echo "ufw $rule comment 'k8s-cluster'" >>/rules.new
    mv /rules.new /rules"#;

fn host_with(rules: &str) -> Sandbox {
    let host = Sandbox::with(&[]);
    host.write("/rules", rules);
    host.program("ufw", UFW);
    host.program("systemctl", r#"note systemctl "$@""#);
    host
}

/// Returns the step's last line.
fn set_peers(host: &Sandbox, settings: &str, addresses: &str) -> String {
    let scripts = ["firewall", "peers"];
    let call = format!("set_peers '{addresses}' '{addresses}'");
    host.run(settings, &scripts, &call).pop().unwrap()
}

fn let_in(host: &Sandbox, addresses: &str) -> String {
    assert_eq!(
        set_peers(host, "FIREWALL=ufw VRRP_SOURCE=", addresses),
        "end 0"
    );
    host.read("/rules")
}

fn ours(address: &str) -> String {
    format!("ufw allow from {address} comment 'k8s-cluster'\n")
}

#[test]
fn the_users_rules_for_a_node_are_neither_replaced_nor_removed() {
    let own = "ufw allow from 192.0.2.1 comment 'mine'\nufw deny from 192.0.2.2\n";
    let host = host_with(own);
    assert_eq!(
        let_in(&host, "192.0.2.1,192.0.2.2,192.0.2.3"),
        own.to_owned() + &ours("192.0.2.3")
    );
    assert_eq!(let_in(&host, ""), own);
}

#[test]
fn a_rule_that_the_user_has_deleted_or_taken_over_stays_so() {
    let host = host_with("");
    let_in(&host, "192.0.2.1,192.0.2.2");
    let own = "ufw allow from 192.0.2.2\n";
    host.write("/rules", own);
    assert_eq!(let_in(&host, "192.0.2.1,192.0.2.2"), own);
    assert_eq!(let_in(&host, ""), own);
}

#[test]
fn a_rule_that_was_cut_short_is_finished_or_removed() {
    for (before, wanted, expected) in [
        ("", "192.0.2.1", ours("192.0.2.1")),
        (UFW, "", String::new()),
    ] {
        let host = host_with("");
        host.program(
            "ufw",
            &format!("[[ $1 != show ]] || exit 0\n{before}\nexit 1"),
        );
        assert_eq!(
            set_peers(&host, "FIREWALL=ufw VRRP_SOURCE=", "192.0.2.1"),
            "end 1"
        );
        host.program("ufw", UFW);
        assert_eq!(let_in(&host, wanted), expected);
    }
}

#[test]
fn only_plain_addresses_are_let_in() {
    let host = host_with("");
    let said = "any,0.0.0.0,0.0.0.0/0,192.0.2.0/24,192.0.2.256,192.0.2.08,fd00::1,*,192.0.2.9";
    assert_eq!(let_in(&host, said), ours("192.0.2.9"));
}

#[test]
fn keepalived_gets_the_other_masters_on_its_subnet_and_reloads_only_for_a_change() {
    let host = host_with("");
    let settings = "FIREWALL= VRRP_SOURCE=192.0.2.11/25";
    for _ in 0..2 {
        set_peers(&host, settings, "192.0.2.11,192.0.2.12,192.0.2.200");
    }
    assert_eq!(
        host.read("/etc/keepalived/k8s-cluster-peers"),
        "192.0.2.12\n"
    );
    let mut reloads = host.calls();
    reloads.retain(|call| call == "systemctl reload keepalived");
    assert_eq!(reloads.len(), 1);
}

#[test]
fn the_balancer_gets_each_master_and_is_never_left_without_one() {
    let host = host_with("");
    host.write("/etc/systemd/system/k8s-cluster-balancer.service", "");
    let servers_after = |own: &str, masters: &str| {
        let call = format!("set_api_servers '{masters}'");
        let lines = host.run(&format!("API_PORT=6443 OWN_API={own}"), &["peers"], &call);
        assert_eq!(lines.last().unwrap(), "end 0");
        host.sh("awk '$1 == \"server\" { print $3 }' /etc/k8s-cluster/balancer.cfg | sort -u")
    };
    let both = "192.0.2.11:6443\n192.0.2.12:6443";
    assert_eq!(servers_after("", "192.0.2.12,192.0.2.11,evil check"), both);
    assert_eq!(servers_after("", ""), both);
    assert_eq!(servers_after("192.0.2.11", "192.0.2.12"), both);
    let mut reloads = host.calls();
    reloads.retain(|call| call == "systemctl reload k8s-cluster-balancer");
    assert_eq!(reloads.len(), 1);
}

#[test]
fn a_balancer_keeps_the_master_that_answers_while_its_node_has_an_old_address() {
    let host = host_with("");
    host.write(
        "/etc/k8s-cluster/balancer.cfg",
        "  server 192.0.2.50 192.0.2.50:6443\n",
    );
    let script = std::fs::read_to_string(format!(
        "{}/scripts/remote/node/install/follow-nodes.sh",
        crate::support::ROOT
    ))
    .unwrap();
    let functions = script.split("while true").next().unwrap();
    let kept = |listed: &str| host.sh(&format!("FIREWALL=''\n{functions}\nunless_among {listed}"));
    assert_eq!(kept(",192.0.2.5"), ",192.0.2.50");
    assert_eq!(kept(",192.0.2.5,192.0.2.50"), "");
}

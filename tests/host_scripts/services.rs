//! How services.sh tells that a restarted kubelet works.

use super::sandbox::Sandbox;

/// The last line of a step that restarts a kubelet with this configuration. It answers only on `[::]:10247`.
fn restart(config: &str, is_active: bool) -> String {
    let host = Sandbox::with(&[]);
    host.write("/var/lib/kubelet/config.yaml", config);
    let before = format!(
        r#"MEMBER= RESTART_KUBELET= NEW_KUBELET_CONFIG=
        write_files() {{ :; }}; clear_marker() {{ :; }}; kubelet_started() {{ :; }}; sleep() {{ :; }}
        systemctl() {{ [[ $* != *'is-active kubelet' ]] || {is_active}; }}
        kubelet_is_crashing() {{ true; }}
        http_get() {{ [[ "$1 $3" != '10247 ::' ]] || echo 'HTTP/1.0 200 OK'; }}"#
    );
    let mut lines = host.run(&before, &["services"], "restart_kubelet");
    lines.pop().unwrap()
}

#[test]
fn the_health_check_goes_to_the_configured_address_and_port() {
    let config = "healthzBindAddress: '::'\nhealthzPort: 10247\n";
    assert_eq!(restart(config, true), "end 0");
    assert_eq!(restart("healthzPort: 10247\n", true), "end 1");
}

#[test]
fn a_kubelet_without_a_health_check_has_to_stay_up() {
    assert_eq!(restart("healthzPort: 0\n", true), "end 0");
    assert_eq!(restart("healthzPort: 0\n", false), "end 1");
}

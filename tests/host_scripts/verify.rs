//! What verify.sh runs in a test pod.

use super::sandbox::Sandbox;

/// This host has no `timeout`, and its wget gives up on a silent address only if it has a limit of its own.
#[test]
fn a_silent_link_is_named_without_a_signal() {
    let host = Sandbox::with(&[]);
    host.sh("rm /usr/bin/timeout");
    let programs = [
        (
            "wget",
            r#"case "$*" in "-T "*10.96.0.9*) echo download timed out; exit 1;; esac"#,
        ),
        // A clock that leaps a minute at each look.
        (
            "date",
            r#"echo >>"$0.looks"; echo $(($(grep -c '' "$0.looks") * 60))"#,
        ),
    ];
    for (name, code) in programs {
        host.program(name, code);
    }
    let before = r#"NAMESPACE=test SERVICE_ADDRESS=10.96.0.9 PODS=(verify-0) PEER_ADDRESSES=(10.244.1.2) PEER_NODE_ADDRESSES=(192.0.2.2)
        admin() { if [[ $3 == @(logs|get) ]]; then echo serving; else "${@:6}"; fi; }"#;
    assert_eq!(
        host.run(before, &["verify"], ""),
        [
            "open verify-0",
            "service download timed out",
            "close",
            "end 0"
        ]
    );
}

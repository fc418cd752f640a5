//! What verify.sh runs in a test pod.

use super::sandbox::Sandbox;

/// `exec` is the shell code that stands in for `kubectl exec`.
fn try_links(host: &Sandbox, exec: &str) -> Vec<String> {
    let before = format!(
        "NAMESPACE=test NODE_PORT='' SERVICE_ADDRESS=10.96.0.9 PODS=(verify-0) PEER_ADDRESSES=(10.244.1.2) PEER_NODE_ADDRESSES=(192.0.2.2)
        admin() {{ if [[ $3 == @(logs|get) || $1 == get ]]; then echo serving; else {exec}; fi; }}"
    );
    host.run(&before, &["verify"], "")
}

/// kubectl 1.33 logs this at times on a busy master.
#[test]
fn what_kubectl_logs_is_no_answer_of_the_pod() {
    let log = "echo 'websocket.go:297] Unknown stream id 1, discarding message' >&2";
    let host = Sandbox::with(&[]);
    assert_eq!(try_links(&host, log), ["open verify-0", "close", "end 0"]);
    assert_eq!(
        try_links(&host, &format!("{log}; echo dns timed out")),
        ["open verify-0", "dns timed out", "close", "end 0"]
    );
}

#[test]
fn a_failed_exec_is_named_in_kubectls_words() {
    assert_eq!(
        try_links(&Sandbox::with(&[]), "echo no route to host >&2; false"),
        ["open verify-0", "exec no route to host", "close", "end 0"]
    );
}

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
    assert_eq!(
        try_links(&host, r#""${@:6}""#),
        [
            "open verify-0",
            "service download timed out",
            "close",
            "end 0"
        ]
    );
}

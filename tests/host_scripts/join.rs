//! What a join does about a kubelet that had to wait for its certificate.

use super::sandbox::Sandbox;

fn restarts_after(refusals: usize) -> Vec<String> {
    let host = Sandbox::with(&["/private/"]);
    let refusal = "\"Failed to watch\" err=\"failed to list *v1.Service: services is forbidden\"\n";
    let other = "\"Failed to watch\" err=\"failed to list *v1.Node: nodes is forbidden\"\n";
    host.write("/journal", &(other.repeat(3) + &refusal.repeat(refusals)));
    let before = r#"private=/private CONFIG='' DISCOVERY='' DOUBT_TOKEN='' KEYS='' API_HOST=m1 API_PORT=6443
        node_state() { echo fresh; }
        require_api_port() { :; }
        has_made_a_cluster() { false; }
        clear_the_way() { :; }
        set_marker() { :; }
        clear_marker() { :; }
        supervised_kubeadm() { :; }
        kubelet_started() { echo 7; }
        journalctl() { [[ $* == *_SYSTEMD_INVOCATION_ID=abc ]] && grep '' "/journal"; }
        systemctl() { if [[ $1 == show ]]; then echo InvocationID=abc; else note "$*"; fi; }"#;
    let lines = host.run(before, &["join"], "");
    assert_eq!(lines.last().unwrap(), "end 0", "{lines:?}");
    host.calls()
}

#[test]
fn only_a_kubelet_that_was_refused_again_is_restarted() {
    assert!(restarts_after(0).is_empty());
    assert!(restarts_after(1).is_empty());
    assert_eq!(restarts_after(2), ["restart kubelet"]);
}

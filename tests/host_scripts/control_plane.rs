//! New settings for a component, under a kubelet that starts the new pod before it ends the old one.

use super::sandbox::Sandbox;

const MANIFEST: &str = "/etc/kubernetes/manifests/kube-apiserver.yaml";

/// The new pod restarts once in each of the script's pauses, and the old process ends in the third.
/// After that, `new_is_healthy` says whether the new one answers. Returns the step's last line, and the manifest.
fn reconfigure(new_is_healthy: &str) -> (String, String) {
    let host = Sandbox::with(&[]);
    host.write(MANIFEST, "old\n");
    let before = format!(
        r#"COMPONENT=kube-apiserver CONFIG='' NEW_NAMES='' PHASE=() PATCHES=() pauses=0
        sleep 60 >/dev/null 2>&1 &
        old_process=$!
        write_patches() {{ :; }}
        write_files() {{ :; }}
        kubeadm() {{ cat; echo new >{MANIFEST}; }}
        pid_of() {{ echo "$old_process"; }}
        newest_log() {{ echo "/var/log/pods/$(cat {MANIFEST})/$pauses.log"; }}
        is_healthy() {{ ((pauses < 3)) || grep -q old {MANIFEST} || {new_is_healthy}; }}
        sleep() {{ if ((++pauses == 3)); then kill "$old_process"; wait "$old_process" || true; fi; }}"#
    );
    let mut lines = host.run(&before, &["control-plane"], "");
    (lines.pop().unwrap(), host.read(MANIFEST))
}

#[test]
fn the_old_pods_answer_does_not_vouch_for_new_settings() {
    assert_eq!(reconfigure("false"), ("end 1".into(), "old\n".into()));
}

#[test]
fn restarts_beside_the_old_pod_do_not_count_against_new_settings() {
    let outcome = reconfigure("((pauses == 4))");
    assert_eq!(outcome, ("end 0".into(), "new\n".into()));
}

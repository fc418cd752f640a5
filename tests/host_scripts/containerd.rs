//! What a run says when it replaces containerd's configuration.

use super::hosts::copies_of;
use super::sandbox::Sandbox;

const CONFIG: &str = "/etc/containerd/config.toml";

fn replace(host: &Sandbox, text: &str) -> String {
    let before = format!(
        r#"MEMBER= RESTART_KUBELET= NEW_KUBELET_CONFIG=
        FILE_PATHS=({CONFIG} /etc/containerd/certs.d/moved/hosts.toml)
        FILE_TEXTS=($'{text}\n' '') FILE_MODES=(600 600) FILE_SERVICES=('' '')
        systemctl() {{ :; }}
        containerd() {{
          case $* in
            --config*) cat "$2" ;;
            'config dump') cat {CONFIG} ;;
            'config default') printf '[debug]\n  format = 1\n' ;;
          esac
        }}"#
    );
    host.run(&before, &["files", "services"], "").join("\n")
}

#[test]
fn the_settings_that_are_lost_are_named_and_the_tools_own_file_gets_no_copy() {
    let host = Sandbox::with(&[]);
    let own = "root = 1\noom_score = 5\n[debug]\nformat = 1\nlevel = 'private'\n[a.registry.mirrors.'moved']\nendpoint = 1";
    host.write(CONFIG, own);
    let said = replace(&host, "root = 1");
    assert!(
        said.contains("the old file is now /var/lib/k8s-cluster/backup/"),
        "{said}"
    );
    assert!(
        said.contains("no longer in force: oom_score, [debug] level;"),
        "{said}"
    );
    assert!(!said.contains("private"), "{said}");

    let said = replace(&host, "root = 2");
    assert!(!said.contains("warn") && said.ends_with("end 0"), "{said}");
    assert_eq!(copies_of(&host, CONFIG), own);
}

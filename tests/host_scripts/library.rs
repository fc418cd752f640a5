//! The helpers of library.sh.

use super::sandbox::Sandbox;
use regex::Regex;

#[test]
fn node_state_follows_the_files_and_markers() {
    const ADMIN: (&str, &str) = ("etc/kubernetes/admin.conf", "x");
    const KUBELET: (&str, &str) = ("etc/kubernetes/kubelet.conf", "x");
    const CA: (&str, &str) = ("etc/kubernetes/pki/ca.crt", "this CA\n");
    const INITIALISING: (&str, &str) = ("var/lib/k8s-cluster/initialising", "this CA");
    const JOINING: (&str, &str) = ("var/lib/k8s-cluster/joining", "");
    const RESETTING: (&str, &str) = ("var/lib/k8s-cluster/resetting", "");
    let cases: [(&[(&str, &str)], &str); 18] = [
        (&[], "fresh"),
        // A CA that the user put there for kubeadm.
        (&[CA], "fresh"),
        (&[KUBELET, CA], "worker"),
        (&[ADMIN, KUBELET, CA], "master"),
        (
            &[("etc/kubernetes/manifests/kube-apiserver.yaml", "x")],
            "master",
        ),
        // An etcd of the host's own.
        (&[("var/lib/etcd/member/db", "x")], "fresh"),
        (
            &[
                ("var/lib/etcd/member/db", "x"),
                ("etc/kubernetes/pki/etcd/server.crt", "x"),
            ],
            "master",
        ),
        (&[KUBELET], "partial"),
        // A power cut can leave a file empty.
        (&[(KUBELET.0, ""), CA], "partial"),
        (&[("etc/kubernetes/bootstrap-kubelet.conf", "x")], "partial"),
        (&[JOINING], "partial"),
        (&[JOINING, KUBELET, CA], "partial"),
        (&[JOINING, ADMIN, CA], "master"),
        (&[INITIALISING], "partial"),
        (&[INITIALISING, ADMIN, CA], "partial"),
        // The user has made a cluster by hand since that init.
        (&[INITIALISING, ADMIN, (CA.0, "another CA\n")], "master"),
        (&[RESETTING], "partial"),
        (&[RESETTING, ADMIN, KUBELET, CA], "partial"),
    ];
    for (files, expected) in cases {
        let host = Sandbox::with(&[]);
        for (path, text) in files {
            host.write(path, text);
        }
        assert_eq!(host.sh("node_state"), expected, "{files:?}");
    }
}

#[test]
fn kubectl_is_told_to_ignore_roots_kuberc() {
    let host = Sandbox::with(&[]);
    // A child process, which sees only what is exported.
    let kubectl = r#"kubectl() { sh -c 'echo "KUBERC=$KUBERC"'; }"#;
    let lines = host.run(kubectl, &[], "admin delete node w1");
    assert_eq!(lines, ["KUBERC=off", "end 0"]);
}

#[test]
fn a_program_that_is_cut_off_is_named_with_its_time_limit() {
    let host = Sandbox::with(&[]);
    let mut session = host.log_in("a run");
    assert_eq!(
        session.run("none", "within 0.1 sleep 100"),
        ["sleep: no answer within 0.1 s", "end 124"]
    );
    assert_eq!(session.run("none", "within 100 false"), ["end 1"]);
    assert_eq!(session.run("none", "within 100 true"), ["end 0"]);
}

#[test]
fn a_change_to_the_cluster_gets_longer_than_a_question() {
    let host = Sandbox::with(&[]);
    let mut session = host.log_in("a run");
    let script = "within() { echo \"$1\"; }\nadmin_change delete pod web\nadmin get pods";
    assert_eq!(session.run("none", script), ["120", "20", "end 0"]);
}

#[test]
fn a_folder_that_is_yet_to_be_made_is_measured_where_its_link_leads() {
    let host = Sandbox::with(&["/big disk/"]);
    host.sh("ln -s '/big disk/images' /link");
    let said = host.sh("file_system key /link/below");
    let expected = Regex::new(r"(?m)^(\d+ ){6}/big disk$").unwrap();
    assert!(expected.is_match(&said), "{said}");
}

#[test]
fn a_component_keeps_crashing_once_its_third_restart_has_ended() {
    for (restarts, is_running, expected) in
        [(6, false, "end 1"), (7, true, "end 1"), (7, false, "end 0")]
    {
        let host = Sandbox::with(&[]);
        host.write(
            &format!("/var/log/pods/kube-system_etcd-m1_a/etcd/{restarts}.log"),
            "",
        );
        let before = format!("is_running() {{ {is_running}; }}");
        let lines = host.run(&before, &[], "keeps_crashing etcd 4");
        assert_eq!(lines.last().unwrap(), expected, "{restarts} restarts");
    }
}

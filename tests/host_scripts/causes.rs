//! How the hosts' scripts tell a passing fault from a lasting one, and find what is behind a symptom.

use super::hosts;
use super::sandbox::Sandbox;

/// The lines of a kubectl step whose first call fails with this error, and how many calls it made.
fn after_one_error(arguments: &str, error: &str) -> (Vec<String>, usize) {
    let host = Sandbox::with(&[]);
    host.write("/error", error);
    host.program(
        "kubectl",
        "note call; if [[ -e /error ]]; then echo half; cat /error >&2; rm /error; exit 1; fi; echo whole",
    );
    let inputs = format!("INPUT='' ATTEMPTS=1 ARGUMENTS=({arguments})");
    (host.run(&inputs, &["kubectl"], ""), host.calls().len())
}

#[test]
fn a_read_is_asked_again_only_if_it_got_no_real_answer() {
    let refused = "The connection to the server 192.0.2.11:6443 was refused - did you specify the right host or port?";
    for error in [
        refused,
        "Unable to connect to the server: net/http: TLS handshake timeout",
        "kubectl: no answer within 20 s",
        "Error from server: etcdserver: leader changed",
    ] {
        let (lines, _) = after_one_error("get nodes", error);
        assert_eq!(lines, ["open output", "whole", "close", "end 0"], "{error}");
    }
    let absent = r#"Error from server (NotFound): nodes "w9" not found"#;
    for (arguments, error) in [("get node w9", absent), ("drain w1", refused)] {
        let (lines, calls) = after_one_error(arguments, error);
        assert!(calls == 1 && lines.contains(&error.into()), "{lines:?}");
    }
}

#[test]
fn a_read_of_an_api_server_that_stays_away_ends() {
    let host = Sandbox::with(&[]);
    let before =
        "away() { note call; SECONDS=$((SECONDS + 20)); echo 'no answer within 20 s' >&2; false; }
        sleep() { SECONDS=$((SECONDS + 3)); }";
    let lines = host.run(before, &[], "patiently away");
    assert_eq!(lines, ["no answer within 20 s", "end 1"]);
    assert!((2..=3).contains(&host.calls().len()));
}

#[test]
fn a_home_that_cannot_be_written_is_only_a_warning() {
    let host = hosts::prepared();
    host.program("readlink", r#"realpath "$2""#);
    host.sh("mkdir -p /home/me; mount -t tmpfs -o ro home /home/me");
    let inputs = "TARGET=/home/me/.kube/config TEXT=text ENTRY=lab";
    let lines = host.run(inputs, &["user-kubeconfig"], "").join("\n");
    assert!(
        lines.contains("warn me cannot write") && lines.ends_with("end 0"),
        "{lines}"
    );
}

fn evidence(host: &Sandbox, stand_ins: &str) -> String {
    host.run(stand_ins, &["evidence"], "").join("\n")
}

#[test]
fn the_program_that_has_the_kubelets_port_is_named() {
    let stand_ins = r#"systemctl() { echo auto-restart; }
        journalctl() { echo '"Failed to listen and serve" err="listen tcp 0.0.0.0:10250: bind: address already in use"'; }
        ss() { [[ $2 == *:10250 ]] && echo 'LISTEN 0 4096 *:10250 *:* users:(("k3s-server",pid=812,fd=9))'; }"#;
    let lines = evidence(&hosts::worker(), stand_ins);
    assert!(
        lines.contains("port 10250 is taken by k3s-server, process 812"),
        "{lines}"
    );
}

#[test]
fn etcd_is_called_empty_only_if_it_answers_and_lacks_the_cluster() {
    let host = hosts::master();
    for (etcdctl, is_empty) in [
        (r#"[[ $3 != */namespaces/* ]] || echo "$3""#, true),
        (r#"echo "$3""#, false),
        ("false", false),
    ] {
        let lines = evidence(&host, &format!("etcdctl() {{ {etcdctl}; }}"));
        assert_eq!(
            lines.contains("none of the cluster's data"),
            is_empty,
            "{lines}"
        );
    }
}

#[test]
fn a_disk_for_etcd_that_is_not_mounted_is_named() {
    let host = hosts::master();
    host.write(
        "/etc/fstab",
        "#LABEL=old /var ext4\nLABEL=etcd /var/lib/etcd ext4 nofail 0 2\n",
    );
    let count = || evidence(&host, "").matches("but is not mounted").count();
    assert_eq!(count(), 1);
    host.sh("mount -t tmpfs etcd /var/lib/etcd");
    assert_eq!(count(), 0);
}

#[test]
fn a_join_is_given_up_only_when_its_own_request_has_long_been_left_unsigned() {
    let host = hosts::prepared();
    let bootstrap = "/etc/kubernetes/bootstrap-kubelet.conf";
    host.write(bootstrap, "    token: abcdef.0123456789abcdef\n");
    host.sh(&format!("touch -d '-1 minute' {bootstrap}"));
    for (age, token, condition, is_hopeless) in [
        ("31s", "abcdef", "Pending", true),
        ("2m5s", "abcdef", "Approved", true),
        ("29s", "abcdef", "Pending", false),
        ("31s", "abcdef", "Approved,Issued", false),
        ("31s", "others", "Pending", false),
    ] {
        let request = format!(
            "csr-1 {age} kubernetes.io/kube-apiserver-client-kubelet system:bootstrap:{token} none {condition}"
        );
        let before = format!("kubectl() {{ echo {request}; }}");
        let lines = host.run(&before, &["kubeadm"], "hopeless").join("\n");
        assert_eq!(
            lines.contains("for its certificate"),
            is_hopeless,
            "{request}: {lines}"
        );
    }
}

//! Unpacking a backup with the programs that each etcd image has. None has a shell.

use super::sandbox::Sandbox;

/// The step's last line, and the program that was asked to restore.
fn unpack(programs: &str, snapshot_is_sound: bool) -> (String, Vec<String>) {
    let host = Sandbox::with(&["/incoming/etcd.db", "/incoming/files"]);
    let before = format!(
        r#"INCOMING=/incoming STAGED='' SNAPSHOT=etcd.db FILES=files CLUSTER_CONFIG='' NODE_NAME=m1 ADDRESS=192.0.2.11
        kubeadm() {{ read -r _ || true; echo k8s.test/etcd:3; }}
        etcdctl() {{ false; }}
        tar() {{ :; }}
        ctr() {{
          if [[ $3 == images ]]; then echo k8s.test/etcd:3; return; fi
          [[ ' {programs} ' == *" ${{10}} "* ]] || return
          if [[ ${{12-}} == status ]]; then echo '"Revision" : 500'; return; fi
          [[ ${{11}} == version ]] || {{ note "${{10}}"; {snapshot_is_sound}; }}
        }}"#
    );
    let mut lines = host.run(&before, &["unpack-backup"], "");
    (lines.pop().unwrap(), host.calls())
}

#[test]
fn etcdctl_unpacks_only_where_there_is_no_etcdutl() {
    let outcome = |end: &str, program: &str| (end.to_owned(), vec![program.to_owned()]);
    assert_eq!(unpack("etcdctl", true), outcome("end 0", "etcdctl"));
    assert_eq!(unpack("etcdctl etcdutl", true), outcome("end 0", "etcdutl"));
    assert_eq!(
        unpack("etcdctl etcdutl", false),
        outcome("end 1", "etcdutl")
    );
}

/// A host whose `ctr run` does `start`. Its etcdctl notes each change, and `tasks kill` ends the task.
fn with_unpacked_backup(start: &str) -> Sandbox {
    let host = Sandbox::with(&["/var/lib/k8s-cluster/restoring/"]);
    host.program(
        "ctr",
        &format!(
            r#"case "$3 $4" in
              'run --rm') {start} ;;
              'tasks kill') kill "$(cat /var/lib/k8s-cluster/restoring/etcd.pid)" && note stopped ;;
              *) false ;;
            esac"#
        ),
    );
    host.program(
        "nsenter",
        r#"shift 7; [[ $1 == get ]] || note "$*" "$(cat)""#,
    );
    host
}

fn write_access(host: &Sandbox) -> Vec<String> {
    let inputs = "ETCD_IMAGE=etcd NODE_NAME=m1 DELETED=(/a) REPLACED=(/b) VALUES=(bmV3)";
    host.run(inputs, &["unpacked-etcd", "write-access"], "")
}

#[test]
fn the_unpacked_data_is_changed_once_its_etcd_runs_and_that_etcd_is_stopped() {
    let host = with_unpacked_backup(r#"sleep 0.3; printf $$ >"$6"; exec sleep 30"#);
    let lines = write_access(&host);
    assert_eq!(lines.last().unwrap(), "end 0", "{lines:?}");
    assert_eq!(host.calls(), ["del -- /a ", "put -- /b new", "stopped"]);
}

#[test]
fn an_etcd_that_cannot_start_fails_the_step_with_its_reason() {
    let lines = write_access(&with_unpacked_backup("echo bad data; false")).join("\n");
    assert!(
        lines.contains("bad data") && lines.contains("nothing was replaced"),
        "{lines}"
    );
    assert!(lines.ends_with("end 1"), "{lines}");
}

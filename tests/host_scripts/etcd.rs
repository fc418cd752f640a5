//! Unpacking a backup with the programs that each etcd image has. None has a shell.

use super::sandbox::Sandbox;

/// The step's last line, and the program that was asked to restore.
fn unpack(programs: &str, snapshot_is_sound: bool) -> (String, Vec<String>) {
    let host = Sandbox::with(&["/incoming/etcd.db", "/incoming/files"]);
    let before = format!(
        r#"INCOMING=/incoming SNAPSHOT=etcd.db FILES=files CLUSTER_CONFIG='' NODE_NAME=m1 ADDRESS=192.0.2.11
        kubeadm() {{ read -r _ || true; echo k8s.test/etcd:3; }}
        etcdctl() {{ false; }}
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

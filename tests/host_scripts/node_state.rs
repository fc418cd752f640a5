//! Holds the scripted hosts' idea of a node's state to the real `node_state`.

use super::sandbox::Sandbox;
use super::session::Session;
use crate::scripted::Host;

/// Each file that decides the state, and the contents that make a difference. It may also be missing.
const FILES: [(&str, &[&str]); 11] = [
    ("/etc/kubernetes/admin.conf", &["x"]),
    ("/etc/kubernetes/manifests/kube-apiserver.yaml", &["x"]),
    ("/etc/kubernetes/manifests/etcd.yaml", &["x"]),
    ("/etc/kubernetes/pki/etcd/server.crt", &["x"]),
    ("/var/lib/etcd/member", &["x"]),
    ("/etc/kubernetes/bootstrap-kubelet.conf", &["x"]),
    ("/etc/kubernetes/kubelet.conf", &["", "x"]),
    ("/etc/kubernetes/pki/ca.crt", &["", "this CA\n"]),
    ("/var/lib/k8s-cluster/joining", &[""]),
    ("/var/lib/k8s-cluster/resetting", &[""]),
    (
        "/var/lib/k8s-cluster/initialising",
        &["this CA", "another CA"],
    ),
];

/// Compares the two for every combination of `files`. They are missing before and after.
fn compare(files: &[(&str, &[&str])], host: &mut Host, sandbox: &Sandbox, session: &mut Session) {
    let [(name, texts), others @ ..] = files else {
        session.send("node_state\n");
        assert_eq!(host.state(), session.line(), "{:#?}", host.files);
        return;
    };
    compare(others, host, sandbox, session);
    for text in *texts {
        host.write(name, text);
        sandbox.write(name, text);
        compare(others, host, sandbox, session);
        // A file system may sync a file that is overwritten, which is slow.
        std::fs::remove_file(sandbox.path(name)).unwrap();
    }
    host.files.remove(*name);
}

#[test]
fn the_scripted_hosts_agree_with_node_state_on_every_combination_of_files() {
    let sandbox = Sandbox::with(&[]);
    let mut session = sandbox.log_in("a run");
    compare(&FILES, &mut Host::default(), &sandbox, &mut session);
}

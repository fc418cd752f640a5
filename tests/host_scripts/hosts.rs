//! Sandboxes with the files of a node, and stand-ins for its programs.

use super::sandbox::Sandbox;
use super::sent::JOIN;

pub const CA_FILE: &str = "/etc/kubernetes/pki/ca.crt";
pub const ETCD_DATA: &str = "/var/lib/etcd/member/snap/db";
/// What each of a master's keys and kubeconfigs holds.
pub const SECRET: &str = "PRIVATE KEY";

/// Like the real one, its reset empties these folders whoever made their files.
const KUBEADM: &str = r#"note kubeadm "$@"
    case $* in
      'reset phase cleanup-node '*) find /etc/kubernetes/{manifests,pki} /var/lib/kubelet -mindepth 1 -delete ;;
      'init phase certs ca '*) mkdir -p /etc/kubernetes/pki; echo 'a new CA' >/etc/kubernetes/pki/ca.crt ;;
    esac"#;

/// A host that has its programs, and is no node.
pub fn prepared() -> Sandbox {
    let host = Sandbox::with(&["/etc/kubernetes/manifests/", "/var/lib/kubelet/"]);
    host.program("kubeadm", KUBEADM);
    host.program("kubectl", r#"[[ $* != *'-f -' ]] || cat >/dev/null"#);
    host.program("systemctl", r#"note systemctl "$@""#);
    host.program("getent", "echo me:x:1:1::/home/me:/bin/sh");
    host.program("runuser", r#"exec "${@:4}""#);
    for name in ["ctr", "ip", "journalctl"] {
        host.program(name, "");
    }
    host
}

/// A worker of the scripted hosts' cluster.
pub fn worker() -> Sandbox {
    let host = prepared();
    host.write(CA_FILE, &format!("{}\n", JOIN.text("CA")));
    host.write("/etc/kubernetes/kubelet.conf", "a kubeconfig");
    host.write("/var/lib/kubelet/config.yaml", "");
    host.write("/var/lib/kubelet/pki/kubelet.key", SECRET);
    host
}

/// A master of that cluster. Its etcd holds the text `today's data`.
pub fn master() -> Sandbox {
    let host = worker();
    host.write(ETCD_DATA, "today's data");
    host.sh(&format!(
        r#"cd /etc/kubernetes
        mkdir pki/etcd
        touch manifests/{{etcd,kube-{{apiserver,controller-manager,scheduler}}}}.yaml pki/etcd/server.crt
        for key in ca sa apiserver{{,-kubelet-client,-etcd-client}} front-proxy-{{ca,client}} etcd/{{ca,server,peer,healthcheck-client}}; do
          echo '{SECRET}' >"pki/$key.key"
        done
        for user in admin super-admin controller-manager scheduler; do
          echo "$(base64 -w 0 pki/ca.crt) {SECRET}" >"$user.conf"
        done"#
    ));
    host
}

/// What a cluster's etcd holds from the moment that kubeadm has seen it work.
pub const USED: &str = "/registry/configmaps/kube-system/kubeadm-config";

/// The files that hold this text.
pub fn search(host: &Sandbox, text: &str) -> String {
    host.sh(&format!(
        "grep -rlF --exclude-dir={{machine,proc,dev,bin}} -e '{text}' / | sort || (($? == 1))"
    ))
}

/// The checksum of each file that makes the host a node, to show that a step has changed none.
pub fn node_files(host: &Sandbox) -> String {
    host.sh("find /etc/kubernetes /var/lib/{etcd,kubelet} -type f -exec cksum {} + | sort")
}

/// The contents of each copy of this path in the backup folder.
pub fn copies_of(host: &Sandbox, path: &str) -> String {
    host.sh(&format!(
        "find /var/lib -path '/var/lib/k8s-cluster/backup/*{path}' -exec cat {{}} +"
    ))
}

//! After a reset, a search of the host finds none of the cluster's secrets.

use super::hosts::{self, CA_FILE, ETCD_DATA, SECRET, USED, copies_of, search};
use super::reset::kill_a_wipe;
use super::sandbox::Sandbox;
use super::sent::{INIT, RESET, SWEEP};

const BACKUP: &str = "/var/lib/k8s-cluster/backup";
const CONFIG: &str = "/etc/containerd/config.toml";
const PROXY: &str = "/etc/systemd/system/containerd.service.d/k8s-cluster-proxy.conf";
const MIRROR: &str = "/etc/containerd/certs.d/_default/hosts.toml";
const PASSWORD: &str = "hunter2";

/// Leaves the secrets that outlived the reset of the release 421f52f, as it laid them out. The host must be a master.
fn use_for_a_while(host: &Sandbox) {
    let header = "# Managed by k8s-cluster\n";
    let logins = format!(
        "# Registry logins\n[plugins.x.registry.configs.\"a\".auth]\n  auth = \"{PASSWORD}\"\n"
    );
    let url = format!("http://me:{PASSWORD}@proxy.test");
    for root in ["", &format!("{BACKUP}/20260101T000000.1")] {
        host.write(
            &format!("{root}{CONFIG}"),
            &format!("{header}{logins}[own]\n"),
        );
        host.write(
            &format!("{root}{PROXY}"),
            &format!("{header}Environment=\"HTTP_PROXY={url}\" \"HTTPS_PROXY={url}\""),
        );
        host.write(
            &format!("{root}{MIRROR}"),
            &format!("{header}[host.\"{url}\"]"),
        );
        host.write(
            &format!("{root}/etc/cni/net.d/multus.d/kubeconfig"),
            &format!("token: eyJhbGciOiJS.eyJ{PASSWORD}"),
        );
    }
    host.sh(&format!(
        r#"old() {{ mkdir -p "{BACKUP}/20260101T000000.$1"; cp -R --parents "$2" "{BACKUP}/20260101T000000.$1"; }}
        {{ echo {USED}; cat {CA_FILE}; }} >>{ETCD_DATA}
        old 2 /etc/kubernetes
        old 3 /var/lib/etcd/member
        old 4 /etc/kubernetes/pki/apiserver.key
        mkdir -p /home/me/.kube
        certificate=$({{ echo -----BEGIN; echo CN=kubernetes-admin | base64; }} | base64 -w 0)
        printf '%s\n' "  client-certificate-data: $certificate" '  client-key-data: {SECRET}' '# mine' >/home/me/.kube/config
        old 5 /home/me/.kube/config
        mv /home/me/.kube/config{{,.new~}}"#
    ));
}

fn assert_no_secret(host: &Sandbox) {
    for text in [SECRET, PASSWORD, "today"] {
        assert_eq!(search(host, text), "", "{text}");
    }
}

#[test]
fn a_reset_leaves_no_secret_even_if_it_was_killed() {
    for is_killed in [false, true] {
        let host = hosts::master();
        use_for_a_while(&host);
        host.sh("begin_cluster_copy; add_to_cluster_copy /var/lib/etcd/member; finish_cluster_copy; begin_cluster_copy");
        for path in [
            "/var/lib/k8s-cluster/restoring/etcd.db",
            "/etc/kubernetes/tmp/kubeadm-backup-etcd-1/db",
            "/etc/kubernetes/.readdressed",
            "/etc/containerd/config.toml.new~",
            "/run/k8s-cluster.private/join.yaml",
            "/run/k8s-cluster.hook.x/before-join",
            "/var/log/pods/a/0.log",
        ] {
            host.write(path, SECRET);
        }
        assert!(search(&host, PASSWORD).contains(PROXY));
        if is_killed {
            kill_a_wipe(&host);
        }
        // The wipe must not rely on it.
        host.program("kubeadm", "exit 1");
        host.send(&RESET).ok();
        assert_no_secret(&host);
        assert!(
            host.calls()
                .contains(&"systemctl try-restart containerd".into())
        );
        // What the user added stays.
        assert_eq!(host.read(CONFIG), "# Managed by k8s-cluster\n[own]\n");
        assert!(copies_of(&host, "/.kube/config").ends_with("# mine"));
    }
}

#[test]
fn a_host_that_an_earlier_release_has_reset_loses_its_secrets_at_the_next_reset() {
    let host = hosts::master();
    use_for_a_while(&host);
    host.sh("rm -r /etc/kubernetes/* /var/lib/{etcd,kubelet}");
    // For the next cluster.
    host.write("/etc/kubernetes/pki/ca.key", "the user's key");
    assert_eq!(host.sh("node_state"), "fresh");
    host.send(&SWEEP)
        .ok()
        .says(&format!("warn deleted {BACKUP}/20260101T000000.3"));
    assert_no_secret(&host);
    assert_eq!(host.sh("cluster_copies"), "");
    assert_eq!(host.read("/etc/kubernetes/pki/ca.key"), "the user's key");
}

#[test]
fn a_wipe_does_not_pass_over_the_database_of_a_containerd_that_is_down() {
    for step in [&RESET, &SWEEP] {
        let host = hosts::master();
        host.write(
            "/var/lib/containerd/io.containerd.metadata.v1.bolt/meta.db",
            SECRET,
        );
        host.program("systemctl", "[[ $* != *containerd ]]");
        host.send(step)
            .exits(1)
            .says("containerd does not start, and its database may hold pods' Secrets");
        assert_eq!(host.read(ETCD_DATA), "today's data");
    }
}

#[test]
fn another_clusters_data_and_keys_are_kept_and_named() {
    let host = hosts::master();
    let (keys, data) = (
        format!("{BACKUP}/20260101T000000.1"),
        format!("{BACKUP}/20260101T000000.2"),
    );
    host.write(&format!("{keys}{CA_FILE}"), "another CA");
    host.write(&format!("{keys}/etc/kubernetes/pki/ca.key"), "its key");
    host.write(
        &format!("{keys}/etc/kubernetes/kubelet.conf"),
        "kubelet-client-current.pem",
    );
    host.write(&format!("{data}{ETCD_DATA}"), USED);
    // This one never came up.
    host.write(
        &format!("{BACKUP}/cluster.000001.x{CA_FILE}"),
        "an attempt's CA",
    );
    host.write(&format!("{BACKUP}/cluster.000001.x{ETCD_DATA}"), "nothing");
    host.send(&RESET)
        .ok()
        .says(&format!("warn kept {keys},"))
        .says(&format!("warn kept {data},"));
    assert_eq!(copies_of(&host, "/pki/ca.key"), "its key");
    assert_eq!(copies_of(&host, ETCD_DATA), USED);
}

#[test]
fn the_users_ca_key_and_volumes_stay_and_are_named() {
    let host = hosts::master();
    let volume = "/opt/local-path-provisioner/pvc-1/file";
    host.write(volume, "precious");
    host.write(
        "/var/lib/k8s-cluster/own-files.found",
        "/etc/kubernetes/pki/ca.key\0",
    );
    let key = format!("{BACKUP}/kept/etc/kubernetes/pki/ca.key");
    host.send(&RESET)
        .ok()
        .says(&format!("warn the CA key that you supplied stays in {key}"))
        .says("warn the data of your volumes stays in /opt/local-path-provisioner");
    assert_eq!(search(&host, SECRET), key);
    assert_eq!(host.read(volume), "precious");
}

#[test]
fn a_ca_that_was_made_just_before_a_power_cut_does_not_pass_for_the_users() {
    let host = hosts::prepared();
    let kubeadm = host.read("/usr/local/bin/kubeadm");
    host.program(
        "kubeadm",
        &format!("{kubeadm}\necho '{SECRET}' >/etc/kubernetes/pki/ca.key; kill -KILL 0"),
    );
    host.send(&INIT).exits(137);
    host.program("kubeadm", &kubeadm);
    host.send(&INIT).ok();
    host.send(&RESET).ok();
    assert_eq!(search(&host, SECRET), "");
}

#[test]
fn the_admins_key_leaves_the_kubeconfig_of_the_user_who_built_the_cluster() {
    let host = hosts::master();
    host.program("getent", "echo builder:x:2:2::/home/builder:/bin/sh");
    host.write("/var/lib/k8s-cluster/kubeconfig-entry", "lab");
    host.write(
        "/etc/kubernetes/admin.conf",
        "    client-key-data: QUJD+/==\n",
    );
    host.write(
        "/home/builder/.kube/config",
        "client-key-data: QUJD+/==\nclient-key-data: own\n",
    );
    host.send(&RESET)
        .ok()
        .says("warn deleted the cluster's admin key from");
    assert_eq!(
        host.read("/home/builder/.kube/config"),
        "client-key-data: \nclient-key-data: own\n"
    );
}

#[test]
fn a_new_session_sweeps_what_dead_ones_left() {
    let host = Sandbox::with(&[]);
    // After a reboot, their numbers are nobody's, another program's, or the new session's own.
    let own = host.sh("echo $$");
    let mut left = Vec::new();
    for number in ["99999", "1", &own] {
        left.push(format!(
            "/usr/local/k8s-cluster.tmp/incoming.{number}/etcd.db"
        ));
        left.push(format!("/var/lib/etcd/k8s-cluster-snapshot.{number}.part"));
    }
    for path in &left {
        host.write(path, SECRET);
    }
    host.write("/var/lib/etcd/snapshot.99999", "mine");
    assert_eq!(host.log_in("the next run").run("none", "true"), ["end 0"]);
    assert_eq!(search(&host, SECRET), "");
    assert!(host.has("/var/lib/etcd/snapshot.99999"));
}

#[test]
fn a_live_sessions_files_are_not_swept() {
    let host = Sandbox::with(&[]);
    host.sh(r#"sleep 100 | bash -s &
        until [[ $(tr -d '\0' </proc/$!/cmdline) == bash-s && $(</proc/$!/stat) == *' S '* ]]; do sleep 0.01; done
        mkdir -p "$TRANSIT/incoming.$!"; sweep_dead_sessions; [[ -d $TRANSIT/incoming.$! ]]"#);
}

//! Logging in, host keys, and files that are not what their checksum says.

use crate::support::Lab;

#[test]
#[ignore = "needs the lab"]
fn host_keys_are_learned_guarded_and_replaced_on_request() {
    let lab = Lab::up("h1 h2");
    let look = "k8s-cluster reset --dry-run";
    lab.sh(&format!("{look} h1 --known-hosts strict --ssh-option StrictHostKeyChecking=yes"))
        .exits(1)
        .says("is not known");
    lab.sh(&format!("{look} h1 --known-hosts 'new hosts'; grep -c ssh- 'new hosts'")).ok().says("unchanged");

    let fingerprint = || lab.root("h1", "ssh-keygen -lf /etc/ssh/ssh_host_ed25519_key.pub | cut -d' ' -f2");
    let old = fingerprint();
    lab.control("reimage h1 h2");
    lab.sh("k8s-cluster up --master h1 h2 --json")
        .exits(3)
        .blames("h1", &["has changed", "ssh-keygen -R"])
        .blames("h2", &["--replace-host-keys"]);
    lab.sh("k8s-cluster reset --yes h1 --replace-host-keys").ok().says(&old).says(&fingerprint());
    lab.sh(&format!("{look} h1 h2 --json")).exits(1).outcomes("h1=unchanged h2=failed");

    lab.root("h1", "rm /root/.ssh/authorized_keys");
    lab.sh(&format!("sed -i '/User ubuntu/d' ~/.ssh/config; {look} h1"))
        .exits(1)
        .says("login refused")
        .says("--user ubuntu");
    lab.sh(&format!("{look} h1 --user ubuntu")).ok();
}

#[test]
#[ignore = "needs the lab"]
fn a_file_that_does_not_match_its_checksum_is_never_installed() {
    let lab = Lab::up("m1");
    lab.root("m1", "apt-get -qq -y purge iptables 2>&1");
    let runc = "github.com/opencontainers/runc/releases/download/v$K8S_CLUSTER_RUNC_VERSION";
    lab.sh(&format!(
        r#"mkdir -p bad/{runc}
        for arch in amd64 arm64; do
            echo tampered >bad/{runc}/runc.$arch
            echo "$(echo genuine | sha256sum | cut -c-64)  runc.$arch"
        done >bad/{runc}/runc.sha256sum
        ssh m1 sudo tee /usr/local/bin/containerd <<<$'#!/bin/sh\necho 2.1.9' >/dev/null
        ssh m1 sudo chmod +x /usr/local/bin/containerd
        python3 -m http.server --bind 127.0.0.1 --directory bad 8099 >/dev/null 2>&1 &
        timeout 30 bash -c 'until : >/dev/tcp/127.0.0.1/8099; do sleep 0.1; done' 2>/dev/null
        k8s-cluster setup-master m1 --mirror http://127.0.0.1:8099 --containerd-version 2.1.9"#
    ))
    .exits(1)
    .says("does not match its published SHA-256")
    .says("install iptables with apt-get");
    lab.root("m1", "command -v iptables; ! command -v runc");
    lab.sh("find ~/.cache -name 'runc.a??64'").prints("");
}

//! Release files: who fetches them, and that none is installed against its checksum.

use crate::support::{CLUSTER, Lab};

mod core {
    use super::*;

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
}

#[test]
#[ignore = "needs the lab"]
fn with_no_mirror_everything_comes_from_the_upstream_sites() {
    let lab = Lab::up_as_upstream("m1 w1", "");
    lab.sh("compgen -e | grep MIRROR").exits(1);
    lab.sh("k8s-cluster setup-master m1")
        .ok()
        .says("install ca-certificates");
    lab.sh("k8s-cluster setup-workers --master m1 w1 --download-on-hosts")
        .ok();

    let log = lab.control("mirror-log");
    let was_served = |client: &str, url: &str| {
        let request = format!("{client} GET https://{url}");
        log.lines()
            .any(|line| line.starts_with(&request) && line.contains(" 200 "))
    };
    assert!(was_served("10.77.0.1", "cdn.dl.k8s.io/release/stable-1."));
    for client in ["10.77.0.1", &lab.address("w1")] {
        assert!(was_served(client, "cdn.dl.k8s.io/release/v1."), "{log}");
        assert!(was_served(client, "release-assets."), "{log}");
    }
    assert!(
        was_served(&lab.address("m1"), "us-central1-docker."),
        "{log}"
    );

    // This machine's own registry client, through a redirect and through an anonymous login.
    lab.sh(
        "k8s-cluster bundle --output lab.bundle --image quay.io/e2e-test-images/busybox:1.36.1-1",
    )
    .ok();
    assert!(
        lab.control("mirror-log")
            .contains("https://quay.io/token 200")
    );
}

#[test]
#[ignore = "needs the lab"]
fn on_a_thin_link_the_master_downloads_and_passes_on() {
    let lab = Lab::load(&CLUSTER);
    lab.control("up w2 w3");
    lab.control("limit-ssh 100mbit");
    lab.root(
        "m1",
        "echo 'echo welcome' >~root/.bashrc; iptables -I INPUT -s w3 -p tcp --dport 30000:32767 -j DROP",
    );
    // While the relay listens, it is asked with a key that m1's own sshd accepts.
    let stranger = r#"until port=$(ssh m1 ss -Hltne 2>/dev/null | grep -oP ':\K\d+(?= .*uid:65530 )')
        do kill -0 $!; sleep 0.2; done
        for user in relay ubuntu; do
            ssh -p $port -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null $user@m1 true 2>&1 || true
        done | grep -c 'Permission denied (publickey)'"#;
    lab.sh(&format!(
        "rm -rf ~/.cache/k8s-cluster; k8s-cluster setup-workers --master m1 w2 w3 -v >&2 &
        {stranger}; wait $!"
    ))
    .ok()
    .prints("2")
    .says("w3: copying with scp")
    .never_says("w2: copying with scp");

    let log = lab.control("mirror-log");
    let downloads = |host: &str| {
        let client = format!("{} ", lab.address(host));
        let lines = log.lines().filter(|line| line.starts_with(&client));
        lines.filter(|line| line.contains("/kubelet 200")).count()
    };
    assert_eq!(["m1", "w2", "w3"].map(downloads), [1, 0, 0], "{log}");
    lab.eventually("ssh m1 '! pgrep -u 65530 && test ! -e /usr/local/k8s-cluster.tmp'");
}

mod faults {
    use super::*;

    #[test]
    #[ignore = "needs the lab"]
    fn hosts_download_and_check_their_own_files() {
        let lab = Lab::load(&CLUSTER);
        lab.control("up w2");
        let on_hosts = "rm -rf ~/.cache/k8s-cluster; k8s-cluster setup-workers --master m1 w2 --download-on-hosts --json";
        lab.sh(&format!("{on_hosts} --runc-version 0.0.1"))
            .exits(1)
            .blames("w2", &["cannot download", "v0.0.1", "404"]);
        let runc = "github.com/opencontainers/runc/releases/download/v0.0.2/runc";
        lab.sh(&format!(
        "mkdir -p bad/$(dirname {runc}); cd bad; for file in amd64 arm64; do echo bad >{runc}.$file; done; sha256sum </dev/null >{runc}.sha256sum
        python3 -c 'import http.server as s
class Mirror(s.SimpleHTTPRequestHandler):
    def send_error(self, *_): self.send_response(302); self.send_header(\"Location\", \"'$K8S_CLUSTER_MIRROR'\" + self.path); self.end_headers()
s.ThreadingHTTPServer((\"10.77.0.1\", 8099), Mirror).serve_forever()' 2>/dev/null &
        timeout 30 bash -c 'until : >/dev/tcp/10.77.0.1/8099; do sleep 0.1; done' 2>/dev/null
        {on_hosts} --runc-version 0.0.2 --mirror http://10.77.0.1:8099"
    ))
    .exits(1)
    .blames("w2", &["does not match its published SHA-256"]);
        lab.root("w2", "! command -v runc");
        lab.sh(on_hosts).ok();
        lab.sh("[[ ! -e ~/.cache/k8s-cluster ]]").ok();
        let address = lab.address("w2");
        assert!(
            lab.control("mirror-log")
                .lines()
                .any(|line| line.starts_with(&address) && line.contains("/kubelet 200"))
        );
    }
}

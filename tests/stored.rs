//! A sample of each stored format must open in every later release. Add samples; never change one.
//! The archives have real listings, with a few bytes in place of programs, images, keys and etcd's data.

use crate::support::{Offline, ROOT, Run};
use std::collections::BTreeMap;

/// The tool, with made-up fresh hosts that have these names and addresses.
fn with_fresh_hosts(hosts: &[(&str, &str)]) -> Offline {
    let tool = Offline::new();
    let fixtures = format!("{ROOT}/tests/fixtures");
    tool.shell.remove_path("bin/ssh").unwrap();
    std::os::unix::fs::symlink(format!("{fixtures}/made-up-ssh"), tool.path("bin/ssh")).unwrap();

    let recorded = tool
        .shell
        .read_file(format!("{fixtures}/fresh-host.json"))
        .unwrap();
    for (name, address) in hosts {
        let (network, _) = address.rsplit_once('.').unwrap();
        let moved = recorded
            .replace("10.77.0.12", address)
            .replace("10.77.0.", &format!("{network}."));
        let mut facts: BTreeMap<String, String> = serde_json::from_str(&moved).unwrap();
        facts.insert("hostname".into(), name.to_string());
        let mut results = String::new();
        for (key, value) in facts {
            results += &format!("MARK open {key}\n{value}\nMARK close\n");
        }
        tool.shell
            .write_file(format!("hosts/{name}"), results)
            .unwrap();
    }
    tool
}

/// Runs a command whose last argument is this sample.
fn open(tool: &Offline, command: &str, sample: &str) -> Run {
    // None of these commands downloads. Should one ever try, it must not reach a sample's address.
    let no_network = "ALL_PROXY=http://127.0.0.1:9";
    tool.run(&format!(
        "{no_network} {command} {ROOT}/tests/fixtures/stored/{sample}"
    ))
}

#[track_caller]
fn assert_file_has(tool: &Offline, file: &str, texts: &[&str]) {
    let content = tool.shell.read_file(file).unwrap();
    for text in texts {
        assert!(content.contains(text), "{file} lacks {text:?}");
    }
}

/// What each sample holds must show in what the tool plans for a fresh host, or sends to it.
mod every_sample_opens {
    use super::*;

    #[test]
    fn cluster_file() {
        let tool = with_fresh_hosts(&[("m1.test", "192.0.2.10")]);
        open(&tool, "setup-master --dry-run -f", "format-1.cluster.yaml")
            .ok()
            .says("would upload /etc/lab.yaml")
            .says(r#"server = "http://images.test:5000""#)
            .says("--max-pods=40")
            .says("192.0.2.250/32")
            .says("routes.sh 10.200.0.0/16");
        assert_file_has(
            &tool,
            "contacted",
            &["User=ops", "Port=2200", "ProxyJump=gate.test"],
        );
    }

    #[test]
    fn bundle() {
        let tool = with_fresh_hosts(&[("m", "192.0.2.10")]);
        let up = |flags: &str| {
            open(
                &tool,
                &format!("up --master m --dry-run {flags} --bundle"),
                "format-1.bundle",
            )
        };
        up("").exits(3).says(r#""etcd.local.imageTag":"3.5.16-0""#);
        up("--kubernetes-version 1.34.2")
            .exits(3)
            .says("is for Kubernetes 1.34.3");
        up("--runc-version 1.0.1").exits(3).says("lacks runc 1.0.1");

        // The defaults are other versions and Calico, which the bundle lacks, so these come from its listing.
        let config = "{kind: ClusterConfiguration, etcd: {local: {imageTag: 3.5.16-0}}}";
        tool.shell.write_file("kubeadm.yaml", config).unwrap();
        up("--kubeadm-config kubeadm.yaml")
            .ok()
            .says("would install containerd, runc, kubeadm")
            .says("would import images")
            .says("would set up the pod bridge");
    }

    #[test]
    fn backup_with_its_record() {
        let tool = with_fresh_hosts(&[("m", "10.77.0.10")]);
        open(&tool, "restore --master m --dry-run", "format-1.backup")
            .ok()
            .says("as it was at 2026-12-25T14:20:12Z")
            // The host has the address of the backup's master, and so takes its name.
            .says("--hostname-override=m1")
            // These two are in the record's settings.
            .says("http://10.77.0.1:5000")
            .says("imageGCHighThresholdPercent: 100");

        let elsewhere = with_fresh_hosts(&[("m", "10.77.0.20")]);
        open(
            &elsewhere,
            "restore --master m --dry-run",
            "format-1.backup",
        )
        .exits(3)
        .says("their master at 10.77.0.10");
    }

    #[test]
    fn encrypted_backup_with_a_volume_and_balancers() {
        let tool = with_fresh_hosts(&[("m", "192.0.2.11")]);
        let key = format!("{ROOT}/tests/fixtures/stored/format-2.key");
        open(
            &tool,
            &format!("restore --master m --dry-run --decrypt-with {key}"),
            "format-2.backup",
        )
        .ok()
        .says("will get the backup's data of shop/db")
        .says("would start its balancer");
    }

    #[test]
    fn join_string_with_masters() {
        let tool = with_fresh_hosts(&[("w", "192.0.2.11")]);
        open(
            &tool,
            "join w --download-on-hosts --token-file",
            "format-2.join",
        )
        .exits(1)
        .says("the API server at 127.0.0.1:7446 belongs to another cluster");
        assert_file_has(&tool, "sent", &["API_SERVERS=('192.0.2.1' '192.0.2.2')"]);
    }

    #[test]
    fn join_string() {
        let tool = with_fresh_hosts(&[("w", "192.0.2.11")]);
        open(&tool, "join w --dry-run --token-file", "format-1.join")
            .ok()
            .says("routes.sh 10.244.0.0/16");

        // No CA has the sample's hash, so a real run ends at the API server.
        open(
            &tool,
            "join w --download-on-hosts --token-file",
            "format-1.join",
        )
        .exits(1)
        .says("the API server at 192.0.2.1:6443 belongs to another cluster");
        assert_file_has(
            &tool,
            "sent",
            &[
                "/v1.34.3/bin/linux/amd64/kubelet",
                "registry.k8s.io/kube-proxy:v1.34.3",
            ],
        );
    }
}

#[test]
fn a_cluster_file_keeps_its_meaning() {
    let hosts = Offline::new()
        .run(&format!(
            "hosts --json -f {ROOT}/tests/fixtures/stored/format-1.cluster.yaml"
        ))
        .ok();
    let expected =
        std::fs::read(format!("{ROOT}/tests/fixtures/stored/format-1.hosts.json")).unwrap();
    for (host, expected) in serde_json::from_slice::<Vec<serde_json::Value>>(&expected)
        .unwrap()
        .iter()
        .enumerate()
    {
        for (key, value) in expected.as_object().unwrap() {
            assert_eq!(&hosts.json()[host][key], value, "{key} of host {host}");
        }
    }
}

//! A sample of each stored format must open in every later release. Add samples; never change one.
//! The archives have real listings, with a few bytes in place of programs, images, keys and etcd's data.

use crate::support::{Offline, ROOT};

/// Each is read whole before the first host is tried.
#[test]
fn every_sample_opens() {
    for (command, sample) in [
        ("up -f", "format-1.cluster.yaml"),
        ("up --master m --bundle", "format-1.bundle"),
        // It holds a cluster's record too.
        ("restore --master m --yes", "format-1.backup"),
        ("join w --token-file", "format-1.join"),
    ] {
        let tool = Offline::new();
        let run = tool.run(&format!("{command} {ROOT}/tests/fixtures/stored/{sample}"));
        assert!(tool.contacted_a_host(), "{sample}: {}", run.stderr);
    }
}

#[test]
fn a_cluster_file_keeps_its_meaning() {
    let hosts = Offline::new()
        .run(&format!("hosts --json -f {ROOT}/tests/fixtures/stored/format-1.cluster.yaml"))
        .ok();
    let expected = std::fs::read(format!("{ROOT}/tests/fixtures/stored/format-1.hosts.json")).unwrap();
    for (host, expected) in
        serde_json::from_slice::<Vec<serde_json::Value>>(&expected).unwrap().iter().enumerate()
    {
        for (key, value) in expected.as_object().unwrap() {
            assert_eq!(&hosts.json()[host][key], value, "{key} of host {host}");
        }
    }
}

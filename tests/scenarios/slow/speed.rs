//! What makes a run quick, counted and not timed: connections, overlap, and who downloads.

use crate::support::Lab;
use serde_json::Value;

/// When a host's step began and ended.
#[track_caller]
fn span(result: &Value, host: &str, step: &str) -> (f64, f64) {
    let spans = result["timings"].as_array().unwrap();
    let span = spans.iter().find(|span| span["host"] == host && span["step"] == step).unwrap();
    let start = span["start"].as_f64().unwrap();
    (start, start + span["seconds"].as_f64().unwrap())
}

#[test]
#[ignore = "needs the lab"]
fn work_overlaps_over_few_connections() {
    let lab = Lab::up("m1 w1 w2");
    let logins = |host: &str| lab.root(host, "journalctl -q -u ssh | grep -c 'Accepted publickey'");
    // The master's init cannot begin until the worker has pulled its images.
    lab.shell
        .write_file(
            "hooks.yaml",
            "masters: [m1]\nworkers: [w1]\nhooks:
  after-install: {run: touch /run/prepared, hosts: workers}
  before-join: {run: 'timeout 120 sh -c \"until [ -e /tmp/go ]; do sleep 0.1; done\"', hosts: masters}",
        )
        .unwrap();
    let run = lab.spawn("k8s-cluster up -f hooks.yaml --json --timings");
    lab.root("w1", "timeout 120 sh -c 'until [ -e /run/prepared ]; do sleep 0.1; done'");
    lab.root("m1", "touch /tmp/go");
    let result = run.join().unwrap().ok().json();
    assert!(span(&result, "m1", "copy programs").1 <= span(&result, "w1", "copy programs").0 + 0.01);
    assert_eq!((logins("m1"), logins("w1")), ("4".into(), "3".into()));
    assert!(!lab.root("w1", "ctr -n k8s.io images ls -q").contains("kube-apiserver"));

    lab.sh("k8s-cluster up --master m1 w1 --timings").ok().says("LONGEST").never_says("wait for");
    assert_eq!((logins("m1"), logins("w1")), ("5".into(), "4".into()));
    lab.sh("ssh m1 kubectl get pods -A -o yaml").ok().never_says("k8s-cluster/probe");

    let on_hosts =
        "rm -rf ~/.cache/k8s-cluster; k8s-cluster setup-workers --master m1 w2 --download-on-hosts --json";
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

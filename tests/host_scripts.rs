//! The hosts' scripts in a real bash, with every path of a host moved into a temporary folder.
#![cfg(target_os = "linux")]

mod disks;
mod etcd;
mod join;
mod sandbox;
mod services;
mod verify;
mod wipe;

use crate::scripted::DEADLINE;
use crate::support::HOST_SCRIPTS;
use regex::Regex;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};

const MARK: &str = "@@mark";

/// These scripts, without comments and with their paths below `root`.
fn scripts_below(root: &Path, names: &[&str]) -> String {
    let read = |name| HOST_SCRIPTS[&format!("{name}.sh")].as_str();
    let text: String = names.iter().map(read).collect();
    let code = text
        .lines()
        .filter(|line| !line.trim_start().starts_with('#'));
    let text = code.collect::<Vec<_>>().join("\n");
    let of_host =
        Regex::new(r"(?m)(^|[^\w}])(/etc|/var|/run|/opt|/sys|/usr/local/k8s-cluster)\b").unwrap();
    let marked = of_host.replace_all(&text, "${1}<root>$2");
    let absolute = Regex::new(r#"(?m)(?:^|[\s=(]|[\s=(<>]["']|[\s(][<>]+)(/[a-z]+)"#).unwrap();
    for found in absolute.captures_iter(&marked) {
        // /work is in a container, /etcd is part of an image's name, and the last three are parts of URLs.
        let is_harmless = [
            "/dev", "/proc", "/root", "/usr", "/work", "/etcd", "/api", "/version", "/healthz",
        ]
        .contains(&&found[1]);
        assert!(
            is_harmless,
            "{} would stay outside the temporary folder",
            &found[1]
        );
    }
    marked.replace("<root>", root.to_str().unwrap())
}

/// A host's root shell.
struct Session {
    bash: Child,
    lines: Receiver<String>,
}

impl Session {
    fn open(root: &Path, holder: &str) -> Session {
        std::fs::create_dir_all(root.join("run")).unwrap();
        let mut bash = Command::new("bash")
            .arg("-s")
            .env_clear()
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let output = BufReader::new(bash.stdout.take().unwrap());
        let (sender, lines) = channel();
        std::thread::spawn(move || {
            output
                .lines()
                .map_while(Result::ok)
                .try_for_each(|line| sender.send(line))
        });
        let mut session = Session { bash, lines };
        session.send(&format!(
            "{{\nMARK={MARK} LOGIN_USER=me HOLDER='{holder}'\n{}\n}}\n",
            scripts_below(root, &["session", "library"])
        ));
        session
    }

    fn send(&mut self, text: &str) {
        self.bash
            .stdin
            .as_mut()
            .unwrap()
            .write_all(text.as_bytes())
            .unwrap();
    }

    fn start(&mut self, seconds: u64, lock: &str, script: &str) {
        self.send(&format!(
            "{{\nstep() {{\n{script}\n}}\nrun_step {seconds} {lock} 'a step'\n}}\n"
        ));
    }

    /// The next line that is not blank, without a frame's mark.
    fn line(&self) -> String {
        loop {
            let line = self.lines.recv_timeout(DEADLINE).expect("another line");
            if !line.is_empty() {
                return line.trim_start_matches(MARK).trim_start().to_owned();
            }
        }
    }

    /// The lines up to and including the step's final frame.
    fn rest(&self) -> Vec<String> {
        let mut lines = vec![self.line()];
        while !lines.last().unwrap().starts_with("end ") {
            lines.push(self.line());
        }
        lines
    }

    fn run(&mut self, lock: &str, script: &str) -> Vec<String> {
        self.start(100, lock, script);
        self.rest()
    }

    /// Starts a step that holds the lock and has a child, and that would outlast any test.
    fn start_long_step(&mut self) {
        self.start(100, "hold", "sleep 100 &\necho started\nwait");
        assert_eq!(self.line(), "started");
    }

    /// Closes the connection, and waits until every process of the session has let go of its output.
    fn hang_up(&mut self) {
        drop(self.bash.stdin.take());
        loop {
            match self.lines.recv_timeout(DEADLINE) {
                Ok(_) => {}
                Err(std::sync::mpsc::RecvTimeoutError::Disconnected) => return,
                Err(_) => panic!("a process of the session lives on"),
            }
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        drop(self.bash.stdin.take());
        let _ = self.bash.kill();
        let _ = self.bash.wait();
    }
}

#[test]
fn node_state_follows_the_files_and_markers() {
    const ADMIN: (&str, &str) = ("etc/kubernetes/admin.conf", "x");
    const KUBELET: (&str, &str) = ("etc/kubernetes/kubelet.conf", "x");
    const CA: (&str, &str) = ("etc/kubernetes/pki/ca.crt", "this CA\n");
    const INITIALISING: (&str, &str) = ("var/lib/k8s-cluster/initialising", "this CA");
    const JOINING: (&str, &str) = ("var/lib/k8s-cluster/joining", "");
    const RESETTING: (&str, &str) = ("var/lib/k8s-cluster/resetting", "");
    let cases: [(&[(&str, &str)], &str); 18] = [
        (&[], "fresh"),
        // A CA that the user put there for kubeadm.
        (&[CA], "fresh"),
        (&[KUBELET, CA], "worker"),
        (&[ADMIN, KUBELET, CA], "master"),
        (
            &[("etc/kubernetes/manifests/kube-apiserver.yaml", "x")],
            "master",
        ),
        // An etcd of the host's own.
        (&[("var/lib/etcd/member/db", "x")], "fresh"),
        (
            &[
                ("var/lib/etcd/member/db", "x"),
                ("etc/kubernetes/pki/etcd/server.crt", "x"),
            ],
            "master",
        ),
        (&[KUBELET], "partial"),
        // A power cut can leave a file empty.
        (&[(KUBELET.0, ""), CA], "partial"),
        (&[("etc/kubernetes/bootstrap-kubelet.conf", "x")], "partial"),
        (&[JOINING], "partial"),
        (&[JOINING, KUBELET, CA], "partial"),
        (&[JOINING, ADMIN, CA], "master"),
        (&[INITIALISING], "partial"),
        (&[INITIALISING, ADMIN, CA], "partial"),
        // The user has made a cluster by hand since that init.
        (&[INITIALISING, ADMIN, (CA.0, "another CA\n")], "master"),
        (&[RESETTING], "partial"),
        (&[RESETTING, ADMIN, KUBELET, CA], "partial"),
    ];
    for (files, expected) in cases {
        let root = tempfile::tempdir().unwrap();
        for (path, text) in files {
            let path = root.path().join(path);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        let mut session = Session::open(root.path(), "a run");
        assert_eq!(
            session.run("none", "node_state"),
            [expected, "end 0"],
            "{files:?}"
        );
    }
}

#[test]
fn kubectl_is_told_to_ignore_roots_kuberc() {
    let host = sandbox::Sandbox::with(&[]);
    // A child process, which sees only what is exported.
    let kubectl = r#"kubectl() { sh -c 'echo "KUBERC=$KUBERC"'; }"#;
    let lines = host.run(kubectl, &[], "admin delete node w1");
    assert_eq!(lines, ["KUBERC=off", "end 0"]);
}

#[test]
fn the_lock_keeps_out_changes_and_probes_at_rest_until_its_step_ends() {
    let root = tempfile::tempdir().unwrap();
    let mut first = Session::open(root.path(), "the first run");
    let mut second = Session::open(root.path(), "the second run");
    first.start_long_step();
    for lock in ["hold", "await"] {
        assert_eq!(
            second.run(lock, "echo ran"),
            ["locked the first run (a step)", "end 75"]
        );
    }
    assert_eq!(second.run("none", "echo ran"), ["ran", "end 0"]);

    first.hang_up();
    for lock in ["hold", "await"] {
        assert_eq!(second.run(lock, "echo ran"), ["ran", "end 0"]);
    }
}

#[test]
fn a_probe_at_rest_does_not_keep_the_lock() {
    let root = tempfile::tempdir().unwrap();
    let mut first = Session::open(root.path(), "the first run");
    let mut second = Session::open(root.path(), "the second run");
    assert_eq!(first.run("hold", "true"), ["end 0"]);
    first.start(100, "await", "echo started\nsleep 100");
    assert_eq!(first.line(), "started");
    assert_eq!(second.run("hold", "echo ran"), ["ran", "end 0"]);
    first.hang_up();
}

#[test]
fn the_watchdog_ends_a_step_at_its_deadline() {
    let root = tempfile::tempdir().unwrap();
    let mut session = Session::open(root.path(), "a run");
    session.start(1, "hold", "sleep 100 &\nwait");
    assert_eq!(session.rest(), ["timeout", "end 143"]);
    session.hang_up();
}

#[test]
fn any_line_ends_a_step_and_the_session_goes_on() {
    let root = tempfile::tempdir().unwrap();
    let mut session = Session::open(root.path(), "a run");
    session.start_long_step();
    session.send("\n");
    assert_eq!(session.rest(), ["end 143"]);
    assert_eq!(session.run("none", "echo ran"), ["ran", "end 0"]);
    session.hang_up();
}

#[test]
fn a_step_stops_at_its_first_error_and_leaves_no_process_or_variable() {
    let root = tempfile::tempdir().unwrap();
    let mut session = Session::open(root.path(), "a run");
    assert_eq!(
        session.run("hold", "LEFT=over\nsleep 100 &\nfalse\necho ran"),
        ["end 1"]
    );
    assert_eq!(
        session.run("none", r#"fail "${LEFT:-it broke}" 'fix it'"#),
        ["fail it broke", "hint fix it", "end 1"]
    );
    session.hang_up();
}

#[test]
fn a_session_that_is_cut_off_deletes_its_tokens() {
    let root = tempfile::tempdir().unwrap();
    let calls = root.path().join("calls");
    let mut session = Session::open(root.path(), "a run");
    session.send(&format!(
        "admin() {{ echo \"$*\" >>{}; }}\n",
        calls.display()
    ));
    assert_eq!(session.run("none", r#"echo abc123 >>"$TOKENS""#), ["end 0"]);
    session.start_long_step();
    session.hang_up();
    let calls = std::fs::read_to_string(calls).unwrap();
    assert!(
        calls.contains("delete secret") && calls.contains("bootstrap-token-abc123"),
        "{calls}"
    );
}

#[test]
fn a_program_that_is_cut_off_is_named_with_its_time_limit() {
    let root = tempfile::tempdir().unwrap();
    let mut session = Session::open(root.path(), "a run");
    assert_eq!(
        session.run("none", "within 0.1 sleep 100"),
        ["sleep: no answer within 0.1 s", "end 124"]
    );
    assert_eq!(session.run("none", "within 100 false"), ["end 1"]);
    assert_eq!(session.run("none", "within 100 true"), ["end 0"]);
}

#[test]
fn a_change_to_the_cluster_gets_longer_than_a_question() {
    let root = tempfile::tempdir().unwrap();
    let mut session = Session::open(root.path(), "a run");
    let script = "within() { echo \"$1\"; }\nadmin_change delete pod web\nadmin get pods";
    assert_eq!(session.run("none", script), ["120", "20", "end 0"]);
}

#[test]
fn a_folder_that_is_yet_to_be_made_is_measured_where_its_link_leads() {
    let root = tempfile::tempdir().unwrap();
    let disk = root.path().canonicalize().unwrap().join("big disk");
    std::fs::create_dir(&disk).unwrap();
    std::os::unix::fs::symlink(disk.join("images"), root.path().join("link")).unwrap();
    let mut session = Session::open(root.path(), "a run");
    let script = format!("file_system key {}/link/below", root.path().display());
    let lines = session.run("none", &script);
    let expected = format!(r"^(\d+ ){{6}}{}$", regex::escape(disk.to_str().unwrap()));
    assert!(
        Regex::new(&expected).unwrap().is_match(&lines[1]),
        "{lines:?}"
    );
}

#[test]
fn a_pull_is_tried_again_and_only_an_optional_image_may_be_missing() {
    // Its first pull of an image meets a name server that does not answer.
    let ctr = r#"ctr() {
        [[ $* == *--hosts-dir* ]] || return 0
        [[ ${!#} != */absent ]] || { echo 'not found' >&2; return 1; }
        [[ -e $STATE.tried ]] || { touch "$STATE.tried"; echo 'no such host' >&2; return 1; }
    }"#;
    let pull = &HOST_SCRIPTS["pull.sh"];
    let root = tempfile::tempdir().unwrap();
    std::fs::create_dir_all(root.path().join("var/lib")).unwrap();
    let mut session = Session::open(root.path(), "a run");
    let mut run = |inputs: &str| {
        let unset = "STAGED= CLUSTER_CONFIG= PROXY= LOGIN_HOSTS=()";
        session.run("none", &format!("{ctr}\n{unset} {inputs}\n{pull}"))
    };
    assert_eq!(run("OPTIONAL=yes IMAGES=(a.test/there)"), ["end 0"]);
    assert_eq!(
        run("OPTIONAL=yes IMAGES=(a.test/absent)")[1..],
        [
            "warn cannot pull a.test/absent in advance, so the kubelet will try: not found",
            "end 0"
        ]
    );
    assert_eq!(
        run("OPTIONAL= IMAGES=(a.test/absent)")[1..],
        ["fail cannot pull the image a.test/absent", "end 1"]
    );
}

//! A host for scripts to change: a temporary folder that `enter-sandbox` makes the root of a shell.
//!
//! Paths are the same as on a real host, and mounts are real. Services, the firewall and containers are stand-ins.

use super::session::{Session, script};
use crate::scripted::{Input, Step};
use std::cell::RefCell;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use tempfile::TempDir;

/// The programs of this machine that are on the sandbox's PATH.
const REAL_PROGRAMS: &str = "awk base64 basename bash cat chmod cksum cmp cp cut date du false find flock grep gzip head install ln ls \
    mkdir mktemp mount mountpoint mv od realpath rm rmdir sed setsid sh sha256sum sleep sort split stat tail tar timeout touch tr true umount unshare";

pub struct Sandbox {
    /// It lasts as long as the host, and so does what its steps mount.
    session: RefCell<Session>,
    root: TempDir,
}

impl Sandbox {
    /// A host with these empty files. A name that ends in a slash is a folder.
    pub fn with(paths: &[&str]) -> Sandbox {
        let root = tempfile::tempdir().unwrap();
        lay_out(root.path());
        let sandbox = Sandbox {
            session: RefCell::new(Session::open(root.path(), "a run")),
            root,
        };
        sandbox.program("note", r#"echo "$*" >>/calls"#);
        // The real one would wait for this machine's disk.
        sandbox.program("sync", "");
        for path in paths {
            if path.ends_with('/') {
                std::fs::create_dir_all(sandbox.path(path)).unwrap();
            } else {
                sandbox.write(path, "");
            }
        }
        sandbox
    }

    /// Where the test finds a path of the host.
    #[track_caller]
    pub fn path(&self, path: &str) -> PathBuf {
        let outside = self.root.path().join(path.trim_start_matches('/'));
        // Out here, the host's links would lead to this machine's own files.
        let mut parts = outside
            .ancestors()
            .take_while(|part| *part != self.root.path());
        assert!(
            !path.contains("..") && !parts.any(Path::is_symlink),
            "{path} may lead out of the sandbox; use `sh`"
        );
        outside
    }

    pub fn has(&self, path: &str) -> bool {
        self.path(path).exists()
    }

    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        match std::fs::read_to_string(self.path(path)) {
            Ok(text) => text,
            Err(error) => panic!("cannot read {path}: {error}"),
        }
    }

    pub fn write(&self, path: &str, text: &str) {
        std::fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        std::fs::write(self.path(path), text).unwrap();
    }

    /// Puts a stand-in, written in bash, ahead of any real program of that name.
    pub fn program(&self, name: &str, code: &str) {
        // The host's shell writes it. A file that this process held open while another test forked could not be run.
        let path = format!("/usr/local/bin/{name}");
        let text = quote(&format!("#!/bin/bash\n{code}"));
        self.sh(&format!("printf '%s\\n' {text} >{path}"));
        std::fs::set_permissions(self.path(&path), PermissionsExt::from_mode(0o755)).unwrap();
    }

    /// What the stand-ins passed to `note`, a line for each call.
    pub fn calls(&self) -> Vec<String> {
        self.read("/calls").lines().map(String::from).collect()
    }

    /// Runs shell that must succeed, to prepare the host or to look at it, and returns its output.
    #[track_caller]
    pub fn sh(&self, code: &str) -> String {
        let mut lines = self.session.borrow_mut().run("none", code);
        assert_eq!(lines.pop().unwrap(), "end 0", "{code}\n{lines:#?}");
        lines.join("\n")
    }

    /// Runs a whole step, with the scripts and inputs that the binary sent.
    pub fn send(&self, step: &Step) -> Outcome {
        let text = inputs(step) + &step.script;
        Outcome(self.session.borrow_mut().run(&step.lock, &text))
    }

    /// Runs `before`, the named scripts and `after` as one step. `before` sets the inputs, and may define stand-ins
    /// as functions.
    pub fn run(&self, before: &str, scripts: &[&str], after: &str) -> Vec<String> {
        let scripts: String = scripts.iter().map(|name| script(name)).collect();
        // The real `within` cannot call a function.
        let text = format!("within() {{ \"${{@:2}}\"; }}\n{before}\n{scripts}\n{after}");
        self.session.borrow_mut().run("none", &text)
    }

    /// Another run's shell on this host. It shares the files, and not the mounts.
    pub fn log_in(&self, holder: &str) -> Session {
        Session::open(self.root.path(), holder)
    }
}

/// The lines of a step, up to its final frame.
pub struct Outcome(Vec<String>);

impl Outcome {
    #[track_caller]
    pub fn exits(self, status: i32) -> Outcome {
        let expected = format!("end {status}");
        assert_eq!(self.0.last(), Some(&expected), "{:#?}", self.0);
        self
    }

    #[track_caller]
    pub fn ok(self) -> Outcome {
        self.exits(0)
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Outcome {
        let is_said = self.0.iter().any(|line| line.contains(text));
        assert!(is_said, "expected {text:?} in {:#?}", self.0);
        self
    }
}

/// A step's inputs, as assignments in shell.
pub fn inputs(step: &Step) -> String {
    let assign = |(name, input): (&String, &Input)| match input {
        Input::Text(text) => format!("{name}={}\n", quote(text)),
        Input::List(items) => {
            let items = Vec::from_iter(items.iter().map(|item| quote(item)));
            format!("{name}=({})\n", items.join(" "))
        }
    };
    step.inputs.iter().map(assign).collect()
}

fn quote(text: &str) -> String {
    shlex::try_quote(text).unwrap().into_owned()
}

/// Makes the least that a shell needs. `enter-sandbox` mounts this machine's /usr at /machine/usr.
fn lay_out(root: &Path) {
    for folder in
        "dev etc machine/root machine/usr proc root run tmp usr/bin usr/local/bin".split(' ')
    {
        std::fs::create_dir_all(root.join(folder)).unwrap();
    }
    for file in ["calls", "dev/null", "dev/urandom", "dev/zero"] {
        std::fs::write(root.join(file), "").unwrap();
    }
    for (link, target) in [
        ("bin", "usr/bin"),
        ("lib", "usr/lib"),
        ("lib64", "usr/lib64"),
        ("usr/lib", "/machine/usr/lib"),
        ("usr/lib64", "/machine/usr/lib64"),
        ("dev/fd", "/proc/self/fd"),
        ("dev/stdin", "/proc/self/fd/0"),
    ] {
        symlink(target, root.join(link)).unwrap();
    }
    for name in REAL_PROGRAMS.split(' ') {
        let real = Path::new("/usr/bin").join(name).canonicalize().expect(name);
        let target = format!("/machine{}", real.display());
        symlink(target, root.join("usr/bin").join(name)).unwrap();
    }
}

#[test]
fn a_script_sees_no_file_process_or_network_of_this_machine() {
    let outside = tempfile::NamedTempFile::new().unwrap();
    let host = Sandbox::with(&[]);
    host.sh(&format!(
        "[[ ! -e {} ]]",
        quote(outside.path().to_str().unwrap())
    ));
    assert_eq!(host.sh("find /etc /root /machine/root -mindepth 1"), "");
    for kind in ["cgroup", "ipc", "mnt", "net", "pid", "user", "uts"] {
        let link = format!("/proc/self/ns/{kind}");
        let ours = std::fs::read_link(&link).unwrap();
        let its = host.sh(&format!("find {link} -printf %l"));
        assert_ne!(Path::new(&its), ours);
    }
}

#[test]
fn only_the_sandboxs_own_folder_is_mounted_for_writing() {
    let host = Sandbox::with(&[]);
    assert_eq!(
        host.sh("awk '$6 !~ /^ro/ { print $5 }' /proc/self/mountinfo"),
        "/"
    );
}

#[test]
#[should_panic = "may lead out of the sandbox"]
fn a_test_does_not_follow_the_hosts_links() {
    let outside = tempfile::tempdir().unwrap();
    let host = Sandbox::with(&[]);
    host.sh(&format!(
        "ln -s {} /link",
        quote(outside.path().to_str().unwrap())
    ));
    host.write("/link/file", "");
}

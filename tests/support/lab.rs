//! A lab for one test. The machine holds one lab, so tests take turns.

use super::{BINARY, ROOT, Run};
use std::fs::File;
use std::os::unix::fs::PermissionsExt;
use std::sync::LazyLock;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};
use xshell::{Shell, TempDir};

/// The program under test: LAB_BINARY, or else cargo's own build. It is read once, so that a rebuild during a long
/// run does not change it.
static PROGRAM: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let path = std::env::var("LAB_BINARY").unwrap_or(BINARY.into());
    std::fs::read(&path).unwrap_or_else(|error| panic!("cannot read {path}: {error}"))
});

pub struct Lab {
    pub shell: Shell,
    started: Instant,
    _folder: TempDir,
    _turn: File,
}

impl Lab {
    pub const IMAGE: &str = "registry.k8s.io/e2e-test-images/busybox:1.36.1-1";

    /// A lab of fresh hosts.
    #[track_caller]
    pub fn up(hosts: &str) -> Lab {
        let lab = Lab::empty();
        lab.control(&format!("up {hosts}"));
        lab
    }

    /// Fresh hosts in a lab that answers to the upstream sites' names, and sets no mirror.
    /// It also serves the real parts in `folder`, unless that is empty.
    #[track_caller]
    pub fn up_as_upstream(hosts: &str, folder: &str) -> Lab {
        let lab = Lab::empty();
        lab.shell.set_var("LAB_UPSTREAM_NAMES", "1");
        lab.shell.set_var("LAB_UPSTREAM", folder);
        lab.control(&format!("up {hosts}"));
        lab
    }

    /// Fresh hosts in a lab that has the real parts of LAB_UPSTREAM, under the upstream sites' names.
    #[track_caller]
    pub fn up_with_real_parts(hosts: &str) -> Lab {
        let folder = std::env::var("LAB_UPSTREAM").unwrap_or_default();
        assert!(!folder.is_empty(), "set LAB_UPSTREAM; see docs/lab.md");
        Lab::up_as_upstream(hosts, &folder)
    }

    /// Whether the hosts have cgroup v1, which from Kubernetes 1.35 a cluster must be told to accept.
    pub fn has_cgroup_v1() -> bool {
        !std::path::Path::new("/sys/fs/cgroup/cgroup.controllers").exists()
    }

    /// What the command that creates a cluster of the newest Kubernetes needs on this machine.
    pub fn first_flags() -> &'static str {
        if Lab::has_cgroup_v1() {
            return "--skip-check cgroups";
        }
        ""
    }

    /// Waits for this test's turn, and removes any lab that is up.
    pub(super) fn empty() -> Lab {
        let turn = File::create(std::env::temp_dir().join("k8s-cluster-lab-tests.lock")).unwrap();
        turn.lock().unwrap();
        let shell = Shell::new().unwrap();
        shell.set_var("LAB_UPSTREAM_NAMES", "");
        shell.set_var("LAB_UPSTREAM", "");
        let folder = shell.create_temp_dir().unwrap();
        shell.change_dir(folder.path());
        let program = folder.path().join("bin/k8s-cluster");
        shell.write_file(&program, &*PROGRAM).unwrap();
        std::fs::set_permissions(program, PermissionsExt::from_mode(0o755)).unwrap();
        let lab = Lab {
            shell,
            started: Instant::now(),
            _folder: folder,
            _turn: turn,
        };
        lab.control("down");
        lab
    }

    /// The names of the lab's hosts, in order.
    pub fn hosts(&self) -> Vec<String> {
        let folders = self
            .shell
            .read_dir("/var/lib/k8s-cluster-lab/hosts")
            .unwrap();
        folders
            .iter()
            .map(|folder| folder.file_name().unwrap().display().to_string())
            .collect()
    }

    pub fn is_off(&self, host: &str) -> bool {
        call(&self.shell, host, &["root", host, "true"])
            .stderr
            .contains("is off")
    }

    /// Adds an older Kubernetes to the mirror and the registry.
    pub fn serve_also(&self, version: &str, host: &str) {
        let _versions = self
            .shell
            .push_env("LAB_KUBERNETES_VERSIONS", format!("{version} 1.34.3"));
        self.control(&format!("up {host}"));
    }

    /// Runs the tool, and kills it `seconds` after its progress has shown this text.
    #[track_caller]
    pub fn kill_at(&self, arguments: &str, text: &str, seconds: u32) {
        let text = shlex::try_quote(text).unwrap();
        self.sh(&format!(
            "k8s-cluster {arguments} 2>progress &
            until grep -qsF -e {text} progress; do kill -0 $! || {{ cat progress; exit 1; }}; sleep 0.05; done
            sleep {seconds}; kill -9 $!; rm progress"
        ))
        .ok();
    }

    /// `scripts/lab` itself.
    #[track_caller]
    pub fn control(&self, words: &str) -> String {
        self.call(words, &words.split(' ').collect::<Vec<_>>())
            .ok()
            .stdout
    }

    /// A bash script on the operator's side, with `k8s-cluster` on its PATH.
    pub fn sh(&self, script: &str) -> Run {
        self.spawn(script).join().unwrap()
    }

    /// The same, while the test goes on.
    pub fn spawn(&self, script: &str) -> JoinHandle<Run> {
        let (shell, script) = (self.shell.clone(), script.to_owned());
        self.announce(&script);
        std::thread::spawn(move || {
            let with_path = format!("PATH=$PWD/bin:$PATH\n{script}");
            call(
                &shell,
                &script,
                &["exec", "bash", "-eo", "pipefail", "-c", &with_path],
            )
        })
    }

    /// Runs a script while standing in for the hosts' firmware: a lab host that reboots only stops.
    pub fn while_hosts_restart(&self, script: &str) -> Run {
        let run = self.spawn(script);
        let hosts = self.hosts();
        while !run.is_finished() {
            for host in hosts.iter().filter(|host| self.is_off(host)) {
                self.control(&format!("start {host}"));
            }
            std::thread::sleep(Duration::from_millis(500));
        }
        run.join().unwrap()
    }

    /// Starts a server on the operator's side that lasts until the lab goes down, and waits for its ports.
    #[track_caller]
    pub fn serve(&self, command: &str, ports: &[u16]) {
        self.spawn(&format!("{command} &>server-{}.log", ports[0]));
        for port in ports {
            self.eventually(&format!(
                ": >/dev/tcp/10.77.0.1/{port} || ! cat server-{}.log",
                ports[0]
            ));
        }
    }

    /// Gives the hosts a name server that answers. Without it, the gateway's port 53 is closed.
    #[track_caller]
    pub fn serve_names(&self) {
        self.spawn(&format!("python3 {}", Lab::fixture("name_server.py")));
        self.eventually("test -e name-server-listens");
    }

    /// Makes a host cut its packets to size itself. The lab's links otherwise pass many as one, whatever their MTU.
    #[track_caller]
    pub fn send_single_packets(&self, host: &str) {
        self.root(host, "ip link set eth0 gso_max_segs 1");
    }

    pub fn write(&self, path: &str, text: &str) {
        self.shell.write_file(path, text).unwrap();
    }

    /// The Makefile leaves such scenarios ignored without the manifests. One that is run all the same must not pass.
    #[track_caller]
    pub fn require_upstream_manifests() {
        assert!(
            std::env::var_os("LAB_UPSTREAM_MANIFESTS").is_some_and(|folder| !folder.is_empty()),
            "set LAB_UPSTREAM_MANIFESTS to a folder with the manifests of Calico, Flannel and Rook"
        );
    }

    #[track_caller]
    pub fn install(&self, host: &str, packages: &str) {
        self.root(
            host,
            &format!("apt-get -qq update; DEBIAN_FRONTEND=noninteractive apt-get -qq -y install {packages} >/dev/null"),
        );
    }

    /// Turns ufw on, with only ssh allowed. Its logging and sysctls would reach beyond the host.
    #[track_caller]
    pub fn enable_ufw(&self, host: &str) {
        self.install(host, "ufw");
        self.root(
            host,
            "sed -i s/IPV6=yes/IPV6=no/ /etc/default/ufw; : >/etc/ufw/sysctl.conf
            ufw logging off; ufw allow 22/tcp; ufw --force enable",
        );
    }

    /// Starts a unit in a host that runs this script until the host goes down.
    #[track_caller]
    pub fn daemon(&self, host: &str, unit: &str, script: &str) {
        self.root(
            host,
            &format!(
                "systemd-run -q --unit {unit} bash -c {}",
                shlex::try_quote(script).unwrap()
            ),
        );
    }

    /// A bash script as root in a host, which must succeed. Returns its stdout.
    #[track_caller]
    pub fn root(&self, host: &str, script: &str) -> String {
        self.call(
            &format!("[{host}] {script}"),
            &["root", host, "bash", "-eo", "pipefail", "-c", script],
        )
        .ok()
        .stdout
    }

    #[track_caller]
    pub fn address(&self, host: &str) -> String {
        self.control(&format!("address {host}"))
    }

    pub fn fixture(name: &str) -> String {
        format!("{ROOT}/tests/fixtures/{name}")
    }

    /// Repeats a script on the operator's side until it succeeds.
    #[track_caller]
    pub fn eventually(&self, script: &str) -> Run {
        let deadline = Instant::now() + Duration::from_secs(180);
        loop {
            let run = self.sh(script);
            if run.code == 0 || Instant::now() > deadline {
                return run.ok();
            }
            std::thread::sleep(Duration::from_millis(500));
        }
    }

    fn call(&self, description: &str, arguments: &[&str]) -> Run {
        self.announce(description);
        call(&self.shell, description, arguments)
    }

    fn announce(&self, description: &str) {
        println!(
            "{:6.1}s {}",
            self.started.elapsed().as_secs_f32(),
            description.trim().lines().next().unwrap_or_default()
        );
    }
}

fn call(shell: &Shell, description: &str, arguments: &[&str]) -> Run {
    let command = shell
        .cmd("timeout")
        .args(["-k", "10", "900"])
        .arg(format!("{ROOT}/scripts/lab"));
    Run::of(description, command.args(arguments))
}

impl Drop for Lab {
    fn drop(&mut self) {
        if !(std::thread::panicking() && std::env::var_os("LAB_KEEP_ON_FAILURE").is_some()) {
            self.call("down", &["down"]);
        }
    }
}

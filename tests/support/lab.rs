//! A lab of fresh hosts for one test. The machine holds one lab, so tests take turns.

use super::{BINARY, ROOT, Run};
use std::fs::File;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};
use xshell::{Shell, TempDir};

pub struct Lab {
    pub shell: Shell,
    started: Instant,
    _folder: TempDir,
    _turn: File,
}

impl Lab {
    pub const IMAGE: &str = "registry.k8s.io/e2e-test-images/busybox:1.36.1-1";

    pub fn up(hosts: &str) -> Lab {
        let turn = File::create(std::env::temp_dir().join("k8s-cluster-lab-tests.lock")).unwrap();
        turn.lock().unwrap();
        let shell = Shell::new().unwrap();
        let folder = shell.create_temp_dir().unwrap();
        shell.change_dir(folder.path());
        // A copy, so that a rebuild during a long run does not change the program under test.
        shell.create_dir("bin").unwrap();
        shell.copy_file(BINARY, "bin/k8s-cluster").unwrap();
        let lab = Lab { shell, started: Instant::now(), _folder: folder, _turn: turn };
        lab.control("down");
        lab.control(&format!("up {hosts}"));
        lab
    }

    /// Adds an older Kubernetes to the mirror and the registry.
    pub fn serve_also(&self, version: &str, host: &str) {
        let _versions = self.shell.push_env("LAB_KUBERNETES_VERSIONS", format!("{version} 1.34.3"));
        self.control(&format!("up {host}"));
    }

    /// Runs the tool, and kills it `seconds` after its progress has shown this text.
    #[track_caller]
    pub fn kill_at(&self, arguments: &str, text: &str, seconds: u32) {
        self.sh(&format!(
            "k8s-cluster {arguments} 2>progress &
            until grep -qsF '{text}' progress; do kill -0 $! || {{ cat progress; exit 1; }}; sleep 0.05; done
            sleep {seconds}; kill -9 $!; rm progress"
        ))
        .ok();
    }

    /// The expiry of the certificate that a port on this host really serves.
    #[track_caller]
    pub fn served_expiry(&self, host: &str, port: u16) -> String {
        let fetch = format!("openssl s_client -connect {host}:{port} </dev/null 2>/dev/null || true");
        self.sh(&format!(
            "date -u +%FT%T -d \"$( ({fetch}) | openssl x509 -noout -enddate | cut -d = -f 2)\""
        ))
        .ok()
        .stdout
    }

    /// `scripts/lab` itself.
    #[track_caller]
    pub fn control(&self, words: &str) -> String {
        self.call(words, &words.split(' ').collect::<Vec<_>>()).ok().stdout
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
            call(&shell, &script, &["exec", "bash", "-eo", "pipefail", "-c", &with_path])
        })
    }

    /// Starts a server on the operator's side that lasts until the lab goes down, and waits for its ports.
    #[track_caller]
    pub fn serve(&self, command: &str, ports: &[u16]) {
        self.spawn(&format!("{command} &>server-{}.log", ports[0]));
        for port in ports {
            self.eventually(&format!(": >/dev/tcp/10.77.0.1/{port} || ! cat server-{}.log", ports[0]));
        }
    }

    pub fn write(&self, path: &str, text: &str) {
        self.shell.write_file(path, text).unwrap();
    }

    /// Whether the makers' own manifests are at hand. If not, it says what is not run.
    pub fn has_upstream_manifests(what: &str) -> bool {
        let is_set = std::env::var_os("LAB_UPSTREAM_MANIFESTS").is_some();
        if !is_set {
            super::not_run(&format!(
                "{what}, since LAB_UPSTREAM_MANIFESTS names no folder of their manifests"
            ));
        }
        is_set
    }

    /// Starts a unit in a host that runs this script until the host goes down.
    #[track_caller]
    pub fn daemon(&self, host: &str, unit: &str, script: &str) {
        self.root(
            host,
            &format!("systemd-run -q --unit {unit} bash -c {}", shlex::try_quote(script).unwrap()),
        );
    }

    /// A bash script as root in a host, which must succeed. Returns its stdout.
    #[track_caller]
    pub fn root(&self, host: &str, script: &str) -> String {
        self.call(&format!("[{host}] {script}"), &["root", host, "bash", "-eo", "pipefail", "-c", script])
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

    /// Makes the operator's `kubectl` use this master's cluster.
    #[track_caller]
    pub fn use_cluster(&self, master: &str) {
        self.sh(&format!("k8s-cluster kubeconfig --master {master} --output ~/.kube/config")).ok();
    }

    /// Each Node's name and Ready status, as in `m1=True w1=False`.
    #[track_caller]
    pub fn nodes(&self) -> String {
        let columns =
            r#"{range .items[*]}{.metadata.name}={.status.conditions[?(@.type=="Ready")].status} {end}"#;
        self.sh(&format!("kubectl get nodes -o jsonpath='{columns}'")).ok().stdout
    }

    #[track_caller]
    pub fn assert_no_tokens(&self) {
        self.sh(
            "kubectl -n kube-system get secrets --field-selector type=bootstrap.kubernetes.io/token -o name",
        )
        .ok()
        .prints("");
    }

    /// Changes whenever containerd, the kubelet or any container on these hosts restarts.
    #[track_caller]
    pub fn processes(&self, hosts: &str) -> String {
        let script = "systemctl show containerd kubelet -p InvocationID; ctr -n k8s.io tasks ls | sort";
        hosts.split(' ').map(|host| self.root(host, script)).collect()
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
    let command = shell.cmd("timeout").args(["-k", "10", "900"]).arg(format!("{ROOT}/scripts/lab"));
    Run::of(description, command.args(arguments))
}

impl Drop for Lab {
    fn drop(&mut self) {
        if !(std::thread::panicking() && std::env::var_os("LAB_KEEP_ON_FAILURE").is_some()) {
            self.call("down", &["down"]);
        }
    }
}

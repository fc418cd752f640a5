//! What a test holds: the made-up hosts, a scratch home, and the way to run the binary against them.

use super::cluster::Cluster;
use super::host::{Host, UUID_FILE};
use super::log::Log;
use super::model::Model;
use super::session::{Reply, Rule};
use super::transport::Transport;
use super::{DEADLINE, binary, guard, mirror};
use crate::support::{ROOT, Run};
use rustix::process::{Pid, Signal, kill_process};
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};
use std::thread::JoinHandle;
use std::time::Duration;
use tempfile::TempDir;

pub struct World {
    transport: Transport,
    home: TempDir,
    /// How long a command may run.
    limit: Duration,
}

/// A command that has been started.
pub struct Running<'a> {
    world: &'a World,
    thread: JoinHandle<Run>,
}

impl World {
    /// Fresh hosts: m1 to m3, and w1 to w40.
    pub fn fresh() -> World {
        World::of(Model::default())
    }

    /// The same with this many workers, for a benchmark. Its commands may take an hour.
    pub fn with_workers(count: usize) -> World {
        World {
            limit: Duration::from_secs(3600),
            ..World::of(Model::with_workers(count))
        }
    }

    /// The hosts as this command leaves them. It runs once, however many tests start from it.
    fn after(line: &'static str) -> World {
        static MODELS: Mutex<BTreeMap<&str, Arc<OnceLock<Model>>>> = Mutex::new(BTreeMap::new());
        let slot = MODELS.lock().unwrap().entry(line).or_default().clone();
        let build = || {
            let world = World::fresh();
            world.run(line).ok();
            // The record dates each machine to the second, so a later join changes it only in a later second.
            std::thread::sleep(Duration::from_secs(1));
            world.transport.shared.lock().model.clone()
        };
        World::of(slot.get_or_init(build).clone())
    }

    /// The master m1, and the workers w1 and w2.
    pub fn built() -> World {
        World::after("up --master m1 w1 w2")
    }

    /// The same on the `bridge` network.
    pub fn built_with_bridge() -> World {
        World::after("up --master m1 w1 w2 --cni bridge")
    }

    /// The same as `built`, at a version that can be upgraded.
    pub fn built_a_minor_behind() -> World {
        World::after("up --master m1 w1 w2 --kubernetes-version 1.35.4")
    }

    /// Changes every host and the cluster at once, as another operator's run would.
    pub fn become_like(&self, other: &World) {
        self.transport.shared.lock().model = other.transport.shared.lock().model.clone();
    }

    /// Changes only what the API server holds.
    pub fn take_cluster_of(&self, other: &World) {
        self.transport.shared.lock().model.cluster = other.cluster();
    }

    /// The masters m1, m2 and m3, and the worker w1.
    pub fn built_with_three_masters() -> World {
        World::after("up --master m1,m2,m3 --endpoint api.test:6443 --kubernetes-version 1.35.4 w1")
    }

    /// The same hosts and cluster in a world of their own, with these files of the scratch home.
    pub fn copy(&self, files: &[&str]) -> World {
        let copy = World::of(self.transport.shared.lock().model.clone());
        for name in files {
            std::fs::copy(self.path(name), copy.path(name)).unwrap();
        }
        copy
    }

    fn of(model: Model) -> World {
        World {
            transport: Transport::start(model),
            home: tempfile::tempdir().unwrap(),
            limit: DEADLINE,
        }
    }

    /// A path in the scratch home, which is also the binary's working folder.
    pub fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        std::fs::write(self.path(name), text).unwrap();
    }

    /// Looks at a host, or changes it.
    pub fn host<T>(&self, name: &str, work: impl FnOnce(&mut Host) -> T) -> T {
        work(self.transport.shared.lock().model.host(name))
    }

    /// Boots the host `copy` from a copy of another's disk. It keeps its own hostname, address and hardware.
    pub fn copy_disk(&self, original: &str, copy: &str) {
        let original = self.host(original, |host| host.clone());
        self.host(copy, |host| {
            let uuid = host.files[UUID_FILE].clone();
            *host = Host {
                name: host.name.clone(),
                address: host.address.clone(),
                first_address: host.first_address.clone(),
                ..original
            };
            host.write(UUID_FILE, &uuid);
        });
    }

    /// The cluster as it is now.
    pub fn cluster(&self) -> Cluster {
        self.transport.shared.lock().model.cluster.clone()
    }

    /// Puts an object into the cluster, as its user would.
    pub fn apply(&self, manifest: &str) {
        self.transport.shared.lock().model.cluster.apply(manifest);
    }

    /// Deletes an object, as the cluster's user would.
    pub fn delete(&self, kind: &str, name: &str) {
        let objects = &mut self.transport.shared.lock().model.cluster.objects;
        objects.retain(|key, _| key.0 != kind || key.2 != name);
    }

    pub fn delete_node(&self, node: &str) {
        self.delete("Node", node);
    }

    /// Makes the cluster one that this tool has never seen.
    pub fn forget_record(&self) {
        self.delete("ConfigMap", "k8s-cluster");
    }

    /// The steps of the latest command.
    pub fn log(&self) -> Log {
        self.transport.shared.lock().log.clone()
    }

    /// Gives this reply to every step that `what` names, as in `w1: run kubeadm join`, and leaves the model as it is.
    pub fn reply(&self, what: &str, reply: Reply) {
        self.add_rule(what, Some(reply), false);
    }

    pub fn reply_once(&self, what: &str, reply: Reply) {
        self.add_rule(what, Some(reply), true);
    }

    pub fn fail(&self, what: &str) {
        self.reply(what, Reply::fail("it went wrong", "a line of its output"));
    }

    /// Keeps these steps running until `release`.
    pub fn hold(&self, what: &str) {
        self.add_rule(what, None, false);
    }

    /// Takes away the earliest `hold`, `fail` or `reply` for `what`.
    pub fn release(&self, what: &str) {
        let rules = &mut self.transport.shared.lock().rules;
        rules.remove(
            rules
                .iter()
                .position(|rule| rule.what == what)
                .expect("such a rule"),
        );
    }

    fn add_rule(&self, what: &str, reply: Option<Reply>, is_for_once: bool) {
        self.transport.shared.lock().rules.push(Rule {
            what: what.to_owned(),
            reply,
            is_for_once,
        });
    }

    /// Runs a command to its end. Words before the first that holds no `=` are variables, as in a shell.
    #[track_caller]
    pub fn run(&self, line: &str) -> Run {
        self.start(line).finish()
    }

    #[track_caller]
    pub fn start(&self, line: &str) -> Running<'_> {
        let mut words = shlex::split(line).unwrap();
        let pairs = words.iter().map_while(|word| word.split_once('='));
        let own: Vec<(String, String)> = pairs
            .map(|(name, value)| (name.into(), value.into()))
            .collect();
        words.drain(..own.len());
        if let Err(reason) = guard::check(&own, &words, self.home.path(), &self.cluster().endpoint)
        {
            panic!("refused to run `{line}`: {reason}");
        }
        let mut state = self.transport.shared.lock();
        state.log = Log::default();
        state.pid = None;

        let home = self.home.path().to_owned();
        let variables = [
            ("HOME", home.display().to_string()),
            ("TMPDIR", home.display().to_string()),
            ("PATH", format!("{ROOT}/tests/scripted/bin")),
            ("SCRIPTED_PORT", self.transport.port.to_string()),
            ("K8S_CLUSTER_MIRROR", mirror::url()),
            ("ALL_PROXY", mirror::url()),
            ("NO_PROXY", "127.0.0.1".to_owned()),
        ];
        let line = line.to_owned();
        let seconds = self.limit.as_secs().to_string();
        let thread = std::thread::spawn(move || {
            let shell = xshell::Shell::new().unwrap();
            shell.change_dir(home);
            let limit = ["--foreground", "--signal=KILL", &seconds, &binary()];
            let command = shell
                .cmd(which::which("timeout").unwrap())
                .args(limit)
                .args(words);
            Run::of(&line, command.env_clear().envs(variables).envs(own))
        });
        Running {
            world: self,
            thread,
        }
    }
}

impl Running<'_> {
    /// Waits until a step that `what` names has arrived.
    #[track_caller]
    pub fn wait_for(&self, what: &str) {
        self.wait_for_several(1, what);
    }

    #[track_caller]
    pub fn wait_for_several(&self, count: usize, what: &str) {
        self.world
            .transport
            .shared
            .wait_until(what, |state| state.log.count(what) >= count);
    }

    /// Calls `look` with the binary's process id, 50 times a second, until the command has ended.
    pub fn observe(&self, mut look: impl FnMut(i32)) {
        let mut pid = None;
        while !self.thread.is_finished() {
            pid = pid.or_else(|| self.world.transport.shared.lock().pid);
            if let Some(pid) = pid {
                look(pid);
            }
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    /// Presses Ctrl-C.
    pub fn interrupt(&self) {
        self.signal(Signal::INT);
    }

    pub fn signal(&self, signal: Signal) {
        let pid = self
            .world
            .transport
            .shared
            .lock()
            .pid
            .expect("a command that has reached a host");
        assert!(!self.thread.is_finished(), "the command has ended already");
        kill_process(Pid::from_raw(pid).unwrap(), signal).unwrap();
    }

    #[track_caller]
    pub fn finish(self) -> Run {
        let run = self.thread.join().unwrap();
        let shared = &self.world.transport.shared;
        shared.wait_until("the sessions to end", |state| state.open_sessions == 0);
        let state = shared.lock();
        assert!(
            state.faults.is_empty(),
            "{:#?}\n{}\n{}",
            state.faults,
            state.log,
            run.stderr
        );
        run
    }
}

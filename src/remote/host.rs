//! A host during a run: its connection, and the runner of its steps. A dry run differs from a real one here.

use super::access::Access;
use super::session::{Reply, Session, SshLogin, Stream};
use super::ssh::Route;
use super::step::{Effect, Results, Step};
use super::{Link, connect, script};
use crate::config::HostSpec;
use crate::failure::{Failure, Result};
use crate::process::{self, interrupt};
use crate::report;
use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

/// A stalled copy is ended long before this by ssh's keep-alives.
const COPY_LIMIT: Duration = Duration::from_secs(3600);

pub struct Host {
    /// Unique within a run.
    pub id: usize,
    pub spec: HostSpec,
    pub label: String,
    access: Arc<Access>,
    named: bool,
    route: OnceLock<Result<Route>>,
    session: Mutex<Option<Session>>,
    login: OnceLock<SshLogin>,
    sessions_opened: AtomicUsize,
    link: OnceLock<Link>,
    node_name: Mutex<Option<String>>,
    /// The names of the steps that changed it, or in a dry run would.
    changes: Mutex<Vec<String>>,
    watch_connection: OnceLock<Arc<Host>>,
}

impl Host {
    /// Connects when first used.
    pub fn new(spec: HostSpec, access: &Arc<Access>) -> Host {
        Host {
            id: access.hosts.fetch_add(1, Ordering::Relaxed),
            label: spec.label(),
            spec,
            access: access.clone(),
            named: true,
            route: OnceLock::new(),
            session: Mutex::new(None),
            login: OnceLock::new(),
            sessions_opened: AtomicUsize::new(0),
            link: OnceLock::new(),
            node_name: Mutex::new(None),
            changes: Mutex::default(),
            watch_connection: OnceLock::new(),
        }
    }

    /// A host that may well be gone. It is not waited for, and its host key is never replaced.
    pub fn doubtful(spec: HostSpec, access: &Arc<Access>) -> Host {
        Host {
            named: false,
            ..Host::new(spec, access)
        }
    }

    /// Another connection to the same host, for a long step that must not hold up the others.
    pub fn new_connection(&self) -> Host {
        Host {
            route: self.route.clone(),
            ..Host::doubtful(self.spec.clone(), &self.access)
        }
    }

    /// The run's second connection to this host, for quick questions that must not queue behind its steps.
    pub fn watch_connection(&self) -> &Arc<Host> {
        self.watch_connection
            .get_or_init(|| Arc::new(self.new_connection()))
    }

    pub fn is_dry_run(&self) -> bool {
        self.access.dry_run
    }

    /// Runs a step. In a dry run, one that would change something is described instead.
    pub fn run(&self, step: Step) -> Result<Results> {
        self.run_on(self, step)
    }

    /// Runs a step that concerns this host on another, as when the master labels a worker's Node.
    pub fn run_on(&self, place: &Host, step: Step) -> Result<Results> {
        self.run_with(place, step, Stream::None)
    }

    /// Runs a step that calls `send_data`. The outer error is this machine's, such as a full disk.
    pub fn fetch(&self, step: Step, to: &mut dyn Write) -> io::Result<Result<Results>> {
        let mut written = Ok(());
        let mut write = |data: &[u8]| {
            written = to.write_all(data);
            written.is_ok()
        };
        let result = self.run_with(self, step, Stream::FromHost(&mut write));
        written.map(|()| result)
    }

    /// Runs a step that reads this many bytes from its stdin.
    pub fn feed(&self, step: Step, from: &mut dyn Read, bytes: u64) -> Result<Results> {
        self.run_with(self, step, Stream::ToHost(from, bytes))
    }

    fn run_with(&self, place: &Host, step: Step, mut stream: Stream) -> Result<Results> {
        if step.effect != Effect::Housekeeping {
            interrupt::check()?;
        }
        match step.effect {
            Effect::Changes | Effect::ChangesCluster => {
                if !step.is_temporary {
                    self.changes.lock().unwrap().push(step.name.clone());
                }
                if self.is_dry_run() {
                    report::note(Some(&self.label), &describe(&step));
                    return Ok(Results::default());
                }
                report::step(&self.label, &step.name);
            }
            Effect::Housekeeping if self.is_dry_run() => return Ok(Results::default()),
            Effect::Housekeeping | Effect::Reads | Effect::ReadsAtRest => {}
        }
        let result = place.upload_and_run(&step, &mut stream);
        result.map_err(|failure| failure.in_host_step(&step.name, step.diagnose))
    }

    /// Runs a step that reads what this run's changes have made. A dry run has made nothing, and gets `None`.
    pub fn read_back(&self, step: Step) -> Result<Option<Results>> {
        if self.is_dry_run() {
            return Ok(None);
        }
        self.run(step).map(Some)
    }

    /// Says what the host has come to, such as Ready. A dry run has brought it nowhere, and says nothing.
    pub fn announce(&self, state: &str) {
        if !self.is_dry_run() {
            report::host_done(&self.label, Ok(state));
        }
    }

    /// Runs the step if there is one; planning functions return none when all is right already.
    pub fn run_if(&self, step: Option<Step>) -> Result<Results> {
        step.map_or_else(|| Ok(Results::default()), |step| self.run(step))
    }

    fn upload_and_run(&self, step: &Step, stream: &mut Stream) -> Result<Results> {
        if !step.uploads.is_empty() {
            self.upload(&step.uploads, &self.make_room()?)?;
        }
        self.run_when_free(step, stream)
    }

    /// Tries again while another run's step holds the host's lock. Each script then looks at the host afresh.
    fn run_when_free(&self, step: &Step, stream: &mut Stream) -> Result<Results> {
        let deadline = Instant::now() + self.access.lock_timeout;
        let mut announced = None;
        loop {
            let holder = match self.with_session(|session| session.run(step, stream))? {
                Reply::Done(results) => return Ok(results),
                Reply::Locked(holder) => holder,
            };
            if Instant::now() > deadline {
                return Err(
                    Failure::timed_out(format!("the host is still busy with {holder}"))
                        .hint("let that finish, or wait longer with --timeout"),
                );
            }
            if announced.as_ref() != Some(&holder) {
                report::step(&self.label, &format!("waiting for {holder}"));
                announced = Some(holder);
            }
            interrupt::sleep(Duration::from_millis(300))?;
        }
    }

    /// Makes the session's `$INCOMING`, and returns its path.
    pub fn make_room(&self) -> Result<String> {
        Ok(self
            .run(Step::reads("make room", script!("session/make-room")))?
            .text("folder")
            .to_owned())
    }

    /// Copies files to the session's `$INCOMING`, while its steps go on.
    /// scp first. Noisy rc files or a missing sftp server break it; the session's own stdin does not mind.
    pub fn upload(&self, files: &[PathBuf], incoming: &str) -> Result<()> {
        if let Some(route) = self.route()? {
            let compress = self
                .link
                .get()
                .is_some_and(|link| link.is_worth_compressing());
            let arguments = route.scp_arguments(files, incoming, compress);
            let copy = process::run("scp", &arguments, COPY_LIMIT)?;
            if copy.success {
                return Ok(());
            }
            copy.lines
                .iter()
                .for_each(|line| report::output(&self.label, line));
            report::output(
                &self.label,
                "scp failed; copying through the ssh connection",
            );
        }
        self.with_session(|session| files.iter().try_for_each(|file| session.send_file(file)))
    }

    /// Measures the link to the host. From then on, copies over a thin one are compressed.
    pub fn measure_link(&self) -> Result<Link> {
        let link = self.with_session(Link::measure)?;
        Ok(*self.link.get_or_init(|| link))
    }

    fn with_session<T>(&self, work: impl FnOnce(&mut Session) -> Result<T>) -> Result<T> {
        let mut slot = self.session.lock().unwrap();
        let session = match slot.take().filter(Session::is_usable) {
            Some(session) => session,
            None => self
                .connect()
                .map_err(|failure| failure.in_step("connect"))?,
        };
        self.login.get_or_init(|| session.login.clone());
        let result = work(slot.insert(session));
        // Dropping a session in an unknown state closes it, which ends its step on the host.
        slot.take_if(|session| !session.is_usable());
        result
    }

    fn connect(&self) -> Result<Session> {
        self.sessions_opened.fetch_add(1, Ordering::Relaxed);
        match self.route()? {
            Some(route) => connect::over_ssh(&self.label, route, &self.access, self.named),
            None => connect::local(&self.label, &self.access),
        }
    }

    fn route(&self) -> Result<Option<&Route>> {
        let Some(address) = &self.spec.address else {
            return Ok(None);
        };
        let resolve = || {
            let _permit = self.access.handshakes.take()?;
            Route::resolve(address, &self.spec, &self.access.ssh)
        };
        self.route
            .get_or_init(resolve)
            .as_ref()
            .map(Some)
            .map_err(Clone::clone)
    }

    /// How ssh reaches it, for a command that has no meaning without ssh.
    pub fn ssh_route(&self) -> Result<&Route> {
        self.route()?.ok_or_else(|| {
            Failure::usage("that host is this machine, so there is nothing to connect to")
                .hint("name the master with --master HOST")
        })
    }

    /// Closes the run's connections to it, as before a reboot. The next step opens a new one.
    pub fn disconnect(&self) {
        self.session.lock().unwrap().take();
        if let Some(second) = self.watch_connection.get() {
            second.disconnect();
        }
    }

    /// Connects now, instead of when the first step needs it.
    pub fn connect_now(&self) -> Result<()> {
        self.with_session(|_| Ok(()))
    }

    /// Connects if need be, and returns a number that changes with each new session.
    pub fn session_number(&self) -> Result<usize> {
        self.with_session(|_| Ok(self.sessions_opened.load(Ordering::Relaxed)))
    }

    pub fn is_connected(&self) -> bool {
        self.session.lock().unwrap().is_some()
    }

    /// Lets go of an idle connection when the fleet is too large to keep them all.
    pub fn rest(&self) {
        if self.access.hosts.load(Ordering::Relaxed) > self.access.connections_kept {
            self.session.lock().unwrap().take();
        }
    }

    /// The name or address that ssh really connects to, behind any alias.
    pub fn ssh_hostname(&self) -> Option<String> {
        Some(self.route().ok()??.get("hostname").to_owned())
    }

    /// The host's own address at which the ssh connection arrived.
    pub fn ssh_server_address(&self) -> Option<String> {
        self.login.get()?.server_address.clone()
    }

    pub fn set_node_name(&self, name: &str) {
        *self.node_name.lock().unwrap() = Some(name.to_owned());
    }

    pub fn node_name(&self) -> Option<String> {
        self.node_name.lock().unwrap().clone()
    }

    pub fn changes(&self) -> Vec<String> {
        self.changes.lock().unwrap().clone()
    }

    pub fn was_changed(&self) -> bool {
        !self.changes.lock().unwrap().is_empty()
    }
}

/// What a dry run prints for a step: its name, and the difference that it would make to each file.
fn describe(step: &Step) -> String {
    let mut text = format!("would {}", step.name);
    for file in &step.files {
        let side = |content: &Option<String>| {
            if content.is_some() {
                file.path.as_str()
            } else {
                "/dev/null"
            }
        };
        let before = file.before.as_deref().unwrap_or_default();
        let after = file.after.as_deref().unwrap_or_default();
        let diff = similar::TextDiff::from_lines(before, after);
        let diff = diff
            .unified_diff()
            .header(side(&file.before), side(&file.after))
            .to_string();
        text.extend(diff.lines().flat_map(|line| ["\n    ", line]));
    }
    text
}

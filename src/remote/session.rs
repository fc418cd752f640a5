//! One root shell on a host, which runs steps one after another for as long as the run lasts.

use super::access::Access;
use super::shown::ShownOutput;
use super::step::{Effect, Results, Step};
use super::wire::{self, Decoder, Message};
use super::{script, sudo};
use crate::failure::{Context, Diagnose, Failure, Kind, Result};
use crate::process::{self, Child, Line, interrupt};
use crate::report;
use base64::prelude::{BASE64_STANDARD, Engine};
use std::collections::VecDeque;
use std::io::Read;
use std::path::Path;
use std::time::{Duration, Instant};

const TAIL_LINES: usize = 40;
const LOGIN_LIMIT: Duration = Duration::from_secs(60);
/// The host ends a step at its deadline; this much later, the host itself counts as lost.
const GRACE: Duration = Duration::from_secs(15);
/// How often a running step is told that its run still lives. See `await_reason_to_stop` in session.sh.
const HEARTBEAT: Duration = Duration::from_secs(5);
const CANCEL_LIMIT: Duration = Duration::from_secs(5);

#[derive(Clone, Debug, Default)]
pub struct SshLogin {
    pub user: String,
    /// The host's own end of the ssh connection.
    pub server_address: Option<String>,
}

/// Data that is too large to be a step's input or result. It passes through a few megabytes at a time.
pub enum Stream<'a> {
    None,
    /// Takes what the script passes to `send_data`, and returns false to end the step.
    FromHost(&'a mut dyn FnMut(&[u8]) -> bool),
    /// The script's stdin, and its length.
    ToHost(&'a mut dyn Read, u64),
}

pub enum Reply {
    Done(Results),
    /// Another run's step, named here, holds the host's lock.
    Locked(String),
}

pub struct Session {
    label: String,
    child: Child,
    decoder: Decoder,
    tail: VecDeque<String>,
    /// Set while the host's output is the user's own command's.
    shown: Option<ShownOutput>,
    /// False between sending a payload and its final frame, while the shell's state is unknown.
    idle: bool,
    /// Set while a step runs. At other times the host may be reading a password or a file.
    last_heartbeat: Option<Instant>,
    pub login: SshLogin,
}

impl Session {
    /// Starts the login script and waits for its first frame. On failure, the evidence is what ssh printed.
    pub fn greet(label: &str, child: Child) -> Result<Session> {
        let mark = format!("@@{}", process::random_text(20));
        let script = wire::whole(&format!("MARK={mark}\n{}", script!("session/login")));
        let mut session = Session {
            label: label.to_owned(),
            child,
            decoder: Decoder::new(mark),
            tail: VecDeque::new(),
            shown: None,
            idle: false,
            last_heartbeat: None,
            login: SshLogin::default(),
        };
        // If ssh has ended already, its reason is still there to be read.
        let _ = session.child.send(script.as_bytes());
        let (_, text) = session.next_frame(Instant::now() + LOGIN_LIMIT, true)?;
        let words: Vec<&str> = text.split(' ').collect();
        session.login = SshLogin {
            user: words[0].to_owned(),
            server_address: words.get(3).map(|word| word.to_string()),
        };
        Ok(session)
    }

    /// Follows login.sh until the root shell runs.
    fn await_root(&mut self, user: &str, access: &Access) -> Result<()> {
        self.tail.clear();
        loop {
            let (frame, _) = self.next_frame(Instant::now() + LOGIN_LIMIT, true)?;
            let (message, hint) = match frame.as_str() {
                "root" => return Ok(()),
                "password" => {
                    if let Some(refusal) = sudo::refusal(user, self.tail.make_contiguous()) {
                        return Err(refusal);
                    }
                    let password = access.sudo_password(user, &self.label);
                    let password =
                        password.map_err(|failure| failure.evidence(self.tail.clone()))?;
                    self.child
                        .send(format!("{}\n", password.reveal()).as_bytes())?;
                    self.tail.clear();
                    continue;
                }
                "wrong-password" => (
                    format!("sudo refused {user}"),
                    "check the sudo password, and that this user may run any command with sudo",
                ),
                "no-bash" => ("the host has no bash".into(), "install bash there"),
                _ => (
                    format!("{user} is not root, and has neither sudo nor doas without a password"),
                    "log in with --user root, or give this user sudo",
                ),
            };
            return Err(Failure::failed(message)
                .evidence(self.tail.clone())
                .hint(hint));
        }
    }

    pub fn become_root(&mut self, access: &Access) -> Result<()> {
        let user = self.login.user.clone();
        self.await_root(&user, access)
            .map_err(|failure| sudo::refusal(&user, &failure.evidence).unwrap_or(failure))?;
        let mark = &self.decoder.mark;
        let user = wire::quote(&user)?;
        let holder = wire::quote(&access.holder)?;
        let library = [
            script!("session/session"),
            script!("session/library"),
            script!("session/copies"),
        ]
        .concat();
        let script = wire::whole(&format!(
            "MARK={mark} LOGIN_USER={user} HOLDER={holder}\n{library}"
        ));
        self.child.send(format!("{mark}\n{script}").as_bytes())?;
        self.idle = true;
        Ok(())
    }

    pub fn is_usable(&self) -> bool {
        self.idle && !self.child.has_exited()
    }

    pub fn run(&mut self, step: &Step, stream: &mut Stream) -> Result<Reply> {
        if let Stream::ToHost(from, bytes) = stream {
            self.begin(&wire::payload_with_input(step, *bytes)?)?;
            self.send_input(from, *bytes, "cannot read its input")?;
        } else {
            self.begin(&wire::payload(step)?)?;
            self.last_heartbeat = Some(Instant::now());
        }
        let deadline = Instant::now() + step.limit + GRACE;
        let mut kind = Kind::Failed;
        let mut message = None;
        let mut hint = None;
        let mut holder = None;
        loop {
            let (frame, text) = match self.next_frame(deadline, step.effect != Effect::Housekeeping)
            {
                Err(failure) if failure.is_interruption() => return Err(self.cancel(failure)),
                other => other?,
            };
            match frame.as_str() {
                "data" => {
                    if let Stream::FromHost(to) = stream {
                        let data = BASE64_STANDARD
                            .decode(text)
                            .or_fail("the data was damaged on its way")?;
                        if !to(&data) {
                            return Err(self.cancel(Failure::failed("its data cannot be written")));
                        }
                    }
                }
                "progress" => report::step(&self.label, &text),
                "show" => self.shown = Some(ShownOutput::new(&self.label)),
                "warn" => report::warn(Some(&self.label), &text),
                "fail" => message = message.or(Some(text)),
                "hint" => hint = hint.or(Some(text)),
                "locked" => holder = Some(text),
                "timeout" => {
                    kind = Kind::TimedOut;
                    message = Some(format!(
                        "did not finish in {}",
                        humantime::format_duration(step.limit)
                    ));
                }
                "end" => {
                    self.idle = true;
                    let results = self.decoder.take_results();
                    return match holder {
                        Some(holder) => Ok(Reply::Locked(holder)),
                        None if text == "0" => Ok(Reply::Done(results)),
                        None => {
                            let message =
                                message.unwrap_or_else(|| format!("failed with status {text}"));
                            Err(Failure {
                                hint,
                                ..Failure::new(kind, message).evidence(self.tail.clone())
                            })
                        }
                    };
                }
                _ => {}
            }
        }
    }

    /// Copies a file into the session's incoming folder through the connection itself.
    pub fn send_file(&mut self, path: &Path) -> Result<()> {
        let cannot_read = format!("cannot read {}", path.display());
        let mut file = std::fs::File::open(path).or_fail(&cannot_read)?;
        let bytes = file.metadata().or_fail(&cannot_read)?.len();
        let name = wire::quote(&path.file_name().unwrap_or_default().to_string_lossy())?;
        self.begin(&wire::whole(&format!("receive {bytes} store {name}")))?;
        self.send_input(&mut file, bytes, &cannot_read)?;
        let (_, status) = self.next_frame(Instant::now() + LOGIN_LIMIT, true)?;
        self.idle = true;
        if status != "0" {
            let failure = Failure::failed("cannot write a file under /usr/local");
            return Err(failure
                .evidence(self.tail.clone())
                .in_host_step("copy files", Diagnose::FromOutput));
        }
        Ok(())
    }

    /// Answers `receive` in session.sh.
    fn send_input(&mut self, from: &mut dyn Read, mut left: u64, cannot_read: &str) -> Result<()> {
        self.next_frame(Instant::now() + LOGIN_LIMIT, true)?;
        let mut buffer = vec![0; 256 * 1024];
        while left > 0 {
            let chunk = &mut buffer[..left.min(256 * 1024) as usize];
            from.read_exact(chunk).or_fail(cannot_read)?;
            interrupt::check()?;
            self.child
                .send(chunk)
                .map_err(|failure| self.lost(&failure.message))?;
            left -= chunk.len() as u64;
        }
        Ok(())
    }

    /// How long these bytes take to reach the host, by its own clock.
    pub fn time_transfer(&mut self, bytes: &[u8]) -> Result<Duration> {
        self.begin(&wire::whole(&format!("time_input {}", bytes.len())))?;
        self.next_frame(Instant::now() + LOGIN_LIMIT, true)?;
        self.child.send(bytes)?;
        let (_, microseconds) = self.next_frame(Instant::now() + LOGIN_LIMIT, true)?;
        self.idle = true;
        let microseconds = microseconds.parse().or_fail("cannot time the link")?;
        Ok(Duration::from_micros(microseconds))
    }

    fn begin(&mut self, payload: &str) -> Result<()> {
        self.tail.clear();
        self.shown = None;
        self.idle = false;
        self.last_heartbeat = None;
        self.child.send(payload.as_bytes())
    }

    /// Ends the running step by sending a blank line, which the host's watchdog takes as the signal to stop.
    /// The session stays usable for clean-up.
    fn cancel(&mut self, interruption: Failure) -> Failure {
        let deadline = Instant::now() + CANCEL_LIMIT;
        let _ = self.child.send(b"\n");
        while !self.idle
            && let Ok((frame, _)) = self.next_frame(deadline, false)
        {
            self.idle = frame == "end";
        }
        self.decoder.take_results();
        interruption
    }

    fn next_frame(&mut self, deadline: Instant, interruptible: bool) -> Result<(String, String)> {
        while Instant::now() < deadline {
            if interruptible {
                interrupt::check()?;
            }
            if self
                .last_heartbeat
                .is_some_and(|last| last.elapsed() > HEARTBEAT)
            {
                // A lost connection shows when reading.
                let _ = self.child.send(b":\n");
                self.last_heartbeat = Some(Instant::now());
            }
            let line = match self.child.read_raw_line() {
                Line::Text(line) => line,
                Line::Quiet => continue,
                Line::Ended => return Err(self.lost("the connection was lost")),
            };
            if self.show(&line) {
                continue;
            }
            match self.decoder.decode(&String::from_utf8_lossy(&line)) {
                Message::Frame { kind, text } => return Ok((kind.to_owned(), text.to_owned())),
                Message::Output(text) => {
                    report::output(&self.label, text);
                    self.tail.push_back(text.to_owned());
                    if self.tail.len() > TAIL_LINES {
                        self.tail.pop_front();
                    }
                }
                Message::Nothing => {}
            }
        }
        Err(self.lost("the host stopped answering"))
    }

    /// Passes a line of the user's own command on to stdout. False for any other line.
    fn show(&mut self, line: &[u8]) -> bool {
        let Some(shown) = &mut self.shown else {
            return false;
        };
        let frame = line.strip_prefix(self.decoder.mark.as_bytes());
        if frame.is_none() {
            shown.add(line);
        }
        if frame.is_some() || !self.child.has_another_line() {
            report::host_output(&shown.take());
        }
        // A blank line, sent once, ends the step, as a closed pipe would end the command under ssh.
        let is_unread = frame.is_none() && !line.is_empty() && report::is_stdout_closed();
        if is_unread && self.last_heartbeat.take().is_some() {
            let _ = self.child.send(b"\n");
        }
        if frame == Some(b" close") {
            self.shown = None;
        }
        frame.is_none()
    }

    fn lost(&self, message: &str) -> Failure {
        Failure::failed(message)
            .evidence(self.tail.clone())
            .hint("once the host is back, run the same command again")
    }
}

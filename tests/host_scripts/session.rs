//! The test's end of a root shell in the sandbox, spoken to as the binary speaks to a host.

use crate::scripted::DEADLINE;
use crate::support::{HOST_SCRIPTS, ROOT};
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};

const MARK: &str = "@@mark";

/// The text of `NAME.sh`, in whichever folder of scripts/remote it is.
pub fn script(name: &str) -> &'static str {
    &HOST_SCRIPTS[&format!("{name}.sh")]
}

/// A host's root shell.
pub struct Session {
    bash: Child,
    lines: Receiver<String>,
}

impl Session {
    /// `root` is the folder of a `Sandbox`.
    pub fn open(root: &Path, holder: &str) -> Session {
        let mut bash = Command::new(format!("{ROOT}/tests/host_scripts/enter-sandbox"))
            .arg(root)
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
        // A write fails if the shell has ended already, and the line below then says why it did.
        let _ = writeln!(session.bash.stdin.as_mut().unwrap(), "echo entered");
        assert_eq!(
            session.line(),
            "entered",
            "the sandbox needs user namespaces; see docs/contributing.md"
        );
        session.send(&format!(
            "{{\nMARK={MARK} LOGIN_USER=me HOLDER='{holder}'\n{}{}{}\n}}\n",
            script("session"),
            script("library"),
            script("copies")
        ));
        session
    }

    pub fn send(&mut self, text: &str) {
        self.bash
            .stdin
            .as_mut()
            .unwrap()
            .write_all(text.as_bytes())
            .unwrap();
    }

    pub fn start(&mut self, seconds: u64, lock: &str, script: &str) {
        self.send(&format!(
            "{{\nstep() {{\n{script}\n}}\nrun_step {seconds} {lock} 'a step'\n}}\n"
        ));
    }

    /// The next line that is not blank, without a frame's mark.
    pub fn line(&self) -> String {
        loop {
            let line = self.lines.recv_timeout(DEADLINE).expect("another line");
            if !line.is_empty() {
                return line.trim_start_matches(MARK).trim_start().to_owned();
            }
        }
    }

    /// The lines up to and including the step's final frame.
    pub fn rest(&self) -> Vec<String> {
        let mut lines = vec![self.line()];
        while !lines.last().unwrap().starts_with("end ") {
            lines.push(self.line());
        }
        lines
    }

    pub fn run(&mut self, lock: &str, script: &str) -> Vec<String> {
        self.start(100, lock, script);
        self.rest()
    }

    /// Starts a step that holds the lock and has a child, and that would outlast any test.
    pub fn start_long_step(&mut self) {
        self.start(100, "hold", "sleep 100 &\necho started\nwait");
        assert_eq!(self.line(), "started");
    }

    /// Closes the connection, and waits until every process of the session has let go of its output.
    pub fn hang_up(&mut self) {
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

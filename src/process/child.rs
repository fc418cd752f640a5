//! A child process that is talked to line by line, and that never outlives its handle.

use super::interrupt::{self, TICK};
use crate::failure::{Context, Failure, Result};
use rustix::process::{Pid, Signal, kill_process_group};
use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::net::Shutdown;
use std::os::unix::{net::UnixStream, process::CommandExt};
use std::sync::Mutex;
use std::time::{Duration, Instant};

/// How long a child may accept no input before it counts as stuck.
const WRITE_STALL: Duration = Duration::from_secs(60);
/// Output without line ends is cut here, so that it cannot fill the memory unseen.
const MAX_LINE: usize = 256 * 1024 * 1024;

pub enum Line<T = String> {
    Text(T),
    /// Nothing came for a tick: the caller looks at its deadline and asks again.
    Quiet,
    Ended,
}

/// Stdin, stdout and stderr share one socket, so a child costs one open file and reads can time out.
pub struct Child {
    handle: duct::Handle,
    socket: BufReader<UnixStream>,
    partial: Vec<u8>,
}

impl Child {
    pub fn start(program: &str, arguments: &[OsString]) -> Result<Child> {
        // Starting briefly needs several more open files; one at a time keeps the peak low.
        static STARTING: Mutex<()> = Mutex::new(());
        let _one_at_a_time = STARTING.lock().unwrap();
        // Without its full path the program would be started by a fork, which copies this whole process each time.
        let path = which::which(program).or_fail(format!("cannot start {program}"))?;
        let start = || -> io::Result<Child> {
            let (ours, theirs) = UnixStream::pair()?;
            ours.set_read_timeout(Some(TICK))?;
            ours.set_write_timeout(Some(TICK))?;
            let handle = duct::cmd(&path, arguments)
                .stdin_file(theirs.try_clone()?)
                .stderr_file(theirs.try_clone()?)
                .stdout_file(theirs)
                .unchecked()
                // Its own group keeps Ctrl-C from it, so that clean-up can still use the connection.
                .before_spawn(|command| {
                    // Make any prompt fail: the terminal stops a background group that reads from it,
                    // and BatchMode does not reach the ssh for a jump host.
                    command
                        .process_group(0)
                        .env("SSH_ASKPASS", "false")
                        .env("SSH_ASKPASS_REQUIRE", "force");
                    Ok(())
                })
                .start()?;
            Ok(Child {
                handle,
                socket: BufReader::new(ours),
                partial: Vec::new(),
            })
        };
        start().or_fail(format!("cannot start {program}"))
    }

    pub fn send(&mut self, mut bytes: &[u8]) -> Result<()> {
        let mut progress = Instant::now();
        while !bytes.is_empty() {
            match self.socket.get_mut().write(bytes) {
                Ok(written) => {
                    bytes = &bytes[written..];
                    progress = Instant::now();
                }
                Err(error) if is_transient(&error) && progress.elapsed() < WRITE_STALL => {
                    interrupt::check()?
                }
                Err(error) => {
                    return Err(Failure::failed(format!("the connection was lost: {error}")));
                }
            }
        }
        Ok(())
    }

    /// Waits up to a tick for a line. The output also ends when the child exits, since a
    /// ControlPersist master may keep the socket open.
    pub fn read_raw_line(&mut self) -> Line<Vec<u8>> {
        let had_exited = self.socket.buffer().is_empty() && self.has_exited();
        let room = MAX_LINE.saturating_sub(self.partial.len()) as u64;
        match io::Read::take(&mut self.socket, room).read_until(b'\n', &mut self.partial) {
            Err(error) if is_transient(&error) && !had_exited => Line::Quiet,
            _ if self.partial.is_empty() => Line::Ended,
            _ => {
                self.partial.pop_if(|last| *last == b'\n');
                Line::Text(std::mem::take(&mut self.partial))
            }
        }
    }

    /// The same, as text.
    pub fn read_line(&mut self) -> Line {
        match self.read_raw_line() {
            Line::Text(bytes) => Line::Text(String::from_utf8_lossy(&bytes).into_owned()),
            Line::Quiet => Line::Quiet,
            Line::Ended => Line::Ended,
        }
    }

    /// Whether a further line can be read without waiting.
    pub fn has_another_line(&self) -> bool {
        self.socket.buffer().contains(&b'\n')
    }

    pub fn has_exited(&self) -> bool {
        !matches!(self.handle.try_wait(), Ok(None))
    }

    fn succeeded(&self) -> bool {
        matches!(self.handle.wait_timeout(Duration::from_secs(2)), Ok(Some(output)) if output.status.success())
    }

    fn close_input(&self) {
        let _ = self.socket.get_ref().shutdown(Shutdown::Write);
    }
}

impl Drop for Child {
    /// Signals the whole process group, to end scp's ssh and ssh's proxy too. The group's id cannot
    /// have been reused, because its leader has not been reaped yet.
    fn drop(&mut self) {
        self.close_input();
        let group = self
            .handle
            .pids()
            .first()
            .and_then(|id| Pid::from_raw(*id as i32));
        for signal in [Signal::TERM, Signal::KILL] {
            if !self.has_exited()
                && let Some(group) = group
            {
                let _ = kill_process_group(group, signal);
                let _ = self.handle.wait_timeout(Duration::from_secs(1));
            }
        }
    }
}

fn is_transient(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::WouldBlock | ErrorKind::TimedOut | ErrorKind::Interrupted
    )
}

pub struct Finished {
    pub success: bool,
    pub lines: Vec<String>,
}

/// Runs a program to its end, with no input.
pub fn run(program: &str, arguments: &[OsString], limit: Duration) -> Result<Finished> {
    let started = Instant::now();
    let mut child = Child::start(program, arguments)?;
    child.close_input();
    let mut lines = Vec::new();
    while started.elapsed() < limit {
        interrupt::check()?;
        match child.read_line() {
            Line::Text(line) => lines.push(line.trim_end().to_owned()),
            Line::Quiet => {}
            Line::Ended => {
                return Ok(Finished {
                    success: child.succeeded(),
                    lines,
                });
            }
        }
    }
    Err(Failure::timed_out(format!(
        "{program} did not finish in {}",
        humantime::format_duration(limit)
    )))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shell(script: &str, limit: Duration) -> Result<Finished> {
        run("sh", &["-c".into(), script.into()], limit)
    }

    #[test]
    fn keeps_both_streams_the_last_partial_line_and_the_status() {
        let finished = shell(
            "echo a; echo b >&2; printf c; exit 3",
            Duration::from_secs(30),
        )
        .unwrap();
        assert_eq!(
            (finished.success, finished.lines),
            (false, vec!["a".into(), "b".into(), "c".into()])
        );
    }

    #[test]
    fn ends_although_a_grandchild_holds_the_output_open() {
        let script =
            "(while echo -n && [ $((i += 1)) -lt 40 ]; do sleep 0.1; done; echo late) & echo early";
        assert_eq!(
            shell(script, Duration::from_secs(30)).unwrap().lines,
            ["early"]
        );
    }

    #[test]
    fn a_deadline_ends_the_child() {
        let failure = shell("sleep 600", Duration::from_millis(200))
            .err()
            .unwrap();
        assert!(failure.message.contains("did not finish"));
    }
}

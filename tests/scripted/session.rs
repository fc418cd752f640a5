//! A host's side of the session protocol. Steps are read and answered, and never run.

use super::log::{self, Entry};
use super::step::{self, Step};
use super::transport::Shared;
use super::{answers, scripts};
use base64::prelude::{BASE64_STANDARD, Engine};
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

#[derive(Clone, Debug)]
pub enum Reply {
    /// Success, with these results.
    Done(Vec<(String, String)>),
    /// Success, after this has gone to `send_data`.
    Data(Vec<u8>, Vec<(String, String)>),
    /// The step prints `output`, and then calls `fail` with `message`.
    Fail { message: String, output: String },
    /// Another run, named here, holds the host's lock.
    Locked(String),
    /// The host's watchdog ends the step at its deadline.
    TimedOut,
    /// The connection is lost during the step.
    Disconnect,
}

impl Reply {
    pub fn done() -> Reply {
        Reply::Done(Vec::new())
    }

    pub fn value(key: &str, text: impl ToString) -> Reply {
        Reply::Done(vec![(key.to_owned(), text.to_string())])
    }

    pub fn fail(message: &str, output: &str) -> Reply {
        Reply::Fail {
            message: message.to_owned(),
            output: output.to_owned(),
        }
    }
}

/// A test's override of the steps that `what` names.
pub struct Rule {
    pub what: String,
    /// `None` holds the step until the rule is taken away, and then leaves it to the model.
    pub reply: Option<Reply>,
    pub is_for_once: bool,
}

fn take_override(rules: &mut Vec<Rule>, host: &str, step: &Step) -> Option<Reply> {
    let overrides = |rule: &Rule| rule.reply.is_some() && log::matches(&rule.what, host, step);
    let index = rules.iter().position(overrides)?;
    if rules[index].is_for_once {
        rules.remove(index).reply
    } else {
        rules[index].reply.clone()
    }
}

struct Session<'a> {
    shared: &'a Shared,
    host: &'a str,
    mark: String,
    input: BufReader<TcpStream>,
    output: TcpStream,
}

pub fn serve(
    shared: &Shared,
    host: &str,
    input: BufReader<TcpStream>,
    output: TcpStream,
) -> io::Result<()> {
    shared.lock().open_sessions += 1;
    let mut session = Session {
        shared,
        host,
        mark: String::new(),
        input,
        output,
    };
    let result = session.converse();
    let _ = session.output.shutdown(Shutdown::Both);
    shared.lock().open_sessions -= 1;
    shared.changed.notify_all();
    result
}

impl Session<'_> {
    fn converse(&mut self) -> io::Result<()> {
        loop {
            let line = self.line()?;
            if let Some(mark) = line.strip_prefix("MARK=").filter(|_| self.mark.is_empty()) {
                self.mark = mark.to_owned();
                self.greet()?;
            } else if line == self.mark && !line.is_empty() {
                // A blank line carries TCP's acknowledgement, for which the first step would wait 40 ms.
                self.output.write_all(b"\n")?;
            } else if line == "step() {" {
                let step = self.read_step()?;
                self.run(step)?;
            } else if let Some((size, name)) = line
                .strip_prefix("receive ")
                .and_then(|call| call.split_once(" store "))
            {
                self.receive(step::quoted(name).unwrap().0, size.parse().unwrap())?;
                self.frames(&["end 0".to_owned()])?;
            } else if let Some(size) = line.strip_prefix("time_input ") {
                self.time_input(size.parse().unwrap())?;
            }
        }
    }

    fn line(&mut self) -> io::Result<String> {
        let mut line = String::new();
        if self.input.read_line(&mut line)? == 0 || line == "hang up\n" {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        Ok(line.trim_end_matches('\n').to_owned())
    }

    fn frames(&mut self, frames: &[String]) -> io::Result<()> {
        let text: String = frames
            .iter()
            .map(|frame| format!("{} {frame}\n", self.mark))
            .collect();
        self.output.write_all(text.as_bytes())
    }

    fn greet(&mut self) -> io::Result<()> {
        let host = self.shared.lock().model.host(self.host).clone();
        let login = format!("login ubuntu 192.0.2.1 50000 {} 22", host.address);
        let mut frames = vec![format!("{login}\n{}", host.sudo_says)];
        frames.extend(host.login_frames.iter().map(|frame| frame.to_string()));
        self.frames(&frames)
    }

    fn read_step(&mut self) -> io::Result<Step> {
        let mut body = String::new();
        loop {
            let line = self.line()?;
            if let (Some(call), Some(body)) =
                (line.strip_prefix("run_step "), body.strip_suffix("\n}\n"))
            {
                self.line()?; // the payload's closing brace
                return Ok(Step::parse(body, call));
            }
            let fed = line
                .strip_prefix("receive ")
                .and_then(|call| call.split_once(" step "));
            if let (Some((size, name)), Some(body)) = (fed, body.strip_suffix("\n}\n")) {
                self.receive("stdin".into(), size.parse().unwrap())?;
                return Ok(Step::parse(body, &format!("0 none {name}")));
            }
            body.extend([&line, "\n"]);
        }
    }

    fn receive(&mut self, name: String, size: usize) -> io::Result<()> {
        self.line()?; // the payload's closing brace
        self.frames(&["send".to_owned()])?;
        let mut content = vec![0; size];
        self.input.read_exact(&mut content)?;
        self.shared
            .lock()
            .model
            .host(self.host)
            .incoming
            .insert(name, content);
        Ok(())
    }

    fn time_input(&mut self, size: usize) -> io::Result<()> {
        self.line()?; // the payload's closing brace
        self.frames(&["send".to_owned()])?;
        self.input.read_exact(&mut vec![0; size])?;
        let is_thin = self.shared.lock().model.host(self.host).has_thin_link;
        let megabits = if is_thin { 50 } else { 1000 };
        self.frames(&[format!("end {}", size * 8 / megabits)])
    }

    fn run(&mut self, step: Step) -> io::Result<()> {
        let mut state = self.shared.lock();
        let position = state.log.entries.len();
        state.log.entries.push(Entry {
            host: self.host.to_owned(),
            step: step.clone(),
            ended: None,
        });
        drop(state);
        self.shared.changed.notify_all();

        if self.is_cancelled_while_held(&step)? {
            return self.frames(&["end 143".to_owned()]);
        }
        let reply = self.decide(&step, position);
        self.shared.changed.notify_all();
        self.send(reply)
    }

    /// Like the host's watchdog, it takes any line but a heartbeat as the order to end the step.
    fn is_cancelled_while_held(&mut self, step: &Step) -> io::Result<bool> {
        let holds = |rule: &Rule| rule.reply.is_none() && log::matches(&rule.what, self.host, step);
        let mut is_cancelled = false;
        self.output
            .set_read_timeout(Some(Duration::from_millis(5)))?;
        while !is_cancelled && self.shared.lock().rules.iter().any(holds) {
            match self.input.fill_buf() {
                Ok([b':', b'\n', ..]) => self.input.consume(2),
                other => is_cancelled = other.is_ok(),
            }
        }
        self.output.set_read_timeout(None)?;
        Ok(is_cancelled)
    }

    /// A panic of the model, or of the check of the inputs, fails the test once the command has ended.
    fn decide(&self, step: &Step, position: usize) -> Reply {
        let mut state = self.shared.lock();
        let arrived = state.log.entries.len();
        state.log.entries[position].ended = Some(arrived);
        let answer = || {
            scripts::check_inputs(step);
            take_override(&mut state.rules, self.host, step)
                .unwrap_or_else(|| answers::answer(&mut state.model, self.host, step))
        };
        catch_unwind(AssertUnwindSafe(answer)).unwrap_or_else(|panic| {
            let said = panic
                .downcast_ref::<String>()
                .map(String::as_str)
                .or(panic.downcast_ref::<&str>().copied());
            state.faults.push(format!(
                "{}: {}: {}",
                self.host,
                step.name,
                said.unwrap_or_default()
            ));
            Reply::fail("the model cannot answer", "")
        })
    }

    fn send(&mut self, reply: Reply) -> io::Result<()> {
        let frames = match reply {
            Reply::Done(results) => {
                let result = |(key, text)| [format!("open {key}\n{text}"), "close".to_owned()];
                results
                    .into_iter()
                    .flat_map(result)
                    .chain(["end 0".to_owned()])
                    .collect()
            }
            Reply::Data(data, results) => {
                self.frames(&[format!("data {}", BASE64_STANDARD.encode(data))])?;
                return self.send(Reply::Done(results));
            }
            Reply::Fail { message, output } => {
                self.output.write_all(format!("{output}\n").as_bytes())?;
                vec![format!("fail {message}"), "end 1".to_owned()]
            }
            Reply::Locked(holder) => vec![format!("locked {holder}"), "end 75".to_owned()],
            Reply::TimedOut => vec!["timeout".to_owned(), "end 143".to_owned()],
            Reply::Disconnect => return Err(ErrorKind::ConnectionReset.into()),
        };
        self.frames(&frames)
    }
}

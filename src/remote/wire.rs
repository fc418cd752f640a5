//! What crosses the connection: payloads one way, framed lines the other.
//!
//! A frame is a line that starts with the session's random mark, so no banner or output can forge one.

use super::step::{Effect, Input, Results, Step};
use crate::failure::{Failure, Result};

/// Quotes text for bash, always in single quotes: in the double quotes that shlex prefers, bash alters some control characters.
pub fn quote(text: &str) -> Result<String> {
    if text.contains('\0') {
        return Err(Failure::usage(
            "text with a NUL character cannot be sent to a host",
        ));
    }
    Ok(format!("'{}'", text.replace('\'', r"'\''")))
}

/// Wraps a script in braces, so that one that is cut short is a syntax error and does not half run.
pub fn whole(script: &str) -> String {
    format!("{{\n{script}\n}}\n")
}

/// The step as a function named `step`.
fn definition(step: &Step) -> Result<String> {
    let mut body = String::new();
    for (name, input) in &step.inputs {
        body += &match input {
            Input::Text(text) => format!("{name}={}\n", quote(text)?),
            Input::List(items) => {
                let words: Vec<String> = items
                    .iter()
                    .map(|item| quote(item))
                    .collect::<Result<_>>()?;
                format!("{name}=({})\n", words.join(" "))
            }
        };
    }
    body.extend(step.scripts.iter().copied());
    Ok(format!("step() {{\n{body}\n}}"))
}

/// For a step that reads this many bytes from its stdin, which follow once the host has asked for them.
pub fn payload_with_input(step: &Step, bytes: u64) -> Result<String> {
    Ok(whole(&format!(
        "{}\nreceive {bytes} step {}",
        definition(step)?,
        quote(&step.name)?
    )))
}

pub fn payload(step: &Step) -> Result<String> {
    let lock = match step.effect {
        Effect::Changes => "hold",
        Effect::ReadsAtRest => "await",
        Effect::Reads | Effect::ChangesCluster | Effect::Housekeeping => "none",
    };
    let name = quote(&step.name)?;
    Ok(whole(&format!(
        "{}\nrun_step {} {lock} {name}",
        definition(step)?,
        step.limit.as_secs()
    )))
}

#[derive(Debug, PartialEq)]
pub enum Message<'a> {
    Frame {
        kind: &'a str,
        text: &'a str,
    },
    Output(&'a str),
    /// A blank line, or part of a result.
    Nothing,
}

/// Sorts lines into frames, results and ordinary output.
pub struct Decoder {
    pub mark: String,
    open: Option<(String, String)>,
    results: Results,
}

impl Decoder {
    pub fn new(mark: String) -> Decoder {
        Decoder {
            mark,
            open: None,
            results: Results::default(),
        }
    }

    pub fn decode<'a>(&mut self, line: &'a str) -> Message<'a> {
        let Some(frame) = line
            .strip_prefix(&self.mark)
            .and_then(|rest| rest.strip_prefix(' '))
        else {
            return match &mut self.open {
                Some((_, text)) => {
                    text.extend([line, "\n"]);
                    Message::Nothing
                }
                None if line.trim().is_empty() => Message::Nothing,
                None => Message::Output(line.trim_end()),
            };
        };
        match frame.split_once(' ').unwrap_or((frame, "")) {
            ("open", key) => self.open = Some((key.to_owned(), String::new())),
            ("close", _) => {
                if let Some((key, mut text)) = self.open.take() {
                    text.truncate(text.trim_end_matches('\n').len());
                    self.results.0.insert(key, text);
                }
            }
            (kind, text) => return Message::Frame { kind, text },
        }
        Message::Nothing
    }

    /// Ends a step. A result that was never closed is dropped.
    pub fn take_results(&mut self) -> Results {
        self.open = None;
        std::mem::take(&mut self.results)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::ranges::seeded;
    use crate::process;
    use proptest::prelude::*;
    use std::time::Duration;

    const MARK: &str = "f3a9c1";
    /// Shell syntax, but no slash and no command's name, in case the quoting ever fails.
    const AWKWARD: &str = r#"[qé✓ \t\r\n\x01\x7f'"`$\\!#&|;<>(){}\[\]*?~=^%-]{0,24}"#;

    /// Whether the script succeeded in a real bash, and its output without white space.
    fn bash(script: &str) -> (bool, String) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("script");
        std::fs::write(&path, format!("cd \"${{0%/*}}\" || exit\n{script}")).unwrap();
        let finished =
            process::run("bash", &[path.into_os_string()], Duration::from_secs(30)).unwrap();
        (
            finished.success,
            finished.lines.concat().split_whitespace().collect(),
        )
    }

    proptest! {
        #![proptest_config(seeded(48))]

        #[test]
        fn inputs_reach_bash_unchanged(text in AWKWARD, list in prop::collection::vec(AWKWARD, 0..5)) {
            let mut step = Step::reads("echo", r#"printf '%s\0' "$TEXT" "${LIST[@]}" | od -An -v -tx1"#).text("TEXT", &text);
            step.inputs.push(("LIST", Input::List(list.clone())));
            let bytes = [text].into_iter().chain(list).flat_map(|value| (value + "\0").into_bytes());
            let expected: String = bytes.map(|byte| format!("{byte:02x}")).collect();
            prop_assert_eq!(bash(&format!("run_step() {{ step; }}\n{}", payload(&step).unwrap())), (true, expected));
        }

        #[test]
        fn a_payload_that_is_cut_short_runs_nothing(cut in any::<prop::sample::Index>()) {
            let whole = payload(&Step::reads("echo", "echo ran").text("TEXT", "a\n}\nb")).unwrap();
            let part = &whole[..1 + cut.index(whole.trim_end().len() - 1)];
            let (succeeded, output) = bash(&format!("run_step() {{ step; }}\n{part}"));
            prop_assert!(!succeeded && !output.starts_with("ran"), "{}", output);
        }
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn only_the_mark_makes_a_frame(
            // Lines that look like frames, with another mark or with this one out of place.
            lines in prop::collection::vec("(f3a9c | f3a9c1 |f3a9c1x |x f3a9c1 )?(close|open key|end 0|[ -~é]{0,12})", 0..8)
        ) {
            let mut decoder = Decoder::new(MARK.into());
            for line in &lines {
                let expected = if line.trim().is_empty() { Message::Nothing } else { Message::Output(line.trim_end()) };
                prop_assert_eq!(decoder.decode(line), expected);
            }
            for (key, is_closed) in [("key", true), ("cut", false)] {
                decoder.decode(&format!("{MARK} open {key}"));
                prop_assert!(lines.iter().all(|line| decoder.decode(line) == Message::Nothing));
                if is_closed {
                    decoder.decode(&format!("{MARK} close"));
                }
            }
            let end = format!("{MARK} end 0");
            prop_assert_eq!(decoder.decode(&end), Message::Frame { kind: "end", text: "0" });
            let text = lines.join("\n").trim_end_matches('\n').to_owned();
            prop_assert_eq!(Vec::from_iter(decoder.take_results().0), [("key".to_owned(), text)]);
        }
    }
}

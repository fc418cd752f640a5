//! A step as it crosses the connection: its name, lock mode, inputs and script.

use std::collections::BTreeMap;

#[derive(Clone, Debug, PartialEq)]
pub enum Input {
    Text(String),
    List(Vec<String>),
}

#[derive(Clone, Debug, Default)]
pub struct Step {
    pub name: String,
    /// `hold`, `await` or `none`.
    pub lock: String,
    pub seconds: u64,
    pub inputs: BTreeMap<String, Input>,
    pub script: String,
}

/// Steps that change something without holding the host's lock.
const UNLOCKED_CHANGES: [&str; 13] = [
    "bring the volume *",
    "note that upgrade has begun",
    "finish",
    "drain",
    "uncordon",
    "create a join token",
    "delete the join token",
    "note that it is leaving",
    "note that it has left",
    "make a test claim",
    "delete the test claim",
    "delete the test pods",
    "start a test pod on every node",
];

impl Step {
    /// `body` is the body of the function `step`, and `call` is what follows `run_step`.
    pub fn parse(mut body: &str, call: &str) -> Step {
        let mut inputs = BTreeMap::new();
        while let Some((name, input, rest)) = assignment(body) {
            inputs.insert(name.to_owned(), input);
            body = rest;
        }
        let words: Vec<&str> = call.splitn(3, ' ').collect();
        Step {
            name: quoted(words[2]).expect("a quoted name").0,
            lock: words[1].to_owned(),
            seconds: words[0].parse().unwrap(),
            inputs,
            script: body.to_owned(),
        }
    }

    pub fn is_change(&self) -> bool {
        self.lock == "hold" || UNLOCKED_CHANGES.iter().any(|name| self.is(name))
    }

    /// Whether it has this name. A final `*` stands for any ending.
    pub fn is(&self, pattern: &str) -> bool {
        match pattern.strip_suffix('*') {
            Some(start) => self.name.starts_with(start),
            None => self.name == pattern,
        }
    }

    pub fn has(&self, name: &str) -> bool {
        self.inputs.contains_key(name)
    }

    #[track_caller]
    pub fn text(&self, name: &str) -> &str {
        match self.inputs.get(name) {
            Some(Input::Text(text)) => text,
            _ => panic!("the step {:?} has no text {name}", self.name),
        }
    }

    #[track_caller]
    pub fn flag(&self, name: &str) -> bool {
        !self.text(name).is_empty()
    }

    #[track_caller]
    pub fn list(&self, name: &str) -> &[String] {
        match self.inputs.get(name) {
            Some(Input::List(items)) => items,
            _ => panic!("the step {:?} has no list {name}", self.name),
        }
    }
}

/// Reads `NAME='text'` or `NAME=('a' 'b')` and its line end, and returns what is left too.
fn assignment(text: &str) -> Option<(&str, Input, &str)> {
    let (name, value) = text.split_once('=')?;
    if !name
        .chars()
        .all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_')
    {
        return None;
    }
    let Some(mut rest) = value.strip_prefix('(') else {
        let (text, rest) = quoted(value)?;
        return Some((name, Input::Text(text), rest.strip_prefix('\n')?));
    };
    let mut items = Vec::new();
    while let Some((item, after)) = quoted(rest) {
        items.push(item);
        rest = after.trim_start_matches(' ');
    }
    Some((name, Input::List(items), rest.strip_prefix(")\n")?))
}

/// Reads one word in single quotes, and returns what is left too.
pub fn quoted(mut text: &str) -> Option<(String, &str)> {
    let mut word = String::new();
    loop {
        let (part, rest) = text.strip_prefix('\'')?.split_once('\'')?;
        word += part;
        let Some(more) = rest.strip_prefix("\\'") else {
            return Some((word, rest));
        };
        word.push('\'');
        text = more;
    }
}

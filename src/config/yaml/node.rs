//! A YAML value that knows its place. Scalars keep their written text, so 1.30 is not 1.3.

use super::{Mistake, Place};
use crate::config::{did_you_mean, pattern};
use indexmap::IndexMap;
use std::rc::Rc;
use std::str::FromStr;

#[derive(Clone, Debug)]
pub struct Node {
    pub place: Place,
    pub content: Content,
}

/// A node's value. It is reference-counted, so that an alias copies nothing.
#[derive(Clone, Debug)]
pub enum Content {
    Null,
    Text(Rc<str>),
    List(Rc<[Node]>),
    /// Each value with the place of its key.
    Map(Rc<IndexMap<Rc<str>, (Place, Node)>>),
    /// Under a tag that only another program understands, such as `!vault`.
    Tagged,
}

impl Node {
    pub fn of_text(place: Place, text: &str) -> Node {
        Node {
            place,
            content: Content::Text(text.into()),
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.content, Content::Null)
    }

    pub fn is_map(&self) -> bool {
        matches!(self.content, Content::Map(_))
    }

    pub fn is_list(&self) -> bool {
        matches!(self.content, Content::List(_))
    }

    pub fn as_text(&self) -> Option<&str> {
        match &self.content {
            Content::Text(text) => Some(text),
            _ => None,
        }
    }

    pub fn text(&self) -> Result<&str, Mistake> {
        let text = self.as_text().ok_or_else(|| self.is_not("one value"))?;
        if text.contains(['\0', char::REPLACEMENT_CHARACTER]) {
            return Err(self
                .place
                .mistake("the value is not UTF-8 text; save the file as UTF-8"));
        }
        Ok(text)
    }

    pub fn parse<T: FromStr<Err = String>>(&self) -> Result<T, Mistake> {
        self.parse_with(str::parse)
    }

    pub fn parse_with<T>(
        &self,
        parse: impl FnOnce(&str) -> Result<T, String>,
    ) -> Result<T, Mistake> {
        let text = self.text()?.trim();
        parse(text).map_err(|cause| self.place.bad_value(text, cause))
    }

    pub fn truth(&self) -> Result<bool, Mistake> {
        self.parse_with(|text| match text.to_lowercase().as_str() {
            "true" | "yes" | "on" => Ok(true),
            "false" | "no" | "off" => Ok(false),
            _ => Err(format!("{text:?} is not true or false")),
        })
    }

    /// A list's items. Anything else stands for a list of one, and null for an empty one.
    pub fn items(&self) -> &[Node] {
        match &self.content {
            Content::Null => &[],
            Content::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }

    /// A map's keys, as nodes, and values. Null stands for an empty map.
    pub fn entries(&self) -> Result<Vec<(Node, &Node)>, Mistake> {
        let key = |name: &Rc<str>, place| Node {
            place,
            content: Content::Text(name.clone()),
        };
        match &self.content {
            Content::Null => Ok(Vec::new()),
            Content::Map(map) => Ok(map
                .iter()
                .map(|(name, (at, value))| (key(name, *at), value))
                .collect()),
            _ => Err(self.is_not("`key: value` pairs")),
        }
    }

    pub fn keys(&self) -> Vec<&str> {
        match &self.content {
            Content::Map(map) => map.keys().map(|key| &**key).collect(),
            _ => Vec::new(),
        }
    }

    /// A key's value. A null value counts as left out.
    pub fn get(&self, key: &str) -> Option<&Node> {
        let Content::Map(map) = &self.content else {
            return None;
        };
        map.get(key)
            .map(|(_, value)| value)
            .filter(|value| !value.is_null())
    }

    /// Reads a key's value, if it is there. A mistake in it names the key.
    pub fn field<T>(
        &self,
        key: &str,
        read: impl FnOnce(&Node) -> Result<T, Mistake>,
    ) -> Result<Option<T>, Mistake> {
        self.get(key)
            .map(read)
            .transpose()
            .map_err(|mistake| mistake.about(key))
    }

    pub fn is_filled(&self, key: &str) -> bool {
        self.get(key)
            .is_some_and(|value| value.as_text() != Some(""))
    }

    /// Like `field`, but an empty value counts as left out, as it does for programs in Go.
    pub fn filled_field<T>(
        &self,
        key: &str,
        read: impl FnOnce(&Node) -> Result<T, Mistake>,
    ) -> Result<Option<T>, Mistake> {
        if !self.is_filled(key) {
            return Ok(None);
        }
        self.field(key, read)
    }

    pub fn required<T>(
        &self,
        key: &str,
        read: impl FnOnce(&Node) -> Result<T, Mistake>,
    ) -> Result<T, Mistake> {
        self.field(key, read)?
            .ok_or_else(|| self.place.mistake(format!("`{key}` is missing; add it")))
    }

    /// Refuses anything but a map of these keys.
    pub fn allow_keys(&self, known: &[&str]) -> Result<(), Mistake> {
        let mut known_line = None;
        for (key, value) in self.entries()? {
            let name = key.text()?;
            if known.contains(&name) {
                known_line = Some(key.place.line);
                continue;
            }
            // Such a "key" is the rest of the value before it, which may be a password.
            if value.is_null() && known_line == Some(key.place.line) {
                let cause =
                    "between { and }, a comma ends a value; put quotes around text that holds one";
                return Err(key.place.mistake(cause));
            }
            // Such a "key" is the start of a command, or a value that lacks the space after its colon.
            if !pattern!(r"^[\w.-]{1,40}$").is_match(name) {
                let fix = "put a space after a key's colon, and quotes round text that holds `: `";
                return Err(key.place.mistake(format!("this is not a key; {fix}")));
            }
            let mut advice = did_you_mean(&name.to_lowercase(), known.iter().copied());
            if advice.is_empty() {
                advice = format!("; the keys here are {}", known.join(", "));
            }
            return Err(key.place.mistake(format!("unknown key `{name}`{advice}")));
        }
        Ok(())
    }

    pub fn is_not(&self, expected: &str) -> Mistake {
        let found = match self.content {
            Content::Null => "nothing; write a value, or remove the line",
            Content::Text(_) => "one value; check the colons and the indentation",
            Content::List(_) => "a list; text that starts with `[` or `- ` needs quotes",
            Content::Map(_) => {
                "`key: value` pairs; text that holds `: ` or starts with `{` needs quotes"
            }
            Content::Tagged => "a YAML tag; text that starts with `!` needs quotes",
        };
        self.place
            .mistake(format!("expected {expected}, but found {found}"))
    }
}

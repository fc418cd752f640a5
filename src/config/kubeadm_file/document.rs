//! One document of the file while it is checked, with what has been found in it.

use crate::config::yaml::{Mistake, Node, Place};
use serde_json::Value;
use std::fmt::Display;

pub struct Document {
    pub kind: String,
    pub value: Value,
    /// The same document, with the place of each value.
    pub tree: Node,
    pub mistakes: Vec<Mistake>,
    /// The fields that were left out, and that the user may miss.
    pub ignored: Vec<String>,
}

impl Document {
    /// The text at `pointer` as it was written, so that 1.30 is not 1.3.
    pub fn text(&self, pointer: &str) -> Option<String> {
        let node = pointer.split('/').skip(1).try_fold(&self.tree, Node::get)?;
        node.as_text().map(String::from)
    }

    pub fn take(&mut self, pointer: &str) -> Option<Value> {
        let (parent, key) = pointer.rsplit_once('/')?;
        let value = self
            .value
            .pointer_mut(parent)?
            .as_object_mut()?
            .shift_remove(key)?;
        Some(value).filter(|value| !value.is_null() && value != "")
    }

    pub fn refuse(&mut self, pointer: &str, cause: impl Display) {
        let mistake = self.place(pointer).mistake(cause).about(self.name(pointer));
        self.mistakes.push(mistake);
    }

    /// Leaves a field out, and remembers that for a warning.
    pub fn ignore(&mut self, pointer: &str) {
        if self.take(pointer).is_some() {
            self.ignored.push(self.name(pointer));
        }
    }

    fn name(&self, pointer: &str) -> String {
        format!("{}{}", self.kind, pointer.replace('/', "."))
    }

    fn place(&self, pointer: &str) -> Place {
        let mut node = &self.tree;
        let mut place = node.place;
        for name in pointer.split('/').skip(1) {
            let mut entries = node.entries().unwrap_or_default().into_iter();
            if let Some((key, value)) = entries.find(|(key, _)| key.as_text() == Some(name)) {
                place = key.place;
                node = value;
            }
        }
        place
    }
}

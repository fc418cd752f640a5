//! A step's inputs, in a form that is easy to read.

use super::step::{Input, Step};
use serde_json::Value;

/// Each input's label and text, and then each file that the step writes.
pub fn inputs(step: &Step) -> Vec<(String, String)> {
    let mut shown = Vec::new();
    for (name, input) in step
        .inputs
        .iter()
        .filter(|(name, _)| !name.starts_with("FILE_"))
    {
        let value = match input {
            Input::Text(text) => readable(text),
            Input::List(items) => format!("{items:?}"),
        };
        shown.push((name.clone(), value));
    }
    let paths = if step.has("FILE_PATHS") {
        step.list("FILE_PATHS")
    } else {
        &[]
    };
    for (index, path) in paths.iter().enumerate() {
        let mode = &step.list("FILE_MODES")[index];
        let service = &step.list("FILE_SERVICES")[index];
        let mut label = if mode.is_empty() {
            format!("remove {path}")
        } else {
            format!("write {path}, mode {mode}")
        };
        if !service.is_empty() {
            label += &format!(", for {service}");
        }
        let content = if path.ends_with("/routes.sh") {
            "<routes.sh>"
        } else if path.ends_with("/peers.sh") {
            "<peers.sh>"
        } else {
            &step.list("FILE_TEXTS")[index]
        };
        shown.push((label, content.to_owned()));
    }
    shown
}

/// A JSON object is shown as YAML, with its keys sorted.
fn readable(text: &str) -> String {
    let Ok(mut value @ Value::Object(_)) = serde_json::from_str(text) else {
        return text.to_owned();
    };
    value.sort_all_objects();
    let mut lines = String::new();
    write_tree(&mut lines, &value, 0);
    lines
}

fn write_tree(out: &mut String, tree: &Value, indent: usize) {
    let fields = tree
        .as_object()
        .into_iter()
        .flatten()
        .map(|(key, value)| (format!("{key}:"), value));
    let items = tree
        .as_array()
        .into_iter()
        .flatten()
        .map(|item| ("-".to_owned(), item));
    for (label, value) in fields.chain(items) {
        let inline = value.to_string();
        if let Some(text) = value.as_str().filter(|text| text.starts_with('{')) {
            *out += &indented(&format!("{label} '{text}'"), indent);
        } else if value.is_string() || inline.len() < 80 {
            *out += &indented(&format!("{label} {inline}"), indent);
        } else {
            *out += &indented(&label, indent);
            write_tree(out, value, indent + 2);
        }
    }
}

pub fn indented(text: &str, indent: usize) -> String {
    text.lines()
        .map(|line| format!("{}\n", format!("{:indent$}{line}", "").trim_end()))
        .collect()
}

//! Builds nodes from the parser's events. serde would lose the scalars' text and the keys' places.

use super::{Content, Mistake, Node, Place};
use crate::config::pattern;
use indexmap::IndexMap;
use serde_saphyr::granit_parser::{Event, Marker, Options, Parser, Tag};
use std::collections::HashMap;
use std::rc::Rc;

/// How many values all aliases together may stand for: a hundred a host in the largest cluster.
const MAX_ALIASED: usize = 500_000;

/// Every document of a YAML or JSON stream, without the empty ones.
pub fn trees(text: &str) -> Result<Vec<Node>, Mistake> {
    let mut options = Options::default();
    options.set_emit_comments(false);
    let mut builder = Builder::default();
    for event in Parser::new_from_str_with_options(text, options) {
        let (event, span) = event.map_err(|error| {
            let place = place(error.marker());
            let fix = likely_fix(text, place.line);
            place.mistake(format!("not valid YAML or JSON: {}; {fix}", error.info()))
        })?;
        builder.take(event, place(&span.start))?;
    }
    Ok(builder
        .documents
        .into_iter()
        .filter(|document| !document.is_null())
        .collect())
}

fn place(marker: &Marker) -> Place {
    Place {
        line: marker.line().max(1),
        column: marker.col() + 1,
    }
}

/// The parser takes one for text, so a colon or the indentation is lost without an error.
fn no_break_space(place: Place) -> Mistake {
    let cause = format!("line {} has a no-break space", place.line);
    place.mistake(cause).suggest("type a plain one")
}

fn likely_fix(text: &str, line: usize) -> String {
    // A no-break space looks like a space, and the parser trips only on a later line.
    let invisible = pattern!(r"^[^#]*(^ *|[:-])\u{a0}");
    if let Some(index) = text
        .lines()
        .take(line)
        .position(|line| invisible.is_match(line))
    {
        return format!("line {} has a no-break space; type a plain one", index + 1);
    }
    let line = text.lines().nth(line - 1).unwrap_or_default();
    let fix = if pattern!(r"^ *\t").is_match(line) {
        "indent with spaces, not tabs"
    } else if pattern!(r"\[\w*:[\w:]+\]").is_match(line) {
        "put quotes around a range or an IPv6 address"
    } else {
        "check the indentation, colons, quotes and brackets here and on the line before"
    };
    fix.to_owned()
}

#[derive(Default)]
struct Builder {
    documents: Vec<Node>,
    open: Vec<Collection>,
    /// Each anchor's node, and the number of values in it.
    anchors: HashMap<usize, (Node, usize)>,
    aliased: usize,
}

struct Collection {
    place: Place,
    anchor: usize,
    /// For a map, keys and values in turn.
    children: Vec<Node>,
    size: usize,
}

impl Builder {
    fn take(&mut self, event: Event, place: Place) -> Result<(), Mistake> {
        match event {
            Event::Scalar {
                value,
                style,
                anchor_id,
                tag,
                ..
            } => {
                let is_foreign = |tag: &Tag| !tag.is_yaml_core_schema() && tag.suffix() != "unsafe";
                if style.is_plain() && pattern!(r"^([\w.-]+:|-)\u{a0}").is_match(&value) {
                    return Err(no_break_space(place));
                }
                let content = match &*value {
                    _ if tag.as_deref().is_some_and(is_foreign) => Content::Tagged,
                    "" | "~" | "null" | "Null" | "NULL" if style.is_plain() => Content::Null,
                    text => Content::Text(text.into()),
                };
                self.add(Node { place, content }, 1 + value.len() / 64, anchor_id);
            }
            Event::SequenceStart { anchor_id, .. } | Event::MappingStart { anchor_id, .. } => {
                self.open.push(Collection {
                    place,
                    anchor: anchor_id,
                    children: Vec::new(),
                    size: 1,
                });
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                let Collection {
                    place,
                    anchor,
                    children,
                    size,
                } = self.open.pop().expect("a start");
                let is_list = matches!(event, Event::SequenceEnd { .. });
                let content = if is_list {
                    Content::List(children.into())
                } else {
                    map(&children)?
                };
                self.add(Node { place, content }, size, anchor);
            }
            Event::Alias { anchor_id, .. } => {
                let unfinished =
                    || place.mistake("an alias inside its own anchor never ends; remove it");
                let (node, size) = self
                    .anchors
                    .get(&anchor_id)
                    .cloned()
                    .ok_or_else(unfinished)?;
                self.aliased += size;
                if self.aliased > MAX_ALIASED {
                    let cause =
                        format!("the YAML aliases stand for more than {MAX_ALIASED} values");
                    return Err(place.mistake(cause).suggest("check for aliases of aliases"));
                }
                self.add(Node { place, ..node }, size, 0);
            }
            _ => {}
        }
        Ok(())
    }

    /// Adds a finished node to its parent. The parser gives anchor 0 to a node that has none.
    fn add(&mut self, node: Node, size: usize, anchor: usize) {
        if anchor != 0 {
            self.anchors.insert(anchor, (node.clone(), size));
        }
        match self.open.last_mut() {
            Some(parent) => {
                parent.children.push(node);
                parent.size += size;
            }
            None => self.documents.push(node),
        }
    }
}

fn map(children: &[Node]) -> Result<Content, Mistake> {
    let mut entries: IndexMap<Rc<str>, (Place, Node)> = IndexMap::new();
    for pair in children.chunks_exact(2) {
        let key = &pair[0];
        let value = &pair[1];
        let Content::Text(name) = &key.content else {
            return Err(key.is_not("a key"));
        };
        if name.starts_with('\u{a0}') {
            return Err(no_break_space(key.place));
        }
        if let Some((first, _)) = entries.insert(name.clone(), (key.place, value.clone())) {
            let cause = format!(
                "the key {name:?} is already on line {}; keep one of the two",
                first.line
            );
            return Err(key.place.bad_value(name, cause));
        }
    }
    // `<<: *defaults` adds the keys that the map lacks.
    if let Some((_, merged)) = entries.shift_remove("<<") {
        for source in merged.items() {
            let Content::Map(source) = &source.content else {
                return Err(source.is_not("a map after `<<`"));
            };
            for (name, entry) in source.iter() {
                entries.entry(name.clone()).or_insert_with(|| entry.clone());
            }
        }
    }
    Ok(Content::Map(entries.into()))
}

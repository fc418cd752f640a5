//! The cluster file's `addons`: plain names, manifests and Helm charts.

use crate::config::yaml::{self, Mistake, Node};
use crate::config::{Addon, AddonRequests, Chart, ChartSource, Source};
use crate::inventory::values;
use std::path::Path;

const KEYS: [&str; 7] = [
    "manifest",
    "chart",
    "repo",
    "version",
    "name",
    "namespace",
    "values",
];

/// The add-ons that are given by name.
pub fn named(list: &Node) -> Result<AddonRequests, Mistake> {
    let mut addons = AddonRequests::default();
    for item in list.items() {
        if item.as_text().is_some() {
            item.parse_with(|text| {
                if text.contains("://") || text.ends_with(".yaml") || text.ends_with(".yml") {
                    return Err("for a manifest, write `manifest:` before it".into());
                }
                addons.add(text)
            })?;
        }
    }
    Ok(addons)
}

/// The manifests and charts. `text` is the whole cluster file, from which a chart's inline values are read.
pub fn read(list: &Node, text: &str, folder: &Path) -> Result<Vec<Addon>, Mistake> {
    let mut addons = Vec::new();
    for (index, item) in list.items().iter().enumerate() {
        if item.as_text().is_some() {
            continue;
        }
        if item.keys() == ["load-balancer"] {
            return Err(item
                .place
                .mistake("write it with no colon, as load-balancer=RANGE"));
        }
        item.allow_keys(&KEYS)?;
        let pointer = if list.is_list() {
            format!("/addons/{index}/values")
        } else {
            "/addons/values".into()
        };
        let addon = match (item.get("manifest"), item.get("chart")) {
            (Some(_), None) if item.keys().len() > 1 => {
                return Err(item
                    .place
                    .mistake("a manifest is applied as it is written; remove its other keys"));
            }
            (Some(source), None) => {
                Addon::Manifest(source.parse_with(|text| Source::new(text, folder))?)
            }
            (None, Some(source)) => Addon::Chart(chart(item, source, text, &pointer, folder)?),
            _ => {
                return Err(item
                    .place
                    .mistake("an add-on needs either `manifest` or `chart`"));
            }
        };
        if let Addon::Chart(new) = &addon
            && has_release(&addons, new)
        {
            let cause = format!(
                "the release {} is there twice; give one a `name`",
                new.release
            );
            return Err(item.place.mistake(cause));
        }
        addons.push(addon);
    }
    Ok(addons)
}

fn has_release(addons: &[Addon], new: &Chart) -> bool {
    addons.iter().any(|addon| match addon {
        Addon::Chart(old) => old.release == new.release && old.namespace == new.namespace,
        Addon::Manifest(_) => false,
    })
}

/// `pointer` is the JSON pointer to this chart's `values` in `text`.
fn chart(
    item: &Node,
    source: &Node,
    text: &str,
    pointer: &str,
    folder: &Path,
) -> Result<Chart, Mistake> {
    let repo = item.field("repo", Node::parse)?;
    let version = item.get("version").map(Node::text).transpose()?;
    let source = source.parse_with(|text| ChartSource::new(text, repo, version, folder))?;
    let release = match item.field("name", Node::parse)? {
        Some(name) => name,
        None => source
            .short_name()
            .parse()
            .map_err(|_| item.place.mistake("give this chart a `name`"))?,
    };
    let values = |node: &Node| {
        let read = if node.is_map() {
            inline_values(text, pointer)
        } else {
            Chart::read_values(&values::path(node, folder)?)
        };
        read.map_err(|cause| node.place.mistake(cause))
    };
    let plain = Chart::new(source, release);
    Ok(Chart {
        namespace: item
            .field("namespace", Node::parse)?
            .unwrap_or(plain.namespace),
        values: item.field("values", values)?.unwrap_or(plain.values),
        ..plain
    })
}

/// Parses the file again, because Helm tells numbers from strings and a `Node` keeps only text.
fn inline_values(text: &str, pointer: &str) -> Result<String, String> {
    let documents = yaml::documents(text)?;
    let values = documents.first().and_then(|root| root.pointer(pointer));
    values
        .map(|values| values.to_string())
        .ok_or_else(|| "put them in a file, and name that".into())
}

//! A list of objects that one long kubectl keeps current. Starting a kubectl for every look would cost half a core.

use super::{Api, array, text};
use crate::failure::Result;
use crate::process::random_text;
use crate::remote::{Step, script};
use serde_json::Value;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

const SHORTEST_LIFETIME: Duration = Duration::from_secs(20);
const LONGEST_LIFETIME: Duration = Duration::from_secs(120);

/// How long a stream is followed before the list is read afresh: it cannot tell a frozen API server from a quiet one.
/// A master that is slow to list is asked less often, because the asking slows it further.
fn lifetime(listing_took: Duration) -> Duration {
    (listing_took * 10).clamp(SHORTEST_LIFETIME, LONGEST_LIFETIME)
}

pub struct Watch<T> {
    path: String,
    key: String,
    /// `None` for an object that does not count.
    view: fn(&Value) -> Option<T>,
    objects: BTreeMap<String, T>,
    /// When the running stream began, and how many of its lines have been read.
    stream: Option<(Instant, usize)>,
    lifetime: Duration,
}

impl<T: Clone> Watch<T> {
    pub fn new(path: &str, view: fn(&Value) -> Option<T>) -> Watch<T> {
        Watch {
            path: path.to_owned(),
            key: random_text(8),
            view,
            objects: BTreeMap::new(),
            stream: None,
            lifetime: SHORTEST_LIFETIME,
        }
    }

    pub fn now(&mut self, api: &Api) -> Result<Vec<T>> {
        if let Some((began, seen)) = self
            .stream
            .take()
            .filter(|(began, _)| began.elapsed() < self.lifetime)
        {
            let found = api.host.run(self.step("", seen))?;
            self.stream = found
                .get("events")
                .and_then(|lines| self.take(lines))
                .map(|read| (began, seen + read));
        }
        if self.stream.is_none() {
            let asked = Instant::now();
            let list = api.get_raw(&self.path)?;
            self.lifetime = lifetime(asked.elapsed());
            self.objects.clear();
            array(&list["items"]).for_each(|object| self.put(object, true));
            let from = format!(
                "{}?watch=1&resourceVersion={}",
                self.path,
                text(&list["metadata"]["resourceVersion"])
            );
            api.host.run(self.step(&from, 0))?;
            self.stream = Some((Instant::now(), 0));
        }
        Ok(self.objects.values().cloned().collect())
    }

    fn step(&self, from: &str, seen: usize) -> Step {
        let step = Step::reads("ask the API server", script!("kube/watch")).text("KEY", &self.key);
        step.text("FROM", from)
            .text("SEEN", seen)
            .text("LIFETIME", self.lifetime.as_secs())
    }

    /// Returns how many lines were whole, or `None` if the stream is over.
    fn take(&mut self, lines: &str) -> Option<usize> {
        if lines.lines().last() == Some("ended") {
            return None;
        }
        let events: Vec<Value> = lines
            .lines()
            .map_while(|line| serde_json::from_str(line).ok())
            .collect();
        for event in &events {
            match event["type"].as_str()? {
                "ERROR" => return None,
                kind => self.put(&event["object"], kind != "DELETED"),
            }
        }
        Some(events.len())
    }

    fn put(&mut self, object: &Value, exists: bool) {
        let name = text(&object["metadata"]["name"]);
        let view = if exists { (self.view)(object) } else { None };
        match view {
            Some(view) => self.objects.insert(name, view),
            None => self.objects.remove(&name),
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slow_master_is_listed_less_often() {
        let lifetimes = [0, 2, 8, 20].map(|took| lifetime(Duration::from_secs(took)).as_secs());
        assert_eq!(lifetimes, [20, 20, 80, 120]);
    }

    #[test]
    fn follows_whole_events_until_the_stream_is_over() {
        let event = |kind: &str, name: &str, n: u8| {
            serde_json::json!({"type": kind, "object": {"metadata": {"name": name}, "n": n}})
                .to_string()
        };
        let mut watch = Watch::new("", |object| object["n"].as_u64());
        let lines = [
            event("ADDED", "a", 1),
            event("ADDED", "b", 2),
            event("MODIFIED", "a", 3),
            event("DELETED", "b", 2),
        ];
        assert_eq!(
            watch.take(&format!("{}\n{{\"type\": \"ADD", lines.join("\n"))),
            Some(4)
        );
        assert_eq!(Vec::from_iter(watch.objects.clone()), [("a".to_owned(), 3)]);
        assert_eq!(watch.take(""), Some(0));
        assert_eq!(watch.take(&event("ERROR", "", 0)), None);
        assert_eq!(watch.take("{\"type\": \"ADD\nended"), None);
    }
}

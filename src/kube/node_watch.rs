//! The poller of Nodes. It asks only about those that someone is waiting for.

use super::poller::{Poller, Snapshot};
use super::{Api, NodeView};
use crate::failure::Result;
use crate::spec::NodeName;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Instant;

/// More names than this would make too long a URL.
const MOST_NAMES: usize = 256;

pub struct NodeWatch<'a> {
    api: Api<'a>,
    poller: Poller<Vec<NodeView>>,
    /// Each awaited node, and whether its lease is needed too.
    awaited: Mutex<BTreeMap<String, bool>>,
}

impl<'a> NodeWatch<'a> {
    pub fn new(api: Api<'a>) -> NodeWatch<'a> {
        NodeWatch { api, poller: Poller::default(), awaited: Mutex::default() }
    }

    pub fn follow(&self, name: &str, with_lease: bool) {
        self.awaited.lock().unwrap().insert(name.to_owned(), with_lease);
    }

    pub fn forget(&self, name: &str) {
        self.awaited.lock().unwrap().remove(name);
    }

    pub fn after(&self, moment: Instant) -> Result<Arc<Snapshot<Vec<NodeView>>>> {
        self.poller.after(moment, || self.ask())
    }

    fn ask(&self) -> Result<Vec<NodeView>> {
        let awaited = self.awaited.lock().unwrap().clone();
        let is_plain = |(name, lease): (&String, &bool)| {
            !lease && name.parse::<NodeName>().is_ok_and(|name| name.fits_label())
        };
        if self.api.own_node.is_none() && awaited.len() <= MOST_NAMES && awaited.iter().all(is_plain) {
            let names: Vec<String> = awaited.into_keys().collect();
            let nodes = self.api.nodes_named(&names);
            // They are selected by their hostname label, which in another tool's cluster may not be their name.
            let lacks_one =
                |nodes: &Vec<NodeView>| names.iter().any(|name| nodes.iter().all(|node| node.name != *name));
            if !nodes.as_ref().is_ok_and(lacks_one) {
                return nodes;
            }
        }
        self.api.nodes()
    }
}

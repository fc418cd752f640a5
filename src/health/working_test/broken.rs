//! What the working test says of a node that has failed it.

use crate::failure::Failure;
use crate::fleet::OnHost;
use crate::health::nodes::JudgedNode;
use crate::remote::Host;
use std::sync::Arc;

/// The step that its failures name.
pub const STEP: &str = "working test";

#[derive(Clone)]
pub struct Broken {
    pub host: Arc<Host>,
    pub node: String,
    pub failure: Failure,
    /// New pods of kube-proxy and of the network could cure it, since they put their rules and files back.
    pub restart_may_help: bool,
}

impl Broken {
    pub(super) fn beyond_repair(node: &JudgedNode, failure: Failure) -> Broken {
        Broken {
            host: node.host.clone(),
            node: node.name.clone(),
            failure,
            restart_may_help: false,
        }
    }
}

impl OnHost for Broken {
    fn host(&self) -> &Arc<Host> {
        &self.host
    }
}

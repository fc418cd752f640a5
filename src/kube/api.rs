//! kubectl on a host: the master with its admin credentials, or a worker with its kubelet's.

use super::{NodeView, PodView, array, objects};
use crate::failure::{Context, Result};
use crate::remote::{Host, Step, script};
use serde_json::Value;
use std::sync::Arc;
use std::time::Duration;

const NOT_JSON: &str = "kubectl printed something other than JSON";

#[derive(Clone)]
pub struct Api {
    pub host: Arc<Host>,
    /// Set when `host` is a worker, which asks with its own credentials and sees only itself.
    pub own_node: Option<String>,
}

impl Api {
    pub fn of(master: &Arc<Host>) -> Api {
        Api {
            host: master.clone(),
            own_node: None,
        }
    }

    pub fn as_node(host: &Arc<Host>, name: &str) -> Api {
        Api {
            host: host.clone(),
            own_node: Some(name.to_owned()),
        }
    }

    pub fn read(&self, arguments: &[&str]) -> Result<String> {
        self.read_given(arguments, "")
    }

    pub fn read_given(&self, arguments: &[&str], input: &str) -> Result<String> {
        let step = Step::reads("ask the API server", script!("kube/kubectl"))
            .text(
                "IDENTITY",
                if self.own_node.is_some() {
                    "kubelet"
                } else {
                    "admin"
                },
            )
            .text("KUBECTL_SECONDS", 20)
            .list("ARGUMENTS", arguments);
        Ok(self
            .host
            .run(step.text("INPUT", input).text("ATTEMPTS", 1))?
            .text("output")
            .to_owned())
    }

    /// `kubectl get ARGUMENTS -o json`; null when nothing is printed.
    pub fn get(&self, arguments: &[&str]) -> Result<Value> {
        self.get_given(arguments, "")
    }

    /// These objects as they are now. Any that does not exist is left out.
    pub fn current(&self, objects: &[Value]) -> Result<Vec<Value>> {
        let found = self.get_given(&["-f", "-", "--ignore-not-found"], &objects::list(objects))?;
        Ok(objects::flatten([found]))
    }

    fn get_given(&self, arguments: &[&str], input: &str) -> Result<Value> {
        match self
            .read_given(&[&["get"], arguments, &["-o", "json"]].concat(), input)?
            .as_str()
        {
            "" => Ok(Value::Null),
            json => serde_json::from_str(json).or_fail(NOT_JSON),
        }
    }

    /// Cheaper than `get`, since kubectl has nothing to look up or to format. Items lack their `kind`.
    pub fn get_raw(&self, path: &str) -> Result<Value> {
        serde_json::from_str(&self.read(&["get", "--raw", path])?).or_fail(NOT_JSON)
    }

    /// The step for a kubectl call that changes the cluster. It must be safe to repeat.
    pub fn change_step(name: &str, arguments: &[&str], input: &str) -> Step {
        let step = Step::changes(name, script!("kube/kubectl"))
            .text("IDENTITY", "admin")
            .list("ARGUMENTS", arguments);
        step.text("INPUT", input)
            .text("ATTEMPTS", 4)
            .text("KUBECTL_SECONDS", 120)
    }

    /// The step that annotates a Node. An empty value removes the annotation.
    pub fn annotate_step(name: &str, node: &str, key: &str, value: &str) -> Step {
        let change = if value.is_empty() {
            format!("{key}-")
        } else {
            format!("{key}={value}")
        };
        Self::change_step(
            name,
            &["annotate", "node", node, "--overwrite", &change],
            "",
        )
    }

    pub fn change(&self, name: &str, arguments: &[&str], input: &str) -> Result<()> {
        self.host
            .run(Self::change_step(name, arguments, input))
            .map(drop)
    }

    pub fn apply_step(name: &str, manifest: &str) -> Step {
        Self::change_step(
            name,
            &["apply", "--server-side", "--force-conflicts", "-f", "-"],
            manifest,
        )
    }

    /// Fails if the API server, or a webhook behind it, would not take the manifest now.
    pub fn rehearse(&self, manifest: &str) -> Result<()> {
        let arguments = [
            "apply",
            "--server-side",
            "--force-conflicts",
            "--dry-run=server",
            "-f",
            "-",
        ];
        self.read_given(&arguments, manifest).map(drop)
    }

    pub fn apply(&self, name: &str, manifest: &str) -> Result<()> {
        self.host.run(Self::apply_step(name, manifest)).map(drop)
    }

    pub fn delete_node(name: &str) -> Step {
        Self::change_step(
            "delete its Node",
            &["delete", "node", "--ignore-not-found", name],
            "",
        )
    }

    pub fn nodes(&self) -> Result<Vec<NodeView>> {
        let list = match &self.own_node {
            Some(name) => self.get(&[
                "node,lease",
                name,
                "-n",
                "kube-node-lease",
                "--ignore-not-found",
            ])?,
            None => self.get(&["nodes,leases", "-n", "kube-node-lease"])?,
        };
        Ok(NodeView::all_in(&list))
    }

    /// The control plane's pods as this master's kubelet has them. The API server's copies can be out of date.
    pub fn control_plane_pods(&self, node: &str) -> Result<Vec<PodView>> {
        let list = self.get_raw(&format!("/api/v1/nodes/{node}/proxy/pods"))?;
        Ok(array(&list["items"])
            .filter(|pod| {
                let metadata = &pod["metadata"];
                metadata["labels"]["tier"] == "control-plane"
                    && metadata["annotations"]["kubernetes.io/config.source"] == "file"
            })
            .filter_map(PodView::of)
            .collect())
    }

    /// The step that waits for a master's own API server. It fails early when the control plane cannot come up.
    pub fn wait_step(patience: Duration) -> Step {
        Step::reads("wait for the API server", script!("kube/await-api"))
            .text("PATIENCE", patience.as_secs())
            .within(patience.as_secs() + 30)
            .involving_services()
    }
}

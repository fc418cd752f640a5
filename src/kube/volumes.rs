//! What matters about a PersistentVolume: whose it is, and whether it is a folder on one node.

use super::{Api, NodeView, array, text};
use crate::failure::Result;
use serde_json::{Value, json};

pub struct VolumeView {
    pub name: String,
    /// As `namespace/name`.
    pub claim: Option<String>,
    /// The folder or device, for a `local` or `hostPath` volume.
    pub path: Option<String>,
    /// It is a `local` folder, or one that the `storage` add-on made. Any other `hostPath` may be the host's own files.
    pub is_own_folder: bool,
    terms: Vec<Value>,
}

impl VolumeView {
    pub fn all(api: &Api) -> Result<Vec<VolumeView>> {
        Ok(array(&api.get(&["pv"])?["items"])
            .map(VolumeView::of)
            .collect())
    }

    fn of(volume: &Value) -> VolumeView {
        let spec = &volume["spec"];
        let claim = &spec["claimRef"];
        let path = spec["local"]["path"]
            .as_str()
            .or(spec["hostPath"]["path"].as_str());
        let maker = text(&volume["metadata"]["annotations"]["pv.kubernetes.io/provisioned-by"]);
        VolumeView {
            name: text(&volume["metadata"]["name"]),
            claim: claim["name"]
                .as_str()
                .map(|name| format!("{}/{name}", text(&claim["namespace"]))),
            is_own_folder: (spec["local"].is_object() || maker.contains("local-path"))
                && path.is_some_and(|path| path.starts_with('/'))
                && spec["volumeMode"] != "Block",
            path: path.map(Into::into),
            terms: array(&spec["nodeAffinity"]["required"]["nodeSelectorTerms"])
                .cloned()
                .collect(),
        }
    }

    pub fn is_only_on(&self, node: &NodeView) -> bool {
        let names_it = |rule: &Value| {
            let values = &rule["values"];
            rule["operator"] == "In"
                && (*values == json!([node.hostname_label()]) || *values == json!([node.name]))
        };
        let is_for_it = |term: &Value| {
            array(&term["matchExpressions"])
                .chain(array(&term["matchFields"]))
                .any(names_it)
        };
        !self.terms.is_empty() && self.terms.iter().all(is_for_it)
    }

    /// Its claim, which users know better than its name.
    pub fn label(&self) -> &str {
        self.claim.as_ref().unwrap_or(&self.name)
    }
}

//! From the file's text to what a run needs of it, or to a list of all its mistakes.

use super::document::Document;
use super::master::KubeadmMaster;
use super::{fields, older, reserved};
use crate::config::kubeadm_overrides::{KINDS, KubeadmOverrides, api_version};
use crate::config::{did_you_mean, files, yaml};
use std::path::Path;

#[derive(Debug, Default)]
pub struct KubeadmFile {
    pub overrides: KubeadmOverrides,
    pub master: KubeadmMaster,
    /// What was left out.
    pub notes: Vec<String>,
}

impl KubeadmFile {
    pub fn read(path: &Path) -> Result<KubeadmFile, String> {
        let text = files::read_text(path)?;
        let name = path.display().to_string();
        // This reader refuses aliases that multiply before it expands any, and says where a mistake is.
        let trees = yaml::trees(&text).map_err(|mistake| mistake.in_file(&name))?;
        let values = yaml::documents(&text).map_err(|reason| format!("{name}: {reason}"))?;

        let mut file = KubeadmFile::default();
        let mut mistakes = Vec::new();
        let mut ignored = Vec::new();
        for (tree, value) in trees.into_iter().zip(values) {
            let mut document = Document {
                kind: value["kind"].as_str().unwrap_or("a document").to_owned(),
                value,
                tree,
                mistakes: Vec::new(),
                ignored: Vec::new(),
            };
            file.add(&mut document);
            mistakes.extend(
                document
                    .mistakes
                    .into_iter()
                    .map(|mistake| mistake.in_file(&name)),
            );
            ignored.extend(document.ignored);
        }
        if mistakes.len() > 1 {
            return Err(format!(
                "{name} has {} mistakes:\n    {}",
                mistakes.len(),
                mistakes.join("\n    ")
            ));
        }
        if let Some(only) = mistakes.pop() {
            return Err(only);
        }
        if !ignored.is_empty() {
            file.notes.push(format!(
                "{name}: not used, because k8s-cluster sets these itself: {}",
                ignored.join(", ")
            ));
        }
        Ok(file)
    }

    fn add(&mut self, document: &mut Document) {
        if matches!(
            document.kind.as_str(),
            "ResetConfiguration" | "UpgradeConfiguration"
        ) {
            return document.ignored.push(document.kind.clone());
        }
        let Some(current) = api_version(&document.kind) else {
            let known = KINDS.map(|(kind, _)| kind);
            let guess = did_you_mean(&document.kind, known);
            return document.refuse(
                "",
                format!("its `kind` must be one of {}{guess}", known.join(", ")),
            );
        };
        let given = document.text("/apiVersion");
        let is_kubeadms = current.starts_with("kubeadm.");
        // A document without a version may be in either form.
        if is_kubeadms
            && given
                .as_deref()
                .is_none_or(|given| older::VERSIONS.contains(&given))
        {
            if let Some(moved) = older::convert(document) {
                self.overrides.add(moved);
            }
        } else if given.is_some_and(|given| given != current) {
            document.refuse("/apiVersion", format!("write {current}"));
        }
        fields::check(document);
        reserved::take_out(document, &mut self.master);
        self.overrides.add(document.value.take());
    }
}

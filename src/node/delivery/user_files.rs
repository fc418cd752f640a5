//! Putting the user's own files on a host.

use crate::artifacts::hash_file;
use crate::config::Upload;
use crate::failure::{Context, Result};
use crate::node::{Facts, SurveyedHost};
use crate::remote::{Results, Step, script};

/// Each file with its SHA-256.
pub struct Uploads(Vec<(Upload, String)>);

impl Uploads {
    pub fn read(wanted: &[Upload]) -> Result<Uploads> {
        let mut uploads = Vec::new();
        for upload in wanted {
            let sum = hash_file(&upload.from)
                .or_usage(format!("cannot read {}", upload.from.display()))?;
            uploads.push((upload.clone(), sum));
        }
        Ok(Uploads(uploads))
    }

    /// Uploads the files for this node's role that are not in place already.
    pub fn send(&self, node: &SurveyedHost) -> Result<()> {
        let SurveyedHost { host, machine, .. } = node;
        let mut own = Vec::new();
        for (upload, sum) in &self.0 {
            if upload.hosts.include(machine.is_master()) {
                own.push((for_host(upload, &machine.facts), sum));
            }
        }
        if own.is_empty() {
            return Ok(());
        }
        let inspect = Step::reads(
            "look at the files to upload",
            script!("node/delivery/inspect-files"),
        )
        .list("TARGETS", own.iter().map(|(upload, _)| &upload.to));
        let inspected = host.run(inspect.within(300))?;
        for (upload, sum) in &own {
            host.run_if(step(upload, sum, &inspected))?;
        }
        Ok(())
    }
}

/// The same file for this host: `~/` and an empty owner are the login user's.
fn for_host(upload: &Upload, facts: &Facts) -> Upload {
    let mut own = upload.clone();
    if let Some(rest) = upload.to.strip_prefix('~') {
        own.to = format!("{}{rest}", facts.login.home);
    }
    if own.owner.is_empty() {
        own.owner = facts.login.user.clone();
    }
    own
}

/// A dry run shows no diff for it, since nothing says which parts of the user's file are secret.
fn step(upload: &Upload, sum: &str, inspected: &Results) -> Option<Step> {
    let mode = format!("{:o}", upload.mode);
    let found: Vec<&str> = inspected.text(&upload.to).split(' ').collect();
    if found.starts_with(&[sum, &mode]) && found[2..].contains(&upload.owner.as_str()) {
        return None;
    }
    let step = Step::changes(
        format!("upload {}", upload.to),
        script!("node/delivery/upload"),
    )
    .text(
        "NAME",
        upload
            .from
            .file_name()
            .unwrap_or_default()
            .to_string_lossy(),
    )
    .text("SUM", sum)
    .text("TARGET", &upload.to)
    .text("MODE", mode)
    .text("OWNER", &upload.owner);
    Some(step.uploads(vec![upload.from.clone()]))
}

//! Putting the user's own files on a host, and restarting what reads them.

use crate::artifacts::hash_file;
use crate::config::Upload;
use crate::failure::{Context, Result};
use crate::node::live_config::{ENCRYPTION_FLAG, LiveConfig, REWRITE_SECRETS};
use crate::node::{Marker, SurveyedHost};
use crate::remote::{Results, Service, Step, script};
use crate::report;
use std::collections::BTreeSet;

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
    /// Returns whether containerd or the kubelet has been marked for a restart.
    pub fn send(&self, node: &SurveyedHost, restarts_components: bool) -> Result<bool> {
        let SurveyedHost { host, machine, .. } = node;
        let mut own = Vec::new();
        for (upload, sum) in &self.0 {
            if upload.hosts.include(machine.is_master()) {
                own.push((upload, sum));
            }
        }
        if own.is_empty() {
            return Ok(false);
        }
        let inspect = Step::reads(
            "look at the files to upload",
            script!("node/delivery/inspect-files"),
        )
        .list("TARGETS", own.iter().map(|(upload, _)| &upload.to));
        let inspected = host.run(inspect.within(300))?;
        let live = LiveConfig::of(&machine.facts);
        let mut has_marked_a_service = false;
        let mut due = BTreeSet::new();
        let mut read_files = Vec::new();
        for (upload, sum) in &own {
            // etcd reads only certificates, and loads new ones by itself.
            let readers = live
                .components
                .iter()
                .filter(|one| restarts_components && one.name != "etcd" && one.reads(&upload.to));
            let readers = Vec::from_iter(readers.map(|one| one.name));
            if !readers.is_empty() {
                read_files.push(&upload.to);
            }
            let is_cut_short =
                |name: &&&'static str| machine.facts.has_marker(Marker::RestartComponent(name));
            due.extend(readers.iter().filter(is_cut_short).copied());
            if is_in_place(upload, sum, &inspected) {
                continue;
            }
            let mut service = None;
            if machine.is_member() && !machine.is_managed_elsewhere() {
                service = service_that_reads(&live, &upload.to);
            }
            has_marked_a_service |= service.is_some();
            let step = step(upload, sum).list("COMPONENTS", &readers);
            host.run(step.text("SERVICE", service.map_or("", Service::name)))?;
            due.extend(readers);
            if let Some(api_server) = live.component("kube-apiserver")
                && api_server.reads_as(ENCRYPTION_FLAG, &upload.to)
            {
                report::note(Some(&host.label), REWRITE_SECRETS);
            }
        }
        // Only now, since a new certificate does not work with its old key.
        if !due.is_empty() {
            let names = Vec::from_iter(due);
            let step = Step::changes(
                format!("restart {}", names.join(", ")),
                script!("node/delivery/restart-readers"),
            )
            .using(script!("kube/components"))
            .list("COMPONENTS", names)
            .list("TARGETS", read_files);
            host.run(step.within(900))?;
        }
        Ok(has_marked_a_service)
    }
}

fn service_that_reads(live: &LiveConfig, path: &str) -> Option<Service> {
    if path.starts_with("/etc/containerd/conf.d/") {
        return Some(Service::Containerd);
    }
    live.kubelet_reads(path).then_some(Service::Kubelet)
}

fn is_in_place(upload: &Upload, sum: &str, inspected: &Results) -> bool {
    let found: Vec<&str> = inspected.text(&upload.to).split(' ').collect();
    found.starts_with(&[sum, &format!("{:o}", upload.mode)])
        && found[2..].contains(&upload.owner.as_str())
}

/// A dry run shows no diff for it, since nothing says which parts of the user's file are secret.
fn step(upload: &Upload, sum: &str) -> Step {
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
    .text("MODE", format!("{:o}", upload.mode))
    .text("OWNER", &upload.owner);
    step.uploads(vec![upload.from.clone()])
}

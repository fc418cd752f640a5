//! The hand edits that a restored master gets: those in the backup, and over them those that it has now.

use crate::artifacts::Component;
use crate::config::Check;
use crate::failure::Result;
use crate::node::facts::kubelet_flags;
use crate::node::install::Installer;
use crate::node::kubeadm::configuration;
use crate::node::kubeadm::hand_edits::Edits;
use crate::node::kubeadm::patches::{self, Kubeadm, ManifestEdits, Place};
use crate::node::kubeadm::{Kept, kubelet_flag_edits};
use crate::node::{Marker, Operation, SurveyedHost};
use crate::remote::Results;
use crate::report;
use crate::survey::Survey;
use serde::{Deserialize, Serialize};

/// The lead master's own edits, which may be newer than the backup. A marker holds them as JSON until the restore ends.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct PresentEdits {
    manifests: ManifestEdits,
    kubelet: Edits,
    kubelet_flags: Vec<kubelet_flags::Flag>,
}

impl PresentEdits {
    /// It comes before any change, while the host still has the kubeadm that wrote its files.
    pub fn find(survey: &Survey) -> Result<PresentEdits> {
        let spec = &survey.spec;
        let SurveyedHost { host, machine, .. } = survey.lead();
        let facts = &machine.facts;
        // One of them may be what broke the cluster.
        if spec.skips(Check::Edits) {
            return Ok(PresentEdits::default());
        }
        if facts.is_in_the_middle_of(Operation::Restore) {
            let noted = facts.marker(Marker::EditsBeforeRestore);
            return Ok(noted
                .and_then(|json| serde_json::from_str(json).ok())
                .unwrap_or_default());
        }
        let config = configuration::cluster_config(spec, Some(machine));
        let mut manifests =
            match ManifestEdits::on_master(host, facts, &config, &Place::of(spec, machine)) {
                // A damaged master is what a restore is for, and its files are kept in the copy.
                Err(failure) if !failure.is_interruption() => {
                    let warning =
                        format!("only the backup's hand edits are kept: {}", failure.message);
                    report::warn(Some(&host.label), &warning);
                    ManifestEdits::default()
                }
                edits => edits?,
            };
        let kubelet = facts
            .program(Component::Kubelet)
            .and_then(|program| program.version);
        if kubelet.as_ref() != Some(&spec.version) {
            manifests = manifests.for_another_version(spec)?;
        }
        Ok(PresentEdits {
            manifests,
            kubelet: patches::kubelet_edits(spec, facts),
            kubelet_flags: kubelet_flag_edits(facts),
        })
    }

    /// A marker that is there already must not outlive the edits that it holds.
    fn need_the_marker(&self, survey: &Survey) -> bool {
        *self != PresentEdits::default()
            || survey
                .lead()
                .machine
                .facts
                .has_marker(Marker::EditsBeforeRestore)
    }

    pub fn forget(&self, survey: &Survey) -> Result<()> {
        if self.need_the_marker(survey) {
            let step = Marker::EditsBeforeRestore.clear("forget its earlier hand edits");
            survey.lead().host.run(step.housekeeping())?;
        }
        Ok(())
    }

    pub fn touch_the_control_plane(&self) -> bool {
        self.manifests != ManifestEdits::default()
    }

    /// Joins them with the edits of the backup that was `unpacked`, and notes them for a run that has to resume.
    pub fn keep(
        &self,
        survey: &Survey,
        installer: &Installer,
        kubeadm: Kubeadm,
        unpacked: &Results,
    ) -> Result<Kept> {
        let spec = &survey.spec;
        let SurveyedHost { host, machine, .. } = survey.lead();
        let place = Place::of(spec, machine);
        let config = configuration::cluster_config(spec, Some(machine));
        let of_backup = ManifestEdits::find(host, kubeadm, unpacked, config.clone(), &place);
        let mut edits = ManifestEdits::unless_skipped(spec, of_backup)?;
        edits.extend(self.manifests.clone());
        edits.give_way_to(&spec.asked_kubeadm);
        edits.announce(host);
        let (mut patches, files) = edits.patches(host, kubeadm, &config, &place)?;
        patches::require_files(host, &files, |path| {
            let in_backup = path.replacen("/etc/kubernetes/", "./", 1);
            installer.uploads(path) || unpacked.text("files").lines().any(|name| name == in_backup)
        })?;

        let mut kubelet = self.kubelet.clone();
        kubelet.give_way_to(
            spec.asked_kubeadm
                .get("KubeletConfiguration", "")
                .unwrap_or_default(),
        );
        patches.extend(patches::of_kubelet(&kubelet));
        if self.need_the_marker(survey) {
            let json = serde_json::to_string(self).expect("plain data");
            host.run(Marker::EditsBeforeRestore.set("note its hand edits", &json))?;
        }
        Ok(Kept {
            patches,
            files,
            kubelet_flags: self.kubelet_flags.clone(),
        })
    }
}

//! Getting the images of a user's own archive into containerd.

use super::relay::Relay;
use crate::artifacts::image_archive::{Image, ImageArchive};
use crate::failure::{Failure, Result};
use crate::node::Facts;
use crate::remote::{Host, Results, Step, script};
use crate::report;
use serde_json::Value;

fn platform(facts: &Facts) -> String {
    match facts.architecture() {
        Some(architecture) => format!("linux/{architecture}"),
        None => format!("linux/{}", facts.processor),
    }
}

pub fn require_platform(host: &Host, facts: &Facts, images: &[&Image]) -> Result<()> {
    let platform = platform(facts);
    let Some(Image {
        name, platforms, ..
    }) = images
        .iter()
        .find(|image| !image.platforms.contains(&platform))
    else {
        return Ok(());
    };
    let held = match Vec::from_iter(platforms.iter().cloned()).join(" and ") {
        none if none.is_empty() => "no platform".to_owned(),
        some => some,
    };
    let message = format!(
        "the archive has {name} for {held}, and {} is {platform}; nothing was changed",
        host.label
    );
    Err(Failure::refused(message).hint(format!(
        "build it with --platform {platform}, or choose other nodes with --on"
    )))
}

/// Copies the archive and imports it, unless the host has all of its images, pinned.
pub fn load(relay: &Relay, host: &Host, facts: &Facts, archive: &ImageArchive) -> Result<()> {
    let images = &archive.images;
    let names = || images.iter().map(|image| &image.name);
    let found = host.run(
        Step::reads("find the images", script!("node/delivery/find-images"))
            .list("IMAGES", names()),
    )?;
    if images.iter().all(|image| is_there(image, &found)) {
        return Ok(());
    }
    let step = Step::changes(
        format!("load {}", archive.label),
        script!("node/delivery/import"),
    )
    .text(
        "ARCHIVE",
        archive.path.file_name().unwrap_or_default().display(),
    )
    .text("PLATFORM", platform(facts))
    .list("IMAGES", names())
    .list("IMPORTED_AS", images.iter().map(|image| &image.imported_as));
    if !host.is_dry_run() {
        report::step(&host.label, &format!("copy {}", archive.label));
        relay.copy(host, &host.make_room()?, &[archive.file()?])?;
    }
    host.run(step.within(1800)).map(drop)
}

fn is_there(image: &Image, found: &Results) -> bool {
    let Some((digest, manifest)) = found.text(&image.name.to_string()).split_once(' ') else {
        return false;
    };
    let manifest: Value = serde_json::from_str(manifest).unwrap_or_default();
    digest == image.digest || manifest["config"]["digest"] == image.digest
}

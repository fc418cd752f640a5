//! The steps that copy a node's volumes, and put such copies back.

use crate::artifacts::backup::Volume;
use crate::remote::{Step, script};

/// Copying a large volume over a thin link takes hours. A link that stalls is noticed within a minute.
const COPY_SECONDS: u64 = 24 * 3600;
const PLACES: &str = script!("maintain/volumes/places");

/// Returns `missing:PATH`, `trouble:PATH`, `real:PATH` and `device:PATH`.
/// `bytes` gives the room that a volume is about to need.
pub fn inspect(volumes: &[&Volume], bytes: impl Fn(&Volume) -> u64) -> Step {
    Step::reads(
        "look at its volumes",
        script!("maintain/volumes/inspect-volumes"),
    )
    .using(PLACES)
    .list("PATHS", volumes.iter().map(|volume| &volume.path))
    .list("SIZES", volumes.iter().map(|volume| bytes(volume)))
    .within(600)
}

/// Streams from the host, and returns `changed`.
pub fn read(volume: &Volume) -> Step {
    Step::reads(
        format!("copy the volume {}", volume.label()),
        script!("maintain/volumes/read-volume"),
    )
    .using(PLACES)
    .text("VOLUME", &volume.path)
    .within(COPY_SECONDS)
}

/// Streams to the host, and returns the `folder`.
pub fn stage(volume: &Volume) -> Step {
    Step::changes(
        format!("bring the volume {}", volume.label()),
        script!("maintain/volumes/stage-volume"),
    )
    .using(PLACES)
    .text("VOLUME", &volume.path)
    .within(COPY_SECONDS)
}

pub fn replace(volumes: &[&Volume]) -> Step {
    Step::changes(
        "put its volumes back",
        script!("maintain/volumes/replace-volumes"),
    )
    .using(PLACES)
    .list(
        "NAMES",
        volumes
            .iter()
            .flat_map(|volume| volume.with_twins())
            .map(|volume| &volume.name),
    )
    .list("PATHS", volumes.iter().map(|volume| &volume.path))
    .within(COPY_SECONDS)
}

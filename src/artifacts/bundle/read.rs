//! Opening a bundle, which checks every byte of it.

use super::{BLOBS, Bundle, CONTENTS, CONTENTS_SUM, Contents, FORMAT};
use crate::artifacts::checksum::{copy_and_hash, sha256_of};
use crate::config::{Options, pattern};
use crate::failure::{Context, Failure, Result};
use crate::process::interrupt;
use serde_json::Value;
use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::OnceLock;

const LONGEST_TEXT: u64 = 16 * 1024 * 1024;

#[derive(Default)]
struct Scan {
    texts: HashMap<String, String>,
    blobs: HashMap<String, (u64, u64)>,
    /// The first entry that no bundle of this format has.
    unexpected_entry: Option<String>,
}

impl Bundle {
    /// The bundle that `--bundle` names. It is read and checked once, however many parts a run has.
    pub fn of_run(options: &Options) -> Result<Option<&'static Bundle>> {
        static OPENED: OnceLock<Result<Bundle>> = OnceLock::new();
        let Some(path) = &options.bundle else {
            return Ok(None);
        };
        OPENED
            .get_or_init(|| Bundle::open(path))
            .as_ref()
            .map(Some)
            .map_err(Clone::clone)
    }

    pub fn open(path: &Path) -> Result<Bundle> {
        let file =
            File::open(path).or_usage(format!("cannot read the bundle {}", path.display()))?;
        let refusal = |reason: String| {
            Failure::refused(format!("{} {reason}; nothing was changed", path.display()))
                .hint("copy it again, or make a new one with: k8s-cluster bundle")
        };
        let damaged = |cause: &dyn std::fmt::Display| {
            refusal(format!("is damaged, or is not a bundle ({cause})"))
        };
        let scanned = scan(file);
        interrupt::check()?;
        let Scan {
            texts,
            blobs,
            unexpected_entry,
        } = scanned.map_err(|error| damaged(&error))?;

        let text = texts
            .get(CONTENTS)
            .ok_or_else(|| damaged(&format!("it has no {CONTENTS}")))?;
        let json: Value = serde_json::from_str(text).map_err(|error| damaged(&error))?;
        if json["format"]
            .as_u64()
            .is_some_and(|format| format > FORMAT)
        {
            return Err(
                refusal(format!("has format {}, not {FORMAT}", json["format"]))
                    .hint("use the newer k8s-cluster that wrote it"),
            );
        }
        if let Some(name) = unexpected_entry {
            return Err(refusal(format!(
                "has the entry {name:?}, which does not belong in a bundle"
            )));
        }
        if texts.get(CONTENTS_SUM).map(|sum| sum.trim()) != Some(&sha256_of(text)) {
            return Err(damaged(&format!("{CONTENTS} does not match its checksum")));
        }
        let contents: Contents = serde_json::from_value(json).map_err(|error| damaged(&error))?;
        match first_missing(&contents, &blobs) {
            Some(name) => Err(refusal(format!("is incomplete: it lacks {name}"))),
            None => Ok(Bundle {
                contents,
                path: path.to_owned(),
                blobs,
            }),
        }
    }
}

/// Checks each entry and notes where it lies. Nothing is unpacked, so a hostile name can write nowhere.
fn scan(file: File) -> io::Result<Scan> {
    let mut archive = tar::Archive::new(io::BufReader::new(file));
    let mut found = Scan::default();
    for entry in archive.entries()? {
        // tar's own error would quote raw bytes of the file, which may be anything.
        let mut entry =
            entry.map_err(|_| io::Error::other("it is not a whole, uncompressed tar file"))?;
        let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        let name = name.strip_prefix("./").unwrap_or(&name);
        let kind = entry.header().entry_type();
        match name
            .strip_prefix(BLOBS)
            .filter(|sha256| pattern!("^[0-9a-f]{64}$").is_match(sha256))
        {
            Some(sha256) if kind.is_file() => {
                if copy_and_hash(&mut entry, io::sink())? != sha256 {
                    return Err(io::Error::other(format!(
                        "{name} is cut short, or does not match its checksum"
                    )));
                }
                found
                    .blobs
                    .insert(sha256.to_owned(), (entry.raw_file_position(), entry.size()));
            }
            None if kind.is_file() && [CONTENTS, CONTENTS_SUM].contains(&name) => {
                found.texts.insert(
                    name.to_owned(),
                    io::read_to_string(entry.take(LONGEST_TEXT))?,
                );
            }
            None if kind.is_dir() && BLOBS.starts_with(name) => {}
            _ => {
                found
                    .unexpected_entry
                    .get_or_insert_with(|| name.to_owned());
            }
        }
    }
    Ok(found)
}

fn first_missing(contents: &Contents, blobs: &HashMap<String, (u64, u64)>) -> Option<String> {
    let file = contents
        .files
        .iter()
        .find(|(_, sha256)| !blobs.contains_key(*sha256));
    let image = contents.images.iter().find(|(_, image)| {
        let is_whole = |architecture| {
            image
                .blobs
                .get(architecture)
                .is_some_and(|own| own.iter().all(|sha256| blobs.contains_key(sha256)))
        };
        !contents.architectures.iter().all(is_whole)
    });
    file.map(|(name, _)| name.clone())
        .or(image.map(|(name, _)| format!("a part of {name}")))
}

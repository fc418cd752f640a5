//! Reading a backup. It is checked whole first, and its volumes are then read again as they are sent.

use super::archive::{Archive, ENCRYPTED, FILES, MANIFEST, SNAPSHOT, VOLUMES};
use super::encryption::PrivateKeys;
use super::manifest::{Envelope, FORMATS, Label, Manifest, Volume};
use super::pieces::PieceReader;
use crate::artifacts::checksum::{Hashing, copy_and_hash, hex};
use crate::artifacts::output;
use crate::config::files;
use crate::failure::{Context, Failure, Result};
use crate::process::interrupt;
use flate2::read::GzDecoder;
use serde_json::Value;
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

/// Reads only the first entry of what may be a backup.
pub fn label_of(path: &Path) -> Option<Label> {
    let mut archive = tar::Archive::new(GzDecoder::new(output::open_old(path)?));
    let first = archive.entries().ok()?.next()?.ok()?;
    serde_json::from_reader(io::BufReader::new(first)).ok()
}

type Visit<'a, What> = &'a mut dyn FnMut(&What, &mut dyn Read) -> io::Result<()>;

/// Shows each stream of a backup, and in place of an encrypted one those inside it.
fn walk(from: &mut dyn Read, keys: &PrivateKeys, visit: Visit<str>) -> io::Result<()> {
    let mut archive = tar::Archive::new(GzDecoder::new(from));
    let mut entries = archive.entries()?.peekable();
    while let Some(mut stream) = PieceReader::next_in(&mut entries)? {
        let name = stream.name.clone();
        if name == ENCRYPTED {
            walk(
                &mut keys.decrypt(&mut stream)?,
                &PrivateKeys::default(),
                visit,
            )?;
        } else {
            visit(&name, &mut stream)?;
        }
        io::copy(&mut stream, &mut io::sink())?;
    }
    // gzip and age each check their data at its end.
    let mut rest = archive.into_inner();
    io::copy(&mut rest, &mut io::sink())?;
    io::copy(rest.get_mut(), &mut io::sink()).map(drop)
}

fn require_intact(name: &str, found: Option<&String>, listed: Option<&String>) -> io::Result<()> {
    if found.is_none() || found != listed {
        return Err(io::Error::other(format!(
            "{name} is missing, or does not match its checksum"
        )));
    }
    Ok(())
}

impl Archive {
    /// Unpacks a backup's small parts, and checks every part.
    pub fn open(path: &Path, keys: &PrivateKeys) -> Result<Archive> {
        let mut file = File::open(path).or_usage(format!("cannot read {}", path.display()))?;
        let mut archive = Archive::new(Manifest::default())?;
        let Err(error) = archive.unpack(&mut file, keys) else {
            return Ok(archive);
        };
        interrupt::check()?;
        let refusal = |reason: String| {
            Failure::refused(format!("{} {reason}; nothing was changed", path.display()))
        };
        Err(match error.kind() {
            _ if files::is_full_disk(&error) => Archive::no_room(error),
            ErrorKind::Unsupported => {
                refusal(error.to_string()).hint("use the newer k8s-cluster that wrote it")
            }
            ErrorKind::PermissionDenied => {
                refusal(error.to_string()).hint("name its private key with --decrypt-with FILE")
            }
            _ => refusal(format!("is damaged, or is not a backup ({error})"))
                .hint("use another copy, or an earlier backup"),
        })
    }

    /// Writes only the known entries, so that a hostile name cannot write outside the folder.
    fn unpack(&mut self, file: &mut File, keys: &PrivateKeys) -> io::Result<()> {
        let mut sums = BTreeMap::new();
        walk(file, keys, &mut |name, stream| {
            let sum = if [MANIFEST, SNAPSHOT, FILES, VOLUMES].contains(&name) {
                let mut options = File::options();
                copy_and_hash(
                    stream,
                    options
                        .write(true)
                        .create(true)
                        .truncate(true)
                        .mode(0o600)
                        .open(self.part(name))?,
                )?
            } else {
                copy_and_hash(stream, io::sink())?
            };
            sums.insert(name.to_owned(), sum);
            if name == MANIFEST {
                self.require_known_format()?;
            }
            Ok(())
        })?;
        let envelope: Envelope = serde_json::from_slice(&fs::read(self.part(MANIFEST))?)?;
        self.manifest = envelope.manifest;
        for name in [SNAPSHOT, FILES] {
            require_intact(name, sums.get(name), envelope.sha256.get(name))?;
        }
        if !self.manifest.volumes.is_empty() {
            self.data = serde_json::from_slice(&fs::read(self.part(VOLUMES))?)?;
        }
        for volume in &self.manifest.volumes {
            let listed = self.data.get(&volume.name).map(|data| &data.sha256);
            require_intact(&volume.entry(), sums.get(&volume.entry()), listed)?;
        }
        self.verify_snapshot()
    }

    fn require_known_format(&self) -> io::Result<()> {
        let json: Value = serde_json::from_slice(&fs::read(self.part(MANIFEST))?)?;
        if FORMATS.iter().any(|format| json["format"] == *format) {
            return Ok(());
        }
        let reason = format!("has format {}, which is not known here", json["format"]);
        Err(io::Error::new(ErrorKind::Unsupported, reason))
    }

    /// etcd ends a snapshot with the SHA-256 of the rest.
    fn verify_snapshot(&self) -> io::Result<()> {
        let mut snapshot = File::open(self.part(SNAPSHOT))?;
        let mut trailer = [0; 32];
        let length = snapshot.seek(SeekFrom::End(-32))?;
        snapshot.read_exact(&mut trailer)?;
        snapshot.rewind()?;
        if copy_and_hash(snapshot.take(length), io::sink())? != hex(&trailer) {
            return Err(io::Error::other(
                "the etcd snapshot does not match its own checksum",
            ));
        }
        Ok(())
    }

    /// Shows the tar archive of each volume in `manifest`. It fails unless all are still what `open` has checked.
    pub fn read_volumes(
        &self,
        path: &Path,
        keys: &PrivateKeys,
        visit: Visit<Volume>,
    ) -> io::Result<()> {
        let volumes = &self.manifest.volumes;
        let mut sums = BTreeMap::new();
        walk(&mut File::open(path)?, keys, &mut |name, stream| {
            if let Some(volume) = volumes.iter().find(|volume| volume.entry() == name) {
                let mut stream = Hashing::new(stream);
                visit(volume, &mut stream)?;
                sums.insert(name.to_owned(), stream.finish());
            }
            Ok(())
        })?;
        volumes.iter().try_for_each(|volume| {
            require_intact(
                &volume.entry(),
                sums.get(&volume.entry()),
                Some(&self.data[&volume.name].sha256),
            )
        })
    }
}

//! The backup archive. docs/operations.md gives its format.

use super::checksum::{copy_and_hash, hash_file, hex};
use super::output;
use crate::config::{NodeName, files};
use crate::failure::{Context, Failure, Result};
use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::collections::BTreeMap;
use std::fs::{self, File, Permissions};
use std::io::{self, Read, Seek, SeekFrom};
use std::net::Ipv4Addr;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use tempfile::TempDir;

const FORMAT: u64 = 1;
const MANIFEST: &str = "backup.json";
pub const SNAPSHOT: &str = "etcd.db";
/// A master's /etc/kubernetes.
pub const FILES: &str = "kubernetes.tar";

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Manifest {
    pub created: String,
    /// The CA's certificate, which tells this cluster's hosts from others.
    pub authority: String,
    /// kubeadm's ClusterConfiguration.
    pub config: Value,
    /// The cluster's record as a ConfigMap; null for a cluster that another tool built.
    pub record: Value,
    pub masters: BTreeMap<NodeName, Ipv4Addr>,
}

#[derive(Serialize, Deserialize)]
struct Envelope {
    format: u64,
    #[serde(flatten)]
    manifest: Manifest,
    sha256: BTreeMap<String, String>,
}

/// Reads only the first entry of what may be a backup.
pub fn manifest_in(path: &Path) -> Option<Manifest> {
    let mut archive = tar::Archive::new(GzDecoder::new(output::open_old(path)?));
    let first = archive.entries().ok()?.next()?.ok()?;
    serde_json::from_reader(io::BufReader::new(first)).ok()
}

/// A backup, unpacked in a private folder.
pub struct Archive {
    pub manifest: Manifest,
    folder: TempDir,
}

impl Archive {
    /// An empty archive, whose parts the caller then writes to the paths that `part` gives.
    pub fn new(manifest: Manifest) -> Result<Archive> {
        // The folder will hold keys, so a signal must leave time to delete it.
        crate::process::interrupt::allow_clean_up();
        let folder = tempfile::Builder::new()
            .permissions(Permissions::from_mode(0o700))
            .tempdir();
        Ok(Archive {
            manifest,
            folder: folder.map_err(Archive::no_room)?,
        })
    }

    /// For a failed write to one of the parts.
    pub fn no_room(error: io::Error) -> Failure {
        let error = files::name_full_disk(error, &std::env::temp_dir());
        Failure::failed(format!("cannot work on the backup: {error}"))
            .hint("set TMPDIR to a folder with room for etcd's data")
    }

    pub fn part(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Writes the backup. `path` appears, or is replaced, only once the new archive has been read back.
    pub fn save(mut self, path: &Path) -> Result<()> {
        let manifest = std::mem::take(&mut self.manifest);
        // A cluster that was rebuilt is another one, whose only backup this may be.
        let is_earlier_backup =
            manifest_in(path).is_some_and(|old| old.authority == manifest.authority);
        let write = |file: &File, temporary: &Path| {
            let sum = |name: &str| Ok((name.to_owned(), hash_file(&self.part(name))?));
            let sha256 = [SNAPSHOT, FILES]
                .into_iter()
                .map(sum)
                .collect::<io::Result<_>>()?;
            fs::write(
                self.part(MANIFEST),
                serde_json::to_vec_pretty(&Envelope {
                    format: FORMAT,
                    manifest,
                    sha256,
                })?,
            )
            .map_err(|error| files::name_full_disk(error, self.folder.path()))?;
            let mut archive = tar::Builder::new(GzEncoder::new(file, Compression::default()));
            for name in [MANIFEST, FILES, SNAPSHOT] {
                fs::set_permissions(self.part(name), Permissions::from_mode(0o600))?;
                archive.append_path_with_name(self.part(name), name)?;
            }
            archive.into_inner()?.finish()?;
            Archive::open(temporary)
                .map(drop)
                .map_err(|failure| io::Error::other(failure.message))
        };
        output::write(path, is_earlier_backup, write)
    }

    /// Unpacks a backup and checks every part.
    pub fn open(path: &Path) -> Result<Archive> {
        let file = File::open(path).or_usage(format!("cannot read {}", path.display()))?;
        let refusal = |reason: String| {
            Failure::refused(format!("{} {reason}; nothing was changed", path.display()))
        };
        let damaged = |error: io::Error| {
            refusal(format!("is damaged, or is not a backup ({error})"))
                .hint("use another copy, or an earlier backup")
        };
        let mut archive = Archive::new(Manifest::default())?;
        archive.unpack(file).map_err(|error| {
            if files::is_full_disk(&error) {
                return Archive::no_room(error);
            }
            damaged(error)
        })?;
        let read = || {
            Ok(serde_json::from_slice::<Value>(&fs::read(
                archive.part(MANIFEST),
            )?)?)
        };
        let json = read().map_err(damaged)?;
        if json["format"] != FORMAT {
            return Err(
                refusal(format!("has format {}, not {FORMAT}", json["format"]))
                    .hint("use the newer k8s-cluster that wrote it"),
            );
        }
        let envelope: Envelope =
            serde_json::from_value(json).map_err(|error| damaged(error.into()))?;
        archive.verify(&envelope.sha256).map_err(damaged)?;
        archive.manifest = envelope.manifest;
        Ok(archive)
    }

    /// Unpacks only the three known entries, so that a hostile name cannot write outside the folder.
    fn unpack(&self, file: File) -> io::Result<()> {
        let mut archive = tar::Archive::new(GzDecoder::new(file));
        for entry in archive.entries()? {
            let mut entry = entry?;
            if let Some(name) = [MANIFEST, SNAPSHOT, FILES]
                .into_iter()
                .find(|name| *entry.path_bytes() == *name.as_bytes())
            {
                io::copy(&mut entry, &mut File::create(self.part(name))?)?;
                fs::set_permissions(self.part(name), Permissions::from_mode(0o600))?;
            }
        }
        // Read to the end, where gzip checks its own checksum.
        io::copy(&mut archive.into_inner(), &mut io::sink()).map(drop)
    }

    fn verify(&self, sums: &BTreeMap<String, String>) -> io::Result<()> {
        for name in [SNAPSHOT, FILES] {
            let is_intact =
                hash_file(&self.part(name)).is_ok_and(|sum| sums.get(name) == Some(&sum));
            if !is_intact {
                return Err(io::Error::other(format!(
                    "{name} is missing, or does not match its checksum"
                )));
            }
        }
        // etcd ends a snapshot with the SHA-256 of the rest.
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
}

#[cfg(test)]
mod tests {
    use super::*;
    use sha2::{Digest, Sha256};

    fn save(path: &Path, snapshot: &[u8]) -> Result<()> {
        let archive = Archive::new(Manifest {
            created: "today".into(),
            ..Default::default()
        })?;
        fs::write(archive.part(SNAPSHOT), snapshot).unwrap();
        fs::write(archive.part(FILES), "keys").unwrap();
        archive.save(path)
    }

    #[test]
    fn only_a_whole_archive_is_written_or_opened() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("backup");
        let cut = folder.path().join("cut");
        save(&path, &[b"data", &Sha256::digest("data")[..]].concat()).unwrap();
        assert!(
            save(&path, &[7; 64])
                .unwrap_err()
                .message
                .contains("its own checksum")
        );
        assert_eq!(Archive::open(&path).unwrap().manifest.created, "today");

        let whole = fs::read(&path).unwrap();
        for length in 0..whole.len() {
            fs::write(&cut, &whole[..length]).unwrap();
            assert!(
                Archive::open(&cut).is_err_and(|failure| failure.message.contains("is damaged")),
                "{length}"
            );
        }
    }
}

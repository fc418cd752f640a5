//! Writing a backup. The volumes stream from their nodes into the file.

use super::archive::{Archive, ENCRYPTED, FILES, MANIFEST, SNAPSHOT, VOLUMES};
use super::encryption::{PrivateKeys, PublicKeys};
use super::manifest::{Envelope, FORMATS, Label, Volume, VolumeData};
use super::pieces::{self, PieceWriter};
use super::read::label_of;
use crate::artifacts::checksum::hash_file;
use crate::artifacts::output;
use crate::failure::Result;
use flate2::{Compression, write::GzEncoder};
use serde::Serialize;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use tar::Builder;

/// Writes a volume's tar archive, and returns whether the volume changed meanwhile.
pub type ReadVolume<'a> = &'a mut dyn FnMut(&Volume, &mut dyn Write) -> io::Result<bool>;

impl Archive {
    pub fn label(&self) -> Label {
        Label {
            format: FORMATS[1],
            created: self.manifest.created.clone(),
            authority: self.manifest.authority.clone(),
            volume_ids: self.manifest.volume_ids(),
        }
    }

    /// Writes the backup. `path` appears, or is replaced, only once the new archive has been read back.
    pub fn save(&mut self, path: &Path, keys: &PublicKeys, read_volume: ReadVolume) -> Result<()> {
        let is_earlier_backup = label_of(path).is_some_and(|old| {
            old.is_like(&self.label()) && !self.missed.iter().any(|name| old.has_volume(name))
        });
        output::write(path, is_earlier_backup, |mut file, temporary| {
            let mut own_key = PrivateKeys::default();
            if keys.is_empty() {
                self.write_plain(&mut file, read_volume)?;
            } else {
                own_key = self.write_encrypted(file, keys, read_volume)?;
            }
            let read_back = Archive::open(temporary, &own_key);
            read_back
                .map(drop)
                .map_err(|failure| io::Error::other(failure.message))
        })
    }

    /// The archive around it lets any release, and `--keep`, tell what the file is.
    fn write_encrypted(
        &mut self,
        file: &File,
        keys: &PublicKeys,
        read_volume: ReadVolume,
    ) -> io::Result<PrivateKeys> {
        let mut archive = Builder::new(GzEncoder::new(file, Compression::none()));
        append_json(&mut archive, MANIFEST, &self.label())?;
        let (mut encrypted, own_key) = keys.encrypt(PieceWriter::new(&mut archive, ENCRYPTED))?;
        self.write_plain(&mut encrypted, read_volume)?;
        encrypted.finish()?.finish()?;
        archive.into_inner()?.finish()?;
        Ok(own_key)
    }

    fn write_plain(&mut self, to: &mut dyn Write, read_volume: ReadVolume) -> io::Result<()> {
        let has_volumes = !self.manifest.volumes.is_empty();
        let mut sha256 = BTreeMap::new();
        for name in [SNAPSHOT, FILES] {
            sha256.insert(name.to_owned(), hash_file(&self.part(name))?);
        }
        let envelope = Envelope {
            format: FORMATS[usize::from(has_volumes)],
            manifest: self.manifest.clone(),
            volume_ids: self.manifest.volume_ids(),
            sha256,
        };
        let compression = if has_volumes {
            Compression::fast()
        } else {
            Compression::default()
        };
        let mut archive = Builder::new(GzEncoder::new(to, compression));
        append_json(&mut archive, MANIFEST, &envelope)?;
        for name in [FILES, SNAPSHOT] {
            let part = File::open(self.part(name))?;
            pieces::append(&mut archive, name, part.metadata()?.len(), part)?;
        }
        for volume in &self.manifest.volumes {
            let mut stream = PieceWriter::new(&mut archive, &volume.entry());
            let changed = read_volume(volume, &mut stream)?;
            let (bytes, sha256) = stream.finish()?;
            self.data.insert(
                volume.name.clone(),
                VolumeData {
                    bytes,
                    sha256,
                    changed,
                },
            );
        }
        if has_volumes {
            append_json(&mut archive, VOLUMES, &self.data)?;
        }
        archive.into_inner()?.finish().map(drop)
    }
}

fn append_json(
    archive: &mut Builder<impl Write>,
    name: &str,
    value: &impl Serialize,
) -> io::Result<()> {
    let json = serde_json::to_vec_pretty(value)?;
    pieces::append(archive, name, json.len() as u64, &json[..])
}

#[cfg(test)]
mod tests {
    use super::super::Manifest;
    use super::*;
    use sha2::{Digest, Sha256};
    use std::fs;

    fn save(path: &Path, snapshot: &[u8], volume: Option<&[u8]>) -> Result<()> {
        let volumes = volume.map(|_data| Volume {
            name: "v".into(),
            claim: None,
            node: "w1".parse().unwrap(),
            address: None,
            path: "/v".into(),
            twins: Vec::new(),
        });
        let mut archive = Archive::new(Manifest {
            created: "today".into(),
            volumes: Vec::from_iter(volumes),
            ..Default::default()
        })?;
        fs::write(archive.part(SNAPSHOT), snapshot).unwrap();
        fs::write(archive.part(FILES), "keys").unwrap();
        archive.save(path, &PublicKeys::default(), &mut |_, to| {
            to.write_all(volume.unwrap()).map(|()| false)
        })
    }

    fn snapshot() -> Vec<u8> {
        [b"data", &Sha256::digest("data")[..]].concat()
    }

    #[test]
    fn only_a_whole_archive_is_written_or_opened() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("backup");
        let cut = folder.path().join("cut");
        let open = |path| Archive::open(path, &PrivateKeys::default());
        save(&path, &snapshot(), Some(b"files")).unwrap();
        assert!(
            save(&path, &[7; 64], None)
                .unwrap_err()
                .message
                .contains("its own checksum")
        );
        assert_eq!(open(&path).unwrap().manifest.created, "today");

        let whole = fs::read(&path).unwrap();
        for length in 0..whole.len() {
            fs::write(&cut, &whole[..length]).unwrap();
            assert!(
                open(&cut).is_err_and(|failure| failure.message.contains("is damaged")),
                "{length}"
            );
        }
    }

    #[test]
    fn a_volume_comes_back_whole_on_either_side_of_a_pieces_end() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("backup");
        let keys = PrivateKeys::default();
        for length in [0, 8 << 20, (8 << 20) + 1] {
            let mut volume = vec![7; length];
            volume.iter_mut().rev().take(2).for_each(|byte| *byte = 9);
            save(&path, &snapshot(), Some(&volume)).unwrap();
            let mut found = Vec::new();
            let archive = Archive::open(&path, &keys).unwrap();
            archive
                .read_volumes(&path, &keys, &mut |_, from| {
                    from.read_to_end(&mut found).map(drop)
                })
                .unwrap();
            assert!(found == volume, "{length}");
        }
    }
}

//! What a user's Docker or OCI archive holds. Only its small JSON files are ever read into memory.

use super::checksum::{hash_file, sha256_of};
use super::store::{self, CachedFile};
use crate::config::{ImageName, files};
use crate::failure::{Context, Failure, Result};
use flate2::read::MultiGzDecoder;
use serde_json::Value;
use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, IsTerminal, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use tempfile::TempPath;

const LARGEST_JSON: u64 = 4 << 20;
/// Indexes may hold indexes, but no real archive nests them this deep.
const DEEPEST_INDEX: usize = 4;
const HOW_TO_SAVE: &str = "write it with `docker save NAME:TAG`, `podman save NAME:TAG`, or `skopeo copy SOURCE oci-archive:FILE:NAME:TAG`";

pub struct ImageArchive {
    /// As the user named it.
    pub label: String,
    /// A plain tar file.
    pub path: PathBuf,
    pub images: Vec<Image>,
    sha256: OnceLock<Result<String>>,
    /// Deletes the copy of a stream, or of a compressed file, when the run ends.
    _copy: Option<TempPath>,
}

pub struct Image {
    /// The name that the kubelet will ask for.
    pub name: ImageName,
    /// The name that containerd imports it under, which may lack its registry.
    pub imported_as: String,
    /// Of its index or manifest. An older Docker archive has no manifest, and gives that of its configuration.
    pub digest: String,
    /// Those for which the archive has an image, such as `linux/amd64`.
    pub platforms: BTreeSet<String>,
}

impl ImageArchive {
    /// `-` is stdin.
    pub fn open(given: &Path) -> Result<ImageArchive> {
        let is_stdin = given == Path::new("-");
        let label = if is_stdin {
            "stdin".to_owned()
        } else {
            given.display().to_string()
        };
        let path = files::resolve(given, Path::new("."));
        let copy = if !is_stdin {
            let file = File::open(&path).or_usage(format!("cannot read {label}")).map_err(|failure| {
                failure.hint("name an archive; for an image by its name: docker save NAME:TAG | k8s-cluster load-image -")
            })?;
            plain_copy(file, path.is_file(), &label)?
        } else if io::stdin().is_terminal() {
            return Err(Failure::usage("stdin is a terminal, not an archive")
                .hint("pipe one in: docker save NAME:TAG | k8s-cluster load-image -"));
        } else {
            plain_copy(io::stdin().lock(), false, &label)?
        };
        let path = copy.as_deref().map_or(path, Path::to_owned);
        let images = Tar::open(&path)
            .and_then(|tar| tar.images())
            .or_usage(format!("{label} cannot be loaded"))
            .map_err(|failure| failure.hint(HOW_TO_SAVE))?;
        Ok(ImageArchive {
            label,
            path,
            images,
            sha256: OnceLock::new(),
            _copy: copy,
        })
    }

    /// The tar file with its checksum, which is worked out only once some node needs the file.
    pub fn file(&self) -> Result<CachedFile> {
        let hash = || hash_file(&self.path).or_fail(format!("cannot read {}", self.label));
        Ok(CachedFile {
            path: self.path.clone(),
            sha256: self.sha256.get_or_init(hash).clone()?,
        })
    }
}

/// Each node needs the whole archive, so a stream is written to the cache's disk first. A plain file needs no copy.
fn plain_copy(source: impl Read, is_file: bool, label: &str) -> Result<Option<TempPath>> {
    let mut source = BufReader::new(source);
    let start = source.fill_buf().or_usage(format!("cannot read {label}"))?;
    let is_gzip = start.starts_with(&[0x1f, 0x8b]);
    if is_file && !is_gzip {
        return Ok(None);
    }
    let folder = store::folder();
    let copy = || {
        std::fs::create_dir_all(&folder)?;
        let mut file = tempfile::Builder::new()
            .prefix("image-")
            .tempfile_in(&folder)?;
        if is_gzip {
            io::copy(&mut MultiGzDecoder::new(source), &mut file)?;
        } else {
            io::copy(&mut source, &mut file)?;
        }
        Ok(Some(file.into_temp_path()))
    };
    copy().or_else(|error: io::Error| {
        if matches!(
            error.kind(),
            ErrorKind::UnexpectedEof | ErrorKind::InvalidInput
        ) {
            return Err(
                Failure::usage(format!("{label} is damaged or cut short: {error}"))
                    .hint(HOW_TO_SAVE),
            );
        }
        Err(files::name_full_disk(error, &folder))
            .or_fail(format!("cannot copy {label} to {}", folder.display()))
    })
}

struct Tar {
    file: File,
    /// Each entry's offset and size, by its name.
    entries: HashMap<String, (u64, u64)>,
}

impl Tar {
    fn open(path: &Path) -> io::Result<Tar> {
        let file = File::open(path)?;
        let length = file.metadata()?.len();
        let mut entries = HashMap::new();
        for entry in tar::Archive::new(&file).entries_with_seek()? {
            // The library's own message would quote the file's bytes.
            let entry = entry.map_err(|_| io::Error::other("it is not a whole tar archive"))?;
            let name = entry.path()?.to_string_lossy().into_owned();
            if entry.raw_file_position().saturating_add(entry.size()) > length {
                return Err(io::Error::other("it is cut short"));
            }
            let place = (entry.raw_file_position(), entry.size());
            entries.insert(name.trim_start_matches("./").to_owned(), place);
        }
        Ok(Tar { file, entries })
    }

    fn small_file(&self, name: &str) -> io::Result<Vec<u8>> {
        let (offset, size) = *self
            .entries
            .get(name)
            .filter(|(_, size)| *size <= LARGEST_JSON)
            .ok_or_else(|| io::Error::other(format!("it has no usable {name}")))?;
        let mut bytes = vec![0; size as usize];
        self.file.read_exact_at(&mut bytes, offset)?;
        Ok(bytes)
    }

    fn json(&self, name: &str) -> io::Result<Value> {
        Ok(serde_json::from_slice(&self.small_file(name)?)?)
    }

    /// Like containerd, it takes an archive that is of both kinds for an OCI one.
    fn images(&self) -> io::Result<Vec<Image>> {
        let images = if self.entries.contains_key("oci-layout") {
            self.oci_images()?
        } else {
            self.docker_images()?
        };
        if images.is_empty() {
            return Err(io::Error::other("it holds no image with a name and a tag"));
        }
        Ok(images)
    }

    fn oci_images(&self) -> io::Result<Vec<Image>> {
        let mut images = Vec::new();
        for root in list(&self.json("index.json")?["manifests"]) {
            let annotation = |key: &str| root["annotations"][key].as_str();
            // The second annotation may hold just a tag.
            let name = annotation("io.containerd.image.name")
                .or(annotation("org.opencontainers.image.ref.name")
                    .filter(|name| name.contains(['/', ':'])));
            if let Some(name) = name {
                images.push(Image {
                    name: name.parse().map_err(io::Error::other)?,
                    imported_as: name.to_owned(),
                    digest: text(&root["digest"]).to_owned(),
                    platforms: self.platforms(root, DEEPEST_INDEX)?,
                });
            }
        }
        Ok(images)
    }

    /// An index often lists platforms that the archive does not hold.
    fn platforms(&self, descriptor: &Value, depth: usize) -> io::Result<BTreeSet<String>> {
        let mut platforms = BTreeSet::new();
        if depth == 0 || !self.entries.contains_key(&blob(descriptor)) {
            return Ok(platforms);
        }
        let document = self.json(&blob(descriptor))?;
        for child in list(&document["manifests"]) {
            platforms.extend(self.platforms(child, depth - 1)?);
        }
        let mut parts = list(&document["layers"]).chain([&document["config"]]);
        if parts.all(|part| self.entries.contains_key(&blob(part))) {
            platforms.insert(platform(&self.json(&blob(&document["config"]))?));
        }
        // This stands for the notes that a builder attaches to an image.
        platforms.remove("unknown/unknown");
        Ok(platforms)
    }

    fn docker_images(&self) -> io::Result<Vec<Image>> {
        let mut images = Vec::new();
        for entry in list(&self.json("manifest.json")?) {
            let config = self.small_file(text(&entry["Config"]))?;
            for tag in list(&entry["RepoTags"]) {
                let name: ImageName = text(tag).parse().map_err(io::Error::other)?;
                images.push(Image {
                    imported_as: name.to_string(),
                    name,
                    digest: format!("sha256:{}", sha256_of(&config)),
                    platforms: [platform(&serde_json::from_slice(&config)?)].into(),
                });
            }
        }
        Ok(images)
    }
}

fn platform(config: &Value) -> String {
    format!("{}/{}", text(&config["os"]), text(&config["architecture"]))
}

fn blob(descriptor: &Value) -> String {
    format!("blobs/{}", text(&descriptor["digest"]).replace(':', "/"))
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

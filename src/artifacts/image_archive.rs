//! What a user's Docker or OCI archive holds, and whether it is whole. Only its small JSON files are ever read into memory.

use super::checksum::{copy_and_hash, hash_file, sha256_of};
use super::scratch::{self, Scratch};
use super::store::{self, CachedFile};
use crate::config::{ImageName, files, pattern};
use crate::failure::{Context, Failure, Result};
use crate::process::interrupt;
use flate2::read::MultiGzDecoder;
use serde_json::Value;
use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, IsTerminal, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

const GZIP_START: [u8; 2] = [0x1f, 0x8b];
const ZSTD_START: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];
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
    /// The copy of a stream, or of a compressed file.
    _copy: Option<Scratch>,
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
        scratch::sweep(&store::folder());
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
        let path = copy
            .as_ref()
            .map_or(path, |copy| copy.file.path().to_owned());
        let images = Tar::open(&path).and_then(|tar| tar.images());
        interrupt::check()?;
        let images = images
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
fn plain_copy(source: impl Read, is_file: bool, label: &str) -> Result<Option<Scratch>> {
    let mut source = BufReader::new(source);
    let start = source.fill_buf().or_usage(format!("cannot read {label}"))?;
    let is_gzip = start.starts_with(&GZIP_START);
    if is_file && !is_gzip {
        return Ok(None);
    }
    let folder = store::folder();
    let mut copy = Scratch::create(&folder)?;
    let copied = if is_gzip {
        io::copy(&mut MultiGzDecoder::new(source), copy.file.as_file_mut())
    } else {
        io::copy(&mut source, copy.file.as_file_mut())
    };
    copied.map(|_| Some(copy)).or_else(|error: io::Error| {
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

    fn reader(&self, (offset, size): (u64, u64)) -> io::Result<impl BufRead> {
        let mut file = &self.file;
        file.seek(SeekFrom::Start(offset))?;
        Ok(BufReader::new(file.take(size)))
    }

    /// Checks each entry whose name is its checksum: an OCI archive's blobs, and a Docker archive's configurations.
    fn check_named_entries(&self) -> io::Result<()> {
        let named = pattern!(r"^(?:blobs/sha256/([0-9a-f]{64})|([0-9a-f]{64})\.json)$");
        for (name, place) in &self.entries {
            if let Some(found) = named.captures(name) {
                let (_, [sha256]) = found.extract();
                require_checksum(name, self.reader(*place)?, sha256)?;
            }
        }
        Ok(())
    }

    /// A Docker archive gives only the checksums of its unpacked layers.
    fn check_layer(&self, name: &str, digest: &str) -> io::Result<()> {
        // A layer that occurs twice is an empty link to the first.
        let Some(place) = self.entries.get(name).filter(|(_, size)| *size > 0) else {
            return Ok(());
        };
        let sha256 = digest.trim_start_matches("sha256:");
        let mut layer = self.reader(*place)?;
        let start = layer.fill_buf()?;
        if start.starts_with(&ZSTD_START) {
            // Only containerd can unpack it, and a failure there leaves the old image too.
            Ok(())
        } else if start.starts_with(&GZIP_START) {
            require_checksum(name, MultiGzDecoder::new(layer), sha256)
        } else {
            require_checksum(name, layer, sha256)
        }
    }

    /// Like containerd, it takes an archive that is of both kinds for an OCI one.
    fn images(&self) -> io::Result<Vec<Image>> {
        self.check_named_entries()?;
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
        let mut known = HashMap::new();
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
                    platforms: self.platforms(root, DEEPEST_INDEX, &mut known)?,
                });
            }
        }
        Ok(images)
    }

    /// An index often lists platforms that the archive does not hold.
    /// `known` has the answer for each blob so far, so that one is read once however often it is listed.
    fn platforms(
        &self,
        descriptor: &Value,
        depth: usize,
        known: &mut HashMap<String, BTreeSet<String>>,
    ) -> io::Result<BTreeSet<String>> {
        let name = blob(descriptor);
        let mut platforms = BTreeSet::new();
        if !self.entries.contains_key(&name) {
            return Ok(platforms);
        }
        if let Some(found) = known.get(&name) {
            return Ok(found.clone());
        }
        if depth == 0 {
            return Err(io::Error::other(
                "an index in it lists itself, or is nested too deeply",
            ));
        }
        let document = self.json(&name)?;
        for child in list(&document["manifests"]) {
            platforms.extend(self.platforms(child, depth - 1, known)?);
        }
        let mut parts = list(&document["layers"]).chain([&document["config"]]);
        if parts.all(|part| self.entries.contains_key(&blob(part))) {
            platforms.insert(platform(&self.json(&blob(&document["config"]))?));
        }
        // This stands for the notes that a builder attaches to an image.
        platforms.remove("unknown/unknown");
        known.insert(name, platforms.clone());
        Ok(platforms)
    }

    fn docker_images(&self) -> io::Result<Vec<Image>> {
        let mut images = Vec::new();
        let mut layers = BTreeSet::new();
        for entry in list(&self.json("manifest.json")?) {
            let config = self.small_file(text(&entry["Config"]))?;
            let parsed: Value = serde_json::from_slice(&config)?;
            for (layer, digest) in list(&entry["Layers"]).zip(list(&parsed["rootfs"]["diff_ids"])) {
                layers.insert((text(layer).to_owned(), text(digest).to_owned()));
            }
            for tag in list(&entry["RepoTags"]) {
                let name: ImageName = text(tag).parse().map_err(io::Error::other)?;
                images.push(Image {
                    imported_as: name.to_string(),
                    name,
                    digest: format!("sha256:{}", sha256_of(&config)),
                    platforms: [platform(&parsed)].into(),
                });
            }
        }
        for (name, digest) in &layers {
            self.check_layer(name, digest)?;
        }
        Ok(images)
    }
}

fn require_checksum(name: &str, content: impl Read, sha256: &str) -> io::Result<()> {
    if copy_and_hash(content, io::sink())? == sha256 {
        return Ok(());
    }
    Err(io::Error::other(format!(
        "it is damaged: {name} does not match its checksum"
    )))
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

//! Downloads each file once, checks it against its published SHA-256, and keeps it.

use super::components::Release;
use super::http::Client;
use crate::failure::{Context, Failure, Result};
use crate::process::interrupt;
use crate::report;
use crate::spec::{Url, Version, files, pattern};
use sha2::{Digest, Sha256};
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

#[derive(Clone, Debug)]
pub struct CachedFile {
    pub path: PathBuf,
    pub sha256: String,
}

#[derive(Clone)]
pub struct Cache {
    client: Client,
    mirror: Option<Url>,
    folder: PathBuf,
}

impl Cache {
    pub fn new(mirror: Option<&Url>, proxy: Option<&Url>) -> Result<Cache> {
        // What one mirror served never stands in for another's file, or for the maker's.
        let source = mirror
            .map_or("upstream".to_owned(), |url| format!("mirror-{}", &sha256_of(&url.to_string())[..12]));
        let folder = files::xdg_folder("XDG_CACHE_HOME", ".cache").join(source);
        Ok(Cache { client: Client::new(proxy)?, mirror: mirror.cloned(), folder })
    }

    pub fn url(&self, location: &str) -> String {
        self.mirror
            .as_ref()
            .map_or_else(|| format!("https://{location}"), |mirror| format!("{mirror}/{location}"))
    }

    pub fn newest_patch(&self, minor: u64) -> Result<Version> {
        let url = self.url(&format!("dl.k8s.io/release/stable-1.{minor}.txt"));
        let version = self.client.text(&url)?.trim().parse::<Version>().ok();
        version
            .filter(|version| (version.0.major, version.0.minor) == (1, minor))
            .ok_or_else(|| Failure::failed(format!("{url} names no 1.{minor} release")))
    }

    /// A manifest of a tagged release. Its makers publish no checksum.
    pub fn release_text(&self, location: &str) -> Result<String> {
        let path = self.folder.join(location);
        if let Ok(text) = fs::read_to_string(&path) {
            return Ok(text);
        }
        let text = self.client.text(&self.url(location))?;
        if text.contains("kind:") {
            files::write_private(&path, text.as_bytes())
                .or_fail(format!("cannot write {}", path.display()))?;
        }
        Ok(text)
    }

    /// The user's own URL, fetched as written and never kept.
    pub fn text_at(&self, url: &Url) -> Result<String> {
        self.client.text(&url.to_string())
    }

    pub fn release(&self, release: &Release) -> Result<CachedFile> {
        let path = self.folder.join(release.location());
        let cannot_write = format!("cannot write {}", path.display());
        fs::create_dir_all(path.parent().expect("a location has a folder")).or_fail(&cannot_write)?;
        let _lock = lock(&path.with_added_extension("lock"))?;
        let sum_path = path.with_added_extension("sha256");
        if let (Ok(sha256), Ok(actual)) = (fs::read_to_string(&sum_path), hash_file(&path))
            && sha256 == actual
        {
            return Ok(CachedFile { path, sha256 });
        }

        let sums_url = self.url(&release.checksum_location());
        let sha256 = find_checksum(&self.client.text(&sums_url)?, &release.file_name()).ok_or_else(|| {
            Failure::failed(format!("{sums_url} holds no SHA-256 for {}", release.file_name()))
        })?;
        let (url, partial) = (self.url(&release.location()), path.with_added_extension("part"));
        self.client.get(&url, |body| {
            let bar = report::download(
                &format!("{} {}", release.component.name(), release.version),
                body.content_length(),
            );
            io::copy(&mut bar.wrap_read(body.as_reader()), &mut File::create(&partial)?)
        })?;
        let actual = hash_file(&partial).or_fail(&cannot_write)?;
        if actual != sha256 {
            let _ = fs::remove_file(&partial);
            return Err(Failure::failed(format!("{url} does not match its published SHA-256"))
                .evidence([format!("published {sha256}"), format!("received  {actual}")])
                .hint("the file was not used; check the mirror or proxy that served it"));
        }
        fs::rename(&partial, &path).and_then(|()| fs::write(&sum_path, &sha256)).or_fail(&cannot_write)?;
        Ok(CachedFile { path, sha256 })
    }
}

/// Keeps two runs from downloading one file into the same place.
fn lock(path: &Path) -> Result<File> {
    let file = File::create(path).or_fail(format!("cannot write {}", path.display()))?;
    let deadline = Instant::now() + Duration::from_secs(3600);
    while let Err(fs::TryLockError::WouldBlock) = file.try_lock() {
        if Instant::now() > deadline {
            return Err(Failure::timed_out(format!("another run still holds {}", path.display())));
        }
        interrupt::sleep(interrupt::TICK)?;
    }
    Ok(file)
}

/// Reads a bare hash, or the line for `name` in a list, which may be PGP-clearsigned.
fn find_checksum(text: &str, name: &str) -> Option<String> {
    pattern!(r"(?m)^([0-9a-fA-F]{64})(?:[ \t]+\*?(?:\S*/)?(\S+))?\s*$")
        .captures_iter(text)
        .find(|line| line.get(2).is_none_or(|file| file.as_str() == name))
        .map(|line| line[1].to_lowercase())
}

pub fn hash_file(path: &Path) -> io::Result<String> {
    sha256_of_reader(File::open(path)?)
}

pub fn sha256_of_reader(mut file: impl Read) -> io::Result<String> {
    let (mut hasher, mut buffer) = (Sha256::new(), vec![0; 256 * 1024]);
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(hex(&hasher.finalize())),
            count => hasher.update(&buffer[..count]),
        }
    }
}

pub fn sha256_of(data: &(impl AsRef<[u8]> + ?Sized)) -> String {
    hex(&Sha256::digest(data))
}

pub(super) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_every_form_of_checksum_file() {
        let (a, b) = ("a".repeat(64), "b".repeat(64));
        assert_eq!(find_checksum(&a, "kubeadm"), Some(a.clone()));
        assert_eq!(find_checksum(&format!("{a}  ./x.tgz\n"), "x.tgz"), Some(a.clone()));
        let signed =
            format!("-----BEGIN PGP SIGNED MESSAGE-----\n\n{a}  runc.amd64\n{b} *runc.arm64\n-----BEGIN");
        assert_eq!(find_checksum(&signed, "runc.arm64"), Some(b));
        assert_eq!(find_checksum(&signed, "runc.riscv64"), None);
        assert_eq!(find_checksum("<html>", "kubeadm"), None);
    }
}

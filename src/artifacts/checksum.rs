//! SHA-256: of files and streams, and as upstream projects publish it.

use crate::config::pattern;
use crate::process::interrupt;
use sha2::{Digest, Sha256};
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

/// Reads a bare hash, or the line for `name` in a list, which may be PGP-clearsigned.
pub fn find_checksum(text: &str, name: &str) -> Option<String> {
    pattern!(r"(?m)^([0-9a-fA-F]{64})(?:[ \t]+\*?(?:\S*/)?(\S+))?\s*$")
        .captures_iter(text)
        .find(|line| line.get(2).is_none_or(|file| file.as_str() == name))
        .map(|line| line[1].to_lowercase())
}

pub fn hash_file(path: &Path) -> io::Result<String> {
    copy_and_hash(File::open(path)?, io::sink())
}

/// A stream that is hashed as it is read. Ctrl-C ends it early.
pub struct Hashing<R>(R, Sha256);

impl<R> Hashing<R> {
    pub fn new(from: R) -> Hashing<R> {
        Hashing(from, Sha256::new())
    }

    /// The SHA-256 of what was read, in hex.
    pub fn finish(self) -> String {
        hex(&self.1.finalize())
    }
}

impl<R: Read> Read for Hashing<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        interrupt::check().map_err(|failure| io::Error::other(failure.message))?;
        let count = self.0.read(buffer)?;
        self.1.update(&buffer[..count]);
        Ok(count)
    }
}

/// Copies a stream and returns its SHA-256 in hex.
pub fn copy_and_hash(from: impl Read, mut to: impl Write) -> io::Result<String> {
    let mut from = io::BufReader::with_capacity(256 * 1024, Hashing::new(from));
    io::copy(&mut from, &mut to)?;
    Ok(from.into_inner().finish())
}

pub fn sha256_of(data: &(impl AsRef<[u8]> + ?Sized)) -> String {
    hex(&Sha256::digest(data))
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_every_form_of_checksum_file() {
        let a = "a".repeat(64);
        let b = "b".repeat(64);
        assert_eq!(find_checksum(&a, "kubeadm"), Some(a.clone()));
        assert_eq!(
            find_checksum(&format!("{a}  ./x.tgz\n"), "x.tgz"),
            Some(a.clone())
        );
        let signed = format!(
            "-----BEGIN PGP SIGNED MESSAGE-----\n\n{a}  runc.amd64\n{b} *runc.arm64\n-----BEGIN"
        );
        assert_eq!(find_checksum(&signed, "runc.arm64"), Some(b));
        assert_eq!(find_checksum(&signed, "runc.riscv64"), None);
        assert_eq!(find_checksum("<html>", "kubeadm"), None);
    }
}

//! The keys that a backup is encrypted to and opened with. They are age's own, or ssh's.

#![expect(
    deprecated,
    reason = "age would have only post-quantum keys used, and most users have others"
)]

use crate::config::files;
use crate::failure::{Context, Failure, Result};
use crate::report;
use age::stream::{StreamReader, StreamWriter};
use age::{DecryptError, Decryptor, Encryptor, IdentityFile, pq, ssh, x25519};
use std::io::{self, ErrorKind, Read, Write};
use std::path::Path;

const KINDS: &str =
    "name an age key (age1...), an ssh key (ssh-ed25519 or ssh-rsa), or a file of such public keys";

#[derive(Default)]
pub struct PublicKeys(Vec<PublicKey>);

struct PublicKey {
    key: Box<dyn age::Recipient>,
    /// age lets a file have only keys of this kind, or none.
    is_post_quantum: bool,
}

impl PublicKeys {
    /// Each value is a key, or a file with one on each line. No error shows a value, which may be a private key.
    pub fn read(values: &[String]) -> Result<PublicKeys> {
        let bad = |reason: String| Failure::usage(format!("--encrypt-to: {reason}")).hint(KINDS);
        let mut keys = Vec::new();
        for value in values {
            let path = files::resolve(Path::new(value), Path::new("."));
            if !path.exists() {
                let key = public_key(value.trim());
                keys.push(key.ok_or_else(|| {
                    bad("that is neither a file nor a public key that can be used".into())
                })?);
                continue;
            }
            let text = files::read_text(&path).map_err(bad)?;
            if is_private_key(&text) {
                return Err(bad(format!("{} holds a private key", path.display())));
            }
            let before = keys.len();
            for (index, line) in text.lines().map(str::trim).enumerate() {
                if !line.is_empty() && !line.starts_with('#') {
                    let place = format!("line {} of {}", index + 1, path.display());
                    keys.push(public_key(line).ok_or_else(|| {
                        bad(format!("{place} is not a public key that can be used"))
                    })?);
                }
            }
            if keys.len() == before {
                return Err(bad(format!("{} holds no key", path.display())));
            }
        }
        if keys
            .iter()
            .any(|key| key.is_post_quantum != keys[0].is_post_quantum)
        {
            return Err(Failure::usage(
                "--encrypt-to: a post-quantum key cannot be mixed with other kinds",
            )
            .hint("leave one kind out"));
        }
        Ok(PublicKeys(keys))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Also returns a key that exists only in memory, with which the backup can be read back.
    pub(super) fn encrypt<W: Write>(&self, to: W) -> io::Result<(StreamWriter<W>, PrivateKeys)> {
        let (public, private): (Box<dyn age::Recipient>, PrivateKey) =
            if self.0.iter().any(|key| key.is_post_quantum) {
                let own = pq::Identity::generate();
                (Box::new(own.to_public()), Box::new(own))
            } else {
                let own = x25519::Identity::generate();
                (Box::new(own.to_public()), Box::new(own))
            };
        let keys = self.0.iter().map(|one| &one.key).chain([&public]);
        let encryptor =
            Encryptor::with_recipients(keys.map(Box::as_ref)).map_err(io::Error::other)?;
        Ok((encryptor.wrap_output(to)?, PrivateKeys(vec![private])))
    }
}

fn is_private_key(text: &str) -> bool {
    text.contains("PRIVATE KEY") || text.contains("AGE-SECRET-KEY")
}

fn public_key(text: &str) -> Option<PublicKey> {
    let (key, is_post_quantum): (Box<dyn age::Recipient>, bool) =
        if let Ok(key) = text.parse::<pq::Recipient>() {
            (Box::new(key), true)
        } else if let Ok(key) = text.parse::<x25519::Recipient>() {
            (Box::new(key), false)
        } else {
            (Box::new(text.parse::<ssh::Recipient>().ok()?), false)
        };
    Some(PublicKey {
        key,
        is_post_quantum,
    })
}

type PrivateKey = Box<dyn age::Identity + Send + Sync>;

#[derive(Default)]
pub struct PrivateKeys(Vec<PrivateKey>);

impl PrivateKeys {
    /// Asks for the passphrase of an ssh key that has one.
    pub fn read(path: &Path) -> Result<PrivateKeys> {
        let shown = path.display();
        if is_private_key(&path.to_string_lossy()) {
            return Err(
                Failure::usage("--decrypt-with takes a file, and not the key itself")
                    .hint("save the key in a file, and take it out of your shell's history"),
            );
        }
        let unusable = || {
            Failure::usage(format!(
                "--decrypt-with: {shown} is not a private key that can be used"
            ))
            .hint("name the file from age-keygen, or the ssh key without .pub")
        };
        let text = files::read_text(path).or_usage("--decrypt-with")?;
        let text = format!("{}\n", text.trim());
        if !text.contains("PRIVATE KEY") {
            let file = IdentityFile::from_buffer(text.as_bytes()).map_err(|_| unusable())?;
            return Ok(PrivateKeys(file.into_identities().map_err(|_| unusable())?));
        }
        let key = match ssh::Identity::from_buffer(text.as_bytes(), None).map_err(|_| unusable())? {
            ssh::Identity::Unencrypted(key) => key,
            ssh::Identity::Encrypted(key) if report::is_interactive() => {
                let passphrase = report::ask_secret(&format!("The passphrase of {shown}: "))?;
                key.decrypt(passphrase.into())
                    .map_err(|_| Failure::usage(format!("that is not the passphrase of {shown}")))?
            }
            ssh::Identity::Encrypted(_) => {
                return Err(Failure::usage(format!("{shown} has a passphrase, and there is no terminal to ask on"))
                    .hint("run the command on a terminal, or take the passphrase off a copy with: ssh-keygen -p -f COPY"));
            }
            ssh::Identity::Unsupported(_) => return Err(unusable()),
        };
        Ok(PrivateKeys(vec![Box::new(ssh::Identity::from(key))]))
    }

    /// Fails with `PermissionDenied` if none of these keys opens it.
    pub(super) fn decrypt<R: Read>(&self, from: R) -> io::Result<StreamReader<R>> {
        let keys = self.0.iter().map(|key| key.as_ref() as &dyn age::Identity);
        Decryptor::new(from)
            .and_then(|found| found.decrypt(keys))
            .map_err(|error| match error {
                DecryptError::NoMatchingKeys if self.0.is_empty() => {
                    io::Error::new(ErrorKind::PermissionDenied, "is encrypted")
                }
                DecryptError::NoMatchingKeys => {
                    io::Error::new(ErrorKind::PermissionDenied, "is encrypted to another key")
                }
                other => io::Error::other(other),
            })
    }
}

//! Host keys that have changed, as on a VM that was imaged again.

use super::ssh::Route;
use crate::config::pattern;
use crate::failure::{Failure, Result};
use crate::process::ssh_keygen;
use crate::report;
use std::path::PathBuf;

pub struct ChangedKey {
    name: String,
    file: PathBuf,
    new_fingerprint: String,
}

impl ChangedKey {
    pub fn find_in(ssh_output: &str) -> Option<ChangedKey> {
        let capture = |regex: &regex::Regex| Some(regex.captures(ssh_output)?[1].to_owned());
        Some(ChangedKey {
            name: capture(pattern!(r"(?i)host key for (\S+) has changed"))?,
            file: capture(pattern!(r"(?m)^Offending \S+ key in (.+):[0-9]+$"))?.into(),
            new_fingerprint: capture(pattern!(r"(SHA256:[A-Za-z0-9+/]+)")).unwrap_or_default(),
        })
    }

    /// Whether this is the key of the route's own host, and not of a jump host.
    pub fn belongs_to(&self, route: &Route) -> bool {
        let host = route.get("hostname");
        let port = route.get("port");
        let usual = if port == "22" {
            host.to_owned()
        } else {
            format!("[{host}]:{port}")
        };
        self.name == usual || self.name == route.get("hostkeyalias")
    }

    pub fn replace(&self, label: &str) -> Result<()> {
        let old = ssh_keygen::fingerprints(&self.file, &self.name).join(", ");
        ssh_keygen::forget(&self.file, &self.name)?;
        report::warn(
            Some(label),
            &format!(
                "replaced the host key: was {old}, now {}",
                self.new_fingerprint
            ),
        );
        Ok(())
    }

    pub fn refusal(&self) -> Failure {
        let file = self.file.to_string_lossy();
        let command =
            shlex::try_join(["ssh-keygen", "-R", &self.name, "-f", &file]).unwrap_or_default();
        Failure::failed(format!(
            "the host key of {} has changed; it is now {}",
            self.name, self.new_fingerprint
        ))
        .hint(format!(
            "if the host was reinstalled, pass --replace-host-keys, or run: {command}"
        ))
    }
}

//! How this machine reaches a cluster that it has built or adopted under a name. It is only a convenience.

use super::files;
use super::host::{HostAddress, HostSpec, UserName};
use super::settings::ClusterName;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct KnownCluster {
    pub name: ClusterName,
    /// The hash of its CA's key, which whoever answers must have.
    pub ca: String,
    pub masters: Vec<KnownMaster>,
    pub user: Option<UserName>,
    pub identity: Option<PathBuf>,
    pub ssh_options: Vec<String>,
    pub known_hosts: Option<PathBuf>,
    pub sudo_password_file: Option<PathBuf>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KnownMaster {
    pub ssh: HostAddress,
    pub jump: Option<HostAddress>,
    pub identity: Option<PathBuf>,
}

impl KnownMaster {
    pub fn host(&self) -> HostSpec {
        HostSpec {
            jump: self.jump.clone(),
            identity: self.identity.clone(),
            ..HostSpec::at(self.ssh.clone())
        }
    }
}

impl KnownCluster {
    fn folder() -> PathBuf {
        files::xdg_folder("XDG_STATE_HOME", ".local/state").join("clusters")
    }

    pub fn path(name: &ClusterName) -> PathBuf {
        Self::folder().join(format!("{name}.json"))
    }

    /// `None` if this machine does not know the name.
    pub fn read(name: &ClusterName) -> Result<Option<KnownCluster>, String> {
        let path = Self::path(name);
        if !path.exists() {
            return Ok(None);
        }
        let known: KnownCluster = serde_json::from_str(&files::read_text(&path)?)
            .map_err(|error| format!("cannot read {}: {error}", path.display()))?;
        if known.masters.is_empty() {
            return Err(format!("{} names no master", path.display()));
        }
        Ok(Some(known))
    }

    pub fn write(&self) -> std::io::Result<()> {
        files::write_private(&Self::path(&self.name), &serde_json::to_vec_pretty(self)?)
    }

    pub fn all_names() -> Vec<String> {
        let entries = std::fs::read_dir(Self::folder())
            .into_iter()
            .flatten()
            .flatten();
        let name = |entry: std::fs::DirEntry| {
            Some(
                entry
                    .file_name()
                    .to_str()?
                    .strip_suffix(".json")?
                    .to_owned(),
            )
        };
        let mut names = Vec::from_iter(entries.filter_map(name));
        names.sort();
        names
    }
}

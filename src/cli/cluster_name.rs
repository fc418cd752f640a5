//! When `--name` stands for a cluster that this machine knows, in place of `--master`.

use super::flags::{DEFAULT_FILE, Flags};
use crate::config::{ClusterName, Config, KnownCluster, resolve};
use crate::failure::{Failure, Result};
use std::path::Path;

impl Flags {
    /// For a command that has a `--name` of its own.
    pub fn with_name(mut self, own_name: Option<ClusterName>) -> Flags {
        self.own_name = own_name;
        self
    }

    /// Aims the run at the cluster that `--name` stands for, if it stands for one.
    pub fn add_known_cluster(&self, mut config: Config) -> Result<Config> {
        let Some(name) = self.name.name.as_ref().or(self.own_name.as_ref()) else {
            return Ok(config);
        };
        let read = || {
            KnownCluster::read(name).map_err(|cause| {
                Failure::usage(cause)
                    .hint("delete that file, and name the master with --master HOST")
            })
        };
        let has_master = !config.masters.named.is_empty();
        if self.own_name.is_some() || self.is_from_variable("--name") {
            if has_master || self.names_a_file() || Path::new(DEFAULT_FILE).exists() {
                return Ok(config);
            }
            return Ok(match read()? {
                Some(known) => resolve::with_known_cluster(config, known),
                None => config,
            });
        }
        // A name that was typed outranks a variable, and a file that was only found.
        let is_typed = |flag| !self.is_from_variable(flag);
        if (has_master && is_typed("--master")) || (self.names_a_file() && is_typed("--file")) {
            config.known_cluster = read()?;
            return Ok(config);
        }
        let known = read()?.ok_or_else(|| unknown_cluster(name))?;
        Ok(resolve::with_known_cluster(config, known))
    }
}

fn unknown_cluster(name: &ClusterName) -> Failure {
    let names = KnownCluster::all_names();
    let mut fix = "name its master with --master HOST".to_owned();
    if !names.is_empty() {
        fix += &format!(", or choose from: {}", names.join(" "));
    }
    Failure::usage(format!(
        "this machine has built or adopted no cluster named {name} over ssh"
    ))
    .hint(fix)
}

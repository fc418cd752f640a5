//! The command lines of ssh and scp. The user's configuration decides all that it can.

use crate::config::{HostAddress, HostSpec, SshSettings};
use crate::failure::{Failure, Result};
use crate::process;
use std::collections::HashMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

/// A Unix socket's path must fit in about this many bytes.
const MAX_CONTROL_PATH: usize = 100;

#[derive(Clone)]
pub struct Route {
    pub address: HostAddress,
    options: Vec<OsString>,
    /// What `ssh -G` says applies to this host.
    config: HashMap<String, String>,
    pub user_was_chosen: bool,
}

impl Route {
    pub fn resolve(address: &HostAddress, host: &HostSpec, ssh: &SshSettings) -> Result<Route> {
        let user = address.user.as_ref().or(ssh.user.as_ref());
        let mut route = Route {
            address: address.clone(),
            options: Vec::new(),
            config: HashMap::new(),
            user_was_chosen: false,
        };
        // For each option the first value wins: the host's own, then the user's, then ours.
        if let Some(user) = user {
            route.set(&format!("User={user}"));
        }
        if let Some(port) = address.port {
            route.set(&format!("Port={port}"));
        }
        if let Some(jump) = &host.jump {
            route.set(&format!("ProxyJump={}", jump_form(jump)));
        }
        if let Some(identity) = host.identity.as_ref().or(ssh.identity.as_ref()) {
            route.set(&format!("IdentityFile={}", config_path(identity)));
            route.set("IdentitiesOnly=yes");
        }
        if let Some(file) = &ssh.known_hosts {
            route.set(&format!("UserKnownHostsFile={}", config_path(file)));
        }
        for option in &ssh.options {
            route.set(option);
        }
        route.config = route.read_config()?;
        let local_user = std::env::var("USER")
            .or_else(|_| std::env::var("LOGNAME"))
            .unwrap_or("root".into());
        route.user_was_chosen = user.is_some() || route.get("user") != local_user;
        route.set_defaults();
        Ok(route)
    }

    fn read_config(&self) -> Result<HashMap<String, String>> {
        let mut arguments = self.options.clone();
        arguments.extend(["-G".into(), "-T".into(), self.address.name.clone().into()]);
        let finished = process::run("ssh", &arguments, Duration::from_secs(30))?;
        if !finished.success {
            return Err(Failure::usage("ssh rejects its configuration")
                .evidence(finished.lines)
                .hint("fix the --ssh-option or the line of ssh_config that it names"));
        }
        let pairs = finished
            .lines
            .iter()
            .filter_map(|line| line.split_once(' '));
        Ok(pairs
            .map(|(key, value)| (key.to_owned(), value.to_owned()))
            .collect())
    }

    fn set_defaults(&mut self) {
        if !self.is_strict() {
            self.set("StrictHostKeyChecking=accept-new");
        }
        if self.get("connecttimeout") == "none" {
            self.set("ConnectTimeout=10");
        }
        if self.get("serveraliveinterval") == "0" {
            self.set("ServerAliveInterval=10");
        }
        if self.get("controlpath").len() > MAX_CONTROL_PATH {
            self.force("ControlPath=none");
        }
        // An existing master connection is used, but none is made: ending ours would cut off others.
        for option in [
            "BatchMode=yes",
            "ControlMaster=no",
            "LogLevel=INFO",
            "RemoteCommand=none",
            "ClearAllForwardings=yes",
        ] {
            self.set(option);
        }
    }

    fn set(&mut self, option: &str) {
        self.options.extend(["-o".into(), option.into()]);
    }

    /// Sets an option even over the user's own.
    fn force(&mut self, option: &str) {
        self.options.splice(0..0, ["-o".into(), option.into()]);
    }

    pub fn get(&self, key: &str) -> &str {
        self.config.get(key).map_or("", String::as_str)
    }

    pub fn is_strict(&self) -> bool {
        matches!(self.get("stricthostkeychecking"), "true" | "yes")
    }

    /// The jump host or the command through which the host is reached.
    pub fn proxy(&self) -> Option<&String> {
        self.config
            .get("proxyjump")
            .or(self.config.get("proxycommand"))
    }

    /// The same route, ready to learn a key even under a strict configuration.
    pub fn accepting_new_key(&self) -> Route {
        let mut route = self.clone();
        route.force("StrictHostKeyChecking=accept-new");
        route
    }

    /// The arguments that start a remote shell. The command is one word, so any login shell can run it.
    pub fn ssh_arguments(&self) -> Vec<OsString> {
        [
            self.options.clone(),
            vec![
                "-T".into(),
                self.address.name.clone().into(),
                "/bin/sh".into(),
            ],
        ]
        .concat()
    }

    /// The arguments of a login for a person, who may be asked for a passphrase.
    pub fn shell_arguments(&self) -> Vec<OsString> {
        let mut route = self.clone();
        route.force("BatchMode=no");
        route.options.push(self.address.name.clone().into());
        route.options
    }

    /// The arguments of a remote shell beside which ssh forwards a port on loopback to `target`.
    pub fn forwarding_arguments(&self, port: u16, target: &HostAddress) -> Vec<OsString> {
        let mut route = self.clone();
        // A shared connection would go on forwarding after this one has ended.
        for option in [
            "ClearAllForwardings=no",
            "ExitOnForwardFailure=yes",
            "ControlPath=none",
        ] {
            route.force(option);
        }
        let forwarding = format!("127.0.0.1:{port}:{target}");
        route.options.extend(["-L".into(), forwarding.into()]);
        route.ssh_arguments()
    }

    pub fn scp_arguments(&self, files: &[PathBuf], folder: &str, compress: bool) -> Vec<OsString> {
        let mut route = self.clone();
        if compress {
            route.set("Compression=yes");
        }
        let target = format!("{}:{folder}/", self.address.bracketed());
        route
            .options
            .into_iter()
            .chain(files.iter().map(Into::into))
            .chain([target.into()])
            .collect()
    }
}

/// Quotes a path for an ssh option, since ssh splits a value at spaces and expands `%`.
fn config_path(path: &std::path::Path) -> String {
    format!(
        "\"{}\"",
        path.to_string_lossy()
            .replace('\\', "\\\\")
            .replace('"', "\\\"")
            .replace('%', "%%")
    )
}

/// A jump host as ProxyJump wants it: an IPv6 address is in brackets even without a port.
fn jump_form(jump: &HostAddress) -> String {
    match jump.port {
        Some(_) => jump.to_string(),
        None => jump.to_string().replace(&jump.name, &jump.bracketed()),
    }
}

//! What all of a run's connections share.

use super::jump::JumpHost;
use super::ssh::Route;
use crate::config::{Config, Secret, SshSettings, files};
use crate::failure::{Failure, Result};
use crate::process::{self, Permits};
use crate::report;
use std::collections::HashMap;
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

/// sshd starts to drop connections at ten unfinished handshakes (its stock MaxStartups).
const HANDSHAKES_THROUGH_JUMP_HOSTS: usize = 8;
const HANDSHAKES: usize = 64;
/// Past this many hosts, idle connections are closed: each is an ssh process.
const CONNECTIONS_KEPT: u64 = 256;

static PASSWORD: OnceLock<Result<Secret>> = OnceLock::new();

pub struct Access {
    pub(super) ssh: SshSettings,
    pub(super) dry_run: bool,
    /// How this run names itself to another that waits for a host's lock.
    pub(super) holder: String,
    pub(super) lock_timeout: Duration,
    pub(super) started: Instant,
    /// How many hosts the run has so far, and up to how many their idle connections stay open.
    pub(super) hosts: AtomicUsize,
    pub(super) connections_kept: usize,
    pub(super) handshakes: Permits,
    pub(super) jump_handshakes: Permits,
    jump_hosts: Mutex<HashMap<String, Arc<JumpHost>>>,
}

impl Access {
    pub fn new(config: &Config) -> Result<Arc<Access>> {
        if config
            .masters
            .named
            .iter()
            .chain(&config.hosts)
            .any(|host| host.address.is_some())
        {
            process::require(&["ssh", "scp"])?;
        }
        if let Some(path) = &config.ssh.sudo_password_file {
            let text = files::read_text(path).map_err(Failure::usage)?;
            PASSWORD.get_or_init(|| Ok(Secret::new(text.lines().next().unwrap_or_default())));
        }
        process::interrupt::allow_clean_up();
        let connections = process::open_file_limit().saturating_sub(64) / 2;
        let machine = rustix::system::uname()
            .nodename()
            .to_string_lossy()
            .into_owned();
        Ok(Arc::new(Access {
            ssh: config.ssh.clone(),
            dry_run: config.options.dry_run,
            holder: format!("k8s-cluster on {machine}, pid {}", std::process::id()),
            lock_timeout: config.options.timeout,
            started: Instant::now(),
            hosts: AtomicUsize::new(0),
            connections_kept: connections.min(CONNECTIONS_KEPT) as usize,
            handshakes: Permits::new(HANDSHAKES.min(connections.max(1) as usize)),
            jump_handshakes: Permits::new(HANDSHAKES_THROUGH_JUMP_HOSTS),
            jump_hosts: Mutex::default(),
        }))
    }

    /// How long the run has taken, to the millisecond.
    pub fn seconds(&self) -> f64 {
        self.started.elapsed().as_millis() as f64 / 1000.0
    }

    /// What the hosts behind a route's jump host share. None for a direct route.
    pub(super) fn jump_host(&self, route: &Route) -> Option<Arc<JumpHost>> {
        // A proxy command may log in as the host's user, and a strict route does not learn the jump host's key.
        let way = format!(
            "{} {} {}",
            route.proxy()?,
            route.get("user"),
            route.is_strict()
        );
        let mut jump_hosts = self.jump_hosts.lock().unwrap();
        Some(jump_hosts.entry(way).or_default().clone())
    }

    /// Asks at most once, however many hosts want it.
    pub(super) fn sudo_password(&self, user: &str, host: &str) -> Result<Secret> {
        let ask = || {
            if !report::is_interactive() {
                return Err(Failure::failed("sudo wants a password").hint(
                    "pass --sudo-password-file FILE, run on a terminal, or allow sudo without a password",
                ));
            }
            report::ask_secret(&format!("sudo password for {user} on {host}: "))
                .map(|answer| Secret::new(&answer))
        };
        PASSWORD.get_or_init(ask).clone()
    }
}

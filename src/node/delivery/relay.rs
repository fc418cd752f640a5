//! Getting large files to hosts, so that each crosses the operator's link at most once.
//!
//! One host, the relay, downloads a file or gets a copy of it, and the others fetch it from there over ssh. For
//! that it runs an unprivileged sshd, whose keys are made for the run. The relay has a connection of its own, and its
//! files and that sshd end with it. Whatever fails, scp still does the job.

use crate::artifacts::CachedFile;
use crate::config::Secret;
use crate::failure::{Diagnose, Failure, Result};
use crate::process::Permits;
use crate::remote::{Host, Link, Step, script};
use crate::report;
use std::collections::HashSet;
use std::net::Ipv4Addr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, OnceLock};

/// What the relay leaves free for its own host's programs and images, in bytes.
const RESERVE: i64 = 3_000_000_000;
/// How long it listens at most, in seconds, should its host never notice that the run has ended.
const LIFETIME: u64 = 4 * 3600;
/// How many hosts fetch at once. Its sshd takes twice as many connections that have yet to log in, and drops the rest.
const MOST_FETCHES: usize = 64;

/// A file by the name that it gets on a host.
pub struct Wanted {
    pub name: String,
    pub sha256: String,
}

pub struct Relay {
    /// `None` if every host gets its own copy.
    server: Option<Server>,
}

struct Server {
    connection: Host,
    /// The run's usual connection to the same host.
    host_id: usize,
    /// Where it listens. `None` if it serves only its own host.
    address: Option<Ipv4Addr>,
    fetches: Permits,
    opened: OnceLock<Result<Opened>>,
    /// Files are added one batch at a time, so that the first that were asked for arrive first.
    adding: Mutex<()>,
    /// The checksums of the files that it holds.
    held: Mutex<HashSet<String>>,
    cannot_download: AtomicBool,
    /// Why a copy to it failed. No other host then tries again.
    copy_failure: OnceLock<Failure>,
    /// The ids of the hosts for which it has failed.
    given_up: Mutex<HashSet<usize>>,
}

struct Opened {
    folder: String,
    port: String,
    /// The public key by which hosts know its sshd.
    host_key: String,
    /// The private key by which its sshd knows the hosts.
    client_key: Secret,
    spare_bytes: Mutex<i64>,
    link: Link,
}

impl Relay {
    pub fn none() -> Relay {
        Relay { server: None }
    }

    /// A relay on this host, which connects when first used. Other hosts reach it at `address`.
    pub fn on(host: &Host, address: Option<Ipv4Addr>) -> Relay {
        // This machine has no link to itself to spare.
        if host.spec.address.is_none() {
            return Relay::none();
        }
        let server = Server {
            connection: host.new_connection(),
            host_id: host.id,
            address,
            fetches: Permits::new(MOST_FETCHES),
            opened: OnceLock::new(),
            adding: Mutex::default(),
            held: Mutex::default(),
            cannot_download: AtomicBool::new(false),
            copy_failure: OnceLock::new(),
            given_up: Mutex::default(),
        };
        Relay {
            server: Some(server),
        }
    }

    /// Puts local files into the host's `$INCOMING`. A dry run copies nothing.
    pub fn copy(&self, host: &Host, incoming: &str, files: &[CachedFile]) -> Result<()> {
        if files.is_empty() || host.is_dry_run() {
            return Ok(());
        }
        let has_relay = self.server_for(host).is_some();
        if self.add(host, files)? && self.send(host, &Vec::from_iter(files.iter().map(wanted)))? {
            return Ok(());
        }
        let mut incoming = incoming.to_owned();
        if has_relay {
            // The failure may have ended the host's session, and its folder with it.
            incoming = host.make_room()?;
        }
        let paths = Vec::from_iter(files.iter().map(|file| file.path.clone()));
        host.upload(&paths, &incoming)
            .map_err(|failure| failure.in_host_step("copy files", Diagnose::FromOutput))
    }

    /// Copies to the relay those of a host's files that it lacks. `false` if it cannot serve them.
    fn add(&self, host: &Host, files: &[CachedFile]) -> Result<bool> {
        match self.server_for(host) {
            Some(server) => server.has_served(host, server.add(files)),
            None => Ok(false),
        }
    }

    /// Puts files that the relay holds into the host's `$INCOMING`. `false` if they must be copied after all.
    pub fn send(&self, host: &Host, files: &[Wanted]) -> Result<bool> {
        match self.server_for(host) {
            Some(server) => server.has_served(host, server.send(host, files)),
            None => Ok(false),
        }
    }

    /// Whether the relay should try to download this host's files, since this machine's link is thin.
    pub fn should_download(&self, host: &Host) -> bool {
        self.server_for(host).is_some_and(|server| {
            !server.cannot_download.load(Ordering::Relaxed)
                && server.open().is_ok_and(|opened| opened.link.is_thin())
        })
    }

    /// Has the relay download a host's files. `false` if they must be copied after all.
    /// `with_proxy` tells a step the relay's proxy.
    pub fn download(
        &self,
        host: &Host,
        files: &[Wanted],
        urls: &[String],
        with_proxy: impl FnOnce(Step) -> Step,
    ) -> Result<bool> {
        match self.server_for(host) {
            Some(server) => server.download(files, urls, with_proxy),
            None => Ok(false),
        }
    }

    fn server_for(&self, host: &Host) -> Option<&Server> {
        let server = self.server.as_ref()?;
        let is_in_reach = server.address.is_some() || host.id == server.host_id;
        let has_failed = server.given_up.lock().unwrap().contains(&host.id);
        if !is_in_reach || has_failed || host.spec.address.is_none() {
            return None;
        }
        Some(server)
    }
}

impl Server {
    fn open(&self) -> Result<&Opened> {
        let open = || {
            let address = self.address.map(|address| address.to_string());
            let step = Step::reads("open the relay", script!("node/delivery/relay-open"))
                .text("ADDRESS", address.unwrap_or_default())
                .text("MAX_STARTUPS", 2 * MOST_FETCHES)
                .text("LIFETIME", LIFETIME);
            let found = self.connection.run(step.within(20))?;
            let spare = found.text("spare").parse::<i64>().unwrap_or(0) - RESERVE;
            if spare < 0 {
                return Err(no_room());
            }
            Ok(Opened {
                folder: found.text("folder").to_owned(),
                port: found.text("port").to_owned(),
                host_key: found.text("host-key").to_owned(),
                client_key: Secret::new(found.text("client-key")),
                spare_bytes: Mutex::new(spare),
                link: self.connection.measure_link()?,
            })
        };
        self.opened.get_or_init(open).as_ref().map_err(Clone::clone)
    }

    fn lacks(&self, sha256: &str) -> bool {
        !self.held.lock().unwrap().contains(sha256)
    }

    /// Copies to the relay those of the files that it lacks.
    fn add(&self, files: &[CachedFile]) -> Result<()> {
        let opened = self.open()?;
        let missing = || Vec::from_iter(files.iter().filter(|file| self.lacks(&file.sha256)));
        if missing().is_empty() {
            return Ok(());
        }
        let _alone = self.adding.lock().unwrap();
        let files = missing();
        if files.is_empty() {
            return Ok(());
        }
        if let Some(failure) = self.copy_failure.get() {
            return Err(failure.clone());
        }
        let sizes = files.iter().filter_map(|file| file.path.metadata().ok());
        let bytes = sizes.map(|file| file.len() as i64).sum::<i64>();
        let mut spare_bytes = opened.spare_bytes.lock().unwrap();
        if bytes > *spare_bytes {
            return Err(no_room());
        }
        *spare_bytes -= bytes;

        let paths = Vec::from_iter(files.iter().map(|file| file.path.clone()));
        let sums = Vec::from_iter(files.iter().map(|file| file.sha256.clone()));
        let step = Step::reads("add files to the relay", script!("node/delivery/relay-add"))
            .list("FILES", files.iter().map(|file| wanted(file).name))
            .list("SUMS", &sums);
        self.connection
            .upload(&paths, &opened.folder)
            .and_then(|()| self.connection.run(step))
            .map_err(|failure| self.copy_failure.get_or_init(|| failure).clone())?;
        self.held.lock().unwrap().extend(sums);
        Ok(())
    }

    /// Whether it now holds the files. After one failure it downloads no more.
    fn download(
        &self,
        files: &[Wanted],
        urls: &[String],
        with_proxy: impl FnOnce(Step) -> Step,
    ) -> Result<bool> {
        let missing = || {
            let files = files.iter().zip(urls);
            Vec::from_iter(files.filter(|(file, _)| self.lacks(&file.sha256)))
        };
        if missing().is_empty() {
            return Ok(true);
        }
        let _alone = self.adding.lock().unwrap();
        let files = missing();
        if files.is_empty() || self.cannot_download.load(Ordering::Relaxed) {
            return Ok(files.is_empty());
        }
        let sums = Vec::from_iter(files.iter().map(|(file, _)| file.sha256.clone()));
        let step = Step::reads(
            "download to the relay",
            script!("node/delivery/relay-download"),
        )
        .list("URLS", files.iter().map(|(_, url)| url))
        .list("SUMS", &sums)
        .text("MIN_SPEED", self.open()?.link.bytes_per_second);
        match self.connection.run(with_proxy(step).within(3600)) {
            Ok(_) => self.held.lock().unwrap().extend(sums),
            Err(failure) if failure.is_interruption() => return Err(failure),
            Err(failure) => {
                self.cannot_download.store(true, Ordering::Relaxed);
                let note = format!("the files will come from this machine: {failure}");
                report::output(&self.connection.label, &note);
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Has a host fetch files that the relay holds.
    fn send(&self, host: &Host, files: &[Wanted]) -> Result<()> {
        let opened = self.open()?;
        let address = self.address.map(|address| address.to_string());
        let own_folder = if host.id == self.host_id {
            opened.folder.as_str()
        } else {
            ""
        };
        let step = Step::reads(
            "fetch files from the relay",
            script!("node/delivery/relay-fetch"),
        )
        .list("FILES", files.iter().map(|file| &file.name))
        .list("SUMS", files.iter().map(|file| &file.sha256))
        .flag("IS_SHARED", address.is_some())
        .text("ADDRESS", address.unwrap_or_default())
        .text("PORT", &opened.port)
        .text("HOST_KEY", &opened.host_key)
        .text("CLIENT_KEY", opened.client_key.reveal())
        .text("FOLDER", own_folder);
        let _turn = self.fetches.take()?;
        host.run(step.within(3600)).map(drop)
    }

    /// A failure is only logged, and the relay is not tried again for that host.
    fn has_served(&self, host: &Host, relayed: Result<()>) -> Result<bool> {
        match relayed {
            Ok(()) => Ok(true),
            Err(failure) if failure.is_interruption() => Err(failure),
            Err(failure) => {
                self.given_up.lock().unwrap().insert(host.id);
                let relay = &self.connection.label;
                let note =
                    format!("copying with scp, since the relay on {relay} failed: {failure}");
                report::output(&host.label, &note);
                Ok(false)
            }
        }
    }
}

fn wanted(file: &CachedFile) -> Wanted {
    Wanted {
        name: file
            .path
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned(),
        sha256: file.sha256.clone(),
    }
}

fn no_room() -> Failure {
    Failure::failed("it has too little disk space to spare")
}

//! Reading and checking the values of flags and arguments.

use crate::artifacts::defaults_for;
use crate::config::{
    AddonRequests, Check, Cni, Config, HostSpec, KubeadmFile, Options, Settings, did_you_mean,
    files, parse_hosts, resolve,
};
use crate::failure::{Context, Failure, Result};
use crate::{inventory, report};
use std::path::{Path, PathBuf};
use std::time::Duration;

const LONGEST_WAIT: Duration = Duration::from_secs(365 * 24 * 3600);

/// `90s`, `10m`, or bare seconds.
pub fn duration(text: &str) -> std::result::Result<Duration, String> {
    let parsed = text
        .parse()
        .map(Duration::from_secs)
        .or_else(|_| humantime::parse_duration(text))
        .ok();
    parsed
        .filter(|time| *time <= LONGEST_WAIT)
        .ok_or_else(|| format!("{text:?} is not a time such as 90s or 10m, up to a year"))
}

pub fn count(text: &str) -> std::result::Result<usize, String> {
    text.parse()
        .ok()
        .filter(|count| *count > 0)
        .ok_or_else(|| format!("{text:?} is not a number from 1 up"))
}

pub fn port(text: &str) -> std::result::Result<u16, String> {
    text.parse()
        .ok()
        .filter(|port| *port > 0)
        .ok_or_else(|| format!("{text:?} is not a port from 1 to 65535"))
}

/// `-`, which stands for stdin, is kept.
pub fn path(given: &Option<PathBuf>) -> Option<PathBuf> {
    given.as_ref().map(|path| {
        if path == Path::new("-") {
            path.clone()
        } else {
            files::resolve(path, Path::new("."))
        }
    })
}

/// The path for an archive. It cannot be stdout, since an archive is read back before it gets its name.
pub fn archive_path(given: Option<&Path>) -> Result<Option<PathBuf>> {
    match given {
        Some(path) if path == Path::new("-") => {
            Err(Failure::usage("an archive cannot go to stdout").hint("name a file"))
        }
        path => Ok(path.map(|path| files::resolve(path, Path::new(".")))),
    }
}

pub fn existing_file(flag: &str, given: &Option<PathBuf>) -> Result<Option<PathBuf>> {
    let Some(path) = path(given) else {
        return Ok(None);
    };
    std::fs::File::open(&path).or_usage(format!("{flag}: cannot read {}", path.display()))?;
    Ok(Some(path))
}

/// Ansible's `-i` names the inventory, and ssh's names the key.
pub fn identity(given: &Option<PathBuf>) -> Result<Option<PathBuf>> {
    let hint = "-i names an ssh key, as it does for ssh; pass an inventory with -f FILE";
    let key = existing_file("--identity", given).map_err(|failure| failure.hint(hint))?;
    if let Some(path) = &key {
        // A pipe can be read only once.
        let is_inventory = path.is_file()
            && files::read_text(path).is_ok_and(|text| inventory::is_recognised(&text));
        if is_inventory || path.is_dir() {
            return Err(Failure::usage(format!(
                "--identity: {} is not an ssh key",
                path.display()
            ))
            .hint(hint));
        }
    }
    Ok(key)
}

pub fn kubeadm_config(given: &Option<PathBuf>) -> Result<Option<KubeadmFile>> {
    let Some(path) = path(given) else {
        return Ok(None);
    };
    let file = KubeadmFile::read(&path).or_usage("--kubeadm-config")?;
    for note in &file.notes {
        report::warn(None, note);
    }
    Ok(Some(file))
}

/// Each value may be a list with commas.
pub fn names(given: &[String]) -> Vec<String> {
    let names = given.iter().flat_map(|list| list.split(','));
    names.map(|name| name.trim().to_owned()).collect()
}

pub fn checks(given: &[String]) -> Result<Vec<Check>> {
    let known = Check::SKIPPABLE.map(|check| check.to_string());
    let mut checks = Vec::new();
    for name in &names(given) {
        let Some(index) = known.iter().position(|known| known == name) else {
            let guess = did_you_mean(name, known.iter().map(String::as_str));
            return Err(
                Failure::usage(format!("--skip-check: `{name}` cannot be skipped{guess}"))
                    .hint(format!("choose from: {}", known.join(", "))),
            );
        };
        checks.push(Check::SKIPPABLE[index]);
    }
    Ok(checks)
}

/// Each value may be a list with commas, so that one variable can name several.
pub fn named_addons(given: &[String]) -> Result<AddonRequests> {
    let mut addons = AddonRequests::default();
    for name in names(given) {
        addons.add(&name).or_usage("--addon")?;
    }
    Ok(addons)
}

/// Checks the keys that a file names for the hosts of this run.
pub fn require_ssh_keys(config: &Config) -> Result<()> {
    let hosts = config.masters.named.iter().chain(&config.hosts);
    for key in hosts
        .flat_map(|host| &host.identity)
        .chain(&config.ssh.identity)
    {
        existing_file("an ssh key", &Some(key.clone()))?;
    }
    Ok(())
}

/// Checks what no single value's own type can check, such as two settings that exclude each other.
pub fn validated(mut settings: Settings) -> Result<Settings> {
    if let Some(Cni::ManifestFile(file)) = &settings.cni {
        settings.cni = existing_file("--cni", &Some(file.clone()))?.map(Cni::ManifestFile);
    }
    if settings
        .registry_mirror
        .as_ref()
        .and_then(|mirror| mirror.0.as_ref())
        .is_some_and(|url| url.has_credentials())
    {
        return Err(
            Failure::usage("--registry-mirror cannot hold a user or password")
                .hint("put the login under `registries` in the cluster file"),
        );
    }
    if let Some(version) = settings
        .helm_version
        .as_ref()
        .filter(|version| version.0.major != 4)
    {
        return Err(Failure::usage(format!("Helm {version} is not supported"))
            .hint("choose a version 4, such as 4.3.2"));
    }
    let settings = resolve::with_kubeadm_config(settings)?;
    if let Some(version) = &settings.kubernetes_version {
        defaults_for(version.minor())?;
    }
    if settings.endpoint().is_some() && settings.vip().is_some() {
        return Err(Failure::usage("both an endpoint and a VIP were given")
            .hint("keep --endpoint for a load balancer of your own, or --vip to have keepalived set up"));
    }
    Ok(settings)
}

pub fn hosts(arguments: &[String]) -> Result<Vec<HostSpec>> {
    parse_hosts(arguments).map_err(Failure::usage)
}

pub const WORKERS_VARIABLE: &str = "K8S_CLUSTER_WORKERS";

pub fn workers_from_variable() -> Result<Vec<HostSpec>> {
    match std::env::var(WORKERS_VARIABLE) {
        Ok(list) if !list.trim().is_empty() => parse_hosts(&[list]).or_usage(WORKERS_VARIABLE),
        _ => Ok(Vec::new()),
    }
}

/// A command that destroys data needs `--yes`, or a terminal to ask on. `what` says what it would do.
pub fn require_consent(options: &Options, what: &str) -> Result<()> {
    if options.yes || options.dry_run || report::is_interactive() {
        return Ok(());
    }
    Err(Failure::usage(format!("{what}, and there is no terminal to ask on")).hint("pass --yes"))
}

pub fn masters(given: &[String]) -> Result<Vec<HostSpec>> {
    parse_hosts(given).or_usage("--master")
}

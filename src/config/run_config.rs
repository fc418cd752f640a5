//! One run's input, after flags, variables and any file are merged.

use super::{
    Addon, Check, Hooks, HostSpec, KnownCluster, KubeadmMaster, NamedAddon, Registry, Settings,
    Upload, UserName,
};
use std::path::PathBuf;
use std::time::Duration;

#[derive(Clone, Debug, Default)]
pub struct Config {
    pub masters: Masters,
    /// The cluster that `--name` stands for, which the masters must be of.
    pub known_cluster: Option<KnownCluster>,
    /// The command's HOSTs: for the setup commands, the workers.
    pub hosts: Vec<HostSpec>,
    /// `hosts` comes from K8S_CLUSTER_WORKERS.
    pub hosts_are_from_variable: bool,
    /// All workers of the file, even if the command does not touch them. One may be a master too.
    pub files_workers: Vec<HostSpec>,
    pub settings: Settings,
    /// What the kubeadm configuration says of its master.
    pub kubeadm_master: KubeadmMaster,
    pub ssh: SshSettings,
    pub options: Options,
    pub hooks: Hooks,
    pub uploads: Vec<Upload>,
    pub addons: Vec<Addon>,
    /// Empty for a command that does not install them.
    pub named_addons: Vec<NamedAddon>,
    /// The names of those in the file, whatever the command.
    pub listed_addons: Vec<&'static str>,
    /// `None` without a cluster file: hosts then keep what they have.
    pub registries: Option<Vec<Registry>>,
    /// `hosts` is all of a file's hosts, so a node that is not among them deserves a warning.
    pub lists_all_hosts: bool,
    /// The file could have named a master and does not, so this machine is not silently made one.
    pub file_lacks_master: bool,
}

impl Config {
    /// Whether this tool's own file describes the cluster, so that what it leaves out is not wanted.
    pub fn has_cluster_file(&self) -> bool {
        self.registries.is_some()
    }

    /// For a command that only looks, or that replaces whatever an unfinished operation has left.
    pub fn despite_unfinished_work(mut self) -> Config {
        let checks = [Check::Unfinished, Check::Maintenance];
        self.options.skip_checks.extend(checks);
        self
    }
}

#[derive(Clone, Debug, Default)]
pub struct Masters {
    /// Empty when no master was named, which means this machine.
    pub named: Vec<HostSpec>,
    /// A file's masters that were not named. One is used only when no named master answers.
    pub spare: Vec<HostSpec>,
    /// They come from a cluster's name, and so some may have left the cluster since.
    pub is_remembered: bool,
}

impl Masters {
    /// The master that a run works through.
    pub fn lead(&self) -> HostSpec {
        self.named.first().cloned().unwrap_or_default()
    }

    /// The masters that a run sets up, the lead first.
    pub fn to_set_up(&self) -> Vec<HostSpec> {
        if self.named.is_empty() {
            return vec![HostSpec::default()];
        }
        self.named.clone()
    }

    pub fn with_spares(&self) -> Vec<HostSpec> {
        [self.to_set_up(), self.spare.clone()].concat()
    }

    /// The same masters, with this one as the lead.
    pub fn led_by(&self, lead: &HostSpec) -> Masters {
        let mut masters = self.clone();
        masters.named.retain(|master| master != lead);
        masters.spare.retain(|master| master != lead);
        if self.is_remembered {
            masters.spare.append(&mut masters.named);
        }
        masters.named.insert(0, lead.clone());
        masters
    }

    /// The words that aim a suggested command at the same cluster, with a space before them.
    pub fn flag(&self) -> String {
        let addresses = self
            .named
            .iter()
            .filter_map(|master| master.address.as_ref());
        let addresses: Vec<String> = addresses.map(ToString::to_string).collect();
        if addresses.is_empty() {
            return String::new();
        }
        format!(" --master {}", addresses.join(","))
    }
}

#[derive(Clone, Debug, Default)]
pub struct SshSettings {
    pub user: Option<UserName>,
    pub identity: Option<PathBuf>,
    pub options: Vec<String>,
    pub known_hosts: Option<PathBuf>,
    pub replace_host_keys: bool,
    pub sudo_password_file: Option<PathBuf>,
    /// How long a host that does not answer yet is tried again.
    pub connect_timeout: Duration,
}

/// The choices that hold for one run only, and are never recorded. The flags hold their defaults.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub parallel: usize,
    pub timeout: Duration,
    /// The limit of the waits for Ceph, which has a longer default.
    pub ceph_timeout: Duration,
    pub no_wait: bool,
    pub yes: bool,
    pub force: bool,
    pub keep_going: bool,
    /// A master whose address has changed is moved, instead of refused.
    pub readdress: bool,
    /// The build ends by adding the cluster to the operator's kubeconfig.
    pub merge_kubeconfig: bool,
    pub dry_run: bool,
    pub delivery: Delivery,
    pub bundle: Option<PathBuf>,
    /// False for a command that fetches nothing, and so need not read a file's bundle.
    pub takes_bundle: bool,
    /// True for a command that installs, checks or bundles add-ons.
    pub takes_addons: bool,
    pub skip_checks: Vec<Check>,
}

/// How programs and image archives reach the hosts.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Delivery {
    /// One host downloads them or gets a copy, and passes them on.
    #[default]
    Quickest,
    DownloadOnHosts,
    CopyToEachHost,
}

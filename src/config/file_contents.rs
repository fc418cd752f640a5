//! What reading a file gives, whatever its format, and the flags that guide the reading.

use super::{
    Addon, Hooks, HostAddress, HostSpec, KubeadmMaster, NamedAddon, Registry, Settings, Upload,
    UserName,
};
use std::path::PathBuf;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Format {
    ClusterFile,
    #[default]
    HostList,
    AnsibleIni,
    /// Also the JSON of `ansible-inventory --list`.
    AnsibleYaml,
    Terraform,
    K0sctl,
    Table,
    /// /etc/hosts, and lists like it.
    AddressBook,
    SshConfig,
    Rke,
    KubeOne,
}

impl Format {
    pub fn name(self) -> &'static str {
        match self {
            Format::ClusterFile => "a cluster file",
            Format::HostList => "a host list",
            Format::AnsibleIni | Format::AnsibleYaml => "an Ansible inventory",
            Format::Terraform => "Terraform's outputs",
            Format::K0sctl => "a k0sctl file",
            Format::Table => "a table",
            Format::AddressBook => "a list of names and addresses",
            Format::SshConfig => "an ssh_config",
            Format::Rke => "an RKE file",
            Format::KubeOne => "Terraform's outputs for KubeOne",
        }
    }
}

/// `--master-group` and `--worker-group`: Ansible's groups, or Terraform's outputs.
#[derive(Clone, Debug, Default)]
pub struct Groups {
    pub master: Vec<String>,
    pub worker: Vec<String>,
}

/// What a file says of ssh for all hosts. A flag wins over these; a host's own values win over both.
#[derive(Clone, Debug, Default)]
pub struct SshDefaults {
    pub user: Option<UserName>,
    pub identity: Option<PathBuf>,
    pub options: Vec<String>,
    pub known_hosts: Option<PathBuf>,
    pub sudo_password_file: Option<PathBuf>,
}

#[derive(Clone, Debug, Default)]
pub struct Inventory {
    pub format: Format,
    pub masters: Vec<HostSpec>,
    /// A host in both roles is in both lists.
    pub workers: Vec<HostSpec>,
    /// The file does not say which hosts are masters, so it lists all as workers. A plain list is meant to.
    pub names_no_roles: bool,
    pub settings: Settings,
    /// What the cluster file's kubeadm configuration says of its master.
    pub kubeadm_master: KubeadmMaster,
    /// The mistakes in that configuration. They stop only the commands that would apply it.
    pub kubeadm_mistakes: Option<String>,
    pub ssh: SshDefaults,
    /// From Ansible's configuration or Kubespray's bastion. `file_hosts::with_default_route` gives them to the hosts.
    pub default_port: Option<u16>,
    pub default_jump: Option<HostAddress>,
    pub hooks: Hooks,
    pub uploads: Vec<Upload>,
    pub addons: Vec<Addon>,
    pub named_addons: Vec<NamedAddon>,
    pub registries: Option<Vec<Registry>>,
    pub bundle: Option<PathBuf>,
    /// What may decide the way to a host, and could not be carried over. Without it, an address may be another machine's.
    pub lost_routes: Vec<String>,
    /// A row was left out that was not plainly a worker's.
    pub may_have_lost_master: bool,
    /// What else could not be carried over.
    pub notes: Vec<String>,
}

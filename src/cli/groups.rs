//! The groups of flags that commands share. argh cannot nest structs, so each group is parsed on its own.

use super::values;
use crate::config::{
    Cidr, ClusterName, Cni, Endpoint, ImageName, Interface, Optional, Url, UserName, Version,
    VersionRequest, Vip,
};
use crate::report::Progress;
use argh::{ArgsInfo, FlagInfo, FromArgs};
use std::path::PathBuf;
use std::time::Duration;

/// Each stands for the struct below that has its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Group {
    Ssh,
    Name,
    File,
    DryRun,
    Yes,
    Build,
    Parallel,
    Timeout,
    Cluster,
    Programs,
    Sources,
    Helm,
    Download,
    Bundle,
    Copy,
    Addons,
    Verify,
    Ceph,
    Output,
}

/// The parts of a command's help.
#[derive(Clone, Copy, PartialEq)]
pub enum Topic {
    Main,
    Cluster,
    Run,
    Hosts,
    Downloads,
    Output,
}

impl Group {
    /// This group, and those that every command which has it needs too.
    pub fn with_implied(self) -> Vec<Group> {
        let implied: &[Group] = match self {
            Group::Ssh => &[Group::File],
            Group::Yes => &[Group::DryRun],
            Group::Cluster => &[Group::Programs, Group::Sources, Group::Helm],
            Group::Programs => &[Group::Sources],
            Group::Download => &[Group::Bundle, Group::Copy],
            Group::Bundle => &[Group::Copy],
            _ => &[],
        };
        [&[self], implied].concat()
    }

    /// The heading under which a command's help lists this group's flags.
    pub fn topic(self) -> Topic {
        match self {
            Group::Ceph => Topic::Main,
            Group::Cluster | Group::Addons => Topic::Cluster,
            Group::Ssh | Group::Name | Group::File => Topic::Hosts,
            Group::DryRun
            | Group::Yes
            | Group::Build
            | Group::Parallel
            | Group::Timeout
            | Group::Verify => Topic::Run,
            Group::Programs
            | Group::Helm
            | Group::Sources
            | Group::Download
            | Group::Bundle
            | Group::Copy => Topic::Downloads,
            Group::Output => Topic::Output,
        }
    }

    pub fn flags(self) -> &'static [FlagInfo<'static>] {
        let info = match self {
            Group::Ssh => SshFlags::get_args_info(),
            Group::Name => NameFlags::get_args_info(),
            Group::File => FileFlags::get_args_info(),
            Group::DryRun => DryRunFlags::get_args_info(),
            Group::Yes => YesFlags::get_args_info(),
            Group::Build => BuildFlags::get_args_info(),
            Group::Parallel => ParallelFlags::get_args_info(),
            Group::Timeout => TimeoutFlags::get_args_info(),
            Group::Cluster => ClusterFlags::get_args_info(),
            Group::Programs => ProgramsFlags::get_args_info(),
            Group::Sources => SourcesFlags::get_args_info(),
            Group::Helm => HelmFlags::get_args_info(),
            Group::Download => DownloadFlags::get_args_info(),
            Group::Bundle => BundleFlags::get_args_info(),
            Group::Copy => CopyFlags::get_args_info(),
            Group::Addons => AddonsFlags::get_args_info(),
            Group::Verify => VerifyFlags::get_args_info(),
            Group::Ceph => CephFlags::get_args_info(),
            Group::Output => OutputFlags::get_args_info(),
        };
        info.flags
    }
}

/// How hosts are reached.
#[derive(FromArgs, ArgsInfo)]
pub struct SshFlags {
    /// the master, or several with commas (default: this machine)
    #[argh(option, arg_name = "HOST")]
    pub master: Vec<String>,
    /// the user to log in as (default: as ssh decides)
    #[argh(option, arg_name = "NAME")]
    pub user: Option<UserName>,
    /// the ssh key to offer, instead of the agent's and the default ones
    #[argh(option, short = 'i', arg_name = "FILE")]
    pub identity: Option<PathBuf>,
    /// an option for ssh and scp, such as ProxyJump=bastion; may be repeated
    #[argh(option, arg_name = "KEY=VALUE")]
    pub ssh_option: Vec<String>,
    /// the known_hosts file to use
    #[argh(option, arg_name = "FILE")]
    pub known_hosts: Option<PathBuf>,
    /// accept changed keys of the named hosts, as after reinstalling them
    #[argh(switch)]
    pub replace_host_keys: bool,
    /// a file whose first line is the sudo password
    #[argh(option, arg_name = "FILE")]
    pub sudo_password_file: Option<PathBuf>,
    /// how long to keep trying hosts that are still booting (default: 60s)
    #[argh(
        option,
        arg_name = "TIME",
        default = "Duration::from_secs(60)",
        from_str_fn(values::duration)
    )]
    pub connect_timeout: Duration,
}

/// For a command that reaches hosts, and has no `--name` of its own.
#[derive(FromArgs, ArgsInfo)]
pub struct NameFlags {
    /// the name that this machine built or adopted the cluster with, in place of --master
    #[argh(option, arg_name = "NAME")]
    pub name: Option<ClusterName>,
}

/// The cluster file or inventory.
#[derive(FromArgs, ArgsInfo)]
pub struct FileFlags {
    /// a cluster file or an inventory, or - for stdin (default: ./cluster.yaml, if it exists)
    #[argh(option, short = 'f', arg_name = "FILE")]
    pub file: Option<PathBuf>,
    /// the inventory's groups, or Terraform's outputs, that hold the masters, with commas
    #[argh(option, arg_name = "NAMES")]
    pub master_group: Vec<String>,
    /// the inventory's groups, or Terraform's outputs, that hold the workers, with commas
    #[argh(option, arg_name = "NAMES")]
    pub worker_group: Vec<String>,
}

/// The flags of a command that changes something.
#[derive(FromArgs, ArgsInfo)]
pub struct DryRunFlags {
    /// probe the hosts and show what would be done, without doing it
    #[argh(switch)]
    pub dry_run: bool,
}

/// The flags of a command that asks before it acts.
#[derive(FromArgs, ArgsInfo)]
pub struct YesFlags {
    /// do not ask for confirmation
    #[argh(switch, short = 'y')]
    pub yes: bool,
}

/// The flags of a command that adds nodes.
#[derive(FromArgs, ArgsInfo)]
pub struct BuildFlags {
    /// return without waiting for nodes to be Ready
    #[argh(switch)]
    pub no_wait: bool,
    /// wipe and take over workers of another cluster
    #[argh(switch)]
    pub force: bool,
    /// go on without the workers that fail their checks, and exit 1 at the end
    #[argh(switch)]
    pub keep_going: bool,
}

/// The flags of a command that works on many hosts.
#[derive(FromArgs, ArgsInfo)]
pub struct ParallelFlags {
    /// how many hosts to work on at once (default: 32)
    #[argh(option, arg_name = "N", default = "32", from_str_fn(values::count))]
    pub parallel: usize,
}

/// The flags of a command that waits.
#[derive(FromArgs, ArgsInfo)]
pub struct TimeoutFlags {
    /// the longest that each wait may take, such as 90s or 10m (default: 5m; 20m for Ceph)
    #[argh(option, arg_name = "TIME", from_str_fn(values::duration))]
    pub timeout: Option<Duration>,
}

/// The cluster's own settings.
#[derive(FromArgs, ArgsInfo)]
pub struct ClusterFlags {
    /// such as 1.36.4, or 1.36 for its newest patch (default: 1.36, or the running cluster's)
    #[argh(option, arg_name = "VERSION")]
    pub kubernetes_version: Option<VersionRequest>,
    /// the pod network: calico (default), flannel, cilium, bridge, none, or a manifest's path or URL
    #[argh(option, arg_name = "NETWORK")]
    pub cni: Option<Cni>,
    /// the pods' address range (default: 10.244.0.0/16)
    #[argh(option, arg_name = "CIDR")]
    pub pod_cidr: Option<Cidr>,
    /// the Services' address range (default: 10.96.0.0/12)
    #[argh(option, arg_name = "CIDR")]
    pub service_cidr: Option<Cidr>,
    /// let the master run workloads
    #[argh(switch)]
    pub single_node: bool,
    /// take each node's address from this network
    #[argh(option, arg_name = "CIDR")]
    pub node_network: Option<Cidr>,
    /// take each node's address from this interface
    #[argh(option, arg_name = "NAME")]
    pub node_interface: Option<Interface>,
    /// your load balancer in front of the masters; none takes it away
    #[argh(option, arg_name = "HOST:PORT")]
    pub endpoint: Option<Optional<Endpoint>>,
    /// a free address that keepalived moves between the masters; none takes it away
    #[argh(option, arg_name = "ADDRESS")]
    pub vip: Option<Optional<Vip>>,
    /// kubeadm configuration to merge over the generated one
    #[argh(option, arg_name = "FILE")]
    pub kubeadm_config: Option<PathBuf>,
    /// the version of Calico, Flannel or Cilium
    #[argh(option, arg_name = "VERSION")]
    pub cni_version: Option<Version>,
    /// the cluster's name, in kubeconfig files and later in place of --master (default: k8s-cluster)
    #[argh(option, arg_name = "NAME")]
    pub name: Option<ClusterName>,
}

/// The versions of a node's programs, and the checks that come before they are installed.
#[derive(FromArgs, ArgsInfo)]
pub struct ProgramsFlags {
    /// the containerd to install
    #[argh(option, arg_name = "VERSION")]
    pub containerd_version: Option<Version>,
    /// the runc to install
    #[argh(option, arg_name = "VERSION")]
    pub runc_version: Option<Version>,
    /// the CNI plugins to install
    #[argh(option, arg_name = "VERSION")]
    pub cni_plugins_version: Option<Version>,
    /// the crictl to install, or `none`
    #[argh(option, arg_name = "VERSION")]
    pub crictl_version: Option<Optional<Version>>,
    /// a check to leave out, by the name that its message shows; may be repeated
    #[argh(option, arg_name = "NAME")]
    pub skip_check: Vec<String>,
}

/// Where files and images come from.
#[derive(FromArgs, ArgsInfo)]
pub struct SourcesFlags {
    /// download release files from URL/<host>/<path>, or `none`
    #[argh(option, arg_name = "URL")]
    pub mirror: Option<Optional<Url>>,
    /// the registry to ask first for every image, or `none`
    #[argh(option, arg_name = "URL")]
    pub registry_mirror: Option<Optional<Url>>,
    /// the HTTP proxy for downloads and pulls, or `none` (default: each machine's own)
    #[argh(option, arg_name = "URL")]
    pub proxy: Option<Optional<Url>>,
    /// more names and ranges that bypass the proxy, with commas
    #[argh(option, arg_name = "LIST")]
    pub no_proxy: Option<String>,
}

/// Helm's version.
#[derive(FromArgs, ArgsInfo)]
pub struct HelmFlags {
    /// the Helm to install, of version 4
    #[argh(option, arg_name = "VERSION")]
    pub helm_version: Option<Version>,
}

/// The flags of a command that installs programs.
#[derive(FromArgs, ArgsInfo)]
pub struct DownloadFlags {
    /// have each host fetch and verify the release files itself
    #[argh(switch)]
    pub download_on_hosts: bool,
}

/// The flags of a command that can work without internet.
#[derive(FromArgs, ArgsInfo)]
pub struct BundleFlags {
    /// take all files and images from this output of `bundle`, and none from the network
    #[argh(option, arg_name = "FILE")]
    pub bundle: Option<PathBuf>,
}

/// The flags of a command that brings large files to hosts.
#[derive(FromArgs, ArgsInfo)]
pub struct CopyFlags {
    /// send each host its own copy with scp, and let no host pass files on
    #[argh(switch)]
    pub copy_to_each_host: bool,
}

/// The add-ons that have names.
#[derive(FromArgs, ArgsInfo)]
pub struct AddonsFlags {
    /// storage, metrics, load-balancer=RANGE or ingress, and NAME@VERSION for another version; may be repeated
    #[argh(option, arg_name = "NAME")]
    pub addon: Vec<String>,
}

/// The flags of a command that can end with `verify`.
#[derive(FromArgs, ArgsInfo)]
pub struct VerifyFlags {
    /// prove that the cluster works, as `verify` does
    #[argh(switch)]
    pub verify: bool,
    /// the test image for --verify, which must hold busybox
    #[argh(option, arg_name = "IMAGE")]
    pub image: Option<ImageName>,
}

/// Ceph's arguments, as flags.
#[derive(FromArgs, ArgsInfo)]
pub struct CephFlags {
    /// the nodes that hold Ceph's data, in place of NODES
    #[argh(option, arg_name = "HOSTS")]
    pub nodes: Option<String>,
    /// the network over which Ceph copies data, in place of CLUSTER-NET
    #[argh(option, arg_name = "CIDR")]
    pub cluster_net: Option<String>,
    /// the network over which clients reach Ceph, in place of PUBLIC-NET
    #[argh(option, arg_name = "CIDR")]
    pub public_net: Option<String>,
    /// helm or baremetal, in place of MODE; both install Rook
    #[argh(option, arg_name = "MODE")]
    pub mode: Option<String>,
    /// each node's blank disk, such as sdb, or several with commas, in place of DEVICE
    #[argh(option, arg_name = "DISK")]
    pub device: Option<String>,
}

/// How a run reports. `argv` reads these from the words, so that a usage error is reported in the same style.
#[derive(FromArgs, ArgsInfo)]
pub struct OutputFlags {
    /// print the result as one JSON document
    #[argh(switch, long = "json")]
    _json: bool,
    /// show the hosts' output as it comes
    #[argh(switch, short = 'v', long = "verbose")]
    _verbose: bool,
    /// end by showing where the time went
    #[argh(switch, long = "timings")]
    _timings: bool,
    /// auto (default), plain, or json for one event a line on stderr
    #[argh(option, long = "progress", arg_name = "STYLE")]
    _progress: Option<Progress>,
}

//! The subcommands, with their help.

use super::file::FileFlags;
use super::flags::subcommand;
use super::request;
use crate::failure::Result;
use crate::report::Progress;
use crate::spec::inventory::Groups;
use crate::spec::{Cidr, ClusterName, Cni, Endpoint, HostAddress, Interface, Optional, Request, Settings};
use crate::spec::{ImageName, Namespace, SshSettings, Url, UserName, Version, VersionRequest, ipv4_address};
use argh::{ArgsInfo, FromArgs};
use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::time::Duration;

/// Turns fresh Linux machines into a Kubernetes cluster, with kubeadm and your own ssh.
#[derive(FromArgs, ArgsInfo)]
#[argh(
    example = "{command_name} setup-master m1\n{command_name} setup-workers --master m1 w1 w2 w3",
    note = "A HOST is [user@]name[:port], an ssh_config alias, or a range: w[01:12].\n\
            Most flags can also be set as K8S_CLUSTER_<FLAG>, such as K8S_CLUSTER_MASTER.\n\
            `{command_name} COMMAND --help` describes a command; --version prints the version.",
    error_code(1, "a step failed"),
    error_code(2, "bad usage or input"),
    error_code(3, "a check refused; nothing was changed"),
    error_code(4, "a wait timed out"),
    error_code(130, "interrupted")
)]
pub struct Cli {
    #[argh(subcommand)]
    pub command: Command,
}

#[derive(FromArgs, ArgsInfo)]
#[argh(subcommand)]
pub enum Command {
    SetupMaster(SetupMaster),
    SetupWorkers(SetupWorkers),
    WaitReady(WaitReady),
    Up(Up),
    Check(Check),
    Status(Status),
    Verify(Verify),
    Diagnose(Diagnose),
    Kubeconfig(Kubeconfig),
    Token(Token),
    Join(Join),
    RemoveNode(RemoveNode),
    Upgrade(Upgrade),
    Backup(Backup),
    Restore(Restore),
    RenewCerts(RenewCerts),
    Reset(Reset),
    Bundle(Bundle),
    SetupHelm(SetupHelm),
    Demo(Demo),
    SetupCeph(SetupCeph),
    All(All),
    Init(Init),
    Hosts(Hosts),
    Completion(Completion),
}

subcommand! {
    /// Set up the control plane, the pod network and DNS.
    #[argh(subcommand, name = "setup-master", example = "{command_name} m1\n{command_name} --single-node --cni flannel\n{command_name} m1 m2 m3 --vip 10.0.0.250")]
    SetupMaster [settings installing ssh building changing waiting] {
        /// the masters (default: this machine)
        #[argh(positional, arg_name = "HOST")]
        pub host: Vec<String>,
    }
}

subcommand! {
    /// Install and join workers in parallel, and wait until each is Ready.
    #[argh(subcommand, name = "setup-workers", example = "{command_name} --master m1 w1 w2 w3\n{command_name} 'ubuntu@10.0.0.[11:19]'")]
    SetupWorkers [ssh building changing waiting settings installing] {
        /// the workers (default: K8S_CLUSTER_WORKERS, or the file's)
        #[argh(positional, arg_name = "HOST")]
        pub hosts: Vec<String>,
    }
}

subcommand! {
    /// Wait until nodes are Ready.
    #[argh(subcommand, name = "wait-ready", example = "{command_name} --master m1 --timeout 2m w1 w2")]
    WaitReady [waiting ssh] {
        /// the hosts to wait for (default: every node)
        #[argh(positional, arg_name = "HOST")]
        pub hosts: Vec<String>,
    }
}

subcommand! {
    /// Set up the master and the workers at once.
    #[argh(subcommand, name = "up", example = "{command_name} --master m1 w1 w2 w3")]
    Up [verifying settings installing ssh building changing waiting] {
        /// the workers (default: K8S_CLUSTER_WORKERS, or the file's)
        #[argh(positional, arg_name = "HOST")]
        pub hosts: Vec<String>,
    }
}

subcommand! {
    /// Show nodes, versions, system pods, etcd and certificates; exit 1 if any is unhealthy.
    #[argh(subcommand, name = "status", example = "{command_name} --master m1")]
    Status [ssh] {}
}

subcommand! {
    /// Print the admin kubeconfig, or write it to a file.
    #[argh(subcommand, name = "kubeconfig", example = "{command_name} --master m1 --output lab.conf\n{command_name} --master m1 --merge")]
    Kubeconfig [ssh previewing] {
        /// add the cluster to $KUBECONFIG, ~/.kube/config or --output, keeping what else is there
        #[argh(switch)]
        pub merge: bool,
        /// the context's name (default: the cluster's)
        #[argh(option, arg_name = "NAME")]
        pub name: Option<ClusterName>,
        /// write this file, readable only by you
        #[argh(option, short = 'o', arg_name = "FILE")]
        pub output: Option<PathBuf>,
    }
}

subcommand! {
    /// Wipe Kubernetes from the hosts named.
    #[argh(
        subcommand,
        name = "reset",
        example = "{command_name} m1 w1 w2 w3\n{command_name} --yes --master m1 w3",
        note = "--master is not wiped: it is where the Nodes of wiped workers are deleted."
    )]
    Reset [changing ssh waiting] {
        /// the hosts to wipe
        #[argh(positional, arg_name = "HOST")]
        pub hosts: Vec<String>,
        /// wipe this machine
        #[argh(switch)]
        pub local: bool,
    }
}

subcommand! {
    /// Report everything that would stop `up`, without changing anything.
    #[argh(subcommand, name = "check", example = "{command_name} --master m1 w1 w2 w3")]
    Check [ssh waiting settings installing] {
        /// the workers (default: K8S_CLUSTER_WORKERS, or the file's)
        #[argh(positional, arg_name = "HOST")]
        pub hosts: Vec<String>,
    }
}

subcommand! {
    /// Prove that pods start and reach each other, Services and DNS.
    #[argh(subcommand, name = "verify", example = "{command_name} --master m1")]
    Verify [waiting ssh previewing offline] {
        /// the test pods' image, which must hold busybox
        #[argh(option, arg_name = "IMAGE")]
        pub image: Option<ImageName>,
    }
}

subcommand! {
    /// Write logs and state of all hosts into one archive, without secrets.
    #[argh(subcommand, name = "diagnose", example = "{command_name} --master m1\n{command_name} --master m1 w2 -o w2.tar.gz")]
    Diagnose [ssh] {
        /// the hosts besides the master (default: every node)
        #[argh(positional, arg_name = "HOST")]
        pub hosts: Vec<String>,
        /// the archive (default: a dated name in this folder)
        #[argh(option, short = 'o', arg_name = "FILE")]
        pub output: Option<PathBuf>,
    }
}

subcommand! {
    /// Write a short, commented cluster file.
    #[argh(subcommand, name = "init", example = "{command_name} m1 w1 w2 w3")]
    Init [] {
        /// the master, unless --master names it, and then the workers
        #[argh(positional, arg_name = "HOST")]
        pub hosts: Vec<String>,
        /// the master
        #[argh(option, arg_name = "HOST")]
        pub master: Option<HostAddress>,
        /// the user to log in as
        #[argh(option, arg_name = "NAME")]
        pub user: Option<UserName>,
        /// the file to write, or - for stdout (default: cluster.yaml)
        #[argh(option, short = 'o', arg_name = "FILE", default = "\"cluster.yaml\".into()")]
        pub output: PathBuf,
        /// replace the file if it exists
        #[argh(switch)]
        pub force: bool,
    }
}

subcommand! {
    /// List the hosts that a file names, without connecting to them.
    #[argh(subcommand, name = "hosts", example = "{command_name} -f inventory.ini\nterraform output -json | {command_name} -f -")]
    Hosts [file] {
        /// the user for hosts that name none
        #[argh(option, arg_name = "NAME")]
        pub user: Option<UserName>,
    }
}

subcommand! {
    /// Print a completion script for bash, zsh or fish.
    #[argh(subcommand, name = "completion", example = "source <({command_name} bash)")]
    Completion [] {
        /// bash, zsh or fish
        #[argh(positional, arg_name = "SHELL")]
        pub shell: String,
    }
}

subcommand! {
    /// Print a join string, for workers that join with no access to the master.
    #[argh(subcommand, name = "token", example = "{command_name} --master m1 --ttl 2h > join.txt")]
    Token [ssh previewing waiting] {
        /// how long the token is valid (default: 1h)
        #[argh(option, arg_name = "TIME", default = "Duration::from_secs(3600)", from_str_fn(request::duration))]
        pub ttl: Duration,
    }
}

subcommand! {
    /// Join workers by a join string.
    #[argh(
        subcommand,
        name = "join",
        example = "{command_name} --token-file join.txt w4 w5\n{command_name} --token-file - < join.txt",
        note = "The version, the ranges and the pod network are the join string's, and --master is not used."
    )]
    Join [ssh building changing waiting settings installing] {
        /// the workers (default: those of -f, else this machine)
        #[argh(positional, arg_name = "HOST")]
        pub hosts: Vec<String>,
        /// the file that holds the output of `token`, or - for stdin (default: K8S_CLUSTER_TOKEN)
        #[argh(option, arg_name = "FILE")]
        pub token_file: Option<PathBuf>,
    }
}

subcommand! {
    /// Drain nodes, wipe them if they can be reached, and take them out of the cluster.
    #[argh(subcommand, name = "remove-node", example = "{command_name} --master m1 w3")]
    RemoveNode [changing ssh waiting] {
        /// the workers or masters, by host or by node name
        #[argh(positional, arg_name = "HOST")]
        pub hosts: Vec<String>,
    }
}

subcommand! {
    /// Upgrade Kubernetes and the runtime: the masters one by one, then the workers.
    #[argh(subcommand, name = "upgrade", example = "{command_name} --master m1 --to 1.36\n{command_name} --master m1 --to 1.36.4 --max-unavailable 5")]
    Upgrade [changing ssh waiting sources installing] {
        /// such as 1.36.4, or 1.36 for its newest patch (default: the cluster file's)
        #[argh(option, arg_name = "VERSION")]
        pub to: Option<VersionRequest>,
        /// how many workers may be out of service at once (default: 1)
        #[argh(option, arg_name = "N", default = "1", from_str_fn(request::count))]
        pub max_unavailable: usize,
        /// leave the pods on a node while it is upgraded
        #[argh(switch)]
        pub no_drain: bool,
        /// how long a node's pods may take to leave (default: 5m)
        #[argh(option, arg_name = "TIME", default = "Duration::from_secs(300)", from_str_fn(request::duration))]
        pub drain_timeout: Duration,
        /// where to write the backup that is taken first (default: beside the logs)
        #[argh(option, arg_name = "FILE")]
        pub backup: Option<PathBuf>,
    }
}

subcommand! {
    /// Save etcd, the certificates and the configuration in one archive.
    #[argh(subcommand, name = "backup", example = "{command_name} --master m1 --output lab.backup")]
    Backup [ssh previewing waiting] {
        /// the archive, readable only by you (default: a dated name in this folder)
        #[argh(option, short = 'o', arg_name = "FILE")]
        pub output: Option<PathBuf>,
    }
}

subcommand! {
    /// Bring a cluster back from a backup, on its masters or on fresh ones at the same endpoint.
    #[argh(subcommand, name = "restore", example = "{command_name} --master m1 lab.backup")]
    Restore [changing ssh waiting sources installing] {
        /// the archive that `backup` wrote
        #[argh(positional, arg_name = "FILE")]
        pub archive: PathBuf,
    }
}

subcommand! {
    /// Renew the masters' certificates, one master at a time, also after they have expired.
    #[argh(subcommand, name = "renew-certs", example = "{command_name} --master m1")]
    RenewCerts [ssh previewing waiting] {}
}

subcommand! {
    /// Write one file with all that a cluster needs, for hosts without internet.
    #[argh(subcommand, name = "bundle", example = "{command_name} --output lab.bundle\n{command_name} -f lab.yaml --arch amd64,arm64 --image nginx:1.29 -o lab.bundle")]
    Bundle [file settings] {
        /// the file to write
        #[argh(option, short = 'o', arg_name = "FILE")]
        pub output: PathBuf,
        /// the hosts' architectures, of amd64 and arm64, with commas (default: this machine's)
        #[argh(option, arg_name = "LIST")]
        pub arch: Vec<String>,
        /// a further image for every node; may be repeated
        #[argh(option, arg_name = "IMAGE")]
        pub image: Vec<ImageName>,
        /// add Rook and Ceph, for setup-ceph
        #[argh(switch)]
        pub ceph: bool,
        /// add the containerd for hosts with a glibc before 2.34
        #[argh(switch)]
        pub old_libc: bool,
    }
}

subcommand! {
    /// Install Helm on the master.
    #[argh(subcommand, name = "setup-helm", example = "{command_name} --master m1")]
    SetupHelm [ssh previewing waiting sources installing] {}
}

subcommand! {
    /// Install or remove a chart, or with none a small web page.
    #[argh(subcommand, name = "demo", example = "{command_name} start --master m1\n{command_name} start podinfo --repo https://stefanprodan.github.io/podinfo\n{command_name} stop podinfo")]
    Demo [ssh previewing waiting sources installing] {
        /// start or stop
        #[argh(positional, arg_name = "start|stop")]
        pub action: String,
        /// a folder, a .tgz, a URL, oci://NAME:VERSION, or a name in --repo
        #[argh(positional, arg_name = "CHART")]
        pub chart: Option<String>,
        /// the chart repository
        #[argh(option, arg_name = "URL")]
        pub repo: Option<Url>,
        /// the chart's version (default: the repository's newest)
        #[argh(option, arg_name = "VERSION")]
        pub chart_version: Option<String>,
        /// the chart's values
        #[argh(option, arg_name = "FILE")]
        pub values: Option<PathBuf>,
        /// the chart's namespace (default: default)
        #[argh(option, arg_name = "NAME")]
        pub namespace: Option<Namespace>,
    }
}

subcommand! {
    /// Make Ceph, through Rook, the default storage, on exactly the disks named.
    #[argh(subcommand, name = "setup-ceph", example = "{command_name} --master m1 w1,w2,w3 10.0.1.0/24 10.0.0.0/24 helm sdb\n{command_name} --nodes w1,w2,w3 --cluster-net 10.0.0.0/24 --public-net 10.0.0.0/24 --device sdb")]
    SetupCeph [ceph changing ssh waiting sources offline] {
        /// in this order: NODES CLUSTER-NET PUBLIC-NET [MODE] [DEVICE]
        #[argh(positional, arg_name = "ARGUMENT")]
        pub words: Vec<String>,
    }
}

subcommand! {
    /// With setup-ceph's arguments: up, Helm, the demo and Ceph. With only hosts: up.
    #[argh(subcommand, name = "all", example = "{command_name} --master m1 w1,w2,w3 10.0.0.0/24 10.0.0.0/24 helm sdb")]
    All [ceph verifying settings installing ssh building changing waiting] {
        /// the workers, or in this order: NODES CLUSTER-NET PUBLIC-NET [MODE] [DEVICE]
        #[argh(positional, arg_name = "ARGUMENT")]
        pub words: Vec<String>,
    }
}

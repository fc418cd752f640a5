//! `up`: the masters and the workers at once. Workers install and pull while the master initialises.

use crate::cli::{Flags, Group};
use crate::cluster::kubeconfig_files;
use crate::config::resolve::DEFAULT_NAME;
use crate::failure::Result;
use crate::fleet::Run;
use crate::report::Summary;
use crate::setup::up;
use argh::{ArgsInfo, FromArgs};

/// Set up the master and the workers at once, or update them.
#[derive(FromArgs, ArgsInfo)]
#[argh(
    subcommand,
    name = "up",
    example = "{command_name} --master m1 w1 w2 w3\n{command_name} -f lab.yaml --dry-run"
)]
pub struct Args {
    /// the workers (default: K8S_CLUSTER_WORKERS, or the file's)
    #[argh(positional, arg_name = "HOST")]
    hosts: Vec<String>,
    /// follow a master to its new address
    #[argh(switch)]
    readdress: bool,
    /// add the cluster to $KUBECONFIG or ~/.kube/config, as `kubeconfig --merge` does
    #[argh(switch)]
    merge_kubeconfig: bool,
}

pub const FLAGS: &[Group] = &[
    Group::Addons,
    Group::Verify,
    Group::Cluster,
    Group::Download,
    Group::Ssh,
    Group::Build,
    Group::Yes,
    Group::Parallel,
    Group::Timeout,
];

pub fn run(args: Args, flags: Flags) -> Result<Summary> {
    let mut config = flags.resolve_for_workers(&args.hosts)?;
    config.options.readdress = args.readdress;
    config.options.merge_kubeconfig = args.merge_kubeconfig;
    if args.merge_kubeconfig {
        // A file that cannot be merged into is better found before the build than after it.
        let name = config.settings.name.as_deref().unwrap_or(DEFAULT_NAME);
        kubeconfig_files::read(&kubeconfig_files::own_file(name))?;
    }
    Run::scope(config, |run| {
        up::build_and_verify(run, flags.verify.verify, flags.verify.image.as_ref())
    })
}

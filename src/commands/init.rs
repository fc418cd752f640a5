//! `init`: writes a cluster file, for some hosts or of a running cluster.

use crate::artifacts::DEFAULT_MINOR;
use crate::cli::{Flags, Group, values};
use crate::cluster::Cluster;
use crate::config::{ClusterName, Config, HostSpec, files};
use crate::failure::{Context, Failure, Result};
use crate::fleet::Run;
use crate::inventory::cluster_file::template;
use crate::inventory::{self, Groups};
use crate::maintain::description;
use crate::node::kubeadm::configuration;
use crate::report::{self, Summary};
use argh::{ArgsInfo, FromArgs};
use serde_json::json;
use std::path::{Path, PathBuf};

/// Write a cluster file, for new hosts or of a running cluster.
#[derive(FromArgs, ArgsInfo)]
#[argh(
    subcommand,
    name = "init",
    example = "{command_name} m1 w1 w2 w3\n{command_name} --from-cluster --master m1"
)]
pub struct Args {
    /// the master, unless --master names it, and then the workers
    #[argh(positional, arg_name = "HOST")]
    hosts: Vec<String>,
    /// describe the master's running cluster
    #[argh(switch)]
    from_cluster: bool,
    /// the new cluster's name; with --from-cluster, the cluster to describe
    #[argh(option, arg_name = "NAME")]
    name: Option<ClusterName>,
    /// the file to write, or - for stdout (default: cluster.yaml)
    #[argh(
        option,
        short = 'o',
        arg_name = "FILE",
        default = "\"cluster.yaml\".into()"
    )]
    output: PathBuf,
    /// replace the file if it exists
    #[argh(switch)]
    force: bool,
}

pub const FLAGS: &[Group] = &[Group::Ssh];

/// `init` reads no file.
pub const UNUSED_FLAGS: &[&str] = &["--file", "--master-group", "--worker-group"];

pub fn run(args: Args, flags: Flags) -> Result<Summary> {
    if flags.names_a_file() && !flags.is_from_variable("--file") {
        return Err(
            Failure::usage("init reads no file").hint("name the file to write with -o FILE")
        );
    }
    let mut config = Config {
        hosts: values::hosts(&args.hosts)?,
        ..flags.without_file()?
    };
    if !args.from_cluster {
        return for_hosts(&args, config);
    }
    if config.masters.named.is_empty() && !config.hosts.is_empty() {
        config.masters.named.push(config.hosts.remove(0));
    }
    if config.masters.named.is_empty() {
        config = flags
            .with_name(args.name.clone())
            .add_known_cluster(config)?;
    }
    Run::scope(config, |run| from_cluster(&args, run))
}

fn for_hosts(args: &Args, config: Config) -> Result<Summary> {
    let mut names = Vec::from_iter(
        config
            .masters
            .named
            .iter()
            .chain(&config.hosts)
            .map(HostSpec::label),
    );
    let mut first = "look it over";
    if names.is_empty() {
        first = "put your hosts in it";
        names = ["master.example", "worker1.example", "worker2.example"]
            .map(String::from)
            .into();
    }
    let (masters, workers) = names.split_at(config.masters.named.len().max(1));
    let text = template::for_hosts(
        masters,
        workers,
        args.name.as_deref(),
        &config.ssh,
        DEFAULT_MINOR,
    );
    // Hosts that are each valid may still disagree, as one machine with two users does.
    inventory::from_text(&text, &args.output, &Groups::default())
        .or_usage("no valid cluster file can be written for these hosts")?;
    deliver(args, text, Vec::new(), first)
}

fn from_cluster(args: &Args, run: &Run) -> Result<Summary> {
    let mut found = description::of(&mut Cluster::connect(run)?)?;
    if !found.kubeadm.is_empty() {
        let stem = args
            .output
            .file_stem()
            .unwrap_or_default()
            .to_string_lossy();
        let mut name = format!("{stem}.kubeadm.yaml");
        found
            .keys
            .insert("kubeadm-config".into(), name.clone().into());
        if found.kubeadm_is_incomplete {
            report::warn(
                None,
                &format!("add the secrets to {name}.incomplete, and rename it to {name}"),
            );
            name += ".incomplete";
        }
        found
            .files
            .push((name, configuration::stream(&found.kubeadm)));
    }
    for what in &found.left_out {
        report::warn(None, &format!("not in the file: {what}"));
    }
    let text = template::for_cluster(found.keys, &run.config.ssh, &found.left_out);
    deliver(args, text, found.files, "look it over")
}

/// `others` go beside the cluster file. `first` is what the user should do with that.
fn deliver(
    args: &Args,
    text: String,
    others: Vec<(String, String)>,
    first: &str,
) -> Result<Summary> {
    let output = &args.output;
    if output == Path::new("-") {
        if !others.is_empty() {
            return Err(
                Failure::usage("this cluster takes more than one file to describe")
                    .hint("name the cluster file with -o FILE; the others go beside it"),
            );
        }
        return Ok(Summary {
            data: json!({"text": text}),
            text: Some(text),
            ..Default::default()
        });
    }

    let mut all = vec![(output.clone(), text)];
    all.extend(
        others
            .into_iter()
            .map(|(name, text)| (output.with_file_name(name), text)),
    );
    let whole = |path: &Path| files::resolve(path, Path::new("."));
    for (path, _) in &all {
        if !args.force && whole(path).symlink_metadata().is_ok() {
            return Err(Failure::usage(format!("{} exists", path.display()))
                .hint("pass --force to replace it, or -o FILE to write another"));
        }
    }
    for (path, text) in &all {
        files::write_private(&whole(path), text.as_bytes())
            .or_usage(format!("cannot write {}", path.display()))?;
    }
    let written = Vec::from_iter(all.iter().map(|(path, _)| path.to_string_lossy())).join(" and ");
    let file = output.to_string_lossy();
    let command = format!(
        "k8s-cluster up -f {}",
        shlex::try_quote(&file).unwrap_or_default()
    );
    Ok(Summary {
        data: json!({"file": whole(output).to_string_lossy()}),
        next: vec![format!("wrote {written}; {first}, then run: {command}")],
        ..Default::default()
    })
}

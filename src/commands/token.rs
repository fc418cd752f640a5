//! `token`: a join string, for workers that join with no access to the master.

use crate::cli::{Flags, Group, values};
use crate::cluster::{Cluster, master};
use crate::config::{Cni, HostAddress, JoinString, Settings};
use crate::failure::{Context, Failure, Result};
use crate::fleet::{Listed, Run};
use crate::kube::token::Token;
use crate::node::facts::probe;
use crate::report::Summary;
use crate::setup::peers;
use crate::spec::ClusterSpec;
use argh::{ArgsInfo, FromArgs};
use serde_json::json;
use std::time::{Duration, SystemTime};

/// Print a join string, for workers that join with no access to the master.
#[derive(FromArgs, ArgsInfo)]
#[argh(
    subcommand,
    name = "token",
    example = "{command_name} --master m1 --ttl 2h > join.txt"
)]
pub struct Args {
    /// how long the token is valid (default: 1h)
    #[argh(
        option,
        arg_name = "TIME",
        default = "Duration::from_secs(3600)",
        from_str_fn(values::duration)
    )]
    ttl: Duration,
}

pub const FLAGS: &[Group] = &[Group::Ssh, Group::DryRun, Group::Timeout];

pub fn run(args: Args, flags: Flags) -> Result<Summary> {
    let config = flags.resolve_for_master()?;
    if args.ttl.as_secs() == 0 {
        return Err(
            Failure::usage("--ttl: a token needs a lifetime of a second or more")
                .hint("for instance: --ttl 24h"),
        );
    }
    Run::scope(config, |run| {
        let cluster = Cluster::connect(run)?;
        let token = Token::random();
        // The master's clock judges the expiry.
        let expires = probe::now(&cluster.master)?.now() + args.ttl;
        let join_string = join_string(&cluster, &token, expires)?;
        // The host that joins may have a firewall or a balancer.
        peers::allow_listing(&cluster.api)?;
        token.give(&cluster.api, expires)?;

        run.list(&[cluster.master], Listed::ForChange);
        if run.config.options.dry_run {
            return Ok(Summary::default());
        }
        let expires = humantime::format_rfc3339_seconds(expires).to_string();
        let mut next = vec![format!(
            "this secret lets any machine join until {expires}: k8s-cluster join --token-file FILE [HOST...]"
        )];
        if !join_string.masters.is_empty() {
            next.push("it names the present masters, and works as long as one of them does".into());
        }
        Ok(Summary {
            data: json!({"token": join_string.to_string(), "expires": expires}),
            text: Some(join_string.to_string()),
            next,
            ..Default::default()
        })
    })
}

fn join_string(cluster: &Cluster, token: &Token, expires: SystemTime) -> Result<JoinString> {
    let spec = ClusterSpec::resolve(
        &cluster.run.config,
        Settings::default(),
        Some(&cluster.state),
    )?;
    let (name, port) = master::for_outside(&cluster.master, &cluster.credentials)?.endpoint();
    let mut masters = Vec::new();
    if cluster.credentials.are_for_balancers() {
        let nodes = cluster.state.nodes.iter().filter(|node| node.master);
        masters.extend(nodes.filter_map(|node| node.address));
    }
    let ca_hash = cluster.id.only_hash().unwrap_or_default();
    Ok(JoinString {
        endpoint: HostAddress {
            user: None,
            name,
            port: Some(port),
        },
        masters,
        token: token.reveal(),
        ca_hash: ca_hash.parse().or_fail("the cluster's CA")?,
        allows_cgroup_v1: spec.allows_cgroup_v1(),
        version: spec.version,
        expires,
        // A manifest's path or URL means nothing on a worker.
        cni: if spec.cni.is_own_manifest() {
            Cni::ManifestFile("./own".into())
        } else {
            spec.cni
        },
        pod_cidr: spec.pod_cidr,
        service_cidr: spec.service_cidr,
        images: spec
            .image_repository
            .parse()
            .or_fail("the cluster's imageRepository")?,
    })
}

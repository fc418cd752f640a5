//! `kubeconfig`: the admin's credentials or a limited login's, aimed at an address that works from this machine.

use crate::artifacts::output;
use crate::cli::{Flags, Group, values};
use crate::cluster::{Master, kubeconfig_files, logins};
use crate::config::{ClusterName, Login, LoginName, LoginRole, Namespace, Url, yaml};
use crate::failure::{Failure, Result};
use crate::fleet::{Listed, Run};
use crate::kube::Api;
use crate::kube::kubeconfig::Credentials;
use crate::report::Summary;
use argh::{ArgsInfo, FromArgs};
use serde_json::json;
use std::path::{Path, PathBuf};
use std::time::Duration;

const DEFAULT_LIFETIME: Duration = Duration::from_secs(8 * 3600);

/// Print or write a kubeconfig, for the admin or a namespace.
#[derive(FromArgs, ArgsInfo)]
#[argh(
    subcommand,
    name = "kubeconfig",
    example = "{command_name} --master m1 --output lab.conf\n{command_name} --master m1 --merge\n{command_name} --master m1 --for ada --namespace shop -o ada.conf"
)]
pub struct Args {
    /// add the cluster to $KUBECONFIG, ~/.kube/config or --output, keeping what else is there
    #[argh(switch)]
    merge: bool,
    /// the context's name (default: the cluster's); with no master named, also the cluster to use
    #[argh(option, arg_name = "NAME")]
    name: Option<ClusterName>,
    /// write this file, readable only by you
    #[argh(option, short = 'o', arg_name = "FILE")]
    output: Option<PathBuf>,
    /// write this address of the API server, such as a forwarded port's
    #[argh(option, arg_name = "URL")]
    server: Option<Url>,
    /// make a limited login of this name, in place of the admin's
    #[argh(option, long = "for", arg_name = "NAME")]
    login: Option<LoginName>,
    /// the one namespace that the login may use, which is made if need be
    #[argh(option, arg_name = "NAME")]
    namespace: Option<Namespace>,
    /// what the login may do there: view, edit (default) or admin
    #[argh(option, arg_name = "ROLE")]
    role: Option<LoginRole>,
    /// how long the login is valid, from 10m up (default: 8h)
    #[argh(option, arg_name = "TIME", from_str_fn(values::duration))]
    ttl: Option<Duration>,
    /// end the login, and so every kubeconfig that was made for it
    #[argh(switch)]
    revoke: bool,
}

pub const FLAGS: &[Group] = &[Group::Ssh, Group::DryRun, Group::Timeout];

pub fn run(args: Args, flags: Flags) -> Result<Summary> {
    let login = read_login(&args, &flags)?;
    check_server(args.server.as_ref())?;
    let config = flags.with_name(args.name.clone()).resolve_for_master()?;
    match login {
        None => Run::scope(config.despite_unfinished_work(), |run| {
            for_admin(run, &args)
        }),
        Some(login) if args.revoke => Run::scope(config, |run| revoke(run, &login)),
        Some(login) => Run::scope(config, |run| for_login(run, &args, &login)),
    }
}

fn for_admin(run: &Run, args: &Args) -> Result<Summary> {
    let master = Master::connect(run)?;
    let (credentials, name) = aim(run, args, &master)?;
    let summary = deliver(run, args, &credentials, &name)?;
    run.list(&[master.host], Listed::AsSource);
    Ok(summary)
}

fn for_login(run: &Run, args: &Args, login: &Login) -> Result<Summary> {
    let master = Master::connect(run)?;
    run.list(std::slice::from_ref(&master.host), Listed::ForChange);
    let (credentials, cluster_name) = aim(run, args, &master)?;
    let name = format!("{}@{cluster_name}", login.id());
    if args.merge {
        let path = merge_target(args, &name);
        kubeconfig_files::read(&path)?;
        output::require_writable(&path)?;
    } else if let Some(path) = output_file(args) {
        output::require_writable(&path)?;
    }
    let role = args.role.clone().unwrap_or("edit".parse().expect("a role"));
    let lifetime = args.ttl.unwrap_or(DEFAULT_LIFETIME);
    let grant = || logins::grant(&Api::of(&master.host), login, &role, lifetime);
    let Some(issued) = run.through_master(&master.host, grant)? else {
        return Ok(Summary::default());
    };

    let limited = credentials.limited(&issued.token, &login.namespace);
    let mut summary = deliver(run, args, &limited, &name)?;
    summary.next.push(format!(
        "this login expires at {}; to end it sooner: k8s-cluster kubeconfig{} --for {} --namespace {} --revoke",
        issued.expires,
        run.masters().flag(),
        login.name,
        login.namespace
    ));
    summary.data["expires"] = issued.expires.into();
    Ok(summary)
}

fn revoke(run: &Run, login: &Login) -> Result<Summary> {
    let master = Master::connect(run)?.host;
    run.list(std::slice::from_ref(&master), Listed::ForChange);
    run.through_master(&master, || logins::revoke(&Api::of(&master), login))?;
    Ok(Summary::default())
}

/// The admin's credentials at the address to write, and the cluster's name.
fn aim(run: &Run, args: &Args, master: &Master) -> Result<(Credentials, String)> {
    let credentials = match &args.server {
        Some(url) => master.credentials.at(&url.to_string()),
        None => kubeconfig_files::reachable_from_here(run, &master.host, &master.credentials)?,
    };
    let name = match &args.name {
        Some(name) => name.to_string(),
        None => kubeconfig_files::cluster_name(run, &master.host)?,
    };
    Ok((credentials, name))
}

fn output_file(args: &Args) -> Option<PathBuf> {
    values::path(&args.output).filter(|path| path != Path::new("-"))
}

fn merge_target(args: &Args, name: &str) -> PathBuf {
    output_file(args).unwrap_or_else(|| kubeconfig_files::own_file(name))
}

/// Merges, writes or prints the entry.
fn deliver(run: &Run, args: &Args, credentials: &Credentials, name: &str) -> Result<Summary> {
    let dry_run = run.config.options.dry_run;
    let mut summary = Summary::default();
    if args.merge {
        let path = merge_target(args, name);
        let merged = kubeconfig_files::merge(&path, credentials, name, dry_run)?;
        summary.text = Some(merged.said);
        summary.data = json!({"path": path.display().to_string(), "backup": merged.backup});
    } else if let Some(path) = output_file(args) {
        let shown = path.display().to_string();
        if dry_run {
            summary.text = Some(format!("would write {shown}"));
            return Ok(summary);
        }
        kubeconfig_files::write(&path, credentials, name)?;
        summary.text = Some(String::new());
        summary.next = vec![format!(
            "wrote {shown}; to use it: export KUBECONFIG={shown}"
        )];
        summary.data = json!({"path": shown});
    } else {
        let config = kubeconfig_files::alone(credentials, name);
        summary.text = Some(yaml::to_text(&config));
        summary.data = json!({"kubeconfig": config});
    }
    Ok(summary)
}

fn read_login(args: &Args, flags: &Flags) -> Result<Option<Login>> {
    // These two variables may be there for `token` and `demo`.
    let has_ttl = args.ttl.is_some() && !flags.is_from_variable("--ttl");
    let has_namespace = args.namespace.is_some() && !flags.is_from_variable("--namespace");
    let Some(name) = args.login.clone() else {
        // Whoever meant a limited login must not get the admin's instead.
        if has_namespace || args.role.is_some() || args.revoke || has_ttl {
            let message = "--namespace, --role, --ttl and --revoke are for a limited login";
            return Err(Failure::usage(message).hint("name the login with --for NAME"));
        }
        return Ok(None);
    };
    let Some(namespace) = args.namespace.clone() else {
        return Err(Failure::usage("a login needs a namespace").hint("pass --namespace NAME"));
    };
    let is_reserved = ["kube-system", logins::ACCOUNTS].contains(&&*namespace);
    if is_reserved && args.role.as_deref() != Some("view") && !args.revoke {
        let message = format!(
            "whoever may change {namespace} can act as others, so such a login would not be limited"
        );
        return Err(Failure::usage(message).hint("choose another namespace, or --role view"));
    }
    if args.ttl.is_some_and(|ttl| ttl < logins::SHORTEST_LIFETIME) {
        return Err(
            Failure::usage("--ttl: Kubernetes issues no token for less than 10 minutes")
                .hint("pass --ttl 10m, and end the login sooner with --revoke"),
        );
    }
    Ok(Some(Login { name, namespace }))
}

fn check_server(server: Option<&Url>) -> Result<()> {
    if server.is_some_and(|url| url.has_credentials() || !url.to_string().starts_with("https://")) {
        return Err(Failure::usage(
            "--server: the API server needs an https URL, with no user or password",
        )
        .hint("for instance: --server https://lab.example.org:6443"));
    }
    Ok(())
}

//! A command's shared flags once they are parsed, and the configuration that they make together with the file.
//!
//! A flag that nothing here reads is dead code, and a setting that nothing here fills does not compile.

use super::groups::{
    AddonsFlags, BuildFlags, BundleFlags, CephFlags, ClusterFlags, CopyFlags, DownloadFlags,
    DryRunFlags, FileFlags, Group, HelmFlags, NameFlags, OutputFlags, ParallelFlags, ProgramsFlags,
    SourcesFlags, SshFlags, TimeoutFlags, VerifyFlags, YesFlags,
};
use super::values;
use crate::artifacts::bundle::Bundle;
use crate::config::file_hosts::{self, Takes};
use crate::config::resolve;
use crate::config::{
    ClusterName, Config, Delivery, HostSpec, KubeadmFile, Masters, Options, Settings, SshSettings,
};
use crate::failure::{Failure, Result};
use crate::inventory::{self, Groups, Inventory};
use crate::report;
use argh::{EarlyExit, FromArgs};
use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;

pub(super) const DEFAULT_FILE: &str = "cluster.yaml";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(5 * 60);
/// Ceph's first start pulls large images, and then brings up its daemons one after another.
const DEFAULT_CEPH_TIMEOUT: Duration = Duration::from_secs(20 * 60);

/// A group that the command does not have holds its defaults.
pub struct Flags {
    ssh: SshFlags,
    pub(super) name: NameFlags,
    /// A `--name` that names something new, and stands for a known cluster only if nothing else names the masters.
    pub(super) own_name: Option<ClusterName>,
    file: FileFlags,
    dry_run: DryRunFlags,
    yes: YesFlags,
    build: BuildFlags,
    parallel: ParallelFlags,
    timeout: TimeoutFlags,
    cluster: ClusterFlags,
    programs: ProgramsFlags,
    sources: SourcesFlags,
    helm: HelmFlags,
    download: DownloadFlags,
    bundle: BundleFlags,
    copy: CopyFlags,
    addons: AddonsFlags,
    pub verify: VerifyFlags,
    pub ceph: CephFlags,
    takes_bundle: bool,
    takes_addons: bool,
    takes_kubeadm_config: bool,
    from_variables: Vec<&'static str>,
}

/// Whether a command runs the file's hooks, and uploads its files.
#[derive(Clone, Copy, PartialEq)]
pub enum Hooks {
    Run,
    Unused,
}

impl Flags {
    /// `words` has an entry for each group that the command has.
    pub(super) fn parse(
        words: &HashMap<Group, Vec<&str>>,
        from_variables: Vec<&'static str>,
    ) -> std::result::Result<Flags, EarlyExit> {
        fn parse<T: FromArgs>(words: Option<&Vec<&str>>) -> std::result::Result<T, EarlyExit> {
            T::from_args(&["k8s-cluster"], words.map_or(&[], Vec::as_slice))
        }
        parse::<OutputFlags>(words.get(&Group::Output))?;
        let cluster: ClusterFlags = parse(words.get(&Group::Cluster))?;
        Ok(Flags {
            ssh: parse(words.get(&Group::Ssh))?,
            name: parse(words.get(&Group::Name))?,
            own_name: cluster.name.clone(),
            file: parse(words.get(&Group::File))?,
            dry_run: parse(words.get(&Group::DryRun))?,
            yes: parse(words.get(&Group::Yes))?,
            build: parse(words.get(&Group::Build))?,
            parallel: parse(words.get(&Group::Parallel))?,
            timeout: parse(words.get(&Group::Timeout))?,
            cluster,
            programs: parse(words.get(&Group::Programs))?,
            sources: parse(words.get(&Group::Sources))?,
            helm: parse(words.get(&Group::Helm))?,
            download: parse(words.get(&Group::Download))?,
            bundle: parse(words.get(&Group::Bundle))?,
            copy: parse(words.get(&Group::Copy))?,
            addons: parse(words.get(&Group::Addons))?,
            verify: parse(words.get(&Group::Verify))?,
            ceph: parse(words.get(&Group::Ceph))?,
            takes_bundle: words.contains_key(&Group::Bundle),
            takes_addons: words.contains_key(&Group::Addons),
            takes_kubeadm_config: words.contains_key(&Group::Cluster),
            from_variables,
        })
    }

    pub fn is_from_variable(&self, flag: &str) -> bool {
        self.from_variables.contains(&flag)
    }

    pub fn names_a_file(&self) -> bool {
        self.file.file.is_some()
    }

    /// The whole configuration of a command whose arguments name these hosts.
    pub fn resolve(&self, hosts: Vec<HostSpec>, takes: Takes, hooks: Hooks) -> Result<Config> {
        self.add_file(
            Config {
                hosts,
                ..self.without_file()?
            },
            takes,
            hooks,
        )
    }

    /// The whole configuration of a command that sets up these workers, or else the variable's or the file's.
    pub fn resolve_for_workers(&self, arguments: &[String]) -> Result<Config> {
        let hosts = match arguments {
            [] => values::workers_from_variable()?,
            _ => values::hosts(arguments)?,
        };
        let config = Config {
            hosts,
            hosts_are_from_variable: arguments.is_empty(),
            ..self.without_file()?
        };
        self.add_file(config, Takes::Workers, Hooks::Run)
    }

    /// The whole configuration of a command that needs only the master.
    pub fn resolve_for_master(&self) -> Result<Config> {
        self.resolve(Vec::new(), Takes::MasterOnly, Hooks::Unused)
    }

    /// The first half of `resolve`: what the flags and their variables say.
    pub fn without_file(&self) -> Result<Config> {
        let kubeadm = values::kubeadm_config(&self.cluster.kubeadm_config)?;
        if self.verify.image.is_some() && !self.verify.verify && !self.is_from_variable("--image") {
            let advice = "to put an image on the nodes, use: k8s-cluster load-image FILE";
            report::warn(
                None,
                &format!(
                    "--image is not used, because it only names the test image of --verify; {advice}"
                ),
            );
        }
        let addons = values::named_addons(&self.addons.addon)?;
        Ok(Config {
            masters: Masters {
                named: values::masters(&self.ssh.master)?,
                ..Default::default()
            },
            ssh: self.ssh_settings()?,
            options: self.options()?,
            settings: Settings {
                addon_versions: addons.versions,
                ..self.settings(kubeadm.as_ref())
            },
            kubeadm_master: kubeadm.map(|file| file.master).unwrap_or_default(),
            named_addons: addons.addons,
            ..Default::default()
        })
    }

    /// The second half of `resolve`: fills the gaps from the file, and checks the whole.
    pub fn add_file(&self, mut config: Config, takes: Takes, hooks: Hooks) -> Result<Config> {
        if !matches!(takes, Takes::NoHosts | Takes::WorkersOnly) {
            config = self.add_known_cluster(config)?;
        }
        if !config.masters.is_remembered
            && let Some(file) = self.read_file(&self.ssh.ssh_option)?
        {
            if let Some(mistakes) = &file.kubeadm_mistakes {
                if self.takes_kubeadm_config {
                    return Err(Failure::usage(mistakes));
                }
                report::warn(
                    None,
                    &format!("the kubeadm configuration is not used: {mistakes}"),
                );
            }
            let has_hooks = !(file.hooks.is_empty() && file.uploads.is_empty());
            // An ssh option can name a command too.
            let runs_commands = !file.ssh.options.is_empty() || (hooks == Hooks::Run && has_hooks);
            if runs_commands && !self.names_a_file() {
                let message = format!(
                    "./{DEFAULT_FILE} has hooks, files or ssh options, and these are used only from a file that you name"
                );
                return Err(Failure::usage(message)
                    .hint(format!("if you trust it, pass: -f {DEFAULT_FILE}")));
            }
            if file.names_no_roles && config.masters.named.is_empty() && takes == Takes::Workers {
                warn_of_no_roles();
            }
            // `setup-master HOST` sets the variable's masters aside.
            let uses_variable = self.is_from_variable("--master")
                && config.masters.named == values::masters(&self.ssh.master)?;
            if uses_variable && !matches!(takes, Takes::NoHosts | Takes::WorkersOnly) {
                self.check_master_variable(&config.masters.named, &file)?;
            }
            if config.hosts_are_from_variable {
                self.check_workers_variable(&config.hosts, &file)?;
            }
            config = resolve::with_file(config, file, takes)?;
            if takes != Takes::NoHosts {
                values::require_ssh_keys(&config)?;
            }
        }
        if !matches!(takes, Takes::NoHosts | Takes::WorkersOnly) {
            resolve::with_kubeadm_master(&mut config.masters, &config.kubeadm_master)?;
        }
        config.settings = values::validated(config.settings)?;
        if Bundle::of_run(&config.options)?.is_some() && self.download.download_on_hosts {
            return Err(
                Failure::usage("--download-on-hosts cannot be used with a bundle")
                    .hint("leave one out"),
            );
        }
        Ok(config)
    }

    pub fn check_master_variable(&self, named: &[HostSpec], file: &Inventory) -> Result<()> {
        let variable = resolve::variable_for("--master");
        self.check_variable(&variable, named, file, &file.masters)
    }

    pub fn check_workers_variable(&self, named: &[HostSpec], file: &Inventory) -> Result<()> {
        self.check_variable(values::WORKERS_VARIABLE, named, file, &file.workers)
    }

    /// A variable left in a shell must not aim a run past the file that was named. It does outrank a file that was only found.
    fn check_variable(
        &self,
        variable: &str,
        named: &[HostSpec],
        file: &Inventory,
        own: &[HostSpec],
    ) -> Result<()> {
        let Some(contradiction) = file_hosts::contradiction(variable, named, file, own) else {
            return Ok(());
        };
        if self.names_a_file() {
            return Err(Failure::usage(contradiction)
                .hint(format!("to use the file's hosts, run: unset {variable}")));
        }
        report::warn(None, &format!("{contradiction}; the variable is used"));
        Ok(())
    }

    /// The file that was named, or else the one in the current folder, if there is one.
    pub fn read_file(&self, ssh_options: &[String]) -> Result<Option<Inventory>> {
        let path = match values::path(&self.file.file) {
            Some(path) => path,
            None if Path::new(DEFAULT_FILE).exists() => {
                report::note(None, &format!("using ./{DEFAULT_FILE}"));
                DEFAULT_FILE.into()
            }
            None => return Ok(None),
        };
        let groups = Groups {
            master: values::names(&self.file.master_group),
            worker: values::names(&self.file.worker_group),
        };
        let mut file = inventory::read(&path, &groups).map_err(Failure::usage)?;
        for note in &file.notes {
            report::warn(None, note);
        }
        file_hosts::with_default_route(&mut file, ssh_options)?;
        Ok(Some(file))
    }

    fn ssh_settings(&self) -> Result<SshSettings> {
        let ssh = &self.ssh;
        Ok(SshSettings {
            user: ssh.user.clone(),
            identity: values::identity(&ssh.identity)?,
            options: ssh.ssh_option.clone(),
            known_hosts: values::path(&ssh.known_hosts),
            replace_host_keys: ssh.replace_host_keys,
            sudo_password_file: values::path(&ssh.sudo_password_file),
            connect_timeout: ssh.connect_timeout,
        })
    }

    fn options(&self) -> Result<Options> {
        Ok(Options {
            parallel: self.parallel.parallel,
            timeout: self.timeout.timeout.unwrap_or(DEFAULT_TIMEOUT),
            ceph_timeout: self.timeout.timeout.unwrap_or(DEFAULT_CEPH_TIMEOUT),
            no_wait: self.build.no_wait,
            yes: self.yes.yes,
            force: self.build.force,
            keep_going: self.build.keep_going,
            readdress: false,
            merge_kubeconfig: false,
            dry_run: self.dry_run.dry_run,
            delivery: self.delivery()?,
            bundle: values::path(&self.bundle.bundle),
            takes_bundle: self.takes_bundle,
            takes_addons: self.takes_addons,
            skip_checks: values::checks(&self.programs.skip_check)?,
        })
    }

    fn delivery(&self) -> Result<Delivery> {
        if self.download.download_on_hosts && self.copy.copy_to_each_host {
            let message = "--download-on-hosts and --copy-to-each-host contradict each other";
            return Err(Failure::usage(message).hint("leave one out"));
        }
        if self.download.download_on_hosts {
            return Ok(Delivery::DownloadOnHosts);
        }
        if self.copy.copy_to_each_host {
            return Ok(Delivery::CopyToEachHost);
        }
        Ok(Delivery::Quickest)
    }

    fn settings(&self, kubeadm: Option<&KubeadmFile>) -> Settings {
        let Flags {
            cluster,
            programs,
            sources,
            helm,
            ..
        } = self;
        Settings {
            name: cluster.name.clone(),
            kubernetes_version: cluster.kubernetes_version.clone(),
            containerd_version: programs.containerd_version.clone(),
            runc_version: programs.runc_version.clone(),
            cni_plugins_version: programs.cni_plugins_version.clone(),
            crictl_version: programs.crictl_version.clone(),
            helm_version: helm.helm_version.clone(),
            cni: cluster.cni.clone(),
            cni_version: cluster.cni_version.clone(),
            pod_cidr: cluster.pod_cidr,
            service_cidr: cluster.service_cidr,
            node_network: cluster.node_network,
            node_interface: cluster.node_interface.clone(),
            endpoint: cluster.endpoint.clone(),
            vip: cluster.vip.clone(),
            mirror: sources.mirror.clone(),
            registry_mirror: sources.registry_mirror.clone(),
            proxy: sources.proxy.clone(),
            no_proxy: sources.no_proxy.clone(),
            single_node: cluster.single_node.then_some(true),
            kubeadm_config: kubeadm.map(|file| file.overrides.clone()),
            ..Default::default()
        }
    }
}

pub fn warn_of_no_roles() {
    report::warn(
        None,
        "the file names no roles, so every host in it is a worker; name the master with --master HOST",
    );
}

//! Everything that happens on a host before kubeadm runs.

pub mod balancer;
pub mod bridge;
pub mod containerd;
pub mod firewall;
mod host_settings;
pub mod kernel;
pub mod kubelet;
mod owners_containerd;
pub mod peers;
pub mod programs;
pub mod proxy;
pub mod registries;
pub mod service_route;
pub mod services;
pub mod vip;

use super::delivery::downloads::Downloads;
use super::delivery::images::{self, NetworkImages};
use super::delivery::user_files::Uploads;
use super::facts::probe;
use super::hooks;
use super::machine::SurveyedHost;
use crate::artifacts::Component;
use crate::config::HookEvent;
use crate::failure::Result;
use crate::fleet::{Run, Turns};
use crate::report;
use crate::spec::ClusterSpec;

/// What the installs of one run share.
pub struct Installer<'a> {
    run: &'a Run,
    spec: &'a ClusterSpec,
    downloads: Downloads,
    uploads: Uploads,
    network_images: NetworkImages,
    peers: Vec<peers::Peer>,
    /// Members restart one at a time, since a setting that stops one node's services would stop them all.
    restarts: Turns,
}

impl<'a> Installer<'a> {
    /// Asks before this machine becomes a node, then starts the downloads.
    pub fn start(
        run: &'a Run,
        spec: &'a ClusterSpec,
        nodes: &[SurveyedHost],
    ) -> Result<Installer<'a>> {
        confirm_this_machine(run, nodes)?;
        Installer::start_without_asking(run, spec, nodes)
    }

    pub fn start_without_asking(
        run: &'a Run,
        spec: &'a ClusterSpec,
        nodes: &[SurveyedHost],
    ) -> Result<Installer<'a>> {
        Ok(Installer {
            run,
            spec,
            uploads: Uploads::read(&run.config.uploads)?,
            downloads: Downloads::for_nodes(spec, nodes),
            network_images: NetworkImages::default(),
            peers: peers::known(spec, nodes, &[]),
            restarts: Turns::default(),
        })
    }

    /// Makes each install also pull the pod network's images.
    pub fn with_network_images(self, network_images: NetworkImages) -> Installer<'a> {
        Installer {
            network_images,
            ..self
        }
    }

    /// Makes each install let in these nodes, where it would know only of the run's own hosts.
    pub fn with_peers(self, peers: Vec<peers::Peer>) -> Installer<'a> {
        Installer { peers, ..self }
    }

    /// Gives a host all that kubeadm needs. On a member, it changes only what differs from the settings.
    pub fn install(&self, node: &SurveyedHost) -> Result<()> {
        let SurveyedHost { host, machine, .. } = node;
        let spec = self.spec;
        let has_new_upload = self.uploads.send(node, true)?;
        if machine.is_managed_elsewhere() {
            return Ok(());
        }
        if !machine.is_member() {
            hooks::run(self.run, HookEvent::BeforeInstall, node)?;
        }
        host.run_if(programs::packages(spec, machine))?;
        self.prepare_system(node)?;
        self.downloads.install_programs(spec, node, || {
            configure_services(spec, node, &self.restarts, has_new_upload)?;
            images::provide(spec, &self.downloads.relay, node)?;
            let pull = images::pull_for_network(spec, machine, &self.network_images);
            host.run_if(pull).map(drop)
        })?;
        if !machine.is_member() {
            hooks::run(self.run, HookEvent::AfterInstall, node)?;
        }
        Ok(())
    }

    /// As `install`, for a node that is built anew while it runs. Nothing on it is replaced unless `first` succeeds.
    /// By then the programs are staged and the images are there. `first` is told whether kubeadm is among the staged.
    pub fn install_after(
        &self,
        node: &SurveyedHost,
        first: impl FnOnce(bool) -> Result<()>,
    ) -> Result<()> {
        let SurveyedHost { host, machine, .. } = node;
        let spec = self.spec;
        let releases = programs::missing_releases(spec, machine);
        let has_kubeadm = releases
            .iter()
            .any(|release| release.component == Component::Kubeadm);
        host.run_if(programs::packages(spec, machine))?;
        let sums = self.downloads.deliver(spec, node, &releases)?;
        host.run_if(programs::stage(&releases, &sums))?;
        images::provide_with(spec, &self.downloads.relay, node, has_kubeadm)?;
        first(has_kubeadm)?;

        // Its control plane is about to be replaced, and may not even run.
        let has_new_upload = self.uploads.send(node, false)?;
        hooks::run(self.run, HookEvent::BeforeInstall, node)?;
        self.prepare_system(node)?;
        host.run_if(programs::install(&releases, &sums).map(|step| step.flag("STAGED", true)))?;
        configure_services(spec, node, &self.restarts, has_new_upload)?;
        hooks::run(self.run, HookEvent::AfterInstall, node)
    }

    /// Whether the node is about to get this file of the user's.
    pub fn uploads(&self, path: &str) -> bool {
        self.run
            .config
            .uploads
            .iter()
            .any(|upload| upload.to == path)
    }

    /// The kernel, the firewall and the routes.
    fn prepare_system(&self, node: &SurveyedHost) -> Result<()> {
        let SurveyedHost { host, machine, .. } = node;
        let spec = self.spec;
        host.run_if(kernel::set_up(spec, machine))?;
        host.run_if(peers::keep(spec, machine, &self.peers))?;
        host.run_if(service_route::keep(spec, machine))?;
        Ok(())
    }
}

/// Writes the configuration of containerd and the kubelet, and restarts whichever has changed.
pub fn configure_services(
    spec: &ClusterSpec,
    node: &SurveyedHost,
    restarts: &Turns,
    has_new_upload: bool,
) -> Result<()> {
    let SurveyedHost { host, machine, .. } = node;
    let files = [
        containerd::files(spec, machine),
        kubelet::files(spec, machine),
    ];
    let Some(step) = services::configure(spec, machine, files.concat(), has_new_upload) else {
        return Ok(());
    };
    let configured = if machine.is_member() {
        restarts.take(&host.label, || host.run(step))?
    } else {
        host.run(step)?
    };
    if let Some(started) = probe::kubelet_started(&configured) {
        node.set_kubelet_started(Some(started));
    }
    Ok(())
}

/// With no host named, a command aims at this machine, which may be someone's laptop.
fn confirm_this_machine(run: &Run, nodes: &[SurveyedHost]) -> Result<()> {
    for SurveyedHost { host, machine, .. } in nodes {
        if host.spec.address.is_none() && !machine.is_member() && report::is_interactive() {
            let role = if machine.is_master() {
                "master"
            } else {
                "worker"
            };
            return run.confirm(&format!(
                "Turn this machine ({}) into a Kubernetes {role}?",
                machine.name
            ));
        }
    }
    Ok(())
}

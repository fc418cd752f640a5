//! Getting programs onto hosts. Each file is downloaded once, and copied while the host does other work.

use super::relay::{Relay, Wanted};
use crate::artifacts::{CachedFile, Component, Release};
use crate::config::Delivery;
use crate::failure::Result;
use crate::fleet::{self, ALL_AT_ONCE, Gate};
use crate::node::install::{programs, proxy};
use crate::node::{Machine, SurveyedHost};
use crate::remote::Host;
use crate::report;
use crate::spec::ClusterSpec;
use std::sync::{Arc, Once, OnceLock};

pub struct Downloads {
    files: Vec<Download>,
    started: Once,
    pub relay: Relay,
    /// The relay's host, if that may download for the others.
    downloader: Option<Machine>,
}

struct Download {
    release: Release,
    on_this_machine: Arc<Gate<CachedFile>>,
    published_sum: OnceLock<Result<String>>,
}

impl Downloads {
    /// For the programs that these nodes lack. The first node is the relay, unless only one other needs files.
    pub fn for_nodes(spec: &ClusterSpec, nodes: &[SurveyedHost]) -> Downloads {
        let mut releases = Vec::new();
        let mut receivers = Vec::new();
        for node in nodes {
            let missing = programs::missing_releases(spec, &node.machine);
            if !missing.is_empty()
                || (spec.bundle().is_some() && !node.machine.is_managed_elsewhere())
            {
                receivers.push(node);
            }
            releases.extend(missing);
        }
        match receivers[..] {
            [] => Downloads::new(spec, &releases, None, false),
            [only] => Downloads::new(spec, &releases, Some(only), false),
            _ => Downloads::new(spec, &releases, nodes.first(), true),
        }
    }

    pub fn for_node(spec: &ClusterSpec, node: &SurveyedHost, releases: &[Release]) -> Downloads {
        Downloads::new(spec, releases, Some(node), false)
    }

    fn new(
        spec: &ClusterSpec,
        releases: &[Release],
        relay: Option<&SurveyedHost>,
        is_shared: bool,
    ) -> Downloads {
        let mut downloads = Downloads {
            files: Vec::new(),
            started: Once::new(),
            relay: Relay::none(),
            downloader: None,
        };
        let Some(SurveyedHost { host, machine, .. }) = relay else {
            return downloads;
        };
        if host.is_dry_run() || spec.delivery == Delivery::DownloadOnHosts {
            return downloads;
        }
        for release in releases {
            if downloads.find(release).is_none() {
                downloads.files.push(Download {
                    release: release.clone(),
                    on_this_machine: Arc::default(),
                    published_sum: OnceLock::new(),
                });
            }
        }
        if spec.delivery == Delivery::Quickest {
            downloads.relay = Relay::on(host, is_shared.then_some(machine.address));
            if machine.facts.has_tool("curl") && spec.cache.has_public_source() {
                downloads.downloader = Some(machine.clone());
            }
        }
        // Otherwise this machine waits until its link is measured, since a thin one should not carry the files at all.
        if downloads.downloader.is_none() || releases.iter().all(|release| spec.cache.has(release))
        {
            downloads.start_on_this_machine(spec);
        }
        downloads
    }

    fn find(&self, release: &Release) -> Option<&Download> {
        self.files.iter().find(|file| file.release == *release)
    }

    fn start_on_this_machine(&self, spec: &ClusterSpec) {
        self.started.call_once(|| {
            for file in &self.files {
                let gate = file.on_this_machine.clone();
                let cache = spec.cache.clone();
                let release = file.release.clone();
                // The thread is not joined, so that Ctrl-C need not wait for a stalled read.
                std::thread::spawn(move || drop(gate.open_with(|| cache.release(&release))));
            }
        });
    }

    /// Installs the programs that the host lacks. `with_runtime` runs once containerd is there, while the rest is copied.
    pub fn install_programs(
        &self,
        spec: &ClusterSpec,
        node: &SurveyedHost,
        with_runtime: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let SurveyedHost { host, machine, .. } = node;
        let releases = programs::missing_releases(spec, machine);
        if spec.delivery == Delivery::DownloadOnHosts {
            let sums = self.deliver(spec, node, &releases)?;
            host.run_if(programs::install(&releases, &sums))?;
            return with_runtime();
        }
        let (first, rest): (Vec<Release>, Vec<Release>) =
            releases
                .into_iter()
                .partition(|release| match release.component {
                    Component::Containerd | Component::Runc => true,
                    // It lists the control plane's images.
                    Component::Kubeadm if machine.is_master() => true,
                    // A member restarts its services in `with_runtime`.
                    _ => machine.is_member(),
                });
        let incoming = make_room(host, first.len() + rest.len())?;
        let sums = self.copy(spec, host, &first, &incoming)?;
        std::thread::scope(|scope| {
            let copying = scope.spawn(|| self.copy(spec, host, &rest, &incoming));
            host.run_if(programs::install(&first, &sums))?;
            with_runtime()?;
            if !copying.is_finished() {
                report::step(&host.label, "copy the other programs");
            }
            let sums = copying.join().expect("copying does not panic")?;
            host.run_if(programs::install(&rest, &sums)).map(drop)
        })
    }

    /// Brings the files to the host, by whichever way was chosen, and returns their checksums.
    pub fn deliver(
        &self,
        spec: &ClusterSpec,
        node: &SurveyedHost,
        releases: &[Release],
    ) -> Result<Vec<String>> {
        let SurveyedHost { host, machine, .. } = node;
        if spec.delivery != Delivery::DownloadOnHosts {
            let incoming = make_room(host, releases.len())?;
            return self.copy(spec, host, releases, &incoming);
        }
        let sums = host.run_if(programs::download(spec, machine, releases))?;
        Ok(releases
            .iter()
            .map(|release| sums.text(&release.file_name()).into())
            .collect())
    }

    /// Returns the files' checksums. A dry run has downloaded nothing, so it copies nothing and they are empty.
    fn copy(
        &self,
        spec: &ClusterSpec,
        host: &Host,
        releases: &[Release],
        incoming: &str,
    ) -> Result<Vec<String>> {
        let downloads = Vec::from_iter(releases.iter().filter_map(|release| self.find(release)));
        if downloads.is_empty() {
            return Ok(vec![String::new(); releases.len()]);
        }
        let mut incoming = incoming.to_owned();
        if let Some(files) = self.download_on_relay(spec, host, &downloads)? {
            if self.relay.send(host, &files)? {
                return Ok(files.into_iter().map(|file| file.sha256).collect());
            }
            incoming = host.make_room()?;
        }
        self.start_on_this_machine(spec);
        let mut files = Vec::new();
        for download in downloads {
            let file = download.on_this_machine.wait();
            files.push(file.map_err(|failure| failure.in_step("download"))?.clone());
        }
        self.relay.copy(host, &incoming, &files)?;
        Ok(files.into_iter().map(|file| file.sha256).collect())
    }

    /// Returns the files with their checksums, which this machine fetches. `None` if the files are yet to be copied.
    fn download_on_relay(
        &self,
        spec: &ClusterSpec,
        host: &Host,
        downloads: &[&Download],
    ) -> Result<Option<Vec<Wanted>>> {
        let Some(downloader) = &self.downloader else {
            return Ok(None);
        };
        if !self.relay.should_download(host) {
            return Ok(None);
        }
        let files = fleet::parallel_map(downloads, ALL_AT_ONCE, |download| {
            let Download {
                release,
                published_sum,
                ..
            } = download;
            let sum = published_sum.get_or_init(|| spec.cache.release_sum(release));
            Ok(Wanted {
                name: release.file_name(),
                sha256: sum.clone().map_err(|failure| failure.in_step("download"))?,
            })
        });
        let files = files.into_iter().collect::<Result<Vec<_>>>()?;
        let url = |download: &&Download| spec.cache.url(&download.release.location());
        let urls = Vec::from_iter(downloads.iter().map(url));
        let with_proxy = |step| proxy::add_to(step, spec, &downloader.facts);
        if !self.relay.download(host, &files, &urls, with_proxy)? {
            return Ok(None);
        }
        Ok(Some(files))
    }
}

fn make_room(host: &Host, files: usize) -> Result<String> {
    if files == 0 || host.is_dry_run() {
        return Ok(String::new());
    }
    report::step(&host.label, "copy programs");
    host.make_room()
}

//! A running cluster, as one run reaches it: through its lead master.

use super::master::{self, Master};
use super::wait::nodes::NodeWaits;
use crate::failure::{Failure, Result};
use crate::fleet::Run;
use crate::kube::kubeconfig::Credentials;
use crate::kube::{Api, ClusterId, ClusterState, NetworkRecord};
use crate::remote::Host;
use crate::report;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};
use std::time::Duration;

pub struct Cluster<'a> {
    pub run: &'a Run,
    pub master: Arc<Host>,
    pub api: Api,
    pub credentials: Credentials,
    pub id: ClusterId,
    /// As it was when the run connected.
    pub state: ClusterState,
    pub waits: NodeWaits,
    /// What the cluster's record should say of the pod network when the run ends.
    pub network: Mutex<NetworkRecord>,
    /// The survey's facts are from before the run, and so cannot show this.
    pub has_new_helm: AtomicBool,
}

impl<'a> Cluster<'a> {
    /// Waits up to `--timeout` for an API server that is still starting.
    pub fn connect(run: &'a Run) -> Result<Cluster<'a>> {
        Cluster::read(run, Master::connect(run)?, run.config.options.timeout)
    }

    /// The second half of `connect`, for a command that has something to do in between, or less patience.
    pub fn read(run: &'a Run, master: Master, patience: Duration) -> Result<Cluster<'a>> {
        let state = master::read_state(&master.host, patience)?;
        Ok(Cluster::new(run, master, state))
    }

    pub fn new(run: &'a Run, master: Master, state: ClusterState) -> Cluster<'a> {
        let api = Api::of(&master.host);
        if master.host.spec.address.is_some() && !master.host.is_dry_run() {
            report::remember_master(run.masters().flag().trim());
        }
        Cluster {
            run,
            id: ClusterId::of(&master.credentials.ca()),
            credentials: master.credentials,
            master: master.host,
            waits: NodeWaits::new(
                &api,
                run.config.options.timeout,
                state.network_daemon_sets(),
            ),
            network: Mutex::new(state.record.clone().unwrap_or_default().network),
            has_new_helm: AtomicBool::new(false),
            api,
            state,
        }
    }

    /// Ends the run if the master has failed and its API server is gone too. Trying more would only hide that failure.
    pub fn stop_if_master_is_down(&self) -> Result<()> {
        if self.run.has_failed(&self.master) && self.api.nodes().is_err() {
            return Err(Failure::skipped("left as it is, because the master failed"));
        }
        Ok(())
    }

    /// The longest that each wait may take.
    pub fn timeout(&self) -> Duration {
        self.run.config.options.timeout
    }
}

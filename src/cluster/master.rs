//! The master that a run works through: choosing it, and reading its credentials and its cluster.

use crate::config::{Check, HostSpec, KnownCluster};
use crate::failure::{Diagnose, Failure, Result};
use crate::fleet::{self, ALL_AT_ONCE, Run, diagnosis};
use crate::kube::kubeconfig::Credentials;
use crate::kube::{Api, ClusterId, ClusterState};
use crate::node::facts::probe;
use crate::node::kubeadm::new_address;
use crate::node::{Facts, Marker, Operation, paths, unfinished, user_kubeconfig};
use crate::process::interrupt;
use crate::remote::{Host, Step, script};
use crate::report;
use std::sync::Arc;
use std::time::Duration;

/// The step that a failure names when the master is in the middle of another operation.
pub const UNFINISHED_STEP: &str = "look for unfinished work";

/// A host that has admin credentials. Its API server may be down.
pub struct Master {
    pub host: Arc<Host>,
    pub credentials: Credentials,
}

impl Master {
    pub fn connect(run: &Run) -> Result<Master> {
        Master::at(run, run.host(&choose_lead(run)?))
    }

    pub fn at(run: &Run, host: Arc<Host>) -> Result<Master> {
        if is_plainly_no_master(&host) {
            return Err(not_a_master(&host));
        }
        let found = host.run(credentials_step())?;
        if found.has("unfinished") {
            refuse_if_unfinished(run, &host, &probe::now(&host)?)?;
        }
        let admin = found.get("admin").ok_or_else(|| not_a_master(&host))?;
        if found.has("moved") {
            refuse_if_moved(run, &host, &probe::now(&host)?)?;
        }
        Ok(Master {
            credentials: Credentials::parse(admin)?,
            host,
        })
    }
}

/// Fails if no run should work through this master: its cluster is half restored, or it has left or is half wiped.
pub fn refuse_if_unfinished(run: &Run, host: &Host, facts: &Facts) -> Result<()> {
    if run.config.options.skip_checks.contains(&Check::Unfinished) {
        return Ok(());
    }
    for found in unfinished::all(facts) {
        let is_usable = match found.operation {
            Operation::Restore | Operation::Reset => false,
            Operation::RemoveNode | Operation::RenewCerts => facts.is_node(),
            // `refuse_if_moved` has more to say of a move.
            Operation::Upgrade | Operation::Reboot | Operation::Readdress | Operation::Adopt => {
                true
            }
        };
        if !is_usable {
            let message = format!("{}: {}", host.label, found.message());
            return Err(Failure::refused(message)
                .hint(found.fix(&host.spec.as_argument()))
                .in_step(UNFINISHED_STEP));
        }
    }
    Ok(())
}

/// Fails if the master's address has changed under its control plane, or the move to the new one is unfinished.
pub fn refuse_if_moved(run: &Run, host: &Host, facts: &Facts) -> Result<()> {
    let Some(moved) = new_address::of_master(host, facts, &run.config.settings)? else {
        return Ok(());
    };
    if moved.has_begun && run.config.options.readdress {
        return Ok(());
    }
    let (from, to) = (moved.from[0], moved.to);
    let message = if moved.has_begun {
        format!(
            "the move of the master {} from {from} to {to} is not finished",
            host.label
        )
    } else {
        format!(
            "the master {} has moved from {from} to {to}, but the cluster still uses the old address",
            host.label
        )
    };
    let command = format!("k8s-cluster up --readdress{}", run.masters().flag());
    let hint = if moved.has_begun {
        format!("run: {command}")
    } else {
        format!("give the host its old address {from} again, or move the cluster with: {command}")
    };
    Err(Failure::failed(message).hint(hint))
}

/// How well a host can serve as the lead.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fitness {
    NoMaster,
    ApiServerDown,
    Ready,
}

/// Of several masters, the first whose API server answers leads; failing that, the first that is a master at all.
pub fn choose_lead(run: &Run) -> Result<HostSpec> {
    let masters = run.choose_masters(|| {
        let masters = &run.config.masters;
        let candidates = masters.with_spares();
        let (first, others) = candidates
            .split_first()
            .expect("this machine is the default");
        if others.is_empty() {
            return masters.clone();
        }
        let mut best = (fitness(run, first), first);
        if best.0 < Fitness::Ready {
            for other in
                fleet::parallel_map(others, ALL_AT_ONCE, |other| (fitness(run, other), other))
            {
                if other.0 > best.0 {
                    best = other;
                }
            }
        }
        let lead = best.1;
        if lead != first {
            let note = format!(
                "{} does not answer as a master; using {}",
                first.label(),
                lead.label()
            );
            report::note(None, &note);
        }
        masters.led_by(lead)
    });
    interrupt::check()?;
    if let Some(known) = &run.config.known_cluster {
        require_cluster(&run.host(&masters.lead()), known)?;
    }
    Ok(masters.lead())
}

/// The host may have been wiped since the name was given, or its address given to another machine.
fn require_cluster(host: &Host, known: &KnownCluster) -> Result<()> {
    let found = host.run(credentials_step())?;
    let credentials = found.get("admin").map(Credentials::parse).transpose()?;
    let own = ClusterId::of(&credentials.map(|own| own.ca()).unwrap_or_default());
    if own.is_same(&ClusterId::from_hash(&known.ca)) {
        return Ok(());
    }
    let name = &known.name;
    let message = format!(
        "{} is not a master of the cluster that this machine knows as {name}",
        host.label
    );
    Err(Failure::refused(message).hint(format!(
        "name the master with --master in place of --name; `up --master HOST --name {name}` gives the name anew"
    )))
}

fn fitness(run: &Run, master: &HostSpec) -> Fitness {
    let step = Step::reads("see if it answers", script!("cluster/master-ready"));
    let found = run
        .doubtful_host(master.clone())
        .run(step)
        .unwrap_or_default();
    if found.has("ready") {
        Fitness::Ready
    } else if found.has("master") {
        Fitness::ApiServerDown
    } else {
        Fitness::NoMaster
    }
}

/// True for this machine if it has no admin credentials. That shows without sudo, which a laptop's user would be asked for in vain.
pub fn is_plainly_no_master(host: &Host) -> bool {
    host.spec.address.is_none() && matches!(std::fs::exists(paths::ADMIN), Ok(false))
}

pub fn not_a_master(host: &Host) -> Failure {
    const MOST_SHOWN: usize = 5;
    let mut fix = "run setup-master first, or name the master with --master HOST".to_owned();
    if host.spec.address.is_some() {
        return Failure::refused(format!("{} is not a master", host.label)).hint(fix);
    }
    let mut earlier = report::remembered_masters();
    earlier.truncate(MOST_SHOWN);
    if !earlier.is_empty() {
        fix = format!(
            "name the master; earlier runs on this machine used `{}`",
            earlier.join("`, `")
        );
    }
    Failure::refused("no master was named, and this machine is not a master").hint(fix)
}

fn credentials_step() -> Step {
    Step::reads("read the admin credentials", script!("cluster/admin-conf"))
}

/// The admin credentials that this run has just made or renewed on a master. A dry run gets `None`.
pub fn new_credentials(host: &Host) -> Result<Option<Credentials>> {
    let Some(found) = host.read_back(credentials_step())? else {
        return Ok(None);
    };
    let admin = found.get("admin").ok_or_else(|| not_a_master(host))?;
    Credentials::parse(admin).map(Some)
}

/// The same credentials, for use on a machine that is no node. A balancer's address gives way to this master's own.
pub fn for_outside(host: &Host, credentials: &Credentials) -> Result<Credentials> {
    if !credentials.are_for_balancers() {
        return Ok(credentials.clone());
    }
    let found = host.run(credentials_step())?;
    Ok(credentials.at(&format!("https://{}", found.text("api-server"))))
}

/// The admin credentials that the probe found on a master.
pub fn probed_credentials(facts: &Facts) -> Result<Credentials> {
    Credentials::parse(facts.file(paths::ADMIN).unwrap_or_default())
}

/// Reads the cluster, after waiting up to `patience` for an API server that is still starting.
pub fn read_state(host: &Arc<Host>, patience: Duration) -> Result<ClusterState> {
    let api = Api::of(host);
    let read = ClusterState::read(&api).or_else(|failure| {
        // A failure outside any step is about what was read, and waiting would not change it.
        if failure.step.is_none() || failure.is_interruption() {
            return Err(failure);
        }
        report::step(&host.label, "wait for the API server");
        host.run(Api::wait_step(patience))?;
        // An API server that is ready and still refuses may have lost its data, which only the host can show.
        ClusterState::read(&api).map_err(|mut failure| {
            if failure.step.is_some() {
                failure.diagnose = Diagnose::FromServices;
            }
            failure
        })
    });
    read.map_err(|failure| diagnosis::on_host(host, failure))
}

/// Gives the login user's kubeconfig on a master its renewed credentials, if it has this tool's entry.
pub fn refresh_kubeconfig(host: &Host, facts: &Facts) -> Result<()> {
    if let Some(entry) = facts.marker(Marker::KubeconfigEntry)
        && let Some(credentials) = new_credentials(host)?
    {
        host.run_if(user_kubeconfig::add(facts, &credentials, entry)?)?;
    }
    Ok(())
}

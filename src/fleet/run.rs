//! One run of a command: its configuration, its connections, and the fan-outs that keep each host's result.
//!
//! Work on a host just returns its result. The fan-out explains a failure, shows it, leaves that host out
//! of all later work, and goes on with the others. A fan-out itself fails only on Ctrl-C.

use super::diagnosis;
use super::results::{Listed, Outcomes};
use super::threads::parallel_map;
use super::turns::Turns;
use crate::config::{Config, HostSpec, Masters};
use crate::failure::{Failure, Kind, Result};
use crate::process::{Permits, interrupt};
use crate::remote::{Access, Host};
use crate::report::{self, Outcome, Summary};
use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

/// Anything that a fan-out can work on.
pub trait OnHost: Sync {
    fn host(&self) -> &Arc<Host>;
}

impl OnHost for Arc<Host> {
    fn host(&self) -> &Arc<Host> {
        self
    }
}

impl<T: OnHost> OnHost for &T {
    fn host(&self) -> &Arc<Host> {
        (**self).host()
    }
}

impl<T: OnHost, Extra: Sync> OnHost for (T, Extra) {
    fn host(&self) -> &Arc<Host> {
        self.0.host()
    }
}

/// What a fan-out returns. A host's failure is not in it: ask the run for that, as with `any_has_failed`.
pub type FanOut<T> = std::result::Result<T, Interrupted>;

/// The user has pressed Ctrl-C.
pub struct Interrupted;

impl From<Interrupted> for Failure {
    fn from(_: Interrupted) -> Failure {
        Failure::interrupted()
    }
}

fn unless_interrupted() -> FanOut<()> {
    interrupt::check().map_err(|_| Interrupted)
}

pub struct Run {
    pub config: Config,
    access: Arc<Access>,
    /// The hosts that the user named, by label, so that every part of a run shares their connections.
    named: Mutex<HashMap<String, Vec<Arc<Host>>>>,
    /// The configuration's masters, reordered once it is known which of them answers.
    chosen_masters: OnceLock<Masters>,
    permits: Permits,
    results: Mutex<Outcomes>,
    overtaken: AtomicBool,
}

impl Run {
    /// Runs a command's steps. However they end, the summary has a row for each host that was listed.
    pub fn scope(
        config: Config,
        mut steps: impl FnMut(&Run) -> Result<Summary>,
    ) -> Result<Summary> {
        let mut run = Run::new(Access::new(&config)?, config);
        let mut result = steps(&run);
        if run.is_overtaken() {
            run = Run::new(run.access.clone(), run.config.clone());
            result = steps(&run);
        }
        Ok(run.summarise(result))
    }

    fn new(access: Arc<Access>, config: Config) -> Run {
        Run {
            access,
            named: Mutex::default(),
            chosen_masters: OnceLock::new(),
            permits: Permits::new(config.options.parallel),
            results: Mutex::default(),
            overtaken: AtomicBool::new(false),
            config,
        }
    }

    /// Another run has done what this one had planned to. The failure ends its steps, which then start again, once.
    pub fn overtaken(&self, what: &str) -> Failure {
        report::note(None, &format!("{what}; looking again"));
        self.overtaken.store(true, Ordering::Relaxed);
        Failure::failed(what).hint("run the same command again")
    }

    fn is_overtaken(&self) -> bool {
        self.overtaken.load(Ordering::Relaxed)
    }

    /// Runs steps whose hosts get a summary of their own, as `up --verify` needs. No other work may be under way.
    pub fn separately(&self, steps: impl FnOnce() -> Result<Summary>) -> Summary {
        let earlier = std::mem::take(&mut *self.results.lock().unwrap());
        let summary = self.summarise(steps());
        *self.results.lock().unwrap() = earlier;
        summary
    }

    fn summarise(&self, result: Result<Summary>) -> Summary {
        let mut summary = result.unwrap_or_else(Summary::from);
        let mut results = self.results.lock().unwrap();
        if let Some(error) = summary.error.take() {
            // Whatever fails after Ctrl-C has failed because of it.
            let mut error = interrupt::check().err().unwrap_or(error);
            if results.has_change() && !self.config.options.dry_run {
                error = error.after_changes();
            }
            if error.kind == Kind::Skipped && results.has_failure() {
                // Some host's own failure is the cause, and decides the exit code.
                for host in results.skip_the_rest(&error) {
                    report::host_done(&host.label, Err(&error));
                }
            } else {
                results.skip_the_rest(&Failure::skipped("the run stopped before this host's turn"));
                summary.error = Some(error);
            }
        }
        summary.hosts.extend(results.rows(self.access.seconds()));
        // Exit code 3 promises that nothing was changed, which is not so when a run went on past refused hosts.
        let went_on = self.config.options.keep_going || results.has_change();
        if went_on
            && summary
                .hosts
                .iter()
                .any(|host| host.outcome == Outcome::Refused)
        {
            let failure =
                Failure::failed("the run went on without the hosts that failed their checks");
            summary.error.get_or_insert(failure);
        }
        summary
    }

    /// The masters, with the one that the run works through first.
    pub fn masters(&self) -> &Masters {
        self.chosen_masters.get().unwrap_or(&self.config.masters)
    }

    /// Reorders the masters. Only the first call's `choose` runs.
    pub fn choose_masters(&self, choose: impl FnOnce() -> Masters) -> &Masters {
        self.chosen_masters.get_or_init(choose)
    }

    /// A host that the user named. It connects when first used, and is waited for if it is still booting.
    pub fn host(&self, spec: &HostSpec) -> Arc<Host> {
        let mut named = self.named.lock().unwrap();
        let namesakes = named.entry(spec.label()).or_default();
        if let Some(known) = namesakes.iter().find(|host| host.spec == *spec) {
            return known.clone();
        }
        let host = Arc::new(Host::new(spec.clone(), &self.access));
        namesakes.push(host.clone());
        host
    }

    pub fn hosts(&self, specs: &[HostSpec]) -> Vec<Arc<Host>> {
        specs.iter().map(|spec| self.host(spec)).collect()
    }

    /// A host that may well be gone. It is not waited for, and its host key is never replaced.
    pub fn doubtful_host(&self, spec: HostSpec) -> Arc<Host> {
        Arc::new(Host::doubtful(spec, &self.access))
    }

    /// The named host at this very place, if the run has a working connection to it.
    pub fn connected_host(&self, spec: &HostSpec) -> Option<Arc<Host>> {
        let namesakes = self.named.lock().unwrap().get(&spec.label())?.clone();
        let mut usable = namesakes.into_iter().filter(|host| !self.has_failed(host));
        usable.find(|host| host.spec == *spec && host.is_connected())
    }

    /// Gives these hosts their rows in the summary, in this order.
    pub fn list(&self, hosts: &[Arc<Host>], listed: Listed) {
        self.results.lock().unwrap().list(hosts, listed);
    }

    pub fn has_listed_a_host(&self) -> bool {
        !self.results.lock().unwrap().is_empty()
    }

    pub fn failure(&self, item: &impl OnHost) -> Option<Failure> {
        self.results.lock().unwrap().failure(item.host()).cloned()
    }

    pub fn has_failed(&self, item: &impl OnHost) -> bool {
        self.results.lock().unwrap().failure(item.host()).is_some()
    }

    pub fn node_has_failed(&self, name: &str) -> bool {
        self.results.lock().unwrap().node_has_failed(name)
    }

    pub fn any_has_failed(&self, items: &[impl OnHost]) -> bool {
        items.iter().any(|item| self.has_failed(item))
    }

    /// Whether every host so far has fared well.
    pub fn is_going_well(&self) -> bool {
        !self.results.lock().unwrap().has_failure()
    }

    /// Ends the run before work that needs every host. The host's own failure then decides the exit code.
    pub fn stop_if_a_host_failed(&self) -> Result<()> {
        if self.is_going_well() {
            return Ok(());
        }
        Err(Failure::skipped("the run stopped before this host's turn"))
    }

    pub fn has_changed_a_host(&self) -> bool {
        self.results.lock().unwrap().has_change()
    }

    /// Does each host's work, on at most `limit` hosts at a time.
    pub fn each<T: OnHost>(
        &self,
        items: &[T],
        limit: usize,
        work: impl Fn(&T) -> Result<()> + Sync,
    ) -> FanOut<()> {
        parallel_map(items, limit, |item| {
            self.take_turn(item.host(), || work(item))
        });
        unless_interrupted()
    }

    /// As `each`, for work that only prepares a host's turn: if the run stops afterwards, the host counts as skipped.
    /// Returns the hosts that succeeded, with what they gave.
    pub fn gather<'a, T: OnHost, R: Send>(
        &self,
        items: &'a [T],
        limit: usize,
        work: impl Fn(&'a T) -> Result<R> + Sync,
    ) -> FanOut<Vec<(&'a T, R)>> {
        let results = parallel_map(items, limit, |item| {
            Some((item, self.attempt(item.host(), || work(item))?))
        });
        unless_interrupted()?;
        Ok(results.into_iter().flatten().collect())
    }

    /// As `each`, for one group after another, each with its own limit. After a failure the rest are left as they are.
    pub fn in_turn<T: OnHost>(
        &self,
        groups: &[(&[T], usize)],
        work: impl Fn(&T) -> Result<()> + Sync,
    ) -> FanOut<()> {
        let turns = Turns::default();
        for (items, limit) in groups {
            self.each(items, *limit, |item| {
                turns.unless_stopped(&item.host().label, || work(item))
            })?;
        }
        Ok(())
    }

    /// As `each`, for one host. The run goes on whether or not the work succeeds.
    pub fn on_host(&self, item: &impl OnHost, work: impl FnOnce() -> Result<()>) -> FanOut<()> {
        self.take_turn(item.host(), work);
        unless_interrupted()
    }

    /// Does work on the master that the rest of the run depends on.
    /// If it fails, the error is the reason for skipping the other hosts.
    pub fn on_master<R>(
        &self,
        master: &impl OnHost,
        work: impl FnOnce() -> Result<R>,
    ) -> Result<R> {
        let result = self.take_turn(master.host(), work);
        interrupt::check()?;
        result.ok_or_else(|| Failure::skipped("left as it is, because the master failed"))
    }

    /// As `on_master`, but only a step's failure is the master's. Any other, such as a refusal, is the run's.
    pub fn through_master<R>(
        &self,
        master: &impl OnHost,
        work: impl FnOnce() -> Result<R>,
    ) -> Result<R> {
        match work() {
            Err(failure) if failure.step.is_none() => Err(failure),
            result => self.on_master(master, || result),
        }
    }

    /// Asks the user, unless `--yes` was given or this is a dry run. Anything but yes is a refusal.
    pub fn confirm(&self, question: &str) -> Result<()> {
        if self.config.options.yes || self.config.options.dry_run {
            return Ok(());
        }
        report::confirm(question)
    }

    /// Counts against `--parallel`. A host holds its permit while it works, and never while it waits.
    pub fn with_permit<R>(
        &self,
        item: &impl OnHost,
        work: impl FnOnce() -> Result<R>,
    ) -> Result<R> {
        let _permit = self.permits.take()?;
        let done = work()?;
        item.host().rest();
        Ok(done)
    }

    /// As `attempt`, and success counts as the host having had its turn.
    fn take_turn<R>(&self, host: &Arc<Host>, work: impl FnOnce() -> Result<R>) -> Option<R> {
        let done = self.attempt(host, work)?;
        self.results
            .lock()
            .unwrap()
            .succeed(host, self.access.seconds());
        Some(done)
    }

    /// `None` if the host fails now, or has failed before.
    fn attempt<R>(&self, host: &Arc<Host>, work: impl FnOnce() -> Result<R>) -> Option<R> {
        if self.has_failed(host) {
            return None;
        }
        let done = match work() {
            Ok(done) => Some(done),
            Err(_) if self.is_overtaken() => None,
            Err(failure) => {
                let failure = diagnosis::on_host(host, failure);
                self.results
                    .lock()
                    .unwrap()
                    .fail(host, failure, self.access.seconds());
                None
            }
        };
        report::host_idle(&host.label);
        host.rest();
        done
    }
}

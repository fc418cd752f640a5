//! Giving a running cluster another endpoint, as when it gets more masters or a VIP, or when its only master moves.
//!
//! The new endpoint is first made to work beside the old one. Only then does the record name it, and from there on any
//! setup command finishes the change. The old one goes once no node uses it.

use super::{masters, node_ready, peers};
use crate::cluster::{Cluster, master};
use crate::config::Endpoint;
use crate::failure::{Failure, Result};
use crate::fleet::{ALL_AT_ONCE, Listed, QUICK_WORK, Run};
use crate::kube::{self, Api, EndpointChange, Record};
use crate::node::facts::probe;
use crate::node::install::{self, balancer, firewall, programs, vip};
use crate::node::kubeadm::{certificates, endpoint};
use crate::node::{Facts, Machine, Marker, Operation, SurveyedHost};
use crate::report;
use crate::survey::Survey;
use crate::survey::members::{self, Absent};

/// The seconds that a new endpoint gets to answer. keepalived alone takes four.
const PATIENCE: u64 = 20;

/// Takes a `survey`, and changes the endpoint if that is due. Returns the survey with which the run goes on.
pub fn after(run: &Run, survey: fn(&Run) -> Result<Survey>) -> Result<Survey> {
    let first = survey(run)?;
    if !is_due(&first) {
        return Ok(first);
    }
    change(run, &first)?;
    if run.any_has_failed(&first.nodes) && !run.config.options.keep_going {
        run.stop_if_a_host_failed()?;
    }
    if run.config.options.dry_run {
        return Ok(first);
    }
    survey(run)
}

/// Where the nodes are to find the API servers.
fn server(survey: &Survey) -> Option<Endpoint> {
    let own = survey.lead().machine.facts.live.api_server.clone();
    survey.spec.endpoint.clone().or(own)
}

fn is_due(survey: &Survey) -> bool {
    let mut members = survey.nodes.iter().filter(|node| node.machine.is_member());
    survey.state.is_some()
        && (is_moving(survey) || members.any(|node| is_astray(survey, &node.machine.facts)))
}

/// Whether the whole cluster moves to another server. Otherwise only a node that has gone astray is put right.
fn is_moving(survey: &Survey) -> bool {
    let is_unfinished = survey
        .state
        .iter()
        .any(|state| state.endpoint_change().is_some());
    survey.spec.has_new_endpoint || is_unfinished || has_moved_with_its_master(survey)
}

fn has_moved_with_its_master(survey: &Survey) -> bool {
    survey.masters().iter().any(|SurveyedHost { machine, .. }| {
        machine.facts.is_in_the_middle_of(Operation::Readdress)
            && server(survey).is_some_and(|server| server.is_at(machine.address))
    })
}

/// Whether a member has what belongs to another endpoint, as after a restore or a change that was given up.
pub fn is_astray(survey: &Survey, facts: &Facts) -> bool {
    let spec = &survey.spec;
    let lead = &survey.lead().machine;
    if balancer::is_on(facts) {
        let mut masters = survey
            .state
            .iter()
            .flat_map(|state| &state.nodes)
            .filter(|node| node.master);
        let has_a_master = balancer::leads_to(facts, lead.address)
            || masters.any(|node| {
                node.address
                    .is_some_and(|own| balancer::leads_to(facts, own))
            });
        if !spec.has_balancers()
            || !has_a_master
            || lead.facts.is_in_the_middle_of(Operation::Readdress)
        {
            return true;
        }
    }
    let has_other_vip = vip::speaks_differently(spec, facts) || vip::remove(spec, facts).is_some();
    (has_other_vip && survey.sets_up_masters) || has_other_server(survey, facts)
}

/// Another tool's node may have a way of its own to the masters, and so may a master's admin.
fn has_other_server(survey: &Survey, facts: &Facts) -> bool {
    let is_ours = facts.has_marker(Marker::NodeName) && !facts.has_marker(Marker::Adopted);
    let of_admin = master::probed_credentials(&survey.lead().machine.facts).ok();
    let right = [
        server(survey),
        facts.live.api_server.clone(),
        of_admin.and_then(|admin| admin.server()),
    ];
    is_ours && facts.live.kubelet_server.is_some() && !right.contains(&facts.live.kubelet_server)
}

/// Works on every node, whether the survey has it or not.
pub fn change(run: &Run, survey: &Survey) -> Result<()> {
    let cluster = masters::existing(run, survey)?;
    let others = members::others(&cluster, survey)?;
    let mut nodes = Vec::from_iter(survey.nodes.iter().chain(&others.reached));
    nodes.retain(|node| node.machine.is_member());
    nodes.sort_by_key(|node| !node.machine.is_master());
    let change = Change {
        cluster: &cluster,
        survey,
        server: server(survey)
            .ok_or_else(|| Failure::failed("the master's API server has no known address"))?,
        is_moving: is_moving(survey),
        nodes,
        absent: &others.absent,
    };

    change.require_masters()?;
    change.start_services()?;
    change.try_out()?;
    change.certify()?;
    let record = change.store()?;
    change.follow()?;
    let is_complete = change.name_those_left()?;
    run.on_master(survey.lead(), || change.switch_kube_proxy(is_complete))?;
    change.remove_former(is_complete)?;
    if is_complete && let Some(stored) = record {
        let finished = Record {
            endpoint_change: None,
            ..stored.clone()
        };
        run.on_master(survey.lead(), || finished.save(&cluster.api, Some(&stored)))?;
    }
    change.wait_for(&others.reached)
}

struct Change<'a> {
    cluster: &'a Cluster<'a>,
    survey: &'a Survey,
    server: Endpoint,
    is_moving: bool,
    /// The members that were reached, with the masters first.
    nodes: Vec<&'a SurveyedHost>,
    absent: &'a [Absent],
}

impl Change<'_> {
    fn masters(&self) -> &[&SurveyedHost] {
        &self.nodes[..self.nodes.partition_point(|node| node.machine.is_master())]
    }

    fn absent_master(&self) -> Option<&Absent> {
        self.absent.iter().find(|absent| absent.node.master)
    }

    /// A master that is left out would come back with a certificate that lacks the new name, or with the VIP to itself.
    fn require_masters(&self) -> Result<()> {
        let spec = &self.survey.spec;
        let Some(Absent { node, why, .. }) = self.absent_master() else {
            return Ok(());
        };
        let differs = |master: &&SurveyedHost| vip::speaks_differently(spec, &master.machine.facts);
        if !spec.has_new_endpoint && !self.masters().iter().any(differs) {
            return Ok(());
        }
        let message = format!(
            "the masters must all change their endpoint or their keepalived at once, and {} cannot be reached: {}",
            node.name, why.message
        );
        let fix =
            "bring that master back and name it with --master, or take it out with remove-node";
        let adds_a_master = self
            .survey
            .masters()
            .iter()
            .any(|master| !master.machine.is_member());
        if spec.has_new_endpoint || adds_a_master {
            return Err(Failure::refused(format!("{message}; nothing was changed")).hint(fix));
        }
        report::warn(None, &format!("{message}; {fix}"));
        Ok(())
    }

    /// Starts the balancers or keepalived. The latter restarts on all masters together, which must agree with each other.
    fn start_services(&self) -> Result<()> {
        let Change {
            cluster, survey, ..
        } = *self;
        let (run, spec) = (cluster.run, &survey.spec);
        let has_vip = spec.settings.vip().is_some();
        let mut nodes = self.nodes.clone();
        nodes.retain(|SurveyedHost { machine, .. }| {
            (spec.has_balancers() || (has_vip && machine.is_master()))
                && !machine.is_managed_elsewhere()
        });
        if nodes.is_empty() {
            return Ok(());
        }
        run.on_master(survey.lead(), || peers::allow_listing(&cluster.api))?;
        let known = peers::known(survey);
        run.gather(
            &nodes,
            run.config.options.parallel,
            |SurveyedHost { host, machine, .. }| {
                host.run_if(programs::packages(spec, machine))?;
                host.run_if(install::peers::keep(spec, machine, &known))
            },
        )?;
        if self.absent_master().is_none() && !run.any_has_failed(self.masters()) {
            run.gather(self.masters(), ALL_AT_ONCE, |master| {
                master.host.run_if(vip::keep(spec, &master.machine))
            })?;
        }
        Ok(())
    }

    fn is_to_follow(&self, node: &SurveyedHost) -> bool {
        self.is_moving || has_other_server(self.survey, &node.machine.facts)
    }

    /// No node is pointed at an endpoint that does not lead it to this cluster.
    fn try_out(&self) -> Result<()> {
        let Change {
            cluster, server, ..
        } = self;
        let spec = &self.survey.spec;
        let mut nodes = self.nodes.clone();
        nodes.retain(|node| self.is_to_follow(node));
        let is_new_service = spec.has_balancers() || spec.settings.vip().is_some();
        if is_new_service && cluster.master.is_dry_run() {
            return Ok(());
        }
        let kind = if is_new_service || !spec.has_new_endpoint {
            Failure::failed
        } else {
            Failure::refused
        };
        cluster.run.gather(&nodes, QUICK_WORK, |node| {
            let found = node.host.run(endpoint::try_out(server, PATIENCE))?;
            if let Some(trouble) = found.get("trouble") {
                return Err(kind(format!("{server} does not lead it to the cluster: {trouble}"))
                    .hint(format!("let it reach that address, which must pass TCP on to port {} of the masters", spec.api_port())));
            }
            let mut addresses = found.text("addresses").split_whitespace().filter_map(|word| word.parse().ok());
            if let Some(vip) = addresses.find(|address| spec.former_vips.contains(address)) {
                return Err(kind(format!("{server} leads to the VIP {vip}, which the masters would give up"))
                    .hint("keep the VIP; to use a name for it, add that to apiServer.certSANs with --kubeadm-config"));
            }
            Ok(())
        })?;
        self.stop_unless_all_are_ready()
    }

    fn certify(&self) -> Result<()> {
        if !self.survey.spec.has_new_endpoint {
            return Ok(());
        }
        let config = &self.cluster.state.config;
        self.cluster.run.gather(
            self.masters(),
            ALL_AT_ONCE,
            |SurveyedHost { host, machine, .. }| {
                let found = host.run(certificates::read())?;
                host.run_if(endpoint::certify(machine, config, &found, &self.server))
            },
        )?;
        self.stop_unless_all_are_ready()
    }

    /// Until the record names the new endpoint, the cluster is as it was. Afterwards, no node holds up the others.
    fn stop_unless_all_are_ready(&self) -> Result<()> {
        if self.survey.spec.has_new_endpoint && self.cluster.run.any_has_failed(&self.nodes) {
            return Err(Failure::skipped(
                "the cluster keeps its endpoint, because not every node can have the new one",
            ));
        }
        Ok(())
    }

    /// Makes the new endpoint the cluster's. Returns the record, which then has the change as unfinished.
    fn store(&self) -> Result<Option<Record>> {
        let Change {
            cluster,
            survey,
            server,
            ..
        } = self;
        let spec = &survey.spec;
        if !self.is_moving {
            return Ok(None);
        }
        let stored = cluster.state.record.as_ref();
        let mut record = stored.cloned().unwrap_or_default();
        if spec.has_new_endpoint || has_moved_with_its_master(survey) {
            record
                .settings
                .set_endpoint(spec.settings.vip(), spec.settings.endpoint().cloned());
            record.endpoint_change = Some(EndpointChange {
                since: survey.lead().machine.facts.fingerprint().since,
                former_vips: spec.former_vips.clone(),
            });
        }
        if let Some(kubeadm) = &mut record.settings.kubeadm_config
            && spec.has_new_endpoint
        {
            kubeadm.forget_endpoint();
        }
        cluster.run.on_master(survey.lead(), || {
            record.save(&cluster.api, stored)?;
            cluster
                .master
                .run_if(kube::endpoint::for_new_nodes(&cluster.api, server)?)?;
            cluster.master.run_if(kube::endpoint::for_kubeadm(
                &cluster.state,
                spec.endpoint.as_ref(),
            ))
        })?;
        if spec.has_new_endpoint && cluster.state.endpoint().is_some() {
            let flag = cluster.run.masters().flag();
            report::note(
                None,
                &format!(
                    "a kubeconfig or a join string that names the former endpoint stops working; for a new kubeconfig, run: k8s-cluster kubeconfig{flag}"
                ),
            );
        }
        if kube::endpoint::of_kube_proxy(&cluster.state).is_none() {
            report::warn(
                None,
                &format!(
                    "the cluster has no kube-proxy, so its pod network may name the API server itself; point it at {server}"
                ),
            );
        }
        Ok(Some(record))
    }

    /// One node at a time, for the sake of its Services, unless the nodes are cut off anyway.
    fn follow(&self) -> Result<()> {
        let mut nodes = self.nodes.clone();
        nodes.retain(|node| self.is_to_follow(node));
        let limit = if has_moved_with_its_master(self.survey) {
            QUICK_WORK
        } else {
            1
        };
        self.cluster.run.gather(&nodes, limit, |node| {
            let SurveyedHost { host, machine, .. } = node;
            if let Some(step) = endpoint::follow(machine, &self.server) {
                node.set_kubelet_started(probe::kubelet_started(&host.run(step)?));
            }
            master::refresh_kubeconfig(host, &machine.facts)
        })?;
        Ok(())
    }

    /// Says which nodes still use the former endpoint. Returns whether none does.
    fn name_those_left(&self) -> Result<bool> {
        let Change {
            cluster,
            survey,
            server,
            ..
        } = self;
        let run = cluster.run;
        if !self.is_moving {
            return Ok(true);
        }
        let is_cut_off = has_moved_with_its_master(survey);
        let goes_on = !survey.spec.has_new_endpoint && !is_cut_off;
        let mut is_complete = !run.any_has_failed(&self.nodes);
        for Absent { node, host, why } in self.absent {
            let is_younger = cluster
                .state
                .endpoint_change()
                .is_some_and(|change| node.machine.since > change.since);
            if (goes_on && is_younger) || node.annotations[endpoint::FOLLOWED] == server.to_string()
            {
                continue;
            }
            is_complete = false;
            let message = format!(
                "the node {} still uses the former endpoint: {}",
                node.name, why.message
            );
            let fix = format!(
                "once it can be reached, run `k8s-cluster up{} HOST`, or on that host `k8s-cluster join` with a new join string; \
                 if it is gone, use remove-node",
                run.masters().flag()
            );
            if is_cut_off {
                run.list(std::slice::from_ref(host), Listed::ForChange);
                run.on_host(host, || {
                    Err(Failure {
                        message,
                        ..why.clone()
                    }
                    .hint(fix))
                })?;
            } else {
                report::warn(None, &format!("{message}; {fix}"));
            }
        }
        Ok(is_complete)
    }

    /// All nodes share kube-proxy's configuration. So it waits for the last balancer, as long as its server works.
    fn switch_kube_proxy(&self, is_complete: bool) -> Result<()> {
        let Change {
            cluster, server, ..
        } = self;
        let master = &cluster.master;
        let owed = Marker::RestartComponent("kube-proxy");
        if let Some(step) = kube::endpoint::for_kube_proxy(&cluster.state, server)
            && self.is_moving
        {
            if let Some(former) = kube::endpoint::of_kube_proxy(&cluster.state)
                && server.is_of_balancers()
                && !is_complete
                && !master.run(endpoint::try_out(&former, 5))?.has("trouble")
            {
                let warning = format!(
                    "until every node has its balancer, kube-proxy uses {former}, and Services stop changing if that is lost"
                );
                report::warn(None, &warning);
                return Ok(());
            }
            master.run(owed.set("note that kube-proxy must restart", ""))?;
            master.run(step)?;
        } else if !self
            .masters()
            .iter()
            .any(|master| master.machine.facts.has_marker(owed))
        {
            return Ok(());
        }
        // Its rules stay while it is away, so all nodes can go at once.
        let pods = [
            "delete",
            "pods",
            "-n",
            "kube-system",
            "-l",
            "k8s-app=kube-proxy",
            "--wait=false",
        ];
        master.run(Api::change_step("restart kube-proxy", &pods, ""))?;
        for master in self.masters() {
            if master.machine.is_lead() || master.machine.facts.has_marker(owed) {
                master.host.run(
                    owed.clear("note that kube-proxy has restarted")
                        .housekeeping(),
                )?;
            }
        }
        Ok(())
    }

    /// A node's balancer serves only that node. A VIP stays until no node is left that may use it.
    fn remove_former(&self, is_complete: bool) -> Result<()> {
        let spec = &self.survey.spec;
        self.cluster.run.gather(
            &self.nodes,
            QUICK_WORK,
            |SurveyedHost { host, machine, .. }| {
                let facts = &machine.facts;
                let mut steps = Vec::new();
                if !spec.has_balancers() {
                    steps.extend(balancer::remove(facts));
                }
                let mut has_keepalived = vip::is_ours(facts);
                if is_complete && let Some(step) = vip::remove(spec, facts) {
                    steps.push(step);
                    has_keepalived = false;
                } else if is_complete && has_keepalived && !spec.former_vips.is_empty() {
                    let now = Machine {
                        facts: probe::now(host)?,
                        ..machine.clone()
                    };
                    steps.extend(vip::keep_with(spec, &now, &[]));
                }
                if !install::peers::is_needed(spec, machine)
                    && !has_keepalived
                    && !firewall::has_our_rules(facts)
                {
                    steps.extend(install::peers::remove(facts));
                }
                steps
                    .into_iter()
                    .try_for_each(|step| host.run(step).map(drop))
            },
        )?;
        Ok(())
    }

    /// The rest of the run waits only for the nodes that it names.
    fn wait_for(&self, others: &[SurveyedHost]) -> Result<()> {
        let cluster = self.cluster;
        cluster.run.each(others, ALL_AT_ONCE, |node| {
            let SurveyedHost { host, machine, .. } = node;
            if let Some(old) = machine.former_address() {
                let message = format!(
                    "this node's address has changed, from {old} to {}",
                    machine.address
                );
                let fix = format!(
                    "name its host: k8s-cluster up{} HOST",
                    cluster.run.masters().flag()
                );
                return Err(Failure::failed(message).hint(fix));
            }
            if host.was_changed() && node_ready::is_awaited(cluster, self.survey) {
                cluster
                    .waits
                    .ready(host, &machine.name, node.kubelet_started())?;
                cluster.waits.network_pods(host, &machine.name)?;
            }
            Ok(())
        })?;
        Ok(())
    }
}

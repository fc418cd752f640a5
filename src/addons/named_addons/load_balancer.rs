//! `load-balancer`: MetalLB on layer 2, where one node answers for each Service's address.

use super::parts;
use super::proof::{self, Proof};
use crate::addons::package::{self, Package};
use crate::cluster::Cluster;
use crate::cluster::wait::workloads;
use crate::config::AddressRange;
use crate::failure::{Failure, Result};
use crate::kube::{Api, Verdict, array, objects, text};
use crate::report;
use crate::spec::ClusterSpec;
use crate::survey::Survey;
use crate::survey::checks::addons::find_taken;
use serde_json::{Value, json};
use std::net::Ipv4Addr;

const NAMESPACE: &str = "metallb-system";
const POOL: &str = "k8s-cluster";

pub fn fetch(spec: &ClusterSpec) -> Result<Package> {
    let location = format!(
        "raw.githubusercontent.com/metallb/metallb/v{}/config/manifests/metallb-native.yaml",
        spec.versions().addons.metallb
    );
    // kubeadm labels every master as unfit for load balancers, which would leave a cluster of masters with none.
    parts::fetch_manifest(spec, "MetalLB", location, |objects| {
        parts::add_argument(objects, "DaemonSet", "speaker", "--ignore-exclude-lb")
    })
}

pub fn install(
    cluster: &Cluster,
    survey: &Survey,
    package: &Package,
    range: AddressRange,
) -> Result<()> {
    package::install(cluster, survey, package)?;
    let pool = pool(range);
    // The webhook that judges a pool answers only some seconds after its pod is ready.
    workloads::until(cluster, "MetalLB's webhook", || {
        match cluster.api.rehearse(&objects::list(&pool)) {
            Err(failure) if failure.last_line().contains("denied the request") => {
                let refusal =
                    Failure::failed("MetalLB refuses the range").evidence(failure.evidence);
                Ok(Verdict::Hopeless(
                    refusal.hint("choose a range that none of its other pools has"),
                ))
            }
            answer => answer.map(Verdict::Done),
        }
    })?;
    package::apply(
        cluster,
        survey,
        &Package::of_objects("the load balancer's range", pool),
    )?;
    prove(cluster, survey, range)
}

pub fn pool(range: AddressRange) -> Vec<Value> {
    let object = |kind: &str, spec: Value| {
        let metadata = json!({"name": POOL, "namespace": NAMESPACE});
        json!({"apiVersion": "metallb.io/v1beta1", "kind": kind, "metadata": metadata, "spec": spec})
    };
    vec![
        object(
            "IPAddressPool",
            json!({"addresses": [range], "avoidBuggyIPs": true}),
        ),
        object("L2Advertisement", json!({"ipAddressPools": [POOL]})),
    ]
}

fn prove(cluster: &Cluster, survey: &Survey, range: AddressRange) -> Result<()> {
    let Some(proof) = Proof::begin(cluster) else {
        return Ok(());
    };
    proof.start(json!({"emptyDir": {}}), vec![proof.service("LoadBalancer")])?;
    let with_warning = |failure: Failure| failure.evidence(proof.latest_warning());
    let Some(address) = await_address(cluster, &proof, range).map_err(with_warning)? else {
        let warning = format!(
            "every address of {range} is taken, so the load balancer was not tested, and a new Service will get no address"
        );
        report::warn(None, &warning);
        return Ok(());
    };
    await_announcement(cluster, survey, &proof, address)?;
    proof.await_page(address, 80)?;

    // Deleting the namespace would free the address only after the ingress has asked for one.
    let delete = [
        "delete",
        "service",
        proof::NAME,
        "-n",
        &proof.namespace,
        "--ignore-not-found",
    ];
    cluster
        .master
        .run(Api::change_step("delete the test Service", &delete, "").housekeeping())?;
    cluster.master.announce(&format!(
        "the load balancer works: Services get addresses from {range}"
    ));
    Ok(())
}

/// The address that a Service has been given, if any.
pub fn address_of(service: &Value) -> Option<Ipv4Addr> {
    service["status"]["loadBalancer"]["ingress"][0]["ip"]
        .as_str()?
        .parse()
        .ok()
}

/// `None` if other Services hold the whole range.
fn await_address(
    cluster: &Cluster,
    proof: &Proof,
    range: AddressRange,
) -> Result<Option<Ipv4Addr>> {
    let mut address = None;
    workloads::until(cluster, "an address", || {
        let services = cluster.api.get(&["services", "--all-namespaces"])?;
        let all = || array(&services["items"]);
        let own = all().find(|service| service["metadata"]["namespace"] == proof.namespace);
        address = own.and_then(address_of);
        let taken = Vec::from_iter(all().filter_map(address_of));
        if address.is_some() || range.addresses().all(|one| taken.contains(&one)) {
            return Ok(Verdict::Done(()));
        }
        Ok(Verdict::NotYet(
            "the test Service has no address yet".into(),
        ))
    })?;
    Ok(address)
}

/// kube-proxy leads a node's own requests to the pod in any case. Other machines need some node to answer ARP.
fn await_announcement(
    cluster: &Cluster,
    survey: &Survey,
    proof: &Proof,
    address: Ipv4Addr,
) -> Result<()> {
    let lead = &survey.lead().machine;
    let mut subnets = lead.facts.addresses.iter();
    let is_on_its_link = subnets.any(|own| own.network.contains(&address));
    workloads::until(cluster, &format!("a node to answer for {address}"), || {
        let statuses = cluster
            .api
            .get(&["servicel2statuses.metallb.io", "-n", NAMESPACE])?;
        let mut statuses = array(&statuses["items"]).map(|item| &item["status"]);
        let Some(own) = statuses.find(|status| status["serviceNamespace"] == proof.namespace)
        else {
            return Ok(Verdict::NotYet(
                "no MetalLB speaker announces it yet".into(),
            ));
        };
        let node = text(&own["node"]);
        // A host does not hear its own answers.
        if node == *lead.name
            || !is_on_its_link
            || !cluster
                .master
                .run(find_taken(&[address]))?
                .text("taken")
                .is_empty()
        {
            return Ok(Verdict::Done(()));
        }
        Ok(Verdict::NotYet(format!(
            "the ARP answers of {node} do not arrive; the network must let a host answer for further addresses"
        )))
    })
}

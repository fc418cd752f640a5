//! Installing Rook and a Ceph cluster, and waiting until a claim binds.

use super::manifests::{self, NAMESPACE};
use super::storage_nodes::{self, StorageNodes};
use crate::addons::package::{self, Package};
use crate::artifacts::ROOK_MINORS;
use crate::artifacts::bundle::{Audience, Bundle};
use crate::cluster::wait::workloads;
use crate::cluster::{Cluster, images};
use crate::config::{Ceph, CephMode, ImageName, Options};
use crate::failure::Result;
use crate::kube::{Api, DEFAULT_STORAGE_CLASS, Verdict, array, objects, rook, text};
use crate::process::random_text;
use crate::report;
use crate::survey::Survey;
use std::time::{Duration, Instant};

/// Rook tries again after a failure, and a status may be left from before the cause was fixed.
const FAILURE_GRACE: Duration = Duration::from_secs(60);

/// `images` are those that a bundle holds for Ceph.
pub fn install(
    cluster: &Cluster,
    survey: &Survey,
    wanted: &Ceph,
    images: &[&ImageName],
) -> Result<()> {
    let spec = &survey.spec;
    if !ROOK_MINORS.contains(&spec.version.0.minor) {
        let warning = format!(
            "Rook {} supports Kubernetes 1.{} to 1.{}, and may not work on {}",
            spec.defaults.rook,
            ROOK_MINORS.start(),
            ROOK_MINORS.end(),
            spec.version
        );
        report::warn(None, &warning);
    }
    let mut manifests = Vec::new();
    for source in manifests::rook_manifests(spec) {
        manifests.push((source.file_name(), spec.cache.manifest(&source)?));
    }
    let nodes = storage_nodes::prepare(cluster, spec, wanted)?;
    warn_of_too_few(&nodes);
    images::spread(cluster, images)?;

    for (name, manifest) in manifests {
        package::install(
            cluster,
            survey,
            &rook_package(&name, &manifest, nodes.have_loop_devices)?,
        )?;
    }
    warn_of_other_defaults(&cluster.api)?;
    let ceph = Package::manifest(
        "the Ceph cluster",
        manifests::manifest(spec, wanted, &nodes.labels, nodes.copies),
    )?;
    package::apply(cluster, survey, &ceph)?;
    wait_for_health(cluster, (nodes.labels.len() * wanted.devices.len()) as u64)?;
    prove_a_claim_binds(cluster)
}

fn rook_package(name: &str, manifest: &str, allows_loop_devices: bool) -> Result<Package> {
    let mut objects = objects::parse(manifest, name)?;
    if allows_loop_devices {
        manifests::allow_loop_devices(&mut objects);
    }
    let text = objects::list(&objects);
    // Of the Deployments, only Rook's own operator is waited for.
    objects.retain(|object| {
        object["kind"] != "Deployment" || object["metadata"]["name"] == "rook-ceph-operator"
    });
    Ok(Package::Manifest {
        name: format!("Rook's {name}"),
        text,
        objects,
    })
}

fn warn_of_too_few(nodes: &StorageNodes) {
    let StorageNodes { labels, copies, .. } = nodes;
    if labels.len() < *copies {
        let warning = format!(
            "Ceph keeps {copies} copies of its data, each on another node, and stays degraded until it has {copies} nodes again"
        );
        report::warn(None, &warning);
    } else if *copies < manifests::COPIES {
        let risk =
            "Ceph has one monitor, so its volumes stop whenever that node is drained or upgraded";
        report::warn(None, &format!("with fewer than three nodes {risk}"));
    }
}

fn warn_of_other_defaults(api: &Api) -> Result<()> {
    let classes = api.get(&["storageclasses"])?;
    for class in array(&classes["items"]).map(|class| &class["metadata"]) {
        let name = text(&class["name"]);
        if class["annotations"][DEFAULT_STORAGE_CLASS] == "true" && name != manifests::STORAGE_CLASS
        {
            report::warn(
                None,
                &format!(
                    "the StorageClass {name} is also marked as the default; Kubernetes uses the newer of the two"
                ),
            );
        }
    }
    Ok(())
}

fn wait_for_health(cluster: &Cluster, disks: u64) -> Result<()> {
    let get = |kind: &str, name: &str| {
        cluster
            .api
            .get(&["-n", NAMESPACE, &format!("{kind}.ceph.rook.io"), name])
    };
    let timeout = cluster.run.config.options.ceph_timeout;
    if !cluster.master.is_dry_run() {
        let limit = humantime::format_duration(timeout);
        report::note(
            None,
            &format!("waiting up to {limit} for Ceph, whose first start is slow"),
        );
    }
    let mut last_hope = Instant::now();
    let mut warnings = Vec::new();
    workloads::until_within(cluster, "Ceph's health", timeout, || {
        let ceph = get("cephclusters", NAMESPACE)?;
        warnings = rook::warnings(&ceph);
        match rook::health(&ceph, disks) {
            Verdict::Hopeless(failure) if last_hope.elapsed() < FAILURE_GRACE => {
                Ok(Verdict::NotYet(failure.message))
            }
            verdict => {
                last_hope = Instant::now();
                Ok(verdict)
            }
        }
    })?;
    workloads::until_within(cluster, "the pool", timeout, || {
        Ok(rook::reconciled(&get("cephblockpools", manifests::POOL)?))
    })?;
    for warning in warnings {
        report::warn(None, &format!("Ceph warns of {warning}"));
    }
    Ok(())
}

/// The claim is deleted even after Ctrl-C, along with any that a killed run left.
fn prove_a_claim_binds(cluster: &Cluster) -> Result<()> {
    let Cluster { master, api, .. } = cluster;
    let name = format!("k8s-cluster-test-{}", random_text(5));
    let claim = manifests::test_claim(&name).to_string();
    master.run(
        Api::change_step(
            "make a test claim",
            &["apply", "--server-side", "-f", "-"],
            &claim,
        )
        .housekeeping(),
    )?;

    let timeout = cluster.run.config.options.ceph_timeout;
    let bound = workloads::until_within(cluster, "a test claim", timeout, || {
        match text(&api.get(&["-n", NAMESPACE, "pvc", &name])?["status"]["phase"]).as_str() {
            "Bound" => Ok(Verdict::Done(())),
            phase => Ok(Verdict::NotYet(format!("the claim is {phase}"))),
        }
    });
    let bound = bound.map_err(|failure| {
        let about_it = format!("--field-selector=involvedObject.name={name}");
        let events = api
            .get(&["-n", NAMESPACE, "events", &about_it])
            .unwrap_or_default();
        let latest = array(&events["items"]).last();
        failure.evidence(latest.map(|event| format!("event: {}", text(&event["message"]))))
    });

    let ours = format!("{}=k8s-cluster", manifests::MANAGED_BY);
    let delete = [
        "-n",
        NAMESPACE,
        "delete",
        "pvc",
        "--wait=false",
        "-l",
        &ours,
    ];
    let deleted = master.run(Api::change_step("delete the test claim", &delete, "").housekeeping());
    bound.and(deleted.map(drop))
}

/// The images that the run's bundle holds for Ceph. Without a bundle there are none to spread.
pub fn require_images(options: &Options) -> Result<Vec<&'static ImageName>> {
    let Some(bundle) = Bundle::of_run(options)? else {
        return Ok(Vec::new());
    };
    let images = bundle.images_for(&[Audience::Ceph]);
    if images.is_empty() {
        return Err(bundle.lacks("Rook and Ceph").hint("make one with --ceph"));
    }
    Ok(images)
}

/// The old script had two ways to install Ceph. Both of its words are still accepted.
pub fn explain_mode(wanted: &Ceph) {
    let note = match wanted.mode {
        Some(CephMode::Helm) => "the mode helm installs Rook from its manifests",
        Some(CephMode::Baremetal) => {
            "the mode baremetal installs Rook too: Ceph runs in pods, on the hosts' networks"
        }
        None => return,
    };
    report::note(None, note);
}

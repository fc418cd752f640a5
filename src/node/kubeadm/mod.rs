//! The steps that run kubeadm.

pub mod certificates;
pub mod configuration;
pub mod conntrack;
pub mod endpoint;
pub mod hand_edits;
pub mod labels;
pub mod new_address;
pub mod patches;
pub mod reconfigure;

use super::delivery::images;
use super::facts::kubelet_flags::{self, Flag};
use super::facts::{Facts, probe};
use super::kubeadm::configuration::Patches;
use super::kubeadm::configuration::{cluster_config, init_config_with, join_config};
use super::machine::{Machine, Membership, SurveyedHost};
use super::{hooks, paths};
use crate::artifacts::backup::{Archive, FILES, SNAPSHOT};
use crate::config::{Endpoint, HookEvent, HostAddress, pattern};
use crate::failure::Result;
use crate::fleet::Run;
use crate::kube::Record;
use crate::kube::kubeconfig::Credentials;
use crate::kube::token::Token;
use crate::network;
use crate::remote::{Step, script};
use crate::spec::{ClusterSpec, KubeadmAddon};
use serde_json::json;

/// Runs the `before-join` hook, and then an `init` or `join` step.
/// The step is made only after the hook, which may outlast a token.
pub fn run(run: &Run, node: &SurveyedHost, step: impl FnOnce() -> Result<Step>) -> Result<()> {
    hooks::run(run, HookEvent::BeforeJoin, node)?;
    let after_join = hooks::step(run, HookEvent::AfterJoin, &hooks::Variables::of(node));
    let results = node
        .host
        .run(step()?.flag("OWES_HOOK", after_join.is_some()))?;
    if results.has("overtaken") {
        let label = &node.host.label;
        return Err(run.overtaken(&format!("another run has made {label} a master meanwhile")));
    }
    node.set_kubelet_started(probe::kubelet_started(&results));
    Ok(())
}

pub fn init(spec: &ClusterSpec, master: &Machine, record: &Record) -> Step {
    // kubeadm insists on making a token. This one has expired before anyone could use it.
    let token = Token::random();
    let addons = [
        (KubeadmAddon::CoreDns, "deployment/coredns"),
        (KubeadmAddon::KubeProxy, "daemonset/kube-proxy"),
    ];
    let addons = addons
        .into_iter()
        .filter(|(addon, _)| spec.has_addon(*addon));
    let patches = configuration::first_patches(spec);
    let cluster = cluster_config(spec, Some(master));
    let last = configuration::using(&patches);
    kubeadm_step(
        "run kubeadm init",
        script!("node/kubeadm/init"),
        spec,
        master,
    )
    .text(
        "CONFIG",
        init_config_with(spec, master, cluster, Some(&token), &last),
    )
    .list("PATCHES", &patches)
    .text("TOKEN_ID", &token.id)
    .list(
        "LAST_OBJECTS",
        addons
            .map(|(_, object)| object)
            .chain(["configmap/kubeadm-config"]),
    )
    .text("RECORD", record.manifest())
    .involving_services()
}

/// What a new master takes over from the running ones. A worker gets nothing.
#[derive(Default)]
pub struct Inherited {
    pub keys: String,
    pub patches: Patches,
}

pub fn join(
    spec: &ClusterSpec,
    machine: &Machine,
    cluster: &Credentials,
    token: &str,
    inherited: &Inherited,
) -> Step {
    let (host, port) = cluster.endpoint();
    kubeadm_step(
        "run kubeadm join",
        script!("node/kubeadm/join"),
        spec,
        machine,
    )
    .text("KEYS", &inherited.keys)
    .list("PATCHES", &inherited.patches)
    .text(
        "CONFIG",
        join_config(spec, machine, token, &inherited.patches),
    )
    .text("DISCOVERY", cluster.discovery())
    .text("BOOTSTRAP", cluster.with_token(token))
    .flag("DOUBT_TOKEN", false)
    .text("CA", cluster.ca())
    .text("API_HOST", host)
    .text("API_PORT", port)
    .involving_services()
    .flag("TAKE_OVER", machine.membership == Membership::Foreign)
}

/// Returns `keys`: what all masters share, as a `join` takes it. They never pass through the cluster.
pub fn read_shared_keys() -> Step {
    Step::reads(
        "read the cluster's keys",
        script!("node/kubeadm/shared-keys"),
    )
}

pub fn unpack_backup(spec: &ClusterSpec, master: &Machine, archive: &Archive) -> Step {
    let mut config = cluster_config(spec, Some(master));
    if let Some(tag) = images::etcd_tag_for_restore(spec) {
        config["etcd"]["local"]["imageTag"] = tag.into();
    }
    Step::changes("unpack the backup", script!("maintain/unpack-backup"))
        .using(script!("kube/components"))
        .text("CLUSTER_CONFIG", config)
        .text("NODE_NAME", &master.name)
        .text("ADDRESS", master.address)
        .text("SNAPSHOT", SNAPSHOT)
        .text("FILES", FILES)
        .uploads(vec![archive.part(SNAPSHOT), archive.part(FILES)])
}

/// The flags that were added to kubeadm's file of the kubelet's flags. An upgrade keeps them by itself.
pub fn kubelet_flag_edits(facts: &Facts) -> Vec<Flag> {
    let file = facts.in_file(
        paths::KUBEADM_FLAGS,
        pattern!(r#"KUBELET_KUBEADM_ARGS="(.*)""#),
    );
    let mut flags = kubelet_flags::parse(file.unwrap_or_default().split_whitespace());
    let kubeadms = pattern!(
        "^(container-runtime-endpoint|pod-infra-container-image|hostname-override|register-with-taints)$"
    );
    flags.retain(|flag| !kubeadms.is_match(&flag.name));
    flags
}

/// The hand edits that outlast a restore.
#[derive(Default)]
pub struct Kept {
    pub patches: Patches,
    /// The host's files that those need.
    pub files: Vec<String>,
    pub kubelet_flags: Vec<Flag>,
}

pub fn restore(spec: &ClusterSpec, master: &Machine, kept: &Kept) -> Step {
    let mut last = configuration::using(&kept.patches);
    if !kept.kubelet_flags.is_empty() {
        last["nodeRegistration"]["kubeletExtraArgs"] = json!(kept.kubelet_flags);
    }
    let cluster = cluster_config(spec, Some(master));
    let config = init_config_with(spec, master, cluster, Some(&Token::random()), &last);
    kubeadm_step(
        "restore the cluster",
        script!("maintain/restore"),
        spec,
        master,
    )
    .text("CONFIG", config)
    .list("PATCHES", &kept.patches)
    .list("KEPT_FILES", &kept.files)
    .flag("OWES_HOOK", false)
}

/// Returns `answers` if an API server is behind the endpoint. It tells itself from a bare load balancer by its complaint.
pub fn look_behind(endpoint: &Endpoint) -> Step {
    let step = Step::reads(
        "look behind the endpoint",
        script!("survey/endpoint-answers"),
    );
    step.text("HOST", &endpoint.0.name)
        .text("PORT", endpoint.0.port.unwrap_or_default())
}

/// Stops a master and clears it for joining again. Its data and keys are kept.
pub fn set_aside(kept_files: &[String]) -> Step {
    with_wipe(Step::changes(
        "set its data aside",
        script!("node/wipe/set-aside"),
    ))
    .using(script!("node/install/stop-vip"))
    .list("KEPT_FILES", kept_files)
}

/// `applies` is for the master that goes first, and upgrades what belongs to the whole cluster.
pub fn upgrade(spec: &ClusterSpec, applies: bool) -> Step {
    let step = Step::changes("run kubeadm upgrade", script!("maintain/upgrade"))
        .using(script!("maintain/kubeadm-copies"))
        .text("VERSION", &spec.version);
    // Before 1.32 an upgrade has no such phases.
    let mut absent = vec![KubeadmAddon::CoreDns, KubeadmAddon::KubeProxy];
    absent.retain(|addon| !spec.has_addon(*addon) && spec.version.at_least(1, 32));
    step.flag("APPLIES", applies)
        .list("ABSENT_ADDONS", absent.into_iter().map(KubeadmAddon::name))
        .flag("SKIPS_CGROUPS", spec.allows_cgroup_v1())
        .within(1800)
        .involving_services()
}

/// Returns `cluster-info`.
pub fn ask_for_ca(endpoint: &HostAddress) -> Step {
    let step = Step::reads(
        "ask the cluster for its CA",
        script!("node/kubeadm/cluster-info"),
    )
    .text("SERVER", format!("https://{endpoint}"));
    step.text("API_HOST", &endpoint.name)
        .text("API_PORT", endpoint.port.unwrap_or(443))
}

/// `owes_hook` leaves a marker, so that the `after-reset` hook runs even if this run ends first.
pub fn reset(owes_hook: bool) -> Step {
    with_wipe(Step::changes("wipe the node", script!("node/wipe/reset")))
        .using(script!("node/install/stop-vip"))
        .using(script!("node/wipe/secrets"))
        .flag("OWES_HOOK", owes_hook)
}

/// Ends the pods that use Ceph's volumes, and unmounts and unmaps those.
pub fn unmap_volumes() -> Step {
    with_wipe(Step::changes(
        "unmap Ceph's volumes",
        script!("node/wipe/unmap-volumes"),
    ))
}

/// Gives a step the functions of a wipe, and the lists of what pod networks leave behind.
fn with_wipe(step: Step) -> Step {
    step.using(script!("node/wipe/wipe"))
        .list("NETWORK_LINKS", network::leftovers(|left| left.links))
        .list("NETWORK_MOUNTS", network::leftovers(|left| left.mounts))
        .list("NETWORK_PATHS", network::leftovers(|left| left.paths))
        .list("IP_SETS", network::leftovers(|left| left.ip_sets))
        .list("NFT_TABLES", network::leftovers(|left| left.nft_tables))
        .list("TC_PROGRAMS", network::leftovers(|left| left.tc_programs))
        .list("BPF_PINS", network::leftovers(|left| left.bpf_pins))
        .list("NETWORK_CHAINS", network::leftovers(|left| left.chains))
        .list(
            "ROUTE_PROTOCOLS",
            network::leftovers(|left| left.route_protocols),
        )
}

fn kubeadm_step(name: &str, script: &'static str, spec: &ClusterSpec, machine: &Machine) -> Step {
    with_wipe(Step::changes(name, script))
        .using(script!("node/kubeadm/kubeadm"))
        .list(
            "NETWORK_CONFIGS",
            network::leftovers(|left| left.config_files),
        )
        .flag(
            "KNOWS_NETWORK",
            !spec.network().leftovers.config_files.is_empty(),
        )
        .text("NODE_NAME", &machine.name)
        .files(reconfigure::first_files(spec, machine))
        .within(900)
}

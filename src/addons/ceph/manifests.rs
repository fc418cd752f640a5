//! Rook's manifests, and the objects that make a Ceph cluster of exactly the named disks.

use crate::config::{Ceph, Device, Source};
use crate::kube::{CONTROL_PLANE, DEFAULT_STORAGE_CLASS, array, objects, text};
use crate::node::kubeadm::labels;
use crate::spec::ClusterSpec;
use serde_json::{Value, json};

pub const NAMESPACE: &str = "rook-ceph";
pub const POOL: &str = "replicapool";
pub const STORAGE_CLASS: &str = "rook-ceph-block";
pub const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
pub const MONITOR_ADDRESS: &str = "network.rook.io/mon-ip";
/// On the CephCluster: the nodes that it has lost, so that a command that still names one can be run again.
const DEPARTED: &str = "k8s-cluster/departed-nodes";
pub const PORTS: [&str; 3] = ["3300/tcp", "6789/tcp", "6800-7568/tcp"];

/// How many copies of the data, and how many monitors, a cluster has when it has that many nodes.
pub const COPIES: usize = 3;

/// The warnings that the `aes` key type causes. They would keep every cluster at HEALTH_WARN, and hide real ones.
const KEY_TYPE_WARNINGS: [&str; 4] = [
    "AUTH_INSECURE_ROTATING_SERVICE_KEY_TYPE",
    "AUTH_INSECURE_CLIENT_KEY_TYPE",
    "AUTH_INSECURE_KEYS_ALLOWED",
    "AUTH_INSECURE_KEYS_CREATABLE",
];

/// In the order in which they must be applied.
pub fn rook_manifests(spec: &ClusterSpec) -> [Source; 4] {
    let folder = format!(
        "raw.githubusercontent.com/rook/rook/v{}/deploy/examples",
        spec.defaults.rook
    );
    ["crds", "common", "csi-operator", "operator"]
        .map(|name| Source::Published(format!("{folder}/{name}.yaml")))
}

pub fn allow_loop_devices(objects: &mut [Value]) {
    let switches = objects
        .iter_mut()
        .filter_map(|object| object.pointer_mut("/data/ROOK_CEPH_ALLOW_LOOP_DEVICES"));
    switches.for_each(|switch| *switch = "true".into());
}

fn ceph_image(spec: &ClusterSpec) -> String {
    format!("quay.io/ceph/ceph:v{}", spec.defaults.ceph)
}

/// The images that Rook's operators start by themselves, and that no pod template names.
pub fn further_images(spec: &ClusterSpec, rook: &[Value]) -> Vec<String> {
    let sets = rook.iter().filter(|object| {
        object["kind"] == "ConfigMap" && text(&object["metadata"]["name"]).contains("image-set")
    });
    sets.filter_map(|set| set["data"].as_object())
        .flat_map(|images| images.values().map(text))
        .chain([ceph_image(spec)])
        .collect()
}

/// Each node's hostname label, with one of its devices.
pub fn disks_of(cluster: &Value) -> Vec<(String, Device)> {
    let of_node = |node: &Value| -> Vec<_> {
        array(&node["devices"])
            .filter_map(|device| Some((text(&node["name"]), text(&device["name"]).parse().ok()?)))
            .collect()
    };
    array(&cluster["spec"]["storage"]["nodes"])
        .flat_map(of_node)
        .collect()
}

pub fn departed_from(cluster: &Value) -> Vec<String> {
    let names = text(&cluster["metadata"]["annotations"][DEPARTED]);
    names.split_whitespace().map(String::from).collect()
}

/// Whether `disks_of` leaves a device out, as it may after an edit by hand.
pub fn has_unreadable_disk(cluster: &Value) -> bool {
    let nodes = array(&cluster["spec"]["storage"]["nodes"]);
    nodes.flat_map(|node| array(&node["devices"])).count() != disks_of(cluster).len()
}

/// How many copies of its data a CephCluster of this tool's keeps. If it does not say, Ceph's own default holds.
pub fn copies_of(cluster: &Value) -> usize {
    let size = &cluster["spec"]["cephConfig"]["global"]["osd_pool_default_size"];
    text(size).parse().unwrap_or(COPIES)
}

/// `nodes` and `departed` are hostname labels.
pub fn manifest(
    spec: &ClusterSpec,
    ceph: &Ceph,
    nodes: &[String],
    departed: &[String],
    copies: usize,
) -> String {
    let muted = Value::from_iter(KEY_TYPE_WARNINGS.map(|code| (code, json!({"policy": "mute"}))));
    let name = |device: &Device| {
        let path = device.to_string();
        json!({"name": path.strip_prefix("/dev/").filter(|name| !name.contains('/')).unwrap_or(&path)})
    };
    let devices: Vec<Value> = ceph.devices.iter().map(name).collect();
    // A list of names would be part of each daemon's pod. Rook would then restart them all whenever it changes, and
    // cannot while a monitor is down: a lost node could never be replaced.
    let labelled = json!({"key": labels::CEPH, "operator": "Exists"});
    // Rook writes these objects back with an empty `resources`, and without most switches that are off. They are given
    // in that form, or the next run would see a change.
    let mut cluster = json!({
        "cephVersion": {"image": ceph_image(spec)},
        "dataDirHostPath": "/var/lib/rook",
        "mon": {"count": if copies == COPIES { COPIES } else { 1 }},
        "mgr": {"count": copies.min(2)},
        // Only the host's own network can be told which ranges to use.
        "network": {"provider": "host", "addressRanges": {"public": [ceph.public_net], "cluster": [ceph.cluster_net]}},
        // Kernels before 7.0 know no other kind of key.
        "security": {"cephx": {"csi": {"keyType": "aes"}}},
        // Each `setup-ceph` waits for a new report, and by default there is one a minute.
        "healthCheck": {"muteHealthWarning": muted, "daemonHealth": {"status": {"interval": "20s"}}},
        "cephConfig": {"global": {"osd_pool_default_size": copies.to_string(), "mon_warn_on_pool_no_redundancy": (copies > 1).to_string()}},
        "placement": {"all": {
            "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [{"matchExpressions": [labelled]}]}},
            "tolerations": [{"key": CONTROL_PLANE, "operator": "Exists"}],
        }},
        "storage": {
            "useAllDevices": false,
            "nodes": nodes.iter().map(|node| json!({"name": node, "devices": devices, "resources": {}})).collect::<Vec<_>>(),
        },
    });
    // A drain then waits until Ceph can spare the node. With a single monitor it would wait for ever.
    if copies == COPIES {
        cluster["disruptionManagement"]["managePodBudgets"] = true.into();
    }
    let mut pool = json!({"failureDomain": "host", "replicated": {"size": copies}});
    if copies > 1 {
        pool["replicated"]["requireSafeReplicaSize"] = true.into();
    }
    let of_rook = |kind: &str, name: &str, spec: Value| {
        let metadata =
            json!({"name": name, "namespace": NAMESPACE, "labels": {MANAGED_BY: "k8s-cluster"}});
        json!({"apiVersion": "ceph.rook.io/v1", "kind": kind, "metadata": metadata, "spec": spec})
    };
    let mut cluster = of_rook("CephCluster", NAMESPACE, cluster);
    if !departed.is_empty() {
        cluster["metadata"]["annotations"][DEPARTED] = departed.join(" ").into();
    }
    objects::list(&[
        cluster,
        of_rook("CephBlockPool", POOL, pool),
        storage_class(),
    ])
}

fn storage_class() -> Value {
    let mut parameters = json!({
        "clusterID": NAMESPACE, "pool": POOL, "imageFormat": "2", "imageFeatures": "layering", "csi.storage.k8s.io/fstype": "ext4",
    });
    for work in [
        "provisioner",
        "controller-expand",
        "controller-publish",
        "node-stage",
    ] {
        let secret = if work == "node-stage" {
            "rook-csi-rbd-node"
        } else {
            "rook-csi-rbd-provisioner"
        };
        parameters[format!("csi.storage.k8s.io/{work}-secret-name")] = secret.into();
        parameters[format!("csi.storage.k8s.io/{work}-secret-namespace")] = NAMESPACE.into();
    }
    json!({
        "apiVersion": "storage.k8s.io/v1",
        "kind": "StorageClass",
        "metadata": {"name": STORAGE_CLASS, "annotations": {DEFAULT_STORAGE_CLASS: "true"}},
        "provisioner": "rook-ceph.rbd.csi.ceph.com",
        "parameters": parameters,
        "allowVolumeExpansion": true,
    })
}

pub fn test_claim(name: &str) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "metadata": {"name": name, "namespace": NAMESPACE, "labels": {MANAGED_BY: "k8s-cluster"}},
        "spec": {"storageClassName": STORAGE_CLASS, "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "16Mi"}}},
    })
}

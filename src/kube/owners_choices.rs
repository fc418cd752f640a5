//! What was chosen when another tool built a cluster: its stored configuration, without what kubeadm writes unasked.

use super::state::{ClusterState, KUBE_PROXY};
use crate::config::{KubeadmOverrides, pattern};
use serde_json::{Value, json};

/// The cluster's own facts, which are read from it each time, and what kubeadm works out for each host.
const NO_CHOICES: [&str; 9] = [
    "/kubernetesVersion",
    "/controlPlaneEndpoint",
    "/networking/podSubnet",
    "/networking/serviceSubnet",
    "/certificatesDir",
    "/etcd/local/dataDir",
    "/clusterCIDR",
    "/containerRuntimeEndpoint",
    "/clientConnection/kubeconfig",
];

/// `api_port` is the one that the masters' own API servers listen on.
pub fn of(cluster: &ClusterState, api_port: u64) -> KubeadmOverrides {
    let mut config = cluster.config.clone();
    let has_proxy = cluster
        .system
        .daemon_sets
        .iter()
        .any(|set| set == KUBE_PROXY);
    if !has_proxy {
        config["proxy"]["disabled"] = true.into();
    }
    if !cluster.system.pods.iter().any(|pod| pod.is_dns) {
        config["dns"]["disabled"] = true.into();
    }
    let init = json!({"localAPIEndpoint": {"bindPort": api_port}});

    let mut all = KubeadmOverrides::default();
    for (kind, document) in [
        ("InitConfiguration", Some(init)),
        ("ClusterConfiguration", Some(config)),
        ("KubeletConfiguration", cluster.kubelet_config()),
        ("KubeProxyConfiguration", cluster.proxy_config()),
    ] {
        let keeps_zeros = kind != "KubeProxyConfiguration";
        if let Some(mut document) = document.and_then(|all| chosen(&all, "", keeps_zeros)) {
            document["kind"] = kind.into();
            all.add(document);
        }
    }
    all.without(&kubeadms_defaults())
}

/// Without the fields that are there only because Go prints every field.
/// kube-proxy prints its unset numbers and switches too. A zero is a choice only in a field that can be null.
fn chosen(value: &Value, pointer: &str, keeps_zeros: bool) -> Option<Value> {
    if NO_CHOICES.contains(&pointer) || pointer == "/apiVersion" {
        return None;
    }
    if let Some(fields) = value.as_object() {
        let mut kept = serde_json::Map::new();
        for (key, inner) in fields {
            if let Some(inner) = chosen(inner, &format!("{pointer}/{key}"), keeps_zeros) {
                kept.insert(key.clone(), inner);
            }
        }
        return (!kept.is_empty()).then(|| kept.into());
    }
    let is_zero = [json!(0), json!("0"), json!(false)].contains(value);
    let is_optional = pattern!(
        "^/(conntrack/(max|min|.*Timeout)|featureGates/|iptables/localhostNodePorts|.*/masqueradeBit|oomScoreAdj|resolvConf)"
    );
    let is_unset = if is_optional.is_match(pointer) {
        value.is_null()
    } else {
        [Value::Null, json!(""), json!("0s"), json!([])].contains(value)
            || (is_zero && (!keeps_zeros || pointer.starts_with("/logging/")))
    };
    (!is_unset).then(|| value.clone())
}

fn kubeadms_defaults() -> KubeadmOverrides {
    let mut defaults = KubeadmOverrides::default();
    for document in [
        json!({"kind": "InitConfiguration", "localAPIEndpoint": {"bindPort": 6443}}),
        json!({
            "kind": "ClusterConfiguration", "clusterName": "kubernetes", "imageRepository": "registry.k8s.io",
            "caCertificateValidityPeriod": "87600h0m0s", "certificateValidityPeriod": "8760h0m0s",
            "encryptionAlgorithm": "RSA-2048", "networking": {"dnsDomain": "cluster.local"},
        }),
        json!({
            "kind": "KubeletConfiguration", "cgroupDriver": "systemd", "clusterDomain": "cluster.local",
            "authentication": {
                "anonymous": {"enabled": false}, "webhook": {"enabled": true},
                "x509": {"clientCAFile": "/etc/kubernetes/pki/ca.crt"},
            },
            "authorization": {"mode": "Webhook"}, "clusterDNS": ["10.96.0.10"], "rotateCertificates": true,
            "healthzBindAddress": "127.0.0.1", "healthzPort": 10248, "staticPodPath": "/etc/kubernetes/manifests",
            "resolvConf": "/run/systemd/resolve/resolv.conf",
        }),
        json!({
            "kind": "KubeProxyConfiguration", "bindAddress": "0.0.0.0",
            "conntrack": {"udpTimeout": "0s", "udpStreamTimeout": "0s"},
        }),
    ] {
        defaults.add(document);
    }
    defaults
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_someone_chose_is_left() {
        let config = json!({
            "kubernetesVersion": "v1.33.4", "clusterName": "kubernetes", "scheduler": {},
            "apiServer": {"certSANs": ["api.test"]}, "networking": {"podSubnet": "10.9.0.0/16"},
        });
        let mut cluster = ClusterState::backed_up(&config, &Value::Null).unwrap();
        cluster.system.daemon_sets.push(KUBE_PROXY.into());
        let kubelet =
            "{failSwapOn: false, healthzPort: 10248, syncFrequency: 0s, logging: {verbosity: 0}}";
        let proxy = "{mode: '', enableProfiling: false, conntrack: {maxPerCore: 0, min: null, udpTimeout: 0s}}";
        cluster.config_maps.extend([
            ("kubelet-config".into(), json!({"kubelet": kubelet})),
            ("kube-proxy".into(), json!({"config.conf": proxy})),
        ]);

        let mut expected = KubeadmOverrides::default();
        expected
            .add(json!({"kind": "ClusterConfiguration", "apiServer": {"certSANs": ["api.test"]}, "dns": {"disabled": true}}));
        expected.add(json!({"kind": "KubeletConfiguration", "failSwapOn": false}));
        expected.add(json!({"kind": "KubeProxyConfiguration", "conntrack": {"maxPerCore": 0}}));
        assert_eq!(of(&cluster, 6443), expected);
    }
}

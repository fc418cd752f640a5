//! Finding misspelt and misshapen fields. kubeadm would only warn of the first, and meet the second after the install.

use super::document::Document;
use crate::config::did_you_mean;
use serde_json::Value;

pub const ARGUMENT_LISTS: [&str; 5] = [
    "/apiServer/extraArgs",
    "/controllerManager/extraArgs",
    "/scheduler/extraArgs",
    "/etcd/local/extraArgs",
    "/nodeRegistration/kubeletExtraArgs",
];

/// All fields of each of kubeadm's own documents, in v1beta4, and then of their sections.
#[rustfmt::skip]
const FIELDS: &[(&str, &str)] = &[
    ("InitConfiguration", "bootstrapTokens dryRun nodeRegistration localAPIEndpoint certificateKey skipPhases patches timeouts"),
    ("JoinConfiguration", "dryRun nodeRegistration caCertPath discovery controlPlane skipPhases patches timeouts"),
    ("ClusterConfiguration", "etcd networking kubernetesVersion controlPlaneEndpoint apiServer controllerManager scheduler \
        dns proxy certificatesDir imageRepository featureGates clusterName encryptionAlgorithm certificateValidityPeriod \
        caCertificateValidityPeriod"),
    ("/nodeRegistration", "name criSocket taints kubeletExtraArgs ignorePreflightErrors imagePullPolicy imagePullSerial"),
    ("/localAPIEndpoint", "advertiseAddress bindPort"),
    ("/patches", "directory"),
    ("/timeouts", "controlPlaneComponentHealthCheck kubeletHealthCheck kubernetesAPICall etcdAPICall tlsBootstrap discovery \
        upgradeManifests"),
    ("/etcd", "local external"),
    ("/etcd/local", "imageRepository imageTag dataDir extraArgs extraEnvs serverCertSANs peerCertSANs"),
    ("/etcd/external", "endpoints httpEndpoints caFile certFile keyFile"),
    ("/networking", "serviceSubnet podSubnet dnsDomain"),
    ("/apiServer", "extraArgs extraVolumes extraEnvs certSANs"),
    ("/controllerManager", "extraArgs extraVolumes extraEnvs"),
    ("/scheduler", "extraArgs extraVolumes extraEnvs"),
    ("/dns", "imageRepository imageTag disabled"),
    ("/proxy", "disabled"),
];

/// The kubelet and kube-proxy gain fields with every release, so only a slip in one of these common ones is refused.
const COMMON_ELSEWHERE: &str = "cgroupDriver clusterDNS clusterDomain containerLogMaxFiles containerLogMaxSize evictionHard \
    evictionSoft failSwapOn featureGates kubeReserved maxPods resolvConf rotateCertificates serverTLSBootstrap \
    systemReserved clusterCIDR conntrack metricsBindAddress nodePortAddresses";

const OTHER_LISTS: [&str; 4] = [
    "/apiServer/certSANs",
    "/nodeRegistration/taints",
    "/nodeRegistration/ignorePreflightErrors",
    "/skipPhases",
];

pub fn check(document: &mut Document) {
    let Some(known) = fields_of(&document.kind) else {
        return check_for_typos(document);
    };
    check_section(document, "", &format!("{known} apiVersion kind metadata"));
    for pointer in ARGUMENT_LISTS {
        let is_argument = |item: &Value| {
            item["name"].is_string() && (item["value"].is_string() || item["value"].is_null())
        };
        match document.value.pointer(pointer) {
            None | Some(Value::Null) => {}
            Some(Value::Array(items)) if items.iter().all(is_argument) => {}
            Some(_) => document.refuse(
                pointer,
                "v1beta4 needs a list such as [{name: v, value: \"2\"}], with each value in quotes",
            ),
        }
    }
    for pointer in OTHER_LISTS {
        if document
            .value
            .pointer(pointer)
            .is_some_and(|value| !value.is_array() && !value.is_null())
        {
            document.refuse(pointer, "this must be a list; start each item with `- `");
        }
    }
}

fn fields_of(section: &str) -> Option<&'static str> {
    FIELDS
        .iter()
        .find(|(name, _)| *name == section)
        .map(|(_, fields)| *fields)
}

fn check_section(document: &mut Document, pointer: &str, known: &str) {
    let fields = match document.value.pointer(pointer) {
        None | Some(Value::Null) => return,
        Some(Value::Object(fields)) => Vec::from_iter(fields.keys().cloned()),
        Some(_) => {
            return document.refuse(
                pointer,
                "this must hold `key: value` pairs; check the indentation",
            );
        }
    };
    for field in fields {
        let below = format!("{pointer}/{field}");
        if !known.split(' ').any(|known| known == field) {
            let mut advice = did_you_mean(&field, known.split(' '));
            if advice.is_empty() {
                advice = "; remove it, or check its indentation and its document's kind".into();
            }
            document.refuse(&below, format!("kubeadm has no such field{advice}"));
        } else if let Some(inner) = fields_of(&below) {
            check_section(document, &below, inner);
        }
    }
}

fn check_for_typos(document: &mut Document) {
    for field in Vec::from_iter(document.tree.keys().into_iter().map(String::from)) {
        let is_meant = |known: &&str| {
            *known != field
                && strsim::osa_distance(&field.to_lowercase(), &known.to_lowercase()) <= 1
        };
        if let Some(meant) = COMMON_ELSEWHERE.split(' ').find(is_meant) {
            document.refuse(
                &format!("/{field}"),
                format!("there is no such field; did you mean `{meant}`?"),
            );
        }
    }
}

//! When a master's certificates expire, and the steps that renew them or give them other names.

use crate::config::yaml;
use crate::kube::kubeconfig::Credentials;
use crate::node::paths::CRI_SOCKET;
use crate::remote::{Results, Step, script};
use serde_json::{Value, json};
use std::net::{IpAddr, Ipv4Addr};
use std::time::SystemTime;
use x509_cert::Certificate;
use x509_cert::der::DecodePem;
use x509_cert::ext::pkix::SubjectAltName;
use x509_cert::ext::pkix::name::GeneralName;

/// Where new certificates are made. scripts/remote/node/kubeadm/make-certificates.sh has the same path.
const NEW_CERTIFICATES: &str = "/run/k8s-cluster.certificates";

/// Returns each certificate under its file's name.
pub fn read() -> Step {
    Step::reads(
        "read the certificates",
        script!("node/kubeadm/certificates"),
    )
}

fn expiry(found: &Results, name: &str) -> Option<SystemTime> {
    let text = found.get(name)?;
    let pem = if name == "admin.conf" {
        Credentials::parse(text).ok()?.certificate()
    } else {
        text.to_owned()
    };
    Some(
        Certificate::from_pem(pem)
            .ok()?
            .tbs_certificate()
            .validity()
            .not_after
            .to_system_time(),
    )
}

/// The DNS names and addresses that a certificate is good for.
pub fn names(found: &Results, file: &str) -> Vec<String> {
    let certificate = Certificate::from_pem(found.text(file)).ok();
    let extension = certificate.and_then(|own| own.tbs_certificate().get_extension().ok()?);
    let Some((_, SubjectAltName(names))) = extension else {
        return Vec::new();
    };
    let text = |name: &GeneralName| match name {
        GeneralName::DnsName(name) => Some(name.to_string()),
        GeneralName::IpAddress(address) => {
            let bytes = address.as_bytes();
            let four = <[u8; 4]>::try_from(bytes).map(IpAddr::from);
            let address = four.or(<[u8; 16]>::try_from(bytes).map(IpAddr::from));
            Some(address.ok()?.to_string())
        }
        _ => None,
    };
    names.iter().filter_map(text).collect()
}

/// Gives a step the function `make_certificates`. `cluster` is a ClusterConfiguration with the names that they get.
pub fn making(step: Step, node: &str, address: Ipv4Addr, mut cluster: Value) -> Step {
    let version = "kubeadm.k8s.io/v1beta4";
    let init = json!({
        "apiVersion": version,
        "kind": "InitConfiguration",
        "localAPIEndpoint": {"advertiseAddress": address},
        "nodeRegistration": {"name": node, "criSocket": CRI_SOCKET},
    });
    cluster["apiVersion"] = version.into();
    cluster["kind"] = "ClusterConfiguration".into();
    cluster["certificatesDir"] = NEW_CERTIFICATES.into();
    let config = format!("{}---\n{}", yaml::to_text(&init), yaml::to_text(&cluster));
    step.using(script!("node/kubeadm/make-certificates"))
        .text("CERTIFICATES_CONFIG", config)
}

/// Of kubeadm's certificates, the one that expires first, and when.
pub fn first_expiry(found: &Results) -> Option<(String, SystemTime)> {
    let names = found.0.keys().filter(|name| *name != "kubelet");
    names
        .filter_map(|name| Some((expiry(found, name)?, name.clone())))
        .min()
        .map(|(time, name)| (name, time))
}

/// Whether one of them has expired, or the kubelet's is lost.
pub fn have_expired(found: &Results, now: SystemTime) -> bool {
    expiry(found, "kubelet").is_none_or(|time| time < now)
        || first_expiry(found).is_some_and(|(_, time)| time < now)
}

/// Without `awaits`, for a cluster that is down: etcd cannot be healthy before most masters are renewed.
pub fn renew(awaits: bool) -> Step {
    Step::changes("renew the certificates", script!("maintain/renew"))
        .using(script!("kube/components"))
        .flag("AWAITS", awaits)
        .within(900)
}

/// A kubelet renews its own certificate, unless that has expired or is lost. Then it does not even start.
pub fn rescue_kubelet(found: &Results, node: &str, now: SystemTime) -> Option<Step> {
    let step = Step::changes(
        "renew the kubelet's certificate",
        script!("maintain/renew-kubelet"),
    )
    .text("NODE", node);
    let is_valid = expiry(found, "kubelet").is_some_and(|expiry| expiry >= now);
    (!is_valid).then_some(step)
}

//! With `serverTLSBootstrap`, a kubelet asks the cluster for its certificate, and Kubernetes leaves the approval to
//! others. Until then `logs` and `exec` fail.

use crate::cluster::Cluster;
use crate::cluster::wait::Wait;
use crate::failure::{Diagnose, Failure, Result};
use crate::kube::{Api, Verdict, array, text};
use crate::node::live_config::LiveConfig;
use crate::node::{Machine, SurveyedHost};
use crate::spec::ClusterSpec;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use std::net::Ipv4Addr;
use std::time::Duration;
use x509_cert::der::oid::AssociatedOid;
use x509_cert::der::{Decode, DecodePem};
use x509_cert::ext::Extension;
use x509_cert::ext::pkix::SubjectAltName;
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::request::{CertReq, ExtensionReq};

/// Approves this node's requests, if they name nothing but the node. It waits for that of a kubelet which is new to it.
pub fn approve(cluster: &Cluster, spec: &ClusterSpec, node: &SurveyedHost) -> Result<()> {
    let SurveyedHost { host, machine, .. } = node;
    let is_on =
        |config: Option<&Value>| config.is_some_and(|config| config["serverTLSBootstrap"] == true);
    if !is_on(spec.kubeadm.get("KubeletConfiguration", "")) {
        return Ok(());
    }
    let is_new = !machine.is_member() || !is_on(LiveConfig::of(&machine.facts).kubelet.as_ref());
    let wait = Wait {
        host,
        step: "wait for its kubelet to ask for a certificate",
        timeout: cluster.timeout(),
        pause: Duration::from_millis(500),
        diagnose: Diagnose::FromServices,
    };
    let pending = wait.until(|| {
        let all = cluster.api.get(&["certificatesigningrequests"])?;
        let own = Vec::from_iter(array(&all["items"]).filter(|request| {
            request["spec"]["signerName"] == "kubernetes.io/kubelet-serving"
                && request["spec"]["username"] == format!("system:node:{}", machine.name)
        }));
        // One that was answered before this kubelet joined is a predecessor's.
        let pending = own
            .into_iter()
            .filter(|request| request["status"]["conditions"].is_null());
        let pending = Vec::from_iter(pending.cloned());
        let has_certificate = || {
            cluster
                .api
                .read(&[
                    "get",
                    "--raw",
                    &format!("/api/v1/nodes/{}/proxy/healthz", machine.name),
                ])
                .is_ok()
        };
        if pending.is_empty() && is_new && !has_certificate() {
            return Ok(Verdict::NotYet("it has asked for none".into()));
        }
        Ok(Verdict::Done(pending))
    })?;

    let (own, foreign): (Vec<_>, Vec<_>) = pending
        .iter()
        .flatten()
        .partition(|request| names_only(request, machine));
    for request in &own {
        let name = text(&request["metadata"]["name"]);
        let step = Api::change_step(
            "approve its kubelet's certificate",
            &["certificate", "approve", &name],
            "",
        );
        host.run_on(&cluster.master, step)?;
    }
    if let Some(request) = foreign.first()
        && own.is_empty()
        && is_new
    {
        let name = text(&request["metadata"]["name"]);
        return Err(Failure::failed(
            "its kubelet asks for a certificate with names that are not the host's",
        )
        .hint(format!(
            "if they are right, run: kubectl certificate approve {name}"
        )));
    }
    Ok(())
}

/// The signer would put any name in the certificate, even the API server's.
fn names_only(request: &Value, machine: &Machine) -> bool {
    let is_own = |name: &GeneralName| match name {
        GeneralName::DnsName(name) => name.as_str() == &*machine.name,
        GeneralName::IpAddress(bytes) => <[u8; 4]>::try_from(bytes.as_bytes())
            .is_ok_and(|bytes| machine.facts.has_address(Ipv4Addr::from(bytes))),
        _ => false,
    };
    requested_names(&text(&request["spec"]["request"]))
        .is_some_and(|names| names.iter().all(is_own))
}

fn requested_names(base64: &str) -> Option<Vec<GeneralName>> {
    let request = CertReq::from_pem(BASE64_STANDARD.decode(base64).ok()?).ok()?;
    let mut names = Vec::new();
    for attribute in request.info.attributes.iter() {
        if attribute.oid != ExtensionReq::OID {
            return None;
        }
        for value in attribute.values.iter() {
            let extensions: Vec<Extension> = value.decode_as().ok()?;
            for extension in extensions
                .iter()
                .filter(|one| one.extn_id == SubjectAltName::OID)
            {
                names.extend(
                    SubjectAltName::from_der(extension.extn_value.as_bytes())
                        .ok()?
                        .0,
                );
            }
        }
    }
    Some(names)
}

//! The fields that this tool has a say in. None of them may reach the cluster's record as the user wrote it.

use super::document::Document;
use super::master::KubeadmMaster;
use crate::config::{Cidr, Endpoint, SUPPORTED_MINORS, VersionRequest, ipv4_address, pattern};
use serde_json::Value;

const NAME: &str = "/nodeRegistration/name";
const ADDRESS: &str = "/localAPIEndpoint/advertiseAddress";
const TAINTS: &str = "/nodeRegistration/taints";
const VERSION: &str = "/kubernetesVersion";

pub fn take_out(document: &mut Document, master: &mut KubeadmMaster) {
    // `reset` and `backup` must find these folders.
    for (pointer, ours) in [
        ("/certificatesDir", "/etc/kubernetes/pki"),
        ("/etcd/local/dataDir", "/var/lib/etcd"),
    ] {
        if take_text(document, pointer).is_some_and(|folder| folder.trim_end_matches('/') != ours) {
            document.refuse(
                pointer,
                format!(
                    "k8s-cluster always uses {ours}; remove the field, and mount your disk there"
                ),
            );
        }
    }
    let socket = "/nodeRegistration/criSocket";
    let is_containerd = pattern!(r"^(unix:/*)?(/var)?/run/containerd/containerd\.sock$");
    if take_text(document, socket).is_some_and(|socket| !is_containerd.is_match(&socket)) {
        document.refuse(
            socket,
            "k8s-cluster always installs containerd; remove the field",
        );
    }
    // Each run makes its own credentials, and finds the master by itself.
    for pointer in [
        "/bootstrapTokens",
        "/certificateKey",
        "/controlPlane",
        "/discovery",
    ] {
        document.ignore(pointer);
    }
    match document.kind.as_str() {
        "InitConfiguration" => take_master(document, master),
        "JoinConfiguration" => document.ignore(NAME),
        "ClusterConfiguration" => check_settings(document),
        _ => {}
    }
    tidy_taints(document);
}

fn take_text(document: &mut Document, pointer: &str) -> Option<String> {
    document.take(pointer)?;
    document.text(pointer)
}

fn take_master(document: &mut Document, master: &mut KubeadmMaster) {
    let mut name = take_text(document, NAME);
    let mut address = take_text(document, ADDRESS).filter(|address| address != "0.0.0.0");
    // These two are the placeholders of `kubeadm config print init-defaults`.
    if address.take_if(|address| address == "1.2.3.4").is_some() {
        name.take_if(|name| name == "node");
    }
    match name.map(|name| name.to_lowercase().parse()).transpose() {
        Ok(name) => master.name = name.or(master.name.take()),
        Err(cause) => document.refuse(NAME, cause),
    }
    match address.map(|address| ipv4_address(&address)).transpose() {
        Ok(address) => master.address = address.or(master.address),
        Err(cause) => document.refuse(ADDRESS, cause),
    }
}

fn tidy_taints(document: &mut Document) {
    let mut has_only_the_default = document.value.pointer(TAINTS) == Some(&Value::Null);
    // The master's taint had this key until Kubernetes 1.24, and CoreDNS no longer tolerates it.
    if let Some(Value::Array(taints)) = document.value.pointer_mut(TAINTS)
        && !taints.is_empty()
    {
        taints.retain(|taint| taint["key"] != "node-role.kubernetes.io/master");
        has_only_the_default = taints.is_empty();
    }
    if has_only_the_default {
        document.take(TAINTS);
    }
}

/// These become settings of the run. They are checked here too, so that all of a file's mistakes are listed together.
fn check_settings(document: &mut Document) {
    check_version(document);
    for pointer in [
        "/controlPlaneEndpoint",
        "/networking/podSubnet",
        "/networking/serviceSubnet",
    ] {
        let Some(text) = document.text(pointer).filter(|text| !text.is_empty()) else {
            document.take(pointer);
            continue;
        };
        let parsed = if pointer.ends_with("Subnet") {
            let ipv4 = text.split(',').find(|range| !range.contains(':'));
            ipv4.unwrap_or(&text).parse::<Cidr>().map(drop)
        } else {
            text.parse::<Endpoint>().map(drop)
        };
        if let Err(cause) = parsed {
            document.refuse(pointer, cause);
        }
    }
}

fn check_version(document: &mut Document) {
    let written = document.text(VERSION).unwrap_or_default();
    if matches!(written.as_str(), "" | "stable" | "stable-1" | "latest") {
        document.take(VERSION);
        return;
    }
    let version = written.trim_start_matches("stable-");
    match version.parse::<VersionRequest>() {
        Ok(request) if SUPPORTED_MINORS.contains(&request.minor()) => {
            document.value["kubernetesVersion"] = version.into()
        }
        Ok(_) => {
            let supported = format!(
                "1.{} to 1.{}",
                SUPPORTED_MINORS.start(),
                SUPPORTED_MINORS.end()
            );
            document.refuse(VERSION, format!("{version} is not supported; choose a version from {supported}, or remove the field"));
        }
        Err(cause) => document.refuse(VERSION, cause),
    }
}

//! A mirror of downloads and images on loopback, on which every file is a few bytes long. All tests share it.

use serde_json::json;
use sha2::{Digest, Sha256};
use std::io::{self, BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::LazyLock;

const IMAGE_CONFIG: &str = r#"{"os": "linux", "architecture": "amd64"}"#;

static ADDRESS: LazyLock<SocketAddr> = LazyLock::new(|| {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            std::thread::spawn(move || serve(stream));
        }
    });
    address
});

pub fn address() -> SocketAddr {
    *ADDRESS
}

pub fn url() -> String {
    format!("http://{}", address())
}

pub fn sha256(content: &[u8]) -> String {
    Sha256::digest(content)
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect()
}

/// It also serves as the binary's proxy, and refuses to forward, so that no upstream site can be reached.
fn serve(mut stream: TcpStream) -> io::Result<()> {
    let lines = BufReader::new(&stream).lines().map_while(Result::ok);
    let request: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
    let words: Vec<&str> = request.iter().flat_map(|line| line.split(' ')).collect();
    let (status, body) = match words[..] {
        ["GET", path, ..] if path.starts_with('/') => ("200 OK", content(path)),
        _ => ("403 Forbidden", Vec::new()),
    };
    let head = format!(
        "HTTP/1.1 {status}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n",
        body.len()
    );
    stream.write_all(&[head.into_bytes(), body].concat())
}

pub fn content(path: &str) -> Vec<u8> {
    let (folder, name) = path.rsplit_once('/').unwrap();
    let text = if name == "runc.sha256sum" {
        sha256(&content(&format!("{folder}/runc.amd64")))
    } else if let Some((file, _)) = path.split_once(".sha256") {
        sha256(&content(file))
    } else if let Some(minor) = name
        .strip_prefix("stable-")
        .and_then(|rest| rest.strip_suffix(".txt"))
    {
        format!("v{minor}.4")
    } else if name == "kubeadm" {
        // `bundle` runs it, to ask which images a cluster needs.
        format!(
            "#!/bin/sh\n# {path}\necho registry.k8s.io/etcd:3\necho registry.k8s.io/kube-proxy:v1\n"
        )
    } else if path.starts_with("/v2/") && folder.ends_with("/manifests") {
        image_manifest()
    } else if path.starts_with("/v2/") {
        IMAGE_CONFIG.to_owned()
    } else if path == "/later/index.yaml" {
        "entries: {web: [{version: 2.0.0, urls: [web-2.0.0.tgz]}, {version: 1.0.0, urls: [web.tgz]}]}".to_owned()
    } else if path == "/pruned/index.yaml" {
        "entries: {web: [{version: 2.0.0, urls: [web-2.0.0.tgz]}]}".to_owned()
    } else if name == "index.yaml" {
        "entries: {web: [{version: 1.0.0, urls: [web.tgz]}]}".to_owned()
    } else if name == "calico-vxlan.yaml" && path.contains("/v3.33.") {
        include_str!("fixtures/calico.yaml").replace(":v1", ":v2")
    } else if name == "calico-vxlan.yaml" {
        include_str!("fixtures/calico.yaml").to_owned()
    } else if name == "kube-flannel.yml" {
        include_str!("fixtures/flannel.yaml").to_owned()
    } else if path.contains("/rook/") {
        rook_manifest(name).to_owned()
    } else if let Some(manifest) = addon_manifest(name) {
        manifest
    } else if name.starts_with("cilium-") || name.starts_with("traefik-") || name.starts_with("web")
    {
        // A chart is told by gzip's first two bytes.
        return [&[0x1f, 0x8b], name.as_bytes()].concat();
    } else {
        path.to_owned()
    };
    text.into_bytes()
}

/// Every image is the same one, without layers.
pub fn image_manifest() -> String {
    let digest = format!("sha256:{}", sha256(IMAGE_CONFIG.as_bytes()));
    json!({"config": {"mediaType": "config", "digest": digest, "size": IMAGE_CONFIG.len()}})
        .to_string()
}

/// Each has just the parts that the tool edits.
fn addon_manifest(file: &str) -> Option<String> {
    let workload = |kind: &str, name: &str| {
        let pod = json!({"containers": [{"image": format!("images.test/{name}:1"), "args": []}]});
        json!({"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name, "namespace": "add-on"}, "spec": {"template": {"spec": pod}}})
    };
    let items = match file {
        "components.yaml" => vec![workload("Deployment", "metrics-server")],
        "metallb-native.yaml" => vec![workload("DaemonSet", "speaker")],
        "local-path-storage.yaml" => vec![
            workload("Deployment", "local-path-provisioner"),
            json!({"kind": "StorageClass", "metadata": {"name": "local-path"}}),
            json!({"kind": "ConfigMap", "metadata": {"name": "local-path-config"}, "data": {"helperPod.yaml": "spec: {containers: [{image: busybox}]}"}}),
        ],
        _ => return None,
    };
    Some(format!("kind: List\nitems: {}", json!(items)))
}

fn rook_manifest(name: &str) -> &'static str {
    match name {
        "crds.yaml" => {
            "{kind: CustomResourceDefinition, apiVersion: v1, metadata: {name: cephclusters.ceph.rook.io}}"
        }
        "common.yaml" => "{kind: Namespace, apiVersion: v1, metadata: {name: rook-ceph}}",
        "csi-operator.yaml" => {
            "{kind: Deployment, apiVersion: apps/v1, metadata: {name: csi, namespace: rook-ceph}}"
        }
        _ => {
            "{kind: Deployment, apiVersion: apps/v1, metadata: {name: rook-ceph-operator, namespace: rook-ceph}}"
        }
    }
}

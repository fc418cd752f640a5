//! Image archives for `load-image`.

use serde_json::json;
use sha2::{Digest, Sha256};

fn tar(files: &[(String, Vec<u8>)]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (name, content) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        header.set_mode(0o644);
        archive
            .append_data(&mut header, name, &content[..])
            .unwrap();
    }
    archive.into_inner().unwrap()
}

fn sha256(content: &[u8]) -> String {
    let bytes = Sha256::digest(content);
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// The configuration and the one layer of an image that holds only this text.
fn parts(architecture: &str, text: &str) -> (Vec<u8>, Vec<u8>) {
    let layer = tar(&[("text".into(), text.into())]);
    (config(architecture, &layer), layer)
}

fn config(architecture: &str, layer: &[u8]) -> Vec<u8> {
    let layers = json!({"type": "layers", "diff_ids": [format!("sha256:{}", sha256(layer))]});
    let config = json!({"os": "linux", "architecture": architecture, "rootfs": layers});
    config.to_string().into()
}

/// As Docker wrote them before version 25. The configuration is its first entry.
pub fn docker(tags: &[&str], architecture: &str, text: &str) -> Vec<u8> {
    let (config, layer) = parts(architecture, text);
    docker_of(tags, config, layer)
}

fn docker_of(tags: &[&str], config: Vec<u8>, layer: Vec<u8>) -> Vec<u8> {
    let manifest = json!([{"Config": "config.json", "RepoTags": tags, "Layers": ["1/layer.tar"]}]);
    tar(&[
        ("config.json".into(), config),
        ("1/layer.tar".into(), layer),
        ("manifest.json".into(), manifest.to_string().into()),
    ])
}

/// Overwrites four bytes of the layer that holds this text.
pub fn damaged(mut archive: Vec<u8>, text: &str) -> Vec<u8> {
    let is_text = |bytes: &[u8]| bytes == text.as_bytes();
    let start = archive.windows(text.len()).position(is_text).unwrap();
    archive[start..start + 4].copy_from_slice(b"XXXX");
    archive
}

/// An archive whose checksums are all right, but whose layer cannot be unpacked.
pub fn with_unusable_layer(tag: &str, architecture: &str) -> Vec<u8> {
    let layer = b"no tar file\n".repeat(100);
    docker_of(&[tag], config(architecture, &layer), layer)
}

/// Its index also lists an image for s390x, which it does not hold.
pub fn oci(name: &str, architecture: &str, text: &str) -> Vec<u8> {
    let mut files = vec![(
        "oci-layout".to_owned(),
        br#"{"imageLayoutVersion": "1.0.0"}"#.to_vec(),
    )];
    let mut store = |kind: &str, content: Vec<u8>| {
        let (sum, size) = (sha256(&content), content.len());
        files.push((format!("blobs/sha256/{sum}"), content));
        json!({"mediaType": format!("application/vnd.oci.image.{kind}"), "digest": format!("sha256:{sum}"), "size": size})
    };
    let (config, layer) = parts(architecture, text);
    let manifest = json!({"schemaVersion": 2, "config": store("config.v1+json", config), "layers": [store("layer.v1.tar", layer)]});
    let mut held = store("manifest.v1+json", manifest.to_string().into());
    held["platform"] = json!({"os": "linux", "architecture": architecture});
    let mut absent = held.clone();
    absent["digest"] = format!("sha256:{}", sha256(b"absent")).into();
    absent["platform"]["architecture"] = "s390x".into();
    let index = json!({"schemaVersion": 2, "manifests": [held, absent]});
    let mut root = store("index.v1+json", index.to_string().into());
    root["annotations"] = json!({"org.opencontainers.image.ref.name": name});
    files.push((
        "index.json".into(),
        json!({"schemaVersion": 2, "manifests": [root]})
            .to_string()
            .into(),
    ));
    tar(&files)
}

/// Its index lists itself a thousand times, under a kind of digest that is not checked.
pub fn with_circular_index(name: &str) -> Vec<u8> {
    let itself = json!({"digest": "sha512:00", "annotations": {"io.containerd.image.name": name}});
    let index = json!({"schemaVersion": 2, "manifests": vec![itself; 1000]}).to_string();
    tar(&[
        ("oci-layout".into(), b"{}".to_vec()),
        ("blobs/sha512/00".into(), index.clone().into()),
        ("index.json".into(), index.into()),
    ])
}

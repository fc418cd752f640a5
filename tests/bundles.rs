//! A bundle that is not sound is refused before any host is contacted.

use crate::support::{Offline, ROOT};

type Entries = Vec<(String, Vec<u8>)>;

/// The entries of a bundle of format 1, whose blobs are a few bytes each.
fn sample() -> Entries {
    let file =
        std::fs::File::open(format!("{ROOT}/tests/fixtures/stored/format-1.bundle")).unwrap();
    let read = |entry: std::io::Result<tar::Entry<_>>| {
        let (mut entry, mut bytes) = (entry.unwrap(), Vec::new());
        std::io::Read::read_to_end(&mut entry, &mut bytes).unwrap();
        (entry.path().unwrap().display().to_string(), bytes)
    };
    tar::Archive::new(file)
        .entries()
        .unwrap()
        .map(read)
        .collect()
}

fn packed(change: impl FnOnce(&mut Entries)) -> Vec<u8> {
    let (mut entries, mut archive) = (sample(), tar::Builder::new(Vec::new()));
    change(&mut entries);
    for (name, bytes) in entries {
        // Written past the library, which refuses the names that matter here.
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_size(bytes.len() as u64);
        header.set_cksum();
        archive.append(&header, &bytes[..]).unwrap();
    }
    archive.into_inner().unwrap()
}

fn edit_listing(entries: &mut Entries, from: &str, to: &str) {
    entries[0].1 = String::from_utf8_lossy(&entries[0].1)
        .replace(from, to)
        .into();
}

#[test]
fn each_kind_of_damage_is_named() {
    let whole = packed(|_| {});
    for (bytes, message) in [
        (
            packed(|entries| entries[2].1[0] ^= 1),
            "does not match its checksum",
        ),
        (
            packed(|entries| edit_listing(entries, "1.34.3", "1.34.4")),
            "bundle.json does not match",
        ),
        (
            packed(|entries| edit_listing(entries, r#""format": 1"#, r#""format": 2"#)),
            "use the newer k8s-cluster",
        ),
        (packed(|entries| drop(entries.pop())), "is incomplete"),
        (
            packed(|entries| entries.push(("../escaped".into(), vec![1]))),
            "\"../escaped\", which does not belong",
        ),
        (
            packed(|entries| entries.push(("/tmp/escaped".into(), vec![1]))),
            "does not belong",
        ),
        (
            packed(|entries| entries.push(("blobs/sha256/../../../x".into(), vec![1]))),
            "does not belong",
        ),
        (whole[..whole.len() / 2 + 1].to_vec(), "nothing was changed"),
        (b"<html>".repeat(200), "is not a bundle"),
        (Vec::new(), "is not a bundle"),
    ] {
        let tool = Offline::new();
        tool.shell.write_file("b", bytes).unwrap();
        tool.run("up --master m w --bundle b")
            .exits(3)
            .says(message);
        assert!(
            !tool.contacted_a_host() && !tool.path(".cache").exists(),
            "{message}"
        );
    }
}

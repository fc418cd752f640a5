//! The manual's examples and links. `cli/documents.rs` parses the commands in it.

use crate::support::{Offline, ROOT, Run, is_installed};
use regex::Regex;
use std::fs;
use std::path::{Path, PathBuf};

fn pages() -> Vec<(PathBuf, String)> {
    let docs = fs::read_dir(Path::new(ROOT).join("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let paths = docs
        .filter(|path| path.extension().unwrap() == "md")
        .chain(["README.md", "CHANGELOG.md"].map(|name| Path::new(ROOT).join(name)));
    paths
        .map(|path| (path.clone(), fs::read_to_string(path).unwrap()))
        .collect()
}

fn matches<'a>(pattern: &str, text: &'a str) -> Vec<[&'a str; 2]> {
    Regex::new(pattern)
        .unwrap()
        .captures_iter(text)
        .map(|parts| parts.extract().1)
        .collect()
}

#[test]
fn every_block_is_read_by_its_own_parser() {
    let tool = Offline::new();
    let parse = |block: &str, command: &[&str]| {
        if is_installed(command[0]) {
            Run::of(
                block,
                tool.shell.cmd(command[0]).args(&command[1..]).arg("block"),
            )
            .ok();
        }
    };
    // The files that examples name.
    for name in [
        "certs/lab-ca.crt",
        "lab-ca.crt",
        "registry-password",
        "k8s_env.sh",
    ] {
        tool.shell
            .write_file(
                name,
                "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----",
            )
            .unwrap();
    }
    for (path, page) in pages() {
        for [language, block] in matches(r"(?s)```(\w*)\n(.*?)```", &page) {
            tool.shell.write_file("block", block).unwrap();
            match language {
                "sh" => parse(block, &["bash", "-n"]),
                "ruby" => parse(block, &["ruby", "-c"]),
                "hcl" => parse(block, &["hcl2tojson"]),
                "yaml" if block.starts_with("#cloud-config") => {
                    let config: serde_json::Value = serde_saphyr::from_str(block).unwrap();
                    assert_eq!(config["runcmd"][0][3], config["write_files"][0]["path"]);
                    let words: Vec<String> =
                        serde_json::from_value(config["runcmd"][0].clone()).unwrap();
                    tool.run(&format!("{} --help", words[1..].join(" "))).ok();
                }
                "yaml" => drop(tool.run("hosts -f block").ok()),
                // A unit of systemd, whose first line is a comment with its name.
                "ini" if is_installed("systemd-analyze") => {
                    let name = &block.lines().next().unwrap()[2..];
                    let unit = block.replace("/usr/local/bin/k8s-cluster", "/bin/true");
                    let path = tool.shell.current_dir().join(name);
                    fs::write(&path, unit).unwrap();
                    let verify = tool.shell.cmd("systemd-analyze").arg("verify").arg(path);
                    Run::of(block, verify).ok().never_says(name);
                    for [_, words] in matches(r"(ExecStart)=\S+ (.+)", block) {
                        tool.run(&format!("{words} --help")).ok();
                    }
                }
                "ini" => {}
                // A capture, whose commands are parsed with the others.
                "console" => {}
                other => panic!("{}: nothing reads a block of {other:?}", path.display()),
            }
        }
    }
}

#[test]
fn every_link_and_make_target_exists() {
    let makefile = fs::read_to_string(Path::new(ROOT).join("Makefile")).unwrap();
    let slug = |title: &str| {
        title
            .to_lowercase()
            .replace(' ', "-")
            .replace(['`', ',', ':', '\''], "")
    };
    for (path, page) in pages() {
        for [file, anchor] in matches(r"\]\(([^):#]*)#?([^):]*)\)", &page) {
            let target = if file.is_empty() {
                path.clone()
            } else {
                path.with_file_name(file)
            };
            let text = fs::read_to_string(target)
                .unwrap_or_else(|_| panic!("{}: no {file}", path.display()));
            let is_there = matches(r"(?m)^(#+) (.+)", &text)
                .iter()
                .any(|[_, title]| slug(title) == anchor);
            assert!(
                anchor.is_empty() || is_there,
                "{}: no {file}#{anchor}",
                path.display()
            );
        }
        for [_, target] in matches(r"(?m)(^|`)make ([a-z-]+)(?:`| *#|$)", &page) {
            assert!(
                makefile.contains(&format!("\n{target}:")),
                "{}: no make {target}",
                path.display()
            );
        }
    }
}

#[test]
fn the_man_page_is_typeset_without_a_warning() {
    let tool = Offline::new();
    tool.shell
        .write_file("page", tool.run("manual").ok().stdout + "\n")
        .unwrap();
    if is_installed("groff") {
        let page = Run::of(
            "groff",
            tool.shell
                .cmd("groff")
                .args(["-man", "-ww", "-Tascii", "-P-cbou", "page"]),
        );
        assert_eq!(
            page.ok()
                .says("k8s-cluster setup-workers --master m1 w1")
                .says("--dry-run")
                .stderr,
            ""
        );
    }
}

//! Rules of the code's shape, which docs/architecture.md explains.

mod code;
mod imports;

use crate::support::{ROOT, files_under};
use regex::Regex;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

/// Lowest first.
const LAYERS: [&str; 20] = [
    "failure",
    "config",
    "inventory",
    "report",
    "process",
    "remote",
    "fleet",
    "artifacts",
    "kube",
    "network",
    "spec",
    "node",
    "cluster",
    "survey",
    "health",
    "addons",
    "setup",
    "maintain",
    "cli",
    "commands",
];

/// Each source file's layer, path and text.
fn sources() -> Vec<(usize, PathBuf, String)> {
    let src = Path::new(ROOT).join("src");
    let describe = |path: PathBuf| {
        let top = path
            .strip_prefix(&src)
            .unwrap()
            .iter()
            .next()
            .unwrap()
            .to_str()
            .unwrap()
            .trim_end_matches(".rs");
        let layer = LAYERS
            .iter()
            .position(|layer| *layer == top)
            .unwrap_or_else(|| panic!("{top} is in no layer"));
        (layer, path.clone(), std::fs::read_to_string(path).unwrap())
    };
    files_under(&src)
        .into_iter()
        .filter(|path| !path.ends_with("main.rs"))
        .map(describe)
        .collect()
}

#[test]
fn a_module_imports_only_those_below_it() {
    let import = Regex::new(r"crate::(\{[^;]*|\w+)").unwrap();
    let word = Regex::new(r"(?:^|[{,]\s*)(\w+)").unwrap();
    for (layer, path, text) in sources() {
        for names in import.captures_iter(&text) {
            for name in word.captures_iter(&names[1]) {
                assert!(
                    !LAYERS[layer + 1..].contains(&&name[1]),
                    "{} imports {}",
                    path.display(),
                    &name[1]
                );
            }
        }
    }
}

#[test]
fn no_command_imports_another() {
    let import = Regex::new(r"(?m)^use super::|crate::commands").unwrap();
    for (layer, path, text) in sources() {
        // These two list all the commands.
        let is_a_list = path.ends_with("mod.rs") || path.ends_with("documents.rs");
        if LAYERS[layer] == "commands" && !is_a_list {
            assert!(!import.is_match(&text), "{}", path.display());
        }
    }
}

#[test]
fn only_process_spawns_and_only_report_prints() {
    let rules = [
        ("process", r"duct::|xshell::|process::Command"),
        ("report", r"e?print(ln)?!|io::std(out|err)\("),
    ];
    for (owner, pattern) in rules {
        let pattern = Regex::new(pattern).unwrap();
        for (layer, path, text) in sources() {
            assert!(
                LAYERS[layer] == owner || !pattern.is_match(&text),
                "{} does {owner}'s job",
                path.display()
            );
        }
    }
}

/// Each Rust file's path below `src`, and its text.
fn rust_files() -> Vec<(String, String)> {
    let src = Path::new(ROOT).join("src");
    let read = |path: PathBuf| {
        let name = path.strip_prefix(&src).unwrap().display().to_string();
        (name, std::fs::read_to_string(path).unwrap())
    };
    let is_rust = |path: &PathBuf| path.extension().is_some_and(|extension| extension == "rs");
    files_under(&src)
        .into_iter()
        .filter(is_rust)
        .map(read)
        .collect()
}

/// Shell in a Rust string would escape shellcheck, and the comparison of a step's inputs with its script.
#[test]
fn every_step_runs_a_script_from_a_file() {
    let call = Regex::new(r"Step::(?:reads|changes)\(").unwrap();
    // A function that makes several steps takes the script as a parameter.
    let ends_in_script = Regex::new(r"\bscript(?:!\([^()]*\))?,?\s*$").unwrap();
    let mut steps = 0;
    for (file, text) in rust_files() {
        let code = code::without_comments_and_strings(
            text.split("#[cfg(test)]\nmod tests").next().unwrap(),
        );
        for found in call.find_iter(&code) {
            let arguments = code::inside_brackets(&code[found.end()..]);
            assert!(
                ends_in_script.is_match(arguments),
                "src/{file}: {arguments}"
            );
            steps += 1;
        }
    }
    assert!(steps > 50, "only {steps} steps were found");
}

#[test]
fn the_architecture_page_lists_every_marker() {
    let page = std::fs::read_to_string(Path::new(ROOT).join("docs/architecture.md")).unwrap();
    let set_marker = Regex::new(r#"set_marker "?([a-z-]+)"#).unwrap();
    let mut markers = 0;
    for path in files_under(&Path::new(ROOT).join("scripts/remote")) {
        for found in set_marker.captures_iter(&std::fs::read_to_string(path).unwrap()) {
            let name = if found[1].starts_with("restart-") {
                "restart-SERVICE"
            } else {
                &found[1]
            };
            assert!(page.contains(&format!("`{name}`")), "{name}");
            markers += 1;
        }
    }
    assert!(markers > 10, "only {markers} markers were found");
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let circles = Vec::from_iter(imports::circles(&rust_files()));
    assert!(
        circles.is_empty(),
        "import circles:\n{}",
        circles.join("\n")
    );
}

/// The circles in a made-up crate where `top.rs` uses `a/one.rs`, once `line` is added to `file`.
fn circles_with(file: &str, line: &str) -> Vec<String> {
    let sources = [
        ("main.rs", "mod a;\nmod top;"),
        ("top.rs", "use crate::a::One;\npub struct Top;"),
        (
            "a/mod.rs",
            "mod one;\nmod two;\npub use one::One;\npub use two::Two;\npub fn help() {}",
        ),
        ("a/one.rs", "use super::help;\npub struct One;"),
        ("a/two.rs", "use super::One;\npub struct Two;"),
    ];
    let sources = sources.map(|(name, text)| {
        let added = if name == file { line } else { "" };
        (name.to_owned(), format!("{text}\n{added}"))
    });
    Vec::from_iter(imports::circles(&sources))
}

#[test]
fn a_circle_is_found_however_it_is_written() {
    let with_top = "a/one.rs -> top.rs -> a/one.rs";
    let with_sibling = "a/one.rs -> a/two.rs -> a/one.rs";
    let with_parent = "a/mod.rs -> a/one.rs -> a/mod.rs";
    for (file, line, circle) in [
        ("a/one.rs", "use crate::top::Top;", with_top),
        (
            "a/one.rs",
            "use crate::{a::{self}, top::{Top as T}};",
            with_top,
        ),
        ("a/one.rs", "use crate::top; fn f(_: top::Top) {}", with_top),
        ("a/one.rs", "use crate::top::*;", with_top),
        ("a/one.rs", "fn f(_: super::super::top::Top) {}", with_top),
        (
            "a/one.rs",
            "#[cfg(test)]\nmod tests { fn f() {} }\nuse crate::top::Top;",
            with_top,
        ),
        ("a/one.rs", "use super::Two;", with_sibling),
        ("a/one.rs", "use super::*; fn f(_: Two) {}", with_sibling),
        ("a/mod.rs", "fn f(_: one::One) {}", with_parent),
        ("a/mod.rs", "fn f(_: One) {}", with_parent),
        (
            "a/mod.rs",
            "use crate::top::Top;",
            "a/mod.rs -> top.rs -> a/one.rs -> a/mod.rs",
        ),
    ] {
        assert_eq!(circles_with(file, line), [circle], "{line}");
    }
}

#[test]
fn re_exports_tests_comments_and_strings_make_no_circle() {
    for line in [
        "",
        "pub use crate::top::Top;",
        "#[cfg(test)]\nmod tests { use crate::top::Top; }",
        "// crate::top::Top",
        r#"const TEXT: (char, &str) = ('"', "crate::top::Top");"#,
    ] {
        assert_eq!(circles_with("a/one.rs", line), [""; 0], "{line}");
    }
}

/// Each condition that is written as something other than `if`, as `LINE: form`.
fn disguised_conditions(text: &str) -> Vec<String> {
    static FORMS: LazyLock<[Regex; 4]> = LazyLock::new(|| {
        [
            r"\.filter\(\s*(?:move )?\|_\|",
            r"(?-u:\b)(?:true|false)\s*=>",
            r"\.extend\(",
            r"\.then(?:_some)?\(",
        ]
        .map(|pattern| Regex::new(pattern).unwrap())
    });
    let [filter, boolean_arm, extend, then] = &*FORMS;
    let code = code::without_comments_and_strings(text);
    let describe =
        |offset: usize, form: &str| format!("{}: {form}", code[..offset].matches('\n').count() + 1);

    let mut found = Vec::new();
    for call in filter.find_iter(&code) {
        found.push(describe(call.start(), "filter(|_| ...)"));
    }
    for arm in boolean_arm.find_iter(&code) {
        // `_ if value == true =>` ends in a guard, not in a pattern.
        if !code[..arm.start()].trim_end().ends_with('=') {
            found.push(describe(arm.start(), "match on a boolean"));
        }
    }
    for call in extend.find_iter(&code) {
        let argument = code::inside_brackets(&code[call.end()..]);
        // A `then` inside further brackets belongs to something else, such as a `filter_map`.
        let is_outermost = |then: regex::Match| {
            let before = &argument[..then.start()];
            before.matches('(').count() == before.matches(')').count()
        };
        if then.find_iter(argument).any(is_outermost) {
            found.push(describe(call.start(), "extend(condition.then(...))"));
        }
    }
    found
}

#[test]
fn conditions_are_written_with_if() {
    let mut found = Vec::new();
    for (file, text) in rust_files() {
        for place in disguised_conditions(&text) {
            found.push(format!("src/{file}:{place}"));
        }
    }
    assert!(
        found.is_empty(),
        "write these with `if`:\n{}",
        found.join("\n")
    );
}

#[test]
fn each_disguised_condition_is_recognised() {
    for (text, expected) in [
        ("a\n.filter(|_| b)", Some("2: filter(|_| ...)")),
        (
            "match a { true => 1, _ => 2 }",
            Some("1: match on a boolean"),
        ),
        (
            "match a { false => 1, _ => 2 }",
            Some("1: match on a boolean"),
        ),
        (
            "a.extend(b.then(|| c))",
            Some("1: extend(condition.then(...))"),
        ),
        (
            "a.extend(\n(b == 0)\n.then_some(c),\n)",
            Some("1: extend(condition.then(...))"),
        ),
        ("a.filter(|b| b.c)", None),
        ("match a { _ if b == true => 1 }", None),
        ("a.extend(b); c.then(d)", None),
        ("a.extend(b.filter_map(|c| c.then(d)))", None),
        ("// true => 1", None),
    ] {
        assert_eq!(
            disguised_conditions(text),
            Vec::from_iter(expected),
            "{text}"
        );
    }
}

/// With uutils, a plain `sync FILE` flushes every file system, and so hangs on a dead mount.
#[test]
fn host_scripts_flush_only_the_files_that_they_name() {
    let plain = Regex::new(r#"(?m)^[^#\n]*?(?:^|[ ;(])sync(?:$| [^-])"#).unwrap();
    assert!(plain.is_match("a && sync \"$file\"") && !plain.is_match("sync -d \"$file\""));
    for path in files_under(&Path::new(ROOT).join("scripts/remote")) {
        let text = std::fs::read_to_string(&path).unwrap();
        assert_eq!(
            plain.find(&text).map(|found| found.as_str()),
            None,
            "{path:?}"
        );
    }
}

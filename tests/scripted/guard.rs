//! Refuses a command line that could aim the binary at this machine, which is its default target.

use super::mirror;
use std::path::Path;

/// Commands that reach no host.
const LOCAL_COMMANDS: [&str; 5] = ["init", "hosts", "completion", "manual", "bundle"];

/// `words` begin with the command. `endpoint` is that of the made-up cluster.
pub fn check(
    variables: &[(String, String)],
    words: &[String],
    folder: &Path,
    endpoint: &str,
) -> Result<(), String> {
    let has = |word: &str| words.iter().any(|given| given == word);
    let value_of = |flag: &str| {
        words
            .windows(2)
            .find(|pair| pair[0] == flag)
            .map(|pair| pair[1].as_str())
    };
    let command = words[0].as_str();
    let is_local = LOCAL_COMMANDS.contains(&command) && !has("--from-cluster");
    if is_local || words.iter().take(2).any(|word| word == "--help") {
        return Ok(());
    }
    let file = std::fs::read_to_string(folder.join(value_of("-f").unwrap_or("cluster.yaml")))
        .unwrap_or_default();
    if has("--local") || file.contains("local:") || file.contains("localhost") {
        return Err("it names this machine".to_owned());
    }
    let dials = (command == "kubeconfig" && !has("--server") && !has("--revoke"))
        || has("--merge-kubeconfig");
    let is_mirror = |endpoint: &str| endpoint == mirror::address().to_string();
    if dials && !is_mirror(endpoint) && !value_of("--endpoint").is_some_and(is_mirror) {
        return Err(
            "it would dial the API server, so the cluster's endpoint must be the mirror's address"
                .to_owned(),
        );
    }
    let first_is_host = words.get(1).is_some_and(|word| is_made_up(word));
    let names_master = value_of("--master").is_some_and(is_made_up)
        || variables
            .iter()
            .any(|(name, value)| name == "K8S_CLUSTER_MASTER" && is_made_up(value))
        || file.split_once("masters:").is_some_and(|(_, list)| {
            is_made_up(
                list.trim_start_matches([' ', '[', '\n', '-'])
                    .trim_start_matches("host: "),
            )
        })
        || value_of("--name").is_some_and(|name| {
            let known = format!(".local/state/k8s-cluster/clusters/{name}.json");
            // `status` refuses a name that it does not know.
            folder.join(known).exists() || command == "status"
        });
    let is_aimed = match command {
        "join" => first_is_host,
        "setup-master" | "master" => first_is_host || names_master,
        _ => names_master,
    };
    if is_aimed {
        Ok(())
    } else {
        Err("it names no made-up master".to_owned())
    }
}

/// Whether the text begins with a name such as `m1` or `w2`.
fn is_made_up(text: &str) -> bool {
    matches!(text.as_bytes(), [b'm' | b'w', b'0'..=b'9', ..])
}

#[test]
fn only_a_line_that_names_made_up_hosts_passes() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("a.yaml"), "masters: [m1]").unwrap();
    std::fs::write(folder.path().join("b.yaml"), "workers: [w1]").unwrap();
    std::fs::write(
        folder.path().join("c.yaml"),
        "masters: [m1]\nworkers: [{local: true}]",
    )
    .unwrap();
    let passes = |line: &str| {
        check(
            &[],
            &shlex::split(line).unwrap(),
            folder.path(),
            "192.0.2.11:6443",
        )
        .is_ok()
    };
    for line in [
        "setup-master m1",
        "up --master m1 w1",
        "up -f a.yaml",
        "join w1",
        "up --help",
    ] {
        assert!(passes(line), "{line}");
    }
    for line in [
        "setup-master",
        "setup-master --name m1",
        "up w1",
        "up -f b.yaml",
        "up -f c.yaml",
        "join --master m1",
        "reset --master m1 --local",
        "kubeconfig --master m1",
        "up --master m1 --merge-kubeconfig",
    ] {
        assert!(!passes(line), "{line}");
    }
}

/// The second guard, for a build that forgets which hosts were named.
#[test]
fn the_stand_ins_give_no_shell_on_this_machine() {
    let transport = super::transport::Transport::start(Default::default());
    let shell = xshell::Shell::new().unwrap();
    let root = crate::support::ROOT;
    let output = xshell::cmd!(shell, "/bin/sh {root}/scripts/remote/session/login.sh")
        .env_clear()
        .env("MARK", "@@mark")
        .env("PATH", format!("{root}/tests/scripted/bin"))
        .env("SCRIPTED_PORT", transport.port.to_string())
        .ignore_status()
        .read()
        .unwrap();
    assert!(!output.contains("@@mark root"), "{output}");
    assert!(transport.shared.lock().faults[0].starts_with("bash was started"));
}

//! Telling the formats apart by their content, since stdin has no name and inventories have any.

use super::ansible::LET_ANSIBLE_READ;
use super::table::{self, Table};
use super::{address_book, kubeone, ssh_config};
use crate::config::pattern;
use crate::config::yaml::{self, Mistake, Node};
use std::net::Ipv6Addr;

pub enum Source {
    ClusterFile(Node),
    HostLines,
    /// A YAML or JSON list, as `terraform output -json NAME` prints.
    HostItems(Node),
    AnsibleIni,
    AnsibleYaml(Node),
    Terraform(Node),
    K0sctl,
    Table(Table),
    AddressBook(Vec<address_book::Entry>),
    SshConfig,
    Rke(Node),
    KubeOne(Node),
}

pub fn source(text: &str) -> Result<Source, Mistake> {
    let lines = text
        .lines()
        .filter(|line| !line.trim_start().starts_with(';'));
    let lines: Vec<&str> = lines
        .filter_map(|line| line.split('#').next())
        .map(str::trim)
        .filter(|line| !line.is_empty())
        .collect();
    let first = lines.first().copied().unwrap_or_default();
    let opens_yaml =
        pattern!(r#"^(\{|---(\s|$)|%YAML|-\s|\[\s*(["{\]]|$)|["']?[\w.-]+["']?\s*:(\s|$))"#);
    // A cluster file with a broken first line is still best reported as one.
    let is_cluster_key = |line: &&str| line.starts_with("masters:") || line.starts_with("workers:");

    if text.starts_with("#!") || text.starts_with("$ANSIBLE_VAULT") {
        Err(format!(
            "this is a script or an encrypted file; if it is an inventory, {LET_ANSIBLE_READ}"
        )
        .into())
    } else if first.starts_with("```") || first.starts_with("//") {
        Err(
            "it starts with a Markdown fence or a // comment; remove those lines"
                .to_owned()
                .into(),
        )
    } else if first.starts_with("-----BEGIN") {
        Err(
            "this is a key or a certificate; an ssh key goes after --identity"
                .to_owned()
                .into(),
        )
    } else if lines
        .iter()
        .any(|line| line.contains("k0sctl.k0sproject.io/") && line.contains("apiVersion"))
    {
        Ok(Source::K0sctl)
    } else if let Some(table) = table::with_separators(text)
        && !ssh_config::is_one(text)
        && !lines
            .iter()
            .any(|line| is_section(line) || is_cluster_key(line))
    {
        Ok(Source::Table(table))
    } else if opens_yaml.is_match(first) {
        structured(text)
    } else if lines.iter().any(|line| is_section(line)) {
        Ok(Source::AnsibleIni)
    } else if lines.iter().any(is_cluster_key) {
        structured(text)
    } else if ssh_config::is_one(text) {
        Ok(Source::SshConfig)
    } else if pattern!(r"^[\w-]+ = ").is_match(first) {
        Err(
            "this looks like Terraform's output for people; use `terraform output -json`"
                .to_owned()
                .into(),
        )
    } else if lines.iter().any(|line| line.contains('=')) {
        Ok(Source::AnsibleIni)
    } else if let Some(table) = table::aligned(text)? {
        Ok(Source::Table(table))
    } else if let Some(entries) = address_book::recognise(text)? {
        Ok(Source::AddressBook(entries))
    } else {
        Ok(Source::HostLines)
    }
}

fn is_section(line: &str) -> bool {
    let inside = line
        .strip_prefix('[')
        .and_then(|rest| rest.strip_suffix(']'));
    inside.is_some_and(|inside| !inside.contains(']') && inside.parse::<Ipv6Addr>().is_err())
}

fn structured(text: &str) -> Result<Source, Mistake> {
    let mut documents = yaml::trees(text)?.into_iter();
    let Some(root) = documents.next() else {
        return Err("it holds nothing".to_owned().into());
    };
    let api = root.get("apiVersion").and_then(Node::as_text);
    if api.is_some_and(|api| api.starts_with("kubeadm.k8s.io/")) {
        let cause = "this is a kubeadm configuration, not a cluster file or an inventory";
        return Err(root
            .place
            .mistake(cause)
            .suggest("pass it with --kubeadm-config"));
    }
    if api.is_some_and(|api| api.starts_with("kubeone.")) {
        let fix = "pass the `terraform output -json` that KubeOne reads, or list its hosts with `k8s-cluster init`";
        let cause = "this is a KubeOne manifest, which is not read";
        return Err(root.place.mistake(cause).suggest(fix));
    }
    if api.is_some() || root.get("kind").is_some() {
        let cause = "this is a Kubernetes manifest or another installer's file, not a cluster file or an inventory";
        return Err(root
            .place
            .mistake(cause)
            .suggest("`k8s-cluster init` writes a cluster file"));
    }
    if let Some(second) = documents.next() {
        return Err(second
            .place
            .mistake("a second YAML document starts here; remove the `---` before it"));
    }
    if root.is_list() {
        return list(root);
    }
    if root.get("nodes").is_some_and(is_list_of_objects) && root.get("workers").is_none() {
        return Ok(Source::Rke(root));
    }
    // As `multipass list --format json` prints.
    if let Some(machines) = root.get("list").filter(|list| list.is_list()) {
        return Ok(Source::Table(table::of_objects(machines)));
    }
    if root.get("plugin").is_some_and(|plugin| !plugin.is_map()) {
        return Err(format!("this configures an inventory plugin; {LET_ANSIBLE_READ}").into());
    }
    if root
        .get("terraform_version")
        .is_some_and(|version| !version.is_map())
    {
        return Err("this is Terraform's state; use `terraform output -json`"
            .to_owned()
            .into());
    }
    let entries = root.entries()?;
    let has = |node: &Node, keys: &[&str]| keys.iter().any(|key| node.keys().contains(key));
    let is_group = |(key, node): &(Node, &Node)| {
        has(node, &["hosts", "children", "hostvars"])
            && !matches!(
                key.as_text(),
                Some("files" | "hooks" | "addons" | "registries")
            )
    };
    let is_output = |(_, node): &(Node, &Node)| has(node, &["value", "sensitive"]);
    if root.get(kubeone::MASTERS).is_some() {
        Ok(Source::KubeOne(root))
    } else if entries.iter().all(is_output) {
        Ok(Source::Terraform(root))
    } else if root.get("version").is_none() && entries.iter().any(is_group) {
        Ok(Source::AnsibleYaml(root))
    } else {
        Ok(Source::ClusterFile(root))
    }
}

fn is_list_of_objects(node: &Node) -> bool {
    node.is_list() && node.items().first().is_some_and(Node::is_map)
}

fn list(root: Node) -> Result<Source, Mistake> {
    if !is_list_of_objects(&root) {
        return Ok(Source::HostItems(root));
    }
    let keys = root.items()[0].keys();
    if keys.contains(&"hosts") || keys.contains(&"import_playbook") {
        return Err(root
            .place
            .mistake("this is an Ansible playbook")
            .suggest("pass its inventory instead"));
    }
    Ok(Source::Table(table::of_objects(&root)))
}

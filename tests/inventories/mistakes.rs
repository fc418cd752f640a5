//! A mistake gets its place, its cause and a suggestion, and a runaway file a quick refusal.

use super::{found, hosts};
use std::time::{Duration, Instant};

/// Cluster files that the schema refuses too, each with its `LINE:COLUMN` and advice.
pub const MALFORMED: &[(&str, &str, &str)] = &[
    ("version: 2\nnew-key: x", "1:10", "upgrade k8s-cluster"),
    ("version: 1.36", "1:10", "goes in `kubernetes`"),
    ("version: 1\nwrokers: [a]", "2:1", "did you mean `workers`"),
    ("kubernetes: latest", "1:13", "such as 1.36"),
    (
        "kubernetes: 1.35\nkubernetes-version: 1.36",
        "2:21",
        "keep one",
    ),
    ("cni: calco", "1:6", "did you mean `calico`"),
    ("single-node: maybe", "1:14", "true or false"),
    ("pod-cidr: [10.0.0.0/8]", "1:11", "found a list"),
    ("ssh: ubuntu", "1:6", "expected `key: value` pairs"),
    ("ssh:\n  port: 70000", "2:9", "from 1 to 65535"),
    ("ssh: {options: [-v]}", "1:17", "KEY=VALUE"),
    (
        "workers:\n  - host: a\n    lables: {}",
        "3:5",
        "did you mean `labels`",
    ),
    ("workers:\n  - user: a", "2:5", "`host` is missing"),
    (
        "workers:\n  - -oProxyCommand=x",
        "2:5",
        "cannot start with '-'",
    ),
    (
        "workers:\n  - {local: true, port: 22}",
        "2:25",
        "is for ssh",
    ),
    (
        "workers:\n  - {host: a, taints: [x:NoShedule]}",
        "2:24",
        "did you mean `NoSchedule`",
    ),
    (
        "workers:\n  - {host: a, labels: {x: a b}}",
        "2:27",
        "a label's value",
    ),
    (
        "kubelet-args: {node-ip: 192.0.2.1}",
        "1:16",
        "`node-address`",
    ),
    (
        "kubelet-args: {hostname-override: a}",
        "1:16",
        "`node-name`",
    ),
    ("kubelet-args: {--v: 2}", "1:16", "without its dashes"),
    (
        "hooks: {before-instal: x}",
        "1:9",
        "did you mean `before-install`",
    ),
    (
        "hooks:\n  after-join: {run: x, hosts: worker}",
        "2:31",
        "did you mean `workers`",
    ),
    (
        "files: [{from: kubeadm.yaml, to: etc/a}]",
        "1:34",
        "absolute path",
    ),
    (
        "files: [{from: kubeadm.yaml, to: /a, mode: rw}]",
        "1:44",
        "octal",
    ),
    (
        "files: [{from: kubeadm.yaml, to: /a, owner: a b}]",
        "1:45",
        "USER:GROUP",
    ),
    (
        "addons: [{name: a}]",
        "1:10",
        "either `manifest` or `chart`",
    ),
    (
        "addons: [{manifest: a, namespace: b}]",
        "1:10",
        "remove its other keys",
    ),
    ("addons: [{chart: a, namespace: B}]", "1:32", "a namespace"),
    ("registries: {'https://a': {}}", "1:14", "no scheme"),
    ("registries: {a: {password: b}}", "1:14", "needs a `user`"),
];

const WRONG: &[(&str, &str, &str)] = &[
    (
        "addons: [{chart: a}, {chart: ./a}]",
        "1:22",
        "the release a is there twice",
    ),
    ("addons: [{chart: a, version: 1}]", "1:18", "needs a repo"),
    (
        "registries: {a: {ca: kubeadm.yaml}}",
        "1:22",
        "no PEM certificate",
    ),
    ("name: a\nname: b", "2:1", "already on line 1"),
    (
        "version: 1\nworkers: [w[1:3]]",
        "2:12",
        "put quotes around a range",
    ),
    ("version: 1\nssh:\n\tuser: a", "3:", "spaces, not tabs"),
    (
        "ssh:\u{a0}\n  user: a\nworkers: [w]",
        "1:",
        "line 1 has a no-break space",
    ),
    (
        "apiVersion: k0sctl.k0sproject.io/v1beta1\nkind: Clutser",
        "2:7",
        "`kind: Cluster`",
    ),
    ("name: a\n---\nname: b", "3:1", "second YAML document"),
    ("pod-cidr: 10.1.0.1/16", "1:11", "write 10.1.0.0/16"),
    (
        "workers:\n  - host: w[1:2]\n    node-name: a",
        "3:16",
        "an entry of its own",
    ),
    ("workers:\n  - {host: a@w, user: b}", "2:23", "another user"),
    ("masters: [a@m]\nworkers: [b@m]", "2:11", "also on line 1"),
    ("hooks:\n  after-join: ! grep x y", "2:", "needs quotes"),
    ("files: [{from: absent, to: /a}]", "1:16", "lab/absent"),
    ("kubeadm-config: absent", "1:17", "lab/absent"),
    ("a.test\n  b.test;c", "2:3", "is not a host"),
    ("[workers]\na.test b.test", "2:1", "name=value"),
    ("[workers:childern]\na", "1:1", "did you mean `children`"),
    (
        "[racks]\na\n[workers:children]\nrack",
        "4:1",
        "did you mean `racks`",
    ),
    (
        "[workers]\na ansible_host='{{ b }}'",
        "2:1",
        "only Ansible can read",
    ),
    (
        "[workers]\na ansible_host=h\nb ansible_host=h",
        "3:1",
        "also on line 2",
    ),
    (
        "all:\n  hosts: {a: }\n  childern: {}",
        "3:3",
        "did you mean `children`",
    ),
    (
        "{\"worker_ips\": {\"value\": [\"\"]}}",
        "1:27",
        "no address yet",
    ),
    ("apiVersion: v1\nkind: Pod", "1:1", "not a cluster file"),
];

#[test]
fn each_mistake_has_its_place_and_advice() {
    for (text, place, advice) in MALFORMED.iter().chain(WRONG) {
        hosts(text, "")
            .exits(2)
            .says(&format!("lab/given:{place}"))
            .says(advice)
            .prints("");
    }
}

#[test]
fn the_wrong_kind_of_file_is_named() {
    for (text, advice) in [
        ("# nothing\n", "names no hosts"),
        ("```yaml\nworkers: [w]\n```", "Markdown fence"),
        ("{}", "terraform apply"),
        (
            r#"{"region": {"value": "north"}}"#,
            "no output holds a machine's address",
        ),
        ("- hosts: all\n  tasks: []", "an Ansible playbook"),
        (
            "apiVersion: kubeadm.k8s.io/v1beta4\nkind: InitConfiguration",
            "--kubeadm-config",
        ),
        (
            "services: {}\nvolumes: {}",
            "neither a cluster file nor an inventory",
        ),
        (
            "worker_ips = [\n  \"192.0.2.1\",\n]",
            "terraform output -json",
        ),
        (
            "plugin: amazon.aws.aws_ec2",
            "ansible-inventory -i FILE --list",
        ),
        (
            r#"{"worker_public_ips": {"value": []}, "worker_private_ips": {"value": ["192.0.2.1"]}}"#,
            "--worker-group",
        ),
    ] {
        hosts(text, "").exits(2).says(advice);
    }
}

#[test]
fn no_message_shows_a_secret() {
    for text in [
        "proxy: me:sesame@proxy.test",
        "proxy: http://me:sesame@proxy.test\nbogus: 1",
        "proxy: \"http://me:sesame@proxy.test\nname: [",
        "workers: [me:sesame@w.test]",
        "ssh: {password: sesame}",
        "hooks:\n  after-join: {login sesame: now}",
        "[workers]\nw.test ansible_password='sesame",
        "[workers]\nw.test ansible_password=open sesame",
        "TOKEN=sesame",
        "-----BEGIN OPENSSH PRIVATE KEY-----\nsesame",
    ] {
        hosts(text, "").exits(2).never_says("sesame");
    }
}

#[test]
fn runaway_files_are_refused_quickly() {
    let aliases: String = (1..30)
        .map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}, *a{0}]\n", n - 1))
        .collect();
    for (text, cause) in [
        ("w.test\n".repeat(600_000), "larger than 4 MB"),
        (
            (0..5001).map(|n| format!("w{n}\n")).collect(),
            "more than 5000 hosts",
        ),
        (
            "masters: m\nworkers: w[1:5000]".into(),
            "more than 5000 hosts",
        ),
        (
            "[workers]\na[1:3000]\nb[1:3000]".into(),
            "more than 5000 hosts",
        ),
        ("[workers]\nw[0:99999999999]".into(), "more than 5000 hosts"),
        (
            format!("[workers]\n{}", "w[1:5000]\n".repeat(1000)),
            "repeated too often",
        ),
        (format!("{}[1:5000]", "w".repeat(100_000)), "too long"),
        (format!("a0: &a0 [x]\n{aliases}"), "aliases"),
        ("a: &a [*a]".into(), "its own anchor"),
        (format!("a: {}", "[".repeat(100_000)), "limit"),
        (
            "[workers:children]\na\n[a:children]\nworkers".into(),
            "loop in the children of: workers, a",
        ),
        (
            "workers: {children: {a: {children: {workers: }}}}".into(),
            "its own descendant",
        ),
    ] {
        let start = Instant::now();
        hosts(text, "").exits(2).says(cause);
        // Roomy, for a debug build on a busy machine: without the limits these take minutes.
        assert!(start.elapsed() < Duration::from_secs(20), "{cause}");
    }
    assert_eq!(
        found(hosts("masters: w1\nworkers: w[1:5000]", "--json")).len(),
        5000
    );
}

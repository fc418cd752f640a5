//! What each format's sample is read as, however it was saved.

use super::{found, hosts, hosts_with, sample};
use crate::support::{BINARY, Offline, Run};
use serde_json::json;

#[test]
fn a_cluster_file_gives_each_host_its_details() {
    let run = hosts(sample("every-key.yaml"), "--json")
        .ok()
        .says("for Kubernetes 1.30");
    let list = run.json();
    assert_eq!(
        found(run),
        [
            "both ops@m1.test:2200",
            "worker ops@w08.test:2200",
            "worker ops@w09.test:2200",
            "worker pi@edge.test:22",
            "worker local"
        ]
    );
    assert_eq!(
        (&list[0]["node_name"], &list[0]["labels"]),
        (&json!("head"), &json!({"tier": "head"}))
    );
    assert_eq!(
        list[2]["labels"],
        json!({"cuda": "12.10", "ssd": "true", "slot": "007", "node-role.kubernetes.io/gpu": ""})
    );
    assert_eq!(
        list[2]["kubelet_args"],
        json!({"max-pods": "60", "fail-swap-on": "false", "v": "2"})
    );
    assert_eq!(
        (&list[2]["taints"], &list[2]["node_address"]),
        (&json!(["gpu=only:NoSchedule"]), &json!("192.0.2.9"))
    );
    assert_eq!(
        (&list[2]["jump"], &list[3]["jump"]),
        (&json!("gate.test"), &json!(null))
    );
    assert_eq!(
        (&list[3]["labels"]["ssd"], &list[3]["labels"]["slot"]),
        (&json!("no"), &json!("007"))
    );
    assert!(list[3]["key"].as_str().unwrap().ends_with("/lab/keys/edge"));

    let list = found(hosts(sample("every-key.yaml"), "--json --user me"));
    assert_eq!(
        (list[0].as_str(), list[3].as_str()),
        ("both me@m1.test:2200", "worker pi@edge.test:22")
    );
    assert_eq!(
        found(hosts(
            "version: 1\nkubernetes-version: 1.2\nworkers: w.test",
            "--json"
        )),
        ["worker w.test"]
    );
}

#[test]
fn the_table_has_only_the_columns_in_use() {
    hosts(
        "masters: [ops@m.test]\nworkers: [{local: true, labels: {a: b}}]",
        "",
    )
    .ok()
    .prints(
        "ROLE     ADDRESS          USER   PORT   LABELS\n\
         master   m.test           ops    -      -\n\
         worker   (this machine)   -      -      a=b",
    );
}

#[test]
fn a_list_names_workers() {
    assert_eq!(
        found(hosts(sample("list.txt"), "--json")),
        [
            "worker 192.0.2.1",
            "worker 192.0.2.2",
            "worker ops@w3.test:2222",
            "worker w4.test",
            "worker 2001:db8::5:22"
        ]
    );
    for list in [
        "[\"a.test\", \"b.test\"]",
        "- a.test\n- b.test",
        "\"a.test\"\n\"b.test\"",
        "a.test x=1\nb.test",
    ] {
        assert_eq!(
            found(hosts(list, "--json")),
            ["worker a.test", "worker b.test"],
            "{list}"
        );
    }
    hosts("192.0.2.1", "--worker-group x")
        .ok()
        .says("do not apply to a host list");
}

#[test]
fn ansible_ini_has_kubesprays_meanings() {
    let run = hosts(sample("kubespray.ini"), "--json")
        .says("worker group (see --worker-group): db.test")
        .never_says("ansible_python_interpreter")
        .says("passwords are not read")
        .never_says("sesame");
    let list = run.json();
    assert_eq!(
        found(run),
        [
            "master ops@192.0.2.1",
            "worker alice@a08.test:2222",
            "worker alice@a10.test:2222",
            "worker alice@a12.test:2222",
            "worker alice@2001:db8::7:2200",
            "worker bob@ba.test:2022",
            "worker bob@bb.test:2022",
            "worker pi@192.0.2.9:22",
        ]
    );
    assert_eq!(
        (&list[0]["node_name"], &list[0]["node_address"]),
        (&json!("head"), &json!("198.51.100.1"))
    );
    assert_eq!(
        (&list[5]["labels"], &list[5]["taints"]),
        (&json!({"disk": "ssd"}), &json!(["slow:NoExecute"]))
    );
    assert_eq!(
        (&list[5]["jump"], &list[5]["node_name"]),
        (&json!("ops@gate.test"), &json!(null))
    );
}

#[test]
fn groups_are_chosen_by_name_or_by_flag() {
    let text = "[boss]\na.test\n[crew]\nb.test\n";
    hosts(text, "")
        .exits(2)
        .says("--worker-group from: boss, crew");
    hosts(text, "--worker-group crow")
        .exits(2)
        .says("did you mean `crew`");
    assert_eq!(
        found(hosts(
            text,
            "--json --master-group boss --worker-group crew"
        )),
        ["master a.test", "worker b.test"]
    );
    let text = "[kube-master]\na.test\n[k8s_workers]\nb.test\n[nodes]\na.test\nb.test\n";
    assert_eq!(
        found(hosts(text, "--json")),
        ["master a.test", "worker b.test"]
    );
    let text = "[workers]\na.test\n[all:vars]\nansible_user=ops  # checked\nansible_port=22 # too";
    assert_eq!(found(hosts(text, "--json")), ["worker ops@a.test:22"]);
    hosts(
        "[workers]\na.test ansible_user='{{ me }}'\nb.test ansible_connection=winrm",
        "",
    )
    .ok()
    .says("template or a vault: ansible_user")
    .says("not ssh or local: b.test");
}

#[test]
fn ansible_yaml_follows_children_and_anchors() {
    assert_eq!(
        found(hosts(sample("ansible.yaml"), "--json")),
        [
            "both node@192.0.2.1:2200",
            "worker node@192.0.2.2:2200",
            "worker pi@pi1.test",
            "worker pi@pi2.test",
            "worker local"
        ]
    );
}

#[test]
fn terraform_outputs_come_on_stdin() {
    let tool = Offline::new();
    let command = tool
        .shell
        .cmd(BINARY)
        .args(["hosts", "--json", "-f", "-"])
        .env_clear();
    let run = Run::of("hosts -f -", command.stdin(sample("terraform.json")))
        .says("db_password, pool")
        .never_says("sesame");
    assert_eq!(
        found(run),
        ["master 192.0.2.1", "worker 192.0.2.2", "worker 192.0.2.3"]
    );

    let big = &hosts(sample("terraform.json"), "--json --worker-group pool")
        .ok()
        .json()[1];
    assert_eq!(
        [&big["address"], &big["node_name"], &big["node_address"]],
        ["192.0.2.7", "big", "198.51.100.7"]
    );
}

#[test]
fn k0sctl_has_its_own_defaults() {
    let run = hosts(sample("k0sctl.yaml"), "--json")
        .says("`reset: true`: 192.0.2.4")
        .says("spec.k0s, bastion.keyPath, a host's installFlags, the document on line 25");
    let head = &run.json()[0];
    assert_eq!(
        found(run),
        [
            "both ops@192.0.2.1:22",
            "worker root@192.0.2.2:2022",
            "worker w3.test",
            "worker local"
        ]
    );
    assert_eq!(
        [&head["jump"], &head["node_name"], &head["node_address"]],
        ["root@gate.test:22", "head", "198.51.100.1"]
    );
    assert_eq!(
        found(hosts_with("BENCH_USER=me", sample("k0sctl.yaml"), "--json"))[0],
        "both me@192.0.2.1:22"
    );
}

#[test]
fn however_a_file_was_saved_it_gives_the_same_hosts() {
    let utf16 = |text: &str, bytes: fn(u16) -> [u8; 2]| {
        text.encode_utf16().flat_map(bytes).collect::<Vec<u8>>()
    };
    for name in [
        "every-key.yaml",
        "list.txt",
        "kubespray.ini",
        "ansible.yaml",
        "terraform.json",
        "k0sctl.yaml",
    ] {
        let text = sample(name);
        let expected = found(hosts(&text, "--json"));
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        for (form, bytes) in [
            ("a mark and CRLF", windows.clone().into_bytes()),
            ("PowerShell", utf16(&windows, u16::to_le_bytes)),
            ("big-endian", utf16(&windows, u16::to_be_bytes)),
            ("CR", text.replace('\n', "\r").into_bytes()),
            (
                "blank lines and spaces",
                format!("\n\n{}", text.replace('\n', "  \n\n")).into_bytes(),
            ),
            (
                "a Latin-1 comment",
                [b"# caf\xe9\n", text.as_bytes()].concat(),
            ),
        ] {
            assert_eq!(found(hosts(bytes, "--json")), expected, "{name}: {form}");
        }
    }
    hosts(utf16("a.test", u16::to_le_bytes), "")
        .exits(2)
        .says("UTF-16 without a byte-order mark; save it as UTF-8");
    hosts(b"a.test\ncaf\xe9.test", "")
        .exits(2)
        .says("line 2 is not UTF-8");
    hosts(b"\x1f\x8b\x08\0\0", "")
        .exits(2)
        .says("it is not text");
}

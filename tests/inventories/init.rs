//! What `init` writes reads back as the hosts it was given.

use super::found;
use crate::support::Offline;

#[test]
fn the_file_reads_back() {
    for (arguments, expected) in [
        (
            "m.test 'w[1:2].test' --user ops",
            &[
                "master ops@m.test",
                "worker ops@w1.test",
                "worker ops@w2.test",
            ][..],
        ),
        (
            "w.test --master root@m.test:22",
            &["master root@m.test:22", "worker w.test"],
        ),
        ("m.test m.test --master m.test", &["both m.test"]),
        (
            "'[2001:db8::1]:22' 2001:db8:: null 1e3",
            &[
                "master 2001:db8::1:22",
                "worker 2001:db8::",
                "worker null",
                "worker 1e3",
            ],
        ),
        ("m.test", &["master m.test"]),
        (
            "",
            &[
                "master master.example",
                "worker worker1.example",
                "worker worker2.example",
            ],
        ),
    ] {
        let tool = Offline::new();
        tool.run(&format!("init {arguments}"))
            .ok()
            .says("wrote cluster.yaml")
            .prints("");
        assert_eq!(
            found(tool.run("hosts --json").says("using ./cluster.yaml")),
            expected
        );
    }
}

#[test]
fn what_is_commented_out_is_valid_too() {
    let text = Offline::new().run("init m.test -o -").ok().stdout;
    let text = regex::Regex::new(r"(?m)^( *)# ( *-? ?[a-z-]+: )")
        .unwrap()
        .replace_all(&text, "$1$2");
    assert_eq!(
        found(super::hosts(&*text, "--json")),
        ["master ubuntu@m.test", "worker ubuntu@gpu1.example"]
    );
}

#[test]
fn a_file_is_replaced_only_by_force() {
    let tool = Offline::new();
    tool.shell.write_file("cluster.yaml", "mine").unwrap();
    tool.run("K8S_CLUSTER_FORCE=1 init m.test")
        .exits(2)
        .says("--force");
    tool.run("init m.test -o -").ok().says("- m.test");
    tool.run("init a@m.test b@m.test --force")
        .exits(2)
        .says("another user");
    assert_eq!(tool.shell.read_file("cluster.yaml").unwrap(), "mine");
    tool.run("init m.test --force").ok();
    assert_eq!(found(tool.run("hosts --json")), ["master m.test"]);
}

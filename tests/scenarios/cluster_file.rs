//! A cluster file's own parts: hooks, files, node names and the context's name.

use crate::support::{CLUSTER, ClusterFile, Lab};
use serde_json::{Value, json};

/// A file for m1 and w1 whose every hook leaves a line in /root/hooks.
fn with_hooks(lab: &Lab) -> ClusterFile<'_> {
    let note = |moment: &str| {
        json!(format!(
            "echo {moment} $K8S_CLUSTER_ROLE $K8S_CLUSTER_NODE >>/root/hooks"
        ))
    };
    let mut cluster = ClusterFile::new(lab);
    cluster.file["hooks"] = json!({
            "before-install": note("before-install"), "after-install": note("after-install"), "before-join": note("before-join"),
            "after-join": note("after-join"), "before-reset": note("before-reset"), "after-reset": note("after-reset"),
    });
    cluster
}

#[test]
#[ignore = "needs the lab"]
fn the_first_run_does_what_its_plan_says() {
    let lab = Lab::up("m1 w1");
    lab.shell.write_file("motd", "it's $HOME\n").unwrap();
    lab.sh("echo export A=1 >~/k8s_env.sh").ok();
    let mut cluster = with_hooks(&lab);
    cluster.file["name"] = "lab".into();
    cluster.file["workers"] = json!([{"host": "w1", "node-name": "gpu-1", "labels": {"disk": "ssd", "gpu": true}, "taints": ["gpu=only:NoSchedule"]}]);
    cluster.file["files"] = json!([{"from": "motd", "to": "/etc/lab/my motd", "mode": "0640", "owner": "ubuntu", "hosts": "workers"}]);
    cluster
        .run("up")
        .exits(2)
        .says("using ./cluster.yaml")
        .says("-f cluster.yaml");
    let (plan, _) = cluster.plan_then_do("up -f cluster.yaml");
    plan.outcomes("m1=planned w1=planned")
        .says("+++ /etc/containerd/config.toml")
        .says("+  SystemdCgroup = true");
    let moments = [
        "before-install",
        "after-install",
        "before-join",
        "after-join",
    ];
    assert_eq!(
        lab.root("m1", "cat /root/hooks"),
        moments
            .map(|moment| format!("{moment} master m1"))
            .join("\n")
    );
    assert_eq!(
        lab.root("w1", "stat -c '%a %U' '/etc/lab/my motd'; cat /etc/lab/*"),
        "640 ubuntu\nit's $HOME"
    );
    lab.sh("ssh w1 test ! -e k8s_env.sh && ssh m1 test ! -e /etc/lab")
        .ok();

    // The file's name for the cluster becomes the context's.
    lab.sh("k8s-cluster kubeconfig --merge; kubectl config current-context")
        .ok()
        .says("lab");
    assert_eq!(lab.nodes(), "gpu-1=True m1=True");
    lab.sh("kubectl get node gpu-1 -o jsonpath='{.metadata.labels} {.spec.taints}'")
        .ok()
        .says(r#""disk":"ssd","gpu":"true""#)
        .says(r#""key":"gpu","value":"only""#);

    // Hooks run once, and a list of hosts without the node's name does not rename it.
    cluster.up().outcomes("m1=unchanged w1=unchanged");
    assert_eq!(lab.root("w1", "wc -l </root/hooks"), "4");
    lab.sh("printf '[masters]\\nm1\\n[workers]\\nw[1:1]\\n' >hosts.ini; k8s-cluster up -f hosts.ini --json")
        .ok()
        .outcomes("m1=unchanged w1=unchanged");

    cluster
        .plan_then_do("reset -f cluster.yaml --yes")
        .1
        .outcomes("m1=changed w1=changed");
    assert!(
        lab.root("w1", "cat /root/hooks").ends_with(
            "after-join worker gpu-1\nbefore-reset worker gpu-1\nafter-reset worker gpu-1"
        )
    );
}

mod faults {
    use super::*;

    #[test]
    #[ignore = "needs the lab"]
    fn a_merge_keeps_the_users_kubeconfig() {
        let lab = Lab::load(&CLUSTER);
        lab.write("cluster.yaml", "name: lab\nmasters: [m1]");
        lab.sh("rm ~/.kube/config").ok();
        lab.sh("kubectl config set-context work --user me; kubectl config set-credentials me --token mine; cp ~/.kube/config before").ok();
        lab.sh("k8s-cluster kubeconfig --merge --dry-run; cmp before ~/.kube/config")
            .ok()
            .says("would add the context lab");
        lab.sh("k8s-cluster kubeconfig --merge; cmp before ~/.kube/config.*.bak; kubectl config get-contexts -o name").ok().says("lab\nwork");
        lab.sh("k8s-cluster kubeconfig --merge; kubectl config view --raw")
            .ok()
            .says("already has")
            .says("token: mine");
        assert_eq!(lab.nodes(), "m1=True w1=True");
    }

    #[test]
    #[ignore = "needs the lab"]
    fn a_host_that_enters_or_leaves_the_file_disturbs_no_other() {
        let lab = Lab::load(&CLUSTER);
        lab.control("up w2");
        let mut cluster = with_hooks(&lab);
        let before = lab.processes("w1");
        cluster.file["workers"]
            .as_array_mut()
            .unwrap()
            .push("w2".into());
        cluster.up();
        assert_eq!(lab.processes("w1"), before);
        lab.root("w1", "test ! -e /root/hooks");
        assert_eq!(lab.root("w2", "wc -l </root/hooks"), "4");

        let events = cluster
            .run("up -f - --progress json --json <cluster.yaml")
            .ok()
            .outcomes("m1=unchanged w1=unchanged w2=unchanged")
            .stderr;
        let events: Vec<Value> = events
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect();
        assert!(
            events
                .iter()
                .any(|event| event["event"] == "done" && event["host"] == "w2")
        );
        lab.sh("printf '[masters]\\nm1\\n[workers]\\nw[1:2]\\n' >hosts.ini; k8s-cluster up -f hosts.ini --json")
        .ok()
        .outcomes("m1=unchanged w1=unchanged w2=unchanged");

        cluster.file["workers"].as_array_mut().unwrap().pop();
        cluster
            .run("up -f cluster.yaml --json")
            .ok()
            .outcomes("m1=unchanged w1=unchanged")
            .says("the node w2 is not in the file");
        assert!(lab.nodes().contains("w2=True"));
        cluster
            .plan_then_do("reset -f cluster.yaml --yes")
            .1
            .outcomes("m1=changed w1=changed");
        lab.root("w2", "test -e /etc/kubernetes/kubelet.conf");
    }
}

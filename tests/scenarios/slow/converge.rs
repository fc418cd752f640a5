//! One cluster file, edited again and again: `up` makes the cluster match it, and touches nothing else.

use crate::support::{Lab, Run};
use serde_json::{Value, json};

/// The cluster file and its kubeadm documents. JSON is YAML.
struct Described<'a> {
    lab: &'a Lab,
    file: Value,
    kubeadm: Vec<Value>,
}

impl Described<'_> {
    fn run(&self, words: &str) -> Run {
        let documents: String = self.kubeadm.iter().map(|document| format!("\n---\n{document}")).collect();
        self.lab.shell.write_file("extra.yaml", documents).unwrap();
        self.lab.shell.write_file("cluster.yaml", format!("{:#}", self.file)).unwrap();
        self.lab.sh(&format!("cat $K8S_CLUSTER_KUBEADM_CONFIG extra.yaml >kubeadm.yaml; unset K8S_CLUSTER_KUBEADM_CONFIG; k8s-cluster {words}"))
    }

    /// Shows that a dry run touches nothing and that its plan is what the real run then does.
    #[track_caller]
    fn plan_then_do(&self, words: &str) -> (Run, Run) {
        let steps = |run: &Run| -> Vec<Value> {
            run.json()["hosts"]
                .as_array()
                .unwrap()
                .iter()
                .map(|host| json!([host["host"], host["steps"]]))
                .collect()
        };
        let before = self.disks();
        let plan = self.run(&format!("{words} --json --dry-run")).ok();
        assert_eq!(self.disks(), before);
        let done = self.run(&format!("{words} --json")).ok();
        assert_eq!(steps(&plan), steps(&done));
        (plan, done)
    }

    fn disks(&self) -> String {
        let listing = "find /etc /usr/local /opt /home /var/lib/k8s-cluster -printf '%p %s %T@\\n' 2>/dev/null | sort | sha256sum || true";
        ["m1", "w1", "w2"].map(|host| self.lab.root(host, listing)).concat()
    }

    fn up(&self) -> Run {
        self.plan_then_do("up -f cluster.yaml").1
    }
}

#[test]
#[ignore = "needs the lab"]
fn up_follows_the_file() {
    let lab = Lab::up("m1 w1 w2");
    lab.shell.write_file("motd", "it's $HOME\n").unwrap();
    lab.sh("echo export A=1 >~/k8s_env.sh").ok();
    let note =
        |moment: &str| json!(format!("echo {moment} $K8S_CLUSTER_ROLE $K8S_CLUSTER_NODE >>/root/hooks"));
    let file = json!({
        "version": 1, "name": "lab", "kubeadm-config": "kubeadm.yaml", "masters": ["m1"],
        "workers": [{"host": "w1", "node-name": "gpu-1", "labels": {"disk": "ssd", "gpu": true}, "taints": ["gpu=only:NoSchedule"]}],
        "files": [{"from": "motd", "to": "/etc/lab/my motd", "mode": "0640", "owner": "ubuntu", "hosts": "workers"}],
        "hooks": {
            "before-install": note("before-install"), "after-install": note("after-install"), "before-join": note("before-join"),
            "after-join": note("after-join"), "before-reset": note("before-reset"), "after-reset": note("after-reset"),
        },
    });
    let mut cluster = Described { lab: &lab, file, kubeadm: Vec::new() };
    the_first_run_does_what_its_plan_says(&cluster);
    a_new_host_disturbs_no_other(&mut cluster);
    labels_and_taints_follow(&mut cluster);
    kubelets_restart_one_at_a_time(&mut cluster);
    the_control_plane_restarts_only_what_changed(&mut cluster);
    what_cannot_change_or_is_missing_is_said(&mut cluster);

    cluster.plan_then_do("reset -f cluster.yaml --yes").1.outcomes("m1=changed w1=changed");
    assert!(
        lab.root("w1", "cat /root/hooks")
            .ends_with("after-join worker gpu-1\nbefore-reset worker gpu-1\nafter-reset worker gpu-1")
    );
    lab.root("w2", "test -e /etc/kubernetes/kubelet.conf");
}

fn the_first_run_does_what_its_plan_says(cluster: &Described) {
    let lab = cluster.lab;
    cluster.run("up").exits(2).says("using ./cluster.yaml").says("-f cluster.yaml");
    let (plan, _) = cluster.plan_then_do("up -f cluster.yaml");
    plan.outcomes("m1=planned w1=planned")
        .says("+++ /etc/containerd/config.toml")
        .says("+  SystemdCgroup = true");
    let moments = ["before-install", "after-install", "before-join", "after-join"];
    assert_eq!(
        lab.root("m1", "cat /root/hooks"),
        moments.map(|moment| format!("{moment} master m1")).join("\n")
    );
    assert_eq!(
        lab.root("w1", "stat -c '%a %U' '/etc/lab/my motd'; cat /etc/lab/*"),
        "640 ubuntu\nit's $HOME"
    );
    lab.sh("ssh w1 cat k8s_env.sh; ssh m1 'test ! -e k8s_env.sh -a ! -e /etc/lab'").ok().prints("export A=1");

    lab.sh("kubectl config set-context work --user me; kubectl config set-credentials me --token mine; cp ~/.kube/config before").ok();
    lab.sh("k8s-cluster kubeconfig --merge --dry-run; cmp before ~/.kube/config")
        .ok()
        .says("would add the context lab");
    lab.sh("k8s-cluster kubeconfig --merge; cmp before ~/.kube/config.*.bak; kubectl config get-contexts -o name").ok().says("lab\nwork");
    lab.sh("k8s-cluster kubeconfig --merge; kubectl config view --raw")
        .ok()
        .says("already has")
        .says("token: mine");
    assert_eq!(lab.nodes(), "gpu-1=True m1=True");
}

fn a_new_host_disturbs_no_other(cluster: &mut Described) {
    let lab = cluster.lab;
    let before = lab.processes("w1");
    cluster.file["workers"].as_array_mut().unwrap().push("w2".into());
    cluster.up();
    assert_eq!(lab.processes("w1"), before);
    assert_eq!(lab.root("w1", "wc -l </root/hooks"), "4");

    let events = cluster
        .run("up -f - --progress json --json <cluster.yaml")
        .ok()
        .outcomes("m1=unchanged w1=unchanged w2=unchanged")
        .stderr;
    let events: Vec<Value> = events.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(events.iter().any(|event| event["event"] == "done" && event["host"] == "w2"));
    lab.sh("printf '[masters]\\nm1\\n[workers]\\nw[1:2]\\n' >hosts.ini; k8s-cluster up -f hosts.ini --json")
        .ok()
        .outcomes("m1=unchanged w1=unchanged w2=unchanged");
}

fn labels_and_taints_follow(cluster: &mut Described) {
    let lab = cluster.lab;
    let marks = || lab.sh("kubectl get node gpu-1 -o jsonpath='{.metadata.labels} {.spec.taints}'").ok();
    marks().says(r#""disk":"ssd","gpu":"true""#).says(r#""key":"gpu","value":"only""#);
    lab.sh("kubectl label node gpu-1 by=hand; kubectl taint node gpu-1 hand=made:PreferNoSchedule").ok();
    cluster.file["workers"][0]["labels"] = json!({"disk": "nvme"});
    cluster.file["workers"][0]["taints"] = json!(["spot:PreferNoSchedule"]);
    cluster.up().outcomes("m1=changed w1=changed w2=unchanged");
    marks()
        .says(r#""by":"hand","disk":"nvme","kubernetes"#)
        .says(r#""key":"hand""#)
        .says(r#""key":"spot""#)
        .never_says(r#""key":"gpu""#);
}

fn kubelets_restart_one_at_a_time(cluster: &mut Described) {
    let lab = cluster.lab;
    let started = |host: &str, unit: &str| lab.root(host, &format!("systemctl show {unit} -p InvocationID"));
    let (containerd, other_kubelet) = (started("w1", "containerd"), started("w2", "kubelet"));
    cluster.file["workers"][0]["kubelet-args"] = json!({"max-pods": 60});
    cluster.plan_then_do("up -f cluster.yaml").0.says(r#"+  "--max-pods=60""#);
    assert_eq!((started("w1", "containerd"), started("w2", "kubelet")), (containerd, other_kubelet));
    lab.eventually("kubectl get node gpu-1 -o jsonpath={.status.capacity.pods} | grep -x 60");

    // A bad flag for everyone stops the first kubelet that gets it, and no second one.
    cluster.file["kubelet-args"] = json!({"no-such-flag": 1});
    let run = cluster.run("up -f cluster.yaml --json").exits(1).says("unknown flag: --no-such-flag");
    assert_eq!(run.stdout.matches(r#""outcome": "failed""#).count(), 1, "{}", run.stdout);
    cluster.file.as_object_mut().unwrap().remove("kubelet-args");
    cluster.kubeadm.push(json!({"kind": "KubeletConfiguration", "maxPods": 77}));
    cluster.up();
    lab.eventually("kubectl get nodes -o jsonpath={..status.capacity.pods} | grep -x '60 77 77'");

    let kubelet = started("w2", "kubelet");
    cluster.file["proxy"] = "http://10.77.0.1:3128".into();
    cluster.up();
    assert!(
        lab.root("w2", "tr '\\0' ' ' </proc/$(pidof containerd)/environ")
            .contains("HTTPS_PROXY=http://10.77.0.1:3128")
    );
    assert_eq!(started("w2", "kubelet"), kubelet);
}

fn the_control_plane_restarts_only_what_changed(cluster: &mut Described) {
    let lab = cluster.lab;
    let others = || lab.root("m1", "pidof etcd kube-apiserver kube-controller-manager kubelet");
    let before = others();
    let scheduler = json!({"extraArgs": [{"name": "v", "value": "3"}]});
    cluster.kubeadm.push(json!({"kind": "ClusterConfiguration", "scheduler": scheduler, "apiServer": {"certSANs": ["api.lab.test"]}}));
    cluster.kubeadm.push(json!({"kind": "KubeProxyConfiguration", "iptables": {"syncPeriod": "41s"}}));
    cluster.up().outcomes("m1=changed w1=unchanged w2=unchanged");
    assert_eq!(others(), before);
    assert!(lab.root("m1", "pgrep -a kube-scheduler").contains("--v=3"));
    lab.eventually("kubectl --tls-server-name api.lab.test -n kube-system get configmaps kubeadm-config kube-proxy -o yaml")
        .says("syncPeriod: 41s")
        .says("api.lab.test");

    let api_flag = |name: &str| json!({"kind": "ClusterConfiguration", "apiServer": {"extraArgs": [{"name": name, "value": "2h"}]}});
    cluster.kubeadm.push(api_flag("no-such-flag"));
    cluster
        .run("up -f cluster.yaml")
        .exits(1)
        .says("has its old ones again")
        .says("unknown flag: --no-such-flag");
    *cluster.kubeadm.last_mut().unwrap() = api_flag("event-ttl");
    cluster.run("up -f cluster.yaml").ok();
    assert!(lab.root("m1", "pgrep -a kube-apiserver").contains("--event-ttl=2h"));
}

fn what_cannot_change_or_is_missing_is_said(cluster: &mut Described) {
    cluster
        .run("up -f cluster.yaml --pod-cidr 10.200.0.0/16")
        .exits(3)
        .says("the pod range is 10.244.0.0/16, and cannot change");
    cluster.kubeadm.push(json!({"kind": "ClusterConfiguration", "networking": {"dnsDomain": "lab.test"}}));
    cluster.run("up -f cluster.yaml").exits(3).says("networking.dnsDomain cannot change");
    cluster.kubeadm.pop();

    cluster.file["workers"].as_array_mut().unwrap().pop();
    cluster
        .run("up -f cluster.yaml --json")
        .ok()
        .outcomes("m1=unchanged w1=unchanged")
        .says("the node w2 is not in the file");
    assert!(cluster.lab.nodes().contains("w2=True"));
}

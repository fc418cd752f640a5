//! A cluster that was made with packages and plain kubeadm becomes this tool's, while its workload runs.

use crate::support::Lab;

/// The lab's variables describe a cluster of this tool's. Only those that say where files come from are left.
const TOOL: &str = "unset K8S_CLUSTER_{CNI,KUBEADM_CONFIG,KUBERNETES_VERSION}; k8s-cluster";
/// The same without the versions of the programs, for the runs in which the owner's must stay.
const PLAIN_TOOL: &str = "unset ${!K8S_CLUSTER_@}; k8s-cluster";

fn by_hand(lab: &Lab, hosts: &str, words: &str) {
    let script = Lab::fixture("by-hand");
    lab.sh(&format!(
        "printf '%s\\n' {hosts} | xargs -P 0 -I HOST sh -c 'ssh HOST sudo bash -s {words} <{script}'"
    ))
    .ok();
}

/// Kubernetes 1.33 on these hosts, with its own network and the web server. `spare` hosts stay fresh.
fn owners_cluster(masters: &str, workers: &str, spare: &str) -> Lab {
    let lab = Lab::up(format!("{masters} {workers} {spare}").trim());
    lab.serve_also("1.33.4", "m1");
    by_hand(&lab, &format!("{masters} {workers}"), "node 1.33.4");
    let endpoint = if masters == "m1" {
        ""
    } else {
        "10.77.0.10:6443"
    };
    by_hand(&lab, "m1", &format!("init 1.33.4 {endpoint}"));
    lab.sh(&format!(
        "mkdir -p ~/.kube; ssh m1 sudo cat /etc/kubernetes/admin.conf >~/.kube/config
        kubectl apply -f {}
        kubectl -n lab-network patch daemonset installer --patch-file {}
        join=$(ssh m1 sudo kubeadm token create --print-join-command)
        printf '%s\\n' {workers} | xargs -P 0 -I HOST ssh HOST sudo $join >/dev/null
        for master in {masters}; do
          [[ $master != m1 ]] || continue
          ssh m1 'cd /etc/kubernetes/pki; sudo tar -c {{,etcd/,front-proxy-}}ca.{{crt,key}} sa.{{key,pub}}' |
            ssh $master 'sudo mkdir -p /etc/kubernetes/pki; sudo tar -x -C /etc/kubernetes/pki'
          ssh $master sudo $join --control-plane >/dev/null
        done
        kubectl wait nodes --all --for condition=Ready --timeout 2m
        kubectl label node w1 disk=fast",
        Lab::fixture("pod-network.yaml"),
        Lab::fixture("owners-network.yaml"),
    ))
    .ok();
    lab.start_web_server();
    lab
}

/// What the owner chose for this host is in force.
#[track_caller]
fn assert_choices_hold(lab: &Lab, host: &str) {
    lab.root(
        host,
        r#"grep -z -e --registry-qps=7 /proc/"$(pidof kubelet)"/cmdline
        grep -x 'containerLogMaxFiles: 3' /var/lib/kubelet/config.yaml
        [[ $(containerd config dump) == *'max_container_log_line_size = 32768'* ]]"#,
    );
}

#[test]
#[ignore = "needs the lab"]
fn a_cluster_of_packages_is_adopted_upgraded_grown_and_restored() {
    let lab = owners_cluster("m1", "w1 w2", "w3");
    lab.edit_by_hand();
    // Those edits restart kubelets, which takes the web server's pods out of service for a moment.
    lab.sh("sleep 5; kubectl wait pods --all -A --for condition=Ready --timeout 2m")
        .ok();
    let before = lab.processes("w1 w2");
    lab.start_client();
    lab.sh(&format!("{TOOL} upgrade --master m1 --to 1.34"))
        .exits(3)
        .says("k8s-cluster adopt --master m1");
    lab.sh(&format!("{PLAIN_TOOL} adopt --master m1 --name old --json"))
        .ok()
        .outcomes("m1=changed 10.77.0.11=changed 10.77.0.12=changed")
        .says("kube-apiserver --encryption-provider-config")
        .says("pod network: lab-network/installer");
    lab.sh(&format!(
        "{PLAIN_TOOL} init --from-cluster --name old -o old.yaml"
    ))
    .ok();
    lab.sh(&format!("{PLAIN_TOOL} up -f old.yaml --json"))
        .ok()
        .outcomes("m1=unchanged 10.77.0.11=unchanged 10.77.0.12=unchanged");
    lab.sh("cat old.yaml old.kubeadm.yaml")
        .ok()
        .says("disk: fast")
        .says("event-ttl");
    assert_eq!(lab.processes("w1 w2"), before);

    lab.sh(&format!("{TOOL} upgrade --name old --to 1.34"))
        .ok()
        .says("keeping the hand edits of kube-apiserver: --encryption-provider-config")
        .says("10.77.0.11: keeping the hand edits of the kubelet: maxPods\n");
    lab.assert_every_request_was_answered();
    lab.sh("kubectl get nodes --no-headers | awk '{print $2, $5}' | uniq")
        .prints("Ready v1.34.3");

    lab.sh(&format!(
        "{TOOL} setup-workers --name old w3
        k8s-cluster backup --name old -o old.backup
        kubectl delete secret sealed
        k8s-cluster restore --name old old.backup --yes"
    ))
    .ok();
    assert_eq!(lab.nodes(), "m1=True w1=True w2=True w3=True");
    lab.assert_hand_edits_hold();
    for host in ["m1", "w1"] {
        assert_choices_hold(&lab, host);
    }
    lab.root(
        "m1",
        r#"grep -z -e --event-ttl=2h /proc/"$(pidof kube-apiserver)"/cmdline
        sed /-----/d /etc/kubernetes/pki/apiserver.crt | base64 -d | grep -ac api.lab.test"#,
    );
}

mod faults {
    use super::*;

    #[test]
    #[ignore = "needs the lab"]
    fn an_adopted_master_gets_two_more() {
        let lab = owners_cluster("m1", "w1 w2", "m2 m3");
        let grow = format!("{TOOL} up --master m1,m2,m3");
        lab.sh(&grow).exits(3).says("k8s-cluster adopt");
        lab.sh(&format!("{PLAIN_TOOL} adopt --master m1")).ok();
        // New masters need the runtime that the lab's mirror has, and a version that is asked for holds for m1 too.
        let runtime = "--containerd-version $K8S_CLUSTER_CONTAINERD_VERSION --runc-version $K8S_CLUSTER_RUNC_VERSION";
        lab.sh(&format!(
            "{TOOL} upgrade --master m1 --max-unavailable 2 {runtime}"
        ))
        .ok();
        lab.sh(&grow).ok();
        assert_eq!(lab.etcd("--master m3"), "m1=true m2=true m3=true");
        assert_choices_hold(&lab, "w1");
        lab.root(
            "w2",
            "grep -F https://127.0.0.1:7446 /etc/kubernetes/kubelet.conf",
        );
    }

    #[test]
    #[ignore = "needs the lab"]
    fn a_node_is_put_back_and_later_outlasts_new_packages() {
        let lab = owners_cluster("m1", "w1", "");
        lab.root("w1", r#"install -D /dev/stdin /etc/docker/daemon.json <<<'{"iptables": false, "bridge": "none"}'"#);
        lab.install("w1", "--no-install-recommends docker.io docker-cli");
        let docker = || {
            lab.root(
                "w1",
                "docker info >/dev/null; systemctl show docker -p InvocationID",
            )
        };
        let files = || {
            let list = "find /usr/local/{bin,sbin} /etc/{systemd,sysctl.d,modules-load.d,containerd} -type f";
            lab.root(
                "w1",
                &format!("{list} | sort | xargs cksum; apt-mark showhold"),
            )
        };
        let (docker_before, files_before) = (docker(), files());

        lab.root("w1", "iptables -w -I FORWARD -p udp -j DROP");
        lab.sh(&format!("{PLAIN_TOOL} adopt --master m1 w1 --timeout 10s"))
            .exits(1)
            .says("w1: not adopted; it is as it was before");
        assert_eq!(files(), files_before);
        lab.root("w1", "iptables -w -D FORWARD -p udp -j DROP");
        lab.sh(&format!("{PLAIN_TOOL} adopt --master m1 w1")).ok();
        assert_eq!(docker(), docker_before);

        by_hand(&lab, "w1", "packages 1.34.3");
        lab.control("stop w1");
        lab.control("start w1");
        lab.eventually(&format!("{PLAIN_TOOL} up --master m1 w1"));
        lab.root(
            "w1",
            r#"docker info; /usr/bin/kubelet --version | grep 1.34.3
            /proc/"$(pidof kubelet)"/exe --version | grep 1.33.4
            [[ $(readlink /proc/"$(pidof containerd)"/exe) == /usr/local/bin/containerd ]]"#,
        );
        assert_choices_hold(&lab, "w1");

        // Its file builds the same cluster anew, but for the network that the owner applied.
        lab.sh(&format!(
            "{PLAIN_TOOL} init --from-cluster --master m1 -o old.yaml; sed -i 's/^cni: none/cni: bridge/' old.yaml"
        ))
        .ok();
        lab.control("reimage m1 w1");
        lab.sh(&format!("{TOOL} up -f old.yaml --replace-host-keys"))
            .ok();
        lab.root(
            "m1",
            r#"grep -z -e --event-ttl=2h /proc/"$(pidof kube-apiserver)"/cmdline
            grep -z -e --registry-qps=7 /proc/"$(pidof kubelet)"/cmdline
            kubectl --kubeconfig /etc/kubernetes/admin.conf get node w1 --show-labels | grep v1.33.4.*disk=fast"#,
        );
    }

    #[test]
    #[ignore = "needs the lab"]
    fn three_masters_are_adopted_after_a_kill_at_each_step() {
        let lab = owners_cluster("m1 m2 m3", "w1", "");
        let before = lab.root("w1", "systemctl show containerd kubelet -p InvocationID");
        lab.start_client();
        let adopt = "adopt --master m1,m2,m3 w1";
        for step in [
            "m1: update the cluster's record",
            "m1: take a backup",
            "m1: take over its programs and units",
            "w1: take over its programs and units",
            "m1: set up the kernel",
            "m1: add the cluster to",
            "m3: set up the kernel",
            "w1: set up the kernel",
            "m1: start a test pod on every node",
            "m1: working test",
        ] {
            lab.kill_at(adopt, step, 0);
        }
        lab.sh(&format!("{PLAIN_TOOL} {adopt}")).ok();
        lab.assert_every_request_was_answered();
        assert_eq!(
            lab.root("w1", "systemctl show containerd kubelet -p InvocationID"),
            before
        );
        lab.sh(&format!("{PLAIN_TOOL} up --master m1,m2,m3 w1 --json"))
            .ok()
            .outcomes("m1=unchanged m2=unchanged m3=unchanged w1=unchanged");
        lab.sh("k8s-cluster status --master m2").ok();
    }
}

mod real_parts {
    use super::*;

    #[test]
    #[ignore = "needs the lab and LAB_UPSTREAM"]
    fn the_newest_kubernetes_with_its_owners_calico_is_adopted_grown_and_restored() {
        let lab = Lab::up_with_real_parts("m1 w1 w2 w3");
        let newest = "curl -fsSL https://dl.k8s.io/release/stable-$K8S_CLUSTER_KUBERNETES_VERSION.txt | tr -d v";
        let version = lab.sh(newest).ok().stdout;
        by_hand(&lab, "m1 w1 w2", &format!("upstream {version}"));
        by_hand(&lab, "m1", &format!("init {version}"));
        lab.sh(
            "mkdir -p ~/.kube; ssh m1 sudo cat /etc/kubernetes/admin.conf >~/.kube/config
            kubectl create -f https://raw.githubusercontent.com/projectcalico/calico/v3.32.1/manifests/calico-vxlan.yaml
            join=$(ssh m1 sudo kubeadm token create --print-join-command)
            for worker in w1 w2; do ssh $worker sudo $join --ignore-preflight-errors SystemVerification >/dev/null; done
            kubectl wait nodes --all --for condition=Ready --timeout 3m
            kubectl wait pods --all -A --for condition=Ready --timeout 3m",
        )
        .ok();
        lab.start_web_server();
        let before = lab.processes("w1 w2");
        lab.start_client();
        lab.sh(&format!("{PLAIN_TOOL} adopt --master m1 --name old"))
            .ok()
            .says("pod network: calico");
        assert_eq!(lab.processes("w1 w2"), before);
        lab.sh(&format!("{TOOL} setup-workers --name old w3")).ok();
        lab.assert_every_request_was_answered();

        lab.sh("k8s-cluster backup --name old -o old.backup; k8s-cluster restore --name old old.backup --yes")
            .ok();
        assert_eq!(lab.nodes(), "m1=True w1=True w2=True w3=True");
        for host in ["m1", "w1"] {
            assert_choices_hold(&lab, host);
        }
        lab.verify();
    }
}

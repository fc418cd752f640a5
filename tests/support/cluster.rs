//! What several scenarios do with a cluster in the lab.

use super::Lab;

const OWN_KUBECONFIG: &str = "{apiVersion: v1, kind: Config, clusters: [{name: work, cluster: {server: 'https://work.test'}}]}";
pub const PODMAN_FILE: &str = "/etc/cni/net.d/87-podman-bridge.conflist";
const PODMAN_NETWORK: &str = r#"{"cniVersion": "0.4.0", "name": "podman", "plugins": [{"type": "bridge",
    "bridge": "cni-podman0", "isDefaultGateway": true, "ipam": {"type": "host-local", "subnet": "10.88.0.0/16"}}]}"#;

impl Lab {
    /// Gives m1 files of its user's own, which must outlive the cluster: a kubeconfig and podman's network.
    #[track_caller]
    pub fn give_m1_own_files(&self) {
        self.sh(&format!(
            "ssh m1 'mkdir .kube; cat >.kube/config' <<<\"{OWN_KUBECONFIG}\""
        ))
        .ok();
        // As on a stock Ubuntu. CoreDNS would get an address that no other node can reach.
        self.root(
            "m1",
            &format!("install -D /dev/stdin {PODMAN_FILE} <<<'{PODMAN_NETWORK}'"),
        );
    }

    /// Makes the operator's `kubectl` use this master's cluster.
    #[track_caller]
    pub fn use_cluster(&self, master: &str) {
        self.sh(&format!(
            "k8s-cluster kubeconfig --master {master} --output ~/.kube/config"
        ))
        .ok();
    }

    /// That `verify` passes on m1's cluster.
    #[track_caller]
    pub fn verify(&self) {
        self.sh("k8s-cluster verify --master m1").ok();
    }

    /// Each Node's name and Ready status, as in `m1=True w1=False`.
    #[track_caller]
    pub fn nodes(&self) -> String {
        let columns = r#"{range .items[*]}{.metadata.name}={.status.conditions[?(@.type=="Ready")].status} {end}"#;
        self.sh(&format!("kubectl get nodes -o jsonpath='{columns}'"))
            .ok()
            .stdout
    }

    /// Each member of etcd and its health, as in `m1=true m2=false`.
    #[track_caller]
    pub fn etcd(&self, masters: &str) -> String {
        let status = self
            .sh(&format!("k8s-cluster status {masters} --json"))
            .json();
        let members = status["etcd"]
            .as_array()
            .unwrap_or_else(|| panic!("{status:#}"));
        let members = members
            .iter()
            .map(|member| format!("{}={}", member["name"].as_str().unwrap(), member["healthy"]));
        Vec::from_iter(members).join(" ")
    }

    #[track_caller]
    pub fn assert_no_tokens(&self) {
        self.sh(
            "kubectl -n kube-system get secrets --field-selector type=bootstrap.kubernetes.io/token -o name",
        )
        .ok()
        .prints("");
    }

    /// Changes whenever containerd, the kubelet or any container on these hosts restarts.
    #[track_caller]
    pub fn processes(&self, hosts: &str) -> String {
        // The pods of the last command's working test take a moment to go.
        let script = r#"systemctl show containerd kubelet -p InvocationID
            of_test=$(ctr -n k8s.io containers ls -q 'labels."io.kubernetes.pod.namespace"~="^k8s-cluster-"')
            ctr -n k8s.io tasks ls | grep -vF "${of_test:-none}" | tr -s ' ' | sort"#;
        hosts
            .split(' ')
            .map(|host| self.root(host, script))
            .collect()
    }

    /// The expiry of the certificate that a port on this host really serves.
    #[track_caller]
    pub fn served_expiry(&self, host: &str, port: u16) -> String {
        let fetch =
            format!("openssl s_client -connect {host}:{port} </dev/null 2>/dev/null || true");
        self.sh(&format!(
            "date -u +%FT%T -d \"$( ({fetch}) | openssl x509 -noout -enddate | cut -d = -f 2)\""
        ))
        .ok()
        .stdout
    }

    /// That a pod on the node `client` reaches one on the node `server`, by its Service's DNS name.
    #[track_caller]
    pub fn assert_pod_reaches_service(&self, client: &str, server: &str) {
        let run = |name: &str, node: &str| {
            format!(
                r#"kubectl run {name} --image {} --overrides '{{"spec": {{"nodeName": "{node}"}}}}'"#,
                Lab::IMAGE
            )
        };
        let (web, probe) = (format!("web-{client}"), format!("client-{client}"));
        self.eventually("kubectl get serviceaccount default");
        self.sh(&format!(
        "{} --port 80 --expose -- sh -c 'mkdir /www; echo hello >/www/index.html; httpd -f -h /www'",
        run(&web, server)
    ))
    .ok();
        self.sh(&format!("{} -- sleep 3600", run(&probe, client)))
            .ok();
        self.eventually(&format!(
            "kubectl exec {probe} -- timeout 3 wget -qO- http://{web}.default.svc.cluster.local"
        ))
        .prints("hello");
    }
}

//! What runs is read back: settings are put right, and hand edits are kept. `upgrade.rs` keeps them across versions.

mod faults {
    use crate::support::{CLUSTER, ClusterFile, Lab};
    use serde_json::json;

    fn api_server(lab: &Lab) -> String {
        lab.root("m1", "pgrep -a kube-apiserver")
    }

    #[test]
    #[ignore = "needs the lab"]
    fn new_settings_keep_hand_edits_and_overrule_those_that_contradict_them() {
        let lab = Lab::load(&CLUSTER);
        lab.edit_by_hand();
        let mut cluster = ClusterFile::new(&lab);
        let flags = json!([{"name": "event-ttl", "value": "2h"}]);
        cluster.kubeadm = vec![
            json!({"kind": "ClusterConfiguration", "apiServer": {"extraArgs": flags}}),
            json!({"kind": "KubeletConfiguration", "podPidsLimit": 900, "serverTLSBootstrap": true}),
        ];
        cluster
            .run("up -f cluster.yaml")
            .ok()
            .says("approve its kubelet's certificate");
        assert!(api_server(&lab).contains("--event-ttl=2h"));
        lab.assert_hand_edits_hold();
        lab.eventually(
            "kubectl get --raw /api/v1/nodes/w1/proxy/configz | grep '\"podPidsLimit\":900'",
        );

        lab.root(
            "w1",
            "sed -i s/900/901/ /var/lib/kubelet/config.yaml; systemctl restart kubelet",
        );
        lab.eventually("k8s-cluster status --master m1 2>said || true; grep 'w1: its kubelet runs without podPidsLimit: 900' said");
        cluster
            .run("up -f cluster.yaml")
            .ok()
            .says("repaired: its kubelet runs without");
        lab.eventually("k8s-cluster status --master m1");
        lab.assert_hand_edits_hold();
    }

    #[test]
    #[ignore = "needs the lab"]
    fn a_changed_file_restarts_the_component_that_reads_it_and_a_bad_one_is_taken_back() {
        let lab = Lab::load(&CLUSTER);
        let policy = |level: &str| {
            format!("apiVersion: audit.k8s.io/v1\nkind: Policy\nrules: [{{level: {level}}}]")
        };
        lab.write("audit.yaml", &policy("None"));
        let mut cluster = ClusterFile::new(&lab);
        cluster.file["files"] =
            json!([{"from": "audit.yaml", "to": "/etc/audit/policy.yaml", "hosts": "masters"}]);
        cluster.kubeadm.push(json!({"kind": "ClusterConfiguration", "apiServer": {
            "extraArgs": [{"name": "audit-policy-file", "value": "/audit/policy.yaml"}, {"name": "audit-log-path", "value": "/audit/log"}],
            "extraVolumes": [{"name": "audit", "hostPath": "/etc/audit", "mountPath": "/audit"}],
        }}));
        cluster.run("up -f cluster.yaml").ok();
        lab.root("m1", "[[ ! -s /etc/audit/log ]]");

        lab.write("audit.yaml", &policy("Metadata"));
        cluster
            .run("up -f cluster.yaml")
            .ok()
            .says("restart kube-apiserver");
        lab.root("m1", "[[ -s /etc/audit/log ]]");

        lab.write("audit.yaml", &policy("Nonsense"));
        cluster
            .run("up -f cluster.yaml")
            .exits(1)
            .says("has the old ones again");
        lab.root("m1", "grep Metadata /etc/audit/policy.yaml");
        lab.sh("kubectl get --raw /readyz").ok();
    }

    #[test]
    #[ignore = "needs the lab"]
    fn hand_edits_outlast_new_certificates_a_move_and_a_reimaged_master() {
        let lab = Lab::load(&CLUSTER);
        lab.edit_by_hand();
        lab.sh("k8s-cluster renew-certs --master m1").ok();
        lab.control("move m1 10.77.0.110");
        lab.sh("k8s-cluster up --readdress --master m1 w1").ok();
        lab.use_cluster("m1");
        lab.assert_hand_edits_hold();

        lab.sh("k8s-cluster backup --master m1 --output lab.backup")
            .ok();
        // An edit that is newer than the backup, with a file in a folder that a restore empties.
        lab.root("m1", "echo secret,newer,1 >/etc/kubernetes/pki/tokens.csv
            sed -i '/^    - kube-scheduler/a\\    - --v=2' /etc/kubernetes/manifests/kube-scheduler.yaml
            sed -i '/^    - kube-apiserver/a\\    - --token-auth-file=/etc/kubernetes/pki/tokens.csv' /etc/kubernetes/manifests/kube-apiserver.yaml");
        lab.kill_at(
            "restore --master m1 --yes lab.backup",
            "m1: restore the cluster",
            0,
        );
        lab.sh("k8s-cluster restore --master m1 --yes lab.backup")
            .ok();
        lab.assert_hand_edits_hold();
        assert!(api_server(&lab).contains("--token-auth-file"));
        lab.root("m1", "pgrep -a kube-scheduler | grep -e --v=2");

        lab.control("reimage m1");
        lab.sh("k8s-cluster restore --master m1 --replace-host-keys --yes lab.backup")
            .ok()
            .says("keeping the hand edits of kube-apiserver: --encryption-provider-config");
        lab.sh("kubectl get secret sealed").ok();
    }
}

//! Edits that an admin makes by hand to kubeadm's files.

use super::Lab;

const EDIT_MASTER: &str = r#"mkdir /etc/kubernetes/keys
    cat >/etc/kubernetes/keys/secrets.yaml <<END
apiVersion: apiserver.config.k8s.io/v1
kind: EncryptionConfiguration
resources: [{resources: [secrets], providers: [{aescbc: {keys: [{name: a, secret: $(head -c 32 /dev/urandom | base64)}]}}, {identity: {}}]}]
END
    sed -e '/^    - kube-apiserver/a\    - --encryption-provider-config=/keys/secrets.yaml' \
      -e '/^    volumeMounts:/a\    - {name: keys, mountPath: /keys}' \
      -e '/^  volumes:/a\  - {name: keys, hostPath: {path: /etc/kubernetes/keys}}' \
      /etc/kubernetes/manifests/kube-apiserver.yaml >/root/edited
    old=$(pidof kube-apiserver)
    mv /root/edited /etc/kubernetes/manifests/kube-apiserver.yaml
    # It would wait half a minute for its watchers.
    sleep 1; kill -9 $old || true"#;

impl Lab {
    /// Gives the kubelets of m1 and w1 a setting, turns m1's encryption on, and stores the Secret `sealed`.
    #[track_caller]
    pub fn edit_by_hand(&self) {
        self.root("m1", EDIT_MASTER);
        self.eventually("ssh m1 pgrep -f '[e]ncryption-provider' && kubectl get --raw /readyz");
        self.sh("kubectl create secret generic sealed --from-literal a=b")
            .ok();
        self.root("m1", "grep -rqa k8s:enc:aescbc /var/lib/etcd");
        for host in ["m1", "w1"] {
            self.root(
                host,
                "echo maxPods: 77 >>/var/lib/kubelet/config.yaml; systemctl restart kubelet",
            );
        }
    }

    #[track_caller]
    pub fn assert_hand_edits_hold(&self) {
        self.sh("kubectl get secret sealed -o jsonpath={.data.a}")
            .ok()
            .prints("Yg==");
        for host in ["m1", "w1"] {
            self.root(host, "grep -x 'maxPods: 77' /var/lib/kubelet/config.yaml");
        }
    }
}

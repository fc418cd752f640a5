# shellcheck shell=bash
# Renews this master's certificates, and restarts the control plane so that it uses them.
declare -g AWAITS

begin_cluster_copy
finish_cluster_copy
# With the API server down, kubeadm would keep asking it for the configuration. Names come from the old certificates.
source=()
[[ -n $AWAITS ]] || source=(--kubeconfig /dev/null)
kubeadm certs renew all "${source[@]}" || fail "kubeadm cannot renew the certificates"
sync -d /etc/kubernetes/*.conf /etc/kubernetes/pki/*.{crt,key}

components=(kube-apiserver kube-controller-manager kube-scheduler)
[[ ! -e /etc/kubernetes/manifests/etcd.yaml ]] || components+=(etcd)

# A stopped kubelet starts nothing early, and a new one knows of no crash loop to back off from.
# It is started however this step ends.
trap 'systemctl start kubelet' EXIT
systemctl stop kubelet
for component in "${components[@]}"; do stop_component "$component"; done
systemctl start kubelet

[[ -n $AWAITS ]] || exit 0
deadline=$((SECONDS + 240))
for component in "${components[@]}"; do
  until is_healthy "$component"; do
    ((SECONDS < deadline)) || fail "$component did not come back"
    sleep 0.5
  done
done

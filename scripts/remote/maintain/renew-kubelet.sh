# shellcheck shell=bash
# Signs a new certificate for this master's kubelet, with no API server.
declare -g NODE

config=$(printf '%s\n' 'apiVersion: kubeadm.k8s.io/v1beta4' 'kind: ClusterConfiguration' "kubernetesVersion: $(kubeadm version -o short)" |
  kubeadm kubeconfig user --config /dev/stdin --org system:nodes --client-name "system:node:$NODE")
pem=/var/lib/kubelet/pki/kubelet-client-renewed.pem
mkdir -p "${pem%/*}"
umask 077
for part in certificate key; do
  printf '%s\n' "$config" | sed -n "s/^ *client-$part-data: //p" | base64 -d
done >"$pem"
ln -sf "$pem" /var/lib/kubelet/pki/kubelet-client-current.pem

# shellcheck shell=bash
# Returns each of kubeadm's certificates under its file's name, and the kubelet's own as `kubelet`.
cd /etc/kubernetes || exit
for file in admin.conf pki/*.crt pki/etcd/*.crt; do
  if [[ -f $file ]]; then value "$file" "$(<"$file")"; fi
done
result kubelet sed -n '/BEGIN CERTIFICATE/,/END CERTIFICATE/p' /var/lib/kubelet/pki/kubelet-client-current.pem || true

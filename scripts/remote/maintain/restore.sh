# shellcheck shell=bash
# Makes this host the only master of the cluster that was unpacked. What it replaces is kept.
declare -g STATE CONFIG private
declare -ga PATCHES
# shellcheck disable=SC2034 # wipe.sh reads it
declare -ga KEPT_FILES

work=$STATE/restoring
printf '%s' "$CONFIG" >"$private/init.yaml"
write_patches "$private/patches" "${PATCHES[@]}"
require_no_foreign_etcd
keeping_files clear_the_way init
set_marker initialising "$(tar -xOf "$work/kubernetes.tar" ./pki/ca.crt)"
# kubeadm makes these again, for this host's name and address.
mkdir -p /etc/kubernetes
tar -xf "$work/kubernetes.tar" -C /etc/kubernetes \
  --exclude={./{admin,super-admin,kubelet,controller-manager,scheduler}.conf,./manifests/{etcd,kube-{apiserver,controller-manager,scheduler}}.yaml} \
  --exclude=./pki/{'apiserver*','front-proxy-client.*',etcd/{server,peer,healthcheck-client}'.*'}
install -d -m 700 /var/lib/etcd
mv -T "$work/data/member" /var/lib/etcd/member
rm -rf "$work"

supervised_kubeadm init --config "$private/init.yaml" \
  --skip-phases upload-config,bootstrap-token,addon,show-join-command
# The backup's leaders are gone, and the new ones would idle for 15 s until these leases ran out.
admin -n kube-system delete lease --ignore-not-found --wait=false kube-controller-manager kube-scheduler || true
clear_marker initialising

# shellcheck shell=bash
# Lists etcd's members and their health. Nothing, where etcd is not on the masters.
[[ -e /etc/kubernetes/manifests/etcd.yaml ]] || exit 0
result members etcdctl member list --write-out json ||
  fail "etcd does not list its members" "bring most of the masters back, or restore a backup"
result health etcdctl endpoint health --cluster --command-timeout 3s --write-out json || true

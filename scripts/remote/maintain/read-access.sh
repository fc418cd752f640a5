# shellcheck shell=bash
# Returns etcd's entries for logins and join tokens, and `cluster`, which is empty if this etcd holds no cluster.
# The tokens' secrets are not read.
declare -g PREFIX ACCOUNTS

entries() { etcdctl get --command-timeout 60s --write-out json --prefix "$PREFIX/$1" "${@:2}"; }

# Not a namespace, which the API server makes even in an etcd that has lost its data.
result cluster etcdctl get --keys-only "$PREFIX/configmaps/kube-system/kubeadm-config"
result accounts entries "serviceaccounts/$ACCOUNTS/"
result bindings entries rolebindings/
result tokens entries secrets/kube-system/bootstrap-token- --keys-only

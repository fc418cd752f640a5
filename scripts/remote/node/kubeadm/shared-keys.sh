# shellcheck shell=bash
# The CAs and the service accounts' key, and what an external etcd needs.
cd /etc/kubernetes/pki || exit
[[ -s ca.key ]] || fail "this master does not have the CA's key" "add masters to such a cluster with kubeadm by hand"
shared=({ca,front-proxy-ca}.{crt,key} sa.{key,pub} etcd/ca.{crt,key})
[[ -e ../manifests/etcd.yaml ]] || shared+=(apiserver-etcd-client.{crt,key})
pack() { tar -cz --ignore-failed-read "${shared[@]}" | base64; }
result keys pack

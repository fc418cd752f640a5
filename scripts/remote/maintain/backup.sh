# shellcheck shell=bash
# Sends a snapshot of etcd, compressed.

umask 077
# The only place that etcd's container can write to.
taken=/var/lib/etcd/k8s-cluster-snapshot.$$
trap 'rm -f "$taken" "$taken.part"' EXIT
etcdctl snapshot save "$taken" >/dev/null || fail "etcd gave no snapshot"
gzip --fast <"$taken" | send_data
